#include "agent/plan.h"

#include "agent/apps/drainer.h"
#include "agent/state.h"
#include "agent/timeline/process_watcher.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/values.h"
#include "perf/events.h"

#define MIN_INTERVAL_NS (10 * TMK_MS)
#define MAX_INTERVAL_NS (24 * TMK_HOUR)
#define PROCESS_POLL_NS (500 * TMK_MS)

static bool fail_unknown_source(const char *option, const char *name, GError **error)
{
    if (g_ascii_strcasecmp(name, TMK_SCHED_SOURCE) == 0) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "--%s: sched has an option of its own; use --sched off, ring or stream",
                        option);
    }
    if (tmk_source_find("module:dir") != NULL) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "--%s: no source is named '%s', and not all modules could be listed; check "
                        "--module-dir",
                        option, name);
    }
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const tmk_source *const *source = tmk_sources; *source != NULL; source++) {
        g_strv_builder_add(builder, (*source)->name);
    }
    g_strv_builder_add(builder, TMK_PROCESS_SOURCE);
    g_strv_builder_add(builder, TMK_SDK_SOURCE);
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *all = g_strjoinv(", ", names);
    g_autofree char *nearest = tmk_suggest(name, (const char *const *)names);
    g_autofree char *hint =
        nearest != NULL ? g_strdup_printf(" (did you mean '%s'?)", nearest) : g_strdup("");
    return tmk_fail(error, TMK_INVALID_ARGUMENT, "--%s: no source is named '%s'%s; there are %s",
                    option, name, hint, all);
}

static tmk_planned_source *find(const tmk_plan *plan, const char *name)
{
    const tmk_source *source = tmk_source_find(name);
    for (size_t i = 0; i < plan->source_count; i++) {
        if (plan->sources[i].source == source) {
            return &plan->sources[i];
        }
    }
    return NULL;
}

static bool names_source(const char *word, const char *name, bool on_request)
{
    return g_str_equal(word, "all") || (g_str_equal(word, "default") && !on_request) ||
           tmk_glob_match(word, name);
}

static bool switch_sources(tmk_plan *plan, const char *text, bool on, GError **error)
{
    g_autofree char *word = g_ascii_strdown(text, -1);
    bool known = g_str_equal(word, "none");
    for (size_t i = 0; i < plan->source_count; i++) {
        const tmk_source *source = plan->sources[i].source;
        if (source == tmk_source_find(word) ||
            names_source(word, source->name, source->on_request)) {
            plan->sources[i].enabled = on;
            known = true;
        }
    }
    if (names_source(word, TMK_PROCESS_SOURCE, false)) {
        plan->processes = on;
        known = true;
    }
    if (names_source(word, TMK_SDK_SOURCE, false)) {
        plan->applications = on;
        known = true;
    }
    return known || fail_unknown_source("sources", text, error);
}

/* A list that begins by adding or taking away starts from the default. */
static bool choose_sources(tmk_plan *plan, const char *const *words, GError **error)
{
    if (words[0] == NULL || words[0][0] == '-' || words[0][0] == '+') {
        switch_sources(plan, "default", true, NULL);
    }
    for (const char *const *word = words; *word != NULL; word++) {
        bool has_sign = **word == '-' || **word == '+';
        if (!switch_sources(plan, *word + has_sign, **word != '-', error)) {
            return false;
        }
    }
    return true;
}

/* The caller frees the result: a name and a value. */
static GStrv split_pair(const char *option, const char *item, const char *example, GError **error)
{
    g_auto(GStrv) pair = g_strsplit(item, "=", 2);
    if (g_strv_length(pair) != 2) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "--%s: '%s' does not name a source; write it like %s", option, item, example);
        return NULL;
    }
    g_strstrip(pair[0]);
    g_strstrip(pair[1]);
    if (g_ascii_strcasecmp(pair[0], TMK_SDK_SOURCE) == 0) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "--%s does not apply to sdk, where each program chooses what it records",
                    option);
        return NULL;
    }
    return g_steal_pointer(&pair);
}

