#include "tests/unit/sdk/listener.h"

#include "sdk/handshake.h"

#include <glib/gstdio.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

int64_t boot_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void check_name(const char *name)
{
    assert_in_range(strlen(name), 0, 255);
}

static void check_args(const tmk_arg *args, size_t count)
{
    assert_in_range(count, 0, 64);
    for (size_t i = 0; i < count; i++) {
        check_name(args[i].key);
        assert_in_range(args[i].type, 0, TMK_ARG_TYPE_STRING);
        assert_true(args[i].type != TMK_ARG_TYPE_STRING || strlen(args[i].value.string) < 4096);
    }
}

static void on_span(const tmk_trace_span *span, void *data)
{
    tally *seen = data;
    assert_true(span->id > 0 && span->parent_id >= 0 && span->ts >= 0 && span->dur >= 0);
    assert_in_range(span->ts + span->dur, 0, boot_ns());
    assert_in_range(span->state, 0, TMK_TRACE_UNFINISHED);
    assert_in_range(span->name.number, 0, TMK_TRACE_TEXT_NUMBERS - 1);
    check_name(span->category.text);
    check_name(span->name.text);
    check_args(span->args, span->arg_count);
    seen->spans[span->state]++;
    seen->last_span = *span;
    g_strlcpy(seen->last_name, span->name.text, sizeof seen->last_name);
}

static void on_event(const tmk_trace_event *event, void *data)
{
    assert_true(event->id > 0);
    assert_in_range(event->ts, 0, boot_ns());
    check_name(event->class_name.text);
    check_name(event->name.text);
    check_args(event->args, event->arg_count);
    ((tally *)data)->records++;
}

static void on_named(const tmk_trace_named *named, void *data)
{
    assert_true(named->id > 0 && strlen(named->name) < 4096);
    ((tally *)data)->records++;
}

static void on_link(const tmk_trace_link *link, void *data)
{
    assert_true(link->id > 0 && link->head > 0 && link->tail > 0 && link->attribute >= 0);
    assert_in_range(link->relation, 0, TMK_RELATION_LABEL);
    ((tally *)data)->records++;
}

static void on_flow(const tmk_trace_flow *flow, void *data)
{
    assert_true(flow->span_id > 0 && flow->role <= TMK_ROLE_END);
    ((tally *)data)->records++;
}

static void on_counter(const tmk_trace_counter *counter, void *data)
{
    check_name(counter->name.text);
    ((tally *)data)->frames++;
}

static void check_column(const tmk_trace_column *column, size_t tile_count)
{
    const tmk_app_stream *stream = column->stream;
    assert_true(stream->type <= TMK_CELL_INT && stream->style <= TMK_STYLE_ENUM);
    check_name(stream->name);
    check_name(stream->max_stream);
    for (size_t i = 0; i < stream->enum_count; i++) {
        check_name(stream->enum_names[i]);
    }
    for (size_t tile = 0; tile < tile_count && stream->type == TMK_CELL_BYTE; tile++) {
        assert_in_range(column->values[tile].integer + 128, 0, 255);
    }
    assert_in_range(column->summary_count, 0, MAX(2, stream->enum_count));
}

static void on_frame(const tmk_trace_frame *frame, void *data)
{
    check_name(frame->event);
    check_name(frame->space);
    for (size_t i = 0; i < frame->stream_count; i++) {
        check_column(frame->columns[i], frame->tile_count);
    }
    for (size_t tile = 0; tile < frame->tile_count; tile++) {
        check_name(frame->tile_names[tile]);
        assert_in_range(frame->controls[tile], 0, 31);
    }
    ((tally *)data)->frames++;
}

static void on_thread(const tmk_trace_thread *thread, void *data)
{
    check_name(thread->name);
    ((tally *)data)->threads++;
}

static void on_loss(const tmk_trace_loss *loss, void *data)
{
    tally *seen = data;
    seen->loss.spans += loss->spans;
    seen->loss.records += loss->records;
    seen->loss.frames += loss->frames;
    seen->loss.damaged += loss->damaged;
}

const tmk_trace_callbacks tally_callbacks = {.size = sizeof tally_callbacks,
                                             .on_span = on_span,
                                             .on_event = on_event,
                                             .on_label = on_named,
                                             .on_entity = on_named,
                                             .on_event_class = on_named,
                                             .on_link = on_link,
                                             .on_flow = on_flow,
                                             .on_counter = on_counter,
                                             .on_frame = on_frame,
                                             .on_thread = on_thread,
                                             .on_loss = on_loss};

int listener_setup(void **state)
{
    g_unsetenv("TELEMARK_CATEGORIES");
    listener *agent = g_new(listener, 1);
    *agent = (listener){g_dir_make_tmp("sdk-XXXXXX", NULL), NULL, -1, -1, -1, NULL};
    agent->path = g_build_filename(agent->folder, "agent.sock", NULL);
    *state = agent;
    return 0;
}

int listener_teardown(void **state)
{
    listener *agent = *state;
    tmk_shutdown();
    listener_die(agent);
    g_rmdir(agent->folder);
    g_free(agent->folder);
    g_free(agent->path);
    g_free(agent);
    return 0;
}

void listener_listen(listener *agent)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_strlcpy(address.sun_path, agent->path, sizeof address.sun_path);
    agent->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(agent->socket, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(agent->socket, 16), 0);
}

static void await_input(int descriptor)
{
    assert_int_equal(poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, PATIENCE_MS), 1);
}

static void replace(int *descriptor, int next)
{
    if (*descriptor >= 0) {
        close(*descriptor);
    }
    *descriptor = next;
}

void listener_accept(listener *agent)
{
    await_input(agent->socket);
    replace(&agent->connection, accept4(agent->socket, NULL, NULL, SOCK_CLOEXEC));
    await_input(agent->connection);
    int buffer;
    assert_int_equal(tmk_handshake_receive(agent->connection, &buffer), TMK_HANDSHAKE_HELLO);
    replace(&agent->buffer, buffer);
    listener_reattach(agent);
}

void listener_reattach(listener *agent)
{
    const char *why;
    tmk_tap_close(agent->tap);
    agent->tap = tmk_tap_attach(agent->buffer, &why);
    assert_string_equal(agent->tap == NULL ? why : "", "");
}

void listener_die(listener *agent)
{
    g_clear_pointer(&agent->tap, tmk_tap_close);
    replace(&agent->socket, -1);
    replace(&agent->connection, -1);
    replace(&agent->buffer, -1);
    g_unlink(agent->path);
}

void listener_await_close(const listener *agent)
{
    int none;
    do {
        await_input(agent->connection);
    } while (tmk_handshake_receive(agent->connection, &none) != TMK_HANDSHAKE_CLOSED);
}

tally listener_drain(const listener *agent)
{
    tally seen = {0};
    while (tmk_tap_drain(agent->tap, 10000, &tally_callbacks, &seen)) {
    }
    tmk_tap_release(agent->tap);
    return seen;
}

int init_for(const listener *agent, uint32_t backends, uint32_t size_kb)
{
    tmk_init_args args = TMK_INIT_DEFAULTS;
    args.backends = backends;
    args.shmem_size_hint_kb = size_kb;
    args.socket_path = agent->path;
    return tmk_init(&args);
}

void listener_start(listener *agent, uint32_t size_kb)
{
    listener_listen(agent);
    assert_int_equal(init_for(agent, TMK_BACKEND_SYSTEM, size_kb), 0);
    listener_accept(agent);
}
