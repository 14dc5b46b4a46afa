#include "query/analysis/why/blame.h"

/* A fault takes from a fraction of a microsecond to some tens under a hypervisor. */
#define MAX_NS_PER_FAULT 25000.0
#define MIN_FAULTS 20.0
#define MAX_NS_PER_BYTE 10.0

/* A run of steps of one instance that share a name, or a name and a host. */
typedef struct {
    const tmk_timed_step *steps;
    size_t count;
    tmk_usage usage;
    double calls;
    tmk_range times;
} step_run;

static step_run run_at(const tmk_timed_step *step, const tmk_timed_step *end, bool one_host)
{
    step_run run = {.steps = step, .times = TMK_RANGE_NONE};
    uint32_t counted = TMK_NO_NODE;
    for (const tmk_timed_step *next = step;
         next < end && next->instance == step->instance && next->name == step->name &&
         (!one_host || next->host == step->host);
         next++) {
        tmk_usage_add(&run.usage, &next->usage);
        run.calls += next->node != counted;
        counted = next->node;
        tmk_range_join(&run.times, (tmk_range){next->ts, next->end_ts});
        run.count++;
    }
    return run;
}

typedef struct {
    tmk_baseline baseline; /* First, so that it is the table's value. */
    double visits, measured[TMK_MEASURES];
} baseline_sums;

static void free_baseline(void *data)
{
    baseline_sums *sums = data;
    tmk_tally_free(sums->baseline.visits);
    g_free(sums);
}

static void add_to_baseline(GHashTable *baselines, const step_run *visit,
                            const tmk_instance *instance)
{
    baseline_sums *sums = g_hash_table_lookup(baselines, GUINT_TO_POINTER(visit->steps->name));
    if (sums == NULL) {
        sums = g_new0(baseline_sums, 1);
        sums->baseline.visits = tmk_tally_new();
        g_hash_table_insert(baselines, GUINT_TO_POINTER(visit->steps->name), sums);
    }
    tmk_tally_add(sums->baseline.visits, visit->steps->host, instance->weight);
    if (!instance->typical) {
        return;
    }
    tmk_usage_add(&sums->baseline.visit, &visit->usage);
    sums->baseline.calls += visit->calls;
    sums->visits++;
    for (tmk_measured measure = 0; measure < TMK_MEASURES; measure++) {
        sums->measured[measure] += tmk_usage_knows(&visit->usage, measure);
    }
}

/* Typical time that the schedule does not cover is taken to be spent as the rest is. */
static void finish_baseline(void *name G_GNUC_UNUSED, void *data, void *paths)
{
    baseline_sums *sums = data;
    tmk_baseline *baseline = &sums->baseline;
    tmk_usage *visit = &baseline->visit;
    if (sums->visits == 0) {
        return;
    }
    double total = tmk_usage_total(visit);
    baseline->calm_ns = (total - visit->ns[TMK_CAUSE_PREEMPTED]) / *(const double *)paths;
    baseline->ns = total / *(const double *)paths;
    baseline->calls /= *(const double *)paths;
    baseline->visit_ns = total / sums->visits;
    double transit = visit->ns[TMK_CAUSE_TRANSIT];
    double known = total - transit - visit->ns[TMK_CAUSE_UNKNOWN];
    visit->ns[TMK_CAUSE_UNKNOWN] = 0;
    for (size_t i = 0; i < TMK_SEEN_CAUSES; i++) {
        double scale = i != TMK_CAUSE_TRANSIT && known >= 1 ? (total - transit) / known : 1;
        visit->ns[i] *= scale / sums->visits;
    }
    for (size_t i = 0; i < TMK_MEASURES; i++) {
        visit->measures[i] /= MAX(sums->measured[i], 1);
    }
}

static void find_baselines(tmk_blame *blame, const tmk_instances *instances, const GArray *steps)
{
    double paths = 0;
    for (size_t i = 0; i < instances->sample->len; i++) {
        const tmk_instance *instance = tmk_instance_at(instances, i);
        paths += instance->typical;
        blame->typical_ns += instance->typical ? instance->dur_ns : 0;
    }
    blame->typical_ns /= MAX(paths, 1);
    const tmk_timed_step *all = (const void *)steps->data;
    for (size_t i = 0; i < steps->len;) {
        step_run visit = run_at(all + i, all + steps->len, true);
        add_to_baseline(blame->baselines, &visit, tmk_instance_at(instances, all[i].instance));
        i += visit.count;
    }
    g_hash_table_foreach(blame->baselines, finish_baseline, &paths);
}

const tmk_baseline *tmk_blame_baseline(const tmk_blame *blame, uint32_t name)
{
    return g_hash_table_lookup(blame->baselines, GUINT_TO_POINTER(name));
}

