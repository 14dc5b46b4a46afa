/* The events of --events for chosen cgroups, each summed over the CPUs: docs/cgroups.md. */
#include "agent/sources/cgroup_tree.h"
#include "agent/sources/perf.h"
#include "perf/diagnose.h"
#include "perf/scaler.h"
#include "perf/self_test.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_COUNTED = 16
};

/* One plan on one CPU. */
typedef struct {
    tmk_perf_group group;
    tmk_perf_scaler scaler;
} slot;

typedef struct {
    uint64_t inode;
    uint64_t baseline;
    GArray *slots;
    size_t files;
    bool broken; /* A CPU went and came back. */
    uint64_t seen_in;
} counted_cgroup;

typedef struct {
    tmk_perf_calls calls;
    tmk_perf_kernel kernel;
    int folder; /* Of the cgroup whose events are being opened. */
    tmk_perf_events *events;
    tmk_field *fields;
    GError **problems;   /* By event. */
    GError *implausible; /* From the self-test. */
    const char *starved; /* An event that gets no counter in this reading, or NULL. */
    tmk_cgroup_tree *tree;
    GPtrArray *counted;
    tmk_cpu_set cpus;
    size_t max_files;
    uint64_t readings, baselines;
} perf_state;

static int open_in_cgroup(void *data, const struct perf_event_attr *attr, int cpu, int leader_fd)
{
    const perf_state *state = data;
    if (cpu < 0) { /* The self-test counts this thread. */
        return tmk_perf_system_calls.open(NULL, attr, cpu, leader_fd);
    }
    long fd = syscall(SYS_perf_event_open, attr, state->folder, cpu, leader_fd,
                      PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP);
    return fd < 0 ? -errno : (int)fd;
}

static void free_counted(void *data)
{
    counted_cgroup *counted = data;
    for (guint i = 0; i < counted->slots->len; i++) {
        tmk_perf_group_close(&g_array_index(counted->slots, slot, i).group);
    }
    g_array_unref(counted->slots);
    g_free(counted);
}

/* The kernel's errors for that are those for an event that it lacks, so a dummy tells them apart.
 */
