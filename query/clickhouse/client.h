/* Statements for a ClickHouse server, over its HTTP interface.
 *
 * Threads: as the endpoint. */
#pragma once

#include "query/clickhouse/tables.h"
#include "remote/endpoint.h"

/* The rows that go with the option "clickhouse". */
#define TMK_CLICKHOUSE_OPTIONS                                                                     \
    {.name = "clickhouse-database",                                                                \
     .initial = "telemark",                                                                        \
     .placeholder = "NAME",                                                                        \
     .check = tmk_clickhouse_check_name,                                                           \
     .help = "The database that has Telemark's tables"},                                           \
        TMK_ENDPOINT_OPTIONS("clickhouse", "ClickHouse")

/* Of a database or a cluster. */
bool tmk_clickhouse_check_name(const char *text, GError **error);

/* The post's body is the statement. A result comes as result.h reads it. `database` may be NULL. */
bool tmk_clickhouse_execute(tmk_endpoint *endpoint, const char *database, tmk_post post,
                            GError **error);

/* The post's body is insert.h's. It succeeds once every shard has its rows; after a failure any of
 * them may have. The error is TMK_UNAVAILABLE unless something must be mended. */
bool tmk_clickhouse_insert(tmk_endpoint *endpoint, const char *database,
                           const tmk_clickhouse_table *table, tmk_post post, tmk_reply *reply,
                           GError **error);
