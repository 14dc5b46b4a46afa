#include "agent/timeline/sched_cpus.h"

#include "agent/timeline/sched_detail.h"
#include "perf/kernel.h"

#define RETRY_NS (30 * TMK_SECOND)

enum {
    TASK_RING_BYTES = 64 << 10,
    SWITCH_BYTES_PER_WAKING_BYTE = 4
};

struct tmk_sched_cpus {
    tmk_host *host;
    tmk_perf_ring_settings settings;
    tmk_sched_detail *detail; /* NULL if none is wanted. */
    GPtrArray *list;
    tmk_cpu_set failed;
    GError *problem; /* Why the first of those failed. */
    int64_t followed_ns, retry_ns;
};

static void free_cpu(tmk_sched_cpu *cpu)
{
    g_clear_pointer(&cpu->switches, tmk_perf_ring_close);
    g_clear_pointer(&cpu->tasks, tmk_perf_ring_close);
    g_clear_pointer(&cpu->wakings, tmk_perf_ring_close);
    g_free(cpu);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_sched_cpu, free_cpu)

static void add_detail(const tmk_sched_cpus *cpus, tmk_sched_cpu *cpu)
{
    tmk_sched_detail *detail = cpus->detail;
    g_autoptr(GError) error = NULL;
    if (!tmk_perf_ring_add_detail(cpu->switches, detail->found.stacks, &error)) {
        tmk_sched_detail_lacks(detail, "blocked_in, blocked_on or faults", error->message);
        g_clear_error(&error);
    }
    if (detail->found.waking_id == 0) {
        return;
    }
    tmk_perf_ring_settings settings = {.wakings = &detail->found,
                                       .overwrite = cpus->settings.overwrite,
                                       .bytes =
                                           cpus->settings.bytes / SWITCH_BYTES_PER_WAKING_BYTE};
    cpu->wakings = tmk_perf_ring_open(cpu->slicer.cpu, settings, &error);
    if (cpu->wakings == NULL) {
        tmk_sched_detail_lacks(detail, TMK_SCHED_WAKEUP_COLUMNS, error->message);
    }
}

static tmk_sched_cpu *open_cpu(const tmk_sched_cpus *cpus, unsigned number, GError **error)
{
    g_autoptr(tmk_sched_cpu) cpu = g_new0(tmk_sched_cpu, 1);
    cpu->tasks = tmk_perf_ring_open(
        number, (tmk_perf_ring_settings){.keep_file = true, .bytes = TASK_RING_BYTES}, error);
    cpu->switches = cpu->tasks != NULL ? tmk_perf_ring_open(number, cpus->settings, error) : NULL;
    if (cpu->switches == NULL) {
        return NULL;
    }
    cpu->life = (tmk_window){tmk_clock_boot_ns(), INT64_MAX};
    cpu->slicer = (tmk_slicer){.cpu = number, .since_ns = cpu->life.start_ns};
    return g_steal_pointer(&cpu);
}

/* Takes from `wanted` the CPUs that are being recorded, and makes room for those that are back. */
static void review(tmk_sched_cpus *cpus, tmk_cpu_set *wanted, int64_t now_ns)
{
    tmk_cpu_set recorded = {0};
    for (guint i = cpus->list->len; i-- > 0;) {
        tmk_sched_cpu *cpu = cpus->list->pdata[i];
        if (!tmk_cpu_set_has(wanted, cpu->slicer.cpu)) {
            cpu->life.end_ns = MIN(cpu->life.end_ns, now_ns);
        } else if (tmk_sched_cpu_is_online(cpu) && tmk_perf_ring_is_alive(cpu->switches)) {
            tmk_cpu_set_add(&recorded, cpu->slicer.cpu);
        } else {
            g_ptr_array_remove_index(cpus->list, i);
        }
    }
    tmk_cpu_set_subtract(wanted, &recorded);
}

/* Gives whether any was opened. */
static bool open_all(tmk_sched_cpus *cpus, const tmk_cpu_set *numbers)
{
    guint count_before = cpus->list->len;
    for (int number = -1; (number = tmk_cpu_set_next(numbers, number + 1)) >= 0;) {
        g_autoptr(GError) error = NULL;
        tmk_sched_cpu *cpu = open_cpu(cpus, (unsigned)number, &error);
        if (cpu != NULL) {
            g_ptr_array_add(cpus->list, cpu);
        } else if (tmk_error_code(error) != TMK_OUT_OF_RANGE) {
            tmk_cpu_set_add(&cpus->failed, (unsigned)number);
            if (cpus->problem == NULL) {
                cpus->problem = g_steal_pointer(&error);
            }
        }
    }
    /* Last, so that the detail takes no locked memory that some CPU's switches need. */
    for (guint i = count_before; cpus->detail != NULL && i < cpus->list->len; i++) {
        add_detail(cpus, cpus->list->pdata[i]);
    }
    return cpus->list->len > count_before;
}

