#include "query/sql/timeline_cursor.h"

#include "query/sql/timeline_cache.h"
#include "storage/timeline_index.h"

typedef struct {
    size_t host; /* Index into the cursor's hosts. */
    bool apart;  /* Not `piece`, but the rows that are in no piece: open spans, or flows' links. */
    tmk_piece piece;
    size_t first_range, range_count; /* Its id ranges. */
} candidate;

/* Which of the SQL table's columns have these roles, or -1. */
typedef struct {
    int host, arrival, end, id, ts, name;
} column_roles;

typedef enum {
    UNJUDGED,
    ACCEPTED,
    REJECTED
} verdict;

typedef struct {
    tmk_session *session;
    const tmk_table *table;
    tmk_timeline_table source;
    column_roles roles;
    tmk_timeline_cache *cache;
    const tmk_filter *filter;

    /* The pieces worth reading. They are listed again only when what chose them has changed. */
    GString *listed_for;
    GArray *hosts;
    GArray *candidates;
    GArray *id_ranges;
    size_t listing_host;
    size_t next_candidate;

    int checked[TMK_TABLE_MAX_COLUMNS]; /* The columns that have conditions. */
    int checked_count;
    int looked_up; /* One of them that must equal a number, or -1. */

    const candidate *current;
    tmk_loaded_piece *loaded;
    GByteArray *verdicts; /* For each checked column, on each of the piece's texts. */
    size_t next_row, row;
    size_t part, part_start;
} timeline_cursor;

static int column_from(const tmk_table *table, int source)
{
    for (int i = 0; i < table->column_count && source >= 0; i++) {
        if (table->columns[i].source == source) {
            return i;
        }
    }
    return -1;
}

void *tmk_timeline_cursor_open(tmk_session *session, const tmk_table *table)
{
    const tmk_timeline_shape *shape = &tmk_timeline_shapes[table->source];
    timeline_cursor *cursor = g_new(timeline_cursor, 1);
    *cursor = (timeline_cursor){
        .session = session,
        .table = table,
        .source = (tmk_timeline_table)table->source,
        .roles = {.host = column_from(table, TMK_FROM_HOST),
                  .arrival = column_from(table, TMK_FROM_ARRIVAL),
                  .end = column_from(table, TMK_FROM_END),
                  .id = column_from(table, shape->id),
                  .ts = column_from(table, shape->ts),
                  .name = column_from(table, shape->name)},
        .cache = tmk_timeline_cache_new(session->db, (tmk_timeline_table)table->source),
        .listed_for = g_string_new(NULL),
        .candidates = g_array_new(FALSE, FALSE, sizeof(candidate)),
        .id_ranges = g_array_new(FALSE, FALSE, sizeof(tmk_range)),
        .verdicts = g_byte_array_new(),
    };
    return cursor;
}

void tmk_timeline_cursor_close(void *data)
{
    timeline_cursor *cursor = data;
    tmk_timeline_cache_free(cursor->cache);
    g_string_free(cursor->listed_for, TRUE);
    g_clear_pointer(&cursor->hosts, g_array_unref);
    g_array_unref(cursor->candidates);
    g_array_unref(cursor->id_ranges);
    g_byte_array_unref(cursor->verdicts);
    g_free(cursor);
}

static tmk_range range_of(const timeline_cursor *cursor, int column)
{
    return column >= 0 ? cursor->filter->ranges[column] : TMK_RANGE_ALL;
}

static tmk_window window_of(const timeline_cursor *cursor)
{
    return (tmk_window){range_of(cursor, cursor->roles.ts),
                        range_of(cursor, cursor->roles.arrival)};
}

static bool may_have_name(const timeline_cursor *cursor, const tmk_timeline_summary *summary)
{
    if (!summary->names_complete || !tmk_filter_has_text(cursor->filter, cursor->roles.name)) {
        return true;
    }
    tmk_reader names = summary->names;
    for (tmk_name_summary name; tmk_timeline_summary_next_name(&names, &name);) {
        if (name.table == cursor->source &&
            tmk_filter_accepts(cursor->filter, cursor->roles.name, name.name)) {
            return true;
        }
    }
    return false;
}

static void consider(const tmk_piece *piece, const tmk_timeline_summary *summary, void *data)
{
    timeline_cursor *cursor = data;
    if ((summary->tables >> cursor->source & 1) &&
        summary->latest_end >= range_of(cursor, cursor->roles.end).first &&
        may_have_name(cursor, summary)) {
        candidate found = {.host = cursor->listing_host,
                           .piece = *piece,
                           .first_range = cursor->id_ranges->len,
                           .range_count = summary->id_range_count};
        g_array_append_val(cursor->candidates, found);
        g_array_append_vals(cursor->id_ranges, summary->id_ranges, (unsigned)found.range_count);
    }
}

