/* Shows views on the terminal, with ncurses, until the user quits.
 *
 * Threads: the main one. Meanwhile one other has the target. */
#pragma once

#include "query/cli/live/view.h"

/* A row for a command's option table. */
#define TMK_ONCE_OPTION                                                                            \
    {                                                                                              \
        .name = "once", .type = TMK_OPTION_BOOL, .flag_only = true,                                \
        .help = "Print it once and exit, as in a pipe"                                             \
    }

/* Fetches for the view on this thread. */
bool tmk_view_load(tmk_view *view, tmk_target *target, GError **error);

/* Takes the view. Only its first fetch can fail this: later failures are shown, and it tries again.
 * With `once`, or without a terminal that can be drawn on, it prints the view and returns. */
bool tmk_screen_show(tmk_view *view, tmk_target *target, bool once, GError **error);
