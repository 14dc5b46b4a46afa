/* The tree of base/stats.h as frames, for the store. A class is the space PREFIX_CLASS, and a node
 * is the tile that its ancestors' names and its own make, joined by colons.
 *
 * Threads: one at a time. */
#pragma once

#include "schema/frame.h"

typedef struct tmk_stats_frames tmk_stats_frames;

/* Borrows `prefix`. */
tmk_stats_frames *tmk_stats_frames_new(const char *prefix, int64_t interval_ns, int64_t now_ns);
void tmk_stats_frames_free(tmk_stats_frames *frames);

/* Readings are due on the wall-clock grid, from half an interval after the start. Adding
 * `wall_offset_ns` to the boot clock gives that clock. */
int64_t tmk_stats_frames_due_ns(const tmk_stats_frames *frames, int64_t wall_offset_ns);

/* If a reading is due, hands over a frame for each class, and gives true. A `last` one is due if
 * there has been any before. */
bool tmk_stats_frames_read(tmk_stats_frames *frames, int64_t now_ns, int64_t wall_offset_ns,
                           bool last, tmk_frame_visitor visit, void *data);
