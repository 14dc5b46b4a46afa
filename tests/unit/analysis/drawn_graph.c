#include "tests/unit/analysis/drawn_graph.h"

#include "tests/unit/unit.h"

#include <inttypes.h>

enum {
    IDS = 1000 /* For each drawing. */
};

static tmk_timeline *block_of(drawing_board *board, int host)
{
    if (board->blocks[host] == NULL) {
        board->blocks[host] = tmk_timeline_new();
    }
    return board->blocks[host];
}

static void add_span(drawing_board *board, const drawn_span *span, int64_t base, int id)
{
    tmk_timeline *block = block_of(board, span->host);
    tmk_span_record record = {.id = base + id,
                              .ts = span->ts,
                              .dur = span->open ? 0 : span->end_ts - span->ts,
                              .pid = board->count,
                              .tid = span->tid,
                              .name = tmk_timeline_intern(block, span->name),
                              .kind = span->kind,
                              .parent_id = span->parent != 0 ? base + span->parent : 0,
                              .state = !span->open ? TMK_SPAN_WHOLE
                                       : id % 2    ? TMK_SPAN_OPEN
                                                   : TMK_SPAN_UNFINISHED};
    tmk_timeline_add(block, TMK_SPANS, &record);
}

void board_add(drawing_board *board, const drawn_graph *drawn)
{
    int64_t base = board->count++ * IDS;
    for (int id = 1; id < DRAWN_MOST; id++) {
        if (drawn->spans[id].name != NULL) {
            add_span(board, &drawn->spans[id], base, id);
        }
    }
    for (const drawn_point *point = drawn->points; point->span != 0; point++) {
        tmk_flow_record record = {base + point->key, point->ts, base + point->span, point->role};
        tmk_timeline_add(block_of(board, drawn->spans[point->span].host), TMK_FLOWS, &record);
    }
    for (const drawn_link *link = drawn->links; link->head != 0; link++) {
        tmk_link_record record = {.id = base + IDS / 2 + (link - drawn->links),
                                  .kind = link->head % 2 ? TMK_LINK_DATA : TMK_LINK_EXECUTION,
                                  .head = base + link->head,
                                  .tail = base + link->tail};
        tmk_timeline_add(block_of(board, 0), TMK_LINKS, &record);
    }
}

void board_load(drawing_board *board)
{
    board->store = scratch_store_new();
    for (int host = 0; host < DRAWN_HOSTS; host++) {
        if (board->blocks[host] != NULL) {
            scratch_store_add_block(board->store, (char[]){(char)('a' + host), 0}, 1,
                                    board->blocks[host]);
        }
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_db) db = tmk_db_open(board->store->path, SQLITE_OPEN_READONLY, &error);
    assert_no_error(error);
    board->graph = tmk_span_graph_load(db, TMK_RANGE_ALL);
    tmk_db_check(db, &error);
    assert_no_error(error);
}

void append_step(GString *out, int span, bool transit, int64_t ts, int64_t end_ts)
{
    g_string_append_printf(out, "%s%s%d:%" PRId64 "-%" PRId64, out->len > 0 ? " " : "",
                           transit ? "~" : "", span, ts, end_ts);
}

char *board_path(drawing_board *board, int64_t drawing, int root, bool upstream)
{
    const tmk_node *nodes = tmk_span_graph_nodes(board->graph, NULL);
    uint32_t node = tmk_span_graph_find(board->graph, drawing * IDS + root);
    assert_int_not_equal(node, TMK_NO_NODE);
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(tmk_step));
    tmk_critical_path(board->graph, node, upstream, steps);
    GString *out = g_string_new(NULL);
    for (size_t i = 0; i < steps->len; i++) {
        const tmk_step *step = &g_array_index(steps, tmk_step, i);
        append_step(out, (int)(nodes[step->node].id - drawing * IDS),
                    step->kind == TMK_STEP_TRANSIT, step->ts, step->end_ts);
    }
    return g_string_free(out, FALSE);
}

void board_clear(drawing_board *board)
{
    for (int host = 0; host < DRAWN_HOSTS; host++) {
        g_clear_pointer(&board->blocks[host], tmk_timeline_free);
    }
    g_clear_pointer(&board->graph, tmk_span_graph_free);
    g_clear_pointer(&board->store, scratch_store_free);
}
