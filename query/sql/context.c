#include "query/sql/context.h"

#include "base/clock.h"
#include "base/text.h"
#include "query/sql/functions.h"
#include "query/sql/table.h"

tmk_sql *tmk_sql_new(tmk_db *db)
{
    tmk_sql *sql = g_new0(tmk_sql, 1);
    sql->db = db;
    sql->catalog = tmk_catalog_new(db);
    sql->units = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    sql->untold = g_ptr_array_new();
    sql->parked = g_hash_table_new_full(NULL, NULL, NULL, tmk_table_free_parked);
    tmk_tables_register(sql);
    tmk_functions_register(sql);
    tmk_sql_reset(sql);
    return sql;
}

void tmk_sql_free(tmk_sql *sql)
{
    g_hash_table_unref(sql->parked);
    g_ptr_array_unref(sql->untold);
    g_hash_table_unref(sql->units);
    tmk_catalog_free(sql->catalog);
    tmk_db_close(sql->db);
    g_free(sql);
}

void tmk_sql_reset(tmk_sql *sql)
{
    g_hash_table_remove_all(sql->parked);
    g_ptr_array_set_size(sql->untold, 0);
    g_hash_table_remove_all(sql->units);
    tmk_catalog_trim(sql->catalog);
    sql->now_ns = tmk_clock_wall_ns();
}

void tmk_sql_note_unit(tmk_sql *sql, const char *counter, const char *unit)
{
    if (!g_hash_table_contains(sql->units, counter)) {
        char *key = g_strdup(counter);
        g_hash_table_insert(sql->units, key, g_strdup(unit));
        g_ptr_array_add(sql->untold, key);
    }
}

static char *unknown(tmk_sql *sql, const char *what, const char *word, const char *names_query,
                     const char *mend)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(tmk_rows) rows = tmk_db_query(sql->db, names_query);
    while (tmk_db_next(sql->db, rows)) {
        g_strv_builder_add(builder, tmk_rows_text(rows, 0));
    }
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *nearest = tmk_suggest(word, (const char *const *)names);
    if (nearest != NULL) {
        return g_strdup_printf("no %s '%s'; did you mean '%s'?", what, word, nearest);
    }
    return g_strdup_printf("no %s '%s'; %s", what, word, mend);
}

char *tmk_sql_unknown_host(tmk_sql *sql, const char *host)
{
    return unknown(sql, "host", host, "SELECT name FROM tmk_hosts", "`telemark hosts` lists them");
}

char *tmk_sql_unknown_counter(tmk_sql *sql, const char *name)
{
    return unknown(sql, "counter", name, "SELECT DISTINCT name FROM tmk_streams",
                   "`telemark counters` lists them, and `telemark status` what cannot be read");
}

GArray *tmk_sql_counter_spaces(tmk_sql *sql, const char *name)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(tmk_rows) rows = tmk_db_query(
        sql->db,
        "SELECT s.id FROM tmk_spaces s CROSS JOIN tmk_streams t ON t.space = s.id AND t.name = ?",
        TMK_TEXT(name));
    while (tmk_db_next(sql->db, rows)) {
        int64_t id = sqlite3_column_int64(rows, 0);
        g_array_append_val(ids, id);
    }
    return ids;
}
