/* The server against clients that misbehave, and against nng's traps. */
#include "tests/unit/rpc/raw.h"

#include <sys/socket.h>
#include <unistd.h>

static int greeted(const toy *t)
{
    int fd = raw_connect(t->url);
    raw_greet(fd, false);
    return fd;
}

static bool start_call(int fd, uint32_t id, const char *method, size_t padding_bytes)
{
    g_autoptr(GBytes) message = tmk_message_pack(&note_of(1, padding_bytes)->base);
    tmk_rpc_request request = raw_start(id, method, message);
    return raw_send(fd, id, TMK_RPC_VERSION, &request.base);
}

static tmk_rpc_reply *receive(int fd)
{
    return raw_receive(fd, &(uint32_t){0}, &tmk__rpc__v1__reply__descriptor);
}

static void assert_refused(int fd, tmk_code code, const char *part)
{
    g_autoptr(tmk_rpc_reply) reply = receive(fd);
    assert_non_null(reply);
    assert_true(reply->end);
    assert_contains(reply->reason, part);
    assert_int_equal(reply->code, code);
}

/* nng 1.5 takes the EPIPE of its greeting to mean that the listener was closed. */
static void a_health_checker_that_hangs_up_does_not_stop_the_listener(void **state)
{
    g_autoptr(toy) t = toy_new();
    toy_listen(t, *state, NULL);
    for (int i = 0; i < 100; i++) {
        int fd = raw_connect(t->url);
        shutdown(fd, SHUT_WR); /* FIN, */
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
        close(fd); /* then RST. */
    }
    toy_connect(t, NULL);
    assert_echoes(t->client);
}

/* Before 1.9, nng can lose a read when a connection closes in mid-message. Its one clean-up thread
 * then waits for ever, and no lost client is noticed again. */
static void clients_that_vanish_in_mid_flow_are_all_noticed(void **state)
{
    g_autoptr(toy) t = toy_new();
    toy_listen(t, *state, NULL);
    for (int round = 0; round < 300; round++) {
        int fd = greeted(t);
        for (uint32_t id = 1; id <= 50; id++) {
            start_call(fd, id, "test.Toy/Echo", 0);
        }
        tmk_message_free(receive(fd));
        close(fd);
    }
    assert_eventually(tmk_rpc_server_count_connections(t->server) == 0);
}

static void a_client_that_stops_reading_is_dropped_and_blocks_nobody(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_new();
    toy_listen(t, "tcp", &(tmk_rpc_server_options){.silence_ns = TMK_SECOND});
    int fd = greeted(t);
    uint32_t id = 0;
    while (id < 24 && start_call(fd, ++id, "test.Toy/Echo", 1 << 20)) {
    }
    toy_connect(t, NULL);
    assert_echoes(t->client);
    /* It keeps talking, so it is not dropped for silence. */
    int64_t due_ns = tmk_clock_boot_ns() + 15 * TMK_SECOND;
    while (start_call(fd, ++id, "test.Toy/Echo", 0)) {
        assert_true(tmk_clock_boot_ns() < due_ns);
        g_usleep(20 * 1000);
    }
    close(fd);
    assert_echoes(t->client);
}

static void a_mute_client_is_dropped_and_its_calls_are_cancelled(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_new();
    toy_listen(t, "tcp", &(tmk_rpc_server_options){.silence_ns = TMK_SECOND});
    int fd = greeted(t);
    assert_true(start_call(fd, 1, "test.Toy/HoldStream", 0));
    assert_cancelled(toy_take_held(t), TMK_CANCELLED, "gone");
    assert_int_equal(tmk_rpc_server_count_connections(t->server), 0);
    close(fd);
}

/* nng's default is to allocate whatever length a peer announces. */
static void a_client_that_ignores_the_size_limit_is_refused(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_new();
    toy_listen(t, "tcp", &(tmk_rpc_server_options){.max_message_bytes = 1000});
    int fd = greeted(t);
    assert_true(start_call(fd, 1, "test.Toy/Echo", 2000));
    assert_refused(fd, TMK_RESOURCE_EXHAUSTED, "limit of 1000");
    start_call(fd, 2, "test.Toy/Echo", 1 << 20);
    assert_null(receive(fd));
    assert_int_equal(t->handled, 0);
    close(fd);
}

