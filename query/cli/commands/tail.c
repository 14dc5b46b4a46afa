/* telemark tail: follows the timeline, or some counters. */
#include "query/cli/command.h"

#include "base/clock.h"
#include "base/log.h"
#include "query/cli/follower.h"
#include "query/cli/interrupt.h"
#include "query/cli/lookup.h"
#include "query/cli/terminal.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum {
    POLL_MS = 500
};

#define ARRIVED "arrival >= ?1 AND arrival <= ?2 AND host GLOB ?3 AND name GLOB ?4"

#define TIMELINE_SQL(process_args)                                                                 \
    "SELECT ts, host, class AS kind, pid, NULL AS dur, name, args, arrival, 'event ' || id "       \
    "FROM events WHERE " ARRIVED " UNION ALL "                                                     \
    "SELECT ts + ifnull(dur, 0), host, iif(dur IS NULL, 'start', 'exit'), pid, dur, "              \
    "name, " process_args ", arrival, iif(dur IS NULL, 'start ', 'exit ') || id "                  \
    "FROM spans WHERE kind = 'process' AND " ARRIVED " UNION ALL "                                 \
    "SELECT ts, host, 'gap', NULL, dur, source, json_object('count', count, 'reason', reason), "   \
    "arrival, json_array(ts, host, source, reason) FROM gaps "                                     \
    "WHERE arrival >= ?1 AND arrival <= ?2 AND host GLOB ?3 ORDER BY 1"

/* A container's cgroup paths would fill the line. */
static const char timeline_for_people[] =
    TIMELINE_SQL("iif(json_valid(args), json_remove(args, '$.cgroup', '$.cpu_cgroup'), args)");
static const char timeline_for_programs[] = TIMELINE_SQL("args");

static const char samples_sql[] =
    "SELECT ts, host, name, tile, value, arrival, json_array(ts, host, name, tile) "
    "FROM samples WHERE " ARRIVED " ORDER BY ts, host, name, length(tile), tile";

/* Pauses, and says whether to go on. It watches stdout so that `tail | head` ends though nothing
 * more is written. */
static bool pause_between_polls(void)
{
    struct pollfd reader = {.fd = STDOUT_FILENO};
    return !tmk_interrupt_is_set() && poll(&reader, 1, POLL_MS) <= 0 && !tmk_interrupt_is_set();
}

static bool may_pass(const GError *error)
{
    tmk_code code = tmk_error_code(error);
    return code == TMK_UNAVAILABLE || code == TMK_CANCELLED || code == TMK_DEADLINE_EXCEEDED ||
           code == TMK_RESOURCE_EXHAUSTED || code == TMK_ABORTED;
}

static bool follow(tmk_follower *follower, GError **error)
{
    bool is_away = false;
    while (pause_between_polls()) {
        g_autoptr(GError) failure = NULL;
        bool answered = tmk_follower_poll(follower, &failure);
        if (tmk_interrupt_is_set()) {
            break;
        }
        if (!answered && (tmk_stdout_has_failed() || !may_pass(failure))) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        if (!answered && !is_away) {
            tmk_log_warn("%s; still trying", failure->message);
        } else if (answered && is_away) {
            tmk_hint("Following again, from where it stopped.");
        }
        is_away = !answered;
    }
    return true;
}

static bool tail(const tmk_options *options, tmk_target *target, GError **error)
{
    const char *typed = tmk_options_arguments(options)[0];
    const char *host = tmk_options_text(options, "host");
    if (!tmk_lookup_host(target, host, error)) {
        return false;
    }
    g_autofree char *names =
        typed != NULL ? tmk_lookup_counter_glob(target, typed, error) : g_strdup("*");
    if (names == NULL) {
        return false;
    }
    tmk_format format = tmk_format_of(options);
    const char *timeline_sql =
        format == TMK_FORMAT_TABLE ? timeline_for_people : timeline_for_programs;
    tmk_follower_settings settings = {.sql = typed != NULL ? samples_sql : timeline_sql,
                                      .host_glob = host,
                                      .name_glob = names,
                                      .backlog = (size_t)tmk_options_int(options, "last"),
                                      .format = format == TMK_FORMAT_JSON ? TMK_FORMAT_JSON_LINES
                                                                          : format};
    g_autoptr(tmk_follower) follower = tmk_follower_new(target, &settings);
    tmk_interrupt_catch_all();
    g_autoptr(GError) failure = NULL;
    if (!tmk_follower_poll(follower, &failure)) {
        if (!tmk_interrupt_is_set()) {
            g_propagate_error(error, g_steal_pointer(&failure));
        }
        return tmk_interrupt_is_set();
    }
    bool follows = tmk_options_bool(options, "follow");
    if (tmk_follower_printed(follower) == 0) {
        tmk_hint("%s%s", settings.backlog > 0 ? "Nothing yet. " : "",
                 follows ? "Waiting for what arrives next; Ctrl-C stops."
                         : "`telemark status` shows what is stored.");
    }
    return !follows || follow(follower, error);
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, tail);
}

static const tmk_option tail_options[] = {
    TMK_HOST_FILTER_OPTION,
    {.name = "last",
     .letter = 'n',
     .type = TMK_OPTION_NUMBER,
     .initial = "10",
     .maximum = 100000,
     .placeholder = "N",
     .flag_only = true,
     .help = "Begin with so many rows that are there already"},
    {.name = "follow",
     .letter = 'f',
     .type = TMK_OPTION_BOOL,
     .initial = "true",
     .flag_only = true,
     .help = "Go on printing what arrives, until Ctrl-C"},
    {0},
};

const tmk_command tmk_command_tail = {
    .name = "tail",
    .arguments = "[GLOB]",
    .summary = "Follow events, processes and gaps, or the counters that match",
    .description = "Rows show as they arrive, so late data shows too, under its own time. JSON is\n"
                   "one object a line. Examples:\n"
                   "  telemark tail --host web-1\n"
                   "  telemark tail 'load.*'",
    .options = tail_options,
    .max_arguments = 1,
    .run = run,
};
