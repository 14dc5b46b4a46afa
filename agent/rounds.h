/* One source's rounds on the grid: when the next is due, and which gave no frame. A run of missed
 * rounds becomes one gap, or one a minute while it lasts.
 *
 * Time is passed in, on the boot clock. Threads: one at a time. */
#pragma once

#include "agent/uplink/batcher.h"

/* Set the first three fields, and leave the others 0. */
typedef struct {
    const char *source;
    int64_t interval_ns;
    tmk_batcher *batcher;
    int64_t due_ns; /* 0: at once, whatever the grid says. */
    bool started;   /* A round has been finished. */
    tmk_gap missed;
} tmk_rounds;

/* Counts as missed each round that a later one has overtaken by `now_ns`. They are never made up
 * for. `reason` is a literal; with NULL, no frames were to be expected and no gap is made. */
void tmk_rounds_skip(tmk_rounds *rounds, int64_t now_ns, const char *reason);

/* Ends the round that is due. `reason` says why it lacks a frame, or is NULL if it lacks none.
 * The first round is off the grid, and stands in for one that would follow it too closely. */
void tmk_rounds_finish(tmk_rounds *rounds, int64_t now_ns, const char *reason);

/* Hands the batcher the missed rounds that it has not had yet. */
void tmk_rounds_report(tmk_rounds *rounds);
