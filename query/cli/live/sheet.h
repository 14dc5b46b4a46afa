/* A sheet is what a view draws: lines of styled text, cut to a width. It goes to a screen, or to a
 * pipe as plain text. Whatever is added is escaped, so foreign text may be passed as it is. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Flags, and in the low 24 bits a colour if it has TMK_INK_COLOUR. */
typedef uint32_t tmk_ink;

enum {
    TMK_INK_PLAIN = 0,
    TMK_INK_BOLD = 1 << 24,
    TMK_INK_DIM = 1 << 25,
    TMK_INK_REVERSE = 1 << 26,
    TMK_INK_COLOUR = 1 << 27,
    TMK_INK_ALARM = TMK_INK_BOLD | TMK_INK_COLOUR | 0xe03131,
};

/* Of a colour such as "#e8590c". With "" it is the usual one. */
tmk_ink tmk_ink_of(const char *colour);

typedef struct {
    int row, column;
    tmk_ink ink;
    char *text;
} tmk_sheet_run;

#define TMK_SHEET_ENDLESS G_MAXINT /* As a height: for a pipe. */

typedef struct {
    int width, height;
    int row, column; /* Where the next text goes. */
    GArray *runs;    /* Of tmk_sheet_run, in order. */
} tmk_sheet;

void tmk_sheet_init(tmk_sheet *sheet, int width, int height);
void tmk_sheet_clear(tmk_sheet *sheet);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tmk_sheet, tmk_sheet_clear)

/* Whether it is for a screen, which has keys and a selection. */
bool tmk_sheet_is_screen(const tmk_sheet *sheet);
int tmk_sheet_rows_left(const tmk_sheet *sheet);

void tmk_sheet_add(tmk_sheet *sheet, tmk_ink ink, const char *text);
void tmk_sheet_printf(tmk_sheet *sheet, tmk_ink ink, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* In exactly so many cells: to the left, or to the right if `cells` is negative. */
void tmk_sheet_field(tmk_sheet *sheet, tmk_ink ink, const char *text, int cells);

void tmk_sheet_end_line(tmk_sheet *sheet);

/* Before an item of `cells` in a list that wraps: adds a gap, or ends the line. False if that would
 * take it to `end_row`. */
bool tmk_sheet_make_room(tmk_sheet *sheet, int cells, int end_row);

/* The cells that a text would take. */
int tmk_sheet_measure(const char *text);

void tmk_sheet_append_plain(const tmk_sheet *sheet, GString *out);
