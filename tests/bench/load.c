/* bench-load: a fleet of simulated hosts, which feeds a collector or a receiver of remote write. */
#include "tests/bench/load.h"

#include "base/clock.h"
#include "base/options.h"
#include "tests/bench/simulated_service.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/resource.h>

static const char *const times_names[] = {
    [TIMES_GRID] = "grid", [TIMES_RECORDED] = "recorded", [TIMES_JITTERED] = "jittered", NULL};

static const tmk_option option_table[] = {
    {.name = "collector", .type = TMK_OPTION_TEXT, .help = "Where to publish", .flag_only = true},
    {.name = "remote-write-port",
     .type = TMK_OPTION_NUMBER,
     .maximum = 65535,
     .help = "Or the loopback port to write to"},
    {.name = "copies",
     .type = TMK_OPTION_NUMBER,
     .initial = "1",
     .minimum = 1,
     .maximum = 100,
     .help = "How many times each host has each series"},
    {.name = "corpus", .type = TMK_OPTION_TEXT, .help = "The recording to replay, as CSV"},
    {.name = "hosts",
     .type = TMK_OPTION_NUMBER,
     .initial = "100",
     .minimum = 1,
     .maximum = 100000,
     .help = "How many hosts to simulate"},
    {.name = "seconds",
     .type = TMK_OPTION_NUMBER,
     .initial = "60",
     .minimum = 1,
     .maximum = 1000000,
     .help = "How many batches each sends, one for each second"},
    {.name = "first-second",
     .type = TMK_OPTION_NUMBER,
     .help = "The time of the first batch, since 1970. 0: so that it ends, or in real time begins, "
             "now"},
    {.name = "requests",
     .type = TMK_OPTION_NUMBER,
     .initial = "0",
     .maximum = SERVICE_MAX_REQUESTS,
     .help = "How many requests of five spans each host serves a second"},
    {.name = "times",
     .type = TMK_OPTION_ENUM,
     .initial = "recorded",
     .choices = times_names,
     .help = "How frames are stamped"},
    {.name = "real-time",
     .type = TMK_OPTION_BOOL,
     .help = "Send each batch when the wall clock reaches its second, not as fast as possible"},
    {0},
};

static const tmk_program program = {.name = "bench-load",
                                    .summary = "Feed a collector from simulated hosts",
                                    .tables = {option_table},
                                    .plain_log = true};

void load_begin(load_run *load)
{
    int64_t second = tmk_clock_wall_ns() / TMK_SECOND;
    second += load->plan.real_time ? 2 : -(int64_t)load->plan.seconds;
    load->plan.first_wall_ns = (load->first_second ?: second) * TMK_SECOND;
}

uint64_t load_count_wire_bytes(void)
{
    uint64_t bytes = 0;
    g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *name; (name = g_dir_read_name(descriptors)) != NULL;) {
        struct tcp_info info = {0};
        getsockopt((int)g_ascii_strtoll(name, NULL, 10), IPPROTO_TCP, TCP_INFO, &info,
                   &(socklen_t){sizeof info});
        bytes += info.tcpi_bytes_acked + info.tcpi_bytes_received;
    }
    return bytes;
}

static int compare_latencies(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void print_result(load_run *load)
{
    static const guint percentiles[] = {50, 90, 99, 100};
    GArray *latencies = load->latencies_ns;
    g_array_sort(latencies, compare_latencies);
    printf("{");
    digest_print(&load->plan.made);
    printf(", \"wire_bytes\": %" PRIu64, load->wire_bytes);
    for (size_t i = 0; load->plan.real_time && i < G_N_ELEMENTS(percentiles); i++) {
        size_t rank = (size_t)(latencies->len - 1) * percentiles[i] / 100;
        printf(", \"p%u_ms\": %.3f", percentiles[i],
               (double)g_array_index(latencies, int64_t, rank) / TMK_MS);
    }
    printf("}\n");
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    int status;
    g_autoptr(tmk_options) options = tmk_program_start(&program, argv, &status);
    if (options == NULL) {
        return status;
    }
    const char *url = tmk_options_text(options, "collector");
    uint16_t port = (uint16_t)tmk_options_int(options, "remote-write-port");
    if (*url == '\0' && port == 0) {
        return tmk_usage_error(options, "name a collector of your own with --collector");
    }
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    g_autoptr(GError) error = NULL;
    g_autoptr(host_corpus) corpus = corpus_read(
        tmk_options_text(options, "corpus"), (unsigned)tmk_options_int(options, "copies"), &error);
    g_autoptr(GArray) latencies_ns = g_array_new(false, false, sizeof(int64_t));
    load_run load = {.plan = {.corpus = corpus,
                              .times = tmk_options_int(options, "times"),
                              .host_count = tmk_options_int(options, "hosts"),
                              .seconds = tmk_options_int(options, "seconds"),
                              .real_time = tmk_options_bool(options, "real-time"),
                              .requests = tmk_options_int(options, "requests")},
                     .first_second = tmk_options_int(options, "first-second"),
                     .latencies_ns = latencies_ns};
    if (corpus != NULL && (port != 0 ? load_by_remote_write(&load, port, &error)
                                     : load_as_agents(&load, url, &error))) {
        print_result(&load);
    }
    if (error != NULL) {
        fprintf(stderr, "bench-load: %s\n", error->message);
        return TMK_EXIT_FAILURE;
    }
    return TMK_EXIT_OK;
}
