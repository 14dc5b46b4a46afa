#include "tests/unit/sql/answer.h"

#include "tests/unit/unit.h"

#include <math.h>
#include <stdlib.h>

static sql_answer *answer_new(void)
{
    sql_answer *answer = g_new0(sql_answer, 1);
    answer->values = g_array_new(false, false, sizeof(answer_value));
    answer->texts = g_string_chunk_new(4096);
    return answer;
}

void answer_free(sql_answer *answer)
{
    g_array_unref(answer->values);
    g_string_chunk_free(answer->texts);
    g_free(answer);
}

static answer_value bytes_value(sql_answer *answer, int type, const void *data, size_t size)
{
    return (answer_value){
        .type = type, .text = size > 0 ? g_string_chunk_insert_len(answer->texts, data, size) : ""};
}

static answer_value engine_value(sql_answer *answer, const Telemark__V1__Value *value)
{
    switch (value->kind_case) {
    case TELEMARK__V1__VALUE__KIND_INTEGER:
        return (answer_value){.type = SQLITE_INTEGER, .integer = value->integer};
    case TELEMARK__V1__VALUE__KIND_REAL:
        return (answer_value){.type = SQLITE_FLOAT, .real = value->real};
    case TELEMARK__V1__VALUE__KIND_TEXT:
        assert_true(g_utf8_validate(value->text, -1, NULL));
        return bytes_value(answer, SQLITE_TEXT, value->text, strlen(value->text));
    case TELEMARK__V1__VALUE__KIND_RAW_TEXT:
        return bytes_value(answer, SQLITE_TEXT, value->raw_text.data, value->raw_text.len);
    case TELEMARK__V1__VALUE__KIND_BLOB:
        return bytes_value(answer, SQLITE_BLOB, value->blob.data, value->blob.len);
    default:
        return (answer_value){.type = SQLITE_NULL};
    }
}

static bool take_part(const Telemark__V1__SqlResponse *part, void *data,
                      G_GNUC_UNUSED GError **error)
{
    sql_answer *answer = data;
    answer->column_count += part->n_columns;
    for (size_t i = 0; i < part->n_warnings; i++) {
        answer->warning = g_string_chunk_insert(answer->texts, part->warnings[i]);
    }
    for (size_t row = 0; row < part->n_rows; row++) {
        assert_int_equal(part->rows[row]->n_values, answer->column_count);
        for (size_t column = 0; column < answer->column_count; column++) {
            answer_value value = engine_value(answer, part->rows[row]->values[column]);
            g_array_append_val(answer->values, value);
        }
    }
    return true;
}

sql_answer *answer_from_engine(tmk_engine *engine, const char *sql, GError **error)
{
    g_autoptr(sql_answer) answer = answer_new();
    Telemark__V1__SqlRequest request = TELEMARK__V1__SQL_REQUEST__INIT;
    request.sql = (char *)sql;
    return tmk_engine_query(engine, &request, take_part, answer, error) ? g_steal_pointer(&answer)
                                                                        : NULL;
}

static answer_value plain_value(sql_answer *answer, sqlite3_stmt *row, int column)
{
    answer_value value = {.type = sqlite3_column_type(row, column)};
    if (value.type == SQLITE_INTEGER) {
        value.integer = sqlite3_column_int64(row, column);
    } else if (value.type == SQLITE_FLOAT) {
        value.real = sqlite3_column_double(row, column);
    } else if (value.type != SQLITE_NULL) {
        const void *data = sqlite3_column_blob(row, column);
        value = bytes_value(answer, value.type, data, sqlite3_column_bytes(row, column));
    }
    return value;
}

sql_answer *answer_from_plain(sqlite3 *db, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK) {
        fail_msg("%s: %s", sql, sqlite3_errmsg(db));
    }
    sql_answer *answer = answer_new();
    answer->column_count = sqlite3_column_count(statement);
    while (sqlite3_step(statement) == SQLITE_ROW) {
        for (size_t column = 0; column < answer->column_count; column++) {
            answer_value value = plain_value(answer, statement, (int)column);
            g_array_append_val(answer->values, value);
        }
    }
    assert_int_equal(sqlite3_finalize(statement), SQLITE_OK);
    return answer;
}

