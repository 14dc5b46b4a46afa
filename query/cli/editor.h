/* The shell's line editor, on libedit: history that is kept between runs, and completion on Tab.
 * It draws on stderr, so that stdout holds only results. */
#pragma once

#include "base/error.h"

typedef struct tmk_editor tmk_editor;

/* As tmk_complete, for the line up to the cursor. */
typedef GStrv (*tmk_editor_completer)(const char *line, size_t *typed_bytes, void *data);

tmk_editor *tmk_editor_new(const char *history_path, tmk_editor_completer complete, void *data);
void tmk_editor_free(tmk_editor *editor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_editor, tmk_editor_free)

/* Waits for a line, and gives it with its newline, borrowed until the next call. NULL at the end of
 * the input, and when a caught signal breaks the wait. */
const char *tmk_editor_read(tmk_editor *editor, const char *prompt);

/* Adds an entry to the history, and saves that if it can. */
void tmk_editor_remember(tmk_editor *editor, const char *entry);
