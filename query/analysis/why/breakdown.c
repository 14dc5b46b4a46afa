#include "query/analysis/why/breakdown.h"

#include "query/analysis/critical_path.h"

#include <math.h>

enum {
    MAX_STEPS = 100000, /* For each kind of instance. */
    FEW_FAULTS_PER_MS = 5
};

void tmk_usage_add(tmk_usage *sum, const tmk_usage *part)
{
    for (size_t i = 0; i < TMK_SEEN_CAUSES; i++) {
        sum->ns[i] += part->ns[i];
    }
    for (size_t i = 0; i < TMK_MEASURES; i++) {
        sum->measures[i] += part->measures[i];
    }
    sum->known |= part->known;
}

double tmk_usage_total(const tmk_usage *usage)
{
    double total = 0;
    for (size_t i = 0; i < TMK_SEEN_CAUSES; i++) {
        total += usage->ns[i];
    }
    return total;
}

static void add_path(GArray *steps, const tmk_span_graph *graph, const tmk_instances *instances,
                     uint32_t instance, const GArray *path)
{
    const tmk_node *nodes = tmk_span_graph_nodes(graph, NULL);
    size_t first = steps->len;
    for (size_t i = 0; i < path->len; i++) {
        const tmk_step *step = &g_array_index(path, tmk_step, i);
        tmk_timed_step timed = {.instance = instance,
                                .node = step->node,
                                .name = tmk_instances_merge_name(instances, nodes[step->node].name),
                                .host = nodes[step->node].host,
                                .in_transit = step->kind == TMK_STEP_TRANSIT,
                                .ts = step->ts,
                                .end_ts = step->end_ts};
        g_array_append_vals(steps, &timed, step->end_ts > step->ts);
    }
    if (steps->len > first) {
        tmk_breakdown_add_measures(graph, &g_array_index(steps, tmk_timed_step, first),
                                   steps->len - first);
    }
}

static void shuffle(GArray *sample)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    tmk_instance *all = (void *)sample->data;
    for (int32_t i = (int32_t)sample->len - 1; i > 0; i--) {
        int32_t other = g_rand_int_range(random, 0, i + 1);
        tmk_instance moved = all[i];
        all[i] = all[other];
        all[other] = moved;
    }
}

static GArray *walk_paths(tmk_span_graph *graph, tmk_instances *instances)
{
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(tmk_timed_step));
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(tmk_step));
    shuffle(instances->sample);
    tmk_instance *sample = (void *)instances->sample->data;
    size_t walked[2] = {0};
    double weights[2] = {0};
    double kept_weights[2] = {0};
    uint32_t kept = 0;
    for (size_t i = 0; i < instances->sample->len; i++) {
        tmk_instance instance = sample[i];
        weights[instance.slow] += instance.weight;
        if (walked[instance.slow] < MAX_STEPS) {
            tmk_critical_path(graph, instance.node, false, path);
            add_path(steps, graph, instances, kept, path);
            walked[instance.slow] += path->len;
            kept_weights[instance.slow] += instance.weight;
            sample[kept++] = instance;
        }
    }
    g_array_set_size(instances->sample, kept);
    for (size_t i = 0; i < kept; i++) {
        sample[i].weight *= weights[sample[i].slow] / kept_weights[sample[i].slow];
    }
    return steps;
}

void tmk_breakdown_stints(const tmk_span_graph *graph, tmk_schedule *schedule,
                          const tmk_timed_step *step, GArray *stints)
{
    const tmk_node *node = &tmk_span_graph_nodes(graph, NULL)[step->node];
    g_array_set_size(stints, 0);
    if (node->kind == TMK_SPAN_SYNC && node->tid != 0 && !node->open) {
        tmk_thread_span span = {node->host, node->tid, node->ts, node->end_ts};
        tmk_thread_time(schedule, &span, step->ts, step->end_ts, stints);
    }
}

/* A row that is much longer than the instance does not say which of its faults were the span's,
 * unless it has too few to matter. */
static bool tells_faults(const tmk_stint *stint, double instance_ns)
{
    double ms = (double)tmk_saturating_sub(stint->end_ts, stint->ts) / 1e6;
    return stint->faults >= 0 &&
           ((double)stint->row_ns <= 2 * instance_ns || stint->faults < FEW_FAULTS_PER_MS * ms);
}

