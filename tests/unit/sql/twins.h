/* One random history, held by a store of each life and by plain tables. All must answer alike. */
#pragma once

#include "tests/unit/sql/answer.h"
#include "tests/unit/storage/scratch_store.h"

typedef struct {
    GRand *random;
    fleet_history *history;
    scratch_store *stores[LIVES];
    tmk_engine *engines[LIVES];
} store_twins;

store_twins *twins_new(uint32_t seed);
void twins_free(store_twins *twins);

/* For a cmocka group: its state is a store_twins. */
int twins_set_up(void **state);
int twins_tear_down(void **state);

/* Fails the test unless every store gives what the plain tables give, bit for bit, in any order.
 * Returns the number of rows. */
size_t assert_twins_agree(store_twins *twins, const char *sql);

/* The same for a query that plain SQLite needs in other words, and whose reals may be rounded
 * differently. Its first columns must tell the rows apart. */
size_t assert_twins_match(store_twins *twins, const char *sql, const char *plain_sql);

/* As SQL, the value that `column` has in a random row of a plain table. The caller frees it. */
char *twins_pick_value(store_twins *twins, const char *table, const char *column);

/* A random condition on `column`, most often about values that the plain table has, and often in
 * a spelling that an index could get wrong. The caller frees it. */
char *twins_pick_condition(store_twins *twins, const char *table, const char *column);
