/* Reads TabSeparatedWithNamesAndTypes: a line of names, a line of types, and a line for each row.
 */
#include "query/clickhouse/result.h"

#include "query/clickhouse/client.h"

#include <math.h>

typedef enum {
    AS_TEXT,
    AS_INTEGER,
    AS_REAL
} column_type;

typedef struct {
    bool (*is_cancelled)(void);
    tmk_result_sink sink;
    void *data;
    GString *line;
    GStrv names;
    GArray *types; /* Of column_type, once they have come. */
} reader;

static bool fail_for_format(GError **error)
{
    return tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "ClickHouse's answer is not a table; leave out FORMAT, and use --format");
}

/* In place. Gives the size, since the text may hold NULs. */
static size_t unescape(char *text)
{
    static const char letters[] = "bfnrt0";
    static const char meanings[] = "\b\f\n\r\t";
    size_t size = 0;
    for (const char *at = text; *at != '\0'; at++) {
        bool is_escape = *at == '\\' && at[1] != '\0';
        at += is_escape;
        const char *letter = is_escape ? strchr(letters, *at) : NULL;
        text[size++] = *(letter != NULL ? &meanings[letter - letters] : at);
    }
    text[size] = '\0';
    return size;
}

static bool is_type(const char *type, const char *family)
{
    g_autofree char *pattern =
        g_strconcat("^(LowCardinality\\(|Nullable\\()*", family, "\\d+\\)*$", NULL);
    return g_regex_match_simple(pattern, type, G_REGEX_RAW, 0);
}

static bool send_columns(reader *self, char **types, size_t count, GError **error)
{
    self->types = g_array_new(FALSE, FALSE, sizeof(column_type));
    g_autofree Telemark__V1__Column *columns = g_new(Telemark__V1__Column, count);
    g_autoptr(GPtrArray) pointers = g_ptr_array_new();
    for (size_t i = 0; i < count; i++) {
        column_type type = is_type(types[i], "U?Int")   ? AS_INTEGER
                           : is_type(types[i], "Float") ? AS_REAL
                                                        : AS_TEXT;
        g_array_append_val(self->types, type);
        unescape(self->names[i]);
        telemark__v1__column__init(&columns[i]);
        columns[i].name = self->names[i];
        g_ptr_array_add(pointers, &columns[i]);
    }
    Telemark__V1__SqlResponse part = TELEMARK__V1__SQL_RESPONSE__INIT;
    part.columns = (Telemark__V1__Column **)pointers->pdata;
    part.n_columns = count;
    return self->sink(&part, self->data, error);
}

/* It borrows the text. An integer that is too large for ours stays text. */
static Telemark__V1__Value read_value(char *text, column_type type)
{
    Telemark__V1__Value value = TELEMARK__V1__VALUE__INIT;
    if (g_str_equal(text, "\\N")) {
        return value;
    }
    size_t size = unescape(text);
    if (type == AS_INTEGER &&
        g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, &value.integer, NULL)) {
        value.kind_case = TELEMARK__V1__VALUE__KIND_INTEGER;
    } else if (type == AS_REAL) {
        value.real = g_ascii_strtod(text, NULL);
        value.kind_case = isnan(value.real) ? value.kind_case : TELEMARK__V1__VALUE__KIND_REAL;
    } else if (g_utf8_validate_len(text, size, NULL)) {
        value.kind_case = TELEMARK__V1__VALUE__KIND_TEXT;
        value.text = text;
    } else {
        value.kind_case = TELEMARK__V1__VALUE__KIND_RAW_TEXT;
        value.raw_text = (ProtobufCBinaryData){size, (uint8_t *)text};
    }
    return value;
}

static bool send_row(const reader *self, char **fields, size_t count, GError **error)
{
    g_autofree Telemark__V1__Value *values = g_new(Telemark__V1__Value, count);
    g_autoptr(GPtrArray) pointers = g_ptr_array_new();
    for (size_t i = 0; i < count; i++) {
        values[i] = read_value(fields[i], g_array_index(self->types, column_type, i));
        g_ptr_array_add(pointers, &values[i]);
    }
    Telemark__V1__Row row = TELEMARK__V1__ROW__INIT;
    row.values = (Telemark__V1__Value **)pointers->pdata;
    row.n_values = count;
    Telemark__V1__SqlResponse part = TELEMARK__V1__SQL_RESPONSE__INIT;
    part.rows = (Telemark__V1__Row *[]){&row};
    part.n_rows = 1;
    return self->sink(&part, self->data, error);
}

static bool take_line(reader *self, GError **error)
{
    if (memchr(self->line->str, '\0', self->line->len) != NULL) { /* A table escapes it. */
        return fail_for_format(error);
    }
    /* The tab makes an empty line one empty field. */
    g_auto(GStrv) fields = g_strsplit(g_string_append_c(self->line, '\t')->str, "\t", -1);
    g_string_truncate(self->line, 0);
    if (self->names == NULL) {
        self->names = g_steal_pointer(&fields);
        return true;
    }
    size_t count = g_strv_length(fields);
    if (count != g_strv_length(self->names)) {
        bool precedes_totals = count == 2 && *fields[0] == '\0';
        return precedes_totals || fail_for_format(error);
    }
    return self->types == NULL ? send_columns(self, fields, count - 1, error)
                               : send_row(self, fields, count - 1, error);
}

static bool take(const char *bytes, size_t size, void *data, GError **error)
{
    reader *self = data;
    for (const char *end; (end = memchr(bytes, '\n', size)) != NULL; bytes = end + 1) {
        g_string_append_len(self->line, bytes, end - bytes);
        size -= (size_t)(end + 1 - bytes);
        if (!take_line(self, error)) {
            return false;
        }
    }
    g_string_append_len(self->line, bytes, (gssize)size);
    return true;
}

static bool ask_cancelled(void *self)
{
    return ((reader *)self)->is_cancelled();
}

bool tmk_clickhouse_query(tmk_endpoint *endpoint, const char *database, const char *sql,
                          bool (*is_cancelled)(void), tmk_result_sink sink, void *data,
                          GError **error)
{
    if (g_regex_match_simple("\\sFORMAT\\s+\\w+[\\s;]*$", sql, G_REGEX_CASELESS | G_REGEX_RAW, 0)) {
        return fail_for_format(error);
    }
    g_autoptr(GString) line = g_string_new(NULL);
    reader self = {.is_cancelled = is_cancelled, .sink = sink, .data = data, .line = line};
    tmk_post post = {.body = sql,
                     .size = strlen(sql),
                     .take = take,
                     .is_cancelled = ask_cancelled,
                     .data = &self};
    bool done = tmk_clickhouse_execute(endpoint, database, post, error);
    if (done && self.types == NULL) { /* A statement with no result has an empty answer. */
        done = self.names == NULL && line->len == 0 ? send_columns(&self, NULL, 0, error)
                                                    : fail_for_format(error);
    }
    g_strfreev(self.names);
    g_clear_pointer(&self.types, g_array_unref);
    return done;
}
