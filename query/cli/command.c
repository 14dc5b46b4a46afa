#include "query/cli/command.h"

#include "base/log.h"
#include "query/cli/output.h"
#include "query/cli/terminal.h"

G_DEFINE_QUARK(tmk_usage_error, tmk_usage_error)

const tmk_option tmk_global_options[] = {
    {.name = "collector",
     .type = TMK_OPTION_TEXT,
     .initial = "tcp://127.0.0.1:7470",
     .placeholder = "URL",
     .help = "The collector to ask"},
    {.name = "store",
     .type = TMK_OPTION_TEXT,
     .placeholder = "FILE",
     .help = "Read this store instead of asking a collector. One may be writing to it meanwhile"},
    {.name = "format",
     .type = TMK_OPTION_ENUM,
     .initial = "table",
     .choices = tmk_format_names,
     .help = "How to print results. Tables are rounded for reading; CSV and JSON are exact"},
    {0},
};

tmk_folder *tmk_command_open_access(const tmk_options *options, bool create, GError **error)
{
    const char *path = tmk_options_text(options, "access");
    if (*path == '\0') {
        g_set_error(error, TMK_USAGE_ERROR, 0,
                    "name the collector's access folder with --access DIR or TELEMARK_ACCESS");
        return NULL;
    }
    return tmk_folder_open(path, create, error);
}

int tmk_command_finish(const tmk_options *options, const GError *error)
{
    if (error == NULL || error->domain == TMK_CLOSED_PIPE) {
        return TMK_EXIT_OK;
    }
    if (error->domain == TMK_USAGE_ERROR) {
        return tmk_usage_error(options, "%s", error->message);
    }
    return tmk_log_failure(error);
}

int tmk_command_run_on_target(const tmk_options *options, tmk_command_body body)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_target) target = tmk_target_open(options, &error);
    if (target != NULL) {
        body(options, target, &error);
    }
    return tmk_command_finish(options, error);
}
