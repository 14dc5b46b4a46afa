/* The records that the kernel writes to the rings of ring.h, decoded.
 *
 * Ids are those of this process's pid namespace. They are 0 for the idle task and for threads
 * outside that namespace, and -1 for a thread that has been reaped but still runs.
 *
 * Threads: any. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TMK_PERF_NAME_BYTES = 16,      /* With the NUL. */
    TMK_PERF_MAX_RECORD_BYTES = 64 /* Of the kinds below. */
};

typedef enum {
    TMK_PERF_SWITCH_OUT, /* `thread` left the CPU to `other`. */
    TMK_PERF_SWITCH_IN,  /* `thread` took the CPU from `other`. */
    TMK_PERF_HEARTBEAT,  /* `thread` was running. */
    TMK_PERF_FORK,       /* `other` made `thread`. */
    TMK_PERF_EXEC,       /* An exec gave `thread` its `name`. */
    TMK_PERF_RENAME,     /* `thread` was given `name` in another way. */
    TMK_PERF_EXIT,       /* `thread` began to exit. */
    TMK_PERF_LOST,       /* Records since the one before this found no room. */
} tmk_perf_record_kind;

typedef struct {
    int32_t pid, tid;
} tmk_perf_thread;

typedef struct {
    int64_t ts; /* On the boot clock. */
    tmk_perf_record_kind kind;
    bool preempted; /* Of a switch out: the thread could have run on. */
    tmk_perf_thread thread, other;
    char name[TMK_PERF_NAME_BYTES];
} tmk_perf_record;

/* `bytes` is one record with its header. False for a kind that is not above, or one cut short. */
bool tmk_perf_record_decode(const uint8_t *bytes, size_t size, tmk_perf_record *record);
