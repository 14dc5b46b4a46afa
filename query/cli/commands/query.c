/* telemark query: SQL from an argument, from stdin, or in the shell. */
#include "query/cli/command.h"

#include "query/cli/output.h"
#include "query/cli/shell.h"
#include "query/clickhouse/client.h"
#include "query/sql/statements.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* Stops at the first statement that fails. */
static bool run_script(tmk_target *target, FILE *script, tmk_format format, GError **error)
{
    g_auto(tmk_statements) statements = {0};
    size_t count = 0;
    for (int byte = 0; byte != EOF;) {
        byte = getc(script);
        if (ferror(script)) {
            return tmk_fail(error, TMK_UNKNOWN, "cannot read the SQL: %s", g_strerror(errno));
        }
        g_autofree char *statement = NULL;
        if (!tmk_statements_feed(&statements, byte, &statement, error) ||
            (statement != NULL && !tmk_shell_execute(target, statement, format, error))) {
            if (count > 0) {
                g_prefix_error(error, "statement %zu: ", count + 1);
            }
            return false;
        }
        count += statement != NULL;
    }
    return count > 0 || tmk_fail_usage(error, "no SQL was given; try: telemark query "
                                              "'SELECT * FROM hosts'");
}

static bool query(const tmk_options *options, tmk_target *target, GError **error)
{
    const char *sql = tmk_options_arguments(options)[0];
    tmk_format format = tmk_format_of(options);
    if (sql == NULL && isatty(STDIN_FILENO)) {
        return tmk_shell_run(target, format, error);
    }
    if (sql == NULL || strcmp(sql, "-") == 0) {
        return run_script(target, stdin, format, error);
    }
    if (g_file_test(sql, G_FILE_TEST_IS_REGULAR)) {
        return tmk_fail_usage(error, "'%s' is a file; to run its SQL: telemark query < FILE", sql);
    }
    if (*sql == '.') {
        return tmk_fail_usage(error,
                              "'%s' is no SQL, and only the shell has such commands; `SELECT * "
                              "FROM schema` lists the tables",
                              sql);
    }
    FILE *script = fmemopen((void *)sql, strlen(sql), "r");
    if (script == NULL) {
        return tmk_fail(error, TMK_INTERNAL, "cannot read the SQL: %s", g_strerror(errno));
    }
    bool done = run_script(target, script, format, error);
    (void)fclose(script);
    return done;
}

static int run(const tmk_options *options)
{
    if (*tmk_options_text(options, "clickhouse") == '\0') {
        return tmk_command_run_on_target(options, query);
    }
    if (tmk_options_source(options, "collector") == TMK_FROM_FLAG ||
        tmk_options_source(options, "store") == TMK_FROM_FLAG) {
        return tmk_usage_error(options, "give --clickhouse without --collector or --store");
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_target) target = tmk_target_open_clickhouse(options, &error);
    if (target != NULL) {
        query(options, target, &error);
    }
    return tmk_command_finish(options, error);
}

/* Not the collector's variable or key: setting that must not change where queries go. */
static const tmk_option own_options[] = {
    {.name = "clickhouse",
     .placeholder = "URL",
     .flag_only = true,
     .check = tmk_endpoint_check_url,
     .help = "Pass the SQL to this ClickHouse server, which collectors forward to"},
    TMK_CLICKHOUSE_OPTIONS,
    {0},
};

const tmk_command tmk_command_query = {
    .name = "query",
    .arguments = "[SQL]",
    .summary = "Run SQL; with none, read it from stdin or open a shell",
    .description =
        "`SELECT * FROM schema` lists the tables, their columns and the functions.\n"
        "Examples:\n"
        "  telemark query \"SELECT ts, rate FROM series('net.rx_bytes', '10s', ago('1m'))\"\n"
        "  telemark query \"SELECT name, count(*), max(dur) FROM spans GROUP BY name\"\n"
        "  telemark query --format csv < report.sql",
    .options = own_options,
    .max_arguments = 1,
    .run = run,
};
