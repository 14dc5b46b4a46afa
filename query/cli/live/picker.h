/* A list with a cursor, which scrolls and which typing filters. The cursor follows its item's name
 * when the list changes. */
#pragma once

#include "query/cli/live/view.h"

typedef struct {
    GString *filter;
    bool is_typing;
    GPtrArray *names; /* Of the items that pass the filter, in their order. */
    int cursor, first, rows;
    bool is_pinned; /* The user has moved the cursor. Until then it stays at the top. */
} tmk_picker;

void tmk_picker_init(tmk_picker *picker);
void tmk_picker_clear(tmk_picker *picker);

/* Whether each word of the filter, which may be a glob, is somewhere in `text`, in any letter case.
 */
bool tmk_picker_accepts(const tmk_picker *picker, const char *text);

/* Takes the names, and scrolls so that the cursor is among `rows` items from `first`. */
void tmk_picker_set(tmk_picker *picker, GPtrArray *names, int rows);

/* NULL if the list is empty. */
const char *tmk_picker_chosen(const tmk_picker *picker);

/* Whether the key was its own. */
bool tmk_picker_press(tmk_picker *picker, gunichar key);

/* Adds the filter to a heading, if there is one. */
void tmk_picker_draw_filter(const tmk_picker *picker, tmk_sheet *sheet);

/* Starts an item's line, and gives the ink for its name. */
tmk_ink tmk_picker_draw_cursor(const tmk_picker *picker, int index, tmk_sheet *sheet);
