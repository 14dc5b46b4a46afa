#include "tests/unit/unit.h"

#include "schema/column.h"
#include "schema/section.h"

#include <math.h>

static uint64_t random_word(GRand *random)
{
    return (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
}

static int64_t bits_of(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Gives the encoded size. */
static size_t round_trip(const int64_t *values, size_t count, bool reals)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    (reals ? tmk_column_encode_reals : tmk_column_encode)(bytes, values, count);
    g_autofree int64_t *decoded = g_new0(int64_t, count + 1);
    tmk_reader in = tmk_reader_over(bytes->str, bytes->len);
    (reals ? tmk_column_decode_reals : tmk_column_decode)(&in, decoded, count);
    assert_true(tmk_reader_done(&in));
    assert_memory_equal(decoded, values, count * sizeof *values);
    return bytes->len;
}

static void every_width_order_and_length_comes_back(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int64_t values[100];
    for (unsigned width = 1; width <= 64; width++) {
        for (size_t count = 0; count < G_N_ELEMENTS(values); count += 1 + count / 18) {
            uint64_t divisor = UINT64_C(1) << g_rand_int_range(random, 0, 64);
            uint64_t sums[3] = {0, random_word(random), random_word(random)};
            for (size_t i = 0; i < count; i++) {
                sums[0] = random_word(random) >> (64 - width);
                sums[1] += sums[0];
                sums[2] += sums[1];
                values[i] = (int64_t)(sums[count % 3] * (width % 2 ? divisor : 1));
            }
            round_trip(values, count, false);
            round_trip(values, count, true);
        }
    }
}

static void extremes_come_back_in_any_order(void **state)
{
    (void)state;
    const int64_t extremes[] = {INT64_MIN,
                                INT64_MAX,
                                0,
                                -1,
                                bits_of(NAN),
                                bits_of(INFINITY),
                                bits_of(-INFINITY),
                                bits_of(0.1),
                                bits_of(5e-324),
                                bits_of(0x1p58),
                                bits_of(0.1 + 0.2),
                                bits_of(-2.5)};
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 5000; round++) {
        int64_t values[20];
        size_t count = (size_t)g_rand_int_range(random, 1, G_N_ELEMENTS(values));
        int choices = g_rand_int_range(random, 1, G_N_ELEMENTS(extremes) + 1);
        for (size_t i = 0; i < count; i++) {
            values[i] =
                extremes[(round + g_rand_int_range(random, 0, choices)) % G_N_ELEMENTS(extremes)];
        }
        round_trip(values, count, false);
        round_trip(values, count, true);
    }
}

static void regular_columns_take_little_room(void **state)
{
    (void)state;
    enum {
        COUNT = 1024
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    int64_t grid[COUNT];
    int64_t ticks[COUNT];
    int64_t seconds[COUNT];
    for (int64_t i = 0, total = 123456; i < COUNT; i++) {
        total += g_rand_int_range(random, 96, 100); /* Two bits of news. */
        grid[i] = INT64_C(1800000000000000000) + i * 1000000000;
        ticks[i] = total * 10000000;
        seconds[i] = bits_of((double)total / 100);
    }
    assert_in_range(round_trip(grid, COUNT, false), 1, 16);
    assert_in_range(round_trip(ticks, COUNT, false), 1, COUNT * 2 / 8 + COUNT / 16 + 24);
    assert_in_range(round_trip(seconds, COUNT, true), 1, COUNT * 2 / 8 + COUNT / 16 + 24);
}

static void a_column_cut_short_fails_its_reader(void **state)
{
    (void)state;
    const int64_t values[] = {5, 900, -3, 77, INT64_MAX, 12};
    g_autoptr(GString) bytes = g_string_new(NULL);
    tmk_column_encode(bytes, values, G_N_ELEMENTS(values));
    for (size_t size = 0; size < bytes->len; size++) {
        int64_t decoded[G_N_ELEMENTS(values)];
        g_autofree void *copy = g_memdup2(bytes->str, size);
        tmk_reader in = tmk_reader_over(copy, size);
        tmk_column_decode(&in, decoded, G_N_ELEMENTS(values));
        assert_true(in.failed);
    }
}

static void a_section_past_its_limit_is_refused_before_it_is_decompressed(void **state)
{
    (void)state;
    g_autofree char *text = g_strnfill(100000, 'x');
    g_autoptr(GString) contents = g_string_new(text);
    g_autoptr(GString) section = g_string_new(NULL);
    tmk_section_put(section, contents);
    assert_in_range(section->len, 1, 100);

    g_autoptr(GString) buffer = g_string_new(NULL);
    tmk_reader in = tmk_reader_over(section->str, section->len);
    assert_true(tmk_section_get(&in, contents->len - 1, buffer).failed);
    assert_int_equal(buffer->len, 0);

    in = tmk_reader_over(section->str, section->len);
    tmk_reader got = tmk_section_get(&in, contents->len, buffer);
    assert_int_equal(got.left, contents->len);
    assert_memory_equal(got.at, text, got.left);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_width_order_and_length_comes_back),
        cmocka_unit_test(extremes_come_back_in_any_order),
        cmocka_unit_test(regular_columns_take_little_room),
        cmocka_unit_test(a_column_cut_short_fails_its_reader),
        cmocka_unit_test(a_section_past_its_limit_is_refused_before_it_is_decompressed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
