/* A file that appears whole or not at all: it is written beside its place, and then renamed. A name
 * that ends with .gz is compressed. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct tmk_export_file tmk_export_file;

tmk_export_file *tmk_export_file_open(const char *path, GError **error);

/* Unless it was committed, nothing is left, and an older file at the path is untouched. */
void tmk_export_file_free(tmk_export_file *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_export_file, tmk_export_file_free)

/* Fits tmk_export_request.write. */
bool tmk_export_file_write(void *file, const char *bytes, size_t size, GError **error);

/* Waits for the disk, and gives the file's size. */
bool tmk_export_file_commit(tmk_export_file *file, int64_t *bytes, GError **error);
