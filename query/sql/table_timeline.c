/* The tables of the timeline, as data. */
#include "query/sql/timeline_cursor.h"

#define NUMBER(title, sql_type, from, how_much)                                                    \
    {                                                                                              \
        .name = (title), .type = (sql_type), .use = TMK_BY_INTEGER, .gain = (how_much),            \
        .source = (from)                                                                           \
    }
#define TEXT(title, from, how_much)                                                                \
    {                                                                                              \
        .name = (title), .type = TMK_SQL_TEXT, .use = TMK_BY_TEXT, .gain = (how_much),             \
        .source = (from)                                                                           \
    }
#define SHOWN(title, from)                                                                         \
    {                                                                                              \
        .name = (title), .type = TMK_SQL_TEXT, .source = (from)                                    \
    }

#define OPTIONAL(record, field, sql_type, when_null)                                               \
    {                                                                                              \
        .name = #field, .type = (sql_type), .source = TMK_COLUMN(record, field) | (when_null)      \
    }

#define CHOICE(record, field, names)                                                               \
    {                                                                                              \
        .name = #field, .type = TMK_SQL_TEXT, .source = TMK_COLUMN(record, field),                 \
        .choices = (names)                                                                         \
    }

#define ID(record) NUMBER("id", TMK_SQL_INT, TMK_COLUMN(record, id), 100000000)
#define REFERENCE(record, field)                                                                   \
    NUMBER(#field, TMK_SQL_INT, TMK_COLUMN(record, field) | TMK_ZERO_IS_NULL, 100000)
#define TS(record) NUMBER("ts", TMK_SQL_TIMESTAMP, TMK_COLUMN(record, ts), 1000)
#define INTEGER(record, field) NUMBER(#field, TMK_SQL_INT, TMK_COLUMN(record, field), 2)
#define NAME(record) TEXT("name", TMK_COLUMN(record, name), 20)
#define ARGS(record) SHOWN("args", TMK_COLUMN(record, args) | TMK_ZERO_IS_NULL)
#define HOST TEXT("host", TMK_FROM_HOST, 100)
#define ARRIVAL                                                                                    \
    {                                                                                              \
        .name = "arrival", .type = TMK_SQL_INT, .use = TMK_BY_INTEGER, .gain = 1000,               \
        .hidden = true, .source = TMK_FROM_ARRIVAL                                                 \
    }
#define END_TS                                                                                     \
    {                                                                                              \
        .name = "end_ts", .type = TMK_SQL_TIMESTAMP, .use = TMK_BY_INTEGER, .gain = 2,             \
        .hidden = true, .source = TMK_FROM_END                                                     \
    }

#define TABLE(title, from, its_columns)                                                            \
    {                                                                                              \
        .name = (title), .source = (from), .columns = (its_columns),                               \
        .column_count = G_N_ELEMENTS(its_columns), .open = tmk_timeline_cursor_open,               \
        .close = tmk_timeline_cursor_close, .start = tmk_timeline_cursor_start,                    \
        .next = tmk_timeline_cursor_next, .column = tmk_timeline_cursor_column,                    \
        .identity = tmk_timeline_cursor_identity                                                   \
    }

static const char *const span_kinds[] = {"sync", "async", "process"};
static const char *const link_kinds[] = {"retention", "execution", "data", "label"};
static const char *const flow_roles[] = {"begin", "step", "end"};

static const tmk_column span_columns[] = {
    ID(tmk_span_record),
    TS(tmk_span_record),
    NUMBER("dur", TMK_SQL_DURATION, TMK_COLUMN(tmk_span_record, dur) | TMK_NULL_WHILE_OPEN, 2),
    HOST,
    INTEGER(tmk_span_record, pid),
    INTEGER(tmk_span_record, tid),
    TEXT("category", TMK_COLUMN(tmk_span_record, category), 2),
    NAME(tmk_span_record),
    CHOICE(tmk_span_record, kind, span_kinds),
    REFERENCE(tmk_span_record, parent_id),
    ARGS(tmk_span_record),
    ARRIVAL,
    END_TS,
};

static const tmk_column event_columns[] = {
    ID(tmk_event_record),
    TS(tmk_event_record),
    HOST,
    INTEGER(tmk_event_record, pid),
    INTEGER(tmk_event_record, tid),
    TEXT("class", TMK_COLUMN(tmk_event_record, class_name), 2),
    NAME(tmk_event_record),
    ARGS(tmk_event_record),
    ARRIVAL,
};

static const tmk_column named_columns[] = {ID(tmk_named_record), HOST, NAME(tmk_named_record),
                                           ARRIVAL};

static const tmk_column link_columns[] = {
    ID(tmk_link_record),
    CHOICE(tmk_link_record, kind, link_kinds),
    REFERENCE(tmk_link_record, head),
    REFERENCE(tmk_link_record, tail),
    NUMBER("attribute", TMK_SQL_INT, TMK_COLUMN(tmk_link_record, attribute) | TMK_ZERO_IS_NULL, 2),
    HOST,
    ARRIVAL,
};

static const tmk_column flow_columns[] = {
    NUMBER("key", TMK_SQL_INT, TMK_COLUMN(tmk_flow_record, key), 100000),
    TS(tmk_flow_record),
    HOST,
    REFERENCE(tmk_flow_record, span_id),
    CHOICE(tmk_flow_record, role, flow_roles),
    ARRIVAL,
};

static const tmk_column sched_columns[] = {
    TS(tmk_sched_record),
    NUMBER("dur", TMK_SQL_DURATION, TMK_COLUMN(tmk_sched_record, dur), 2),
    HOST,
    INTEGER(tmk_sched_record, cpu),
    INTEGER(tmk_sched_record, pid),
    INTEGER(tmk_sched_record, tid),
    TEXT("comm", TMK_COLUMN(tmk_sched_record, comm), 2),
    INTEGER(tmk_sched_record, preempted),
    OPTIONAL(tmk_sched_record, blocked_in, TMK_SQL_TEXT, TMK_ZERO_IS_NULL),
    OPTIONAL(tmk_sched_record, blocked_on, TMK_SQL_TEXT, TMK_ZERO_IS_NULL),
    OPTIONAL(tmk_sched_record, queued_ns, TMK_SQL_DURATION, TMK_NEGATIVE_IS_NULL),
    OPTIONAL(tmk_sched_record, waker_tid, TMK_SQL_INT, TMK_ZERO_IS_NULL),
    OPTIONAL(tmk_sched_record, faults, TMK_SQL_INT, TMK_NEGATIVE_IS_NULL),
    ARRIVAL,
    END_TS,
};

static const tmk_column thread_columns[] = {
    TS(tmk_thread_record),           HOST,
    INTEGER(tmk_thread_record, pid), INTEGER(tmk_thread_record, tid),
    NAME(tmk_thread_record),         ARRIVAL,
};

const tmk_table tmk_table_spans = TABLE("spans", TMK_SPANS, span_columns);
const tmk_table tmk_table_events = TABLE("events", TMK_EVENTS, event_columns);
const tmk_table tmk_table_entities = TABLE("entities", TMK_ENTITIES, named_columns);
const tmk_table tmk_table_labels = TABLE("labels", TMK_LABELS, named_columns);
const tmk_table tmk_table_event_classes = TABLE("event_classes", TMK_EVENT_CLASSES, named_columns);
const tmk_table tmk_table_links = TABLE("links", TMK_LINKS, link_columns);
const tmk_table tmk_table_flows = TABLE("flows", TMK_FLOWS, flow_columns);
const tmk_table tmk_table_sched = TABLE("sched", TMK_SCHED, sched_columns);
const tmk_table tmk_table_threads = TABLE("threads", TMK_THREADS, thread_columns);
