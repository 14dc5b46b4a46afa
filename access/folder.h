/* The access folder, which holds a collector's certificate and the hashes of its tokens.
 * docs/access.md lists its files.
 *
 * Threads: any. Calls wait for the disk. */
#pragma once

#include "base/error.h"

#define TMK_ACCESS_AUTHORITY "ca.pem"
#define TMK_ACCESS_AUTHORITY_KEY "ca.key"
#define TMK_ACCESS_CERTIFICATE "collector.pem"
#define TMK_ACCESS_KEY "collector.key"
#define TMK_ACCESS_TOKENS "tokens"

enum {
    TMK_MODE_SECRET = 0600,
    TMK_MODE_PUBLIC = 0644
};

typedef struct {
    char *path; /* Absolute. */
    int descriptor;
} tmk_folder;

/* Waits until no other process has it open. With `create`, a missing one is made, for its owner's
 * eyes alone. */
tmk_folder *tmk_folder_open(const char *path, bool create, GError **error);
void tmk_folder_close(tmk_folder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_folder, tmk_folder_close)

/* The caller owns the result. */
char *tmk_folder_file(const tmk_folder *folder, const char *name);
bool tmk_folder_has(const tmk_folder *folder, const char *name);

/* Whether `path` leads to this very folder. */
bool tmk_folder_is(const tmk_folder *folder, const char *path);

/* Replaces the file whole and durably. It belongs to the folder's owner even if root writes it, so
 * that a collector which runs as that user can read it. */
bool tmk_folder_write(const tmk_folder *folder, const char *name, const char *text, unsigned mode,
                      GError **error);
