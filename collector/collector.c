#include "collector/collector.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/values.h"
#include "collector/exposure.h"
#include "collector/forward/forwarders.h"
#include "collector/gate.h"
#include "collector/http/address.h"
#include "collector/services.h"
#include "collector/settings.h"
#include "rpc/server.h"
#include "rpc/spare_threads.h"
#include "schema/change_event.h"
#include "schema/limits.h"

#include <unistd.h>

struct tmk_collector {
    tmk_controls *controls;
    tmk_rpc_dispatcher *dispatcher;
    tmk_gate *gate; /* NULL if no token is needed. */
    tmk_services services;
    tmk_listeners listeners;
    tmk_forwarders *forwarders;
    int64_t tidy_ns;
};

/* Takes `parsed`, which the option's check has shown is not NULL. */
static bool check_reach(const tmk_options *options, const char *address, tmk_rpc_url *parsed,
                        GError **error)
{
    g_autoptr(tmk_rpc_url) url = parsed;
    return tmk_exposure_check(options, address, url, error);
}

static bool check_addresses(const tmk_options *options, GError **error)
{
    for (const char *const *url = tmk_options_list(options, "listen"); *url != NULL; url++) {
        if (!check_reach(options, *url, tmk_rpc_url_parse(*url, NULL), error)) {
            return false;
        }
    }
    const char *http = tmk_options_text(options, "http");
    return tmk_http_is_off(http) ||
           check_reach(options, http, tmk_http_parse_address(http, NULL), error);
}

static bool open_gate(tmk_collector *collector, const char *folder, GError **error)
{
    if (*folder == '\0') {
        return true;
    }
    collector->gate = tmk_gate_open(folder, collector->dispatcher, error);
    return collector->gate != NULL;
}

static bool start_services(tmk_collector *collector, const tmk_options *options, GError **error)
{
    tmk_services *services = &collector->services;
    const char *store_path = tmk_options_text(options, "store");
    services->store_path = g_canonicalize_filename(store_path, NULL);
    services->started_wall_ns = tmk_clock_wall_ns();
    services->health = tmk_health_new(collector->dispatcher);
    tmk_queries_settings queries = tmk_settings_of_queries(options);
    services->queries = tmk_queries_start(store_path, &queries);
    tmk_writer_settings writer = {
        .store = tmk_settings_of_store(options),
        .queries = services->queries,
        .stats_interval_ns = tmk_options_int(options, "stats-interval"),
        .queue_bytes = (uint64_t)tmk_options_int(options, "queue-size"),
    };
    services->writer = tmk_writer_start(store_path, &writer, services->health, error);
    if (services->writer == NULL) {
        return false;
    }
    services->maintenance =
        tmk_maintenance_new(store_path, tmk_store_wal_room(&writer.store), services->writer);
    services->orders = tmk_orders_new(tmk_options_int(options, "order-timeout"));
    services->captures = tmk_captures_new(store_path, services->writer, services->orders,
                                          tmk_settings_of_triggers(options), error);
    if (services->captures == NULL) {
        return false;
    }
    tmk_services_add(services, collector->dispatcher);
    collector->forwarders = tmk_forwarders_start(options, services->writer, error);
    return collector->forwarders != NULL;
}

static bool start_http(tmk_collector *collector, const tmk_options *options, GError **error)
{
    const char *address = tmk_options_text(options, "http");
    if (tmk_http_is_off(address)) {
        return true;
    }
    g_auto(tmk_certificate_files) certificate = {0};
    if (!tmk_exposure_find_certificate(options, &certificate, error)) {
        return false;
    }
    collector->listeners.http = tmk_http_start(
        &(tmk_http_settings){.address = address,
                             .names = tmk_options_list(options, "http-names"),
                             .idle_timeout_ns = tmk_options_int(options, "http-idle-timeout"),
                             .files = &certificate.files,
                             .dispatcher = collector->dispatcher,
                             .health = collector->services.health},
        error);
    if (collector->listeners.http != NULL) {
        collector->services.http_url = g_strdup(tmk_http_url(collector->listeners.http));
    }
    return collector->listeners.http != NULL;
}

/* Connections must leave descriptors for the store, the workers and the HTTP server. */
static unsigned connection_limit(const tmk_options *options)
{
    const int64_t reserve = 1024;
    int64_t files = sysconf(_SC_OPEN_MAX);
    int64_t room = files - MIN(reserve, files / 2);
    int64_t wanted = tmk_options_int(options, "max-connections");
    if (room < wanted) {
        tmk_log_info("the limit on open files (ulimit -Hn) leaves room for %u connections",
                     (unsigned)room);
    }
    return (unsigned)MIN(room, wanted);
}

