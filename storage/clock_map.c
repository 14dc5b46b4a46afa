#include "storage/clock_map.h"

typedef struct {
    int64_t first, last; /* The times for which it holds. */
    tmk_clock_piece piece;
} stretch;

void tmk_clock_map_clear(tmk_clock_map *map)
{
    g_clear_pointer(&map->earlier, g_tree_unref);
}

/* The piece that holds at that time, if one starts so early. */
static bool read_piece(const tmk_clock_map *map, int64_t boot_ns, tmk_clock_piece *piece)
{
    g_autoptr(tmk_rows) row =
        tmk_db_query(map->db,
                     "SELECT since, until, shift_from, shift_to FROM tmk_clocks"
                     " WHERE host = ? AND boot = ? AND since <= ? ORDER BY since DESC LIMIT 1",
                     TMK_INT(map->host), TMK_INT(map->boot), TMK_INT(boot_ns));
    if (!tmk_db_next(map->db, row)) {
        return false;
    }
    *piece = (tmk_clock_piece){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                               sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)};
    return true;
}

void tmk_clock_map_load(tmk_clock_map *map, uint64_t boot, int64_t wall_offset_ns)
{
    map->boot = boot;
    map->shift_ns = wall_offset_ns;
    map->measured = boot != 0 && read_piece(map, INT64_MAX, &map->latest);
}

static int64_t shift_in(const tmk_clock_piece *piece, int64_t boot_ns)
{
    if (boot_ns < piece->since) {
        return piece->from_ns;
    }
    if (boot_ns >= piece->until) {
        return piece->to_ns;
    }
    __extension__ typedef __int128 wide;
    wide change = (wide)tmk_wrapping_sub(piece->to_ns, piece->from_ns) *
                  ((wide)boot_ns - piece->since) / ((wide)piece->until - piece->since);
    return tmk_wrapping_add(piece->from_ns, (int64_t)change);
}

static int locate(const void *key, const void *boot_ns)
{
    const stretch *known = key;
    return (*(const int64_t *)boot_ns > known->last) - (*(const int64_t *)boot_ns < known->first);
}

static int compare(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    return locate(right, &((const stretch *)left)->first);
}

/* The first piece also holds for all times before it. */
static stretch read_stretch(const tmk_clock_map *map, int64_t boot_ns)
{
    int64_t next = tmk_db_run(map->db,
                              "SELECT coalesce(min(since), ?4) FROM tmk_clocks"
                              " WHERE host = ?1 AND boot = ?2 AND since > ?3",
                              TMK_INT(map->host), TMK_INT(map->boot), TMK_INT(boot_ns),
                              TMK_INT(map->latest.since));
    stretch found = {.first = INT64_MIN, .last = tmk_saturating_sub(next, 1), .piece = map->latest};
    if (read_piece(map, boot_ns, &found.piece)) {
        found.first = found.piece.since;
    } else {
        read_piece(map, next, &found.piece);
    }
    return found;
}

int64_t tmk_clock_map_shift(tmk_clock_map *map, int64_t boot_ns)
{
    if (!map->measured) {
        return map->shift_ns;
    }
    if (boot_ns >= map->latest.since || map->afresh) {
        return shift_in(&map->latest, boot_ns);
    }
    if (map->earlier == NULL) {
        map->earlier = g_tree_new_full(compare, NULL, g_free, NULL);
    }
    stretch *known = g_tree_search(map->earlier, locate, &boot_ns);
    if (known == NULL) {
        known = g_new(stretch, 1);
        *known = read_stretch(map, boot_ns);
        g_tree_replace(map->earlier, known, known);
    }
    return shift_in(&known->piece, boot_ns);
}

int64_t tmk_clock_map_bend(tmk_clock_map *map, int64_t boot_ns)
{
    return tmk_wrapping_sub(tmk_clock_map_shift(map, boot_ns), map->shift_ns);
}

/* No slew takes half of a duration: one that crosses a step back keeps its length. */
static int64_t stretch_duration(int64_t duration_ns, int64_t start_shift_ns, int64_t end_shift_ns)
{
    int64_t change_ns = tmk_wrapping_sub(end_shift_ns, start_shift_ns);
    bool stepped_back = change_ns < -(duration_ns / 2) - 1;
    return duration_ns <= 0 || stepped_back ? duration_ns
                                            : tmk_saturating_add(duration_ns, change_ns);
}

static bool bend_table(tmk_clock_map *map, tmk_timeline *block, tmk_timeline_table table)
{
    const tmk_timeline_shape *shape = &tmk_timeline_shapes[table];
    size_t rows = tmk_timeline_rows(block, table);
    if (shape->ts < 0 || rows == 0) {
        return false;
    }
    int64_t *ts = tmk_timeline_column(block, table, shape->ts);
    int64_t *dur = shape->dur >= 0 ? tmk_timeline_column(block, table, shape->dur) : NULL;
    bool steady = map->latest.to_ns == map->shift_ns;
    bool bent = false;
    for (size_t row = 0; row < rows; row++) {
        if (steady && ts[row] >= map->latest.until) {
            continue;
        }
        int64_t start_ns = tmk_clock_map_bend(map, ts[row]);
        int64_t end_ns = start_ns;
        if (dur != NULL) {
            end_ns = tmk_clock_map_bend(map, tmk_saturating_add(ts[row], dur[row]));
            dur[row] = stretch_duration(dur[row], start_ns, end_ns);
        }
        ts[row] = tmk_wrapping_add(ts[row], start_ns);
        bent |= start_ns != 0 || end_ns != 0;
    }
    return bent;
}

bool tmk_clock_map_bend_timeline(tmk_clock_map *map, tmk_timeline *block)
{
    bool bent = false;
    for (int table = 0; map->measured && table < TMK_TIMELINE_TABLES; table++) {
        bent |= bend_table(map, block, table);
    }
    return bent;
}

static void map_gap(tmk_clock_map *map, Telemark__V1__Gap *gap, int64_t wall_offset_ns)
{
    int64_t start_ns = tmk_wrapping_sub(gap->start_wall, wall_offset_ns);
    int64_t shift_ns = tmk_clock_map_shift(map, start_ns);
    gap->start_wall = tmk_wrapping_add(start_ns, shift_ns);
    gap->duration =
        stretch_duration(gap->duration, shift_ns,
                         tmk_clock_map_shift(map, tmk_saturating_add(start_ns, gap->duration)));
}

void tmk_clock_map_gaps(tmk_clock_map *map, const Telemark__V1__Batch *batch)
{
    for (size_t i = 0; i < batch->n_gaps; i++) {
        Telemark__V1__Gap *gap = batch->gaps[i];
        if (gap->boot == 0) {
            map_gap(map, gap, batch->wall_offset);
        } else if (gap->boot == map->boot && map->measured) {
            map_gap(map, gap, gap->wall_offset);
        } else if (map->boot != 0) {
            g_auto(tmk_clock_map) other = {.db = map->db, .host = map->host};
            tmk_clock_map_load(&other, gap->boot, gap->wall_offset);
            map_gap(&other, gap, gap->wall_offset);
        }
        if (gap->until_start) {
            int64_t end_ns = tmk_clock_map_start(map, batch->origin);
            gap->duration = MAX(0, tmk_saturating_sub(end_ns, gap->start_wall));
        }
    }
}

int64_t tmk_clock_map_start(tmk_clock_map *map, const Telemark__V1__Origin *origin)
{
    return map->measured
               ? tmk_wrapping_add(origin->started, tmk_clock_map_shift(map, origin->started))
               : origin->started_wall;
}
