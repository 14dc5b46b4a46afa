/* Holds what the agent reads against the rules of --triggers, and says when one fires.
 *
 * Threads: any. No call waits. Times are on the boot clock, and are passed in. */
#pragma once

#include "agent/trigger_rules.h"
#include "schema/frame.h"
#include "sdk/include/telemark_reader.h"

/* How often programs' buffers must be read while a rule watches them. */
#define TMK_TRIGGER_PACE_NS (200 * INT64_C(1000000))

typedef struct {
    const char *rule, *detail;
    Telemark__V1__Cause cause;
    int64_t ts;
    bool suppressed; /* The rule is pausing. Then there is no `detail`. */
} tmk_firing;

/* It borrows the firing, and must neither wait nor call the triggers. */
typedef void (*tmk_firing_sink)(const tmk_firing *firing, void *data);

typedef struct tmk_triggers tmk_triggers;

/* It starts with no rules. */
tmk_triggers *tmk_triggers_new(tmk_firing_sink sink, void *data);
void tmk_triggers_free(tmk_triggers *triggers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_triggers, tmk_triggers_free)

/* Takes the rules. One that was there before goes on with its pause. What happened before
 * `now_ns` fires no new one. */
void tmk_triggers_set(tmk_triggers *triggers, GPtrArray *rules, int64_t pause_ns, int64_t now_ns);

/* Whether a rule may concern spans or programs' counters. */
bool tmk_triggers_watch_programs(tmk_triggers *triggers);

/* A series' frames come in order of time. */
void tmk_triggers_see_frame(tmk_triggers *triggers, const tmk_frame *frame);
void tmk_triggers_see_span(tmk_triggers *triggers, const tmk_trace_span *span, int64_t now_ns);
void tmk_triggers_see_event(tmk_triggers *triggers, const tmk_trace_event *event);
