#include "query/sql/filter.h"

#include "schema/limits.h"

#include <math.h>

static void clear_condition(void *condition)
{
    g_free(((tmk_text_condition *)condition)->text);
}

void tmk_filter_reset(tmk_filter *filter)
{
    filter->impossible = false;
    for (int column = 0; column < TMK_TABLE_MAX_COLUMNS; column++) {
        filter->ranges[column] = TMK_RANGE_ALL;
        g_clear_pointer(&filter->arguments[column], sqlite3_value_free);
    }
    if (filter->texts == NULL) {
        filter->texts = g_array_new(FALSE, FALSE, sizeof(tmk_text_condition));
        g_array_set_clear_func(filter->texts, clear_condition);
    }
    g_array_set_size(filter->texts, 0);
}

void tmk_filter_clear(tmk_filter *filter)
{
    tmk_filter_reset(filter);
    g_clear_pointer(&filter->texts, g_array_unref);
}

/* The integers just below and above a value, as SQLite compares it with an integer column: text
 * that looks like a number is one, and other text is greater than any, which gives false. */
static bool bracket(sqlite3_value *value, __int128 *below, __int128 *above)
{
    const double beyond = 0x1p64;
    if (sqlite3_value_type(value) == SQLITE_TEXT) {
        sqlite3_value *copy = sqlite3_value_dup(value); /* Converting changes the query's own. */
        *below = *above = (__int128)beyond;
        bool is_number = copy != NULL && sqlite3_value_numeric_type(copy) != SQLITE_TEXT &&
                         bracket(copy, below, above);
        sqlite3_value_free(copy);
        return is_number;
    }
    if (sqlite3_value_type(value) == SQLITE_INTEGER) {
        *below = *above = sqlite3_value_int64(value);
    } else {
        double real =
            sqlite3_value_type(value) == SQLITE_FLOAT ? sqlite3_value_double(value) : beyond;
        real = CLAMP(real, -beyond, beyond);
        *below = (__int128)floor(real);
        *above = (__int128)ceil(real);
    }
    return true;
}

bool tmk_filter_add_integer(tmk_filter *filter, int column, int operation, sqlite3_value *value)
{
    tmk_range *range = &filter->ranges[column];
    __int128 first = range->first;
    __int128 last = range->last;
    __int128 below;
    __int128 above;
    bool is_number = bracket(value, &below, &above);
    if (operation == SQLITE_INDEX_CONSTRAINT_EQ || operation == SQLITE_INDEX_CONSTRAINT_GE) {
        first = MAX(first, above);
    }
    if (operation == SQLITE_INDEX_CONSTRAINT_EQ || operation == SQLITE_INDEX_CONSTRAINT_LE) {
        last = MIN(last, below);
    }
    if (operation == SQLITE_INDEX_CONSTRAINT_GT) {
        first = MAX(first, below + 1);
    }
    if (operation == SQLITE_INDEX_CONSTRAINT_LT) {
        last = MIN(last, above - 1);
    }
    if (first > last || sqlite3_value_type(value) == SQLITE_NULL) {
        filter->impossible = true;
    } else {
        *range = (tmk_range){(int64_t)first, (int64_t)last};
    }
    return is_number;
}

void tmk_filter_add_text(tmk_filter *filter, int column, int operation, bool literal,
                         sqlite3_value *value)
{
    filter->impossible |= sqlite3_value_type(value) == SQLITE_NULL;
    /* How a number compares with text depends on where the number came from. */
    if (sqlite3_value_type(value) == SQLITE_TEXT) {
        tmk_text_condition condition = {column, operation, literal,
                                        g_strdup((const char *)sqlite3_value_text(value))};
        g_array_append_val(filter->texts, condition);
    }
}

static bool holds(const tmk_text_condition *condition, const char *text)
{
    switch (condition->operation) {
    case SQLITE_INDEX_CONSTRAINT_GLOB:
        return sqlite3_strglob(condition->text, text) == 0;
    case SQLITE_INDEX_CONSTRAINT_LIKE:
        return sqlite3_strlike(condition->text, text, 0) == 0;
    default:
        return strcmp(condition->text, text) == 0;
    }
}

bool tmk_filter_has_text(const tmk_filter *filter, int column)
{
    for (size_t i = 0; i < filter->texts->len; i++) {
        if (g_array_index(filter->texts, tmk_text_condition, i).column == column) {
            return true;
        }
    }
    return false;
}

bool tmk_filter_accepts(const tmk_filter *filter, int column, const char *text)
{
    for (size_t i = 0; i < filter->texts->len; i++) {
        const tmk_text_condition *condition = &g_array_index(filter->texts, tmk_text_condition, i);
        if (condition->column == column && !holds(condition, text)) {
            return false;
        }
    }
    return true;
}

const tmk_text_condition *tmk_filter_equality(const tmk_filter *filter, int column)
{
    for (size_t i = 0; i < filter->texts->len; i++) {
        const tmk_text_condition *condition = &g_array_index(filter->texts, tmk_text_condition, i);
        if (condition->column == column && condition->operation == SQLITE_INDEX_CONSTRAINT_EQ) {
            return condition;
        }
    }
    return NULL;
}

static void clear_host(void *host)
{
    g_free(((tmk_host_row *)host)->name);
}

#define IS_VISIBLE "(first_seen IS NOT NULL OR name = '" TMK_OWN_HOST "')"

GArray *tmk_filter_hosts(const tmk_filter *filter, int column, tmk_session *session)
{
    GArray *hosts = g_array_new(FALSE, FALSE, sizeof(tmk_host_row));
    g_array_set_clear_func(hosts, clear_host);
    const tmk_text_condition *only = tmk_filter_equality(filter, column);
    g_autoptr(tmk_rows) rows =
        only != NULL ? tmk_db_query(session->db,
                                    "SELECT id, name FROM tmk_hosts WHERE name = ? AND " IS_VISIBLE,
                                    TMK_TEXT(only->text))
                     : tmk_db_query(session->db, "SELECT id, name FROM tmk_hosts WHERE " IS_VISIBLE
                                                 " ORDER BY name");
    bool any = false;
    while (tmk_db_next(session->db, rows)) {
        any = true;
        if (tmk_filter_accepts(filter, column, tmk_rows_text(rows, 1))) {
            tmk_host_row host = {sqlite3_column_int64(rows, 0), g_strdup(tmk_rows_text(rows, 1))};
            g_array_append_val(hosts, host);
        }
    }
    if (only != NULL && only->literal && !any) {
        g_autofree char *warning = tmk_session_unknown_host(session, only->text);
        tmk_db_warn(session->db, "%s", warning);
    }
    return hosts;
}
