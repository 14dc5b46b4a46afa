/* A host that falls silent gets a row of `gaps`, which stands until its agent has delivered what it
 * held, or has reported the loss itself.
 *
 * Failures go to the connection's sticky error. Threads: the store's. */
#pragma once

#include "storage/writer.h"

/* False for a while after the opening, in which agents find the collector again. */
bool tmk_silence_counts(const tmk_store *store, tmk_store_time now);

/* Records that the run which holds this host's name is silent, unless it said goodbye. */
void tmk_silence_open(tmk_store *store, int64_t host);

/* Does so for every host that is overdue, in a transaction of its own, at most once a second. */
bool tmk_silence_watch(tmk_store *store, tmk_store_time now, GError **error);

/* The run that holds the name of a silent host has been heard. */
void tmk_silence_end(tmk_store *store, int64_t host, int64_t run, bool caught_up);

/* A later run, which may have another name, has delivered that run's goodbye. */
void tmk_silence_account_for(tmk_store *store, int64_t host, int64_t run);
