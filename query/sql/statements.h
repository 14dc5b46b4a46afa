/* Cuts SQL, as it is typed or read, into statements at the semicolons outside quotes and comments.
 */
#pragma once

#include "base/error.h"

enum {
    TMK_MAX_STATEMENT_BYTES = 1 << 20
};

/* Start with {0}. */
typedef struct {
    GString *text;
    char closer;       /* What ends the open quote or comment: a quote, ']', '\n' or '/'. Or 0. */
    char previous;     /* The last byte, if it can start a pair with the next one. */
    size_t code_bytes; /* Those that are neither space nor comment. */
} tmk_statements;

void tmk_statements_clear(tmk_statements *statements);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tmk_statements, tmk_statements_clear)

/* Takes the next byte, or EOF. If that ends a statement that is not empty, sets *statement, which
 * the caller then owns. A byte order mark is dropped, and CRLF is read as LF. Fails on a statement
 * that is too long or is not UTF-8. */
bool tmk_statements_feed(tmk_statements *statements, int byte, char **statement, GError **error);

/* Whether a statement or a block comment has begun and not ended. */
bool tmk_statements_is_open(const tmk_statements *statements);

/* SQLite ends a `--` comment only at LF, so that in a file whose lines end in CR it would swallow
 * the rest of the statement. This makes an LF of each CR that ends one. */
void tmk_statements_end_comments(char *text);
