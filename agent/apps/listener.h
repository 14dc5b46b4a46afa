/* The socket that programs connect to.
 *
 * Threads: one at a time. Calls wait for the file system. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

typedef struct {
    int fd; /* Never blocks. */
    char *path;
    ino_t inode;
} tmk_listener;

/* `given` is --socket. The caller frees the result. */
char *tmk_listener_path(const char *given);

/* Lets every user connect. It makes the folder if that is missing, and replaces a socket that
 * nothing listens on. Fails with TMK_ALREADY_EXISTS if something does. The caller owns the result.
 */
tmk_listener *tmk_listener_open(const char *path, GError **error);

/* False once its file has been removed or replaced, so that no program can find it. */
bool tmk_listener_is_reachable(const tmk_listener *listener);

/* Removes the socket's file. Connections that were waiting can still be accepted. */
void tmk_listener_unlink(const tmk_listener *listener);

void tmk_listener_close(tmk_listener *listener);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_listener, tmk_listener_close)

/* Whether the path is one that this user could listen on. It makes nothing, and calls nobody. */
bool tmk_listener_check(const char *path, GError **error);
