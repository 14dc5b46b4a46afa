#include "query/analysis/survey/scope.h"

#include "base/clock.h"
#include "base/text.h"
#include "schema/bytes.h"

static tmk_range range_at(tmk_rows *rows, int column)
{
    return sqlite3_column_type(rows, column) == SQLITE_NULL
               ? TMK_RANGE_NONE
               : (tmk_range){sqlite3_column_int64(rows, column),
                             sqlite3_column_int64(rows, column + 1)};
}

static const char hosts_sql[] =
    "WITH frames AS MATERIALIZED ("
    "  SELECT host, min(min_ts) AS first, max(max_ts) AS last FROM ("
    "    SELECT host, min_ts, max_ts FROM tmk_journal WHERE kind = 0 UNION ALL"
    "    SELECT s.host,"
    "      (SELECT min_ts FROM tmk_frame_chunks c WHERE c.host = s.host AND c.space = s.space"
    "       AND " TMK_CHUNK_IS_VISIBLE " ORDER BY max_ts LIMIT 1),"
    "      (SELECT max_ts FROM tmk_frame_chunks c WHERE c.host = s.host AND c.space = s.space"
    "       AND " TMK_CHUNK_IS_VISIBLE " ORDER BY max_ts DESC LIMIT 1)"
    "    FROM tmk_host_spaces s) GROUP BY host),"
    " timeline AS MATERIALIZED ("
    "  SELECT host, min(min_ts) AS first, max(max_ts) AS last FROM ("
    "    SELECT host, min_ts, max_ts FROM tmk_journal WHERE kind = 1 UNION ALL"
    "    SELECT host, min_ts, max_ts FROM tmk_timeline_chunks WHERE " TMK_CHUNK_IS_VISIBLE ")"
    "  WHERE min_ts <= max_ts GROUP BY host)"
    " SELECT id, name, ifnull(cpu_model, '') || ' x ' || ifnull(cpus, 0),"
    "  f.first, f.last, t.first, t.last"
    " FROM tmk_hosts h LEFT JOIN frames f ON f.host = h.id LEFT JOIN timeline t ON t.host = h.id"
    " WHERE first_seen IS NOT NULL ORDER BY name";

static void add_hosts(tmk_scope *scope, GHashTable *ids)
{
    g_autoptr(tmk_rows) rows = tmk_db_query(scope->db, hosts_sql);
    while (tmk_db_next(scope->db, rows)) {
        if (g_hash_table_contains(ids, GSIZE_TO_POINTER(sqlite3_column_int64(rows, 0)))) {
            tmk_scope_host host = {.id = sqlite3_column_int64(rows, 0),
                                   .name = tmk_scope_keep(scope, tmk_rows_text(rows, 1)),
                                   .hardware = tmk_scope_keep(scope, tmk_rows_text(rows, 2)),
                                   .samples = range_at(rows, 3),
                                   .recorded = range_at(rows, 5)};
            tmk_range_join(&host.recorded, host.samples);
            g_array_append_val(scope->hosts, host);
        }
    }
}

tmk_scope *tmk_scope_new(tmk_catalog *catalog, const char *glob, GHashTable *host_ids,
                         int64_t now_ns)
{
    tmk_scope *scope = g_new(tmk_scope, 1);
    *scope = (tmk_scope){.catalog = catalog,
                         .db = tmk_catalog_db(catalog),
                         .hosts = g_array_new(FALSE, FALSE, sizeof(tmk_scope_host)),
                         .now_ns = now_ns,
                         .span_names = g_hash_table_new(NULL, NULL),
                         .texts = g_string_chunk_new(4096),
                         .offered = g_hash_table_new(g_str_hash, g_str_equal)};
    scope->glob = tmk_scope_keep(scope, glob != NULL ? glob : "*");
    add_hosts(scope, host_ids);
    return scope;
}

void tmk_scope_free(tmk_scope *scope)
{
    g_hash_table_unref(scope->span_names);
    g_hash_table_unref(scope->offered);
    g_string_chunk_free(scope->texts);
    g_array_unref(scope->hosts);
    g_free(scope);
}

