/* Perfetto's protobuf format: one sequence of TracePackets that hold track events. */
#include "query/formats/export_format.h"

#include "base/json.h"
#include "base/values.h"
#include "schema/bytes.h"

#include <inttypes.h>

/* Field numbers and values of perfetto_trace.proto, by message. */
enum {
    TRACE_PACKET = 1,

    PACKET_CLOCK_SNAPSHOT = 6,
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_TRACK_DESCRIPTOR = 60,
    STATE_CLEARED = 1,
    NEEDS_STATE = 2,

    SNAPSHOT_CLOCKS = 1,
    CLOCK_ID = 1,
    CLOCK_TIMESTAMP = 2,
    REALTIME = 1,
    BOOTTIME = 6,

    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT_UUID = 5,
    TRACK_COUNTER = 8,
    PROCESS_PID = 1,
    PROCESS_NAME = 6,
    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,
    COUNTER_UNIT_NAME = 6,

    EVENT_CATEGORY_IIDS = 3,
    EVENT_ANNOTATIONS = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_IID = 10,
    EVENT_TRACK_UUID = 11,
    EVENT_CATEGORIES = 22,
    EVENT_NAME = 23,
    EVENT_COUNTER_VALUE = 30,
    EVENT_DOUBLE_COUNTER_VALUE = 44,
    EVENT_FLOW_IDS = 47,
    EVENT_TERMINATING_FLOW_IDS = 48,
    TYPE_BEGIN = 1,
    TYPE_END = 2,
    TYPE_INSTANT = 3,
    TYPE_COUNTER = 4,

    ANNOTATION_BOOL = 2,
    ANNOTATION_UINT = 3,
    ANNOTATION_INT = 4,
    ANNOTATION_DOUBLE = 5,
    ANNOTATION_STRING = 6,
    ANNOTATION_JSON = 9,
    ANNOTATION_NAME = 10,
    ANNOTATION_DICT_ENTRIES = 11,
    ANNOTATION_ARRAY_VALUES = 12,

    INTERNED_CATEGORIES = 1,
    INTERNED_NAMES = 2,
    INTERNED_IID = 1,
    INTERNED_TEXT = 2,
};

enum {
    MAX_INTERNED = 1 << 16 /* Of each kind. Later texts are written in place. */
};

typedef struct {
    const tmk_export_output *output;
    GString *out;
    GHashTable *categories, *names; /* Each text's iid. */
    int64_t cut_spans, undirected_flows;
} perfetto_writer;

static void put_number(GString *out, unsigned field, uint64_t number)
{
    tmk_put_varint(out, field << 3);
    tmk_put_varint(out, number);
}

static void put_fixed(GString *out, unsigned field, uint64_t bits)
{
    tmk_put_varint(out, field << 3 | 1);
    tmk_put_word(out, bits);
}

static void put_double(GString *out, unsigned field, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    put_fixed(out, field, bits);
}

static void put_bytes(GString *out, unsigned field, const char *bytes, size_t size)
{
    tmk_put_varint(out, field << 3 | 2);
    tmk_put_sized(out, bytes, size);
}

static void put_text(GString *out, unsigned field, const char *text)
{
    if (*text != '\0') {
        put_bytes(out, field, text, strlen(text));
    }
}

/* Gives where the message's fields start, for close_message, which puts their size before them. */
static size_t open_message(GString *out, unsigned field)
{
    tmk_put_varint(out, field << 3 | 2);
    return out->len;
}

static void close_message(GString *out, size_t start)
{
    size_t size = out->len - start;
    tmk_put_varint(out, size);
    size_t length = out->len - start - size;
    char varint[TMK_VARINT_MAX_BYTES];
    memcpy(varint, out->str + start + size, length);
    memmove(out->str + start + length, out->str + start, size);
    memcpy(out->str + start, varint, length);
}

static size_t open_packet(GString *out, unsigned flags)
{
    size_t packet = open_message(out, TRACE_PACKET);
    put_number(out, PACKET_SEQUENCE_ID, 1);
    if (flags != 0) {
        put_number(out, PACKET_SEQUENCE_FLAGS, flags);
    }
    return packet;
}

