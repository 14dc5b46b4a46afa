/* The timeline of a random history. */
#include "base/clock.h"
#include "schema/id.h"
#include "schema/timeline.h"
#include "tests/unit/storage/history.h"

typedef struct {
    tmk_span_record record; /* But for its texts. */
    const char *category, *name, *args;
} random_span;

struct random_timeline {
    history_host *host;
    tmk_timeline *block;
    uint64_t id_base, id_count;
    GQueue open; /* Of random_span. */
};

static const char *const names[] = {"",     "commit", "Commit",      "comm*",    "42",
                                    "42.0", "it's",   "caf\xc3\xa9", "bad \xff", "a\nb"};
static const char *const arguments[] = {NULL, NULL, "{\"rows\":3}", "{\"path\":\"/a\"}"};

static int64_t new_id(random_timeline *timeline)
{
    return tmk_id(timeline->id_base, ++timeline->id_count);
}

/* One that this host has made, or none. */
static int64_t old_id(random_timeline *timeline)
{
    GRand *random = timeline->host->random;
    return one_in(random, 3)
               ? 0
               : tmk_id(timeline->id_base, g_rand_int_range(random, 0, timeline->id_count + 1));
}

static int64_t small(random_timeline *timeline)
{
    return g_rand_int_range(timeline->host->random, 1, 6);
}

/* Records are not in order of time. */
static int64_t recently(random_timeline *timeline)
{
    return timeline->host->now - g_rand_int_range(timeline->host->random, 0, 3000) * TMK_MS;
}

static void report_span(random_timeline *timeline, const random_span *span, tmk_span_state state)
{
    tmk_span_record record = span->record;
    record.category = tmk_timeline_intern(timeline->block, span->category);
    record.name = tmk_timeline_intern(timeline->block, span->name);
    record.args = tmk_timeline_intern(timeline->block, span->args);
    record.state = state;
    tmk_timeline_add(timeline->block, TMK_SPANS, &record);
}

static void end_span(random_timeline *timeline, random_span *span, tmk_span_state state)
{
    history_host *host = timeline->host;
    span->record.dur = one_in(host->random, 10) ? 0 : host->now - span->record.ts;
    span->args = PICK(host->random, arguments);
    report_span(timeline, span, state);
    plain_run(host->history->plain, "UPDATE spans SET dur = %lld, args = %Q WHERE id = %lld",
              span->record.dur, span->args, span->record.id);
    g_free(span);
}

static random_span *begin_span(random_timeline *timeline)
{
    static const char *const kinds[] = {
        [TMK_SPAN_SYNC] = "sync", [TMK_SPAN_ASYNC] = "async", [TMK_SPAN_PROCESS] = "process"};
    history_host *host = timeline->host;
    random_span *span = g_new0(random_span, 1);
    tmk_span_record *record = &span->record;
    record->parent_id = old_id(timeline);
    record->id = new_id(timeline);
    record->ts = recently(timeline);
    record->pid = small(timeline);
    record->tid = small(timeline);
    record->kind = g_rand_int_range(host->random, 0, G_N_ELEMENTS(kinds));
    span->category = PICK(host->random, names);
    span->name = PICK(host->random, names);
    span->args = PICK(host->random, arguments);
    plain_run(host->history->plain,
              "INSERT INTO spans VALUES (%lld, %lld, NULL, %Q, %lld, %lld, %Q, %Q, %Q,"
              " nullif(%lld, 0), %Q)",
              record->id, record->ts + host->wall_offset, host->name, record->pid, record->tid,
              span->category, span->name, kinds[record->kind], record->parent_id, span->args);
    return span;
}

static void add_whole_span(random_timeline *timeline)
{
    end_span(timeline, begin_span(timeline), TMK_SPAN_WHOLE);
}

/* Only a last run leaves spans open, because a restart would end them. */
static void open_or_end_span(random_timeline *timeline)
{
    GRand *random = timeline->host->random;
    if (!timeline->host->in_last_run) {
        end_span(timeline, begin_span(timeline), TMK_SPAN_ENDED);
    } else if (timeline->open.length < 4 || one_in(random, 2)) {
        g_queue_push_tail(&timeline->open, begin_span(timeline));
        report_span(timeline, g_queue_peek_tail(&timeline->open), TMK_SPAN_OPEN);
    } else {
        int which = g_rand_int_range(random, 0, (int)timeline->open.length);
        report_span(timeline, g_queue_peek_head(&timeline->open), TMK_SPAN_OPEN);
        end_span(timeline, g_queue_pop_nth(&timeline->open, which), TMK_SPAN_ENDED);
    }
}

static void add_event(random_timeline *timeline)
{
    history_host *host = timeline->host;
    const char *class_name = PICK(host->random, names);
    const char *name = PICK(host->random, names);
    const char *args = PICK(host->random, arguments);
    tmk_event_record record = {.id = new_id(timeline), .ts = recently(timeline)};
    record.pid = small(timeline);
    record.tid = small(timeline);
    record.class_name = tmk_timeline_intern(timeline->block, class_name);
    record.name = tmk_timeline_intern(timeline->block, name);
    record.args = tmk_timeline_intern(timeline->block, args);
    tmk_timeline_add(timeline->block, TMK_EVENTS, &record);
    plain_run(host->history->plain,
              "INSERT INTO events VALUES (%lld, %lld, %Q, %lld, %lld, %Q, %Q, %Q)", record.id,
              record.ts + host->wall_offset, host->name, record.pid, record.tid, class_name, name,
              args);
}

