/* Decimal text to int64, never through a double, which cannot hold an epoch time in nanoseconds.
 * Any thread may call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    TMK_NUMBER_EXACT,
    TMK_NUMBER_ROUNDED, /* To the nearest, and halves away from zero. */
    TMK_NUMBER_TOO_LARGE,
    TMK_NUMBER_INVALID,
} tmk_number_fit;

/* Reads a number such as "-1.5e3", times ten to the power `scale`. Sets `value` if it fits. */
tmk_number_fit tmk_chrome_number(const char *text, int scale, int64_t *value);
