#include "query/cli/import/report.h"

#include "base/clock.h"
#include "base/readable.h"
#include "query/cli/interrupt.h"
#include "query/cli/terminal.h"

#include <unistd.h>

#define REDRAW_NS (100 * TMK_MS)
#define ERASE_TO_END "\033[K"

enum {
    SHOWN_NAME_CHARACTERS = 24, /* So that the line does not wrap. */
    SAMPLES = TMK_TIMELINE_TABLES,
    GAPS
};

static const struct {
    int what; /* A tmk_timeline_table, SAMPLES or GAPS. */
    const char *column, *one, *many;
} counts[] = {
    {TMK_SPANS, "spans", "span", "spans"},
    {TMK_EVENTS, "events", "event", "events"},
    {SAMPLES, "samples", "sample", "samples"},
    {TMK_ENTITIES, "entities", "entity", "entities"},
    {TMK_LINKS, "links", "link", "links"},
    {TMK_FLOWS, "flows", "flow point", "flow points"},
    {TMK_SCHED, "sched", "turn on a CPU", "turns on a CPU"},
    {GAPS, "gaps", "gap", "gaps"},
};

bool tmk_import_progress_show(const char *stage, double share, void *progress, GError **error)
{
    tmk_import_progress *self = progress;
    int64_t now_ns = tmk_clock_boot_ns();
    if (now_ns - self->drawn_ns >= REDRAW_NS && isatty(STDERR_FILENO)) {
        g_autofree char *name = g_path_get_basename(self->path);
        g_autofree char *safe = tmk_terminal_escape(name, -1);
        g_autofree char *shown =
            g_utf8_substring(safe, 0, MIN(g_utf8_strlen(safe, -1), SHOWN_NAME_CHARACTERS));
        /* The cursor goes back to the start, so that a warning overwrites the line. */
        fprintf(stderr, "%s: %s, %d%%" ERASE_TO_END "\r", shown, stage, (int)(share * 100));
        self->drawn_ns = now_ns;
        self->is_drawn = true;
    }
    return tmk_interrupt_check(error);
}

void tmk_import_progress_erase(tmk_import_progress *progress)
{
    if (progress->is_drawn) {
        fputs(ERASE_TO_END, stderr);
        progress->is_drawn = false;
    }
}

static const tmk_sink_totals *totals_of(const tmk_import_report *report)
{
    static const tmk_sink_totals nothing;
    return report->result.sink != NULL ? tmk_sink_get_totals(report->result.sink) : &nothing;
}

static int64_t count_of(const tmk_sink_totals *totals, int what)
{
    if (what == GAPS) {
        return totals->gaps != NULL ? totals->gaps->len : 0;
    }
    return (int64_t)(what == SAMPLES ? totals->samples : totals->rows[what]);
}

static void append_totals(GString *out, const tmk_sink_totals *totals)
{
    const char *separator = ": ";
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        int64_t count = count_of(totals, counts[i].what);
        if (count > 0 || counts[i].what == TMK_SPANS) {
            g_string_append(out, separator);
            tmk_readable_integer(out, count, "");
            g_string_append_printf(out, " %s", count == 1 ? counts[i].one : counts[i].many);
            separator = ", ";
        }
    }
    if (totals->has_times) {
        tmk_readable_time(g_string_append(out, ", from "), totals->earliest);
        tmk_readable_time(g_string_append(out, " to "), totals->latest);
    }
}

bool tmk_import_report_print(const tmk_import_report *report, GError **error)
{
    if (report->failure != NULL) {
        return true;
    }
    bool is_new = report->result.sink != NULL;
    g_autofree char *path = tmk_terminal_escape(report->path, -1);
    g_autofree char *host = tmk_terminal_escape(report->host, -1);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s (%s) %s as host %s", path, report->result.format->name,
                    is_new ? "imported" : "was already imported", host);
    if (is_new) {
        append_totals(line, totals_of(report));
    } else {
        g_string_append(line, ": nothing was added");
    }
    return tmk_stdout_write(g_string_append_c(line, '\n'), error);
}

enum {
    COLUMNS = G_N_ELEMENTS(counts) + 7
};

typedef struct {
    size_t count;
    tmk_output_column columns[COLUMNS];
    Telemark__V1__Value values[COLUMNS];
} result_row;

static void add_cell(result_row *row, const char *name, Telemark__V1__Value value)
{
    row->columns[row->count].name = name;
    row->values[row->count++] = value;
}

bool tmk_import_report_add_row(const tmk_import_report *report, tmk_output *output, GError **error)
{
    const tmk_import_result *result = &report->result;
    const tmk_sink_totals *totals = totals_of(report);
    const Telemark__V1__Value null = tmk_sql_text(NULL);
    result_row cells = {0};
    add_cell(&cells, "file", tmk_sql_text(report->path));
    add_cell(&cells, "result",
             tmk_sql_text(report->failure != NULL ? "failed"
                          : result->sink != NULL  ? "imported"
                                                  : "already_imported"));
    add_cell(&cells, "format", result->format != NULL ? tmk_sql_text(result->format->name) : null);
    add_cell(&cells, "host", tmk_sql_text(report->host));
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        add_cell(&cells, counts[i].column, tmk_sql_int(count_of(totals, counts[i].what)));
    }
    add_cell(&cells, "first_ts", totals->has_times ? tmk_sql_int(totals->earliest) : null);
    add_cell(&cells, "last_ts", totals->has_times ? tmk_sql_int(totals->latest) : null);
    add_cell(&cells, "error",
             report->failure != NULL ? tmk_sql_text(report->failure->message) : null);

    tmk_output_set_columns(output, cells.columns, cells.count);
    return tmk_output_add_values(output, cells.values, error) && tmk_output_flush(output, error);
}
