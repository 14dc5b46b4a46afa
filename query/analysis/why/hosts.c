#include "query/analysis/why/hosts.h"

#include "query/analysis/why/tally.h"

#define OWN_FACTOR 2.5 /* Times the others' rate. */
#define ALONE_PART 0.9
#define TAIL 0.02

typedef struct {
    const tmk_blame *blame;
    const tmk_instances *instances;
    GPtrArray *charges; /* Those that are left. */
    GArray *groups;
    uint32_t name; /* The spans that have most of the cause. */
} division;

size_t tmk_hosts_running(const tmk_blame *blame, const tmk_instances *instances, uint32_t name)
{
    const tmk_baseline *baseline = tmk_blame_baseline(blame, name);
    return MAX(baseline->calls >= 0.5 ? 1 : g_hash_table_size(instances->hosts),
               tmk_tally_ranked(baseline->visits)->len);
}

static double weight_of(const division *divide, const tmk_charge *charge)
{
    return tmk_instance_at(divide->instances, charge->instance)->weight;
}

static void take_group(division *divide, uint32_t host, double above_ns, bool singled_out)
{
    tmk_host_group group = {g_ptr_array_new(), singled_out};
    int kept = 0;
    for (size_t i = 0; i < divide->charges->len; i++) {
        tmk_charge *charge = divide->charges->pdata[i];
        if (charge->host == host && charge->extra_ns > above_ns) {
            g_ptr_array_add(group.charges, charge);
        } else {
            divide->charges->pdata[kept++] = charge;
        }
    }
    g_ptr_array_set_size(divide->charges, kept);
    g_array_append_val(divide->groups, group);
}

/* How many paths go through the host, and so could have met the cause there. Where typical paths
 * lack the span, to have it at all is the fault, and every host counts alike. */
static double exposure(const division *divide, uint32_t host)
{
    const tmk_baseline *baseline = tmk_blame_baseline(divide->blame, divide->name);
    return baseline->calls >= 0.5 ? MAX(1, tmk_tally_amount(baseline->visits, host)) : 1;
}

static double total_exposure(const division *divide, const GArray *hosts)
{
    const tmk_baseline *baseline = tmk_blame_baseline(divide->blame, divide->name);
    double total = 0;
    for (size_t i = 0; i < hosts->len; i++) {
        total += exposure(divide, (uint32_t)g_array_index(hosts, tmk_count, i).key);
    }
    return MAX(total, baseline->calls >= 0.5 ? tmk_tally_total(baseline->visits)
                                             : (double)tmk_hosts_running(
                                                   divide->blame, divide->instances, divide->name));
}

static int largest_first(const void *left, const void *right)
{
    const tmk_charge *a = *(const tmk_charge *const *)left;
    const tmk_charge *b = *(const tmk_charge *const *)right;
    return (a->extra_ns < b->extra_ns) - (a->extra_ns > b->extra_ns);
}

/* A fault on one host may hide in noise that all hosts have. It then shows as far more charges
 * beyond the others' worst few than the host's part of the work would bring. */
static void take_tail(division *divide, uint32_t host, double others_exposure)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_copy(divide->charges, NULL, NULL);
    g_ptr_array_sort(sorted, largest_first);
    double others = 0;
    double edge_ns = 0;
    for (size_t i = 0; i < sorted->len && others <= TAIL * others_exposure; i++) {
        const tmk_charge *charge = sorted->pdata[i];
        others += charge->host != host ? weight_of(divide, charge) : 0;
        edge_ns = charge->extra_ns;
    }
    double own = 0;
    for (size_t i = 0; i < sorted->len; i++) {
        const tmk_charge *charge = sorted->pdata[i];
        own += charge->host == host && charge->extra_ns > edge_ns ? weight_of(divide, charge) : 0;
    }
    if (others > TAIL * others_exposure && own >= 3 * TAIL * exposure(divide, host) + 3) {
        take_group(divide, host, edge_ns, true);
    }
}

static void take_hosts(division *divide, tmk_tally *hosts)
{
    const GArray *ranked = tmk_tally_ranked(hosts);
    double total = tmk_tally_total(hosts);
    double left = total;
    double others_exposure = total_exposure(divide, ranked);
    bool has_peers = tmk_hosts_running(divide->blame, divide->instances, divide->name) > 1;
    for (size_t i = 0; i < ranked->len; i++) {
        tmk_count top = g_array_index(ranked, tmk_count, i);
        uint32_t host = (uint32_t)top.key;
        left = i + 1 < ranked->len ? left - top.amount : 0;
        others_exposure = MAX(0, others_exposure - exposure(divide, host));
        if (top.amount < total / 10) {
            return;
        }
        if (top.amount / exposure(divide, host) * others_exposure < OWN_FACTOR * left) {
            take_tail(divide, host, others_exposure);
            return;
        }
        take_group(divide, host, 0, has_peers && top.amount >= ALONE_PART * total);
    }
}

static void clear_group(void *data)
{
    g_ptr_array_unref(((tmk_host_group *)data)->charges);
}

GArray *tmk_hosts_divide(const tmk_blame *blame, const tmk_instances *instances, tmk_cause cause)
{
    g_autoptr(GPtrArray) charges = g_ptr_array_new();
    division divide = {blame, instances, charges, g_array_new(FALSE, FALSE, sizeof(tmk_host_group)),
                       0};
    g_array_set_clear_func(divide.groups, clear_group);
    g_autoptr(tmk_tally) hosts = tmk_tally_new();
    g_autoptr(tmk_tally) names = tmk_tally_new();
    for (size_t i = 0; i < blame->charges->len; i++) {
        tmk_charge *charge = &g_array_index(blame->charges, tmk_charge, i);
        if (charge->cause == cause) {
            g_ptr_array_add(charges, charge);
            tmk_tally_add(hosts, charge->host, charge->extra_ns * weight_of(&divide, charge));
            tmk_tally_add(names, charge->name, charge->extra_ns * weight_of(&divide, charge));
        }
    }
    if (charges->len > 0) {
        divide.name = (uint32_t)tmk_tally_top(names).key;
        take_hosts(&divide, hosts);
    }
    if (charges->len > 0) {
        g_array_append_vals(divide.groups, &(tmk_host_group){g_ptr_array_ref(charges), false}, 1);
    }
    return divide.groups;
}
