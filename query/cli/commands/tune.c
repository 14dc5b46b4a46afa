/* telemark tune: changes, resets or shows the options of running agents. */
#include "query/cli/command.h"

#include "base/clock.h"
#include "query/cli/answers.h"
#include "query/cli/lookup.h"

/* The collector's own --order-timeout comes first, unless that is longer. */
#define PATIENCE_NS (5 * TMK_MINUTE)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Telemark__V1__TuneResponse, tmk_message_free)

static const tmk_output_column columns[] = {
    {.name = "host"}, {.name = "outcome"},    {.name = "option"}, {.name = "value"},
    {.name = "was"},  {.name = "configured"}, {.name = "reason"},
};

static bool has_result(const Telemark__V1__HostAnswer *answer)
{
    return answer->tune != NULL;
}

static const char *outcome_of(const Telemark__V1__TuneResult *result,
                              const Telemark__V1__Setting *setting, const Telemark__V1__Tune *order)
{
    if (!order->reset && order->n_words == 0) {
        return g_str_equal(setting->value, setting->configured) ? "configured" : "tuned";
    }
    if (*result->pending != '\0') {
        return "pending";
    }
    return g_str_equal(setting->value, setting->before) ? "unchanged" : "changed";
}

static bool add_row(tmk_output *output, const char *const texts[G_N_ELEMENTS(columns)],
                    GError **error)
{
    Telemark__V1__Value values[G_N_ELEMENTS(columns)];
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        values[i] = tmk_sql_text(texts[i]);
    }
    return tmk_output_add_values(output, values, error);
}

static bool add_answer(tmk_output *output, const Telemark__V1__HostAnswer *answer, bool failed,
                       const void *order, GError **error)
{
    if (failed || answer->tune->n_settings == 0) {
        const char *outcome = failed ? "failed" : "unchanged";
        const char *texts[] = {answer->host, outcome, NULL, NULL, NULL, NULL, answer->message};
        return add_row(output, texts, error);
    }
    for (size_t i = 0; i < answer->tune->n_settings; i++) {
        const Telemark__V1__Setting *setting = answer->tune->settings[i];
        const char *texts[] = {
            answer->host,
            outcome_of(answer->tune, setting, order),
            setting->name,
            setting->value,
            g_str_equal(setting->value, setting->before) ? NULL : setting->before,
            setting->configured,
            answer->tune->pending,
        };
        if (!add_row(output, texts, error)) {
            return false;
        }
    }
    return true;
}

static bool check_usage(const tmk_options *options, const Telemark__V1__Tune *order, GError **error)
{
    for (size_t i = 0; i < order->n_words; i++) {
        const char *word = order->words[i];
        if (!g_utf8_validate(word, -1, NULL)) {
            return tmk_fail_usage(error, "'%s' is not UTF-8", word);
        }
        if (order->reset && strchr(word, '=') != NULL) {
            return tmk_fail_usage(error, "--reset takes names without values, not '%s'", word);
        }
        if (!order->reset && strchr(word, '=') == NULL) {
            return tmk_fail_usage(error, "expected NAME=VALUE, such as interval=100ms, not '%s'",
                                  word);
        }
    }
    bool changes = order->reset || order->n_words > 0;
    return !changes || tmk_options_source(options, "host") != TMK_FROM_DEFAULT ||
           tmk_fail_usage(error, "say which hosts to change with --host; '*' is all of them");
}

static bool tune(const tmk_options *options, tmk_target *target, GError **error)
{
    Telemark__V1__Tune order = TELEMARK__V1__TUNE__INIT;
    order.words = (char **)tmk_options_arguments(options);
    order.n_words = g_strv_length(order.words);
    order.reset = tmk_options_bool(options, "reset");
    if (!check_usage(options, &order, error)) {
        return false;
    }
    Telemark__V1__TuneRequest request = TELEMARK__V1__TUNE_REQUEST__INIT;
    request.hosts = (char *)tmk_options_text(options, "host");
    request.tune = &order;
    g_autoptr(Telemark__V1__TuneResponse) response = tmk_target_call(
        target, &telemark__v1__admin__descriptor, "Tune", &request.base, PATIENCE_NS, error);
    if (response == NULL) {
        return false;
    }
    tmk_answer_form form = {.what = "tuning",
                            .columns = columns,
                            .column_count = G_N_ELEMENTS(columns),
                            .has_result = has_result,
                            .add = add_answer,
                            .data = &order};
    return tmk_answers_print(options, target, &form, response->answers, response->n_answers, error);
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, tune);
}

static const tmk_option tune_options[] = {
    TMK_HOST_FILTER_OPTION,
    {.name = "reset",
     .type = TMK_OPTION_BOOL,
     .flag_only = true,
     .help = "Return the options that are named, or all, to their configured values"},
    {0},
};

const tmk_command tmk_command_tune = {
    .name = "tune",
    .arguments = "[NAME=VALUE...]",
    .summary = "Change or show the options of running agents",
    .description =
        "With no argument it shows them. A change needs --host, and lasts until the agent\n"
        "restarts. Each host takes all of it or none; the exit status is 1 if any failed.\n"
        "\n"
        "  telemark tune --host 'gpu-*' intervals=cpu=10ms sched=ring\n"
        "  telemark tune --host gpu-7 pmu=release\n"
        "  telemark tune --host '*' --reset",
    .options = tune_options,
    .max_arguments = -1,
    .run = run,
};
