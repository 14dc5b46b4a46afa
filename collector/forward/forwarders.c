#include "collector/forward/forwarders.h"

#include "base/clock.h"
#include "collector/forward/forwarder.h"
#include "query/clickhouse/client.h"

static const tmk_forwarder_kind *const kinds[] = {
    &tmk_forward_remote_write,
    &tmk_forward_clickhouse,
};

struct tmk_forwarders {
    tmk_forwarder *running[G_N_ELEMENTS(kinds)];
};

const tmk_option tmk_forward_options[] = {
    {.name = "remote-write",
     .placeholder = "URL",
     .check = tmk_endpoint_check_url,
     .help = "Send every sample on by Prometheus' remote write, such as to "
             "http://prometheus:9090/api/v1/write"},
    TMK_ENDPOINT_OPTIONS("remote-write", "the receiver of remote write"),
    {.name = "remote-write-hold",
     .type = TMK_OPTION_DURATION,
     .initial = "10m",
     .maximum = 24 * TMK_HOUR,
     .help = "How long remote write waits for a host's backlog. What comes later is skipped"},
    {.name = "clickhouse",
     .placeholder = "URL",
     .check = tmk_endpoint_check_url,
     .help = "Send everything on to ClickHouse's HTTP port, such as http://clickhouse:8123"},
    TMK_CLICKHOUSE_OPTIONS,
    {.name = "forward-interval",
     .type = TMK_OPTION_DURATION,
     .initial = "10s",
     .minimum = 100 * TMK_MS,
     .maximum = TMK_HOUR,
     .help = "How often the forwarders send what has arrived"},
    {.name = "forward-history",
     .type = TMK_OPTION_DURATION,
     .initial = "14d",
     .help = "How much of what the store has already is sent to a new destination"},
    {0},
};

static void reset(tmk_store *store, void *unused G_GNUC_UNUSED)
{
    tmk_store_reset_forwarders(store);
}

static void ignore(const GError *failure G_GNUC_UNUSED, void *unused G_GNUC_UNUSED)
{
}

tmk_forwarders *tmk_forwarders_start(const tmk_options *options, tmk_writer *writer, GError **error)
{
    tmk_writer_run(writer, (tmk_errand){reset, ignore, NULL});
    tmk_forwarders *forwarders = g_new0(tmk_forwarders, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (*tmk_options_text(options, kinds[i]->name) == '\0') {
            continue;
        }
        forwarders->running[i] = tmk_forwarder_start(kinds[i], options, writer, error);
        if (forwarders->running[i] == NULL) {
            tmk_forwarders_stop(forwarders);
            return NULL;
        }
    }
    return forwarders;
}

void tmk_forwarders_stop(tmk_forwarders *forwarders)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_clear_pointer(&forwarders->running[i], tmk_forwarder_stop);
    }
    g_free(forwarders);
}
