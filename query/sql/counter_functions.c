#include "query/sql/counter_functions.h"

#include "query/analysis/counter_reader.h"
#include "query/sql/functions.h"

enum {
    HOST,
    NAME,
    TILE,
    FIRST_TIME
};

#define MAX_INCREASE_DAYS 31

/* What lasts for a query. */
typedef struct {
    tmk_counter_reader *reader;
    GHashTable *choices; /* Of tmk_counter_choice, by counter and host. No stream: never sent. */
    GString *key;
} counters;

static void *new_counters(tmk_session *session)
{
    counters *kept = g_new(counters, 1);
    *kept = (counters){tmk_counter_reader_new(session->catalog),
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                       g_string_new(NULL)};
    return kept;
}

static void free_counters(void *data)
{
    counters *kept = data;
    tmk_counter_reader_free(kept->reader);
    g_hash_table_unref(kept->choices);
    g_string_free(kept->key, TRUE);
    g_free(kept);
}

static const tmk_keepsake counters_keepsake = {new_counters, free_counters};

static void explain_absence(tmk_session *session, const char *function, const char *host,
                            bool is_host, const char *name)
{
    g_autoptr(GArray) spaces = tmk_session_counter_spaces(session, name);
    if (spaces->len == 0) {
        g_autofree char *unknown = tmk_session_unknown_counter(session, name);
        tmk_db_warn(session->db, "%s: %s", function, unknown);
    } else if (!is_host) {
        g_autofree char *unknown = tmk_session_unknown_host(session, host);
        tmk_db_warn(session->db, "%s: %s", function, unknown);
    }
}

static tmk_counter_choice choose(tmk_session *session, const char *function, sqlite3_value **argv)
{
    counters *kept = tmk_session_keep(session, &counters_keepsake);
    const char *host = (const char *)sqlite3_value_text(argv[HOST]);
    const char *name = (const char *)sqlite3_value_text(argv[NAME]);
    g_string_printf(kept->key, "%zu %s%s", strlen(name), name, host);
    tmk_counter_choice *found = g_hash_table_lookup(kept->choices, kept->key->str);
    if (found == NULL) {
        found = g_new0(tmk_counter_choice, 1);
        g_hash_table_insert(kept->choices, g_strdup(kept->key->str), found);
        found->host =
            tmk_db_run(session->db, "SELECT id FROM tmk_hosts WHERE name = ?", TMK_TEXT(host));
        found->stream = tmk_counter_find(session->catalog, found->host, name, &found->space);
        if (found->stream != NULL) {
            tmk_session_note_unit(session, name, found->stream->unit);
        } else {
            explain_absence(session, function, host, found->host != 0, name);
        }
    }
    tmk_counter_choice choice = *found;
    choice.tile = (const char *)sqlite3_value_text(argv[TILE]);
    return choice;
}

/* With one time it gives the value, and with two the increase. NaN becomes NULL. */
static void call(sqlite3_context *context, const char *function, int argc, sqlite3_value **argv)
{
    tmk_session *session = sqlite3_user_data(context);
    int64_t since;
    int64_t until;
    if (!tmk_function_read_time(context, function, argv[FIRST_TIME], &since) ||
        !tmk_function_read_time(context, function, argv[argc - 1], &until) ||
        sqlite3_value_text(argv[HOST]) == NULL || sqlite3_value_text(argv[NAME]) == NULL) {
        return;
    }
    /* A guest's statement may read no table, and so hold no snapshot. */
    g_autoptr(tmk_rows) snapshot =
        session->is_guest ? tmk_db_query(session->db, "SELECT 1 FROM tmk_kept") : NULL;
    if (snapshot != NULL) {
        tmk_db_next(session->db, snapshot);
    }
    tmk_session_enter(session);
    tmk_counter_choice choice = choose(session, function, argv);
    tmk_counter_reader *reader =
        ((counters *)tmk_session_keep(session, &counters_keepsake))->reader;
    if (choice.stream == NULL) {
        sqlite3_result_null(context);
    } else if (argc == FIRST_TIME + 1) {
        sqlite3_result_double(context, tmk_counter_value_at(reader, &choice, since));
    } else if (tmk_saturating_sub(until, since) <= TMK_HOUR * 24 * MAX_INCREASE_DAYS) {
        sqlite3_result_double(context, tmk_counter_increase(reader, &choice, since, until));
    } else if (until < INT64_MAX) { /* Which is the end of an open span. */
        sqlite3_result_error(
            context,
            "increase: the two times may be at most " G_STRINGIFY(
                MAX_INCREASE_DAYS) " days apart; for longer, sum the delta of series",
            -1);
    }
    if (!tmk_db_ok(session->db)) {
        g_autofree char *message = tmk_session_tell_failure(session);
        sqlite3_result_error(context, message, -1);
    }
}

void tmk_call_value_at(sqlite3_context *context, int argc, sqlite3_value **argv)
{
    call(context, "value_at", argc, argv);
}

void tmk_call_increase(sqlite3_context *context, int argc, sqlite3_value **argv)
{
    call(context, "increase", argc, argv);
}
