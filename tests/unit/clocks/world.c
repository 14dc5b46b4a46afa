#include "tests/unit/clocks/world.h"

#include "tests/unit/unit.h"

world *world_new(int64_t wrong_ns)
{
    world *self = g_new0(world, 1);
    self->store = scratch_store_new();
    self->truths = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(tmk_space) space = tmk_space_new("toy", "", "", &(tmk_stream){.name = "n"}, 1, NULL);
    self->layout = tmk_layout_new(space, (const char *[]){""}, 1, NULL);
    g_autoptr(GBytes) packed = tmk_layout_pack(self->layout);
    assert_int_equal(scratch_store_add_layout(self->store, packed), TMK_STORED);
    g_autoptr(GError) error = NULL;
    self->engine = tmk_engine_open(self->store->path, &error);
    assert_no_error(error);
    world_reboot(self, wrong_ns);
    return self;
}

void world_free(world *self)
{
    tmk_engine_close(self->engine);
    scratch_store_free(self->store);
    tmk_layout_unref(self->layout);
    g_array_unref(self->truths);
    g_free(self);
}

void world_reboot(world *self, int64_t wrong_ns)
{
    self->boot_id[0]++;
    self->boot_ns = TMK_MINUTE;
    self->wall_offset_ns = self->store->now.wall_ns + wrong_ns - self->boot_ns;
    self->filter = (tmk_clock_filter){.boot = self->boot_id[0]};
}

void world_pass(world *self, int64_t duration_ns)
{
    self->store->now.wall_ns += duration_ns;
    self->store->now.boot_ns += duration_ns;
    self->boot_ns += duration_ns + duration_ns * self->drift_ppm / 1000000;
}

void world_ask_time(world *self, int64_t out_ns, int64_t back_ns)
{
    tmk_round_trip trip = {.sent_ns = self->boot_ns, .wall_offset_ns = self->wall_offset_ns};
    world_pass(self, out_ns);
    trip.received_wall_ns = trip.answered_wall_ns = self->store->now.wall_ns;
    world_pass(self, back_ns);
    trip.returned_ns = self->boot_ns;
    tmk_clock_filter_add(&self->filter, &trip);
}

static GBytes *encode_timeline(int64_t number, int64_t ts)
{
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    tmk_timeline_add(block, TMK_SPANS,
                     &(tmk_span_record){.id = number, .ts = ts, .dur = WORLD_DURATION_NS});
    tmk_timeline_add(block, TMK_EVENTS, &(tmk_event_record){.id = number, .ts = ts});
    tmk_timeline_add(block, TMK_SCHED,
                     &(tmk_sched_record){.tid = number, .ts = ts, .dur = WORLD_DURATION_NS});
    return tmk_timeline_encode(block);
}

static GBytes *encode_frame(world *self, int64_t number, int64_t ts)
{
    g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
    g_autoptr(tmk_frame) frame = tmk_frame_new(self->layout);
    frame->ts = ts;
    tmk_frame_set(frame, 0, 0, (tmk_cell){.integer = number});
    tmk_frame_writer_add(writer, frame);
    return tmk_frame_writer_finish(writer, NULL);
}

GBytes *world_record(world *self)
{
    world_pass(self, 200 * TMK_MS);
    g_array_append_val(self->truths, self->store->now.wall_ns);
    int64_t number = self->truths->len;
    int64_t ts = self->boot_ns;
    world_pass(self, 800 * TMK_MS);

    uint8_t agent_id[16] = {1};
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof agent_id, agent_id};
    origin.boot_id = (ProtobufCBinaryData){sizeof self->boot_id, self->boot_id};
    origin.run_id = self->boot_id[0];
    origin.host = "h";
    origin.started = TMK_MINUTE;
    origin.started_wall = origin.started + self->wall_offset_ns;
    g_autofree char *source = g_strdup_printf("%" G_GINT64_FORMAT, number); /* So none merge. */
    Telemark__V1__Gap gap = TELEMARK__V1__GAP__INIT;
    gap.source = source;
    gap.reason = "toy";
    gap.start_wall = ts + self->wall_offset_ns;
    gap.duration = WORLD_DURATION_NS;
    gap.extent_case = TELEMARK__V1__GAP__EXTENT_COUNT;
    gap.count = number;
    g_autoptr(GBytes) frames = encode_frame(self, number, ts);
    g_autoptr(GBytes) block = encode_timeline(number, ts);
    ProtobufCBinaryData timeline = tmk_message_borrow_bytes(block);

    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = (uint64_t)number;
    batch.sealed = self->boot_ns;
    batch.wall_offset = self->wall_offset_ns;
    batch.frames = tmk_message_borrow_bytes(frames);
    batch.n_timeline = batch.n_gaps = 1;
    batch.timeline = &timeline;
    batch.gaps = (Telemark__V1__Gap *[]){&gap};
    return tmk_message_pack(&batch.base);
}

void world_deliver(world *self, GBytes *batch)
{
    tmk_store *writer = self->store->writer;
    g_auto(tmk_receipt) receipt = {0};
    assert_true(tmk_store_begin(writer, self->store->now, NULL));
    tmk_store_use_clock(writer, self->filter.has_given ? &self->filter.given : NULL);
    assert_true(tmk_store_add_batch(writer, g_bytes_get_data(batch, NULL), g_bytes_get_size(batch),
                                    &receipt, NULL));
    assert_int_equal(receipt.outcome, TMK_STORED);
    assert_true(tmk_store_commit(writer, NULL));
    g_bytes_unref(batch);
}

int64_t world_value(world *self, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *sql = g_strdup_vprintf(format, args);
    va_end(args);
    g_autoptr(GError) error = NULL;
    g_autoptr(sql_answer) answer = answer_from_engine(self->engine, sql, &error);
    assert_no_error(error);
    assert_int_equal(answer->values->len, 1);
    answer_value value = g_array_index(answer->values, answer_value, 0);
    assert_int_equal(value.type, SQLITE_INTEGER);
    return value.integer;
}

int64_t world_miss(world *self, int number)
{
    return world_value(self, "SELECT ts FROM spans WHERE id = %d", number) -
           g_array_index(self->truths, int64_t, number - 1);
}
