/* The host's mounts that hold data, kept up to date from its mount table.
 *
 * Threads: those of the source. */
#pragma once

#include "agent/sources/host.h"
#include "agent/sources/prober.h"

typedef struct {
    char *point;
    char *path; /* The point, under the root. */
    bool read_only;
    tmk_prober *stuck; /* Owned. Set by the source while a call on this mount has not returned. */
    uint64_t listed_in;
} tmk_mount;

typedef struct tmk_mounts tmk_mounts;

tmk_mounts *tmk_mounts_new(void);
void tmk_mounts_free(tmk_mounts *mounts);

/* Reads the table. Gives each point's tmk_mount once, borrowed until the next call; a mount that is
 * still there is the same object. */
const GPtrArray *tmk_mounts_read(tmk_mounts *mounts, tmk_host *host, GError **error);
