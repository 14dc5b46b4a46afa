/* The counters and spans that step to a new level at a given time. */
#include "query/analysis/survey/survey.h"

#include "base/readable.h"
#include "query/analysis/statistics.h"
#include "query/analysis/survey/step.h"
#include "storage/rollup_row.h"

#include <math.h>

#define USUAL_WINDOW_NS (5 * TMK_MINUTE)
#define LONGEST_WINDOW_NS (100 * 24 * TMK_HOUR)

/* Once a change is known, a host with a chance below this, at most, is taken to share it. */
#define SHARING_RISK 0.002

enum {
    WINDOW_BUCKETS = 60,
    ALL_BUCKETS = 240
};

typedef struct {
    const char *host, *tile;
    tmk_level_step step;
} host_step;

/* One measure on all the hosts. */
typedef struct {
    tmk_metric metric;
    GArray *hosts; /* Of host_step: for every host that could be tested, */
    GArray *tiles; /* and for the tiles that may have changed. */

    /* For each bucket, the sum of the hosts' distances from their own means, and their number. */
    double *distances, *counts;
    double means;
} subject;

typedef struct {
    tmk_survey *survey;
    tmk_step_question question;
    GHashTable *subjects; /* A set. */
    size_t varied;        /* The tests that could have gone wrong. */
} search;

static void free_subject(void *data)
{
    subject *old = data;
    g_array_unref(old->hosts);
    g_array_unref(old->tiles);
    g_free(old->distances);
    g_free(old->counts);
    g_free(old);
}

static subject *subject_of(search *in, const tmk_metric *metric)
{
    subject *found = g_hash_table_lookup(in->subjects, metric);
    if (found == NULL) {
        found = g_new(subject, 1);
        *found = (subject){.metric = *metric,
                           .hosts = g_array_new(FALSE, FALSE, sizeof(host_step)),
                           .tiles = g_array_new(FALSE, FALSE, sizeof(host_step)),
                           .distances = g_new0(double, in->question.count),
                           .counts = g_new0(double, in->question.count)};
        g_hash_table_add(in->subjects, found);
    }
    return found;
}

static tmk_step_outcome test(const search *in, const double *values, tmk_level_step *step)
{
    tmk_step_question question = in->question;
    question.values = values;
    return tmk_step_test(&question, step);
}

static void take_track(const tmk_track *track, void *data)
{
    search *in = data;
    host_step found = {.host = track->host->name, .tile = track->tile};
    tmk_step_outcome outcome = test(in, track->values, &found.step);
    if (outcome == TMK_STEP_TOO_FEW) {
        return;
    }
    in->survey->tested++;
    in->varied += outcome == TMK_STEP_TESTED;
    if (track->tile != NULL) {
        if (found.step.p <= SHARING_RISK) {
            g_array_append_val(subject_of(in, &track->metric)->tiles, found);
        }
        return;
    }
    subject *into = subject_of(in, &track->metric);
    g_array_append_val(into->hosts, found);
    into->means += track->overall;
    for (size_t i = 0; i < in->question.count; i++) {
        if (!isnan(track->values[i])) {
            into->distances[i] += track->values[i] - track->overall;
            into->counts[i]++;
        }
    }
}

static double size_of(const tmk_level_step *step)
{
    return step->after - step->before;
}

/* The hosts' average can show a change that is lost in the noise of each. */
static tmk_level_step test_fleet(const search *in, const subject *all)
{
    double values[TMK_GRID_MAX_BUCKETS];
    for (size_t i = 0; i < in->question.count; i++) {
        values[i] = all->counts[i] > 0
                        ? all->distances[i] / all->counts[i] + all->means / all->hosts->len
                        : NAN;
    }
    tmk_level_step step = {.p = 1};
    if (all->hosts->len > 1) {
        test(in, values, &step);
    }
    return step;
}

static int by_chance(const void *left, const void *right)
{
    const host_step *a = left;
    const host_step *b = right;
    return (a->step.p > b->step.p) - (a->step.p < b->step.p);
}

/* For each host, its plainest step of this sign. A tile stands for the host if the change is in
 * that tile alone, or shows only there. */
