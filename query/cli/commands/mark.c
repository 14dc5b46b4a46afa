/* telemark mark: puts a note on the timeline. */
#include "query/cli/command.h"

#include "base/clock.h"
#include "query/cli/publish.h"

#include <unistd.h>

enum {
    MAX_TEXT_BYTES = 4096
};

static bool mark(const tmk_options *options, tmk_target *target, GError **error)
{
    g_autofree char *text = g_strjoinv(" ", (char **)tmk_options_arguments(options));
    if (*text == '\0' || strlen(text) > MAX_TEXT_BYTES) {
        return tmk_fail_usage(error, "a mark's text takes from 1 to %d bytes, and this has %zu",
                              MAX_TEXT_BYTES, strlen(text));
    }
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    tmk_event_record event = {.id = tmk_publish_new_id(),
                              .ts = tmk_clock_boot_ns(),
                              .pid = getpid(),
                              .tid = getpid(),
                              .class_name = tmk_timeline_intern(block, "mark"),
                              .name = tmk_timeline_intern(block, text)};
    tmk_timeline_add(block, TMK_EVENTS, &event);
    return tmk_publish(target, tmk_options_text(options, "host"), block, error);
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, mark);
}

static const tmk_option mark_options[] = {TMK_PUBLISH_HOST_OPTION, {0}};

const tmk_command tmk_command_mark = {
    .name = "mark",
    .arguments = "TEXT",
    .summary = "Put a note on the timeline, such as the start of a deploy",
    .description = "It is a row of `events` with class 'mark' and TEXT as its name. The command\n"
                   "prints nothing, and succeeds once the collector has it on disk.",
    .options = mark_options,
    .min_arguments = 1,
    .max_arguments = -1,
    .run = run,
};
