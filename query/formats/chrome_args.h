/* Works on args as the scanner gives them: a JSON object with no white space, or "".
 * Any thread may call. */
#pragma once

#include "query/formats/chrome_scanner.h"

/* Each part is JSON, points into the args, and has no NUL after it. */
typedef struct {
    tmk_chrome_text key, value;
} tmk_chrome_member;

/* Takes the next member from `*rest`, which starts as the args. False after the last. */
bool tmk_chrome_args_next(const char **rest, tmk_chrome_member *member);

/* What the last member of that name says, as tmk_chrome_args_unquote gives it, or "". `key` must
 * need no escapes. The caller owns the result. */
char *tmk_chrome_args_get(const char *args, const char *key);

/* Appends what a part says to `out`: a string without its quotes and escapes, or else its JSON. */
void tmk_chrome_args_unquote(tmk_chrome_text part, GString *out);

/* Appends one object with the members of both to `out`. If both have a key, `later` wins. */
void tmk_chrome_args_merge(const char *earlier, const char *later, GString *out);
