/* Tells from a kernel stack why a thread blocked. Of the kernel's symbols it keeps only the system
 * calls and the few functions that say what is waited for.
 *
 * Threads: any. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* The texts last as long as the program. NULL is unknown. */
typedef struct {
    const char *in; /* A system call, or "page fault". */
    const char *on; /* "lock", "disk" and so on: docs/schedule.md. */
} tmk_blocking;

typedef struct tmk_stacks tmk_stacks;

/* Reads a file like /proc/kallsyms. The caller owns the result. */
tmk_stacks *tmk_stacks_load(const char *path, GError **error);
void tmk_stacks_free(tmk_stacks *stacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_stacks, tmk_stacks_free)

/* `frames` are return addresses, the innermost first. Both texts are NULL for a thread's exit. */
tmk_blocking tmk_stacks_explain(const tmk_stacks *stacks, const uint64_t *frames, size_t count);
