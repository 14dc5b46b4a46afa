/* The sampler's side of a reading: it remembers the tiles from one round to the next, and makes
 * frames of them. source.h has the source's side.
 *
 * Threads: those of its sampler. */
#pragma once

#include "agent/sources/sampler.h"

/* Borrows its arguments. The context is that of a source that has been opened. */
tmk_reading *tmk_reading_new(const tmk_source *source, const tmk_source_context *context,
                             GError **error);
void tmk_reading_free(tmk_reading *reading);

void tmk_reading_begin(tmk_reading *reading);

/* Forgets the tiles that were not in this reading. The frame is borrowed until the next call, and
 * is NULL if there are no tiles. The status's reason is borrowed too, and may be any bytes. */
tmk_frame *tmk_reading_finish(tmk_reading *reading, tmk_source_status *status);
