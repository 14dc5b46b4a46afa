#include "recording/recording.h"

#include "base/clock.h"
#include "base/json.h"
#include "recording/counters.h"
#include "recording/spaces.h"
#include "schema/bytes.h"
#include "schema/limits.h"
#include "sdk/every_callback.h"

#include <inttypes.h>

enum {
    RECENT_TEXTS = 256,
    MAX_TEXT_BYTES = 4096
};

G_STATIC_ASSERT((int)TMK_TRACE_OPEN == (int)TMK_SPAN_OPEN &&
                (int)TMK_TRACE_ENDED == (int)TMK_SPAN_ENDED &&
                (int)TMK_TRACE_UNFINISHED == (int)TMK_SPAN_UNFINISHED);
G_STATIC_ASSERT((int)TMK_RELATION_LABEL == (int)TMK_LINK_LABEL);
G_STATIC_ASSERT((int)TMK_ROLE_END == (int)TMK_FLOW_END);

typedef enum {
    LOST_SPANS,
    LOST_RECORDS,
    LOST_FRAMES,
    LOST_COUNTERS,
    LOST_SPACES,
    LOST_TO_DAMAGE,
    LOSS_KINDS
} loss_kind;

#define FULL_BUFFER "the buffer was full; raise shmem_size_hint_kb, or record less"

static const char *const loss_reasons[LOSS_KINDS] = {
    [LOST_SPANS] = "dropped spans: " FULL_BUFFER,
    [LOST_RECORDS] = "dropped events, flow points or parts of its graph: " FULL_BUFFER,
    [LOST_FRAMES] = "dropped counter values or frames: " FULL_BUFFER,
    [LOST_COUNTERS] = "has too many counters; use fewer names",
    [LOST_SPACES] = "has spaces that are too many or too large; shrink them, or raise the "
                    "agent's --max-series",
    [LOST_TO_DAMAGE] = "damaged its buffer; look for a stray write in the program",
};

typedef struct {
    uint32_t number;
    uint32_t index; /* In the block. */
} recent_text;

struct tmk_recording {
    tmk_recording_settings settings;
    char *process_name;
    int64_t name_due_ts; /* When the process is to be named again. */
    int64_t start_ns, shift_ns;
    tmk_counters *counters;
    tmk_app_frames *frames;
    GString *args;
    int64_t last_tid, last_found_tid;
    uint64_t lost[LOSS_KINDS];
    recent_text recent[RECENT_TEXTS];
};

tmk_recording *tmk_recording_new(const tmk_recording_settings *settings)
{
    tmk_recording *recording = g_new0(tmk_recording, 1);
    recording->settings = *settings;
    recording->frames = tmk_app_frames_new(settings->max_series, settings->reserved);
    recording->args = g_string_new(NULL);
    return recording;
}

void tmk_recording_free(tmk_recording *recording)
{
    g_string_free(recording->args, true);
    tmk_app_frames_free(recording->frames);
    g_clear_pointer(&recording->counters, tmk_counters_free);
    g_free(recording->process_name);
    g_free(recording);
}

void tmk_recording_resume(tmk_recording *recording)
{
    memset(recording->recent, 0, sizeof recording->recent);
    recording->last_tid = recording->last_found_tid = 0;
}

static void add(tmk_recording *recording, tmk_timeline_table table, const void *record)
{
    tmk_timeline_add(recording->settings.block, table, record);
    if (tmk_timeline_is_full(recording->settings.block)) {
        recording->settings.empty_block(recording->settings.data);
        tmk_recording_resume(recording);
    }
}

static int64_t intern(tmk_recording *recording, const char *text)
{
    size_t size = strlen(text);
    if (size <= MAX_TEXT_BYTES && g_utf8_validate_len(text, size, NULL)) {
        return tmk_timeline_intern(recording->settings.block, text);
    }
    g_autofree char *mended = tmk_name_mend(text, MAX_TEXT_BYTES);
    return tmk_timeline_intern(recording->settings.block, mended);
}

static int64_t intern_numbered(tmk_recording *recording, tmk_trace_text text)
{
    if (text.number == 0) {
        return intern(recording, text.text);
    }
    recent_text *recent = &recording->recent[text.number % RECENT_TEXTS];
    if (recent->number != text.number) {
        *recent = (recent_text){text.number, (uint32_t)intern(recording, text.text)};
    }
    return recent->index;
}

