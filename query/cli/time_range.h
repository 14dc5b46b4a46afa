/* Times as people type them, for every command that takes a time or a range. All are nanoseconds
 * since 1970, and local unless they name a zone. */
#pragma once

#include "base/options.h"

/* Takes `now`; a duration before it (10m, 1h30m ago); a time of day (14:03, 14:03:07.250), at its
 * latest occurrence; ISO 8601 (2026-03-01, 2026-03-01 14:03, 2026-03-01T14:03:07Z); seconds since
 * 1970 after an @; or a `ts` of 18 digits or more. Fails with TMK_INVALID_ARGUMENT. */
bool tmk_time_parse(const char *text, int64_t now_ns, int64_t *ns, GError **error);

/* The same for the end of a range: a time of day is not taken to be before `since` if the next
 * day's is after it. */
bool tmk_time_parse_end(const char *text, int64_t now_ns, int64_t since, int64_t *ns,
                        GError **error);

/* Half-open. An end that was not given is the least or the greatest int64_t. */
typedef struct {
    int64_t since, until;
} tmk_time_range;

#define TMK_NO_SINCE INT64_MIN
#define TMK_NO_UNTIL INT64_MAX

/* Either text may be empty. */
bool tmk_time_range_parse(const char *since, const char *until, int64_t now_ns,
                          tmk_time_range *range, GError **error);

/* Two rows for a command's option table, and the way to read them. */
#define TMK_TIME_RANGE_OPTIONS                                                                     \
    {.name = "since",                                                                              \
     .type = TMK_OPTION_TEXT,                                                                      \
     .placeholder = "TIME",                                                                        \
     .flag_only = true,                                                                            \
     .help = "Where to start: 10m (ago), 14:03, or ISO 8601"},                                     \
    {                                                                                              \
        .name = "until", .type = TMK_OPTION_TEXT, .placeholder = "TIME", .flag_only = true,        \
        .help = "Where to end"                                                                     \
    }

/* Fails with a usage error. */
bool tmk_time_range_of(const tmk_options *options, tmk_time_range *range, GError **error);

/* The option --at, or `otherwise` if that is empty. Fails with a usage error. */
bool tmk_time_at(const tmk_options *options, int64_t otherwise, int64_t *ns, GError **error);

/* until - since, or INT64_MAX if that is less. */
int64_t tmk_time_range_length(tmk_time_range range);

/* The least of 1 ms, 2 ms, 5 ms, ... 15 s, 30 s, 1 m, ... that is not below `at_least_ns`. */
int64_t tmk_time_round_step(int64_t at_least_ns);

/* The first multiple of `step_ns` on the local clock from `ns` on. */
int64_t tmk_time_next_local(int64_t ns, int64_t step_ns);
