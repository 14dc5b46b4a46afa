#include "query/cli/waterfall.h"

#include "base/readable.h"
#include "query/cli/terminal.h"

#include <math.h>

enum {
    NUMBERS_WIDTH = 18, /* The time and the share, with their gaps. */
    MIN_BAR = 10,
    MAX_BAR = 60,
    MIN_TEXT = 8,
    MAX_INDENT = 4
};

/* One step, or a run of small ones. */
typedef struct {
    char *host, *label; /* Escaped. */
    double dur, share;
    bool solid; /* One span's own time. */
} line;

static void clear_line(void *data)
{
    line *old = data;
    g_free(old->host);
    g_free(old->label);
}

static int longest_first(const void *left, const void *right, void *report)
{
    size_t a = *(const size_t *)left;
    size_t b = *(const size_t *)right;
    int64_t a_ns = tmk_report_int(report, a, "dur");
    int64_t b_ns = tmk_report_int(report, b, "dur");
    return (a_ns < b_ns) - (a_ns > b_ns);
}

/* Whether each step is among the `limit` longest. */
static bool *choose_steps(tmk_report *report, size_t limit)
{
    size_t count = tmk_report_rows(report);
    g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t row = 0; row < count; row++) {
        g_array_append_val(order, row);
    }
    g_array_sort_with_data(order, longest_first, report);
    bool *chosen = g_new0(bool, count);
    for (size_t i = 0; i < count && (limit == 0 || i < limit); i++) {
        chosen[g_array_index(order, size_t, i)] = true;
    }
    return chosen;
}

static char *label_step(const tmk_report *report, size_t row, int64_t least_depth, bool transit)
{
    int indent = (int)MIN(tmk_report_int(report, row, "depth") - least_depth, MAX_INDENT);
    g_autofree char *name = tmk_terminal_escape(tmk_report_text(report, row, "name"), -1);
    return g_strdup_printf("%*s%s%s", indent, "", transit ? "(transit) " : "", name);
}

static line describe(const tmk_report *report, size_t first, size_t end, int64_t least_depth)
{
    const char *host = tmk_report_text(report, first, "host");
    bool transit = g_str_equal(tmk_report_text(report, first, "kind"), "transit");
    line described = {.solid = end == first + 1 && !transit};
    for (size_t row = first; row < end; row++) {
        described.dur += tmk_report_real(report, row, "dur");
        described.share += tmk_report_real(report, row, "share");
        host = g_str_equal(host, tmk_report_text(report, row, "host")) ? host : "";
    }
    described.host = tmk_terminal_escape(host, -1);
    described.label = end == first + 1 ? label_step(report, first, least_depth, transit)
                                       : g_strdup_printf("(%zu shorter steps)", end - first);
    return described;
}

static GArray *fold(tmk_report *report, size_t limit)
{
    size_t count = tmk_report_rows(report);
    g_autofree bool *chosen = choose_steps(report, limit);
    int64_t least_depth = INT64_MAX;
    for (size_t row = 0; row < count; row++) {
        least_depth = MIN(least_depth, tmk_report_int(report, row, "depth"));
    }
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(line));
    g_array_set_clear_func(lines, clear_line);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (end = first + 1; end < count && !chosen[first] && !chosen[end];) {
            end++;
        }
        line described = describe(report, first, end, least_depth);
        g_array_append_val(lines, described);
    }
    return lines;
}

static void append_repeated(GString *out, const char *text, long count)
{
    for (; count > 0; count--) {
        g_string_append(out, text);
    }
}

/* Pads or cuts the text to `width` cells, and leaves a gap. */
static void append_cell(GString *out, const char *text, int width)
{
    g_autofree char *cell = tmk_terminal_fit(text, width);
    g_string_append_printf(out, "%s  ", cell);
}

static void append_bar(GString *out, const line *step, double before, int width)
{
    static const char *const marks[][2] = {{"-", "#"}, {"░", "█"}};
    long start = MIN(lround(before * width), width - 1);
    long end = MIN(lround((before + step->share) * width), width);
    append_repeated(out, " ", start);
    append_repeated(out, marks[tmk_terminal_has_unicode()][step->solid], end - start);
    if (end <= start) {
        g_string_append(out, tmk_terminal_has_unicode() ? "▏" : "|");
    }
}

typedef struct {
    int host, label, bar;
} widths;

static widths share_width(const GArray *lines)
{
    widths width = {.host = (int)strlen("host"), .label = (int)strlen("span")};
    for (size_t i = 0; i < lines->len; i++) {
        const line *each = &g_array_index(lines, line, i);
        width.host = MAX(width.host, tmk_terminal_text_width(each->host));
        width.label = MAX(width.label, tmk_terminal_text_width(each->label));
    }
    int room = tmk_terminal_columns() - NUMBERS_WIDTH - 4;
    width.host = MIN(width.host, MAX(room / 4, MIN_TEXT));
    width.label = MIN(width.label, MAX((room - width.host) * 2 / 3, MIN_TEXT));
    width.bar = CLAMP(room - width.host - width.label, MIN_BAR, MAX_BAR);
    return width;
}

bool tmk_waterfall_draw(tmk_report *report, size_t limit)
{
    g_autoptr(GArray) lines = fold(report, limit);
    widths width = share_width(lines);
    GString *out = g_string_append_c(tmk_report_drawing(report), '\n');
    append_cell(out, "host", width.host);
    append_cell(out, "span", width.label);
    g_string_append_printf(out, "%8s %7s\n", "time", "share");
    double before = 0;
    for (size_t i = 0; i < lines->len; i++) {
        const line *each = &g_array_index(lines, line, i);
        g_autofree char *time = tmk_readable_text(each->dur, "ns");
        append_cell(out, each->host, width.host);
        append_cell(out, each->label, width.label);
        append_repeated(out, " ", 8 - tmk_terminal_text_width(time));
        g_string_append_printf(out, "%s %6.1f%%  ", time, 100 * each->share);
        append_bar(out, each, before, width.bar);
        g_string_append_c(out, '\n');
        before += each->share;
    }
    return lines->len < tmk_report_rows(report);
}
