#include "perf/record.h"

#include <glib.h>
#include <linux/perf_event.h>
#include <string.h>

/* What lies between a record's header and its time, which every one ends with. */
typedef union {
    tmk_perf_thread sample;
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

bool tmk_perf_record_decode(const uint8_t *bytes, size_t size, tmk_perf_record *record)
{
    struct perf_event_header header;
    record_body body;
    *record = (tmk_perf_record){0};
    if (size < sizeof header + sizeof body.sample + sizeof record->ts) {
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
        record->kind = TMK_PERF_HEARTBEAT;
        record->thread = body.sample;
        return true;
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
