#include "tests/unit/agent/rig.h"

enum {
    ROOMY = 64 << 20,
    SMALL = 64 << 10,
    MANY_FRAMES = 100000 /* More than one batch takes. */
};

typedef struct {
    rig *rig;
    tmk_parcel *parcel;
    GThread *thread;
    GAsyncQueue *sealed; /* Gets an item for each batch. */
    int returned;
} producer;

static void note_sealed(void *queue)
{
    g_async_queue_push(queue, queue);
}

static void *hand_over(void *data)
{
    producer *one = data;
    bool spooled = tmk_batcher_spool_parcel(one->rig->batcher, one->parcel, one->rig->now_ns);
    g_atomic_int_set(&one->returned, spooled);
    return NULL;
}

/* Returns once the parcel is sealed. */
static void begin_parcel(producer *one, rig *self, int frames)
{
    *one = (producer){.rig = self, .parcel = tmk_parcel_new("toy"), .sealed = g_async_queue_new()};
    self->frame->ts = one->parcel->since_ns = self->now_ns;
    for (int i = 0; i < frames; i++) {
        tmk_parcel_add_frame(one->parcel, self->frame);
    }
    tmk_gaps_add(one->parcel->gaps, &(tmk_gap){.source = "toy", .reason = "no room", .count = 7});
    assert_true(tmk_parcel_close(one->parcel));
    tmk_batcher_set_waker(self->batcher, note_sealed, one->sealed);
    one->thread = g_thread_new("producer", hand_over, one);
    g_async_queue_pop(one->sealed);
    tmk_batcher_set_waker(self->batcher, NULL, NULL);
}

static void end_parcel(producer *one)
{
    g_thread_join(one->thread);
    assert_true(one->returned);
    g_async_queue_unref(one->sealed);
    tmk_parcel_free(one->parcel);
}

static void spool_parcel(rig *self, int frames)
{
    producer one;
    begin_parcel(&one, self, frames);
    assert_false(g_atomic_int_get(&one.returned));
    tmk_outbox_collect(self->outbox, self->now_ns);
    end_parcel(&one);
}

static void a_parcel_of_several_batches_outlives_a_crash_whole(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    tmk_parcel_name name = tmk_batcher_next_parcel(self->batcher);
    spool_parcel(self, MANY_FRAMES);
    rig_start_run(self, ROOMY);
    assert_false(tmk_batcher_lost_parcel(self->batcher, name));
    rig_carry_all(self);
    assert_true(self->stored->len > 1);
    assert_int_equal(rig_stored_frames(self), MANY_FRAMES);
    assert_int_equal(rig_lost(self, "toy", "no room"), 7);
}

static void the_next_run_knows_which_parcel_never_reached_the_spool(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    tmk_parcel_name kept = tmk_batcher_next_parcel(self->batcher);
    spool_parcel(self, 1);
    rig_live(self, 1);
    tmk_parcel_name lost = tmk_batcher_next_parcel(self->batcher);
    rig_start_run(self, ROOMY);
    assert_false(tmk_batcher_lost_parcel(self->batcher, kept));
    assert_true(tmk_batcher_lost_parcel(self->batcher, lost));
    lost.run_id += 100;
    assert_false(tmk_batcher_lost_parcel(self->batcher, lost));
}

static void a_half_full_spool_is_crowded_and_what_it_drops_is_counted(void **state)
{
    rig *self = *state;
    rig_start_run(self, SMALL);
    spool_parcel(self, 1);
    assert_false(tmk_batcher_is_crowded(self->batcher));
    spool_parcel(self, MANY_FRAMES);
    assert_true(tmk_batcher_is_crowded(self->batcher));
    rig_carry_all(self);
    assert_true(rig_lost(self, "toy", "spool was full") > 0);
    assert_int_equal(rig_stored_frames(self) + rig_lost(self, "toy", ""), 1 + MANY_FRAMES + 2 * 7);
    tmk_outbox_collect(self->outbox, self->now_ns);
    assert_false(tmk_batcher_is_crowded(self->batcher));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_parcel_of_several_batches_outlives_a_crash_whole),
        rig_test(the_next_run_knows_which_parcel_never_reached_the_spool),
        rig_test(a_half_full_spool_is_crowded_and_what_it_drops_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