static void write_value(tmk_json_writer *json, const tmk_arg *arg)
{
    if (arg->type == TMK_ARG_TYPE_STRING) {
        tmk_json_string(json, arg->value.string);
    } else if (arg->type == TMK_ARG_TYPE_DOUBLE) {
        tmk_json_double(json, arg->value.real);
    } else if (arg->type == TMK_ARG_TYPE_BOOL) {
        tmk_json_bool(json, arg->value.integer != 0);
    } else if (arg->type == TMK_ARG_TYPE_INT || arg->value.integer >= 0) {
        tmk_json_int(json, arg->value.integer);
    } else {
        char digits[24];
        g_snprintf(digits, sizeof digits, "%" PRIu64, arg->value.unsigned_integer);
        tmk_json_raw(json, digits);
    }
}

static bool is_replaced(const tmk_arg *arg, const tmk_arg *end)
{
    for (const tmk_arg *later = arg + 1; later < end; later++) {
        if (strcmp(later->key, arg->key) == 0) {
            return true;
        }
    }
    return false;
}

static int64_t intern_args(tmk_recording *recording, const tmk_arg *args, size_t count,
                           bool end_unseen)
{
    if (count == 0 && !end_unseen) {
        return 0;
    }
    tmk_json_writer json = {.out = g_string_truncate(recording->args, 0)};
    tmk_json_begin_object(&json);
    for (size_t i = 0; i < count; i++) {
        if (!is_replaced(&args[i], args + count)) {
            tmk_json_key(&json, args[i].key);
            write_value(&json, &args[i]);
        }
    }
    if (end_unseen) {
        tmk_json_key(&json, "end_unseen");
        tmk_json_bool(&json, true);
    }
    tmk_json_end_object(&json);
    return tmk_timeline_intern(recording->settings.block, json.out->str);
}

static int64_t shift(const tmk_recording *recording, int64_t ts)
{
    return (int64_t)((uint64_t)ts + (uint64_t)recording->shift_ns);
}

static int64_t find_tid(tmk_recording *recording, int64_t tid)
{
    if (recording->settings.find_tid == NULL) {
        return tid;
    }
    if (tid != recording->last_tid) {
        recording->last_tid = tid;
        recording->last_found_tid = recording->settings.find_tid(tid, recording->settings.data);
    }
    return recording->last_found_tid;
}

static void on_origin(const tmk_trace_origin *origin, void *data)
{
    tmk_recording *recording = data;
    if (recording->settings.from_file) {
        recording->settings.pid = origin->pid;
        recording->shift_ns = origin->wall_offset_ns;
    }
    recording->start_ns = shift(recording, origin->start_ts);
    recording->process_name = tmk_name_mend(origin->process_name, TMK_MAX_NAME_BYTES);
    recording->counters = tmk_counters_new(recording->settings.pid, recording->settings.reserved);
}

static void on_span(const tmk_trace_span *span, void *data)
{
    tmk_recording *recording = data;
    if (recording->settings.see_span != NULL) {
        recording->settings.see_span(span, recording->settings.data);
    }
    tmk_span_record record = {
        .id = span->id,
        .ts = shift(recording, span->ts),
        .dur = span->dur,
        .pid = recording->settings.pid,
        .tid = find_tid(recording, span->tid),
        .kind = span->async ? TMK_SPAN_ASYNC : TMK_SPAN_SYNC,
        .parent_id = span->parent_id,
        .state = span->state,
    };
    if (span->state != TMK_TRACE_WHOLE &&
        !recording->settings.settle_span(span, &record, recording->settings.data)) {
        return;
    }
    record.category = intern_numbered(recording, span->category);
    record.name = intern_numbered(recording, span->name);
    record.args =
        intern_args(recording, span->args, span->arg_count,
                    span->state == TMK_TRACE_UNFINISHED && record.state != TMK_SPAN_UNFINISHED);
    add(recording, TMK_SPANS, &record);
}

static void on_event(const tmk_trace_event *event, void *data)
{
    tmk_recording *recording = data;
    if (recording->settings.see_event != NULL) {
        recording->settings.see_event(event, recording->settings.data);
    }
    tmk_event_record record = {.id = event->id,
                               .ts = shift(recording, event->ts),
                               .pid = recording->settings.pid,
                               .tid = find_tid(recording, event->tid)};
    record.class_name = intern_numbered(recording, event->class_name);
    record.name = intern_numbered(recording, event->name);
    record.args = intern_args(recording, event->args, event->arg_count, false);
    add(recording, TMK_EVENTS, &record);
}

