/* What the timeline's decoder needs of a block beyond timeline.h. */
#pragma once

#include "schema/timeline.h"

/* Appends texts that each end in a NUL, without looking for repeats. */
void tmk_timeline_add_texts(tmk_timeline *block, const char *texts, size_t size);
