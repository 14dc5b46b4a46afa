/* `span_stats(since, until, hosts)`: the spans' counts, totals and percentiles, by name. */
#include "query/sql/table.h"

#include "query/sql/self_time.h"

#include <math.h>

enum {
    CATEGORY,
    NAME,
    COUNT,
    OPEN,
    TOTAL,
    SELF,
    P50,
    P90,
    P99,
    LONGEST,
    SINCE,
    UNTIL,
    HOSTS
};

static const tmk_column columns[] = {
    [CATEGORY] = {.name = "category", .type = TMK_SQL_TEXT},
    [NAME] = {.name = "name", .type = TMK_SQL_TEXT},
    [COUNT] = {.name = "count", .type = TMK_SQL_INT},
    [OPEN] = {.name = "open", .type = TMK_SQL_INT},
    [TOTAL] = {.name = "total_ns", .type = TMK_SQL_DURATION},
    [SELF] = {.name = "self_ns", .type = TMK_SQL_DURATION},
    [P50] = {.name = "p50_ns", .type = TMK_SQL_DURATION},
    [P90] = {.name = "p90_ns", .type = TMK_SQL_DURATION},
    [P99] = {.name = "p99_ns", .type = TMK_SQL_DURATION},
    [LONGEST] = {.name = "max_ns", .type = TMK_SQL_DURATION},
    [SINCE] = {.name = "since", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
    [UNTIL] = {.name = "until", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
    [HOSTS] = {.name = "hosts", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT, .gain = 100},
};

static const double percents[] = {[P50] = 50, [P90] = 90, [P99] = 99, [LONGEST] = 100};

typedef struct {
    char *category, *name;
    int64_t open, total_ns, self_ns;
    GArray *durations;
} group;

typedef struct {
    tmk_session *session;
    GPtrArray *groups;
    GHashTable *known; /* The same groups, as a set. */
    size_t next_group;
    uint64_t arguments_hash;
} stats_cursor;

static unsigned hash_group(const void *data)
{
    const group *named = data;
    return g_str_hash(named->category) * 31 + g_str_hash(named->name);
}

static gboolean groups_equal(const void *left, const void *right)
{
    const group *a = left;
    const group *b = right;
    return strcmp(a->name, b->name) == 0 && strcmp(a->category, b->category) == 0;
}

static void free_group(void *data)
{
    group *old = data;
    g_array_unref(old->durations);
    g_free(old->category);
    g_free(old->name);
    g_free(old);
}

static void *open_stats(tmk_session *session, const tmk_table *table G_GNUC_UNUSED)
{
    stats_cursor *cursor = g_new(stats_cursor, 1);
    *cursor = (stats_cursor){.session = session,
                             .groups = g_ptr_array_new_with_free_func(free_group),
                             .known = g_hash_table_new(hash_group, groups_equal)};
    return cursor;
}

static void close_stats(void *data)
{
    stats_cursor *cursor = data;
    g_hash_table_unref(cursor->known);
    g_ptr_array_unref(cursor->groups);
    g_free(cursor);
}

static group *find_group(stats_cursor *cursor, const char *category, const char *name)
{
    group *found = g_hash_table_lookup(
        cursor->known, &(group){.category = (char *)category, .name = (char *)name});
    if (found == NULL) {
        found = g_new(group, 1);
        *found = (group){.category = g_strdup(category),
                         .name = g_strdup(name),
                         .durations = g_array_new(FALSE, FALSE, sizeof(int64_t))};
        g_hash_table_add(cursor->known, found);
        g_ptr_array_add(cursor->groups, found);
    }
    return found;
}

/* The group that a name was last found in, which spares most spans the hashing of their texts. */
typedef struct {
    int64_t category;
    group *found;
} recent_group;

static void add_piece(const tmk_timeline *block, const int64_t *self_ns, void *cursor)
{
    const int64_t *names = tmk_timeline_column(block, TMK_SPANS, TMK_COLUMN(tmk_span_record, name));
    const int64_t *categories =
        tmk_timeline_column(block, TMK_SPANS, TMK_COLUMN(tmk_span_record, category));
    const int64_t *durations =
        tmk_timeline_column(block, TMK_SPANS, TMK_COLUMN(tmk_span_record, dur));
    g_autofree recent_group *by_name = g_new0(recent_group, tmk_timeline_text_count(block));
    for (size_t row = 0, rows = tmk_timeline_rows(block, TMK_SPANS); row < rows; row++) {
        if (self_ns[row] == TMK_SELF_LEFT_OUT) {
            continue;
        }
        recent_group *recent = &by_name[names[row]];
        if (recent->found == NULL || recent->category != categories[row]) {
            recent->category = categories[row];
            recent->found = find_group(cursor, tmk_timeline_text(block, categories[row]),
                                       tmk_timeline_text(block, names[row]));
        }
        group *into = recent->found;
        if (self_ns[row] == TMK_SELF_OPEN) {
            into->open++;
        } else {
            into->total_ns = tmk_saturating_add(into->total_ns, durations[row]);
            into->self_ns = tmk_saturating_add(into->self_ns, self_ns[row]);
            g_array_append_val(into->durations, durations[row]);
        }
    }
}

/* Turns the arguments into conditions, on SINCE for the spans' starts and on HOSTS. */
static bool read_arguments(const tmk_filter *given, tmk_filter *wanted, GError **error)
{
    for (int column = SINCE; column <= HOSTS; column++) {
        sqlite3_value *value = given->arguments[column];
        if (value == NULL || sqlite3_value_type(value) == SQLITE_NULL) {
            continue;
        }
        if (column == HOSTS) {
            tmk_filter_add_text(wanted, HOSTS, SQLITE_INDEX_CONSTRAINT_GLOB, true, value);
        } else if (sqlite3_value_numeric_type(value) <= SQLITE_FLOAT) {
            tmk_filter_add_integer(
                wanted, SINCE,
                column == SINCE ? SQLITE_INDEX_CONSTRAINT_GE : SQLITE_INDEX_CONSTRAINT_LT, value);
        } else {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "span_stats: '%s' is not a time; give nanoseconds since 1970, as in "
                            "span_stats(ago('10m'), now(), 'web-*')",
                            sqlite3_value_text(value));
        }
    }
    return true;
}

static void start(void *data, const tmk_filter *filter)
{
    stats_cursor *cursor = data;
    g_hash_table_remove_all(cursor->known);
    g_ptr_array_set_size(cursor->groups, 0);
    cursor->next_group = 0;
    tmk_filter wanted = {0};
    tmk_filter_reset(&wanted);
    GError *error = NULL;
    if (!read_arguments(filter, &wanted, &error)) {
        tmk_db_fail(cursor->session->db, error);
    } else if (!wanted.impossible) {
        tmk_range starts = wanted.ranges[SINCE];
        cursor->arguments_hash = tmk_identity((int64_t[]){starts.first, starts.last}, 2);
        g_autoptr(GArray) hosts = tmk_filter_hosts(&wanted, HOSTS, cursor->session);
        for (size_t i = 0; i < hosts->len; i++) {
            const tmk_host_row *host = &g_array_index(hosts, tmk_host_row, i);
            cursor->arguments_hash = tmk_identity_with_text(cursor->arguments_hash, host->name);
            tmk_self_time_visit(cursor->session->db, host->id, starts, add_piece, cursor);
        }
    }
    tmk_filter_clear(&wanted);
}

static bool next(void *data)
{
    stats_cursor *cursor = data;
    return cursor->next_group++ < cursor->groups->len;
}

/* The value that sorting would put at `rank`: Hoare's selection, which takes linear time. */
static int64_t select_rank(int64_t *values, int64_t count, int64_t rank)
{
    for (int64_t low = 0, high = count - 1; low < high;) {
        int64_t pivot = values[low + (int64_t)(g_random_int() % (uint64_t)(high - low + 1))];
        int64_t left = low;
        int64_t right = high;
        while (left <= right) {
            if (values[left] < pivot) {
                left++;
            } else if (values[right] > pivot) {
                right--;
            } else {
                int64_t moved = values[left];
                values[left++] = values[right];
                values[right--] = moved;
            }
        }
        low = rank > right ? left : low;
        high = rank < left ? right : high;
    }
    return values[rank];
}

/* As the function `percentile` gives it, to the nearest nanosecond. */
static int64_t percentile_of(GArray *durations, double percent)
{
    int64_t *values = (void *)durations->data;
    double position = percent * (durations->len - 1) / 100;
    int64_t rank = (int64_t)position;
    int64_t below = select_rank(values, durations->len, rank);
    if (rank + 1 == durations->len) {
        return below;
    }
    int64_t above = INT64_MAX;
    for (int64_t i = rank + 1; i < durations->len; i++) {
        above = MIN(above, values[i]);
    }
    return below + llround((position - (double)rank) * (double)tmk_saturating_sub(above, below));
}

static void column(void *data, int which, sqlite3_context *result)
{
    const stats_cursor *cursor = data;
    const group *row = cursor->groups->pdata[cursor->next_group - 1];
    if (which == CATEGORY || which == NAME) {
        sqlite3_result_text(result, which == NAME ? row->name : row->category, -1,
                            SQLITE_TRANSIENT);
    } else if (which == COUNT || which == OPEN) {
        sqlite3_result_int64(result, which == OPEN ? row->open : row->durations->len);
    } else if (which == TOTAL || which == SELF) {
        sqlite3_result_int64(result, which == SELF ? row->self_ns : row->total_ns);
    } else if (row->durations->len > 0) {
        sqlite3_result_int64(result, percentile_of(row->durations, percents[which]));
    }
}

static uint64_t identity(void *data)
{
    const stats_cursor *cursor = data;
    const group *row = cursor->groups->pdata[cursor->next_group - 1];
    return tmk_identity_with_text(tmk_identity_with_text(cursor->arguments_hash, row->category),
                                  row->name);
}

const tmk_table tmk_table_span_stats = {
    .name = "span_stats",
    .columns = columns,
    .column_count = G_N_ELEMENTS(columns),
    .open = open_stats,
    .close = close_stats,
    .start = start,
    .next = next,
    .column = column,
    .identity = identity,
};
