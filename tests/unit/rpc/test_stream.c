#include "tests/unit/rpc/toy.h"

static void read_count(tmk_rpc_stream *stream, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Test__Note) note = tmk_rpc_stream_next(stream, &error);
        assert_no_error(error);
        assert_non_null(note);
        assert_int_equal(note->number, i);
    }
}

static void assert_ends_well(tmk_rpc_stream *stream)
{
    g_autoptr(GError) error = NULL;
    assert_null(tmk_rpc_stream_next(stream, &error));
    assert_no_error(error);
}

static void messages_come_in_order_whatever_their_size(void **state)
{
    g_autoptr(toy) t = toy_start(*state);
    const size_t cases[][2] = {{0, 0}, {30000, 0}, {300, 10000}, {5, 3 << 20}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(tmk_rpc_stream) stream =
            toy_open(t, "Count", note_of(cases[i][0], cases[i][1]), NULL);
        read_count(stream, cases[i][0]);
        assert_ends_well(stream);
    }
}

static void a_failure_comes_after_the_messages_before_it(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    Test__Note *request = note_of(100, 10000);
    request->fail = true;
    request->text = "torn chunk";
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "Count", request, NULL);
    read_count(stream, 100);
    assert_stream_fails(stream, TMK_DATA_LOSS, "torn chunk");
}

static void a_slow_reader_holds_the_sender_back_and_is_not_cut_off(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_new();
    toy_listen(t, "tcp", &(tmk_rpc_server_options){.silence_ns = 2 * TMK_SECOND});
    toy_connect(t, NULL);
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "Count", note_of(2000, 10000), NULL);
    assert_eventually(t->counted > 0);
    assert_echoes(t->client);
    g_usleep(2500 * 1000); /* Longer than the server lets a client be silent. */
    assert_in_range(t->counted, 1, 4 * TMK_RPC_WINDOW_BYTES / 10000);
    read_count(stream, 2000);
    assert_ends_well(stream);
}

static void a_blocked_sender_wakes_when_the_call_is_cancelled(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "Count", note_of(INT64_MAX, 100000), NULL);
    assert_eventually(t->counted >= 3);
    tmk_rpc_stream_cancel(stream);
    assert_stream_fails(stream, TMK_CANCELLED, "cancelled");
    assert_eventually(t->count_code == TMK_CANCELLED);
    assert_echoes(t->client);
}

static void a_blocked_sender_wakes_at_the_deadline(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    assert_echoes(t->client);
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "Count", note_of(INT64_MAX, 100000),
                                                &(tmk_rpc_options){.timeout_ns = TMK_SECOND});
    /* The client gives up first, and its word may beat the server's own timer. */
    assert_eventually(t->count_code == TMK_DEADLINE_EXCEEDED || t->count_code == TMK_CANCELLED);
    assert_stream_fails(stream, TMK_DEADLINE_EXCEEDED, "deadline");
}

static void *read_one(void *stream)
{
    GError *error = NULL;
    tmk_message_free(tmk_rpc_stream_next(stream, &error));
    return error;
}

static void another_thread_can_cancel_a_reader_that_waits(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "HoldStream", note_of(0, 0), NULL);
    GThread *reader = g_thread_new("reader", read_one, stream);
    tmk_rpc_call *call = toy_take_held(t);
    tmk_rpc_stream_cancel(stream);
    g_autoptr(GError) error = g_thread_join(reader);
    assert_failure(error, TMK_CANCELLED, "cancelled");
    assert_cancelled(call, TMK_CANCELLED, "the client cancelled");
}

static void a_cancellation_never_overtakes_its_call(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    assert_echoes(t->client);
    for (int i = 0; i < 500; i++) {
        tmk_rpc_stream_free(toy_open(t, "HoldStream", note_of(0, 0), NULL));
    }
    g_autoptr(tmk_rpc_stream) last = toy_open(t, "Hold", note_of(1, 0), NULL);
    for (;;) {
        tmk_rpc_call *call = toy_take_held(t);
        if (strcmp(tmk_rpc_call_method(call), "test.Toy/Hold") == 0) {
            assert_true(tmk_rpc_call_check(call, NULL));
            tmk_rpc_call_finish(call, NULL);
            return;
        }
        assert_cancelled(call, TMK_CANCELLED, "the client cancelled");
    }
}

static void pushing_never_waits_for_a_client_that_does_not_read(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "HoldStream", note_of(0, 0), NULL);
    tmk_rpc_call *call = toy_take_held(t);
    g_autoptr(GError) error = NULL;
    int64_t pushed = 0;
    while (pushed < 1000 && tmk_rpc_call_try_send(call, &note_of(pushed, 10000)->base, &error)) {
        pushed++;
    }
    assert_failure(error, TMK_RESOURCE_EXHAUSTED, "is not reading");
    tmk_rpc_call_finish(call, NULL);
    read_count(stream, pushed);
    assert_ends_well(stream);
}