static GString *describe_listing(const timeline_cursor *cursor)
{
    tmk_window window = window_of(cursor);
    GString *description = g_string_new_len((const char *)&window, sizeof window);
    tmk_put_signed(description, range_of(cursor, cursor->roles.end).first);
    for (size_t i = 0; i < cursor->filter->texts->len; i++) {
        const tmk_text_condition *text =
            &g_array_index(cursor->filter->texts, tmk_text_condition, i);
        g_string_append_printf(description, "%d %d %s%c", text->column, text->operation, text->text,
                               0);
    }
    return description;
}

static void list_candidates(timeline_cursor *cursor)
{
    g_autoptr(GString) description = describe_listing(cursor);
    if (g_string_equal(description, cursor->listed_for)) {
        return;
    }
    tmk_put_bytes(g_string_truncate(cursor->listed_for, 0), description->str, description->len);
    g_clear_pointer(&cursor->hosts, g_array_unref);
    cursor->hosts = tmk_filter_hosts(cursor->filter, cursor->roles.host, cursor->session);
    g_array_set_size(cursor->candidates, 0);
    g_array_set_size(cursor->id_ranges, 0);
    tmk_window window = window_of(cursor);
    for (size_t i = 0; i < cursor->hosts->len; i++) {
        cursor->listing_host = i;
        tmk_timeline_index_visit(cursor->session->db,
                                 g_array_index(cursor->hosts, tmk_host_row, i).id, &window,
                                 consider, cursor);
        if (cursor->source == TMK_SPANS || cursor->source == TMK_LINKS) {
            candidate apart = {.host = i, .apart = true};
            g_array_append_val(cursor->candidates, apart);
        }
    }
}

static void choose_checks(timeline_cursor *cursor)
{
    cursor->checked_count = 0;
    cursor->looked_up = -1;
    int best_gain = 0;
    for (int i = 0; i < cursor->table->column_count; i++) {
        const tmk_column *column = &cursor->table->columns[i];
        tmk_range range = cursor->filter->ranges[i];
        bool narrowed = range.first != INT64_MIN || range.last != INT64_MAX;
        if (i == cursor->roles.host || !(narrowed || tmk_filter_has_text(cursor->filter, i))) {
            continue;
        }
        cursor->checked[cursor->checked_count++] = i;
        bool is_stored = i != cursor->roles.arrival && i != cursor->roles.end;
        if (range.first == range.last && is_stored && column->gain > best_gain) {
            best_gain = column->gain;
            cursor->looked_up = i;
        }
    }
}

void tmk_timeline_cursor_start(void *data, const tmk_filter *filter)
{
    timeline_cursor *cursor = data;
    if (cursor->filter != NULL) {
        tmk_timeline_cache_keep(cursor->cache);
    }
    cursor->filter = filter;
    list_candidates(cursor);
    choose_checks(cursor);
    cursor->next_candidate = 0;
    cursor->loaded = NULL;
}

static bool may_have_ids(const timeline_cursor *cursor, const candidate *piece)
{
    tmk_range wanted = range_of(cursor, cursor->roles.id);
    for (size_t i = 0; i < piece->range_count; i++) {
        tmk_range held = g_array_index(cursor->id_ranges, tmk_range, piece->first_range + i);
        if (held.first <= wanted.last && held.last >= wanted.first) {
            return true;
        }
    }
    return cursor->roles.id < 0;
}

static const tmk_host_row *host_of(const timeline_cursor *cursor)
{
    return &g_array_index(cursor->hosts, tmk_host_row, cursor->current->host);
}

static bool next_piece(timeline_cursor *cursor)
{
    cursor->loaded = NULL;
    while (cursor->loaded == NULL) {
        if (cursor->next_candidate == cursor->candidates->len || !tmk_db_ok(cursor->session->db)) {
            return false;
        }
        cursor->current = &g_array_index(cursor->candidates, candidate, cursor->next_candidate++);
        if (cursor->current->apart && cursor->source == TMK_LINKS) {
            cursor->loaded = tmk_timeline_cache_load_flow_links(cursor->cache, host_of(cursor)->id);
        } else if (cursor->current->apart) {
            tmk_window window = window_of(cursor);
            cursor->loaded =
                tmk_timeline_cache_load_open(cursor->cache, host_of(cursor)->id, &window);
        } else if (may_have_ids(cursor, cursor->current)) {
            cursor->loaded = tmk_timeline_cache_load(cursor->cache, &cursor->current->piece);
        }
    }
    cursor->next_row = cursor->part = cursor->part_start = 0;
    g_byte_array_set_size(cursor->verdicts, 0);
    return true;
}

static int64_t field(const timeline_cursor *cursor, int source)
{
    return tmk_timeline_column(cursor->loaded->set->block, cursor->source,
                               source & TMK_FIELD_MASK)[cursor->row];
}

/* The part that the current row is in. Rows only go forward within a piece. */
static const tmk_timeline_part *part_of(timeline_cursor *cursor)
{
    for (;; cursor->part++) {
        const tmk_timeline_part *part =
            &g_array_index(cursor->loaded->set->parts, tmk_timeline_part, cursor->part);
        size_t end = cursor->part_start + (size_t)part->rows[cursor->source];
        if (cursor->row < end) {
            return part;
        }
        cursor->part_start = end;
    }
}

