/* A roll-up ends wherever a frame that it does not stand for lies, or may yet come to lie. So
 * roll-ups and frames never overlap in time, and `series` gives the same from either. */
#include "storage/rollup.h"

#include "storage/damage.h"
#include "storage/frame_scan.h"
#include "storage/ledger.h"
#include "storage/rollup_row.h"

enum {
    CHUNKS_AT_ONCE = 8,
    /* Past this many in a minute, its frames share one roll-up although others lie between. */
    MAX_STRETCHES = 16
};

typedef struct {
    size_t first, end;
} stretch;

typedef struct {
    const tmk_compaction *job;
    tmk_db *db;
    tmk_frame_compactor *compactor;
    tmk_range due; /* Arrival numbers. */
    int64_t space_id;
    const tmk_space *space;
    int64_t held_run;
    tmk_range held; /* The range of the ledger that was last looked up. */
} roller;

static bool no_batch_is_missing(roller *roll, int64_t run, int64_t sequence, int64_t next)
{
    if (run != roll->held_run || !tmk_range_holds(roll->held, sequence)) {
        roll->held_run = run;
        roll->held = tmk_ledger_range_at(roll->db, run, sequence);
    }
    return tmk_range_holds(roll->held, next);
}

static bool is_due(const roller *roll, const tmk_frame_table *frames, size_t row)
{
    return frames->keys[TMK_KEY_SPACE][row] == roll->space_id &&
           tmk_range_holds(roll->due, frames->keys[TMK_KEY_ARRIVAL][row]);
}

static bool follows(roller *roll, const tmk_frame_table *frames, size_t row)
{
    const int64_t *runs = frames->keys[TMK_KEY_RUN];
    const int64_t *sequences = frames->keys[TMK_KEY_SEQUENCE];
    return is_due(roll, frames, row - 1) && runs[row - 1] == runs[row] &&
           no_batch_is_missing(roll, runs[row], sequences[row - 1], sequences[row]);
}

static void add_keys(tmk_frame_table *rollups, const tmk_frame_table *frames,
                     const stretch *stretches, size_t count)
{
    const int64_t *ts = frames->keys[TMK_KEY_TS];
    tmk_range arrival = TMK_RANGE_NONE;
    for (size_t i = 0; i < count; i++) {
        for (size_t row = stretches[i].first; row < stretches[i].end; row++) {
            tmk_range_widen(&arrival, frames->keys[TMK_KEY_ARRIVAL][row]);
        }
    }
    size_t row = rollups->rows;
    tmk_frame_table_grow(rollups, 1);
    rollups->keys[TMK_KEY_TS][row] = ts[stretches[0].first];
    rollups->keys[TMK_KEY_RUN][row] = frames->keys[TMK_KEY_RUN][stretches[0].first];
    rollups->keys[TMK_KEY_WIDTH][row] = ts[stretches[count - 1].end - 1] - ts[stretches[0].first];
    rollups->keys[TMK_KEY_ARRIVAL][row] = arrival.first;
}

static bool has_baseline(const tmk_frame_table *frames, const tmk_tile_rows *tile,
                         const stretch *stretches, size_t count)
{
    unsigned flags = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t row = stretches[i].first; row < stretches[i].end; row++) {
            flags |= tmk_tile_flags(frames, tile)[row];
        }
    }
    return flags & TMK_TILE_BASELINE;
}

