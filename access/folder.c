#include "access/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

tmk_folder *tmk_folder_open(const char *path, bool create, GError **error)
{
    g_autoptr(tmk_folder) folder = g_new(tmk_folder, 1);
    *folder = (tmk_folder){.path = g_canonicalize_filename(path, NULL), .descriptor = -1};
    if (!create || g_mkdir_with_parents(path, 0700) == 0) {
        folder->descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    if (folder->descriptor < 0 || flock(folder->descriptor, LOCK_EX) != 0) {
        int number = errno;
        g_set_error(error, TMK_ERROR, tmk_code_from_errno(number),
                    "cannot use the folder '%s': %s%s", path, g_strerror(number),
                    number == ENOENT ? "; `telemark secure` makes it" : "");
        return NULL;
    }
    return g_steal_pointer(&folder);
}

void tmk_folder_close(tmk_folder *folder)
{
    if (folder->descriptor >= 0) {
        close(folder->descriptor);
    }
    g_free(folder->path);
    g_free(folder);
}

char *tmk_folder_file(const tmk_folder *folder, const char *name)
{
    return g_build_filename(folder->path, name, NULL);
}

bool tmk_folder_has(const tmk_folder *folder, const char *name)
{
    return faccessat(folder->descriptor, name, F_OK, 0) == 0;
}

bool tmk_folder_is(const tmk_folder *folder, const char *path)
{
    struct stat own;
    struct stat other;
    return fstat(folder->descriptor, &own) == 0 && stat(path, &other) == 0 &&
           own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

/* Leaves errno set. */
static bool fill(int file, int folder, const char *text, unsigned mode)
{
    struct stat owner;
    return fstat(folder, &owner) == 0 &&
           (geteuid() != 0 || fchown(file, owner.st_uid, owner.st_gid) == 0) &&
           fchmod(file, mode) == 0 && dprintf(file, "%s", text) >= 0 && fsync(file) == 0;
}

/* Not g_file_set_contents_full: the file must have its owner before it has its name. */
bool tmk_folder_write(const tmk_folder *folder, const char *name, const char *text, unsigned mode,
                      GError **error)
{
    int at = folder->descriptor;
    g_autofree char *draft = g_strconcat(name, ".new", NULL);
    unlinkat(at, draft, 0);
    int file = openat(at, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, TMK_MODE_SECRET);
    bool written = file >= 0 && fill(file, at, text, mode) && renameat(at, draft, at, name) == 0 &&
                   fsync(at) == 0;
    int number = errno;
    if (file >= 0) {
        close(file);
        unlinkat(at, draft, 0);
    }
    return written || tmk_fail(error, (int)tmk_code_from_errno(number), "cannot write '%s/%s': %s",
                               folder->path, name, g_strerror(number));
}
