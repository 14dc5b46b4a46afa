#include "query/formats/chrome_format.h"
#include "query/formats/chrome_number.h"
#include "query/formats/chrome_sorter.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    AMPLE_BYTES = 16 << 20
};

typedef struct {
    char digest[65]; /* Of all that the sink handed on and said. */
    uint64_t rows[TMK_TIMELINE_TABLES];
    uint64_t samples;
} outcome;

static void digest_bytes(GChecksum *digest, GBytes *bytes)
{
    g_checksum_update(digest, g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
}

static bool take_block(const tmk_timeline *block, void *digest, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GBytes) bytes = tmk_timeline_encode(block);
    digest_bytes(digest, bytes);
    return true;
}

static bool take_frames(GBytes *frames, const GPtrArray *layouts G_GNUC_UNUSED, void *digest,
                        GError **error G_GNUC_UNUSED)
{
    digest_bytes(digest, frames);
    return true;
}

static bool import(const char *text, size_t size, size_t sorter_bytes, outcome *out, GError **error)
{
    int file = memfd_create("trace", MFD_CLOEXEC);
    assert_int_equal(pwrite(file, text, size, 0), size);
    g_autoptr(tmk_input) input = tmk_input_new(file, NULL);
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    g_autoptr(tmk_sink) sink = tmk_sink_new(
        &(tmk_sink_settings){.take_block = take_block, .take_frames = take_frames, .data = digest});
    if (!tmk_chrome_read(input, sink, sorter_bytes, error) || !tmk_sink_finish(sink, error)) {
        return false;
    }
    const tmk_sink_totals *totals = tmk_sink_get_totals(sink);
    for (size_t i = 0; i < totals->warnings->len; i++) {
        g_checksum_update(digest, totals->warnings->pdata[i], -1);
    }
    g_strlcpy(out->digest, g_checksum_get_string(digest), sizeof out->digest);
    memcpy(out->rows, totals->rows, sizeof out->rows);
    out->samples = totals->samples;
    return true;
}

/* Every phase, in no order, with many equal times. */
static GString *make_trace(int events)
{
    static const char phases[] = "XXXBBEEbeSFstfiInRCMP";
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    GString *text = g_string_new("[");
    for (int i = 0; i < events; i++) {
        char phase = phases[i % (int)strlen(phases)];
        int number = g_rand_int_range(random, 0, 1000);
        g_string_append_printf(text,
                               "{\"ph\":\"%c\",\"ts\":%d.5,\"dur\":%d,\"pid\":%s,\"tid\":%d,"
                               "\"name\":\"%s\",\"cat\":\"c\","
                               "\"id2\":{\"local\":%d},\"bind_id\":%d,\"flow_%s\":true,"
                               "\"args\":{\"name\":\"\\\"%*s\",\"k%d\":%d,\"deep\":[{},null]}},\n",
                               phase, g_rand_int_range(random, -20, events / 8), number % 50 - 1,
                               number % 3 ? "1" : "\"GPU\"", number % 4,
                               phase == 'M' ? "thread_name" : "work", number % 5, number % 7,
                               number % 2 ? "in" : "out", i % 1000 == 999 ? 10000 : 1, "",
                               number % 2, number);
    }
    return text;
}

static void sorting_on_disk_gives_what_sorting_in_memory_does(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) text = make_trace(21 * 1000);
    outcome in_memory = {0};
    assert_true(import(text->str, text->len, AMPLE_BYTES, &in_memory, NULL));
    assert_int_equal(in_memory.rows[TMK_SPANS], 7000);
    assert_int_equal(in_memory.rows[TMK_EVENTS], 4000);
    assert_int_equal(in_memory.samples, 1000);
    assert_true(in_memory.rows[TMK_LINKS] > 1000);
    for (size_t bytes = 1000; bytes <= 1000000; bytes *= 30) {
        outcome on_disk = {0};
        assert_true(import(text->str, text->len, bytes, &on_disk, NULL));
        assert_string_equal(on_disk.digest, in_memory.digest);
    }
}

