#include "query/clickhouse/rows.h"

#include "query/sql/timeline_cursor.h"

#include <math.h>
#include <xxhash.h>

/* Of a span: the greatest counts, and of equals the last. An end that was only inferred can be
 * taken back, so it has the version of an open span. */
enum {
    VERSION_OPEN,
    VERSION_ENDED
};

void tmk_clickhouse_rows_clear(tmk_clickhouse_rows *rows)
{
    for (size_t i = 0; i < TMK_CLICKHOUSE_TABLES; i++) {
        g_clear_pointer(&rows->inserts[i], tmk_insert_free);
    }
}

static GString *add_row(tmk_clickhouse_rows *rows, size_t table)
{
    if (rows->inserts[table] == NULL) {
        rows->inserts[table] = tmk_insert_new();
    }
    return tmk_insert_add_row(rows->inserts[table]);
}

static void put_text(GString *row, const char *text)
{
    tmk_put_sized(row, text, strlen(text));
}

static void put_short(GString *row, int64_t number)
{
    tmk_put_bytes(row, &(uint16_t){GUINT16_TO_LE((uint16_t)number)}, sizeof(uint16_t));
}

/* An import goes by its file's hash, so that its rows count once if it is imported again. */
static int64_t run_id_of(tmk_db *db, int64_t run)
{
    g_autoptr(tmk_rows) row =
        tmk_db_query(db, "SELECT run_id, iif(kind = 2, agent_id, NULL) FROM tmk_runs WHERE id = ?",
                     TMK_INT(run));
    if (!tmk_db_next(db, row)) {
        return 0;
    }
    tmk_reader hash = tmk_rows_blob(row, 1);
    return hash.left > 0 ? (int64_t)XXH3_64bits(hash.at, hash.left) : sqlite3_column_int64(row, 0);
}

static void put_batch(tmk_clickhouse_rows *rows, GString *row, int64_t run, int64_t sequence)
{
    if (rows->run != run) {
        rows->run = run;
        rows->run_id = run_id_of(rows->db, run);
    }
    tmk_put_word(row, (uint64_t)rows->run_id);
    tmk_put_word(row, (uint64_t)sequence);
}

/* A double cannot hold every integer, so what it lacks follows. */
static void put_value(GString *row, tmk_cell_type type, int64_t cell)
{
    tmk_cell value = {.integer = cell};
    if (type == TMK_INTEGER) {
        value.real = MIN((double)cell, nextafter(0x1p63, 0));
    }
    tmk_put_word(row, (uint64_t)value.integer);
    put_short(row, type == TMK_INTEGER ? cell - (int64_t)value.real : 0);
}

static bool is_repeat(const tmk_frame_table *table, size_t row, size_t of)
{
    for (tmk_frame_key key = TMK_KEY_TS; key <= TMK_KEY_SEQUENCE; key++) {
        if (table->keys[key][row] != table->keys[key][of]) {
            return false;
        }
    }
    return true;
}

static void add_series(tmk_clickhouse_rows *rows, const GString *names,
                       const tmk_frame_slice *slice, const tmk_tile_rows *tile, size_t column)
{
    const tmk_frame_table *table = slice->table;
    const uint8_t *types = tmk_tile_types(table, tile, column);
    int64_t ordinal = 0; /* A batch may have several samples of a series at one time. */
    for (size_t row = slice->first, last = SIZE_MAX; row < slice->end; row++) {
        if (types[row] == TMK_ABSENT) {
            continue;
        }
        ordinal = last != SIZE_MAX && is_repeat(table, row, last) ? ordinal + 1 : 0;
        last = row;
        GString *out = add_row(rows, TMK_CLICKHOUSE_SAMPLES);
        tmk_put_bytes(out, names->str, names->len);
        tmk_put_word(out, (uint64_t)table->keys[TMK_KEY_TS][row]);
        put_value(out, types[row], tmk_tile_values(table, tile, column)[row]);
        tmk_put_bytes(out, &tmk_tile_flags(table, tile)[row], 1);
        put_batch(rows, out, table->keys[TMK_KEY_RUN][row], table->keys[TMK_KEY_SEQUENCE][row]);
        put_short(out, ordinal);
    }
}

void tmk_clickhouse_add_samples(tmk_clickhouse_rows *rows, const char *host,
                                const tmk_host_space *space, const tmk_frame_slice *slice)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t column = 0; column < slice->table->columns; column++) {
        for (guint i = 0; i < slice->table->tiles->len; i++) {
            const tmk_tile_rows *tile = slice->table->tiles->pdata[i];
            put_text(g_string_truncate(names, 0), host);
            put_text(names, space->counters->pdata[column]);
            put_text(names, tile->name);
            add_series(rows, names, slice, tile, column);
        }
    }
}

typedef struct {
    const char *host;
    const tmk_timeline *block;
    tmk_timeline_table table;
    size_t row;
} record;

