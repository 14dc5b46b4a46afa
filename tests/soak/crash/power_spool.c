/* Three runs of an agent, lived again for each write, sync, truncation and deletion of its spool,
 * and for each way in which the disk can fail there. */
#include "schema/message.h"
#include "tests/soak/crash/disk.h"
#include "tests/unit/agent/rig.h"
#include "tests/unit/storage/history.h"

enum {
    SHORT_STRIDE = 40,
    SPOOL_BYTES = 16 << 10
};

/* r: a run starts. s: it stops cleanly. k: it is killed. l: a second in which the collector
 * answers. o: one of outage. O: a dozen of those, so that the spool fills and is checkpointed.
 * m: room is made, since a run whose disk is full from its start to its kill can leave no trace. */
static const char story[] = "rllOsrolOmOkrOOOOlos";

typedef struct {
    rig *agent;
    GArray *read_ns; /* When each frame was read. */
} life;

static void start_run(life *self)
{
    g_clear_pointer(&self->agent->outbox, tmk_outbox_close);
    if (disk.is_off) {
        disk_recover();
    }
    self->agent->now_ns += TMK_MINUTE;
    rig_start_run(self->agent, SPOOL_BYTES);
}

static void live_second(life *self, rig_network network)
{
    while (disk.is_off) {
        start_run(self);
    }
    rig_live(self->agent, 1);
    g_array_append_val(self->read_ns, self->agent->now_ns);
    while (!disk.is_off && rig_carry(self->agent, network) && network == RIG_ANSWERS) {
    }
}

static void make_room(void)
{
    if (!disk.is_off) {
        disk_recover();
    }
}

static void end_run(life *self, bool cleanly)
{
    rig *agent = self->agent;
    if (cleanly) {
        make_room();
        tmk_batcher_finish(agent->batcher, agent->now_ns);
        tmk_outbox_collect(agent->outbox, agent->now_ns);
    }
    g_clear_pointer(&agent->outbox, tmk_outbox_close);
}

static void take_step(life *self, char step)
{
    if (step == 'r') {
        start_run(self);
    } else if (step == 's' || step == 'k') {
        end_run(self, step == 's');
    } else if (step == 'm') {
        make_room();
    } else {
        for (int left = step == 'O' ? 12 : 1; left > 0; left--) {
            live_second(self, step == 'l' ? RIG_ANSWERS : RIG_AWAY);
        }
    }
}

static bool is_accounted_for(const rig *agent, int64_t read_ns)
{
    int copies = 0;
    bool in_gap = false;
    for (guint i = 0; i < agent->stored->len; i++) {
        const Telemark__V1__Batch *batch = agent->stored->pdata[i];
        copies += batch->frames.len > 0 && batch->sealed == read_ns;
        for (size_t g = 0; g < batch->n_gaps; g++) {
            int64_t into_ns = read_ns + RIG_WALL_OFFSET_NS - batch->gaps[g]->start_wall;
            in_gap |= into_ns >= 0 && into_ns <= batch->gaps[g]->duration;
        }
    }
    assert_in_range(copies, 0, 1);
    return copies == 1 || in_gap;
}

/* Gives the first frame that is neither delivered nor in a gap, or -1. */
static int live(disk_fault fault, size_t at, char **operations)
{
    void *state;
    rig_set_up(&state);
    g_autoptr(GArray) read_ns = g_array_new(false, false, sizeof(int64_t));
    life self = {.agent = state, .read_ns = read_ns};
    disk_reset(history_seed() + at);
    disk_plan(fault, at);
    for (const char *step = story; *step != '\0'; step++) {
        take_step(&self, *step);
    }
    if (operations != NULL) {
        *operations = g_strdup(disk.operations->str);
    }
    disk_plan(fault, SIZE_MAX / 2);
    disk_cut(DISK_TEARS);
    live_second(&self, RIG_ANSWERS);
    start_run(&self); /* With no backlog, whose old reports of health would come last. */
    live_second(&self, RIG_ANSWERS);
    assert_int_equal(tmk_outbox_batch_count(self.agent->outbox), 0);
    assert_string_equal(rig_state(self.agent, "spool"), "ok");

    int missing = -1;
    for (guint i = read_ns->len; i-- > 0;) {
        missing =
            is_accounted_for(self.agent, g_array_index(read_ns, int64_t, i)) ? missing : (int)i;
    }
    rig_tear_down(&state);
    return missing;
}

static void what_a_fault_costs_the_spool_is_in_a_gap(G_GNUC_UNUSED void **state)
{
    g_autofree char *operations = NULL;
    assert_int_equal(live(DISK_ERRS, SIZE_MAX / 2, &operations), -1);
    int faults = 0;
    int failures = 0;
    for (size_t at = 0; operations[at] != '\0'; at++) {
        for (disk_fault fault = 0; fault < DISK_FAULTS; fault++) {
            g_random_set_seed(history_seed() + at * DISK_FAULTS + fault); /* The rig resets it. */
            if (!disk_is_tried(operations, at, SHORT_STRIDE)) {
                continue;
            }
            int missing = live(fault, at, NULL);
            faults++;
            if (missing >= 0) {
                failures++;
                print_error("%s at operation %zu (%c): frame %d is lost, and in no gap\n",
                            disk_fault_names[fault], at, operations[at], missing);
            }
        }
    }
    print_message("spool: %d faults among %zu operations\n", faults, strlen(operations));
    assert_int_equal(failures, 0);
}

static void a_disk_that_ignores_syncs_fails_the_test(G_GNUC_UNUSED void **state)
{
    disk.ignores_syncs = true;
    int missing = live(DISK_FORGETS, 200, NULL);
    disk.ignores_syncs = false;
    assert_int_not_equal(missing, -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_disk_that_ignores_syncs_fails_the_test),
        cmocka_unit_test(what_a_fault_costs_the_spool_is_in_a_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
