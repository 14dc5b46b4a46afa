#include "query/cli/live/spark.h"

#include "base/readable.h"
#include "query/cli/terminal.h"

#include <math.h>

tmk_gauge tmk_gauge_read(const Telemark__V1__Row *row)
{
    return (tmk_gauge){.name = g_strdup(tmk_row_text(row, 0)),
                       .unit = g_strdup(tmk_row_text(row, 1)),
                       .is_rate = tmk_row_int(row, 2),
                       .ink = tmk_ink_of(tmk_row_text(row, 3))};
}

void tmk_gauge_clear(void *gauge)
{
    g_free(((tmk_gauge *)gauge)->name);
    g_free(((tmk_gauge *)gauge)->unit);
}

int64_t tmk_spark_step_of(int64_t ts, int64_t step_ns)
{
    return ts / step_ns - (ts % step_ns < 0);
}

static size_t slot_of(int64_t step)
{
    return (size_t)((step % TMK_SPARK_STEPS + TMK_SPARK_STEPS) % TMK_SPARK_STEPS);
}

void tmk_spark_set(tmk_spark *spark, int64_t step, double value)
{
    spark->steps[slot_of(step)] = step;
    spark->values[slot_of(step)] = value;
    spark->known[slot_of(step)] = isfinite(value);
}

static double value_at(const tmk_spark *spark, int64_t step)
{
    size_t slot = slot_of(step);
    return spark->known[slot] && spark->steps[slot] == step ? spark->values[slot] : NAN;
}

double tmk_spark_latest(const tmk_spark *spark, int64_t last)
{
    double value = NAN;
    for (int back = 0; back < TMK_SPARK_STEPS && isnan(value); back++) {
        value = value_at(spark, last - back);
    }
    return value;
}

double tmk_spark_peak(const tmk_spark *spark, int64_t last)
{
    double peak = NAN;
    for (int back = 0; back < TMK_SPARK_STEPS; back++) {
        peak = fmax(peak, value_at(spark, last - back));
    }
    return peak;
}

const char *tmk_level_glyph(double shade)
{
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const marks[] = {"_", ",", ":", "=", "*", "%", "#", "@"};
    size_t level = shade > 0 ? (size_t)lround(fmin(shade, 1) * 7) : 0;
    return tmk_terminal_has_unicode() ? blocks[level] : marks[level];
}

void tmk_spark_draw(const tmk_spark *spark, const tmk_gauge *gauge, int64_t last, int cells,
                    double peak, tmk_ink ink, tmk_sheet *sheet)
{
    g_autoptr(GString) text = g_string_new(NULL);
    double latest = tmk_spark_latest(spark, last);
    if (isnan(latest)) {
        g_string_append_c(text, '-');
    } else {
        (gauge->is_rate ? tmk_readable_rate : tmk_readable_quantity)(text, latest, gauge->unit);
    }
    tmk_sheet_field(sheet, ink, text->str, -TMK_SPARK_VALUE_CELLS);
    g_string_assign(text, " ");
    for (int back = cells - 1; back >= 0; back--) {
        double value = value_at(spark, last - back);
        g_string_append(text, isnan(value) ? " " : tmk_level_glyph(peak > 0 ? value / peak : 0));
    }
    tmk_sheet_add(sheet, ink != TMK_INK_PLAIN ? ink : gauge->ink, cells > 0 ? text->str : "");
}
