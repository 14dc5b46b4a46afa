/* `timelines([hosts])`: which hosts have a timeline, and when, from the summaries alone. */
#include "query/sql/rows_table.h"

#include "storage/timeline_index.h"

enum {
    HOST,
    FIRST_TS,
    LAST_TS,
    SPANS,
    HOSTS
};

static const tmk_column columns[] = {
    [HOST] = {.name = "host", .type = TMK_SQL_TEXT},
    [FIRST_TS] = {.name = "first_ts", .type = TMK_SQL_TIMESTAMP},
    [LAST_TS] = {.name = "last_ts", .type = TMK_SQL_TIMESTAMP},
    [SPANS] = {.name = "spans", .type = TMK_SQL_INT},
    [HOSTS] = {.name = "hosts", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT},
};

typedef struct {
    tmk_range ts;
    int64_t spans;
    bool is_counted;
} extent;

static void widen(const tmk_piece *piece, const tmk_timeline_summary *summary, void *data)
{
    extent *all = data;
    if (summary->tables & (1U << TMK_SPANS | 1U << TMK_EVENTS | 1U << TMK_SCHED)) {
        tmk_range_join(&all->ts, (tmk_range){piece->min_ts, summary->latest_end});
    }
    all->is_counted &= summary->names_complete;
    tmk_reader names = summary->names;
    for (tmk_name_summary name; tmk_timeline_summary_next_name(&names, &name);) {
        all->spans += name.table == TMK_SPANS ? name.count : 0;
    }
}

static bool fill(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GArray) hosts = tmk_argument_hosts(arguments, HOSTS);
    for (size_t i = 0; i < hosts->len; i++) {
        const tmk_host_row *host = &g_array_index(hosts, tmk_host_row, i);
        extent all = {.ts = TMK_RANGE_NONE, .is_counted = true};
        tmk_timeline_index_visit(arguments->session->db, host->id, &TMK_WINDOW_ALL, widen, &all);
        if (all.ts.first > all.ts.last) {
            continue;
        }
        tmk_table_rows_add(rows);
        tmk_table_rows_text(rows, HOST, host->name);
        tmk_table_rows_int(rows, FIRST_TS, all.ts.first);
        tmk_table_rows_int(rows, LAST_TS, all.ts.last);
        if (all.is_counted) {
            tmk_table_rows_int(rows, SPANS, all.spans);
        }
    }
    return true;
}

const tmk_table tmk_table_timelines = {
    .name = "timelines", .example = "timelines('web-*')", TMK_ROWS_TABLE(columns, fill)};
