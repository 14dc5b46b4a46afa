/* OOM kills as events. proc/vmstat counts them for anyone; the kernel's log names the victims. */
#include "agent/sources/fields.h"
#include "agent/sources/oom_log.h"
#include "agent/sources/scan.h"
#include "base/clock.h"
#include "base/log.h"
#include "schema/id.h"
#include "schema/timeline.h"

#include <inttypes.h>
#include <stdlib.h>

static const tmk_field fields[] = {
    TMK_TOTAL("oom_kill", "kills", "", "Processes killed for memory; each is an event too"),
};

typedef struct {
    tmk_oom_log *log; /* NULL if it cannot be read, for `log_error`. */
    GError *log_error;
    char *boot_id;
    uint64_t first_sequence; /* Lines before it are not this run's to report. */
    uint64_t id_base, event_count;
    int64_t read_ns;   /* Of the last reading, or 0. */
    uint64_t reported; /* The count of kills that events account for. */
    uint64_t counted;  /* The kernel's, at the last reading. */
} oom_state;

static void add_event(tmk_source_context *context, int64_t ts, int pid, const char *args)
{
    oom_state *state = context->state;
    tmk_event_record event = {.id = tmk_id(state->id_base, state->event_count++),
                              .ts = ts,
                              .pid = pid,
                              .tid = pid,
                              .class_name = tmk_timeline_intern(context->events, "host"),
                              .name = tmk_timeline_intern(context->events, "oom_kill"),
                              .args = tmk_timeline_intern(context->events, args)};
    tmk_timeline_add(context->events, TMK_EVENTS, &event);
}

/* The log's clock drifts, so a line is placed between the reading that missed it and now. */
static void add_victim(const tmk_oom_kill *kill, void *data)
{
    tmk_source_context *context = data;
    oom_state *state = context->state;
    if (kill->sequence >= state->first_sequence) {
        int64_t boot_ns = tmk_clock_boot_ns();
        int64_t suspended_ns = boot_ns - g_get_monotonic_time() * TMK_US;
        int64_t ts = MAX(MIN(kill->log_ns + suspended_ns, boot_ns), state->read_ns);
        if (!kill->repeats) {
            add_event(context, ts, kill->pid, kill->args);
        }
        state->reported++;
    }
}

/* The bookmark holds a boot's id and the next line of its log, so that the next run can report the
 * kills between the two, the agent's own perhaps among them. Without one the past is left alone. */
static char *bookmark_path(const tmk_source_context *context)
{
    const char *folder = context->settings->state_path;
    return folder != NULL ? g_build_filename(folder, "oom-seen", NULL) : NULL;
}

static uint64_t load_bookmark(const tmk_source_context *context, const char *boot_id)
{
    g_autofree char *path = bookmark_path(context);
    g_autofree char *text = NULL;
    if (path == NULL || !g_file_get_contents(path, &text, NULL, NULL) || !strchr(text, ' ')) {
        return UINT64_MAX;
    }
    return g_str_has_prefix(text, boot_id) ? strtoull(strchr(text, ' '), NULL, 10) : 0;
}

static void save_bookmark(const tmk_source_context *context, uint64_t sequence)
{
    const oom_state *state = context->state;
    g_autofree char *path = bookmark_path(context);
    g_autofree char *text = g_strdup_printf("%s %" PRIu64 "\n", state->boot_id, sequence);
    g_autoptr(GError) error = NULL;
    /* Unsynced: after a power cut there is a new log anyway. */
    if (path != NULL &&
        !g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644, &error)) {
        tmk_log_warn("cannot note which OOM kills were reported: %s", error->message);
    }
}

static void read_log(tmk_source_context *context)
{
    oom_state *state = context->state;
    uint64_t reported = state->reported;
    uint64_t next_sequence = tmk_oom_log_read(state->log, add_victim, context);
    if (state->read_ns == 0 || state->reported != reported) {
        state->first_sequence = next_sequence;
        save_bookmark(context, next_sequence);
    }
}

static bool read_count(tmk_host *host, uint64_t *count, GError **error)
{
    const char *text = tmk_host_read(host, "proc/vmstat", error);
    if (text == NULL) {
        return false;
    }
    for (; *text != '\0'; text = tmk_scan_next_line(text)) {
        if (tmk_word_is(tmk_scan_word(&text), fields[0].key) && tmk_scan_number(&text, count)) {
            return true;
        }
    }
    return tmk_fail(error, TMK_UNIMPLEMENTED, "the kernel does not count OOM kills before 4.13");
}

static bool read_oom(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    oom_state *state = context->state;
    uint64_t count = 0;
    if (!read_count(context->host, &count, error)) {
        return false;
    }
    tmk_tile_set(tmk_reading_tile(reading, "", 0), 0, count);
    if (state->log != NULL) {
        read_log(context);
    } else {
        tmk_reading_partial(reading, "kills are seen, but not their victims: %s",
                            state->log_error->message);
    }
    /* The kernel counts a kill before it logs it, so the log gets until the next reading. */
    uint64_t due = state->log != NULL ? state->counted : count;
    if (state->read_ns == 0) {
        state->reported = count;
    } else if (due > state->reported) {
        g_autofree char *args = g_strdup_printf("{\"count\":%" PRIu64 "}", due - state->reported);
        add_event(context, state->log != NULL ? state->read_ns : context->now_ns, 0, args);
        state->reported = due;
    }
    state->counted = count;
    state->read_ns = context->now_ns;
    return true;
}

static bool open_oom(tmk_source_context *context, G_GNUC_UNUSED GError **error)
{
    oom_state *state = context->state = g_new0(oom_state, 1);
    g_autofree char *origin = g_uuid_string_random();
    char *boot_id = tmk_host_read_once(context->host, "proc/sys/kernel/random/boot_id", NULL);
    state->boot_id = boot_id != NULL ? boot_id : g_strdup("unknown");
    state->id_base = tmk_id_base(origin, strlen(origin));
    state->first_sequence = load_bookmark(context, state->boot_id);
    state->log = tmk_oom_log_open(context->host, &state->log_error);
    context->events = tmk_timeline_new();
    return true;
}

static void close_oom(tmk_source_context *context)
{
    oom_state *state = context->state;
    g_clear_pointer(&context->events, tmk_timeline_free);
    g_clear_pointer(&state->log, tmk_oom_log_close);
    g_clear_error(&state->log_error);
    g_free(state->boot_id);
    g_free(state);
}

const tmk_source tmk_source_oom = {
    .name = "oom",
    .help = "Processes killed for memory, as events",
    .fields = fields,
    .field_count = G_N_ELEMENTS(fields),
    .may_hang = true,
    .open = open_oom,
    .read = read_oom,
    .close = close_oom,
};
