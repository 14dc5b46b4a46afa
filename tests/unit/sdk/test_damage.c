/* Buffers and files that are wrong. The tally's callbacks check all that is handed over. */
#include "sdk/buffer.h"
#include "tests/unit/sdk/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static void write_everything(void)
{
    TMK_SPAN_AS(span, "test", "span");
    TMK_SPAN_ARGS(span, tmk_arg_string("text", "value"), tmk_arg_bool("flag", true));
    TMK_INSTANT_ARGS("test", "instant", tmk_arg_double("real", 1));
    TMK_COUNTER("a.b", 1);
    tmk_flow(span, TMK_ROLE_STEP, 1);
    tmk_declare_link(TMK_RELATION_LABEL, tmk_declare_entity("e"), tmk_declare_label("l"), 0);
    tmk_app_space *space = tmk_app_space_new("space", "help", "tile", 2);
    const tmk_app_stream stream = {
        sizeof stream,    TMK_CELL_BYTE,   .style = TMK_STYLE_ENUM,
        .name = "stream", .enum_count = 2, .enum_names = (const char *[]){"a", "b"}};
    tmk_app_space_summarize(space, tmk_app_space_add_stream(space, &stream), (double[]){1, 2}, 2);
    tmk_app_space_send(space, "small");
    tmk_app_space_resize(space, 800);
    tmk_app_space_send(space, "large");
    tmk_app_space_free(space);
}

static void spoil(GRand *random, void *start, size_t size)
{
    const uint8_t values[] = {0, 1, 4, 8, 0x40, 0x80, 0xff, g_rand_int(random)};
    size_t offset = g_rand_int_range(random, 0, (int)size);
    size_t length = g_rand_boolean(random) ? 1 : g_rand_int_range(random, 1, 300);
    memset((char *)start + offset, values[g_rand_int_range(random, 0, sizeof values)],
           MIN(length, size - offset));
}

static void scribble(GRand *random, const sdk_buffer *buffer)
{
    sdk_chunk *chunk = &buffer->chunks[g_rand_int_range(random, 0, (int)buffer->chunk_count)];
    const struct {
        void *start;
        size_t size;
    } places[] = {{&buffer->header->head, 160},
                  {&buffer->header->tail, 128},
                  {buffer->texts, 128},
                  {chunk, 8},
                  {chunk, 600},
                  {chunk, sizeof *chunk},
                  {buffer->marks, buffer->chunk_count * (sizeof(sdk_mark) + sizeof(uint32_t))},
                  {buffer->cells + sdk_first_cell(0), 2 * sizeof(sdk_cell)}};
    size_t place = g_rand_int_range(random, 0, G_N_ELEMENTS(places));
    spoil(random, places[place].start, places[place].size);
}

static void use_tap(tmk_tap *tap, tally *seen)
{
    for (int drains = 0; tmk_tap_drain(tap, 3000, &tally_callbacks, seen); drains++) {
        assert_true(drains < 100);
    }
    tmk_tap_visit_open(tap, &tally_callbacks, seen);
    tmk_tap_finish(tap, &tally_callbacks, seen);
    tmk_tap_release(tap);
    assert_true(tmk_tap_used_bytes(tap) <= tmk_tap_capacity_bytes(tap));
}

static void scribbles_harm_neither_the_tap_nor_the_writer(void **state)
{
    listener *agent = *state;
    listener_listen(agent);
    tally seen = {0};
    int refusals = 0;
    for (guint32 seed = 0; seed < 150; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        assert_int_equal(init_for(agent, TMK_BACKEND_SYSTEM, 12), 0);
        listener_accept(agent);
        sdk_buffer buffer;
        assert_null(tmk_sdk_buffer_map(&buffer, agent->buffer));
        TMK_SPAN("test", "open");
        for (int round = 0; round < 20; round++) {
            write_everything();
            scribble(random, &buffer);
            use_tap(agent->tap, &seen);
        }
        const char *why;
        tmk_tap *second = tmk_tap_attach(agent->buffer, &why);
        if (second != NULL) {
            use_tap(second, &seen);
        }
        refusals += second == NULL;
        tmk_tap_close(second);
        tmk_sdk_buffer_unmap(&buffer);
        tmk_shutdown();
    }
    assert_true(seen.loss.damaged > 100 && seen.frames > 1000);
    assert_in_range(refusals, 1, 149);
}

