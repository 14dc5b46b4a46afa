#include "query/cli/run_counts.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "perf/diagnose.h"

#include <inttypes.h>

struct tmk_run_counts {
    const tmk_perf_events *events;
    const tmk_run_child *child;
    /* By event. */
    tmk_perf_total totals[TMK_PERF_MAX_EVENTS];
    GError *problems[TMK_PERF_MAX_EVENTS];
    bool user_only[TMK_PERF_MAX_EVENTS];
    bool from_rusage[TMK_PERF_MAX_EVENTS];
};

static int64_t to_ns(struct timeval time)
{
    return time.tv_sec * TMK_SECOND + time.tv_usec * TMK_US;
}

/* The software event's count, or -1 if rusage has none. */
static int64_t find_in_rusage(const struct rusage *usage, uint64_t config)
{
    switch (config) {
    case PERF_COUNT_SW_CPU_CLOCK:
    case PERF_COUNT_SW_TASK_CLOCK:
        return to_ns(usage->ru_utime) + to_ns(usage->ru_stime);
    case PERF_COUNT_SW_PAGE_FAULTS:
        return usage->ru_minflt + usage->ru_majflt;
    case PERF_COUNT_SW_PAGE_FAULTS_MIN:
        return usage->ru_minflt;
    case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
        return usage->ru_majflt;
    case PERF_COUNT_SW_CONTEXT_SWITCHES:
        return usage->ru_nvcsw + usage->ru_nivcsw;
    default:
        return -1;
    }
}

static void fill_from_rusage(tmk_run_counts *counts, const tmk_perf_member *member)
{
    size_t event = member->event;
    int64_t count = find_in_rusage(&counts->child->usage, member->attr.config);
    if (!counts->totals[event].counted && member->attr.type == PERF_TYPE_SOFTWARE &&
        !counts->events->events[event].modified && count >= 0) {
        counts->totals[event] =
            (tmk_perf_total){.counted = true, .count = (uint64_t)count, .coverage = 1};
        counts->from_rusage[event] = true;
        g_clear_error(&counts->problems[event]);
    }
}

tmk_run_counts *tmk_run_counts_new(const tmk_perf_events *events, const tmk_perf_task *task,
                                   const tmk_run_child *child)
{
    tmk_run_counts *counts = g_new0(tmk_run_counts, 1);
    counts->events = events;
    counts->child = child;
    tmk_perf_task_read(task, counts->totals, counts->problems);
    for (size_t i = 0; i < events->plan_count; i++) {
        for (size_t k = 0; k < events->plans[i].member_count; k++) {
            fill_from_rusage(counts, &events->plans[i].members[k]);
        }
    }
    for (size_t i = 0; i < events->event_count; i++) {
        counts->user_only[i] = counts->totals[i].user_only;
    }
    return counts;
}

void tmk_run_counts_free(tmk_run_counts *counts)
{
    for (size_t i = 0; i < counts->events->event_count; i++) {
        g_clear_error(&counts->problems[i]);
    }
    g_free(counts);
}

static void report_event(const tmk_run_counts *counts, size_t index, GString *out)
{
    const tmk_perf_event *event = &counts->events->events[index];
    const tmk_perf_total *total = &counts->totals[index];
    if (!total->counted) {
        g_string_append_printf(out, "%18s %-6s %s\n", "<not counted>", "", event->name);
        return;
    }
    if (event->scale == 1) {
        g_string_append_printf(out, "%18" PRIu64, total->count);
    } else {
        g_string_append_printf(out, "%18.2f", (double)total->count * event->scale);
    }
    g_string_append_printf(out, " %-6s %s%s%s", event->unit, event->name,
                           total->user_only ? "  (user space only)" : "",
                           counts->from_rusage[index] ? "  (from rusage)" : "");
    if (total->coverage < 1) {
        g_string_append_printf(out, "  (scaled from %.1f%% of the time)", 100 * total->coverage);
    }
    g_string_append_c(out, '\n');
}

char *tmk_run_counts_report(const tmk_run_counts *counts, const char *name)
{
    const tmk_run_child *child = counts->child;
    g_autofree char *safe_name = tmk_text_for_terminal(name, -1);
    GString *out = g_string_new(NULL);
    g_string_append_printf(out, "\n Counters for '%s':\n\n", safe_name);
    for (size_t i = 0; i < counts->events->event_count; i++) {
        report_event(counts, i, out);
    }
    g_string_append_printf(out,
                           "\n%18.6f s      elapsed\n%18.6f s      user\n%18.6f s      system\n",
                           (double)(child->end_ns - child->start_ns) / TMK_SECOND,
                           (double)to_ns(child->usage.ru_utime) / TMK_SECOND,
                           (double)to_ns(child->usage.ru_stime) / TMK_SECOND);
    g_autofree char *problems = tmk_perf_describe_problems(counts->events, counts->problems);
    if (problems != NULL) {
        g_string_append_printf(out, "\n Not counted: %s.\n", problems);
    }
    return g_string_free(out, FALSE);
}

static void write_int(tmk_json_writer *json, const char *key, int64_t value)
{
    tmk_json_key(json, key);
    tmk_json_int(json, value);
}

static void write_count(tmk_json_writer *json, const tmk_perf_event *event, uint64_t count)
{
    tmk_json_key(json, event->name);
    if (event->scale == 1) {
        tmk_json_int(json, (int64_t)count);
    } else {
        tmk_json_double(json, (double)count * event->scale);
    }
}

/* The names of the marked events, if there are any. */
static void write_names(tmk_json_writer *json, const char *key, const tmk_perf_events *events,
                        const bool *marked)
{
    size_t written = 0;
    for (size_t i = 0; i < events->event_count; i++) {
        if (marked[i] && written++ == 0) {
            tmk_json_key(json, key);
            tmk_json_begin_array(json);
        }
        if (marked[i]) {
            tmk_json_string(json, events->events[i].name);
        }
    }
    if (written > 0) {
        tmk_json_end_array(json);
    }
}

char *tmk_run_counts_args(const tmk_run_counts *counts)
{
    const tmk_perf_events *events = counts->events;
    const tmk_run_child *child = counts->child;
    tmk_json_writer json = {.out = g_string_new(NULL)};
    tmk_json_begin_object(&json);
    write_int(&json, "exit_code", child->status);
    if (child->signal != 0) {
        write_int(&json, "signal", child->signal);
    }
    write_int(&json, "user_ns", to_ns(child->usage.ru_utime));
    write_int(&json, "system_ns", to_ns(child->usage.ru_stime));
    for (size_t i = 0; i < events->event_count; i++) {
        const tmk_perf_total *total = &counts->totals[i];
        if (total->counted) {
            write_count(&json, &events->events[i], total->count);
        }
        if (total->counted && total->coverage < 1) {
            g_autofree char *key = g_strconcat(events->events[i].name, ".coverage", NULL);
            tmk_json_key(&json, key);
            tmk_json_double(&json, total->coverage);
        }
    }
    write_names(&json, "user_only", events, counts->user_only);
    write_names(&json, "from_rusage", events, counts->from_rusage);
    tmk_json_end_object(&json);
    return g_string_free(json.out, FALSE);
}
