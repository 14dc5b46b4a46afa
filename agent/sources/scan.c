#include "agent/sources/scan.h"

tmk_word tmk_scan_word(const char **cursor)
{
    const char *start = tmk_scan_skip_blanks(*cursor);
    const char *end = start;
    while (!tmk_scan_ends_word(*end)) {
        end++;
    }
    *cursor = end;
    return (tmk_word){start, (size_t)(end - start)};
}

tmk_word tmk_scan_label(const char **cursor)
{
    const char *start = tmk_scan_skip_blanks(*cursor);
    const char *end = start;
    while (!tmk_scan_ends_word(*end) && *end != ':') {
        end++;
    }
    *cursor = end + (*end == ':');
    return (tmk_word){start, (size_t)(end - start)};
}

bool tmk_scan_number(const char **cursor, uint64_t *number)
{
    const char *start = tmk_scan_skip_blanks(*cursor);
    const char *end = start;
    uint64_t value = 0;
    bool overflowed = false;
    for (; *end >= '0' && *end <= '9'; end++) {
        overflowed |= __builtin_mul_overflow(value, 10U, &value);
        overflowed |= __builtin_add_overflow(value, (unsigned)(*end - '0'), &value);
    }
    *cursor = end;
    *number = value;
    if (!tmk_scan_ends_word(*end)) {
        tmk_scan_word(cursor);
        return false;
    }
    return end > start && !overflowed;
}

bool tmk_scan_cpu(const char **cursor, const char *prefix, unsigned *cpu)
{
    tmk_word word = tmk_scan_word(cursor);
    size_t length = strlen(prefix);
    if (word.length <= length || memcmp(word.start, prefix, length) != 0) {
        return false;
    }
    const char *digits = word.start + length;
    uint64_t number;
    bool is_cpu = tmk_scan_number(&digits, &number) && number < TMK_MAX_CPUS;
    *cpu = (unsigned)number;
    return is_cpu;
}

void tmk_scan_columns(const char **cursor, tmk_tile *tile, size_t count)
{
    for (size_t field = 0; tile != NULL && field < count; field++) {
        uint64_t number;
        if (tmk_scan_number(cursor, &number)) {
            tmk_tile_set(tile, field, number);
        }
    }
}

void tmk_scan_keyed(const char *text, const tmk_field *fields, size_t first, size_t end,
                    tmk_tile *tile)
{
    for (; text != NULL && *text != '\0'; text = tmk_scan_next_line(text)) {
        tmk_word key = tmk_scan_label(&text);
        for (size_t field = first; field < end; field++) {
            uint64_t number;
            if (tmk_word_is(key, fields[field].key) && tmk_scan_number(&text, &number)) {
                tmk_tile_set(tile, field, number);
            }
        }
    }
}

bool tmk_scan_pressure(const char **cursor, uint64_t *total)
{
    static const char prefix[] = "total=";
    for (tmk_word word = tmk_scan_word(cursor); word.length > 0; word = tmk_scan_word(cursor)) {
        if (word.length > strlen(prefix) && memcmp(word.start, prefix, strlen(prefix)) == 0) {
            const char *digits = word.start + strlen(prefix);
            return tmk_scan_number(&digits, total);
        }
    }
    return false;
}

char *tmk_scan_mount_path(const char *start, size_t length)
{
    while (length > 0 && start[length - 1] == '\\') { /* GLib would complain of it. */
        length--;
    }
    g_autofree char *escaped = g_strndup(start, length);
    return g_strcompress(escaped);
}

bool tmk_scan_fail(const tmk_host *host, const char *path, GError **error)
{
    g_autofree char *full_path = tmk_host_path(host, path);
    return tmk_fail(error, TMK_DATA_LOSS,
                    "%s has none of the expected counters; check that --root holds the kernel's "
                    "own proc/",
                    full_path);
}
