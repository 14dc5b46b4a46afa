/* Scans the kernel's text in one pass, in place. A cursor points into text that ends with NUL; only
 * tmk_scan_next_line takes it past the end of a line. Any thread may call. */
#pragma once

#include "agent/sources/source.h"

#include <string.h>

/* Part of a text. It does not end with NUL. */
typedef struct {
    const char *start;
    size_t length;
} tmk_word;

static inline bool tmk_word_is(tmk_word word, const char *text)
{
    return strlen(text) == word.length && memcmp(word.start, text, word.length) == 0;
}

/* The start of the next line, or the NUL. */
static inline const char *tmk_scan_next_line(const char *cursor)
{
    const char *end = strchrnul(cursor, '\n');
    return end + (*end == '\n');
}

static inline bool tmk_scan_is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static inline bool tmk_scan_ends_word(char byte)
{
    return (unsigned char)byte <= ' ' && (tmk_scan_is_blank(byte) || byte == '\n' || byte == '\0');
}

static inline const char *tmk_scan_skip_blanks(const char *cursor)
{
    while (tmk_scan_is_blank(*cursor)) {
        cursor++;
    }
    return cursor;
}

/* Takes the next word, which is empty at the end of the line. */
tmk_word tmk_scan_word(const char **cursor);

/* The same, but a colon also ends the word, and is taken with it. */
tmk_word tmk_scan_label(const char **cursor);

/* Takes the next word, whatever it is. Gives false unless it is a number that fits. */
bool tmk_scan_number(const char **cursor, uint64_t *number);

/* Takes the next word. Gives false unless it is `prefix` and then a CPU's number. */
bool tmk_scan_cpu(const char **cursor, const char *prefix, unsigned *cpu);

/* Takes a word for each of the tile's first `count` fields, and sets those that are numbers. */
void tmk_scan_columns(const char **cursor, tmk_tile *tile, size_t count);

/* For a few fields, from `first` up to `end`: sets each whose key begins a line of "key value" or
 * "key: value". `text` may be NULL. keys.h is for many. */
void tmk_scan_keyed(const char *text, const tmk_field *fields, size_t first, size_t end,
                    tmk_tile *tile);

/* The total on a line of pressure, such as "some avg10=0.18 avg60=0.34 total=159886802". */
bool tmk_scan_pressure(const char **cursor, uint64_t *total);

/* A path from a table of mounts, where a space is "\040". The caller frees it. */
char *tmk_scan_mount_path(const char *start, size_t length);

/* Fails, saying that the file has none of what the source looks for. */
bool tmk_scan_fail(const tmk_host *host, const char *path, GError **error);
