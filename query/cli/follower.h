/* Prints the rows of a query as they arrive in the store, each once, however old their times. */
#pragma once

#include "query/cli/output.h"

/* The SQL gives the rows that arrived from ?1 to ?2, both included, on the hosts that match ?3 and
 * with names that match ?4. Its last two columns are not printed. They are the row's arrival, and
 * a text that tells the row from all others. */
typedef struct {
    const char *sql, *host_glob, *name_glob;
    size_t backlog; /* How many of the rows that are there already to begin with. */
    tmk_format format;
} tmk_follower_settings;

typedef struct tmk_follower tmk_follower;

/* Borrows `target` and the settings' texts. */
tmk_follower *tmk_follower_new(tmk_target *target, const tmk_follower_settings *settings);
void tmk_follower_free(tmk_follower *follower);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_follower, tmk_follower_free)

/* Prints what is new; the first time, the backlog. After a failure it may be called again. */
bool tmk_follower_poll(tmk_follower *follower, GError **error);

size_t tmk_follower_printed(const tmk_follower *follower);
