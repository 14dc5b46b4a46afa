#include "storage/timeline_summary.h"

#include <xxhash.h>

enum {
    MAX_NAME_BYTES = 16384
};

/* Ids of one origin count up, so those this near are taken to share a range. */
static const uint64_t near_ids = UINT64_C(1) << 32;

static uint64_t distance(tmk_range range, int64_t id)
{
    if (id < range.first) {
        return (uint64_t)(range.first - id);
    }
    return id > range.last ? (uint64_t)(id - range.last) : 0;
}

static size_t range_for(tmk_timeline_summary *summary, int64_t id)
{
    size_t nearest = 0;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < summary->id_range_count; i++) {
        uint64_t away = distance(summary->id_ranges[i], id);
        if (away < least) {
            least = away;
            nearest = i;
        }
    }
    if (least > near_ids && summary->id_range_count < TMK_SUMMARY_ID_RANGES) {
        nearest = summary->id_range_count++;
        summary->id_ranges[nearest] = (tmk_range){id, id};
    }
    return nearest;
}

static void add_ids(tmk_timeline_summary *summary, const int64_t *ids, size_t rows)
{
    for (size_t row = 0, range = 0; row < rows; row++) {
        if (row == 0 || distance(summary->id_ranges[range], ids[row]) > near_ids) {
            range = range_for(summary, ids[row]);
        }
        tmk_range_widen(&summary->id_ranges[range], ids[row]);
    }
}

static const int64_t *column_or_null(const tmk_timeline *block, tmk_timeline_table table,
                                     int column)
{
    return column >= 0 ? tmk_timeline_column(block, table, column) : NULL;
}

/* `names` has an entry for each of the block's texts. */
static void add_rows(tmk_timeline_summary *summary, tmk_range *starts, tmk_name_summary *names,
                     const tmk_timeline *block, tmk_timeline_table table)
{
    const tmk_timeline_shape *shape = &tmk_timeline_shapes[table];
    const int64_t *ts = column_or_null(block, table, shape->ts);
    const int64_t *durations = column_or_null(block, table, shape->dur);
    const int64_t *name = column_or_null(block, table, shape->name);
    const int64_t *states =
        column_or_null(block, table, table == TMK_SPANS ? TMK_COLUMN(tmk_span_record, state) : -1);
    for (size_t row = 0, rows = tmk_timeline_rows(block, table); row < rows; row++) {
        if (states != NULL && states[row] == TMK_SPAN_OPEN) {
            continue;
        }
        summary->tables |= 1U << table;
        int64_t duration = durations != NULL ? durations[row] : 0;
        if (ts != NULL) {
            tmk_range_widen(starts, ts[row]);
            summary->latest_end = MAX(summary->latest_end, tmk_saturating_add(ts[row], duration));
        }
        if (name != NULL) {
            tmk_name_summary *named = &names[name[row]];
            named->count++;
            named->total_ns = tmk_saturating_add(named->total_ns, duration);
            named->longest_ns = MAX(named->longest_ns, duration);
        }
    }
}

static size_t put_names(GString *out, const tmk_timeline *block, tmk_timeline_table table,
                        const tmk_name_summary *names)
{
    size_t count = 0;
    for (size_t i = 0; i < tmk_timeline_text_count(block) && out->len <= MAX_NAME_BYTES; i++) {
        if (names[i].count > 0) {
            const char *text = tmk_timeline_text(block, (int64_t)i);
            tmk_put_varint(out, table);
            tmk_put_sized(out, text, strlen(text) + 1);
            tmk_put_varint(out, (uint64_t)names[i].count);
            tmk_put_varint(out, (uint64_t)names[i].total_ns);
            tmk_put_varint(out, (uint64_t)names[i].longest_ns);
            count++;
        }
    }
    return count;
}

