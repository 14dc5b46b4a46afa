#include "base/clock.h"
#include "base/protobuf.h"
#include "recording/counters.h"
#include "recording/recording.h"
#include "recording/spaces.h"
#include "tests/unit/unit.h"

typedef struct {
    tmk_recording *recording;
    tmk_timeline *block;
    size_t spans, frames;
    const tmk_frame *frame; /* The latest. */
    int64_t lost;
    char *reason;
} rig;

static const tmk_trace_callbacks *const feed = &tmk_recording_callbacks;

/* Every span of these tests is named "even" or "odd", after its id. */
static void empty_block(void *data)
{
    rig *self = data;
    for (size_t row = 0; row < tmk_timeline_rows(self->block, TMK_SPANS); row++, self->spans++) {
        tmk_span_record span;
        tmk_timeline_get(self->block, TMK_SPANS, row, &span);
        assert_in_range(span.name, 1, tmk_timeline_text_count(self->block) - 1);
        assert_string_equal(tmk_timeline_text(self->block, span.name),
                            span.id % 2 ? "odd" : "even");
    }
    tmk_timeline_clear(self->block);
}

static void take_frame(const tmk_frame *frame, void *data)
{
    rig *self = data;
    self->frame = frame;
    self->frames++;
}

static void note_loss(int64_t count, const char *reason, void *data)
{
    rig *self = data;
    self->lost += count;
    g_free(self->reason);
    self->reason = g_strdup(reason);
}

static int set_up(void **state)
{
    rig *self = *state = g_new0(rig, 1);
    self->block = tmk_timeline_new();
    self->recording = tmk_recording_new(&(tmk_recording_settings){.pid = 42,
                                                                  .max_series = 100,
                                                                  .block = self->block,
                                                                  .empty_block = empty_block,
                                                                  .take_frame = take_frame,
                                                                  .data = self});
    feed->on_origin(&(tmk_trace_origin){.process_name = "toy", .pid = 1}, self->recording);
    return 0;
}

static int tear_down(void **state)
{
    rig *self = *state;
    tmk_recording_free(self->recording);
    tmk_timeline_free(self->block);
    g_free(self->reason);
    g_free(self);
    return 0;
}

static void send_frame(rig *self, const char *space, uint64_t layout, size_t tile_count)
{
    static const tmk_app_stream stream = {
        .name = "used", .help = "", .unit = "", .prefix = "", .suffix = "", .max_stream = ""};
    static const tmk_trace_value values[3];
    const tmk_trace_column plain = {.stream = &stream, .values = values};
    const tmk_trace_column summed = {&stream, values, (double[]){25, 100}, 2};
    feed->on_frame(&(tmk_trace_frame){.event = "after collection",
                                      .space = space,
                                      .help = "",
                                      .tile_title = "",
                                      .layout = layout,
                                      .columns = (const tmk_trace_column *[]){&plain, &summed},
                                      .stream_count = 2,
                                      .tile_names = (const char *[]){"2", "2#2", ""},
                                      .controls = (uint8_t[3]){0},
                                      .tile_count = tile_count},
                   self->recording);
}

static void names_stay_right_across_blocks_and_when_their_numbers_collide(void **state)
{
    rig *self = *state;
    const tmk_trace_text names[] = {{"even", 1}, {"odd", 2}, {"even", 1}, {"odd", 1 + 4096}};
    for (int64_t id = 1; id <= 50000; id++) {
        feed->on_span(&(tmk_trace_span){.id = id, .category = {"", 0}, .name = names[id % 4]},
                      self->recording);
    }
    assert_true(self->spans > 0);
    empty_block(self);
    assert_int_equal(self->spans, 50000);
}

static void the_process_is_named_anew_with_its_threads_once_an_hour(void **state)
{
    rig *self = *state;
    for (int64_t minute = 5; minute < 180; minute += 10) {
        feed->on_thread(&(tmk_trace_thread){minute * TMK_MINUTE, 100 + minute, "worker"},
                        self->recording);
    }
    g_autoptr(GString) named = g_string_new(NULL);
    for (size_t row = 0; row < tmk_timeline_rows(self->block, TMK_THREADS); row++) {
        tmk_thread_record thread;
        tmk_timeline_get(self->block, TMK_THREADS, row, &thread);
        if (thread.tid == 0) {
            g_string_append_printf(named, "%s@%d ", tmk_timeline_text(self->block, thread.name),
                                   (int)(thread.ts / TMK_MINUTE));
        }
    }
    assert_string_equal(named->str, "toy@5 toy@65 toy@125 ");
}

static void a_frame_keeps_its_event_and_summaries_and_gets_distinct_names(void **state)
{
    rig *self = *state;
    send_frame(self, "my.heap", 1, 3);
    const tmk_layout *layout = self->frame->layout;
    assert_string_equal(layout->space->name, "my_heap");
    assert_string_equal(layout->space->streams[1].name, "used#1");
    assert_string_equal(layout->tiles[2], "2#2#1");

    size_t size;
    const void *packed = g_bytes_get_data(self->frame->note, &size);
    Telemark__V1__FrameNote *note =
        tmk_message_unpack(&telemark__v1__frame_note__descriptor, packed, size, NULL);
    assert_string_equal(note->event, "after collection");
    assert_int_equal(note->n_summaries, 1);
    assert_int_equal(note->summaries[0]->stream, 1);
    assert_true(note->summaries[0]->values[0] == 25 && note->summaries[0]->values[1] == 100);
    tmk_message_free(note);
}

static void a_space_that_resizes_gives_its_series_back(void **state)
{
    rig *self = *state;
    for (uint64_t layout = 1; layout <= 100; layout++) {
        send_frame(self, "heap", layout, 1 + layout % 3);
        assert_int_equal(self->frame->layout->tile_count, 1 + layout % 3);
    }
    assert_int_equal(self->frames, 100);
}

static void a_frame_that_belies_its_layout_is_counted_as_lost(void **state)
{
    rig *self = *state;
    send_frame(self, "heap", 1, 1);
    send_frame(self, "heap", 1, 3);
    tmk_recording_take_losses(self->recording, note_loss, self);
    assert_int_equal(self->frames, 1);
    assert_int_equal(self->lost, 1);
}

static void counters_past_the_limit_are_counted_once_and_the_others_go_on(void **state)
{
    rig *self = *state;
    for (int round = 0; round < 2; round++) {
        for (uint32_t i = 1; i <= TMK_MAX_COUNTERS + 5; i++) {
            g_autofree char *name = g_strdup_printf("queue.%u", i);
            feed->on_counter(&(tmk_trace_counter){.name = {name, i}}, self->recording);
        }
        tmk_recording_take_losses(self->recording, note_loss, self);
    }
    assert_int_equal(self->frames, 2 * TMK_MAX_COUNTERS);
    assert_int_equal(self->lost, 10);
    assert_contains(self->reason, "toy (pid 42) has too many counters");
}

#define rig_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(names_stay_right_across_blocks_and_when_their_numbers_collide),
        rig_test(the_process_is_named_anew_with_its_threads_once_an_hour),
        rig_test(a_frame_keeps_its_event_and_summaries_and_gets_distinct_names),
        rig_test(a_space_that_resizes_gives_its_series_back),
        rig_test(a_frame_that_belies_its_layout_is_counted_as_lost),
        rig_test(counters_past_the_limit_are_counted_once_and_the_others_go_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
