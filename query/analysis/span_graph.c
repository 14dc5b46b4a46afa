/* Reads the span graph from the store. */
#include "base/clock.h"
#include "query/analysis/span_graph_private.h"
#include "query/analysis/waits.h"
#include "storage/open_spans.h"
#include "storage/timeline_index.h"

/* Flows are read from this far around the spans, whose points may be in other pieces. */
#define FLOW_MARGIN_NS TMK_SECOND

typedef struct {
    tmk_piece piece;
    unsigned tables; /* Those worth reading. */
} wanted_piece;

typedef struct {
    tmk_db *db;
    tmk_span_graph *graph;
    tmk_range range, flow_range;
    tmk_timeline_set *set;
    GArray *pieces; /* Of wanted_piece, for the host at hand. */
    int64_t *parent_ids;
    GArray *flow_points, *links;
} loader;

static bool overlaps(tmk_range range, int64_t first, int64_t last)
{
    return first <= range.last && last >= range.first;
}

static void list_timed(const tmk_piece *piece, const tmk_timeline_summary *summary, void *data)
{
    loader *load = data;
    unsigned near =
        (unsigned)overlaps(load->range, piece->min_ts, summary->latest_end) << TMK_SPANS |
        (unsigned)overlaps(load->flow_range, piece->min_ts, summary->latest_end) << TMK_FLOWS;
    /* A link has no time, so any of them may join the spans of the range. */
    wanted_piece wanted = {*piece, summary->tables & (near | 1U << TMK_LINKS)};
    g_array_append_vals(load->pieces, &wanted, wanted.tables != 0);
}

static bool make_room(loader *load, size_t more)
{
    tmk_span_graph *graph = load->graph;
    if (graph->count > TMK_GRAPH_MAX_SPANS) {
        tmk_db_fail(load->db, g_error_new(TMK_ERROR, TMK_RESOURCE_EXHAUSTED,
                                          "more than %d spans overlap that time; ask about a "
                                          "shorter span or range",
                                          TMK_GRAPH_MAX_SPANS));
        return false;
    }
    if (graph->count + more > graph->capacity) {
        graph->capacity = (uint32_t)(graph->count + MAX(more, graph->count / 2));
        graph->nodes = g_renew(tmk_node, graph->nodes, graph->capacity);
        graph->args = g_renew(const char *, graph->args, graph->capacity);
        load->parent_ids = g_renew(int64_t, load->parent_ids, graph->capacity);
    }
    return true;
}

/* What one of a piece's texts became in the graph, once a span has needed it. */
typedef struct {
    uint32_t number;
    const char *copy;
} known_text;

static uint32_t number_text(const loader *load, known_text *known, int64_t text)
{
    if (known[text].number == 0 && text != 0) {
        known[text].number = (uint32_t)tmk_timeline_intern(
            load->graph->texts, tmk_timeline_text(load->set->block, text));
    }
    return known[text].number;
}

static const char *keep_text(const loader *load, known_text *known, int64_t text)
{
    if (known[text].copy == NULL) {
        known[text].copy = g_string_chunk_insert(load->graph->args_storage,
                                                 tmk_timeline_text(load->set->block, text));
    }
    return known[text].copy;
}

/* A piece's own reports of open spans may be superseded, so only `take_open` takes them. */
static void add_spans(loader *load, uint32_t host, bool take_open)
{
    tmk_span_graph *graph = load->graph;
    const tmk_timeline *block = load->set->block;
    size_t rows = tmk_timeline_rows(block, TMK_SPANS);
    if (rows == 0 || !make_room(load, rows)) {
        return;
    }
    g_autofree known_text *known = g_new0(known_text, tmk_timeline_text_count(block));
    for (size_t row = 0; row < rows; row++) {
        tmk_span_record span;
        tmk_timeline_get(block, TMK_SPANS, row, &span);
        bool running = span.state == TMK_SPAN_OPEN;
        int64_t end_ts = tmk_saturating_add(span.ts, MAX(span.dur, 0));
        if ((running && !take_open) ||
            !overlaps(load->range, span.ts, running ? INT64_MAX : end_ts)) {
            continue;
        }
        load->parent_ids[graph->count] = span.parent_id;
        graph->args[graph->count] = keep_text(load, known, span.args);
        graph->nodes[graph->count++] =
            (tmk_node){.id = span.id,
                       .ts = span.ts,
                       .end_ts = end_ts,
                       .pid = span.pid,
                       .tid = span.tid,
                       .host = host,
                       .category = number_text(load, known, span.category),
                       .name = number_text(load, known, span.name),
                       .kind = (tmk_span_kind)span.kind,
                       .open = running || span.state == TMK_SPAN_UNFINISHED};
    }
}

