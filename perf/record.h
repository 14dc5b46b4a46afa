/* The records that the kernel writes to the rings of ring.h, decoded.
 *
 * Ids are those of this process's pid namespace. They are 0 for the idle task and for threads
 * outside that namespace, and -1 for a thread that has been reaped but still runs.
 *
 * Threads: any. */
#pragma once

#include "perf/stacks.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TMK_PERF_NAME_BYTES = 16,       /* With the NUL. */
    TMK_PERF_MAX_RECORD_BYTES = 80, /* Of the kinds below, but for a stack. */
    TMK_PERF_MAX_FRAMES = 40,
    TMK_PERF_MAX_STACK_BYTES = TMK_PERF_MAX_FRAMES * sizeof(uint64_t)
};

typedef enum {
    TMK_PERF_SWITCH_OUT, /* `thread` left the CPU to `other`. */
    TMK_PERF_SWITCH_IN,  /* `thread` took the CPU from `other`. */
    TMK_PERF_HEARTBEAT,  /* `thread` was running. */
    TMK_PERF_LEAVING,    /* `thread` is about to switch out. It has `faults` and `blocking`. */
    TMK_PERF_FAULTED,    /* `thread` took one of many page faults. It has `faults`. */
    TMK_PERF_WAKING,     /* `other`, which has only a tid, was woken while `thread` was running. */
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
    bool preempted;    /* Of a switch out: the thread could have run on. */
    bool in_interrupt; /* Of a waking: it was not the thread's doing. */
    tmk_perf_thread thread, other;
    union {
        char name[TMK_PERF_NAME_BYTES];
        tmk_blocking blocking;
    };
    uint64_t faults; /* The CPU's, so far. */
} tmk_perf_record;

/* What it takes to ask for stacks and wake-ups, and to decode them. */
typedef struct {
    tmk_stacks *stacks;    /* NULL for none. */
    unsigned waking_id;    /* Of the tracepoint sched_waking; 0 for none. */
    unsigned woken_offset; /* Of its field `pid`. */
} tmk_perf_detail;

/* `bytes` is one record with its header. False for a kind that is not above, or one cut short. */
bool tmk_perf_record_decode(const uint8_t *bytes, size_t size, const tmk_perf_detail *detail,
                            tmk_perf_record *record);
