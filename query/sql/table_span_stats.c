/* `span_stats(since, until, hosts)`: the spans' counts, totals and percentiles, by name. */
#include "query/sql/rows_table.h"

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
    GPtrArray *groups;
    GHashTable *known; /* The same groups, as a set. */
} grouping;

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

static group *find_group(grouping *so_far, const char *category, const char *name)
{
    group *found = g_hash_table_lookup(
        so_far->known, &(group){.category = (char *)category, .name = (char *)name});
    if (found == NULL) {
        found = g_new(group, 1);
        *found = (group){.category = g_strdup(category),
                         .name = g_strdup(name),
                         .durations = g_array_new(FALSE, FALSE, sizeof(int64_t))};
        g_hash_table_add(so_far->known, found);
        g_ptr_array_add(so_far->groups, found);
    }
    return found;
}

/* The group that a name was last found in, which spares most spans the hashing of their texts. */
typedef struct {
    int64_t category;
    group *found;
} recent_group;

static void add_piece(const tmk_timeline *block, const int64_t *self_ns, void *so_far)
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
            recent->found = find_group(so_far, tmk_timeline_text(block, categories[row]),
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

static void add_row(tmk_table_rows *rows, const group *named)
{
    tmk_table_rows_add(rows);
    tmk_table_rows_text(rows, CATEGORY, named->category);
    tmk_table_rows_text(rows, NAME, named->name);
    tmk_table_rows_int(rows, COUNT, named->durations->len);
    tmk_table_rows_int(rows, OPEN, named->open);
    tmk_table_rows_int(rows, TOTAL, named->total_ns);
    tmk_table_rows_int(rows, SELF, named->self_ns);
    for (int column = P50; column <= LONGEST && named->durations->len > 0; column++) {
        tmk_table_rows_int(rows, column, percentile_of(named->durations, percents[column]));
    }
}

static bool fill(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
{
    tmk_range starts;
    if (!tmk_argument_range(arguments, SINCE, UNTIL, &starts, error)) {
        return false;
    }
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(free_group);
    g_autoptr(GHashTable) known = g_hash_table_new(hash_group, groups_equal);
    g_autoptr(GArray) hosts = tmk_argument_hosts(arguments, HOSTS);
    for (size_t i = 0; i < hosts->len && starts.first <= starts.last; i++) {
        tmk_self_time_visit(arguments->session->db, g_array_index(hosts, tmk_host_row, i).id,
                            starts, add_piece, &(grouping){groups, known});
    }
    for (size_t i = 0; i < groups->len; i++) {
        add_row(rows, groups->pdata[i]);
    }
    return true;
}

const tmk_table tmk_table_span_stats = {
    .name = "span_stats",
    .example = "span_stats(ago('10m'), now(), 'web-*')",
    TMK_ROWS_TABLE(columns, fill),
};
