#include "stats/monitor.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/values.h"
#include "stats/destination.h"
#include "stats/process.h"
#include "stats/profile.h"
#include "stats/report.h"

#include <unistd.h>

#define MIN_PERIOD_NS (10 * TMK_MS)
#define MAX_PERIOD_NS (24 * TMK_HOUR)

enum {
    GATHER_MS = 250,
    MEMORY_SAMPLE_MS = 1000
};

struct tmk_monitor {
    tmk_controls *controls;
    tmk_destination *stats, *memory; /* Each may be NULL, as may the profile. */
    tmk_profile *profile;
    char *profile_path;
    bool stats_at_exit, warned_of_filter;
    GArray *timers;
};

/* One field is set. */
typedef struct {
    bool exit;
    int64_t period_ns;
    int signal;
} trigger;

static bool parse_trigger(const char *text, trigger *result, GError **error)
{
    g_auto(GStrv) halves = g_strsplit(text, ":", 2);
    const char *kind = g_strstrip(halves[0]);
    const char *value = halves[1];
    *result = (trigger){.exit = value == NULL && g_ascii_strcasecmp(kind, "exit") == 0};
    if (value != NULL && g_ascii_strcasecmp(kind, "timer") == 0) {
        return tmk_parse_duration(value, &result->period_ns, error) &&
               ((result->period_ns >= MIN_PERIOD_NS && result->period_ns <= MAX_PERIOD_NS) ||
                tmk_fail(error, TMK_INVALID_ARGUMENT, "expected a timer from 10ms to 1d"));
    }
    if (value != NULL && g_ascii_strcasecmp(kind, "signal") == 0) {
        return tmk_parse_signal(value, &result->signal, error) &&
               tmk_check_spare_signal(value, error);
    }
    return result->exit ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "expected exit, timer:DURATION or signal:NAME, such as timer:10s,exit");
}

static bool check_triggers(const char *text, GError **error)
{
    g_auto(GStrv) items = tmk_parse_list(text);
    trigger parsed;
    for (char **item = items; *item != NULL; item++) {
        if (!parse_trigger(*item, &parsed, error)) {
            return false;
        }
    }
    return true;
}

static bool check_profile_file(const char *text, GError **error)
{
    g_autofree char *path = tmk_expand_path(text, error);
    return path != NULL &&
           (*path != '\0' || tmk_fail(error, TMK_INVALID_ARGUMENT, "expected a file's name"));
}

static const char *const formats[] = {"full", "agg", "summary", NULL};
static const char *const profile_modes[] = {"accum", "log", NULL};

const tmk_option tmk_monitor_options[] = {
    {.name = "stats-interval",
     .type = TMK_OPTION_DURATION,
     .initial = "10s",
     .minimum = MIN_PERIOD_NS,
     .maximum = MAX_PERIOD_NS,
     .help = "How often the daemon's own counters are read for the store"},
    {.name = "stats-dest",
     .placeholder = "DEST",
     .check = tmk_destination_check,
     .help = "Also report them to stdout, stderr, file:PATH or udp:HOST[:PORT]"},
    {.name = "stats-trigger",
     .type = TMK_OPTION_LIST,
     .initial = "exit",
     .check = check_triggers,
     .help = "When to report them: any of exit, timer:DURATION and signal:NAME"},
    {.name = "stats-filter",
     .type = TMK_OPTION_LIST,
     .initial = "*",
     .placeholder = "GLOB,...",
     .help = "The counters to report, by name or as class.name, such as rss,source.*"},
    {.name = "stats-format",
     .type = TMK_OPTION_ENUM,
     .initial = "full",
     .choices = formats,
     .help = "full is the tree, agg sums the siblings of a class, and summary is one line"},
    {.name = "memtrack-dest",
     .placeholder = "DEST",
     .check = tmk_destination_check,
     .help = "Where to report memory by owner, at exit and on the debug signal; as --stats-dest"},
    {.name = "profile-mode",
     .type = TMK_OPTION_SET,
     .choices = profile_modes,
     .help = "Trace the daemon itself: accum keeps totals for each kind of work, and log the "
             "latest spans"},
    {.name = "profile-file",
     .initial = "telemark_%h_%p.json",
     .placeholder = "FILE",
     .check = check_profile_file,
     .help = "Where the profile goes, at exit and on the debug signal, for `telemark import`; %h "
             "is the host's name and %p the process id"},
    {.name = "profile-log-size",
     .type = TMK_OPTION_SIZE,
     .initial = "4MiB",
     .minimum = 1 << 10,
     .maximum = 256 << 20,
     .help = "Memory for the latest spans, at 32 bytes each"},
    {0},
};

static char *make_heading(const char *format)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y-%m-%dT%H:%M:%S.%fZ");
    return g_strdup_printf("%s %s %s:%d", format, time, g_get_host_name(), getpid());
}

static void report_stats(void *data)
{
    tmk_monitor *self = data;
    g_autoptr(tmk_options) options = tmk_controls_options(self->controls);
    g_autofree char *heading = make_heading("telemark-stats/1");
    g_autoptr(GString) text = g_string_new(heading);
    tmk_stats_refresh();
    bool any = tmk_report_stats(text, tmk_stats_root(),
                                (tmk_stats_format)tmk_options_int(options, "stats-format"),
                                tmk_options_list(options, "stats-filter"));
    if (!any && !self->warned_of_filter) {
        tmk_log_warn("no counter matches --stats-filter %s; * shows their names",
                     tmk_options_text(options, "stats-filter"));
    }
    self->warned_of_filter = !any;
    tmk_destination_send(self->stats, heading, text);
}

