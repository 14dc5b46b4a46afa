/* Timeline blocks as bytes (docs/wire-format.md). */
#include "schema/column.h"
#include "schema/limits.h"
#include "schema/section.h"
#include "schema/timeline_texts.h"

enum {
    BLOCK_VERSION = 1,
    MAX_TABLES = 255,
    MAX_COLUMNS = 255,
    MAX_TEXTS = 3 * TMK_MAX_BLOCK_RECORDS
};
enum {
    PARENT = TMK_COLUMN(tmk_span_record, parent_id)
};

/* A parent's id is near its child's, so the distance is stored. The map is its own inverse. */
static void swap_parents_and_distances(const tmk_timeline *block, const int64_t *in, int64_t *out)
{
    const int64_t *ids = tmk_timeline_column(block, TMK_SPANS, TMK_COLUMN(tmk_span_record, id));
    for (size_t row = 0, rows = tmk_timeline_rows(block, TMK_SPANS); row < rows; row++) {
        out[row] =
            in[row] == 0 || in[row] == ids[row] ? in[row] : tmk_wrapping_sub(ids[row], in[row]);
    }
}

static void put_table(GString *out, const tmk_timeline *block, tmk_timeline_table table,
                      GString *scratch)
{
    size_t rows = tmk_timeline_rows(block, table);
    tmk_put_varint(out, rows);
    if (rows == 0) {
        return;
    }
    int columns = tmk_timeline_shapes[table].column_count;
    tmk_put_varint(out, (unsigned)columns);
    for (int column = 0; column < columns; column++) {
        const int64_t *values = tmk_timeline_column(block, table, column);
        g_autofree int64_t *distances = NULL;
        if (table == TMK_SPANS && column == PARENT) {
            distances = g_new(int64_t, rows);
            swap_parents_and_distances(block, values, distances);
            values = distances;
        }
        tmk_column_encode(g_string_truncate(scratch, 0), values, rows);
        tmk_section_put(out, scratch);
    }
}

GBytes *tmk_timeline_encode(const tmk_timeline *block)
{
    GString *out = g_string_new(NULL);
    g_autoptr(GString) scratch = g_string_new(NULL);
    tmk_put_varint(out, BLOCK_VERSION);
    for (size_t index = 1; index < tmk_timeline_text_count(block); index++) {
        const char *text = tmk_timeline_text(block, (int64_t)index);
        tmk_put_bytes(scratch, text, strlen(text) + 1);
    }
    tmk_section_put(out, scratch);
    tmk_put_varint(out, TMK_TIMELINE_TABLES);
    for (tmk_timeline_table table = 0; table < TMK_TIMELINE_TABLES; table++) {
        put_table(out, block, table, scratch);
    }
    return g_string_free_to_bytes(out);
}

static void get_texts(tmk_reader *in, tmk_timeline *block, GString *scratch)
{
    tmk_reader texts = tmk_section_get(in, TMK_MAX_BLOCK_STRING_BYTES, scratch);
    if (texts.left == 0) {
        return;
    }
    size_t count = 0;
    for (size_t i = 0; i < texts.left; i++) {
        count += texts.at[i] == '\0';
    }
    if (texts.at[texts.left - 1] != '\0' || count > MAX_TEXTS) {
        tmk_reader_fail(in);
        return;
    }
    tmk_timeline_add_texts(block, (const char *)texts.at, texts.left);
}

static bool all_within(const tmk_timeline *block, tmk_timeline_table table, int column,
                       uint64_t highest)
{
    const int64_t *values = tmk_timeline_column(block, table, column);
    bool within = true;
    for (size_t row = 0, rows = tmk_timeline_rows(block, table); row < rows; row++) {
        within &= (uint64_t)values[row] <= highest;
    }
    return within;
}

