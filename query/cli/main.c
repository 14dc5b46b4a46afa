/* telemark: asks a collector, or reads a store, and prints the answer. */
#include "access/credentials.h"
#include "query/cli/command.h"
#include "query/cli/terminal.h"

/* Every command, in the order of the help. X(NAME) is tmk_command_NAME, of commands/NAME.c. */
#define COMMANDS(X)                                                                                \
    X(up)                                                                                          \
    X(status)                                                                                      \
    X(why)                                                                                         \
    X(top)                                                                                         \
    X(tiles)                                                                                       \
    X(hosts)                                                                                       \
    X(counters)                                                                                    \
    X(plot)                                                                                        \
    X(spans)                                                                                       \
    X(path)                                                                                        \
    X(outliers)                                                                                    \
    X(changes)                                                                                     \
    X(compare)                                                                                     \
    X(tail)                                                                                        \
    X(query)                                                                                       \
    X(mark)                                                                                        \
    X(capture)                                                                                     \
    X(captures)                                                                                    \
    X(tune)                                                                                        \
    X(import)                                                                                      \
    X(export)                                                                                      \
    X(clickhouse)                                                                                  \
    X(health)                                                                                      \
    X(backup)                                                                                      \
    X(check)                                                                                       \
    X(call)                                                                                        \
    X(run)                                                                                         \
    X(secure)                                                                                      \
    X(token)

#define DECLARE(name) extern const tmk_command tmk_command_##name;
#define ADDRESS(name) &tmk_command_##name,
COMMANDS(DECLARE)
static const tmk_command *const commands[] = {COMMANDS(ADDRESS) NULL};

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
