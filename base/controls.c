#include "base/controls.h"

#include "base/log.h"
#include "base/options_private.h"

#include <signal.h>

typedef struct {
    const tmk_live_part *part;
    void *data;
} live_part;

/* Unlike g_source_set_ready_time, setting it does not wake the loop for nothing. */
typedef struct {
    GSource base;
    int64_t due_us;
} alarm_source;

struct tmk_controls {
    GHookList debug_hooks;
    alarm_source *timer;
    bool debugging;
    int changed; /* Atomic. Ends a wait. */
    GMutex lock; /* Held for a whole change, and guards what follows. */
    bool stopping;
    tmk_change_observer observer;
    void *observer_data;
    GArray *parts;           /* live_part */
    tmk_options *current;    /* In force. */
    tmk_options *configured; /* As the flags, the environment and the file last had them. */
};

const tmk_option tmk_control_options[] = {
    {.name = "tuning-path",
     .placeholder = "PATH",
     .help = "Make a named pipe here, and take the name=value lines that are written to it as "
             "changes of options. Empty: none"},
    {.name = "debug-signal",
     .type = TMK_OPTION_SIGNAL,
     .initial = "USR2",
     .check = tmk_check_spare_signal,
     .help = "This signal switches to debug logging and dumps the profile; the next one switches "
             "back"},
    {.name = "log-message-size",
     .type = TMK_OPTION_SIZE,
     .initial = "4KiB",
     .minimum = 64,
     .help = "A longer message is cut"},
    {.name = "log-data-size",
     .type = TMK_OPTION_SIZE,
     .initial = "0",
     .maximum = 1 << 20,
     .help = "While logging at debug, show so much of each message that is sent or received, in "
             "hexadecimal"},
    {0},
};

static bool differs(const tmk_options *one, const tmk_options *other, const char *name)
{
    return !g_str_equal(tmk_options_text(one, name), tmk_options_text(other, name));
}

static bool is_live(const tmk_controls *self, const char *name)
{
    for (guint i = 0; i < self->parts->len; i++) {
        if (g_strv_contains(g_array_index(self->parts, live_part, i).part->names, name)) {
            return true;
        }
    }
    return false;
}

static GArray *find_touched(const tmk_controls *self, const tmk_options *next, bool reloading)
{
    GArray *touched = g_array_new(FALSE, FALSE, sizeof(live_part));
    for (guint i = 0; i < self->parts->len; i++) {
        live_part one = g_array_index(self->parts, live_part, i);
        bool is_touched = reloading && one.part->rereads;
        for (const char *const *name = one.part->names; *name != NULL; name++) {
            is_touched |= differs(self->current, next, *name);
        }
        if (is_touched) {
            g_array_append_val(touched, one);
        }
    }
    return touched;
}

static void undo(const tmk_controls *self, const live_part *parts, guint count)
{
    while (count-- > 0) {
        g_autoptr(GError) error = NULL;
        if (!parts[count].part->apply(parts[count].data, self->current, &error)) {
            tmk_log_error("cannot go back to the old options: %s", error->message);
        }
    }
}

static bool apply(const tmk_controls *self, const tmk_options *next, bool reloading, GError **error)
{
    g_autoptr(GArray) touched = find_touched(self, next, reloading);
    const live_part *parts = (void *)touched->data;
    for (guint i = 0; i < touched->len; i++) {
        if (parts[i].part->check != NULL && !parts[i].part->check(parts[i].data, next, error)) {
            return false;
        }
    }
    for (guint i = 0; i < touched->len; i++) {
        if (!parts[i].part->apply(parts[i].data, next, error)) {
            undo(self, parts, i);
            return false;
        }
    }
    return true;
}

static char *show(const tmk_options *options, const char *name)
{
    return *tmk_options_text(options, name) != '\0' ? tmk_options_get(options, name, NULL)
                                                    : g_strdup("(empty)");
}

static void tell_observer(const tmk_controls *self, const tmk_options *next, const char *name,
                          const char *origin)
{
    g_autofree char *before = tmk_options_get(self->current, name, NULL);
    g_autofree char *after = tmk_options_get(next, name, NULL);
    if (self->observer != NULL) {
        self->observer(self->observer_data,
                       &(tmk_change){next->program->name, origin, name, before, after});
    }
}

/* With the lock held. Puts `next` in force, and gives what that changed. */
static GStrv change(tmk_controls *self, const tmk_options *next, bool reloading, const char *origin,
                    GError **error)
{
    if (!apply(self, next, reloading, error)) {
        return NULL;
    }
    g_autoptr(GStrvBuilder) changes = g_strv_builder_new();
    g_auto(GStrv) names = tmk_options_names(next, false);
    for (char **name = names; *name != NULL; name++) {
        if (differs(self->current, next, *name)) {
            g_autofree char *before = show(self->current, *name);
            g_autofree char *after = show(next, *name);
            g_autofree char *line = g_strdup_printf("%s: %s -> %s", *name, before, after);
            tmk_log_info("%s changed %s", origin, line);
            g_strv_builder_add(changes, line);
            tell_observer(self, next, *name, origin);
        }
    }
    tmk_options_free(self->current);
    self->current = tmk_options_clone(next);
    g_atomic_int_set(&self->changed, true);
    g_main_context_wakeup(NULL);
    return g_strv_builder_end(changes);
}

