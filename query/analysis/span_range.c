/* Chooses the range of a span graph, mostly from the summaries of pieces. */
#include "base/clock.h"
#include "base/text.h"
#include "query/analysis/span_graph_private.h"
#include "storage/open_spans.h"
#include "storage/timeline_index.h"

/* How far back to look for what is upstream of a span. */
#define UPSTREAM_NS (10 * TMK_SECOND)

typedef struct {
    tmk_piece piece;
    int64_t latest_end, spans;
    bool may_have;      /* The name or the id that is sought. */
    int64_t longest_ns; /* Of the spans with that name. */
} piece_facts;

typedef struct {
    const char *name; /* Or NULL, to seek `id`. */
    int64_t id;
    GArray *pieces;
} survey;

bool tmk_span_name_matches(const char *name, const char *span_name)
{
    return strcmp(name, span_name) == 0 || tmk_glob_match(name, span_name);
}

static void note_piece(const tmk_piece *piece, const tmk_timeline_summary *summary, void *data)
{
    survey *sought = data;
    if (!(summary->tables >> TMK_SPANS & 1)) {
        return;
    }
    piece_facts facts = {.piece = *piece, .latest_end = summary->latest_end};
    tmk_reader names = summary->names;
    for (tmk_name_summary name; tmk_timeline_summary_next_name(&names, &name);) {
        facts.spans += name.table == TMK_SPANS ? name.count : 0;
        if (name.table == TMK_SPANS && sought->name != NULL &&
            tmk_span_name_matches(sought->name, name.name)) {
            facts.may_have = true;
            facts.longest_ns = MAX(facts.longest_ns, name.longest_ns);
        }
    }
    if (!summary->names_complete) {
        facts.spans = -1;
        facts.may_have = true;
        facts.longest_ns = INT64_MAX;
    }
    if (sought->name == NULL) {
        facts.may_have = tmk_timeline_summary_may_hold_id(summary, sought->id);
    }
    g_array_append_val(sought->pieces, facts);
}

/* For a piece with too many names to list. A journal entry is at most a full block. */
static int64_t most_spans_in(tmk_db *db, const tmk_piece *piece)
{
    return piece->in_journal ? 16384
                             : tmk_db_run(db, "SELECT rows FROM tmk_timeline_chunks WHERE id = ?",
                                          TMK_INT(piece->id));
}

static int latest_first(const void *left, const void *right)
{
    const piece_facts *a = left;
    const piece_facts *b = right;
    return (a->latest_end < b->latest_end) - (a->latest_end > b->latest_end);
}

/* The pieces with spans, on all hosts, the latest to end first. */
static GArray *list_pieces(tmk_db *db, const char *name, int64_t id)
{
    survey sought = {.name = name, .id = id};
    sought.pieces = g_array_new(FALSE, FALSE, sizeof(piece_facts));
    g_autoptr(tmk_rows) hosts = tmk_db_query(db, "SELECT id FROM tmk_hosts");
    while (tmk_db_next(db, hosts)) {
        tmk_timeline_index_visit(db, sqlite3_column_int64(hosts, 0), &TMK_WINDOW_ALL, note_piece,
                                 &sought);
    }
    g_array_sort(sought.pieces, latest_first);
    return sought.pieces;
}

/* Moves the range's start forward until no more than `most` spans can overlap it, but not past
 * `latest_start`. */
static tmk_range narrow(tmk_db *db, const GArray *pieces, tmk_range range, int64_t most,
                        int64_t latest_start)
{
    for (size_t i = 0; i < pieces->len; i++) {
        const piece_facts *facts = &g_array_index(pieces, piece_facts, i);
        if (facts->latest_end < range.first) {
            break;
        }
        if (facts->piece.min_ts <= range.last) {
            most -= facts->spans >= 0 ? facts->spans : most_spans_in(db, &facts->piece);
        }
        if (most < 0) {
            range.first = MIN(facts->latest_end, latest_start);
            break;
        }
    }
    return range;
}

static bool may_start_in(const piece_facts *facts, tmk_range starts)
{
    return facts->may_have && facts->piece.min_ts <= starts.last &&
           facts->latest_end >= starts.first;
}

tmk_range tmk_span_graph_choose_range(tmk_db *db, const char *name, tmk_range starts)
{
    g_autoptr(GArray) pieces = list_pieces(db, name, 0);
    tmk_range found = TMK_RANGE_NONE;
    int64_t latest_start = starts.first;
    for (size_t i = 0; i < pieces->len; i++) {
        const piece_facts *facts = &g_array_index(pieces, piece_facts, i);
        if (starts.first <= starts.last && may_start_in(facts, starts)) {
            tmk_range_widen(&found, MAX(facts->piece.min_ts, starts.first));
            tmk_range_widen(&found, MIN(facts->latest_end, starts.last));
            latest_start = MAX(latest_start, facts->piece.min_ts);
        }
    }
    return found.first <= found.last
               ? narrow(db, pieces, found, TMK_GRAPH_CHOSEN_SPANS, latest_start)
               : found;
}

