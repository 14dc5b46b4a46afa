/* It works in rounds. A round reads the buffers that are due into one parcel, notes the parcel's
 * name in each of them, waits until the parcel is in the spool, and only then releases their room.
 * So a slow disk leaves data in the buffers, and a crash neither loses nor repeats any. */
#include "agent/apps/drainer.h"

#include "agent/apps/roster.h"
#include "base/clock.h"
#include "base/supervisor.h"

#include <sys/eventfd.h>
#include <unistd.h>

enum {
    SHARE_BYTES = 1 << 20,          /* Of one buffer in one round. */
    CROWDED_SHARE_BYTES = 64 << 10, /* Likewise, and then there is one round a nudge. */
    PARTS_PER_ROUND = 8,            /* A round takes no more programs once it has these. */
    MIN_PERIOD_MS = 1,
    MAX_PERIOD_MS = 20
};

/* Programs that talk without end get no more turns than this allows. */
#define MIN_TURN_NS (500 * TMK_US)

typedef struct {
    uint64_t ticket;
    bool thorough, last;
} request;

struct tmk_drainer {
    GThread *thread;
    int doorbell;

    GMutex lock;
    GCond flushed;
    request asked;
    uint64_t done_ticket;
    char *new_rules; /* Until the thread takes them. */

    /* The thread's own. */
    tmk_app_outlet outlet;
    tmk_roster *roster;
    GPtrArray *drained; /* The tmk_app of this round. */
    request serving;    /* Its ticket is 0 if there is none. */
    int period_ms;
};

static void drain_those_due(tmk_drainer *drainer, bool sparingly)
{
    GQueue *apps = tmk_roster_apps(drainer->roster);
    for (guint left = apps->length; left > 0; left--) {
        if (!sparingly && drainer->outlet.parcel->parts->len >= PARTS_PER_ROUND) {
            break;
        }
        /* The next round starts where this one stops. */
        GList *link = g_queue_pop_head_link(apps);
        g_queue_push_tail_link(apps, link);
        int64_t now_ns = tmk_clock_boot_ns();
        if (tmk_app_poll(link->data, now_ns)) {
            tmk_app_drain(link->data, sparingly ? CROWDED_SHARE_BYTES : SHARE_BYTES, sparingly,
                          now_ns);
            g_ptr_array_add(drainer->drained, link->data);
        }
    }
}

/* False if the run has ended, so that the data must stay in the buffers. */
static bool make_safe(tmk_drainer *drainer)
{
    const tmk_app_outlet *outlet = &drainer->outlet;
    tmk_parcel_name name = tmk_batcher_next_parcel(outlet->batcher);
    for (guint i = 0; i < drainer->drained->len; i++) {
        tmk_app_prepare(drainer->drained->pdata[i], name);
    }
    bool safe = tmk_batcher_spool_parcel(outlet->batcher, outlet->parcel, tmk_clock_boot_ns());
    tmk_parcel_clear(outlet->parcel);
    return safe;
}

/* Gives whether it found anything. */
static bool run_round(tmk_drainer *drainer, bool sparingly)
{
    const tmk_app_outlet *outlet = &drainer->outlet;
    drain_those_due(drainer, sparingly);
    if (drainer->drained->len == 0) {
        return false;
    }
    tmk_parcel_add_timeline(outlet->parcel, outlet->block);
    tmk_timeline_clear(outlet->block);
    bool found = tmk_parcel_close(outlet->parcel);
    if (found && !make_safe(drainer)) {
        g_thread_exit(NULL);
    }
    for (guint i = 0; i < drainer->drained->len; i++) {
        tmk_app_release(drainer->drained->pdata[i]);
    }
    g_ptr_array_set_size(drainer->drained, 0);
    tmk_roster_sweep(drainer->roster);
    return found;
}

static void take_request(tmk_drainer *drainer)
{
    g_mutex_lock(&drainer->lock);
    if (drainer->asked.ticket != drainer->done_ticket) {
        drainer->serving = drainer->asked;
        drainer->asked.thorough = false;
    }
    g_mutex_unlock(&drainer->lock);
    if (drainer->serving.ticket == 0) {
        return;
    }
    if (drainer->serving.last) {
        tmk_roster_stop_listening(drainer->roster);
    }
    tmk_roster_catch_up(drainer->roster);
    tmk_roster_tend(drainer->roster, tmk_clock_boot_ns());
    for (GList *link = tmk_roster_apps(drainer->roster)->head; link != NULL; link = link->next) {
        tmk_app_ask_for_all(link->data);
    }
}

static void take_rules(tmk_drainer *drainer)
{
    g_mutex_lock(&drainer->lock);
    g_autofree char *rules = g_steal_pointer(&drainer->new_rules);
    g_mutex_unlock(&drainer->lock);
    if (rules != NULL) {
        tmk_roster_set_categories(drainer->roster, rules);
    }
}

static bool any_owes(const tmk_drainer *drainer)
{
    for (GList *link = tmk_roster_apps(drainer->roster)->head; link != NULL; link = link->next) {
        if (tmk_app_owes(link->data)) {
            return true;
        }
    }
    return false;
}

/* False if it was the last. */
static bool answer_request(tmk_drainer *drainer)
{
    request served = drainer->serving;
    drainer->serving = (request){0};
    drainer->outlet.parcel->since_ns = tmk_clock_boot_ns();
    g_mutex_lock(&drainer->lock);
    drainer->done_ticket = served.ticket;
    if (drainer->asked.ticket != served.ticket) {
        eventfd_write(drainer->doorbell, 1);
    }
    g_cond_broadcast(&drainer->flushed);
    g_mutex_unlock(&drainer->lock);
    return !served.last;
}

