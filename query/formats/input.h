/* The contents of a file, read from start to end. A gzip file is decompressed on the way, and
 * offsets count in what comes out.
 *
 * Threads: one at a time. Calls wait for the disk. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct tmk_input tmk_input;

/* Takes over `fd`, which must be able to seek, also when it fails. The contents start at its
 * current position. */
tmk_input *tmk_input_new(int fd, GError **error);
void tmk_input_free(tmk_input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_input, tmk_input_free)

/* Reads `size` bytes, or fewer where the contents end, and sets *got. Fails if the disk does, if
 * the gzip data is cut off or corrupt, or if the watcher says so. Small reads are cheap. */
bool tmk_input_read(tmk_input *input, void *buffer, size_t size, size_t *got, GError **error);

/* How many bytes have been read since the start. */
uint64_t tmk_input_offset(const tmk_input *input);

/* Starts again from the beginning. */
bool tmk_input_rewind(tmk_input *input, GError **error);

/* Called before each piece of the file is read, with the share of the file that lies behind, from
 * 0 to 1. If it fails, so does the read. */
typedef bool (*tmk_input_watcher)(double share, void *data, GError **error);
void tmk_input_watch(tmk_input *input, tmk_input_watcher watcher, void *data);

/* Calls the watcher. It is for a format that works for long without reading. */
bool tmk_input_tell_watcher(const tmk_input *input, GError **error);

/* Fails if the file has been written to since it was opened. */
bool tmk_input_check_unchanged(const tmk_input *input, GError **error);
