/* The client against servers that are absent, mute or foreign. */
#include "tests/unit/rpc/raw.h"

#include "rpc/url.h"

#include <dlfcn.h>
#include <netdb.h>
#include <unistd.h>

/* Stands in for the resolver, in which "twins.test" is 127.0.0.2 and then 127.0.0.1. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    if (g_strcmp0(name, "twins.test") != 0) {
        return real(name, service, req, pai);
    }
    return real("127.0.0.2", service, req, pai)
               ?: real("127.0.0.1", service, req, &(*pai)->ai_next);
}

static const tmk_rpc_client_options HASTY = {.patience_ns = 500 * TMK_MS, .min_redial_ns = TMK_MS};

/* A listener of the test's own, and a client of it. */
static int impersonate(toy *t, const tmk_rpc_client_options *options)
{
    uint16_t port = 0;
    int listener = raw_listen("127.0.0.1", &port);
    t->url = g_strdup_printf("tcp://127.0.0.1:%u", port);
    toy_connect(t, options);
    return listener;
}

static int accept_and_say_hello(int listener, uint8_t version)
{
    int fd = accept(listener, NULL, NULL);
    raw_greet(fd, true);
    uint32_t id;
    g_autoptr(tmk_rpc_request) hello = raw_receive(fd, &id, &tmk__rpc__v1__request__descriptor);
    assert_non_null(hello);
    assert_int_equal(hello->kind, TMK__RPC__V1__KIND__KIND_HELLO);
    tmk_rpc_reply reply = TMK__RPC__V1__REPLY__INIT;
    reply.max_request_bytes = 1000;
    assert_true(raw_send(fd, id, version, &reply.base));
    return fd;
}

static void a_call_fails_when_nothing_listens_unless_it_may_wait(void **state)
{
    g_autoptr(toy) t = toy_new();
    toy_listen(t, *state, NULL);
    g_autofree char *url = g_strdup(t->url);
    g_clear_pointer(&t->server, tmk_rpc_server_close);
    toy_connect(t, NULL);

    g_autofree char *expected = g_strdup_printf("cannot reach %s: nothing listens there", url);
    g_autoptr(tmk_rpc_stream) hasty = toy_open(t, "Echo", note_of(1, 0), NULL);
    assert_stream_fails(hasty, TMK_UNAVAILABLE, expected);
    tmk_rpc_options options = {.wait_for_connection = true, .timeout_ns = 20 * TMK_MS};
    g_autoptr(tmk_rpc_stream) brief = toy_open(t, "Echo", note_of(1, 0), &options);
    assert_stream_fails(brief, TMK_DEADLINE_EXCEEDED, expected);
    assert_false(tmk_rpc_client_wait(t->client, 0, NULL));

    options.timeout_ns = LONG_NS;
    g_autoptr(tmk_rpc_stream) patient = toy_open(t, "Echo", note_of(1, 0), &options);
    toy_listen(t, url, NULL);
    g_autoptr(Test__Note) response = tmk_rpc_stream_next(patient, NULL);
    assert_non_null(response);
    assert_true(tmk_rpc_client_wait(t->client, 0, NULL));
}

/* nng's REQ sends every open request again on each new connection. */
static void a_request_is_not_sent_again_after_a_reconnection(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_new();
    int listener = impersonate(t, NULL);
    int fd = accept_and_say_hello(listener, TMK_RPC_VERSION);
    g_autoptr(tmk_rpc_stream) lost = toy_open(t, "Hold", note_of(1, 0), NULL);
    uint32_t id;
    tmk_message_free(raw_receive(fd, &id, &tmk__rpc__v1__request__descriptor));
    close(fd);
    assert_stream_fails(lost, TMK_UNAVAILABLE, "during the call");
    close(listener);

    g_autofree char *url = g_strdup(t->url);
    toy_listen(t, url, NULL);
    assert_echoes(t->client);
    assert_int_equal(t->handled, 1);
}

/* nng has no timeout for connecting. */
static void a_server_that_never_greets_is_given_up(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_new();
    int listener = impersonate(t, &HASTY);
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "Echo", note_of(1, 0), NULL);
    assert_stream_fails(stream, TMK_UNAVAILABLE, "does not answer");
    close(listener);
}

/* nng keeps a mute peer's connection for ever. */
static void a_server_that_falls_mute_is_given_up_and_redialled(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_new();
    int listener = impersonate(t, &(tmk_rpc_client_options){.patience_ns = TMK_SECOND});
    int mute = accept_and_say_hello(listener, TMK_RPC_VERSION);
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "HoldStream", note_of(1, 0), NULL);
    assert_stream_fails(stream, TMK_UNAVAILABLE, "during the call: it does not answer");
    int second = accept_and_say_hello(listener, TMK_RPC_VERSION);
    assert_true(tmk_rpc_client_wait(t->client, LONG_NS, NULL));
    close(mute);
    close(second);
    close(listener);
}

static void a_server_of_another_version_is_named(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_new();
    int listener = impersonate(t, NULL);
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "Echo", note_of(1, 0), NULL);
    int fd = accept_and_say_hello(listener, 7);
    assert_stream_fails(stream, TMK_UNAVAILABLE, "version 7");
    close(fd);
    close(listener);
}

