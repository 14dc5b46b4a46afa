#include "query/analysis/schedule.h"

#include "base/clock.h"
#include "storage/timeline_chunk.h"
#include "storage/timeline_index.h"

#define FIELD(block, name) tmk_timeline_column(block, TMK_SCHED, TMK_COLUMN(tmk_sched_record, name))

enum {
    MAX_KEPT_ROWS = 500000, /* About 50 MB. */
    HOLE_SHIFT = 31         /* Time is checked for holes in cells of 2.1 s. */
};

/* The rows of one thread or CPU in a piece. */
typedef struct {
    int64_t key;
    GArray *rows; /* Of uint32_t. */
    bool sorted;
} row_group;

typedef struct {
    tmk_piece piece;
    tmk_range times;
    bool damaged;

    /* While it is loaded. */
    tmk_timeline_set *set;
    const char **texts;
    GHashTable *groups[TMK_SLICE_ORDERS];
    GHashTable *cells; /* Those that have a row. */
} held_piece;

typedef struct {
    GArray *pieces; /* Of held_piece. */
    GArray *losses; /* Of tmk_range. */
    bool is_partial;
} host_schedule;

struct tmk_schedule {
    tmk_db *db;
    tmk_range range;
    GHashTable *hosts;
    GStringChunk *texts;
    GQueue loaded; /* Of held_piece, oldest first. */
    size_t loaded_rows;
};

static void unload(void *data)
{
    held_piece *held = data;
    g_clear_pointer(&held->set, tmk_timeline_set_free);
    g_free((void *)g_steal_pointer(&held->texts));
    g_clear_pointer(&held->groups[TMK_BY_THREAD], g_hash_table_unref);
    g_clear_pointer(&held->groups[TMK_BY_CPU], g_hash_table_unref);
    g_clear_pointer(&held->cells, g_hash_table_unref);
}

static void free_host(void *data)
{
    host_schedule *host = data;
    g_array_unref(host->pieces);
    g_array_unref(host->losses);
    g_free(host);
}

tmk_schedule *tmk_schedule_new(tmk_db *db, tmk_range range)
{
    tmk_schedule *schedule = g_new(tmk_schedule, 1);
    *schedule = (tmk_schedule){.db = db,
                               .range = range,
                               .hosts = g_hash_table_new_full(NULL, NULL, NULL, free_host),
                               .texts = g_string_chunk_new(1024)};
    return schedule;
}

void tmk_schedule_free(tmk_schedule *schedule)
{
    g_queue_clear_full(&schedule->loaded, unload);
    g_hash_table_unref(schedule->hosts);
    g_string_chunk_free(schedule->texts);
    g_free(schedule);
}

static bool overlap(tmk_range a, tmk_range b)
{
    return a.first <= b.last && b.first <= a.last;
}

static void list_piece(const tmk_piece *piece, const tmk_timeline_summary *summary, void *pieces)
{
    if (summary->tables >> TMK_SCHED & 1) {
        held_piece held = {.piece = *piece, .times = {piece->min_ts, summary->latest_end}};
        g_array_append_val(pieces, held);
    }
}

static host_schedule *host_of(tmk_schedule *schedule, int64_t id)
{
    host_schedule *host = g_hash_table_lookup(schedule->hosts, GSIZE_TO_POINTER(id));
    if (host != NULL) {
        return host;
    }
    host = g_new(host_schedule, 1);
    *host = (host_schedule){
        .pieces = g_array_new(FALSE, FALSE, sizeof(held_piece)),
        .losses = g_array_new(FALSE, FALSE, sizeof(tmk_range)),
        .is_partial = tmk_db_run(
            schedule->db, "SELECT was_partial FROM tmk_sources WHERE host = ? AND source = 'sched'",
            TMK_INT(id))};
    g_hash_table_insert(schedule->hosts, GSIZE_TO_POINTER(id), host);
    tmk_range starts = {tmk_saturating_sub(schedule->range.first, TMK_SECOND),
                        tmk_saturating_add(schedule->range.last, TMK_SECOND)};
    tmk_timeline_index_visit(schedule->db, id, &(tmk_window){starts, TMK_RANGE_ALL}, list_piece,
                             host->pieces);
    g_autoptr(tmk_rows) gaps = tmk_db_query(
        schedule->db,
        "SELECT ts, ts + dur FROM tmk_gaps WHERE host = ? AND source = 'sched' AND ts <= ?"
        " AND ts + dur >= ?",
        TMK_INT(id), TMK_INT(starts.last), TMK_INT(starts.first));
    while (tmk_db_next(schedule->db, gaps)) {
        tmk_range lost = {sqlite3_column_int64(gaps, 0), sqlite3_column_int64(gaps, 1)};
        g_array_append_val(host->losses, lost);
    }
    return host;
}

