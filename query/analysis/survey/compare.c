/* Two labels, or two ranges of time, side by side. */
#include "query/analysis/survey/survey.h"

#include "base/text.h"
#include "query/analysis/survey/effect.h"
#include "schema/bytes.h"

#include <math.h>

#define LEAST_GAP 0.01

enum {
    A,
    B,
    SIDES
};

typedef struct {
    tmk_metric metric;
    tmk_side_tally sides[SIDES];
    tmk_effect effect;
} subject;

typedef struct {
    GHashTable *subjects; /* A set. */
    int side;
    size_t buckets;
    bool has_data[SIDES];
} search;

static void take_track(const tmk_track *track, void *data)
{
    search *in = data;
    subject *into = g_hash_table_lookup(in->subjects, &track->metric);
    if (into == NULL) {
        into = g_new0(subject, 1);
        into->metric = track->metric;
        g_hash_table_add(in->subjects, into);
    }
    tmk_side_tally_add(&into->sides[in->side], track->overall, track->values, in->buckets);
    in->has_data[in->side] = true;
}

static GArray *hosts_of(tmk_scope *scope, const char *label, GError **error)
{
    if (label == NULL) {
        return g_array_ref(scope->hosts);
    }
    g_auto(GStrv) parts = g_strsplit(label, "=", 2);
    if (g_strv_length(parts) != 2) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "'%s' is not a label; expected one like version=2", label);
        return NULL;
    }
    bool by_name = strcmp(parts[0], "host") == 0;
    g_autoptr(GArray) hosts = g_array_new(FALSE, FALSE, sizeof(tmk_scope_host));
    for (size_t i = 0; i < scope->hosts->len; i++) {
        const tmk_scope_host *host = tmk_scope_host_at(scope, i);
        if ((by_name && tmk_glob_match(parts[1], host->name)) ||
            g_strcmp0(tmk_scope_label(scope, host, parts[0]), parts[1]) == 0) {
            g_array_append_val(hosts, *host);
        }
    }
    if (hosts->len == 0 && (by_name || tmk_scope_check_label(scope, parts[0], error))) {
        g_set_error(error, TMK_ERROR, TMK_NOT_FOUND,
                    "none of these hosts has %s; `telemark hosts` lists them and their labels",
                    label);
    }
    return hosts->len > 0 ? g_steal_pointer(&hosts) : NULL;
}

/* Two labels that were recorded at once are read over the same time. */
static void align(tmk_range *a, tmk_range *b)
{
    tmk_range both = {MAX(a->first, b->first), MIN(a->last, b->last)};
    int64_t longer =
        MAX(tmk_saturating_sub(a->last, a->first), tmk_saturating_sub(b->last, b->first));
    if (both.first <= both.last && tmk_saturating_sub(both.last, both.first) >= longer / 10 * 9) {
        *a = *b = both;
    }
}

static void read_side(tmk_scope *scope, const GArray *hosts, tmk_range ts, search *in)
{
    if (ts.first <= ts.last) {
        tmk_grid grid = tmk_grid_over(ts, TMK_TALLY_BUCKETS);
        in->buckets = grid.count;
        tmk_track_hosts(
            scope, hosts,
            &(tmk_track_request){
                .grid = grid, .ts = ts, .even_spans = true, .visit = take_track, .data = in});
    }
}

/* A span that one side lacks has a frequency of 0 there. */
static bool work_out(subject *next, bool other_hosts)
{
    for (int side = A; side < SIDES && next->metric.measure == TMK_MEASURE_FREQUENCY; side++) {
        for (size_t left = next->sides[side].hosts > 0 ? 0 : next->sides[1 - side].hosts; left > 0;
             left--) {
            tmk_side_tally_add(&next->sides[side], 0, (double[TMK_TALLY_BUCKETS]){0},
                               TMK_TALLY_BUCKETS);
        }
    }
    return tmk_effect_of(&next->sides[A], &next->sides[B], other_hosts, &next->effect);
}

static bool is_duration(const subject *next)
{
    return next->metric.measure == TMK_MEASURE_MEDIAN || next->metric.measure == TMK_MEASURE_MEAN;
}

