#include "query/sql/rows_table.h"

#include <math.h>
#include <xxhash.h>

typedef struct {
    int type; /* SQLITE_INTEGER, _FLOAT or _TEXT; 0 for NULL. */
    union {
        int64_t integer;
        double real;
        const char *text;
    };
} cell;

struct tmk_table_rows {
    tmk_session *session;
    const tmk_table *table;
    GArray *cells; /* Row after row. */
    GStringChunk *texts;
    GString *filled_for; /* The arguments that gave the rows; NULL if there are none. */
    size_t count, read;
};

void *tmk_rows_table_open(tmk_session *session, const tmk_table *table)
{
    tmk_table_rows *rows = g_new(tmk_table_rows, 1);
    *rows = (tmk_table_rows){.session = session,
                             .table = table,
                             .cells = g_array_new(FALSE, TRUE, sizeof(cell)),
                             .texts = g_string_chunk_new(1024)};
    return rows;
}

static void forget_rows(tmk_table_rows *rows)
{
    if (rows->filled_for != NULL) {
        g_string_free(g_steal_pointer(&rows->filled_for), TRUE);
    }
    g_array_set_size(rows->cells, 0);
    g_string_chunk_clear(rows->texts);
    rows->count = 0;
}

void tmk_rows_table_close(void *cursor)
{
    tmk_table_rows *rows = cursor;
    forget_rows(rows);
    g_array_unref(rows->cells);
    g_string_chunk_free(rows->texts);
    g_free(rows);
}

/* Bytes that differ whenever the arguments do. */
static GString *describe(const tmk_arguments *arguments)
{
    GString *key = g_string_new(NULL);
    for (int column = 0; column < arguments->table->column_count; column++) {
        sqlite3_value *value = tmk_argument(arguments, column);
        if (value == NULL) {
            continue;
        }
        int type = sqlite3_value_type(value);
        bool is_number = type <= SQLITE_FLOAT;
        struct {
            int64_t column, type, integer;
            double real;
        } head = {column, type, is_number ? sqlite3_value_int64(value) : sqlite3_value_bytes(value),
                  is_number ? sqlite3_value_double(value) : 0};
        g_string_append_len(key, (const char *)&head, sizeof head);
        if (!is_number) {
            g_string_append_len(key, sqlite3_value_blob(value), head.integer);
        }
    }
    return key;
}

void tmk_rows_table_start(void *cursor, const tmk_filter *filter)
{
    tmk_table_rows *rows = cursor;
    tmk_arguments arguments = {rows->session, rows->table, filter};
    g_autoptr(GString) key = describe(&arguments);
    rows->read = 0;
    if (rows->filled_for != NULL && g_string_equal(rows->filled_for, key)) {
        return;
    }
    forget_rows(rows);
    GError *error = NULL;
    if (!rows->table->rows_source->fill(&arguments, rows, &error) && error != NULL) {
        tmk_db_fail(rows->session->db, error);
    }
    rows->filled_for = g_steal_pointer(&key);
}

bool tmk_rows_table_next(void *cursor)
{
    tmk_table_rows *rows = cursor;
    return rows->read++ < rows->count;
}

static cell *cell_at(const tmk_table_rows *rows, size_t row, int column)
{
    g_assert(row < rows->count && column < rows->table->column_count);
    return &g_array_index(rows->cells, cell,
                          row * (size_t)rows->table->column_count + (size_t)column);
}

void tmk_rows_table_column(void *cursor, int column, sqlite3_context *result)
{
    const tmk_table_rows *rows = cursor;
    const cell *value = cell_at(rows, rows->read - 1, column);
    if (value->type == SQLITE_INTEGER) {
        sqlite3_result_int64(result, value->integer);
    } else if (value->type == SQLITE_FLOAT) {
        sqlite3_result_double(result, value->real);
    } else if (value->type == SQLITE_TEXT) {
        sqlite3_result_text(result, value->text, -1, SQLITE_TRANSIENT);
    }
}

uint64_t tmk_rows_table_identity(void *cursor)
{
    const tmk_table_rows *rows = cursor;
    return XXH3_64bits_withSeed(rows->filled_for->str, rows->filled_for->len, rows->read);
}

void tmk_table_rows_add(tmk_table_rows *rows)
{
    g_array_set_size(rows->cells, rows->cells->len + (unsigned)rows->table->column_count);
    rows->count++;
}

size_t tmk_table_rows_count(const tmk_table_rows *rows)
{
    return rows->count;
}

void tmk_table_rows_int(tmk_table_rows *rows, int column, int64_t value)
{
    *cell_at(rows, rows->count - 1, column) = (cell){.type = SQLITE_INTEGER, .integer = value};
}

void tmk_table_rows_real(tmk_table_rows *rows, int column, double value)
{
    *cell_at(rows, rows->count - 1, column) =
        (cell){.type = isnan(value) ? 0 : SQLITE_FLOAT, .real = value};
}

void tmk_table_rows_text(tmk_table_rows *rows, int column, const char *text)
{
    *cell_at(rows, rows->count - 1, column) =
        text != NULL ? (cell){.type = SQLITE_TEXT, .text = g_string_chunk_insert(rows->texts, text)}
                     : (cell){0};
}

void tmk_table_rows_printf(tmk_table_rows *rows, int column, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    g_autofree char *text = g_strdup_vprintf(format, list);
    va_end(list);
    tmk_table_rows_text(rows, column, text);
}
