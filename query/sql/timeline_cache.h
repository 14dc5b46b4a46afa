/* One table of the timeline pieces that a cursor has decoded. A join starts a cursor again for each
 * row of its other side; from the second start on, pieces are kept, and indexed where looked up.
 *
 * Failures go to the connection's sticky error. */
#pragma once

#include "storage/timeline_chunk.h"

typedef struct {
    tmk_timeline_set *set;
    uint32_t *indexes[TMK_TIMELINE_MAX_COLUMNS]; /* Private. */
} tmk_loaded_piece;

typedef struct tmk_timeline_cache tmk_timeline_cache;

tmk_timeline_cache *tmk_timeline_cache_new(tmk_db *db, tmk_timeline_table table);
void tmk_timeline_cache_free(tmk_timeline_cache *cache);

/* From now on, keep what is loaded, up to a bound. */
void tmk_timeline_cache_keep(tmk_timeline_cache *cache);

/* These results are valid until the next of either. NULL, with a warning, for a damaged piece. */
tmk_loaded_piece *tmk_timeline_cache_load(tmk_timeline_cache *cache, const tmk_piece *piece);
tmk_loaded_piece *tmk_timeline_cache_load_open(tmk_timeline_cache *cache, int64_t host,
                                               const tmk_window *window);

/* The links that flows make to the host's spans, or NULL if there are none. */
tmk_loaded_piece *tmk_timeline_cache_load_flow_links(tmk_timeline_cache *cache, int64_t host);

/* The first row from `row` on in which the column has `value`, or the number of rows. Unless `row`
 * is 0, the row before it was the last result. */
size_t tmk_timeline_cache_find(const tmk_timeline_cache *cache, tmk_loaded_piece *piece, int column,
                               int64_t value, size_t row);
