#include "query/analysis/why/findings.h"

#include "base/clock.h"
#include "query/analysis/why/hosts.h"
#include "query/analysis/why/inference.h"
#include "query/analysis/why/tally.h"

#include <math.h>

/* docs/why.md gives the reasons for these. */
#define COMMON_COST 0.10
#define LOCAL_COST 0.05
#define SEVERE_FACTOR 10
#define SEVERE_NS (20 * TMK_MS)
#define LONE_NS (250 * TMK_MS)
#define SPEED_WANDER 1.75
#define JITTER_NS (10 * TMK_MS)
#define JITTER_COST 0.5

typedef struct {
    const tmk_blame *blame;
    const tmk_instances *instances;
    GPtrArray *findings;
} gathering;

static double weighted(const gathering *gather, const tmk_charge *charge)
{
    return charge->extra_ns * tmk_instance_at(gather->instances, charge->instance)->weight;
}

static void free_finding(void *data)
{
    tmk_finding *finding = data;
    g_ptr_array_unref(finding->charges);
    g_ptr_array_unref(finding->evidence);
    g_free(finding->subject);
    g_free(finding->coincidence);
    g_free(finding);
}

void tmk_finding_add_evidence(tmk_finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(finding->evidence, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

/* The affected instances, each with the finding's extra time in it. */
static void find_affected(const gathering *gather, tmk_finding *finding, const GPtrArray *charges,
                          tmk_tally *affected)
{
    for (size_t first = 0, end = 0; first < charges->len; first = end) {
        uint32_t index = ((const tmk_charge *)charges->pdata[first])->instance;
        double extra_ns = 0;
        for (; end < charges->len && ((const tmk_charge *)charges->pdata[end])->instance == index;
             end++) {
            extra_ns += ((const tmk_charge *)charges->pdata[end])->extra_ns;
        }
        const tmk_instance *instance = tmk_instance_at(gather->instances, index);
        if (extra_ns < TMK_LARGE_PART * instance->extra_ns) {
            continue;
        }
        tmk_tally_add(affected, index, extra_ns);
        for (size_t i = first; i < end; i++) {
            tmk_range_join(&finding->times, ((const tmk_charge *)charges->pdata[i])->times);
            g_ptr_array_add(finding->charges, charges->pdata[i]);
        }
    }
}

typedef struct {
    double severe_count, worst_ns;
    double telling_ns; /* The median loss by time lost, which mild cases do not dilute. */
} severity;

static severity describe_affected(const gathering *gather, tmk_finding *finding,
                                  const GArray *affected)
{
    severity found = {0};
    double left = 0;
    for (size_t i = 0; i < affected->len; i++) {
        const tmk_count *one = &g_array_index(affected, tmk_count, i);
        left += one->amount * tmk_instance_at(gather->instances, one->key)->weight / 2;
    }
    for (size_t i = 0; i < affected->len; i++) {
        const tmk_count *one = &g_array_index(affected, tmk_count, i);
        const tmk_instance *instance = tmk_instance_at(gather->instances, one->key);
        finding->example = i == 0 ? instance->node : finding->example;
        found.telling_ns = left >= 0 ? one->amount : found.telling_ns;
        left -= one->amount * instance->weight;
        finding->count += instance->weight;
        finding->slow_ns +=
            (instance->dur_ns - finding->slow_ns) * instance->weight / finding->count;
        if (one->amount >= (SEVERE_FACTOR - 1) * gather->blame->typical_ns) {
            found.severe_count += one->amount >= SEVERE_NS ? instance->weight : 0;
            found.worst_ns = MAX(found.worst_ns, one->amount);
        }
    }
    return found;
}

/* Short waits of a kind that every span has now and then, on all hosts alike. */
static bool is_jitter(const gathering *gather, const tmk_finding *finding, severity worst)
{
    tmk_cause cause = finding->cause;
    const tmk_baseline *baseline = tmk_blame_baseline(gather->blame, finding->name);
    bool is_usual = cause == TMK_CAUSE_PREEMPTED || cause == TMK_CAUSE_WAITING ||
                    cause == TMK_CAUSE_TRANSIT || cause == TMK_CAUSE_UNKNOWN ||
                    (cause >= TMK_CAUSE_DISK && cause <= TMK_CAUSE_BLOCKED &&
                     baseline->visit.ns[cause] > baseline->visit_ns / 100);
    return is_usual && finding->host_count > 1 && worst.telling_ns < JITTER_NS;
}

/* How much longer a fault on one host must make its spans, to be told from that host's bad luck. */
static double local_factor(tmk_cause cause)
{
    return tmk_cause_may_be_speed(cause) ? 2.5
           : cause == TMK_CAUSE_PREEMPTED || cause == TMK_CAUSE_WAITING ||
                   cause == TMK_CAUSE_TRANSIT
               ? 3
               : 1.5;
}

static bool stands_out(const gathering *gather, const tmk_finding *finding, severity worst)
{
    const tmk_instances *instances = gather->instances;
    double usual_ns = MAX(1, finding->cause == TMK_CAUSE_PREEMPTED ? gather->blame->typical_ns
                                                                   : instances->calm_ns);
    double cost = finding->extra_ns / (usual_ns * (double)instances->count);
    double local_cost =
        cost * (double)tmk_hosts_running(gather->blame, gather->instances, finding->name);
    double factor = 1 + worst.telling_ns / usual_ns;
    bool on_cpu = tmk_cause_may_be_speed(finding->cause);
    bool common = finding->count >= 3 && cost >= (finding->is_jitter ? JITTER_COST : COMMON_COST) &&
                  (factor >= SPEED_WANDER || finding->singled_out || !on_cpu);
    bool local = finding->singled_out && finding->count >= 10 && local_cost >= LOCAL_COST &&
                 factor >= local_factor(finding->cause);
    if (!common && !local && worst.severe_count < 3 && worst.worst_ns < LONE_NS) {
        return false;
    }
    /* Work that varies in size has a tail of its own. */
    return !on_cpu || finding->singled_out ||
           tmk_instances_stand_apart(instances, instances->typical_ns + worst.telling_ns);
}

static void add_finding(gathering *gather, const tmk_host_group *group)
{
    const GPtrArray *charges = group->charges;
    tmk_finding *finding = g_new(tmk_finding, 1);
    *finding = (tmk_finding){.cause = ((const tmk_charge *)charges->pdata[0])->cause,
                             .example = TMK_NO_NODE,
                             .times = TMK_RANGE_NONE,
                             .charges = g_ptr_array_new(),
                             .evidence = g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(tmk_tally) names = tmk_tally_new();
    g_autoptr(tmk_tally) hosts = tmk_tally_new();
    for (size_t i = 0; i < charges->len; i++) {
        const tmk_charge *charge = charges->pdata[i];
        tmk_tally_add(names, charge->name, weighted(gather, charge));
        tmk_tally_add(hosts, charge->host, weighted(gather, charge));
    }
    finding->extra_ns = tmk_tally_total(names);
    finding->name = (uint32_t)tmk_tally_top(names).key;
    finding->host = (uint32_t)tmk_tally_top(hosts).key;
    finding->host_count = tmk_tally_ranked(hosts)->len;
    finding->everywhere =
        finding->host_count >= tmk_hosts_running(gather->blame, gather->instances, finding->name);
    finding->singled_out = group->singled_out;
    g_autoptr(tmk_tally) affected = tmk_tally_new();
    find_affected(gather, finding, charges, affected);
    severity worst = describe_affected(gather, finding, tmk_tally_ranked(affected));
    finding->is_jitter = is_jitter(gather, finding, worst);
    finding->stands_out = stands_out(gather, finding, worst);
    g_ptr_array_add(gather->findings, finding);
}

static int by_rank(const void *left, const void *right)
{
    const tmk_finding *a = *(const tmk_finding *const *)left;
    const tmk_finding *b = *(const tmk_finding *const *)right;
    if (a->stands_out != b->stands_out) {
        return b->stands_out - a->stands_out;
    }
    return a->is_jitter != b->is_jitter ? a->is_jitter - b->is_jitter
                                        : (a->extra_ns < b->extra_ns) - (a->extra_ns > b->extra_ns);
}

GPtrArray *tmk_findings_gather(const tmk_blame *blame, const tmk_instances *instances, bool asked)
{
    gathering gather = {blame, instances, g_ptr_array_new_with_free_func(free_finding)};
    for (tmk_cause cause = 0; cause < TMK_CAUSES; cause++) {
        g_autoptr(GArray) groups = tmk_hosts_divide(blame, instances, cause);
        for (size_t i = 0; i < groups->len; i++) {
            add_finding(&gather, &g_array_index(groups, tmk_host_group, i));
        }
    }
    double total = 0;
    for (size_t i = 0; i < gather.findings->len; i++) {
        total += ((const tmk_finding *)gather.findings->pdata[i])->extra_ns;
    }
    for (size_t i = 0; i < gather.findings->len; i++) {
        tmk_finding *finding = gather.findings->pdata[i];
        finding->share = finding->extra_ns / total;
        finding->stands_out &= !asked;
        finding->is_jitter &= !asked;
    }
    g_ptr_array_sort(gather.findings, by_rank);
    return gather.findings;
}
