#include "tests/bench/simulated_host.h"

#include "base/clock.h"
#include "schema/message.h"
#include "tests/bench/simulated_service.h"

static const int64_t uptime_at_start_ns = 100 * TMK_HOUR;
static const int64_t stamp_step_ns = 100 * TMK_US; /* The agent's, at an interval of 1 s. */

void simulated_host_init(simulated_host *host, replay_plan *plan, uint32_t index)
{
    *host = (simulated_host){.plan = plan, .index = index, .random = g_rand_new_with_seed(index)};
    g_snprintf(host->name, sizeof host->name, "host-%04u", index);
    for (size_t i = 0; i < sizeof host->agent_id; i++) {
        host->agent_id[i] = (uint8_t)g_rand_int(host->random);
    }
    host->run_id = digest_text(host->name, 1);
}

void simulated_host_clear(simulated_host *host)
{
    g_rand_free(host->random);
}

static void add_frame(simulated_host *host, const corpus_space *space, uint64_t row, int64_t ts,
                      tmk_frame_writer *writer)
{
    replay_plan *plan = host->plan;
    uint64_t host_hash = digest_text(host->name, 0);
    g_autoptr(tmk_frame) frame = tmk_frame_new(space->layout);
    frame->ts = uptime_at_start_ns + ts;
    for (guint i = 0; i < space->columns->len; i++) {
        const corpus_column *column = &g_array_index(space->columns, corpus_column, i);
        double offset = host->index * (double)(1 + column->series % 10000);
        double value = corpus_value(column, row, offset);
        tmk_frame_set(frame, column->tile, column->stream, (tmk_cell){.real = value});
        digest_add(&plan->made, host_hash, column->series, plan->first_wall_ns + ts, value);
    }
    tmk_frame_writer_add(writer, frame);
}

/* Moves *ts, which counts from the start of the replay, to when the last space was read. */
static GBytes *read_spaces(simulated_host *host, int64_t *ts)
{
    const replay_plan *plan = host->plan;
    const host_corpus *corpus = plan->corpus;
    uint64_t row = (uint64_t)host->index * corpus->times_ms->len / plan->host_count + host->batches;
    *ts += plan->times != TIMES_GRID ? corpus_lateness_ns(corpus, row) : 0;
    g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
    for (guint i = 0; i < corpus->spaces->len; i++) {
        if (plan->times == TIMES_JITTERED) {
            *ts += g_rand_int_range(host->random, 20 * TMK_US, 100 * TMK_US);
        }
        add_frame(host, &g_array_index(corpus->spaces, corpus_space, i), row,
                  *ts - *ts % stamp_step_ns, writer);
    }
    return tmk_frame_writer_finish(writer, NULL);
}

static GBytes *serve_requests(const simulated_host *host)
{
    service_second second = {.host = host->index,
                             .host_count = host->plan->host_count,
                             .number = host->batches,
                             .requests = host->plan->requests,
                             .ts = uptime_at_start_ns + host->batches * TMK_SECOND - TMK_SECOND};
    return second.requests > 0 ? simulated_service_block(&second) : g_bytes_new(NULL, 0);
}

GBytes *simulated_host_next_batch(simulated_host *host)
{
    int64_t ts = host->batches * TMK_SECOND;
    g_autoptr(GBytes) frames = read_spaces(host, &ts);
    g_autoptr(GBytes) block = serve_requests(host);
    ProtobufCBinaryData timeline = tmk_message_borrow_bytes(block);

    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof host->agent_id, host->agent_id};
    origin.boot_id = origin.agent_id;
    origin.run_id = host->run_id;
    origin.host = host->name;
    origin.started_wall = host->plan->first_wall_ns;

    Telemark__V1__HostInfo info = TELEMARK__V1__HOST_INFO__INIT;
    info.agent_version = TMK_VERSION;
    info.publish_interval = TMK_SECOND;

    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = ++host->batches;
    batch.wall_offset = host->plan->first_wall_ns - uptime_at_start_ns;
    batch.sealed = uptime_at_start_ns + ts;
    batch.frames = tmk_message_borrow_bytes(frames);
    batch.timeline = &timeline;
    batch.n_timeline = timeline.len > 0;
    batch.host_info = batch.sequence == 1 ? &info : NULL;
    batch.last = batch.sequence == host->plan->seconds;
    return tmk_message_pack(&batch.base);
}
