#include "tests/fuzz/sample.h"

#include "base/clock.h"
#include "query/otlp/request.h"
#include "telemark/v1/ingest.pb-c.h"

tmk_layout *sample_layout(void)
{
    const tmk_stream streams[] = {{.name = "total", .unit = "ns", .kind = TMK_CUMULATIVE},
                                  {.name = "level", .kind = TMK_GAUGE, .real = true},
                                  {.name = "change", .kind = TMK_DELTA}};
    g_autoptr(tmk_space) space = tmk_space_new("s", "", "", streams, G_N_ELEMENTS(streams), NULL);
    return tmk_layout_new(space, (const char *[]){"a", "b"}, 2, NULL);
}

GBytes *sample_frames(void)
{
    g_autoptr(tmk_layout) layout = sample_layout();
    g_autoptr(tmk_frame) frame = tmk_frame_new(layout);
    g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
    for (int64_t i = 0; i < 5; i++) {
        tmk_frame_clear(frame);
        frame->ts = i * 25 * TMK_SECOND + i * i;
        frame->tile_flags[0] = i == 3 ? TMK_TILE_BASELINE : 0;
        frame->note = i == 1 ? g_bytes_new("\x0a\x01x", 3) : NULL;
        tmk_frame_set(frame, 0, 0, (tmk_cell){.integer = i * i * 1000});
        tmk_frame_set(frame, 0, 1, (tmk_cell){.real = (double)i / 4});
        tmk_frame_set(frame, (size_t)i % 2, 2, (tmk_cell){.integer = i});
        tmk_frame_writer_add(writer, frame);
    }
    return tmk_frame_writer_finish(writer, NULL);
}

GBytes *sample_timeline(void)
{
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    int64_t name = tmk_timeline_intern(block, "n");
    int64_t args = tmk_timeline_intern(block, "{\"a\":1}");
    for (int64_t i = 0; i <= TMK_SPAN_UNFINISHED; i++) {
        bool ended = i == TMK_SPAN_WHOLE || i == TMK_SPAN_ENDED;
        tmk_timeline_add(block, TMK_SPANS,
                         &(tmk_span_record){.id = i + 1,
                                            .ts = i * i,
                                            .dur = ended ? 9 - i * i : 0,
                                            .pid = 1,
                                            .tid = 2,
                                            .name = name,
                                            .parent_id = i / 2,
                                            .args = args,
                                            .state = i});
    }
    tmk_timeline_add(block, TMK_EVENTS, &(tmk_event_record){.id = 5, .ts = 3, .name = name});
    for (tmk_timeline_table table = TMK_ENTITIES; table <= TMK_EVENT_CLASSES; table++) {
        tmk_timeline_add(block, table, &(tmk_named_record){.id = 4 + table, .name = name});
    }
    tmk_timeline_add(block, TMK_LINKS,
                     &(tmk_link_record){.id = 9, .kind = TMK_LINK_EXECUTION, .head = 3, .tail = 1});
    tmk_timeline_add(block, TMK_FLOWS, &(tmk_flow_record){.key = 7, .ts = 1, .span_id = 1});
    tmk_timeline_add(block, TMK_FLOWS,
                     &(tmk_flow_record){.key = 7, .ts = 5, .span_id = 3, .role = TMK_FLOW_END});
    tmk_timeline_add(block, TMK_SCHED,
                     &(tmk_sched_record){.dur = 8, .pid = 1, .tid = 2, .comm = name});
    tmk_timeline_add(block, TMK_THREADS, &(tmk_thread_record){.pid = 1, .tid = 2, .name = name});
    return tmk_timeline_encode(block);
}

static GBytes *pack_with_reports(Telemark__V1__Batch batch)
{
    Telemark__V1__Label label = TELEMARK__V1__LABEL__INIT;
    label.key = "k";
    Telemark__V1__HostInfo info = TELEMARK__V1__HOST_INFO__INIT;
    info.n_labels = 1;
    info.labels = (Telemark__V1__Label *[]){&label};
    info.publish_interval_ns = TMK_SECOND;
    Telemark__V1__SourceStatus source = TELEMARK__V1__SOURCE_STATUS__INIT;
    source.source = "s";
    source.state = "ok";
    Telemark__V1__LostBatches lost = TELEMARK__V1__LOST_BATCHES__INIT;
    lost.run_id = 1;
    lost.first_sequence = 7;
    lost.n_counts = 2;
    lost.counts = (uint32_t[]){3, 4};
    Telemark__V1__Gap gap = TELEMARK__V1__GAP__INIT;
    gap.start_wall = batch.wall_offset;
    gap.duration = TMK_SECOND;
    gap.source = "s";
    gap.extent_case = TELEMARK__V1__GAP__EXTENT_BATCHES;
    gap.batches = &lost;

    batch.host_info = &info;
    batch.n_sources = batch.n_gaps = 1;
    batch.sources = (Telemark__V1__SourceStatus *[]){&source};
    batch.gaps = (Telemark__V1__Gap *[]){&gap};
    return tmk_message_pack(&batch.base);
}

