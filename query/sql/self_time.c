/* Most children lie in their parent's piece. A first pass gathers those that do not, the strays,
 * and a second joins each span with its children of both sorts. */
#include "query/sql/self_time.h"

#include "storage/open_spans.h"
#include "storage/timeline_index.h"

#define NO_ROW UINT32_MAX
#define SPAN_COLUMN(block, field)                                                                  \
    tmk_timeline_column(block, TMK_SPANS, TMK_COLUMN(tmk_span_record, field))

typedef struct {
    uint64_t parent; /* A key_of. */
    int64_t ts, end;
} child;

typedef struct {
    tmk_db *db;
    int64_t host;
    tmk_range starts;
    GArray *pieces;
    int64_t latest_end; /* Of the pieces listed. */
    tmk_timeline_set *set;
    GArray *strays;   /* Of child. */
    GArray *children; /* Of one span. */
    GArray *self_ns;

    /* Of the piece in `set`. */
    size_t rows;
    bool is_open_set;
    const int64_t *id, *ts, *dur, *pid, *tid, *kind, *parent_id, *state;
    uint32_t *slots; /* A hash table of rows, by key_of. */
    unsigned slot_bits;
    uint32_t *first_child, *next_sibling;
} reader;

/* A span's id, moved by a hash of a thread: equal only for a child on its parent's thread. Ids that
 * follow each other stay together, so the search among strays stays in the CPU's cache. */
static uint64_t key_of(const reader *in, int64_t id, size_t row)
{
    uint64_t thread = (uint64_t)in->pid[row] * UINT64_C(0x9e3779b97f4a7c15);
    thread = (thread ^ (thread >> 32) ^ (uint64_t)in->tid[row]) * UINT64_C(0xd6e8feb86659fd93);
    return (uint64_t)id + (thread ^ (thread >> 32));
}

static bool is_superseded(const reader *in, size_t row)
{
    return in->state[row] == TMK_SPAN_OPEN && !in->is_open_set;
}

static bool is_open(const reader *in, size_t row)
{
    return in->state[row] == TMK_SPAN_OPEN || in->state[row] == TMK_SPAN_UNFINISHED;
}

static child as_child(const reader *in, size_t row)
{
    return (child){key_of(in, in->parent_id[row], row), in->ts[row],
                   is_open(in, row) ? INT64_MAX : tmk_saturating_add(in->ts[row], in->dur[row])};
}

/* The slot that holds the span with this key, or else an empty one. */
static uint32_t *find_slot(const reader *in, uint64_t key)
{
    size_t mask = ((size_t)1 << in->slot_bits) - 1;
    size_t at = (key * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - in->slot_bits);
    while (in->slots[at] != NO_ROW && key_of(in, in->id[in->slots[at]], in->slots[at]) != key) {
        at = (at + 1) & mask;
    }
    return &in->slots[at];
}

static uint32_t *fill_with_no_row(uint32_t *rows, size_t count)
{
    return memset(g_renew(uint32_t, rows, count), 0xff, count * sizeof *rows);
}

/* Lists each span's children in this piece, and adds the others to `strays` unless that is NULL. */
static void link_children(reader *in, GArray *strays)
{
    in->slot_bits = g_bit_storage(2 * in->rows);
    in->slots = fill_with_no_row(in->slots, (size_t)1 << in->slot_bits);
    in->first_child = fill_with_no_row(in->first_child, in->rows);
    in->next_sibling = fill_with_no_row(in->next_sibling, in->rows);
    for (uint32_t row = 0; row < in->rows; row++) {
        if (!is_superseded(in, row)) {
            *find_slot(in, key_of(in, in->id[row], row)) = row;
        }
    }
    for (uint32_t row = 0; row < in->rows; row++) {
        if (in->parent_id[row] == 0 || in->kind[row] != TMK_SPAN_SYNC || is_superseded(in, row)) {
            continue;
        }
        child found = as_child(in, row);
        uint32_t parent = *find_slot(in, found.parent);
        if (parent != NO_ROW) {
            in->next_sibling[row] = in->first_child[parent];
            in->first_child[parent] = row;
        } else if (strays != NULL) {
            g_array_append_val(strays, found);
        }
    }
}

/* The piece after the last is the host's open spans. False if it has no spans. */
static bool load(reader *in, size_t index)
{
    in->is_open_set = index == in->pieces->len;
    if (in->is_open_set) {
        tmk_open_spans_read(in->db, in->host, &TMK_WINDOW_ALL, in->set);
    } else if (!tmk_timeline_set_read_or_warn(in->set, in->db,
                                              &g_array_index(in->pieces, tmk_piece, index),
                                              1U << TMK_SPANS)) {
        return false;
    }
    const tmk_timeline *block = in->set->block;
    in->rows = tmk_timeline_rows(block, TMK_SPANS);
    in->id = SPAN_COLUMN(block, id);
    in->ts = SPAN_COLUMN(block, ts);
    in->dur = SPAN_COLUMN(block, dur);
    in->pid = SPAN_COLUMN(block, pid);
    in->tid = SPAN_COLUMN(block, tid);
    in->kind = SPAN_COLUMN(block, kind);
    in->parent_id = SPAN_COLUMN(block, parent_id);
    in->state = SPAN_COLUMN(block, state);
    return in->rows > 0;
}

