/* telemark capture: has agents save one window from their rings, and says how each fared. */
#include "query/cli/command.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/values.h"
#include "query/cli/answers.h"
#include "query/cli/capture_words.h"
#include "query/cli/lookup.h"
#include "query/cli/terminal.h"
#include "query/cli/trace_output.h"
#include "schema/capture_outcome.h"
#include "schema/limits.h"

/* The collector's own --order-timeout comes first, unless that is longer. */
#define PATIENCE_NS (5 * TMK_MINUTE)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Telemark__V1__CaptureResponse, tmk_message_free)

static const tmk_output_column for_programs[] = {
    {.name = "host"}, {.name = "outcome"}, {.name = "held_ns"},
    {.name = "rows"}, {.name = "frames"},  {.name = "capture_id"},
    {.name = "ts"},   {.name = "dur"},     {.name = "reason"},
};

/* The first of those. People get the others in words. */
static const tmk_output_column for_people[] = {
    {.name = "host"}, {.name = "outcome"}, {"held", TELEMARK__V1__MEANING__MEANING_DURATION},
    {.name = "rows"}, {.name = "frames"},
};

typedef struct {
    const Telemark__V1__CaptureResponse *response;
    tmk_capture_reasons *reasons;
} outcomes;

static bool has_result(const Telemark__V1__HostAnswer *answer)
{
    return answer->capture != NULL;
}

static bool add_answer(tmk_output *output, const Telemark__V1__HostAnswer *answer, bool failed,
                       const void *data, GError **error)
{
    const Telemark__V1__CaptureResponse *response = ((const outcomes *)data)->response;
    int64_t window_ns = response->until - response->since;
    const Telemark__V1__CaptureResult *saved = failed ? NULL : answer->capture;
    const char *reason;
    const char *outcome = tmk_capture_outcome_of(answer, window_ns, &reason);
    Telemark__V1__Value values[G_N_ELEMENTS(for_programs)] = {
        tmk_sql_text(answer->host),
        tmk_sql_text(outcome),
        saved != NULL ? tmk_sql_int(saved->sched_held_ns) : tmk_sql_text(NULL),
        saved != NULL ? tmk_sql_int((int64_t)saved->sched_rows) : tmk_sql_text(NULL),
        saved != NULL ? tmk_sql_int((int64_t)saved->frames) : tmk_sql_text(NULL),
        response->id != 0 ? tmk_sql_int(response->id) : tmk_sql_text(NULL),
        tmk_sql_int(response->since),
        tmk_sql_int(window_ns),
        tmk_sql_text(reason),
    };
    tmk_capture_reasons_add(((const outcomes *)data)->reasons, answer->host, reason);
    return tmk_output_add_values(output, values, error);
}

/* Fails afterwards if any host did. */
static bool print_outcomes(const tmk_options *options, tmk_target *target,
                           const Telemark__V1__CaptureResponse *response, GError **error)
{
    bool in_words = tmk_format_of(options) == TMK_FORMAT_TABLE;
    if (in_words) { /* If this write fails, so does the table's. */
        tmk_capture_print_heading(response->id, response->since, response->until - response->since,
                                  NULL, NULL);
    }
    g_autoptr(tmk_capture_reasons) reasons = tmk_capture_reasons_new();
    tmk_answer_form form = {.what = "the capture",
                            .columns = in_words ? for_people : for_programs,
                            .column_count =
                                in_words ? G_N_ELEMENTS(for_people) : G_N_ELEMENTS(for_programs),
                            .has_result = has_result,
                            .add = add_answer,
                            .data = &(outcomes){response, reasons}};
    bool saved =
        tmk_answers_print(options, target, &form, response->answers, response->n_answers, error);
    return (!in_words || tmk_capture_reasons_print(reasons, saved ? error : NULL)) && saved;
}

static bool write_trace(tmk_target *target, const char *path, tmk_export_request *request,
                        const Telemark__V1__CaptureResponse *response, GError **error)
{
    request->since = response->since;
    request->until = response->until;
    int64_t bytes;
    g_autoptr(tmk_export_result) result =
        tmk_trace_output_write(target, path, request, &bytes, error);
    if (result == NULL) {
        g_prefix_error(error, "the capture is stored, but its trace is not: ");
        return false;
    }
    g_autofree char *size = tmk_human_size((double)bytes);
    g_autofree char *name = tmk_text_for_terminal(path, -1);
    tmk_hint("Wrote %s (%s). Open it at https://ui.perfetto.dev.", name, size);
    return true;
}

static bool capture(const tmk_options *options, tmk_target *target, GError **error)
{
    Telemark__V1__CaptureRequest request = TELEMARK__V1__CAPTURE_REQUEST__INIT;
    request.hosts = (char *)tmk_options_text(options, "host");
    request.before_ns = tmk_options_int(options, "before");
    request.after_ns = tmk_options_int(options, "after");
    if (request.before_ns == 0 && request.after_ns == 0) {
        return tmk_fail_usage(error, "the window is empty; raise --before or --after");
    }
    const char *path = tmk_options_text(options, "output");
    tmk_export_request trace = {.host_glob = tmk_sql_glob(request.hosts).text, .counter_glob = "*"};
    if (*path != '\0' && !tmk_trace_output_choose(path, &trace, error)) {
        return false;
    }

    g_autoptr(Telemark__V1__CaptureResponse) response =
        tmk_target_call(target, &telemark__v1__admin__descriptor, "Capture", &request.base,
                        request.after_ns + PATIENCE_NS, error);
    if (response == NULL) {
        return false;
    }
    /* The hosts that did save are worth a trace, so a failure of others is told last. */
    g_autoptr(GError) failure = NULL;
    print_outcomes(options, target, response, &failure);
    if (*path != '\0' && !write_trace(target, path, &trace, response, error)) {
        return false;
    }
    if (failure != NULL) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    return true;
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
    {.name = "output",
     .letter = 'o',
     .placeholder = "FILE",
     .flag_only = true,
     .help = "Also write the window as a trace, such as now.pftrace, as `telemark export` does"},
    {0},
};

const tmk_command tmk_command_capture = {
    .name = "capture",
    .summary = "Save the last seconds of hosts' schedule and high-rate counters",
    .description = "Every host that runs with --sched ring saves the same window, which outlives\n"
                   "ordinary retention. `held` is how much of the schedule the host still had for\n"
                   "all its CPUs. The exit status is 1 if any host failed.",
    .options = capture_options,
    .run = run,
};
