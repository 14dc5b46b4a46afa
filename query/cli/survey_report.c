#include "query/cli/survey_report.h"

#include "base/readable.h"
#include "schema/bytes.h"

#include <inttypes.h>

enum {
    MOST_SHOWN = 15
};

static void take_verdict(tmk_report *report, size_t row, const char *hosts, GString *covered)
{
    tmk_report_verdict(report, "%s", tmk_report_text(report, row, "summary"));
    if (tmk_report_is_null(report, row, "ts")) {
        return;
    }
    int64_t since = tmk_report_int(report, row, "ts");
    int64_t until = tmk_saturating_add(since, tmk_report_int(report, row, "dur"));
    tmk_report_cover(report, (tmk_time_range){since, until}, hosts);
    tmk_readable_date(g_string_append(covered, "From "), since, "%F %T");
    tmk_readable_date(g_string_append(covered, " to "), until, "%F %T");
}

static void show_finding(tmk_report *report, size_t row, bool all)
{
    const char *kind = tmk_report_text(report, row, "kind");
    g_autofree char *lead =
        g_str_equal(kind, "related") || g_str_equal(kind, "same")
            ? g_strdup_printf("  %c ", g_str_equal(kind, "same") ? '=' : '-')
            : g_strdup_printf("%2" PRId64 ". ", tmk_report_int(report, row, "rank"));
    tmk_report_paragraph(report, lead, "%s.", tmk_report_text(report, row, "summary"));
    if (!all && !tmk_report_is_null(report, row, "related")) {
        tmk_report_paragraph(report, "    ", "With it: %s.",
                             tmk_report_text(report, row, "related"));
    }
}

void tmk_survey_report(tmk_report *report, const tmk_options *options)
{
    bool all = tmk_options_bool(options, "all");
    g_autoptr(GString) covered = g_string_new(NULL);
    for (size_t row = 0; row < tmk_report_rows(report);) {
        const char *kind = tmk_report_text(report, row, "kind");
        if (g_str_equal(kind, "verdict")) {
            take_verdict(report, row, tmk_options_text(options, "host"), covered);
        } else if (g_str_equal(kind, "note")) {
            tmk_report_note(report, "%s", tmk_report_text(report, row, "summary"));
        } else if (all || !(g_str_equal(kind, "related") || g_str_equal(kind, "same"))) {
            row++;
            continue;
        }
        tmk_report_drop_row(report, row);
    }
    size_t rows = tmk_report_rows(report);
    size_t shown = all ? rows : MIN(rows, MOST_SHOWN);
    if (covered->len > 0) {
        tmk_report_paragraph(report, "", "%s", "");
        tmk_report_paragraph(report, "", "%s%c", covered->str, rows > 0 ? ':' : '.');
    }
    for (size_t row = 0; row < shown; row++) {
        show_finding(report, row, all);
    }
    if (shown < rows) {
        tmk_report_paragraph(report, "    ", "--all lists %zu more.", rows - shown);
    }
}
