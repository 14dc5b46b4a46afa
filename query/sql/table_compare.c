/* `compare(names, since, until, hosts, label, b_label, b_since, b_until)`: two sides, a and b. */
#include "query/sql/survey_rows.h"

#include "base/readable.h"

enum {
    A = TMK_SURVEY_COLUMN_COUNT,
    B,
    CHANGE_LOW,
    CHANGE_HIGH,
    A_HOSTS,
    B_HOSTS,
    NAMES,
    SINCE,
    UNTIL,
    HOSTS,
    LABEL,
    B_LABEL,
    B_SINCE,
    B_UNTIL
};

static const tmk_column columns[] = {
    TMK_SURVEY_COLUMNS,
    [A] = {.name = "a", .type = TMK_SQL_QUANTITY},
    [B] = {.name = "b", .type = TMK_SQL_QUANTITY},
    [CHANGE_LOW] = {.name = "change_low", .type = "REAL"},
    [CHANGE_HIGH] = {.name = "change_high", .type = "REAL"},
    [A_HOSTS] = {.name = "a_hosts", .type = TMK_SQL_INT},
    [B_HOSTS] = {.name = "b_hosts", .type = TMK_SQL_INT},
    [NAMES] = {.name = "names", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT, .gain = 10},
    [SINCE] = {.name = "since", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
    [UNTIL] = {.name = "until", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
    [HOSTS] = {.name = "hosts", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT, .gain = 2},
    [LABEL] = {.name = "label", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT, .gain = 2},
    [B_LABEL] = {.name = "b_label", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT, .gain = 2},
    [B_SINCE] = {.name = "b_since", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
    [B_UNTIL] = {.name = "b_until", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
};

static void tell(GString *out, const tmk_difference *found)
{
    size_t start = out->len;
    tmk_tell_subject(out, found);
    if (tmk_metric_is_of_spans(&found->metric)) {
        out->str[start] = g_ascii_toupper(out->str[start]);
    }
    tmk_readable_quantity(g_string_append(out, " goes from "), found->usual, found->metric.unit);
    tmk_readable_quantity(g_string_append(out, " to "), found->value, found->metric.unit);
    if (found->usual != 0) {
        tmk_tell_change(g_string_append(out, ": "), tmk_difference_change(found));
        tmk_tell_change(g_string_append(out, " ("), found->low);
        tmk_tell_change(g_string_append(out, " to "), found->high);
        g_string_append_printf(out, ", %.0f%% sure)", 100 * (1 - TMK_SURVEY_RISK));
    }
}

static void set_own_columns(tmk_table_rows *rows, const tmk_difference *found)
{
    tmk_table_rows_real(rows, A, found->usual);
    tmk_table_rows_real(rows, B, found->value);
    tmk_table_rows_real(rows, CHANGE_LOW, found->low);
    tmk_table_rows_real(rows, CHANGE_HIGH, found->high);
    tmk_table_rows_int(rows, A_HOSTS, (int64_t)found->others);
    tmk_table_rows_int(rows, B_HOSTS, (int64_t)found->count);
}

/* The second side is the first, but for what is given. */
static bool read_sides(const tmk_arguments *arguments, tmk_side *a, tmk_side *b, GError **error)
{
    if (!tmk_argument_range(arguments, SINCE, UNTIL, &a->ts, error) ||
        !tmk_argument_range(arguments, B_SINCE, B_UNTIL, &b->ts, error)) {
        return false;
    }
    a->label = tmk_argument_text(arguments, LABEL);
    b->label = tmk_argument_text(arguments, B_LABEL);
    b->label = b->label != NULL ? b->label : a->label;
    if (tmk_argument(arguments, B_SINCE) == NULL && tmk_argument(arguments, B_UNTIL) == NULL) {
        b->ts = a->ts;
    }
    return g_strcmp0(a->label, b->label) != 0 || a->ts.first != b->ts.first ||
           a->ts.last != b->ts.last ||
           tmk_argument_fail(arguments, error,
                             "the two sides are the same; give two labels or two ranges");
}

static bool fill(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
{
    tmk_side a;
    tmk_side b;
    if (!read_sides(arguments, &a, &b, error)) {
        return false;
    }
    g_autoptr(tmk_scope) scope = tmk_survey_scope(arguments, NAMES, HOSTS);
    g_autoptr(tmk_survey) survey = tmk_survey_compare(scope, a, b, error);
    if (survey == NULL) {
        return false;
    }
    g_autofree char *nothing =
        g_strdup_printf(" among %zu measure%s", survey->tested, survey->tested == 1 ? "" : "s");
    tmk_survey_add_rows(rows, survey,
                        &(tmk_survey_wording){"difference", nothing, tell, set_own_columns});
    return true;
}

const tmk_table tmk_table_compare = {
    .name = "compare",
    .example = "compare('*', ago('1h'), now(), '*', 'version=1', 'version=2')",
    TMK_ROWS_TABLE(columns, fill)};