static double typical_time(const tmk_baseline *baseline, tmk_cause cause)
{
    const double *ns = baseline->visit.ns;
    double on_thread = baseline->visit_ns - ns[TMK_CAUSE_TRANSIT];
    if (cause == TMK_CAUSE_WAITING) {
        return on_thread - ns[TMK_CAUSE_RUNNING];
    }
    return cause == TMK_CAUSE_UNKNOWN ? on_thread : ns[cause];
}

static double growth(const tmk_usage *slow, const tmk_baseline *baseline, tmk_measured measure)
{
    return slow->measures[measure] - baseline->visit.measures[measure];
}

bool tmk_faults_explain(double extra_faults, double extra_ns)
{
    return extra_faults >= MAX(MIN_FAULTS, extra_ns / MAX_NS_PER_FAULT);
}

/* Faults that grew only in step with the time are a sign of more work, and not its cause. */
static bool is_faulting(const tmk_usage *slow, const tmk_baseline *baseline, double extra_ns)
{
    const tmk_usage *typical = &baseline->visit;
    return tmk_faults_explain(growth(slow, baseline, TMK_MEASURED_FAULTS), extra_ns) &&
           slow->measures[TMK_MEASURED_FAULTS] * typical->ns[TMK_CAUSE_RUNNING] >=
               2 * typical->measures[TMK_MEASURED_FAULTS] * slow->ns[TMK_CAUSE_RUNNING];
}

/* On a fast disk, the kernel's CPU time for the I/O outweighs the wait for it. */
static bool is_doing_io(const tmk_usage *slow, const tmk_baseline *baseline, double extra_ns)
{
    return slow->ns[TMK_CAUSE_DISK] - baseline->visit.ns[TMK_CAUSE_DISK] >= extra_ns / 5 ||
           (growth(slow, baseline, TMK_MEASURED_IO_BYTES) >= extra_ns / MAX_NS_PER_BYTE &&
            growth(slow, baseline, TMK_MEASURED_WAITS) >= 1);
}

static tmk_cause why_running(const tmk_usage *slow, const tmk_baseline *baseline)
{
    const tmk_usage *typical = &baseline->visit;
    double extra_ns = slow->ns[TMK_CAUSE_RUNNING] - typical->ns[TMK_CAUSE_RUNNING];
    if (tmk_usage_knows(slow, TMK_MEASURED_FAULTS) && is_faulting(slow, baseline, extra_ns)) {
        return TMK_CAUSE_PAGE_FAULTS;
    }
    if (tmk_usage_knows(slow, TMK_MEASURED_INSTRUCTIONS) &&
        tmk_usage_knows(slow, TMK_MEASURED_CYCLES) &&
        typical->measures[TMK_MEASURED_INSTRUCTIONS] > 0 &&
        typical->measures[TMK_MEASURED_CYCLES] > 0) {
        double half = extra_ns / MAX(typical->ns[TMK_CAUSE_RUNNING], 1) / 2;
        double work = growth(slow, baseline, TMK_MEASURED_INSTRUCTIONS) /
                      typical->measures[TMK_MEASURED_INSTRUCTIONS];
        double cycles =
            growth(slow, baseline, TMK_MEASURED_CYCLES) / typical->measures[TMK_MEASURED_CYCLES];
        if (work >= half || cycles >= half) {
            return work >= half ? TMK_CAUSE_MORE_WORK : TMK_CAUSE_SLOWER_CPU;
        }
        /* Both count user mode only, so the time went to the kernel. */
        return is_doing_io(slow, baseline, extra_ns) ? TMK_CAUSE_DISK : TMK_CAUSE_RUNNING;
    }
    return is_doing_io(slow, baseline, extra_ns)        ? TMK_CAUSE_DISK
           : tmk_usage_knows(slow, TMK_MEASURED_FAULTS) ? TMK_CAUSE_MORE_WORK
                                                        : TMK_CAUSE_RUNNING;
}

static tmk_cause why_waiting(const tmk_usage *slow, const tmk_baseline *baseline)
{
    if (!tmk_usage_knows(slow, TMK_MEASURED_PREEMPTIONS) ||
        !tmk_usage_knows(slow, TMK_MEASURED_WAITS)) {
        return TMK_CAUSE_WAITING;
    }
    double preemptions = growth(slow, baseline, TMK_MEASURED_PREEMPTIONS);
    double waits = growth(slow, baseline, TMK_MEASURED_WAITS);
    if (preemptions > 0.25 && preemptions > 2 * waits) {
        return TMK_CAUSE_PREEMPTED;
    }
    if (preemptions > 0.25 && waits < 2 * preemptions) {
        return TMK_CAUSE_WAITING;
    }
    bool more_io =
        slow->measures[TMK_MEASURED_IO_BYTES] > 2 * baseline->visit.measures[TMK_MEASURED_IO_BYTES];
    return more_io ? TMK_CAUSE_DISK : TMK_CAUSE_BLOCKED;
}

/* On a crowded host, a span that runs for longer is preempted for longer too. That wait belongs to
 * what made it run. */