static GArray *steps_of_hosts(const subject *all, double sign, double risk)
{
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(host_step));
    for (size_t i = 0, tile = 0; i < all->hosts->len; i++) {
        host_step best = g_array_index(all->hosts, host_step, i);
        double whole = sign * size_of(&best.step);
        bool is_whole = whole > 0 && best.step.p <= risk;
        best.step.p = whole > 0 ? best.step.p : 1;
        for (; tile < all->tiles->len; tile++) {
            const host_step *part = &g_array_index(all->tiles, host_step, tile);
            if (strcmp(part->host, best.host) > 0) {
                break;
            }
            double size = sign * size_of(&part->step);
            bool explains = is_whole && size >= 0.8 * whole && part->step.p <= risk;
            if (part->host == best.host && size > 0 &&
                (explains || (!is_whole && part->step.p < best.step.p))) {
                best = *part;
            }
        }
        if (best.step.p <= SHARING_RISK) {
            g_array_append_val(steps, best);
        }
    }
    g_array_sort(steps, by_chance);
    return steps;
}

/* How many of the sorted steps count: none unless one is sure, and then by Benjamini and Hochberg.
 */
static size_t count_changed(const GArray *steps, size_t hosts, double risk)
{
    const host_step *sorted = (const void *)steps->data;
    size_t count = steps->len > 0 && sorted[0].step.p <= risk ? steps->len : 0;
    while (count > 0 && sorted[count - 1].step.p >
                            MAX(risk, SHARING_RISK * (double)(count - 1) / (double)hosts)) {
        count--;
    }
    return count;
}

static tmk_difference describe(const subject *all, const host_step *steps, size_t count)
{
    tmk_difference found = {.metric = all->metric,
                            .host = steps[0].host,
                            .tile = steps[0].tile,
                            .p = steps[0].step.p,
                            .count = count,
                            .others = all->hosts->len,
                            .stands_out = true};
    for (size_t i = 0; i < count; i++) {
        found.usual += steps[i].step.before / (double)count;
        found.value += steps[i].step.after / (double)count;
        found.tile = steps[i].tile == found.tile ? found.tile : NULL;
    }
    return found;
}

/* The hosts that went the fleet's way. */
static tmk_difference describe_fleet(const subject *all, const tmk_level_step *fleet)
{
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(host_step));
    for (size_t i = 0; i < all->hosts->len; i++) {
        const host_step *host = &g_array_index(all->hosts, host_step, i);
        if (size_of(&host->step) / size_of(fleet) > 0) {
            g_array_append_vals(steps, host, 1);
        }
    }
    g_array_sort(steps, by_chance);
    tmk_difference found = {0};
    if (steps->len > 0) {
        found = describe(all, (const void *)steps->data, steps->len);
        found.p = fleet->p;
    }
    return found;
}

static void list_changes(const search *in, const subject *all)
{
    double tests = (double)MAX(in->varied, 1);
    double risk = MIN(TMK_SURVEY_RISK / tests, SHARING_RISK);
    tmk_level_step fleet = test_fleet(in, all);
    for (int sign = -1; sign <= 1; sign += 2) {
        g_autoptr(GArray) steps = steps_of_hosts(all, sign, risk);
        size_t count = count_changed(steps, all->hosts->len, risk);
        tmk_difference found =
            count > 0 ? describe(all, (const void *)steps->data, count) : (tmk_difference){0};
        double whole = sign * size_of(&fleet) * all->hosts->len;
        double explained = sign * (found.value - found.usual) * (double)count;
        if (fleet.p <= risk && whole > 0 &&
            (count == 0 || (count > 1 && explained < 0.8 * whole))) {
            found = describe_fleet(all, &fleet);
        }
        if (found.stands_out) {
            found.p *= tests;
            g_array_append_val(in->survey->differences, found);
        }
    }
}

static int64_t choose_window(int64_t before_ns, int64_t after_ns, int64_t interval_ns)
{
    int64_t usual = MAX(USUAL_WINDOW_NS, WINDOW_BUCKETS * interval_ns);
    return MIN(usual, MIN(before_ns, after_ns));
}

