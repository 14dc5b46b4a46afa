#include "agent/timeline/sched_rows.h"

/* How long a stream remembers a wake-up, and how far before its window a capture looks for one. */
#define LONGEST_QUEUE_NS (3 * TMK_SECOND)

struct tmk_sched_rows {
    tmk_wakeups *wakeups;
    tmk_sched_names *names;
    tmk_batcher *batcher;
    tmk_timeline *block;
    uint64_t count;
    GArray *claimed, *missing; /* Sets of windows. */
};

/* A sink's data: what falls outside the window is left out. */
typedef struct {
    tmk_sched_rows *rows;
    tmk_window window;
} clipping;

tmk_sched_rows *tmk_sched_rows_new(tmk_sched_names *names, tmk_batcher *batcher)
{
    tmk_sched_rows *rows = g_new(tmk_sched_rows, 1);
    *rows = (tmk_sched_rows){.names = names,
                             .batcher = batcher,
                             .wakeups = tmk_wakeups_new(),
                             .block = tmk_timeline_new(),
                             .claimed = tmk_windows_new(),
                             .missing = tmk_windows_new()};
    return rows;
}

void tmk_sched_rows_free(tmk_sched_rows *rows)
{
    g_array_unref(rows->missing);
    g_array_unref(rows->claimed);
    tmk_timeline_free(rows->block);
    tmk_wakeups_free(rows->wakeups);
    g_free(rows);
}

uint64_t tmk_sched_rows_hand_over(tmk_sched_rows *rows)
{
    tmk_batcher_add_timeline(rows->batcher, TMK_SCHED_SOURCE, rows->block);
    tmk_timeline_clear(rows->block);
    return rows->count;
}

static void add_row(tmk_sched_rows *rows, const tmk_slice *slice, tmk_window part)
{
    const char *name = tmk_sched_names_find(rows->names, slice->thread.tid, part.end_ns);
    tmk_sched_record row = {.ts = part.start_ns,
                            .dur = tmk_window_length(part),
                            .cpu = slice->cpu,
                            .pid = slice->thread.pid,
                            .tid = slice->thread.tid,
                            .comm = tmk_timeline_intern(rows->block, name),
                            .queued_ns = -1,
                            .faults = MIN(slice->faults, 0)};
    if (part.start_ns == slice->time.start_ns && slice->wakeup.ts != 0) {
        row.queued_ns = part.start_ns - slice->wakeup.ts;
        row.waker_tid = slice->wakeup.waker_tid;
    }
    if (part.end_ns == slice->time.end_ns) {
        row.preempted = slice->preempted;
        row.blocked_in = tmk_timeline_intern(rows->block, slice->blocking.in);
        row.blocked_on = tmk_timeline_intern(rows->block, slice->blocking.on);
        row.faults = slice->faults;
    }
    tmk_timeline_add(rows->block, TMK_SCHED, &row);
    rows->count++;
    if (tmk_timeline_is_full(rows->block)) {
        tmk_sched_rows_hand_over(rows);
    }
}

static void on_slice(void *data, const tmk_slice *slice)
{
    const clipping *clip = data;
    for (tmk_window rest = tmk_window_overlap(slice->time, clip->window);
         tmk_window_length(rest) > 0; rest.start_ns += TMK_SCHED_MAX_ROW_NS) {
        int64_t end_ns = MIN(rest.end_ns, rest.start_ns + TMK_SCHED_MAX_ROW_NS);
        add_row(clip->rows, slice, (tmk_window){rest.start_ns, end_ns});
    }
}

/* The kernel counts the records that it drops, but not how many of them were the idle task's. */
void tmk_sched_rows_add_gap(tmk_sched_rows *rows, tmk_window time, const char *reason)
{
    if (tmk_window_length(time) > 0) {
        tmk_windows_add(rows->missing, time);
        tmk_batcher_add_gap(rows->batcher, &(tmk_gap){.source = TMK_SCHED_SOURCE,
                                                      .reason = reason,
                                                      .start_ns = time.start_ns,
                                                      .duration_ns = tmk_window_length(time),
                                                      .count = TMK_UNKNOWN_COUNT});
    }
}

static void on_loss(void *data, tmk_window time)
{
    const clipping *clip = data;
    tmk_sched_rows_add_gap(clip->rows, tmk_window_overlap(time, clip->window),
                           "a CPU's ring was full; raise --sched-ring-size");
}

