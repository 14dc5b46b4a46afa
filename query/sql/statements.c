#include "query/sql/statements.h"

#include <stdio.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

void tmk_statements_clear(tmk_statements *statements)
{
    if (statements->text != NULL) {
        g_string_free(statements->text, TRUE);
    }
    *statements = (tmk_statements){0};
}

bool tmk_statements_is_open(const tmk_statements *statements)
{
    return statements->code_bytes > 0 || statements->closer != 0;
}

static bool fail_encoding(GError **error)
{
    return tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "the SQL is not UTF-8 text; if it is UTF-16 or Latin-1, save it as UTF-8");
}

static bool take(tmk_statements *statements, char **statement, GError **error)
{
    g_autofree char *text = statements->code_bytes > 0 ? g_strdup(statements->text->str) : NULL;
    tmk_statements_clear(statements);
    if (text != NULL && !g_utf8_validate(text, -1, NULL)) {
        return fail_encoding(error);
    }
    *statement = text != NULL ? g_strchug(g_steal_pointer(&text)) : NULL;
    return true;
}

/* A doubled quote needs no rule: it closes the quote and opens another. */
static void scan(tmk_statements *statements, char byte)
{
    char previous = statements->previous;
    statements->previous = byte;
    if (statements->closer != 0) {
        int seen = byte == '\r' ? '\n' : byte;
        if (seen == statements->closer && (byte != '/' || previous == '*')) {
            statements->closer = statements->previous = 0;
        }
    } else if ((previous == '-' && byte == '-') || (previous == '/' && byte == '*')) {
        statements->closer = byte == '-' ? '\n' : '/';
        statements->previous = 0;
        statements->code_bytes--;
    } else if (!g_ascii_isspace(byte)) {
        statements->code_bytes++;
        if (strchr("'\"`[", byte) != NULL) {
            statements->closer = (char)(byte == '[' ? ']' : byte);
        }
    }
}

void tmk_statements_end_comments(char *text)
{
    tmk_statements statements = {0};
    for (char *at = text; *at != '\0'; at++) {
        if (statements.closer == '\n' && at[0] == '\r' && at[1] != '\n') {
            *at = '\n';
        }
        scan(&statements, *at);
    }
}

bool tmk_statements_feed(tmk_statements *statements, int byte, char **statement, GError **error)
{
    *statement = NULL;
    if (byte == EOF || (byte == ';' && statements->closer == 0)) {
        return take(statements, statement, error);
    }
    if (byte == '\0') {
        return fail_encoding(error);
    }
    if (statements->text == NULL) {
        statements->text = g_string_new(NULL);
    }
    GString *text = statements->text;
    if (text->len >= TMK_MAX_STATEMENT_BYTES) {
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "a statement is longer than 1 MiB; is a quote or a semicolon missing?");
    }
    if (byte == '\n' && text->len > 0 && text->str[text->len - 1] == '\r') {
        g_string_truncate(text, text->len - 1);
    }
    g_string_append_c(text, (char)byte);
    scan(statements, (char)byte);
    size_t mark_bytes = strlen(BYTE_ORDER_MARK);
    if (statements->closer == 0 && statements->code_bytes == mark_bytes &&
        strcmp(text->str + text->len - mark_bytes, BYTE_ORDER_MARK) == 0) {
        tmk_statements_clear(statements);
    }
    return true;
}
