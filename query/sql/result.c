#include "query/sql/result.h"

#include "schema/limits.h"

enum {
    PART_BYTES = 64 << 10,
    VALUE_BYTES = 12,
    MAX_ROW_BYTES = TMK_MAX_MESSAGE_BYTES / 2
};

struct tmk_result {
    tmk_session *session;
    sqlite3_stmt *statement;
    size_t width;
    tmk_result_sink sink;
    void *data;
    bool sent_any;
    GArray *values; /* Of Telemark__V1__Value, row after row. */
    GStringChunk *texts;
    size_t bytes;
};

tmk_result *tmk_result_new(tmk_session *session, sqlite3_stmt *statement, tmk_result_sink sink,
                           void *data)
{
    tmk_result *result = g_new(tmk_result, 1);
    *result = (tmk_result){.session = session,
                           .statement = statement,
                           .width = (size_t)sqlite3_column_count(statement),
                           .sink = sink,
                           .data = data,
                           .values = g_array_new(FALSE, FALSE, sizeof(Telemark__V1__Value)),
                           .texts = g_string_chunk_new(PART_BYTES)};
    return result;
}

void tmk_result_free(tmk_result *result)
{
    g_array_unref(result->values);
    g_string_chunk_free(result->texts);
    g_free(result);
}

static Telemark__V1__Meaning meaning_of(const char *type)
{
    static const char *const words[] = {
        [TELEMARK__V1__MEANING__MEANING_TIMESTAMP] = " TIMESTAMP",
        [TELEMARK__V1__MEANING__MEANING_DURATION] = " DURATION",
        [TELEMARK__V1__MEANING__MEANING_QUANTITY] = " QUANTITY",
        [TELEMARK__V1__MEANING__MEANING_RATE] = " RATE",
        [TELEMARK__V1__MEANING__MEANING_BYTES] = " BYTES",
        [TELEMARK__V1__MEANING__MEANING_UNIT] = " UNIT",
    };
    for (size_t i = 1; i < G_N_ELEMENTS(words) && type != NULL; i++) {
        if (strstr(type, words[i]) != NULL) {
            return (Telemark__V1__Meaning)i;
        }
    }
    return TELEMARK__V1__MEANING__MEANING_UNSPECIFIED;
}

/* An array of pointers to `count` items of `size` bytes, which follow it. `owner` frees it. */
static void *new_items(GPtrArray *owner, size_t count, size_t size)
{
    void **pointers = g_malloc_n(count, sizeof *pointers + size);
    for (size_t i = 0; i < count; i++) {
        pointers[i] = (char *)(pointers + count) + i * size;
    }
    g_ptr_array_add(owner, pointers);
    return pointers;
}

static char *valid_text(GPtrArray *owner, const char *text)
{
    char *valid = g_utf8_make_valid(text, -1);
    g_ptr_array_add(owner, valid);
    return valid;
}

static void add_columns(const tmk_result *result, Telemark__V1__SqlResponse *part, GPtrArray *owner)
{
    part->n_columns = result->width;
    part->columns = new_items(owner, result->width, sizeof **part->columns);
    for (size_t i = 0; i < result->width; i++) {
        telemark__v1__column__init(part->columns[i]);
        part->columns[i]->name = valid_text(owner, sqlite3_column_name(result->statement, (int)i));
        part->columns[i]->meaning = meaning_of(sqlite3_column_decltype(result->statement, (int)i));
    }
}

static void add_rows(const tmk_result *result, Telemark__V1__SqlResponse *part, GPtrArray *owner)
{
    Telemark__V1__Value **values = g_new(Telemark__V1__Value *, result->values->len);
    g_ptr_array_add(owner, values);
    for (size_t i = 0; i < result->values->len; i++) {
        values[i] = &g_array_index(result->values, Telemark__V1__Value, i);
    }
    part->n_rows = result->values->len / MAX(result->width, 1);
    part->rows = new_items(owner, part->n_rows, sizeof **part->rows);
    for (size_t i = 0; i < part->n_rows; i++) {
        *part->rows[i] = (Telemark__V1__Row)TELEMARK__V1__ROW__INIT;
        part->rows[i]->n_values = result->width;
        part->rows[i]->values = values + i * result->width;
    }
}

