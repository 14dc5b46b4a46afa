#include "query/analysis/why/instances.h"

#include "query/analysis/statistics.h"

#include <math.h>

enum {
    MIN_INSTANCES = 3,
    SAMPLED = 1500, /* Of each kind. */
    SLOWEST = 200   /* These are all taken, so that a rare cause is not left to chance. */
};

#define LEAST_FACTOR 1.25
#define DEVIATIONS 3.0
#define QUARTILE_DEVIATIONS 0.6745 /* Of a normal distribution. */

/* Durations spread by factors, so this works on their logarithms. It takes the spread from the
 * narrower side of the median: the slow ones widen one side, and a fast path the other. */
static double find_threshold(double *durations, size_t count)
{
    double lower = MAX(tmk_quantile(durations, count, 0.25), 1);
    double median = MAX(tmk_median(durations, count), 1);
    double upper = MAX(tmk_quantile(durations, count, 0.75), 1);
    double spread = log(MIN(median / lower, upper / median)) / QUARTILE_DEVIATIONS;
    return median * MAX(LEAST_FACTOR, exp(DEVIATIONS * spread));
}

typedef enum {
    UNJUDGED,
    MATCHES,
    DIFFERS
} verdict;

static bool has_name(tmk_instances *instances, const tmk_span_graph *graph, const char *wanted,
                     uint32_t name)
{
    GArray *verdicts = instances->verdicts;
    g_array_set_size(verdicts, MAX(verdicts->len, name + 1));
    uint8_t *judged = &g_array_index(verdicts, uint8_t, name);
    if (*judged == UNJUDGED) {
        *judged =
            tmk_span_name_matches(wanted, tmk_span_graph_text(graph, name)) ? MATCHES : DIFFERS;
        instances->name = *judged == MATCHES ? name : instances->name;
    }
    return *judged == MATCHES;
}

uint32_t tmk_instances_merge_name(const tmk_instances *instances, uint32_t name)
{
    const GArray *verdicts = instances->verdicts;
    bool matches = name < verdicts->len && g_array_index(verdicts, uint8_t, name) == MATCHES;
    return matches ? instances->name : name;
}

static bool is_wanted(const tmk_node *node, const tmk_why_request *request)
{
    return (request->id != 0 && node->id == request->id) ||
           (tmk_range_holds(request->starts, node->ts) &&
            (request->hosts == NULL ||
             g_hash_table_contains(request->hosts, GSIZE_TO_POINTER(node->host))));
}

static GArray *list_all(tmk_instances *instances, const tmk_span_graph *graph,
                        const tmk_why_request *request, bool processes)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(tmk_instance));
    uint32_t count;
    const tmk_node *nodes = tmk_span_graph_nodes(graph, &count);
    double longest = -1;
    for (uint32_t i = 0; i < count; i++) {
        const tmk_node *node = &nodes[i];
        if ((node->kind == TMK_SPAN_PROCESS) != processes ||
            !has_name(instances, graph, request->name, node->name) || !is_wanted(node, request)) {
            continue;
        }
        g_hash_table_add(instances->hosts, GUINT_TO_POINTER(node->host));
        tmk_range_join(&instances->times, (tmk_range){node->ts, node->end_ts});
        instances->open_count += node->open;
        tmk_instance instance = {.node = i,
                                 .dur_ns = (double)tmk_saturating_sub(node->end_ts, node->ts)};
        if (!node->open) {
            g_array_append_val(all, instance);
            instances->slowest = instance.dur_ns > longest ? i : instances->slowest;
            longest = MAX(longest, instance.dur_ns);
        }
    }
    instances->count = all->len;
    return all;
}

typedef enum {
    NOT_SLOW,
    SLOW,
    EITHER
} wanted_kind;

static size_t copy_durations(const GArray *all, wanted_kind kind, double *durations)
{
    size_t count = 0;
    for (size_t i = 0; i < all->len; i++) {
        const tmk_instance *instance = &g_array_index(all, tmk_instance, i);
        durations[count] = instance->dur_ns;
        count += kind == EITHER || instance->slow == (kind == SLOW);
    }
    return count;
}

