/* How many series and counter names each host has in use, against the limits on them.
 *
 * A space counts at the size of its latest frame, so tiles that have gone cost nothing, and stops
 * counting after an hour with no frame. It is all in memory: a new start counts afresh.
 *
 * Threads: the writer's. */
#pragma once

#include "schema/layout.h"
#include "storage/store.h"

typedef struct tmk_allowances tmk_allowances;

tmk_allowances *tmk_allowances_new(const tmk_store_settings *settings);
void tmk_allowances_set_limits(tmk_allowances *allowances, const tmk_store_settings *settings);
void tmk_allowances_free(tmk_allowances *allowances);

/* One host's. */
typedef struct tmk_allowance tmk_allowance;

/* Borrowed until the next call. Host 0, which the store does not have yet, always starts empty. */
tmk_allowance *tmk_allowance_of(tmk_allowances *allowances, int64_t host);

/* Counts the layout and gives NULL, or gives why it does not fit. That lasts as the limits do. */
const char *tmk_allowance_admit(tmk_allowance *allowance, const tmk_layout *layout,
                                int64_t arrival);
