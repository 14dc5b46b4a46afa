/* The source `sched`: which thread ran on which CPU. Its thread wakes once a second, and when a
 * ring that it must drain is half full; never for a switch, since each waking is a switch too.
 *
 * Threads: any. Times are on the boot clock. */
#pragma once

#include "agent/sources/sampler.h"
#include "agent/timeline/sched_rows.h"

#define TMK_SCHED_HELP "Which thread ran on which CPU"
#define TMK_SCHED_OFF_REASON                                                                       \
    "--sched is off; start the agent with --sched ring, or run `telemark tune --host NAME "        \
    "sched=ring`"

/* The values of --sched. */
typedef enum {
    TMK_SCHED_OFF,
    TMK_SCHED_RING,
    TMK_SCHED_STREAM
} tmk_sched_mode;

typedef struct {
    tmk_sched_mode mode;
    size_t ring_bytes; /* For each CPU. */
    bool detail;
} tmk_sched_settings;

typedef struct tmk_sched_recorder tmk_sched_recorder;

/* The mode is not off. It starts even where it can record nothing, and says why in its status.
 * Borrows the batcher. The caller owns the result. */
tmk_sched_recorder *tmk_sched_recorder_start(const char *root, tmk_sched_settings settings,
                                             tmk_batcher *batcher, GError **error);

/* When it streams, hands over the slices that have ended, and those that have run for long. */
void tmk_sched_recorder_flush(tmk_sched_recorder *recorder);

typedef struct {
    int64_t held_ns; /* How much of the window is stored for every CPU, by now. */
    uint64_t rows;   /* How many this capture added. */
} tmk_sched_capture;

/* Hands over what it has not yet of `window`, and waits for the part that is still to come. Fails
 * if it records nothing, or is stopped meanwhile. */
bool tmk_sched_recorder_capture(tmk_sched_recorder *recorder, tmk_window window,
                                tmk_sched_capture *capture, GError **error);

/* Flushes for the last time, and ends the captures that wait. */
void tmk_sched_recorder_stop(tmk_sched_recorder *recorder);

/* After it has stopped, and every capture has returned. */
void tmk_sched_recorder_free(tmk_sched_recorder *recorder);

/* How well a recorder would work here. The caller frees *reason. */
tmk_source_state tmk_sched_recorder_check(const char *root, tmk_sched_settings settings,
                                          char **reason);