static bool check_live(const tmk_controls *self, const char *name, GError **error)
{
    return is_live(self, name) ||
           tmk_fail(error, TMK_FAILED_PRECONDITION,
                    "%s cannot change while %s runs; set it in the config file and restart", name,
                    self->current->program->name);
}

static bool check_running(const tmk_controls *self, GError **error)
{
    return !self->stopping ||
           tmk_fail(error, TMK_UNAVAILABLE, "%s is stopping", self->current->program->name);
}

static bool assign(const tmk_controls *self, tmk_options *next, const char *assignment,
                   GError **error)
{
    g_auto(GStrv) halves = g_strsplit(assignment, "=", 2);
    if (g_strv_length(halves) != 2) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "expected name=value, such as log-level=debug");
    }
    g_autofree char *name = tmk_option_fold_name(halves[0]);
    return tmk_options_set(next, name, g_strstrip(halves[1]), error) &&
           check_live(self, name, error);
}

GStrv tmk_controls_tune(tmk_controls *controls, const char *const *assignments, const char *origin,
                        GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&controls->lock);
    if (!check_running(controls, error)) {
        return NULL;
    }
    g_autoptr(tmk_options) next = tmk_options_clone(controls->current);
    for (const char *const *assignment = assignments; *assignment != NULL; assignment++) {
        if (!assign(controls, next, *assignment, error)) {
            return NULL;
        }
    }
    return change(controls, next, false, origin, error);
}

GStrv tmk_controls_reset(tmk_controls *controls, const char *const *names, const char *origin,
                         GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&controls->lock);
    if (!check_running(controls, error)) {
        return NULL;
    }
    g_autoptr(tmk_options) next = tmk_options_clone(controls->current);
    for (guint i = 0; *names == NULL && i < controls->parts->len; i++) {
        const tmk_live_part *part = g_array_index(controls->parts, live_part, i).part;
        for (const char *const *name = part->names; *name != NULL; name++) {
            tmk_options_copy(next, controls->configured, *name);
        }
    }
    for (const char *const *given = names; *given != NULL; given++) {
        g_autofree char *known = tmk_options_get(next, *given, error);
        g_autofree char *name = tmk_option_fold_name(*given);
        if (known == NULL || !check_live(controls, name, error)) {
            return NULL;
        }
        tmk_options_copy(next, controls->configured, name);
    }
    return change(controls, next, false, origin, error);
}

/* Only what has been edited is taken, so that rotating the log does not undo any tuning. */
static bool take_edits(tmk_controls *self, const tmk_options *fresh, GError **error)
{
    g_autoptr(tmk_options) next = tmk_options_clone(self->current);
    g_auto(GStrv) names = tmk_options_names(fresh, false);
    for (char **name = names; *name != NULL; name++) {
        if (is_live(self, *name) && differs(self->configured, fresh, *name)) {
            tmk_options_copy(next, fresh, *name);
        }
    }
    g_auto(GStrv) changes = change(self, next, true, "the reload", error);
    for (char **name = names; changes != NULL && *name != NULL; name++) {
        if (!is_live(self, *name) && differs(self->current, fresh, *name)) {
            tmk_log_warn("the new value of %s needs a restart", *name);
        }
    }
    return changes != NULL;
}

static bool apply_log(void *data G_GNUC_UNUSED, const tmk_options *options, GError **error)
{
    return tmk_log_configure(options, error);
}

static bool apply_sizes(void *data G_GNUC_UNUSED, const tmk_options *options,
                        GError **error G_GNUC_UNUSED)
{
    tmk_log_set_sizes((size_t)tmk_options_int(options, "log-message-size"),
                      (size_t)tmk_options_int(options, "log-data-size"));
    return true;
}

static void add_log_parts(tmk_controls *self)
{
    static const char *const names[] = {"log-level", "log-file", NULL};
    static const char *const sizes[] = {"log-message-size", "log-data-size", NULL};
    static const tmk_live_part log_part = {.names = names, .apply = apply_log};
    static const tmk_live_part sizes_part = {.names = sizes, .apply = apply_sizes};
    tmk_controls_add_part(self, &log_part, NULL);
    tmk_controls_add_part(self, &sizes_part, NULL);
    apply_sizes(NULL, self->current, NULL);
}

