#include "agent/timeline/sched_slicer.h"

/* `out` is the switch that ends it, or NULL. */
static void end_slice(tmk_slicer *slicer, int64_t ts, const tmk_perf_record *out,
                      const tmk_slice_sink *sink)
{
    tmk_fault_count before = slicer->faults_before;
    tmk_slice slice = {
        .time = {slicer->since_ns, ts},
        .cpu = slicer->cpu,
        .thread = slicer->running,
        .preempted = out != NULL && out->preempted,
        .blocking = out != NULL && !out->preempted ? slicer->blocking : (tmk_blocking){0},
        .wakeup = slicer->wakeup,
        .faults = before.known ? (int64_t)(slicer->faults.count - before.count) : -1};
    if (slice.thread.tid > 0 && tmk_window_length(slice.time) > 0) {
        sink->slice(sink->data, &slice);
    }
    slicer->since_ns = MAX(slicer->since_ns, ts);
    slicer->wakeup = (tmk_wakeup){0};
    slicer->faults_before = slicer->faults;
}

/* A thread's last records lack its ids, and an exec in a thread gives it the process's. */
static void identify(tmk_slicer *slicer, tmk_perf_thread thread)
{
    if (thread.tid >= 0) {
        slicer->running = thread;
    }
}

static void begin_slice(tmk_slicer *slicer, int64_t ts, tmk_perf_thread thread,
                        const tmk_slice_sink *sink)
{
    slicer->running = thread;
    slicer->blocking = (tmk_blocking){0};
    if (sink->wakeups != NULL) {
        slicer->wakeup = tmk_wakeups_find(sink->wakeups, thread.tid, ts);
    }
}

static void lose(tmk_slicer *slicer, int64_t until_ns, const tmk_slice_sink *sink)
{
    end_slice(slicer, slicer->seen_ns, NULL, sink);
    sink->loss(sink->data, (tmk_window){slicer->since_ns, until_ns});
    *slicer = (tmk_slicer){.cpu = slicer->cpu, .since_ns = MAX(slicer->since_ns, until_ns)};
}

static void apply(tmk_slicer *slicer, const tmk_perf_record *record, const tmk_slice_sink *sink)
{
    if (record->kind == TMK_PERF_SWITCH_OUT) {
        identify(slicer, record->thread);
        end_slice(slicer, record->ts, record, sink);
        begin_slice(slicer, record->ts, record->other, sink);
    } else if (record->kind == TMK_PERF_SWITCH_IN && record->thread.tid != slicer->running.tid) {
        identify(slicer, record->other); /* The switch out came before the first record. */
        end_slice(slicer, record->ts, NULL, sink);
        begin_slice(slicer, record->ts, record->thread, sink);
    } else if (record->kind == TMK_PERF_HEARTBEAT) {
        identify(slicer, record->thread);
    } else if (record->kind == TMK_PERF_LEAVING) {
        slicer->faults = (tmk_fault_count){true, record->faults};
        slicer->blocking = record->blocking;
    } else if (record->kind == TMK_PERF_FAULTED) {
        slicer->faults = (tmk_fault_count){true, record->faults};
        identify(slicer, record->thread);
        end_slice(slicer, record->ts, NULL, sink);
    } else if (record->kind == TMK_PERF_LOST) {
        lose(slicer, record->ts, sink);
    }
    slicer->seen_ns = record->ts;
}

void tmk_slicer_feed(tmk_slicer *slicer, const GArray *records, const tmk_slice_sink *sink)
{
    for (guint i = 0; i < records->len; i++) {
        apply(slicer, &g_array_index(records, tmk_perf_record, i), sink);
    }
}

/* With no thread known the start stays, for a heartbeat may yet name one that ran all along. */
void tmk_slicer_cut(tmk_slicer *slicer, int64_t ts, const tmk_slice_sink *sink)
{
    if (slicer->running.tid > 0) {
        end_slice(slicer, ts, NULL, sink);
    }
}
