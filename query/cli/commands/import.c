/* telemark import: puts trace files on the timeline. */
#include "query/cli/command.h"

#include "base/log.h"
#include "query/cli/import/destination.h"
#include "query/cli/import/file.h"
#include "query/cli/import/report.h"
#include "query/cli/interrupt.h"
#include "query/cli/time_range.h"
#include "schema/limits.h"

#include <signal.h>

typedef struct {
    tmk_import_settings settings; /* Its host is "" if each file names its own. */
    tmk_output *output;           /* NULL if the results are for people. */
    GError *output_failure;       /* It stops the printing, but not the importing. */
    size_t imported, failed;
} import_session;

static void import_file(tmk_import_settings settings, tmk_destination destination,
                        tmk_import_report *report)
{
    tmk_import_progress progress = {.path = report->path};
    settings.destination = destination;
    settings.host = report->host;
    settings.watch = tmk_import_progress_show;
    settings.watch_data = &progress;
    g_autoptr(tmk_input) input = tmk_import_file_open(report->path, &report->failure);
    if (input != NULL) {
        tmk_import(input, &settings, &report->result, &report->failure);
    }
    tmk_import_progress_erase(&progress);
}

static void tell(import_session *session, const tmk_import_report *report)
{
    if (report->failure != NULL) {
        tmk_log_error("cannot import '%s': %s", report->path, report->failure->message);
    } else if (report->result.sink != NULL) {
        const GPtrArray *warnings = tmk_sink_get_totals(report->result.sink)->warnings;
        for (size_t i = 0; i < warnings->len; i++) {
            tmk_log_warn("%s: %s", report->path, (const char *)warnings->pdata[i]);
        }
    } else if (session->settings.has_start) {
        tmk_log_warn("%s: its times stay as they were first imported; to have it again at this "
                     "time, give another --host",
                     report->path);
    }
    if (session->output_failure == NULL && session->output != NULL) {
        tmk_import_report_add_row(report, session->output, &session->output_failure);
    } else if (session->output_failure == NULL) {
        tmk_import_report_print(report, &session->output_failure);
    }
}

static void import_files(import_session *session, tmk_destination destination,
                         const char *const *paths)
{
    tmk_interrupt_catch_all();
    for (; *paths != NULL && !tmk_interrupt_is_set(); paths++) {
        const char *given = session->settings.host;
        g_autofree char *host = *given != '\0' ? g_strdup(given) : tmk_import_file_host(*paths);
        tmk_import_report report = {.path = *paths, .host = host};
        import_file(session->settings, destination, &report);
        tell(session, &report);
        *(report.failure != NULL ? &session->failed : &session->imported) += 1;
        tmk_import_result_clear(&report.result);
        g_clear_error(&report.failure);
    }
    if (*paths != NULL) {
        tmk_log_error("interrupted: the files from '%s' on were not imported", *paths);
        session->failed++;
    }
}

static bool import_to_target(import_session *session, const tmk_options *options, GError **error)
{
    g_autoptr(tmk_target) target = tmk_target_open(options, error);
    if (target == NULL) {
        return false;
    }
    if (tmk_target_is_store(target)) {
        tmk_import_store *store = tmk_import_store_open(tmk_target_name(target), error);
        if (store == NULL) {
            return false;
        }
        import_files(session, (tmk_destination){tmk_import_store_publish, store},
                     tmk_options_arguments(options));
        tmk_import_store_close(store, session->imported > 0);
        return true;
    }
    tmk_import_collector collector;
    if (!tmk_import_collector_open(&collector, target, error)) {
        return false;
    }
    import_files(session, (tmk_destination){tmk_import_collector_publish, &collector},
                 tmk_options_arguments(options));
    return true;
}

static bool read_settings(const tmk_options *options, tmk_import_settings *settings, GError **error)
{
    settings->host = tmk_options_text(options, "host");
    if (strlen(settings->host) > TMK_MAX_NAME_BYTES || !g_utf8_validate(settings->host, -1, NULL)) {
        return tmk_fail_usage(error, "--host takes up to %d bytes of UTF-8", TMK_MAX_NAME_BYTES);
    }
    settings->has_start = *tmk_options_text(options, "at") != '\0';
    return tmk_time_at(options, 0, &settings->start_ns, error);
}

static int run(const tmk_options *options)
{
    tmk_format format = tmk_format_of(options);
    g_autoptr(tmk_output) output = format != TMK_FORMAT_TABLE ? tmk_output_new(format) : NULL;
    import_session session = {.output = output};
    g_autoptr(GError) error = NULL;
    if (read_settings(options, &session.settings, &error) &&
        import_to_target(&session, options, &error)) {
        error = session.output_failure;
        if (error == NULL && output != NULL) {
            tmk_output_finish(output, &error);
        }
    }
    int status = tmk_command_finish(options, error);
    return session.failed > 0 ? TMK_EXIT_FAILURE : status;
}

static const tmk_option import_options[] = {
    {.name = "host",
     .type = TMK_OPTION_TEXT,
     .placeholder = "NAME",
     .flag_only = true, /* TELEMARK_HOST names this machine, which the file need not be from. */
     .help = "The host to record it under, if not the file's name without its extension"},
    {.name = "at",
     .type = TMK_OPTION_TEXT,
     .placeholder = "TIME",
     .flag_only = true,
     .help = "Shift each file's times so that its earliest is this: now, 10m (ago), 14:03, or "
             "ISO 8601"},
    {0},
};

const tmk_command tmk_command_import = {
    .name = "import",
    .arguments = "FILE...",
    .summary = "Import traces: Chrome JSON, OTLP, Arm NN or Telemark's own",
    .description = "The format is recognised by content, plain or gzipped; - is standard input.\n"
                   "Each file goes in whole or not at all, and importing it again adds nothing.\n"
                   "With --store FILE it needs no collector, and creates the store if need be.",
    .options = import_options,
    .min_arguments = 1,
    .max_arguments = -1,
    .run = run,
};
