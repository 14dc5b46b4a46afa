/* The ways in which a span can spend time. */
#pragma once

#include "query/analysis/thread_time.h"

typedef enum {
    /* What the schedule or a span's measures show directly. */
    TMK_CAUSE_RUNNING,
    TMK_CAUSE_PREEMPTED,
    TMK_CAUSE_LOCK,
    TMK_CAUSE_DISK,
    TMK_CAUSE_NETWORK,
    TMK_CAUSE_SLEEP,
    TMK_CAUSE_PAGE_FAULTS,
    TMK_CAUSE_BLOCKED,
    TMK_CAUSE_WAITING, /* Preempted or blocked. */
    TMK_CAUSE_TRANSIT,
    TMK_CAUSE_UNKNOWN,
    TMK_SEEN_CAUSES,

    /* What only a comparison shows. */
    TMK_CAUSE_MORE_WORK = TMK_SEEN_CAUSES,
    TMK_CAUSE_SLOWER_CPU,
    TMK_CAUSE_THROTTLED,
    TMK_CAUSES
} tmk_cause;

/* As SQL gives it. */
const char *tmk_cause_name(tmk_cause cause);

/* Whether a CPU whose speed wanders, as a shared one's does, would show as this cause. */
bool tmk_cause_may_be_speed(tmk_cause cause);

/* `in_transit`: the stint is of a thread for which work was waiting, before its span began. */
tmk_cause tmk_cause_of_stint(const tmk_stint *stint, bool in_transit);