static double preemption_from_running(const tmk_usage *slow, const tmk_baseline *baseline)
{
    const double *typical = baseline->visit.ns;
    double more_running = slow->ns[TMK_CAUSE_RUNNING] / MAX(typical[TMK_CAUSE_RUNNING], 1) - 1;
    double more_preempted = slow->ns[TMK_CAUSE_PREEMPTED] - typical[TMK_CAUSE_PREEMPTED];
    return MAX(0, MIN(more_preempted, more_running * typical[TMK_CAUSE_PREEMPTED]));
}

static void charge_visit(GArray *charges, const step_run *visit, const tmk_baseline *baseline,
                         bool more_calls)
{
    double brought_on = more_calls ? 0 : preemption_from_running(&visit->usage, baseline);
    for (tmk_cause seen = 0; seen < TMK_SEEN_CAUSES; seen++) {
        tmk_charge charge = {.instance = visit->steps->instance,
                             .name = visit->steps->name,
                             .host = visit->steps->host,
                             .cause = seen,
                             .seen = seen,
                             .extra_ns = visit->usage.ns[seen],
                             .calls = visit->calls,
                             .more_calls = more_calls,
                             .times = visit->times,
                             .steps = visit->steps,
                             .step_count = visit->count};
        charge.extra_ns -= more_calls ? 0 : typical_time(baseline, seen);
        charge.extra_ns +=
            brought_on * ((seen == TMK_CAUSE_RUNNING) - (seen == TMK_CAUSE_PREEMPTED));
        if (charge.extra_ns <= 0) {
            continue;
        }
        if (more_calls) {
            charge.cause = TMK_CAUSE_MORE_WORK;
        } else if (seen == TMK_CAUSE_RUNNING) {
            charge.cause = why_running(&visit->usage, baseline);
        } else if (seen == TMK_CAUSE_WAITING) {
            charge.cause = why_waiting(&visit->usage, baseline);
        }
        g_array_append_val(charges, charge);
    }
}

/* Makes the charges from `first` on add up to `total_ns`. */
static void scale_charges(GArray *charges, size_t first, double total_ns)
{
    double sum = 0;
    for (size_t i = first; i < charges->len; i++) {
        sum += g_array_index(charges, tmk_charge, i).extra_ns;
    }
    for (size_t i = first; i < charges->len; i++) {
        g_array_index(charges, tmk_charge, i).extra_ns *= total_ns / sum;
    }
}

static void charge_name(tmk_blame *blame, const step_run *run)
{
    const tmk_baseline *baseline = tmk_blame_baseline(blame, run->steps->name);
    double ns = tmk_usage_total(&run->usage);
    double calm_ns = ns - run->usage.ns[TMK_CAUSE_PREEMPTED];
    double extra_ns = MAX(ns - baseline->ns, calm_ns - baseline->calm_ns);
    if (extra_ns <= 0) {
        return;
    }
    bool more_calls = baseline->calls >= 0.5 && run->calls >= MAX(2, 1.5 * baseline->calls) &&
                      calm_ns / run->calls <= 1.5 * baseline->calm_ns / baseline->calls &&
                      calm_ns - baseline->calm_ns >= extra_ns / 3;
    size_t first = blame->charges->len;
    for (size_t i = 0; i < run->count;) {
        step_run visit = run_at(run->steps + i, run->steps + run->count, true);
        /* A name that most paths lack costs its whole time, and not just what is unusual in it. */
        charge_visit(blame->charges, &visit, baseline->calls < 0.5 ? &(tmk_baseline){0} : baseline,
                     more_calls);
        i += visit.count;
    }
    scale_charges(blame->charges, first, extra_ns);
}

void tmk_blame_share_out(tmk_blame *blame, const tmk_instances *instances, const GArray *steps)
{
    *blame = (tmk_blame){.baselines = g_hash_table_new_full(NULL, NULL, NULL, free_baseline),
                         .charges = g_array_new(FALSE, FALSE, sizeof(tmk_charge))};
    find_baselines(blame, instances, steps);
    const tmk_timed_step *all = (const void *)steps->data;
    for (size_t i = 0; i < steps->len;) {
        uint32_t index = all[i].instance;
        double extra_ns = tmk_instance_at(instances, index)->extra_ns;
        size_t first = blame->charges->len;
        while (i < steps->len && all[i].instance == index) {
            step_run run = run_at(all + i, all + steps->len, false);
            if (extra_ns > 0) {
                charge_name(blame, &run);
            }
            i += run.count;
        }
        scale_charges(blame->charges, first, extra_ns);
    }
}

void tmk_blame_clear(tmk_blame *blame)
{
    g_clear_pointer(&blame->baselines, g_hash_table_unref);
    g_clear_pointer(&blame->charges, g_array_unref);
}

tmk_usage tmk_charge_usage(const tmk_charge *charge)
{
    return run_at(charge->steps, charge->steps + charge->step_count, true).usage;
}
