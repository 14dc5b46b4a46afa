/* The running agent: it wires the parts together, seals a batch each publish interval, and stops
 * them in order. */
#include "agent/collector_choice.h"
#include "agent/grid.h"
#include "agent/identity.h"
#include "agent/modes.h"
#include "agent/timeline/reboot.h"
#include "agent/tuning.h"
#include "agent/uplink/alarms.h"
#include "agent/uplink/orders.h"
#include "agent/uplink/uplink.h"
#include "base/clock.h"
#include "base/crash.h"
#include "base/log.h"
#include "base/supervisor.h"
#include "base/tuning_pipe.h"
#include "schema/change_event.h"
#include "schema/crash_events.h"
#include "sdk/include/telemark.h"
#include "stats/frames.h"
#include "stats/monitor.h"

#include <unistd.h>

#define FIRST_READING_NS TMK_SECOND
#define GATHER_NS (100 * TMK_MS)
#define FLUSH_TIMEOUT_NS (20 * TMK_SECOND)
#define FLUSH_GATHER_NS (500 * TMK_MS)
#define RECOUNT_CPUS_NS (10 * TMK_SECOND)
#define STOP_UPLINK_NS (2 * TMK_SECOND)

typedef struct {
    tmk_controls *controls;
    tmk_monitor *monitor;
    tmk_stats_frames *stats;
    tmk_rpc_client *client;
    tmk_state *state;
    tmk_identity *identity;
    tmk_batcher *batcher;
    tmk_outbox *outbox;
    tmk_alarms *alarms;
    tmk_triggers *triggers;
    tmk_recorders *recorders;
    tmk_uplink *uplink;
    tmk_orders *orders;
    _Atomic int64_t publish_interval_ns;
    int64_t recount_ns;
} agent;

