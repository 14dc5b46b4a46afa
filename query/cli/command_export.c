/* telemark export: a stretch of the store as one trace file. */
#include "query/cli/command.h"

#include "base/clock.h"
#include "base/readable.h"
#include "query/cli/interrupt.h"
#include "query/cli/lookup.h"
#include "query/cli/output.h"
#include "query/cli/row.h"
#include "query/cli/terminal.h"
#include "query/formats/export.h"
#include "query/formats/export_file.h"

#include <signal.h>

#define DEFAULT_WINDOW_NS (5 * TMK_MINUTE)

static const char summary_sql[] =
    "SELECT ?1 AS file, ?2 AS bytes, ?3 AS hosts, ?4 AS spans, ?5 AS events, ?6 AS flows, "
    "?7 AS sched, ?8 AS counters, ?9 AS samples";

static bool query_target(void *target, const Telemark__V1__SqlRequest *request,
                         tmk_result_sink sink, void *data, GError **error)
{
    tmk_sql sql = {.text = request->sql};
    for (size_t i = 0; i < request->n_parameters; i++) {
        sql.parameters[i] = *request->parameters[i];
    }
    return tmk_target_query(target, &sql, sink, data, error);
}

/* Agents record without end, so for them it is their last minutes. Imports are taken whole. */
static bool choose_start(tmk_target *target, tmk_export_request *request, GError **error)
{
    g_autoptr(GPtrArray) rows =
        tmk_target_rows(target,
                        TMK_SQL("SELECT max(last_seen) FROM hosts WHERE host GLOB ?1",
                                tmk_sql_text(request->host_glob)),
                        error);
    if (rows != NULL && !tmk_row_is_null(rows->pdata[0], 0)) {
        int64_t end = MIN(tmk_row_int(rows->pdata[0], 0), request->until);
        request->since = tmk_time_add(end, -DEFAULT_WINDOW_NS);
        g_autoptr(GString) when = g_string_new(NULL);
        tmk_readable_date(when, request->since, "%F %T");
        tmk_hint("Exporting the last five minutes, from %s. --since chooses another start.",
                 when->str);
    }
    return rows != NULL;
}

static bool choose_counters(tmk_target *target, const char *typed, tmk_export_request *request,
                            GError **error)
{
    if (g_ascii_strcasecmp(typed, "none") == 0) {
        return true;
    }
    g_autofree char *glob = tmk_lookup_counter_glob(target, typed, error);
    request->counter_glob = glob != NULL ? tmk_sql_glob(glob).text : NULL;
    return glob != NULL;
}

static bool read_request(const tmk_options *options, tmk_target *target,
                         tmk_export_request *request, GError **error)
{
    const char *path = tmk_options_text(options, "output");
    const char *host = tmk_options_text(options, "host");
    const char *counters = tmk_options_text(options, "counters");
    if (*path == '\0') {
        return tmk_fail_usage(error, "name the file to write, as in -o trace.pftrace");
    }
    if (!g_utf8_validate(host, -1, NULL) || !g_utf8_validate(counters, -1, NULL)) {
        return tmk_fail_usage(error, "--host and --counters must be UTF-8");
    }
    g_autoptr(GError) cause = NULL;
    request->format = tmk_export_format_for(path, &cause);
    if (request->format == NULL) {
        return tmk_fail_usage(error, "%s", cause->message);
    }
    tmk_time_range range;
    if (!tmk_time_range_of(options, &range, error) || !tmk_lookup_host(target, host, error)) {
        return false;
    }
    request->since = range.since;
    request->until = range.until;
    request->host_glob = tmk_sql_glob(host).text;
    return choose_counters(target, counters, request, error) &&
           (range.since != TMK_NO_SINCE || choose_start(target, request, error));
}

static bool report(const tmk_options *options, tmk_target *target, const tmk_export_result *result,
                   int64_t bytes, GError **error)
{
    for (size_t i = 0; i < result->notes->len; i++) {
        tmk_hint("Note: %s.", (const char *)result->notes->pdata[i]);
    }
    return tmk_output_query(target,
                            TMK_SQL(summary_sql, tmk_sql_text(tmk_options_text(options, "output")),
                                    tmk_sql_int(bytes), tmk_sql_int(result->hosts),
                                    tmk_sql_int(result->spans), tmk_sql_int(result->events),
                                    tmk_sql_int(result->flows), tmk_sql_int(result->sched),
                                    tmk_sql_int(result->counters), tmk_sql_int(result->samples)),
                            tmk_format_of(options), NULL, error);
}

/* So that the unfinished file is removed. */
static void outlive_signals(void)
{
    tmk_interrupt_catch(SIGINT);
    tmk_interrupt_catch(SIGTERM);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) { /* Under nohup it stays ignored. */
        tmk_interrupt_catch(SIGHUP);
    }
    signal(SIGXFSZ, SIG_IGN);
}

static bool export_trace(const tmk_options *options, tmk_target *target, GError **error)
{
    tmk_export_request request = {
        .query = query_target, .source = target, .write = tmk_export_file_write};
    if (!read_request(options, target, &request, error)) {
        return false;
    }
    outlive_signals();
    g_autoptr(tmk_export_file) file =
        tmk_export_file_open(tmk_options_text(options, "output"), error);
    request.destination = file;
    g_autoptr(tmk_export_result) result = file != NULL ? tmk_export(&request, error) : NULL;
    if (result == NULL) {
        return false;
    }
    if (result->hosts == 0) {
        return tmk_fail(error, TMK_NOT_FOUND,
                        "those hosts have nothing in that time, so no file was written; "
                        "`telemark status` shows what is stored");
    }
    int64_t bytes;
    return tmk_export_file_commit(file, &bytes, error) &&
           report(options, target, result, bytes, error);
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, export_trace);
}

static const tmk_option export_options[] = {
    {.name = "output",
     .type = TMK_OPTION_TEXT,
     .letter = 'o',
     .placeholder = "FILE",
     .flag_only = true,
     .help = "The file to write: .pftrace, .perfetto-trace or .pb for Perfetto; .json or .json.gz "
             "for Chrome's JSON"},
    TMK_HOST_FILTER_OPTION,
    {.name = "counters",
     .type = TMK_OPTION_GLOB,
     .initial = "*",
     .flag_only = true,
     .help = "Only the counters that match, or `none`"},
    TMK_TIME_RANGE_OPTIONS,
    {0},
};

const tmk_command tmk_command_export = {
    .name = "export",
    .summary = "Write spans, flows, the schedule and counters as one trace",
    .description = "With no --since it takes the agents' last five minutes, or all of imported\n"
                   "traces. Open the file at https://ui.perfetto.dev. Examples:\n"
                   "  telemark export --since 30s -o now.pftrace\n"
                   "  telemark export --host 'db-*' --counters cpu -o db.json.gz",
    .options = export_options,
    .run = run,
};
