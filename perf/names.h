/* The names that perf knows on every host: generic hardware, software and cache events, and rNNNN.
 *
 * Threads: any. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct {
    char spelling[48]; /* The name that was given, in perf's letter case. */
    uint32_t type;
    uint64_t config;
    const char *help;
    const char *unit; /* Or NULL. */
    unsigned ratio;   /* Events that make a ratio share it. 0: none. */
} tmk_perf_name;

/* Letter case does not matter. */
bool tmk_perf_name_find(const char *text, tmk_perf_name *name);

/* Such as "r01c2". */
bool tmk_perf_name_parse_raw(const char *text, uint64_t *config);

/* Appends the usual spellings to an array that frees them. */
void tmk_perf_names_list(GPtrArray *names);

/* The member of `names` that is `text` in any letter case, or NULL. */
const char *tmk_perf_find_name(const GPtrArray *names, const char *text);

/* The mend for a name that is not among `known`. The caller frees it. */
char *tmk_perf_suggest(const char *text, const GPtrArray *known);