typedef struct {
    bool slow;
    double least_ns, most_ns;
    size_t wanted;
} stratum;

static bool is_in(const stratum *part, const tmk_instance *instance)
{
    return instance->slow == part->slow && instance->dur_ns >= part->least_ns &&
           instance->dur_ns <= part->most_ns;
}

/* By a seeded draw and not by a stride, which could fall in step with a periodic fault. */
static void take_sample(GArray *sample, const GArray *all, stratum part)
{
    size_t left = 0;
    for (size_t i = 0; i < all->len; i++) {
        left += is_in(&part, &g_array_index(all, tmk_instance, i));
    }
    size_t wanted = MIN(part.wanted, left);
    double weight = (double)left / (double)MAX(wanted, 1);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; wanted > 0; i++) {
        tmk_instance instance = g_array_index(all, tmk_instance, i);
        if (is_in(&part, &instance) &&
            (size_t)g_rand_int_range(random, 0, (int32_t)left--) < wanted) {
            instance.weight = weight;
            g_array_append_val(sample, instance);
            wanted--;
        }
    }
}

static void sample_others(tmk_instances *instances, const GArray *all, double *durations)
{
    size_t count = copy_durations(all, NOT_SLOW, durations);
    if (count == 0) {
        return;
    }
    instances->typical_ns = tmk_median(durations, count);
    double least_ns = count >= 8 ? tmk_quantile(durations, count, 0.25) : 0;
    double most_ns = count >= 8 ? tmk_quantile(durations, count, 0.75) : INFINITY;
    if (isfinite(instances->threshold_ns)) {
        take_sample(instances->sample, all, (stratum){.most_ns = INFINITY, .wanted = SAMPLED});
    }
    for (size_t i = 0; i < instances->sample->len; i++) {
        tmk_instance *instance = &g_array_index(instances->sample, tmk_instance, i);
        instance->typical = instance->dur_ns >= least_ns && instance->dur_ns <= most_ns;
    }
}

static void sample_slow(tmk_instances *instances, const GArray *all, double *durations)
{
    size_t count = copy_durations(all, SLOW, durations);
    double edge =
        count > SLOWEST ? tmk_quantile(durations, count, 1 - SLOWEST / (double)count) : -1;
    take_sample(instances->sample, all,
                (stratum){true, nextafter(edge, INFINITY), INFINITY, SAMPLED});
    take_sample(instances->sample, all, (stratum){true, 0, edge, SAMPLED - SLOWEST});
}

/* Like is compared with like: a slow host's middle half with the others'. Its longest would be set
 * against typical ones, and show only that they had more to do. */
static void sample_slow_host(tmk_instances *instances, const GArray *all, double *durations)
{
    size_t count = copy_durations(all, SLOW, durations);
    size_t first = instances->sample->len;
    take_sample(instances->sample, all,
                (stratum){true, tmk_quantile(durations, count, 0.25),
                          tmk_quantile(durations, count, 0.75), SAMPLED});
    for (size_t i = first; i < instances->sample->len; i++) {
        g_array_index(instances->sample, tmk_instance, i).weight =
            (double)count / (double)(instances->sample->len - first);
    }
}

