#include "agent/uplink/refusals.h"
#include "tests/unit/agent/rig.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    ROOMY = 64 << 20,
    SMALL = 64 << 10
};

static const Telemark__V1__Batch *stored(const rig *self, guint index)
{
    assert_in_range(index, 0, self->stored->len - 1);
    return self->stored->pdata[index];
}

static void live_in_outage(rig *self, int seconds)
{
    for (int i = 0; i < seconds; i++) {
        rig_live(self, 1);
        rig_carry(self, RIG_AWAY);
    }
}

static void stop_cleanly(rig *self)
{
    tmk_batcher_finish(self->batcher, self->now_ns);
    tmk_outbox_collect(self->outbox, self->now_ns);
    g_clear_pointer(&self->outbox, tmk_outbox_close);
}

static void edit_spool(const rig *self, const char *sql)
{
    sqlite3 *db;
    assert_int_equal(sqlite3_open(self->spool_path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

static int64_t spool_size(const rig *self)
{
    GStatBuf status;
    assert_int_equal(g_stat(self->spool_path, &status), 0);
    return status.st_size;
}

static void after_an_hours_outage_live_data_goes_first_and_nothing_is_lost(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    live_in_outage(self, 3600);
    rig_carry_all(self);
    assert_int_equal(stored(self, 0)->sequence, 3600);
    assert_int_equal(stored(self, 1)->sequence, 1);
    assert_int_equal(rig_stored_frames(self), 3600);
    assert_in_range(self->calls, 2, 20);
    assert_int_equal(self->duplicates, 0);

    stop_cleanly(self);
    assert_in_range(spool_size(self), 1, 64 << 10);
}

static void live_batches_overtake_a_backlog_that_is_on_its_way(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    live_in_outage(self, 1000);
    rig_carry(self, RIG_ANSWERS);
    assert_non_null(tmk_outbox_ship(self->outbox, self->now_ns));
    assert_null(tmk_outbox_ship(self->outbox, self->now_ns));

    for (int in_flight = 1; in_flight < 4; in_flight++) {
        rig_live(self, 1);
        const tmk_shipment *live = tmk_outbox_ship(self->outbox, self->now_ns);
        assert_int_equal(tmk_shipment_request(live)->n_batches, 1);
        assert_int_equal(tmk_shipment_request(live)->n_layouts, 0);
    }
    rig_live(self, 1);
    assert_null(tmk_outbox_ship(self->outbox, self->now_ns));
}

static void a_deferred_backlog_backs_off_while_live_batches_flow(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    live_in_outage(self, 1000);
    for (int second = 1; second <= 300; second++) {
        rig_live(self, 1);
        while (rig_carry(self, RIG_DEFERS_BACKLOGS)) {
        }
        assert_int_equal(rig_stored_frames(self), second);
    }
    assert_in_range(self->calls - 300, 10, 30);

    for (int second = 0; second < 90; second++) {
        rig_live(self, 1);
        while (rig_carry(self, RIG_ANSWERS)) {
        }
    }
    assert_int_equal(rig_stored_frames(self), 1390);
    assert_int_equal(self->duplicates, 0);
}

static void a_goodbye_waits_for_the_backlog(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    live_in_outage(self, 100);
    tmk_batcher_finish(self->batcher, self->now_ns);
    tmk_outbox_collect(self->outbox, self->now_ns);
    while (rig_carry(self, RIG_DEFERS_BACKLOGS)) {
    }
    assert_int_equal(self->stored->len, 1);
    assert_int_equal(stored(self, 0)->sequence, 100);
    assert_int_equal(tmk_outbox_batch_count(self->outbox), 100);

    while (self->stored->len < 100) {
        assert_false(self->caught_up);
        self->now_ns += TMK_SECOND;
        assert_true(rig_carry(self, RIG_ANSWERS));
    }
    assert_true(self->caught_up);
    assert_false(tmk_outbox_has_passed(self->outbox, tmk_outbox_mark(self->outbox)));
    rig_carry_all(self);
    assert_true(stored(self, 100)->last);
}

static void the_spool_stays_small_while_the_collector_answers(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    for (int second = 0; second < 3000; second++) {
        rig_live(self, 1);
        rig_carry_all(self);
    }
    g_autofree char *wal = g_strconcat(self->spool_path, "-wal", NULL);
    GStatBuf status;
    assert_int_equal(g_stat(wal, &status), 0);
    assert_in_range(status.st_size, 1, 1100 << 10);
    assert_in_range(spool_size(self), 1, 64 << 10);
}

static void only_the_newest_refused_batches_are_kept(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    for (int i = 0; i < 2 * TMK_MAX_REFUSALS; i++) {
        self->refused_sequence = 2 * (uint64_t)i + 1; /* The others report them. */
        rig_live(self, 1);
        rig_carry_all(self);
    }
    assert_int_equal(rig_lost(self, "toy", "too many series"), 2 * TMK_MAX_REFUSALS);
    g_autofree char *path = g_build_filename(self->folder, "refused", NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    int files = 0;
    while (g_dir_read_name(folder) != NULL) {
        files++;
    }
    assert_int_equal(files, 2 * TMK_MAX_REFUSALS);
    int64_t last_id = tmk_outbox_mark(self->outbox) - 1;
    g_autofree char *newest = g_strdup_printf("%s/%019" G_GINT64_FORMAT ".pb", path, last_id);
    assert_true(g_file_test(newest, G_FILE_TEST_EXISTS));
}

static void the_spool_outlives_a_clean_stop_and_leaves_no_gap(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    live_in_outage(self, 20);
    stop_cleanly(self);
    rig_start_run(self, ROOMY);
    rig_carry_all(self);
    assert_int_equal(rig_stored_frames(self), 20);
    assert_true(stored(self, 20)->last);
    rig_live(self, 1);
    rig_carry_all(self);
    assert_int_equal(rig_unknown_gaps(self, ""), 0);
}

static void an_unclean_stop_is_a_gap_of_unknown_count(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    live_in_outage(self, 5);
    int64_t died_ns = self->now_ns;
    self->now_ns += TMK_MINUTE;
    rig_start_run(self, ROOMY);
    rig_live(self, 1);
    rig_carry_all(self);
    assert_int_equal(rig_stored_frames(self), 6);
    assert_int_equal(rig_unknown_gaps(self, "did not stop cleanly"), 1);
    assert_int_equal(stored(self, 0)->gaps[0]->start_wall, died_ns + RIG_WALL_OFFSET_NS);
    assert_int_equal(stored(self, 0)->gaps[0]->duration, TMK_MINUTE);
}

static void a_full_spool_drops_the_oldest_and_counts_only_what_never_arrived(void **state)
{
    rig *self = *state;
    rig_start_run(self, SMALL);
    rig_live(self, 3);
    rig_carry(self, RIG_LOSES_RECEIPTS);
    tmk_batcher_add_gap(self->batcher, &(tmk_gap){.source = "sdk", .reason = "full", .count = 7});
    live_in_outage(self, 1000);
    assert_in_range(spool_size(self), 1, 4 * SMALL);
    rig_carry_all(self);

    int64_t lost = rig_lost(self, "toy", "spool was full");
    assert_in_range(lost, 800, 1000);
    assert_int_equal(rig_stored_frames(self) + lost, 1003);
    assert_int_equal(rig_lost(self, "sdk", "full"), 7);
    for (guint i = 3; i < self->stored->len; i++) {
        assert_true(stored(self, i)->frames.len == 0 || stored(self, i)->sequence > 800);
    }

    rig_live(self, 1);
    rig_carry_all(self);
    assert_non_null(stored(self, self->stored->len - 1)->host_info);
}

static void an_outage_of_many_spoolfuls_stays_bounded_and_counted(void **state)
{
    rig *self = *state;
    rig_start_run(self, SMALL);
    live_in_outage(self, 3 * 3600);
    assert_in_range(spool_size(self), 1, 4 * SMALL);
    rig_carry_all(self);
    assert_in_range(rig_stored_frames(self), 50, 200);
    assert_int_equal(rig_stored_frames(self) + rig_lost(self, "toy", ""), 3 * 3600);
}

static void whatever_the_network_does_each_frame_is_stored_or_counted_once(void **state)
{
    rig *self = *state;
    rig_start_run(self, 4 * SMALL);
    int read = 0;
    for (int step = 0; step < 60; step++) {
        int seconds = g_random_int_range(1, step % 20 == 0 ? 900 : 20);
        rig_live(self, seconds);
        read += seconds;
        for (int calls = g_random_int_range(0, 3); calls > 0; calls--) {
            rig_carry(self, (rig_network)g_random_int_range(0, 3));
        }
        if (g_random_int_range(0, 10) == 0) {
            rig_start_run(self, 4 * SMALL);
        }
    }
    rig_carry_all(self);
    assert_true(self->duplicates > 0 && rig_lost(self, "toy", "") > 0);
    assert_int_equal(rig_stored_frames(self) + rig_lost(self, "toy", ""), read);
}

static void a_collector_with_a_new_store_is_given_layouts_and_the_host_again(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    rig_live(self, 1);
    rig_carry_all(self);
    g_hash_table_remove_all(self->layouts);
    for (int i = 0; i < 2; i++) {
        rig_live(self, 1);
        rig_carry_all(self);
    }
    assert_int_equal(rig_stored_frames(self), 3);
    assert_null(stored(self, 1)->host_info);
    assert_non_null(stored(self, 2)->host_info);
}

static void a_refused_batch_becomes_a_gap_and_holds_up_no_other(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    self->refused_sequence = 2;
    rig_live(self, 3);
    rig_carry_all(self);
    assert_int_equal(rig_stored_frames(self), 2);
    assert_int_equal(rig_lost(self, "toy", "too many series"), 1);
}

static void a_mark_is_passed_once_all_before_it_is_acknowledged(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    live_in_outage(self, 3);
    int64_t mark = tmk_outbox_mark(self->outbox);
    rig_carry(self, RIG_ANSWERS);
    assert_false(tmk_outbox_has_passed(self->outbox, mark));
    rig_carry(self, RIG_ANSWERS);
    rig_live(self, 1);
    assert_true(tmk_outbox_has_passed(self->outbox, mark));
}

static void a_batch_that_fails_its_checksum_costs_that_batch_alone(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    live_in_outage(self, 10);
    stop_cleanly(self);
    edit_spool(self, "UPDATE batches SET batch = zeroblob(length(batch)) WHERE sequence = 4");
    rig_start_run(self, ROOMY);
    rig_carry_all(self);
    assert_int_equal(rig_stored_frames(self), 9);
    assert_int_equal(rig_lost(self, "toy", "damaged"), 1);
}

static void a_batch_whose_layout_is_lost_becomes_a_gap(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    live_in_outage(self, 10);
    stop_cleanly(self);
    edit_spool(self, "DELETE FROM layouts");
    rig_start_run(self, ROOMY);
    rig_carry_all(self);
    assert_int_equal(rig_lost(self, "toy", "layout"), 10);
    rig_live(self, 1);
    rig_carry_all(self);
    assert_int_equal(rig_stored_frames(self), 1);
}

static void a_missing_tail_does_not_discard_the_whole_spool(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    live_in_outage(self, 500);
    stop_cleanly(self);
    assert_int_equal(truncate(self->spool_path, spool_size(self) - 10000), 0);
    rig_start_run(self, ROOMY);
    rig_live(self, 1);
    rig_carry_all(self);
    assert_in_range(rig_stored_frames(self), 450, 500);
    assert_int_equal(rig_unknown_gaps(self, "may have lost batches"), 1);
}

static void a_spool_of_rubbish_is_replaced(void **state)
{
    rig *self = *state;
    g_autofree char *rubbish = g_strnfill(10000, 'x');
    assert_true(g_file_set_contents(self->spool_path, rubbish, -1, NULL));
    rig_start_run(self, ROOMY);
    live_in_outage(self, 2);
    rig_start_run(self, ROOMY);
    rig_carry_all(self);
    assert_int_equal(rig_stored_frames(self), 2);
    assert_int_equal(rig_unknown_gaps(self, "damaged"), 1);
}

static void a_spool_of_a_newer_format_is_refused_and_kept(void **state)
{
    rig *self = *state;
    edit_spool(self, "PRAGMA user_version = 2; CREATE TABLE later(x)");
    g_autoptr(GError) error = NULL;
    assert_null(tmk_outbox_open(self->spool_path, ROOMY, self->batcher, self->now_ns, &error));
    assert_contains(error->message, "upgrade Telemark");
    edit_spool(self, "SELECT * FROM later");
}

static void limit_file_size(rlim_t bytes)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = MIN(bytes, limit.rlim_max);
    (void)signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static void on_a_full_disk_it_starts_and_delivers_from_memory(void **state)
{
    rig *self = *state;
    limit_file_size(0);
    rig_start_run(self, ROOMY);
    live_in_outage(self, 30);
    rig_carry_all(self);
    limit_file_size(RLIM_INFINITY);
    assert_int_equal(rig_stored_frames(self), 30);
    assert_string_equal(rig_state(self, "spool"), "failing");
}

static void what_waited_in_memory_is_spooled_once_there_is_room(void **state)
{
    rig *self = *state;
    rig_start_run(self, ROOMY);
    limit_file_size(100000);
    live_in_outage(self, 300);
    limit_file_size(RLIM_INFINITY);
    live_in_outage(self, 15);
    rig_start_run(self, ROOMY);
    rig_carry_all(self);
    assert_int_equal(rig_stored_frames(self), 315);
    assert_string_equal(rig_state(self, "spool"), "ok");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(after_an_hours_outage_live_data_goes_first_and_nothing_is_lost),
        rig_test(live_batches_overtake_a_backlog_that_is_on_its_way),
        rig_test(a_deferred_backlog_backs_off_while_live_batches_flow),
        rig_test(a_goodbye_waits_for_the_backlog),
        rig_test(the_spool_stays_small_while_the_collector_answers),
        rig_test(only_the_newest_refused_batches_are_kept),
        rig_test(the_spool_outlives_a_clean_stop_and_leaves_no_gap),
        rig_test(an_unclean_stop_is_a_gap_of_unknown_count),
        rig_test(a_full_spool_drops_the_oldest_and_counts_only_what_never_arrived),
        rig_test(an_outage_of_many_spoolfuls_stays_bounded_and_counted),
        rig_test(whatever_the_network_does_each_frame_is_stored_or_counted_once),
        rig_test(a_collector_with_a_new_store_is_given_layouts_and_the_host_again),
        rig_test(a_refused_batch_becomes_a_gap_and_holds_up_no_other),
        rig_test(a_mark_is_passed_once_all_before_it_is_acknowledged),
        rig_test(a_batch_that_fails_its_checksum_costs_that_batch_alone),
        rig_test(a_batch_whose_layout_is_lost_becomes_a_gap),
        rig_test(a_missing_tail_does_not_discard_the_whole_spool),
        rig_test(a_spool_of_rubbish_is_replaced),
        rig_test(a_spool_of_a_newer_format_is_refused_and_kept),
        rig_test(on_a_full_disk_it_starts_and_delivers_from_memory),
        rig_test(what_waited_in_memory_is_spooled_once_there_is_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