/* Upstream spans may add half as many again. */
static tmk_range reach_upstream(tmk_db *db, const GArray *pieces, tmk_range range)
{
    tmk_range wide = {tmk_saturating_sub(range.first, UPSTREAM_NS), range.last};
    return narrow(db, pieces, wide, TMK_GRAPH_CHOSEN_SPANS * 3 / 2, range.first);
}

tmk_range tmk_span_graph_widen_range(tmk_db *db, const char *name, tmk_range starts)
{
    if (starts.first > starts.last) {
        return starts;
    }
    g_autoptr(GArray) pieces = list_pieces(db, name, 0);
    tmk_range range = starts;
    for (size_t i = 0; i < pieces->len; i++) {
        const piece_facts *facts = &g_array_index(pieces, piece_facts, i);
        if (may_start_in(facts, starts)) {
            int64_t end = tmk_saturating_add(starts.last, facts->longest_ns);
            range.last = MAX(range.last, MIN(end, facts->latest_end));
        }
    }
    return reach_upstream(db, pieces, range);
}

/* The time of the span in the block that has the id, or an empty range. */
static tmk_range find_span(const tmk_timeline *block, int64_t id, bool take_open)
{
    const int64_t *ids = tmk_timeline_column(block, TMK_SPANS, TMK_COLUMN(tmk_span_record, id));
    for (size_t row = 0, rows = tmk_timeline_rows(block, TMK_SPANS); row < rows; row++) {
        if (ids[row] != id) {
            continue;
        }
        tmk_span_record span;
        tmk_timeline_get(block, TMK_SPANS, row, &span);
        if (span.state == TMK_SPAN_WHOLE || span.state == TMK_SPAN_ENDED) {
            return (tmk_range){span.ts, tmk_saturating_add(span.ts, MAX(span.dur, 0))};
        }
        if (take_open || span.state == TMK_SPAN_UNFINISHED) {
            return (tmk_range){span.ts, INT64_MAX};
        }
    }
    return TMK_RANGE_NONE;
}

tmk_range tmk_span_graph_range_of(tmk_db *db, int64_t id)
{
    g_autoptr(GArray) pieces = list_pieces(db, NULL, id);
    g_autoptr(tmk_timeline_set) set = tmk_timeline_set_new();
    tmk_range range = TMK_RANGE_NONE;
    for (size_t i = 0; i < pieces->len && range.first > range.last; i++) {
        const piece_facts *facts = &g_array_index(pieces, piece_facts, i);
        if (facts->may_have &&
            tmk_timeline_set_read_or_warn(set, db, &facts->piece, 1U << TMK_SPANS)) {
            range = find_span(set->block, id, false);
        }
    }
    g_autoptr(tmk_rows) hosts = tmk_db_query(db, "SELECT id FROM tmk_hosts");
    while (range.first > range.last && tmk_db_next(db, hosts)) {
        tmk_open_spans_read(db, sqlite3_column_int64(hosts, 0), &TMK_WINDOW_ALL, set);
        range = find_span(set->block, id, true);
    }
    return range.first <= range.last ? reach_upstream(db, pieces, range) : range;
}

static int earliest_first(const void *left, const void *right)
{
    const piece_facts *a = left;
    const piece_facts *b = right;
    return (a->piece.min_ts > b->piece.min_ts) - (a->piece.min_ts < b->piece.min_ts);
}

/* The latest time up to which no more than `most` spans come after `ts`. */
static int64_t reach_forward(tmk_db *db, const GArray *pieces, int64_t ts, int64_t most)
{
    for (size_t i = 0; i < pieces->len; i++) {
        const piece_facts *facts = &g_array_index(pieces, piece_facts, i);
        if (facts->latest_end > ts) {
            most -= facts->spans >= 0 ? facts->spans : most_spans_in(db, &facts->piece);
        }
        if (most < 0) {
            return MAX(facts->piece.min_ts, ts);
        }
    }
    return INT64_MAX;
}

tmk_range tmk_span_graph_surround(tmk_db *db, tmk_range range, tmk_range *core)
{
    const int64_t side = TMK_GRAPH_CHOSEN_SPANS / 2;
    g_autoptr(GArray) pieces = list_pieces(db, NULL, 0);
    tmk_range before = {INT64_MIN, range.first};
    tmk_range wide = narrow(db, pieces, before, side, range.first);
    *core = narrow(db, pieces, before, side / 2, range.first);
    g_array_sort(pieces, earliest_first);
    wide.last = reach_forward(db, pieces, range.last, side);
    core->last = reach_forward(db, pieces, range.last, side / 2);
    return wide;
}