/* Scripts wait for the "listening on" lines, so they come last, once nothing can fail. */
static bool start_server(tmk_collector *collector, const tmk_options *options, GError **error)
{
    tmk_rpc_server_options limits = {
        .max_message_bytes = TMK_MAX_MESSAGE_BYTES,
        .max_connections = connection_limit(options),
        .max_total_calls = (unsigned)tmk_options_int(options, "max-calls"),
    };
    collector->listeners.rpc = tmk_rpc_server_new(collector->dispatcher, &limits, error);
    if (collector->listeners.rpc == NULL ||
        !tmk_exposure_secure(options, &collector->listeners, error)) {
        return false;
    }
    tmk_rpc_hold_spare_threads();
    g_autoptr(GPtrArray) bound = g_ptr_array_new();
    for (const char *const *urls = tmk_options_list(options, "listen"); *urls != NULL; urls++) {
        const char *url = tmk_rpc_server_listen(collector->listeners.rpc, *urls, error);
        if (url == NULL) {
            return false;
        }
        g_ptr_array_add(bound, (void *)url);
    }
    tmk_log_info("telemark-collector %s is storing in %s", TMK_VERSION,
                 collector->services.store_path);
    if (collector->listeners.http != NULL) {
        tmk_log_info("serving HTTP at %s", tmk_http_url(collector->listeners.http));
    }
    for (guint i = 0; i < bound->len; i++) {
        tmk_log_info("listening on %s", (const char *)bound->pdata[i]);
    }
    return true;
}

static void mark_change(void *writer, const tmk_change *change)
{
    tmk_writer_add_events(writer, tmk_change_event_new(change));
}

tmk_collector *tmk_collector_start(const tmk_options *options, tmk_controls *controls,
                                   GError **error)
{
    tmk_collector *collector = g_new0(tmk_collector, 1);
    collector->controls = controls;
    collector->dispatcher = tmk_rpc_dispatcher_new();
    if (!check_addresses(options, error) ||
        !open_gate(collector, tmk_options_text(options, "access"), error) ||
        !start_services(collector, options, error) || !start_http(collector, options, error) ||
        !start_server(collector, options, error)) {
        tmk_collector_stop(collector, NULL);
        return NULL;
    }
    tmk_controls_add_part(controls, &tmk_exposure_part, &collector->listeners);
    tmk_controls_add_part(controls, &tmk_settings_part, &collector->services);
    tmk_controls_observe(controls, mark_change, collector->services.writer);
    collector->tidy_ns = tmk_options_int(options, "tidy-time");
    return collector;
}

bool tmk_collector_stop(tmk_collector *collector, GError **error)
{
    tmk_services *services = &collector->services;
    bool tidied = true;
    /* The workers go first, because an open reader keeps the WAL from being emptied. The
     * server goes last, so that the answers get out and a hang in it cannot hurt the store. */
    g_clear_pointer(&collector->forwarders, tmk_forwarders_stop);
    if (services->queries != NULL) {
        tmk_queries_stop(services->queries);
    }
    if (services->captures != NULL) {
        tmk_captures_stop(services->captures);
    }
    if (services->writer != NULL) {
        tmk_maintenance_stop(services->maintenance);
        tidied = tmk_writer_stop(services->writer, collector->tidy_ns, error);
    }
    g_clear_pointer(&collector->listeners.http, tmk_http_stop);
    g_clear_pointer(&collector->listeners.rpc, tmk_rpc_server_close);
    g_clear_pointer(&services->orders, tmk_orders_free);
    g_clear_pointer(&services->captures, tmk_captures_free);
    g_clear_pointer(&services->maintenance, tmk_maintenance_free);
    g_clear_pointer(&services->queries, tmk_queries_free);
    g_clear_pointer(&services->writer, tmk_writer_free);
    g_clear_pointer(&services->health, tmk_health_free);
    g_clear_pointer(&collector->gate, tmk_gate_close);
    g_free(services->http_url);
    g_free(services->store_path);
    tmk_rpc_dispatcher_free(collector->dispatcher);
    g_clear_pointer(&services->routes, g_ptr_array_unref);
    g_free(collector);
    return tidied;
}
