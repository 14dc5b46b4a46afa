/* telemark capture: has agents save one window of their schedule, and says how each fared. */
#include "query/cli/command.h"

#include "base/clock.h"
#include "base/log.h"
#include "query/cli/lookup.h"
#include "query/cli/output.h"
#include "schema/limits.h"

/* The collector's own --order-timeout comes first, unless that is longer. */
#define PATIENCE_NS (5 * TMK_MINUTE)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Telemark__V1__CaptureResponse, tmk_message_free)

static const struct {
    const char *name;
    Telemark__V1__Meaning meaning;
} columns[] = {
    {"host", TELEMARK__V1__MEANING__MEANING_UNSPECIFIED},
    {"outcome", TELEMARK__V1__MEANING__MEANING_UNSPECIFIED},
    {"ts", TELEMARK__V1__MEANING__MEANING_TIMESTAMP},
    {"dur", TELEMARK__V1__MEANING__MEANING_DURATION},
    {"held", TELEMARK__V1__MEANING__MEANING_DURATION},
    {"rows", TELEMARK__V1__MEANING__MEANING_UNSPECIFIED},
    {"reason", TELEMARK__V1__MEANING__MEANING_UNSPECIFIED},
};

enum {
    COLUMN_COUNT = G_N_ELEMENTS(columns)
};

/* The hosts whose agents have not said goodbye. */
static const char expected_sql[] = "SELECT host FROM hosts WHERE host GLOB ?1 AND "
                                   "last_seen IS NOT NULL AND NOT stopped ORDER BY host";

typedef struct {
    const Telemark__V1__CaptureResponse *response;
    tmk_output *output;
    size_t failures;
} report;

static void describe_columns(tmk_output *output)
{
    Telemark__V1__Column described[COLUMN_COUNT];
    Telemark__V1__Column *pointers[COLUMN_COUNT];
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        telemark__v1__column__init(&described[i]);
        described[i].name = (char *)columns[i].name;
        described[i].meaning = columns[i].meaning;
        pointers[i] = &described[i];
    }
    Telemark__V1__SqlResponse part = TELEMARK__V1__SQL_RESPONSE__INIT;
    part.n_columns = COLUMN_COUNT;
    part.columns = pointers;
    tmk_output_describe(output, &part);
}

static bool add_answer(report *self, const Telemark__V1__HostAnswer *answer, GError **error)
{
    int64_t window_ns = self->response->end_wall - self->response->start_wall;
    const Telemark__V1__CaptureResult *saved = answer->code == TMK_OK ? answer->capture : NULL;
    bool whole = saved != NULL && saved->sched_held >= window_ns;
    const char *outcome = whole ? "saved" : "partial";
    const char *reason = whole ? "" : "the rest is in `gaps`, or from before the agent started";
    Telemark__V1__Value values[COLUMN_COUNT] = {
        tmk_sql_text(answer->host),
        tmk_sql_text(saved != NULL ? outcome : "failed"),
        tmk_sql_int(self->response->start_wall),
        tmk_sql_int(window_ns),
        saved != NULL ? tmk_sql_int(saved->sched_held) : tmk_sql_text(NULL),
        saved != NULL ? tmk_sql_int((int64_t)saved->sched_rows) : tmk_sql_text(NULL),
        tmk_sql_text(saved != NULL ? reason : answer->message),
    };
    Telemark__V1__Value *pointers[COLUMN_COUNT];
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        pointers[i] = &values[i];
    }
    Telemark__V1__Row row = TELEMARK__V1__ROW__INIT;
    row.n_values = COLUMN_COUNT;
    row.values = pointers;
    self->failures += saved == NULL;
    return tmk_output_add_row(self->output, &row, error);
}

/* The collector can ask only those that are connected. */
static bool add_absent(report *self, char *const *expected, GError **error)
{
    g_autoptr(GHashTable) asked = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < self->response->n_answers; i++) {
        g_hash_table_add(asked, self->response->answers[i]->host);
    }
    Telemark__V1__HostAnswer absent = TELEMARK__V1__HOST_ANSWER__INIT;
    absent.code = TMK_UNAVAILABLE;
    absent.message = "its agent is not connected";
    for (; expected != NULL && *expected != NULL; expected++) {
        absent.host = *expected;
        if (!g_hash_table_contains(asked, absent.host) && !add_answer(self, &absent, error)) {
            return false;
        }
    }
    return true;
}

static bool print_report(const Telemark__V1__CaptureResponse *response, char *const *expected,
                         tmk_format format, GError **error)
{
    g_autoptr(tmk_output) output = tmk_output_new(format);
    report self = {.response = response, .output = output};
    describe_columns(output);
    for (size_t i = 0; i < response->n_answers; i++) {
        if (!add_answer(&self, response->answers[i], error)) {
            return false;
        }
    }
    return add_absent(&self, expected, error) && tmk_output_finish(output, error) &&
           (self.failures == 0 ||
            tmk_fail(error, TMK_UNAVAILABLE, "the capture failed on %zu of %zu hosts",
                     self.failures, tmk_output_rows(output)));
}

static bool capture(const tmk_options *options, tmk_target *target, GError **error)
{
    Telemark__V1__CaptureRequest request = TELEMARK__V1__CAPTURE_REQUEST__INIT;
    request.hosts = (char *)tmk_options_text(options, "host");
    request.before = tmk_options_int(options, "before");
    request.after = tmk_options_int(options, "after");
    if (request.before == 0 && request.after == 0) {
        return tmk_fail_usage(error, "the window is empty; raise --before or --after");
    }
    tmk_rpc_client *client = tmk_target_client(target, error);
    if (client == NULL) {
        return false;
    }
    g_autoptr(Telemark__V1__CaptureResponse) response =
        tmk_rpc_unary(client, &telemark__v1__admin__descriptor, "Capture", &request.base,
                      &(tmk_rpc_options){.timeout_ns = request.after + PATIENCE_NS}, error);
    if (response == NULL) {
        tmk_target_explain(target, error);
        return false;
    }
    g_autoptr(GError) unlisted = NULL;
    g_auto(GStrv) expected =
        tmk_target_texts(target, TMK_SQL(expected_sql, tmk_sql_glob(request.hosts)), &unlisted);
    if (unlisted != NULL) {
        tmk_log_warn("hosts that are not connected are left out: %s", unlisted->message);
    }
    return print_report(response, expected, tmk_format_of(options), error);
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, capture);
}

static const tmk_option capture_options[] = {
    TMK_HOST_FILTER_OPTION,
    {.name = "before",
     .type = TMK_OPTION_DURATION,
     .initial = "5s",
     .maximum = TMK_MAX_CAPTURE_SECONDS * TMK_SECOND,
     .flag_only = true,
     .help = "How far back the window begins"},
    {.name = "after",
     .type = TMK_OPTION_DURATION,
     .initial = "0s",
     .maximum = TMK_MAX_CAPTURE_SECONDS * TMK_SECOND,
     .flag_only = true,
     .help = "How long from now it ends. The command waits for that"},
    {0},
};

const tmk_command tmk_command_capture = {
    .name = "capture",
    .summary = "Save the last seconds of the schedule from hosts that run with --sched ring",
    .description = "Every host saves the same window into `sched`. `held` is how much of it the\n"
                   "host still had for all its CPUs. The exit status is 1 if any host failed.",
    .options = capture_options,
    .run = run,
};
