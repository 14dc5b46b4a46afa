#include "query/analysis/why/inference.h"

#include <math.h>

typedef struct {
    double ns[TMK_CAUSES];
} cause_times;

static cause_times *times_at(GHashTable *places, const tmk_charge *charge)
{
    void *key = GSIZE_TO_POINTER((uint64_t)charge->name << 32 | charge->host);
    cause_times *times = g_hash_table_lookup(places, key);
    if (times == NULL) {
        times = g_new0(cause_times, 1);
        g_hash_table_insert(places, key, times);
    }
    return times;
}

/* Whether `vague` time could really have been spent on `cause`. */
static bool may_stand_for(tmk_cause vague, tmk_cause cause)
{
    bool is_wait = cause >= TMK_CAUSE_PREEMPTED && cause <= TMK_CAUSE_BLOCKED &&
                   cause != TMK_CAUSE_PAGE_FAULTS;
    return vague == TMK_CAUSE_WAITING ? is_wait
                                      : cause != TMK_CAUSE_UNKNOWN && cause != TMK_CAUSE_TRANSIT;
}

static tmk_cause prevailing_cause(const cause_times *times, tmk_cause vague)
{
    double known = 0;
    for (tmk_cause cause = 0; cause < TMK_CAUSES; cause++) {
        known += may_stand_for(vague, cause) ? times->ns[cause] : 0;
    }
    /* A capture is a fair sample, however small. The spans that only ever were preempted are not.
     */
    double enough = times->ns[vague] / (vague == TMK_CAUSE_UNKNOWN ? 100 : 2);
    for (tmk_cause cause = 0; known >= enough && cause < TMK_CAUSES; cause++) {
        if (may_stand_for(vague, cause) && times->ns[cause] > known * 2 / 3) {
            return cause;
        }
    }
    return vague;
}

static bool is_large(const tmk_charge *charge, const tmk_instances *instances)
{
    return charge->extra_ns >=
           TMK_LARGE_PART * tmk_instance_at(instances, charge->instance)->extra_ns;
}

/* Captures cover only some of the slow instances. Where those agree, they speak for the rest. */
static void extend_known_causes(tmk_blame *blame, const tmk_instances *instances)
{
    g_autoptr(GHashTable) places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    tmk_charge *charges = (void *)blame->charges->data;
    for (size_t i = 0; i < blame->charges->len; i++) {
        if (is_large(&charges[i], instances)) {
            times_at(places, &charges[i])->ns[charges[i].cause] += charges[i].extra_ns;
        }
    }
    for (size_t i = 0; i < blame->charges->len; i++) {
        if (charges[i].cause == TMK_CAUSE_UNKNOWN || charges[i].cause == TMK_CAUSE_WAITING) {
            charges[i].cause = prevailing_cause(times_at(places, &charges[i]), charges[i].cause);
        }
    }
}

static bool waits_for_another_host(const tmk_charge *charge)
{
    return charge->cause == TMK_CAUSE_NETWORK || charge->cause == TMK_CAUSE_BLOCKED;
}

/* Whether the wait lies mostly within the delay, and is about as long. */
static bool coincide(const tmk_charge *wait, const tmk_charge *delay)
{
    double shared = (double)tmk_saturating_sub(MIN(wait->times.last, delay->times.last),
                                               MAX(wait->times.first, delay->times.first));
    return wait->host != delay->host && shared >= 0.7 * wait->extra_ns &&
           fabs(wait->extra_ns - delay->extra_ns) <= 0.25 * delay->extra_ns;
}

/* Peers that wait for each other, as at a barrier, are all slow when one is. Where no flow says who
 * waited for whom, a wait on the network is put down to a delay that matches it in time. */
static void pass_on_waits(tmk_blame *blame, const tmk_instances *instances)
{
    g_autoptr(GPtrArray) waits = g_ptr_array_new();
    g_autoptr(GPtrArray) delays = g_ptr_array_new();
    for (size_t i = 0; i < blame->charges->len; i++) {
        tmk_charge *charge = &g_array_index(blame->charges, tmk_charge, i);
        if (is_large(charge, instances) && charge->cause != TMK_CAUSE_TRANSIT) {
            g_ptr_array_add(waits_for_another_host(charge) ? waits : delays, charge);
        }
    }
    for (size_t i = 0; i < waits->len; i++) {
        tmk_charge *wait = waits->pdata[i];
        for (size_t j = 0; j < delays->len && !wait->passed_on; j++) {
            if (coincide(wait, delays->pdata[j])) {
                tmk_charge passed = *(const tmk_charge *)delays->pdata[j];
                passed.instance = wait->instance;
                passed.extra_ns = wait->extra_ns;
                passed.passed_on = true;
                *wait = passed;
            }
        }
    }
}

void tmk_infer_causes(tmk_blame *blame, const tmk_instances *instances)
{
    extend_known_causes(blame, instances);
    pass_on_waits(blame, instances);
}