static void add_named(random_timeline *timeline)
{
    static const char *const tables[] = {[TMK_ENTITIES] = "entities",
                                         [TMK_LABELS] = "labels",
                                         [TMK_EVENT_CLASSES] = "event_classes"};
    history_host *host = timeline->host;
    int table = g_rand_int_range(host->random, TMK_ENTITIES, TMK_EVENT_CLASSES + 1);
    const char *name = PICK(host->random, names);
    tmk_named_record record = {new_id(timeline), tmk_timeline_intern(timeline->block, name)};
    tmk_timeline_add(timeline->block, table, &record);
    plain_run(host->history->plain, "INSERT INTO %s VALUES (%lld, %Q, %Q)", tables[table],
              record.id, host->name, name);
}

static void add_link(random_timeline *timeline)
{
    static const char *const kinds[] = {[TMK_LINK_RETENTION] = "retention",
                                        [TMK_LINK_EXECUTION] = "execution",
                                        [TMK_LINK_DATA] = "data",
                                        [TMK_LINK_LABEL] = "label"};
    history_host *host = timeline->host;
    tmk_link_record record = {.id = new_id(timeline)};
    record.kind = g_rand_int_range(host->random, 0, G_N_ELEMENTS(kinds));
    record.head = old_id(timeline);
    record.tail = old_id(timeline);
    record.attribute = old_id(timeline);
    tmk_timeline_add(timeline->block, TMK_LINKS, &record);
    plain_run(host->history->plain,
              "INSERT INTO links VALUES (%lld, %Q, nullif(%lld, 0), nullif(%lld, 0),"
              " nullif(%lld, 0), %Q)",
              record.id, kinds[record.kind], record.head, record.tail, record.attribute,
              host->name);
}

static void add_sched(random_timeline *timeline)
{
    history_host *host = timeline->host;
    const char *comm = PICK(host->random, names);
    tmk_sched_record record = {.ts = recently(timeline)};
    record.dur = host->now - record.ts;
    record.cpu = small(timeline) - 1;
    record.pid = small(timeline);
    record.tid = small(timeline);
    record.comm = tmk_timeline_intern(timeline->block, comm);
    record.preempted = one_in(host->random, 2);
    const char *call = record.preempted ? "" : PICK(host->random, names);
    const char *kind = record.preempted ? "" : "lock";
    record.blocked_in = tmk_timeline_intern(timeline->block, call);
    record.blocked_on = tmk_timeline_intern(timeline->block, kind);
    record.queued_ns = small(timeline) - 2;
    record.waker_tid = small(timeline) - 1;
    record.faults = small(timeline) - 2;
    tmk_timeline_add(timeline->block, TMK_SCHED, &record);
    plain_run(
        host->history->plain,
        "INSERT INTO sched VALUES (%lld, %lld, %Q, %lld, %lld, %lld, %Q, %lld, "
        "nullif(%Q, ''), nullif(%Q, ''), nullif(%lld, -1), nullif(%lld, 0), nullif(%lld, -1))",
        record.ts + host->wall_offset, record.dur, host->name, record.cpu, record.pid, record.tid,
        comm, record.preempted, call, kind, record.queued_ns, record.waker_tid, record.faults);
}

static void add_thread(random_timeline *timeline)
{
    history_host *host = timeline->host;
    const char *name = PICK(host->random, names);
    tmk_thread_record record = {.ts = recently(timeline)};
    record.pid = small(timeline);
    record.tid = small(timeline);
    record.name = tmk_timeline_intern(timeline->block, name);
    tmk_timeline_add(timeline->block, TMK_THREADS, &record);
    plain_run(host->history->plain, "INSERT INTO threads VALUES (%lld, %Q, %lld, %lld, %Q)",
              record.ts + host->wall_offset, host->name, record.pid, record.tid, name);
}

random_timeline *random_timeline_new(history_host *host)
{
    random_timeline *timeline = g_new0(random_timeline, 1);
    timeline->host = host;
    timeline->block = tmk_timeline_new();
    timeline->id_base = random_bits(host->random);
    plain_run(host->history->plain, "CREATE INDEX IF NOT EXISTS span_ids ON spans(id)");
    return timeline;
}

void random_timeline_tick(random_timeline *timeline)
{
    static void (*const makers[])(random_timeline *) = {
        add_whole_span, open_or_end_span, add_event, add_named, add_link, add_sched, add_thread};
    for (size_t i = 0; i < G_N_ELEMENTS(makers); i++) {
        while (one_in(timeline->host->random, 3)) {
            makers[i](timeline);
        }
    }
}

GBytes *random_timeline_finish(random_timeline *timeline)
{
    GBytes *block = tmk_timeline_encode(timeline->block);
    tmk_timeline_clear(timeline->block);
    return block;
}

void random_timeline_free(random_timeline *timeline)
{
    g_queue_clear_full(&timeline->open, g_free);
    tmk_timeline_free(timeline->block);
    g_free(timeline);
}