static bool refuses_the_cgroup(const perf_state *state, int cpu)
{
    const tmk_perf_kernel *kernel = &state->kernel;
    struct perf_event_attr dummy = {
        .size = sizeof dummy, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    int fd = kernel->calls->open(kernel->data, &dummy, cpu, -1);
    if (fd >= 0) {
        kernel->calls->close(kernel->data, fd);
    }
    return fd == -EBADF || fd == -ENOENT || fd == -EINVAL;
}

static GError *diagnose(const perf_state *state, const tmk_perf_plan *plan, int cpu, int number)
{
    if (tmk_perf_pmu_is_per_socket(&state->kernel, plan->pmu)) {
        return g_error_new(TMK_ERROR, TMK_NOT_FOUND,
                           "its PMU counts for a whole socket, not for a cgroup; the source perf "
                           "has it");
    }
    if (refuses_the_cgroup(state, cpu)) {
        return g_error_new(TMK_ERROR, TMK_FAILED_PRECONDITION,
                           "the kernel does not count by this cgroup; it needs CONFIG_CGROUP_PERF, "
                           "and the perf_event controller on cgroup v2");
    }
    return tmk_perf_diagnose(&state->kernel, state->events, plan, (tmk_perf_target){.cpu = cpu},
                             number);
}

static void open_plan(perf_state *state, counted_cgroup *counted, const tmk_perf_plan *plan)
{
    g_autofree char *cpus = plan->pmu != NULL ? tmk_perf_pmu_cpus(&state->kernel, plan->pmu) : NULL;
    for (int cpu = -1; (cpu = tmk_cpu_set_next(&state->cpus, cpu + 1)) >= 0;) {
        if (!tmk_perf_cpus_include(cpus, (unsigned)cpu)) {
            continue;
        }
        slot one = {0};
        tmk_perf_group_open(&one.group, &state->kernel, plan, (tmk_perf_target){.cpu = cpu});
        for (size_t i = 0; i < plan->member_count; i++) {
            GError **problem = &state->problems[plan->members[i].event];
            if (one.group.fds[i] < 0 && *problem == NULL) {
                *problem = diagnose(state, plan, cpu, -one.group.fds[i]);
            }
        }
        if (one.group.open_count > 0) {
            counted->files += one.group.open_count;
            g_array_append_val(counted->slots, one);
        }
    }
}

/* NULL if the cgroup has gone. */
static counted_cgroup *start_counting(perf_state *state, const tmk_cgroup *cgroup)
{
    state->folder = tmk_cgroup_open(state->tree, cgroup);
    if (state->folder < 0) {
        return NULL;
    }
    counted_cgroup *counted = g_new0(counted_cgroup, 1);
    counted->inode = cgroup->inodes[TMK_CGROUP_V2];
    counted->baseline = ++state->baselines;
    counted->slots = g_array_new(FALSE, FALSE, sizeof(slot));
    for (size_t i = 0; i < state->events->plan_count; i++) {
        if (!state->events->plans[i].core || state->implausible == NULL) {
            open_plan(state, counted, &state->events->plans[i]);
        }
    }
    close(state->folder);
    g_ptr_array_add(state->counted, counted);
    return counted;
}

static bool has_room(const perf_state *state)
{
    size_t files = state->events->event_count * tmk_cpu_set_count(&state->cpus);
    for (guint i = 0; i < state->counted->len; i++) {
        files += ((const counted_cgroup *)state->counted->pdata[i])->files;
    }
    return state->counted->len < MAX_COUNTED && files <= state->max_files;
}

static counted_cgroup *find_counted(const perf_state *state, const tmk_cgroup *cgroup)
{
    for (guint i = 0; i < state->counted->len; i++) {
        counted_cgroup *counted = state->counted->pdata[i];
        if (counted->inode == cgroup->inodes[TMK_CGROUP_V2]) {
            return counted;
        }
    }
    return NULL;
}

/* A cgroup's events are enabled only while it runs, so here a clock that has stopped means no
 * increase, and not a CPU that has gone. */
static void advance(perf_state *state, counted_cgroup *counted, slot *one)
{
    tmk_perf_reading now;
    if (!tmk_perf_group_read(&one->group, &now)) {
        counted->broken = true;
    } else if (tmk_perf_scaler_add(&one->scaler, &now, one->group.plan->member_count) ==
               TMK_PERF_RESUMED) {
        counted->baseline = ++state->baselines;
    }
}

static void fill_tile(perf_state *state, counted_cgroup *counted, tmk_tile *tile)
{
    uint64_t totals[TMK_PERF_MAX_EVENTS] = {0};
    bool starved[TMK_PERF_MAX_EVENTS] = {0};
    for (guint i = 0; i < counted->slots->len; i++) {
        slot *one = &g_array_index(counted->slots, slot, i);
        advance(state, counted, one);
        const tmk_perf_plan *plan = one->group.plan;
        for (size_t k = 0; k < plan->member_count; k++) {
            totals[plan->members[k].event] += one->scaler.totals[k];
            starved[plan->members[k].event] |= one->scaler.starved;
        }
    }
    tmk_tile_identify(tile, counted->baseline);
    for (size_t i = 0; i < state->events->event_count && !counted->broken; i++) {
        double scale = state->events->events[i].scale;
        if (starved[i]) {
            state->starved = state->events->events[i].name;
        } else if (state->problems[i] == NULL && scale == 1) {
            tmk_tile_set(tile, i, totals[i]);
        } else if (state->problems[i] == NULL) {
            tmk_tile_set_real(tile, i, (double)totals[i] * scale);
        }
    }
}

static bool follow_cpus(const tmk_source_context *context, perf_state *state, GError **error)
{
    tmk_cpu_set cpus;
    if (!tmk_host_online_cpus(context->host, &cpus, error)) {
        return false;
    }
    tmk_source_perf_choose_cpus(context, &cpus);
    if (memcmp(&cpus, &state->cpus, sizeof cpus) != 0) {
        state->cpus = cpus;
        g_ptr_array_set_size(state->counted, 0);
    }
    return tmk_source_perf_check_cpus(&cpus, error);
}

static void forget_the_gone(perf_state *state)
{
    for (guint i = state->counted->len; i-- > 0;) {
        const counted_cgroup *counted = state->counted->pdata[i];
        if (counted->seen_in != state->readings || counted->broken) {
            g_ptr_array_remove_index(state->counted, i);
        }
    }
}

static void forget_problems(perf_state *state)
{
    for (size_t i = 0; i < state->events->event_count; i++) {
        const GError *missing = state->events->events[i].missing;
        g_clear_error(&state->problems[i]);
        state->problems[i] = missing != NULL ? g_error_copy(missing) : NULL;
    }
    for (size_t i = 0; state->implausible != NULL && i < state->events->plan_count; i++) {
        const tmk_perf_plan *plan = &state->events->plans[i];
        for (size_t k = 0; plan->core && k < plan->member_count; k++) {
            GError **problem = &state->problems[plan->members[k].event];
            *problem = *problem != NULL ? *problem : g_error_copy(state->implausible);
        }
    }
}

static void explain(const perf_state *state, tmk_reading *reading, size_t refused)
{
    g_autofree char *problems = tmk_perf_describe_problems(state->events, state->problems);
    if (problems != NULL) {
        tmk_reading_partial(reading, "%s", problems);
    }
    if (state->starved != NULL) {
        tmk_reading_partial(reading, "%s: " TMK_PERF_STARVED_REASON, state->starved);
    }
    if (refused > 0) {
        tmk_reading_partial(reading,
                            "%zu cgroups are left out: at most %d are counted, with at most half "
                            "of the limit on open files; include fewer, or raise LimitNOFILE=",
                            refused, MAX_COUNTED);
    } else if (state->counted->len == 0) {
        tmk_reading_partial(reading,
                            "no cgroup of v2 matches; give --include its path as /proc/PID/cgroup "
                            "has it, such as cgroup_perf=/system.slice/db.service");
    }
}

static bool read_source(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    perf_state *state = context->state;
    if (!follow_cpus(context, state, error)) {
        return false;
    }
    if (state->counted->len == 0) {
        forget_problems(state);
    }
    state->readings++;
    state->starved = NULL;
    tmk_cgroup_tree_walk(state->tree, context->now_ns);
    const GPtrArray *cgroups = tmk_cgroup_tree_list(state->tree);
    size_t refused = 0;
    for (guint i = 0; i < cgroups->len; i++) {
        const tmk_cgroup *cgroup = cgroups->pdata[i];
        if (cgroup->inodes[TMK_CGROUP_V2] == 0 || tmk_reading_excludes(reading, cgroup->path)) {
            continue;
        }
        counted_cgroup *counted = find_counted(state, cgroup);
        if (counted == NULL && !has_room(state)) {
            refused++;
        } else if (counted != NULL || (counted = start_counting(state, cgroup)) != NULL) {
            counted->seen_in = state->readings;
            fill_tile(state, counted,
                      tmk_reading_tile(reading, cgroup->path, strlen(cgroup->path)));
        }
    }
    explain(state, reading, refused);
    forget_the_gone(state);
    return true;
}

static void close_source(tmk_source_context *context)
{
    perf_state *state = context->state;
    g_ptr_array_unref(state->counted);
    for (size_t i = 0; i < context->field_count; i++) {
        g_clear_error(&state->problems[i]);
    }
    g_free((void *)state->problems);
    g_clear_error(&state->implausible);
    g_free(state->fields);
    g_clear_pointer(&state->events, tmk_perf_events_free);
    g_clear_pointer(&state->tree, tmk_cgroup_tree_close);
    g_free(state);
}

bool tmk_source_cgroup_perf_open(tmk_source_context *context, const tmk_perf_calls *calls,
                                 void *data, GError **error)
{
    if (context->settings->include == NULL || context->settings->include[0] == NULL) {
        return tmk_fail(error, TMK_FAILED_PRECONDITION,
                        "no cgroup is chosen; name some, as in --include "
                        "cgroup_perf=/system.slice/db.service");
    }
    perf_state *state = context->state = g_new0(perf_state, 1);
    state->calls = tmk_perf_system_calls;
    state->calls.open = open_in_cgroup;
    state->kernel =
        (tmk_perf_kernel){g_intern_string(tmk_host_root(context->host)),
                          calls != NULL ? calls : &state->calls, calls != NULL ? data : state};
    state->counted = g_ptr_array_new_with_free_func(free_counted);
    state->events = tmk_source_perf_events(&state->kernel, context->settings, error);
    state->tree = state->events != NULL ? tmk_cgroup_tree_open(context->host, 0, error) : NULL;
    if (state->tree == NULL) {
        close_source(context);
        return false;
    }
    tmk_perf_self_test(&state->kernel, state->events, &state->implausible);
    state->max_files = state->kernel.calls->raise_file_limit(state->kernel.data, SIZE_MAX) / 2;
    context->field_count = state->events->event_count;
    context->fields = state->fields = g_new0(tmk_field, context->field_count);
    state->problems = g_new0(GError *, context->field_count);
    for (size_t i = 0; i < context->field_count; i++) {
        const tmk_perf_event *event = &state->events->events[i];
        state->fields[i].stream = (tmk_stream){.name = event->name,
                                               .help = event->help,
                                               .unit = event->unit,
                                               .kind = TMK_CUMULATIVE,
                                               .real = event->scale != 1};
    }
    return true;
}

static bool open_source(tmk_source_context *context, GError **error)
{
    return tmk_source_cgroup_perf_open(context, NULL, NULL, error);
}

const tmk_source tmk_source_cgroup_perf = {
    .name = "cgroup_perf",
    .help = "Hardware and software events of chosen cgroups",
    .tile_title = "cgroup",
    .may_hang = true,
    .on_request = true,
    .open = open_source,
    .read = read_source,
    .close = close_source,
};
