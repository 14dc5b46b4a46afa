#include "agent/uplink/alarms.h"

#include "base/clock.h"
#include "base/log.h"

/* After so long without an answer the host saves by itself. */
#define PATIENCE_NS (700 * TMK_MS)
#define RETRY_PATIENCE_NS (5 * TMK_SECOND)

enum {
    MAX_THREADS = TMK_MAX_TRIGGER_RULES,
    MAX_UNTOLD = 256
};

struct tmk_alarms {
    tmk_rpc_client *client;
    tmk_batcher *batcher;
    tmk_alarm_saver save;
    void *data;
    GThreadPool *threads;
    int64_t tended_ns;

    GMutex lock;
    tmk_alarm_settings settings; /* It owns the label. */
    GQueue untold;               /* Of notice, oldest first. */
    GHashTable *suppressed;      /* From rule to the count that is yet to be told. */
    bool telling;
};

/* It owns its texts. */
typedef struct {
    char *rule;
    Telemark__V1__Firing firing; /* With no cause, there is only the count. */
    Telemark__V1__CaptureResult saved;
    uint32_t suppressed;
    tmk_window window;
} notice;

static void free_notice(void *data)
{
    notice *one = data;
    g_free(one->rule);
    g_free(one->firing.detail);
    g_free(one->firing.label);
    g_free(one->saved.sched_problem);
    g_free(one);
}

/* With the lock held. */
static void count(tmk_alarms *alarms, const char *rule, uint32_t more)
{
    uint64_t sum = (uint64_t)GPOINTER_TO_UINT(g_hash_table_lookup(alarms->suppressed, rule)) + more;
    if (sum > 0 && (sum > more || g_hash_table_size(alarms->suppressed) < MAX_UNTOLD)) {
        g_hash_table_insert(alarms->suppressed, g_strdup(rule),
                            GUINT_TO_POINTER((guint)MIN(sum, UINT32_MAX)));
    }
}

/* False if it is worth another try. Sets *must_save if no order will make this host save. */
static bool tell(tmk_alarms *alarms, notice *one, int64_t timeout_ns, bool *must_save)
{
    Telemark__V1__TriggerRequest request = TELEMARK__V1__TRIGGER_REQUEST__INIT;
    request.host = tmk_batcher_origin(alarms->batcher)->host;
    request.rule = one->rule;
    request.suppressed = one->suppressed;
    request.firing = one->firing.cause != 0 ? &one->firing : NULL;
    g_autoptr(GError) error = NULL;
    Telemark__V1__TriggerResponse *response =
        tmk_rpc_unary(alarms->client, &telemark__v1__ingest__descriptor, "Trigger", &request.base,
                      &(tmk_rpc_options){.timeout_ns = timeout_ns}, &error);
    *must_save = response == NULL || (response->capture_id != 0 && !response->ordered);
    if (response == NULL) {
        tmk_log_debug("cannot tell the collector of a trigger: %s", error->message);
        return tmk_error_code(error) == TMK_UNIMPLEMENTED ||
               tmk_error_code(error) == TMK_INVALID_ARGUMENT;
    }
    if (response->capture_id != 0) {
        tmk_log_info("the trigger '%s' started capture %" G_GINT64_FORMAT ": %s", one->rule,
                     response->capture_id, one->firing.detail);
    } else if (request.firing != NULL) {
        tmk_log_info("the trigger '%s' was suppressed: %s", one->rule, response->suppression);
    }
    tmk_message_free(response);
    return true;
}

static void save_alone(tmk_alarms *alarms, notice *one)
{
    g_autoptr(GError) error = NULL;
    if (!alarms->save(alarms->data, one->window, &one->saved, &error)) {
        tmk_log_info("the trigger '%s' saved nothing on this host: %s", one->rule, error->message);
        return;
    }
    one->firing.saved = &one->saved;
    tmk_log_info("the trigger '%s' saved this host's seconds without the collector's order: %s",
                 one->rule, one->firing.detail);
}

/* With the lock held. */
static void give_up(tmk_alarms *alarms, notice *one)
{
    count(alarms, one->rule, one->firing.cause != 0 ? 1 : one->suppressed);
    free_notice(one);
}

static void sound(tmk_alarms *alarms, notice *one)
{
    bool must_save;
    bool told = tell(alarms, one, PATIENCE_NS, &must_save);
    if (must_save) {
        save_alone(alarms, one);
    }
    if (told) {
        free_notice(one);
        return;
    }
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&alarms->lock);
    g_queue_push_tail(&alarms->untold, one);
    if (alarms->untold.length > MAX_UNTOLD) {
        give_up(alarms, g_queue_pop_head(&alarms->untold));
    }
}

