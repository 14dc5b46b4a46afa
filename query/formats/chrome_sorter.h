/* Sorts any number of records in bounded memory. What outgrows it goes, in sorted runs, to an
 * unlinked file in $TMPDIR, and the runs are merged as they are read back.
 *
 * Threads: one at a time. Calls wait for the disk. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Compared field by field. No two records may have the same key. */
typedef struct {
    int64_t major, minor, sequence;
} tmk_sort_key;

typedef struct tmk_sorter tmk_sorter;

tmk_sorter *tmk_sorter_new(size_t memory_bytes);
void tmk_sorter_free(tmk_sorter *sorter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_sorter, tmk_sorter_free)

/* Room for a record, aligned to 8 bytes, that the caller fills before its next call. Gives NULL if
 * the temporary file cannot be written. */
void *tmk_sorter_add(tmk_sorter *sorter, tmk_sort_key key, size_t size, GError **error);

/* Borrows one record. Returning false stops the sorter, with that error. */
typedef bool (*tmk_sorter_visitor)(const tmk_sort_key *key, const void *record, void *data,
                                   GError **error);

/* Visits the records in order. After it, the sorter can only be freed. */
bool tmk_sorter_drain(tmk_sorter *sorter, tmk_sorter_visitor visit, void *data, GError **error);
