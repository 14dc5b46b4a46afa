/* The store SAMPLE_STORE, and the queries that read all of it. Any failure aborts. */
#pragma once

#include "query/sql/engine.h"
#include "storage/store.h"

#define SAMPLE_STORE "store.db"

/* Makes it with roll-ups, chunks and a journal, from batches 1 to 3. Gives the file's bytes. */
GBytes *sample_store_make(void);

/* Puts those bytes back. Nothing may have it open. */
void sample_store_restore(GBytes *file);

tmk_store *sample_store_open(void);

/* Takes a packed PublishRequest as the collector does. Gives whether it stored anything. */
bool sample_store_publish(tmk_store *store, const uint8_t *data, size_t size);

/* Lets a day pass, so that all is compacted and rolled up. False if that fails. */
bool sample_store_age(tmk_store *store);

/* Ends with NULL. */
extern const char *const sample_queries[];

/* Runs those, exports and checks. If it is `sound`, any error or word of damage aborts. */
void sample_store_read(bool sound);

/* Runs one statement, and formats its values as for a terminal. */
void sample_store_query(tmk_engine *engine, const char *sql);
