/* The store's spaces and layouts, read on demand and cached. One that is damaged counts as missing,
 * so an agent is asked for it again, and that mends it.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "schema/layout.h"
#include "storage/db.h"

typedef struct tmk_catalog tmk_catalog;

tmk_catalog *tmk_catalog_new(tmk_db *db);
void tmk_catalog_free(tmk_catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_catalog, tmk_catalog_free)

tmk_db *tmk_catalog_db(const tmk_catalog *catalog);

/* Empties the cache, as a rollback calls for. */
void tmk_catalog_forget(tmk_catalog *catalog);

/* Empties it if it has grown large. What the catalog has lent is valid until this or forget. */
void tmk_catalog_trim(tmk_catalog *catalog);

/* NULL, with a warning, if it is damaged. A negative id gives the space of that one's roll-ups. */
tmk_space *tmk_catalog_space(tmk_catalog *catalog, int64_t id);

/* NULL if the store does not have it. */
tmk_layout *tmk_catalog_layout(tmk_catalog *catalog, uint64_t hash, int64_t *space_id);

/* Stores the layout, unless it is there. False if a different one has its hash. */
bool tmk_catalog_add(tmk_catalog *catalog, const tmk_layout *layout, int64_t arrival);

/* Notes, to within 15 minutes, that a batch needs a layout that the catalog has just lent. */
void tmk_catalog_use(tmk_catalog *catalog, uint64_t hash, int64_t arrival);
