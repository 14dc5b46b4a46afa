/* Room on the store's disk, held back for the day that it fills. SQLite needs room even to delete,
 * so the reserve is then given up to the checkpoint, compaction and retention, and nothing new is
 * stored until it can be had again.
 *
 * Threads: the store's, between transactions. */
#pragma once

#include "storage/store.h"

typedef struct tmk_reserve tmk_reserve;

/* The disk may be full from the start. Free the result before closing `store`. */
tmk_reserve *tmk_reserve_new(tmk_store *store);
void tmk_reserve_free(tmk_reserve *reserve);

/* Fails while the disk counts as full. */
bool tmk_reserve_check(const tmk_reserve *reserve, GError **error);

/* Call it with each failure of the store. Says whether the disk counts as full. */
bool tmk_reserve_note_failure(tmk_reserve *reserve, const GError *failure);

/* While the disk is full, call both often. The first shrinks the store's files. The second says
 * whether there is enough room again, and then holds the reserve back from upkeep. */
void tmk_reserve_make_room(tmk_reserve *reserve);
bool tmk_reserve_regain(tmk_reserve *reserve);
