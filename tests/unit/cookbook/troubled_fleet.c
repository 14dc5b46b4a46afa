#include "tests/unit/cookbook/troubled_fleet.h"

#include "base/clock.h"
#include "schema/frame.h"

enum {
    SECONDS = 1200,
    DEPLOY_SECOND = 600,
    INTERVAL_SECONDS = 5,
    WEB_HOSTS = 8,
    WORKER_TID = 100,
    BACKUP_TID = 200
};

#define MIB (1024.0 * 1024)

typedef struct {
    scratch_store *store;
    const char *name;
    int64_t start_ts, next_id;
    tmk_timeline *block;
} fleet_host;

/* A counter starts at `first`, and grows by `rate` a second. One host's first tile, or with no host
 * every one's after the deploy, grows by `odd_rate` instead. */
typedef struct {
    const char *space, *stream, *unit;
    tmk_stream_kind kind;
    const char *tiles[2];
    double first, rate;
    const char *odd_host;
    double odd_rate;
} counter_story;

/* clang-format off */
static const counter_story counters[] = {
    {"cpu", "user", "ns", TMK_CUMULATIVE, {"0", "1"}, 0, 2e8, "web-3", 9e8},
    {"memory", "available", "bytes", TMK_GAUGE, {""}, 4096 * MIB, 0, "", 0},
    {"filesystem", "available", "bytes", TMK_GAUGE, {"/data", "/"}, 8395 * MIB, 0, "db-1", -MIB},
    {"disk", "writes", "", TMK_CUMULATIVE, {"sdb", "sda"}, 0, 10, "", 0},
    {"disk", "write_time", "ns", TMK_CUMULATIVE, {"sdb", "sda"}, 0, 1e7, "db-1", 4e8},
    {"disk", "write_bytes", "bytes", TMK_CUMULATIVE, {"sdb", "sda"}, 0, MIB, "", 0},
    {"cgroup", "throttled_time", "ns", TMK_CUMULATIVE, {"/api", "/logs"}, 0, 0, "web-5", 25e7},
    {"tcp", "retransmits", "", TMK_CUMULATIVE, {""}, 0, 2, NULL, 50},
};
/* clang-format on */

static double value_of(const counter_story *story, const char *host, size_t tile, int second)
{
    int odd_seconds = story->odd_host == NULL ? MAX(second - DEPLOY_SECOND, 0)
                      : tile == 0 && g_str_equal(story->odd_host, host) ? second
                                                                        : 0;
    return story->first + story->rate * (second - odd_seconds) + story->odd_rate * odd_seconds;
}

static tmk_layout *layout_of(const counter_story *stories, size_t count)
{
    tmk_stream streams[G_N_ELEMENTS(counters)];
    for (size_t i = 0; i < count; i++) {
        streams[i] = (tmk_stream){
            .name = stories[i].stream, .unit = stories[i].unit, .kind = stories[i].kind};
    }
    g_autoptr(tmk_space) space = tmk_space_new(stories->space, "", "", streams, count, NULL);
    return tmk_layout_new(space, stories->tiles, stories->tiles[1] != NULL ? 2 : 1, NULL);
}

static void write_space(const fleet_host *host, tmk_frame_writer *writer,
                        const counter_story *stories, size_t count)
{
    g_autoptr(tmk_layout) layout = layout_of(stories, count);
    g_autoptr(GBytes) packed = tmk_layout_pack(layout);
    scratch_store_add_layout(host->store, packed);
    g_autoptr(tmk_frame) frame = tmk_frame_new(layout);
    for (int second = 0; second < SECONDS; second += INTERVAL_SECONDS) {
        frame->ts = host->start_ts + second * TMK_SECOND;
        for (size_t tile = 0; tile < layout->tile_count; tile++) {
            for (size_t stream = 0; stream < count; stream++) {
                tmk_cell cell = {.integer =
                                     (int64_t)value_of(&stories[stream], host->name, tile, second)};
                tmk_frame_set(frame, tile, stream, cell);
            }
        }
        tmk_frame_writer_add(writer, frame);
    }
}

static GBytes *write_counters(const fleet_host *host)
{
    g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
    for (size_t first = 0, end = 1; first < G_N_ELEMENTS(counters); end++) {
        if (end == G_N_ELEMENTS(counters) ||
            !g_str_equal(counters[end].space, counters[first].space)) {
            write_space(host, writer, &counters[first], end - first);
            first = end;
        }
    }
    return tmk_frame_writer_finish(writer, NULL);
}

static int64_t add_span(fleet_host *host, const char *name, const char *args, tmk_span_record span)
{
    span.id = host->next_id++;
    span.name = tmk_timeline_intern(host->block, name);
    span.category =
        tmk_timeline_intern(host->block, span.kind == TMK_SPAN_PROCESS ? "process" : NULL);
    span.args = tmk_timeline_intern(host->block, args);
    tmk_timeline_add(host->block, TMK_SPANS, &span);
    return span.id;
}

/* Gives its end. A thread that does not block in a call is preempted. */
static int64_t add_slice(fleet_host *host, int64_t tid, int64_t ts, int64_t dur, const char *call)
{
    tmk_sched_record slice = {
        .ts = ts,
        .dur = dur,
        .tid = tid,
        .comm = tmk_timeline_intern(host->block, tid == WORKER_TID ? "shop" : "backup"),
        .preempted = call == NULL,
        .blocked_in = tmk_timeline_intern(host->block, call),
        .queued_ns = -1,
        .faults = -1};
    tmk_timeline_add(host->block, TMK_SCHED, &slice);
    return ts + dur;
}

