/* What each phase means. Instants go straight to the sink, and the rest to a later stage. */
#include "base/json.h"
#include "query/formats/chrome_args.h"
#include "query/formats/chrome_number.h"
#include "query/formats/chrome_trace.h"
#include "schema/id.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

/* An event that has a time and a thread. */
typedef struct {
    tmk_chrome_trace *trace;
    const tmk_chrome_event *event;
    const tmk_chrome_text *fields;
    int64_t ts;
    tmk_chrome_thread thread;
} placed_event;

static bool fail_on_time(const placed_event *in, const char *key, const char *fault, GError **error)
{
    return tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "the \"%s\" of event %" PRId64 " is %s; write it in microseconds", key,
                    in->event->number, fault);
}

static bool read_time(const placed_event *in, tmk_chrome_field field, int64_t *ns, GError **error)
{
    tmk_number_fit fit = tmk_chrome_number(in->fields[field].text, 3, ns);
    return fit == TMK_NUMBER_EXACT || fit == TMK_NUMBER_ROUNDED ||
           fail_on_time(in, field == TMK_CHROME_TS ? "ts" : "dur",
                        fit == TMK_NUMBER_INVALID ? "not a number" : "past 292 years", error);
}

static uint64_t mix(uint64_t hash, tmk_chrome_text text)
{
    return XXH3_64bits_withSeed(text.text, text.size, hash + 1);
}

/* What async events pair on, or flow events. Negative, unlike the lanes that B and E pair on. */
static int64_t hash_identity(const placed_event *in)
{
    const tmk_chrome_text *fields = in->fields;
    uint64_t hash = mix(0, fields[TMK_CHROME_CAT]);
    hash = mix(mix(hash, fields[TMK_CHROME_SCOPE]), fields[TMK_CHROME_NAME]);
    if (fields[TMK_CHROME_LOCAL_ID].size > 0) {
        hash = mix(mix(hash, fields[TMK_CHROME_PID]), fields[TMK_CHROME_LOCAL_ID]);
    } else {
        hash = mix(hash,
                   fields[fields[TMK_CHROME_ID].size > 0 ? TMK_CHROME_ID : TMK_CHROME_GLOBAL_ID]);
    }
    return (int64_t)hash | INT64_MIN;
}

static int64_t make_id(const placed_event *in)
{
    return tmk_id(tmk_sink_id_base(in->trace->sink), (uint64_t)in->event->number);
}

/* An exported id, moved to a range of this import's own. */
static int64_t read_own_id(const placed_event *in, tmk_chrome_field field)
{
    int64_t id;
    if (in->fields[field].size == 0 ||
        tmk_chrome_number(in->fields[field].text, 0, &id) != TMK_NUMBER_EXACT || id == 0) {
        return 0;
    }
    return tmk_id(tmk_sink_id_base(in->trace->sink) + (UINT64_C(1) << 62), (uint64_t)id);
}

static tmk_chrome_item start_item(const placed_event *in, tmk_chrome_item_type type)
{
    return (tmk_chrome_item){
        .ts = in->ts,
        .pid = in->thread.pid,
        .tid = in->thread.tid,
        .lane = in->thread.lane,
        .type = type,
    };
}

static bool is_set(tmk_chrome_text flag)
{
    return flag.size > 0 && strcmp(flag.text, "0") != 0 && strcmp(flag.text, "false") != 0;
}

static tmk_chrome_item start_span(const placed_event *in, tmk_chrome_item_type type,
                                  tmk_span_kind kind)
{
    const tmk_chrome_text *fields = in->fields;
    tmk_chrome_item item = start_item(in, type);
    item.kind = strcmp(fields[TMK_CHROME_OWN_KIND].text, "process") == 0 ? TMK_SPAN_PROCESS : kind;
    item.id = read_own_id(in, TMK_CHROME_OWN_ID);
    if (item.id != 0) {
        item.parent_id = read_own_id(in, TMK_CHROME_OWN_PARENT);
        item.flags |= TMK_ITEM_PARENT_GIVEN;
    } else {
        item.id = make_id(in);
    }
    if (fields[TMK_CHROME_BIND_ID].size > 0) {
        item.flow_key = (int64_t)(mix(0, fields[TMK_CHROME_BIND_ID]) & INT64_MAX);
        item.flags |= is_set(fields[TMK_CHROME_FLOW_IN]) ? TMK_ITEM_FLOW_IN : 0;
        item.flags |= is_set(fields[TMK_CHROME_FLOW_OUT]) ? TMK_ITEM_FLOW_OUT : 0;
    }
    return item;
}

