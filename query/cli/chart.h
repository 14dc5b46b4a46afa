/* Draws lines of values over time as text, with axes in human units and a legend. */
#pragma once

#include "query/cli/canvas.h"

#include <stdint.h>

enum {
    TMK_CHART_MAX_LINES = TMK_CANVAS_PENS
};

typedef struct {
    int64_t ts;
    double value; /* Finite. */
} tmk_chart_point;

typedef struct {
    char *name;     /* Safe for a terminal. */
    GArray *points; /* Of tmk_chart_point: at least one, in order of time. */
} tmk_chart_line;

typedef struct {
    const tmk_chart_line *lines;
    size_t line_count; /* From 1 to TMK_CHART_MAX_LINES. */
    int64_t since, until;
    const char *unit; /* Safe for a terminal. */
    bool is_rate;
    int width, height; /* In cells. The height is the plot's alone, and may be rounded down. */
    bool unicode, colour;
} tmk_chart;

/* Appends the chart to `out`. Points that lie unusually far apart are not joined. */
void tmk_chart_draw(const tmk_chart *chart, GString *out);
