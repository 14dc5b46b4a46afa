/* A host's data lies in pieces: journal entries, and the chunks that they become. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Both ends belong to it. It is empty when `first` is past `last`. */
typedef struct {
    int64_t first, last;
} tmk_range;

#define TMK_RANGE_ALL ((tmk_range){INT64_MIN, INT64_MAX})
#define TMK_RANGE_NONE ((tmk_range){INT64_MAX, INT64_MIN})

static inline bool tmk_range_holds(tmk_range range, int64_t value)
{
    return value >= range.first && value <= range.last;
}

static inline void tmk_range_widen(tmk_range *range, int64_t value)
{
    range->first = MIN(range->first, value);
    range->last = MAX(range->last, value);
}

static inline void tmk_range_join(tmk_range *range, tmk_range other)
{
    range->first = MIN(range->first, other.first);
    range->last = MAX(range->last, other.last);
}

/* The part of a host's data that a scan wants. */
typedef struct {
    tmk_range ts;
    tmk_range arrival;
} tmk_window;

#define TMK_WINDOW_ALL ((tmk_window){TMK_RANGE_ALL, TMK_RANGE_ALL})

typedef struct {
    int64_t id;
    bool in_journal;
    int64_t space;  /* Of a frame chunk. */
    int64_t min_ts; /* No row in it is earlier. */
} tmk_piece;

/* The batch that a row came in. */
typedef struct {
    int64_t arrival, run, sequence;
} tmk_origin;

/* Retention treats each class by rules of its own. */
enum {
    TMK_CLASS_ORDINARY = 0,
    TMK_CLASS_ROLLUP = 1,
    TMK_CLASS_CAPTURED = 2
};

/* Where a new chunk belongs. */
typedef struct {
    int64_t host;
    int64_t import; /* The run that is importing it, or 0. */
    bool captured;  /* It is kept for captures alone. */
} tmk_owner;

static inline int tmk_owner_class(tmk_owner owner)
{
    return owner.captured ? TMK_CLASS_CAPTURED : TMK_CLASS_ORDINARY;
}

/* The condition, in SQL, that a chunk is not part of an import that has yet to finish. */
#define TMK_CHUNK_IS_VISIBLE "(import = 0 OR import NOT IN (SELECT run FROM tmk_imports))"

/* A chunk that may still be joined with later data has a negative id. That keeps the short-lived
 * ones out of the pages of those that stay. */
#define TMK_NEXT_CHUNK_ID(table, final)                                                            \
    "iif(" final ", coalesce((SELECT max(id) FROM " table " WHERE id > 0), 0),"                    \
    " coalesce((SELECT max(id) FROM " table " WHERE id < 0), -(1 << 62))) + 1"