size_t answer_rows(const sql_answer *answer)
{
    return answer->values->len / answer->column_count;
}

static const answer_value *row_at(const sql_answer *answer, size_t row)
{
    return &g_array_index(answer->values, answer_value, row * answer->column_count);
}

/* Any order will do, if only identical values tie. Reals are ordered by their bits. */
static int compare_values(const answer_value *a, const answer_value *b)
{
    if (a->type != b->type) {
        return a->type - b->type;
    }
    if (a->type == SQLITE_TEXT || a->type == SQLITE_BLOB) {
        return strcmp(a->text, b->text);
    }
    return a->type == SQLITE_NULL ? 0 : (a->integer > b->integer) - (a->integer < b->integer);
}

static int compare_rows(const void *a, const void *b, void *data)
{
    const sql_answer *answer = data;
    int order = 0;
    for (size_t i = 0; i < answer->column_count && order == 0; i++) {
        order = compare_values((const answer_value *)a + i, (const answer_value *)b + i);
    }
    return order;
}

void answer_sort(sql_answer *answer)
{
    if (answer->values->len > 0) {
        qsort_r(answer->values->data, answer_rows(answer),
                answer->column_count * sizeof(answer_value), compare_rows, answer);
    }
}

static double as_number(const answer_value *value)
{
    return value->type == SQLITE_FLOAT     ? value->real
           : value->type == SQLITE_INTEGER ? (double)value->integer
                                           : NAN;
}

static bool values_agree(const answer_value *a, const answer_value *b, double tolerance)
{
    return compare_values(a, b) == 0 ||
           (tolerance > 0 && a->type == SQLITE_FLOAT &&
            fabs(a->real - as_number(b)) <= tolerance * (1 + fabs(a->real)));
}

static void append_row(GString *text, const sql_answer *answer, size_t row)
{
    if (row >= answer_rows(answer)) {
        g_string_append(text, "no row");
        return;
    }
    for (size_t column = 0; column < answer->column_count; column++) {
        const answer_value *value = row_at(answer, row) + column;
        g_string_append(text, column > 0 ? "," : "");
        if (value->type == SQLITE_INTEGER) {
            g_string_append_printf(text, "%" G_GINT64_FORMAT, value->integer);
        } else if (value->type == SQLITE_FLOAT) {
            g_string_append_printf(text, "%.17g", value->real);
        } else if (value->type == SQLITE_NULL) {
            g_string_append(text, "NULL");
        } else {
            g_string_append_printf(text, "'%s'", value->text);
        }
    }
}

char *answer_difference(const sql_answer *expected, const sql_answer *actual, double tolerance)
{
    assert_int_equal(actual->column_count, expected->column_count);
    size_t same = 0;
    while (same < MIN(expected->values->len, actual->values->len) &&
           values_agree(row_at(expected, 0) + same, row_at(actual, 0) + same, tolerance)) {
        same++;
    }
    if (same == MAX(expected->values->len, actual->values->len)) {
        return NULL;
    }
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%zu rows for %zu\nexpected ", answer_rows(actual),
                    answer_rows(expected));
    append_row(text, expected, same / expected->column_count);
    g_string_append(text, "\n     got ");
    append_row(text, actual, same / expected->column_count);
    return g_string_free(text, false);
}

char *answer_to_text(const sql_answer *answer)
{
    GString *text = g_string_new(NULL);
    for (size_t row = 0; row < answer_rows(answer); row++) {
        g_string_append(text, row > 0 ? "; " : "");
        append_row(text, answer, row);
    }
    return g_string_free(text, false);
}

void assert_answer(tmk_engine *engine, const char *sql, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(sql_answer) answer = answer_from_engine(engine, sql, &error);
    g_autofree char *actual = answer != NULL ? answer_to_text(answer) : g_strdup(error->message);
    if (answer == NULL || strcmp(actual, expected) != 0) {
        fail_msg("%s\nexpected %s\n     got %s", sql, expected, actual);
    }
}

void assert_refused(tmk_engine *engine, const char *sql, const char *part)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(sql_answer) answer = answer_from_engine(engine, sql, &error);
    if (answer != NULL) {
        fail_msg("%s was not refused", sql);
    }
    assert_contains(error->message, part);
}
