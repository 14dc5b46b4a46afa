/* All that records on this host: the scheduler of counters, the process watcher, the recorder of
 * the schedule and the drainer of programs. It keeps them in line with the options as those change,
 * and leaves alone whatever a change does not concern.
 *
 * Threads: the main one starts, tends, stops and frees it. Any may call the rest. */
#pragma once

#include "agent/plan.h"
#include "agent/triggers.h"
#include "base/controls.h"

typedef struct tmk_recorders tmk_recorders;

/* Its data is the tmk_recorders. It waits for no source for more than a second or two. */
extern const tmk_live_part tmk_recorders_part;

/* Copies the options, and borrows the triggers and the batcher, whose uplink must run until this
 * has stopped. */
tmk_recorders *tmk_recorders_start(const tmk_options *options, tmk_batcher *batcher,
                                   tmk_triggers *triggers, GError **error);

/* Finds what is stuck, and finishes changes that had to wait. Call it at least once a second. */
void tmk_recorders_tend(tmk_recorders *recorders);

/* Waits for the changes so far to take effect. Gives a source that has yet to follow, or NULL. */
const char *tmk_recorders_settle(tmk_recorders *recorders, int64_t timeout_ns);

/* Has each hand the batcher what is due, and waits for each for up to `patience_ns`. */
void tmk_recorders_gather(tmk_recorders *recorders, int64_t patience_ns);

/* As tmk_drainer_nudge, if the source `sdk` is on. */
void tmk_recorders_nudge_programs(tmk_recorders *recorders);

/* As tmk_drainer_flush, if the source `sdk` is on. */
bool tmk_recorders_flush_programs(tmk_recorders *recorders, int64_t timeout_ns, GError **error);

/* Hands the batcher the schedule and the high-rate counters of a window, and waits for its end. It
 * fails if it has neither. Otherwise the caller frees the result's `sched_problem`. */
bool tmk_recorders_capture(tmk_recorders *recorders, tmk_window window,
                           Telemark__V1__CaptureResult *result, GError **error);

/* Once the options can change no more. False if a thread is stuck: then it cannot be freed, and the
 * batcher must stay. */
bool tmk_recorders_stop(tmk_recorders *recorders);

/* After it has stopped, and every other call has returned. */
void tmk_recorders_free(tmk_recorders *recorders);
