/* The --state folder: the agent's id and its spool. One agent holds it at a time. */
#pragma once

#include "base/options.h"

enum {
    TMK_UUID_BYTES = 16
};

typedef struct {
    char *spool_path;
    uint8_t agent_id[TMK_UUID_BYTES];
    uint64_t seat;           /* Stands for this very folder: a copy has another. */
    int64_t started_wall_ns; /* Now, unless that is not after the last start. */
    int lock;
} tmk_state;

/* --state, or its default for this user. The caller frees it. */
char *tmk_state_path(const tmk_options *options);

/* Creates the folder and the id if they are missing. Fails with TMK_ALREADY_EXISTS if another agent
 * holds the folder. The caller owns the result. */
tmk_state *tmk_state_open(const char *path, GError **error);
void tmk_state_close(tmk_state *state);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_state, tmk_state_close)

/* Whether opening would succeed. It creates nothing. */
bool tmk_state_check(const char *path, GError **error);

/* Reads a file that holds a UUID as text. */
bool tmk_read_uuid(const char *path, uint8_t uuid[TMK_UUID_BYTES]);
