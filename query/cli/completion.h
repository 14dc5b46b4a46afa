/* What Tab offers in the shell: keywords, tables, columns and functions, and inside quotes the
 * names of counters and hosts. */
#pragma once

#include "base/error.h"

typedef struct {
    GStrv words;  /* Tables, columns, and functions with their opening bracket. */
    GStrv quoted; /* Counters and hosts. */
    const char *const *dot_commands;
} tmk_vocabulary;

/* The completions of the word that `text`, the statement so far, ends with: sorted, distinct, and
 * owned by the caller. Sets *typed_bytes to the length of that word, which they replace. */
GStrv tmk_complete(const tmk_vocabulary *vocabulary, const char *text, size_t *typed_bytes);

/* What all of `completions`, at least one, begin with. The caller owns the result. */
char *tmk_completions_prefix(const char *const *completions);
