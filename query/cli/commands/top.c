/* telemark top: the fleet, live. */
#include "query/cli/command.h"

#include "base/clock.h"
#include "query/cli/live/screen.h"
#include "query/cli/lookup.h"
#include "query/cli/output.h"

static bool show_fleet(const tmk_options *options, tmk_target *target, GError **error)
{
    tmk_fleet_request request = {.host_glob = tmk_options_text(options, "host"),
                                 .counters = tmk_options_arguments(options),
                                 .sort = tmk_options_text(options, "sort"),
                                 .step_ns = tmk_options_int(options, "step")};
    tmk_view *view = tmk_fleet_view_new(target, &request, error);
    if (view == NULL) {
        return false;
    }
    if (tmk_format_of(options) == TMK_FORMAT_TABLE) {
        return tmk_screen_show(view, target, tmk_options_bool(options, "once"), error);
    }
    bool printed = tmk_view_load(view, target, error) && tmk_fleet_view_print(view, options, error);
    view->type->release(view);
    return printed;
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, show_fleet);
}

static const tmk_option top_options[] = {
    TMK_HOST_FILTER_OPTION,
    {.name = "sort",
     .placeholder = "COLUMN",
     .flag_only = true,
     .help = "Start sorted by host, state or a counter, instead of the first counter"},
    {.name = "step",
     .type = TMK_OPTION_DURATION,
     .initial = "1s",
     .minimum = 100 * TMK_MS,
     .maximum = TMK_HOUR,
     .flag_only = true,
     .help = "How often to look, and how long one cell of a sparkline is"},
    TMK_ONCE_OPTION,
    {0},
};

const tmk_command tmk_command_top = {
    .name = "top",
    .arguments = "[COUNTER...]",
    .summary = "Watch the fleet live, with a column for each counter",
    .description = "Up and Down choose a host, and Enter opens its spaces. Left and Right choose\n"
                   "the column to sort by, and r reverses it. / filters by name, state or label.\n"
                   "Examples:\n"
                   "  telemark top\n"
                   "  telemark top --host 'db-*' disk.busy_time 'pressure.*'",
    .options = top_options,
    .max_arguments = 16,
    .run = run,
};
