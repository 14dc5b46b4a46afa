/* A daemon's trace of itself. Its TMK_SPANs go to the SDK's in-process buffer, which drops what is
 * new once it is full, so they are moved from there to totals and to a ring that keeps the newest.
 *
 * Threads: one at a time. There is one profile in a process. */
#pragma once

#include "base/error.h"

typedef struct tmk_profile tmk_profile;

enum {
    TMK_PROFILE_ACCUM = 1 << 0,
    TMK_PROFILE_LOG = 1 << 1,
    TMK_PROFILE_RECORD_BYTES = 32
};

tmk_profile *tmk_profile_start(unsigned modes, size_t log_bytes, GError **error);
void tmk_profile_stop(tmk_profile *profile);

/* Call it a few times a second. */
void tmk_profile_gather(tmk_profile *profile);

/* Replaces the file with all that it holds, as Chrome JSON. */
bool tmk_profile_write(tmk_profile *profile, const char *path, GError **error);
