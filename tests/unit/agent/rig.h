/* A batcher, a folder, and a ledger that takes batches as a collector would. */
#pragma once

#include "agent/uplink/outbox.h"
#include "base/clock.h"
#include "tests/unit/unit.h"

#define RIG_WALL_OFFSET_NS (INT64_C(1700000000) * TMK_SECOND + 123456789)

typedef struct {
    char *folder;
    char *spool_path;
    int64_t now_ns;
    Telemark__V1__Origin origin;
    Telemark__V1__HostInfo host_info;
    tmk_batcher *batcher;
    tmk_outbox *outbox;
    tmk_frame *frame;

    /* The ledger. */
    GPtrArray *stored; /* Of Telemark__V1__Batch, in order of arrival. */
    GHashTable *names; /* Of those, as "run/sequence". */
    GHashTable *layouts;
    int calls, duplicates;
    bool caught_up; /* As the latest call said. */
    uint64_t refused_sequence;
} rig;

/* cmocka's set-up and tear-down. The rig starts with a batcher and no outbox. */
int rig_set_up(void **state);
int rig_tear_down(void **state);
#define rig_test(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)

/* Ends a run as kill -9 would, and starts the next, with a spool of that size. */
void rig_start_run(rig *self, size_t limit_bytes);

/* For each second: a frame of source "toy" is read, sealed and collected. */
void rig_live(rig *self, int seconds);

typedef enum {
    RIG_ANSWERS,
    RIG_AWAY,
    RIG_LOSES_RECEIPTS,
    RIG_DEFERS_BACKLOGS
} rig_network;

/* Carries one shipment. False if there was none. */
bool rig_carry(rig *self, rig_network network);
void rig_carry_all(rig *self);

/* Stores the batcher's sealed batches, with no outbox between. */
void rig_store_sealed(rig *self);

int64_t rig_stored_frames(const rig *self);

/* The count of the gaps whose reason contains `reason`, less the batches that the ledger holds. */
int64_t rig_lost(const rig *self, const char *source, const char *reason);
int rig_unknown_gaps(const rig *self, const char *reason);

/* The state in the newest list of statuses, or "". */
const char *rig_state(const rig *self, const char *source);
