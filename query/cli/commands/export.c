/* telemark export: a stretch of the store as one trace file. */
#include "query/cli/command.h"

#include "base/clock.h"
#include "base/readable.h"
#include "query/cli/lookup.h"
#include "query/cli/output.h"
#include "query/cli/terminal.h"
#include "query/cli/trace_output.h"
#include "query/results/row.h"
#include "schema/bytes.h"

#define DEFAULT_WINDOW_NS (5 * TMK_MINUTE)

static const char summary_sql[] =
    "SELECT ?1 AS file, ?2 AS bytes, ?3 AS hosts, ?4 AS spans, ?5 AS events, ?6 AS flows, "
    "?7 AS sched, ?8 AS counters, ?9 AS samples";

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
        request->since = tmk_saturating_add(end, -DEFAULT_WINDOW_NS);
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
    tmk_time_range range;
    if (!tmk_trace_output_choose(path, request, error) ||
        !tmk_time_range_of(options, &range, error) || !tmk_lookup_host(target, host, error)) {
        return false;
    }
    request->since = range.since;
    request->until = range.until;
    request->host_glob = tmk_sql_glob(host).text;
    int64_t capture = tmk_options_int(options, "capture");
    return choose_counters(target, counters, request, error) &&
           (capture == 0 || tmk_trace_output_aim(target, capture, request, error)) &&
           (request->since != TMK_NO_SINCE || choose_start(target, request, error));
}

static bool report(const tmk_options *options, tmk_target *target, const tmk_export_result *result,
                   int64_t bytes, GError **error)
{
    return tmk_output_query(target,
                            TMK_SQL(summary_sql, tmk_sql_text(tmk_options_text(options, "output")),
                                    tmk_sql_int(bytes), tmk_sql_int(result->hosts),
                                    tmk_sql_int(result->spans), tmk_sql_int(result->events),
                                    tmk_sql_int(result->flows), tmk_sql_int(result->sched),
                                    tmk_sql_int(result->counters), tmk_sql_int(result->samples)),
                            tmk_format_of(options), NULL, error);
}

static bool export_trace(const tmk_options *options, tmk_target *target, GError **error)
{
    tmk_export_request request = {0};
    if (!read_request(options, target, &request, error)) {
        return false;
    }
    int64_t bytes;
    g_autoptr(tmk_export_result) result = tmk_trace_output_write(
        target, tmk_options_text(options, "output"), &request, &bytes, error);
    return result != NULL && report(options, target, result, bytes, error);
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
    {.name = "capture",
     .type = TMK_OPTION_NUMBER,
     .placeholder = "ID",
     .flag_only = true,
     .help = "Only the window and the hosts of that capture"},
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