/* Perfetto has no negative times. The store may have gained an earlier one since it was asked. */
static uint64_t shifted(const perfetto_writer *writer, int64_t ts)
{
    return (uint64_t)MAX(tmk_saturating_sub(ts, writer->output->earliest), 0);
}

/* Packets are on the boot clock. Saying that it reads as the wall clock lets viewers show dates. */
static void put_clocks(GString *out)
{
    static const unsigned clocks[] = {BOOTTIME, REALTIME};
    size_t snapshot = open_message(out, PACKET_CLOCK_SNAPSHOT);
    for (size_t i = 0; i < G_N_ELEMENTS(clocks); i++) {
        size_t clock = open_message(out, SNAPSHOT_CLOCKS);
        put_number(out, CLOCK_ID, clocks[i]);
        put_number(out, CLOCK_TIMESTAMP, 0);
        close_message(out, clock);
    }
    close_message(out, snapshot);
}

static void *start(const tmk_export_output *output)
{
    perfetto_writer *writer = g_new(perfetto_writer, 1);
    *writer = (perfetto_writer){
        .output = output,
        .out = output->out,
        .categories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    size_t packet = open_packet(writer->out, STATE_CLEARED);
    put_clocks(writer->out);
    close_message(writer->out, packet);
    if (output->earliest < 0) {
        g_autofree char *shift = tmk_print_duration(tmk_saturating_sub(0, output->earliest));
        g_ptr_array_add(output->notes,
                        g_strdup_printf("Perfetto has no negative times, so all are %s later than "
                                        "in the store",
                                        shift));
    }
    return writer;
}

static void finish(void *data)
{
    perfetto_writer *writer = data;
    if (writer->cut_spans > 0) {
        g_ptr_array_add(writer->output->notes,
                        g_strdup_printf("processes older than the range are drawn from its start "
                                        "(%" PRId64 " of them)",
                                        writer->cut_spans));
    }
    if (writer->undirected_flows > 0) {
        g_ptr_array_add(writer->output->notes,
                        g_strdup_printf("Perfetto draws flows forward in time, so some may point "
                                        "from head to tail (%" PRId64 " of them)",
                                        writer->undirected_flows));
    }
    g_hash_table_unref(writer->categories);
    g_hash_table_unref(writer->names);
    g_free(writer);
}

static void write_track(void *data, const tmk_track *track, const char *label, const char *name)
{
    GString *out = ((perfetto_writer *)data)->out;
    size_t packet = open_packet(out, 0);
    size_t descriptor = open_message(out, PACKET_TRACK_DESCRIPTOR);
    put_number(out, TRACK_UUID, track->uuid);
    if (track->parent_uuid != 0) {
        put_number(out, TRACK_PARENT_UUID, track->parent_uuid);
    }
    if (track->kind == TMK_TRACK_PROCESS) {
        size_t process = open_message(out, TRACK_PROCESS);
        put_number(out, PROCESS_PID, (uint64_t)track->shown_pid);
        put_text(out, PROCESS_NAME, label);
        close_message(out, process);
    } else if (track->kind == TMK_TRACK_THREAD) {
        size_t thread = open_message(out, TRACK_THREAD);
        put_number(out, THREAD_PID, (uint64_t)track->shown_pid);
        put_number(out, THREAD_TID, (uint64_t)track->shown_tid);
        put_text(out, THREAD_NAME, label);
        close_message(out, thread);
    } else {
        put_text(out, TRACK_NAME, label);
    }
    if (track->kind == TMK_TRACK_COUNTER) {
        size_t counter = open_message(out, TRACK_COUNTER);
        put_text(out, COUNTER_UNIT_NAME, name);
        close_message(out, counter);
    }
    close_message(out, descriptor);
    close_message(out, packet);
}

/* Gives the text's iid, or 0 if it has none. A new one is defined in a packet of its own. */
static uint64_t intern(GString *out, GHashTable *table, unsigned field, const char *text)
{
    size_t iid = GPOINTER_TO_SIZE(g_hash_table_lookup(table, text));
    if (iid != 0 || *text == '\0' || g_hash_table_size(table) == MAX_INTERNED) {
        return iid;
    }
    iid = g_hash_table_size(table) + 1;
    g_hash_table_insert(table, g_strdup(text), GSIZE_TO_POINTER(iid));
    size_t packet = open_packet(out, NEEDS_STATE);
    size_t interned = open_message(out, PACKET_INTERNED_DATA);
    size_t entry = open_message(out, field);
    put_number(out, INTERNED_IID, iid);
    put_text(out, INTERNED_TEXT, text);
    close_message(out, entry);
    close_message(out, interned);
    close_message(out, packet);
    return iid;
}

static void put_json_number(GString *out, const char *digits)
{
    gint64 integer;
    guint64 large;
    if (g_ascii_string_to_signed(digits, 10, INT64_MIN, INT64_MAX, &integer, NULL)) {
        put_number(out, ANNOTATION_INT, (uint64_t)integer);
    } else if (g_ascii_string_to_unsigned(digits, 10, 0, UINT64_MAX, &large, NULL)) {
        put_number(out, ANNOTATION_UINT, large);
    } else {
        put_double(out, ANNOTATION_DOUBLE, g_ascii_strtod(digits, NULL));
    }
}

/* It recurses no deeper than TMK_JSON_MAX_DEPTH. */
static void put_annotation(GString *out, unsigned field, const tmk_json *value)
{
    size_t annotation = open_message(out, field);
    if (value->key != NULL) {
        put_bytes(out, ANNOTATION_NAME, value->key, strlen(value->key));
    }
    bool is_object = value->kind == TMK_JSON_OBJECT;
    if (value->kind == TMK_JSON_STRING) {
        put_bytes(out, ANNOTATION_STRING, value->text, value->size);
    } else if (value->kind == TMK_JSON_NUMBER) {
        put_json_number(out, value->text);
    } else if (value->kind == TMK_JSON_TRUE || value->kind == TMK_JSON_FALSE) {
        put_number(out, ANNOTATION_BOOL, value->kind == TMK_JSON_TRUE);
    } else if (value->kind == TMK_JSON_NULL) {
        put_text(out, ANNOTATION_JSON, "null");
    } else if (value->children == NULL || value->children->len == 0) {
        put_text(out, ANNOTATION_JSON, is_object ? "{}" : "[]");
    } else {
        for (size_t i = 0; i < value->children->len; i++) {
            put_annotation(out, is_object ? ANNOTATION_DICT_ENTRIES : ANNOTATION_ARRAY_VALUES,
                           value->children->pdata[i]);
        }
    }
    close_message(out, annotation);
}

static void put_named(GString *out, const char *name, tmk_json_kind kind, const char *text)
{
    tmk_json value = {
        .kind = kind, .key = (char *)name, .text = (char *)text, .size = strlen(text)};
    put_annotation(out, EVENT_ANNOTATIONS, &value);
}

static void put_args(GString *out, const char *args)
{
    g_autoptr(tmk_json) object = tmk_json_parse(args, -1, NULL);
    if (object == NULL) { /* It nests too deeply. */
        put_named(out, "args", TMK_JSON_STRING, args);
        return;
    }
    for (size_t i = 0; i < object->children->len; i++) {
        put_annotation(out, EVENT_ANNOTATIONS, object->children->pdata[i]);
    }
}

/* Perfetto joins the events that have a flow's id in order of time. A flow leaves at its tail's
 * beginning, so it must arrive at an event of the head that is later. */
typedef enum {
    AT_BEGINNING,
    AT_END,
    UNDIRECTED
} arrival;

static arrival arrival_of(const perfetto_writer *writer, const tmk_export_flow *flow)
{
    /* The tail may be a process that is drawn from the start of the range. */
    int64_t leaves = MAX(flow->tail_ts, writer->output->since);
    if (flow->head_ts > leaves) {
        return AT_BEGINNING;
    }
    return flow->head_end > leaves && flow->head_end != INT64_MAX ? AT_END : UNDIRECTED;
}

static void put_arrivals(perfetto_writer *writer, const tmk_span_flows *flows, bool at_end)
{
    for (size_t i = 0; i < flows->arriving_count; i++) {
        uint64_t index = flows->arriving[i];
        arrival where = arrival_of(writer, &flows->all[index]);
        if ((where == AT_END) == at_end) {
            put_fixed(writer->out,
                      where == UNDIRECTED ? EVENT_FLOW_IDS : EVENT_TERMINATING_FLOW_IDS, index + 1);
            writer->undirected_flows += where == UNDIRECTED;
        }
    }
}

typedef struct {
    size_t packet, event;
} open_marks;

static open_marks open_event(perfetto_writer *writer, const tmk_track *track, unsigned type,
                             int64_t ts)
{
    GString *out = writer->out;
    open_marks marks = {.packet = open_packet(out, NEEDS_STATE)};
    put_number(out, PACKET_TIMESTAMP, shifted(writer, ts));
    marks.event = open_message(out, PACKET_TRACK_EVENT);
    put_number(out, EVENT_TYPE, type);
    put_number(out, EVENT_TRACK_UUID, track->uuid);
    return marks;
}

static void close_event(perfetto_writer *writer, open_marks marks)
{
    close_message(writer->out, marks.event);
    close_message(writer->out, marks.packet);
}

static void put_interned(GString *out, unsigned iid_field, uint64_t iid, unsigned text_field,
                         const char *text)
{
    if (iid != 0) {
        put_number(out, iid_field, iid);
    } else {
        put_text(out, text_field, text);
    }
}

static void write_begin(void *data, const tmk_track *track, const tmk_slice *slice,
                        const tmk_span_flows *flows)
{
    perfetto_writer *writer = data;
    GString *out = writer->out;
    uint64_t category = intern(out, writer->categories, INTERNED_CATEGORIES, slice->category);
    uint64_t name = intern(out, writer->names, INTERNED_NAMES, slice->name);
    /* A process that began at boot would shrink the range to a sliver of the screen. */
    bool cut = slice->kind == TMK_SLICE_PROCESS && slice->ts < writer->output->since;
    open_marks marks =
        open_event(writer, track, slice->kind == TMK_SLICE_INSTANT ? TYPE_INSTANT : TYPE_BEGIN,
                   cut ? writer->output->since : slice->ts);
    put_interned(out, EVENT_CATEGORY_IIDS, category, EVENT_CATEGORIES, slice->category);
    put_interned(out, EVENT_NAME_IID, name, EVENT_NAME, slice->name);
    if (slice->args != NULL) {
        put_args(out, slice->args);
    }
    if (cut) {
        g_autofree char *digits = g_strdup_printf("%" PRId64, slice->ts);
        put_named(out, "tmk_ts", TMK_JSON_NUMBER, digits);
        writer->cut_spans++;
    }
    for (size_t i = 0; i < flows->leaving_count; i++) {
        put_fixed(out, EVENT_FLOW_IDS, (uint64_t)flows->leaving[i] + 1);
    }
    put_arrivals(writer, flows, false);
    close_event(writer, marks);
}

static void write_end(void *writer, const tmk_track *track, int64_t ts, const tmk_span_flows *flows)
{
    open_marks marks = open_event(writer, track, TYPE_END, ts);
    put_arrivals(writer, flows, true);
    close_event(writer, marks);
}

static void write_sample(void *data, const tmk_track *track, int64_t ts, int64_t integer,
                         const double *real)
{
    perfetto_writer *writer = data;
    open_marks marks = open_event(writer, track, TYPE_COUNTER, ts);
    if (real != NULL) {
        put_double(writer->out, EVENT_DOUBLE_COUNTER_VALUE, *real);
    } else {
        put_number(writer->out, EVENT_COUNTER_VALUE, (uint64_t)integer);
    }
    close_event(writer, marks);
}

const tmk_export_format tmk_export_perfetto = {
    .endings = (const char *const[]){".pftrace", ".perfetto-trace", ".pb", NULL},
    .linux_numbers = true,
    .start = start,
    .finish = finish,
    .track = write_track,
    .begin = write_begin,
    .end = write_end,
    .sample = write_sample,
};
