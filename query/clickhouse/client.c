#include "query/clickhouse/client.h"

#define INIT_MEND "; `telemark clickhouse init` makes the tables, and must be run on every shard"
#define CLUSTER_MEND "; check the --cluster that `telemark clickhouse init` was given"
#define LOGIN_MEND "; check --clickhouse-auth-file, and that user's rights"

/* ClickHouse answers 500 to much that no retry mends, so its own codes count. */
static const struct {
    int code;
    const char *words; /* That its message has, if the code alone does not tell. */
    const char *mend;
} lasting_faults[] = {
    {16, "", "; a table lacks one of Telemark's columns"},
    {33, "", "; a table's columns have other types than Telemark's"},
    {60, "", INIT_MEND}, /* No such table, */
    {81, "", INIT_MEND}, /* or database. */
    {164, "", LOGIN_MEND},
    {170, "", CLUSTER_MEND},
    {192, "", LOGIN_MEND},
    {193, "", LOGIN_MEND},
    {194, "", LOGIN_MEND},
    {252, "Too many partitions",
     "; rows that lie in over 100 weeks need ?max_partitions_per_insert_block=0 at the end of the "
     "--clickhouse URL"},
    {497, "", LOGIN_MEND},
    {516, "", LOGIN_MEND},
    {701, "", CLUSTER_MEND},
};

bool tmk_clickhouse_check_name(const char *text, GError **error)
{
    return g_regex_match_simple("^[A-Za-z0-9_-]{1,64}\\z", text, G_REGEX_RAW, 0) ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "expected a name of letters, digits, _ and -");
}

static bool explain(GError *failure, GError **error)
{
    const char *code = strstr(failure->message, "Code: ");
    int64_t number = code != NULL ? g_ascii_strtoll(code + strlen("Code: "), NULL, 10) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(lasting_faults); i++) {
        if (lasting_faults[i].code == number &&
            strstr(failure->message, lasting_faults[i].words) != NULL &&
            tmk_error_code(failure) != TMK_PERMISSION_DENIED) {
            tmk_fail(error, TMK_FAILED_PRECONDITION, "%s%s", failure->message,
                     lasting_faults[i].mend);
            g_error_free(failure);
            return false;
        }
    }
    g_propagate_error(error, failure);
    return false;
}

/* Without wait_end_of_query, a failure in mid-result would be text at the end of a success. */
bool tmk_clickhouse_execute(tmk_endpoint *endpoint, const char *database, tmk_post post,
                            GError **error)
{
    g_autofree char *place = database != NULL ? g_strconcat("database=", database, NULL) : NULL;
    post.parameters = (const char *const[]){"default_format=TabSeparatedWithNamesAndTypes",
                                            "wait_end_of_query=1", place, NULL};
    post.headers = (const char *const[]){"Content-Type: text/plain", NULL};
    GError *failure = NULL;
    return tmk_endpoint_post(endpoint, &post, &(tmk_reply){0}, &failure) || explain(failure, error);
}

bool tmk_clickhouse_insert(tmk_endpoint *endpoint, const char *database,
                           const tmk_clickhouse_table *table, tmk_post post, tmk_reply *reply,
                           GError **error)
{
    g_autofree char *statement = tmk_clickhouse_insert_statement(table);
    g_autofree char *query = g_strconcat("query=", statement, NULL);
    g_autofree char *place = g_strconcat("database=", database, NULL);
    post.parameters = (const char *const[]){place, "insert_distributed_sync=1", query, NULL};
    post.headers = (const char *const[]){"Content-Type: application/octet-stream",
                                         "Content-Encoding: gzip", NULL};
    GError *failure = NULL;
    return tmk_endpoint_post(endpoint, &post, reply, &failure) || explain(failure, error);
}
