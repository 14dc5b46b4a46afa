/* `caveats(since, until, hosts)`: the gaps and the clock error that touch an answer. */
#include "query/sql/rows_table.h"

#include "base/readable.h"
#include "query/analysis/clock_error.h"

enum {
    KIND,
    HOST,
    TS,
    DUR,
    SOURCE,
    COUNT,
    ERROR,
    SUMMARY,
    SINCE,
    UNTIL,
    HOSTS
};

static const tmk_column columns[] = {
    [KIND] = {.name = "kind", .type = TMK_SQL_TEXT},
    [HOST] = {.name = "host", .type = TMK_SQL_TEXT},
    [TS] = {.name = "ts", .type = TMK_SQL_TIMESTAMP},
    [DUR] = {.name = "dur", .type = TMK_SQL_DURATION},
    [SOURCE] = {.name = "source", .type = TMK_SQL_TEXT},
    [COUNT] = {.name = "count", .type = TMK_SQL_INT},
    [ERROR] = {.name = "error", .type = TMK_SQL_DURATION},
    [SUMMARY] = {.name = "summary", .type = TMK_SQL_TEXT},
    [SINCE] = {.name = "since", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
    [UNTIL] = {.name = "until", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
    [HOSTS] = {.name = "hosts", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT, .gain = 100},
};

enum {
    MAX_GAP_SENTENCES = 4
};

/* The gaps of one host and source. */
typedef struct {
    const tmk_host_row *host;
    char *source, *reason; /* The latest reason. */
    int64_t ts, end, covered_ns;
    int64_t gaps, lost; /* `lost` is negative if any gap has no count. */
} loss;

static void clear_loss(void *data)
{
    g_free(((loss *)data)->source);
    g_free(((loss *)data)->reason);
}

/* Gaps come in order of their starts. */
static void add_gap(loss *into, int64_t ts, int64_t end, int64_t lost, const char *reason)
{
    int64_t from = MAX(ts, into->end);
    into->covered_ns =
        tmk_saturating_add(into->covered_ns, end > from ? tmk_saturating_sub(end, from) : 0);
    into->end = MAX(into->end, end);
    into->gaps++;
    into->lost = lost < 0 || into->lost < 0 ? -1 : tmk_saturating_add(into->lost, lost);
    g_free(into->reason);
    into->reason = g_strdup(reason);
}

static int compare_losses(const void *left, const void *right)
{
    const loss *a = left;
    const loss *b = right;
    if (a->covered_ns != b->covered_ns) {
        return a->covered_ns > b->covered_ns ? -1 : 1;
    }
    return a->host != b->host ? strcmp(a->host->name, b->host->name) : strcmp(a->source, b->source);
}

/* The longest first. A gap that is still open lasts until now. */
static GArray *find_losses(tmk_session *session, tmk_range range, GArray *hosts)
{
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i < hosts->len; i++) {
        tmk_host_row *host = &g_array_index(hosts, tmk_host_row, i);
        g_hash_table_insert(by_id, &host->id, host);
    }
    GArray *losses = g_array_new(FALSE, FALSE, sizeof(loss));
    g_array_set_clear_func(losses, clear_loss);
    g_autoptr(tmk_rows) rows = tmk_db_query(
        session->db,
        "SELECT host, source, max(ts, ?1), min(ifnull(ts + dur, max(ts, ?3)), ?2 + 1),"
        " ifnull(count, -1), reason FROM tmk_gaps"
        " WHERE ts <= ?2 AND (ts >= ?1 OR ifnull(ts + dur, ?3) > ?1) ORDER BY host, source, ts",
        TMK_INT(range.first), TMK_INT(range.last), TMK_INT(session->now_ns));
    loss *last = NULL;
    while (tmk_db_next(session->db, rows)) {
        const tmk_host_row *host =
            g_hash_table_lookup(by_id, &(int64_t){sqlite3_column_int64(rows, 0)});
        const char *source = tmk_rows_text(rows, 1);
        int64_t ts = sqlite3_column_int64(rows, 2);
        if (host == NULL) {
            continue;
        }
        if (last == NULL || last->host != host || !g_str_equal(last->source, source)) {
            loss first = {.host = host, .source = g_strdup(source), .ts = ts, .end = ts};
            g_array_append_val(losses, first);
            last = &g_array_index(losses, loss, losses->len - 1);
        }
        add_gap(last, ts, sqlite3_column_int64(rows, 3), sqlite3_column_int64(rows, 4),
                tmk_rows_text(rows, 5));
    }
    g_array_sort(losses, compare_losses);
    return losses;
}

static void describe_loss(tmk_table_rows *rows, const loss *lost)
{
    g_autoptr(GString) text = g_string_new(lost->host->name);
    g_string_append(text, " has ");
    if (lost->gaps == 1) {
        g_string_append(text, "a gap");
    } else {
        tmk_readable_integer(text, lost->gaps, "");
        g_string_append(text, " gaps");
    }
    g_string_append_printf(text, " in %s", lost->source);
    if (lost->covered_ns > 0) {
        g_string_append(text, " for ");
        tmk_readable_integer(text, lost->covered_ns, "ns");
    }
    if (lost->lost > 0) {
        g_string_append(text, ", with ");
        tmk_readable_integer(text, lost->lost, "");
        g_string_append(text, " lost");
    }
    tmk_table_rows_printf(rows, SUMMARY, "%s%s%s.", text->str, *lost->reason != '\0' ? ": " : "",
                          lost->reason);
}

static void add_the_rest(tmk_table_rows *rows, GArray *losses, size_t described)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new(NULL, NULL);
    int64_t gaps = 0;
    for (size_t i = described; i < losses->len; i++) {
        g_hash_table_add(hosts, (void *)g_array_index(losses, loss, i).host);
        gaps += g_array_index(losses, loss, i).gaps;
    }
    g_autoptr(GString) text = g_string_new("There are ");
    tmk_readable_integer(text, gaps, "");
    g_string_append(text, " more gaps on ");
    tmk_readable_integer(text, g_hash_table_size(hosts), "");
    tmk_table_rows_add(rows);
    tmk_table_rows_text(rows, KIND, "more");
    tmk_table_rows_printf(rows, SUMMARY, "%s host%s; the table `gaps` lists them.", text->str,
                          g_hash_table_size(hosts) == 1 ? "" : "s");
}

