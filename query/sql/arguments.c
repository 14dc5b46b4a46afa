#include "query/sql/arguments.h"

#include "base/json.h"
#include "base/text.h"
#include "query/sql/functions.h"

sqlite3_value *tmk_argument(const tmk_arguments *arguments, int column)
{
    sqlite3_value *value = arguments->filter->arguments[column];
    return value != NULL && sqlite3_value_type(value) != SQLITE_NULL ? value : NULL;
}

const char *tmk_argument_text(const tmk_arguments *arguments, int column)
{
    sqlite3_value *value = tmk_argument(arguments, column);
    return value != NULL ? (const char *)sqlite3_value_text(value) : NULL;
}

bool tmk_argument_fail(const tmk_arguments *arguments, GError **error, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    g_autofree char *message = g_strdup_vprintf(format, list);
    va_end(list);
    const char *example = arguments->table->example;
    return tmk_fail(error, TMK_INVALID_ARGUMENT, "%s: %s%s%s", arguments->table->name, message,
                    example != NULL ? ", as in " : "", example != NULL ? example : "");
}

bool tmk_argument_require(const tmk_arguments *arguments, int column, GError **error)
{
    return tmk_argument(arguments, column) != NULL ||
           tmk_argument_fail(arguments, error, "give the argument '%s'",
                             arguments->table->columns[column].name);
}

bool tmk_argument_int(const tmk_arguments *arguments, int column, int64_t *value, GError **error)
{
    sqlite3_value *given = tmk_argument(arguments, column);
    if (given != NULL && sqlite3_value_numeric_type(given) != SQLITE_INTEGER) {
        return tmk_argument_fail(arguments, error, "'%s' is not a whole number; give one for '%s'",
                                 sqlite3_value_text(given), arguments->table->columns[column].name);
    }
    *value = given != NULL ? sqlite3_value_int64(given) : *value;
    return true;
}

bool tmk_argument_real(const tmk_arguments *arguments, int column, double *value, GError **error)
{
    sqlite3_value *given = tmk_argument(arguments, column);
    if (given != NULL && sqlite3_value_numeric_type(given) > SQLITE_FLOAT) {
        return tmk_argument_fail(arguments, error, "'%s' is not a number; give one for '%s'",
                                 sqlite3_value_text(given), arguments->table->columns[column].name);
    }
    *value = given != NULL ? sqlite3_value_double(given) : *value;
    return true;
}

bool tmk_argument_time(const tmk_arguments *arguments, int column, int64_t *ts, GError **error)
{
    sqlite3_value *given = tmk_argument(arguments, column);
    if (given != NULL && sqlite3_value_numeric_type(given) > SQLITE_FLOAT) {
        return tmk_argument_fail(arguments, error,
                                 "'%s' is not a time; give nanoseconds since 1970",
                                 sqlite3_value_text(given));
    }
    *ts = given != NULL ? sqlite3_value_int64(given) : *ts;
    return true;
}

bool tmk_argument_duration(const tmk_arguments *arguments, int column, int64_t *ns, GError **error)
{
    sqlite3_value *given = tmk_argument(arguments, column);
    return given == NULL || tmk_value_as_step(given, ns, NULL) ||
           tmk_argument_fail(arguments, error,
                             "'%s' is not a duration longer than zero; give one for '%s'",
                             sqlite3_value_text(given), arguments->table->columns[column].name);
}

bool tmk_argument_range(const tmk_arguments *arguments, int since, int until, tmk_range *range,
                        GError **error)
{
    int64_t first = INT64_MIN;
    int64_t end = INT64_MAX;
    if (!tmk_argument_time(arguments, since, &first, error) ||
        !tmk_argument_time(arguments, until, &end, error)) {
        return false;
    }
    *range = first < end ? (tmk_range){first, end - (end < INT64_MAX)} : TMK_RANGE_NONE;
    return true;
}

static void keep_listed(GArray *hosts, const tmk_json *list)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < list->children->len; i++) {
        const tmk_json *name = list->children->pdata[i];
        if (name->kind == TMK_JSON_STRING) {
            g_hash_table_add(names, name->text);
        }
    }
    for (unsigned i = hosts->len; i-- > 0;) {
        if (!g_hash_table_contains(names, g_array_index(hosts, tmk_host_row, i).name)) {
            g_array_remove_index(hosts, i);
        }
    }
}

GArray *tmk_argument_hosts(const tmk_arguments *arguments, int column)
{
    tmk_filter wanted = {0};
    tmk_filter_reset(&wanted);
    const char *glob = tmk_argument_text(arguments, column);
    g_autoptr(tmk_json) list =
        glob != NULL && g_str_has_prefix(glob, "[\"") ? tmk_json_parse(glob, -1, NULL) : NULL;
    if (glob != NULL && list == NULL) {
        int operation =
            tmk_is_glob(glob) ? SQLITE_INDEX_CONSTRAINT_GLOB : SQLITE_INDEX_CONSTRAINT_EQ;
        tmk_text_condition condition = {column, operation, true, g_strdup(glob)};
        g_array_append_val(wanted.texts, condition);
    }
    GArray *hosts = tmk_filter_hosts(&wanted, column, arguments->session);
    tmk_filter_clear(&wanted);
    if (list != NULL) {
        keep_listed(hosts, list);
    }
    return hosts;
}

GHashTable *tmk_argument_host_ids(const tmk_arguments *arguments, int column)
{
    g_autoptr(GArray) hosts = tmk_argument_hosts(arguments, column);
    GHashTable *ids = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < hosts->len; i++) {
        g_hash_table_add(ids, GSIZE_TO_POINTER(g_array_index(hosts, tmk_host_row, i).id));
    }
    return ids;
}
