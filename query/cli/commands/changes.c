/* telemark changes: the counters and spans that changed most at a time. */
#include "query/cli/command.h"

#include "query/cli/lookup.h"
#include "query/cli/marks.h"
#include "query/cli/survey_report.h"

static bool find_changes(const tmk_options *options, tmk_target *target, GError **error)
{
    const char *host = tmk_options_text(options, "host");
    int64_t window_ns = tmk_options_int(options, "window");
    g_autoptr(tmk_report) report = tmk_report_new(options, target);
    int64_t at;
    if (!tmk_lookup_host(target, host, error) ||
        !tmk_marks_find(target, report, tmk_options_text(options, "at"), TMK_NO_SINCE, &at,
                        error) ||
        !tmk_report_query(report,
                          TMK_SQL("SELECT * FROM changes(?1, ?2, ?3, ?4)",
                                  tmk_sql_text(tmk_options_arguments(options)[0]), tmk_sql_int(at),
                                  window_ns > 0 ? tmk_sql_int(window_ns) : tmk_sql_text(NULL),
                                  tmk_sql_glob(host)),
                          error)) {
        return false;
    }
    tmk_survey_report(report, options);
    return tmk_report_print(report, error);
}

static int run(const tmk_options *options)
{
    if (*tmk_options_text(options, "at") == '\0') {
        return tmk_usage_error(options, "say when, with --at and a time or a mark's text");
    }
    return tmk_command_run_on_target(options, find_changes);
}

static const tmk_option changes_options[] = {
    {.name = "at",
     .type = TMK_OPTION_TEXT,
     .placeholder = "TIME|MARK",
     .flag_only = true,
     .help = "When: 10m (ago), 14:03, ISO 8601, or the text of a mark"},
    {.name = "window",
     .type = TMK_OPTION_DURATION,
     .initial = "0",
     .flag_only = true,
     .help =
         "How long before and after to compare. With 0 it is 5 minutes, or what suits the data"},
    TMK_HOST_FILTER_OPTION,
    TMK_SURVEY_OPTIONS,
    {0},
};

const tmk_command tmk_command_changes = {
    .name = "changes",
    .arguments = "--at TIME|MARK [GLOB]",
    .summary = "List the counters and spans that changed most, before against after",
    .description = "A change is a step to a new level that lasts for most of the window, and that\n"
                   "the series' own noise, trends and cycles do not explain. Examples:\n"
                   "  telemark changes --at 'deploy 4.2'\n"
                   "  telemark changes 'net.*' --at 14:03 --window 1m --host 'web-*'",
    .options = changes_options,
    .max_arguments = 1,
    .run = run,
};
