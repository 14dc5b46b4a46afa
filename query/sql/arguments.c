#include "query/sql/arguments.h"

#include "base/json.h"
#include "base/text.h"
#include "base/values.h"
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

bool tmk_argument_id(const tmk_arguments *arguments, int column, int64_t *id, GError **error)
{
    *id = 0;
    return arguments->filter->arguments[column] != NULL
               ? tmk_argument_int(arguments, column, id, error)
               : tmk_argument_require(arguments, column, error);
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
                                 "'%s' is not a time; give nanoseconds since 1970 for '%s'",
                                 sqlite3_value_text(given), arguments->table->columns[column].name);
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

bool tmk_argument_choice(const tmk_arguments *arguments, int column, const char *const *choices,
                         int *index, GError **error)
{
    const char *given = tmk_argument_text(arguments, column);
    g_autoptr(GError) failure = NULL;
    return given == NULL || tmk_parse_choice(given, choices, index, &failure) ||
           tmk_argument_fail(arguments, error, "for '%s', %s",
                             arguments->table->columns[column].name, failure->message);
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

/* The set of the names in a JSON array of strings, or NULL if the text is anything else. */
static GHashTable *parse_names(const char *text)
{
    g_autoptr(tmk_json) list = tmk_json_parse(text, -1, NULL);
    if (list == NULL || list->kind != TMK_JSON_ARRAY) {
        return NULL;
    }
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < list->children->len; i++) {
        const tmk_json *name = list->children->pdata[i];
        if (name->kind != TMK_JSON_STRING) {
            return NULL; /* Such as the glob [12]. */
        }
        g_hash_table_add(names, g_strdup(name->text));
    }
    return g_steal_pointer(&names);
}

GArray *tmk_argument_hosts(const tmk_arguments *arguments, int column)
{
    const char *glob = tmk_argument_text(arguments, column) ?: "*";
    tmk_filter wanted = {0};
    tmk_filter_reset(&wanted);
    if (!tmk_is_glob(glob)) {
        tmk_filter_add_text(&wanted, column, SQLITE_INDEX_CONSTRAINT_EQ, true,
                            tmk_argument(arguments, column));
    }
    GArray *hosts = tmk_filter_hosts(&wanted, column, arguments->session);
    tmk_filter_clear(&wanted);
    g_autoptr(GHashTable) listed = parse_names(glob);
    for (unsigned i = hosts->len; i-- > 0;) {
        const char *name = g_array_index(hosts, tmk_host_row, i).name;
        if (listed != NULL ? !g_hash_table_contains(listed, name) : !tmk_glob_match(glob, name)) {
            g_array_remove_index(hosts, i);
        }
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
