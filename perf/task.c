#include "perf/task.h"

#include "perf/diagnose.h"

#include <errno.h>

typedef struct {
    tmk_perf_group group;
    tmk_perf_target target;
} task_group;

struct tmk_perf_task {
    const tmk_perf_kernel *kernel;
    const tmk_perf_events *events;
    task_group *groups; /* By plan. */
};

/* An event's parts, over the PMUs that count it. */
typedef struct {
    uint64_t count, enabled_ns, running_ns;
    size_t kinds_of_core;
} event_sum;

static bool was_refused(const tmk_perf_group *group)
{
    for (size_t i = 0; i < group->plan->member_count; i++) {
        if (group->fds[i] == -EACCES) {
            return true;
        }
    }
    return false;
}

tmk_perf_task *tmk_perf_task_open(const tmk_perf_kernel *kernel, const tmk_perf_events *events,
                                  tmk_perf_scope scope)
{
    tmk_perf_task *task = g_new(tmk_perf_task, 1);
    *task = (tmk_perf_task){kernel, events, g_new0(task_group, events->plan_count)};
    for (size_t i = 0; i < events->plan_count; i++) {
        task_group *open = &task->groups[i];
        open->target = (tmk_perf_target){.cpu = -1, .children = scope == TMK_PERF_CHILDREN};
        tmk_perf_group_open(&open->group, kernel, &events->plans[i], open->target);
        if (was_refused(&open->group)) {
            tmk_perf_group_close(&open->group);
            open->target.user_only = true;
            tmk_perf_group_open(&open->group, kernel, &events->plans[i], open->target);
        }
    }
    return task;
}

void tmk_perf_task_close(tmk_perf_task *task)
{
    for (size_t i = 0; i < task->events->plan_count; i++) {
        tmk_perf_group_close(&task->groups[i].group);
    }
    g_free(task->groups);
    g_free(task);
}

/* These happen only in the kernel, so a count of user space is always 0. */
static bool is_in_kernel(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_TRACEPOINT ||
           (attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                 attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                                 attr->config == PERF_COUNT_SW_CGROUP_SWITCHES));
}

/* The clocks run on in the kernel, whatever is excluded. */
static bool is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_TASK_CLOCK || attr->config == PERF_COUNT_SW_CPU_CLOCK);
}

static bool lost_kernel(const tmk_perf_task *task, const task_group *open, size_t index)
{
    const tmk_perf_member *member = &open->group.plan->members[index];
    return open->target.user_only && !task->events->events[member->event].modified &&
           !is_clock(&member->attr);
}

static GError *find_problem(const tmk_perf_task *task, const task_group *open, size_t member)
{
    const tmk_perf_plan *plan = open->group.plan;
    int number = MAX(-open->group.fds[member], 0);
    if (number != 0 && tmk_perf_pmu_is_per_socket(task->kernel, plan->pmu)) {
        return g_error_new(TMK_ERROR, TMK_NOT_FOUND,
                           "its PMU counts for a whole socket, not for a command; give it to the "
                           "agent's --events");
    }
    if (number == ENOENT && tmk_perf_names_a_pmu(&plan->members[member].attr)) {
        return g_error_new(TMK_ERROR, TMK_NOT_FOUND,
                           "not every kind of core counts it for a command (ENOENT), and on Arm "
                           "before Linux 6.6 none does; use the PMUs' own names, such as "
                           "inst_retired");
    }
    /* Some PMUs cannot leave the kernel out. The cause is then the refusal that came before. */
    if (lost_kernel(task, open, member) && (number == 0 ? is_in_kernel(&plan->members[member].attr)
                                                        : number == EINVAL && !plan->core)) {
        number = EACCES;
    }
    return number != 0 ? tmk_perf_diagnose(task->kernel, task->events, plan, open->target, number)
                       : NULL;
}

static void add_group(const tmk_perf_task *task, const task_group *open, event_sum *sums,
                      tmk_perf_total *totals, GError **problems)
{
    const tmk_perf_plan *plan = open->group.plan;
    tmk_perf_reading reading;
    bool was_read = tmk_perf_group_read(&open->group, &reading);
    for (size_t i = 0; i < plan->member_count; i++) {
        size_t event = plan->members[i].event;
        if (problems[event] == NULL) {
            problems[event] = find_problem(task, open, i);
        }
        if (problems[event] == NULL && !was_read) {
            g_set_error(&problems[event], TMK_ERROR, TMK_UNAVAILABLE,
                        "the kernel would not give its count; run the command again");
        }
        if (problems[event] == NULL) {
            /* A task is on one kind of core at a time. Each kind's event is enabled throughout and
             * runs only there, so the time that is short after adding them is true multiplexing. */
            sums[event].kinds_of_core += plan->core && plan->pmu != NULL;
            sums[event].count += reading.counts[i];
            sums[event].running_ns += reading.running_ns;
            sums[event].enabled_ns = MAX(sums[event].enabled_ns, reading.enabled_ns);
            totals[event].user_only = lost_kernel(task, open, i);
        }
    }
}

void tmk_perf_task_read(const tmk_perf_task *task, tmk_perf_total *totals, GError **problems)
{
    const tmk_perf_events *events = task->events;
    g_autofree event_sum *sums = g_new0(event_sum, events->event_count);
    for (size_t i = 0; i < events->event_count; i++) {
        totals[i] = (tmk_perf_total){0};
        if (events->events[i].missing != NULL) {
            problems[i] = g_error_copy(events->events[i].missing);
        }
    }
    for (size_t i = 0; i < events->plan_count; i++) {
        add_group(task, &task->groups[i], sums, totals, problems);
    }
    for (size_t i = 0; i < events->event_count; i++) {
        const event_sum *sum = &sums[i];
        /* Its time on other kinds of core cannot be told from a wait for a counter. */
        bool on_some_cores =
            sum->kinds_of_core > 0 && sum->kinds_of_core < tmk_perf_pmus_count_cores(events->pmus);
        uint64_t enabled_ns = on_some_cores ? sum->running_ns : sum->enabled_ns;
        if (problems[i] != NULL) {
            totals[i].user_only = false;
        } else if (sum->running_ns == 0) {
            totals[i].user_only = false;
            g_set_error(&problems[i], TMK_ERROR, TMK_UNAVAILABLE, "it never got a counter; %s",
                        on_some_cores ? "keep the command on that kind of core, with taskset"
                                      : "list fewer events, or stop the other users of the PMU");
        } else {
            totals[i].counted = true;
            totals[i].count = tmk_perf_scale(sum->count, enabled_ns, sum->running_ns);
            totals[i].coverage = MIN(1, (double)sum->running_ns / (double)enabled_ns);
        }
    }
}