static void clear_agent(agent *self)
{
    g_clear_pointer(&self->orders, tmk_orders_stop);
    g_clear_pointer(&self->alarms, tmk_alarms_free);
    g_clear_pointer(&self->client, tmk_rpc_client_free);
    g_clear_pointer(&self->uplink, tmk_uplink_free);
    g_clear_pointer(&self->recorders, tmk_recorders_free);
    g_clear_pointer(&self->triggers, tmk_triggers_free);
    g_clear_pointer(&self->outbox, tmk_outbox_close);
    g_clear_pointer(&self->batcher, tmk_batcher_free);
    g_clear_pointer(&self->identity, tmk_identity_free);
    g_clear_pointer(&self->state, tmk_state_close);
    g_clear_pointer(&self->stats, tmk_stats_frames_free);
    g_clear_pointer(&self->monitor, tmk_monitor_free);
    g_clear_pointer(&self->controls, tmk_controls_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(agent, clear_agent)

static void add_own_frame(const tmk_frame *frame, void *batcher)
{
    tmk_batcher_add_frame(batcher, "stats", frame);
}

/* Gives when the next reading is due. */
static int64_t read_own_counters(agent *self, bool last)
{
    int64_t offset_ns = tmk_batcher_collector_offset(self->batcher);
    tmk_stats_frames_read(self->stats, tmk_clock_boot_ns(), offset_ns, last, add_own_frame,
                          self->batcher);
    return tmk_stats_frames_due_ns(self->stats, offset_ns);
}

static void seal(agent *self, int64_t patience_ns)
{
    TMK_SPAN("agent", "seal");
    tmk_recorders_gather(self->recorders, patience_ns);
    tmk_batcher_seal(self->batcher, tmk_clock_boot_ns());
}

static bool flush(void *data, GError **error)
{
    agent *self = data;
    if (!tmk_recorders_flush_programs(self->recorders, FLUSH_TIMEOUT_NS, error)) {
        return false;
    }
    seal(self, FLUSH_GATHER_NS);
    return tmk_uplink_drain(self->uplink, FLUSH_TIMEOUT_NS, error);
}

static bool capture(void *data, const Telemark__V1__Capture *order,
                    Telemark__V1__CaptureResult *result, GError **error)
{
    agent *self = data;
    int64_t offset_ns = tmk_batcher_collector_offset(self->batcher);
    tmk_window window;
    if (__builtin_sub_overflow(order->start_wall, offset_ns, &window.start_ns) ||
        __builtin_sub_overflow(order->end_wall, offset_ns, &window.end_ns)) {
        return tmk_fail(error, TMK_OUT_OF_RANGE, "the window is centuries away; check the clocks");
    }
    return tmk_recorders_capture(self->recorders, window, result, error) && flush(self, error);
}

/* For a trigger that the collector has not heard of. The spool has it from here on. */
static bool save_alone(void *data, tmk_window window, Telemark__V1__CaptureResult *result,
                       GError **error)
{
    agent *self = data;
    if (!tmk_recorders_capture(self->recorders, window, result, error)) {
        return false;
    }
    seal(self, FLUSH_GATHER_NS);
    return true;
}

static bool set_triggers(void *data, const tmk_options *options, GError **error)
{
    agent *self = data;
    GPtrArray *rules = tmk_trigger_rules_parse(tmk_options_text(options, "triggers"), error);
    if (rules == NULL) {
        return false;
    }
    tmk_alarm_settings settings = {.label = tmk_options_text(options, "trigger-label"),
                                   .before_ns = tmk_options_int(options, "trigger-before"),
                                   .after_ns = tmk_options_int(options, "trigger-after"),
                                   .pause_ns = tmk_options_int(options, "trigger-pause")};
    tmk_alarms_configure(self->alarms, &settings);
    tmk_triggers_set(self->triggers, rules, settings.pause_ns, tmk_clock_boot_ns());
    return true;
}

static const char *const trigger_names[] = {"triggers",      "trigger-label", "trigger-before",
                                            "trigger-after", "trigger-pause", NULL};
static const tmk_live_part triggers_part = {.names = trigger_names, .apply = set_triggers};

static Telemark__V1__TuneResult *tune(void *data, const Telemark__V1__Tune *order, GError **error)
{
    agent *self = data;
    return tmk_tuning_obey(self->controls, self->recorders, order, error);
}

static char *crash_record_path(const tmk_options *options)
{
    g_autofree char *state_path = tmk_state_path(options);
    return g_build_filename(state_path, "crash", NULL);
}

/* They are spooled before anything starts that could crash again. */
static void report_crashes(agent *self, const tmk_options *options)
{
    g_autofree char *path = crash_record_path(options);
    g_autoptr(tmk_timeline) block =
        tmk_crash_events_read(path, tmk_batcher_wall_offset(self->batcher));
    if (block != NULL) {
        tmk_batcher_add_timeline(self->batcher, TMK_AGENT_SOURCE, block);
        tmk_batcher_seal(self->batcher, tmk_clock_boot_ns());
        tmk_outbox_collect(self->outbox, tmk_clock_boot_ns());
        unlink(path);
    }
}

static bool set_publish_interval(void *data, const tmk_options *options,
                                 GError **error G_GNUC_UNUSED)
{
    agent *self = data;
    int64_t interval_ns = tmk_options_int(options, "publish-interval");
    tmk_batcher_set_publish_interval(self->batcher, interval_ns);
    self->publish_interval_ns = interval_ns;
    return true;
}

static void mark_change(void *batcher, const tmk_change *change)
{
    g_autoptr(tmk_timeline) block = tmk_change_event_new(change);
    tmk_batcher_add_timeline(batcher, TMK_AGENT_SOURCE, block);
}

static void allow_tuning(agent *self, const tmk_options *options)
{
    static const char *const names[] = {"publish-interval", NULL};
    static const tmk_live_part part = {.names = names, .apply = set_publish_interval};
    set_publish_interval(self, options, NULL);
    tmk_controls_add_part(self->controls, &part, self);
    tmk_controls_add_part(self->controls, &tmk_recorders_part, self->recorders);
    tmk_controls_add_part(self->controls, &triggers_part, self);
    tmk_controls_observe(self->controls, mark_change, self->batcher);
}

static bool start(agent *self, const tmk_options *options, GError **error)
{
    g_autofree char *state_path = tmk_state_path(options);
    self->state = tmk_state_open(state_path, error);
    if (self->state == NULL) {
        return false;
    }
    self->identity = tmk_identity_new(options, self->state);
    const Telemark__V1__Origin *origin = &self->identity->origin;
    self->batcher = tmk_batcher_new(origin, &self->identity->host_info, tmk_clock_wall_offset_ns());
    self->outbox =
        tmk_outbox_open(self->state->spool_path, (size_t)tmk_options_int(options, "spool-size"),
                        self->batcher, tmk_clock_boot_ns(), error);
    if (self->outbox == NULL) {
        return false;
    }
    report_crashes(self, options);
    tmk_reboot_report(state_path, self->identity, self->batcher);
    self->alarms = tmk_alarms_new(self->client, self->batcher, save_alone, self);
    self->triggers = tmk_triggers_new(tmk_alarms_raise, self->alarms);
    self->recorders = tmk_recorders_start(options, self->batcher, self->triggers, error);
    if (self->recorders == NULL) {
        return false;
    }
    set_triggers(self, options,
                 NULL); /* A firing needs the recorders. The option's row checks it. */
    tmk_log_info("publishing host %s to %s; the state is in %s", origin->host,
                 tmk_rpc_client_url(self->client), state_path);
    self->uplink = tmk_uplink_start(self->client, self->batcher, self->outbox);
    seal(self, FIRST_READING_NS);
    allow_tuning(self, options);
    self->orders =
        tmk_orders_start(self->client, origin, (tmk_order_handlers){flush, capture, tune, self});
    return true;
}

static void toggle_pmu(void *data)
{
    agent *self = data;
    g_autoptr(tmk_options) options = tmk_controls_options(self->controls);
    bool taken = g_str_equal(tmk_options_text(options, "pmu"), "take");
    const char *assignments[] = {taken ? "pmu=release" : "pmu=take", NULL};
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) changes =
        tmk_controls_tune(self->controls, assignments, "the release signal", &error);
    if (changes == NULL) {
        tmk_log_warn("the release signal changed nothing: %s", error->message);
    }
}

/* Shows the triggers what programs have recorded. Gives how soon it must be called again. */
static int64_t keep_pace(agent *self)
{
    if (!tmk_triggers_watch_programs(self->triggers)) {
        return TMK_SECOND;
    }
    tmk_recorders_nudge_programs(self->recorders);
    return TMK_TRIGGER_PACE_NS;
}

static void follow_cpus(agent *self, int64_t now_ns)
{
    if (now_ns >= self->recount_ns) {
        self->recount_ns = now_ns + RECOUNT_CPUS_NS;
        tmk_batcher_set_cpus(self->batcher, tmk_identity_count_cpus(self->identity));
    }
}

/* Batches are sealed a little after the grid's instant, when its readings are in. The delay differs
 * from host to host, so that a fleet does not publish all at once. */
static void publish_until_stopped(agent *self)
{
    double share = g_random_double_range(0.1, 1);
    for (int64_t due_ns = 0;;) {
        int64_t interval_ns = self->publish_interval_ns;
        int64_t spread_ns = MIN(interval_ns / 4, 250 * TMK_MS);
        int64_t delay_ns = (int64_t)((double)spread_ns * share);
        int64_t now_ns = tmk_clock_boot_ns();
        tmk_batcher_follow_wall_clock(self->batcher, tmk_clock_wall_offset_ns(), now_ns);
        int64_t offset_ns = tmk_batcher_collector_offset(self->batcher);
        follow_cpus(self, now_ns);
        tmk_recorders_tend(self->recorders);
        tmk_alarms_tend(self->alarms);
        tmk_supervisor_tick();
        if (now_ns >= due_ns || due_ns - now_ns > interval_ns) { /* It may have been shortened. */
            if (due_ns != 0) {
                seal(self, MIN(GATHER_NS, spread_ns));
            }
            due_ns = tmk_grid_next(now_ns, interval_ns, offset_ns - delay_ns);
        }
        int64_t stats_due_ns = read_own_counters(self, false);
        int64_t pace_ns = keep_pace(self);
        int64_t wait_ns = CLAMP(MIN(due_ns, stats_due_ns) - tmk_clock_boot_ns(), 0, pace_ns);
        if (!tmk_controls_wait(self->controls, wait_ns)) {
            return;
        }
    }
}

/* False if a thread is stuck, so that nothing can be freed. */
static bool stop(agent *self)
{
    tmk_supervisor_stopping();
    bool ended = tmk_recorders_stop(self->recorders);
    read_own_counters(self, true);
    tmk_batcher_finish(self->batcher, tmk_clock_boot_ns());
    ended &= tmk_uplink_stop(self->uplink, STOP_UPLINK_NS);
    tmk_monitor_finish(self->monitor);
    tmk_log_info("stopped");
    return ended;
}

int tmk_agent_publish(const tmk_options *options)
{
    g_autoptr(GError) error = NULL;
    g_auto(agent) self = {0};
    self.controls = tmk_controls_new(options, &error);
    if (self.controls == NULL ||
        !tmk_signals_claim((int)tmk_options_int(options, "release-signal"), "--release-signal",
                           toggle_pmu, &self, &error)) {
        return tmk_usage_error(options, "%s", error->message);
    }
    g_autofree char *record = crash_record_path(options);
    if (!tmk_crash_watch(self.controls, tmk_agent_program.name, tmk_options_text(options, "host"),
                         record, &error)) {
        return tmk_log_failure(error);
    }
    self.monitor = tmk_monitor_start(options, self.controls, &error);
    if (self.monitor == NULL) {
        return tmk_usage_error(options, "%s", error->message);
    }
    self.stats = tmk_stats_frames_new("telemark_agent", tmk_options_int(options, "stats-interval"),
                                      tmk_clock_boot_ns());
    self.client = tmk_connect_to_own_collector(options, &error);
    if (self.client == NULL) {
        return tmk_usage_error(options, "%s", error->message);
    }
    tmk_controls_add_part(self.controls, &tmk_credentials_part, self.client);
    if (!start(&self, options, &error)) {
        return tmk_log_failure(error);
    }
    tmk_tuning_pipe *pipe = tmk_tuning_pipe_open(self.controls);
    tmk_supervisor_ready();
    publish_until_stopped(&self);
    g_clear_pointer(&pipe, tmk_tuning_pipe_close);
    if (!stop(&self)) {
        _exit(TMK_EXIT_OK);
    }
    return TMK_EXIT_OK;
}
