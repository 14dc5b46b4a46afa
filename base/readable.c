#include "base/readable.h"

#include "base/clock.h"
#include "base/values.h"

#include <inttypes.h>
#include <math.h>

/* In 1979: more than any uptime. */
#define LEAST_DATED_NS INT64_C(300000000000000000)

GDateTime *tmk_time_local(int64_t ns)
{
    static GTimeZone *zone; /* Finding it takes system calls, too many for each row of a table. */
    if (g_once_init_enter(&zone)) {
        g_once_init_leave(&zone, g_time_zone_new_local());
    }
    g_autoptr(GDateTime) utc =
        g_date_time_new_from_unix_utc(ns / TMK_SECOND - (ns % TMK_SECOND < 0));
    return g_date_time_to_timezone(utc, zone);
}

bool tmk_readable_is_dated(int64_t ts)
{
    return ts >= LEAST_DATED_NS;
}

static void append_seconds(GString *out, int64_t ts)
{
    uint64_t us = (ts < 0 ? -(uint64_t)ts : (uint64_t)ts) / TMK_US;
    g_string_append_printf(out, "@%s%" PRIu64 ".%06" PRIu64, ts < 0 ? "-" : "", us / G_USEC_PER_SEC,
                           us % G_USEC_PER_SEC);
}

void tmk_readable_date(GString *out, int64_t wall_ns, const char *format)
{
    if (!tmk_readable_is_dated(wall_ns)) {
        append_seconds(out, wall_ns);
        while (out->str[out->len - 1] == '0') {
            g_string_truncate(out, out->len - 1);
        }
        g_string_truncate(out, out->len - (out->str[out->len - 1] == '.'));
        return;
    }
    g_autoptr(GDateTime) time = tmk_time_local(wall_ns);
    g_autofree char *text = g_date_time_format(time, format);
    g_string_append(out, text);
}

void tmk_readable_time(GString *out, int64_t wall_ns)
{
    if (!tmk_readable_is_dated(wall_ns)) {
        append_seconds(out, wall_ns);
        return;
    }
    int64_t in_second_ns = (wall_ns % TMK_SECOND + TMK_SECOND) % TMK_SECOND;
    tmk_readable_date(out, wall_ns, "%F %T");
    g_string_append_printf(out, ".%03d", (int)(in_second_ns / TMK_MS));
}

void tmk_readable_real(GString *out, double value)
{
    bool is_long = fabs(value) >= 999999.5 && fabs(value) < 1e15;
    g_string_append_printf(out, is_long ? "%.0f" : "%.6g", value);
}

static void append_percent(GString *out, double ratio)
{
    double percent = ratio * 100;
    if (percent == 0) {
        g_string_append(out, "0%");
    } else if (fabs(percent) < 0.995 || fabs(percent) >= 1e6) {
        g_string_append_printf(out, "%.2g%%", percent);
    } else {
        g_string_append_printf(out, "%.*f%%", fabs(percent) < 99.95, percent);
    }
}

void tmk_readable_quantity(GString *out, double value, const char *unit)
{
    if (g_str_has_suffix(unit, "/s")) {
        g_autofree char *counted = g_strndup(unit, strlen(unit) - strlen("/s"));
        tmk_readable_rate(out, value, counted);
        return;
    }
    if (strcmp(unit, "ratio") == 0) {
        append_percent(out, value);
        return;
    }
    if (strcmp(unit, "timestamp") == 0 && value > 1e18 && value < 9e18) { /* Not a difference. */
        tmk_readable_time(out, (int64_t)value);
        return;
    }
    bool is_time = strcmp(unit, "ns") == 0 && fabs(value) < 1e22; /* Or the days are endless. */
    bool is_size = strcmp(unit, "bytes") == 0;
    g_autofree char *text = is_time   ? tmk_human_duration(value)
                            : is_size ? tmk_human_size(value)
                                      : tmk_human_count(value);
    g_string_append(out, text);
    if (!is_time && !is_size && *unit != '\0') {
        g_string_append_printf(out, " %s", unit);
    }
}

void tmk_readable_integer(GString *out, int64_t value, const char *unit)
{
    if (*unit != '\0') {
        tmk_readable_quantity(out, (double)value, unit);
        return;
    }
    size_t first_digit = out->len + (value < 0);
    g_string_append_printf(out, "%" PRId64, value);
    for (size_t end = out->len; end > first_digit + 3; end -= 3) {
        g_string_insert_c(out, (gssize)end - 3, ',');
    }
}

void tmk_readable_rate(GString *out, double per_second, const char *unit)
{
    if (strcmp(unit, "ns") == 0) {
        append_percent(out, per_second / 1e9);
        return;
    }
    tmk_readable_quantity(out, per_second, unit);
    g_string_append(out, "/s");
}

char *tmk_readable_text(double value, const char *unit)
{
    GString *text = g_string_new(NULL);
    tmk_readable_quantity(text, value, unit);
    return g_string_free(text, FALSE);
}
