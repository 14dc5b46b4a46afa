/* The last of the readings that were taken between ordinary rounds. They stay in memory until a
 * capture asks for them, and each is handed over at most once.
 *
 * Threads: any. Times are on the boot clock. */
#pragma once

#include "agent/timeline/sched_windows.h"
#include "agent/uplink/batcher.h"

typedef struct tmk_frame_ring tmk_frame_ring;

/* Borrows the batcher. */
tmk_frame_ring *tmk_frame_ring_new(tmk_batcher *batcher, size_t limit_bytes);
void tmk_frame_ring_free(tmk_frame_ring *ring);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_frame_ring, tmk_frame_ring_free)

/* Copies the frame, at the cost of the oldest. `source` must outlive the ring. */
void tmk_frame_ring_add(tmk_frame_ring *ring, const char *source, const tmk_frame *frame);

/* Hands over the frames of `window` that it has, and from now on those that are still to come.
 * Gives a mark for tmk_frame_ring_finish. */
uint64_t tmk_frame_ring_begin(tmk_frame_ring *ring, tmk_window window);

/* Waits until `end_ns`, and sets *frames to how many were handed over since the mark. False if it
 * was stopped first. */
bool tmk_frame_ring_finish(tmk_frame_ring *ring, int64_t end_ns, uint64_t mark, uint64_t *frames);

/* Ends the waits, now and for good. */
void tmk_frame_ring_stop(tmk_frame_ring *ring);