/* nng tries only a name's first address. */
static void every_address_of_a_name_is_tried(void **first_is_mute)
{
    g_autoptr(toy) t = toy_new();
    toy_listen(t, "tcp", NULL);
    g_autoptr(tmk_rpc_url) real = tmk_rpc_url_parse(t->url, NULL);
    int mute = *first_is_mute != NULL ? raw_listen("127.0.0.2", &real->port) : -1;
    g_autofree char *url = g_strdup_printf("twins.test:%u", real->port);
    t->client = tmk_rpc_client_new(url, mute >= 0 ? &HASTY : NULL, NULL);
    if (mute >= 0) {
        assert_echoes(t->client);
        close(mute);
    } else {
        g_autoptr(Test__Note) at_first_attempt = toy_call(t, "Echo", note_of(1, 0), NULL, NULL);
        assert_non_null(at_first_attempt);
    }
}

static void clients_that_lose_a_server_together_come_back_apart(G_GNUC_UNUSED void **state)
{
    enum {
        COUNT = 30
    };
    const tmk_rpc_client_options options = {.min_redial_ns = 2 * TMK_SECOND};
    g_autoptr(toy) t = toy_new();
    int listener = impersonate(t, &options);
    g_autoptr(GPtrArray) others =
        g_ptr_array_new_with_free_func((GDestroyNotify)tmk_rpc_client_free);
    int connections[COUNT] = {accept_and_say_hello(listener, TMK_RPC_VERSION)};
    for (int i = 1; i < COUNT; i++) {
        g_ptr_array_add(others, tmk_rpc_client_new(t->url, &options, NULL));
        connections[i] = accept_and_say_hello(listener, TMK_RPC_VERSION);
    }
    int64_t lost_ns = tmk_clock_boot_ns();
    for (int i = 0; i < COUNT; i++) {
        close(connections[i]);
    }
    /* nng itself may knock once straight away: only a hello counts. */
    int64_t back_ns[COUNT];
    for (int count = 0; count < COUNT;) {
        int fd = accept(listener, NULL, NULL);
        char bytes[9];
        send(fd, "\0SP\0\0\x31\0", 8, MSG_NOSIGNAL);
        if (recv(fd, bytes, sizeof bytes, MSG_WAITALL) == sizeof bytes) {
            back_ns[count] = tmk_clock_boot_ns();
            connections[count++] = fd;
        } else {
            assert_int_equal(close(fd), 0);
        }
    }
    assert_true(back_ns[0] - lost_ns >= TMK_SECOND);
    assert_true(back_ns[COUNT - 1] - back_ns[0] > 100 * TMK_MS);
    for (int i = 0; i < COUNT; i++) {
        close(connections[i]);
    }
    close(listener);
}

static void urls_are_forgiving(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *given;
        const char *full;
        bool local;
    } cases[] = {
        {" TCP://db-1.example:7470/\r\n", "tcp://db-1.example:7470", false},
        {"LocalHost:1", "tcp://LocalHost:1", true},
        {"127.8.0.1:0", "tcp://127.8.0.1:0", true},
        {"127.0.0.1.example:1", "tcp://127.0.0.1.example:1", false},
        {"[::1]:65535", "tcp://[::1]:65535", true},
        {"[::]:1", "tcp://[::]:1", false},
        {":7470", "tcp://0.0.0.0:7470", false},
        {"tcp://*:7470", "tcp://0.0.0.0:7470", false},
        {"/run/a b.sock", "ipc:///run/a b.sock", true},
        {"unix://a.sock", "ipc://a.sock", true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(tmk_rpc_url) url = tmk_rpc_url_parse(cases[i].given, &error);
        assert_no_error(error);
        assert_string_equal(url->text, cases[i].full);
        assert_int_equal(tmk_rpc_url_is_local(url), cases[i].local);
    }
}

static void a_bad_url_is_explained(G_GNUC_UNUSED void **state)
{
    g_autofree char *deep = g_strnfill(108, '/');
    const char *const cases[][2] = {
        {"", "empty"},
        {"host", "port is missing"},
        {"[::1]", "port is missing"},
        {"host:65536", "65535"},
        {"host:", "65535"},
        {"http://host:1", "scheme"},
        {"::1:80", "brackets"},
        {"a b:1", "host"},
        {"ipc://", "path"},
        {"[:1", "host"},
        {deep, "107"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(tmk_rpc_url_parse(cases[i][0], &error));
        assert_failure(error, TMK_INVALID_ARGUMENT, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(a_call_fails_when_nothing_listens_unless_it_may_wait, "tcp"),
        cmocka_unit_test_prestate(a_call_fails_when_nothing_listens_unless_it_may_wait, "ipc"),
        cmocka_unit_test(a_request_is_not_sent_again_after_a_reconnection),
        cmocka_unit_test(a_server_that_never_greets_is_given_up),
        cmocka_unit_test(a_server_that_falls_mute_is_given_up_and_redialled),
        cmocka_unit_test(a_server_of_another_version_is_named),
        cmocka_unit_test(every_address_of_a_name_is_tried),
        cmocka_unit_test_prestate(every_address_of_a_name_is_tried, "the first is mute"),
        cmocka_unit_test(clients_that_lose_a_server_together_come_back_apart),
        cmocka_unit_test(urls_are_forgiving),
        cmocka_unit_test(a_bad_url_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
