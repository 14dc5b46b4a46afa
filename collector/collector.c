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

static bool check_store(const char *text, GError **error)
{
    return *text != '\0' || tmk_fail(error, TMK_INVALID_ARGUMENT, "expected a file's name");
}

static bool check_listen(const char *text, GError **error)
{
    g_auto(GStrv) urls = tmk_parse_list(text);
    for (char **item = urls; *item != NULL; item++) {
        g_autoptr(tmk_rpc_url) url = tmk_rpc_url_parse(*item, error);
        if (url == NULL) {
            return false;
        }
    }
    return *urls != NULL ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "expected a URL such as tcp://127.0.0.1:7470");
}

static bool check_http(const char *text, GError **error)
{
    g_autoptr(tmk_rpc_url) url = tmk_http_is_off(text) ? NULL : tmk_http_parse_address(text, error);
    return tmk_http_is_off(text) || url != NULL;
}

const tmk_option tmk_collector_options[] = {
    {.name = "store",
     .initial = "telemark.db",
     .placeholder = "FILE",
     .check = check_store,
     .help = "The SQLite file that holds the data; it is created if it is missing"},
    {.name = "listen",
     .type = TMK_OPTION_LIST,
     .initial = "tcp://127.0.0.1:7470",
     .placeholder = "URL",
     .check = check_listen,
     .help = "Where to serve agents and queries: tcp://HOST:PORT, tls+tcp://HOST:PORT or "
             "ipc://PATH, or several with commas. Port 0 takes a free one"},
    {.name = "http",
     .initial = "127.0.0.1:7471",
     .placeholder = "HOST:PORT|off",
     .check = check_http,
     .help = "Where to serve the page and the HTTP API. With https:// before it, over TLS"},
    {.name = "http-names",
     .type = TMK_OPTION_LIST,
     .placeholder = "NAME,...",
     .help = "Further host names under which it answers plain HTTP, such as a proxy's"},
    {.name = "compact-after",
     .type = TMK_OPTION_DURATION,
     .initial = "60s",
     .maximum = 24 * TMK_HOUR,
     .help = "Compact the journal when its oldest batch has waited so long"},
    {.name = "compact-after-size",
     .type = TMK_OPTION_SIZE,
     .initial = "256MiB",
     .help = "Compact the journal when it holds so much"},
    {.name = "keep-samples",
     .type = TMK_OPTION_DURATION,
     .initial = "14d",
     .minimum = TMK_SECOND,
     .help = "How long each sample is kept after it arrives"},
    {.name = "keep-rollups",
     .type = TMK_OPTION_DURATION,
     .initial = "400d",
     .minimum = TMK_SECOND,
     .help = "How long samples live on as one-minute roll-ups, from their arrival"},
    {.name = "keep-timeline",
     .type = TMK_OPTION_DURATION,
     .initial = "7d",
     .minimum = TMK_SECOND,
     .help = "How long spans, events and the schedule are kept after they arrive"},
    {.name = "keep-captures",
     .type = TMK_OPTION_DURATION,
     .initial = "90d",
     .minimum = TMK_SECOND,
     .help = "How long a capture is listed, and keeps all that lies in its window"},
    {.name = "max-size",
     .type = TMK_OPTION_SIZE,
     .initial = "20GiB",
     .minimum = 16 << 20,
     .help = "The most that the store and its WAL may take. At that, the largest kind of data "
             "loses its oldest"},
    {.name = "max-samples-size",
     .type = TMK_OPTION_SIZE,
     .initial = "inf",
     .minimum = 1,
     .help = "The most that samples may take, apart from their roll-ups"},
    {.name = "max-timeline-size",
     .type = TMK_OPTION_SIZE,
     .initial = "inf",
     .minimum = 1,
     .help = "The most that the timeline may take"},
    {.name = "max-captures-size",
     .type = TMK_OPTION_SIZE,
     .initial = "inf",
     .minimum = 1,
     .help = "The most that captures may keep beyond ordinary retention. They never get more than "
             "a quarter of --max-size"},
    {.name = "max-triggers",
     .type = TMK_OPTION_NUMBER,
     .initial = "10",
     .maximum = 1000,
     .help = "How many captures the triggers of all hosts together may start in a minute"},
    {.name = "max-trigger-window",
     .type = TMK_OPTION_DURATION,
     .initial = "30s",
     .minimum = TMK_MS,
     .maximum = TMK_MAX_CAPTURE_SECONDS * TMK_SECOND,
     .help = "The most that a trigger may have saved on each side of its event"},
    {.name = "max-hosts",
     .type = TMK_OPTION_NUMBER,
     .initial = "100k",
     .minimum = 1,
     .help = "The most hosts in the store. A new one past that keeps its data in its spool"},
    {.name = "max-host-series",
     .type = TMK_OPTION_NUMBER,
     .initial = "1000k",
     .minimum = 1,
     .help = "The most series, tiles times streams, that one host may have in use"},
    {.name = "max-host-names",
     .type = TMK_OPTION_NUMBER,
     .initial = "20k",
     .minimum = 1,
     .help = "The most counter names that one host may have in use"},
    {.name = "max-connections",
     .type = TMK_OPTION_NUMBER,
     .initial = "30k",
     .minimum = 1,
     .maximum = 1 << 30,
     .help = "The most connections, of agents and other clients together"},
    {.name = "max-calls",
     .type = TMK_OPTION_NUMBER,
     .initial = "100k",
     .minimum = 1,
     .maximum = 1 << 30,
     .help = "With so many calls open in all, a connection may have no more than 8"},
    {.name = "queue-size",
     .type = TMK_OPTION_SIZE,
     .initial = "64MiB",
     .minimum = 4096,
     .help = "How much may wait for the disk before agents are told to try again"},
    {.name = "tidy-time",
     .type = TMK_OPTION_DURATION,
     .initial = "30s",
     .maximum = 24 * TMK_HOUR,
     .help = "How long a stop may spend on compacting and shrinking the store"},
    {.name = "query-workers",
     .type = TMK_OPTION_NUMBER,
     .initial = "4",
     .minimum = 1,
     .maximum = 256,
     .help = "How many queries may run at once, each in a process of its own"},
    {.name = "query-queue",
     .type = TMK_OPTION_NUMBER,
     .initial = "64",
     .maximum = 10000,
     .help = "How many more queries may wait for a worker"},
    {.name = "query-timeout",
     .type = TMK_OPTION_DURATION,
     .initial = "5m",
     .minimum = TMK_MS,
     .maximum = 168 * TMK_HOUR,
     .help = "How long a query may take, from its arrival until its last row is made"},
    {.name = "query-memory",
     .type = TMK_OPTION_SIZE,
     .initial = "1GiB",
     .minimum = 32 << 20,
     .help = "How much memory each query worker may use"},
    {.name = "query-disk",
     .type = TMK_OPTION_SIZE,
     .initial = "1GiB",
     .minimum = 1,
     .help = "How much each query worker may keep in temporary files, for sorting and grouping"},
    {.name = "query-stall",
     .type = TMK_OPTION_DURATION,
     .initial = "10s",
     .minimum = TMK_MS,
     .maximum = 168 * TMK_HOUR,
     .help =
         "How long a query waits for a client that has stopped reading a result too large to keep"},
    {.name = "order-timeout",
     .type = TMK_OPTION_DURATION,
     .initial = "10s",
     .minimum = TMK_MS,
     .maximum = TMK_HOUR,
     .help = "How long an agent may take to answer an order, such as a flush"},
    {0},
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
    collector->listeners.http =
        tmk_http_start(&(tmk_http_settings){.address = address,
                                            .names = tmk_options_list(options, "http-names"),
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
    g_free(collector);
    return tidied;
}
