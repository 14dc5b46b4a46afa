/* The writer's hold on the WAL, which readers can keep from being emptied.
 *
 * Threads: the writer's, between transactions. */
#pragma once

#include "storage/store.h"

/* The size of its file. */
int64_t tmk_wal_bytes(const tmk_store *store);

/* Copies as much of it into the store as readers allow, and never waits for one. Gives whether it
 * is now empty. If not, *copied is a number that changes when the oldest reader moves on. */
bool tmk_wal_try_empty(tmk_store *store, int64_t *copied);