/* Adds the item with its texts. An end needs only its args, and a flow event none. */
static bool add_item(const placed_event *in, tmk_sorter *sorter, tmk_sort_key key,
                     tmk_chrome_item *item, GError **error)
{
    const tmk_chrome_text none = {"", 0};
    bool is_named = item->type == TMK_ITEM_SPAN || item->type == TMK_ITEM_BEGIN;
    tmk_chrome_text name = is_named ? in->fields[TMK_CHROME_NAME] : none;
    tmk_chrome_text category = is_named ? in->fields[TMK_CHROME_CAT] : none;
    tmk_chrome_text args = item->type != TMK_ITEM_FLOW ? in->fields[TMK_CHROME_ARGS] : none;
    item->category_at = (uint32_t)name.size + 1;
    item->args_at = item->category_at + (uint32_t)category.size + 1;
    item->text_bytes = item->args_at + (uint32_t)args.size + 1;
    tmk_chrome_item *added = tmk_sorter_add(sorter, key, tmk_chrome_item_size(item), error);
    if (added == NULL) {
        return false;
    }
    memcpy(added, item, offsetof(tmk_chrome_item, texts));
    memcpy(added->texts, name.text, name.size + 1);
    memcpy(added->texts + item->category_at, category.text, category.size + 1);
    memcpy(added->texts + item->args_at, args.text, args.size + 1);
    return true;
}

static bool add_to_pairs(const placed_event *in, int64_t pairs_on, tmk_chrome_item item,
                         GError **error)
{
    tmk_sort_key key = {pairs_on, in->ts, in->event->number};
    return add_item(in, in->trace->pairs, key, &item, error);
}

static int64_t read_integer_arg(const placed_event *in, const char *key, int64_t if_missing)
{
    g_autofree char *text = tmk_chrome_args_get(in->fields[TMK_CHROME_ARGS].text, key);
    int64_t value = strcmp(text, "true") == 0 ? 1 : if_missing;
    tmk_chrome_number(text, 0, &value);
    return value;
}

static int64_t intern_arg(const placed_event *in, tmk_timeline *block, const char *key)
{
    g_autofree char *text = tmk_chrome_args_get(in->fields[TMK_CHROME_ARGS].text, key);
    return tmk_timeline_intern(block, text);
}

static bool take_exported_sched(const placed_event *in, int64_t dur, GError **error)
{
    tmk_timeline *block = tmk_sink_block(in->trace->sink);
    tmk_sched_record record = {
        .ts = in->ts,
        .dur = dur,
        .cpu = read_integer_arg(in, "cpu", 0),
        .pid = in->thread.pid,
        .tid = in->thread.tid,
        .comm = tmk_timeline_intern(block, in->fields[TMK_CHROME_NAME].text),
        .preempted = read_integer_arg(in, "preempted", 0) != 0,
        .blocked_in = intern_arg(in, block, "blocked_in"),
        .blocked_on = intern_arg(in, block, "blocked_on"),
        .queued_ns = read_integer_arg(in, "queued_ns", -1),
        .waker_tid = read_integer_arg(in, "waker_tid", 0),
        .faults = read_integer_arg(in, "faults", -1),
    };
    tmk_timeline_add(block, TMK_SCHED, &record);
    return tmk_sink_flush_if_full(in->trace->sink, error);
}

static bool take_complete(const placed_event *in, GError **error)
{
    tmk_chrome_item item = start_span(in, TMK_ITEM_SPAN, TMK_SPAN_SYNC);
    item.dur = -1;
    if (in->fields[TMK_CHROME_DUR].size > 0 && !read_time(in, TMK_CHROME_DUR, &item.dur, error)) {
        return false;
    }
    if (item.dur < 0) {
        item.dur = 0;
        item.flags |= TMK_ITEM_UNFINISHED;
    }
    if (item.ts > INT64_MAX - item.dur) {
        return fail_on_time(in, "dur", "such that it ends after the year 2262", error);
    }
    if (strcmp(in->fields[TMK_CHROME_OWN_KIND].text, "sched") == 0) {
        return take_exported_sched(in, item.dur, error);
    }
    tmk_sort_key key = tmk_chrome_nesting_key(&item, in->event->number);
    return add_item(in, in->trace->nesting, key, &item, error);
}

static bool take_begin(const placed_event *in, GError **error)
{
    return add_to_pairs(in, in->thread.lane, start_span(in, TMK_ITEM_BEGIN, TMK_SPAN_SYNC), error);
}

static bool take_end(const placed_event *in, GError **error)
{
    return add_to_pairs(in, in->thread.lane, start_item(in, TMK_ITEM_END), error);
}

static bool take_async_begin(const placed_event *in, GError **error)
{
    return add_to_pairs(in, hash_identity(in), start_span(in, TMK_ITEM_BEGIN, TMK_SPAN_ASYNC),
                        error);
}

static bool take_async_end(const placed_event *in, GError **error)
{
    return add_to_pairs(in, hash_identity(in), start_item(in, TMK_ITEM_END), error);
}

