/* The agent's options, and the plan that they make: which sources it reads, how often and how. */
#pragma once

#include "agent/sources/source.h"
#include "agent/timeline/sched_recorder.h"
#include "base/options.h"

/* The source that holds the PMU. */
#define TMK_PERF_SOURCE "perf"

#define TMK_NOT_CHOSEN_REASON "not in --sources"

/* Whether it is that or cgroup_perf: those that --events, --perf-cpus and --pmu concern. */
static inline bool tmk_source_holds_pmu(const tmk_source *source)
{
    return g_str_equal(source->name, TMK_PERF_SOURCE) || g_str_equal(source->name, "cgroup_perf");
}

extern const tmk_program tmk_agent_program;

typedef enum {
    TMK_FORMAT_TABLE,
    TMK_FORMAT_CSV,
    TMK_FORMAT_JSON
} tmk_agent_format;

typedef struct {
    const tmk_source *source;
    bool enabled;
    const char *paused; /* NULL, or a literal that says why it is closed although enabled. */
    int64_t interval_ns;
    int64_t capture_interval_ns; /* Of the readings between rounds. 0: there are none. */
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

/* Whether a sampler that was opened by the one serves the other, which is of the same source. */
bool tmk_plan_opens_alike(const tmk_planned_source *one, const tmk_planned_source *other);
