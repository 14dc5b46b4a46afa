/* Helpers for text that people type or that reaches a terminal. Any thread may call. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The candidate that `word` was most likely meant to be, or NULL if none is near. `candidates` ends
 * with NULL. Letter case is ignored. A candidate is near if a few edits (insertions, deletions,
 * replacements, swaps of neighbours) make it, or its beginning or end. The caller owns the result.
 */
char *tmk_suggest(const char *word, const char *const *candidates);

/* To end a message with: "; did you mean 'NAME'?", or "" if none is near. The caller owns it. */
char *tmk_did_you_mean(const char *word, const char *const *candidates);

/* One line of valid UTF-8 that cannot steer a terminal. Control characters (C0, DEL, C1), line
 * separators, bidirectional overrides and invalid bytes become \n, \t, \r, \x1b or \u202e.
 * A negative `size` means up to the NUL. The caller owns the result. */
char *tmk_text_for_terminal(const char *bytes, gssize size);

/* As one word of a shell command, quoted only if it must be. The caller owns the result. */
char *tmk_text_for_shell(const char *text);

/* Whether tmk_text_for_terminal escapes this character. */
bool tmk_steers_terminal(gunichar character);

/* Whether all of `text` matches `pattern`, which may hold *, ?, [abc], [a-z] and [^a] or [!a].
 * Letter case counts, and no other character is special. */
bool tmk_glob_match(const char *pattern, const char *text);

/* Whether `text` holds *, ? or [. */
bool tmk_is_glob(const char *text);
