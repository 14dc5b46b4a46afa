/* A disk that fails on request: SQLite's default VFS in this process, from disk_reset on. Files are
 * real and play the page cache. What a sync has made durable is kept apart, in memory.
 *
 * Threads: one. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    DISK_FORGETS, /* The power goes, and with it all that was not synced. */
    DISK_TEARS,   /* The power goes, and some of the unsynced writes, or sectors, had got there. */
    DISK_ERRS,  /* EIO, once. A write is cut short; a sync drops what it was to save, as Linux's. */
    DISK_FILLS, /* ENOSPC, from then until disk_recover, for whatever would make a file grow. */
    DISK_FAULTS
} disk_fault;

extern const char *const disk_fault_names[DISK_FAULTS];

typedef struct {
    bool ignores_syncs; /* For the caller to set: with such a disk, a test must fail. */
    void (*on_operation)(void);
    void (*on_fault)(void);

    GString *operations; /* A letter for each so far: (w)rite, (s)ync, (t)runcate or (d)elete. */
    bool is_off;
} disk_state;

extern disk_state disk;

/* Starts afresh. No file may be open. */
void disk_reset(uint32_t seed);

/* The fault strikes after so many more operations. This replaces one that has not struck yet. */
void disk_plan(disk_fault fault, size_t after);

/* The power goes now. */
void disk_cut(disk_fault fault);

/* Makes room, or brings the power back. For that, no file may be open: each is left as the disk
 * had it. */
void disk_recover(void);

/* Whether to try a fault at that one of the `operations`. The long form takes all. The short form
 * takes one write in `stride`, and the other kinds ten times as often. */
bool disk_is_tried(const char *operations, size_t index, int stride);
