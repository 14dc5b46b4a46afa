/* The inside of tmk_store, for the files that make up the writer. */
#pragma once

#include "storage/allowance.h"
#include "storage/catalog.h"
#include "storage/piece.h"
#include "storage/store.h"
#include "storage/timeline_chunk.h"

/* The row of tmk_state. */
typedef struct {
    int64_t arrival;
    int64_t journal_id; /* The last that was given out. */
    int64_t journal_bytes;
    int64_t batches, samples, records;
    tmk_range sample_ts;
} tmk_store_state;

/* A round takes the journal up to one id into chunks, host by host, and then deletes it. Deleting
 * from the journal's start frees whole pages, where deleting one host's entries would dirty all. */
typedef struct {
    enum {
        TMK_ROUND_IDLE,
        TMK_ROUND_COMPACTING,
        TMK_ROUND_DELETING
    } phase;
    int64_t last_id;
    int64_t next_host;
    int64_t waiting_since_ns; /* When the first entry past `last_id` came, by the boot clock. */
} tmk_round;

/* See sweep.h. */
typedef struct {
    int64_t began;           /* The arrival number at which the latest began. */
    int64_t host;            /* The one that it has come to, or 0 between sweeps. */
    int64_t space;           /* The last of that host's that is done. */
    int64_t layouts_cleared; /* An arrival number. */
} tmk_sweep;

struct tmk_store {
    int lock;
    tmk_db *db;
    tmk_catalog *catalog;
    tmk_damage *damage;
    tmk_store_settings settings;
    int64_t first_arrival; /* The arrival number at `opened_ns`. */
    int64_t opened_ns, opened_wall_ns;
    int64_t watched_ns;  /* When it last looked for silent hosts. */
    GHashTable *waiting; /* By run id, when each run first asked for a name that is held. */
    tmk_store_state committed;
    tmk_round round;
    tmk_sweep sweep;
    int64_t cramped_until_ns; /* Upkeep ran out of room, so it commits each turn until then. */
    unsigned lone_chore;      /* The last that had such a turn. */
    GHashTable *host_spaces;  /* Pairs that are known to be in tmk_host_spaces. */
    tmk_allowances *allowances;
    tmk_timeline *scratch;

    /* The open transaction. */
    tmk_store_time now;
    tmk_store_state state;
    tmk_range journalled_ts;
    uint64_t sender; /* The run id of the call that is being added, or 0. */
    bool wants_repeat;
    const Telemark__V1__ClockReading *reading;
    bool own; /* The batch that is being added is the collector's. */
};

/* The arrival number at that time. */
int64_t tmk_store_arrival(const tmk_store *store, tmk_store_time now);

/* When that arrival number began, by the collector's clock as it was then. */
int64_t tmk_store_wall_time_of(tmk_db *db, int64_t arrival);

/* The latest arrival number, before `arrival`, under which no more rows can become visible. */
int64_t tmk_store_settled(const tmk_store *store, int64_t arrival);

/* Whether the transaction is sound. If not, rolls it back. */
bool tmk_store_check(tmk_store *store, GError **error);
