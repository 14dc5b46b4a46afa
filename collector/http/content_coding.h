/* Undoes the compression of a request, and compresses an answer. Any thread may call. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Fails with TMK_UNIMPLEMENTED unless `coding` is NULL, "identity" or "gzip". */
bool tmk_coding_check(const char *coding, bool *is_compressed, GError **error);

/* Fails with TMK_RESOURCE_EXHAUSTED as soon as the result passes `limit`. Bytes that are not
 * compressed are borrowed. */
GBytes *tmk_coding_undo(const char *coding, const uint8_t *bytes, size_t size, size_t limit,
                        GError **error);

typedef struct tmk_compressor tmk_compressor;

tmk_compressor *tmk_compressor_new(void);
void tmk_compressor_free(tmk_compressor *compressor);

/* Replaces the next part of a body by its gzip data, from which a client can read all of it. */
void tmk_compressor_apply(tmk_compressor *compressor, GString *part, bool is_last);