static int count_unlinked_sort_files(void)
{
    g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
    int count = 0;
    for (const char *name; (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *path = g_build_filename("/proc/self/fd", name, NULL);
        g_autofree char *target = g_file_read_link(path, NULL);
        count += target != NULL && g_pattern_match_simple("*telemark-sort-* (deleted)", target);
    }
    return count;
}

static bool expect_next(const tmk_sort_key *key, const void *record, void *data,
                        GError **error G_GNUC_UNUSED)
{
    int64_t *next = data;
    assert_int_equal(*(const int64_t *)record, *next);
    assert_int_equal(key->major, *next / 100 - 5);
    ++*next;
    return true;
}

static void a_sorter_that_outgrows_its_memory_uses_an_unlinked_file(void **state G_GNUC_UNUSED)
{
    tmk_sorter *sorter = tmk_sorter_new(2000);
    for (int64_t i = 0; i < 1000; i++) {
        int64_t rank = i * 387 % 1000;
        tmk_sort_key key = {rank / 100 - 5, rank / 10 % 10 - 5, rank % 10};
        *(int64_t *)tmk_sorter_add(sorter, key, sizeof rank, NULL) = rank;
    }
    assert_int_equal(count_unlinked_sort_files(), 1);
    int64_t next = 0;
    assert_true(tmk_sorter_drain(sorter, expect_next, &next, NULL));
    assert_int_equal(next, 1000);
    tmk_sorter_free(sorter);
    assert_int_equal(count_unlinked_sort_files(), 0);
}

static void microseconds_become_nanoseconds_without_a_double(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *text;
        tmk_number_fit fit;
        int64_t ns;
    } cases[] = {
        {"1682725897226747.001", TMK_NUMBER_EXACT, 1682725897226747001},
        {"1.682725897226747001E+15", TMK_NUMBER_EXACT, 1682725897226747001},
        {"-75000", TMK_NUMBER_EXACT, -75000000},
        {"12000e-6", TMK_NUMBER_EXACT, 12},
        {".5", TMK_NUMBER_EXACT, 500},
        {"0e99999999999999999999999", TMK_NUMBER_EXACT, 0},
        {"9223372036854775.807", TMK_NUMBER_EXACT, INT64_MAX},
        {"-9223372036854775.808", TMK_NUMBER_EXACT, INT64_MIN},
        {"0.30000000000000004", TMK_NUMBER_ROUNDED, 300},
        {"0.2999999999999999", TMK_NUMBER_ROUNDED, 300},
        {"-0.0005", TMK_NUMBER_ROUNDED, -1},
        {"9e-5", TMK_NUMBER_ROUNDED, 0},
        {"9223372036854775.8075", TMK_NUMBER_TOO_LARGE, 0},
        {"18446744073709551.617", TMK_NUMBER_TOO_LARGE, 0},
        {"1e99999999999999999999999", TMK_NUMBER_TOO_LARGE, 0},
        {"", TMK_NUMBER_INVALID, 0},
        {"-.", TMK_NUMBER_INVALID, 0},
        {"1e", TMK_NUMBER_INVALID, 0},
        {"1,5", TMK_NUMBER_INVALID, 0},
        {"0x10", TMK_NUMBER_INVALID, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t ns = 0;
        assert_int_equal(tmk_chrome_number(cases[i].text, 3, &ns), cases[i].fit);
        assert_int_equal(ns, cases[i].ns);
    }
}

static void a_list_may_stop_between_events_and_nowhere_else(void **state G_GNUC_UNUSED)
{
    const char *event = "{\"ph\":\"X\",\"ts\":1,\"name\":\"}, ]\",\"args\":{\"a\":[{}]}}, \n";
    g_autofree char *text = g_strconcat("[", event, event, NULL);
    for (size_t size = 1; size <= strlen(text); size++) {
        size_t with_ending = size - 1 + strlen(", \n");
        bool is_between = size == 1 || with_ending % strlen(event) <= strlen(", \n");
        g_autoptr(GError) error = NULL;
        outcome got = {0};
        assert_int_equal(import(text, size, AMPLE_BYTES, &got, &error), is_between);
        if (is_between) {
            assert_int_equal(got.rows[TMK_SPANS], with_ending / strlen(event));
        } else {
            g_autofree char *offset = g_strdup_printf("byte %zu:", size);
            assert_contains(error->message, offset);
        }
    }
}

static void mutate(GString *text, GRand *random)
{
    static const char *const pieces[] = {"-",
                                         "9223372036854775",
                                         "e15",
                                         "\"",
                                         "\\u0000",
                                         "\\udc00",
                                         "\xff",
                                         "[",
                                         "}",
                                         ",",
                                         "null",
                                         "\"args\":7,",
                                         "\"tmk_id\":\"1\",",
                                         "\"tmk_kind\":\"sched\","};
    gssize at = g_rand_int_range(random, 0, (int)text->len);
    int choice = g_rand_int_range(random, 0, 4);
    if (choice == 0) {
        g_string_erase(text, at, 1);
    } else if (choice == 1) {
        text->str[at] = (char)g_rand_int(random);
    } else {
        const char *boundary = strpbrk(text->str + at, choice == 2 ? ":{" : "\"");
        g_string_insert(text, boundary != NULL ? boundary + 1 - text->str : at,
                        pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    }
}

static void a_damaged_trace_is_read_or_refused_as_bad_input(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) clean = make_trace(42);
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    int accepted = 0;
    const int rounds = 1500;
    for (int round = 0; round < rounds; round++) {
        g_autoptr(GString) text = g_string_new(clean->str);
        for (int i = 0; i <= round % 3; i++) {
            mutate(text, random);
        }
        g_autoptr(GError) error = NULL;
        outcome got;
        if (import(text->str, text->len, round % 8 == 0 ? 1000 : AMPLE_BYTES, &got, &error)) {
            accepted++;
        } else {
            assert_int_equal(tmk_error_code(error), TMK_INVALID_ARGUMENT);
        }
    }
    assert_in_range(accepted, rounds / 10, rounds - rounds / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_on_disk_gives_what_sorting_in_memory_does),
        cmocka_unit_test(a_sorter_that_outgrows_its_memory_uses_an_unlinked_file),
        cmocka_unit_test(microseconds_become_nanoseconds_without_a_double),
        cmocka_unit_test(a_list_may_stop_between_events_and_nowhere_else),
        cmocka_unit_test(a_damaged_trace_is_read_or_refused_as_bad_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
