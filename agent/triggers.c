#include "agent/triggers.h"

#include "agent/sources/source.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/values.h"
#include "schema/limits.h"

#include <math.h>

enum {
    /* Of series or open spans, for each rule. Past it the rule starts afresh. */
    MAX_REMEMBERED = 65536
};

typedef struct {
    int64_t ts; /* Of `value`, or 0. */
    tmk_cell value;
    bool past;
} series;

typedef struct {
    const tmk_trigger_rule *rule;
    int64_t since_ns, paused_until_ns;
    /* For counters, the series by "name\ntile". For spans, the ids of those that fired while open.
     */
    GHashTable *seen;
} watch;

struct tmk_triggers {
    tmk_firing_sink sink;
    void *data;

    /* So that what no rule concerns takes no lock. */
    _Atomic int64_t shortest_span_ns;
    _Atomic bool has_counters, watches_programs;

    GMutex lock;
    GPtrArray *rules;
    GArray *watches; /* One for each rule. */
    int64_t pause_ns;
    GString *key;
};

static void clear_watch(void *data)
{
    g_clear_pointer(&((watch *)data)->seen, g_hash_table_unref);
}

static GArray *new_watches(void)
{
    GArray *watches = g_array_new(FALSE, FALSE, sizeof(watch));
    g_array_set_clear_func(watches, clear_watch);
    return watches;
}

tmk_triggers *tmk_triggers_new(tmk_firing_sink sink, void *data)
{
    tmk_triggers *triggers = g_new(tmk_triggers, 1);
    *triggers = (tmk_triggers){.sink = sink,
                               .data = data,
                               .shortest_span_ns = INT64_MAX,
                               .rules = g_ptr_array_new(),
                               .watches = new_watches(),
                               .key = g_string_new(NULL)};
    g_mutex_init(&triggers->lock);
    return triggers;
}

void tmk_triggers_free(tmk_triggers *triggers)
{
    g_string_free(triggers->key, TRUE);
    g_array_unref(triggers->watches);
    g_ptr_array_unref(triggers->rules);
    g_mutex_clear(&triggers->lock);
    g_free(triggers);
}

static watch carry_on(GArray *watches, const tmk_trigger_rule *rule, int64_t now_ns)
{
    for (guint i = 0; i < watches->len; i++) {
        watch *old = &g_array_index(watches, watch, i);
        if (g_str_equal(old->rule->text, rule->text)) {
            return (watch){rule, old->since_ns, old->paused_until_ns, g_steal_pointer(&old->seen)};
        }
    }
    return (watch){.rule = rule,
                   .since_ns = now_ns,
                   .seen = rule->cause == TELEMARK__V1__CAUSE__CAUSE_SPAN
                               ? g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)
                               : g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
}

static bool is_the_agents_own(const char *counter)
{
    g_autofree char *space = g_strndup(counter, strcspn(counter, "."));
    return tmk_source_find(space) != NULL;
}

void tmk_triggers_set(tmk_triggers *triggers, GPtrArray *rules, int64_t pause_ns, int64_t now_ns)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&triggers->lock);
    GArray *watches = new_watches();
    int64_t shortest_ns = INT64_MAX;
    bool counters = false;
    bool programs = false;
    for (guint i = 0; i < rules->len; i++) {
        const tmk_trigger_rule *rule = rules->pdata[i];
        watch next = carry_on(triggers->watches, rule, now_ns);
        next.paused_until_ns = MIN(next.paused_until_ns, now_ns + pause_ns);
        g_array_append_val(watches, next);
        if (rule->cause == TELEMARK__V1__CAUSE__CAUSE_SPAN) {
            shortest_ns = MIN(shortest_ns, rule->duration_ns);
            programs = true;
        } else if (rule->cause == TELEMARK__V1__CAUSE__CAUSE_COUNTER) {
            counters = true;
            programs |= !is_the_agents_own(rule->name);
        }
    }
    g_array_unref(triggers->watches);
    g_ptr_array_unref(triggers->rules);
    triggers->watches = watches;
    triggers->rules = rules;
    triggers->pause_ns = pause_ns;
    triggers->shortest_span_ns = shortest_ns;
    triggers->has_counters = counters;
    triggers->watches_programs = programs;
}

