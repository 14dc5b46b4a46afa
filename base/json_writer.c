#include "base/json.h"

#include "base/append.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

static void break_line(tmk_json_writer *json)
{
    if (json->indent > 0) {
        g_string_append_printf(json->out, "\n%*s", json->indent * json->depth, "");
    }
}

static void begin_value(tmk_json_writer *json)
{
    if (!json->after_key && json->depth > 0) {
        if (json->after_value) {
            g_string_append_c(json->out, ',');
        }
        break_line(json);
    }
    json->after_key = false;
    json->after_value = true;
}

static void begin_container(tmk_json_writer *json, char bracket)
{
    begin_value(json);
    g_string_append_c(json->out, bracket);
    json->depth++;
    json->after_value = false;
}

static void end_container(tmk_json_writer *json, char bracket)
{
    json->depth--;
    if (json->after_value) {
        break_line(json);
    }
    g_string_append_c(json->out, bracket);
    json->after_value = true;
}

void tmk_json_begin_object(tmk_json_writer *json)
{
    begin_container(json, '{');
}

void tmk_json_end_object(tmk_json_writer *json)
{
    end_container(json, '}');
}

void tmk_json_begin_array(tmk_json_writer *json)
{
    begin_container(json, '[');
}

void tmk_json_end_array(tmk_json_writer *json)
{
    end_container(json, ']');
}

void tmk_json_key_sized(tmk_json_writer *json, const char *bytes, size_t size)
{
    tmk_json_string_sized(json, bytes, size);
    g_string_append_c(json->out, ':');
    if (json->indent > 0) {
        g_string_append_c(json->out, ' ');
    }
    json->after_key = true;
}

void tmk_json_key(tmk_json_writer *json, const char *key)
{
    tmk_json_key_sized(json, key, strlen(key));
}

void tmk_json_raw_sized(tmk_json_writer *json, const char *text, size_t size)
{
    begin_value(json);
    tmk_append(json->out, text, size);
}

void tmk_json_raw(tmk_json_writer *json, const char *text)
{
    tmk_json_raw_sized(json, text, strlen(text));
}

void tmk_json_null(tmk_json_writer *json)
{
    tmk_json_raw(json, "null");
}

void tmk_json_bool(tmk_json_writer *json, bool value)
{
    tmk_json_raw(json, value ? "true" : "false");
}

/* Writes the digits so that they end at `end`, and gives their start. Not printf, which would be
 * most of the cost of a result, or of a span with arguments. */
static char *write_digits(char *end, uint64_t digits)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    for (; digits >= 10000; digits /= 10000) {
        size_t four = digits % 10000;
        end -= 4;
        memcpy(end, pairs + four / 100 * 2, 2);
        memcpy(end + 2, pairs + four % 100 * 2, 2);
    }
    do {
        *--end = (char)('0' + digits % 10);
        digits /= 10;
    } while (digits > 0);
    return end;
}

/* Likewise for `digits` / 10^`places`. */
static char *write_decimal(char *end, bool negative, uint64_t digits, int places)
{
    for (int place = 0; place < places; place++, digits /= 10) {
        *--end = (char)('0' + digits % 10);
    }
    if (places > 0) {
        *--end = '.';
    }
    end = write_digits(end, digits);
    if (negative) {
        *--end = '-';
    }
    return end;
}

void tmk_json_int(tmk_json_writer *json, int64_t value)
{
    char text[24];
    char *end = text + sizeof text;
    char *start = write_decimal(end, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value, 0);
    tmk_json_raw_sized(json, start, (size_t)(end - start));
}

/* The first rounding of `size`, to 15, 16 or 17 digits, that reads back as `size`. From 1e-4 to
 * 1e15, 128 bits hold all of this exactly. */
static uint64_t round_to_decimal(double size, int *places)
{
    typedef unsigned __int128 wide;
    int exponent;
    uint64_t mantissa = (uint64_t)(frexp(size, &exponent) * 0x1p53);
    int shift = 53 - exponent;
    wide half = (wide)1 << (shift - 1);
    *places = 0;
    for (wide scale = 1;; scale *= 10, ++*places) {
        wide exact = mantissa * scale;
        uint64_t digits = (uint64_t)(exact >> shift);
        if (digits < UINT64_C(100000000000000)) {
            continue;
        }
        wide rest = exact & (2 * half - 1);
        bool up = rest > half || (rest == half && digits % 2 == 1);
        /* The next double is `scale` away, but only half as far below a power of two. */
        wide twice_error =
            up ? 2 * (2 * half - rest) : (mantissa == UINT64_C(1) << 52 ? 4 : 2) * rest;
        if (twice_error < scale) {
            return digits + up;
        }
    }
}

