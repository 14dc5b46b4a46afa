/* Times and quantities as people read them. These round; CSV and JSON never use them.
 *
 * Each function appends to `out`. A `unit` is a stream's: "ns", "bytes", "ratio", "" for a plain
 * count, or any other word, which is shown after the number. With "/s" after it, it is a rate. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* In the local time zone, by g_date_time_format's `format`; or, if it is not dated, as below
 * without the last zeros. */
void tmk_readable_date(GString *out, int64_t wall_ns, const char *format);

/* False for a time so early that it must count from a boot or from the start of a trace. */
bool tmk_readable_is_dated(int64_t ts);

/* In the local time zone: "2026-03-01 14:03:07.250". If it is not dated, in seconds as --since
 * takes them: "@1091.531557". */
void tmk_readable_time(GString *out, int64_t wall_ns);

/* A number with no known unit: six digits, or all those before the point. */
void tmk_readable_real(GString *out, double value);

/* "1.50 GiB", "12.3 ms", "12.5%", "2.41M". */
void tmk_readable_quantity(GString *out, double value, const char *unit);

/* The same, but a plain count keeps every digit: "2,412,345". */
void tmk_readable_integer(GString *out, int64_t value, const char *unit);

/* "1.50 MiB/s", "2.41k/s". Time per second is a share, as in top: "45.0%". */
void tmk_readable_rate(GString *out, double per_second, const char *unit);

/* The second that holds `ns`. The caller owns the result. */
GDateTime *tmk_time_local(int64_t ns);

/* tmk_readable_quantity as a text of its own, which the caller owns. */
char *tmk_readable_text(double value, const char *unit);
