/* A prober calls statvfs on a thread of its own, because on a dead network mount that call may
 * never return, and nothing can interrupt it.
 *
 * Threads: one caller at a time. Only tmk_prober_wait waits. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/statvfs.h>

typedef struct tmk_prober tmk_prober;

tmk_prober *tmk_prober_new(GError **error);

/* Returns at once. The thread ends when its call does. */
void tmk_prober_free(tmk_prober *prober);

/* The previous call must have returned. Copies the path. With `mounted_only`, a folder that has
 * nothing mounted on it fails with ENOMEDIUM. Before Linux 5.8 that cannot be told. */
void tmk_prober_start(tmk_prober *prober, const char *path, bool mounted_only);

/* Whether the call has returned, within the timeout. */
bool tmk_prober_wait(tmk_prober *prober, int64_t timeout_ns);

/* Of a call that has returned: 0 and the answer, or its errno. */
int tmk_prober_result(const tmk_prober *prober, struct statvfs *answer);
