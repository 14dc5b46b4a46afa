/* A list of events in perf's own spellings, resolved for this host: docs/hardware-counters.md.
 *
 * Threads: it does not change once parsed, so any. */
#pragma once

#include "perf/pmu.h"

enum {
    TMK_PERF_MAX_EVENTS = 256,
    TMK_PERF_MAX_GROUP = 32,
    TMK_PERF_MAX_NAME_BYTES = 200,
    TMK_PERF_MAX_LIST_BYTES = 65536,
};

/* Hardware events of a ratio, and the software events that cost next to nothing. */
#define TMK_PERF_DEFAULT_EVENTS                                                                    \
    "cycles,instructions,cache-references,cache-misses,branches,branch-misses,"                    \
    "page-faults,major-faults,context-switches,cpu-migrations"

typedef struct {
    char *name; /* As the user spelled it. */
    const char *help;
    char *unit;      /* Empty for a plain count. */
    double scale;    /* The units in one count. */
    bool modified;   /* The user chose the privilege levels to count. */
    GError *missing; /* Why this host cannot have it, if sysfs already shows that. */
} tmk_perf_event;

typedef struct {
    size_t event;                /* Its index in the list. */
    struct perf_event_attr attr; /* What to count: type, config words and exclusions. */
} tmk_perf_member;

/* Events that are on one PMU at the same moments and are read together. An event that several PMUs
 * count, as on a hybrid CPU, is in a plan for each. */
typedef struct {
    const tmk_perf_pmu *pmu; /* NULL for software events, and where sysfs shows no core PMU. */
    bool core;               /* It needs the CPU's own counters. */
    tmk_perf_member members[TMK_PERF_MAX_GROUP];
    size_t member_count;
    unsigned group; /* Plans that were split from one group share it. */
} tmk_perf_plan;

typedef struct {
    GPtrArray *pmus; /* All of the host's. */
    tmk_perf_event *events;
    size_t event_count;
    tmk_perf_plan *plans;
    size_t plan_count;
} tmk_perf_events;

/* `text` is such as "{cycles,instructions}:u,msr/tsc/". Fails with TMK_INVALID_ARGUMENT for wrong
 * syntax or an unknown name. A PMU or tracepoint that this host lacks is no failure, as one list
 * serves a mixed fleet: the event is `missing`. The caller owns the result. */
tmk_perf_events *tmk_perf_events_parse(const tmk_perf_kernel *kernel, const char *text,
                                       GError **error);
void tmk_perf_events_free(tmk_perf_events *events);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_perf_events, tmk_perf_events_free)