static gboolean queue_count(void *rule, void *suppressed, void *queue)
{
    notice *one = g_new(notice, 1);
    *one = (notice){.rule = g_strdup(rule), .suppressed = GPOINTER_TO_UINT(suppressed)};
    g_queue_push_tail(queue, one);
    return TRUE;
}

static void tell_untold(tmk_alarms *alarms)
{
    g_mutex_lock(&alarms->lock);
    GQueue news = alarms->untold;
    g_queue_init(&alarms->untold);
    g_hash_table_foreach_remove(alarms->suppressed, queue_count, &news);
    g_mutex_unlock(&alarms->lock);
    bool must_save;
    while (news.length > 0 && tell(alarms, news.head->data, RETRY_PATIENCE_NS, &must_save)) {
        free_notice(g_queue_pop_head(&news));
    }
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&alarms->lock);
    for (notice *one; (one = g_queue_pop_tail(&news)) != NULL;) {
        if (one->firing.cause != 0) {
            g_queue_push_head(&alarms->untold, one);
        } else {
            give_up(alarms, one);
        }
    }
    alarms->telling = false;
}

/* `job` is a notice, or the alarms themselves. */
static void work(void *job, void *alarms)
{
    if (job == alarms) {
        tell_untold(alarms);
    } else {
        sound(alarms, job);
    }
}

tmk_alarms *tmk_alarms_new(tmk_rpc_client *client, tmk_batcher *batcher, tmk_alarm_saver save,
                           void *data)
{
    tmk_alarms *alarms = g_new(tmk_alarms, 1);
    *alarms =
        (tmk_alarms){.client = client,
                     .batcher = batcher,
                     .save = save,
                     .data = data,
                     .suppressed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_mutex_init(&alarms->lock);
    alarms->threads = g_thread_pool_new(work, alarms, MAX_THREADS, false, NULL);
    return alarms;
}

void tmk_alarms_configure(tmk_alarms *alarms, const tmk_alarm_settings *settings)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&alarms->lock);
    g_free((char *)alarms->settings.label);
    alarms->settings = *settings;
    alarms->settings.label = g_utf8_make_valid(settings->label, -1);
}

void tmk_alarms_raise(const tmk_firing *firing, void *data)
{
    tmk_alarms *alarms = data;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&alarms->lock);
    if (firing->suppressed || g_thread_pool_unprocessed(alarms->threads) >= MAX_THREADS) {
        count(alarms, firing->rule, 1);
        return;
    }
    const tmk_alarm_settings *settings = &alarms->settings;
    notice *one = g_new(notice, 1);
    *one = (notice){.rule = g_strdup(firing->rule),
                    .firing = TELEMARK__V1__FIRING__INIT,
                    .saved = TELEMARK__V1__CAPTURE_RESULT__INIT,
                    .window = {firing->ts - settings->before_ns, firing->ts + settings->after_ns}};
    one->saved.sched_problem = NULL;
    one->firing.cause = firing->cause;
    one->firing.detail = g_strdup(firing->detail);
    one->firing.fired_wall = firing->ts + tmk_batcher_collector_offset(alarms->batcher);
    one->firing.before_ns = settings->before_ns;
    one->firing.after_ns = settings->after_ns;
    one->firing.label = g_strdup(settings->label);
    one->firing.pause_ns = settings->pause_ns;
    g_thread_pool_push(alarms->threads, one, NULL);
}

void tmk_alarms_tend(tmk_alarms *alarms)
{
    int64_t now_ns = tmk_clock_boot_ns();
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&alarms->lock);
    if (!alarms->telling && now_ns - alarms->tended_ns >= TMK_SECOND / 2 &&
        alarms->untold.length + g_hash_table_size(alarms->suppressed) > 0) {
        alarms->telling = true;
        alarms->tended_ns = now_ns;
        g_thread_pool_push(alarms->threads, alarms, NULL);
    }
}

void tmk_alarms_free(tmk_alarms *alarms)
{
    g_thread_pool_free(alarms->threads, false, true);
    g_queue_clear_full(&alarms->untold, free_notice);
    g_hash_table_unref(alarms->suppressed);
    g_free((char *)alarms->settings.label);
    g_mutex_clear(&alarms->lock);
    g_free(alarms);
}
