#include "agent/apps/listener.h"

#include "sdk/handshake.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK)

char *tmk_listener_path(const char *given)
{
    char path[TMK_SOCKET_PATH_BYTES];
    tmk_handshake_default_path(path);
    return g_strdup(*given != '\0' ? given : path);
}

static bool fail_to_listen(const char *path, GError **error)
{
    int cause = errno;
    return tmk_fail(error, tmk_code_from_errno(cause),
                    "cannot listen on '%s': %s; give --socket a path that this user may create",
                    path, g_strerror(cause));
}

bool tmk_listener_check(const char *path, GError **error)
{
    if (strlen(path) >= TMK_SOCKET_PATH_BYTES) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "cannot listen on '%s': give --socket a path of at most %d bytes", path,
                        TMK_SOCKET_PATH_BYTES - 1);
    }
    struct stat file;
    if (lstat(path, &file) == 0 && !S_ISSOCK(file.st_mode)) {
        return tmk_fail(error, TMK_FAILED_PRECONDITION,
                        "'%s' exists and is not a socket; move it, or change --socket", path);
    }
    g_autofree char *folder = g_path_get_dirname(path);
    while (access(folder, F_OK) != 0 && errno == ENOENT && !g_str_equal(folder, ".")) {
        char *parent = g_path_get_dirname(folder);
        g_free(folder);
        folder = parent;
    }
    return access(folder, W_OK | X_OK) == 0 || fail_to_listen(path, error);
}

/* Other users' programs must reach the socket, whatever the umask. */
static bool make_folder(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return access(folder, F_OK) == 0 ||
           (g_mkdir_with_parents(folder, 0755) == 0 && chmod(folder, 0755) == 0);
}

static bool is_stale(const struct sockaddr_un *address)
{
    int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (probe < 0) {
        return false;
    }
    bool stale = connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 &&
                 errno == ECONNREFUSED;
    close(probe);
    return stale;
}

static bool bind_to(int fd, const char *path, GError **error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    if (bind(fd, (const struct sockaddr *)&address, sizeof address) == 0) {
        return true;
    }
    if (errno != EADDRINUSE) {
        return fail_to_listen(path, error);
    }
    if (!is_stale(&address)) {
        return tmk_fail(error, TMK_ALREADY_EXISTS,
                        "another agent listens on '%s'; stop it, or give this one a --socket of "
                        "its own",
                        path);
    }
    return (unlink(path) == 0 &&
            bind(fd, (const struct sockaddr *)&address, sizeof address) == 0) ||
           fail_to_listen(path, error);
}

tmk_listener *tmk_listener_open(const char *path, GError **error)
{
    if (!tmk_listener_check(path, error)) {
        return NULL;
    }
    int fd = make_folder(path) ? socket(AF_UNIX, SOCKET_TYPE, 0) : -1;
    if (fd < 0) {
        fail_to_listen(path, error);
        return NULL;
    }
    g_autoptr(tmk_listener) listener = g_new(tmk_listener, 1);
    *listener = (tmk_listener){.fd = fd, .path = g_strdup(path)};
    if (!bind_to(fd, path, error)) {
        return NULL;
    }
    struct stat file;
    if (listen(fd, SOMAXCONN) != 0 || lstat(path, &file) != 0 ||
        fchmodat(AT_FDCWD, path, 0666, AT_SYMLINK_NOFOLLOW) != 0) {
        fail_to_listen(path, error);
        return NULL;
    }
    listener->inode = file.st_ino;
    return g_steal_pointer(&listener);
}

bool tmk_listener_is_reachable(const tmk_listener *listener)
{
    struct stat file;
    return lstat(listener->path, &file) == 0 && file.st_ino == listener->inode;
}

void tmk_listener_unlink(const tmk_listener *listener)
{
    if (tmk_listener_is_reachable(listener)) {
        unlink(listener->path);
    }
}

void tmk_listener_close(tmk_listener *listener)
{
    close(listener->fd);
    g_free(listener->path);
    g_free(listener);
}
