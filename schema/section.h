/* A section is bytes with their size, compressed with zstd where that makes them smaller.
 *
 * Any thread may call. */
#pragma once

#include "schema/bytes.h"

void tmk_section_put(GString *out, const GString *contents);

/* A reader over the contents, which lie in `in` or in `buffer`. Fails both readers if the section
 * is damaged or holds more than `limit` bytes. */
tmk_reader tmk_section_get(tmk_reader *in, size_t limit, GString *buffer);

void tmk_section_skip(tmk_reader *in);
