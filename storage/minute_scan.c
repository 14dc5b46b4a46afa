#include "storage/minute_scan.h"

#include "storage/rollup_row.h"

typedef struct {
    tmk_frame_scan *scan;
    tmk_frame_slice slice; /* What is left of its latest. */
    int64_t first_arrival; /* Rows that came earlier are passed over. */
} source;

/* The range is read in parts: each minute that is cut, and what lies between those. */
struct tmk_minute_scan {
    tmk_catalog *catalog;
    tmk_frame_selection selection;
    int64_t cut;
    int64_t rolled;
    tmk_range to_come;
    source frames, rollups;
};

static int64_t minute_start(int64_t ts)
{
    return tmk_bucket_start(ts, TMK_ROLLUP_NS);
}

static bool has_samples(const tmk_frame_table *rollups, size_t row)
{
    for (size_t i = 0; i < rollups->tiles->len; i++) {
        if (tmk_rollup_has_samples((tmk_rollup_cell){rollups, rollups->tiles->pdata[i], 0, row})) {
            return true;
        }
    }
    return false;
}

tmk_range tmk_minute_scan_expired(tmk_catalog *catalog, const tmk_frame_selection *selection,
                                  bool any)
{
    tmk_range found = TMK_RANGE_NONE;
    int64_t expired =
        tmk_frame_scan_marks(tmk_catalog_db(catalog), selection->host, selection->space).expired;
    if (expired == 0) {
        return found;
    }
    tmk_range wanted = selection->window.ts;
    tmk_frame_selection rollups = *selection;
    rollups.rollups = true;
    rollups.window = (tmk_window){{minute_start(wanted.first), wanted.last}, {0, expired}};
    g_autoptr(tmk_frame_scan) scan = tmk_frame_scan_new(catalog, &rollups);
    for (tmk_frame_slice slice;
         !(any && found.first <= found.last) && tmk_frame_scan_next(scan, &slice);) {
        int64_t *const *keys = slice.table->keys;
        for (size_t row = slice.first; row < slice.end; row++) {
            int64_t last = tmk_saturating_add(keys[TMK_KEY_TS][row], keys[TMK_KEY_WIDTH][row]);
            if (keys[TMK_KEY_ARRIVAL][row] <= expired && last >= wanted.first &&
                has_samples(slice.table, row)) {
                tmk_range_join(&found, (tmk_range){keys[TMK_KEY_TS][row], last});
            }
        }
    }
    return found;
}

tmk_minute_scan *tmk_minute_scan_new(tmk_catalog *catalog, const tmk_frame_selection *selection,
                                     int64_t cut)
{
    tmk_minute_scan *scan = g_new(tmk_minute_scan, 1);
    tmk_db *db = tmk_catalog_db(catalog);
    *scan = (tmk_minute_scan){
        .catalog = catalog,
        .selection = *selection,
        .cut = cut,
        .rolled = tmk_frame_scan_marks(db, selection->host, selection->space).rolled,
        .to_come = selection->window.ts,
    };
    return scan;
}

static void stop(source *from)
{
    g_clear_pointer(&from->scan, tmk_frame_scan_free);
    *from = (source){0};
}

void tmk_minute_scan_free(tmk_minute_scan *scan)
{
    stop(&scan->frames);
    stop(&scan->rollups);
    g_free(scan);
}

static void start(const tmk_minute_scan *scan, source *from, tmk_range ts, int64_t first_arrival)
{
    tmk_frame_selection selection = scan->selection;
    selection.rollups = from == &scan->rollups;
    selection.window = (tmk_window){ts, {first_arrival, INT64_MAX}};
    *from = (source){.scan = tmk_frame_scan_new(scan->catalog, &selection),
                     .first_arrival = first_arrival};
}

/* The next part of the range, and whether it is a minute that is cut. */
static tmk_range next_part(const tmk_minute_scan *scan, bool *is_cut)
{
    tmk_range part = scan->to_come;
    const int64_t cuts[] = {part.first, scan->cut, tmk_saturating_add(part.last, 1)};
    *is_cut = false;
    for (size_t i = 0; i < G_N_ELEMENTS(cuts); i++) {
        int64_t minute = minute_start(cuts[i]);
        if (minute == cuts[i] || cuts[i] < part.first || cuts[i] == INT64_MAX) {
            continue;
        }
        *is_cut |= minute <= part.first;
        part.last = MIN(part.last,
                        minute <= part.first ? tmk_bucket_last(minute, TMK_ROLLUP_NS) : minute - 1);
    }
    return part;
}

static bool minute_has_expired(const tmk_minute_scan *scan, int64_t ts)
{
    tmk_frame_selection minute = scan->selection;
    minute.window.ts = (tmk_range){minute_start(ts), tmk_bucket_last(ts, TMK_ROLLUP_NS)};
    tmk_range expired = tmk_minute_scan_expired(scan->catalog, &minute, true);
    return expired.first <= expired.last;
}

static void start_part(tmk_minute_scan *scan)
{
    bool is_cut;
    tmk_range part = next_part(scan, &is_cut);
    if (scan->rolled > 0) {
        start(scan, &scan->rollups, scan->to_come, 0);
    }
    if (scan->rolled == 0 || tmk_frame_scan_is_empty(scan->rollups.scan)) {
        part = scan->to_come; /* As for most queries on recent data. */
        stop(&scan->rollups);
    } else {
        stop(&scan->rollups);
        if (!is_cut || minute_has_expired(scan, part.first)) {
            start(scan, &scan->rollups, part, 0);
        }
    }
    start(scan, &scan->frames, part, scan->rollups.scan != NULL ? scan->rolled + 1 : 0);
    scan->to_come = part.last < scan->to_come.last ? (tmk_range){part.last + 1, scan->to_come.last}
                                                   : TMK_RANGE_NONE;
}

static int64_t key(const source *from, tmk_frame_key which, size_t row)
{
    return from->slice.table->keys[which][row];
}

/* Gets to the source's next row. */
static bool peek(source *from)
{
    tmk_frame_slice *slice = &from->slice;
    while (from->scan != NULL) {
        for (; slice->first < slice->end; slice->first++) {
            if (key(from, TMK_KEY_ARRIVAL, slice->first) >= from->first_arrival) {
                return true;
            }
        }
        if (!tmk_frame_scan_next(from->scan, slice)) {
            stop(from);
        }
    }
    return false;
}

static int64_t next_ts(const source *from)
{
    return from->scan != NULL ? key(from, TMK_KEY_TS, from->slice.first) : INT64_MAX;
}

bool tmk_minute_scan_next(tmk_minute_scan *scan, tmk_frame_slice *slice)
{
    while (!((int)peek(&scan->frames) | (int)peek(&scan->rollups))) {
        if (scan->to_come.first > scan->to_come.last) {
            return false;
        }
        start_part(scan);
    }
    bool rollups_lead =
        scan->rollups.scan != NULL && next_ts(&scan->rollups) <= next_ts(&scan->frames);
    source *from = rollups_lead ? &scan->rollups : &scan->frames;
    int64_t until = next_ts(rollups_lead ? &scan->frames : &scan->rollups);
    *slice = from->slice;
    for (slice->end = slice->first + 1;
         slice->end < from->slice.end && key(from, TMK_KEY_TS, slice->end) <= until &&
         key(from, TMK_KEY_ARRIVAL, slice->end) >= from->first_arrival;) {
        slice->end++;
    }
    from->slice.first = slice->end;
    return true;
}
