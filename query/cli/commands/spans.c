/* telemark spans: where the time went, by the spans' names. */
#include "query/cli/command.h"

#include "query/cli/lookup.h"
#include "query/cli/output.h"
#include "query/cli/terminal.h"

#define SPANS_SQL(columns)                                                                         \
    "SELECT category, name, count, open, " columns " FROM span_stats(?1, ?2, ?3) "                 \
    "WHERE name GLOB ?4 AND category GLOB ?6 "                                                     \
    "ORDER BY total_ns DESC, open DESC, name, category LIMIT ?5"

static const char for_people[] =
    SPANS_SQL("total_ns AS total, self_ns AS self, p50_ns AS p50, p90_ns AS p90, p99_ns AS p99, "
              "max_ns AS max");

static const char for_programs[] = SPANS_SQL("total_ns, self_ns, p50_ns, p90_ns, p99_ns, max_ns");

static bool list_spans(const tmk_options *options, tmk_target *target, GError **error)
{
    const char *typed = tmk_options_arguments(options)[0];
    const char *host = tmk_options_text(options, "host");
    const char *category = tmk_options_text(options, "category");
    int64_t limit = tmk_options_int(options, "limit");
    tmk_format format = tmk_format_of(options);
    tmk_time_range range;
    size_t rows = 0;
    if (!tmk_time_range_of(options, &range, error) || !tmk_lookup_host(target, host, error) ||
        !tmk_output_query(target,
                          TMK_SQL(format == TMK_FORMAT_TABLE ? for_people : for_programs,
                                  tmk_sql_int(range.since), tmk_sql_int(range.until),
                                  tmk_sql_glob(host), tmk_sql_glob(typed != NULL ? typed : "*"),
                                  tmk_sql_int(limit > 0 ? limit : -1), tmk_sql_glob(category)),
                          format, &rows, error)) {
        return false;
    }
    if (rows == 0 && !g_str_equal(category, "*")) {
        tmk_hint("No such span has a category that matches '%s'. `telemark spans` lists them.",
                 category);
    } else if (rows == 0 && typed != NULL) {
        tmk_hint("No span's name matches '%s' in that time. `telemark spans` lists the names.",
                 typed);
    } else if (rows == 0) {
        tmk_hint("No span starts in that time. Programs record them with libtelemark, and "
                 "`telemark import` reads them from traces.");
    }
    return true;
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, list_spans);
}

static const tmk_option spans_options[] = {
    TMK_HOST_FILTER_OPTION,
    TMK_TIME_RANGE_OPTIONS,
    {.name = "category",
     .type = TMK_OPTION_GLOB,
     .placeholder = "GLOB",
     .initial = "*",
     .flag_only = true,
     .help = "Only the spans of these categories"},
    {.name = "limit",
     .type = TMK_OPTION_NUMBER,
     .placeholder = "N",
     .flag_only = true,
     .help = "Show only the N with the largest totals; 0 for all"},
    {0},
};

const tmk_command tmk_command_spans = {
    .name = "spans",
    .arguments = "[GLOB]",
    .summary = "List span names with their count, total, self time and percentiles",
    .description = "It covers the spans that start in the range, or all of them. Self time leaves\n"
                   "out a span's children on its thread. Open spans are only counted. Examples:\n"
                   "  telemark spans --since 5m --limit 20\n"
                   "  telemark spans 'commit*' --host 'db-*'",
    .options = spans_options,
    .max_arguments = 1,
    .run = run,
};
