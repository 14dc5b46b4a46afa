/* sdk-puppet uses libtelemark as it is told. It reads one command a line, with tabs between the
 * words, and answers each with a line that holds a number. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

typedef struct {
    const char *name;
    int64_t (*run)(char **words); /* Those after the name. Missing ones are "". */
} puppet_command;

/* Each ends with {0}. */
extern const puppet_command puppet_mischief[], puppet_spaces[], puppet_threads[];

static inline int64_t number(const char *word)
{
    return strtoll(word, NULL, 10);
}
