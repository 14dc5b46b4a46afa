/* telemark why: what makes a span's slow instances slower than its typical ones. */
#include "query/cli/command.h"

#include "base/readable.h"
#include "query/cli/lookup.h"
#include "query/cli/report.h"
#include "schema/bytes.h"

#include <inttypes.h>

static void show_cause(tmk_report *report, size_t row)
{
    g_autofree char *lead = g_strdup_printf("%" PRId64 ". ", tmk_report_int(report, row, "rank"));
    g_autofree char *extra = tmk_readable_text(tmk_report_real(report, row, "extra_ns"), "ns");
    tmk_report_paragraph(report, "", "%s", "");
    tmk_report_paragraph(report, lead, "%s: %.0f%% of the extra time, or %s.",
                         tmk_report_text(report, row, "summary"),
                         100 * tmk_report_real(report, row, "share"), extra);
    g_auto(GStrv) evidence = g_strsplit(tmk_report_text(report, row, "evidence"), "\n", -1);
    for (char **sentence = evidence; *sentence != NULL; sentence++) {
        tmk_report_paragraph(report, "   - ", "%s", *sentence);
    }
    if (!tmk_report_is_null(report, row, "example_id")) {
        tmk_report_paragraph(report, "   - ", "See the worst: telemark path %" PRId64,
                             tmk_report_int(report, row, "example_id"));
    }
}

static void take_verdict(tmk_report *report, size_t row)
{
    tmk_report_verdict(report, "%s", tmk_report_text(report, row, "summary"));
    if (!tmk_report_is_null(report, row, "ts")) {
        int64_t ts = tmk_report_int(report, row, "ts");
        int64_t end =
            tmk_saturating_add(tmk_saturating_add(ts, tmk_report_int(report, row, "dur")), 1);
        tmk_report_cover(report, (tmk_time_range){ts, end},
                         tmk_report_text(report, row, "path_hosts"));
    }
}

static void show_rows(tmk_report *report)
{
    for (size_t row = 0; row < tmk_report_rows(report);) {
        const char *kind = tmk_report_text(report, row, "kind");
        if (g_str_equal(kind, "cause")) {
            show_cause(report, row++);
            continue;
        }
        if (g_str_equal(kind, "verdict")) {
            take_verdict(report, row);
        } else {
            tmk_report_note(report, "%s", tmk_report_text(report, row, "summary"));
        }
        tmk_report_drop_row(report, row);
    }
}

static bool ask_why(const tmk_options *options, tmk_target *target, GError **error)
{
    const char *typed = tmk_options_arguments(options)[0];
    const char *host = tmk_options_text(options, "host");
    int64_t slower_than = tmk_options_int(options, "slower-than");
    tmk_time_range range;
    if (!tmk_time_range_of(options, &range, error) || !tmk_lookup_host(target, host, error)) {
        return false;
    }
    g_autoptr(GPtrArray) spans = tmk_lookup_span_id(target, typed, error);
    if (spans == NULL) {
        return false;
    }
    Telemark__V1__Value what =
        spans->len > 0 ? tmk_sql_int(tmk_row_int(spans->pdata[0], 0)) : tmk_sql_text(typed);
    g_autoptr(tmk_report) report = tmk_report_new(options, target);
    tmk_report_cover(report, range, host);
    if (!tmk_report_query(report,
                          TMK_SQL("SELECT * FROM why(?1, ?2, ?3, ?4, ?5)", what,
                                  tmk_sql_bound(range.since), tmk_sql_bound(range.until),
                                  tmk_sql_glob(host),
                                  slower_than > 0 ? tmk_sql_int(slower_than) : tmk_sql_text(NULL)),
                          error)) {
        return false;
    }
    show_rows(report);
    return tmk_report_print(report, error);
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, ask_why);
}

static const tmk_option why_options[] = {
    TMK_HOST_FILTER_OPTION,
    TMK_TIME_RANGE_OPTIONS,
    {.name = "slower-than",
     .type = TMK_OPTION_DURATION,
     .initial = "0",
     .flag_only = true,
     .help = "Explain the spans that took longer than this, however little they matter. With 0, "
             "the durations themselves say what is slow"},
    TMK_REPORT_SQL_OPTION,
    {0},
};

const tmk_command tmk_command_why = {
    .name = "why",
    .arguments = "NAME|ID",
    .summary = "Say why some spans of a name are slow, and on which host",
    .description =
        "It compares the slow spans with the typical ones, follows them across hosts, and\n"
        "ranks the causes of the extra time. Given an id, it explains that one span.\n"
        "--host chooses the spans to explain; their causes may lie on any host. Examples:\n"
        "  telemark why checkout --since 10m\n"
        "  telemark why 'step *' --host 'gpu-*' --slower-than 2s",
    .options = why_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
