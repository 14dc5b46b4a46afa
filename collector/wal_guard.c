#include "collector/wal_guard.h"

#include "base/clock.h"
#include "base/log.h"
#include "storage/wal.h"

#define GRACE_NS (2 * TMK_SECOND)
#define EXIT_NS TMK_SECOND
#define OUTSIDER_NS TMK_SECOND
#define RETRY_NS (10 * TMK_SECOND)
#define MIN_MARGIN_BYTES (INT64_C(1) << 20)

/* For what is written between two steps. */
static int64_t margin_bytes(const tmk_wal_guard *guard)
{
    return MAX(guard->room_bytes / 8, MIN_MARGIN_BYTES);
}

static bool is_nearly_full(const tmk_wal_guard *guard, int64_t bytes)
{
    return bytes >= guard->room_bytes - margin_bytes(guard);
}

static void enter(tmk_wal_guard *guard, unsigned state, int64_t now_ns)
{
    guard->state = state;
    guard->since_ns = now_ns;
    tmk_queries_hold(guard->queries, state == TMK_WAL_DRAINING || state == TMK_WAL_DRAINED);
}

static void end_queries(tmk_wal_guard *guard)
{
    g_autoptr(GError) reason = g_error_new_literal(
        TMK_ERROR, TMK_ABORTED,
        "the query was ended because the store's WAL, which grows while queries run, had used up "
        "its room; run it again, narrow it, or raise the collector's --max-size");
    unsigned ended = tmk_queries_end_running(guard->queries, reason);
    if (ended > 0) {
        tmk_log_warn("ended %u queries that kept the WAL from being emptied", ended);
    }
}

static void press(tmk_wal_guard *guard, int64_t bytes, int64_t copied, int64_t now_ns)
{
    if (guard->state == TMK_WAL_FREE) {
        enter(guard, TMK_WAL_DRAINING, now_ns);
    }
    int64_t waited_ns = now_ns - guard->since_ns;
    switch (guard->state) {
    case TMK_WAL_FREE:
    case TMK_WAL_DRAINING:
        if (waited_ns >= GRACE_NS || is_nearly_full(guard, bytes)) {
            end_queries(guard);
            enter(guard, TMK_WAL_DRAINED, now_ns);
        }
        break;
    case TMK_WAL_DRAINED:
        if (tmk_queries_count(guard->queries).running > 0) {
            guard->since_ns = now_ns;
        } else if (waited_ns >= OUTSIDER_NS) {
            tmk_log_warn("the WAL cannot be emptied and may pass its share of --max-size; unless a "
                         "check or backup is running, end any other program's read of the store");
            guard->pinned_at = copied;
            enter(guard, TMK_WAL_PINNED, now_ns);
        }
        break;
    case TMK_WAL_PINNED:
        if (copied != guard->pinned_at && waited_ns >= RETRY_NS) {
            enter(guard, TMK_WAL_DRAINING, now_ns);
        }
        break;
    }
}

/* On a busy machine a killed worker takes a while to let go, in which commits would fill the WAL.
 */
static bool outwait_queries(const tmk_wal_guard *guard, int64_t bytes)
{
    return guard->state == TMK_WAL_DRAINED && is_nearly_full(guard, bytes) &&
           tmk_queries_await_end(guard->queries, EXIT_NS);
}

void tmk_wal_guard_step(tmk_wal_guard *guard, tmk_store *store, int64_t now_ns)
{
    int64_t bytes = tmk_wal_bytes(store);
    int64_t copied = 0;
    if (bytes > guard->room_bytes - 2 * margin_bytes(guard) && !tmk_wal_try_empty(store, &copied)) {
        press(guard, bytes, copied, now_ns);
        if (!outwait_queries(guard, bytes) || !tmk_wal_try_empty(store, &copied)) {
            return;
        }
    }
    if (guard->state != TMK_WAL_FREE) {
        enter(guard, TMK_WAL_FREE, now_ns);
    }
}
