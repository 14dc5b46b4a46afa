#include "query/cli/canvas.h"

#include <math.h>
#include <stdlib.h>

static const struct {
    char mark;
    int colour; /* SGR codes that read on light and dark backgrounds. */
} pens[TMK_CANVAS_PENS] = {{'*', 36}, {'o', 33}, {'+', 35}, {'x', 32}, {'#', 31}, {'@', 34}};

enum {
    BRAILLE_BLANK = 0x2800,
    BRAILLE_WIDTH = 2,
    BRAILLE_HEIGHT = 4
};

static const guint8 braille_bits[BRAILLE_HEIGHT][BRAILLE_WIDTH] = {
    {0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}};

void tmk_canvas_init(tmk_canvas *canvas, int columns, int rows, bool braille, bool colour)
{
    size_t cells = (size_t)columns * (size_t)rows;
    *canvas = (tmk_canvas){.columns = columns,
                           .rows = rows,
                           .braille = braille,
                           .colour = colour,
                           .dots = g_malloc0(cells),
                           .pens = g_malloc0(cells)};
}

void tmk_canvas_clear(tmk_canvas *canvas)
{
    g_clear_pointer(&canvas->dots, g_free);
    g_clear_pointer(&canvas->pens, g_free);
}

/* The dot, along one axis, at a share of the way from the first cell's middle to the last's. */
static int dot_at(double share, int cells, int dots_in_cell)
{
    return (int)floor((CLAMP(share, 0, 1) * (cells - 1) + 0.5) * dots_in_cell);
}

void tmk_canvas_line(tmk_canvas *canvas, int pen, tmk_canvas_point from, tmk_canvas_point to)
{
    int width = canvas->braille ? BRAILLE_WIDTH : 1;
    int height = canvas->braille ? BRAILLE_HEIGHT : 1;
    int left = dot_at(from.x, canvas->columns, width);
    int top = dot_at(1 - from.y, canvas->rows, height);
    int across = dot_at(to.x, canvas->columns, width) - left;
    int down = dot_at(1 - to.y, canvas->rows, height) - top;
    int steps = MAX(1, MAX(abs(across), abs(down)));
    for (int step = 0; step <= steps; step++) {
        int x = left + (int)lround((double)across * step / steps);
        int y = top + (int)lround((double)down * step / steps);
        int cell = y / height * canvas->columns + x / width;
        canvas->dots[cell] |= braille_bits[y % height][x % width];
        canvas->pens[cell] = (guint8)pen;
    }
}

static void append_cell(const tmk_canvas *canvas, int pen, gunichar braille, GString *out)
{
    if (canvas->colour) {
        g_string_append_printf(out, "\033[%dm", pens[pen].colour);
    }
    g_string_append_unichar(out, canvas->braille ? braille : (gunichar)pens[pen].mark);
    if (canvas->colour) {
        g_string_append(out, "\033[0m");
    }
}

void tmk_canvas_append_row(const tmk_canvas *canvas, int row, GString *out)
{
    int blanks = 0;
    for (int cell = row * canvas->columns; cell < (row + 1) * canvas->columns; cell++) {
        if (canvas->dots[cell] == 0) {
            blanks++;
            continue;
        }
        g_string_append_printf(out, "%*s", blanks, "");
        blanks = 0;
        append_cell(canvas, canvas->pens[cell], BRAILLE_BLANK + canvas->dots[cell], out);
    }
}

void tmk_canvas_append_key(const tmk_canvas *canvas, int pen, GString *out)
{
    append_cell(canvas, pen, 0x25CF /* A filled circle. */, out);
}
