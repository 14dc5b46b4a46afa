/* telemark: asks a collector, or reads a store, and prints the answer. */
#include "access/credentials.h"
#include "query/cli/command.h"
#include "query/cli/terminal.h"

/* In the order of the help. */
static const tmk_command *const commands[] = {
    &tmk_command_up,         //
    &tmk_command_status,     //
    &tmk_command_why,        //
    &tmk_command_top,        //
    &tmk_command_tiles,      //
    &tmk_command_hosts,      //
    &tmk_command_counters,   //
    &tmk_command_plot,       //
    &tmk_command_spans,      //
    &tmk_command_path,       //
    &tmk_command_outliers,   //
    &tmk_command_changes,    //
    &tmk_command_compare,    //
    &tmk_command_tail,       //
    &tmk_command_query,      //
    &tmk_command_mark,       //
    &tmk_command_capture,    //
    &tmk_command_captures,   //
    &tmk_command_tune,       //
    &tmk_command_import,     //
    &tmk_command_export,     //
    &tmk_command_clickhouse, //
    &tmk_command_health,     //
    &tmk_command_backup,     //
    &tmk_command_check,      //
    &tmk_command_call,       //
    &tmk_command_run,        //
    &tmk_command_secure,     //
    &tmk_command_token,      //
    NULL,
};

static const tmk_program program = {
    .name = "telemark",
    .summary = "Ask a Telemark collector, or a store, what happened on your hosts",
    .description = "To begin, run `telemark up`, and in another terminal `telemark plot cpu.user`.",
    .tables = {tmk_global_options, tmk_credential_options},
    .commands = commands,
    .plain_log = true,
};

int main(int argc G_GNUC_UNUSED, char **argv)
{
    tmk_terminal_init();
    int status = TMK_EXIT_OK;
    g_autoptr(tmk_options) options = tmk_program_start(&program, argv, &status);
    return options != NULL ? tmk_options_command(options)->run(options) : status;
}
