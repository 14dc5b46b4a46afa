/* Doubles as decimals: `digits` / 10^`places`. Doubles are passed as their bits. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    TMK_DECIMAL_MAX_PLACES = 14
};

static inline double tmk_decimal_scale(int places)
{
    static const double scales[TMK_DECIMAL_MAX_PLACES + 1] = {
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
    return scales[places];
}

/* One IEEE 754 division, so every machine gets the same bits. */
static inline int64_t tmk_decimal_bits(int64_t digits, int places)
{
    double value = places == 0 ? (double)digits : (double)digits / tmk_decimal_scale(places);
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The nearest digits. False for NaN, and for a value that needs more than 58 bits. */
static inline bool tmk_decimal_digits(int64_t bits, int places, int64_t *digits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    value *= tmk_decimal_scale(places);
    if (!(fabs(value) < 0x1p58)) {
        return false;
    }
    *digits = (int64_t)(fabs(value) < 0x1p52 ? value + copysign(0.5, value) : value);
    return true;
}

/* The fewest places, from `least` up, that give `bits` to within `slack` units of the last place;
 * or -1. Fractions of more than 13 digits do not count, because any double is near one of those. */
static inline int tmk_decimal_places(int64_t bits, int least, uint64_t slack)
{
    for (int places = least; places <= TMK_DECIMAL_MAX_PLACES; places++) {
        int64_t digits;
        if (!tmk_decimal_digits(bits, places, &digits) ||
            (places > least && fabs((double)digits) >= 1e13)) {
            return -1;
        }
        if ((uint64_t)bits - (uint64_t)tmk_decimal_bits(digits, places) + slack <= 2 * slack) {
            return places;
        }
    }
    return -1;
}
