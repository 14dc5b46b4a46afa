/* The loops over whole columns that vector instructions speed up. Every set gives the same bits.
 * Doubles are passed as their bits. Any thread may call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TMK_KERNEL_LANES = 4
};

typedef struct {
    double min, max, sum; /* The sum is that of the sums of every fourth value. */
    bool falls;           /* Some value is less than the one before it. */
} tmk_real_totals;

typedef struct {
    int64_t min, max;
    __extension__ __int128 sum;
    bool falls;
} tmk_integer_totals;

typedef struct {
    const char *name;
    bool (*is_usable)(void);

    /* In place: tmk_decimal_bits. */
    void (*decimals_to_bits)(int64_t *values, size_t count, int places);

    /* Whether each double is exactly a decimal of so many places, below 2^51. If so, `digits` has
     * them. */
    bool (*bits_to_decimals)(const int64_t *bits, int64_t *digits, size_t count, int places);

    /* `count` is a multiple of the lanes, from one up to 2^30, and values[-1] is the one before. If
     * the sum is not finite, the rest means nothing. */
    tmk_real_totals (*total_reals)(const int64_t *values, size_t count);
    tmk_integer_totals (*total_integers)(const int64_t *values, size_t count);
} tmk_kernels;

/* The best first, and the portable one last, before a NULL. */
extern const tmk_kernels *const tmk_kernel_sets[];
extern const tmk_kernels tmk_kernels_portable;

/* The best that this CPU has. */
const tmk_kernels *tmk_kernels_here(void);
