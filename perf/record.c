#include "perf/record.h"

#include <glib.h>
#include <linux/perf_event.h>
#include <string.h>

enum {
    INTERRUPT_FLAGS = 0x08 | 0x10 | 0x40 /* A tracepoint's: hard, soft and non-maskable. */
};

/* The events of a ring ask for samples of different shapes, which saves each of them an id. */
typedef struct {
    struct perf_event_header header;
    tmk_perf_thread thread;
    int64_t ts; /* A heartbeat ends here. */
    union {
        uint64_t faults;
        struct {
            uint64_t counters; /* 2, which no tracepoint's size is. */
            uint64_t switches, faults;
            uint64_t depth; /* It counts a first entry that marks the rest as the kernel's. */
            uint64_t marker, frames[TMK_PERF_MAX_FRAMES];
        } leaving;
        struct {
            uint32_t size;
            uint8_t fields[TMK_PERF_MAX_RECORD_BYTES]; /* The third byte has the flags. */
        } waking;
    };
} sample;

/* What lies between another record's header and its time, which every one ends with. */
typedef union {
    struct {
        tmk_perf_thread other, thread;
    } context_switch;
    struct {
        int32_t pid, parent_pid, tid, parent_tid;
    } task;
    struct {
        tmk_perf_thread thread;
        char name[TMK_PERF_NAME_BYTES];
    } comm;
} record_body;

static bool decode_leaving(const sample *read, size_t size, const tmk_perf_detail *detail,
                           tmk_perf_record *record)
{
    record->kind = TMK_PERF_LEAVING;
    record->faults = read->leaving.faults;
    if (detail->stacks != NULL && size > offsetof(sample, leaving.frames)) {
        size_t count = (size - offsetof(sample, leaving.frames)) / sizeof(uint64_t);
        record->blocking = tmk_stacks_explain(detail->stacks, read->leaving.frames, count);
    }
    return size >= offsetof(sample, leaving.depth);
}

static bool decode_waking(const sample *read, size_t size, const tmk_perf_detail *detail,
                          tmk_perf_record *record)
{
    size_t end = (size_t)detail->woken_offset + sizeof record->other.tid;
    if (end > sizeof read->waking.fields || offsetof(sample, waking.fields) + end > size) {
        return false;
    }
    record->kind = TMK_PERF_WAKING;
    record->in_interrupt = (read->waking.fields[2] & INTERRUPT_FLAGS) != 0;
    memcpy(&record->other.tid, read->waking.fields + detail->woken_offset, sizeof(int32_t));
    return true;
}

static bool decode_sample(const uint8_t *bytes, size_t size, const tmk_perf_detail *detail,
                          tmk_perf_record *record)
{
    sample read = {0};
    size = MIN(size, sizeof read);
    memcpy(&read, bytes, size);
    record->ts = read.ts;
    record->thread = read.thread;
    if (size <= offsetof(sample, faults) + sizeof read.faults) {
        record->kind = size > offsetof(sample, faults) ? TMK_PERF_FAULTED : TMK_PERF_HEARTBEAT;
        record->faults = read.faults;
        return true;
    }
    return read.leaving.counters == 2 ? decode_leaving(&read, size, detail, record)
                                      : decode_waking(&read, size, detail, record);
}

bool tmk_perf_record_decode(const uint8_t *bytes, size_t size, const tmk_perf_detail *detail,
                            tmk_perf_record *record)
{
    struct perf_event_header header;
    record_body body;
    *record = (tmk_perf_record){0};
    if (size < sizeof header + sizeof record->thread + sizeof record->ts) {
        return false;
    }
    memset(&body, 0, sizeof body);
    memcpy(&header, bytes, sizeof header);
    memcpy(&body, bytes + sizeof header,
           MIN(sizeof body, size - sizeof header - sizeof record->ts));
    memcpy(&record->ts, bytes + size - sizeof record->ts, sizeof record->ts);

    switch (header.type) {
    case PERF_RECORD_SWITCH_CPU_WIDE:
        record->kind =
            header.misc & PERF_RECORD_MISC_SWITCH_OUT ? TMK_PERF_SWITCH_OUT : TMK_PERF_SWITCH_IN;
        record->preempted = (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0;
        record->thread = body.context_switch.thread;
        record->other = body.context_switch.other;
        return true;
    case PERF_RECORD_SAMPLE:
        return decode_sample(bytes, size, detail, record);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record->kind = header.type == PERF_RECORD_FORK ? TMK_PERF_FORK : TMK_PERF_EXIT;
        record->thread = (tmk_perf_thread){body.task.pid, body.task.tid};
        record->other = (tmk_perf_thread){body.task.parent_pid, body.task.parent_tid};
        return true;
    case PERF_RECORD_COMM:
        record->kind = header.misc & PERF_RECORD_MISC_COMM_EXEC ? TMK_PERF_EXEC : TMK_PERF_RENAME;
        record->thread = body.comm.thread;
        memcpy(record->name, body.comm.name, sizeof record->name - 1);
        return true;
    case PERF_RECORD_LOST:
        record->kind = TMK_PERF_LOST;
        return true;
    default:
        return false;
    }
}