static bool set_interval(tmk_plan *plan, const char *item, GError **error)
{
    g_auto(GStrv) pair = split_pair("intervals", item, "cpu=100ms", error);
    if (pair == NULL) {
        return false;
    }
    tmk_planned_source *planned = find(plan, pair[0]);
    if (planned == NULL && g_ascii_strcasecmp(pair[0], TMK_PROCESS_SOURCE) != 0) {
        return fail_unknown_source("intervals", pair[0], error);
    }
    int64_t *interval_ns = planned != NULL ? &planned->interval_ns : &plan->process_poll_ns;
    if (!tmk_parse_duration(pair[1], interval_ns, error)) {
        g_prefix_error(error, "--intervals: %s: ", pair[0]);
        return false;
    }
    return (*interval_ns >= MIN_INTERVAL_NS && *interval_ns <= MAX_INTERVAL_NS) ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "--intervals: %s must be from 10ms to 1d, not %s",
                    pair[0], pair[1]);
}

static const char *const *keep_list(tmk_plan *plan, GStrv list)
{
    g_ptr_array_add(plan->lists, list);
    return (const char *const *)list;
}

static bool add_glob(tmk_plan *plan, const char *option, const char *item, GError **error)
{
    g_auto(GStrv) pair = split_pair(option, item, "net=eth*", error);
    if (pair == NULL) {
        return false;
    }
    tmk_planned_source *planned = find(plan, pair[0]);
    if (planned == NULL) {
        return g_ascii_strcasecmp(pair[0], TMK_PROCESS_SOURCE) == 0
                   ? tmk_fail(error, TMK_INVALID_ARGUMENT, "--%s: process has no tiles", option)
                   : fail_unknown_source(option, pair[0], error);
    }
    const char *const **globs =
        g_str_equal(option, "include") ? &planned->settings.include : &planned->settings.exclude;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (*globs != NULL) {
        g_strv_builder_addv(builder, (const char **)*globs);
    }
    if (*pair[1] != '\0') {
        g_strv_builder_add(builder, pair[1]);
    }
    *globs = keep_list(plan, g_strv_builder_end(builder));
    return true;
}

/* Those that may hang include modules, whose deltas a reading that is never stored would lose. */
static bool read_faster(tmk_plan *plan, const char *name, int64_t interval_ns, GError **error)
{
    tmk_planned_source *planned = find(plan, name);
    if (planned == NULL && g_ascii_strcasecmp(name, TMK_PROCESS_SOURCE) != 0 &&
        g_ascii_strcasecmp(name, TMK_SDK_SOURCE) != 0) {
        return fail_unknown_source("capture-sources", name, error);
    }
    if (planned == NULL || planned->source->may_hang) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "--capture-sources: %s cannot be read at a high rate; leave it out", name);
    }
    planned->capture_interval_ns = interval_ns < planned->interval_ns ? interval_ns : 0;
    return true;
}

static bool choose_capture_sources(tmk_plan *plan, const tmk_options *options, GError **error)
{
    static const char *const usual[] = {"cpu", "pressure", "vm", NULL};
    int64_t interval_ns = tmk_options_int(options, "capture-interval");
    bool ok = true;
    for (const char *const *item = tmk_options_list(options, "capture-sources"); ok && *item;
         item++) {
        if (g_ascii_strcasecmp(*item, "auto") == 0) {
            for (const char *const *name = usual; *name && plan->sched.mode == TMK_SCHED_RING;
                 name++) {
                read_faster(plan, *name, interval_ns, NULL);
            }
        } else if (g_ascii_strcasecmp(*item, "none") != 0) {
            ok = read_faster(plan, *item, interval_ns, error);
        }
    }
    return ok;
}

static bool apply_lists(tmk_plan *plan, const tmk_options *options, GError **error)
{
    bool ok = choose_sources(plan, tmk_options_list(options, "sources"), error);
    for (const char *const *item = tmk_options_list(options, "intervals"); ok && *item; item++) {
        ok = set_interval(plan, *item, error);
    }
    for (const char *const *item = tmk_options_list(options, "include"); ok && *item; item++) {
        ok = add_glob(plan, "include", *item, error);
    }
    for (const char *const *item = tmk_options_list(options, "exclude"); ok && *item; item++) {
        ok = add_glob(plan, "exclude", *item, error);
    }
    return ok && choose_capture_sources(plan, options, error);
}

