#include "collector/settings.h"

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
