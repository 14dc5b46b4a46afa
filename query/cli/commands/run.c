/* telemark run: runs a command, and records a span with its counters. */
#include "query/cli/command.h"

#include "base/log.h"
#include "query/cli/publish.h"
#include "query/cli/run_counts.h"
#include "schema/limits.h"

#include <stdio.h>

static bool record(const tmk_options *options, const char *name, const tmk_run_child *child,
                   const tmk_run_counts *counts, GError **error)
{
    g_autofree char *args = tmk_run_counts_args(counts);
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    tmk_span_record span = {.id = tmk_publish_new_id(),
                            .ts = child->start_ns,
                            .dur = child->end_ns - child->start_ns,
                            .pid = child->pid,
                            .tid = child->pid,
                            .category = tmk_timeline_intern(block, "run"),
                            .name = tmk_timeline_intern(block, name),
                            .kind = TMK_SPAN_SYNC,
                            .args = tmk_timeline_intern(block, args)};
    tmk_timeline_add(block, TMK_SPANS, &span);
    g_autoptr(tmk_target) target = tmk_target_open(options, error);
    return target != NULL && tmk_publish(target, tmk_options_text(options, "host"), block, error);
}

/* Never more of the command line than this: arguments hold secrets. */
static char *choose_name(const tmk_options *options)
{
    const char *name = tmk_options_text(options, "name");
    return *name != '\0' ? g_strdup(name) : g_path_get_basename(tmk_options_arguments(options)[0]);
}

static int run(const tmk_options *options)
{
    static const tmk_perf_kernel kernel = {.root = "/", .calls = &tmk_perf_system_calls};
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_perf_events) events =
        tmk_perf_events_parse(&kernel, tmk_options_text(options, "events"), &error);
    if (events == NULL) {
        return tmk_usage_error(options, "--events: %s", error->message);
    }
    g_autoptr(tmk_perf_task) task = tmk_perf_task_open(&kernel, events, TMK_PERF_CHILDREN);
    tmk_run_child child;
    if (!tmk_run_child_run(tmk_options_arguments(options), &child, &error)) {
        tmk_log_failure(error);
        return child.status;
    }
    g_autoptr(tmk_run_counts) counts = tmk_run_counts_new(events, task, &child);
    g_autofree char *name = choose_name(options);
    g_autofree char *report = tmk_run_counts_report(counts, name);
    (void)fputs(report, stderr);
    if (!record(options, name, &child, counts, &error)) {
        tmk_log_warn("the span was not recorded: %s", error->message);
    }
    return child.status;
}

static bool check_name(const char *text, GError **error)
{
    return strlen(text) <= TMK_MAX_NAME_BYTES ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "expected at most %d bytes", TMK_MAX_NAME_BYTES);
}

static const tmk_option run_options[] = {
    {.name = "events",
     .letter = 'e',
     .initial = "task-clock," TMK_PERF_DEFAULT_EVENTS,
     .placeholder = "LIST",
     .flag_only = true,
     .help = "The events to count, as perf spells them"},
    {.name = "name",
     .placeholder = "NAME",
     .flag_only = true,
     .check = check_name,
     .help = "The span's name, if not the program's"},
    TMK_PUBLISH_HOST_OPTION,
    {0},
};

const tmk_command tmk_command_run = {
    .name = "run",
    .arguments = "-- COMMAND [ARGUMENT...]",
    .summary = "Run a command, and record a span with its counters, like perf stat",
    .description = "It is a row of `spans` with category 'run' and the counters in `args`. The\n"
                   "arguments are never stored. The exit status is the command's, even if the\n"
                   "collector cannot be reached.",
    .options = run_options,
    .min_arguments = 1,
    .max_arguments = -1,
    .stops_at_argument = true,
    .run = run,
};
