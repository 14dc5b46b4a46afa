#include "query/formats/input.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    PIECE_BYTES = 128 << 10
};

struct tmk_input {
    int fd;
    off_t start, end; /* Of the contents in the file. */
    gzFile file;      /* zlib reads plain files too. */
    struct timespec modified;
    uint64_t offset;
    tmk_input_watcher watcher;
    void *watcher_data;
    size_t used, filled;
    uint8_t piece[PIECE_BYTES];
};

static bool fail_to_read(GError **error)
{
    return tmk_fail(error, tmk_code_from_errno(errno), "cannot read it: %s", g_strerror(errno));
}

tmk_input *tmk_input_new(int fd, GError **error)
{
    struct stat status;
    off_t start = lseek(fd, 0, SEEK_CUR);
    gzFile file = start >= 0 && fstat(fd, &status) == 0 ? gzdopen(fd, "rb") : NULL;
    if (file == NULL) {
        fail_to_read(error);
        close(fd);
        return NULL;
    }
    gzbuffer(file, PIECE_BYTES / 2);
    tmk_input *input = g_new0(tmk_input, 1);
    input->fd = fd;
    input->start = start;
    input->end = status.st_size;
    input->modified = status.st_mtim;
    input->file = file;
    return input;
}

void tmk_input_free(tmk_input *input)
{
    if (input != NULL) {
        gzclose(input->file);
        g_free(input);
    }
}

bool tmk_input_tell_watcher(const tmk_input *input, GError **error)
{
    if (input->watcher == NULL) {
        return true;
    }
    double behind = (double)(gzoffset(input->file) - input->start);
    double share = behind / (double)MAX(input->end - input->start, 1);
    return input->watcher(CLAMP(share, 0, 1), input->watcher_data, error);
}

static bool fill(tmk_input *input, GError **error)
{
    if (!tmk_input_tell_watcher(input, error)) {
        return false;
    }
    int size = gzread(input->file, input->piece, PIECE_BYTES);
    int code;
    gzerror(input->file, &code);
    input->used = 0;
    input->filled = code == Z_OK ? (size_t)size : 0;
    switch (code) {
    case Z_OK:
        return true;
    case Z_ERRNO:
        return fail_to_read(error);
    case Z_BUF_ERROR:
        return tmk_fail(error, TMK_DATA_LOSS,
                        "its gzip data is cut off at byte %" PRId64 "; copy the file again, or "
                        "wait until it is written",
                        (int64_t)(input->end - input->start));
    default:
        return tmk_fail(error, TMK_DATA_LOSS,
                        "its gzip data is corrupt before byte %" PRId64 "; copy the file again",
                        (int64_t)(lseek(input->fd, 0, SEEK_CUR) - input->start));
    }
}

bool tmk_input_read(tmk_input *input, void *buffer, size_t size, size_t *got, GError **error)
{
    *got = 0;
    while (*got < size) {
        if (input->used == input->filled && !fill(input, error)) {
            return false;
        }
        size_t count = MIN(size - *got, input->filled - input->used);
        if (count == 0) {
            break;
        }
        memcpy((uint8_t *)buffer + *got, input->piece + input->used, count);
        input->used += count;
        input->offset += count;
        *got += count;
    }
    return true;
}

uint64_t tmk_input_offset(const tmk_input *input)
{
    return input->offset;
}

bool tmk_input_rewind(tmk_input *input, GError **error)
{
    gzclearerr(input->file);
    input->used = input->filled = 0;
    input->offset = 0;
    return gzrewind(input->file) == 0 || fail_to_read(error);
}

void tmk_input_watch(tmk_input *input, tmk_input_watcher watcher, void *data)
{
    input->watcher = watcher;
    input->watcher_data = data;
}

bool tmk_input_check_unchanged(const tmk_input *input, GError **error)
{
    struct stat status;
    if (fstat(input->fd, &status) != 0) {
        return fail_to_read(error);
    }
    return (status.st_size == input->end && status.st_mtim.tv_sec == input->modified.tv_sec &&
            status.st_mtim.tv_nsec == input->modified.tv_nsec) ||
           tmk_fail(
               error, TMK_ABORTED,
               "it changed while it was being read; wait until it is written, or import a copy");
}
