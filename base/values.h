/* Values as people type and read them. The parsers ignore letter case and surrounding spaces, do
 * exact decimal arithmetic, and fail with TMK_INVALID_ARGUMENT and the expected syntax, leaving
 * the result untouched. The caller owns every string that is returned. Any thread may call. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* true, yes, y, on, 1; false, no, n, off, 0. */
bool tmk_parse_bool(const char *text, bool *value, GError **error);

/* A whole number, which may be negative, in decimal with k, M, G or T (powers of 1,000): 1.5k. */
bool tmk_parse_number(const char *text, int64_t *value, GError **error);

/* Bytes, with K, M, G, T or P (powers of 1,024, whether written k, KB or KiB): 1.5k, 4 MiB. A part
 * of a byte is dropped. "inf" is INT64_MAX. */
bool tmk_parse_size(const char *text, int64_t *bytes, GError **error);

/* 500ms, 1.5 hours, 1h30m, -2d. The units are ns, us, ms, s, m, h, d and w, and their long
 * spellings; a bare number is seconds. A part of a nanosecond is dropped. 6M is refused, since it
 * may mean months. */
bool tmk_parse_duration(const char *text, int64_t *ns, GError **error);

/* HUP, SIGHUP or 1. "0" and "none" are 0. */
bool tmk_parse_signal(const char *text, int *number, GError **error);

/* The index of `text` in the NULL-terminated `choices`. */
bool tmk_parse_choice(const char *text, const char *const *choices, int *index, GError **error);

/* Splits at commas, strips each item and drops the empty ones. A comma stays in its item inside
 * [...] or {...}, and between the slashes of a perf event such as cpu/event=0x3c,umask=1/. */
GStrv tmk_parse_list(const char *text);

/* Exact: parsing the result gives the same value. */
char *tmk_print_size(int64_t bytes);  /* 256MiB, 1536 */
char *tmk_print_duration(int64_t ns); /* 500ms, 1h30m */
char *tmk_print_signal(int number);   /* USR1 */

/* Rounded to about three digits, for reading. */
char *tmk_human_size(double bytes);  /* 512 B, 1.50 KiB, 23.4 GiB */
char *tmk_human_duration(double ns); /* 850 ns, 12.3 ms, 4.00 s, 5m 12s, 3h 20m, 2d 4h */
char *tmk_human_count(double count); /* 0.25, 999, 12.3k, 4.56M, 7.89G */
