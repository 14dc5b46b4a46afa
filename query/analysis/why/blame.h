/* Shares out each slow instance's extra time among the spans on its path, and gives each share its
 * cause, by comparing it with what spans of that name do on typical paths. */
#pragma once

#include "query/analysis/why/breakdown.h"
#include "query/analysis/why/tally.h"

/* What the spans of one name do on typical paths. */
typedef struct {
    double ns, calls; /* The mean for a path. */
    tmk_usage visit;  /* The mean for a path's spans on one host. None of its time is unknown. */
    double visit_ns;
    double calm_ns;    /* `ns`, less the time preempted. */
    tmk_tally *visits; /* By host, on all paths and not just the typical ones. */
} tmk_baseline;

/* Some of one instance's extra time, in the spans of one name on one host. */
typedef struct {
    uint32_t instance, name, host;
    tmk_cause cause;
    tmk_cause seen; /* What the thread was doing, from which `cause` was told. */
    double extra_ns;
    double calls;
    bool more_calls; /* Each call took as long as ever. */
    bool passed_on;  /* It stands in for a wait, and its steps are another instance's. */
    tmk_range times;
    const tmk_timed_step *steps;
    size_t step_count;
} tmk_charge;

typedef struct {
    GHashTable *baselines; /* By name. */
    GArray *charges;       /* Of tmk_charge, by instance. They borrow the steps. */
    double typical_ns;     /* The mean of the typical paths. */
} tmk_blame;

void tmk_blame_share_out(tmk_blame *blame, const tmk_instances *instances, const GArray *steps);
void tmk_blame_clear(tmk_blame *blame);

/* For a name that is on some sampled path. If typical paths lack it, its means are 0. */
const tmk_baseline *tmk_blame_baseline(const tmk_blame *blame, uint32_t name);

tmk_usage tmk_charge_usage(const tmk_charge *charge);

/* Whether so many more page faults could have taken so much more time. */
bool tmk_faults_explain(double extra_faults, double extra_ns);