bool tmk_triggers_watch_programs(tmk_triggers *triggers)
{
    return triggers->watches_programs;
}

/* Whether the rule may fire at `ts`. If it is pausing, that is reported. */
static bool admit(tmk_triggers *triggers, watch *one, int64_t ts)
{
    if (ts < one->since_ns) {
        return false;
    }
    if (ts < one->paused_until_ns) {
        tmk_firing firing = {
            .rule = one->rule->text, .cause = one->rule->cause, .ts = ts, .suppressed = true};
        triggers->sink(&firing, triggers->data);
        return false;
    }
    one->paused_until_ns = ts + triggers->pause_ns;
    return true;
}

/* Takes `text`, which holds what programs and devices have named. */
static void fire(tmk_triggers *triggers, const watch *one, int64_t ts, char *text)
{
    g_autofree char *detail = g_utf8_make_valid(text, -1);
    g_free(text);
    const char *end;
    g_utf8_validate(detail, (gssize)strnlen(detail, TMK_MAX_TRIGGER_TEXT_BYTES), &end);
    detail[end - detail] = '\0';
    tmk_firing firing = {
        .rule = one->rule->text, .cause = one->rule->cause, .ts = ts, .detail = detail};
    triggers->sink(&firing, triggers->data);
}

static void remember(watch *one, void *key, void *value)
{
    if (g_hash_table_size(one->seen) >= MAX_REMEMBERED) {
        g_hash_table_remove_all(one->seen);
    }
    g_hash_table_insert(one->seen, key, value);
}

/* A span counts once, however often it is seen open before its end. */
static bool is_news(watch *one, const tmk_trace_span *span)
{
    if (span->state != TMK_TRACE_OPEN) {
        return !g_hash_table_remove(one->seen, &span->id) && span->state != TMK_TRACE_UNFINISHED;
    }
    bool known = g_hash_table_contains(one->seen, &span->id);
    if (!known) {
        remember(one, g_memdup2(&span->id, sizeof span->id), NULL);
    }
    return !known;
}

void tmk_triggers_see_span(tmk_triggers *triggers, const tmk_trace_span *span, int64_t now_ns)
{
    bool ended = span->state == TMK_TRACE_WHOLE || span->state == TMK_TRACE_ENDED;
    int64_t lasted_ns = ended ? span->dur : now_ns - span->ts;
    if (lasted_ns <= triggers->shortest_span_ns) {
        return;
    }
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&triggers->lock);
    for (guint i = 0; i < triggers->watches->len; i++) {
        watch *one = &g_array_index(triggers->watches, watch, i);
        const tmk_trigger_rule *rule = one->rule;
        if (rule->cause != TELEMARK__V1__CAUSE__CAUSE_SPAN || lasted_ns <= rule->duration_ns ||
            !tmk_glob_match(rule->name, span->name.text) || !is_news(one, span)) {
            continue;
        }
        /* One that is still open is an event now, if the rule is newer than its crossing. */
        int64_t ts = MAX(span->ts + rule->duration_ns, ended ? 0 : one->since_ns);
        if (admit(triggers, one, ts)) {
            g_autofree char *lasted = tmk_human_duration((double)lasted_ns);
            fire(triggers, one, ts,
                 g_strdup_printf("%.180s %s %s (span %" G_GINT64_FORMAT ")", span->name.text,
                                 ended ? "took" : "was still open after", lasted, span->id));
        }
    }
}

void tmk_triggers_see_event(tmk_triggers *triggers, const tmk_trace_event *event)
{
    if (!g_str_equal(event->class_name.text, TMK_TRIGGER_CATEGORY)) {
        return;
    }
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&triggers->lock);
    for (guint i = 0; i < triggers->watches->len; i++) {
        watch *one = &g_array_index(triggers->watches, watch, i);
        if (one->rule->cause == TELEMARK__V1__CAUSE__CAUSE_CALL &&
            tmk_glob_match(one->rule->name, event->name.text) && admit(triggers, one, event->ts)) {
            fire(triggers, one, event->ts, g_strdup(event->name.text));
        }
    }
}

