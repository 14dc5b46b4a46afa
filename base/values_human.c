/* The rounded forms of base/values.h. */
#include "base/values.h"

#include "base/clock.h"

#include <math.h>

static char *format(const char *conversion, double value, const char *suffix)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    return g_strconcat(g_ascii_formatd(digits, sizeof digits, conversion, value), suffix, NULL);
}

/* Divides by `base` until three digits are enough, and appends the suffix that it came to. */
static char *scale(double value, double base, const char *const *suffixes)
{
    size_t index = 0;
    for (; isfinite(value) && fabs(value) >= 999.5 && suffixes[index + 1] != NULL; index++) {
        value /= base;
    }
    double size = fabs(value);
    if (index == 0 || size >= 999.5) {
        return format("%.3g", value, suffixes[index]);
    }
    if (size < 9.995) {
        return format("%.2f", value, suffixes[index]);
    }
    return format(size < 99.95 ? "%.1f" : "%.0f", value, suffixes[index]);
}

char *tmk_human_size(double bytes)
{
    static const char *const suffixes[] = {" B",   " KiB", " MiB", " GiB",
                                           " TiB", " PiB", " EiB", NULL};
    return scale(bytes, 1024, suffixes);
}

char *tmk_human_count(double count)
{
    static const char *const suffixes[] = {"", "k", "M", "G", "T", "P", "E", NULL};
    return scale(count, 1000, suffixes);
}

char *tmk_human_duration(double ns)
{
    static const char *const suffixes[] = {" ns", " us", " ms", " s", NULL};
    double seconds = fabs(ns) / TMK_SECOND;
    if (!isfinite(ns) || seconds < 59.95) {
        return scale(ns, 1000, suffixes);
    }
    const char *sign = ns < 0 ? "-" : "";
    double minutes = round(seconds / 60);
    double hours = round(seconds / 3600);
    seconds = round(seconds);
    if (seconds < 3600) {
        return g_strdup_printf("%s%.0fm %.0fs", sign, floor(seconds / 60), fmod(seconds, 60));
    }
    if (minutes < 24 * 60) {
        return g_strdup_printf("%s%.0fh %.0fm", sign, floor(minutes / 60), fmod(minutes, 60));
    }
    return g_strdup_printf("%s%.0fd %.0fh", sign, floor(hours / 24), fmod(hours, 24));
}
