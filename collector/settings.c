#include "collector/settings.h"

#include "base/clock.h"
#include "base/values.h"
#include "collector/http/address.h"
#include "schema/limits.h"

static bool check_store(const char *text, GError **error)
{
    return *text != '\0' || tmk_fail(error, TMK_INVALID_ARGUMENT, "expected a file's name");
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
     .check = tmk_rpc_check_urls,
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
    {.name = "http-idle-timeout",
     .type = TMK_OPTION_DURATION,
     .initial = "15s",
     .minimum = TMK_SECOND,
     .maximum = TMK_HOUR,
     .help = "Close an HTTP connection that has neither sent nor read for so long"},
    {.name = "compact-after",
     .type = TMK_OPTION_DURATION,
     .initial = "1m",
     .maximum = 24 * TMK_HOUR,
     .help = "Compact the journal when its oldest batch has waited so long"},
    {.name = "compact-after-size",
     .type = TMK_OPTION_SIZE,
     .initial = "256MiB",
     .help = "Compact the journal when it holds so much"},
    {.name = "keep-samples",
     .type = TMK_OPTION_DURATION,
     .needs_unit = true,
     .initial = "14d",
     .minimum = TMK_SECOND,
     .help = "How long each sample is kept after it arrives"},
    {.name = "keep-rollups",
     .type = TMK_OPTION_DURATION,
     .needs_unit = true,
     .initial = "400d",
     .minimum = TMK_SECOND,
     .help = "How long samples live on as one-minute roll-ups, from their arrival"},
    {.name = "keep-timeline",
     .type = TMK_OPTION_DURATION,
     .needs_unit = true,
     .initial = "7d",
     .minimum = TMK_SECOND,
     .help = "How long spans, events and the schedule are kept after they arrive"},
    {.name = "keep-captures",
     .type = TMK_OPTION_DURATION,
     .needs_unit = true,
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
     .initial = "1M",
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

tmk_queries_settings tmk_settings_of_queries(const tmk_options *options)
{
    return (tmk_queries_settings){
        .workers = (unsigned)tmk_options_int(options, "query-workers"),
        .max_waiting = (unsigned)tmk_options_int(options, "query-queue"),
        .timeout_ns = tmk_options_int(options, "query-timeout"),
        .worker.memory_bytes = tmk_options_int(options, "query-memory"),
        .worker.disk_bytes = tmk_options_int(options, "query-disk"),
        .worker.stall_ns = tmk_options_int(options, "query-stall"),
    };
}

tmk_store_settings tmk_settings_of_store(const tmk_options *options)
{
    return (tmk_store_settings){
        .compact_after_ns = tmk_options_int(options, "compact-after"),
        .compact_after_bytes = (uint64_t)tmk_options_int(options, "compact-after-size"),
        .keep_samples_ns = tmk_options_int(options, "keep-samples"),
        .keep_rollups_ns = tmk_options_int(options, "keep-rollups"),
        .keep_timeline_ns = tmk_options_int(options, "keep-timeline"),
        .keep_captures_ns = tmk_options_int(options, "keep-captures"),
        .max_bytes = tmk_options_int(options, "max-size"),
        .max_samples_bytes = tmk_options_int(options, "max-samples-size"),
        .max_timeline_bytes = tmk_options_int(options, "max-timeline-size"),
        .max_captures_bytes = tmk_options_int(options, "max-captures-size"),
        .max_hosts = tmk_options_int(options, "max-hosts"),
        .max_host_series = tmk_options_int(options, "max-host-series"),
        .max_host_names = tmk_options_int(options, "max-host-names"),
        .backlog_hold_ns = tmk_options_int(options, "remote-write-hold"),
    };
}

tmk_trigger_settings tmk_settings_of_triggers(const tmk_options *options)
{
    return (tmk_trigger_settings){
        .per_minute = (unsigned)tmk_options_int(options, "max-triggers"),
        .window_ns = tmk_options_int(options, "max-trigger-window"),
    };
}

static bool apply(void *data, const tmk_options *options, GError **error G_GNUC_UNUSED)
{
    const tmk_services *services = data;
    tmk_queries_settings queries = tmk_settings_of_queries(options);
    tmk_queries_set_limits(services->queries, &queries);
    tmk_store_settings store = tmk_settings_of_store(options);
    tmk_writer_set_limits(services->writer, &store);
    tmk_captures_set_limits(services->captures, tmk_settings_of_triggers(options));
    return true;
}

static const char *const live_names[] = {"keep-samples",
                                         "keep-rollups",
                                         "keep-timeline",
                                         "max-samples-size",
                                         "max-timeline-size",
                                         "max-hosts",
                                         "max-host-series",
                                         "max-host-names",
                                         "compact-after",
                                         "query-queue",
                                         "query-timeout",
                                         "query-memory",
                                         "query-disk",
                                         "query-stall",
                                         "keep-captures",
                                         "max-captures-size",
                                         "max-triggers",
                                         "max-trigger-window",
                                         NULL};

const tmk_live_part tmk_settings_part = {.names = live_names, .apply = apply};
