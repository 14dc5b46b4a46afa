#include "tests/bench/simulated_host.h"

#include "base/clock.h"
#include "collector/forward/write_request.h"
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

static uint64_t next_row(const simulated_host *host)
{
    const replay_plan *plan = host->plan;
    return (uint64_t)host->index * plan->corpus->times_ms->len / plan->host_count + host->batches;
}

static double value_of(const simulated_host *host, const corpus_column *column, uint64_t row)
{
    return corpus_value(column, row, host->index * (double)(1 + column->series % 10000));
}

int64_t simulated_host_due_ns(const simulated_host *host, uint32_t second)
{
    const replay_plan *plan = host->plan;
    return plan->first_wall_ns + second * TMK_SECOND + 25 * TMK_MS +
           225 * TMK_MS * host->index / plan->host_count;
}

Telemark__V1__ClockReading simulated_host_clock(const simulated_host *host)
{
    Telemark__V1__ClockReading reading = TELEMARK__V1__CLOCK_READING__INIT;
    reading.wall_offset = host->plan->first_wall_ns - uptime_at_start_ns;
    reading.time = tmk_clock_wall_ns() - reading.wall_offset;
    reading.error = 100 * TMK_US;
    memcpy(&reading.boot, host->agent_id, sizeof reading.boot);
    return reading;
}

GBytes *simulated_host_next_write(simulated_host *host)
{
    replay_plan *plan = host->plan;
    uint64_t row = next_row(host);
    int64_t ts = plan->first_wall_ns + host->batches++ * TMK_SECOND;
    ts += plan->times != TIMES_GRID ? corpus_lateness_ns(plan->corpus, row) : 0;
    g_autoptr(GString) request = g_string_sized_new(64 << 10);
    g_autoptr(GString) series = g_string_new(NULL);
    for (guint i = 0; i < plan->corpus->spaces->len; i++) {
        const GArray *columns = g_array_index(plan->corpus->spaces, corpus_space, i).columns;
        for (guint j = 0; j < columns->len; j++) {
            const corpus_column *column = &g_array_index(columns, corpus_column, j);
            g_string_truncate(series, 0);
            for (char **label = column->labels; *label != NULL; label += 2) {
                tmk_series_add_label(series, label[0], *label[1] != '\0' ? label[1] : host->name);
            }
            tmk_series_add_sample(series, ts / TMK_MS, value_of(host, column, row));
            tmk_write_request_add(request, series);
            plan->made.samples++;
        }
    }
    return tmk_write_request_compress(request);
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
        double value = value_of(host, column, row);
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
    uint64_t row = next_row(host);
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
    info.publish_interval_ns = TMK_SECOND;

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
