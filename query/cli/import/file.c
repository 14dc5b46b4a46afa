#include "query/cli/import/file.h"

#include "query/cli/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    COPIED_AT_ONCE = 64 << 10
};

static bool fail_with_errno(const char *action, GError **error)
{
    int number = errno;
    return tmk_interrupt_check(error) && tmk_fail(error, tmk_code_from_errno(number),
                                                  "cannot %s: %s", action, g_strerror(number));
}

static bool copy_all(int from, int to, GError **error)
{
    g_autofree char *piece = g_malloc(COPIED_AT_ONCE);
    while (tmk_interrupt_check(error)) {
        ssize_t size = read(from, piece, COPIED_AT_ONCE);
        if (size <= 0) {
            return (size == 0 && lseek(to, 0, SEEK_SET) == 0) || fail_with_errno("read it", error);
        }
        for (ssize_t done = 0, written; done < size; done += written) {
            written = write(to, piece + done, (size_t)(size - done));
            if (written < 0) {
                return fail_with_errno("copy it to the temporary folder, which TMPDIR sets", error);
            }
        }
    }
    return false;
}

static tmk_input *open_copy(int pipe, GError **error)
{
    g_autofree char *path = NULL;
    int copy = g_file_open_tmp("telemark-import-XXXXXX", &path, error);
    if (copy < 0) {
        g_prefix_error(error, "a pipe needs a temporary folder, which TMPDIR sets: ");
        return NULL;
    }
    unlink(path);
    if (!copy_all(pipe, copy, error)) {
        close(copy);
        return NULL;
    }
    return tmk_input_new(copy, error);
}

tmk_input *tmk_import_file_open(const char *path, GError **error)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        fail_with_errno("open it", error);
        return NULL;
    }
    struct stat status;
    tmk_input *input = NULL;
    if (fstat(fd, &status) != 0) {
        fail_with_errno("open it", error);
    } else if (S_ISREG(status.st_mode)) {
        return tmk_input_new(fd, error);
    } else if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) {
        input = open_copy(fd, error);
    } else {
        g_set_error_literal(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                            S_ISDIR(status.st_mode)
                                ? "it is a folder; name the files in it, as with FOLDER/*"
                                : "it is a terminal or a device; give a file or a pipe");
    }
    close(fd);
    return input;
}

char *tmk_import_file_host(const char *path)
{
    if (strcmp(path, "-") == 0 || g_str_has_prefix(path, "/dev/fd/")) {
        return g_strdup("stdin");
    }
    g_autofree char *name = g_path_get_basename(path);
    for (bool more = true; more;) {
        char *dot = strrchr(name + 1, '.');
        more = dot != NULL && g_ascii_strcasecmp(dot, ".gz") == 0;
        if (dot != NULL) {
            *dot = '\0';
        }
    }
    return g_utf8_make_valid(name, -1);
}