void tmk_instances_choose(tmk_instances *instances, const tmk_span_graph *graph,
                          const tmk_why_request *request)
{
    *instances = (tmk_instances){.name = TMK_NO_NODE,
                                 .verdicts = g_array_new(FALSE, TRUE, 1),
                                 .times = TMK_RANGE_NONE,
                                 .hosts = g_hash_table_new(NULL, NULL),
                                 .slowest = TMK_NO_NODE,
                                 .sample = g_array_new(FALSE, FALSE, sizeof(tmk_instance))};
    GArray *all = list_all(instances, graph, request, false);
    /* A program often shares its name with its main span, and is no instance of that. */
    if (instances->count + instances->open_count == 0) {
        g_array_unref(all);
        all = list_all(instances, graph, request, true);
    }
    instances->all = all;
    if (all->len == 0) {
        return;
    }
    g_autofree double *durations = g_new(double, all->len);
    copy_durations(all, EITHER, durations);
    instances->low_ns = tmk_quantile(durations, all->len, 0.1);
    instances->p99_ns = tmk_quantile(durations, all->len, 0.99);
    instances->threshold_ns = request->slower_than_ns > 0 ? (double)request->slower_than_ns
                              : all->len < MIN_INSTANCES && request->id == 0
                                  ? INFINITY
                                  : find_threshold(durations, all->len);
    const tmk_node *nodes = tmk_span_graph_nodes(graph, NULL);
    uint32_t chosen = request->id != 0 ? tmk_span_graph_find(graph, request->id) : TMK_NO_NODE;
    for (size_t i = 0; i < all->len; i++) {
        tmk_instance *instance = &g_array_index(all, tmk_instance, i);
        instance->slow = request->id != 0 ? instance->node == chosen
                         : request->slow_host != 0
                             ? nodes[instance->node].host == request->slow_host
                             : instance->dur_ns > instances->threshold_ns;
        instances->slow_count += instance->slow;
    }
    sample_others(instances, all, durations);
    if (instances->sample->len > 0) {
        (request->slow_host != 0 ? sample_slow_host : sample_slow)(instances, all, durations);
    }
}

static void add_calm_slow(tmk_instances *instances)
{
    tmk_instance *sample = (void *)instances->sample->data;
    g_autofree double *durations = g_new(double, instances->sample->len);
    size_t count = 0;
    for (size_t i = 0; i < instances->sample->len; i++) {
        durations[count] = sample[i].calm_ns;
        count += !sample[i].slow;
    }
    double threshold_ns = find_threshold(durations, count);
    double added = 0;
    for (size_t i = 0; i < instances->sample->len; i++) {
        if (!sample[i].slow && sample[i].calm_ns > threshold_ns) {
            sample[i].slow = true;
            sample[i].typical = false;
            added += sample[i].weight;
        }
    }
    instances->slow_count += (size_t)llround(added);
}

void tmk_instances_settle(tmk_instances *instances, bool look_again)
{
    if (look_again && instances->sample->len > 0) {
        add_calm_slow(instances);
    }
    tmk_instance *sample = (void *)instances->sample->data;
    double count = 0;
    double mean_ns = 0;
    for (size_t i = 0; i < instances->sample->len; i++) {
        count += sample[i].typical;
        mean_ns += sample[i].typical ? sample[i].dur_ns : 0;
        instances->calm_ns += sample[i].typical ? sample[i].calm_ns : 0;
    }
    mean_ns /= MAX(count, 1);
    instances->calm_ns /= MAX(count, 1);
    for (size_t i = 0; i < instances->sample->len; i++) {
        double extra_ns = MAX(sample[i].dur_ns - mean_ns, sample[i].calm_ns - instances->calm_ns);
        sample[i].extra_ns = sample[i].slow ? MAX(extra_ns, 0) : 0;
        instances->extra_ns += sample[i].extra_ns * sample[i].weight;
    }
}

bool tmk_instances_stand_apart(const tmk_instances *instances, double slow_ns)
{
    double typical_ns = MAX(instances->typical_ns, 1);
    double third = cbrt(slow_ns / typical_ns);
    size_t between = 0;
    size_t beyond = 0;
    for (size_t i = 0; i < instances->count; i++) {
        double dur_ns = g_array_index(instances->all, tmk_instance, i).dur_ns;
        beyond += dur_ns > slow_ns / third;
        between += dur_ns > typical_ns * third;
    }
    return between - beyond < beyond;
}

void tmk_instances_clear(tmk_instances *instances)
{
    g_clear_pointer(&instances->all, g_array_unref);
    g_clear_pointer(&instances->hosts, g_hash_table_unref);
    g_clear_pointer(&instances->sample, g_array_unref);
    g_clear_pointer(&instances->verdicts, g_array_unref);
}
