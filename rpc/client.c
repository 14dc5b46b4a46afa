#include "rpc/client_private.h"

#include "base/clock.h"
#include "rpc/metadata.h"

static void clear_client(void *data)
{
    tmk_rpc_client *client = data;
    tmk_rpc_url_free(client->url);
    g_clear_pointer(&client->tls, tmk_rpc_client_tls_free);
    g_clear_pointer(&client->metadata, g_ptr_array_unref);
    g_hash_table_unref(client->calls_by_id);
    g_free(client->failure);
    g_mutex_clear(&client->lock);
    g_cond_clear(&client->changed);
}

void tmk_rpc_client_unref(void *client)
{
    g_atomic_rc_box_release_full(client, clear_client);
}

bool tmk_rpc_client_explain_locked(const tmk_rpc_client *client, GError **error)
{
    if (client->cancelled) {
        return tmk_fail(error, TMK_CANCELLED, "cancelled");
    }
    return tmk_fail(error, TMK_UNAVAILABLE, "cannot reach %s: %s", client->url->text,
                    client->failure ?: "it has not answered yet");
}

static void on_up(tmk_rpc_link *link, size_t max_request_bytes, void *data)
{
    tmk_rpc_client *client = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    if (link == client->link) {
        client->connected = true;
        client->connected_ns = tmk_clock_boot_ns();
        client->max_request_bytes = max_request_bytes;
        tmk_rpc_stream_review_all_locked(client);
        g_cond_broadcast(&client->changed);
    }
}

/* Only a connection that has lasted resets the pause, so a server that accepts and hangs up is not
 * hammered. The jitter spreads a fleet that lost its server at one instant. */
static void plan_redial_locked(tmk_rpc_client *client)
{
    const tmk_rpc_client_options *options = &client->options;
    if (client->connected && tmk_clock_boot_ns() - client->connected_ns > options->max_redial_ns) {
        client->pause_ns = 0;
    }
    client->pause_ns =
        MIN(MAX(2 * client->pause_ns, options->min_redial_ns), options->max_redial_ns);
    int64_t pause_ns = (int64_t)((double)client->pause_ns * g_random_double_range(0.5, 1));
    tmk_rpc_timer_start(&client->redial, tmk_rpc_time_after(pause_ns));
}

static void drop_link_locked(tmk_rpc_client *client)
{
    client->connected = false;
    g_clear_pointer(&client->link, tmk_rpc_link_close);
    tmk_rpc_stream_review_all_locked(client);
    g_cond_broadcast(&client->changed);
}

static void on_down(tmk_rpc_link *link, const char *cause, void *data)
{
    tmk_rpc_client *client = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    if (link == client->link) {
        g_free(client->failure);
        client->failure = g_strdup(cause);
        plan_redial_locked(client);
        drop_link_locked(client);
    }
}

static void dial(void *data)
{
    tmk_rpc_client *client = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    if (!client->cancelled) {
        client->link = tmk_rpc_link_open(&(tmk_rpc_link_options){
            .url = client->url,
            .tls = client->tls,
            .attempt = client->attempts++,
            .max_message_bytes = client->options.max_message_bytes,
            .patience_ns = client->options.patience_ns,
            .up = on_up,
            .reply = tmk_rpc_stream_on_reply,
            .down = on_down,
            .release = tmk_rpc_client_unref,
            .data = g_atomic_rc_box_acquire(client),
        });
    }
}

static tmk_rpc_client_options with_defaults(const tmk_rpc_client_options *given)
{
    tmk_rpc_client_options options = given != NULL ? *given : (tmk_rpc_client_options){0};
    options.max_message_bytes = options.max_message_bytes ?: TMK_RPC_DEFAULT_MESSAGE_BYTES;
    options.patience_ns = options.patience_ns ?: 10 * TMK_SECOND;
    options.min_redial_ns = options.min_redial_ns ?: 100 * TMK_MS;
    options.max_redial_ns = options.max_redial_ns ?: 5 * TMK_SECOND;
    return options;
}

bool tmk_rpc_client_renew(tmk_rpc_client *client, const tmk_rpc_client_options *options,
                          GError **error)
{
    tmk_rpc_client_tls *tls = NULL;
    if (client->url->scheme == TMK_RPC_TLS &&
        (tls = tmk_rpc_client_tls_new(&options->tls, client->url->host, error)) == NULL) {
        return false;
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    g_clear_pointer(&client->tls, tmk_rpc_client_tls_free);
    client->tls = tls;
    g_clear_pointer(&client->metadata, g_ptr_array_unref);
    tmk_rpc_metadata_add_all(&client->metadata, options->metadata);
    return true;
}

tmk_rpc_client *tmk_rpc_client_new(const char *url, const tmk_rpc_client_options *options,
                                   GError **error)
{
    tmk_rpc_url *parsed = tmk_rpc_url_parse(url, error);
    if (parsed == NULL) {
        return NULL;
    }
    tmk_rpc_client *client = g_atomic_rc_box_new0(tmk_rpc_client);
    client->url = parsed;
    client->options = with_defaults(options);
    client->redial = (tmk_rpc_timer){.owner = client, .fire = dial, .unref = tmk_rpc_client_unref};
    client->calls_by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_mutex_init(&client->lock);
    g_cond_init(&client->changed);
    if (!tmk_rpc_client_renew(client, &client->options, error)) {
        tmk_rpc_client_unref(client);
        return NULL;
    }
    client->options.metadata = NULL;
    client->options.tls = (tmk_rpc_tls_files){0};
    dial(client);
    return client;
}

void tmk_rpc_client_cancel(tmk_rpc_client *client)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    client->cancelled = true;
    tmk_rpc_timer_stop(&client->redial);
    drop_link_locked(client);
}

void tmk_rpc_client_free(tmk_rpc_client *client)
{
    if (client == NULL) {
        return;
    }
    tmk_rpc_client_cancel(client);
    g_mutex_lock(&client->lock);
    while (client->callbacks_owed > 0) {
        g_cond_wait(&client->changed, &client->lock);
    }
    g_mutex_unlock(&client->lock);
    tmk_rpc_client_unref(client);
}

const char *tmk_rpc_client_url(const tmk_rpc_client *client)
{
    return client->url->text;
}

bool tmk_rpc_client_wait(tmk_rpc_client *client, int64_t timeout_ns, GError **error)
{
    int64_t due_ns = tmk_rpc_time_after(timeout_ns);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    while (!client->connected && !client->cancelled &&
           tmk_rpc_wait_until(&client->changed, &client->lock, due_ns)) {
    }
    return client->connected || tmk_rpc_client_explain_locked(client, error);
}

size_t tmk_rpc_client_max_request_bytes(tmk_rpc_client *client)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    return client->max_request_bytes;
}