static bool accepts_text(timeline_cursor *cursor, int check, int64_t text)
{
    const tmk_timeline *block = cursor->loaded->set->block;
    size_t texts = tmk_timeline_text_count(block);
    if (cursor->verdicts->len == 0) {
        g_byte_array_set_size(cursor->verdicts, (unsigned)(texts * (size_t)cursor->checked_count));
        memset(cursor->verdicts->data, UNJUDGED, cursor->verdicts->len);
    }
    uint8_t *judged = &cursor->verdicts->data[(size_t)check * texts + (size_t)text];
    if (*judged == UNJUDGED) {
        *judged = tmk_filter_accepts(cursor->filter, cursor->checked[check],
                                     tmk_timeline_text(block, text))
                      ? ACCEPTED
                      : REJECTED;
    }
    return *judged == ACCEPTED;
}

static int64_t state_of(const timeline_cursor *cursor)
{
    return cursor->source == TMK_SPANS ? field(cursor, TMK_COLUMN(tmk_span_record, state))
                                       : TMK_SPAN_WHOLE;
}

static int64_t value_of(timeline_cursor *cursor, int source)
{
    if (source == TMK_FROM_ARRIVAL) {
        return part_of(cursor)->origin.arrival;
    }
    if (source != TMK_FROM_END) {
        return field(cursor, source);
    }
    const tmk_timeline_shape *shape = &tmk_timeline_shapes[cursor->source];
    return state_of(cursor) == TMK_SPAN_OPEN
               ? INT64_MAX
               : tmk_saturating_add(field(cursor, shape->ts), field(cursor, shape->dur));
}

static bool accepts_row(timeline_cursor *cursor)
{
    for (int check = 0; check < cursor->checked_count; check++) {
        int index = cursor->checked[check];
        const tmk_column *column = &cursor->table->columns[index];
        int64_t value = value_of(cursor, column->source);
        if (column->use == TMK_BY_TEXT ? !accepts_text(cursor, check, value)
                                       : !tmk_range_holds(cursor->filter->ranges[index], value)) {
            return false;
        }
    }
    return cursor->current->apart || state_of(cursor) != TMK_SPAN_OPEN;
}

static bool next_in_piece(timeline_cursor *cursor)
{
    size_t rows = tmk_timeline_rows(cursor->loaded->set->block, cursor->source);
    int key = cursor->looked_up;
    while (cursor->next_row < rows) {
        cursor->row = cursor->next_row;
        if (key >= 0) {
            cursor->row = tmk_timeline_cache_find(
                cursor->cache, cursor->loaded, cursor->table->columns[key].source & TMK_FIELD_MASK,
                cursor->filter->ranges[key].first, cursor->row);
        }
        cursor->next_row = cursor->row + 1;
        if (cursor->row < rows && accepts_row(cursor)) {
            return true;
        }
    }
    return false;
}

bool tmk_timeline_cursor_next(void *data)
{
    timeline_cursor *cursor = data;
    while (cursor->loaded == NULL || !next_in_piece(cursor)) {
        if (!next_piece(cursor)) {
            return false;
        }
    }
    return true;
}

void tmk_timeline_cursor_column(void *data, int column, sqlite3_context *result)
{
    timeline_cursor *cursor = data;
    int source = cursor->table->columns[column].source;
    int64_t value = value_of(cursor, source);
    bool is_field = source < TMK_FROM_HOST;
    if (source == TMK_FROM_HOST) {
        sqlite3_result_text(result, host_of(cursor)->name, -1, SQLITE_TRANSIENT);
    } else if (tmk_timeline_column_is_null(&cursor->table->columns[column], value,
                                           state_of(cursor))) {
        sqlite3_result_null(result);
    } else if (cursor->table->columns[column].choices != NULL) {
        sqlite3_result_text(result, cursor->table->columns[column].choices[value], -1,
                            SQLITE_STATIC);
    } else if (is_field &&
               (tmk_timeline_shapes[cursor->source].texts >> (source & TMK_FIELD_MASK) & 1)) {
        sqlite3_result_text(result, tmk_timeline_text(cursor->loaded->set->block, value), -1,
                            SQLITE_TRANSIENT);
    } else {
        sqlite3_result_int64(result, value);
    }
}

uint64_t tmk_timeline_cursor_identity(void *data)
{
    const timeline_cursor *cursor = data;
    const candidate *piece = cursor->current;
    int64_t numbers[] = {host_of(cursor)->id, piece->piece.id, piece->piece.in_journal,
                         piece->apart && cursor->source == TMK_SPANS
                             ? field(cursor, TMK_COLUMN(tmk_span_record, id))
                             : (int64_t)cursor->row};
    return tmk_identity(numbers, G_N_ELEMENTS(numbers));
}
