/* Which host a run's batches go to, and when a host counts as silent. */
#include "base/clock.h"
#include "storage/writer.h"
#include "tests/unit/storage/scratch_store.h"
#include "tests/unit/unit.h"

/* All runs have one agent id and one name. */
typedef struct {
    uint64_t id, seat, sequence;
} run;

typedef struct {
    const run *sender; /* By default, the batch's own run. */
    const char *host;  /* By default, "web". */
    bool behind, last, unclean;
} call;

static tmk_outcome publish(scratch_store *store, run *from, call how)
{
    uint8_t agent_id[16] = {1};
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof agent_id, agent_id};
    origin.host = (char *)(how.host != NULL ? how.host : "web");
    origin.run_id = from->id;
    origin.started_wall = (int64_t)from->id;
    origin.seat = from->seat;
    Telemark__V1__HostInfo info = TELEMARK__V1__HOST_INFO__INIT;
    info.publish_interval_ns = TMK_SECOND;
    Telemark__V1__Gap gap = TELEMARK__V1__GAP__INIT;
    gap.source = "agent";
    gap.reason = "unclean";
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = from->sequence + 1;
    batch.sealed = store->now.wall_ns;
    batch.host_info = &info;
    batch.last = how.last;
    batch.n_gaps = how.unclean;
    batch.gaps = (Telemark__V1__Gap *[]){&gap};
    g_autoptr(GBytes) packed = tmk_message_pack(&batch.base);
    ProtobufCBinaryData bytes = tmk_message_borrow_bytes(packed);

    g_auto(tmk_receipt) receipt = {0};
    assert_true(tmk_store_begin(store->writer, store->now, NULL));
    tmk_store_begin_call(store->writer, (how.sender != NULL ? how.sender : from)->id);
    assert_true(tmk_store_add_batch(store->writer, bytes.data, bytes.len, &receipt, NULL));
    assert_true(tmk_store_end_call(store->writer, !how.behind, NULL));
    assert_true(tmk_store_commit(store->writer, NULL));
    from->sequence += receipt.outcome != TMK_DEFERRED;
    return receipt.outcome;
}

/* Once a second, each of the runs publishes. */
static void live(scratch_store *store, int seconds, run *one, run *other)
{
    for (int i = 0; i < seconds; i++) {
        scratch_store_wait(store, TMK_SECOND);
        for (run **each = (run *[]){one, other, NULL}; *each != NULL; each++) {
            assert_int_not_equal(publish(store, *each, (call){0}), TMK_REFUSED);
        }
    }
}

static void expect(const scratch_store *store, const char *sql, const char *expected)
{
    sqlite3 *db;
    sqlite3_stmt *rows;
    assert_int_equal(sqlite3_open(store->path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &rows, NULL), SQLITE_OK);
    g_autoptr(GString) text = g_string_new("");
    while (sqlite3_step(rows) == SQLITE_ROW) {
        g_string_append_printf(text, "%s;", sqlite3_column_text(rows, 0));
    }
    sqlite3_finalize(rows);
    sqlite3_close(db);
    assert_string_equal(text->str, expected);
}

#define RUNS                                                                                       \
    "SELECT run_id || ' ' || h.name FROM tmk_runs JOIN tmk_hosts h ON h.id = host ORDER BY run_id"
#define GAPS "SELECT substr(reason, 1, 8) || ' ' || ifnull(dur / 1000000000, 'open') FROM gaps"

static void a_clone_and_its_backlog_get_a_host_of_their_own(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    run original = {1, 0xa, 0}, earlier = {2, 0xb, 0}, clone = {3, 0xb, 0};
    live(store, 2, &original, NULL);
    assert_int_equal(publish(store, &clone, (call){0}), TMK_DEFERRED);
    live(store, 3, &original, &clone);
    assert_int_equal(publish(store, &earlier, (call){.sender = &clone}), TMK_STORED);
    expect(store, RUNS, "1 web;2 web~0000000b;3 web~0000000b;");
    clone.sequence = 0;
    assert_int_equal(publish(store, &clone, (call){0}), TMK_DUPLICATE);
}

static void a_clone_counts_against_the_limit_on_hosts(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    store->writer->settings.max_hosts = 1;
    run original = {1, 0xa, 0}, clone = {2, 0xb, 0};
    live(store, 2, &original, NULL);
    assert_int_equal(publish(store, &clone, (call){0}), TMK_DEFERRED);
    live(store, 3, &original, NULL);
    assert_int_equal(publish(store, &clone, (call){0}), TMK_REFUSED);
    expect(store, RUNS, "1 web;");
}

static void a_clone_cannot_take_the_name_while_the_collector_restarts(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    run original = {1, 0xa, 0}, clone = {2, 0xb, 0};
    live(store, 2, &original, NULL);
    store->now.wall_ns += TMK_HOUR;
    scratch_store_reopen(store);
    live(store, 8, &clone, NULL);
    live(store, 2, &original, &clone);
    expect(store, RUNS, "1 web;2 web~0000000b;");
    expect(store, GAPS, "");
}

