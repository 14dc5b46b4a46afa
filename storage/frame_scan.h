/* Reads some streams of one host and space, from chunks and journal alike, in order of time.
 *
 * Its memory goes with how many pieces overlap in time, not with how many there are. A damaged
 * piece is left out, with a warning on the connection. Failures go to the connection's sticky
 * error.
 *
 * Threads: the connection's. One read transaction must last as long as the scan. */
#pragma once

#include "storage/catalog.h"
#include "storage/frame_table.h"

typedef struct {
    int64_t host;
    const char *space;
    const char *const *streams; /* NULL-terminated. These become the table's columns. With none,
                                   rows have only their keys. */
    const char *tile;           /* NULL: all. */
    tmk_window window;
    bool rollups; /* Read those in place of frames: see rollup_row.h. */
} tmk_frame_selection;

/* Rows `first` up to `end` of a table. All lie in the window's times; their arrival numbers are
 * for the caller to check. */
typedef struct {
    const tmk_frame_table *table;
    size_t first, end;
    bool rollups;
} tmk_frame_slice;

typedef struct tmk_frame_scan tmk_frame_scan;

/* Copies the selection. */
tmk_frame_scan *tmk_frame_scan_new(tmk_catalog *catalog, const tmk_frame_selection *selection);
void tmk_frame_scan_free(tmk_frame_scan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_frame_scan, tmk_frame_scan_free)

/* Whether it has no piece to read. */
bool tmk_frame_scan_is_empty(const tmk_frame_scan *scan);

/* When the oldest of its `count` newest pieces begins, or INT64_MIN if it has no more. A chunk
 * counts as 64, so that about as many frames come either way. */
int64_t tmk_frame_scan_start_of_newest(const tmk_frame_scan *scan, size_t count);

/* The next rows, later than all before them and valid until the next call. False at the end. */
bool tmk_frame_scan_next(tmk_frame_scan *scan, tmk_frame_slice *slice);

/* Appends the ids of the spaces that the host has sent, oldest first, as int64_t: all, or those
 * called `name`. A name has several when its streams have changed. */
void tmk_frame_scan_spaces(tmk_db *db, int64_t host, const char *name, GArray *ids);

/* Arrival numbers, or 0: up to these, a host's frames of one space name are in roll-ups, and may
 * have been deleted. */
typedef struct {
    int64_t rolled, expired;
} tmk_frame_marks;

tmk_frame_marks tmk_frame_scan_marks(tmk_db *db, int64_t host, const char *name);