static void add_gaps(tmk_table_rows *rows, tmk_session *session, tmk_range range, GArray *hosts)
{
    g_autoptr(GArray) losses = find_losses(session, range, hosts);
    size_t described = losses->len <= MAX_GAP_SENTENCES ? losses->len : MAX_GAP_SENTENCES - 1;
    for (size_t i = 0; i < losses->len; i++) {
        const loss *lost = &g_array_index(losses, loss, i);
        tmk_table_rows_add(rows);
        tmk_table_rows_text(rows, KIND, "gap");
        tmk_table_rows_text(rows, HOST, lost->host->name);
        tmk_table_rows_text(rows, SOURCE, lost->source);
        tmk_table_rows_int(rows, TS, lost->ts);
        tmk_table_rows_int(rows, DUR, lost->covered_ns);
        if (lost->lost >= 0) {
            tmk_table_rows_int(rows, COUNT, lost->lost);
        }
        if (i < described) {
            describe_loss(rows, lost);
        }
    }
    if (described < losses->len) {
        add_the_rest(rows, losses, described);
    }
}

typedef struct {
    int64_t measured, unmeasured; /* Hosts. */
    int64_t worst_ns, next_worst_ns;
    const char *worst, *first_unmeasured;
} clock_tally;

static clock_tally tally_clocks(tmk_db *db, tmk_range range, GArray *hosts)
{
    clock_tally tally = {0};
    for (size_t i = 0; i < hosts->len; i++) {
        const tmk_host_row *host = &g_array_index(hosts, tmk_host_row, i);
        int64_t bound_ns = tmk_clock_error_bound(db, host->id, range);
        if (bound_ns == TMK_CLOCK_UNMEASURED) {
            tally.first_unmeasured = tally.unmeasured++ == 0 ? host->name : tally.first_unmeasured;
        } else if (bound_ns >= 0) {
            bool is_worst = tally.measured++ == 0 || bound_ns > tally.worst_ns;
            tally.next_worst_ns = is_worst ? tally.worst_ns : MAX(tally.next_worst_ns, bound_ns);
            tally.worst_ns = MAX(tally.worst_ns, bound_ns);
            tally.worst = is_worst ? host->name : tally.worst;
        }
    }
    return tally;
}

static void add_clock_row(tmk_table_rows *rows, const char *host, int64_t hosts)
{
    tmk_table_rows_add(rows);
    tmk_table_rows_text(rows, KIND, "clock");
    tmk_table_rows_text(rows, HOST, host);
    tmk_table_rows_int(rows, COUNT, hosts);
}

static void add_clocks(tmk_table_rows *rows, tmk_db *db, tmk_range range, GArray *hosts)
{
    clock_tally tally = tally_clocks(db, range, hosts);
    if (tally.measured > 1) {
        int64_t error_ns = tmk_saturating_add(tally.worst_ns, tally.next_worst_ns);
        g_autofree char *error = tmk_readable_text((double)error_ns, "ns");
        add_clock_row(rows, tally.worst, tally.measured);
        tmk_table_rows_int(rows, ERROR, error_ns);
        tmk_table_rows_printf(rows, SUMMARY, "Times on different hosts agree to within %s.", error);
    }
    if (tally.unmeasured > 0 && tally.measured + tally.unmeasured > 1) {
        g_autofree char *others =
            g_strdup_printf(" and %" G_GINT64_FORMAT " more", tally.unmeasured - 1);
        add_clock_row(rows, tally.first_unmeasured, tally.unmeasured);
        tmk_table_rows_printf(rows, SUMMARY,
                              "The clock was never measured on %s%s, so times there may not line "
                              "up with other hosts'.",
                              tally.first_unmeasured, tally.unmeasured > 1 ? others : "");
    }
}

static bool fill(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
{
    tmk_range range;
    if (!tmk_argument_range(arguments, SINCE, UNTIL, &range, error)) {
        return false;
    }
    g_autoptr(GArray) hosts = tmk_argument_hosts(arguments, HOSTS);
    if (range.first <= range.last) {
        add_gaps(rows, arguments->session, range, hosts);
        add_clocks(rows, arguments->session->db, range, hosts);
    }
    return true;
}

const tmk_table tmk_table_caveats = {
    .name = "caveats",
    .example = "caveats(ago('10m'), now(), 'web-*')",
    TMK_ROWS_TABLE(columns, fill),
};
