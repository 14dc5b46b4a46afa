/* What every answering command prints: a verdict, its evidence, and notes on what it cannot know.
 *
 *     g_autoptr(tmk_report) report = tmk_report_new(options, target);
 *     tmk_report_cover(report, range, host_glob);
 *     if (!tmk_report_query(report, TMK_SQL("SELECT * FROM f(?1)", tmk_sql_text(name)), error)) {
 *         return false;
 *     }
 *     if (tmk_report_rows(report) > 0) {
 *         tmk_report_verdict(report, "%s", tmk_report_text(report, 0, "summary"));
 *         tmk_report_table(report, "host, extra_ns AS extra", NULL, NULL);
 *     }
 *     return tmk_report_print(report, error);
 *
 * A table is the verdict, the evidence and the notes. JSON is one object with `verdict`, `since`,
 * `until`, `rows` and `notes`. CSV is the rows, with the verdict and the notes on stderr. Both have
 * all the query's rows and columns, and nothing that was drawn.
 *
 * With --sql the query is printed and not run: the report has no rows, and prints nothing else.
 * Foreign text may be passed as it is, except into tmk_report_drawing. */
#pragma once

#include "query/cli/target.h"
#include "query/cli/time_range.h"
#include "query/results/row.h"

/* A row for the command's option table. */
#define TMK_REPORT_SQL_OPTION                                                                      \
    {                                                                                              \
        .name = "sql", .type = TMK_OPTION_BOOL, .flag_only = true,                                 \
        .help = "Print the SQL that gives this answer, and do not run it"                          \
    }

/* How a verdict starts when there is nothing to report; and the whole of one that is never set. */
#define TMK_NOTHING_STANDS_OUT "Nothing stands out"

typedef struct tmk_report tmk_report;

/* Borrows both. */
tmk_report *tmk_report_new(const tmk_options *options, tmk_target *target);
void tmk_report_free(tmk_report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_report, tmk_report_free)

/* Whether --sql was given. */
bool tmk_report_shows_sql(const tmk_report *report);

/* The time and the hosts (a glob, or NULL for all) whose gaps and clock error go in the notes. It
 * may be called again once the rows say better. Until it is called the report covers everything. */
void tmk_report_cover(tmk_report *report, tmk_time_range range, const char *hosts);

/* Names a host that the answer touches. If any is named, those stand in for the glob. */
void tmk_report_add_host(tmk_report *report, const char *host);

/* Runs the query and keeps its rows, in place of any before. Name its parameters ?1, ?2, ... */
bool tmk_report_query(tmk_report *report, const tmk_sql *sql, GError **error);

/* The result, by the names of its columns, which must exist. Values read as in row.h. */
size_t tmk_report_rows(const tmk_report *report);
bool tmk_report_is_null(const tmk_report *report, size_t row, const char *column);
int64_t tmk_report_int(const tmk_report *report, size_t row, const char *column);
double tmk_report_real(const tmk_report *report, size_t row, const char *column);
const char *tmk_report_text(const tmk_report *report, size_t row, const char *column);

/* Leaves a row out of the result, as one that held the verdict or a note. Later rows move up. */
void tmk_report_drop_row(tmk_report *report, size_t row);

/* One line, unless a terminal is too narrow for it. */
void tmk_report_verdict(tmk_report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Evidence, which is shown in the order of these calls. */

/* A table, after a blank line, of some columns ("host, extra_ns AS extra") of the rows that `shows`
 * accepts, or of all if that is NULL. A column keeps its meaning under another title, and a
 * quantity its row's unit. With no rows it adds nothing. */
typedef bool (*tmk_report_filter)(const tmk_report *report, size_t row, void *data);
void tmk_report_table(tmk_report *report, const char *columns, tmk_report_filter shows, void *data);

/* Text wrapped to the terminal's width. It starts with `lead`, such as "" or "  1. ", and later
 * lines are indented as far. An empty text with no lead is a blank line. */
void tmk_report_paragraph(tmk_report *report, const char *lead, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* To append whole lines to, which the caller makes safe with tmk_terminal_escape. */
GString *tmk_report_drawing(tmk_report *report);

/* A sentence for the notes, before those on gaps and clocks. */
void tmk_report_note(tmk_report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Asks `caveats` for its notes, and writes everything. */
bool tmk_report_print(tmk_report *report, GError **error);
