/* telemark tiles: a space as a map of its tiles, and their history. */
#include "query/cli/command.h"

#include "query/cli/live/screen.h"
#include "query/cli/lookup.h"
#include "query/cli/output.h"
#include "query/cli/terminal.h"

/* A space stands for the stream that leads it. */
static char *choose_counter(tmk_target *target, const char *typed, const char *host_glob,
                            GError **error)
{
    g_auto(GStrv) found =
        tmk_target_texts(target,
                         TMK_SQL("SELECT name FROM presentation(?2) WHERE ?1 IN (name, space) "
                                 "ORDER BY name != ?1, NOT leads LIMIT 1",
                                 tmk_sql_text(typed), tmk_sql_glob(host_glob)),
                         error);
    if (found == NULL || *found != NULL) {
        return found != NULL ? g_strdup(*found) : NULL;
    }
    bool is_counter = strchr(typed, '.') != NULL;
    g_auto(GStrv) names =
        tmk_target_texts(target,
                         TMK_SQL("SELECT DISTINCT iif(?1, name, space) FROM presentation(?2)",
                                 tmk_sql_int(is_counter), tmk_sql_glob(host_glob)),
                         error);
    if (names != NULL && tmk_lookup_among(is_counter ? "counter" : "space", typed, names,
                                          "`telemark counters` lists what there is", error)) {
        tmk_fail_usage(error, "give one space or counter, such as cpu or cpu.user, and not a glob");
    }
    return NULL;
}

static bool show_tiles(const tmk_options *options, tmk_target *target, GError **error)
{
    const char *host_glob = tmk_options_text(options, "host");
    const char *typed = tmk_options_arguments(options)[0];
    tmk_tiles_request request = {.replay = tmk_options_bool(options, "replay")};
    if (!tmk_time_at(options, INT64_MAX, &request.at, error) ||
        !tmk_lookup_host(target, host_glob, error)) {
        return false;
    }
    g_autofree char *counter = choose_counter(target, typed, host_glob, error);
    g_auto(GStrv) hosts =
        counter != NULL ? tmk_target_texts(target,
                                           TMK_SQL("SELECT host FROM host_streams WHERE name = ?1 "
                                                   "AND host GLOB ?2 ORDER BY host",
                                                   tmk_sql_text(counter), tmk_sql_glob(host_glob)),
                                           error)
                        : NULL;
    if (hosts == NULL) {
        return false;
    }
    if (*hosts == NULL) {
        return tmk_fail(error, TMK_NOT_FOUND, "no such host has '%s' any more", counter);
    }
    if (hosts[1] != NULL) {
        tmk_hint("%u hosts have %s, and this is the first. --host chooses another.",
                 g_strv_length(hosts), counter);
    }
    request.hosts = (const char *const *)hosts;
    request.counter = counter;
    if (tmk_format_of(options) == TMK_FORMAT_TABLE) {
        return tmk_screen_show(tmk_tiles_view_new(&request), target,
                               tmk_options_bool(options, "once"), error);
    }
    return tmk_output_query(target,
                            TMK_SQL("SELECT ?1 AS host, * FROM tiles(?1, ?2, ?3)",
                                    tmk_sql_text(*hosts), tmk_sql_text(typed),
                                    tmk_sql_bound(request.at)),
                            tmk_format_of(options), NULL, error);
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, show_tiles);
}

static const tmk_option tiles_options[] = {
    TMK_HOST_FILTER_OPTION,
    {.name = "at",
     .placeholder = "TIME",
     .flag_only = true,
     .help = "Start paused at the last frame up to then: 10m (ago), 14:03, or ISO 8601"},
    {.name = "replay",
     .type = TMK_OPTION_BOOL,
     .flag_only = true,
     .help = "Play the stored frames from --at, or from the first"},
    TMK_ONCE_OPTION,
    {0},
};

const tmk_command tmk_command_tiles = {
    .name = "tiles",
    .arguments = "SPACE|COUNTER",
    .summary = "Watch a space as a map of its tiles, with their history",
    .description =
        "Space pauses and plays, Up and Down step a frame, r replays from the first, +\n"
        "and - set the speed, and l goes to the newest. None of it touches the program\n"
        "that is watched. Tab turns to the next stream, and Left and Right choose a tile.\n"
        "Examples:\n"
        "  telemark tiles cpu\n"
        "  telemark tiles heap.used --host web-1 --at 14:03",
    .options = tiles_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
