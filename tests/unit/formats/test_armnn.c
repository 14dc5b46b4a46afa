/* The Arm NN parser on damaged captures: each is read, or refused with the place. */
#include "query/formats/import_format.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    SEED = 1,
    MUTANTS = 2000,
    MAGIC_END = 12, /* Without these bytes it is no capture. */
    /* Guids. */
    TYPE = 100,
    NAME,
    CHILD,
    EXECUTION_OF,
    START_LABEL,
    END_LABEL,
    EXECUTION_TYPE,
    LAYER_NAME,
    START_CLASS,
    END_CLASS,
    LAYER = 1,
    WORKLOAD,
    EXECUTION,
    START,
    END
};

#define GUID(value) (value), 0

static void add_words(GByteArray *out, const uint32_t *words, size_t size)
{
    g_byte_array_append(out, (const uint8_t *)words, (guint)size);
}

#define WORDS(out, ...) add_words(out, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))

static void add_text(GByteArray *out, const char *text)
{
    uint32_t size = (uint32_t)strlen(text) + 1;
    WORDS(out, size);
    g_byte_array_append(out, (const uint8_t *)text, size);
    g_byte_array_append(out, (const uint8_t[3]){0}, -size % 4);
}

static void add_packet(GByteArray *capture, uint32_t header, GByteArray *payload)
{
    WORDS(capture, header, payload->len);
    g_byte_array_append(capture, payload->data, payload->len);
    g_byte_array_set_size(payload, 0);
}

static void add_messages(GByteArray *out)
{
    static const char *const labels[] = {"type",
                                         "name",
                                         "child",
                                         "execution_of",
                                         "start_of_life",
                                         "end_of_life",
                                         "workload_execution",
                                         "conv"};
    for (uint32_t i = 0; i < G_N_ELEMENTS(labels); i++) {
        WORDS(out, 0, GUID(TYPE + i));
        add_text(out, labels[i]);
    }
    WORDS(out, 1, GUID(LAYER), 1, GUID(WORKLOAD), 1, GUID(EXECUTION));
    WORDS(out, 2, GUID(START_CLASS), GUID(START_LABEL), 2, GUID(END_CLASS), GUID(END_LABEL));
    WORDS(out, 3, TMK_LINK_LABEL, GUID(10), GUID(LAYER), GUID(LAYER_NAME), GUID(NAME));
    WORDS(out, 3, TMK_LINK_LABEL, GUID(11), GUID(EXECUTION), GUID(EXECUTION_TYPE), GUID(TYPE));
    WORDS(out, 3, TMK_LINK_RETENTION, GUID(12), GUID(LAYER), GUID(WORKLOAD), GUID(CHILD));
    WORDS(out, 3, TMK_LINK_RETENTION, GUID(13), GUID(WORKLOAD), GUID(EXECUTION),
          GUID(EXECUTION_OF));
    WORDS(out, 3, TMK_LINK_EXECUTION, GUID(14), GUID(EXECUTION), GUID(START), GUID(START_CLASS));
    WORDS(out, 3, TMK_LINK_EXECUTION, GUID(15), GUID(EXECUTION), GUID(END), GUID(END_CLASS));
    WORDS(out, 4, 500, 0, 7, GUID(START), 4, 900, 0, 7, GUID(END));
}

/* One of every packet and message: a span, and a sample on each of two cores. */
static GByteArray *new_capture(void)
{
    GByteArray *capture = g_byte_array_new();
    g_autoptr(GByteArray) payload = g_byte_array_new();
    WORDS(payload, 0x45495434, 1 << 22, 4096, 42);
    add_packet(capture, 0, payload);
    WORDS(payload, 0, 24, 0, 24, 1 << 16, 24, 4, 1 << 16, 20, 12);
    add_text(payload, "npu");
    WORDS(payload, 4, 1 << 16, 0, 0, 0, 0x3ff00000, 32, 32, 0);
    add_text(payload, "jobs");
    add_packet(capture, 0x00020000, payload);
    g_byte_array_append(payload, (const uint8_t[]){4, 8, 4}, 3);
    add_packet(capture, 0x04000000, payload);
    add_messages(payload);
    add_packet(capture, 0x04010000, payload);
    WORDS(payload, 600, 0, 5 << 16, 1 << 16, 6);
    add_packet(capture, 0x0c000000, payload);
    return capture;
}

