/* One CPU's ring of the kernel's records. Its event takes no part of the PMU.
 *
 * Threads: one at a time for each ring. No call waits. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "perf/record.h"

#include <linux/perf_event.h>

#define TMK_PERF_HEARTBEAT_NS (500 * TMK_MS)

enum {
    TMK_PERF_FAULTS_PER_RECORD = 128,
    TMK_PERF_DETAIL_FILES = 2
};

typedef struct {
    /* Context switches, and a heartbeat that names a thread which never leaves the CPU. Otherwise
     * forks, execs, renames and exits. */
    bool switches;
    /* If not NULL, wake-ups and nothing else, from this tracepoint. */
    const tmk_perf_detail *wakings;
    /* New records replace the oldest: read it with tmk_perf_ring_recall. Otherwise they are lost
     * when it is full: read it with tmk_perf_ring_take. */
    bool overwrite;
    bool keep_file;
    size_t bytes; /* Rounded up to a power of two, and to a page. They count as locked memory. */
} tmk_perf_ring_settings;

typedef struct {
    struct perf_event_mmap_page *page;
    size_t mapped_bytes;
    int file; /* Becomes readable each time that half the ring has been written. -1 if not kept. */
    unsigned cpu;
    bool overwrite;
    uint64_t checked_head;
    tmk_perf_detail detail;
    int detail_files[TMK_PERF_DETAIL_FILES];
    unsigned detail_file_count;
} tmk_perf_ring;

/* Fails with TMK_OUT_OF_RANGE if the CPU is offline. The caller owns the result. */
tmk_perf_ring *tmk_perf_ring_open(unsigned cpu, tmk_perf_ring_settings settings, GError **error);
void tmk_perf_ring_close(tmk_perf_ring *ring);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_perf_ring, tmk_perf_ring_close)

/* Adds TMK_PERF_LEAVING and TMK_PERF_FAULTED, once, to a ring of switches that has its file.
 * Borrows `stacks`, which may be NULL. */
bool tmk_perf_ring_add_detail(tmk_perf_ring *ring, tmk_stacks *stacks, GError **error);

/* Moves the records up to `until_ns` to the end of `records`, an array of tmk_perf_record. If the
 * ring was full they end with a TMK_PERF_LOST at `until_ns`, since the kernel owns up to a loss
 * only with the next record that it can write. */
void tmk_perf_ring_take(tmk_perf_ring *ring, int64_t until_ns, GArray *records);

/* The same for a ring of switches, but leaves them in it and explains no stack. */
void tmk_perf_ring_peek(const tmk_perf_ring *ring, int64_t until_ns, GArray *records);

/* Appends the records from the last one before `since_ns` on, oldest first, and leaves them in the
 * ring. The kernel writes on meanwhile. False if some of them have been overwritten. With detail it
 * goes back a few more, for a count of faults to start from. */
bool tmk_perf_ring_recall(const tmk_perf_ring *ring, int64_t since_ns, GArray *records);

/* A CPU that goes offline ends its events for good, even if it is back a moment later. For a ring
 * of switches that has its file. Calls less than a heartbeat apart may interrupt the CPU. */
bool tmk_perf_ring_is_alive(tmk_perf_ring *ring);
