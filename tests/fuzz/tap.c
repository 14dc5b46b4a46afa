/* The agent's reading of a program's shared memory. The input fills the parts that are in use. */
#include "tests/fuzz/fuzz.h"

#include "recording/recording.h"
#include "sdk/buffer.h"
#include "tests/fuzz/sample.h"
#include "tests/fuzz/sample_program.h"
#include "tests/unit/sdk/listener.h"

#include <unistd.h>

enum {
    CHUNKS = 3,
    REGIONS = 8 + CHUNKS,
    MAX_DRAINS = 100
};

typedef struct {
    void *start;
    size_t size;
} region;

static sdk_buffer buffer;
static int descriptor;

static region region_at(size_t index)
{
    sdk_header *header = buffer.header;
    const region regions[] = {
        {&header->identity, sizeof header->identity},
        {&header->head, 160},
        {&header->tail, 192},
        {buffer.texts, 128},
        {buffer.marks, buffer.chunk_count * sizeof(sdk_mark)},
        {buffer.queue, buffer.chunk_count * sizeof(uint32_t)},
        {buffer.cells, sizeof(sdk_cell)},
        {buffer.cells + sdk_first_cell(0), 2 * sizeof(sdk_cell)},
    };
    return index < G_N_ELEMENTS(regions)
               ? regions[index]
               : (region){&buffer.chunks[index - G_N_ELEMENTS(regions)], sizeof(sdk_chunk)};
}

static void seed_with(listener *agent, uint32_t tile_count)
{
    g_assert(init_for(agent, TMK_BACKEND_SYSTEM, 8) == 0);
    listener_accept(agent);
    g_assert(tmk_sdk_buffer_map(&buffer, agent->buffer) == NULL &&
             buffer.chunk_count == CHUNKS + 1);
    TMK_SPAN("fuzz", "open");
    sample_program_record(tile_count);
    g_autoptr(GByteArray) seed = g_byte_array_new();
    for (size_t i = 0; i < REGIONS; i++) {
        g_byte_array_append(seed, region_at(i).start, (guint)region_at(i).size);
    }
    while (seed->data[seed->len - 1] == 0) {
        g_byte_array_set_size(seed, seed->len - 1);
    }
    fuzz_seed(seed->data, seed->len);
    tmk_sdk_buffer_unmap(&buffer);
    tmk_shutdown();
}

static void start(void)
{
    void *agent;
    listener_setup(&agent);
    listener_listen(agent);
    seed_with(agent, 2);
    seed_with(agent, 800);
    listener_teardown(&agent);
}

static void drain(tmk_tap *tap, const tmk_trace_callbacks *callbacks, void *data)
{
    for (int drains = 0; tmk_tap_drain(tap, 3000, callbacks, data); drains++) {
        g_assert(drains < MAX_DRAINS);
    }
    tmk_tap_visit_open(tap, callbacks, data);
    tmk_tap_finish(tap, callbacks, data);
    g_assert(tmk_tap_used_bytes(tap) <= tmk_tap_capacity_bytes(tap));
}

static void empty_block(void *block)
{
    sample_check_block(block);
    tmk_timeline_clear(block);
}

static bool settle_span(G_GNUC_UNUSED const tmk_trace_span *span,
                        G_GNUC_UNUSED tmk_span_record *record, G_GNUC_UNUSED void *data)
{
    return true;
}

static void record(tmk_tap *tap)
{
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    g_autoptr(tmk_recording) recording =
        tmk_recording_new(&(tmk_recording_settings){.pid = 1,
                                                    .max_series = 1000,
                                                    .block = block,
                                                    .empty_block = empty_block,
                                                    .take_frame = sample_check_frame,
                                                    .settle_span = settle_span,
                                                    .data = block});
    tmk_recording_callbacks.on_origin(tmk_tap_origin(tap), recording);
    drain(tap, &tmk_recording_callbacks, recording);
    sample_check_block(block);
    tmk_tap_prepare(tap, (uint8_t[TMK_TAP_TOKEN_BYTES]){0});
    tmk_tap_release(tap);
}

/* The first tap releases nothing, so the second gets the same records. */
static void run(const uint8_t *data, size_t size)
{
    g_assert(tmk_sdk_buffer_create(&buffer, CHUNKS + 1, &(sdk_origin){0}, &descriptor) == 0);
    for (size_t i = 0, at = 0; i < REGIONS && at < size; at += region_at(i++).size) {
        memcpy(region_at(i).start, data + at, MIN(region_at(i).size, size - at));
    }
    for (int round = 0; round < 2; round++) {
        const char *why;
        tmk_tap *tap = tmk_tap_attach(descriptor, &why);
        if (tap == NULL) {
            break;
        }
        if (tmk_tap_in_doubt(tap, (uint8_t[TMK_TAP_TOKEN_BYTES]){0})) {
            tmk_tap_settle(tap, size % 2);
        }
        if (round == 0) {
            drain(tap, &tally_callbacks, &(tally){0});
        } else {
            record(tap);
        }
        tmk_tap_close(tap);
    }
    tmk_sdk_buffer_unmap(&buffer);
    close(descriptor);
}

const fuzz_target fuzz_tap = {.name = "tap", .start = start, .run = run, .weight = 3};
