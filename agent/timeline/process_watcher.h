/* The source `process`: a thread that follows the host's processes by the best means that it is
 * allowed, and hands their spans to the batcher.
 *
 * Threads: any. */
#pragma once

#include "agent/sources/sampler.h"
#include "agent/uplink/batcher.h"

#define TMK_PROCESS_SOURCE "process"
#define TMK_PROCESS_HELP "Each process's life, as a span"

typedef struct tmk_process_watcher tmk_process_watcher;

/* `poll_ns` is the time between scans of /proc, where there are no events. Borrows the batcher. */
tmk_process_watcher *tmk_process_watcher_start(const char *root, const Telemark__V1__Origin *origin,
                                               int64_t poll_ns, tmk_batcher *batcher,
                                               GError **error);

/* Off, it lets go of the kernel's events and reads nothing. On again, it catches up with /proc, and
 * the time between is a gap. It does not wait. */
void tmk_process_watcher_adjust(tmk_process_watcher *watcher, bool on, int64_t poll_ns);

/* Waits for it to follow that, if it has not. False if the time runs out. */
bool tmk_process_watcher_settle(tmk_process_watcher *watcher, int64_t timeout_ns);

/* Has it hand over all that has happened so far, and waits for that for at most `timeout_ns`. */
void tmk_process_watcher_flush(tmk_process_watcher *watcher, int64_t timeout_ns);

/* Flushes for the last time. False if its thread is stuck: then it cannot be freed, and the batcher
 * must stay. */
bool tmk_process_watcher_stop(tmk_process_watcher *watcher, int64_t timeout_ns);
void tmk_process_watcher_free(tmk_process_watcher *watcher);

/* How well a watcher would work here. The caller frees *reason. */
tmk_source_state tmk_process_watcher_check(const char *root, char **reason);
