/* What becomes of a chunk that the disk has damaged: readers leave it out, and the writer lists it
 * in `gaps`. If SQLite's own links within it are broken it is also *stuck*: SQLite can neither read
 * nor delete it, and fails the transaction that tries, so the writer passes over it from then on.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/catalog.h"
#include "storage/store.h"

/* Makes `db` the writer's connection, and gives it the SQL function tmk_is_stuck(kind, id). Free
 * the result after closing `db`. */
tmk_damage *tmk_damage_watch(tmk_db *db);
void tmk_damage_free(tmk_damage *damage);

bool tmk_damage_is_stuck(const tmk_db *db, tmk_chunk_id chunk);
size_t tmk_damage_count_stuck(const tmk_damage *damage);

/* Call it when reading or deleting the chunk failed, on a connection that was sound before. A
 * reader is left able to go on, unless the failure was no damage. */
void tmk_damage_note(tmk_db *db, tmk_chunk_id chunk);

/* Suspects wait to be examined, which puts the damaged ones in `gaps`. */
void tmk_damage_suspect(tmk_damage *damage, tmk_chunk_id chunk);
bool tmk_damage_has_suspect(const tmk_damage *damage);
void tmk_damage_examine_next(tmk_damage *damage, tmk_catalog *catalog);

/* At a transaction's end. Unless it was committed, those that it examined are suspects again. */
void tmk_damage_settle(tmk_damage *damage, bool committed);
