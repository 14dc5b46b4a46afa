#include "agent/apps/program.h"

#include "agent/apps/open_spans.h"
#include "agent/apps/thread_ids.h"
#include "agent/sources/source.h"
#include "base/memtrack.h"
#include "recording/recording.h"
#include "sdk/tap.h"

/* A buffer is drained once this share of its free room has been filled. */
enum {
    DUE_SHARE = 8
};

G_STATIC_ASSERT(sizeof(tmk_parcel_name) <= TMK_TAP_TOKEN_BYTES);

struct tmk_app {
    const tmk_app_outlet *outlet;
    tmk_tap *tap;
    tmk_recording *recording;
    tmk_app_open_spans *open_spans;
    tmk_thread_ids *thread_ids; /* NULL if they are the host's. */
    unsigned repeats;
    int64_t now_ns;
    int64_t reported_ns;   /* When its losses last were. */
    int64_t hung_up_ns;    /* Or 0. */
    size_t owed_bytes;     /* The most that is still to be read before it reports. */
    size_t released_bytes; /* In use after the last release. */
    size_t polled_bytes;   /* In use at the last poll. */
    bool waiting, more, finished;
};

static void empty_block(void *data)
{
    const tmk_app_outlet *outlet = ((tmk_app *)data)->outlet;
    tmk_parcel_add_timeline(outlet->parcel, outlet->block);
    tmk_timeline_clear(outlet->block);
}

static void take_frame(const tmk_frame *frame, void *data)
{
    const tmk_app_outlet *outlet = ((tmk_app *)data)->outlet;
    tmk_triggers_see_frame(outlet->triggers, frame);
    tmk_parcel_add_frame(outlet->parcel, frame);
}

static void see_span(const tmk_trace_span *span, void *data)
{
    const tmk_app *app = data;
    tmk_triggers_see_span(app->outlet->triggers, span, app->now_ns);
}

static void see_event(const tmk_trace_event *event, void *data)
{
    tmk_triggers_see_event(((tmk_app *)data)->outlet->triggers, event);
}

static bool settle_span(const tmk_trace_span *span, tmk_span_record *record, void *data)
{
    tmk_app *app = data;
    return tmk_app_open_spans_settle(app->open_spans, span, record,
                                     app->hung_up_ns != 0 ? app->hung_up_ns : app->now_ns);
}

static int64_t find_tid(int64_t tid, void *data)
{
    tmk_app *app = data;
    return tmk_thread_ids_find(app->thread_ids, (uint32_t)tid, app->now_ns);
}

/* Such a counter would mix with the host's, and change its unit and kind for the whole fleet. A
 * source that lists no fields finds them as it runs, so any name may be its. */
static bool is_the_agents_own(const char *space, const char *stream)
{
    const tmk_source *source = tmk_source_find(space);
    if (source == NULL ||
        !g_str_equal(source->space != NULL ? source->space : source->name, space)) {
        return false;
    }
    bool listed = source->field_count == 0;
    for (size_t i = 0; i < source->field_count; i++) {
        listed |= g_str_equal(source->fields[i].stream.name, stream);
    }
    return listed;
}

static void settle_doubt(tmk_app *app)
{
    uint8_t token[TMK_TAP_TOKEN_BYTES];
    if (tmk_tap_in_doubt(app->tap, token)) {
        tmk_parcel_name parcel;
        memcpy(&parcel, token, sizeof parcel);
        tmk_tap_settle(app->tap, !tmk_batcher_lost_parcel(app->outlet->batcher, parcel));
    }
}

static const tmk_memory_owner owner = {.name = "application buffers", .mapped = true};

tmk_app *tmk_app_attach(int buffer, int pid, const tmk_app_outlet *outlet, int64_t now_ns,
                        const char **why)
{
    tmk_tap *tap = tmk_tap_attach(buffer, why);
    if (tap == NULL) {
        return NULL;
    }
    tmk_memtrack_take(&owner, tmk_tap_capacity_bytes(tap));
    const tmk_trace_origin *origin = tmk_tap_origin(tap);
    if (pid == 0) { /* It is outside the agent's pid namespace. */
        pid = -(int)CLAMP(origin->pid, 1, INT32_MAX);
    }
    int64_t unread_since_ns = MAX(origin->start_ts, tmk_tap_released_ts(tap));
    tmk_app *app = g_new(tmk_app, 1);
    *app = (tmk_app){
        .outlet = outlet,
        .tap = tap,
        .open_spans = tmk_app_open_spans_new(),
        .thread_ids = tmk_thread_ids_new("/proc", pid, origin->pid),
        .repeats = tmk_batcher_repeats(outlet->batcher),
        .reported_ns = CLAMP(unread_since_ns, 0, now_ns),
    };
    app->recording = tmk_recording_new(&(tmk_recording_settings){
        .pid = pid,
        .max_series = outlet->max_series,
        .reserved = is_the_agents_own,
        .block = outlet->block,
        .empty_block = empty_block,
        .take_frame = take_frame,
        .settle_span = settle_span,
        .see_span = see_span,
        .see_event = see_event,
        .find_tid = app->thread_ids != NULL ? find_tid : NULL,
        .data = app,
    });
    tmk_recording_callbacks.on_origin(origin, app->recording);
    settle_doubt(app);
    return app;
}