static void put_summary(GString *out, const tmk_timeline_summary *summary, const GString *names)
{
    size_t start = out->len;
    tmk_put_varint(out, summary->tables);
    tmk_put_signed(out, summary->latest_end);
    tmk_put_varint(out, summary->id_range_count);
    for (size_t i = 0; i < summary->id_range_count; i++) {
        tmk_put_varint(out, (uint64_t)summary->id_ranges[i].first);
        tmk_put_varint(out, (uint64_t)(summary->id_ranges[i].last - summary->id_ranges[i].first));
    }
    tmk_put_varint(out, summary->names_complete);
    tmk_put_sized(out, names->str, summary->names_complete ? names->len : 0);
    tmk_put_word(out, XXH3_64bits(out->str + start, out->len - start));
}

tmk_range tmk_timeline_summarise(GString *out, const tmk_timeline *block)
{
    tmk_timeline_summary summary = {.latest_end = INT64_MIN};
    tmk_range starts = TMK_RANGE_NONE;
    g_autoptr(GString) name_bytes = g_string_new(NULL);
    size_t name_count = 0;
    for (tmk_timeline_table table = 0; table < TMK_TIMELINE_TABLES; table++) {
        size_t rows = tmk_timeline_rows(block, table);
        if (rows == 0) {
            continue;
        }
        g_autofree tmk_name_summary *names =
            g_new0(tmk_name_summary, tmk_timeline_text_count(block));
        add_rows(&summary, &starts, names, block, table);
        name_count += put_names(name_bytes, block, table, names);
        if (tmk_timeline_shapes[table].id >= 0) {
            add_ids(&summary, tmk_timeline_column(block, table, tmk_timeline_shapes[table].id),
                    rows);
        }
    }
    summary.names_complete = name_count <= TMK_SUMMARY_NAMES && name_bytes->len <= MAX_NAME_BYTES;
    put_summary(out, &summary, name_bytes);
    return starts;
}

bool tmk_timeline_summary_read(tmk_timeline_summary *summary, tmk_reader bytes)
{
    tmk_reader in = tmk_get_bytes(&bytes, bytes.left - sizeof(uint64_t));
    bool intact = !in.failed && XXH3_64bits(in.at, in.left) == tmk_get_word(&bytes);
    summary->tables = (unsigned)tmk_get_count(&in, UINT_MAX);
    summary->latest_end = tmk_get_signed(&in);
    summary->id_range_count = tmk_get_count(&in, TMK_SUMMARY_ID_RANGES);
    for (size_t i = 0; i < summary->id_range_count; i++) {
        tmk_range *range = &summary->id_ranges[i];
        range->first = (int64_t)tmk_get_varint(&in);
        range->last = tmk_wrapping_add(range->first, (int64_t)tmk_get_varint(&in));
    }
    summary->names_complete = tmk_get_count(&in, 1);
    summary->names = tmk_get_sized(&in);
    if (!intact || !tmk_reader_done(&in)) {
        *summary = (tmk_timeline_summary){.tables = TMK_ALL_TABLES,
                                          .latest_end = INT64_MAX,
                                          .id_range_count = 1,
                                          .id_ranges = {TMK_RANGE_ALL}};
        return false;
    }
    return true;
}

bool tmk_timeline_summary_may_hold_id(const tmk_timeline_summary *summary, int64_t id)
{
    for (size_t i = 0; i < summary->id_range_count; i++) {
        if (tmk_range_holds(summary->id_ranges[i], id)) {
            return true;
        }
    }
    return false;
}

bool tmk_timeline_summary_next_name(tmk_reader *names, tmk_name_summary *name)
{
    name->table = (tmk_timeline_table)tmk_get_count(names, TMK_TIMELINE_TABLES - 1);
    tmk_reader text = tmk_get_sized(names);
    name->name = (const char *)text.at;
    name->count = (int64_t)tmk_get_varint(names);
    name->total_ns = (int64_t)tmk_get_varint(names);
    name->longest_ns = (int64_t)tmk_get_varint(names);
    return !names->failed && text.left > 0 && text.at[text.left - 1] == '\0';
}