static int in_order(const void *left, const void *right)
{
    const child *a = left;
    const child *b = right;
    if (a->parent != b->parent) {
        return a->parent < b->parent ? -1 : 1;
    }
    return (a->ts > b->ts) - (a->ts < b->ts);
}

/* The strays from `*first` to `*end` are the children of `parent`. */
static void find_strays(const GArray *strays, uint64_t parent, size_t *first, size_t *end)
{
    const child *all = (const void *)strays->data;
    size_t low = 0;
    for (size_t high = strays->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].parent < parent) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    *first = *end = low;
    while (*end < strays->len && all[*end].parent == parent) {
        ++*end;
    }
}

static void sort_near_children(reader *in, size_t row)
{
    in->children->len = 0;
    for (uint32_t at = in->first_child[row]; at != NO_ROW; at = in->next_sibling[at]) {
        child found = as_child(in, at);
        g_array_append_val(in->children, found);
    }
    if (in->children->len > 1) {
        g_array_sort(in->children, in_order);
    }
}

static int64_t self_time_of(reader *in, size_t row)
{
    sort_near_children(in, row);
    size_t stray = 0;
    size_t strays_end = 0;
    find_strays(in->strays, key_of(in, in->id[row], row), &stray, &strays_end);
    const child *strays = (const void *)in->strays->data;
    const child *near = (const void *)in->children->data;
    int64_t self_ns = MAX(in->dur[row], 0);
    int64_t end = tmk_saturating_add(in->ts[row], self_ns);
    int64_t covered_until = in->ts[row];
    for (size_t i = 0; i < in->children->len || stray < strays_end;) {
        bool near_is_next =
            stray == strays_end || (i < in->children->len && near[i].ts < strays[stray].ts);
        const child *next = near_is_next ? &near[i++] : &strays[stray++];
        int64_t from = MAX(next->ts, covered_until);
        int64_t to = MIN(next->end, end);
        if (next->ts >= in->ts[row] && from < to) {
            self_ns -= to - from;
            covered_until = to;
        }
    }
    return self_ns;
}

static void measure_piece(reader *in)
{
    link_children(in, NULL);
    int64_t *self_ns = (void *)g_array_set_size(in->self_ns, (unsigned)in->rows)->data;
    for (size_t row = 0; row < in->rows; row++) {
        if (is_superseded(in, row) || !tmk_range_holds(in->starts, in->ts[row])) {
            self_ns[row] = TMK_SELF_LEFT_OUT;
        } else {
            self_ns[row] = is_open(in, row) ? TMK_SELF_OPEN : self_time_of(in, row);
        }
    }
}

static void list_piece(const tmk_piece *piece, const tmk_timeline_summary *summary, void *data)
{
    reader *in = data;
    if (summary->tables >> TMK_SPANS & 1) {
        g_array_append_vals(in->pieces, piece, 1);
        in->latest_end = MAX(in->latest_end, summary->latest_end);
    }
}

static void list_pieces(reader *in, tmk_range starts)
{
    g_array_set_size(in->pieces, 0);
    tmk_timeline_index_visit(in->db, in->host, &(tmk_window){starts, TMK_RANGE_ALL}, list_piece,
                             in);
}

/* A child may start after the range, for as long as a span of the range runs. */
static void gather_strays(reader *in)
{
    list_pieces(in, in->starts);
    size_t open_rows = load(in, in->pieces->len) ? in->rows : 0;
    for (size_t row = 0; row < open_rows; row++) { /* Some are given as ended. */
        in->latest_end = MAX(in->latest_end, tmk_saturating_add(in->ts[row], in->dur[row]));
    }
    list_pieces(in, (tmk_range){in->starts.first, MAX(in->starts.last, in->latest_end)});
    for (size_t i = 0; i <= in->pieces->len && tmk_db_ok(in->db); i++) {
        if (load(in, i)) {
            link_children(in, in->strays);
        }
    }
    g_array_sort(in->strays, in_order);
}

void tmk_self_time_visit(tmk_db *db, int64_t host, tmk_range starts, tmk_self_time_visitor visit,
                         void *data)
{
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(tmk_piece));
    g_autoptr(GArray) strays = g_array_new(FALSE, FALSE, sizeof(child));
    g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(child));
    g_autoptr(GArray) self_ns = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(tmk_timeline_set) set = tmk_timeline_set_new();
    reader in = {.db = db,
                 .host = host,
                 .starts = starts,
                 .pieces = pieces,
                 .latest_end = INT64_MIN,
                 .set = set,
                 .strays = strays,
                 .children = children,
                 .self_ns = self_ns};
    gather_strays(&in);
    list_pieces(&in, starts);
    for (size_t i = 0; i <= pieces->len && tmk_db_ok(db); i++) {
        if (load(&in, i)) {
            measure_piece(&in);
            visit(set->block, (const void *)self_ns->data, data);
        }
    }
    g_free(in.slots);
    g_free(in.first_child);
    g_free(in.next_sibling);
}