/* It passes through the pairing of its thread, which knows the B that is open around it. */
static bool take_flow(const placed_event *in, GError **error)
{
    char phase = in->fields[TMK_CHROME_PH].text[0];
    int64_t tail = read_own_id(in, TMK_CHROME_OWN_TAIL);
    int64_t head = read_own_id(in, TMK_CHROME_OWN_HEAD);
    if (tail != 0 && head != 0) {
        return phase != 's' ||
               tmk_chrome_write_link(in->trace, in->event->number, tail, head, error);
    }
    tmk_chrome_item item = start_item(in, TMK_ITEM_FLOW);
    item.flow_key = hash_identity(in);
    item.flags = (phase != 's' ? TMK_ITEM_FLOW_IN : 0) | (phase != 'f' ? TMK_ITEM_FLOW_OUT : 0);
    if (phase == 'f' && strcmp(in->fields[TMK_CHROME_BP].text, "e") != 0) {
        item.flags |= TMK_ITEM_BINDS_NEXT;
    }
    return add_to_pairs(in, in->thread.lane, item, error);
}

/* Events have no column for a category, so it joins their args. Exported ones have theirs. */
static int64_t intern_event_args(const placed_event *in, tmk_timeline *block)
{
    const char *args = in->fields[TMK_CHROME_ARGS].text;
    if (in->fields[TMK_CHROME_CAT].size == 0 || in->event->present & 1U << TMK_CHROME_OWN_CLASS) {
        return tmk_timeline_intern(block, args);
    }
    g_autoptr(GString) category = g_string_new(NULL);
    tmk_json_writer json = {.out = category};
    tmk_json_begin_object(&json);
    tmk_json_key(&json, "category");
    tmk_json_string(&json, in->fields[TMK_CHROME_CAT].text);
    tmk_json_end_object(&json);
    g_autoptr(GString) merged = g_string_new(NULL);
    tmk_chrome_args_merge(category->str, args, merged);
    return tmk_timeline_intern(block, merged->str);
}

static bool take_instant(const placed_event *in, GError **error)
{
    char phase = in->fields[TMK_CHROME_PH].text[0];
    const char *class_name = in->fields[TMK_CHROME_OWN_CLASS].text;
    if (!(in->event->present & 1U << TMK_CHROME_OWN_CLASS)) {
        class_name = phase == 'n' ? "async_instant" : phase == 'R' ? "mark" : "instant";
    }
    tmk_timeline *block = tmk_sink_block(in->trace->sink);
    tmk_event_record record = {
        .id = make_id(in),
        .ts = in->ts,
        .pid = in->thread.pid,
        .tid = in->thread.tid,
        .class_name = tmk_timeline_intern(block, class_name),
        .name = tmk_timeline_intern(block, in->fields[TMK_CHROME_NAME].text),
        .args = intern_event_args(in, block),
    };
    tmk_timeline_add(block, TMK_EVENTS, &record);
    return tmk_sink_flush_if_full(in->trace->sink, error);
}

static bool take_counter(const placed_event *in, GError **error)
{
    return tmk_chrome_take_counter(in->trace, in->event, in->ts, in->thread.pid, error);
}

static bool (*const phases[256])(const placed_event *in, GError **error) = {
    ['X'] = take_complete,    ['B'] = take_begin,     ['E'] = take_end,
    ['b'] = take_async_begin, ['e'] = take_async_end, ['S'] = take_async_begin,
    ['F'] = take_async_end,   ['s'] = take_flow,      ['t'] = take_flow,
    ['f'] = take_flow,        ['i'] = take_instant,   ['I'] = take_instant,
    ['n'] = take_instant,     ['R'] = take_instant,   ['C'] = take_counter,
};

static void skip_unknown(tmk_sink *sink, const tmk_chrome_event *event)
{
    tmk_chrome_text phase = event->fields[TMK_CHROME_PH];
    if (phase.size == 1 && g_ascii_isgraph(phase.text[0])) {
        g_autofree char *what = g_strdup_printf("events of the unknown phase '%s'", phase.text);
        tmk_sink_skip(sink, what, 1);
    } else if (phase.size + event->fields[TMK_CHROME_NAME].size +
                   event->fields[TMK_CHROME_TS].size >
               0) {
        /* Not the {} that many writers put after their last comma. */
        tmk_sink_skip(sink, "events without a one-letter \"ph\"", 1);
    }
}

bool tmk_chrome_take_event(const tmk_chrome_event *event, void *data, GError **error)
{
    tmk_chrome_trace *trace = data;
    tmk_chrome_text letters = event->fields[TMK_CHROME_PH];
    uint8_t phase = letters.size == 1 ? (uint8_t)letters.text[0] : 0;
    trace->last_number = event->number;
    trace->saw_phase = trace->saw_phase || phase != 0;
    if (phase == 'M') {
        return tmk_chrome_take_metadata(trace, event, error);
    }
    if (phases[phase] == NULL) {
        skip_unknown(trace->sink, event);
        return true;
    }
    if (event->fields[TMK_CHROME_TS].size == 0) {
        tmk_sink_skip(trace->sink, "events without a \"ts\"", 1);
        return true;
    }
    placed_event in = {.trace = trace, .event = event, .fields = event->fields};
    if (!read_time(&in, TMK_CHROME_TS, &in.ts, error) ||
        !tmk_chrome_find_thread(trace, event, &in.thread, error)) {
        return false;
    }
    trace->earliest = MIN(trace->earliest, in.ts);
    return phases[phase](&in, error);
}