static bool list_wanted(tmk_sched_cpus *cpus, tmk_cpu_set *wanted, GError **error)
{
    tmk_cpu_set isolated;
    if (!tmk_host_online_cpus(cpus->host, wanted, error)) {
        return false;
    }
    tmk_host_isolated_cpus(cpus->host, &isolated);
    tmk_cpu_set_subtract(wanted, &isolated);
    return true;
}

tmk_window tmk_sched_cpus_follow(tmk_sched_cpus *cpus, int64_t now_ns)
{
    /* A ring's end shows only after a whole round in which it did not move. */
    int64_t unsure_since_ns = now_ns - 2 * (now_ns - cpus->followed_ns);
    cpus->followed_ns = now_ns;
    if (now_ns >= cpus->retry_ns) {
        cpus->retry_ns = now_ns + RETRY_NS;
        cpus->failed = (tmk_cpu_set){0};
        g_clear_error(&cpus->problem);
    }
    tmk_cpu_set wanted;
    if (!list_wanted(cpus, &wanted, cpus->problem == NULL ? &cpus->problem : NULL)) {
        return (tmk_window){0};
    }
    review(cpus, &wanted, now_ns);
    tmk_cpu_set_subtract(&wanted, &cpus->failed);
    return open_all(cpus, &wanted) ? (tmk_window){unsure_since_ns, tmk_clock_boot_ns()}
                                   : (tmk_window){0};
}

static void make_room_for_files(tmk_sched_cpus *cpus)
{
    tmk_cpu_set wanted = {0};
    list_wanted(cpus, &wanted, NULL);
    size_t limit = tmk_perf_system_calls.raise_file_limit(NULL, 0);
    tmk_perf_system_calls.raise_file_limit(NULL, limit + (size_t)(2 + TMK_PERF_DETAIL_FILES) *
                                                             tmk_cpu_set_count(&wanted));
}

tmk_sched_cpus *tmk_sched_cpus_new(const char *root, bool overwrite, size_t ring_bytes, bool detail)
{
    tmk_sched_cpus *cpus = g_new(tmk_sched_cpus, 1);
    *cpus = (tmk_sched_cpus){
        .host = tmk_host_new(root),
        .settings = {.switches = true,
                     .overwrite = overwrite,
                     .keep_file = true,
                     .bytes = ring_bytes},
        .detail = detail ? tmk_sched_detail_find(root) : NULL,
        .list = g_ptr_array_new_with_free_func((GDestroyNotify)free_cpu),
    };
    make_room_for_files(cpus);
    tmk_sched_cpus_follow(cpus, tmk_clock_boot_ns());
    return cpus;
}

void tmk_sched_cpus_free(tmk_sched_cpus *cpus)
{
    g_ptr_array_unref(cpus->list);
    g_clear_pointer(&cpus->detail, tmk_sched_detail_free);
    g_clear_error(&cpus->problem);
    tmk_host_free(cpus->host);
    g_free(cpus);
}

const GPtrArray *tmk_sched_cpus_list(const tmk_sched_cpus *cpus)
{
    return cpus->list;
}

static char *describe_problem(const tmk_sched_cpus *cpus)
{
    g_autofree char *numbers = tmk_cpu_set_format(&cpus->failed);
    bool some = cpus->list->len > 0 && *numbers != '\0';
    g_autofree char *which = some ? g_strdup_printf("CPUs %s: ", numbers) : g_strdup("");
    bool too_large = tmk_error_code(cpus->problem) == TMK_RESOURCE_EXHAUSTED &&
                     strstr(cpus->problem->message, "a ring of") != NULL;
    return g_strconcat(which, cpus->problem->message,
                       too_large ? "; or lower --sched-ring-size" : "", NULL);
}

tmk_source_state tmk_sched_cpus_state(const tmk_sched_cpus *cpus, char **reason)
{
    if (cpus->problem != NULL) {
        *reason = describe_problem(cpus);
    } else if (cpus->list->len == 0) {
        *reason = g_strdup("every CPU is isolated or offline; check --root");
    } else if (!tmk_sched_is_in_first_pid_namespace()) {
        *reason = g_strdup("threads outside the agent's pid namespace look like idle time; run it "
                           "in the host's, in Docker with --pid=host");
    } else {
        *reason = g_strdup(cpus->detail != NULL ? cpus->detail->missing->str : "");
        return TMK_SOURCE_OK;
    }
    return cpus->list->len > 0 ? TMK_SOURCE_PARTIAL : TMK_SOURCE_UNAVAILABLE;
}