static bool values_are_valid(const tmk_timeline *block, tmk_timeline_table table)
{
    static const struct {
        tmk_timeline_table table;
        int column;
        uint64_t highest;
    } enums[] = {
        {TMK_SPANS, TMK_COLUMN(tmk_span_record, kind), TMK_SPAN_PROCESS},
        {TMK_SPANS, TMK_COLUMN(tmk_span_record, state), TMK_SPAN_UNFINISHED},
        {TMK_LINKS, TMK_COLUMN(tmk_link_record, kind), TMK_LINK_LABEL},
        {TMK_FLOWS, TMK_COLUMN(tmk_flow_record, role), TMK_FLOW_END},
    };
    const tmk_timeline_shape *shape = &tmk_timeline_shapes[table];
    bool valid = true;
    for (int column = 0; column < shape->column_count; column++) {
        if (shape->texts >> column & 1) {
            valid &= all_within(block, table, column, tmk_timeline_text_count(block) - 1);
        } else if (column == shape->id || column == shape->dur) {
            valid &= all_within(block, table, column, INT64_MAX);
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(enums); i++) {
        valid &=
            enums[i].table != table || all_within(block, table, enums[i].column, enums[i].highest);
    }
    return valid;
}

/* Columns that an older writer did not have are 0. */
static void get_columns(tmk_reader *in, tmk_timeline *block, tmk_timeline_table table, size_t rows,
                        size_t stored, GString *scratch)
{
    tmk_timeline_grow(block, table, rows);
    for (int column = 0; column < tmk_timeline_shapes[table].column_count; column++) {
        int64_t *values = tmk_timeline_column(block, table, column);
        if ((size_t)column >= stored) {
            memset(values, 0, rows * sizeof *values);
            continue;
        }
        tmk_reader section = tmk_section_get(in, 9 * rows + 256, scratch);
        tmk_column_decode(&section, values, rows);
        if (!tmk_reader_done(&section)) {
            tmk_reader_fail(in);
        }
    }
    if (table == TMK_SPANS) {
        int64_t *parents = tmk_timeline_column(block, table, PARENT);
        swap_parents_and_distances(block, parents, parents);
    }
}

static void skip_columns(tmk_reader *in, size_t count)
{
    for (size_t column = 0; column < count; column++) {
        tmk_section_skip(in);
    }
}

static size_t known_columns(size_t table)
{
    return table < TMK_TIMELINE_TABLES ? (size_t)tmk_timeline_shapes[table].column_count : 0;
}

bool tmk_timeline_has_unknown(const uint8_t *data, size_t size, size_t *records)
{
    tmk_reader in = tmk_reader_over(data, size);
    tmk_get_varint(&in);
    tmk_section_skip(&in);
    bool any = false;
    for (size_t table = 0, count = tmk_get_count(&in, MAX_TABLES); table < count; table++) {
        size_t rows = tmk_get_count(&in, TMK_MAX_BLOCK_RECORDS);
        size_t columns = rows > 0 ? tmk_get_count(&in, MAX_COLUMNS) : 0;
        skip_columns(&in, columns);
        *records += table >= TMK_TIMELINE_TABLES ? rows : 0;
        any |= rows > 0 && (table >= TMK_TIMELINE_TABLES || columns > known_columns(table));
    }
    return any;
}

static bool get_tables(tmk_reader *in, tmk_timeline *block, unsigned wanted, GString *scratch,
                       GError **error)
{
    size_t records = 0;
    for (size_t table = 0, count = tmk_get_count(in, MAX_TABLES); table < count; table++) {
        size_t rows = tmk_get_count(in, TMK_MAX_BLOCK_RECORDS - records);
        if (rows == 0) {
            continue;
        }
        records += rows;
        size_t columns = tmk_get_count(in, MAX_COLUMNS);
        if (table >= TMK_TIMELINE_TABLES || !(wanted >> table & 1)) {
            skip_columns(in, columns);
            continue;
        }
        get_columns(in, block, table, rows, columns, scratch);
        skip_columns(in, columns - MIN(columns, known_columns(table)));
        if (!in->failed && !values_are_valid(block, table)) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "a timeline block has a negative id or duration, or an unknown kind or "
                            "text");
        }
    }
    return tmk_reader_done(in) ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "a timeline block is damaged, or has more than %d records or %d bytes of text",
                    TMK_MAX_BLOCK_RECORDS, TMK_MAX_BLOCK_STRING_BYTES);
}

bool tmk_timeline_decode(tmk_timeline *block, const uint8_t *data, size_t size, unsigned tables,
                         GError **error)
{
    tmk_timeline_clear(block);
    tmk_reader in = tmk_reader_over(data, size);
    uint64_t version = tmk_get_varint(&in);
    if (version > BLOCK_VERSION) {
        return tmk_fail(
            error, TMK_INVALID_ARGUMENT,
            "a timeline block is of a newer format than this program reads; upgrade Telemark");
    }
    if (version == 0) {
        tmk_reader_fail(&in);
    }
    g_autoptr(GString) scratch = g_string_new(NULL);
    get_texts(&in, block, scratch);
    if (!get_tables(&in, block, tables, scratch, error)) {
        tmk_timeline_clear(block);
        return false;
    }
    return true;
}