static int64_t field_of(const record *from, int source)
{
    return tmk_timeline_column(from->block, from->table, source & TMK_FIELD_MASK)[from->row];
}

static int64_t state_of(const record *from)
{
    return from->table == TMK_SPANS ? field_of(from, TMK_COLUMN(tmk_span_record, state))
                                    : TMK_SPAN_WHOLE;
}

static void put_column(GString *out, const record *from, const tmk_column *column)
{
    if (column->source == TMK_FROM_HOST) {
        put_text(out, from->host);
        return;
    }
    int64_t value = field_of(from, column->source);
    if (tmk_clickhouse_is_nullable(column)) {
        bool is_null = tmk_timeline_column_is_null(column, value, state_of(from));
        tmk_put_varint(out, is_null);
        if (is_null) {
            return;
        }
    }
    if (column->choices != NULL) {
        put_text(out, column->choices[value]);
    } else if (tmk_timeline_shapes[from->table].texts >> (column->source & TMK_FIELD_MASK) & 1) {
        put_text(out, tmk_timeline_text(from->block, value));
    } else {
        tmk_put_word(out, (uint64_t)value);
    }
}

static void add_record(tmk_clickhouse_rows *rows, const record *from, tmk_origin origin,
                       bool is_open)
{
    if (state_of(from) == TMK_SPAN_OPEN && !is_open) {
        return;
    }
    const tmk_table *ours = tmk_clickhouse_tables[from->table].timeline;
    GString *out = add_row(rows, from->table);
    for (int i = 0; i < ours->column_count; i++) {
        if (!ours->columns[i].hidden) {
            put_column(out, from, &ours->columns[i]);
        }
    }
    put_batch(rows, out, origin.run, origin.sequence);
    if (from->table == TMK_SPANS) {
        tmk_put_word(out, is_open ? VERSION_OPEN : VERSION_ENDED);
    }
}

void tmk_clickhouse_add_timeline(tmk_clickhouse_rows *rows, const char *host,
                                 const tmk_timeline_set *set, tmk_range arrival, bool is_open)
{
    for (tmk_timeline_table table = 0; table < TMK_TIMELINE_TABLES; table++) {
        record from = {host, set->block, table, 0};
        for (guint i = 0; i < set->parts->len; i++) {
            const tmk_timeline_part *part = &g_array_index(set->parts, tmk_timeline_part, i);
            size_t end = from.row + (size_t)part->rows[table];
            for (; from.row < end && tmk_range_holds(arrival, part->origin.arrival); from.row++) {
                add_record(rows, &from, part->origin, is_open);
            }
            from.row = end;
        }
    }
}

/* Takes `query`, which gives the table's columns in order. */
static void add_result(tmk_clickhouse_rows *rows, size_t table, tmk_rows *query)
{
    g_autoptr(tmk_rows) result = query;
    g_auto(GStrv) columns = g_strsplit(tmk_clickhouse_tables[table].columns, ", ", -1);
    while (tmk_db_next(rows->db, result)) {
        GString *out = add_row(rows, table);
        for (int i = 0; columns[i] != NULL; i++) {
            bool is_nullable = strstr(columns[i], "Nullable") != NULL;
            bool is_null = is_nullable && sqlite3_column_type(result, i) == SQLITE_NULL;
            tmk_put_bytes(out, &(uint8_t){is_null}, is_nullable);
            if (!is_null && strstr(columns[i], "String") != NULL) {
                put_text(out, tmk_rows_text(result, i));
            } else if (!is_null) {
                tmk_put_word(out, (uint64_t)sqlite3_column_int64(result, i));
            }
        }
    }
}

/* A host that has moved to another collector is that one's to describe, so the version of its row
 * is when it was last heard, and a little more once it has fallen silent. */
void tmk_clickhouse_add_reports(tmk_clickhouse_rows *rows, tmk_range arrival, int64_t now_ns)
{
    tmk_db *db = rows->db;
    add_result(rows, TMK_CLICKHOUSE_HOSTS,
               tmk_db_query(db,
                            "SELECT host, labels, last_seen, cpu_model, kernel, architecture, cpus,"
                            " agent_version, first_seen, publish_interval_ns, stopped, state,"
                            " ifnull(last_seen, 0) + (state != 'live') FROM hosts"));
    add_result(rows, TMK_CLICKHOUSE_GAPS,
               tmk_db_query(db,
                            "SELECT ts, dur, name, source, count, reason, g.rowid, arrival"
                            " FROM tmk_gaps g JOIN tmk_hosts h ON h.id = host"
                            " WHERE arrival BETWEEN ? AND ? AND silent_run IS NULL",
                            TMK_INT(arrival.first), TMK_INT(arrival.last)));
    add_result(rows, TMK_CLICKHOUSE_STREAMS,
               tmk_db_query(db, "SELECT name, unit, kind, description, space, type, ? FROM streams",
                            TMK_INT(now_ns)));
}
