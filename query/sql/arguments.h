/* Reading the arguments of a table-valued function. One that is left out counts as NULL.
 * Failures are TMK_INVALID_ARGUMENT, name the function and show its table's `example`. */
#pragma once

#include "query/sql/table.h"

typedef struct {
    tmk_session *session;
    const tmk_table *table;
    const tmk_filter *filter;
} tmk_arguments;

/* Borrowed until the function is next started. NULL for NULL. */
sqlite3_value *tmk_argument(const tmk_arguments *arguments, int column);
const char *tmk_argument_text(const tmk_arguments *arguments, int column);

/* Fails if it is NULL. */
bool tmk_argument_require(const tmk_arguments *arguments, int column, GError **error);

/* Fails if it is left out. NULL, as a join may give, is 0, which is nothing's id. */
bool tmk_argument_id(const tmk_arguments *arguments, int column, int64_t *id, GError **error);

/* For NULL these succeed, and leave the default that the caller put there. */
bool tmk_argument_int(const tmk_arguments *arguments, int column, int64_t *value, GError **error);
bool tmk_argument_real(const tmk_arguments *arguments, int column, double *value, GError **error);
bool tmk_argument_time(const tmk_arguments *arguments, int column, int64_t *ts, GError **error);
/* Longer than zero: '10s', or nanoseconds. */
bool tmk_argument_duration(const tmk_arguments *arguments, int column, int64_t *ns, GError **error);
/* `choices` ends with NULL. */
bool tmk_argument_choice(const tmk_arguments *arguments, int column, const char *const *choices,
                         int *index, GError **error);

/* The times with since <= ts < until, which may be none. NULL is no bound, and so are the least
 * integer for `since` and the greatest for `until`. */
bool tmk_argument_range(const tmk_arguments *arguments, int since, int until, tmk_range *range,
                        GError **error);

/* The hosts that match a glob or are in a JSON array of names, or all for NULL, by name, as
 * tmk_host_row. Warns of a plain name that is no host's. The caller owns the result. */
GArray *tmk_argument_hosts(const tmk_arguments *arguments, int column);

/* The same hosts, as a set of their ids. */
GHashTable *tmk_argument_host_ids(const tmk_arguments *arguments, int column);

/* Fails with "FUNCTION: MESSAGE, as in EXAMPLE". */
bool tmk_argument_fail(const tmk_arguments *arguments, GError **error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