/* False when it is time to stop. */
static bool take_turn(tmk_drainer *drainer)
{
    take_rules(drainer);
    if (drainer->serving.ticket == 0) {
        take_request(drainer);
    }
    bool flushing = drainer->serving.ticket != 0;
    bool sparingly = !drainer->serving.thorough && tmk_batcher_is_crowded(drainer->outlet.batcher);
    bool found = (flushing || !sparingly) && run_round(drainer, sparingly);
    drainer->period_ms = found ? MIN_PERIOD_MS : MIN(2 * drainer->period_ms, MAX_PERIOD_MS);
    return !flushing || (!sparingly && any_owes(drainer)) || answer_request(drainer);
}

static void *run(void *data)
{
    tmk_drainer *drainer = data;
    for (int64_t began_ns = tmk_clock_boot_ns(); take_turn(drainer);
         began_ns = tmk_clock_boot_ns()) {
        int64_t took_ns = tmk_clock_boot_ns() - began_ns;
        tmk_supervisor_pulse("apps");
        int timeout_ms = drainer->period_ms;
        if (g_queue_is_empty(tmk_roster_apps(drainer->roster))) {
            timeout_ms = TMK_PULSE_NS / TMK_MS;
        } else if (drainer->serving.ticket != 0 || took_ns >= timeout_ms * TMK_MS) {
            timeout_ms = 0;
        }
        tmk_roster_wait(drainer->roster, timeout_ms);
        int64_t early_ns = began_ns + MIN_TURN_NS - tmk_clock_boot_ns();
        if (early_ns > 0) {
            g_usleep((gulong)(early_ns / TMK_US));
        }
    }
    return NULL;
}

tmk_drainer *tmk_drainer_start(const char *socket_path, size_t max_series, tmk_batcher *batcher,
                               tmk_triggers *triggers, GError **error)
{
    tmk_drainer *drainer = g_new(tmk_drainer, 1);
    *drainer = (tmk_drainer){
        .doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .outlet = {.batcher = batcher,
                   .triggers = triggers,
                   .block = tmk_timeline_new(),
                   .parcel = tmk_parcel_new(TMK_SDK_SOURCE),
                   .max_series = max_series},
        .drained = g_ptr_array_new(),
        .period_ms = MAX_PERIOD_MS,
    };
    g_mutex_init(&drainer->lock);
    g_cond_init(&drainer->flushed);
    drainer->outlet.parcel->since_ns = tmk_clock_boot_ns();
    drainer->roster = tmk_roster_new(socket_path, &drainer->outlet, drainer->doorbell, error);
    if (drainer->roster == NULL) {
        tmk_drainer_free(drainer);
        return NULL;
    }
    tmk_roster_tend(drainer->roster, tmk_clock_boot_ns());
    drainer->thread = g_thread_new("apps", run, drainer);
    return drainer;
}

static bool ask(tmk_drainer *drainer, bool thorough, bool last, int64_t timeout_ns)
{
    int64_t deadline_us = g_get_monotonic_time() + timeout_ns / TMK_US;
    g_mutex_lock(&drainer->lock);
    uint64_t ticket = drainer->asked.ticket + !drainer->asked.last;
    drainer->asked = (request){.ticket = ticket,
                               .thorough = drainer->asked.thorough || thorough,
                               .last = drainer->asked.last || last};
    eventfd_write(drainer->doorbell, 1);
    while (drainer->done_ticket < ticket &&
           g_cond_wait_until(&drainer->flushed, &drainer->lock, deadline_us)) {
    }
    bool done = drainer->done_ticket >= ticket;
    g_mutex_unlock(&drainer->lock);
    return done;
}

void tmk_drainer_set_categories(tmk_drainer *drainer, const char *rules)
{
    g_mutex_lock(&drainer->lock);
    g_free(drainer->new_rules);
    drainer->new_rules = g_strdup(rules);
    g_mutex_unlock(&drainer->lock);
    eventfd_write(drainer->doorbell, 1);
}

void tmk_drainer_nudge(tmk_drainer *drainer)
{
    ask(drainer, false, false, 0);
}

bool tmk_drainer_flush(tmk_drainer *drainer, int64_t timeout_ns, GError **error)
{
    return ask(drainer, true, false, timeout_ns) ||
           tmk_fail(error, TMK_DEADLINE_EXCEEDED,
                    "some of what programs recorded is still in their buffers; it will follow");
}

bool tmk_drainer_stop(tmk_drainer *drainer, int64_t timeout_ns)
{
    return ask(drainer, true, true, timeout_ns);
}

void tmk_drainer_free(tmk_drainer *drainer)
{
    if (drainer->thread != NULL) {
        g_thread_join(drainer->thread);
    }
    g_clear_pointer(&drainer->roster, tmk_roster_free);
    g_ptr_array_unref(drainer->drained);
    tmk_parcel_free(drainer->outlet.parcel);
    tmk_timeline_free(drainer->outlet.block);
    if (drainer->doorbell >= 0) {
        close(drainer->doorbell);
    }
    g_cond_clear(&drainer->flushed);
    g_mutex_clear(&drainer->lock);
    g_free(drainer->new_rules);
    g_free(drainer);
}
