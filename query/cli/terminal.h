/* Standard output, and what the terminal behind it can show. Results go to stdout through
 * tmk_stdout_write alone, so that no failed write goes unnoticed. */
#pragma once

#include "base/error.h"

#include <stdio.h>

/* Takes up the locale's character set, and turns SIGPIPE into an error from the write. */
void tmk_terminal_init(void);

bool tmk_terminal_has_unicode(void);

/* Whether stdout is a terminal, and neither NO_COLOR nor TERM=dumb objects. */
bool tmk_terminal_has_colour(void);

/* Of the terminal on stdout; otherwise by COLUMNS; otherwise 80 x 24. */
int tmk_terminal_columns(void);
int tmk_terminal_rows(void);

/* tmk_text_for_terminal, which outside a UTF-8 locale also escapes every byte past ASCII, because
 * some of those are controls there. The caller owns the result. */
char *tmk_terminal_escape(const char *bytes, gssize size);

/* The cells that escaped text takes. */
int tmk_terminal_text_width(const char *text);

/* Cuts escaped text to at most `cells`, and gives how many it takes. */
int tmk_terminal_cut(char *text, int cells);

/* Escaped text in exactly so many cells: to the left, or to the right if `cells` is negative. An
 * ellipsis ends what is too long. The caller owns the result. */
char *tmk_terminal_fit(const char *text, int cells);

/* Appends `lead` and the text, escaped, in lines of at most `width` cells that are all indented as
 * far as the lead. It breaks at spaces, but never a word, nor between a number and its unit. */
void tmk_terminal_wrap(GString *out, const char *lead, const char *text, int width);

/* The domain of the error from a write that nobody is left to read. */
#define TMK_CLOSED_PIPE (tmk_closed_pipe_quark())
GQuark tmk_closed_pipe_quark(void);

/* Writes all of `text`, unbuffered, and empties it. */
bool tmk_stdout_write(GString *text, GError **error);

/* Whether a write has failed, and whether that was because the reader is gone. */
bool tmk_stdout_has_failed(void);
bool tmk_stdout_is_closed(void);

/* Says what to do next, on stderr. Foreign text may be passed as it is. */
void tmk_hint(const char *format, ...) G_GNUC_PRINTF(1, 2);
