/* telemark path: the chain of work that decided when a span ended. */
#include "query/cli/command.h"

#include "query/cli/lookup.h"
#include "query/cli/output.h"
#include "query/cli/waterfall.h"
#include "schema/bytes.h"

#include <inttypes.h>

static const char steps_sql[] = "SELECT * FROM critical_path(?1, ?2)";

#define PARTS_SQL(columns) "SELECT " columns " FROM critical_path_stats(?1, ?2, ?3, ?4, ?5)"

static const char parts_for_people[] = PARTS_SQL("*, printf('%5.1f%%', 100 * share) AS percent");
static const char parts_for_programs[] = PARTS_SQL("*");

static size_t limit_of(const tmk_options *options)
{
    return (size_t)tmk_options_int(options, "limit");
}

static void cover(tmk_report *report, int64_t first_ts, int64_t last_ts)
{
    tmk_report_cover(report, (tmk_time_range){first_ts, tmk_saturating_add(last_ts, 1)}, NULL);
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t row = 0; row < tmk_report_rows(report); row++) {
        const char *host = tmk_report_text(report, row, "host");
        if (g_hash_table_add(named, (char *)host)) {
            tmk_report_add_host(report, host);
        }
    }
}

static void show_steps(const tmk_options *options, tmk_report *report)
{
    size_t last = tmk_report_rows(report) - 1;
    cover(report, tmk_report_int(report, 0, "ts"),
          tmk_saturating_add(tmk_report_int(report, last, "ts"),
                             tmk_report_int(report, last, "dur")));
    tmk_report_verdict(report, "%s", tmk_report_text(report, 0, "summary"));
    if (tmk_waterfall_draw(report, limit_of(options))) {
        tmk_report_paragraph(report, "", "%s", "");
        tmk_report_paragraph(report, "", "It has %zu steps; --limit 0 shows them all.", last + 1);
    }
}

/* `span` is from tmk_lookup_span_id. */
static bool follow_span(const tmk_options *options, tmk_report *report,
                        const Telemark__V1__Row *span, GError **error)
{
    int64_t id = tmk_row_int(span, 0);
    bool open = tmk_row_is_null(span, 2);
    bool upstream = tmk_options_bool(options, "upstream");
    if ((!open || tmk_report_shows_sql(report)) &&
        !tmk_report_query(report, TMK_SQL(steps_sql, tmk_sql_int(id), tmk_sql_int(upstream)),
                          error)) {
        return false;
    }
    if (tmk_report_rows(report) > 0) {
        show_steps(options, report);
        return true;
    }
    int64_t ts = tmk_row_int(span, 1);
    tmk_report_cover(report, (tmk_time_range){ts, open ? TMK_NO_UNTIL : tmk_saturating_add(ts, 1)},
                     NULL);
    tmk_report_add_host(report, tmk_row_text(span, 3));
    tmk_report_verdict(report, TMK_NOTHING_STANDS_OUT ": span %" PRId64 " %s.", id,
                       open ? "has not ended, so it has no critical path yet" : "took no time");
    return true;
}

static bool is_within_limit(const tmk_report *report G_GNUC_UNUSED, size_t row, void *limit)
{
    return *(size_t *)limit == 0 || row < *(size_t *)limit;
}

static void show_parts(const tmk_options *options, tmk_report *report)
{
    size_t limit = limit_of(options);
    size_t count = tmk_report_rows(report);
    cover(report, tmk_report_int(report, 0, "first_ts"), tmk_report_int(report, 0, "last_ts"));
    tmk_report_verdict(report, "%s", tmk_report_text(report, 0, "summary"));
    if (tmk_format_of(options) != TMK_FORMAT_TABLE) {
        return;
    }
    tmk_report_table(report,
                     "host, name, kind, total_ns AS total, percent AS share, paths, largest",
                     is_within_limit, &limit);
    tmk_report_paragraph(report, "", "%s", "");
    if (limit > 0 && count > limit) {
        tmk_report_paragraph(report, "", "These are the largest of %zu; --limit 0 shows them all.",
                             count);
    }
    tmk_report_paragraph(report, "", "The slowest instance: telemark path %" PRId64,
                         tmk_report_int(report, 0, "slowest_id"));
}

static bool follow_name(const tmk_options *options, tmk_report *report, tmk_time_range range,
                        GError **error)
{
    const char *name = tmk_options_arguments(options)[0];
    const char *host = tmk_options_text(options, "host");
    const char *sql =
        tmk_format_of(options) == TMK_FORMAT_TABLE ? parts_for_people : parts_for_programs;
    if (!tmk_report_query(report,
                          TMK_SQL(sql, tmk_sql_text(name), tmk_sql_bound(range.since),
                                  tmk_sql_bound(range.until), tmk_sql_glob(host),
                                  tmk_sql_int(tmk_options_bool(options, "upstream"))),
                          error)) {
        return false;
    }
    if (tmk_report_rows(report) > 0) {
        show_parts(options, report);
        return true;
    }
    tmk_report_cover(report, range, host);
    tmk_report_verdict(report, TMK_NOTHING_STANDS_OUT ": no span '%s' took any time.", name);
    return true;
}

static bool follow(const tmk_options *options, tmk_target *target, GError **error)
{
    tmk_time_range range;
    if (!tmk_time_range_of(options, &range, error) ||
        !tmk_lookup_host(target, tmk_options_text(options, "host"), error)) {
        return false;
    }
    g_autoptr(GPtrArray) spans =
        tmk_lookup_span_id(target, tmk_options_arguments(options)[0], error);
    if (spans == NULL) {
        return false;
    }
    g_autoptr(tmk_report) report = tmk_report_new(options, target);
    bool followed = spans->len > 0 ? follow_span(options, report, spans->pdata[0], error)
                                   : follow_name(options, report, range, error);
    return followed && tmk_report_print(report, error);
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, follow);
}

static const tmk_option path_options[] = {
    TMK_HOST_FILTER_OPTION,
    TMK_TIME_RANGE_OPTIONS,
    {.name = "upstream",
     .type = TMK_OPTION_BOOL,
     .initial = "true",
     .flag_only = true,
     .help = "Go back through what set the span off, before it began"},
    {.name = "limit",
     .type = TMK_OPTION_NUMBER,
     .placeholder = "N",
     .initial = "15",
     .flag_only = true,
     .help = "Show only the N longest steps; 0 for all"},
    TMK_REPORT_SQL_OPTION,
    {0},
};

const tmk_command tmk_command_path = {
    .name = "path",
    .arguments = "NAME|ID",
    .summary = "Show the work, across hosts, that decided when a span ended",
    .description =
        "For an id it draws that span's critical path. For a name or a glob it sums the\n"
        "paths of its instances, which --host, --since and --until choose. Examples:\n"
        "  telemark path step --since 10m\n"
        "  telemark path 4187632905514210873",
    .options = path_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
