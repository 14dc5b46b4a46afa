/* Undoes the compression of a request. Any thread may call. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Fails with TMK_UNIMPLEMENTED unless `coding` is NULL, "identity" or "gzip". */
bool tmk_coding_check(const char *coding, bool *is_compressed, GError **error);

/* Fails with TMK_RESOURCE_EXHAUSTED as soon as the result passes `limit`. Bytes that are not
 * compressed are borrowed. */
GBytes *tmk_coding_undo(const char *coding, const uint8_t *bytes, size_t size, size_t limit,
                        GError **error);
