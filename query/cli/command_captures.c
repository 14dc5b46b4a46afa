/* telemark captures: the captures that are kept, how each host fared in one, and deleting one. */
#include "query/cli/command.h"

#include "base/clock.h"
#include "base/values.h"
#include "query/cli/output.h"
#include "query/cli/row.h"
#include "query/cli/terminal.h"
#include "telemark/v1/admin.pb-c.h"

static const char for_people[] = "SELECT id, ts, dur, saved || '/' || hosts AS saved, fired_by, "
                                 "ifnull(detail, 'manual') AS cause FROM captures ORDER BY id";

static const char for_programs[] = "SELECT * FROM captures ORDER BY id";

static const char hosts_sql[] = "SELECT host, outcome, held, rows, frames, delay, reason "
                                "FROM capture_hosts WHERE capture = ?1 ORDER BY host";

static bool list(const tmk_options *options, tmk_target *target, GError **error)
{
    tmk_format format = tmk_format_of(options);
    size_t count = 0;
    if (!tmk_output_query(target, TMK_SQL(format == TMK_FORMAT_TABLE ? for_people : for_programs),
                          format, &count, error)) {
        return false;
    }
    if (count == 0) {
        tmk_hint("There is none: `telemark capture` makes one, and so do agents' --triggers.");
    }
    g_autoptr(GPtrArray) rows =
        tmk_target_rows(target, TMK_SQL("SELECT ifnull(sum(suppressed), 0) FROM triggers"), error);
    int64_t suppressed = rows != NULL ? tmk_row_int(rows->pdata[0], 0) : 0;
    if (suppressed > 0) {
        tmk_hint("Firings held back by rate limits: %" G_GINT64_FORMAT
                 ". The table `triggers` says whose.",
                 suppressed);
    }
    return rows != NULL;
}

static bool show(const tmk_options *options, tmk_target *target, int64_t id, GError **error)
{
    g_autoptr(GPtrArray) rows = tmk_target_rows(
        target, TMK_SQL("SELECT 1 FROM captures WHERE id = ?1", tmk_sql_int(id)), error);
    if (rows != NULL && rows->len == 0) {
        return tmk_fail(error, TMK_NOT_FOUND,
                        "there is no capture %" G_GINT64_FORMAT "; `telemark captures` lists them",
                        id);
    }
    return rows != NULL && tmk_output_query(target, TMK_SQL(hosts_sql, tmk_sql_int(id)),
                                            tmk_format_of(options), NULL, error);
}

static bool release(tmk_target *target, int64_t id, GError **error)
{
    tmk_rpc_client *client = tmk_target_client(target, error);
    if (client == NULL) {
        return false;
    }
    Telemark__V1__DeleteCaptureRequest request = TELEMARK__V1__DELETE_CAPTURE_REQUEST__INIT;
    request.id = id;
    void *response =
        tmk_rpc_unary(client, &telemark__v1__admin__descriptor, "DeleteCapture", &request.base,
                      &(tmk_rpc_options){.timeout_ns = TMK_MINUTE}, error);
    if (response == NULL) {
        tmk_target_explain(target, error);
        return false;
    }
    tmk_message_free(response);
    tmk_hint("Capture %" G_GINT64_FORMAT " is deleted. Ordinary retention decides on its data.",
             id);
    return true;
}

static bool captures(const tmk_options *options, tmk_target *target, GError **error)
{
    const char *typed = tmk_options_arguments(options)[0];
    bool deletes = tmk_options_bool(options, "delete");
    if (typed == NULL) {
        return deletes ? tmk_fail_usage(error, "name the capture, as in `captures 7 --delete`")
                       : list(options, target, error);
    }
    int64_t id;
    if (!tmk_parse_number(typed, &id, NULL)) {
        return tmk_fail_usage(error, "'%s' is no capture's id; `telemark captures` lists them",
                              typed);
    }
    return deletes ? release(target, id, error) : show(options, target, id, error);
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, captures);
}

static const tmk_option captures_options[] = {
    {.name = "delete",
     .type = TMK_OPTION_BOOL,
     .flag_only = true,
     .help = "Take the capture off the list, and leave its data to ordinary retention"},
    {0},
};

const tmk_command tmk_command_captures = {
    .name = "captures",
    .arguments = "[ID]",
    .summary = "List the captures, or show how each host fared in one",
    .description = "All in a capture's window outlives ordinary retention. To write its trace:\n"
                   "  telemark export --capture ID -o FILE",
    .options = captures_options,
    .max_arguments = 1,
    .run = run,
};