static void reload(void *data)
{
    tmk_controls *self = data;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    /* First and apart, so that a log can be rotated while the config file is wrong. */
    g_autoptr(GError) log_error = NULL;
    if (!tmk_log_configure(self->current, &log_error)) {
        tmk_log_warn("%s", log_error->message);
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_options) fresh = tmk_options_reread(self->configured, &error);
    if (fresh == NULL || !take_edits(self, fresh, &error)) {
        g_prefix_error(&error, "not reloaded, so nothing has changed: ");
        tmk_log_failure(error);
        return;
    }
    tmk_options_free(self->configured);
    self->configured = g_steal_pointer(&fresh);
    tmk_log_info("reloaded");
}

static void stop(void *data)
{
    tmk_controls *self = data;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    self->stopping = true;
}

static void debug(void *data)
{
    tmk_controls *self = data;
    self->debugging = !self->debugging;
    tmk_log_set_debugging(true); /* So that either line is seen at any level. */
    tmk_log_info("debug logging is %s", self->debugging ? "on until the next such signal" : "off");
    tmk_log_set_debugging(self->debugging);
    g_hook_list_invoke(&self->debug_hooks, FALSE);
}

static gboolean is_due(GSource *timer, int *timeout_ms)
{
    int64_t left_us = ((alarm_source *)timer)->due_us - g_source_get_time(timer);
    *timeout_ms = (int)CLAMP((left_us - 1) / 1000 + 1, 0, INT_MAX);
    return left_us <= 0;
}

static gboolean has_come(GSource *timer)
{
    return is_due(timer, &(int){0});
}

static gboolean ring(GSource *timer, GSourceFunc callback G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    ((alarm_source *)timer)->due_us = INT64_MAX;
    return G_SOURCE_CONTINUE;
}

tmk_controls *tmk_controls_new(const tmk_options *options, GError **error)
{
    static GSourceFuncs timer_functions = {.prepare = is_due, .check = has_come, .dispatch = ring};
    g_autoptr(tmk_controls) self = g_new0(tmk_controls, 1);
    g_mutex_init(&self->lock);
    g_hook_list_init(&self->debug_hooks, sizeof(GHook));
    self->timer = (alarm_source *)g_source_new(&timer_functions, sizeof *self->timer);
    self->timer->due_us = INT64_MAX;
    g_source_attach(&self->timer->base, NULL);
    self->parts = g_array_new(FALSE, FALSE, sizeof(live_part));
    self->current = tmk_options_clone(options);
    self->configured = tmk_options_clone(options);
    add_log_parts(self);
    int debug_signal = (int)tmk_options_int(options, "debug-signal");
    bool ready = tmk_signals_open(error) &&
                 tmk_signals_claim(SIGTERM, "stopping", stop, self, error) &&
                 tmk_signals_claim(SIGINT, "stopping", stop, self, error) &&
                 tmk_signals_claim(SIGHUP, "reloading", reload, self, error) &&
                 tmk_signals_claim(debug_signal, "--debug-signal", debug, self, error);
    return ready ? g_steal_pointer(&self) : NULL;
}

void tmk_controls_free(tmk_controls *controls)
{
    tmk_signals_close();
    g_source_destroy(&controls->timer->base);
    g_source_unref(&controls->timer->base);
    g_hook_list_clear(&controls->debug_hooks);
    g_array_unref(controls->parts);
    tmk_options_free(controls->current);
    tmk_options_free(controls->configured);
    g_mutex_clear(&controls->lock);
    g_free(controls);
}

bool tmk_controls_wait(tmk_controls *controls, int64_t timeout_ns)
{
    controls->timer->due_us =
        timeout_ns < 0 ? INT64_MAX : g_get_monotonic_time() + timeout_ns / 1000 + 1;
    while (!g_main_context_iteration(NULL, TRUE) &&
           !g_atomic_int_compare_and_exchange(&controls->changed, true, false)) {
    }
    return !controls->stopping; /* Only this thread writes it. */
}

void tmk_controls_on_debug(tmk_controls *controls, tmk_hook hook, void *data)
{
    GHook *entry = g_hook_alloc(&controls->debug_hooks);
    entry->func = (void *)hook;
    entry->data = data;
    g_hook_append(&controls->debug_hooks, entry);
}

void tmk_controls_add_part(tmk_controls *controls, const tmk_live_part *part, void *data)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&controls->lock);
    live_part added = {part, data};
    g_array_append_val(controls->parts, added);
}

tmk_options *tmk_controls_options(tmk_controls *controls)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&controls->lock);
    return tmk_options_clone(controls->current);
}

tmk_options *tmk_controls_configured(tmk_controls *controls)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&controls->lock);
    return tmk_options_clone(controls->configured);
}

void tmk_controls_observe(tmk_controls *controls, tmk_change_observer observer, void *data)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&controls->lock);
    controls->observer = observer;
    controls->observer_data = data;
}
