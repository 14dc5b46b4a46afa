/* A timeline block: spans, events and the rest of the graph, with the strings that they use.
 *
 * A block is a few tables whose columns are all int64. A text is an index into the block's own
 * strings, from tmk_timeline_intern; 0 is "". Each table has a record struct with one field for
 * each column, in order. An id of 0 means none.
 *
 * Threads: one at a time for each block. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* The numbers are part of the format. */
typedef enum {
    TMK_SPANS,
    TMK_EVENTS,
    TMK_ENTITIES,
    TMK_LABELS,
    TMK_EVENT_CLASSES,
    TMK_LINKS,
    TMK_FLOWS,
    TMK_SCHED,
    TMK_THREADS,
    TMK_TIMELINE_TABLES
} tmk_timeline_table;

typedef enum {
    TMK_SPAN_SYNC,
    TMK_SPAN_ASYNC,
    TMK_SPAN_PROCESS
} tmk_span_kind;

typedef enum {
    TMK_SPAN_WHOLE, /* Reported once, after its end. */
    TMK_SPAN_OPEN,  /* Still running; `dur` is 0. It may be reported again, with the same id. */
    TMK_SPAN_ENDED, /* The end of one that may have been reported open: it supersedes that. */
    TMK_SPAN_UNFINISHED, /* Its end will never be known, as in a file that stops; `dur` is 0. */
} tmk_span_state;

typedef struct {
    int64_t id, ts, dur, pid, tid;
    int64_t category, name; /* Texts. */
    int64_t kind;           /* tmk_span_kind */
    int64_t parent_id;
    int64_t args;  /* A text: a JSON object, or 0. */
    int64_t state; /* tmk_span_state */
} tmk_span_record;

typedef struct {
    int64_t id, ts, pid, tid;
    int64_t class_name, name, args; /* Texts. */
} tmk_event_record;

/* An entity, a label or an event class. */
typedef struct {
    int64_t id;
    int64_t name; /* A text. */
} tmk_named_record;

typedef enum {
    TMK_LINK_RETENTION,
    TMK_LINK_EXECUTION,
    TMK_LINK_DATA,
    TMK_LINK_LABEL
} tmk_link_kind;

typedef struct {
    int64_t id;
    int64_t kind;                  /* tmk_link_kind */
    int64_t head, tail, attribute; /* Ids. */
} tmk_link_record;

typedef enum {
    TMK_FLOW_BEGIN,
    TMK_FLOW_STEP,
    TMK_FLOW_END
} tmk_flow_role;

/* A span's part in a flow. Spans that share a key are joined in order of `ts`. */
typedef struct {
    int64_t key, ts, span_id;
    int64_t role; /* tmk_flow_role */
} tmk_flow_record;

typedef struct {
    int64_t ts, dur, cpu, pid, tid;
    int64_t comm; /* A text. */
    int64_t preempted;
    int64_t blocked_in, blocked_on; /* Texts, 0 unless it is known to have blocked at the end. */
    int64_t queued_ns;              /* From its wake-up until `ts`; negative if unknown. */
    int64_t waker_tid;              /* 0 if unknown, or if no thread woke it. */
    int64_t faults;                 /* Negative if unknown. */
} tmk_sched_record;

/* A thread's name from `ts` on; with `tid` 0, its process's. */
typedef struct {
    int64_t ts, pid, tid;
    int64_t name; /* A text. */
} tmk_thread_record;

enum {
    TMK_TIMELINE_MAX_COLUMNS = sizeof(tmk_sched_record) / sizeof(int64_t) /* The widest. */
};

/* The column that holds a record's field: TMK_COLUMN(tmk_span_record, dur). */
#define TMK_COLUMN(record, field) ((int)(offsetof(record, field) / sizeof(int64_t)))

typedef struct {
    int column_count;
    int id, ts, dur, name; /* The columns that hold these, or -1. */
    unsigned texts;        /* A bit for each column that holds a text. */
} tmk_timeline_shape;

extern const tmk_timeline_shape tmk_timeline_shapes[TMK_TIMELINE_TABLES];

typedef struct tmk_timeline tmk_timeline;

tmk_timeline *tmk_timeline_new(void);
void tmk_timeline_free(tmk_timeline *block);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_timeline, tmk_timeline_free)

/* Empties it: indexes from tmk_timeline_intern are no longer valid. */
void tmk_timeline_clear(tmk_timeline *block);

/* Copies any bytes up to their NUL; they need not be UTF-8. NULL gives 0. */
int64_t tmk_timeline_intern(tmk_timeline *block, const char *text);
const char *tmk_timeline_text(const tmk_timeline *block, int64_t index);
size_t tmk_timeline_text_count(const tmk_timeline *block);
size_t tmk_timeline_text_bytes(const tmk_timeline *block);

/* Copies `record`, which is the table's record struct. */
void tmk_timeline_add(tmk_timeline *block, tmk_timeline_table table, const void *record);
void tmk_timeline_get(const tmk_timeline *block, tmk_timeline_table table, size_t row,
                      void *record);

/* Adds `count` rows for the caller to fill through tmk_timeline_column. */
void tmk_timeline_grow(tmk_timeline *block, tmk_timeline_table table, size_t count);

size_t tmk_timeline_rows(const tmk_timeline *block, tmk_timeline_table table);
size_t tmk_timeline_records(const tmk_timeline *block); /* Over all tables. */

/* Valid until rows are added. */
int64_t *tmk_timeline_column(const tmk_timeline *block, tmk_timeline_table table, int column);

/* Whether the block should be encoded now, to keep its batch within schema/limits.h. */
bool tmk_timeline_is_full(const tmk_timeline *block);

/* Adds `shift_ns` to every time. */
void tmk_timeline_shift(tmk_timeline *block, int64_t shift_ns);

/* Copies all of `from` to the end of `to`, but for its open spans. */
void tmk_timeline_append_closed(tmk_timeline *to, const tmk_timeline *from);

/* The block as bytes, which the caller owns: docs/wire-format.md. */
GBytes *tmk_timeline_encode(const tmk_timeline *block);

#define TMK_ALL_TABLES ((1U << TMK_TIMELINE_TABLES) - 1)

/* Replaces the contents of `block` with the tables that have their bit set in `tables`. Trusts
 * nothing in the bytes, and fails with TMK_INVALID_ARGUMENT. */
bool tmk_timeline_decode(tmk_timeline *block, const uint8_t *data, size_t size, unsigned tables,
                         GError **error);

/* Whether a block that decodes has tables or columns of a later release, which decoding passes
 * over. Adds the rows of those tables to *records. */
bool tmk_timeline_has_unknown(const uint8_t *data, size_t size, size_t *records);
