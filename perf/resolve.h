/* Resolves the spelling of one event. For this library's own use. */
#pragma once

#include "perf/events.h"

/* How one PMU counts an event. */
typedef struct {
    const tmk_perf_pmu *pmu; /* As in tmk_perf_plan, as is `core`. */
    bool core;
    struct perf_event_attr attr;
} tmk_perf_code;

/* It starts as {0}. */
typedef struct {
    tmk_perf_event event;
    GArray *codes;  /* Of tmk_perf_code. Empty if the event is missing. */
    unsigned ratio; /* As in tmk_perf_name. */
} tmk_perf_resolved;

void tmk_perf_event_clear(tmk_perf_event *event);
void tmk_perf_resolved_clear(tmk_perf_resolved *resolved);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tmk_perf_resolved, tmk_perf_resolved_clear)

/* `group_modifiers` follow the event's own, and may be empty. Fails with TMK_INVALID_ARGUMENT. */
bool tmk_perf_resolve(const tmk_perf_kernel *kernel, const GPtrArray *pmus, const char *text,
                      const char *group_modifiers, tmk_perf_resolved *resolved, GError **error);
