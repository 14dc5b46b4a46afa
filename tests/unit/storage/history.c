#include "tests/unit/storage/history.h"

#include "base/clock.h"
#include "tests/unit/unit.h"

static const char plain_schema[] =
    "CREATE TABLE cells(ts INTEGER, host TEXT, name TEXT, tile TEXT, value, flags INTEGER,"
    "  bits INTEGER, kind TEXT, era INTEGER);"
    "CREATE TABLE spans(id INTEGER, ts INTEGER, dur INTEGER, host TEXT, pid INTEGER, tid INTEGER,"
    "  category TEXT, name TEXT, kind TEXT, parent_id INTEGER, args TEXT);"
    "CREATE TABLE events(id INTEGER, ts INTEGER, host TEXT, pid INTEGER, tid INTEGER, class TEXT,"
    "  name TEXT, args TEXT);"
    "CREATE TABLE entities(id INTEGER, host TEXT, name TEXT);"
    "CREATE TABLE labels(id INTEGER, host TEXT, name TEXT);"
    "CREATE TABLE event_classes(id INTEGER, host TEXT, name TEXT);"
    "CREATE TABLE links(id INTEGER, kind TEXT, head INTEGER, tail INTEGER, attribute INTEGER,"
    "  host TEXT);"
    "CREATE TABLE sched(ts INTEGER, dur INTEGER, host TEXT, cpu INTEGER, pid INTEGER, tid INTEGER,"
    "  comm TEXT, preempted INTEGER, blocked_in TEXT, blocked_on TEXT, queued_ns INTEGER,"
    "  waker_tid INTEGER, faults INTEGER);"
    "CREATE TABLE threads(ts INTEGER, host TEXT, pid INTEGER, tid INTEGER, name TEXT);"
    "CREATE VIEW samples AS SELECT ts, host, name, tile, value, flags FROM cells;";

/* Names that differ only in case, look like a number, or hold a glob's characters. */
static const struct {
    const char *name;
    int64_t first_wall;
} hosts[] = {
    {"alpha", 1700000000 * TMK_SECOND},
    {"Alpha", 1700000020 * TMK_SECOND},
    {"7", -30 * TMK_SECOND},
    {"b[1]*", 1700000000 * TMK_SECOND},
};

enum {
    RUNS = 2
};

uint32_t history_seed(void)
{
    const char *chosen = g_getenv("TMK_TEST_SEED");
    return chosen != NULL ? g_ascii_strtoull(chosen, NULL, 10) : 1;
}

void plain_run(sqlite3 *db, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK) {
        fail_msg("%s: %s", sql, sqlite3_errmsg(db));
    }
    sqlite3_free(sql);
}

static void advance_clock(history_host *host)
{
    host->now += TMK_SECOND - host->now % TMK_SECOND;
    if (one_in(host->random, 150)) {
        host->now += g_rand_int_range(host->random, 1, 7200) * TMK_SECOND;
    }
    if (one_in(host->random, 2)) { /* Otherwise it is exactly on the edge of a bucket. */
        host->now += g_rand_int_range(host->random, 0, 5 * TMK_MS);
    }
}

static void add_run(history_host *host, random_counters *counters, random_timeline *timeline,
                    int ticks, GQueue *batches)
{
    uint8_t agent_id[16] = {0};
    uint64_t boot_id[2] = {random_bits(host->random), random_bits(host->random)};
    g_strlcpy((char *)agent_id, host->name, sizeof agent_id);
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof agent_id, agent_id};
    origin.boot_id = (ProtobufCBinaryData){sizeof boot_id, (uint8_t *)boot_id};
    origin.run_id = random_bits(host->random);
    origin.host = (char *)host->name;
    origin.started_wall = host->now + host->wall_offset;

    for (uint64_t sequence = 1; ticks > 0; sequence++) {
        for (int left = g_rand_int_range(host->random, 1, 9); left > 0; left--, ticks--) {
            random_counters_tick(counters);
            random_timeline_tick(timeline);
            advance_clock(host);
        }
        g_autoptr(GBytes) frames = random_counters_finish(counters);
        g_autoptr(GBytes) records = random_timeline_finish(timeline);
        ProtobufCBinaryData block = tmk_message_borrow_bytes(records);
        Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
        batch.origin = &origin;
        batch.sequence = sequence;
        batch.wall_offset = host->wall_offset;
        batch.sealed = host->now;
        batch.frames = tmk_message_borrow_bytes(frames);
        batch.n_timeline = 1;
        batch.timeline = &block;
        batch.last = ticks <= 0;
        g_queue_push_tail(batches, tmk_message_pack(&batch.base));
    }
}

static void add_host(history_host *host, int64_t first_wall, int ticks, GQueue *batches)
{
    random_counters *counters = random_counters_new(host);
    random_timeline *timeline = random_timeline_new(host);
    int64_t wall = first_wall;
    for (int run = 1; run <= RUNS; run++) {
        host->now = g_rand_int_range(host->random, 100, 1000) * TMK_SECOND;
        host->wall_offset = wall - host->now;
        host->in_last_run = run == RUNS;
        add_run(host, counters, timeline, ticks / RUNS, batches);
        wall = (host->now / TMK_SECOND + 3) * TMK_SECOND + host->wall_offset;
    }
    random_counters_free(counters);
    random_timeline_free(timeline);
}

/* Takes from the hosts' queues so that they all run out at about the same time. */
static void interleave(GRand *random, GQueue *queues, GPtrArray *batches)
{
    int left = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++) {
        left += (int)queues[i].length;
    }
    for (; left > 0; left--) {
        GQueue *queue = queues;
        for (int at = g_rand_int_range(random, 0, left); at >= (int)queue->length; queue++) {
            at -= (int)queue->length;
        }
        g_ptr_array_add(batches, g_queue_pop_head(queue));
    }
}

static void disorder(GRand *random, GPtrArray *batches)
{
    int count = (int)batches->len;
    for (int i = 0; i < count / 5; i++) {
        int from = g_rand_int_range(random, 0, (int)batches->len);
        int delay = g_rand_int_range(random, 1, one_in(random, 4) ? count : 8);
        GBytes *batch = one_in(random, 3) ? g_bytes_ref(batches->pdata[from])
                                          : g_ptr_array_steal_index(batches, from);
        g_ptr_array_insert(batches, MIN(from + delay, (int)batches->len), batch);
    }
}

fleet_history *history_new(uint32_t seed, int ticks)
{
    fleet_history *history = g_new0(fleet_history, 1);
    history->batches = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    history->layouts =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)g_bytes_unref);
    assert_int_equal(sqlite3_open(":memory:", &history->plain), SQLITE_OK);
    plain_run(history->plain, "BEGIN; %s", plain_schema);

    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    GQueue queues[G_N_ELEMENTS(hosts)] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++) {
        history_host host = {.history = history, .random = random, .name = hosts[i].name};
        add_host(&host, hosts[i].first_wall, i == 0 ? ticks : ticks / 10, &queues[i]);
    }
    interleave(random, queues, history->batches);
    disorder(random, history->batches);
    plain_run(history->plain, "COMMIT");
    return history;
}

void history_free(fleet_history *history)
{
    g_ptr_array_unref(history->batches);
    g_hash_table_unref(history->layouts);
    sqlite3_close(history->plain);
    g_free(history);
}
