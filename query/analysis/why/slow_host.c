#include "query/analysis/why/slow_host.h"

#include "query/analysis/statistics.h"
#include "query/analysis/why/tally.h"

#include <math.h>

#define LEAST_FACTOR 1.25
#define RISK 0.01 /* That any host of equal ones is named. */

enum {
    LEAST_INSTANCES = 5
};

static const tmk_instance *instance_at(const tmk_instances *instances, size_t index)
{
    return &g_array_index(instances->all, tmk_instance, index);
}

/* The host that leans most surely above the median. One test of ranks then settles it. */
static uint32_t choose_suspect(const tmk_instances *instances, const tmk_node *nodes)
{
    g_autoptr(tmk_tally) counts = tmk_tally_new();
    g_autoptr(tmk_tally) leans = tmk_tally_new();
    for (size_t i = 0; i < instances->all->len; i++) {
        const tmk_instance *instance = instance_at(instances, i);
        uint32_t host = nodes[instance->node].host;
        tmk_tally_add(counts, host, 1);
        tmk_tally_add(leans, host, instance->dur_ns > instances->typical_ns ? 1 : -1);
    }
    const GArray *hosts = tmk_tally_ranked(counts);
    g_autoptr(tmk_tally) scores = tmk_tally_new();
    for (size_t i = 0; i < hosts->len; i++) {
        tmk_count host = g_array_index(hosts, tmk_count, i);
        tmk_tally_add(scores, host.key, tmk_tally_amount(leans, host.key) / sqrt(host.amount));
    }
    return (uint32_t)tmk_tally_top(scores).key;
}

bool tmk_slow_host_find(const tmk_instances *instances, const tmk_span_graph *graph,
                        tmk_slow_host *found)
{
    unsigned hosts = g_hash_table_size(instances->hosts);
    if (hosts < 2) {
        return false;
    }
    const tmk_node *nodes = tmk_span_graph_nodes(graph, NULL);
    uint32_t host = choose_suspect(instances, nodes);
    g_autofree double *own = g_new(double, instances->all->len);
    size_t count = 0;
    size_t rest = instances->all->len;
    for (size_t i = 0; i < instances->all->len; i++) {
        const tmk_instance *instance = instance_at(instances, i);
        own[nodes[instance->node].host == host ? count++ : --rest] = instance->dur_ns;
    }
    size_t others = instances->all->len - count;
    if (MIN(count, others) < LEAST_INSTANCES) {
        return false;
    }
    tmk_slow_host suspect = {host, tmk_median(own, count), tmk_median(own + count, others)};
    if (suspect.median_ns < LEAST_FACTOR * suspect.others_ns ||
        suspect.median_ns > instances->threshold_ns ||
        tmk_normal_tail(tmk_mann_whitney(own, count, own + count, others).z) * hosts > RISK) {
        return false;
    }
    *found = suspect;
    return true;
}

bool tmk_slow_host_explains(const tmk_slow_host *slow, const tmk_instances *instances,
                            const tmk_span_graph *graph, double count, double mean_ns)
{
    const tmk_node *nodes = tmk_span_graph_nodes(graph, NULL);
    double own = 0;
    double alike = 0;
    for (size_t i = 0; i < instances->all->len; i++) {
        const tmk_instance *instance = instance_at(instances, i);
        if (nodes[instance->node].host == slow->host) {
            own++;
        } else {
            alike += 2 * instance->dur_ns * slow->median_ns >= mean_ns * slow->others_ns;
        }
    }
    return 2 * alike / (instances->all->len - own) >= count / own;
}