static void count_faults(tmk_usage *usage, const GArray *stints, double instance_ns)
{
    double faults = 0;
    bool ran = false;
    for (size_t i = 0; i < stints->len; i++) {
        const tmk_stint *stint = &g_array_index(stints, tmk_stint, i);
        if (stint->state == TMK_THREAD_RUNNING) {
            faults += tells_faults(stint, instance_ns) ? stint->faults : NAN;
            ran = true;
        }
    }
    if (ran && !isnan(faults)) {
        usage->measures[TMK_MEASURED_FAULTS] = faults;
        usage->known |= 1U << TMK_MEASURED_FAULTS;
    }
}

/* Where there is no schedule, a span's own CPU time still tells running from waiting. */
static void divide_unknown(tmk_usage *usage, double dur_ns)
{
    double unknown = usage->ns[TMK_CAUSE_UNKNOWN];
    double running = unknown * MIN(1, usage->measures[TMK_MEASURED_CPU_TIME] / dur_ns);
    usage->ns[TMK_CAUSE_RUNNING] += running;
    bool never_blocked =
        tmk_usage_knows(usage, TMK_MEASURED_WAITS) && usage->measures[TMK_MEASURED_WAITS] == 0;
    usage->ns[never_blocked ? TMK_CAUSE_PREEMPTED : TMK_CAUSE_WAITING] += unknown - running;
    usage->ns[TMK_CAUSE_UNKNOWN] = 0;
}

static void time_step(tmk_timed_step *step, const GArray *stints, double instance_ns)
{
    tmk_usage *usage = &step->usage;
    double dur_ns = (double)tmk_saturating_sub(step->end_ts, step->ts);
    if (stints->len == 0) {
        usage->ns[step->in_transit ? TMK_CAUSE_TRANSIT : TMK_CAUSE_UNKNOWN] = dur_ns;
    }
    for (size_t i = 0; i < stints->len; i++) {
        const tmk_stint *stint = &g_array_index(stints, tmk_stint, i);
        usage->ns[tmk_cause_of_stint(stint, step->in_transit)] +=
            (double)tmk_saturating_sub(stint->end_ts, stint->ts);
    }
    if (!step->in_transit && !tmk_usage_knows(usage, TMK_MEASURED_FAULTS)) {
        count_faults(usage, stints, instance_ns);
    }
    if (tmk_usage_knows(usage, TMK_MEASURED_CPU_TIME)) {
        divide_unknown(usage, dur_ns);
    }
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_host_and_time(const void *left, const void *right)
{
    const tmk_timed_step *a = left;
    const tmk_timed_step *b = right;
    return a->host != b->host ? COMPARE(a->host, b->host) : COMPARE(a->ts, b->ts);
}

static int by_place(const void *left, const void *right)
{
    const tmk_timed_step *a = left;
    const tmk_timed_step *b = right;
    return a->instance != b->instance ? COMPARE(a->instance, b->instance)
           : a->name != b->name       ? COMPARE(a->name, b->name)
           : a->host != b->host       ? COMPARE(a->host, b->host)
                                      : COMPARE(a->node, b->node);
}

GArray *tmk_breakdown(tmk_span_graph *graph, tmk_schedule *schedule, tmk_instances *instances)
{
    GArray *steps = walk_paths(graph, instances);
    g_autoptr(GArray) stints = g_array_new(FALSE, FALSE, sizeof(tmk_stint));
    g_array_sort(steps, by_host_and_time);
    for (size_t i = 0; i < steps->len; i++) {
        tmk_timed_step *step = &g_array_index(steps, tmk_timed_step, i);
        tmk_breakdown_stints(graph, schedule, step, stints);
        tmk_instance *instance = &g_array_index(instances->sample, tmk_instance, step->instance);
        time_step(step, stints, instance->dur_ns);
        instance->calm_ns += tmk_usage_total(&step->usage) - step->usage.ns[TMK_CAUSE_PREEMPTED];
    }
    g_array_sort(steps, by_place);
    return steps;
}