/* The growth in a second since `last`, or NaN if that is unknown. */
static double rate_of(const tmk_stream *stream, const series *last, int64_t ts, tmk_cell value)
{
    if (last->ts == 0 || ts <= last->ts) {
        return NAN;
    }
    tmk_cell from = stream->kind == TMK_DELTA ? (tmk_cell){0} : last->value;
    double growth =
        stream->real ? value.real - from.real : (double)((__int128)value.integer - from.integer);
    return stream->kind == TMK_CUMULATIVE && growth < 0
               ? NAN
               : growth * TMK_SECOND / (double)(ts - last->ts);
}

static char *describe_reading(const tmk_trigger_rule *rule, const char *counter, const char *tile,
                              const char *unit, double value)
{
    g_autofree char *quantity = g_strcmp0(unit, "ns") == 0      ? tmk_human_duration(value)
                                : g_strcmp0(unit, "bytes") == 0 ? tmk_human_size(value)
                                                                : tmk_human_count(value);
    return g_strdup_printf("%s%s%s was %s%s", counter, *tile != '\0' ? " on " : "", tile, quantity,
                           rule->per_second ? "/s" : "");
}

/* A series fires as it crosses the limit, and not again until it has come back. */
static void see_cell(tmk_triggers *triggers, watch *one, const tmk_frame *frame,
                     const char *counter, size_t tile, size_t index)
{
    const tmk_trigger_rule *rule = one->rule;
    const tmk_stream *stream = &frame->layout->space->streams[index];
    tmk_cell cell = frame->cells[tmk_frame_index(frame, tile, index)];
    g_string_printf(triggers->key, "%s\n%s", counter, frame->layout->tiles[tile]);
    series *last = g_hash_table_lookup(one->seen, triggers->key->str);
    if (last == NULL) {
        remember(one, g_strdup(triggers->key->str), last = g_new0(series, 1));
    }
    if (frame->tile_flags[tile] & TMK_TILE_BASELINE) {
        last->ts = 0;
    }
    double level = stream->real ? cell.real : (double)cell.integer;
    double value = rule->per_second ? rate_of(stream, last, frame->ts, cell) : level;
    bool was_past = last->past;
    bool past = rule->below ? value < rule->limit : value > rule->limit;
    *last = (series){frame->ts, cell, isnan(value) ? was_past : past && frame->ts >= one->since_ns};
    if (past && !was_past && admit(triggers, one, frame->ts)) {
        fire(triggers, one, frame->ts,
             describe_reading(rule, counter, frame->layout->tiles[tile], stream->unit, value));
    }
}

static void see_stream(tmk_triggers *triggers, watch *one, const tmk_frame *frame, size_t stream)
{
    g_autofree char *counter = tmk_space_counter_name(frame->layout->space, stream);
    if (!tmk_glob_match(one->rule->name, counter)) {
        return;
    }
    for (size_t tile = 0; tile < frame->layout->tile_count; tile++) {
        if (frame->present[tmk_frame_index(frame, tile, stream)] &&
            tmk_glob_match(one->rule->tile, frame->layout->tiles[tile])) {
            see_cell(triggers, one, frame, counter, tile, stream);
        }
    }
}

/* A quick test that spares most spaces the naming of their streams. */
static bool may_concern(const tmk_trigger_rule *rule, const char *space)
{
    return rule->cause == TELEMARK__V1__CAUSE__CAUSE_COUNTER &&
           strncmp(rule->name, space, strcspn(rule->name, ".*?[")) == 0;
}

void tmk_triggers_see_frame(tmk_triggers *triggers, const tmk_frame *frame)
{
    if (!triggers->has_counters) {
        return;
    }
    const tmk_space *space = frame->layout->space;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&triggers->lock);
    for (guint i = 0; i < triggers->watches->len; i++) {
        watch *one = &g_array_index(triggers->watches, watch, i);
        size_t streams = may_concern(one->rule, space->name) ? space->stream_count : 0;
        for (size_t stream = 0; stream < streams; stream++) {
            see_stream(triggers, one, frame, stream);
        }
    }
}