static size_t rows_of(const held_piece *held)
{
    return tmk_timeline_rows(held->set->block, TMK_SCHED);
}

/* The summary's times are of all tables: one old process makes a piece seem to cover days. */
static void narrow_times(held_piece *held)
{
    const int64_t *ts = FIELD(held->set->block, ts);
    const int64_t *dur = FIELD(held->set->block, dur);
    held->times = TMK_RANGE_NONE;
    for (size_t row = 0, rows = rows_of(held); row < rows; row++) {
        tmk_range_join(&held->times, (tmk_range){ts[row], tmk_saturating_add(ts[row], dur[row])});
    }
}

/* Whether the piece has rows in `range`. If so it stays loaded until the next call. */
static bool load_for(tmk_schedule *schedule, held_piece *held, tmk_range range)
{
    if (held->damaged || !overlap(held->times, range)) {
        return false;
    }
    if (held->set != NULL) {
        return true;
    }
    while (schedule->loaded_rows > MAX_KEPT_ROWS) {
        held_piece *oldest = g_queue_pop_head(&schedule->loaded);
        schedule->loaded_rows -= rows_of(oldest);
        unload(oldest);
    }
    held->set = tmk_timeline_set_new();
    if (!tmk_timeline_set_read_or_warn(held->set, schedule->db, &held->piece, 1U << TMK_SCHED)) {
        held->damaged = true;
        unload(held);
        return false;
    }
    held->texts = g_new0(const char *, tmk_timeline_text_count(held->set->block));
    narrow_times(held);
    g_queue_push_tail(&schedule->loaded, held);
    schedule->loaded_rows += rows_of(held);
    return overlap(held->times, range);
}

static void free_group(void *data)
{
    row_group *group = data;
    g_array_unref(group->rows);
    g_free(group);
}

static GHashTable *group_rows(const int64_t *keys, uint32_t rows)
{
    GHashTable *groups = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_group, NULL);
    row_group *recent[64] = {0};
    for (uint32_t row = 0; row < rows; row++) {
        row_group **group = &recent[(uint64_t)keys[row] % G_N_ELEMENTS(recent)];
        if (*group == NULL || (*group)->key != keys[row]) {
            *group = g_hash_table_lookup(groups, &keys[row]);
        }
        if (*group == NULL) {
            *group = g_new(row_group, 1);
            **group = (row_group){keys[row], g_array_new(FALSE, FALSE, sizeof(uint32_t)), false};
            g_hash_table_add(groups, *group);
        }
        g_array_append_val((*group)->rows, row);
    }
    return groups;
}

static int by_start(const void *left, const void *right, void *starts)
{
    int64_t a = ((const int64_t *)starts)[*(const uint32_t *)left];
    int64_t b = ((const int64_t *)starts)[*(const uint32_t *)right];
    return (a > b) - (a < b);
}

static void sort_group(row_group *group, int64_t *starts)
{
    const uint32_t *rows = (void *)group->rows->data;
    for (size_t i = 1; !group->sorted && i < group->rows->len; i++) {
        if (starts[rows[i - 1]] > starts[rows[i]]) {
            g_array_sort_with_data(group->rows, by_start, starts);
            break;
        }
    }
    group->sorted = true;
}

static const row_group *group_of(held_piece *held, tmk_slice_order order, int64_t key)
{
    const tmk_timeline *block = held->set->block;
    if (held->groups[order] == NULL) {
        held->groups[order] = group_rows(
            order == TMK_BY_CPU ? FIELD(block, cpu) : FIELD(block, tid), (uint32_t)rows_of(held));
    }
    row_group *group = g_hash_table_lookup(held->groups[order], &key);
    if (group != NULL) {
        sort_group(group, FIELD(block, ts));
    }
    return group;
}

static const char *text_of(tmk_schedule *schedule, held_piece *held, int64_t text)
{
    if (held->texts[text] == NULL) {
        held->texts[text] =
            g_string_chunk_insert_const(schedule->texts, tmk_timeline_text(held->set->block, text));
    }
    return held->texts[text];
}

