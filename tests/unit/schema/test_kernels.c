#include "schema/decimal.h"
#include "schema/kernels.h"
#include "tests/unit/unit.h"

enum {
    MOST = 68,
    ROUNDS = 4000
};

static int64_t bits_of(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static int64_t any_integer(GRand *random, int width)
{
    static const int64_t edges[] = {INT64_MIN, INT64_MAX, INT64_C(1) << 51, -(INT64_C(1) << 51) - 1,
                                    0};
    if (g_rand_int_range(random, 0, 100) == 0) {
        return edges[g_rand_int_range(random, 0, G_N_ELEMENTS(edges))];
    }
    return (int64_t)((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >> (64 - width);
}

static int by_value(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void compare_totals(const tmk_kernels *set, const int64_t *integers, const int64_t *bits)
{
    size_t count = MOST - TMK_KERNEL_LANES;
    tmk_integer_totals whole = set->total_integers(integers + 1, count);
    tmk_integer_totals plain = tmk_kernels_portable.total_integers(integers + 1, count);
    assert_true(whole.min == plain.min && whole.max == plain.max && whole.sum == plain.sum &&
                whole.falls == plain.falls);
    tmk_real_totals real = set->total_reals(bits + 1, count);
    tmk_real_totals expected = tmk_kernels_portable.total_reals(bits + 1, count);
    assert_int_equal(isfinite(real.sum), isfinite(expected.sum));
    if (isfinite(real.sum)) {
        assert_int_equal(bits_of(real.sum), bits_of(expected.sum));
        assert_int_equal(bits_of(real.min), bits_of(expected.min));
        assert_int_equal(bits_of(real.max), bits_of(expected.max));
        assert_int_equal(real.falls, expected.falls);
    }
}

/* Gives whether the doubles were exact decimals. */
static bool compare_round(const tmk_kernels *set, GRand *random)
{
    static const double odd[] = {NAN, INFINITY, -0.0, 0x1p-1074, 1.0 / 3};
    int places = g_rand_int_range(random, 0, TMK_DECIMAL_MAX_PLACES + 1);
    int width = g_rand_int_range(random, 1, 65);
    size_t count = (size_t)g_rand_int_range(random, 0, MOST);
    int64_t integers[MOST];
    int64_t bits[MOST];
    int64_t digits[2][MOST];
    for (size_t i = 0; i < MOST; i++) {
        integers[i] = any_integer(random, width);
    }
    if (g_rand_boolean(random)) {
        qsort(integers, MOST, sizeof *integers, by_value);
    }
    memcpy(bits, integers, sizeof bits);
    set->decimals_to_bits(bits, MOST - 1, places);
    for (size_t i = 0; i < MOST - 1; i++) {
        assert_int_equal(bits[i], tmk_decimal_bits(integers[i], places));
    }
    if (g_rand_boolean(random)) {
        bits[g_rand_int_range(random, 0, MOST)] =
            bits_of(odd[g_rand_int_range(random, 0, G_N_ELEMENTS(odd))]);
    }
    compare_totals(set, integers, bits);
    bool exact = tmk_kernels_portable.bits_to_decimals(bits, digits[0], count, places);
    assert_int_equal(set->bits_to_decimals(bits, digits[1], count, places), exact);
    for (size_t i = 0; exact && i < count; i++) {
        assert_int_equal(digits[1][i], digits[0][i]);
        assert_int_equal(tmk_decimal_bits(digits[1][i], places), bits[i]);
    }
    return exact;
}

static void every_set_gives_the_portable_bits(void **state G_GNUC_UNUSED)
{
    for (const tmk_kernels *const *set = tmk_kernel_sets; *set != NULL; set++) {
        if (!(*set)->is_usable()) {
            print_message("skipped %s: this CPU lacks it\n", (*set)->name);
            continue;
        }
        g_autoptr(GRand) random = g_rand_new_with_seed(1);
        int exact = 0;
        for (int round = 0; round < ROUNDS; round++) {
            exact += compare_round(*set, random);
        }
        assert_in_range(exact, ROUNDS / 10, ROUNDS - ROUNDS / 10);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_set_gives_the_portable_bits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
