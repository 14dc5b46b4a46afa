/* The collector's own counters on their way to its store, under the host TMK_OWN_HOST. They wait in
 * memory for a transaction that is made anyway, so that they do not keep an idle disk busy.
 *
 * Threads: the writer's. */
#pragma once

#include "storage/store.h"

typedef struct tmk_own_batches tmk_own_batches;

tmk_own_batches *tmk_own_batches_new(int64_t interval_ns);
void tmk_own_batches_free(tmk_own_batches *own);

int64_t tmk_own_batches_due_ns(const tmk_own_batches *own);

/* Takes a reading if one is due, or the `last`. Gives whether what waits should now have a
 * transaction of its own. */
bool tmk_own_batches_read(tmk_own_batches *own, bool last);

/* Adds what waits to the open transaction. It is offered again until it has been committed. */
bool tmk_own_batches_add(tmk_own_batches *own, tmk_store *store, GError **error);
void tmk_own_batches_note_commit(tmk_own_batches *own);