static void on_label(const tmk_trace_named *named, void *data)
{
    add(data, TMK_LABELS, &(tmk_named_record){named->id, intern(data, named->name)});
}

static void on_entity(const tmk_trace_named *named, void *data)
{
    add(data, TMK_ENTITIES, &(tmk_named_record){named->id, intern(data, named->name)});
}

static void on_event_class(const tmk_trace_named *named, void *data)
{
    add(data, TMK_EVENT_CLASSES, &(tmk_named_record){named->id, intern(data, named->name)});
}

static void on_link(const tmk_trace_link *link, void *data)
{
    add(data, TMK_LINKS,
        &(tmk_link_record){.id = link->id,
                           .kind = link->relation,
                           .head = link->head,
                           .tail = link->tail,
                           .attribute = link->attribute});
}

static void on_flow(const tmk_trace_flow *flow, void *data)
{
    add(data, TMK_FLOWS,
        &(tmk_flow_record){.key = (int64_t)flow->key,
                           .ts = shift(data, flow->ts),
                           .span_id = flow->span_id,
                           .role = flow->role});
}

static void add_name(tmk_recording *recording, int64_t ts, int64_t tid, const char *name)
{
    add(recording, TMK_THREADS,
        &(tmk_thread_record){.ts = shift(recording, ts),
                             .pid = recording->settings.pid,
                             .tid = tid,
                             .name = intern(recording, name)});
}

/* The process is named with a thread, so that a second reader of the buffer repeats no row. Like
 * a thread, it is named anew each hour. */
static void on_thread(const tmk_trace_thread *thread, void *data)
{
    tmk_recording *recording = data;
    if (thread->ts >= recording->name_due_ts) {
        recording->name_due_ts = tmk_saturating_add(thread->ts, TMK_HOUR);
        add_name(recording, thread->ts, 0, recording->process_name);
    }
    add_name(recording, thread->ts, find_tid(recording, thread->tid), thread->name);
}

static void lose(tmk_recording *recording, loss_kind kind, uint64_t count)
{
    /* Far above any true count, and far below what could overflow a sum of them. */
    const uint64_t most = UINT64_C(1) << 40;
    recording->lost[kind] = MIN(recording->lost[kind] + MIN(count, most), most);
}

static void hand_over(tmk_recording *recording, tmk_frame *frame, int64_t ts, loss_kind if_null)
{
    if (frame == NULL) {
        lose(recording, if_null, 1);
        return;
    }
    frame->ts = shift(recording, ts);
    recording->settings.take_frame(frame, recording->settings.data);
}

static void on_counter(const tmk_trace_counter *counter, void *data)
{
    tmk_recording *recording = data;
    hand_over(recording, tmk_counters_frame(recording->counters, counter), counter->ts,
              LOST_COUNTERS);
}

static void on_frame(const tmk_trace_frame *frame, void *data)
{
    tmk_recording *recording = data;
    hand_over(recording, tmk_app_frames_convert(recording->frames, frame), frame->ts, LOST_SPACES);
}

static void on_loss(const tmk_trace_loss *loss, void *data)
{
    lose(data, LOST_SPANS, loss->spans);
    lose(data, LOST_RECORDS, loss->records);
    lose(data, LOST_FRAMES, loss->frames);
    lose(data, LOST_TO_DAMAGE, loss->damaged);
}

const tmk_trace_callbacks tmk_recording_callbacks = TMK_EVERY_CALLBACK;

int64_t tmk_recording_start_ns(const tmk_recording *recording)
{
    return recording->start_ns;
}

void tmk_recording_take_losses(tmk_recording *recording, tmk_loss_visitor visit, void *data)
{
    for (loss_kind kind = 0; kind < LOSS_KINDS; kind++) {
        if (recording->lost[kind] > 0) {
            g_autofree char *reason =
                g_strdup_printf("%s (pid %" PRId64 ") %s", recording->process_name,
                                recording->settings.pid, loss_reasons[kind]);
            visit(kind == LOST_TO_DAMAGE ? -1 : (int64_t)recording->lost[kind], reason, data);
            recording->lost[kind] = 0;
        }
    }
}
