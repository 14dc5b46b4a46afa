/* What tunes an agent: bytes in its pipe, or a Tune order with a word on each line. */
#include "tests/fuzz/fuzz.h"

#include "agent/tuning.h"
#include "base/log.h"
#include "base/protobuf.h"
#include "base/tuning_pipe.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>

enum {
    PIPE,
    ORDER,
    RESET,
    WAYS
};

static tmk_options *options;
static tmk_recorders *idle; /* They hear of no change, so that no input starts a source. */

static void start(void)
{
    static const char *const seeds[] = {
        "interval=10ms\nintervals=cpu=1s,net=2s\nsources=-cpu,+load\nevents=page-faults",
        "pmu=release\nsched=ring\ncategories=-*,db\nlog_level=error\nexclude=net=lo",
        "\xef\xbb\xbf# a\r\nInterval = \"1s\" # b\r\nreset interval, sources\nreset",
        "interval\nsources",
    };
    for (size_t i = 0; i < WAYS * G_N_ELEMENTS(seeds); i++) {
        fuzz_seed_after((uint8_t)(i % WAYS), seeds[i / WAYS], strlen(seeds[i / WAYS]));
    }
    options = tmk_options_new(&tmk_agent_program, NULL);
    static const char *const settings[][2] = {{"root", "."},
                                              {"state", "state"},
                                              {"sources", "none"},
                                              {"log-level", "error"},
                                              {"tuning-path", "pipe"}};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        g_assert(tmk_options_set(options, settings[i][0], settings[i][1], NULL));
    }
    static Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    static Telemark__V1__HostInfo host = TELEMARK__V1__HOST_INFO__INIT;
    idle = tmk_recorders_start(options, tmk_batcher_new(&origin, &host, 0),
                               tmk_triggers_new(NULL, NULL), NULL);
}

static bool accept(void *data G_GNUC_UNUSED, const tmk_options *next G_GNUC_UNUSED,
                   GError **error G_GNUC_UNUSED)
{
    return true;
}

/* The pipe may move the log, and an input must not choose a file to write to. */
static bool keep_the_log(void *way, const tmk_options *next G_GNUC_UNUSED, GError **error)
{
    g_assert(*(int *)way == PIPE);
    return tmk_fail(error, TMK_PERMISSION_DENIED, "the log stays where it is");
}

static void write_lines(tmk_controls *controls, const uint8_t *data, size_t size)
{
    g_autoptr(tmk_tuning_pipe) pipe = tmk_tuning_pipe_open(controls);
    g_assert(pipe != NULL);
    FILE *writer = fopen("pipe", "we");
    size = MIN(size, 2 * (size_t)PIPE_BUF); /* What the smallest pipe holds. */
    g_assert(writer != NULL && fwrite(data, 1, size, writer) == size && fclose(writer) == 0);
    while (g_main_context_iteration(NULL, FALSE)) {
    }
}

static void send_order(tmk_controls *controls, bool reset, const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    g_auto(GStrv) words = g_strsplit(text, "\n", -1);
    Telemark__V1__Tune order = TELEMARK__V1__TUNE__INIT;
    order.words = words;
    order.n_words = g_strv_length(words);
    order.reset = reset;
    g_autoptr(GError) error = NULL;
    Telemark__V1__TuneResult *result = tmk_tuning_obey(controls, idle, &order, &error);
    if (!fuzz_outcome(result != NULL, &error)) {
        g_autoptr(tmk_options) after = tmk_controls_options(controls);
        for (const char *const *name = tmk_recorders_part.names; *name != NULL; name++) {
            g_assert_cmpstr(tmk_options_text(after, *name), ==, tmk_options_text(options, *name));
        }
    }
    tmk_message_free(result);
}

/* They block signals that libFuzzer needs, and the last input may have left the log talkative. */
static tmk_controls *new_controls(void)
{
    g_assert(tmk_log_open("", TMK_LOG_ERROR, NULL));
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    tmk_controls *controls = tmk_controls_new(options, NULL);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    return controls;
}

static void run(const uint8_t *data, size_t size)
{
    int way = fuzz_take_byte(&data, &size) % WAYS;
    tmk_live_part recorders = tmk_recorders_part;
    recorders.apply = accept;
    tmk_live_part log = {
        .names = (const char *const[]){"log-file", NULL}, .check = keep_the_log, .apply = accept};
    g_autoptr(tmk_controls) controls = new_controls();
    tmk_controls_add_part(controls, &recorders, NULL);
    tmk_controls_add_part(controls, &log, &way);
    if (way == PIPE) {
        write_lines(controls, data, size);
    } else {
        send_order(controls, way == RESET, data, size);
    }
}

const fuzz_target fuzz_tuning = {.name = "tuning", .start = start, .run = run};