/* An event that this host lacks is the source's business. One that no host could have is a typo. */
static bool check_events(const char *root, const char *text, GError **error)
{
    tmk_perf_kernel kernel = {root, &tmk_perf_system_calls, NULL};
    g_autoptr(tmk_perf_events) events = tmk_perf_events_parse(&kernel, text, error);
    if (events == NULL) {
        g_prefix_error(error, "--events: ");
    }
    return events != NULL;
}

static bool read_settings(tmk_plan *plan, const tmk_options *options, tmk_source_settings *settings,
                          GError **error)
{
    if (!tmk_options_bool(options, "once") && !tmk_options_bool(options, "doctor")) {
        settings->state_path = plan->state_path = tmk_state_path(options);
    }
    settings->max_series = (size_t)tmk_options_int(options, "max-series");
    const char *const *events =
        keep_list(plan, tmk_parse_list(tmk_options_text(options, "events")));
    settings->events = events[0] != NULL ? events : NULL;
    if (settings->events != NULL &&
        !check_events(plan->root, tmk_options_text(options, "events"), error)) {
        return false;
    }
    const char *cpus = tmk_options_text(options, "perf-cpus");
    settings->cpus = *cpus != '\0' ? &plan->cpus : NULL;
    if (!tmk_cpu_set_parse(cpus, &plan->cpus, error)) {
        g_prefix_error(error, "--perf-cpus: ");
        return false;
    }
    return true;
}

tmk_plan *tmk_plan_new(const tmk_options *options, GError **error)
{
    g_autoptr(tmk_plan) plan = g_new0(tmk_plan, 1);
    plan->root = tmk_options_text(options, "root");
    plan->timeout_ns = tmk_options_int(options, "source-timeout");
    plan->process_poll_ns = PROCESS_POLL_NS;
    plan->sched.mode = (tmk_sched_mode)tmk_options_int(options, "sched");
    plan->sched.detail = tmk_options_bool(options, "sched-detail");
    plan->sched.ring_bytes = (size_t)tmk_options_int(options, "sched-ring-size");
    plan->lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    if (!g_file_test(plan->root, G_FILE_TEST_IS_DIR)) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "--root: '%s' is not a folder; name the one that holds proc/ and sys/",
                    plan->root);
        return NULL;
    }
    tmk_source_settings settings = {0};
    if (!read_settings(plan, options, &settings, error)) {
        return NULL;
    }
    while (tmk_sources[plan->source_count] != NULL) {
        plan->source_count++;
    }
    plan->sources = g_new(tmk_planned_source, plan->source_count);
    for (size_t i = 0; i < plan->source_count; i++) {
        plan->sources[i] = (tmk_planned_source){
            .source = tmk_sources[i],
            .interval_ns = MAX(tmk_sources[i]->interval_ns, tmk_options_int(options, "interval")),
            .settings = settings,
        };
    }
    return apply_lists(plan, options, error) ? g_steal_pointer(&plan) : NULL;
}

void tmk_plan_free(tmk_plan *plan)
{
    g_ptr_array_unref(plan->lists);
    g_free(plan->state_path);
    g_free(plan->sources);
    g_free(plan);
}

static bool are_same_lists(const char *const *one, const char *const *other)
{
    return one != NULL && other != NULL ? g_strv_equal(one, other) : one == other;
}

static bool are_same_cpus(const tmk_cpu_set *one, const tmk_cpu_set *other)
{
    return one != NULL && other != NULL ? memcmp(one, other, sizeof *one) == 0 : one == other;
}

bool tmk_plan_opens_alike(const tmk_planned_source *one, const tmk_planned_source *other)
{
    const tmk_source_settings *a = &one->settings;
    const tmk_source_settings *b = &other->settings;
    bool counts = tmk_source_holds_pmu(one->source);
    bool heeds_cpus = counts || one->source->devices != NULL; /* These spare isolated ones. */
    return are_same_lists(a->include, b->include) && are_same_lists(a->exclude, b->exclude) &&
           (!counts || are_same_lists(a->events, b->events)) &&
           (!heeds_cpus || are_same_cpus(a->cpus, b->cpus));
}
