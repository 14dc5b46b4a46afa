/* Reads one stream of one host for buckets of whole minutes, in order of time: as roll-ups where
 * there are any, and as frames where there are not. A minute that the range cuts is read as frames
 * while they last; after that, each of its roll-ups counts where it starts.
 *
 * Failures go to the connection's sticky error. Threads: as for a frame scan. */
#pragma once

#include "storage/frame_scan.h"

typedef struct tmk_minute_scan tmk_minute_scan;

/* Borrows what the selection points to, and ignores its arrival numbers. The range is also cut
 * just before the time `cut`. */
tmk_minute_scan *tmk_minute_scan_new(tmk_catalog *catalog, const tmk_frame_selection *selection,
                                     int64_t cut);
void tmk_minute_scan_free(tmk_minute_scan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_minute_scan, tmk_minute_scan_free)

bool tmk_minute_scan_next(tmk_minute_scan *scan, tmk_frame_slice *slice);

/* The times of the selection's samples that are left only as roll-ups; with `any`, of just the
 * first few. It is empty if there are none. */
tmk_range tmk_minute_scan_expired(tmk_catalog *catalog, const tmk_frame_selection *selection,
                                  bool any);
