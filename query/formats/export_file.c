#include "query/formats/export_file.h"

#include "query/formats/export_format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

struct tmk_export_file {
    char *path;
    char *partial_path; /* NULL when there is no such file. */
    int descriptor;     /* The stream's. */
    gzFile stream;
};

static bool fail_to_write(const tmk_export_file *file, GError **error)
{
    int number = errno;
    return tmk_fail(error, tmk_code_from_errno(number), "cannot write '%s': %s", file->path,
                    g_strerror(number));
}

tmk_export_file *tmk_export_file_open(const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        tmk_fail(error, TMK_FAILED_PRECONDITION,
                 "'%s' exists and is not a plain file; choose another name", path);
        return NULL;
    }
    g_autoptr(tmk_export_file) file = g_new0(tmk_export_file, 1);
    file->path = g_strdup(path);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *partial_path = g_build_filename(folder, ".telemark-export-XXXXXX", NULL);
    file->descriptor = g_mkstemp_full(partial_path, O_WRONLY | O_CLOEXEC, 0666);
    if (file->descriptor < 0) {
        fail_to_write(file, error);
        return NULL;
    }
    file->partial_path = g_steal_pointer(&partial_path);
    /* T writes the bytes as they are. */
    file->stream = gzdopen(file->descriptor, tmk_export_has_ending(path, ".gz") ? "w3" : "wT");
    if (file->stream == NULL) {
        fail_to_write(file, error);
        close(file->descriptor);
        return NULL;
    }
    return g_steal_pointer(&file);
}

void tmk_export_file_free(tmk_export_file *file)
{
    g_clear_pointer(&file->stream, gzclose);
    if (file->partial_path != NULL) {
        unlink(file->partial_path);
    }
    g_free(file->partial_path);
    g_free(file->path);
    g_free(file);
}

bool tmk_export_file_write(void *data, const char *bytes, size_t size, GError **error)
{
    tmk_export_file *file = data;
    return gzfwrite(bytes, 1, size, file->stream) == size || fail_to_write(file, error);
}

bool tmk_export_file_commit(tmk_export_file *file, int64_t *bytes, GError **error)
{
    struct stat status;
    if (gzflush(file->stream, Z_FINISH) != Z_OK || fsync(file->descriptor) != 0 ||
        gzclose(g_steal_pointer(&file->stream)) != Z_OK || stat(file->partial_path, &status) != 0 ||
        rename(file->partial_path, file->path) != 0) {
        return fail_to_write(file, error);
    }
    g_clear_pointer(&file->partial_path, g_free);
    *bytes = status.st_size;
    return true;
}
