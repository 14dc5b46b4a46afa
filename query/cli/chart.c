#include "query/cli/chart.h"

#include "base/clock.h"
#include "base/readable.h"
#include "query/cli/terminal.h"
#include "query/cli/time_range.h"

#include <math.h>
#include <string.h>

enum {
    MIN_COLUMNS = 4,
    LEGEND_FIGURE_WIDTH = 17
};

typedef struct {
    const char *axis, *value_tick, *corner, *baseline, *time_tick;
} frame_style;

static const frame_style unicode_frame = {"│", "┤", "└", "─", "┬"};
static const frame_style ascii_frame = {"|", "+", "+", "-", "+"};

/* The value axis: `intervals` of `tick`, up from `bottom`. */
typedef struct {
    double bottom, tick;
    int intervals;
} scale;

typedef struct {
    double min, max, mean, last;
} summary;

static tmk_chart_point point_at(const tmk_chart_line *line, size_t index)
{
    return g_array_index(line->points, tmk_chart_point, index);
}

static summary summarise(const tmk_chart_line *line)
{
    summary result = {.min = INFINITY, .max = -INFINITY};
    for (size_t i = 0; i < line->points->len; i++) {
        result.last = point_at(line, i).value;
        result.min = fmin(result.min, result.last);
        result.max = fmax(result.max, result.last);
        result.mean += result.last / line->points->len;
    }
    return result;
}

static char *describe(const tmk_chart *chart, double value)
{
    GString *text = g_string_new(NULL);
    (chart->is_rate ? tmk_readable_rate : tmk_readable_quantity)(text, value, chart->unit);
    return g_string_free(text, FALSE);
}

/* The least tick of `at_least` or more that is round in the unit in which `top` is shown. */
static double round_tick(const tmk_chart *chart, double at_least, double top)
{
    bool is_time = strcmp(chart->unit, "ns") == 0 && !chart->is_rate;
    if (is_time && at_least > 1e9 && at_least < 1e17) {
        return (double)tmk_time_round_step((int64_t)at_least);
    }
    if (strcmp(chart->unit, "bytes") == 0 && top >= 1000) {
        return exp2(ceil(log2(at_least)));
    }
    double power = pow(10, floor(log10(at_least)));
    double share = at_least / power;
    return power * (share <= 1 ? 1 : share <= 2 ? 2 : share <= 5 ? 5 : 10);
}

static scale choose_scale(const tmk_chart *chart)
{
    double low = INFINITY;
    double high = -INFINITY;
    for (size_t i = 0; i < chart->line_count; i++) {
        summary line = summarise(&chart->lines[i]);
        low = fmin(low, CLAMP(line.min, -1e300, 1e300)); /* Keeps the arithmetic below finite. */
        high = fmax(high, CLAMP(line.max, -1e300, 1e300));
    }
    if (low > 0 && (chart->is_rate || low < high / 2)) {
        low = 0;
    }
    double top = fmax(fabs(low), fabs(high));
    if (top < 1e-300) {
        bool is_share = chart->is_rate && strcmp(chart->unit, "ns") == 0;
        return (scale){.tick = is_share ? 1e9 : 1, .intervals = 1};
    }
    /* Labels have three digits, so ticks under 1% of the top would read alike. */
    double tick = round_tick(chart, fmax((high - low) / MIN(5, chart->height - 2), top / 100), top);
    double bottom = floor(low / tick) * tick;
    return (scale){bottom, tick, MAX(1, (int)ceil((high - bottom) / tick - 1e-9))};
}

enum {
    NEAR_SPACINGS = 4 /* On each side. */
};

