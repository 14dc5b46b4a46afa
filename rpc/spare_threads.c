#include "rpc/spare_threads.h"

#include "base/clock.h"
#include "rpc/socket.h"
#include "rpc/timer.h"

#define LOOK_EVERY_NS (250 * TMK_MS)
#define LONGEST_QUEUE_NS (20 * TMK_MS)
#define RELEASE_NS (10 * TMK_SECOND)

enum {
    MOST_THREADS = 64
};

static struct {
    GMutex lock;
    GCond released;
    unsigned round;      /* It counts releases. */
    unsigned held;       /* In this round. The next task is tasks[held]. */
    bool has_found_last; /* No other thread took that task, so one must stay at work. */
    int64_t offered_ns;  /* When it was queued, or 0 once it has run. */
    int64_t waited_ns;
    int64_t next_round_ns;
    GCond taken;
    nng_aio *tasks[MOST_THREADS];
} spares;

static void on_task(void *data);

static void offer_task_locked(void)
{
    nng_aio **task = &spares.tasks[spares.held];
    if (*task == NULL) {
        tmk_rpc_require(nng_aio_alloc(task, on_task, NULL));
    }
    spares.offered_ns = tmk_clock_boot_ns();
    if (nng_aio_begin(*task)) {
        nng_aio_finish(*task, 0);
    }
}

/* A thread stays only once it has seen another take the next task. */
static void on_task(void *data G_GNUC_UNUSED)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spares.lock);
    int64_t now_ns = tmk_clock_boot_ns();
    spares.waited_ns = now_ns - spares.offered_ns;
    spares.offered_ns = 0;
    if (spares.has_found_last || spares.held + 1 == MOST_THREADS) {
        return;
    }
    g_cond_broadcast(&spares.taken);
    unsigned round = spares.round;
    unsigned held = ++spares.held;
    offer_task_locked();
    while (spares.held == held &&
           tmk_rpc_wait_until(&spares.taken, &spares.lock, now_ns + LONGEST_QUEUE_NS / 4)) {
    }
    if (spares.held == held) {
        spares.has_found_last = true;
        return;
    }
    while (spares.round == round) {
        g_cond_wait(&spares.released, &spares.lock);
    }
}

/* The next task goes on being offered, to measure how long the queue is. */
static void look(void *timer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spares.lock);
    int64_t now_ns = tmk_clock_boot_ns();
    if (spares.offered_ns != 0 || spares.waited_ns > LONGEST_QUEUE_NS) {
        spares.round++;
        spares.has_found_last = true;
        spares.next_round_ns = now_ns + RELEASE_NS;
        g_cond_broadcast(&spares.released);
    } else if (now_ns >= spares.next_round_ns) {
        spares.held = 0;
        spares.has_found_last = false;
        spares.next_round_ns = INT64_MAX;
    }
    if (spares.offered_ns == 0) {
        offer_task_locked();
    }
    tmk_rpc_timer_start(timer, now_ns + LOOK_EVERY_NS);
}

void tmk_rpc_hold_spare_threads(void)
{
    static tmk_rpc_timer *timer;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spares.lock);
    if (timer == NULL) {
        timer = g_atomic_rc_box_new(tmk_rpc_timer);
        *timer = (tmk_rpc_timer){.owner = timer, .fire = look, .unref = g_atomic_rc_box_release};
        tmk_rpc_timer_start(timer, 0);
    }
}