static void report_memory_and_profile(void *data)
{
    tmk_monitor *self = data;
    if (self->memory != NULL) {
        g_autofree char *heading = make_heading("telemark-memtrack/1");
        g_autoptr(GString) text = g_string_new(heading);
        tmk_stats_refresh();
        tmk_report_memory(text, tmk_stats_root());
        tmk_destination_send(self->memory, heading, text);
    }
    if (self->profile == NULL) {
        return;
    }
    g_autoptr(GError) error = NULL;
    if (tmk_profile_write(self->profile, self->profile_path, &error)) {
        tmk_log_info("wrote the profile to %s", self->profile_path);
    } else {
        tmk_log_error("%s", error->message);
    }
}

static gboolean on_stats_timer(void *self)
{
    report_stats(self);
    return G_SOURCE_CONTINUE;
}

static gboolean on_memory_timer(void *self G_GNUC_UNUSED)
{
    tmk_stats_refresh();
    return G_SOURCE_CONTINUE;
}

static gboolean on_profile_timer(void *self)
{
    tmk_profile_gather(((tmk_monitor *)self)->profile);
    return G_SOURCE_CONTINUE;
}

static void add_timer(tmk_monitor *self, int64_t period_ms, GSourceFunc function)
{
    guint id = g_timeout_add((guint)period_ms, function, self);
    g_array_append_val(self->timers, id);
}

static bool open_destination(const tmk_options *options, const char *name, tmk_destination **result,
                             GError **error)
{
    const char *text = tmk_options_text(options, name);
    if (*text != '\0' && (*result = tmk_destination_open(text, error)) == NULL) {
        g_prefix_error(error, "--%s: ", name);
        return false;
    }
    return true;
}

static bool arm_triggers(tmk_monitor *self, const tmk_options *options, GError **error)
{
    if (self->stats == NULL) {
        if (!g_str_equal(tmk_options_text(options, "stats-trigger"), "exit")) {
            tmk_log_warn("--stats-trigger does nothing without --stats-dest");
        }
        return true;
    }
    for (const char *const *item = tmk_options_list(options, "stats-trigger"); *item; item++) {
        trigger one;
        if (!parse_trigger(*item, &one, error) ||
            !tmk_signals_claim(one.signal, "--stats-trigger", report_stats, self, error)) {
            return false;
        }
        self->stats_at_exit |= one.exit;
        if (one.period_ns > 0) {
            add_timer(self, one.period_ns / TMK_MS, on_stats_timer);
        }
    }
    return true;
}

/* The first profile is empty. It shows that the file can be written, before a long run needs it. */
static bool start_profile(tmk_monitor *self, const tmk_options *options, GError **error)
{
    unsigned modes = (unsigned)tmk_options_int(options, "profile-mode");
    if (modes == 0) {
        return true;
    }
    self->profile_path = tmk_expand_path(tmk_options_text(options, "profile-file"), NULL);
    self->profile =
        tmk_profile_start(modes, (size_t)tmk_options_int(options, "profile-log-size"), error);
    if (self->profile == NULL) {
        g_prefix_error(error, "--profile-mode: ");
        return false;
    }
    add_timer(self, GATHER_MS, on_profile_timer);
    return access(self->profile_path, W_OK) == 0 ||
           tmk_profile_write(self->profile, self->profile_path, error);
}

/* Each report reads them afresh. */
static bool take_as_is(void *data G_GNUC_UNUSED, const tmk_options *options G_GNUC_UNUSED,
                       GError **error G_GNUC_UNUSED)
{
    return true;
}

tmk_monitor *tmk_monitor_start(const tmk_options *options, tmk_controls *controls, GError **error)
{
    static const char *const live_names[] = {"stats-filter", "stats-format", NULL};
    static const tmk_live_part part = {.names = live_names, .apply = take_as_is};
    g_autoptr(tmk_monitor) self = g_new0(tmk_monitor, 1);
    self->controls = controls;
    self->timers = g_array_new(FALSE, FALSE, sizeof(guint));
    tmk_process_stats_start();
    if (!open_destination(options, "stats-dest", &self->stats, error) ||
        !open_destination(options, "memtrack-dest", &self->memory, error) ||
        !arm_triggers(self, options, error) || !start_profile(self, options, error)) {
        return NULL;
    }
    if (self->memory != NULL) {
        add_timer(self, MEMORY_SAMPLE_MS, on_memory_timer);
    }
    tmk_controls_on_debug(controls, report_memory_and_profile, self);
    tmk_controls_add_part(controls, &part, NULL);
    return g_steal_pointer(&self);
}

void tmk_monitor_finish(tmk_monitor *monitor)
{
    if (monitor->stats_at_exit) {
        report_stats(monitor);
    }
    report_memory_and_profile(monitor);
}

void tmk_monitor_free(tmk_monitor *monitor)
{
    for (guint i = 0; i < monitor->timers->len; i++) {
        g_source_remove(g_array_index(monitor->timers, guint, i));
    }
    g_array_unref(monitor->timers);
    g_clear_pointer(&monitor->profile, tmk_profile_stop);
    g_clear_pointer(&monitor->stats, tmk_destination_close);
    g_clear_pointer(&monitor->memory, tmk_destination_close);
    g_free(monitor->profile_path);
    g_free(monitor);
}