/* Where roll-ups may answer, buckets are whole minutes. */
static int64_t choose_step(int64_t window_ns, int64_t interval_ns)
{
    int64_t step_ns = MAX(window_ns / WINDOW_BUCKETS, 1);
    int64_t unit_ns =
        step_ns >= TMK_ROLLUP_NS ? MAX(TMK_ROLLUP_NS, interval_ns) : MAX(interval_ns, 1);
    return MAX(1, (step_ns + unit_ns / 2) / unit_ns) * unit_ns;
}

/* What the windows leave of the grid goes to the time before, or after if there is no more. */
static tmk_grid lay_out(int64_t at, int64_t window_ns, int64_t step_ns, tmk_range extent,
                        tmk_step_question *question)
{
    int64_t before = tmk_saturating_sub(at, extent.first) / step_ns;
    int64_t after = tmk_saturating_sub(extent.last, at) / step_ns + 1;
    int64_t window = MAX(1, (window_ns + step_ns / 2) / step_ns);
    before = MIN(before, ALL_BUCKETS - MIN(after, window));
    after = MIN(after, ALL_BUCKETS - before);
    *question = (tmk_step_question){
        .count = (size_t)(before + after), .split = (size_t)before, .window = (size_t)window};
    return (tmk_grid){at - before * step_ns, step_ns, question->count};
}

static bool fail_for_no_data(tmk_range extent, int64_t at, GError **error)
{
    g_autoptr(GString) text = g_string_new("there is too little data on both sides of ");
    tmk_readable_time(text, at);
    if (extent.first <= extent.last) {
        g_string_append(text, "; these hosts' data runs from ");
        tmk_readable_time(text, extent.first);
        g_string_append(text, " to ");
        tmk_readable_time(text, extent.last);
    }
    return tmk_fail(error, TMK_FAILED_PRECONDITION,
                    "%s; it takes 3 samples or spans within the window on each side", text->str);
}

static void search_around(tmk_scope *scope, int64_t at, int64_t window_ns, tmk_range extent,
                          tmk_survey *survey)
{
    int64_t before_ns = tmk_saturating_sub(at, extent.first);
    int64_t after_ns = tmk_saturating_sub(extent.last, at);
    int64_t interval_ns = tmk_track_interval(scope, at);
    window_ns = window_ns > 0 ? MIN(window_ns, MAX(before_ns, after_ns))
                              : choose_window(before_ns, after_ns, interval_ns);
    window_ns = MIN(window_ns, LONGEST_WINDOW_NS);
    survey->ts =
        (tmk_range){tmk_saturating_sub(at, window_ns), tmk_saturating_add(at, window_ns - 1)};

    g_autoptr(GHashTable) subjects =
        g_hash_table_new_full(tmk_metric_hash, tmk_metric_equal, free_subject, NULL);
    search in = {.survey = survey, .subjects = subjects};
    int64_t step_ns = choose_step(window_ns, interval_ns);
    tmk_grid grid = lay_out(at, window_ns, step_ns, extent, &in.question);
    tmk_range ts = {grid.start, tmk_saturating_add(grid.start, (int64_t)grid.count * step_ns - 1)};
    tmk_track_hosts(scope, scope->hosts,
                    &(tmk_track_request){
                        .grid = grid, .ts = ts, .tiles = true, .visit = take_track, .data = &in});
    tmk_track_drop_namesakes(scope, subjects);
    GHashTableIter each;
    g_hash_table_iter_init(&each, subjects);
    for (subject *next; g_hash_table_iter_next(&each, (void **)&next, NULL);) {
        list_changes(&in, next);
    }
}

tmk_survey *tmk_survey_changes(tmk_scope *scope, int64_t at, int64_t window_ns, GError **error)
{
    g_autoptr(tmk_survey) survey = tmk_survey_new();
    tmk_range extent = tmk_scope_sampled(scope, scope->hosts);
    if (at <= extent.first || at >= extent.last) {
        extent = tmk_scope_extent(scope, scope->hosts);
    }
    if (at > extent.first && at < extent.last) {
        search_around(scope, at, window_ns, extent, survey);
    }
    if (!tmk_scope_check_glob(scope, error) ||
        (survey->tested == 0 && !fail_for_no_data(extent, at, error))) {
        return NULL;
    }
    tmk_survey_rank(survey, false);
    return g_steal_pointer(&survey);
}
