/* What the stages of one Chrome JSON import share. chrome_format.h has their order.
 *
 * Threads: one at a time. */
#pragma once

#include "query/formats/chrome_scanner.h"
#include "query/formats/chrome_sorter.h"
#include "query/formats/sink.h"

enum {
    /* For what cannot go to disk: threads, counters' names, and the spans open at one moment. */
    TMK_CHROME_MAX_HELD_BYTES = 48 << 20
};

typedef struct tmk_chrome_threads tmk_chrome_threads;
typedef struct tmk_chrome_counters tmk_chrome_counters;

typedef struct {
    tmk_sink *sink;
    tmk_chrome_threads *threads;
    tmk_chrome_counters *counters;
    tmk_sorter *pairs;   /* Items, by what they pair on and then by time. */
    tmk_sorter *nesting; /* Items, by time. */
    tmk_sorter *flows;   /* Points, by flow and then by time. */
    size_t held_bytes;
    int64_t last_number; /* Of an event, and then of a link. Ids are made from these. */
    int64_t earliest;
    bool saw_phase;
} tmk_chrome_trace;

typedef struct {
    int64_t pid, tid;
    uint32_t lane; /* Numbers the threads from 0. */
} tmk_chrome_thread;

typedef enum {
    TMK_ITEM_SPAN,
    TMK_ITEM_BEGIN,
    TMK_ITEM_END,
    TMK_ITEM_FLOW,
} tmk_chrome_item_type;

typedef enum {
    TMK_ITEM_UNFINISHED = 1 << 0,
    TMK_ITEM_PAIRED = 1 << 1,       /* A span made of a B and an E. */
    TMK_ITEM_PARENT_GIVEN = 1 << 2, /* The file says who its parent is, or that it has none. */
    TMK_ITEM_FLOW_IN = 1 << 3,      /* The flow `flow_key` arrives here. */
    TMK_ITEM_FLOW_OUT = 1 << 4,     /* It leaves from here. */
    TMK_ITEM_BINDS_NEXT = 1 << 5,   /* A flow event of the next span, not the enclosing one. */
} tmk_chrome_item_flag;

/* A span, half of one, or a flow event. */
typedef struct {
    int64_t ts, dur, pid, tid, id;
    int64_t parent_id; /* Unless it is given: the innermost B that was open on its thread. */
    int64_t flow_key;
    uint32_t lane;
    uint32_t category_at, args_at, text_bytes;
    uint8_t type, kind, flags; /* tmk_chrome_item_type, tmk_span_kind, tmk_chrome_item_flag */
    char texts[];              /* Name, category and args, each with its NUL. */
} tmk_chrome_item;

static inline size_t tmk_chrome_item_size(const tmk_chrome_item *item)
{
    return offsetof(tmk_chrome_item, texts) + item->text_bytes;
}

/* chrome_format.c. Counts `bytes` as held, and fails past the limit. `what` is a plural. */
bool tmk_chrome_hold(tmk_chrome_trace *trace, size_t bytes, const char *what, GError **error);

/* chrome_events.c. A tmk_chrome_visitor that sends each event to its stage. */
bool tmk_chrome_take_event(const tmk_chrome_event *event, void *trace, GError **error);

/* chrome_threads.c */
tmk_chrome_threads *tmk_chrome_threads_new(void);
void tmk_chrome_threads_free(tmk_chrome_threads *threads);
bool tmk_chrome_find_thread(tmk_chrome_trace *trace, const tmk_chrome_event *event,
                            tmk_chrome_thread *found, GError **error);
bool tmk_chrome_take_metadata(tmk_chrome_trace *trace, const tmk_chrome_event *event,
                              GError **error);
bool tmk_chrome_write_threads(tmk_chrome_trace *trace, GError **error);

/* chrome_counters.c */
tmk_chrome_counters *tmk_chrome_counters_new(size_t sorter_bytes);
void tmk_chrome_counters_free(tmk_chrome_counters *counters);
bool tmk_chrome_take_counter(tmk_chrome_trace *trace, const tmk_chrome_event *event, int64_t ts,
                             int64_t pid, GError **error);
bool tmk_chrome_write_counters(tmk_chrome_trace *trace, GError **error);

/* chrome_pairs.c. Drains `pairs` into `nesting`. */
bool tmk_chrome_match_pairs(tmk_chrome_trace *trace, GError **error);

/* chrome_nesting.c. Where a span or a flow event goes in `nesting`. */
tmk_sort_key tmk_chrome_nesting_key(const tmk_chrome_item *item, int64_t number);

/* Drains `nesting` into the sink and `flows`. */
bool tmk_chrome_write_spans(tmk_chrome_trace *trace, GError **error);

/* chrome_flows.c */
typedef struct {
    int64_t span_id; /* 0 if it is bound to none. */
    bool arrives, leaves;
    bool closes; /* Nothing more can come from where this one came from. */
} tmk_chrome_flow_point;

/* Its id is made from `number`. */
bool tmk_chrome_write_link(tmk_chrome_trace *trace, int64_t number, int64_t tail, int64_t head,
                           GError **error);

/* Drains `flows` into the sink. */
bool tmk_chrome_write_links(tmk_chrome_trace *trace, GError **error);
