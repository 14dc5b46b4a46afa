#include "agent/sources/sampler.h"

#include "agent/sources/reading.h"
#include "base/clock.h"

#define FIRST_BACK_OFF_NS (250 * TMK_MS)
#define MAX_BACK_OFF_NS TMK_MINUTE

struct tmk_sampler {
    const tmk_source *source;
    tmk_source_settings settings;
    tmk_source_context context;
    tmk_reading *reading; /* NULL until the source is open. */
    int64_t retry_at_ns;
    int64_t back_off_ns;
    tmk_source_status status;
    char *raw_reason; /* Before it was made valid UTF-8. */
};

const char *tmk_source_state_name(tmk_source_state state)
{
    static const char *const names[] = {
        [TMK_SOURCE_OK] = "ok",
        [TMK_SOURCE_PARTIAL] = "partial",
        [TMK_SOURCE_UNAVAILABLE] = "unavailable",
        [TMK_SOURCE_FAILING] = "failing",
        [TMK_SOURCE_STUCK] = "stuck",
        [TMK_SOURCE_OFF] = "off",
    };
    return names[state];
}

static tmk_source_settings copy_settings(const tmk_source_settings *settings)
{
    tmk_source_settings copy = *settings;
    copy.events = (const char *const *)g_strdupv((char **)settings->events);
    copy.include = (const char *const *)g_strdupv((char **)settings->include);
    copy.exclude = (const char *const *)g_strdupv((char **)settings->exclude);
    copy.cpus = g_memdup2(settings->cpus, sizeof *settings->cpus);
    return copy;
}

static void clear_settings(tmk_source_settings *settings)
{
    g_strfreev((char **)settings->events);
    g_strfreev((char **)settings->include);
    g_strfreev((char **)settings->exclude);
    g_free((void *)settings->cpus);
}

tmk_sampler *tmk_sampler_new(const tmk_source *source, tmk_host *host,
                             const tmk_source_settings *settings)
{
    tmk_sampler *sampler = g_new0(tmk_sampler, 1);
    sampler->source = source;
    if (settings != NULL) {
        sampler->settings = copy_settings(settings);
    }
    sampler->context =
        (tmk_source_context){.source = source, .host = host, .settings = &sampler->settings};
    sampler->retry_at_ns = INT64_MIN;
    sampler->status = (tmk_source_status){.state = TMK_SOURCE_OFF, .reason = g_strdup("")};
    return sampler;
}

void tmk_sampler_move(tmk_sampler *sampler, tmk_host *host)
{
    sampler->context.host = host;
}

static void close_source(tmk_sampler *sampler)
{
    g_clear_pointer(&sampler->reading, tmk_reading_free);
    if (sampler->source->close != NULL) {
        sampler->source->close(&sampler->context);
    }
}

void tmk_sampler_free(tmk_sampler *sampler)
{
    if (sampler == NULL) {
        return;
    }
    if (sampler->reading != NULL) {
        close_source(sampler);
    }
    clear_settings(&sampler->settings);
    g_free((void *)sampler->status.reason);
    g_free(sampler->raw_reason);
    g_free(sampler);
}

static bool open_source(tmk_sampler *sampler, GError **error)
{
    const tmk_source *source = sampler->source;
    tmk_source_context *context = &sampler->context;
    context->state = NULL;
    context->help = source->help;
    context->tile_title = source->tile_title;
    context->fields = source->fields;
    context->field_count = source->field_count;
    if (source->open != NULL && !source->open(context, error)) {
        return false;
    }
    sampler->reading = tmk_reading_new(source, context, error);
    if (sampler->reading == NULL) {
        close_source(sampler);
        return false;
    }
    return true;
}

static bool read_source(tmk_sampler *sampler, GError **error)
{
    if (sampler->reading == NULL && !open_source(sampler, error)) {
        return false;
    }
    tmk_reading_begin(sampler->reading);
    bool was_read = sampler->source->read(&sampler->context, sampler->reading, error);
    if (!was_read && sampler->source->reopens) {
        close_source(sampler);
    }
    return was_read;
}

static void set_status(tmk_sampler *sampler, const tmk_source_status *latest)
{
    tmk_source_status *status = &sampler->status;
    status->refused_series = latest->refused_series;
    if (status->state != latest->state || g_strcmp0(sampler->raw_reason, latest->reason) != 0) {
        g_free(sampler->raw_reason);
        g_free((void *)status->reason);
        sampler->raw_reason = g_strdup(latest->reason);
        status->reason = g_utf8_make_valid(latest->reason, -1);
        status->state = latest->state;
        status->changes++;
    }
}

static tmk_source_state state_after(const GError *error)
{
    switch (tmk_error_code(error)) {
    case TMK_NOT_FOUND:
    case TMK_PERMISSION_DENIED:
    case TMK_UNIMPLEMENTED:
    case TMK_FAILED_PRECONDITION:
    case TMK_INVALID_ARGUMENT:
        return TMK_SOURCE_UNAVAILABLE;
    default:
        return TMK_SOURCE_FAILING;
    }
}

/* The first retry is in the very next round, so that one bad read costs one frame. */
static void note_failure(tmk_sampler *sampler, const GError *error)
{
    tmk_source_context *context = &sampler->context;
    sampler->retry_at_ns = context->now_ns + MAX(sampler->back_off_ns, context->rest_ns);
    sampler->back_off_ns = CLAMP(2 * sampler->back_off_ns, FIRST_BACK_OFF_NS, MAX_BACK_OFF_NS);
    tmk_source_state state = context->absent ? TMK_SOURCE_OFF : state_after(error);
    set_status(sampler, &(tmk_source_status){.state = state, .reason = error->message});
    context->rest_ns = 0;
    context->absent = false;
}

tmk_frame *tmk_sampler_read(tmk_sampler *sampler, int64_t now_ns)
{
    if (now_ns < sampler->retry_at_ns) {
        return NULL;
    }
    g_autoptr(GError) error = NULL;
    sampler->context.now_ns = now_ns;
    tmk_host_set_round(sampler->context.host, now_ns);
    bool was_read = read_source(sampler, &error);
    tmk_host_set_round(sampler->context.host, 0);
    if (!was_read) {
        note_failure(sampler, error);
        return NULL;
    }
    sampler->back_off_ns = 0;
    tmk_source_status status;
    tmk_frame *frame = tmk_reading_finish(sampler->reading, &status);
    set_status(sampler, &status);
    return frame;
}

tmk_timeline *tmk_sampler_events(const tmk_sampler *sampler)
{
    tmk_timeline *events = sampler->context.events;
    return events != NULL && tmk_timeline_records(events) > 0 ? events : NULL;
}

const tmk_source_status *tmk_sampler_status(const tmk_sampler *sampler)
{
    return &sampler->status;
}
