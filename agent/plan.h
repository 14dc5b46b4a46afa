/* The agent's options, and the plan that they make: which sources it reads, how often and how. */
#pragma once

#include "agent/sources/source.h"
#include "agent/timeline/sched_recorder.h"
#include "base/options.h"

/* The source that holds the PMU. */
#define TMK_PERF_SOURCE "perf"
#define TMK_PMU_SOURCES "*perf" /* A glob of it and cgroup_perf. */

extern const tmk_program tmk_agent_program;

typedef enum {
    TMK_FORMAT_TABLE,
    TMK_FORMAT_CSV,
    TMK_FORMAT_JSON
} tmk_agent_format;

typedef struct {
    const tmk_source *source;
    bool enabled;
    int64_t interval_ns;
    tmk_source_settings settings;
} tmk_planned_source;

typedef struct {
    const char *root;
    int64_t timeout_ns; /* A read that takes longer is stuck. */
    tmk_planned_source *sources;
    size_t source_count;
    bool processes; /* Whether the source `process` is on. */
    int64_t process_poll_ns;
    tmk_sched_settings sched;
    bool applications; /* Whether the source `sdk` is on. */
    tmk_cpu_set cpus;
    char *state_path; /* NULL with --once and --doctor. */
    GPtrArray *lists; /* The string lists that the settings point to. */
} tmk_plan;

/* Borrows the options. Fails with TMK_INVALID_ARGUMENT. The caller owns the result. */
tmk_plan *tmk_plan_new(const tmk_options *options, GError **error);
void tmk_plan_free(tmk_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_plan, tmk_plan_free)
