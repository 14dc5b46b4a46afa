#include "schema/kernels.h"

#include "schema/decimal.h"

#include <glib.h>
#include <stdatomic.h>

static double real_of(int64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static bool is_usable(void)
{
    return true;
}

static void decimals_to_bits(int64_t *values, size_t count, int places)
{
    for (size_t i = 0; i < count; i++) {
        values[i] = tmk_decimal_bits(values[i], places);
    }
}

static bool bits_to_decimals(const int64_t *bits, int64_t *digits, size_t count, int places)
{
    for (size_t i = 0; i < count; i++) {
        double scaled = real_of(bits[i]) * tmk_decimal_scale(places);
        if (!(fabs(scaled) < 0x1p51 - 1)) {
            return false;
        }
        digits[i] = llrint(scaled);
        if (tmk_decimal_bits(digits[i], places) != bits[i]) {
            return false;
        }
    }
    return true;
}

static tmk_real_totals total_reals(const int64_t *values, size_t count)
{
    double sums[TMK_KERNEL_LANES] = {0};
    tmk_real_totals totals = {.min = INFINITY, .max = -INFINITY};
    for (const int64_t *at = values; at < values + count; at += TMK_KERNEL_LANES) {
        for (int lane = 0; lane < TMK_KERNEL_LANES; lane++) {
            double value = real_of(at[lane]);
            sums[lane] += value;
            totals.min = MIN(value, totals.min);
            totals.max = MAX(value, totals.max);
            totals.falls |= value < real_of(at[lane - 1]);
        }
    }
    totals.sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    totals.min += 0.0; /* Which zero came first must not matter. */
    totals.max += 0.0;
    return totals;
}

static tmk_integer_totals total_integers(const int64_t *values, size_t count)
{
    tmk_integer_totals totals = {.min = INT64_MAX, .max = INT64_MIN};
    for (const int64_t *at = values; at < values + count; at++) {
        totals.sum += *at;
        totals.min = MIN(*at, totals.min);
        totals.max = MAX(*at, totals.max);
        totals.falls |= *at < at[-1];
    }
    return totals;
}

const tmk_kernels tmk_kernels_portable = {"portable",       is_usable,   decimals_to_bits,
                                          bits_to_decimals, total_reals, total_integers};

#ifdef __x86_64__
extern const tmk_kernels tmk_kernels_avx2;
const tmk_kernels *const tmk_kernel_sets[] = {&tmk_kernels_avx2, &tmk_kernels_portable, NULL};
#else
const tmk_kernels *const tmk_kernel_sets[] = {&tmk_kernels_portable, NULL};
#endif

const tmk_kernels *tmk_kernels_here(void)
{
    static const tmk_kernels *_Atomic chosen;
    const tmk_kernels *found = atomic_load_explicit(&chosen, memory_order_relaxed);
    if (found == NULL) {
        const tmk_kernels *const *set = tmk_kernel_sets;
        while (set[1] != NULL && !(*set)->is_usable()) {
            set++;
        }
        chosen = found = *set;
    }
    return found;
}
