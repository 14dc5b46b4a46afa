/* A small graph of spans, written out by a test, and its paths as text. */
#pragma once

#include "query/analysis/critical_path.h"
#include "tests/unit/storage/scratch_store.h"

/* A span's id is its index. Its host is 'a' + `host`. */
typedef struct {
    const char *name; /* NULL if the span is missing. */
    int64_t ts, end_ts;
    int host, parent, tid;
    tmk_span_kind kind;
    bool open;
} drawn_span;

typedef struct {
    int span, key;
    tmk_flow_role role;
    int64_t ts;
} drawn_point;

typedef struct {
    int tail, head;
} drawn_link;

enum {
    DRAWN_HOSTS = 4,
    DRAWN_MOST = 40
};

/* The lists of points and links end at a span of 0. */
typedef struct {
    drawn_span spans[DRAWN_MOST];
    drawn_point points[DRAWN_MOST + 1];
    drawn_link links[2 * DRAWN_MOST + 1];
} drawn_graph;

/* Holds many drawings, each with ids, keys and threads of its own. */
typedef struct {
    scratch_store *store;
    tmk_timeline *blocks[DRAWN_HOSTS];
    int64_t count;
    tmk_span_graph *graph;
} drawing_board;

void board_add(drawing_board *board, const drawn_graph *drawn);

/* Stores the drawings, and loads them as `graph`. */
void board_load(drawing_board *board);

/* The path of a span of the nth drawing, such as "2:0-10 ~1:10-15 1:15-20", where ~ is transit. */
char *board_path(drawing_board *board, int64_t drawing, int root, bool upstream);

void board_clear(drawing_board *board);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(drawing_board, board_clear)

void append_step(GString *out, int span, bool transit, int64_t ts, int64_t end_ts);
