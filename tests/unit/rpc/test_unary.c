#include "tests/unit/rpc/toy.h"

static void messages_cross_whole(void **state)
{
    g_autoptr(toy) t = toy_start(*state);
    const size_t sizes[] = {0, 1, 70000, 4 << 20};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Test__Note) response = toy_call(t, "Echo", note_of(i, sizes[i]), NULL, &error);
        assert_no_error(error);
        assert_int_equal(response->number, i);
        assert_int_equal(response->padding.len, sizes[i]);
    }
}

static void every_status_code_crosses_with_its_message(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    for (tmk_code code = TMK_CANCELLED; code <= TMK_UNAUTHENTICATED; code++) {
        Test__Note *request = note_of(code, 0);
        request->fail = true;
        request->text = "100% naïve";
        g_autoptr(GError) error = NULL;
        assert_null(toy_call(t, "Echo", request, NULL, &error));
        assert_failure(error, code, "100% naïve");
    }
}

static void a_status_that_is_huge_or_not_utf8_keeps_its_code(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "Hold", note_of(1, 0), NULL);
    tmk_rpc_call_fail(toy_take_held(t), TMK_NOT_FOUND, "no \xff file%20000000s", "");
    assert_stream_fails(stream, TMK_NOT_FOUND, "no \uFFFD file");
}

static void unknown_methods_and_malformed_requests_are_refused(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    g_autoptr(tmk_rpc_stream) missing = toy_open(t, "Missing", note_of(1, 0), NULL);
    assert_stream_fails(missing, TMK_UNIMPLEMENTED, "test.Toy/Missing");
    g_autoptr(GBytes) cut = g_bytes_new_static("\x12\x7f", 2);
    g_autoptr(tmk_rpc_stream) bad =
        tmk_rpc_stream_open_packed(t->client, "test.Toy/Echo", cut, NULL);
    assert_stream_fails(bad, TMK_INVALID_ARGUMENT, "");
    assert_int_equal(t->handled, 0);
}

static void metadata_and_trailers_cross(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_new();
    toy_listen(t, "tcp", NULL);
    const char *const always[] = {"token", "secret", "colour", "red", NULL};
    const char *const once[] = {"Colour", "blue", NULL};
    toy_connect(t, &(tmk_rpc_client_options){.metadata = always});
    g_autoptr(tmk_rpc_stream) stream =
        toy_open(t, "HoldStream", note_of(1, 0), &(tmk_rpc_options){.metadata = once});

    tmk_rpc_call *call = toy_take_held(t);
    assert_string_equal(tmk_rpc_call_method(call), "test.Toy/HoldStream");
    assert_contains(tmk_rpc_call_peer(call), "tcp://127.0.0.1:");
    assert_string_equal(tmk_rpc_call_metadata(call, "TOKEN"), "secret");
    assert_string_equal(tmk_rpc_call_metadata(call, "colour"), "blue");
    assert_null(tmk_rpc_call_metadata(call, "secret"));
    assert_true(tmk_rpc_call_deadline_ns(call) == TMK_RPC_NO_DEADLINE);
    tmk_rpc_call_add_trailer(call, "rows", "7");
    tmk_rpc_call_finish(call, NULL);

    g_autoptr(GError) error = NULL;
    assert_null(tmk_rpc_stream_next(stream, &error));
    assert_no_error(error);
    assert_string_equal(tmk_rpc_stream_trailer(stream, "rows"), "7");
}

static void the_deadline_reaches_the_handler(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    assert_echoes(t->client);
    int64_t earliest_ns = tmk_clock_boot_ns() + TMK_SECOND;
    g_autoptr(tmk_rpc_stream) stream =
        toy_open(t, "Hold", note_of(1, 0), &(tmk_rpc_options){.timeout_ns = TMK_SECOND});
    tmk_rpc_call *call = toy_take_held(t);
    assert_in_range(tmk_rpc_call_deadline_ns(call), earliest_ns, tmk_clock_boot_ns() + TMK_SECOND);
    assert_stream_fails(stream, TMK_DEADLINE_EXCEEDED, "deadline");
    assert_true(tmk_clock_boot_ns() >= earliest_ns);
    assert_cancelled(call, TMK_DEADLINE_EXCEEDED, "deadline");
}