const char *tmk_scope_keep(tmk_scope *scope, const char *text)
{
    return g_string_chunk_insert_const(scope->texts, text);
}

bool tmk_names_match(const char *glob, const char *name)
{
    bool begins = g_str_has_prefix(name, glob) && strchr(".", name[strlen(glob)]) != NULL;
    return begins || tmk_glob_match(glob, name);
}

bool tmk_scope_takes(tmk_scope *scope, const char *name)
{
    if (tmk_names_match(scope->glob, name)) {
        scope->matched = true;
        return true;
    }
    if (!scope->matched) {
        g_hash_table_add(scope->offered, (char *)tmk_scope_keep(scope, name));
    }
    return false;
}

bool tmk_scope_check_glob(const tmk_scope *scope, GError **error)
{
    if (scope->matched || g_hash_table_size(scope->offered) == 0) {
        return true;
    }
    g_autofree void *names = g_hash_table_get_keys_as_array(scope->offered, NULL);
    g_autofree char *hint = tmk_did_you_mean(scope->glob, names);
    return tmk_fail(error, TMK_NOT_FOUND, "no counter, and no span in that time, matches '%s'%s",
                    scope->glob,
                    *hint != '\0' ? hint : "; `telemark counters` and `telemark spans` list them");
}

const char *tmk_scope_label(tmk_scope *scope, const tmk_scope_host *host, const char *key)
{
    g_autoptr(tmk_rows) row = tmk_db_query(
        scope->db, "SELECT value FROM tmk_hosts h, json_each(labels) WHERE h.id = ? AND key = ?",
        TMK_INT(host->id), TMK_TEXT(key));
    return tmk_db_next(scope->db, row) ? tmk_scope_keep(scope, tmk_rows_text(row, 0)) : NULL;
}

bool tmk_scope_check_label(tmk_scope *scope, const char *key, GError **error)
{
    for (size_t i = 0; i < scope->hosts->len; i++) {
        if (tmk_scope_label(scope, tmk_scope_host_at(scope, i), key) != NULL) {
            return true;
        }
    }
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(tmk_rows) rows =
        tmk_db_query(scope->db, "SELECT DISTINCT key FROM tmk_hosts, json_each(labels)");
    while (tmk_db_next(scope->db, rows)) {
        if (strcmp(tmk_rows_text(rows, 0), key) != 0) {
            g_strv_builder_add(builder, tmk_rows_text(rows, 0));
        }
    }
    g_auto(GStrv) keys = g_strv_builder_end(builder);
    g_autofree char *hint = tmk_did_you_mean(key, (const char *const *)keys);
    return tmk_fail(error, TMK_NOT_FOUND, "none of these hosts has the label '%s'%s", key,
                    *hint != '\0' ? hint : "; `telemark hosts` lists their labels");
}

static tmk_range join_hosts(const tmk_scope *scope, const GArray *hosts, bool samples_only)
{
    tmk_range all = TMK_RANGE_NONE;
    int64_t sane_last = INT64_MIN;
    for (size_t i = 0; i < hosts->len; i++) {
        const tmk_scope_host *host = &g_array_index(hosts, tmk_scope_host, i);
        tmk_range range = samples_only ? host->samples : host->recorded;
        tmk_range_join(&all, range);
        if (range.last <= tmk_saturating_add(scope->now_ns, TMK_MINUTE)) {
            sane_last = MAX(sane_last, range.last);
        }
    }
    return (tmk_range){all.first, sane_last > INT64_MIN ? sane_last : all.last};
}

tmk_range tmk_scope_extent(const tmk_scope *scope, const GArray *hosts)
{
    return join_hosts(scope, hosts, false);
}

tmk_range tmk_scope_sampled(const tmk_scope *scope, const GArray *hosts)
{
    tmk_range samples = join_hosts(scope, hosts, true);
    return samples.first <= samples.last ? samples : tmk_scope_extent(scope, hosts);
}
