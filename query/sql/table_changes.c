/* `changes(names, at, window, hosts)`: what stepped to a new level at a time. */
#include "query/sql/survey_rows.h"

#include "base/readable.h"

enum {
    HOST = TMK_SURVEY_COLUMN_COUNT,
    TILE,
    BEFORE,
    AFTER,
    CHANGED_HOSTS,
    TESTED_HOSTS,
    NAMES,
    AT,
    WINDOW,
    HOSTS
};

static const tmk_column columns[] = {
    TMK_SURVEY_COLUMNS,
    [HOST] = {.name = "host", .type = TMK_SQL_TEXT},
    [TILE] = {.name = "tile", .type = TMK_SQL_TEXT},
    [BEFORE] = {.name = "before", .type = TMK_SQL_QUANTITY},
    [AFTER] = {.name = "after", .type = TMK_SQL_QUANTITY},
    [CHANGED_HOSTS] = {.name = "changed_hosts", .type = TMK_SQL_INT},
    [TESTED_HOSTS] = {.name = "tested_hosts", .type = TMK_SQL_INT},
    [NAMES] = {.name = "names", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT, .gain = 10},
    [AT] = {.name = "at", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 100},
    [WINDOW] = {.name = "window", .type = TMK_SQL_DURATION, .use = TMK_AS_ARGUMENT, .gain = 2},
    [HOSTS] = {.name = "hosts", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT, .gain = 2},
};

static void tell(GString *out, const tmk_difference *found)
{
    g_autofree char *before = tmk_readable_text(found->usual, found->metric.unit);
    g_autofree char *after = tmk_readable_text(found->value, found->metric.unit);
    if (found->count > 1) {
        g_string_append_printf(out, "On %zu of %zu hosts, ", found->count, found->others);
    } else {
        g_string_append_printf(out, "On %s, ", found->host);
    }
    if (found->metric.measure == TMK_MEASURE_FREQUENCY && found->usual * found->value == 0) {
        g_string_append_printf(out, "the span %s %s %s", found->metric.name,
                               found->usual == 0 ? "appeared, at" : "vanished, from",
                               found->usual == 0 ? after : before);
        return;
    }
    tmk_tell_subject(out, found);
    g_string_append_printf(out, " %s from %s to %s", found->value > found->usual ? "rose" : "fell",
                           before, after);
    if (found->usual != 0) {
        tmk_tell_change(g_string_append(out, " ("), tmk_difference_change(found));
        g_string_append_c(out, ')');
    }
}

static void set_own_columns(tmk_table_rows *rows, const tmk_difference *found)
{
    tmk_table_rows_text(rows, HOST, found->host);
    tmk_table_rows_text(rows, TILE, found->tile);
    tmk_table_rows_real(rows, BEFORE, found->usual);
    tmk_table_rows_real(rows, AFTER, found->value);
    tmk_table_rows_int(rows, CHANGED_HOSTS, (int64_t)found->count);
    tmk_table_rows_int(rows, TESTED_HOSTS, (int64_t)found->others);
}

static bool fill(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
{
    int64_t at = 0;
    int64_t window_ns = 0;
    if (!tmk_argument_require(arguments, AT, error) ||
        !tmk_argument_time(arguments, AT, &at, error) ||
        !tmk_argument_duration(arguments, WINDOW, &window_ns, error)) {
        return false;
    }
    g_autoptr(tmk_scope) scope = tmk_survey_scope(arguments, NAMES, HOSTS);
    g_autoptr(tmk_survey) survey = tmk_survey_changes(scope, at, window_ns, error);
    if (survey == NULL) {
        return false;
    }
    g_autofree char *nothing = g_strdup_printf(" among %zu series", survey->tested);
    tmk_survey_add_rows(rows, survey,
                        &(tmk_survey_wording){"change", nothing, tell, set_own_columns});
    return true;
}

const tmk_table tmk_table_changes = {.name = "changes",
                                     .example = "changes('*', ago('10m'), '5m', 'web-*')",
                                     TMK_ROWS_TABLE(columns, fill)};