/* In nng, an aio that is reused after a timed operation times out early. */
static void one_calls_timeout_does_not_cut_later_calls_short(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    assert_echoes(t->client);
    for (int i = 0; i < 4; i++) {
        tmk_rpc_options brief = {.timeout_ns = 20 * TMK_MS};
        tmk_message_free(toy_call(t, "Echo", note_of(1, 0), &brief, NULL));
    }
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "Hold", note_of(1, 0), NULL);
    tmk_rpc_call *call = toy_take_held(t);
    assert_false(tmk_rpc_stream_wait(stream, 200 * TMK_MS));
    tmk_rpc_call_reply(call, &note_of(9, 0)->base);
    g_autoptr(Test__Note) response = tmk_rpc_stream_next(stream, NULL);
    assert_non_null(response);
}

typedef struct {
    atomic_int runs;
    int64_t number;
    tmk_code code;
} outcome;

static void record(void *response, const GError *error, void *data)
{
    g_autoptr(Test__Note) note = response;
    outcome *result = data;
    result->number = note != NULL ? note->number : -1;
    result->code = tmk_error_code(error);
    result->runs++;
}

static void start_hold(toy *t, int64_t number, outcome *result)
{
    tmk_rpc_unary_async(t->client, &test__toy__descriptor, "Hold", &note_of(number, 0)->base, NULL,
                        record, result);
}

static void a_thousand_calls_in_flight_each_get_their_own_answer(void **state)
{
    enum {
        COUNT = 1000
    };
    g_autoptr(toy) t = toy_start(*state);
    g_autofree outcome *results = g_new0(outcome, COUNT);
    g_autoptr(GPtrArray) calls = g_ptr_array_new();
    for (int i = 0; i < COUNT; i++) {
        start_hold(t, i, &results[i]);
    }
    while (calls->len < COUNT) {
        g_ptr_array_add(calls, toy_take_held(t));
    }
    assert_int_equal(tmk_rpc_server_count_connections(t->server), 1);
    for (int i = COUNT - 1; i >= 0; i--) {
        tmk_rpc_call_reply(calls->pdata[i], tmk_rpc_call_data(calls->pdata[i], "request"));
    }
    for (int i = 0; i < COUNT; i++) {
        assert_eventually(results[i].runs == 1);
        assert_int_equal(results[i].number, i);
    }
}

static void freeing_a_client_runs_each_callback_once(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    outcome results[20] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(results); i++) {
        start_hold(t, 1, &results[i]);
    }
    tmk_rpc_call *call = toy_take_held(t);
    g_clear_pointer(&t->client, tmk_rpc_client_free);
    for (size_t i = 0; i < G_N_ELEMENTS(results); i++) {
        assert_int_equal(results[i].runs, 1);
        assert_int_equal(results[i].code, TMK_CANCELLED);
    }
    assert_cancelled(call, TMK_CANCELLED, "gone");
}

static void calls_past_the_cap_are_refused_on_that_connection_only(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_new();
    toy_listen(t, "tcp", &(tmk_rpc_server_options){.max_calls = 2});
    toy_connect(t, NULL);
    g_autoptr(tmk_rpc_stream) first = toy_open(t, "Hold", note_of(1, 0), NULL);
    g_autoptr(tmk_rpc_stream) second = toy_open(t, "Hold", note_of(2, 0), NULL);
    g_autoptr(tmk_rpc_stream) third = toy_open(t, "Hold", note_of(3, 0), NULL);
    assert_stream_fails(third, TMK_RESOURCE_EXHAUSTED, "2 calls open");
    g_autoptr(tmk_rpc_client) other = tmk_rpc_client_new(t->url, NULL, NULL);
    assert_echoes(other);
}

