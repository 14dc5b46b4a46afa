#include "perf/counters.h"

#include "perf/diagnose.h"
#include "perf/scaler.h"
#include "perf/self_test.h"

#include <string.h>

/* One plan on one CPU. */
typedef struct {
    tmk_perf_group group;
    tmk_perf_scaler scaler;
} counter_slot;

typedef struct {
    unsigned number;
    uint64_t baseline;
    counter_slot **slots; /* By plan. NULL where it is not for this CPU. */
} counted_cpu;

struct tmk_perf_counters {
    const tmk_perf_kernel *kernel;
    const tmk_perf_events *events;
    GError *implausible;    /* From the self-test. */
    GPtrArray *cpus;        /* Of counted_cpu, by number, with NULL for those not placed. */
    GError **left_out;      /* By plan: why it was not opened everywhere, if it was not tried. */
    size_t files;           /* Descriptors held. */
    uint64_t last_baseline; /* Over all CPUs, so one that returns never has an old one. */
    tmk_perf_value *values; /* By event, as is the next. */
    GError **problems;
    bool problems_stale;
};

static counted_cpu *cpu_at(const tmk_perf_counters *counters, size_t number)
{
    return number < counters->cpus->len ? counters->cpus->pdata[number] : NULL;
}

static counter_slot *slot_at(const tmk_perf_counters *counters, size_t number, size_t plan)
{
    const counted_cpu *cpu = cpu_at(counters, number);
    return cpu != NULL ? cpu->slots[plan] : NULL;
}

static void close_slot(tmk_perf_counters *counters, counted_cpu *cpu, size_t plan)
{
    counter_slot *slot = g_steal_pointer(&cpu->slots[plan]);
    if (slot != NULL) {
        counters->files -= slot->group.open_count;
        tmk_perf_group_close(&slot->group);
        g_free(slot);
    }
}

static void open_slot(tmk_perf_counters *counters, counted_cpu *cpu, size_t plan)
{
    close_slot(counters, cpu, plan);
    counter_slot *slot = g_new0(counter_slot, 1);
    tmk_perf_group_open(&slot->group, counters->kernel, &counters->events->plans[plan],
                        (tmk_perf_target){.cpu = (int)cpu->number});
    cpu->slots[plan] = slot;
    counters->files += slot->group.open_count;
    counters->problems_stale = true;
    if (slot->group.open_count > 0) {
        cpu->baseline = ++counters->last_baseline;
    }
}

static void remove_cpu(tmk_perf_counters *counters, counted_cpu *cpu)
{
    for (size_t plan = 0; plan < counters->events->plan_count; plan++) {
        close_slot(counters, cpu, plan);
    }
    counters->cpus->pdata[cpu->number] = NULL;
    g_free((void *)cpu->slots);
    g_free(cpu);
}

static void choose_cpus(tmk_perf_counters *counters, const unsigned *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (numbers[i] >= counters->cpus->len) {
            g_ptr_array_set_size(counters->cpus, (int)numbers[i] + 1);
        }
    }
    g_autofree bool *chosen = g_new0(bool, counters->cpus->len + 1);
    for (size_t i = 0; i < count; i++) {
        chosen[numbers[i]] = true;
    }
    for (unsigned number = 0; number < counters->cpus->len; number++) {
        counted_cpu *cpu = cpu_at(counters, number);
        if (cpu != NULL && !chosen[number]) {
            remove_cpu(counters, cpu);
        } else if (cpu == NULL && chosen[number]) {
            cpu = g_new0(counted_cpu, 1);
            cpu->number = number;
            cpu->slots = g_new0(counter_slot *, counters->events->plan_count);
            counters->cpus->pdata[number] = cpu;
        }
    }
}

static bool make_room(tmk_perf_counters *counters, size_t files, GError **error)
{
    const tmk_perf_kernel *kernel = counters->kernel;
    size_t wanted = counters->files + files + TMK_PERF_RESERVED_FILES;
    size_t limit = kernel->calls->raise_file_limit(kernel->data, wanted);
    if (counters->files + files > limit - MIN(limit / 2, TMK_PERF_RESERVED_FILES)) {
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "an event takes a descriptor on each CPU, and the limit of %zu open files "
                        "has too few left (EMFILE); raise `ulimit -Hn` or LimitNOFILE=, or list "
                        "fewer events",
                        limit);
    }
    return true;
}

