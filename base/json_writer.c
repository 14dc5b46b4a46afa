#include "base/json.h"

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
    g_string_append_len(json->out, text, (gssize)size);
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

void tmk_json_int(tmk_json_writer *json, int64_t value)
{
    /* Not printf, which would be most of the cost of a span with arguments. */
    char digits[24];
    char *first = digits + sizeof digits;
    *--first = '\0';
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        *--first = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (value < 0) {
        *--first = '-';
    }
    tmk_json_raw(json, first);
}

char *tmk_json_format_double(char buffer[G_ASCII_DTOSTR_BUF_SIZE], double value)
{
    if (!isfinite(value)) {
        const char *infinity = value > 0 ? "Infinity" : "-Infinity";
        g_strlcpy(buffer, isnan(value) ? "NaN" : infinity, G_ASCII_DTOSTR_BUF_SIZE);
        return buffer;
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
    tmk_json_format_double(text, value);
    if (isfinite(value)) {
        tmk_json_raw(json, text);
    } else {
        tmk_json_string(json, text);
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
    g_string_append_len(json->out, bytes, (gssize)at);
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