static int compare_doubles(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static double spacing_before(const tmk_chart_line *line, size_t index)
{
    return (double)point_at(line, index).ts - (double)point_at(line, index - 1).ts;
}

/* Whether the point follows the one before within half as much again as the usual spacing near by.
 * That exceeds the step if the counter is read rarely, and changes if its interval is tuned. */
static bool is_joined(const tmk_chart_line *line, size_t index)
{
    double spacings[2 * NEAR_SPACINGS + 1];
    size_t count = MIN(G_N_ELEMENTS(spacings), line->points->len - 1);
    size_t first = MIN(MAX(index, NEAR_SPACINGS + 1) - NEAR_SPACINGS, line->points->len - count);
    for (size_t i = 0; i < count; i++) {
        spacings[i] = spacing_before(line, first + i);
    }
    qsort(spacings, count, sizeof *spacings, compare_doubles);
    return spacing_before(line, index) <= 1.5 * spacings[(count - 1) * 3 / 4];
}

static double time_share(const tmk_chart *chart, double ts)
{
    return (ts - (double)chart->since) / fmax(1, (double)chart->until - (double)chart->since);
}

static void draw_line(const tmk_chart *chart, size_t index, scale values, tmk_canvas *canvas)
{
    const tmk_chart_line *line = &chart->lines[index];
    tmk_canvas_point previous = {0};
    for (size_t i = 0; i < line->points->len; i++) {
        tmk_chart_point point = point_at(line, i);
        tmk_canvas_point here = {time_share(chart, (double)point.ts),
                                 (point.value - values.bottom) / (values.tick * values.intervals)};
        bool joined = i > 0 && is_joined(line, i);
        tmk_canvas_line(canvas, (int)index, joined ? previous : here, here);
        previous = here;
    }
}

static char *time_label(int64_t ts, int64_t tick_ns)
{
    GString *label = g_string_new(NULL);
    if (tick_ns < TMK_SECOND && tmk_readable_is_dated(ts)) {
        tmk_readable_time(label, ts);
        g_string_erase(label, 0, (gssize)(label->len - strlen("14:03:07.250")));
    } else {
        tmk_readable_date(label, ts,
                          tick_ns < TMK_MINUTE      ? "%T"
                          : tick_ns < 6 * TMK_HOUR  ? "%R"
                          : tick_ns < 24 * TMK_HOUR ? "%m-%d %R"
                                                    : "%F");
    }
    return g_string_free(label, FALSE);
}

static void append_time_axis(const tmk_chart *chart, const frame_style *frame, int margin,
                             int columns, GString *out)
{
    double span_ns = (double)chart->until - (double)chart->since;
    int64_t tick_ns = tmk_time_round_step((int64_t)fmin(span_ns / MAX(1, columns / 12), 1e18));
    g_autofree bool *ticks = g_new0(bool, columns);
    g_autoptr(GString) labels = g_string_new(NULL);
    for (int64_t ts = tmk_time_next_local(chart->since, tick_ns); ts <= chart->until;) {
        int column = (int)(time_share(chart, (double)ts) * (columns - 1) + 0.5);
        g_autofree char *label = time_label(ts, tick_ns);
        int length = (int)strlen(label);
        int start = MIN(margin + 2 + column - length / 2, margin + 2 + columns - length);
        if (start >= (int)labels->len + (labels->len > 0 ? 2 : 0)) {
            g_string_append_printf(labels, "%*s%s", start - (int)labels->len, "", label);
            ticks[column] = true;
        }
        if (__builtin_add_overflow(ts, tick_ns, &ts)) {
            break;
        }
    }
    g_string_append_printf(out, "%*s %s", margin, "", frame->corner);
    for (int column = 0; column < columns; column++) {
        g_string_append(out, ticks[column] ? frame->time_tick : frame->baseline);
    }
    g_string_append_printf(out, "\n%s\n", labels->str);
}

/* Each line's name, and as many of its figures as there is room for. */
static void append_legend(const tmk_chart *chart, const tmk_canvas *canvas, GString *out)
{
    int name_width = 0;
    for (size_t i = 0; i < chart->line_count; i++) {
        name_width = MAX(name_width, tmk_terminal_text_width(chart->lines[i].name));
    }
    for (size_t i = 0; i < chart->line_count; i++) {
        summary line = summarise(&chart->lines[i]);
        const struct {
            const char *name;
            double value;
        } figures[] = {
            {"last", line.last}, {"avg", line.mean}, {"max", line.max}, {"min", line.min}};
        tmk_canvas_append_key(canvas, (int)i, out);
        g_string_append_printf(out, " %s", chart->lines[i].name);
        int used = 2 + tmk_terminal_text_width(chart->lines[i].name);
        for (int j = 0; j < (int)G_N_ELEMENTS(figures); j++) {
            g_autofree char *value = describe(chart, figures[j].value);
            g_autofree char *figure = g_strdup_printf("  %s %s", figures[j].name, value);
            int padding = MAX(0, 2 + name_width + j * LEGEND_FIGURE_WIDTH - used);
            used += padding + tmk_terminal_text_width(figure);
            if (used <= chart->width) {
                g_string_append_printf(out, "%*s%s", padding, "", figure);
            }
        }
        g_string_append_c(out, '\n');
    }
}

void tmk_chart_draw(const tmk_chart *chart, GString *out)
{
    const frame_style *frame = chart->unicode ? &unicode_frame : &ascii_frame;
    scale values = choose_scale(chart);
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    int margin = 0;
    for (int i = values.intervals; i >= 0; i--) {
        double ticks = round(values.bottom / values.tick) + i; /* So that zero is exactly 0. */
        char *label = describe(chart, ticks * values.tick);
        margin = MAX(margin, tmk_terminal_text_width(label));
        g_ptr_array_add(labels, label);
    }

    int rows_per_tick = MAX(1, (chart->height - 1) / values.intervals);
    bool braille = chart->unicode && (chart->colour || chart->line_count == 1);
    g_auto(tmk_canvas) canvas;
    tmk_canvas_init(&canvas, MAX(MIN_COLUMNS, chart->width - margin - 2),
                    rows_per_tick * values.intervals + 1, braille, chart->colour);
    for (size_t i = chart->line_count; i > 0; i--) { /* The first line ends up on top. */
        draw_line(chart, i - 1, values, &canvas);
    }

    for (int row = 0; row < canvas.rows; row++) {
        bool is_tick = row % rows_per_tick == 0;
        const char *label = is_tick ? g_ptr_array_index(labels, row / rows_per_tick) : "";
        g_string_append_printf(out, "%*s%s %s", margin - tmk_terminal_text_width(label), "", label,
                               is_tick ? frame->value_tick : frame->axis);
        tmk_canvas_append_row(&canvas, row, out);
        g_string_append_c(out, '\n');
    }
    append_time_axis(chart, frame, margin, canvas.columns, out);
    append_legend(chart, &canvas, out);
}
