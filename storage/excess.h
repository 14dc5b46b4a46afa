/* The frames of a batch that are past its host's allowance. They are cut out of the frame block and
 * become rows of `gaps`, so that the rest of the batch is stored.
 *
 * Threads: the writer's. */
#pragma once

#include "schema/frame.h"
#include "storage/db.h"
#include "storage/piece.h"

typedef struct tmk_excess tmk_excess;

/* Borrows the block. */
tmk_excess *tmk_excess_new(tmk_reader block);
void tmk_excess_free(tmk_excess *excess);

/* Cuts out one of the block's groups, which must come after the last. Borrows the texts. */
void tmk_excess_cut(tmk_excess *excess, const tmk_frame_group *group, const char *space,
                    tmk_range ts, const char *reason);

/* What is left of the block, after the last cut. */
tmk_reader tmk_excess_rest(tmk_excess *excess);

void tmk_excess_add_gaps(const tmk_excess *excess, tmk_db *db, int64_t host, int64_t arrival);
