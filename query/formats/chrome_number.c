#include "query/formats/chrome_number.h"

#include <stddef.h>

/* More than any text has digits, so a larger exponent gives the same result. */
static const int64_t EXPONENT_CEILING = 1000000000;

typedef struct {
    bool negative;
    const char *digits, *end; /* There may be a point among them. */
    int64_t whole_digits;     /* How many come before the point, once the exponent has moved it. */
} decimal;

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static const char *skip_digits(const char *text)
{
    while (is_digit(*text)) {
        text++;
    }
    return text;
}

static const char *skip_sign(const char *text)
{
    return text + (*text == '-' || *text == '+');
}

static bool add_exponent(const char *text, int64_t *sum)
{
    const char *digits = skip_sign(text);
    const char *at = digits;
    int64_t exponent = 0;
    for (; is_digit(*at); at++) {
        exponent = exponent < EXPONENT_CEILING ? exponent * 10 + (*at - '0') : exponent;
    }
    *sum += *text == '-' ? -exponent : exponent;
    return at > digits && *at == '\0';
}

static bool split(const char *text, decimal *number)
{
    number->negative = *text == '-';
    number->digits = skip_sign(text);
    const char *point = skip_digits(number->digits);
    number->whole_digits = point - number->digits;
    number->end = *point == '.' ? skip_digits(point + 1) : point;
    if (number->end - number->digits == (*point == '.')) {
        return false;
    }
    if (*number->end == 'e' || *number->end == 'E') {
        return add_exponent(number->end + 1, &number->whole_digits);
    }
    return *number->end == '\0';
}

static bool append_digit(uint64_t *magnitude, int digit)
{
    if (*magnitude > INT64_MAX / 10) {
        return false;
    }
    *magnitude = *magnitude * 10 + (uint64_t)digit;
    return true;
}

/* The usual number: no sign or exponent, nothing to round, and too few digits to wrap. */
static bool read_plain(const char *text, int scale, int64_t *value)
{
    uint64_t magnitude = 0;
    const char *at = text;
    for (; is_digit(*at); at++) {
        magnitude = magnitude * 10 + (uint64_t)(*at - '0');
    }
    if (at == text || at - text + scale > 19) {
        return false;
    }
    bool has_point = *at == '.';
    at += has_point;
    for (; scale > 0; scale--) {
        magnitude = magnitude * 10 + (uint64_t)(has_point && is_digit(*at) ? *at++ - '0' : 0);
    }
    if (*at != '\0' || magnitude > INT64_MAX) {
        return false;
    }
    *value = (int64_t)magnitude;
    return true;
}

tmk_number_fit tmk_chrome_number(const char *text, int scale, int64_t *value)
{
    if (scale >= 0 && read_plain(text, scale, value)) {
        return TMK_NUMBER_EXACT;
    }
    decimal number;
    if (!split(text, &number)) {
        return TMK_NUMBER_INVALID;
    }
    uint64_t magnitude = 0;
    bool exact = true;
    int64_t wanted = number.whole_digits + scale;
    for (const char *at = number.digits; at < number.end; at++) {
        if (*at == '.') {
            continue;
        }
        if (wanted <= 0) {
            exact = exact && *at == '0';
            magnitude += wanted == 0 && *at >= '5';
        } else if (!append_digit(&magnitude, *at - '0')) {
            return TMK_NUMBER_TOO_LARGE;
        }
        wanted--;
    }
    for (; wanted > 0 && magnitude != 0; wanted--) {
        if (!append_digit(&magnitude, 0)) {
            return TMK_NUMBER_TOO_LARGE;
        }
    }
    if (magnitude > (uint64_t)INT64_MAX + number.negative) {
        return TMK_NUMBER_TOO_LARGE;
    }
    *value = (int64_t)(number.negative ? 0 - magnitude : magnitude);
    return exact ? TMK_NUMBER_EXACT : TMK_NUMBER_ROUNDED;
}
