#include "storage/reports.h"

#include "storage/ledger.h"

static char *labels_as_json(tmk_db *db, const Telemark__V1__HostInfo *info)
{
    GString *json = g_string_new("{");
    for (size_t i = 0; i < info->n_labels; i++) {
        g_autoptr(tmk_rows) row =
            tmk_db_query(db, "SELECT json_quote(?) || ':' || json_quote(?)",
                         TMK_TEXT(info->labels[i]->key), TMK_TEXT(info->labels[i]->value));
        if (tmk_db_next(db, row)) {
            g_string_append_printf(json, "%s%s", i > 0 ? "," : "", tmk_rows_text(row, 0));
        }
    }
    return g_string_free(g_string_append_c(json, '}'), FALSE);
}

/* Here and for sources, a backlog that comes late must not replace what a later batch said. */
static void add_host_info(tmk_db *db, int64_t host, const Telemark__V1__Batch *batch)
{
    const Telemark__V1__HostInfo *info = batch->host_info;
    g_autofree char *labels = labels_as_json(db, info);
    tmk_db_run(
        db,
        "UPDATE tmk_hosts SET info_started = ?2, info_sequence = ?3, labels = ?4,"
        " cpu_model = nullif(?5, ''), kernel = nullif(?6, ''), architecture = nullif(?7, ''),"
        " cpus = nullif(?8, 0), agent_version = nullif(?9, ''),"
        " publish_interval_ns = nullif(?10, 0)"
        " WHERE id = ?1 AND (info_started IS NULL OR (info_started, info_sequence) < (?2, ?3))",
        TMK_INT(host), TMK_INT(batch->origin->started_wall), TMK_INT(batch->sequence),
        TMK_TEXT(labels), TMK_TEXT(info->cpu_model), TMK_TEXT(info->kernel),
        TMK_TEXT(info->architecture), TMK_INT(info->cpus), TMK_TEXT(info->agent_version),
        TMK_INT(info->publish_interval_ns));
}

static void add_sources(tmk_db *db, int64_t host, const Telemark__V1__Batch *batch)
{
    if (!tmk_db_run(
            db,
            "UPDATE tmk_hosts SET sources_started = ?2, sources_sequence = ?3 WHERE id = ?1"
            " AND (sources_started IS NULL OR (sources_started, sources_sequence) < (?2, ?3))"
            " RETURNING id",
            TMK_INT(host), TMK_INT(batch->origin->started_wall), TMK_INT(batch->sequence))) {
        return;
    }
    tmk_db_run(db, "UPDATE tmk_sources SET state = NULL WHERE host = ?", TMK_INT(host));
    for (size_t i = 0; i < batch->n_sources; i++) {
        const Telemark__V1__SourceStatus *status = batch->sources[i];
        tmk_db_run(db,
                   "INSERT INTO tmk_sources VALUES(?1, ?2, ?3, ?4, ?3 = 'partial')"
                   " ON CONFLICT DO UPDATE SET state = ?3, reason = ?4,"
                   " was_partial = ?3 = 'partial' OR (was_partial AND ?3 != 'ok')",
                   TMK_INT(host), TMK_TEXT(status->source), TMK_TEXT(status->state),
                   TMK_TEXT(status->reason));
    }
    tmk_db_run(db,
               "DELETE FROM tmk_sources WHERE host = ? AND state IS NULL"
               " AND NOT (was_partial AND source = 'sched')",
               TMK_INT(host));
}

void tmk_reports_add_gap(tmk_db *db, const tmk_gap *gap)
{
    tmk_db_run(db, "INSERT INTO tmk_gaps VALUES(?, ?, ?, ?, ?, ?, ?, NULL)", TMK_INT(gap->ts),
               TMK_INT(gap->duration_ns), TMK_INT(gap->host), TMK_TEXT(gap->source),
               gap->count >= 0 ? TMK_INT(gap->count) : TMK_NULL, TMK_TEXT(gap->reason),
               TMK_INT(gap->arrival));
}

static void add_gap(tmk_db *db, int64_t host, int64_t arrival, const Telemark__V1__Origin *origin,
                    const Telemark__V1__Gap *reported)
{
    tmk_gap gap = {.host = host,
                   .arrival = arrival,
                   .ts = reported->start_wall,
                   .duration_ns = reported->duration,
                   .source = reported->source,
                   .reason = reported->reason,
                   .count = -1};
    if (reported->extent_case == TELEMARK__V1__GAP__EXTENT_COUNT) {
        gap.count = reported->count;
    } else if (reported->extent_case == TELEMARK__V1__GAP__EXTENT_BATCHES) {
        gap.count = tmk_ledger_count_lost(db, origin, reported->batches);
        if (gap.count == 0) {
            return; /* They had all arrived: only their receipts were lost. */
        }
    }
    tmk_reports_add_gap(db, &gap);
}

void tmk_reports_add(tmk_db *db, int64_t host, int64_t arrival, const Telemark__V1__Batch *batch)
{
    if (batch->host_info != NULL) {
        add_host_info(db, host, batch);
    }
    if (batch->n_sources > 0) {
        add_sources(db, host, batch);
    }
    for (size_t i = 0; i < batch->n_gaps; i++) {
        add_gap(db, host, arrival, batch->origin, batch->gaps[i]);
    }
}
