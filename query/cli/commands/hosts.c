/* telemark hosts: who reports, and whether they still do. */
#include "query/cli/command.h"

#include "query/cli/lookup.h"
#include "query/cli/output.h"
#include "query/cli/terminal.h"

static const char for_people[] =
    "SELECT host, state, last_seen, "
    "(SELECT group_concat(key || '=' || value) FROM json_each(hosts.labels)) AS labels, "
    "cpus, kernel FROM hosts WHERE host GLOB ?1 ORDER BY host";

static const char for_programs[] =
    "SELECT host, state, last_seen, labels, cpus, kernel, cpu_model, "
    "architecture, agent_version, first_seen FROM hosts WHERE host GLOB ?1 ORDER BY host";

static bool list_hosts(const tmk_options *options, tmk_target *target, GError **error)
{
    const char *typed = tmk_options_arguments(options)[0];
    if (typed != NULL && tmk_options_source(options, "host") == TMK_FROM_FLAG) {
        return tmk_fail_usage(error, "give GLOB or --host, which mean the same, and not both");
    }
    const char *glob = typed != NULL ? typed : tmk_options_text(options, "host");
    tmk_format format = tmk_format_of(options);
    const char *sql = format == TMK_FORMAT_TABLE ? for_people : for_programs;
    size_t rows = 0;
    if (!tmk_lookup_host(target, glob, error) ||
        !tmk_output_query(target, TMK_SQL(sql, tmk_sql_glob(glob)), format, &rows, error)) {
        return false;
    }
    if (rows == 0) {
        tmk_hint("No host has reported yet: " TMK_EMPTY_STORE_ADVICE ".");
    }
    return true;
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, list_hosts);
}

static const tmk_option hosts_options[] = {TMK_HOST_FILTER_OPTION, {0}};

const tmk_command tmk_command_hosts = {
    .name = "hosts",
    .arguments = "[GLOB]",
    .summary = "List the hosts, and whether each is live, silent or stopped",
    .description = "A host is silent once it has missed three batches, and stopped if its agent\n"
                   "said goodbye. One known only from `mark`, `run` or `import` has no agent.",
    .options = hosts_options,
    .max_arguments = 1,
    .run = run,
};