GBytes *sample_batch(uint64_t sequence, bool frames, bool timeline)
{
    g_autoptr(GBytes) frame_block = sample_frames();
    g_autoptr(GBytes) timeline_block = sample_timeline();
    ProtobufCBinaryData block = tmk_message_borrow_bytes(timeline_block);
    uint8_t agent_id[16] = {1};
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof agent_id, agent_id};
    origin.boot_id = origin.agent_id;
    origin.run_id = origin.seat = 1;
    origin.host = "h";
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = sequence;
    batch.wall_offset = origin.started_wall = 1700000000 * TMK_SECOND;
    batch.sealed = TMK_MINUTE;
    batch.frames = frames ? tmk_message_borrow_bytes(frame_block) : batch.frames;
    batch.n_timeline = timeline;
    batch.timeline = &block;
    return frames == timeline ? pack_with_reports(batch) : tmk_message_pack(&batch.base);
}

GBytes *sample_request(uint64_t sequence, bool frames, bool timeline)
{
    g_autoptr(tmk_layout) layout = sample_layout();
    g_autoptr(GBytes) packed = tmk_layout_pack(layout);
    g_autoptr(GBytes) batch = sample_batch(sequence, frames, timeline);
    Telemark__V1__ClockReading clock = TELEMARK__V1__CLOCK_READING__INIT;
    clock.boot = 1;
    clock.time = TMK_MINUTE;
    clock.wall_offset = 1700000000 * TMK_SECOND;
    clock.offset = clock.proposed = (int64_t)sequence * TMK_SECOND;
    clock.error = TMK_MS;
    Telemark__V1__PublishRequest request = TELEMARK__V1__PUBLISH_REQUEST__INIT;
    request.n_layouts = sequence <= 2; /* The sample store forgets it after the first. */
    request.layouts = (ProtobufCBinaryData[]){tmk_message_borrow_bytes(packed)};
    request.n_batches = request.sender = 1;
    request.batches = (ProtobufCBinaryData[]){tmk_message_borrow_bytes(batch)};
    request.clock = &clock;
    return tmk_message_pack(&request.base);
}

const char sample_otlp[] =
    "{\"resourceSpans\":[{\"resource\":{\"attributes\":[{\"key\":\"host.name\",\"value\":{"
    "\"stringValue\":\"a\"}}]},\"scopeSpans\":[{\"scope\":{\"name\":\"s\"},\"spans\":[{"
    "\"traceId\":"
    "\"0123456789abcdef0123456789abcdef\",\"spanId\":\"0123456789abcdef\",\"kind\":2,"
    "\"startTimeUnixNano\":\"5\",\"endTimeUnixNano\":9,\"events\":[{\"name\":\"e\"}],\"links\":"
    "[{}],"
    "\"status\":{\"code\":2},\"attributes\":[{\"key\":\"status\",\"value\":{\"arrayValue\":{"
    "\"values\":[{\"bytesValue\":\"YQ==\"},{\"kvlistValue\":{\"values\":[{}]}}]}}}]}]}]}]}\n";

GBytes *sample_otlp_packed(void)
{
    g_autoptr(tmk_otlp_request) request =
        tmk_otlp_from_json(sample_otlp, strlen(sample_otlp), NULL, NULL);
    return tmk_message_pack(&request->base);
}

void sample_check_block(const tmk_timeline *block)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = tmk_timeline_encode(block);
    g_autoptr(tmk_timeline) again = tmk_timeline_new();
    tmk_timeline_decode(again, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                        TMK_ALL_TABLES, &error);
    g_assert_no_error(error);
    g_assert(tmk_timeline_records(again) == tmk_timeline_records(block));
}

static void count_frame(G_GNUC_UNUSED const tmk_frame *frame, void *count)
{
    ++*(size_t *)count;
}

void sample_check_frames(GBytes *frames, const GPtrArray *layouts)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(tmk_frame_group));
    tmk_frame_block_split(g_bytes_get_data(frames, NULL), g_bytes_get_size(frames), groups, &error);
    g_assert_no_error(error);
    for (guint i = 0; i < groups->len; i++) {
        const tmk_frame_group *group = &g_array_index(groups, tmk_frame_group, i);
        size_t count = 0;
        for (guint j = 0; j < layouts->len && count == 0; j++) {
            tmk_layout *layout = layouts->pdata[j];
            if (layout->hash == group->layout_hash) {
                tmk_frame_group_decode(group, layout, count_frame, &count, &error);
                g_assert_no_error(error);
            }
        }
        g_assert(count == group->frame_count);
    }
}

void sample_check_frame(const tmk_frame *frame, G_GNUC_UNUSED void *unused)
{
    g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
    g_autoptr(GPtrArray) layouts = g_ptr_array_new_with_free_func((GDestroyNotify)tmk_layout_unref);
    tmk_frame_writer_add(writer, frame);
    g_autoptr(GBytes) frames = tmk_frame_writer_finish(writer, layouts);
    sample_check_frames(frames, layouts);
}

void sample_read(tmk_sampler *sampler, int64_t now_ns)
{
    const tmk_frame *frame = tmk_sampler_read(sampler, now_ns);
    if (frame != NULL) {
        sample_check_frame(frame, NULL);
    }
    if (tmk_sampler_events(sampler) != NULL) {
        sample_check_block(tmk_sampler_events(sampler));
    }
    g_assert(g_utf8_validate(tmk_sampler_status(sampler)->reason, -1, NULL));
}
