#include "agent/timeline/sched_slicer.h"

static void end_slice(tmk_slicer *slicer, int64_t ts, bool preempted, const tmk_slice_sink *sink)
{
    tmk_slice slice = {.time = {slicer->since_ns, ts},
                       .cpu = slicer->cpu,
                       .thread = slicer->running,
                       .preempted = preempted};
    if (slice.thread.tid > 0 && tmk_window_length(slice.time) > 0) {
        sink->slice(sink->data, &slice);
    }
    slicer->since_ns = MAX(slicer->since_ns, ts);
}

/* A thread's last records lack its ids, and an exec in a thread gives it the process's. */
static void identify(tmk_slicer *slicer, tmk_perf_thread thread)
{
    if (thread.tid >= 0) {
        slicer->running = thread;
    }
}

static void apply(tmk_slicer *slicer, const tmk_perf_record *record, const tmk_slice_sink *sink)
{
    if (record->kind == TMK_PERF_SWITCH_OUT) {
        identify(slicer, record->thread);
        end_slice(slicer, record->ts, record->preempted, sink);
        slicer->running = record->other;
    } else if (record->kind == TMK_PERF_SWITCH_IN && record->thread.tid != slicer->running.tid) {
        identify(slicer, record->other); /* The switch out came before the first record. */
        end_slice(slicer, record->ts, false, sink);
        slicer->running = record->thread;
    } else if (record->kind == TMK_PERF_HEARTBEAT) {
        identify(slicer, record->thread);
    } else if (record->kind == TMK_PERF_LOST) {
        end_slice(slicer, slicer->seen_ns, false, sink);
        sink->loss(sink->data, (tmk_window){slicer->since_ns, record->ts});
        slicer->since_ns = MAX(slicer->since_ns, record->ts);
        slicer->running = (tmk_perf_thread){0};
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
        end_slice(slicer, ts, false, sink);
    }
}