static tmk_difference describe(const subject *next, double tests)
{
    const tmk_effect *effect = &next->effect;
    tmk_difference found = {.metric = next->metric,
                            .usual = effect->a,
                            .value = effect->b,
                            .p = MIN(1, tmk_effect_chance(effect) * tests),
                            .others = next->sides[A].hosts,
                            .count = next->sides[B].hosts};
    tmk_effect_interval(effect, TMK_SURVEY_RISK / tests, &found.low, &found.high);
    found.stands_out =
        found.p <= TMK_SURVEY_RISK && tmk_relative_gap(effect->a, effect->b) >= LEAST_GAP;
    return found;
}

/* Durations are counted apart, so that hundreds of counters do not blunt what a CI job gates on. */
static void list_differences(const search *in, bool other_hosts, tmk_survey *survey)
{
    g_autoptr(GPtrArray) tested = g_ptr_array_new();
    size_t tests[2] = {0};
    size_t too_few = 0;
    bool by_time = false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, in->subjects);
    for (subject *next; g_hash_table_iter_next(&each, (void **)&next, NULL);) {
        if (work_out(next, other_hosts)) {
            g_ptr_array_add(tested, next);
            tests[is_duration(next)] += next->effect.a != next->effect.b;
            by_time |= !next->effect.by_hosts;
        } else {
            too_few += next->metric.measure == TMK_MEASURE_MEDIAN;
        }
    }
    for (size_t i = 0; i < tested->len; i++) {
        const subject *next = tested->pdata[i];
        tmk_difference found = describe(next, (double)MAX(1, tests[is_duration(next)]));
        g_array_append_val(survey->differences, found);
    }
    survey->tested = tested->len;
    if (other_hosts && by_time) {
        tmk_survey_note(survey,
                        "With fewer than 5 hosts, a difference between the hosts themselves "
                        "cannot be told from one between the labels.");
    }
    if (too_few > 0) {
        tmk_survey_note(survey,
                        "The durations of %zu span name%s are not compared: it takes 3 spans on "
                        "each side.",
                        too_few, too_few == 1 ? "" : "s");
    }
}

static bool check_data(const search *in, const tmk_survey *survey, GError **error)
{
    const char *lack = !in->has_data[A]   ? "the first side has no samples or spans"
                       : !in->has_data[B] ? "the second side has no samples or spans"
                                          : "nothing has 3 samples or spans on both sides";
    return (in->has_data[A] && in->has_data[B] && survey->tested > 0) ||
           tmk_fail(error, TMK_FAILED_PRECONDITION,
                    "there is nothing to compare: %s; check the times and the hosts", lack);
}

tmk_survey *tmk_survey_compare(tmk_scope *scope, tmk_side a, tmk_side b, GError **error)
{
    g_autoptr(GArray) a_hosts = hosts_of(scope, a.label, error);
    g_autoptr(GArray) b_hosts = a_hosts != NULL ? hosts_of(scope, b.label, error) : NULL;
    if (b_hosts == NULL) {
        return NULL;
    }
    bool other_hosts = g_strcmp0(a.label, b.label) != 0;
    a.ts = tmk_track_range(scope, a_hosts, a.ts);
    b.ts = tmk_track_range(scope, b_hosts, b.ts);
    if (other_hosts) {
        align(&a.ts, &b.ts);
    }
    g_autoptr(GHashTable) subjects =
        g_hash_table_new_full(tmk_metric_hash, tmk_metric_equal, g_free, NULL);
    search in = {.subjects = subjects, .side = A};
    read_side(scope, a_hosts, a.ts, &in);
    in.side = B;
    read_side(scope, b_hosts, b.ts, &in);
    tmk_track_drop_namesakes(scope, subjects);

    g_autoptr(tmk_survey) survey = tmk_survey_new();
    survey->ts = a.ts;
    tmk_range_join(&survey->ts, b.ts);
    list_differences(&in, other_hosts, survey);
    tmk_survey_rank(survey, false);
    return tmk_scope_check_glob(scope, error) && check_data(&in, survey, error)
               ? g_steal_pointer(&survey)
               : NULL;
}
