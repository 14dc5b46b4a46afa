/* The host's files: proc/ and sys/ under --root. Paths are relative to that root: "proc/stat".
 *
 * Threads: one at a time for each tmk_host. Calls wait for as long as the kernel takes. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct tmk_host tmk_host;

/* `root` is "/" for this machine. Nothing is read yet. The caller owns the result. */
tmk_host *tmk_host_new(const char *root);
void tmk_host_free(tmk_host *host);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_host, tmk_host_free)

const char *tmk_host_root(const tmk_host *host);

/* The path as the user would type it. The caller frees it. */
char *tmk_host_path(const tmk_host *host, const char *path);

/* For a file that is read again and again: its whole text, borrowed until the same path is next
 * read. The kernel's own files stay open; any other is opened afresh, so one that was replaced is
 * seen. The error's code follows errno, such as TMK_NOT_FOUND, and its message has a mend. */
const char *tmk_host_read(tmk_host *host, const char *path, GError **error);

/* For a file that is read now and then: its text without the white space around it. Nothing stays
 * open. The caller frees it. */
char *tmk_host_read_once(const tmk_host *host, const char *path, GError **error);

/* Closes the files that have stayed open. Each opens again when it is next read. */
void tmk_host_close_files(tmk_host *host);

/* While `round` stays the same and is not 0, tmk_host_read asks the kernel for each file once, so
 * that sources share the cost of proc/stat. The sampler calls this. */
void tmk_host_set_round(tmk_host *host, int64_t round);

enum {
    TMK_MAX_CPUS = 8192 /* The most that Linux can be built for. */
};

/* CPU numbers, which may have holes. It starts as {0}. */
typedef struct {
    uint64_t words[TMK_MAX_CPUS / 64];
} tmk_cpu_set;

static inline bool tmk_cpu_set_has(const tmk_cpu_set *set, unsigned cpu)
{
    return cpu < TMK_MAX_CPUS && (set->words[cpu / 64] >> (cpu % 64) & 1) != 0;
}

static inline void tmk_cpu_set_add(tmk_cpu_set *set, unsigned cpu)
{
    set->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

/* The lowest member that is at least `from`, or -1. */
int tmk_cpu_set_next(const tmk_cpu_set *set, int from);
unsigned tmk_cpu_set_count(const tmk_cpu_set *set);
void tmk_cpu_set_subtract(tmk_cpu_set *set, const tmk_cpu_set *other);
void tmk_cpu_set_intersect(tmk_cpu_set *set, const tmk_cpu_set *other);

/* A list such as "0-3,8", which may be empty. Fails with TMK_INVALID_ARGUMENT. */
bool tmk_cpu_set_parse(const char *text, tmk_cpu_set *set, GError **error);

/* As such a list. The caller frees it. */
char *tmk_cpu_set_format(const tmk_cpu_set *set);

bool tmk_host_online_cpus(tmk_host *host, tmk_cpu_set *set, GError **error);

/* Those named by isolcpus or nohz_full. Empty where the kernel has neither. */
void tmk_host_isolated_cpus(const tmk_host *host, tmk_cpu_set *set);
