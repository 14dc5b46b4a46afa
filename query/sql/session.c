#include "query/sql/session.h"

#include "base/clock.h"
#include "base/text.h"
#include "query/sql/functions.h"
#include "query/sql/table.h"

tmk_session *tmk_session_new(tmk_db *db)
{
    tmk_session *session = g_new0(tmk_session, 1);
    session->db = db;
    session->catalog = tmk_catalog_new(db);
    session->units = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    session->untold = g_ptr_array_new();
    session->parked = g_hash_table_new_full(NULL, NULL, NULL, tmk_table_free_parked);
    session->kept = g_hash_table_new(NULL, NULL);
    tmk_tables_register(session);
    tmk_functions_register(session);
    tmk_session_reset(session);
    return session;
}

static gboolean release_kept(void *keepsake, void *kept, void *unused G_GNUC_UNUSED)
{
    ((const tmk_keepsake *)keepsake)->release(kept);
    return TRUE;
}

void tmk_session_free(tmk_session *session)
{
    g_hash_table_foreach_remove(session->kept, release_kept, NULL);
    g_hash_table_unref(session->kept);
    g_hash_table_unref(session->parked);
    g_ptr_array_unref(session->untold);
    g_hash_table_unref(session->units);
    tmk_catalog_free(session->catalog);
    tmk_db_close(session->db);
    g_free(session);
}

void tmk_session_reset(tmk_session *session)
{
    g_hash_table_foreach_remove(session->kept, release_kept, NULL);
    g_hash_table_remove_all(session->parked);
    g_ptr_array_set_size(session->untold, 0);
    g_hash_table_remove_all(session->units);
    tmk_catalog_forget(
        session->catalog); /* A layout that expired may return under a new space id. */
    session->now_ns = tmk_clock_wall_ns();
}

void tmk_session_enter(tmk_session *session)
{
    if (!session->is_guest) {
        return;
    }
    session->now_ns = tmk_clock_wall_ns();
    if (session->open_cursors == 0) {
        bool had_failed = !tmk_db_check(session->db, NULL) || session->data_version == 0;
        int64_t version = tmk_db_run(session->db, "PRAGMA data_version");
        if (had_failed || version != session->data_version) {
            session->data_version = version;
            tmk_session_reset(session);
        }
    }
}

char *tmk_session_tell_failure(tmk_session *session)
{
    GError *failure = NULL;
    tmk_db_check(session->db, &failure);
    char *message = g_strdup(failure->message);
    if (session->is_guest) {
        session->data_version = 0; /* What is cached may be half made. */
        g_error_free(failure);
    } else {
        tmk_db_fail(session->db, failure);
    }
    return message;
}

void *tmk_session_keep(tmk_session *session, const tmk_keepsake *keepsake)
{
    void *kept = g_hash_table_lookup(session->kept, keepsake);
    if (kept == NULL) {
        kept = keepsake->make(session);
        g_hash_table_insert(session->kept, (void *)keepsake, kept);
    }
    return kept;
}

void tmk_session_note_unit(tmk_session *session, const char *counter, const char *unit)
{
    if (!g_hash_table_contains(session->units, counter)) {
        char *key = g_strdup(counter);
        g_hash_table_insert(session->units, key, g_strdup(unit));
        g_ptr_array_add(session->untold, key);
    }
}

static char *unknown(tmk_session *session, const char *what, const char *word,
                     const char *names_query, const char *mend)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(tmk_rows) rows = tmk_db_query(session->db, names_query);
    while (tmk_db_next(session->db, rows)) {
        g_strv_builder_add(builder, tmk_rows_text(rows, 0));
    }
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *nearest = tmk_suggest(word, (const char *const *)names);
    if (nearest != NULL) {
        return g_strdup_printf("no %s '%s'; did you mean '%s'?", what, word, nearest);
    }
    return g_strdup_printf("no %s '%s'; %s", what, word, mend);
}

char *tmk_session_unknown_host(tmk_session *session, const char *host)
{
    return unknown(session, "host", host, "SELECT host FROM hosts", "`telemark hosts` lists them");
}

char *tmk_session_unknown_counter(tmk_session *session, const char *name)
{
    return unknown(session, "counter", name, "SELECT name FROM streams",
                   "`telemark counters` lists them, and `telemark status` what cannot be read");
}

GArray *tmk_session_counter_spaces(tmk_session *session, const char *name)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(tmk_rows) rows = tmk_db_query(
        session->db,
        "SELECT s.id FROM tmk_spaces s CROSS JOIN tmk_streams t ON t.space = s.id AND t.name = ?1"
        " WHERE s.name = substr(?1, 1, instr(?1 || '.', '.') - 1) ORDER BY s.id",
        TMK_TEXT(name));
    while (tmk_db_next(session->db, rows)) {
        int64_t id = sqlite3_column_int64(rows, 0);
        g_array_append_val(ids, id);
    }
    return ids;
}