static void a_restart_or_a_reboot_stays_one_host(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    run first = {1, 0xa, 0}, restarted = {2, 0xa, 0}, rebooted = {3, 0xb, 0}, crashed = {4, 0xc, 0};
    live(store, 2, &first, NULL);
    assert_int_equal(publish(store, &restarted, (call){.unclean = true}), TMK_STORED);
    assert_int_equal(publish(store, &first, (call){0}), TMK_STORED); /* It was still on its way. */
    assert_int_equal(publish(store, &restarted, (call){.last = true}), TMK_STORED);
    assert_int_equal(publish(store, &rebooted, (call){0}), TMK_STORED);
    live(store, 5, &crashed, NULL);
    assert_int_equal(crashed.sequence, 0);
    scratch_store_wait(store, TMK_SECOND);
    assert_int_equal(publish(store, &crashed, (call){.unclean = true}), TMK_STORED);
    expect(store, RUNS, "1 web;2 web;3 web;4 web;");
    expect(store, GAPS, "unclean 0;unclean 0;");
}

static void a_machine_that_was_replaced_leaves_a_gap_and_moves_if_it_returns(void **state)
{
    (void)state;
    g_autoptr(scratch_store) store = scratch_store_new();
    run old = {1, 0xa, 0}, successor = {2, 0xb, 0};
    live(store, 1, &old, NULL);
    live(store, 59, NULL, NULL);
    live(store, 2, &successor, NULL);
    expect(store, RUNS, "1 web;2 web;");
    expect(store, GAPS, "the host 60;");
    live(store, 1, &successor, &old);
    expect(store, RUNS, "1 web~0000000a;2 web;");
}

static void a_crash_is_a_gap_even_if_the_spool_was_lost_with_it(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    live(store, 1, &(run){1, 0xa, 0}, NULL);
    live(store, 9, &(run){2, 0xa, 0}, NULL);
    expect(store, GAPS, "the host 1;");
}

static void a_silence_stands_until_the_backlog_is_in(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    run agent = {1, 0xa, 0};
    live(store, 1, &agent, NULL);
    live(store, 5, NULL, NULL);
    expect(store, GAPS, "");
    live(store, 25, NULL, NULL);
    expect(store, GAPS, "the host open;");
    publish(store, &agent, (call){.behind = true});
    expect(store, GAPS, "the host 30;");
    live(store, 10, NULL, NULL);
    expect(store, GAPS, "the host open;");
    publish(store, &agent, (call){.last = true});
    live(store, 60, NULL, NULL);
    expect(store, GAPS, "");
}

static void
a_silence_starts_with_the_run_if_its_first_batches_never_came(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    run late = {.id = 5, .seat = 0xa, .sequence = 900}; /* Its id is also its start. */
    assert_int_equal(publish(store, &late, (call){.behind = true}), TMK_STORED);
    live(store, 6, NULL, NULL);
    expect(store, "SELECT ts FROM gaps", "5;");
}

static void what_a_restore_lost_is_no_part_of_a_later_silence(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    run agent = {1, 0xa, 0};
    live(store, 1, &agent, NULL);
    agent.sequence += 100;
    live(store, 20, &agent, NULL);
    live(store, 10, NULL, NULL);
    publish(store, &agent, (call){.behind = true});
    expect(store, GAPS, "the host 10;");
}

static void a_goodbye_from_a_renamed_agents_spool_ends_the_silence(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    run old = {1, 0xa, 0}, renamed = {2, 0xa, 0};
    live(store, 1, &old, NULL);
    live(store, 30, NULL, NULL);
    expect(store, GAPS, "the host open;");
    publish(store, &old, (call){.sender = &renamed, .last = true});
    live(store, 30, NULL, NULL);
    expect(store, GAPS, "");
}

static void a_batch_counts_once_though_it_comes_again_under_a_new_name(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    run old = {1, 0xa, 0}, renamed = {2, 0xa, 0};
    live(store, 1, &old, NULL);
    old.sequence = 0;
    assert_int_equal(publish(store, &old, (call){.sender = &renamed, .host = "db"}), TMK_DUPLICATE);
    assert_int_equal(publish(store, &old, (call){.sender = &renamed, .host = "db"}), TMK_STORED);
}

static void a_host_that_died_while_the_collector_was_away_is_noticed(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    live(store, 1, &(run){1, 0xa, 0}, NULL);
    store->now.wall_ns += TMK_HOUR;
    scratch_store_reopen(store);
    live(store, 14, NULL, NULL);
    expect(store, GAPS, "");
    live(store, 1, NULL, NULL);
    expect(store, GAPS, "the host open;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clone_and_its_backlog_get_a_host_of_their_own),
        cmocka_unit_test(a_clone_counts_against_the_limit_on_hosts),
        cmocka_unit_test(a_clone_cannot_take_the_name_while_the_collector_restarts),
        cmocka_unit_test(a_restart_or_a_reboot_stays_one_host),
        cmocka_unit_test(a_machine_that_was_replaced_leaves_a_gap_and_moves_if_it_returns),
        cmocka_unit_test(a_crash_is_a_gap_even_if_the_spool_was_lost_with_it),
        cmocka_unit_test(a_silence_stands_until_the_backlog_is_in),
        cmocka_unit_test(a_batch_counts_once_though_it_comes_again_under_a_new_name),
        cmocka_unit_test(what_a_restore_lost_is_no_part_of_a_later_silence),
        cmocka_unit_test(a_goodbye_from_a_renamed_agents_spool_ends_the_silence),
        cmocka_unit_test(a_silence_starts_with_the_run_if_its_first_batches_never_came),
        cmocka_unit_test(a_host_that_died_while_the_collector_was_away_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