/* An uncore PMU is read on one CPU of each socket. A socket is lost if that CPU is not placed. */
static void check_uncore_cpus(const tmk_perf_counters *counters, const char *cpus, GError **error)
{
    enum {
        MAX_CPUS = 8192
    };
    for (unsigned number = 0; number < MAX_CPUS; number++) {
        if (cpu_at(counters, number) == NULL && tmk_perf_cpus_include(cpus, number)) {
            g_set_error(error, TMK_ERROR, TMK_FAILED_PRECONDITION,
                        "its PMU is read on CPU %u, which is left alone; allow that CPU", number);
            return;
        }
    }
}

/* A plan is opened on all its CPUs or on none: a sum over some would pass for the host's. */
static void place_plan(tmk_perf_counters *counters, size_t index, GError **error)
{
    const tmk_perf_plan *plan = &counters->events->plans[index];
    if (plan->core && counters->implausible != NULL) {
        g_propagate_error(error, g_error_copy(counters->implausible));
        return;
    }
    g_autofree char *cpus =
        plan->pmu != NULL ? tmk_perf_pmu_cpus(counters->kernel, plan->pmu) : NULL;
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    for (unsigned number = 0; number < counters->cpus->len; number++) {
        counted_cpu *cpu = cpu_at(counters, number);
        const counter_slot *slot = slot_at(counters, number, index);
        if (cpu != NULL && !tmk_perf_cpus_include(cpus, number)) {
            close_slot(counters, cpu, index);
        } else if (cpu != NULL && (slot == NULL || slot->group.open_count == 0)) {
            g_ptr_array_add(pending, cpu);
        }
    }
    if (pending->len > 0 && !make_room(counters, pending->len * plan->member_count, error)) {
        return;
    }
    for (size_t i = 0; i < pending->len; i++) {
        open_slot(counters, pending->pdata[i], index);
    }
    if (cpus != NULL && !plan->core) {
        check_uncore_cpus(counters, cpus, error);
    }
}

void tmk_perf_counters_place(tmk_perf_counters *counters, const unsigned *cpus, size_t cpu_count)
{
    choose_cpus(counters, cpus, cpu_count);
    for (size_t plan = 0; plan < counters->events->plan_count; plan++) {
        g_clear_error(&counters->left_out[plan]);
        place_plan(counters, plan, &counters->left_out[plan]);
    }
    counters->problems_stale = true;
}

static tmk_perf_progress advance(counter_slot *slot)
{
    tmk_perf_reading reading;
    if (!tmk_perf_group_read(&slot->group, &reading)) {
        return TMK_PERF_DEAD;
    }
    return tmk_perf_scaler_add(&slot->scaler, &reading, slot->group.plan->member_count);
}

/* Several PMUs of one kind, such as memory controllers, add up to one value, or to none. */
static void add_values(tmk_perf_value *values, const counter_slot *slot, bool counted)
{
    const tmk_perf_plan *plan = slot->group.plan;
    for (size_t i = 0; i < plan->member_count; i++) {
        tmk_perf_value *value = &values[plan->members[i].event];
        if (slot->group.fds[i] < 0) {
            continue;
        }
        if (!value->open) {
            *value = (tmk_perf_value){.open = true, .counted = true, .coverage = 1};
        }
        value->counted = value->counted && counted;
        value->total += slot->scaler.totals[i];
        value->coverage = MIN(value->coverage, slot->scaler.coverage);
    }
}

static void read_slot(tmk_perf_counters *counters, counted_cpu *cpu, size_t plan)
{
    bool was_starved = cpu->slots[plan]->scaler.starved;
    tmk_perf_progress progress = advance(cpu->slots[plan]);
    if (progress == TMK_PERF_DEAD) { /* The CPU went and came back between two readings. */
        open_slot(counters, cpu, plan);
        progress = advance(cpu->slots[plan]);
    }
    if (progress == TMK_PERF_RESUMED) {
        cpu->baseline = ++counters->last_baseline;
    }
    const counter_slot *slot = cpu->slots[plan];
    counters->problems_stale |= slot->scaler.starved != was_starved;
    add_values(counters->values, slot,
               progress == TMK_PERF_COUNTED || progress == TMK_PERF_RESUMED);
}

