/* Checks the names that people type against the store, and finds where a counter's data is. */
#pragma once

#include "query/cli/target.h"
#include "query/cli/time_range.h"

/* A row for a command's option table. */
#define TMK_HOST_FILTER_OPTION                                                                     \
    {                                                                                              \
        .name = "host", .type = TMK_OPTION_GLOB, .initial = "*", .flag_only = true,                \
        .help = "Only the hosts that match"                                                        \
    }

/* What to do about a store with nothing in it. */
#define TMK_EMPTY_STORE_ADVICE "start telemark-agent on a host, or run `telemark up`"

/* Fails with TMK_NOT_FOUND unless `glob` matches one of `names`, each of which is a `noun`. The
 * message gives the nearest name, or else `advice`. */
bool tmk_lookup_among(const char *noun, const char *glob, GStrv names, const char *advice,
                      GError **error);

/* The same among the store's hosts. "*" always passes. */
bool tmk_lookup_host(tmk_target *target, const char *glob, GError **error);

/* If `typed` is a span's id, one row of its id, ts, dur and host. Otherwise no rows, and it stands
 * for a name, which may be a number too. The caller owns the result. */
GPtrArray *tmk_lookup_span_id(tmk_target *target, const char *typed, GError **error);

/* A word with no wildcard that is no counter's name stands for the counters that it begins, so
 * that `cpu` is `cpu.*`. Fails as above. The caller owns the glob that results. */
char *tmk_lookup_counter_glob(tmk_target *target, const char *typed, GError **error);

/* The range that holds every sample of the hosts, or of the collector if a glob asks for its own
 * counters: an empty one if there is none. */
bool tmk_lookup_stored_range(tmk_target *target, const char *counter_glob, const char *host_glob,
                             tmk_time_range *range, GError **error);

typedef enum {
    TMK_FIRST_SAMPLE,
    TMK_LAST_SAMPLE
} tmk_edge;

/* Moves one end of `range` inwards, to the first sample of `counter` on the hosts that match, or to
 * just after the last. It reads little but that end. With no sample the range becomes empty. */
bool tmk_lookup_trim(tmk_target *target, const char *counter, const char *host_glob, tmk_edge edge,
                     tmk_time_range *range, GError **error);
