#include "agent/modules/trust.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail_unreadable(const char *path, GError **error)
{
    return tmk_fail(error, TMK_FAILED_PRECONDITION, "cannot read %s: %s; mend or remove it", path,
                    g_strerror(errno));
}

/* In a sticky folder, such as /tmp, others can add names but not replace one. */
static bool check_writers(const char *path, bool may_be_sticky, GError **error)
{
    struct stat own = {0};
    (void)stat("/proc/self/exe", &own);
    struct stat file;
    if (stat(path, &file) != 0) {
        return fail_unreadable(path, error);
    }
    if (file.st_uid != 0 && file.st_uid != geteuid() && file.st_uid != own.st_uid) {
        return tmk_fail(error, TMK_PERMISSION_DENIED,
                        "%s belongs to user %u, who could run code as the agent; chown it to root",
                        path, file.st_uid);
    }
    if (may_be_sticky && (file.st_mode & S_ISVTX) != 0) {
        return true;
    }
    bool own_group = file.st_gid == 0 || file.st_gid == getegid() || file.st_gid == own.st_gid;
    return (file.st_mode & (own_group ? S_IWOTH : S_IWOTH | S_IWGRP)) == 0 ||
           tmk_fail(error, TMK_PERMISSION_DENIED,
                    "%s is writable by others, who could run code as the agent; chmod go-w it",
                    path);
}

static bool check_folder_of(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *real = realpath(folder, NULL);
    if (real == NULL) {
        return fail_unreadable(folder, error);
    }
    bool trusted = check_writers(real, false, error);
    while (trusted && real[1] != '\0') {
        char *slash = strrchr(real, '/');
        slash[slash == real] = '\0';
        trusted = check_writers(real, true, error);
    }
    return trusted;
}

char *tmk_module_trusted_path(const char *path, GError **error)
{
    g_autofree char *real = realpath(path, NULL);
    if (real == NULL) {
        fail_unreadable(path, error);
        return NULL;
    }
    if (!g_file_test(real, G_FILE_TEST_IS_REGULAR)) {
        tmk_fail(error, TMK_FAILED_PRECONDITION, "it is not a regular file; remove it");
        return NULL;
    }
    bool trusted = check_writers(real, false, error) && check_folder_of(real, error) &&
                   check_folder_of(path, error);
    return trusted ? g_steal_pointer(&real) : NULL;
}
