/* telemark outliers: the hosts or tiles that differ from their peers. */
#include "query/cli/command.h"

#include "query/cli/lookup.h"
#include "query/cli/survey_report.h"

static bool find_outliers(const tmk_options *options, tmk_target *target, GError **error)
{
    const char *host = tmk_options_text(options, "host");
    const char *within = tmk_options_text(options, "within");
    tmk_time_range range;
    if (!tmk_time_range_of(options, &range, error) || !tmk_lookup_host(target, host, error)) {
        return false;
    }
    g_autoptr(tmk_report) report = tmk_report_new(options, target);
    tmk_report_cover(report, range, host);
    if (!tmk_report_query(report,
                          TMK_SQL("SELECT * FROM outliers(?1, ?2, ?3, ?4, ?5, ?6)",
                                  tmk_sql_text(tmk_options_arguments(options)[0]),
                                  tmk_sql_bound(range.since), tmk_sql_bound(range.until),
                                  tmk_sql_glob(host),
                                  tmk_sql_text(tmk_options_text(options, "group-by")),
                                  tmk_sql_text(*within != '\0' ? within : NULL)),
                          error)) {
        return false;
    }
    tmk_survey_report(report, options);
    return tmk_report_print(report, error);
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, find_outliers);
}

static const char *const groupings[] = {"host", "tile", NULL};

static const tmk_option outliers_options[] = {
    TMK_HOST_FILTER_OPTION,
    TMK_TIME_RANGE_OPTIONS,
    {.name = "group-by",
     .type = TMK_OPTION_ENUM,
     .initial = "host",
     .choices = groupings,
     .flag_only = true,
     .help = "Compare whole hosts, or their CPUs, disks and other tiles"},
    {.name = "within",
     .type = TMK_OPTION_TEXT,
     .placeholder = "LABEL",
     .flag_only = true,
     .help = "Peers are the hosts with the same value of this label, and not the same hardware"},
    TMK_SURVEY_OPTIONS,
    {0},
};

const tmk_command tmk_command_outliers = {
    .name = "outliers",
    .arguments = "[GLOB]",
    .summary = "List the hosts or tiles that differ from their peers",
    .description =
        "It looks at the counters and the spans' durations whose names match, or at all\n"
        "of them, over the last 10 minutes of data unless a range is given. Examples:\n"
        "  telemark outliers --within role\n"
        "  telemark outliers 'disk.*' --group-by tile --host 'db-*' --since 1h",
    .options = outliers_options,
    .max_arguments = 1,
    .run = run,
};
