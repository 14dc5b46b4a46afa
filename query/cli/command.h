/* What the commands of `telemark` share. A command is one const tmk_command in a file of its own
 * in commands/, and one line of the list in main.c. */
#pragma once

#include "access/folder.h"
#include "base/options.h"
#include "query/cli/target.h"

/* collector, store and format: every command has them. */
extern const tmk_option tmk_global_options[];

/* For the commands that work on a collector's access folder. */
#define TMK_ACCESS_OPTION                                                                          \
    {                                                                                              \
        .name = "access", .placeholder = "DIR", .help = "The collector's access folder"            \
    }
tmk_folder *tmk_command_open_access(const tmk_options *options, bool create, GError **error);

/* Like tmk_fail, for a command line that is wrong whatever the data: the exit status is 2. */
#define TMK_USAGE_ERROR (tmk_usage_error_quark())
GQuark tmk_usage_error_quark(void);
#define tmk_fail_usage(error, ...)                                                                 \
    (g_set_error(error, TMK_USAGE_ERROR, 0, __VA_ARGS__), tmk_failed())

/* Reports `error`, which may be NULL, and gives the exit status. A closed pipe is no failure. */
int tmk_command_finish(const tmk_options *options, const GError *error);

typedef bool (*tmk_command_body)(const tmk_options *options, tmk_target *target, GError **error);

/* Opens the target, runs `body`, and finishes as above. */
int tmk_command_run_on_target(const tmk_options *options, tmk_command_body body);
