#include "query/cli/completion.h"

static const char *const keywords[] = {
    "AND",    "AS",     "ASC",    "BETWEEN",   "BY",        "CASE",   "CAST",   "DESC",  "DISTINCT",
    "ELSE",   "END",    "EXCEPT", "EXISTS",    "EXPLAIN",   "FILTER", "FROM",   "GLOB",  "GROUP",
    "HAVING", "IN",     "IS",     "INTERSECT", "JOIN",      "LEFT",   "LIKE",   "LIMIT", "NOT",
    "NULL",   "OFFSET", "ON",     "OR",        "ORDER",     "OVER",   "SELECT", "THEN",  "UNION",
    "USING",  "WHEN",   "WHERE",  "PARTITION", "RECURSIVE", "WINDOW", "WITH",   NULL};

static const char *const sqlite_functions[] = {
    "abs(",  "avg(",    "coalesce(", "count(", "group_concat(", "ifnull(", "json_extract(", "lag(",
    "lead(", "length(", "max(",      "min(",   "round(",        "substr(", "sum(",          NULL};

/* Where the text of the quote that is still open begins, or NULL. */
static const char *open_quote(const char *text)
{
    const char *start = NULL;
    for (const char *at = strchr(text, '\''); at != NULL; at = strchr(at + 1, '\'')) {
        start = start == NULL ? at + 1 : NULL;
    }
    return start;
}

static void add_matches(GPtrArray *found, const char *const *words, const char *typed)
{
    for (; words != NULL && *words != NULL; words++) {
        if (g_ascii_strncasecmp(*words, typed, strlen(typed)) == 0) {
            g_ptr_array_add(found, g_strdup(*words));
        }
    }
}

/* Keywords follow the case that they were begun in. */
static void add_keywords(GPtrArray *found, const char *typed)
{
    guint first = found->len;
    add_matches(found, keywords, typed);
    for (guint i = first; i < found->len && g_ascii_islower(*typed); i++) {
        for (char *at = found->pdata[i]; *at != '\0'; at++) {
            *at = g_ascii_tolower(*at);
        }
    }
}

/* As the inside of a SQL string, with the quote that closes it. */
static void add_quoted(GPtrArray *found, const char *const *names, const char *typed)
{
    add_matches(found, names, typed);
    for (guint i = 0; i < found->len; i++) {
        GString *text = g_string_new(found->pdata[i]);
        g_string_replace(text, "'", "''", 0);
        g_free(found->pdata[i]);
        found->pdata[i] = g_string_free(g_string_append_c(text, '\''), FALSE);
    }
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

GStrv tmk_complete(const tmk_vocabulary *vocabulary, const char *text, size_t *typed_bytes)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    const char *typed = open_quote(text);
    if (typed != NULL) {
        add_quoted(found, (const char *const *)vocabulary->quoted, typed);
    } else if (*text == '.' && strchr(text, ' ') == NULL) {
        typed = text;
        add_matches(found, vocabulary->dot_commands, typed);
    } else {
        typed = text + strlen(text);
        while (typed > text && (g_ascii_isalnum(typed[-1]) || typed[-1] == '_')) {
            typed--;
        }
        if (typed > text) { /* A statement starts with a keyword. */
            add_matches(found, (const char *const *)vocabulary->words, typed);
            add_matches(found, sqlite_functions, typed);
        }
        add_keywords(found, typed);
    }
    *typed_bytes = strlen(typed);

    g_ptr_array_sort(found, compare_texts);
    g_autoptr(GStrvBuilder) distinct = g_strv_builder_new();
    for (guint i = 0; i < found->len; i++) {
        if (i == 0 || strcmp(found->pdata[i], found->pdata[i - 1]) != 0) {
            g_strv_builder_add(distinct, found->pdata[i]);
        }
    }
    return g_strv_builder_end(distinct);
}

char *tmk_completions_prefix(const char *const *completions)
{
    const char *first = completions[0];
    size_t length = strlen(first);
    for (const char *const *other = completions + 1; *other != NULL; other++) {
        while (strncmp(first, *other, length) != 0) {
            length = (size_t)(g_utf8_prev_char(first + length) - first);
        }
    }
    return g_strndup(first, length);
}
