/* Events of perf_event, on each CPU: docs/hardware-counters.md. */
#include "agent/sources/perf.h"

#include "base/clock.h"
#include "perf/counters.h"
#include "perf/diagnose.h"

#include <string.h>

#define RETRY_NS (30 * TMK_SECOND)

typedef struct {
    tmk_perf_kernel kernel;
    tmk_perf_events *events;
    tmk_perf_counters *counters;
    tmk_cpu_set online;
    tmk_cpu_set placed;
    int64_t placed_ns;
    /* Each stored event has two fields, its total and its coverage. Each kind of core follows. */
    GArray *fields;
    GArray *stored;   /* The indexes of those events. */
    GPtrArray *cores; /* Of tmk_perf_pmu. Empty unless the CPU is hybrid. */
    GPtrArray *names; /* That the fields borrow. */
} perf_state;

static void free_state(perf_state *state)
{
    g_clear_pointer(&state->counters, tmk_perf_counters_free);
    g_clear_pointer(&state->events, tmk_perf_events_free);
    g_array_unref(state->fields);
    g_array_unref(state->stored);
    g_ptr_array_unref(state->cores);
    g_ptr_array_unref(state->names);
    g_free(state);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(perf_state, free_state)

void tmk_source_perf_choose_cpus(const tmk_source_context *context, tmk_cpu_set *cpus)
{
    if (context->settings->cpus != NULL) {
        tmk_cpu_set_intersect(cpus, context->settings->cpus);
    } else {
        tmk_cpu_set isolated;
        tmk_host_isolated_cpus(context->host, &isolated);
        tmk_cpu_set_subtract(cpus, &isolated);
    }
}

bool tmk_source_perf_check_cpus(const tmk_cpu_set *cpus, GError **error)
{
    return tmk_cpu_set_next(cpus, 0) >= 0 ||
           tmk_fail(error, TMK_FAILED_PRECONDITION,
                    "every online CPU is isolated or outside --perf-cpus; name one there");
}

/* Follows the CPUs as they go and come, and now and then tries again what failed. */
static bool place(tmk_source_context *context, perf_state *state, GError **error)
{
    tmk_cpu_set online;
    if (!tmk_host_online_cpus(context->host, &online, error)) {
        return false;
    }
    if (memcmp(&online, &state->online, sizeof online) == 0 &&
        context->now_ns - state->placed_ns < RETRY_NS) {
        return true;
    }
    state->online = state->placed = online;
    state->placed_ns = context->now_ns;
    tmk_source_perf_choose_cpus(context, &state->placed);
    g_autoptr(GArray) cpus = g_array_new(FALSE, FALSE, sizeof(unsigned));
    for (int cpu = -1; (cpu = tmk_cpu_set_next(&state->placed, cpu + 1)) >= 0;) {
        g_array_append_val(cpus, cpu);
    }
    tmk_perf_counters_place(state->counters, (void *)cpus->data, cpus->len);
    return true;
}

/* Takes the stream's name. */
static void add_field(perf_state *state, char *name, tmk_stream stream)
{
    g_ptr_array_add(state->names, name);
    tmk_field field = {.stream = stream};
    field.stream.name = name;
    g_array_append_val(state->fields, field);
}

static void add_event_fields(perf_state *state, size_t index)
{
    const tmk_perf_event *event = &state->events->events[index];
    g_array_append_val(state->stored, index);
    add_field(state, g_strdup(event->name),
              (tmk_stream){.help = event->help,
                           .unit = event->unit,
                           .kind = TMK_CUMULATIVE,
                           .real = event->scale != 1});
    add_field(state, g_strconcat(event->name, ".coverage", NULL),
              (tmk_stream){.help = "The part of the interval for which the event was counted",
                           .unit = "ratio",
                           .kind = TMK_GAUGE,
                           .real = true});
}

static void add_core_fields(perf_state *state)
{
    const GPtrArray *pmus = state->events->pmus;
    for (size_t i = 0; tmk_perf_pmus_count_cores(pmus) > 1 && i < pmus->len; i++) {
        tmk_perf_pmu *pmu = pmus->pdata[i];
        if (pmu->core) {
            g_ptr_array_add(state->cores, pmu);
            add_field(state, g_strconcat("core.", pmu->name, NULL),
                      (tmk_stream){.help = "1 on the CPUs of this kind", .kind = TMK_GAUGE});
        }
    }
}

/* An event that this host can never count gets no stream. Fails if none is counted now. */
static bool choose_fields(perf_state *state, GError **error)
{
    GError *const *problems = tmk_perf_counters_problems(state->counters);
    tmk_code code = TMK_NOT_FOUND;
    bool any_open = false;
    for (size_t i = 0; i < state->events->event_count; i++) {
        bool open = tmk_perf_counters_is_open(state->counters, i);
        any_open = any_open || open;
        if (open || tmk_error_code(problems[i]) != TMK_NOT_FOUND) {
            add_event_fields(state, i);
            code = problems[i] != NULL ? tmk_error_code(problems[i]) : code;
        }
    }
    add_core_fields(state);
    if (!any_open) {
        g_autofree char *text = tmk_perf_describe_problems(state->events, problems);
        return tmk_fail(error, (int)code, "%s",
                        text != NULL ? text : "no chosen CPU has these events; see --perf-cpus");
    }
    return true;
}

tmk_perf_events *tmk_source_perf_events(const tmk_perf_kernel *kernel,
                                        const tmk_source_settings *settings, GError **error)
{
    g_autofree char *list = settings->events != NULL ? g_strjoinv(",", (char **)settings->events)
                                                     : g_strdup(TMK_PERF_DEFAULT_EVENTS);
    return tmk_perf_events_parse(kernel, list, error);
}

bool tmk_source_perf_open(tmk_source_context *context, const tmk_perf_calls *calls, void *data,
                          GError **error)
{
    g_autoptr(perf_state) state = g_new0(perf_state, 1);
    state->kernel = (tmk_perf_kernel){g_intern_string(tmk_host_root(context->host)), calls, data};
    state->fields = g_array_new(FALSE, FALSE, sizeof(tmk_field));
    state->stored = g_array_new(FALSE, FALSE, sizeof(size_t));
    state->cores = g_ptr_array_new();
    state->names = g_ptr_array_new_with_free_func(g_free);

    state->events = tmk_source_perf_events(&state->kernel, context->settings, error);
    if (state->events == NULL) {
        return false;
    }
    state->counters = tmk_perf_counters_new(&state->kernel, state->events);
    if (!place(context, state, error) || !tmk_source_perf_check_cpus(&state->placed, error) ||
        !choose_fields(state, error)) {
        return false;
    }
    context->fields = (void *)state->fields->data;
    context->field_count = state->fields->len;
    context->state = g_steal_pointer(&state);
    return true;
}

static bool open_source(tmk_source_context *context, GError **error)
{
    return tmk_source_perf_open(context, &tmk_perf_system_calls, NULL, error);
}

static void read_cpu(perf_state *state, unsigned cpu, tmk_tile *tile)
{
    tmk_perf_cpu_reading reading = tmk_perf_counters_read(state->counters, cpu);
    tmk_tile_identify(tile, reading.baseline);
    size_t field = 0;
    for (size_t i = 0; i < state->stored->len; i++, field += 2) {
        size_t event = g_array_index(state->stored, size_t, i);
        const tmk_perf_value *value = &reading.values[event];
        double scale = state->events->events[event].scale;
        if (value->counted && scale == 1) {
            tmk_tile_set(tile, field, value->total);
        } else if (value->counted) {
            tmk_tile_set_real(tile, field, (double)value->total * scale);
        }
        if (value->open) {
            tmk_tile_set_real(tile, field + 1, value->coverage);
        }
    }
    for (size_t i = 0; i < state->cores->len; i++, field++) {
        if (state->cores->pdata[i] == reading.core_pmu) {
            tmk_tile_set(tile, field, 1);
        }
    }
}

static bool read_source(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    perf_state *state = context->state;
    if (!place(context, state, error) || !tmk_source_perf_check_cpus(&state->placed, error)) {
        return false;
    }
    for (int cpu = -1; (cpu = tmk_cpu_set_next(&state->placed, cpu + 1)) >= 0;) {
        tmk_tile *tile = tmk_reading_numbered_tile(reading, (unsigned)cpu);
        if (tile != NULL) {
            read_cpu(state, (unsigned)cpu, tile);
        }
    }
    g_autofree char *problems =
        tmk_perf_describe_problems(state->events, tmk_perf_counters_problems(state->counters));
    if (problems != NULL) {
        tmk_reading_partial(reading, "%s", problems);
    }
    return true;
}

static void close_source(tmk_source_context *context)
{
    free_state(context->state);
}

const tmk_source tmk_source_perf = {
    .name = "perf",
    .help = "Hardware and software events, as perf counts them",
    .tile_title = "CPU",
    .open = open_source,
    .read = read_source,
    .close = close_source,
};
