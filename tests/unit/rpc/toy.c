#include "tests/unit/rpc/toy.h"

#include "rpc_test_proto.h"

#include <glib/gstdio.h>

static void echo(tmk_rpc_call *call, const void *message, void *data)
{
    const Test__Note *request = message;
    ((toy *)data)->handled++;
    if (request->fail) {
        tmk_rpc_call_fail(call, (tmk_code)request->number, "%s", request->text);
    } else {
        tmk_rpc_call_reply(call, &request->base);
    }
}

static void hold(tmk_rpc_call *call, const void *request, void *data)
{
    toy *t = data;
    t->handled++;
    tmk_rpc_call_set_data(call, "request", (void *)request, NULL);
    g_async_queue_push(t->held, call);
}

static void count(tmk_rpc_call *call, const void *request, void *data)
{
    tmk_rpc_call_set_data(call, "request", (void *)request, NULL);
    g_thread_pool_push(((toy *)data)->counters, call, NULL);
}

static void run_count(void *call, void *data)
{
    toy *t = data;
    const Test__Note *request = tmk_rpc_call_data(call, "request");
    Test__Note next = *request;
    g_autoptr(GError) error = NULL;
    for (next.number = 0; next.number < request->number; next.number++) {
        if (!tmk_rpc_call_send(call, &next.base, &error)) {
            break;
        }
        t->counted++;
    }
    if (error == NULL && request->fail) {
        error = g_error_new_literal(TMK_ERROR, TMK_DATA_LOSS, request->text);
    }
    t->count_code = tmk_error_code(error);
    tmk_rpc_call_finish(call, error);
}

static void block(tmk_rpc_call *call, const void *request, void *data)
{
    toy *t = data;
    t->handled++;
    while (!t->unblock) {
        g_usleep(1000);
    }
    t->handled++;
    tmk_rpc_call_reply(call, request);
}

toy *toy_new(void)
{
    static const tmk_rpc_method methods[] = {
        {"Echo", echo},   {"Hold", hold},   {"HoldStream", hold},
        {"Count", count}, {"Block", block}, {0},
    };
    toy *t = g_new0(toy, 1);
    t->folder = g_dir_make_tmp("rpc-XXXXXX", NULL);
    t->held = g_async_queue_new();
    t->counters = g_thread_pool_new(run_count, t, -1, false, NULL);
    t->count_code = -1;
    t->dispatcher = tmk_rpc_dispatcher_new();
    tmk_rpc_dispatcher_add(t->dispatcher,
                           &(tmk_rpc_service){.descriptor = &test__toy__descriptor,
                                              .files = rpc_test_proto_descriptors,
                                              .files_size = rpc_test_proto_descriptors_size,
                                              .methods = methods,
                                              .data = t});
    return t;
}

void toy_listen(toy *t, const char *url, const tmk_rpc_server_options *options)
{
    g_autofree char *wanted = strcmp(url, "ipc") == 0   ? g_strconcat(t->folder, "/socket", NULL)
                              : strcmp(url, "tcp") == 0 ? g_strdup("127.0.0.1:0")
                                                        : g_strdup(url);
    g_autoptr(GError) error = NULL;
    t->server = tmk_rpc_server_new(t->dispatcher, options, &error);
    assert_no_error(error);
    g_free(t->url);
    t->url = g_strdup(tmk_rpc_server_listen(t->server, wanted, &error));
    assert_no_error(error);
}

void toy_connect(toy *t, const tmk_rpc_client_options *options)
{
    g_autoptr(GError) error = NULL;
    t->client = tmk_rpc_client_new(t->url, options, &error);
    assert_no_error(error);
}

toy *toy_start(const char *url)
{
    toy *t = toy_new();
    toy_listen(t, url, NULL);
    toy_connect(t, NULL);
    return t;
}

void toy_free(toy *t)
{
    tmk_rpc_client_free(t->client);
    tmk_rpc_server_close(t->server);
    g_thread_pool_free(t->counters, false, true);
    for (tmk_rpc_call *call; (call = g_async_queue_try_pop(t->held)) != NULL;) {
        tmk_rpc_call_finish(call, NULL);
    }
    g_async_queue_unref(t->held);
    tmk_rpc_dispatcher_free(t->dispatcher);
    g_autofree char *path = g_strconcat(t->folder, "/socket", NULL);
    g_unlink(path);
    g_rmdir(t->folder);
    g_free(t->folder);
    g_free(t->url);
    g_free(t);
}

Test__Note *note_of(int64_t number, size_t padding_bytes)
{
    static uint8_t zeros[4 << 20];
    static _Thread_local Test__Note note;
    g_assert(padding_bytes <= sizeof zeros);
    test__note__init(&note);
    note.number = number;
    note.padding = (ProtobufCBinaryData){padding_bytes, zeros};
    return &note;
}

Test__Note *toy_call(toy *t, const char *method, const Test__Note *request,
                     const tmk_rpc_options *options, GError **error)
{
    return tmk_rpc_unary(t->client, &test__toy__descriptor, method, &request->base, options, error);
}

tmk_rpc_stream *toy_open(toy *t, const char *method, const Test__Note *request,
                         const tmk_rpc_options *options)
{
    return tmk_rpc_stream_open(t->client, &test__toy__descriptor, method, &request->base, options);
}

tmk_rpc_call *toy_take_held(toy *t)
{
    tmk_rpc_call *call = g_async_queue_timeout_pop(t->held, LONG_NS / TMK_US);
    assert_non_null(call);
    return call;
}

void assert_echoes(tmk_rpc_client *client)
{
    g_autoptr(GError) error = NULL;
    tmk_rpc_options options = {.timeout_ns = LONG_NS, .wait_for_connection = true};
    g_autoptr(Test__Note) response = tmk_rpc_unary(client, &test__toy__descriptor, "Echo",
                                                   &note_of(42, 0)->base, &options, &error);
    assert_no_error(error);
    assert_int_equal(response->number, 42);
}

void assert_failure(const GError *error, tmk_code code, const char *part)
{
    assert_contains(error != NULL ? error->message : NULL, part);
    assert_string_equal(tmk_code_name(tmk_error_code(error)), tmk_code_name(code));
}

void assert_stream_fails(tmk_rpc_stream *stream, tmk_code code, const char *part)
{
    g_autoptr(GError) error = NULL;
    for (GBytes *message; (message = tmk_rpc_stream_next_packed(stream, &error)) != NULL;) {
        g_bytes_unref(message);
    }
    assert_failure(error, code, part);
}

void assert_cancelled(tmk_rpc_call *call, tmk_code code, const char *part)
{
    g_autoptr(GError) reason = NULL;
    assert_eventually(!tmk_rpc_call_check(call, &reason));
    assert_failure(reason, code, part);
    tmk_rpc_call_finish(call, reason);
}
