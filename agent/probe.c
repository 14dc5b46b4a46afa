#include "agent/probe.h"

#include "base/clock.h"

#include <stdio.h>
#include <unistd.h>

/* Perf's events count from when they are opened, so a first reading would show next to nothing. */
#define PERF_COUNTING_US (100 * 1000)

typedef struct {
    const tmk_planned_source *planned;
    GAsyncQueue *finished;
    GThread *thread;
    tmk_host *host;
    tmk_sampler *sampler;
    tmk_frame *frame;
    bool returned;
} attempt;

struct tmk_probe {
    attempt *attempts;
    size_t count;
    size_t outstanding;
    GAsyncQueue *finished;
};

static void *read_once(void *data)
{
    attempt *one = data;
    one->frame = tmk_sampler_read(one->sampler, tmk_clock_boot_ns());
    if (one->frame != NULL && tmk_source_holds_pmu(one->planned->source)) {
        g_usleep(PERF_COUNTING_US);
        one->frame = tmk_sampler_read(one->sampler, tmk_clock_boot_ns());
    }
    g_async_queue_push(one->finished, one);
    return NULL;
}

tmk_probe *tmk_probe_run(const tmk_plan *plan)
{
    tmk_probe *probe = g_new(tmk_probe, 1);
    *probe = (tmk_probe){.attempts = g_new0(attempt, plan->source_count),
                         .count = plan->source_count,
                         .finished = g_async_queue_new()};
    for (size_t i = 0; i < probe->count; i++) {
        attempt *one = &probe->attempts[i];
        one->planned = &plan->sources[i];
        if (one->planned->enabled) {
            one->finished = probe->finished;
            one->host = tmk_host_new(plan->root);
            one->sampler =
                tmk_sampler_new(one->planned->source, one->host, &one->planned->settings);
            one->thread = g_thread_new(one->planned->source->name, read_once, one);
            probe->outstanding++;
        }
    }
    int64_t deadline_us = g_get_monotonic_time() + plan->timeout_ns / TMK_US + PERF_COUNTING_US;
    for (; probe->outstanding > 0; probe->outstanding--) {
        int64_t left_us = MAX(deadline_us - g_get_monotonic_time(), 0);
        attempt *one = g_async_queue_timeout_pop(probe->finished, (guint64)left_us);
        if (one == NULL) {
            break;
        }
        one->returned = true;
        g_thread_join(one->thread);
    }
    return probe;
}

tmk_probe_result tmk_probe_result_of(const tmk_probe *probe, size_t index)
{
    const attempt *one = &probe->attempts[index];
    tmk_probe_result result = {.source = one->planned->source};
    if (one->returned) {
        result.state = tmk_sampler_status(one->sampler)->state;
        result.reason = tmk_sampler_status(one->sampler)->reason;
        result.frame = one->frame;
    } else if (one->planned->enabled) {
        result.state = TMK_SOURCE_STUCK;
        result.reason = "a reading has not returned; look for a hung device or mount, or raise "
                        "--source-timeout";
    } else {
        result.state = TMK_SOURCE_OFF;
        result.reason = TMK_NOT_CHOSEN_REASON;
    }
    return result;
}

int tmk_probe_finish(tmk_probe *probe, int status)
{
    if (probe->outstanding > 0) {
        (void)fflush(stdout);
        _exit(status);
    }
    for (size_t i = 0; i < probe->count; i++) {
        g_clear_pointer(&probe->attempts[i].sampler, tmk_sampler_free);
        g_clear_pointer(&probe->attempts[i].host, tmk_host_free);
    }
    g_async_queue_unref(probe->finished);
    g_free(probe->attempts);
    g_free(probe);
    return status;
}