/* nng would close the connection without a word. */
static void oversized_messages_get_a_clear_error_and_spare_other_calls(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_new();
    toy_listen(t, "tcp", &(tmk_rpc_server_options){.max_message_bytes = 1 << 20});
    toy_connect(t, &(tmk_rpc_client_options){.max_message_bytes = 1000});
    g_autoptr(tmk_rpc_stream) bystander = toy_open(t, "Hold", note_of(1, 0), NULL);

    g_autoptr(tmk_rpc_stream) request = toy_open(t, "Echo", note_of(0, 2 << 20), NULL);
    assert_stream_fails(request, TMK_RESOURCE_EXHAUSTED, "past the limit of 1048576");
    assert_int_equal(tmk_rpc_client_max_request_bytes(t->client), 1 << 20);
    /* This request is exactly at the limit. */
    g_autoptr(tmk_rpc_stream) response = toy_open(t, "Echo", note_of(0, (1 << 20) - 4), NULL);
    assert_stream_fails(response, TMK_RESOURCE_EXHAUSTED,
                        "1048576 bytes is past the client's limit of 1000");
    g_autofree char *essay = g_strnfill(2 << 20, 'x');
    tmk_rpc_options wordy = {.metadata = (const char *const[]){"essay", essay, NULL}};
    g_autoptr(tmk_rpc_stream) metadata = toy_open(t, "Echo", note_of(0, 0), &wordy);
    assert_stream_fails(metadata, TMK_RESOURCE_EXHAUSTED, "metadata");

    assert_false(tmk_rpc_stream_wait(bystander, 0));
}

static GString *trace;

static bool note_before(tmk_rpc_call *call, void *name, GError **error)
{
    g_string_append_printf(trace, "%s ", (char *)name);
    return tmk_rpc_call_metadata(call, name) != NULL ||
           tmk_fail(error, TMK_UNAUTHENTICATED, "no %s", (char *)name);
}

static void note_after(G_GNUC_UNUSED tmk_rpc_call *call, const GError *status, void *name)
{
    g_string_append_printf(trace, "/%s:%s ", (char *)name, tmk_code_name(tmk_error_code(status)));
}

static void interceptors_nest_and_can_refuse(G_GNUC_UNUSED void **state)
{
    g_autoptr(GString) text = trace = g_string_new("");
    g_autoptr(toy) t = toy_new();
    tmk_rpc_dispatcher_intercept(
        t->dispatcher,
        &(tmk_rpc_interceptor){.before = note_before, .after = note_after, .data = "a"});
    tmk_rpc_dispatcher_intercept(
        t->dispatcher,
        &(tmk_rpc_interceptor){.before = note_before, .after = note_after, .data = "b"});
    toy_listen(t, "tcp", NULL);
    toy_connect(t, NULL);

    tmk_rpc_options options = {.metadata = (const char *const[]){"a", "", NULL}};
    g_autoptr(tmk_rpc_stream) refused = toy_open(t, "Echo", note_of(1, 0), &options);
    assert_stream_fails(refused, TMK_UNAUTHENTICATED, "no b");
    assert_string_equal(text->str, "a b /a:unauthenticated ");
    assert_int_equal(t->handled, 0);

    g_string_truncate(text, 0);
    options.metadata = (const char *const[]){"a", "", "b", "", NULL};
    g_autoptr(Test__Note) response = toy_call(t, "Echo", note_of(1, 0), &options, NULL);
    assert_non_null(response);
    assert_string_equal(text->str, "a b /b:ok /a:ok ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(messages_cross_whole, "tcp"),
        cmocka_unit_test_prestate(messages_cross_whole, "ipc"),
        cmocka_unit_test(every_status_code_crosses_with_its_message),
        cmocka_unit_test(a_status_that_is_huge_or_not_utf8_keeps_its_code),
        cmocka_unit_test(unknown_methods_and_malformed_requests_are_refused),
        cmocka_unit_test(metadata_and_trailers_cross),
        cmocka_unit_test(the_deadline_reaches_the_handler),
        cmocka_unit_test(one_calls_timeout_does_not_cut_later_calls_short),
        cmocka_unit_test_prestate(a_thousand_calls_in_flight_each_get_their_own_answer, "tcp"),
        cmocka_unit_test_prestate(a_thousand_calls_in_flight_each_get_their_own_answer, "ipc"),
        cmocka_unit_test(freeing_a_client_runs_each_callback_once),
        cmocka_unit_test(calls_past_the_cap_are_refused_on_that_connection_only),
        cmocka_unit_test(oversized_messages_get_a_clear_error_and_spare_other_calls),
        cmocka_unit_test(interceptors_nest_and_can_refuse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
