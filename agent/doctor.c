/* --doctor: what works on this host, what does not, why, and the mend. */
#include "agent/apps/drainer.h"
#include "agent/apps/listener.h"
#include "agent/collector_choice.h"
#include "agent/listing.h"
#include "agent/modes.h"
#include "agent/probe.h"
#include "agent/sources/perf.h"
#include "agent/state.h"
#include "agent/timeline/process_watcher.h"
#include "base/clock.h"
#include "base/log.h"
#include "rpc/client.h"
#include "telemark/v1/ingest.pb-c.h"

#define COLLECTOR_TIMEOUT_NS (3 * TMK_SECOND)

static const tmk_listing_column columns[] = {
    {.name = "check"}, {.name = "state"}, {.name = "detail"}};

static void add_row(tmk_listing *listing, const char *check, tmk_source_state state,
                    const char *detail)
{
    tmk_listing_add(listing, (const char *[]){check, tmk_source_state_name(state), detail});
}

static size_t count_tiles_with(const tmk_frame *frame, size_t stream)
{
    size_t count = 0;
    for (size_t tile = 0; tile < frame->layout->tile_count; tile++) {
        count += frame->present[tmk_frame_index(frame, tile, stream)];
    }
    return count;
}

static void check_source(tmk_listing *listing, tmk_probe_result result)
{
    size_t series = 0;
    for (size_t i = 0; result.frame != NULL && i < result.frame->layout->space->stream_count; i++) {
        series += count_tiles_with(result.frame, i);
    }
    const char *help = result.frame != NULL ? result.frame->layout->space->help : "";
    g_autofree char *summary =
        g_strdup_printf("%s: %zu series", *help != '\0' ? help : result.source->help, series);
    add_row(listing, result.source->name, result.state,
            result.state == TMK_SOURCE_OK ? summary : result.reason);
}

static size_t count_cpus_with(const tmk_frame *frame, const char *event)
{
    for (size_t i = 0; frame != NULL && i < frame->layout->space->stream_count; i++) {
        if (g_str_equal(frame->layout->space->streams[i].name, event)) {
            return count_tiles_with(frame, i);
        }
    }
    return 0;
}

/* `frame` is NULL if no event is counted. */
static void check_events(tmk_listing *listing, const char *root,
                         const tmk_source_settings *settings, const tmk_frame *frame)
{
    tmk_perf_kernel kernel = {.root = root, .calls = &tmk_perf_system_calls};
    g_autoptr(tmk_perf_events) events = tmk_source_perf_events(&kernel, settings, NULL);
    for (size_t i = 0; events != NULL && i < events->event_count; i++) {
        g_autofree char *name = g_strconcat(TMK_PERF_SOURCE ".", events->events[i].name, NULL);
        size_t cpus = count_cpus_with(frame, events->events[i].name);
        g_autofree char *detail =
            cpus > 0
                ? g_strdup_printf("counted on %zu of %zu CPUs", cpus, frame->layout->tile_count)
                : g_strdup("not counted; the row '" TMK_PERF_SOURCE "' says why");
        add_row(listing, name, cpus > 0 ? TMK_SOURCE_OK : TMK_SOURCE_UNAVAILABLE, detail);
    }
}

static void check_processes(tmk_listing *listing, const tmk_plan *plan)
{
    if (!plan->processes) {
        add_row(listing, TMK_PROCESS_SOURCE, TMK_SOURCE_OFF, TMK_NOT_CHOSEN_REASON);
        return;
    }
    g_autofree char *reason = NULL;
    tmk_source_state state = tmk_process_watcher_check(plan->root, &reason);
    add_row(listing, TMK_PROCESS_SOURCE, state, state == TMK_SOURCE_OK ? TMK_PROCESS_HELP : reason);
}

static void check_schedule(tmk_listing *listing, const tmk_plan *plan)
{
    g_autofree char *reason = NULL;
    tmk_source_state state = tmk_sched_recorder_check(plan->root, plan->sched, &reason);
    add_row(listing, TMK_SCHED_SOURCE, state, *reason == '\0' ? TMK_SCHED_HELP : reason);
}

static void check_applications(tmk_listing *listing, const tmk_options *options,
                               const tmk_plan *plan)
{
    if (!plan->applications) {
        add_row(listing, TMK_SDK_SOURCE, TMK_SOURCE_OFF, TMK_NOT_CHOSEN_REASON);
        return;
    }
    g_autofree char *path = tmk_listener_path(tmk_options_text(options, "socket"));
    g_autofree char *detail = g_strconcat(TMK_SDK_HELP ", through ", path, NULL);
    g_autoptr(GError) error = NULL;
    bool usable = tmk_listener_check(path, &error);
    add_row(listing, TMK_SDK_SOURCE, usable ? TMK_SOURCE_OK : TMK_SOURCE_UNAVAILABLE,
            usable ? detail : error->message);
}

/* A folder that is in use most likely belongs to the very agent that is being asked about. */
static void check_state(tmk_listing *listing, const tmk_options *options)
{
    g_autofree char *path = tmk_state_path(options);
    g_autoptr(GError) error = NULL;
    tmk_state_check(path, &error);
    bool in_use = tmk_error_code(error) == TMK_ALREADY_EXISTS;
    g_autofree char *detail =
        g_strconcat(path, in_use ? " is in use by a running agent" : " can be written", NULL);
    bool usable = error == NULL || in_use;
    add_row(listing, "state", usable ? TMK_SOURCE_OK : TMK_SOURCE_UNAVAILABLE,
            usable ? detail : error->message);
}

/* An empty Publish takes the same way as a real one, and stores nothing. */
static void check_collector(tmk_listing *listing, const tmk_options *options)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_rpc_client) client = tmk_connect_to_own_collector(options, &error);
    if (client != NULL) {
        Telemark__V1__PublishRequest request = TELEMARK__V1__PUBLISH_REQUEST__INIT;
        tmk_message_free(
            tmk_rpc_unary(client, &telemark__v1__ingest__descriptor, "Publish", &request.base,
                          &(tmk_rpc_options){.timeout_ns = COLLECTOR_TIMEOUT_NS}, &error));
    }
    g_autofree char *detail =
        error == NULL ? g_strconcat(tmk_rpc_client_url(client), " answers", NULL)
                      : g_strconcat(error->message, "; meanwhile an agent spools its data", NULL);
    add_row(listing, "collector", error == NULL ? TMK_SOURCE_OK : TMK_SOURCE_UNAVAILABLE, detail);
}

int tmk_agent_doctor(const tmk_options *options, const tmk_plan *plan)
{
    tmk_probe *probe = tmk_probe_run(plan);
    g_auto(tmk_listing) listing = tmk_listing_new(columns, G_N_ELEMENTS(columns));
    for (size_t i = 0; i < plan->source_count; i++) {
        tmk_probe_result result = tmk_probe_result_of(probe, i);
        check_source(&listing, result);
        if (plan->sources[i].enabled && g_str_equal(result.source->name, TMK_PERF_SOURCE)) {
            check_events(&listing, plan->root, &plan->sources[i].settings, result.frame);
        }
    }
    check_processes(&listing, plan);
    check_schedule(&listing, plan);
    check_applications(&listing, options, plan);
    check_state(&listing, options);
    check_collector(&listing, options);
    g_autoptr(GError) error = NULL;
    bool printed = tmk_listing_print(&listing, tmk_options_int(options, "format"), &error);
    return tmk_probe_finish(probe, printed ? TMK_EXIT_OK : tmk_log_failure(error));
}
