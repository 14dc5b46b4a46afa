/* A store in a folder of its own, on a clock of its own. Any failure fails the test. */
#pragma once

#include "schema/timeline.h"
#include "storage/store.h"
#include "tests/unit/storage/history.h"

typedef struct {
    char *folder, *path;
    tmk_store *writer;
    tmk_store_time now;
    tmk_store_settings settings; /* For the next opening. */
} scratch_store;

extern const tmk_store_settings scratch_settings;

scratch_store *scratch_store_new(void);
void scratch_store_free(scratch_store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(scratch_store, scratch_store_free)

/* Closes the writer with no warning, and opens it again. */
void scratch_store_reopen(scratch_store *store);

/* Lets time pass, and does the upkeep that falls due. */
void scratch_store_wait(scratch_store *store, int64_t duration_ns);

void scratch_store_tidy(scratch_store *store);

/* Each adds one message in a transaction of its own. */
tmk_outcome scratch_store_add_layout(scratch_store *store, GBytes *layout);
tmk_outcome scratch_store_add_batch(scratch_store *store, GBytes *batch);

/* As a batch of its own, which must be new. */
void scratch_store_add_block(scratch_store *store, const char *host, uint64_t sequence,
                             const tmk_timeline *block);

/* The same with a frame block, whose layouts the store has. Either block may be NULL. */
void scratch_store_add_frames(scratch_store *store, const char *host, uint64_t sequence,
                              GBytes *frames, const tmk_timeline *block);

void scratch_store_add_layouts(scratch_store *store, const fleet_history *history);

/* The ways in which a store may have come to hold a history. */
typedef enum {
    LIFE_JOURNALED, /* Never compacted. */
    LIFE_RUNNING,   /* Compacted as it went; the newest batches are in the journal. */
    LIFE_TIDIED,    /* The same, then stopped cleanly and opened again. */
    LIFE_RESTARTED, /* Stopped often, cleanly and not. */
    LIFE_ROLLED,    /* Delivered over days, so that all but the newest is in roll-ups too. */
    LIVES
} store_life;

extern const char *const life_names[LIVES];

/* Delivers the history as agents would, and checks that each batch is stored exactly once. */
scratch_store *scratch_store_live(const fleet_history *history, store_life life);

/* Runs SQL on a file with plain SQLite, and creates the file if it is missing. */
void scratch_file_run(const char *path, const char *sql);

/* In SQL: the blob with its last byte changed. */
#define SCRATCH_SPOILED(blob)                                                                      \
    "CAST(substr(" blob ", 1, length(" blob ") - 1) ||"                                            \
    " iif(substr(" blob ", -1) = x'41', 'B', 'A') AS BLOB)"
