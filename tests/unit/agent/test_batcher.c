#include "agent/uplink/clock_filter.h"
#include "schema/limits.h"
#include "tests/unit/agent/rig.h"

static const Telemark__V1__Batch *seal(rig *self)
{
    tmk_batcher_seal(self->batcher, self->now_ns);
    rig_store_sealed(self);
    return self->stored->pdata[self->stored->len - 1];
}

static tmk_timeline *make_full_block(void)
{
    tmk_timeline *block = tmk_timeline_new();
    while (!tmk_timeline_is_full(block)) {
        int64_t noise = (int64_t)g_random_int() << 16;
        tmk_timeline_add(block, TMK_SPANS,
                         &(tmk_span_record){.id = noise + 1, .ts = noise, .dur = noise / 3});
    }
    return block;
}

static void the_host_is_described_once_and_statuses_when_one_changes(void **state)
{
    rig *self = *state;
    tmk_batcher_set_status(self->batcher, "cpu", "ok", "");
    tmk_batcher_set_status(self->batcher, "disk", "ok", "");
    assert_non_null(seal(self)->host_info);
    tmk_batcher_set_status(self->batcher, "disk", "ok", "");
    const Telemark__V1__Batch *quiet = seal(self);
    assert_null(quiet->host_info);
    assert_int_equal(quiet->n_sources, 0);
    tmk_batcher_set_status(self->batcher, "disk", "failing", "cut \xc3");
    assert_int_equal(seal(self)->n_sources, 2);
    assert_string_equal(rig_state(self, "disk"), "failing");
}

static void the_wall_offset_changes_only_when_the_clock_is_stepped(void **state)
{
    rig *self = *state;
    tmk_batcher_follow_wall_clock(self->batcher, RIG_WALL_OFFSET_NS + 80, 1);
    assert_int_equal(tmk_batcher_wall_offset(self->batcher), RIG_WALL_OFFSET_NS);
    tmk_batcher_add_frame(self->batcher, "toy", self->frame);
    int64_t stepped_ns = RIG_WALL_OFFSET_NS - 6 * TMK_HOUR;
    tmk_batcher_follow_wall_clock(self->batcher, stepped_ns, 2);
    assert_int_equal(tmk_batcher_wall_offset(self->batcher), stepped_ns);
    assert_int_equal(seal(self)->wall_offset, stepped_ns);
    const Telemark__V1__Batch *before = self->stored->pdata[0];
    assert_int_equal(before->wall_offset, RIG_WALL_OFFSET_NS);
    assert_true(before->frames.len > 0);
}

static void many_frames_are_split_below_the_limits(void **state)
{
    rig *self = *state;
    for (int i = 0; i < TMK_MAX_BATCH_FRAMES + 1; i++) {
        tmk_batcher_add_frame(self->batcher, "toy", self->frame);
    }
    seal(self);
    assert_true(self->stored->len > 1);
    assert_int_equal(rig_stored_frames(self), TMK_MAX_BATCH_FRAMES + 1);
}

static void a_full_block_seals_at_once_and_a_stuck_uplink_makes_gaps(void **state)
{
    rig *self = *state;
    g_autoptr(tmk_timeline) block = make_full_block();
    g_autoptr(GBytes) encoded = tmk_timeline_encode(block);
    size_t offered = (32 << 20) / g_bytes_get_size(encoded) + 3;
    for (size_t i = 0; i < offered; i++) {
        tmk_batcher_add_timeline(self->batcher, "sdk", block);
    }
    rig_store_sealed(self);
    size_t kept = self->stored->len;
    assert_in_range(kept, offered - 3, offered - 1);
    seal(self);
    assert_int_equal(rig_lost(self, "sdk", "fast enough"),
                     (offered - kept) * tmk_timeline_records(block));
}

static void nothing_follows_the_last_batch(void **state)
{
    rig *self = *state;
    tmk_batcher_finish(self->batcher, self->now_ns);
    tmk_batcher_add_frame(self->batcher, "toy", self->frame);
    assert_true(seal(self)->last);
    assert_int_equal(self->stored->len, 1);
}

/* To a collector that is 3 s ahead, and that holds the call for 5 ms. */
static const Telemark__V1__ClockReading *travel(tmk_clock_filter *filter, int64_t sent_ns,
                                                int64_t out_ns, int64_t back_ns)
{
    int64_t received_ns = sent_ns + out_ns + RIG_WALL_OFFSET_NS + 3 * TMK_SECOND;
    return tmk_clock_filter_add(
        filter, &(tmk_round_trip){.sent_ns = sent_ns,
                                  .returned_ns = sent_ns + out_ns + 5 * TMK_MS + back_ns,
                                  .received_wall_ns = received_ns,
                                  .answered_wall_ns = received_ns + 5 * TMK_MS,
                                  .wall_offset_ns = RIG_WALL_OFFSET_NS});
}

static void clock_readings_bound_the_offset_and_are_each_minutes_best(void **state)
{
    (void)state;
    tmk_clock_filter filter = {0};
    const Telemark__V1__ClockReading *first = travel(&filter, 0, 900 * TMK_US, 100 * TMK_US);
    assert_int_equal(first->offset, 3 * TMK_SECOND + 400 * TMK_US);
    assert_in_range(first->error, 500 * TMK_US, 501 * TMK_US);
    for (int second = 1; second < 60; second++) {
        int64_t way_ns = (second == 20 ? 300 : 700) * TMK_US;
        assert_null(travel(&filter, second * TMK_SECOND, way_ns, way_ns));
    }
    const Telemark__V1__ClockReading *best = travel(&filter, TMK_MINUTE, TMK_MS, TMK_MS);
    assert_int_equal(best->offset, 3 * TMK_SECOND);
    assert_in_range(best->error, 300 * TMK_US, 301 * TMK_US);
    const Telemark__V1__ClockReading *sharper =
        travel(&filter, 61 * TMK_SECOND, 100 * TMK_US, 100 * TMK_US);
    assert_in_range(sharper->error, 100 * TMK_US, 101 * TMK_US);
}

static void a_step_of_the_hosts_clock_is_reported_at_once(void **state)
{
    (void)state;
    tmk_clock_filter filter = {0};
    assert_non_null(travel(&filter, 0, TMK_MS, TMK_MS));
    int64_t received_ns = TMK_SECOND + TMK_MS + RIG_WALL_OFFSET_NS + 3 * TMK_SECOND;
    const Telemark__V1__ClockReading *stepped = tmk_clock_filter_add(
        &filter, &(tmk_round_trip){.sent_ns = TMK_SECOND,
                                   .returned_ns = TMK_SECOND + 2 * TMK_MS,
                                   .received_wall_ns = received_ns,
                                   .answered_wall_ns = received_ns,
                                   .wall_offset_ns = RIG_WALL_OFFSET_NS + 3 * TMK_SECOND});
    assert_non_null(stepped);
    assert_int_equal(stepped->offset, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(the_host_is_described_once_and_statuses_when_one_changes),
        rig_test(the_wall_offset_changes_only_when_the_clock_is_stepped),
        rig_test(many_frames_are_split_below_the_limits),
        rig_test(a_full_block_seals_at_once_and_a_stuck_uplink_makes_gaps),
        rig_test(nothing_follows_the_last_batch),
        rig_test(clock_readings_bound_the_offset_and_are_each_minutes_best),
        rig_test(a_step_of_the_hosts_clock_is_reported_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