static void end_and_count(tmk_rpc_call *call, const GError *reason, void *count)
{
    tmk_rpc_call_finish(call, reason);
    (*(atomic_int *)count)++;
}

static void the_server_can_cancel_with_its_own_reason(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "HoldStream", note_of(0, 0), NULL);
    tmk_rpc_call *call = toy_take_held(t);
    atomic_int ended = 0;
    assert_true(tmk_rpc_call_on_cancel(call, end_and_count, &ended));
    g_autoptr(GError) reason = g_error_new_literal(TMK_ERROR, TMK_UNAUTHENTICATED, "revoked");
    tmk_rpc_call_cancel(call, reason);
    assert_stream_fails(stream, TMK_UNAUTHENTICATED, "revoked");
    assert_eventually(atomic_load(&ended) == 1);
}

static void dawdle(G_GNUC_UNUSED tmk_rpc_call *call, G_GNUC_UNUSED const GError *reason,
                   void *stage)
{
    *(atomic_int *)stage = 1;
    g_usleep(100 * 1000);
    *(atomic_int *)stage = 2;
}

static void ending_a_call_waits_for_its_cancel_callback(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "HoldStream", note_of(0, 0), NULL);
    tmk_rpc_call *call = toy_take_held(t);
    atomic_int stage = 0;
    assert_true(tmk_rpc_call_on_cancel(call, dawdle, &stage));
    tmk_rpc_stream_cancel(stream);
    assert_eventually(atomic_load(&stage) > 0);
    assert_false(tmk_rpc_call_on_cancel(call, dawdle, &stage));
    tmk_rpc_call_finish(call, NULL);
    assert_int_equal(stage, 2);
}

static int count_threads(void)
{
    g_autoptr(GDir) tasks = g_dir_open("/proc/self/task", 0, NULL);
    int count = 0;
    while (g_dir_read_name(tasks) != NULL) {
        count++;
    }
    return count;
}

static void idle_streams_cost_no_threads_and_hear_their_clients_go(G_GNUC_UNUSED void **state)
{
    enum {
        COUNT = 200
    };
    g_autoptr(toy) t = toy_start("tcp");
    assert_echoes(t->client);
    int threads = count_threads();
    tmk_rpc_client *clients[COUNT];
    tmk_rpc_stream *streams[COUNT];
    atomic_int ended = 0;
    for (int i = 0; i < COUNT; i++) {
        clients[i] = tmk_rpc_client_new(t->url, NULL, NULL);
        streams[i] = tmk_rpc_stream_open(clients[i], &test__toy__descriptor, "HoldStream",
                                         &note_of(0, 0)->base, NULL);
        assert_true(tmk_rpc_call_on_cancel(toy_take_held(t), end_and_count, &ended));
    }
    assert_eventually(count_threads() <= threads + 8);
    for (int i = 0; i < COUNT; i++) {
        tmk_rpc_client_free(clients[i]);
        assert_stream_fails(streams[i], TMK_CANCELLED, "cancelled");
        tmk_rpc_stream_free(streams[i]);
    }
    assert_eventually(ended == COUNT);
    assert_int_equal(tmk_rpc_server_count_connections(t->server), 1);
}

static void closing_the_server_ends_both_sides_of_a_stream(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "HoldStream", note_of(0, 0), NULL);
    tmk_rpc_call *call = toy_take_held(t);
    g_clear_pointer(&t->server, tmk_rpc_server_close);
    assert_stream_fails(stream, TMK_UNAVAILABLE, "");
    assert_false(tmk_rpc_call_send(call, &note_of(0, 0)->base, NULL));
    assert_cancelled(call, TMK_UNAVAILABLE, "shutting down");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(messages_come_in_order_whatever_their_size, "tcp"),
        cmocka_unit_test_prestate(messages_come_in_order_whatever_their_size, "ipc"),
        cmocka_unit_test(a_failure_comes_after_the_messages_before_it),
        cmocka_unit_test(a_slow_reader_holds_the_sender_back_and_is_not_cut_off),
        cmocka_unit_test(a_blocked_sender_wakes_when_the_call_is_cancelled),
        cmocka_unit_test(a_blocked_sender_wakes_at_the_deadline),
        cmocka_unit_test(another_thread_can_cancel_a_reader_that_waits),
        cmocka_unit_test(a_cancellation_never_overtakes_its_call),
        cmocka_unit_test(pushing_never_waits_for_a_client_that_does_not_read),
        cmocka_unit_test(the_server_can_cancel_with_its_own_reason),
        cmocka_unit_test(ending_a_call_waits_for_its_cancel_callback),
        cmocka_unit_test(idle_streams_cost_no_threads_and_hear_their_clients_go),
        cmocka_unit_test(closing_the_server_ends_both_sides_of_a_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
