/* `outliers(names, since, until, hosts, group_by, within)`: what differs from its peers. */
#include "query/sql/survey_rows.h"

#include "base/readable.h"

enum {
    HOST = TMK_SURVEY_COLUMN_COUNT,
    TILE,
    VALUE,
    PEER_MEDIAN,
    PEER_MIN,
    PEER_MAX,
    PEERS,
    NAMES,
    SINCE,
    UNTIL,
    HOSTS,
    GROUP_BY,
    WITHIN
};

static const tmk_column columns[] = {
    TMK_SURVEY_COLUMNS,
    [HOST] = {.name = "host", .type = TMK_SQL_TEXT},
    [TILE] = {.name = "tile", .type = TMK_SQL_TEXT},
    [VALUE] = {.name = "value", .type = TMK_SQL_QUANTITY},
    [PEER_MEDIAN] = {.name = "peer_median", .type = TMK_SQL_QUANTITY},
    [PEER_MIN] = {.name = "peer_min", .type = TMK_SQL_QUANTITY},
    [PEER_MAX] = {.name = "peer_max", .type = TMK_SQL_QUANTITY},
    [PEERS] = {.name = "peers", .type = TMK_SQL_INT},
    [NAMES] = {.name = "names", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT, .gain = 10},
    [SINCE] = {.name = "since", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
    [UNTIL] = {.name = "until", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
    [HOSTS] = {.name = "hosts", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT, .gain = 2},
    [GROUP_BY] = {.name = "group_by", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT},
    [WITHIN] = {.name = "within", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT},
};

static void tell(GString *out, const tmk_difference *found)
{
    const char *unit = found->metric.unit;
    g_string_append_printf(out, "On %s, ", found->host);
    tmk_tell_subject(out, found);
    g_string_append(out, " is ");
    tmk_readable_quantity(out, found->value, unit);
    g_string_append_printf(out, "; its %zu peers have ", found->others);
    g_autofree char *low = tmk_readable_text(found->low, unit);
    g_autofree char *high = tmk_readable_text(found->high, unit);
    g_string_append(out, low);
    if (strcmp(low, high) != 0) {
        g_string_append_printf(out, " to %s", high);
    }
}

static void set_own_columns(tmk_table_rows *rows, const tmk_difference *found)
{
    tmk_table_rows_text(rows, HOST, found->host);
    tmk_table_rows_text(rows, TILE, found->tile);
    tmk_table_rows_real(rows, VALUE, found->value);
    tmk_table_rows_real(rows, PEER_MEDIAN, found->usual);
    tmk_table_rows_real(rows, PEER_MIN, found->low);
    tmk_table_rows_real(rows, PEER_MAX, found->high);
    tmk_table_rows_int(rows, PEERS, (int64_t)found->others);
}

static bool fill(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
{
    tmk_outliers_question question = {.within = tmk_argument_text(arguments, WITHIN)};
    int by_tile = 0;
    if (!tmk_argument_range(arguments, SINCE, UNTIL, &question.ts, error) ||
        !tmk_argument_choice(arguments, GROUP_BY, (const char *[]){"host", "tile", NULL}, &by_tile,
                             error)) {
        return false;
    }
    question.by_tile = by_tile;
    g_autoptr(tmk_scope) scope = tmk_survey_scope(arguments, NAMES, HOSTS);
    g_autoptr(tmk_survey) survey = tmk_survey_outliers(scope, &question, error);
    if (survey == NULL) {
        return false;
    }
    g_autofree char *nothing = survey->tested > 0
                                   ? g_strdup_printf(" among %zu series", survey->tested)
                                   : g_strdup(", but no series has 2 peers to be compared with");
    tmk_survey_add_rows(rows, survey,
                        &(tmk_survey_wording){"outlier", nothing, tell, set_own_columns});
    return true;
}

const tmk_table tmk_table_outliers = {.name = "outliers",
                                      .example = "outliers('disk.*', ago('1h'), now(), 'db-*')",
                                      TMK_ROWS_TABLE(columns, fill)};