static void add_links(loader *load)
{
    for (size_t row = 0; row < tmk_timeline_rows(load->set->block, TMK_LINKS); row++) {
        tmk_link_record link;
        tmk_timeline_get(load->set->block, TMK_LINKS, row, &link);
        g_array_append_vals(load->links, &link,
                            link.kind == TMK_LINK_EXECUTION || link.kind == TMK_LINK_DATA);
    }
}

static void read_piece(loader *load, uint32_t host, const wanted_piece *wanted)
{
    if (tmk_timeline_set_read_or_warn(load->set, load->db, &wanted->piece, wanted->tables)) {
        add_spans(load, host, false);
        add_links(load);
        if (wanted->tables >> TMK_FLOWS & 1) {
            tmk_flow_points_add(load->flow_points, load->set, host);
        }
    }
}

static void read_host(loader *load, uint32_t id, const char *name)
{
    tmk_graph_host *host = g_new(tmk_graph_host, 1);
    *host = (tmk_graph_host){.name = g_strdup(name), .first_node = load->graph->count};
    g_hash_table_insert(load->graph->hosts, GUINT_TO_POINTER(id), host);
    g_array_set_size(load->pieces, 0);
    tmk_timeline_index_visit(load->db, id, &TMK_WINDOW_ALL, list_timed, load);
    for (size_t i = 0; i < load->pieces->len; i++) {
        read_piece(load, id, &g_array_index(load->pieces, wanted_piece, i));
    }
    tmk_open_spans_read(load->db, id, &TMK_WINDOW_ALL, load->set);
    add_spans(load, id, true);
    host->end_node = load->graph->count;
}

static void free_host(void *data)
{
    tmk_graph_host *host = data;
    g_clear_pointer(&host->outermost, g_array_unref);
    g_free(host->name);
    g_free(host);
}

tmk_span_graph *tmk_span_graph_load(tmk_db *db, tmk_range range)
{
    tmk_span_graph *graph = g_new(tmk_span_graph, 1);
    *graph = (tmk_span_graph){.texts = tmk_timeline_new(),
                              .args_storage = g_string_chunk_new(1 << 20),
                              .hosts = g_hash_table_new_full(NULL, NULL, NULL, free_host)};
    g_autoptr(tmk_timeline_set) set = tmk_timeline_set_new();
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(wanted_piece));
    g_autoptr(GArray) flow_points = g_array_new(FALSE, FALSE, sizeof(tmk_flow_point));
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(tmk_link_record));
    loader load = {.db = db,
                   .graph = graph,
                   .range = range,
                   .flow_range = {tmk_saturating_sub(range.first, FLOW_MARGIN_NS),
                                  tmk_saturating_add(range.last, FLOW_MARGIN_NS)},
                   .set = set,
                   .pieces = pieces,
                   .flow_points = flow_points,
                   .links = links};
    g_autoptr(tmk_rows) hosts = tmk_db_query(db, "SELECT id, name FROM tmk_hosts");
    while (range.first <= range.last && tmk_db_next(db, hosts)) {
        read_host(&load, (uint32_t)sqlite3_column_int64(hosts, 0), tmk_rows_text(hosts, 1));
    }
    tmk_span_graph_join_parents(graph, load.parent_ids);
    g_free(load.parent_ids);
    tmk_span_graph_join_flows(graph, flow_points, links);
    return graph;
}

void tmk_span_graph_free(tmk_span_graph *graph)
{
    g_clear_pointer(&graph->waits, tmk_waits_cache_free);
    g_hash_table_unref(graph->hosts);
    g_string_chunk_free(graph->args_storage);
    tmk_timeline_free(graph->texts);
    g_free(graph->points);
    g_free(graph->slots);
    g_free(graph->relatives);
    g_free((void *)graph->args);
    g_free(graph->nodes);
    g_free(graph);
}

const tmk_node *tmk_span_graph_nodes(const tmk_span_graph *graph, uint32_t *count)
{
    if (count != NULL) {
        *count = graph->count;
    }
    return graph->nodes;
}

const char *tmk_span_graph_text(const tmk_span_graph *graph, uint32_t text)
{
    return tmk_timeline_text(graph->texts, text);
}

const char *tmk_span_graph_host_name(const tmk_span_graph *graph, uint32_t host)
{
    const tmk_graph_host *found = g_hash_table_lookup(graph->hosts, GUINT_TO_POINTER(host));
    return found != NULL ? found->name : "";
}

const char *tmk_span_graph_args(const tmk_span_graph *graph, uint32_t node)
{
    return graph->args[node];
}