static void add_notes(tmk_session *session, Telemark__V1__SqlResponse *part, GPtrArray *owner)
{
    part->n_units = session->untold->len;
    part->units = new_items(owner, part->n_units, sizeof **part->units);
    for (size_t i = 0; i < part->n_units; i++) {
        telemark__v1__counter_unit__init(part->units[i]);
        part->units[i]->name = session->untold->pdata[i];
        part->units[i]->unit = g_hash_table_lookup(session->units, session->untold->pdata[i]);
    }
    g_ptr_array_set_size(session->untold, 0);

    g_autoptr(GPtrArray) warnings = tmk_db_take_warnings(session->db);
    part->n_warnings = warnings->len;
    part->warnings = new_items(owner, warnings->len, 0);
    for (size_t i = 0; i < warnings->len; i++) {
        part->warnings[i] = valid_text(owner, warnings->pdata[i]);
    }
}

bool tmk_result_send(tmk_result *result, GError **error)
{
    g_autoptr(GPtrArray) owner = g_ptr_array_new_with_free_func(g_free);
    Telemark__V1__SqlResponse part = TELEMARK__V1__SQL_RESPONSE__INIT;
    if (!result->sent_any) {
        add_columns(result, &part, owner);
    }
    add_rows(result, &part, owner);
    add_notes(result->session, &part, owner);
    bool sent = result->sink(&part, result->data, error);
    result->sent_any = true;
    result->bytes = 0;
    g_array_set_size(result->values, 0);
    g_string_chunk_clear(result->texts);
    return sent;
}

static void copy_bytes(tmk_result *result, sqlite3_value *cell, bool is_text,
                       Telemark__V1__Value *value)
{
    const char *bytes = is_text ? (const char *)sqlite3_value_text(cell) : sqlite3_value_blob(cell);
    size_t size = bytes != NULL ? (size_t)sqlite3_value_bytes(cell) : 0;
    char *copy = g_string_chunk_insert_len(result->texts, size > 0 ? bytes : "", (gssize)size);
    result->bytes += size;
    if (!is_text) {
        value->kind_case = TELEMARK__V1__VALUE__KIND_BLOB;
        value->blob = (ProtobufCBinaryData){size, (uint8_t *)copy};
    } else if (g_utf8_validate_len(copy, size, NULL)) {
        value->kind_case = TELEMARK__V1__VALUE__KIND_TEXT;
        value->text = copy;
    } else {
        value->kind_case = TELEMARK__V1__VALUE__KIND_RAW_TEXT;
        value->raw_text = (ProtobufCBinaryData){size, (uint8_t *)copy};
    }
}

bool tmk_result_add_row(tmk_result *result, GError **error)
{
    size_t bytes_before = result->bytes;
    g_array_set_size(result->values, result->values->len + (guint)result->width);
    Telemark__V1__Value *value =
        &g_array_index(result->values, Telemark__V1__Value, result->values->len - result->width);
    for (int column = 0; column < (int)result->width; column++, value++) {
        *value = (Telemark__V1__Value)TELEMARK__V1__VALUE__INIT;
        sqlite3_value *cell = sqlite3_column_value(result->statement, column);
        int type = sqlite3_value_type(cell);
        if (type == SQLITE_INTEGER) {
            value->kind_case = TELEMARK__V1__VALUE__KIND_INTEGER;
            value->integer = sqlite3_value_int64(cell);
        } else if (type == SQLITE_FLOAT) {
            value->kind_case = TELEMARK__V1__VALUE__KIND_REAL;
            value->real = sqlite3_value_double(cell);
        } else if (type != SQLITE_NULL) {
            copy_bytes(result, cell, type == SQLITE_TEXT, value);
        }
        result->bytes += VALUE_BYTES;
        if (result->bytes - bytes_before > MAX_ROW_BYTES) {
            return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                            "a row of the result has more than %d bytes; select less in each row",
                            MAX_ROW_BYTES);
        }
    }
    return result->bytes < PART_BYTES || tmk_result_send(result, error);
}
