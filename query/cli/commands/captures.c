/* telemark captures: the captures that are kept, how each host fared in one, and deleting one. */
#include "query/cli/command.h"

#include "base/clock.h"
#include "query/cli/capture_words.h"
#include "query/cli/output.h"
#include "query/cli/terminal.h"
#include "query/results/row.h"
#include "telemark/v1/admin.pb-c.h"

/* ?1 is the room for the cause. */
static const char for_people[] =
    "WITH room AS (SELECT max(?1 - ifnull(max(length(fired_by)), 0), 12) AS n FROM captures) "
    "SELECT id, ts, hosts, (SELECT iif(count(DISTINCT outcome) = 1, outcome,"
    "  iif(max(outcome = 'pending'), 'pending', 'partial'))"
    "  FROM capture_hosts WHERE capture_id = id) AS outcome,"
    " ifnull(fired_by || ': ' || iif(length(detail) > n, substr(detail, 1, n - 3) || '...', "
    "detail),"
    "  'manual') AS cause FROM captures, room ORDER BY id";

enum {
    OTHER_COLUMNS_WIDTH = 50
};

static const char for_programs[] = "SELECT * FROM captures ORDER BY id";

#define HOSTS_SQL(columns)                                                                         \
    "SELECT " columns " FROM capture_hosts WHERE capture_id = ?1 ORDER BY host"
static const char hosts_for_people[] =
    HOSTS_SQL("host, outcome, held_ns AS held, rows, frames, delay_ns AS delay");
static const char hosts_for_programs[] =
    HOSTS_SQL("host, outcome, held_ns, rows, frames, delay_ns, reason");

static bool list(const tmk_options *options, tmk_target *target, GError **error)
{
    tmk_format format = tmk_format_of(options);
    size_t count = 0;
    const tmk_sql *sql =
        format == TMK_FORMAT_TABLE
            ? TMK_SQL(for_people, tmk_sql_int(tmk_terminal_columns() - OTHER_COLUMNS_WIDTH))
            : TMK_SQL(for_programs);
    if (!tmk_output_query(target, sql, format, &count, error)) {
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

static bool print_reasons(tmk_target *target, int64_t id, GError **error)
{
    g_autoptr(GPtrArray) rows =
        tmk_target_rows(target, TMK_SQL(HOSTS_SQL("host, reason"), tmk_sql_int(id)), error);
    if (rows == NULL) {
        return false;
    }
    g_autoptr(tmk_capture_reasons) reasons = tmk_capture_reasons_new();
    for (size_t i = 0; i < rows->len; i++) {
        tmk_capture_reasons_add(reasons, tmk_row_text(rows->pdata[i], 0),
                                tmk_row_text(rows->pdata[i], 1));
    }
    return tmk_capture_reasons_print(reasons, error);
}

static bool show(const tmk_options *options, tmk_target *target, int64_t id, GError **error)
{
    const char *sql =
        "SELECT ts, dur, 'on ' || fired_by || ', ' || detail || '. The rule is `' || rule || '`.' "
        "FROM captures WHERE id = ?1";
    g_autoptr(GPtrArray) rows = tmk_target_rows(target, TMK_SQL(sql, tmk_sql_int(id)), error);
    if (rows == NULL) {
        return false;
    }
    if (rows->len == 0) {
        return tmk_fail(error, TMK_NOT_FOUND,
                        "there is no capture %" G_GINT64_FORMAT "; `telemark captures` lists them",
                        id);
    }
    tmk_format format = tmk_format_of(options);
    if (format != TMK_FORMAT_TABLE) {
        return tmk_output_query(target, TMK_SQL(hosts_for_programs, tmk_sql_int(id)), format, NULL,
                                error);
    }
    const Telemark__V1__Row *row = rows->pdata[0];
    return tmk_capture_print_heading(id, tmk_row_int(row, 0), tmk_row_int(row, 1),
                                     tmk_row_is_null(row, 2) ? NULL : tmk_row_text(row, 2),
                                     error) &&
           tmk_output_query(target, TMK_SQL(hosts_for_people, tmk_sql_int(id)), format, NULL,
                            error) &&
           print_reasons(target, id, error);
}

static bool release(tmk_target *target, int64_t id, GError **error)
{

    Telemark__V1__DeleteCaptureRequest request = TELEMARK__V1__DELETE_CAPTURE_REQUEST__INIT;
    request.id = id;
    void *response = tmk_target_call(target, &telemark__v1__admin__descriptor, "DeleteCapture",
                                     &request.base, TMK_MINUTE, error);
    if (response == NULL) {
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
    gint64 id;
    if (!g_ascii_string_to_signed(typed, 10, 0, INT64_MAX, &id, NULL)) {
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
