/* telemark clickhouse: makes Telemark's tables on a ClickHouse cluster. */
#include "query/cli/command.h"

#include "query/cli/terminal.h"
#include "query/clickhouse/client.h"

static bool check_cluster(const char *text, GError **error)
{
    return *text == '\0' || tmk_clickhouse_check_name(text, error);
}

static const tmk_option own_options[] = {
    {.name = "cluster",
     .placeholder = "NAME",
     .flag_only = true,
     .check = check_cluster,
     .help = "The cluster's name in the servers' remote_servers. Empty: one server alone"},
    {.name = "sql",
     .type = TMK_OPTION_BOOL,
     .flag_only = true,
     .help = "Print the statements instead of running them"},
    TMK_CLICKHOUSE_OPTIONS,
    {0},
};

static bool execute(tmk_endpoint *server, const char *statement, GError **error)
{
    return tmk_clickhouse_execute(server, NULL,
                                  (tmk_post){.body = statement, .size = strlen(statement)}, error);
}

static bool keep_text(const char *bytes, size_t size, void *text, GError **error G_GNUC_UNUSED)
{
    g_string_append_len(text, bytes, (gssize)size);
    return true;
}

/* Tables that name a cluster which does not exist would have to be dropped by hand. */
static bool check_knows(tmk_endpoint *server, const char *cluster, GError **error)
{
    static const char sql[] = "SELECT DISTINCT cluster FROM system.clusters FORMAT TabSeparated";
    g_autoptr(GString) answer = g_string_new(NULL);
    tmk_post post = {.body = sql, .size = strlen(sql), .take = keep_text, .data = answer};
    if (!tmk_clickhouse_execute(server, NULL, post, error)) {
        return false;
    }
    g_auto(GStrv) known = g_strsplit(g_strstrip(answer->str), "\n", -1);
    g_autofree char *list = g_strjoinv(", ", known);
    return g_strv_contains((const char *const *)known, cluster) ||
           tmk_fail(error, TMK_NOT_FOUND,
                    "%s knows no cluster '%s' (it has: %s); add it to remote_servers in its "
                    "config, or check --cluster",
                    tmk_endpoint_name(server), cluster, *list != '\0' ? list : "none");
}

static bool make_tables(const tmk_options *options, const char *url, GStrv statements,
                        GError **error)
{
    const char *cluster = tmk_options_text(options, "cluster");
    g_autoptr(tmk_endpoint) server = tmk_endpoint_new(options, "clickhouse", url, error);
    bool made = server != NULL && (*cluster == '\0' || check_knows(server, cluster, error));
    for (; made && *statements != NULL; statements++) {
        made = execute(server, *statements, error);
    }
    if (made) {
        tmk_hint("%s has Telemark's tables.", tmk_endpoint_name(server));
    }
    return made;
}

static bool init(const tmk_options *options, GError **error)
{
    const char *const *arguments = tmk_options_arguments(options);
    const char *const *urls = arguments + 1;
    const char *cluster = tmk_options_text(options, "cluster");
    bool prints = tmk_options_bool(options, "sql");
    if (g_ascii_strcasecmp(arguments[0], "init") != 0 || (*urls == NULL && !prints)) {
        return tmk_fail_usage(error, "give init and the address of each server, such as: telemark "
                                     "clickhouse init http://localhost:8123");
    }
    if (*cluster == '\0' && *urls != NULL && urls[1] != NULL) {
        return tmk_fail_usage(error, "several servers need --cluster NAME");
    }
    for (const char *const *url = urls; *url != NULL; url++) {
        g_autoptr(GError) fault = NULL;
        if (**url == '\0' || !tmk_endpoint_check_url(*url, &fault)) {
            return tmk_fail_usage(error, "server %d: %s", (int)(url - urls) + 1,
                                  fault != NULL ? fault->message : "expected a URL");
        }
    }
    g_auto(GStrv) statements = tmk_clickhouse_definitions(
        tmk_options_text(options, "clickhouse-database"), *cluster != '\0' ? cluster : NULL);
    if (prints) {
        g_autoptr(GString) script = g_string_new(NULL);
        for (char **statement = statements; *statement != NULL; statement++) {
            g_string_append_printf(script, "%s;\n", *statement);
        }
        return tmk_stdout_write(script, error);
    }
    while (*urls != NULL && make_tables(options, *urls, statements, error)) {
        urls++;
    }
    return *urls == NULL;
}

static int run(const tmk_options *options)
{
    g_autoptr(GError) error = NULL;
    init(options, &error);
    return tmk_command_finish(options, error);
}

const tmk_command tmk_command_clickhouse = {
    .name = "clickhouse",
    .arguments = "init URL...",
    .summary = "Make Telemark's tables on ClickHouse, for collectors to forward to",
    .description =
        "Name every server's HTTP port. Tables that exist are left as they are. Example:\n"
        "  telemark clickhouse init --cluster fleet http://ch-1:8123 http://ch-2:8123",
    .options = own_options,
    .min_arguments = 1,
    .max_arguments = -1,
    .run = run,
};