void tmk_app_free(tmk_app *app)
{
    g_clear_pointer(&app->thread_ids, tmk_thread_ids_free);
    tmk_app_open_spans_free(app->open_spans);
    tmk_recording_free(app->recording);
    tmk_memtrack_give_back(&owner, tmk_tap_capacity_bytes(app->tap));
    tmk_tap_close(app->tap);
    g_free(app);
}

size_t tmk_app_capacity_bytes(const tmk_app *app)
{
    return tmk_tap_capacity_bytes(app->tap);
}

void tmk_app_wake(tmk_app *app)
{
    app->waiting = true;
}

void tmk_app_hang_up(tmk_app *app, int64_t now_ns)
{
    app->hung_up_ns = now_ns;
    app->owed_bytes = 2 * tmk_app_capacity_bytes(app);
}

void tmk_app_ask_for_all(tmk_app *app)
{
    if (app->hung_up_ns == 0) {
        app->owed_bytes = tmk_app_capacity_bytes(app);
    }
}

bool tmk_app_owes(const tmk_app *app)
{
    return app->owed_bytes > 0;
}

bool tmk_app_poll(tmk_app *app, int64_t now_ns)
{
    size_t capacity = tmk_app_capacity_bytes(app);
    size_t used = tmk_tap_used_bytes(app->tap);
    if (used != app->polled_bytes && app->thread_ids != NULL) {
        tmk_thread_ids_refresh(app->thread_ids, now_ns); /* While its new threads still live. */
    }
    app->polled_bytes = used;
    size_t before = MIN(app->released_bytes, capacity);
    return app->waiting || app->more || tmk_app_owes(app) ||
           used >= before + (capacity - before) / DUE_SHARE;
}

static void add_gap(int64_t count, const char *reason, void *data)
{
    tmk_app *app = data;
    tmk_gaps_add(app->outlet->parcel->gaps,
                 &(tmk_gap){.source = TMK_SDK_SOURCE,
                            .reason = reason,
                            .start_ns = app->reported_ns,
                            .duration_ns = app->now_ns - app->reported_ns,
                            .count = count});
}

static void report_open_spans(tmk_app *app)
{
    unsigned repeats = tmk_batcher_repeats(app->outlet->batcher);
    if (repeats != app->repeats) {
        app->repeats = repeats;
        tmk_app_open_spans_repeat(app->open_spans);
    }
    tmk_tap_visit_open(app->tap, &tmk_recording_callbacks, app->recording);
}

/* A program that has damaged its buffer may no longer show the spans that were reported open. */
static void finish(tmk_app *app)
{
    tmk_tap_finish(app->tap, &tmk_recording_callbacks, app->recording);
    tmk_app_open_spans_abandon(app->open_spans, tmk_recording_callbacks.on_span, app->recording);
    app->finished = true;
}

static void report(tmk_app *app)
{
    if (app->hung_up_ns != 0) {
        finish(app);
    } else {
        report_open_spans(app);
    }
    tmk_recording_take_losses(app->recording, add_gap, app);
    app->reported_ns = app->now_ns;
}

void tmk_app_drain(tmk_app *app, size_t budget_bytes, bool enough, int64_t now_ns)
{
    app->now_ns = now_ns;
    app->waiting = false;
    tmk_recording_resume(app->recording);
    app->more = tmk_tap_drain(app->tap, budget_bytes, &tmk_recording_callbacks, app->recording);
    if (!tmk_app_owes(app)) {
        return;
    }
    bool done = !app->more || (enough && app->hung_up_ns == 0);
    app->owed_bytes -= done ? app->owed_bytes : MIN(budget_bytes, app->owed_bytes);
    if (!tmk_app_owes(app)) {
        report(app);
    }
}

void tmk_app_prepare(tmk_app *app, tmk_parcel_name parcel)
{
    uint8_t token[TMK_TAP_TOKEN_BYTES] = {0};
    memcpy(token, &parcel, sizeof parcel);
    tmk_tap_prepare(app->tap, token);
}

void tmk_app_release(tmk_app *app)
{
    tmk_tap_release(app->tap);
    app->released_bytes = tmk_tap_used_bytes(app->tap);
}

bool tmk_app_is_finished(const tmk_app *app)
{
    return app->finished;
}