/* A checkout runs for 2 ms, waits 3 ms for its query, and takes 1 ms or a little more to render. */
static void add_checkout(fleet_host *host, int64_t ts, int64_t jitter_ns, int64_t preempted_ns)
{
    int64_t asked = add_slice(host, WORKER_TID, ts, 2 * TMK_MS, "recvfrom");
    int64_t answered = asked + 3 * TMK_MS;
    int64_t end = add_slice(host, WORKER_TID, answered, TMK_MS / 2, NULL);
    if (preempted_ns > 0) {
        end = add_slice(host, BACKUP_TID, end, preempted_ns, NULL);
    }
    end = add_slice(host, WORKER_TID, end, TMK_MS / 2 + jitter_ns, "accept");
    tmk_span_record span = {.ts = ts, .dur = end - ts, .tid = WORKER_TID};
    span.parent_id = add_span(host, "checkout", NULL, span);
    span.ts = asked;
    span.dur = answered - asked;
    add_span(host, "query", NULL, span);
    span.ts = answered;
    span.dur = end - answered;
    add_span(host, "render", NULL, span);
}

/* After the deploy, a backup takes web-3's CPU for 60 ms in every fourth checkout: 30 in all. */
static void add_checkouts(fleet_host *host)
{
    for (int second = 0; second < SECONDS; second += 5) {
        bool struck =
            g_str_equal(host->name, "web-3") && second >= DEPLOY_SECOND && second % 20 == 0;
        add_checkout(host, host->start_ts + second * TMK_SECOND, second % 7 * (10 * TMK_US),
                     struck ? 60 * TMK_MS : 0);
    }
}

static void add_event(fleet_host *host, int second, const char *class_name, const char *name,
                      const char *args)
{
    tmk_event_record event = {.id = host->next_id++,
                              .ts = host->start_ts + second * TMK_SECOND,
                              .class_name = tmk_timeline_intern(host->block, class_name),
                              .name = tmk_timeline_intern(host->block, name),
                              .args = tmk_timeline_intern(host->block, args)};
    tmk_timeline_add(host->block, TMK_EVENTS, &event);
}

static void add_troubles_of_the_database(fleet_host *host)
{
    add_event(host, DEPLOY_SECOND, "mark", "deploy 4f2c", NULL);
    add_event(host, 702, "host", "oom_kill",
              "{\"victim\":\"report\",\"resident_bytes\":1073741824}");
    tmk_span_record process = {
        .ts = host->start_ts + 101 * TMK_SECOND, .dur = 30 * TMK_SECOND, .kind = TMK_SPAN_PROCESS};
    add_span(host, "backup", "{\"exit_code\":0}", process);
    add_span(host, "report", "{\"signal\":9}", process);
    for (int run = 0; run < 3; run++) {
        add_span(host, "rotate", "{\"exit_code\":2}", process);
    }
    tmk_span_record open = {.ts = host->start_ts, .tid = 7, .state = TMK_SPAN_OPEN};
    add_span(host, "migrate", NULL, open);
    open.kind = TMK_SPAN_PROCESS;
    add_span(host, "postgres", NULL, open);
}

/* The rows that only a running collector writes. */
static void add_records(const scratch_store *store, int64_t start_ts)
{
    char *sql = sqlite3_mprintf(
        "INSERT INTO tmk_gaps(ts, dur, host, source, count, reason)"
        " SELECT %lld, 2000000000, id, 'sdk', 17, 'the buffer was full' FROM tmk_hosts"
        " WHERE name = 'web-2';"
        "INSERT INTO tmk_captures(id, ts, dur, cause, released)"
        " VALUES (1, %lld, 10000000000, 'span', 0), (2, 0, 1, 'manual', 0);"
        "INSERT INTO tmk_capture_hosts(capture, host, outcome)"
        " VALUES (1, 'web-3', 'saved'), (1, 'web-4', 'saved'), (2, 'web-1', 'saved')",
        (long long)start_ts, (long long)start_ts + (DEPLOY_SECOND - 7) * TMK_SECOND);
    scratch_file_run(store->path, sql);
    sqlite3_free(sql);
}

scratch_store *troubled_fleet_new(void)
{
    int64_t end_ts = tmk_clock_wall_ns() / TMK_MINUTE * TMK_MINUTE;
    fleet_host host = {
        .store = scratch_store_new(), .start_ts = end_ts - SECONDS * TMK_SECOND, .next_id = 1};
    for (int number = 0; number <= WEB_HOSTS; number++) {
        g_autofree char *name = number == 0 ? g_strdup("db-1") : g_strdup_printf("web-%d", number);
        g_autoptr(tmk_timeline) block = tmk_timeline_new();
        host.name = name;
        host.block = block;
        (number == 0 ? add_troubles_of_the_database : add_checkouts)(&host);
        g_autoptr(GBytes) frames = write_counters(&host);
        scratch_store_add_frames(host.store, name, 1, frames, block);
    }
    add_records(host.store, host.start_ts);
    return host.store;
}
