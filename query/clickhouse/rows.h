/* Turns what the store holds into the rows of tables.h, and gathers an INSERT for each table.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "query/clickhouse/insert.h"
#include "query/clickhouse/tables.h"
#include "storage/host_spaces.h"
#include "storage/timeline_chunk.h"

typedef struct {
    tmk_db *db;
    tmk_insert *inserts[TMK_CLICKHOUSE_TABLES]; /* NULL while a table has no row. */
    int64_t run, run_id;                        /* The last that was looked up. */
} tmk_clickhouse_rows;

void tmk_clickhouse_rows_clear(tmk_clickhouse_rows *rows);

void tmk_clickhouse_add_samples(tmk_clickhouse_rows *rows, const char *host,
                                const tmk_host_space *space, const tmk_frame_slice *slice);

/* Those of its rows that arrived in the range. `is_open` says that they are storage/open_spans.h's.
 */
void tmk_clickhouse_add_timeline(tmk_clickhouse_rows *rows, const char *host,
                                 const tmk_timeline_set *set, tmk_range arrival, bool is_open);

/* Every host and stream, and the gaps that have become final in the range. */
void tmk_clickhouse_add_reports(tmk_clickhouse_rows *rows, tmk_range arrival, int64_t now_ns);