static void requests_that_break_the_protocol_are_answered(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    int fd = greeted(t);
    tmk_rpc_request request = TMK__RPC__V1__REQUEST__INIT;
    raw_send(fd, 1, TMK_RPC_VERSION + 1, &request.base);
    assert_refused(fd, TMK_UNIMPLEMENTED, "version 2");
    raw_send(fd, 2, TMK_RPC_VERSION, &request.base);
    assert_refused(fd, TMK_UNIMPLEMENTED, "kind");
    request.kind = TMK__RPC__V1__KIND__KIND_NEXT;
    raw_send(fd, 3, TMK_RPC_VERSION, &request.base);
    assert_refused(fd, TMK_FAILED_PRECONDITION, "not open");
    start_call(fd, 4, "test.Toy/Hold", 0);
    start_call(fd, 4, "test.Toy/Hold", 0);
    assert_refused(fd, TMK_INVALID_ARGUMENT, "in use");
    close(fd);
}

static void the_server_keeps_a_deadline_by_itself(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    int fd = greeted(t);
    g_autoptr(GBytes) message = tmk_message_pack(&note_of(INT64_MAX, 100000)->base);
    tmk_rpc_request request = raw_start(1, "test.Toy/Count", message);
    request.timeout_ns = TMK_SECOND;
    raw_send(fd, 1, TMK_RPC_VERSION, &request.base);
    assert_eventually(t->count_code == TMK_DEADLINE_EXCEEDED);
    close(fd);
}

/* nng_close waits for every callback, without limit. */
static void closing_returns_even_if_nng_is_stuck(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "Block", note_of(0, 0), NULL);
    assert_eventually(t->handled == 1);
    g_clear_pointer(&t->server, tmk_rpc_server_close);
    assert_stream_fails(stream, TMK_UNAVAILABLE, "");
    t->unblock = true;
    assert_eventually(t->handled == 2);
}

static void a_server_that_closes_as_a_client_connects_frees_its_address(void **state)
{
    for (gulong delay_us = 0; delay_us < 600; delay_us += 10) {
        g_autoptr(toy) t = toy_start(*state);
        g_usleep(delay_us);
        g_clear_pointer(&t->server, tmk_rpc_server_close);
        g_clear_pointer(&t->client, tmk_rpc_client_free);
        toy_listen(t, t->url, NULL);
        toy_connect(t, NULL);
        assert_echoes(t->client);
    }
}

static void assert_cannot_listen(toy *t, const char *url, tmk_code code, const char *part)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_rpc_server) server = tmk_rpc_server_new(t->dispatcher, NULL, NULL);
    assert_null(tmk_rpc_server_listen(server, url, &error));
    assert_failure(error, code, part);
    assert_contains(error->message, url);
}

static void an_address_in_use_is_refused_and_its_owner_serves_on(void **state)
{
    g_autoptr(toy) t = toy_new();
    toy_listen(t, *state, NULL);
    assert_cannot_listen(t, t->url, TMK_ALREADY_EXISTS, "in use");
    toy_connect(t, NULL);
    assert_echoes(t->client);
}

/* nng takes any file at the path for a stale socket. */
static void listening_never_deletes_a_file(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_new();
    g_autofree char *path = g_strconcat(t->folder, "/socket", NULL);
    assert_true(g_file_set_contents(path, "precious", -1, NULL));
    assert_cannot_listen(t, path, TMK_ALREADY_EXISTS, "not a socket");
    assert_true(g_file_test(path, G_FILE_TEST_IS_REGULAR));
    g_autofree char *nowhere = g_strconcat(t->folder, "/missing/socket", NULL);
    assert_cannot_listen(t, nowhere, TMK_NOT_FOUND, "folder");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(a_health_checker_that_hangs_up_does_not_stop_the_listener, "tcp"),
        cmocka_unit_test_prestate(a_health_checker_that_hangs_up_does_not_stop_the_listener, "ipc"),
        cmocka_unit_test_prestate(clients_that_vanish_in_mid_flow_are_all_noticed, "tcp"),
        cmocka_unit_test_prestate(clients_that_vanish_in_mid_flow_are_all_noticed, "ipc"),
        cmocka_unit_test(a_client_that_stops_reading_is_dropped_and_blocks_nobody),
        cmocka_unit_test(a_mute_client_is_dropped_and_its_calls_are_cancelled),
        cmocka_unit_test(a_client_that_ignores_the_size_limit_is_refused),
        cmocka_unit_test(requests_that_break_the_protocol_are_answered),
        cmocka_unit_test(the_server_keeps_a_deadline_by_itself),
        cmocka_unit_test(closing_returns_even_if_nng_is_stuck),
        cmocka_unit_test_prestate(a_server_that_closes_as_a_client_connects_frees_its_address,
                                  "ipc"),
        cmocka_unit_test_prestate(an_address_in_use_is_refused_and_its_owner_serves_on, "tcp"),
        cmocka_unit_test_prestate(an_address_in_use_is_refused_and_its_owner_serves_on, "ipc"),
        cmocka_unit_test(listening_never_deletes_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