/* Most values are short decimals. Below 10^15, no other decimal of as many places is as near. */
static bool find_short_decimal(double size, uint64_t *digits, int *places)
{
    double scale = 10;
    for (*places = 1; *places <= 6 && size * scale < 1e15; ++*places) {
        *digits = (uint64_t)(size * scale + 0.5);
        if ((double)*digits / scale == size) {
            return true;
        }
        scale *= 10;
    }
    return false;
}

static bool needs_no_exponent(double value)
{
    return value == 0 || (fabs(value) >= 1e-4 && fabs(value) < 1e15);
}

static char *write_without_exponent(char *end, double value)
{
    int places;
    uint64_t digits;
    if (!find_short_decimal(fabs(value), &digits, &places)) {
        digits = round_to_decimal(fabs(value), &places);
    }
    for (; places > 1 && digits % 10 == 0; places--) {
        digits /= 10;
    }
    return write_decimal(end, signbit(value), places != 0 ? digits : 10 * digits, MAX(places, 1));
}

char *tmk_json_format_double(char buffer[G_ASCII_DTOSTR_BUF_SIZE], double value)
{
    if (!isfinite(value)) {
        const char *infinity = value > 0 ? "Infinity" : "-Infinity";
        g_strlcpy(buffer, isnan(value) ? "NaN" : infinity, G_ASCII_DTOSTR_BUF_SIZE);
        return buffer;
    }
    if (needs_no_exponent(value)) {
        char *end = buffer + G_ASCII_DTOSTR_BUF_SIZE - 1;
        *end = '\0';
        const char *start = write_without_exponent(end, value);
        return memmove(buffer, start, (size_t)(end - start) + 1);
    }
    /* %g drops trailing zeros, so 15 digits also find any shorter text of a normal double. */
    for (int digits = isnormal(value) ? DBL_DIG : 1; digits <= DBL_DECIMAL_DIG; digits++) {
        const char conversion[] = {'%', '.', (char)('0' + digits / 10), (char)('0' + digits % 10),
                                   'g', 0};
        g_ascii_formatd(buffer, G_ASCII_DTOSTR_BUF_SIZE, conversion, value);
        if (g_ascii_strtod(buffer, NULL) == value) {
            break;
        }
    }
    if (strpbrk(buffer, ".e") == NULL) {
        g_strlcat(buffer, ".0", G_ASCII_DTOSTR_BUF_SIZE);
    }
    return buffer;
}

void tmk_json_double(tmk_json_writer *json, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (needs_no_exponent(value)) {
        const char *start = write_without_exponent(text + sizeof text, value);
        tmk_json_raw_sized(json, start, (size_t)(text + sizeof text - start));
    } else if (isfinite(value)) {
        tmk_json_raw(json, tmk_json_format_double(text, value));
    } else {
        tmk_json_string(json, tmk_json_format_double(text, value));
    }
}

static void append_character(GString *out, gunichar character)
{
    if (character == '"' || character == '\\') {
        g_string_append_c(out, '\\');
        g_string_append_c(out, (char)character);
    } else if (character == '\n') {
        g_string_append(out, "\\n");
    } else if (character == '\t') {
        g_string_append(out, "\\t");
    } else if (tmk_steers_terminal(character)) {
        g_string_append_printf(out, "\\u%04x", character);
    } else if (character < 0x80) {
        g_string_append_c(out, (char)character);
    } else {
        g_string_append_unichar(out, character);
    }
}

/* How many bytes at the start need no escape and no check. */
static size_t count_plain(const char *bytes, size_t size)
{
    size_t count = 0;
    while (count < size && bytes[count] >= ' ' && bytes[count] <= '~' && bytes[count] != '"' &&
           bytes[count] != '\\') {
        count++;
    }
    return count;
}

void tmk_json_string_sized(tmk_json_writer *json, const char *bytes, size_t size)
{
    begin_value(json);
    g_string_append_c(json->out, '"');
    size_t at = count_plain(bytes, size);
    tmk_append(json->out, bytes, at);
    while (at < size) {
        guchar first = (guchar)bytes[at];
        gunichar character =
            first < 0x80 ? first : g_utf8_get_char_validated(bytes + at, (gssize)(size - at));
        bool valid = first < 0x80 || g_unichar_validate(character);
        append_character(json->out, valid ? character : 0xfffd);
        at += valid ? (size_t)g_utf8_skip[first] : 1;
    }
    g_string_append_c(json->out, '"');
}

void tmk_json_string(tmk_json_writer *json, const char *text)
{
    tmk_json_string_sized(json, text, strlen(text));
}
