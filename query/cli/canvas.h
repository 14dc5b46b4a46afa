/* A grid of terminal cells to draw lines on. With braille a cell is 2 x 4 dots and its colour tells
 * the pens apart; without, it is one dot, and each pen has its own mark. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    TMK_CANVAS_PENS = 6
};

typedef struct {
    int columns, rows;
    bool braille, colour;
    guint8 *dots, *pens; /* One of each for a cell. */
} tmk_canvas;

void tmk_canvas_init(tmk_canvas *canvas, int columns, int rows, bool braille, bool colour);
void tmk_canvas_clear(tmk_canvas *canvas);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tmk_canvas, tmk_canvas_clear)

/* From (0, 0), the middle of the bottom left cell, to (1, 1), that of the top right one. */
typedef struct {
    double x, y;
} tmk_canvas_point;

void tmk_canvas_line(tmk_canvas *canvas, int pen, tmk_canvas_point from, tmk_canvas_point to);

/* Appends a row, counted from the top, without its trailing blanks. */
void tmk_canvas_append_row(const tmk_canvas *canvas, int row, GString *out);

/* Appends the one cell that stands for a pen in a legend. */
void tmk_canvas_append_key(const tmk_canvas *canvas, int pen, GString *out);
