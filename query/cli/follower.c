#include "query/cli/follower.h"

#include "query/results/row.h"

enum {
    UNPRINTED_COLUMNS = 2,
    /* A follower that is behind catches up so many arrivals at a time, which bounds its memory. */
    MAX_ARRIVALS_A_QUERY = 8,
    BACKLOG_GROWTH = 8,
};

struct tmk_follower {
    tmk_target *target;
    tmk_follower_settings settings;
    tmk_output *output;
    bool started;
    int64_t cursor; /* Every earlier arrival has been printed whole. */
    int64_t stride; /* How many arrivals a query takes. */
    GHashTable
        *seen; /* Of the rows that are done and that a query may give again: by key, arrival. */
};

/* One query. */
typedef struct {
    tmk_follower *follower;
    int64_t last_arrival;
    GQueue *backlog; /* If not NULL, the last rows are kept here instead of being printed. */
} pass;

tmk_follower *tmk_follower_new(tmk_target *target, const tmk_follower_settings *settings)
{
    tmk_follower *follower = g_new(tmk_follower, 1);
    *follower =
        (tmk_follower){.target = target,
                       .settings = *settings,
                       .output = tmk_output_new(settings->format),
                       .stride = MAX_ARRIVALS_A_QUERY,
                       .seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return follower;
}

void tmk_follower_free(tmk_follower *follower)
{
    tmk_output_free(follower->output);
    g_hash_table_unref(follower->seen);
    g_free(follower);
}

size_t tmk_follower_printed(const tmk_follower *follower)
{
    return tmk_output_rows(follower->output);
}

static bool keep_in_backlog(const pass *query, const Telemark__V1__Row *row, GError **error)
{
    Telemark__V1__Row *copy = tmk_row_copy(row, error);
    if (copy == NULL) {
        return false;
    }
    g_queue_push_tail(query->backlog, copy);
    if (query->backlog->length > query->follower->settings.backlog) {
        tmk_message_free(g_queue_pop_head(query->backlog));
    }
    return true;
}

static bool take_row(const pass *query, const Telemark__V1__Row *row, GError **error)
{
    size_t arrival = row->n_values - UNPRINTED_COLUMNS;
    g_autoptr(GString) key = g_string_new(NULL);
    tmk_value_append(key, tmk_row_value(row, arrival + 1));
    int64_t arrived = tmk_row_int(row, arrival);
    /* Noted at once, in case this query fails half way and is run again. */
    bool is_new =
        (query->backlog == NULL || arrived == query->last_arrival) &&
        g_hash_table_insert(query->follower->seen, g_strdup(key->str), GSIZE_TO_POINTER(arrived));
    if (query->backlog != NULL) {
        return keep_in_backlog(query, row, error);
    }
    return !is_new || tmk_output_add_row(query->follower->output, row, error);
}

static bool take_part(const Telemark__V1__SqlResponse *part, void *data, GError **error)
{
    const pass *query = data;
    Telemark__V1__SqlResponse description = *part;
    description.n_columns -= MIN(description.n_columns, UNPRINTED_COLUMNS);
    description.n_warnings = 0; /* They would repeat at every poll. */
    tmk_output_describe(query->follower->output, &description);
    for (size_t i = 0; i < part->n_rows; i++) {
        if (!take_row(query, part->rows[i], error)) {
            return false;
        }
    }
    return true;
}

static gboolean arrived_before(void *key G_GNUC_UNUSED, void *arrived, void *cursor)
{
    return (int64_t)GPOINTER_TO_SIZE(arrived) < *(const int64_t *)cursor;
}

static bool read_arrivals(tmk_follower *follower, int64_t first, int64_t last, GQueue *backlog,
                          GError **error)
{
    const tmk_follower_settings *settings = &follower->settings;
    pass query = {follower, last, backlog};
    if (!tmk_target_query(follower->target,
                          TMK_SQL(settings->sql, tmk_sql_int(first), tmk_sql_int(last),
                                  tmk_sql_glob(settings->host_glob),
                                  tmk_sql_glob(settings->name_glob)),
                          take_part, &query, error)) {
        return false;
    }
    follower->cursor = last;
    g_hash_table_foreach_remove(follower->seen, arrived_before, &last);
    return true;
}

static bool print_backlog(tmk_follower *follower, int64_t newest, GError **error)
{
    GQueue backlog = G_QUEUE_INIT;
    bool ok = true;
    g_hash_table_remove_all(follower->seen);
    for (int64_t reach = 1; ok; reach *= BACKLOG_GROWTH) {
        g_queue_clear_full(&backlog, tmk_message_free);
        ok = read_arrivals(follower, newest - reach, newest, &backlog, error);
        if (reach >= MIN(newest, INT32_MAX) || backlog.length == follower->settings.backlog) {
            break;
        }
    }
    for (const GList *link = backlog.head; ok && link != NULL; link = link->next) {
        ok = tmk_output_add_row(follower->output, link->data, error);
    }
    g_queue_clear_full(&backlog, tmk_message_free);
    follower->started = ok;
    return ok && tmk_output_flush(follower->output, error);
}

bool tmk_follower_poll(tmk_follower *follower, GError **error)
{
    g_autoptr(GPtrArray) rows =
        tmk_target_rows(follower->target, TMK_SQL("SELECT arrival FROM store"), error);
    if (rows == NULL) {
        return false;
    }
    int64_t newest = rows->len > 0 ? tmk_row_int(rows->pdata[0], 0) : 0;
    /* Arrivals go back only if the collector came back with another store, such as a backup. */
    if (!follower->started || newest < follower->cursor) {
        return print_backlog(follower, newest, error);
    }
    do {
        int64_t last = MIN(newest, follower->cursor + follower->stride);
        if (!read_arrivals(follower, follower->cursor, last, NULL, error) ||
            !tmk_output_flush(follower->output, error)) {
            follower->stride = 1; /* The query may have passed one of the collector's limits. */
            return false;
        }
    } while (follower->cursor < newest);
    follower->stride = MAX_ARRIVALS_A_QUERY;
    return true;
}
