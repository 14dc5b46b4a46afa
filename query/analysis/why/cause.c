#include "query/analysis/why/cause.h"

static const char *const names[TMK_CAUSES] = {
    [TMK_CAUSE_RUNNING] = "running",
    [TMK_CAUSE_PREEMPTED] = "preempted",
    [TMK_CAUSE_LOCK] = "lock",
    [TMK_CAUSE_DISK] = "disk",
    [TMK_CAUSE_NETWORK] = "network",
    [TMK_CAUSE_SLEEP] = "sleep",
    [TMK_CAUSE_PAGE_FAULTS] = "page faults",
    [TMK_CAUSE_BLOCKED] = "blocked",
    [TMK_CAUSE_WAITING] = "waiting",
    [TMK_CAUSE_TRANSIT] = "transit",
    [TMK_CAUSE_UNKNOWN] = "unknown",
    [TMK_CAUSE_MORE_WORK] = "more work",
    [TMK_CAUSE_SLOWER_CPU] = "slower cpu",
    [TMK_CAUSE_THROTTLED] = "throttled",
};

const char *tmk_cause_name(tmk_cause cause)
{
    return names[cause];
}

static tmk_cause cause_of_block(const tmk_stint *stint)
{
    if (g_str_equal(stint->blocked_in, "page fault")) {
        return TMK_CAUSE_PAGE_FAULTS;
    }
    for (tmk_cause cause = TMK_CAUSE_LOCK; cause <= TMK_CAUSE_SLEEP; cause++) {
        if (g_str_equal(stint->blocked_on, names[cause])) {
            return cause;
        }
    }
    return TMK_CAUSE_BLOCKED;
}

tmk_cause tmk_cause_of_stint(const tmk_stint *stint, bool in_transit)
{
    tmk_cause cause = stint->state == TMK_THREAD_RUNNING     ? TMK_CAUSE_RUNNING
                      : stint->state == TMK_THREAD_PREEMPTED ? TMK_CAUSE_PREEMPTED
                      : stint->state == TMK_THREAD_BLOCKED   ? cause_of_block(stint)
                                                             : TMK_CAUSE_UNKNOWN;
    /* An idle worker waits on a socket or a futex, so those are no cause of a late start. */
    bool holds_up = cause == TMK_CAUSE_PREEMPTED || cause == TMK_CAUSE_DISK;
    return in_transit && !holds_up ? TMK_CAUSE_TRANSIT : cause;
}

bool tmk_cause_may_be_speed(tmk_cause cause)
{
    return cause == TMK_CAUSE_RUNNING || cause == TMK_CAUSE_MORE_WORK ||
           cause == TMK_CAUSE_SLOWER_CPU || cause == TMK_CAUSE_UNKNOWN;
}