/* What comes out must be fit to store. */
static bool check_block(const tmk_timeline *block, void *data G_GNUC_UNUSED, GError **error)
{
    g_autoptr(GBytes) encoded = tmk_timeline_encode(block);
    g_autoptr(tmk_timeline) decoded = tmk_timeline_new();
    assert_true(tmk_timeline_decode(decoded, g_bytes_get_data(encoded, NULL),
                                    g_bytes_get_size(encoded), TMK_ALL_TABLES, error));
    const int64_t *dur = tmk_timeline_column(block, TMK_SPANS, TMK_COLUMN(tmk_span_record, dur));
    for (size_t row = 0; row < tmk_timeline_rows(block, TMK_SPANS); row++) {
        assert_true(dur[row] >= 0);
    }
    return true;
}

static bool check_frames(GBytes *frames G_GNUC_UNUSED, const GPtrArray *layouts,
                         void *data G_GNUC_UNUSED, GError **error)
{
    for (size_t i = 0; i < layouts->len; i++) {
        g_autoptr(GBytes) packed = tmk_layout_pack(layouts->pdata[i]);
        g_autoptr(tmk_layout) layout =
            tmk_layout_unpack(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed), error);
        assert_non_null(layout);
    }
    return true;
}

/* NULL if it is refused. */
static tmk_sink *read_capture(const uint8_t *data, size_t size)
{
    int fd = memfd_create("capture", 0);
    assert_int_equal(pwrite(fd, data, size, 0), size);
    g_autoptr(tmk_input) input = tmk_input_new(fd, NULL);
    g_autoptr(tmk_sink) sink =
        tmk_sink_new(&(tmk_sink_settings){.take_block = check_block, .take_frames = check_frames});
    g_autoptr(GError) error = NULL;
    assert_ptr_equal(tmk_import_format_recognise(input, NULL), &tmk_import_armnn);
    if (tmk_import_armnn.read(input, sink, &error) && tmk_sink_finish(sink, &error)) {
        return g_steal_pointer(&sink);
    }
    assert_int_equal(tmk_error_code(error), TMK_INVALID_ARGUMENT);
    assert_contains(error->message, "at byte ");
    assert_in_range(g_ascii_strtoull(strstr(error->message, "at byte ") + 8, NULL, 10), 0, size);
    return NULL;
}

static void the_undamaged_capture_is_read_whole(void **state G_GNUC_UNUSED)
{
    g_autoptr(GByteArray) capture = new_capture();
    g_autoptr(tmk_sink) sink = read_capture(capture->data, capture->len);
    assert_non_null(sink);
    const tmk_sink_totals *totals = tmk_sink_get_totals(sink);
    assert_int_equal(totals->rows[TMK_SPANS], 1);
    assert_int_equal(totals->samples, 2);
    assert_int_equal(totals->latest - totals->earliest, 400);
    assert_int_equal(totals->warnings->len, 0);
}

static void a_cut_anywhere_but_between_packets_is_refused(void **state G_GNUC_UNUSED)
{
    g_autoptr(GByteArray) capture = new_capture();
    int read = 0;
    for (size_t size = MAGIC_END; size < capture->len; size++) {
        g_autoptr(tmk_sink) sink = read_capture(capture->data, size);
        read += sink != NULL;
    }
    assert_int_equal(read, 4);
}

static void mutate(GByteArray *capture, GRand *random)
{
    static const uint32_t edges[] = {0, 1, 4, 0xffff, 0xffff0000, INT32_MAX, UINT32_MAX};
    guint at = (guint)g_rand_int_range(random, MAGIC_END, (int)capture->len - 4);
    guint other = (guint)g_rand_int_range(random, 0, (int)capture->len - 4);
    switch (g_rand_int_range(random, 0, 4)) {
    case 0:
        capture->data[at] ^= 1 << other % 8;
        break;
    case 1:
        memcpy(capture->data + at, &edges[other % G_N_ELEMENTS(edges)], sizeof *edges);
        break;
    case 2:
        memmove(capture->data + at, capture->data + other, sizeof *edges);
        break;
    default:
        g_byte_array_remove_index(capture, at);
    }
}

static void mutants_are_read_or_refused_with_an_offset(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    int read = 0;
    for (int i = 0; i < MUTANTS; i++) {
        g_autoptr(GByteArray) capture = new_capture();
        for (int changes = 1 + i % 3; changes > 0; changes--) {
            mutate(capture, random);
        }
        g_autoptr(tmk_sink) sink = read_capture(capture->data, capture->len);
        read += sink != NULL;
    }
    assert_in_range(read, MUTANTS / 10, MUTANTS - MUTANTS / 10); /* Both ends were reached. */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_undamaged_capture_is_read_whole),
        cmocka_unit_test(a_cut_anywhere_but_between_packets_is_refused),
        cmocka_unit_test(mutants_are_read_or_refused_with_an_offset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
