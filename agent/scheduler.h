/* The scheduler reads the planned sources on the grid, and hands the batcher their frames, statuses
 * and missed rounds.
 *
 * It reads on lanes, each a thread. Quick sources share one; a source that may hang has its own. If
 * a call holds the shared lane for 5 ms, a lookout thread leaves that source the lane, until it has
 * proved quick again, and moves the others to a new one with their baselines.
 *
 * A source with a capture interval is also read between its rounds, into the ring. The same sampler
 * takes both kinds of reading, so their totals continue each other.
 *
 * Threads: any. No call waits for a source for longer than it says. */
#pragma once

#include "agent/frame_ring.h"
#include "agent/plan.h"
#include "agent/triggers.h"
#include "agent/uplink/batcher.h"

typedef struct tmk_scheduler tmk_scheduler;

/* Borrows them all. Each source is read at once, and from then on on the grid. */
tmk_scheduler *tmk_scheduler_start(const tmk_plan *plan, tmk_batcher *batcher, tmk_frame_ring *ring,
                                   tmk_triggers *triggers);

/* Waits for the rounds that are due to be read, but for those of stuck sources. */
void tmk_scheduler_wait(tmk_scheduler *scheduler, int64_t timeout_ns);

/* Finds the sources that are stuck. Call it at least once a second. */
void tmk_scheduler_watch(tmk_scheduler *scheduler);

/* Borrows `plan`, which has the same sources, in place of the last. It does not wait. A source is
 * opened anew only if its settings differ, and one that is being read follows when that returns. */
void tmk_scheduler_replan(tmk_scheduler *scheduler, const tmk_plan *plan);

/* Waits for the sources to follow the latest plan. Gives the name of one that has not, or NULL. */
const char *tmk_scheduler_settle(tmk_scheduler *scheduler, int64_t timeout_ns);

/* False if a lane is still stuck after `timeout_ns`: then it cannot be freed, and what it borrowed
 * must stay. */
bool tmk_scheduler_stop(tmk_scheduler *scheduler, int64_t timeout_ns);
void tmk_scheduler_free(tmk_scheduler *scheduler);