tmk_perf_cpu_reading tmk_perf_counters_read(tmk_perf_counters *counters, unsigned cpu)
{
    counted_cpu *counted = cpu_at(counters, cpu);
    g_assert(counted != NULL);
    tmk_perf_cpu_reading reading = {.values = counters->values};
    memset(counters->values, 0, counters->events->event_count * sizeof *counters->values);
    for (size_t i = 0; i < counters->events->plan_count; i++) {
        if (counted->slots[i] != NULL && counted->slots[i]->group.open_count > 0) {
            const tmk_perf_plan *plan = &counters->events->plans[i];
            reading.core_pmu = plan->core ? plan->pmu : reading.core_pmu;
            read_slot(counters, counted, i);
        }
    }
    reading.baseline = counted->baseline;
    return reading;
}

bool tmk_perf_counters_is_open(const tmk_perf_counters *counters, size_t event)
{
    for (size_t index = 0; index < counters->events->plan_count; index++) {
        const tmk_perf_plan *plan = &counters->events->plans[index];
        for (size_t i = 0; i < plan->member_count; i++) {
            for (size_t cpu = 0; plan->members[i].event == event && cpu < counters->cpus->len;
                 cpu++) {
                const counter_slot *slot = slot_at(counters, cpu, index);
                if (slot != NULL && slot->group.fds[i] >= 0) {
                    return true;
                }
            }
        }
    }
    return false;
}

static GError *find_problem(const tmk_perf_counters *counters, size_t index, size_t member)
{
    if (counters->left_out[index] != NULL) {
        return g_error_copy(counters->left_out[index]);
    }
    for (size_t cpu = 0; cpu < counters->cpus->len; cpu++) {
        const counter_slot *slot = slot_at(counters, cpu, index);
        if (slot != NULL && slot->group.fds[member] < 0) {
            const tmk_perf_plan *plan = slot->group.plan;
            GError *problem =
                tmk_perf_diagnose(counters->kernel, counters->events, plan,
                                  (tmk_perf_target){.cpu = (int)cpu}, -slot->group.fds[member]);
            if (tmk_perf_counters_is_open(counters, plan->members[member].event)) {
                g_prefix_error(&problem, "on some CPUs, such as %zu, ", cpu);
            }
            return problem;
        }
        if (slot != NULL && slot->scaler.starved) {
            return g_error_new(TMK_ERROR, TMK_UNAVAILABLE, TMK_PERF_STARVED_REASON);
        }
    }
    return NULL;
}

GError *const *tmk_perf_counters_problems(tmk_perf_counters *counters)
{
    const tmk_perf_events *events = counters->events;
    if (!counters->problems_stale) {
        return counters->problems;
    }
    for (size_t i = 0; i < events->event_count; i++) {
        g_clear_error(&counters->problems[i]);
        if (events->events[i].missing != NULL) {
            counters->problems[i] = g_error_copy(events->events[i].missing);
        }
    }
    for (size_t index = 0; index < events->plan_count; index++) {
        for (size_t i = 0; i < events->plans[index].member_count; i++) {
            GError **problem = &counters->problems[events->plans[index].members[i].event];
            if (*problem == NULL) {
                *problem = find_problem(counters, index, i);
            }
        }
    }
    counters->problems_stale = false;
    return counters->problems;
}

tmk_perf_counters *tmk_perf_counters_new(const tmk_perf_kernel *kernel,
                                         const tmk_perf_events *events)
{
    tmk_perf_counters *counters = g_new(tmk_perf_counters, 1);
    *counters = (tmk_perf_counters){.kernel = kernel,
                                    .events = events,
                                    .cpus = g_ptr_array_new(),
                                    .left_out = g_new0(GError *, events->plan_count),
                                    .values = g_new0(tmk_perf_value, events->event_count),
                                    .problems = g_new0(GError *, events->event_count),
                                    .problems_stale = true};
    tmk_perf_self_test(kernel, events, &counters->implausible);
    return counters;
}

static void free_errors(GError **errors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        g_clear_error(&errors[i]);
    }
    g_free((void *)errors);
}

void tmk_perf_counters_free(tmk_perf_counters *counters)
{
    choose_cpus(counters, NULL, 0);
    g_ptr_array_unref(counters->cpus);
    free_errors(counters->left_out, counters->events->plan_count);
    free_errors(counters->problems, counters->events->event_count);
    g_clear_error(&counters->implausible);
    g_free(counters->values);
    g_free(counters);
}
