/* Telemark's tables in ClickHouse (docs/clickhouse.md). Each is three: NAME_local on every shard,
 * NAME_all over those, and the view NAME, in which a row that was sent twice counts once. What is
 * written here must work from version 18.16 on. Any thread may call. */
#pragma once

#include "query/sql/table.h"

typedef struct {
    const char *name;
    const tmk_table *timeline; /* Whose visible columns come first, or NULL. */
    const char *columns;       /* The rest: "NAME TYPE, ...". */
    const char *key;           /* What makes a row the same one. */
    bool has_version;          /* Of rows with one key, that with the greatest `version` counts. */
} tmk_clickhouse_table;

/* The timeline's are numbered by tmk_timeline_table. */
enum {
    TMK_CLICKHOUSE_SAMPLES = 9,
    TMK_CLICKHOUSE_HOSTS,
    TMK_CLICKHOUSE_GAPS,
    TMK_CLICKHOUSE_STREAMS,
    TMK_CLICKHOUSE_TABLES
};

extern const tmk_clickhouse_table tmk_clickhouse_tables[TMK_CLICKHOUSE_TABLES];

bool tmk_clickhouse_is_nullable(const tmk_column *column);

/* The statements that make whatever is missing on one server. With no `cluster`, that server is all
 * there is. Both names must have passed tmk_clickhouse_check_name. The caller owns the result. */
GStrv tmk_clickhouse_definitions(const char *database, const char *cluster);

/* It names the columns, so a table may have more. The caller owns the result. */
char *tmk_clickhouse_insert_statement(const tmk_clickhouse_table *table);
