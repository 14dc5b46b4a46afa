/* telemark up: a collector and an agent on this host, with no configuration. */
#include "query/cli/command.h"

#include "base/clock.h"
#include "base/text.h"
#include "query/cli/daemon.h"
#include "query/cli/interrupt.h"
#include "query/cli/terminal.h"
#include "rpc/url.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define POLL_NS (100 * TMK_MS)

typedef struct {
    const tmk_options *options;
    char *url, *store, *agent_state;
    char *http, *page; /* The page's address as it is asked for, and as the collector tells it. */
    const char *log_level;
    tmk_daemon collector, agent;
} local_fleet;

static void clear_fleet(local_fleet *fleet)
{
    g_free(fleet->url);
    g_free(fleet->http);
    g_free(fleet->page);
    g_free(fleet->store);
    g_free(fleet->agent_state);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(local_fleet, clear_fleet)

static bool choose_address(local_fleet *fleet, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(tmk_rpc_url) url =
        tmk_rpc_url_parse(tmk_options_text(fleet->options, "collector"), &cause);
    if (url == NULL) {
        return tmk_fail_usage(error, "--collector: %s", cause->message);
    }
    if (url->scheme == TMK_RPC_TLS) {
        return tmk_fail_usage(error, "`telemark up` has no TLS; give --collector tcp://HOST:PORT, "
                                     "or set up a fleet with `telemark secure`");
    }
    if (url->scheme == TMK_RPC_TCP && url->port == 0) {
        return tmk_fail_usage(error,
                              "--collector needs a port other than 0, for the agent to dial");
    }
    fleet->url = g_strdup(url->text);
    /* A second collector on this host must not want the first's port. */
    bool is_usual = tmk_options_source(fleet->options, "collector") == TMK_FROM_DEFAULT;
    const char *http = tmk_options_text(fleet->options, "http");
    fleet->http = g_strdup(*http != '\0' ? http : is_usual ? "127.0.0.1:7471" : "127.0.0.1:0");
    return true;
}

static bool choose_files(local_fleet *fleet, GError **error)
{
    const char *given = tmk_options_text(fleet->options, "store");
    fleet->store = *given != '\0'
                       ? g_canonicalize_filename(given, NULL)
                       : g_build_filename(g_get_user_state_dir(), "telemark", "telemark.db", NULL);
    fleet->agent_state = g_strconcat(fleet->store, "-agent", NULL);
    g_autofree char *folder = g_path_get_dirname(fleet->store);
    if (g_mkdir_with_parents(folder, 0700) != 0) {
        return tmk_fail(error, (int)tmk_code_from_errno(errno),
                        "cannot make the folder '%s': %s; choose another place with --store FILE",
                        folder, g_strerror(errno));
    }
    return true;
}

static bool collector_answers(local_fleet *fleet)
{
    g_autoptr(tmk_rpc_client) client = tmk_rpc_client_new(fleet->url, NULL, NULL);
    g_autoptr(Telemark__V1__StatusResponse) response =
        client != NULL ? tmk_ask_status(client, TMK_SECOND, NULL) : NULL;
    if (response != NULL) {
        g_free(fleet->page);
        fleet->page = g_strdup(response->http);
    }
    return response != NULL;
}

static bool start_collector(local_fleet *fleet, GError **error)
{
    /* Ours would fail to listen, but until it did the other's answers would pass for its own. */
    if (collector_answers(fleet)) {
        return tmk_fail(error, TMK_ALREADY_EXISTS,
                        "%s is already in use by a collector; ask that one with `telemark status`, "
                        "or choose another port with --collector",
                        fleet->url);
    }
    /* The empty ones undo what this host may have set for a fleet's collector. */
    const char *arguments[] = {"--store",   fleet->store,  "--listen",    fleet->url,
                               "--http",    fleet->http,   "--log-level", fleet->log_level,
                               "--access=", "--tls-cert=", "--tls-key=",  "--tls-client-ca=",
                               NULL};
    if (!tmk_daemon_start(&fleet->collector, arguments, error)) {
        return false;
    }
    while (!tmk_interrupt_is_set() && !collector_answers(fleet)) {
        g_autoptr(GError) end = NULL;
        if (!tmk_daemon_check(&fleet->collector, &end)) {
            return tmk_fail(error, TMK_ABORTED,
                            "%s; --collector URL and --http HOST:PORT choose other addresses, and "
                            "--store FILE another store",
                            end->message);
        }
        usleep(POLL_NS / TMK_US);
    }
    return true;
}

static bool start_agent(local_fleet *fleet, GError **error)
{
    g_autofree char *sched =
        tmk_options_source(fleet->options, "sched") == TMK_FROM_FLAG
            ? g_strconcat("--sched=", tmk_options_text(fleet->options, "sched"), NULL)
            : NULL;
    const char *arguments[] = {"--collector",      fleet->url,    "--state",
                               fleet->agent_state, "--log-level", fleet->log_level,
                               "--token-file=",    sched,         NULL};
    return tmk_daemon_start(&fleet->agent, arguments, error);
}

static void say_what_to_try(const local_fleet *fleet)
{
    static const char *const examples[][2] = {
        {"telemark status", "what is recorded, and what cannot be"},
        {"telemark top", "what is going on"},
        {"telemark plot cpu.user", "a chart"},
        {"telemark tail", "processes and events as they happen"},
        {"telemark query", "a SQL shell"},
    };
    tmk_hint("Recording this host into %s", fleet->store);
    if (*fleet->page != '\0') {
        tmk_hint("The page is at %s", fleet->page);
    }
    tmk_hint("The collector is at %s. In another terminal, try:", fleet->url);
    if (tmk_options_source(fleet->options, "collector") == TMK_FROM_FLAG) {
        g_autofree char *url = tmk_text_for_shell(fleet->url);
        tmk_hint("  export TELEMARK_COLLECTOR=%s", url);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        tmk_hint("  %-32s # %s", examples[i][0], examples[i][1]);
    }
    tmk_hint("Ctrl-C stops.");
}

static bool serve(local_fleet *fleet, GError **error)
{
    if (!start_collector(fleet, error)) {
        return false;
    }
    if (tmk_interrupt_is_set()) {
        return true;
    }
    if (!start_agent(fleet, error)) {
        return false;
    }
    say_what_to_try(fleet);
    while (!tmk_interrupt_is_set()) {
        if (!tmk_daemon_check(&fleet->collector, error) ||
            !tmk_daemon_check(&fleet->agent, error)) {
            return false;
        }
        usleep(POLL_NS / TMK_US);
    }
    return true;
}

/* The agent first, so that its last batch is stored. Keeps the first error. */
static void stop(local_fleet *fleet, GError **error)
{
    tmk_interrupt_clear(); /* Another Ctrl-C kills them. */
    tmk_daemon_stop(&fleet->agent, *error == NULL ? error : NULL);
    tmk_daemon_stop(&fleet->collector, *error == NULL ? error : NULL);
    if (*error == NULL) {
        g_autofree char *store = tmk_text_for_shell(fleet->store);
        (void)fputs(isatty(STDERR_FILENO) ? "\n" : "", stderr); /* After the ^C. */
        tmk_hint("Stopped. The data stays: telemark --store %s status", store);
    }
}

static int run(const tmk_options *options)
{
    bool is_quiet = tmk_options_source(options, "log-level") == TMK_FROM_DEFAULT;
    g_auto(local_fleet) fleet = {.options = options,
                                 .log_level =
                                     is_quiet ? "warn" : tmk_options_text(options, "log-level"),
                                 .collector = {.name = "telemark-collector"},
                                 .agent = {.name = "telemark-agent"}};
    g_autoptr(GError) error = NULL;
    if (choose_address(&fleet, &error) && choose_files(&fleet, &error)) {
        tmk_interrupt_catch_all();
        serve(&fleet, &error);
        stop(&fleet, &error);
    }
    return tmk_command_finish(options, error);
}

static const char *const sched_modes[] = {"off", "ring", "stream", NULL};

static const tmk_option up_options[] = {
    {.name = "http",
     .placeholder = "HOST:PORT|off",
     .flag_only = true,
     .help = "Where to serve the page. By default 127.0.0.1:7471, or with another --collector a "
             "free port"},
    {.name = "sched",
     .type = TMK_OPTION_ENUM,
     .initial = "off",
     .choices = sched_modes,
     .flag_only = true,
     .help = "The agent's --sched, which records which thread runs on which CPU"},
    {0},
};

const tmk_command tmk_command_up = {
    .name = "up",
    .summary = "Run a collector and an agent on this host, until Ctrl-C",
    .description = "The collector listens at --collector and writes to --store, by default\n"
                   "~/.local/state/telemark/telemark.db. Both programs read their own TELEMARK_\n"
                   "variables, as in: TELEMARK_INTERVAL=100ms telemark up",
    .options = up_options,
    .run = run,
};
