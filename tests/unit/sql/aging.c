#include "tests/unit/sql/aging.h"

#include "schema/frame.h"
#include "schema/timeline.h"

#include <glib/gstdio.h>

static GBytes *encode_frames(fixture *test, const batch_plan *plan)
{
    const tmk_stream total = {.name = "total", .kind = TMK_CUMULATIVE};
    g_autoptr(tmk_space) space =
        tmk_space_new(plan->space != NULL ? plan->space : "net", "", "", &total, 1, NULL);
    g_autoptr(GPtrArray) tiles = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i <= plan->noisy_tiles; i++) {
        g_ptr_array_add(tiles, g_strdup_printf("%d", i));
    }
    g_autoptr(tmk_layout) layout =
        tmk_layout_new(space, (const char **)tiles->pdata, tiles->len, NULL);
    g_autoptr(GBytes) packed = tmk_layout_pack(layout);
    assert_int_equal(scratch_store_add_layout(test->store, packed), TMK_STORED);
    g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
    g_autoptr(tmk_frame) frame = tmk_frame_new(layout);
    for (int i = 0; i < plan->frames; i++) {
        frame->ts = plan->ts + i * TMK_SECOND;
        for (size_t tile = 0; tile < tiles->len; tile++) {
            int64_t value = tile == 0 ? (frame->ts / TMK_SECOND - NOON / TMK_SECOND) * 10
                                      : (int64_t)(random_bits(test->random) >> 8);
            tmk_frame_set(frame, tile, 0, (tmk_cell){.integer = value});
        }
        tmk_frame_writer_add(writer, frame);
    }
    return tmk_frame_writer_finish(writer, NULL);
}

static GBytes *encode_spans(fixture *test, const batch_plan *plan)
{
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    for (int i = 0; i < plan->spans + plan->with_open_span; i++) {
        tmk_span_record span = {.id = (int64_t)(random_bits(test->random) >> 1),
                                .ts = plan->ts + i * TMK_SECOND,
                                .state = i < plan->spans ? TMK_SPAN_WHOLE : TMK_SPAN_OPEN};
        span.id = i < plan->spans || plan->open_id == 0 ? span.id : plan->open_id;
        tmk_timeline_add(block, TMK_SPANS, &span);
    }
    return tmk_timeline_encode(block);
}

void publish(fixture *test, batch_plan plan)
{
    uint8_t agent_id[16] = {plan.unfinished_import};
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof agent_id, agent_id};
    origin.host = (char *)(plan.host != NULL ? plan.host : "h");
    origin.kind = plan.unfinished_import ? TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_IMPORT
                                         : TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_AGENT;
    origin.seat = plan.seat;
    origin.run_id += plan.restarted;
    origin.started_wall += plan.restarted;
    g_autoptr(GBytes) frames = encode_frames(test, &plan);
    g_autoptr(GBytes) spans = encode_spans(test, &plan);
    ProtobufCBinaryData block = tmk_message_borrow_bytes(spans);
    Telemark__V1__Gap gap = TELEMARK__V1__GAP__INIT;
    gap.source = gap.reason = "x";
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = plan.unfinished_import ? 1 : ++test->sequence;
    batch.frames = tmk_message_borrow_bytes(frames);
    batch.n_timeline = 1;
    batch.timeline = &block;
    Telemark__V1__HostInfo info = TELEMARK__V1__HOST_INFO__INIT;
    batch.host_info = plan.with_host_info ? &info : NULL;
    batch.sealed = plan.sealed;
    batch.n_gaps = plan.with_gap;
    batch.gaps = (Telemark__V1__Gap *[]){&gap};
    g_autoptr(GBytes) packed = tmk_message_pack(&batch.base);
    assert_int_equal(scratch_store_add_batch(test->store, packed), TMK_STORED);
}

int aging_set_up(void **state)
{
    fixture *test = *state = g_new0(fixture, 1);
    test->store = scratch_store_new();
    test->store->settings.keep_timeline_ns = DAY_NS;
    test->store->settings.keep_samples_ns = 2 * DAY_NS;
    test->store->settings.keep_rollups_ns = 10 * DAY_NS;
    scratch_store_reopen(test->store);
    test->engine = tmk_engine_open(test->store->path, NULL);
    test->random = g_rand_new_with_seed(1);
    return 0;
}

int aging_tear_down(void **state)
{
    fixture *test = *state;
    assert_answer(
        test->engine,
        "SELECT (SELECT sum(bytes) FROM retention) = 160 * (SELECT count(*) FROM gaps)"
        " + 512 * (SELECT count(*) FROM captures) + 256 * (SELECT count(*) FROM capture_hosts)"
        " + (SELECT total(length(body) + 128) FROM tmk_frame_chunks) + (SELECT"
        " total(length(body) + length(summary) + 128) FROM tmk_timeline_chunks)",
        "1");
    tmk_engine_close(test->engine);
    scratch_store_free(test->store);
    g_rand_free(test->random);
    g_free(test);
    return 0;
}

void assert_holds(const fixture *test, const char *expected)
{
    assert_answer(test->engine,
                  "SELECT (SELECT count(*) FROM samples), (SELECT coalesce(sum(count), 0) FROM"
                  " streams s, series(s.name, '1h')), (SELECT count(*) FROM spans),"
                  " (SELECT count(*) FROM gaps)",
                  expected);
}

int64_t bytes_on_disk(const scratch_store *store)
{
    g_autofree char *wal = g_strconcat(store->path, "-wal", NULL);
    GStatBuf file, log;
    assert_int_equal(g_stat(store->path, &file), 0);
    assert_int_equal(g_stat(wal, &log), 0);
    return file.st_size + log.st_size;
}

int64_t flood(fixture *test, batch_plan plan, int batches)
{
    int64_t most = 0;
    for (int i = 0; i < batches; i++) {
        plan.ts = NOON + (int64_t)test->sequence * TMK_MINUTE;
        publish(test, plan);
        scratch_store_wait(test->store, 10 * TMK_SECOND);
        most = MAX(most, bytes_on_disk(test->store));
    }
    return most;
}
