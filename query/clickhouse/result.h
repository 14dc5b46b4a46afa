/* A query on ClickHouse whose result comes as one of ours does, so that it prints alike.
 *
 * Threads: as the endpoint. */
#pragma once

#include "query/sql/engine.h"
#include "remote/endpoint.h"

/* `is_cancelled` is asked about once a second. */
bool tmk_clickhouse_query(tmk_endpoint *endpoint, const char *database, const char *sql,
                          bool (*is_cancelled)(void), tmk_result_sink sink, void *data,
                          GError **error);