static void recall_wakeups(tmk_wakeups *wakeups, const tmk_perf_ring *ring, tmk_window window)
{
    g_autoptr(GArray) records = g_array_new(false, false, sizeof(tmk_perf_record));
    if (!tmk_perf_ring_recall(ring, window.start_ns, records)) {
        tmk_wakeups_note_loss(wakeups, records->len > 0
                                           ? g_array_index(records, tmk_perf_record, 0).ts
                                           : window.end_ns);
    }
    tmk_wakeups_note(wakeups, records);
}

static void take_wakeups(tmk_wakeups *wakeups, const tmk_sched_cpu *cpu, int64_t until_ns)
{
    g_autoptr(GArray) records = g_array_new(false, false, sizeof(tmk_perf_record));
    tmk_perf_ring_take(cpu->wakings, until_ns, records);
    tmk_perf_ring_peek(cpu->switches, until_ns, records);
    tmk_wakeups_note(wakeups, records);
}

void tmk_sched_rows_read_wakeups(tmk_sched_rows *rows, const tmk_sched_cpus *cpus,
                                 tmk_window window)
{
    const GPtrArray *list = tmk_sched_cpus_list(cpus);
    window.start_ns -= LONGEST_QUEUE_NS;
    tmk_wakeups_forget(rows->wakeups, window.start_ns);
    for (guint i = 0; i < list->len; i++) {
        const tmk_sched_cpu *cpu = list->pdata[i];
        if (cpu->wakings == NULL) { /* Its switches may have ended any wait. */
            tmk_wakeups_note_loss(rows->wakeups, window.end_ns);
            return;
        }
        if (cpu->wakings->overwrite) {
            recall_wakeups(rows->wakeups, cpu->wakings, window);
            recall_wakeups(rows->wakeups, cpu->switches, window);
        } else if (tmk_sched_cpu_is_online(cpu)) {
            take_wakeups(rows->wakeups, cpu, window.end_ns);
        }
    }
}

void tmk_sched_rows_drain(tmk_sched_rows *rows, tmk_perf_ring *ring, tmk_slicer *slicer,
                          int64_t now_ns, int64_t patience_ns)
{
    g_autoptr(GArray) records = g_array_new(false, false, sizeof(tmk_perf_record));
    clipping clip = {rows, {0, INT64_MAX}};
    tmk_slice_sink sink = {on_slice, on_loss, &clip, rows->wakeups};
    tmk_perf_ring_take(ring, now_ns, records);
    tmk_slicer_feed(slicer, records, &sink);
    if (now_ns - slicer->since_ns >= patience_ns) {
        tmk_slicer_cut(slicer, now_ns, &sink);
    }
}

GArray *tmk_sched_rows_claim(tmk_sched_rows *rows, tmk_window window)
{
    GArray *unclaimed = tmk_windows_lacking(rows->claimed, window);
    tmk_windows_add(rows->claimed, window);
    return unclaimed;
}

tmk_window tmk_sched_rows_recall(tmk_sched_rows *rows, const tmk_perf_ring *ring, unsigned cpu,
                                 tmk_window life, tmk_window window)
{
    g_autoptr(GArray) records = g_array_new(false, false, sizeof(tmk_perf_record));
    tmk_window overwritten = {0};
    tmk_slicer slicer = {.cpu = cpu, .since_ns = life.start_ns};
    if (!tmk_perf_ring_recall(ring, window.start_ns, records)) {
        slicer.since_ns =
            records->len > 0 ? g_array_index(records, tmk_perf_record, 0).ts : window.end_ns;
        overwritten = tmk_window_overlap(window, (tmk_window){life.start_ns, slicer.since_ns});
    }
    clipping clip = {rows, tmk_window_overlap(window, life)};
    tmk_slice_sink sink = {on_slice, on_loss, &clip, rows->wakeups};
    tmk_slicer_feed(&slicer, records, &sink);
    tmk_slicer_cut(&slicer, clip.window.end_ns, &sink);
    return overwritten;
}

int64_t tmk_sched_rows_held_ns(const tmk_sched_rows *rows, tmk_window window)
{
    g_autoptr(GArray) held = tmk_windows_lacking(rows->missing, window);
    return tmk_windows_length(held);
}

void tmk_sched_rows_forget(tmk_sched_rows *rows, int64_t ts)
{
    tmk_wakeups_forget(rows->wakeups, ts);
    tmk_windows_forget(rows->claimed, ts);
    tmk_windows_forget(rows->missing, ts);
}
