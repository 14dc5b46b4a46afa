/* A program in a pid namespace knows its threads by other ids than the host does. This finds the
 * host's, from the NSpid lines in /proc.
 *
 * Threads: one at a time. Calls read /proc. Time is passed in. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct tmk_thread_ids tmk_thread_ids;

/* `inner_pid` is what the process says its pid is: that is heeded only if /proc no longer has it.
 * NULL if it has the same ids as the host. The caller owns the result. */
tmk_thread_ids *tmk_thread_ids_new(const char *proc_path, int pid, int64_t inner_pid);
void tmk_thread_ids_free(tmk_thread_ids *ids);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_thread_ids, tmk_thread_ids_free)

/* Looks for new threads. */
void tmk_thread_ids_refresh(tmk_thread_ids *ids, int64_t now_ns);

/* The host's id for a thread. One that ended before it was looked for gets its own id negated,
 * which matches no thread of the host. /proc is read at most once for each value of `now_ns`. */
int64_t tmk_thread_ids_find(tmk_thread_ids *ids, uint32_t inner_tid, int64_t now_ns);