static void add_slice(tmk_schedule *schedule, held_piece *held, uint32_t row, GArray *slices)
{
    tmk_sched_record record;
    tmk_timeline_get(held->set->block, TMK_SCHED, row, &record);
    tmk_slice slice = {.ts = record.ts,
                       .end_ts = tmk_saturating_add(record.ts, MAX(record.dur, 0)),
                       .cpu = record.cpu,
                       .tid = record.tid,
                       .comm = text_of(schedule, held, record.comm),
                       .blocked_in = text_of(schedule, held, record.blocked_in),
                       .blocked_on = text_of(schedule, held, record.blocked_on),
                       .preempted = record.preempted != 0,
                       .queued_ns = record.queued_ns,
                       .waker_tid = record.waker_tid,
                       .faults = record.faults};
    g_array_append_val(slices, slice);
}

static void find_in_piece(tmk_schedule *schedule, held_piece *held,
                          const tmk_slice_request *request, GArray *slices)
{
    const row_group *group = group_of(held, request->order, request->key);
    if (group == NULL) {
        return;
    }
    const int64_t *starts = FIELD(held->set->block, ts);
    const uint32_t *rows = (void *)group->rows->data;
    size_t low = 0;
    for (size_t high = group->rows->len; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(starts[rows[middle]] <= request->ts ? &low : &high) = middle;
    }
    for (size_t i = low; i < group->rows->len; i++) {
        add_slice(schedule, held, rows[i], slices);
        if (starts[rows[i]] >= request->end_ts) {
            break;
        }
    }
}

static int by_time(const void *left, const void *right)
{
    const tmk_slice *a = left;
    const tmk_slice *b = right;
    return (a->ts > b->ts) - (a->ts < b->ts);
}

/* Each piece gave its own neighbours, of which only the nearest are wanted. */
static void drop_far_neighbours(GArray *slices, const tmk_slice_request *request)
{
    g_array_sort(slices, by_time);
    const tmk_slice *all = (void *)slices->data;
    unsigned first = 0;
    unsigned end = slices->len;
    while (first + 1 < end && all[first + 1].ts <= request->ts) {
        first++;
    }
    while (first + 1 < end && all[end - 2].ts >= request->end_ts) {
        end--;
    }
    g_array_remove_range(g_array_set_size(slices, end), 0, first);
}

void tmk_schedule_find(tmk_schedule *schedule, const tmk_slice_request *request, GArray *slices)
{
    g_array_set_size(slices, 0);
    GArray *pieces = host_of(schedule, request->host)->pieces;
    int searched = 0;
    for (size_t i = 0; i < pieces->len; i++) {
        held_piece *held = &g_array_index(pieces, held_piece, i);
        if (load_for(schedule, held, request->reach)) {
            find_in_piece(schedule, held, request, slices);
            searched++;
        }
    }
    if (searched > 1 && slices->len > 0) {
        drop_far_neighbours(slices, request);
    }
}

static void *cell_key(int64_t cell)
{
    return GSIZE_TO_POINTER(cell);
}

static bool has_cell(held_piece *held, int64_t cell)
{
    if (held->cells == NULL) {
        held->cells = g_hash_table_new(NULL, NULL);
        const int64_t *starts = FIELD(held->set->block, ts);
        for (size_t row = 0, rows = rows_of(held); row < rows; row++) {
            g_hash_table_add(held->cells, cell_key(starts[row] >> HOLE_SHIFT));
        }
    }
    return g_hash_table_contains(held->cells, cell_key(cell));
}

bool tmk_schedule_has_hole(tmk_schedule *schedule, int64_t host, tmk_range range)
{
    GArray *pieces = host_of(schedule, host)->pieces;
    for (int64_t cell = (range.first >> HOLE_SHIFT) + 1; cell < range.last >> HOLE_SHIFT; cell++) {
        tmk_range times = {cell * (1LL << HOLE_SHIFT), (cell + 1) * (1LL << HOLE_SHIFT) - 1};
        bool found = false;
        for (size_t i = 0; i < pieces->len && !found; i++) {
            held_piece *held = &g_array_index(pieces, held_piece, i);
            found = load_for(schedule, held, times) && has_cell(held, cell);
        }
        if (!found) {
            return true;
        }
    }
    return false;
}

bool tmk_schedule_has_loss(tmk_schedule *schedule, int64_t host, tmk_range range)
{
    GArray *losses = host_of(schedule, host)->losses;
    for (size_t i = 0; i < losses->len; i++) {
        if (overlap(g_array_index(losses, tmk_range, i), range)) {
            return true;
        }
    }
    return false;
}

bool tmk_schedule_is_partial(tmk_schedule *schedule, int64_t host)
{
    return host_of(schedule, host)->is_partial;
}