static void add_rollup(roller *roll, const tmk_frame_table *frames, const stretch *stretches,
                       size_t count)
{
    tmk_frame_table *rollups =
        tmk_frame_compactor_table(roll->compactor, -roll->space_id, 1, frames->tiles->len);
    if (rollups == NULL) {
        return;
    }
    add_keys(rollups, frames, stretches, count);
    for (size_t i = 0; i < frames->tiles->len; i++) {
        const tmk_tile_rows *tile = frames->tiles->pdata[i];
        tmk_rollup_cell cell = {.table = rollups, .row = rollups->rows - 1};
        if (has_baseline(frames, tile, stretches, count)) {
            cell.tile = tmk_frame_table_tile(rollups, tile->name);
            tmk_tile_flags(rollups, cell.tile)[cell.row] = TMK_TILE_BASELINE;
        }
        for (; cell.stream < frames->columns; cell.stream++) {
            tmk_stream_kind kind = roll->space->streams[cell.stream].kind;
            tmk_partial partial = {0};
            for (const stretch *part = stretches; part < stretches + count; part++) {
                tmk_sample_run run =
                    tmk_sample_run_of(frames, tile, cell.stream, part->first, part->end);
                tmk_partial_add(&partial, kind, &run);
            }
            if (partial.bucket.count > 0) {
                cell.tile =
                    cell.tile != NULL ? cell.tile : tmk_frame_table_tile(rollups, tile->name);
                tmk_rollup_put(cell, kind, &partial);
            }
        }
    }
}

/* Takes the rows of the slice's first minute out of it. */
static void roll_minute(roller *roll, tmk_frame_slice *slice)
{
    const tmk_frame_table *frames = slice->table;
    const int64_t *ts = frames->keys[TMK_KEY_TS];
    int64_t last = tmk_bucket_last(ts[slice->first], TMK_ROLLUP_NS);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(stretch));
    for (size_t row; (row = slice->first) < slice->end && ts[row] <= last; slice->first++) {
        if (!is_due(roll, frames, row)) {
            continue;
        }
        if (found->len > 0 && follows(roll, frames, row)) {
            g_array_index(found, stretch, found->len - 1).end++;
        } else {
            g_array_append_vals(found, &(stretch){row, row + 1}, 1);
        }
    }
    size_t each = found->len > MAX_STRETCHES ? found->len : 1;
    for (size_t i = 0; i < found->len; i += each) {
        add_rollup(roll, frames, &g_array_index(found, stretch, i), each);
    }
}

static void roll_times(roller *roll, tmk_range ts)
{
    const tmk_space *space = roll->space;
    g_autofree const char **streams = g_new0(const char *, space->stream_count + 1);
    for (size_t i = 0; i < space->stream_count; i++) {
        streams[i] = space->streams[i].name;
    }
    tmk_frame_selection selection = {.host = roll->job->owner.host,
                                     .space = space->name,
                                     .streams = streams,
                                     .window = {.ts = ts, .arrival = TMK_RANGE_ALL}};
    g_autoptr(tmk_frame_scan) scan = tmk_frame_scan_new(roll->job->catalog, &selection);
    for (tmk_frame_slice slice; tmk_frame_scan_next(scan, &slice);) {
        while (slice.first < slice.end) {
            roll_minute(roll, &slice);
        }
    }
}

/* The times of the frames that are due, as a tmk_range for each group that is near in time. One
 * range for them all would have a wild timestamp make us read all that lies between. */
static GArray *list_times(const roller *roll)
{
    GArray *times = g_array_new(FALSE, FALSE, sizeof(tmk_range));
    tmk_frame_selection selection = {.host = roll->job->owner.host,
                                     .space = roll->space->name,
                                     .streams = (const char *[]){NULL},
                                     .window = {.ts = TMK_RANGE_ALL, .arrival = roll->due}};
    g_autoptr(tmk_frame_scan) scan = tmk_frame_scan_new(roll->job->catalog, &selection);
    tmk_range *latest = NULL;
    for (tmk_frame_slice slice; tmk_frame_scan_next(scan, &slice);) {
        for (size_t row = slice.first; row < slice.end; row++) {
            int64_t ts = slice.table->keys[TMK_KEY_TS][row];
            if (!is_due(roll, slice.table, row)) {
                continue;
            }
            if (latest == NULL || tmk_saturating_sub(ts, latest->last) > TMK_HOUR) {
                g_array_append_vals(times, &(tmk_range){ts, ts}, 1);
                latest = &g_array_index(times, tmk_range, times->len - 1);
            }
            latest->last = ts;
        }
    }
    return times;
}

