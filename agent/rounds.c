#include "agent/rounds.h"

#include "agent/grid.h"
#include "base/clock.h"

/* The kernel moves some totals in steps of 10 ms, so a rate over a moment could be anything. */
#define FIRST_PAUSE_NS (500 * TMK_MS)

void tmk_rounds_report(tmk_rounds *rounds)
{
    if (rounds->missed.count > 0) {
        tmk_batcher_add_gap(rounds->batcher, &rounds->missed);
        rounds->missed.count = 0;
    }
}

static void miss(tmk_rounds *rounds, int64_t count, const char *reason)
{
    if (g_strcmp0(rounds->missed.reason, reason) != 0) {
        tmk_rounds_report(rounds);
    }
    if (reason == NULL) {
        return;
    }
    if (rounds->missed.count == 0) {
        rounds->missed =
            (tmk_gap){.source = rounds->source, .reason = reason, .start_ns = rounds->due_ns};
    }
    rounds->missed.count += count;
    rounds->missed.duration_ns += count * rounds->interval_ns;
    if (rounds->missed.duration_ns >= TMK_MINUTE) {
        tmk_rounds_report(rounds);
    }
}

void tmk_rounds_skip(tmk_rounds *rounds, int64_t now_ns, const char *reason)
{
    if (rounds->due_ns == 0) {
        rounds->due_ns = now_ns;
    }
    int64_t overtaken = (now_ns - rounds->due_ns) / rounds->interval_ns;
    if (overtaken > 0) {
        miss(rounds, overtaken, reason);
        rounds->due_ns += overtaken * rounds->interval_ns;
    }
}

void tmk_rounds_finish(tmk_rounds *rounds, int64_t now_ns, const char *reason)
{
    miss(rounds, 1, reason);
    /* A grid that has just moved a little must not give the same round twice. */
    int64_t after_ns = rounds->started ? MAX(now_ns, rounds->due_ns + rounds->interval_ns / 2)
                                       : MAX(now_ns, rounds->due_ns) +
                                             MIN(rounds->interval_ns / 2, FIRST_PAUSE_NS);
    rounds->started = true;
    rounds->due_ns =
        tmk_grid_next(after_ns, rounds->interval_ns, tmk_batcher_collector_offset(rounds->batcher));
}