static void a_buffer_cannot_shrink_and_holes_do_no_harm(void **state)
{
    listener *agent = *state;
    listener_start(agent, 64);
    write_everything();
    tmk_tap_drain(agent->tap, SIZE_MAX, NULL, NULL);
    assert_int_equal(ftruncate(agent->buffer, 0), -1);
    assert_int_equal(
        fallocate(agent->buffer, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 1 << 30), 0);
    assert_true(listener_drain(agent).loss.damaged > 0);
}

static void expect_refusal(const sdk_identity *identity, off_t size, int seals, const char *reason)
{
    int file = memfd_create("test", MFD_ALLOW_SEALING);
    assert_int_equal(write(file, identity, sizeof *identity), sizeof *identity);
    assert_int_equal(ftruncate(file, size) | fcntl(file, F_ADD_SEALS, seals), 0);
    const char *why;
    assert_null(tmk_tap_attach(file, &why));
    assert_contains(why, reason);
    close(file);
}

static void a_wrong_buffer_is_refused_with_the_reason(void **state)
{
    (void)state;
    sdk_identity identity = {.version = SDK_BUFFER_VERSION, .chunk_count = 2};
    off_t size = (off_t)tmk_sdk_buffer_size(2);
    expect_refusal(&identity, size, F_SEAL_SHRINK, "not one of libtelemark's");
    memcpy(identity.magic, SDK_BUFFER_MAGIC, sizeof identity.magic);
    expect_refusal(&identity, size, F_SEAL_GROW, "sealed");
    expect_refusal(&identity, size - 1, F_SEAL_SHRINK, "wrong size");
    expect_refusal(&identity, size, F_SEAL_SHRINK | F_SEAL_WRITE, "for writing");
    expect_refusal(&identity, size, F_SEAL_SHRINK, "damaged");
    identity.chunk_count = UINT32_MAX;
    expect_refusal(&identity, size, F_SEAL_SHRINK, "wrong size");
    identity.version++;
    expect_refusal(&identity, size, F_SEAL_SHRINK, "upgrade the agent");
}

typedef struct {
    const char *at;
    size_t left;
} input;

static ptrdiff_t read_in_bits(void *source, void *bytes, size_t size)
{
    input *from = source;
    size = MIN(MIN(size, from->left), 37);
    memcpy(bytes, from->at, size);
    from->at += size;
    from->left -= size;
    return (ptrdiff_t)size;
}

static int read_bytes(const char *bytes, size_t size)
{
    /* A file's times are of another boot, so the tally's checks of them do not apply. */
    tmk_trace_callbacks callbacks = tally_callbacks;
    callbacks.on_span = NULL;
    callbacks.on_event = NULL;
    return tmk_trace_read_from(read_in_bits, &(input){bytes, size}, &callbacks, &(tally){0});
}

static void a_cut_or_damaged_file_is_an_error(void **state)
{
    const char *path = ((listener *)*state)->path;
    assert_int_equal(init_for(*state, TMK_BACKEND_IN_PROCESS, 0), 0);
    write_everything();
    assert_int_equal(tmk_trace_write_file(path), 0);
    g_autofree char *bytes = NULL;
    size_t size;
    assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    assert_int_equal(read_bytes(bytes, size), 0);
    assert_int_equal(read_bytes(bytes, size + 1), -EBADMSG);
    for (size_t cut = 0; cut < size; cut += 4) {
        assert_int_equal(read_bytes(bytes, cut), cut < 8 ? -ENOMSG : -EBADMSG);
    }
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int failures = 0;
    for (int round = 0; round < 1500; round++) {
        g_autofree char *copy = g_memdup2(bytes, size);
        spoil(random, copy + 304, 900);
        failures += read_bytes(copy, size) == -EBADMSG;
    }
    assert_in_range(failures, 500, 1499);
    bytes[8]++;
    assert_int_equal(read_bytes(bytes, size), -EPROTONOSUPPORT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        listener_test(scribbles_harm_neither_the_tap_nor_the_writer),
        listener_test(a_buffer_cannot_shrink_and_holes_do_no_harm),
        cmocka_unit_test(a_wrong_buffer_is_refused_with_the_reason),
        listener_test(a_cut_or_damaged_file_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