/* The mark passes them all the same, or they could never be deleted. */
static void report_unreadable(const roller *roll)
{
    g_autoptr(tmk_rows) chunks =
        tmk_db_query(roll->db,
                     "SELECT id FROM tmk_frame_chunks WHERE host = ? AND space = ?"
                     " AND last_arrival >= ? AND first_arrival <= ?",
                     TMK_INT(roll->job->owner.host), TMK_INT(roll->space_id),
                     TMK_INT(roll->due.first), TMK_INT(roll->due.last));
    while (tmk_db_next(roll->db, chunks)) {
        tmk_damage_note(roll->db, (tmk_chunk_id){TMK_FRAME_CHUNK, sqlite3_column_int64(chunks, 0)});
    }
}

static void roll_space(roller *roll, int64_t id)
{
    roll->space_id = id;
    roll->space = tmk_catalog_space(roll->job->catalog, id);
    if (roll->space == NULL) {
        report_unreadable(roll);
        return;
    }
    g_autoptr(GArray) times = list_times(roll);
    for (size_t i = 0; i < times->len; i++) {
        roll_times(roll, g_array_index(times, tmk_range, i));
    }
}

static int64_t limit_step(tmk_db *db, int64_t host, const GArray *spaces, tmk_range due)
{
    for (size_t i = 0; i < spaces->len; i++) {
        int64_t enough = tmk_db_run(db,
                                    "SELECT last_arrival FROM tmk_frame_chunks"
                                    " WHERE host = ? AND space = ? AND last_arrival >= ?"
                                    " ORDER BY last_arrival LIMIT 1 OFFSET ?",
                                    TMK_INT(host), TMK_INT(g_array_index(spaces, int64_t, i)),
                                    TMK_INT(due.first), TMK_INT(CHUNKS_AT_ONCE - 1));
        due.last = enough > 0 ? MIN(due.last, enough) : due.last;
    }
    return due.last;
}

/* The host ?1's spaces that have the name of ?2. It needs no more than the id of a damaged one. */
#define NAMESAKES                                                                                  \
    " FROM tmk_host_spaces WHERE host = ?1 AND space IN (SELECT ?2 UNION SELECT id FROM "          \
    "tmk_spaces"                                                                                   \
    " WHERE name = (SELECT name FROM tmk_spaces WHERE id = ?2))"

int64_t tmk_rollup_mark(const tmk_compaction *job, int64_t space)
{
    return tmk_db_run(tmk_catalog_db(job->catalog), "SELECT max(rolled)" NAMESAKES,
                      TMK_INT(job->owner.host), TMK_INT(space));
}

static GArray *list_namesakes(tmk_db *db, int64_t host, int64_t space)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(tmk_rows) rows =
        tmk_db_query(db, "SELECT space" NAMESAKES " ORDER BY space", TMK_INT(host), TMK_INT(space));
    while (tmk_db_next(db, rows)) {
        int64_t id = sqlite3_column_int64(rows, 0);
        g_array_append_val(ids, id);
    }
    return ids;
}

int64_t tmk_rollup_advance(const tmk_compaction *job, int64_t space, int64_t through)
{
    tmk_db *db = tmk_catalog_db(job->catalog);
    int64_t host = job->owner.host;
    int64_t rolled = tmk_rollup_mark(job, space);
    if (rolled >= through || !tmk_db_ok(db)) {
        return rolled;
    }
    g_autoptr(GArray) spaces = list_namesakes(db, host, space);
    roller roll = {.job = job, .db = db, .due = {rolled + 1, through}};
    roll.due.last = limit_step(db, host, spaces, roll.due);
    roll.compactor = tmk_frame_compactor_new(job);
    for (size_t i = 0; i < spaces->len; i++) {
        int64_t id = g_array_index(spaces, int64_t, i);
        roll_space(&roll, id);
        tmk_db_run(db, "UPDATE tmk_host_spaces SET rolled = ? WHERE host = ? AND space = ?",
                   TMK_INT(roll.due.last), TMK_INT(host), TMK_INT(id));
    }
    tmk_frame_compactor_finish(roll.compactor);
    return roll.due.last;
}
