/* Makes a program's texts fit for the store. Any thread may call. */
#pragma once

#include "schema/layout.h"

/* Valid UTF-8 of at most `max_bytes`: other bytes become U+FFFD, and the end is cut between
 * characters. The caller owns the result. */
char *tmk_name_mend(const char *text, size_t max_bytes);

/* Whether a counter is not a program's to write. */
typedef bool (*tmk_name_is_reserved)(const char *space, const char *stream);

/* The name for a space of these streams. Dots become "_", and so does an empty name. If `reserved`,
 * which may be NULL, holds for any stream, "app_" goes in front. The caller owns the result. */
char *tmk_name_mend_space(const char *text, const tmk_stream *streams, size_t stream_count,
                          tmk_name_is_reserved reserved);

/* A stream's or tile's name that is not yet in `taken`: a repeat gets "#" and `index` added. It is
 * put in `taken`, a set of strings that owns it. */
const char *tmk_name_mend_distinct(const char *text, size_t index, GHashTable *taken);
