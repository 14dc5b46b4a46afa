#include "collector/maintenance.h"

#include "base/log.h"
#include "base/values.h"
#include "storage/backup.h"
#include "storage/check.h"

#include <sys/stat.h>

#define STOPPING "the collector is stopping"

enum {
    WAL_WATCH_MS = 100
};

typedef struct job {
    tmk_maintenance *owner;
    const char *name;
    bool (*work)(struct job *task, GError **error);
    /* Under the owner's lock. */
    GThread *thread;    /* The latest, until it is joined. */
    tmk_rpc_call *call; /* NULL while none runs. */
    int64_t wal_limit_bytes;
} job;

struct tmk_maintenance {
    tmk_writer *writer;
    char *store_path, *wal_path;
    int64_t wal_room_bytes;
    GMutex lock;
    job check, backup;
    GSource *watch; /* While a job runs. */
    bool stopping;
};

typedef struct {
    tmk_rpc_call *call;
    tmk_writer *writer;
    Telemark__V1__CheckStoreResponse totals;
} check_relay;

static bool relay_fault(const Telemark__V1__CheckStoreResponse *part, void *data, GError **error)
{
    check_relay *relay = data;
    relay->totals = *part;
    relay->totals.fault = NULL;
    if (part->fault != NULL && g_str_has_suffix(part->fault->piece, " chunk")) {
        bool timeline = g_str_has_prefix(part->fault->piece, "timeline");
        tmk_writer_suspect(
            relay->writer,
            (tmk_chunk_id){timeline ? TMK_TIMELINE_CHUNK : TMK_FRAME_CHUNK, part->fault->id});
    }
    return part->fault != NULL ? tmk_rpc_call_send(relay->call, &part->base, error)
                               : tmk_rpc_call_check(relay->call, error);
}

static bool check(job *task, GError **error)
{
    check_relay relay = {.call = task->call,
                         .writer = task->owner->writer,
                         .totals = TELEMARK__V1__CHECK_STORE_RESPONSE__INIT};
    return tmk_check_store(task->owner->store_path, true, relay_fault, &relay, error) &&
           tmk_rpc_call_send(task->call, &relay.totals.base, error);
}

static bool relay_bytes(const Telemark__V1__BackupResponse *part, void *call, GError **error)
{
    return tmk_rpc_call_send(call, &part->base, error);
}

static bool back_up(job *task, GError **error)
{
    return tmk_backup_store(task->owner->store_path, relay_bytes, task->call, error);
}

static void *run(void *data)
{
    job *task = data;
    g_autoptr(GError) error = NULL;
    bool done = task->work(task, &error);
    g_mutex_lock(&task->owner->lock);
    tmk_rpc_call *call = g_steal_pointer(&task->call);
    g_mutex_unlock(&task->owner->lock);
    tmk_log(done ? TMK_LOG_INFO : TMK_LOG_WARN, "%s for %s: %s", task->name,
            tmk_rpc_call_peer(call), done ? "done" : error->message);
    tmk_rpc_call_finish(call, error);
    return NULL;
}

static int64_t wal_bytes(const tmk_maintenance *maintenance)
{
    struct stat wal;
    return stat(maintenance->wal_path, &wal) == 0 ? wal.st_size : 0;
}

static void end_if_past_limit(const job *task)
{
    if (task->call == NULL || wal_bytes(task->owner) <= task->wal_limit_bytes) {
        return;
    }
    g_autofree char *room = tmk_print_size(task->owner->wal_room_bytes);
    g_autoptr(GError) reason =
        g_error_new(TMK_ERROR, TMK_RESOURCE_EXHAUSTED,
                    "the %s was ended because the store's WAL passed its share of --max-size (%s) "
                    "meanwhile; run it on the collector's host, to a fast disk, or when less "
                    "arrives",
                    task->name, room);
    tmk_rpc_call_cancel(task->call, reason);
}

/* On a timer, because a job whose client has stopped reading cannot look for itself. */
static gboolean watch_wal(void *data)
{
    tmk_maintenance *maintenance = data;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&maintenance->lock);
    end_if_past_limit(&maintenance->check);
    end_if_past_limit(&maintenance->backup);
    if (maintenance->check.call != NULL || maintenance->backup.call != NULL) {
        return G_SOURCE_CONTINUE;
    }
    g_clear_pointer(&maintenance->watch, g_source_unref);
    return G_SOURCE_REMOVE;
}

static bool begin(job *task, tmk_rpc_call *call, GError **error)
{
    tmk_maintenance *maintenance = task->owner;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&maintenance->lock);
    if (maintenance->stopping) {
        return tmk_fail(error, TMK_UNAVAILABLE, STOPPING);
    }
    if (task->call != NULL) {
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "a %s is running already, for %s; try again when it is done", task->name,
                        tmk_rpc_call_peer(task->call));
    }
    g_clear_pointer(&task->thread, g_thread_join); /* It is past its work, and past the lock. */
    task->call = call;
    task->wal_limit_bytes = MAX(maintenance->wal_room_bytes, wal_bytes(maintenance));
    task->thread = g_thread_new(task->name, run, task);
    if (maintenance->watch == NULL) {
        maintenance->watch = g_timeout_source_new(WAL_WATCH_MS);
        g_source_set_callback(maintenance->watch, watch_wal, maintenance, NULL);
        g_source_attach(maintenance->watch, NULL);
    }
    return true;
}

static void submit(job *task, tmk_rpc_call *call)
{
    g_autoptr(GError) error = NULL;
    if (!begin(task, call, &error)) {
        tmk_rpc_call_finish(call, error);
    }
}

void tmk_maintenance_check(tmk_maintenance *maintenance, tmk_rpc_call *call)
{
    submit(&maintenance->check, call);
}

void tmk_maintenance_backup(tmk_maintenance *maintenance, tmk_rpc_call *call)
{
    submit(&maintenance->backup, call);
}

tmk_maintenance *tmk_maintenance_new(const char *store_path, int64_t wal_room_bytes,
                                     tmk_writer *writer)
{
    tmk_maintenance *maintenance = g_new0(tmk_maintenance, 1);
    maintenance->writer = writer;
    maintenance->store_path = g_strdup(store_path);
    /* SQLite puts the WAL beside the file that a link leads to. */
    g_autofree char *real_path = realpath(store_path, NULL);
    maintenance->wal_path = g_strconcat(real_path != NULL ? real_path : store_path, "-wal", NULL);
    maintenance->wal_room_bytes = wal_room_bytes;
    maintenance->check = (job){.owner = maintenance, .name = "check", .work = check};
    maintenance->backup = (job){.owner = maintenance, .name = "backup", .work = back_up};
    g_mutex_init(&maintenance->lock);
    return maintenance;
}

void tmk_maintenance_stop(tmk_maintenance *maintenance)
{
    g_autoptr(GError) reason = g_error_new_literal(TMK_ERROR, TMK_UNAVAILABLE, STOPPING);
    job *const jobs[] = {&maintenance->check, &maintenance->backup};
    for (size_t i = 0; i < G_N_ELEMENTS(jobs); i++) {
        g_mutex_lock(&maintenance->lock);
        maintenance->stopping = true;
        if (jobs[i]->call != NULL) {
            tmk_rpc_call_cancel(jobs[i]->call, reason);
        }
        g_mutex_unlock(&maintenance->lock);
        g_clear_pointer(&jobs[i]->thread, g_thread_join);
    }
}

void tmk_maintenance_free(tmk_maintenance *maintenance)
{
    if (maintenance->watch != NULL) {
        g_source_destroy(maintenance->watch);
        g_source_unref(maintenance->watch);
    }
    g_mutex_clear(&maintenance->lock);
    g_free(maintenance->store_path);
    g_free(maintenance->wal_path);
    g_free(maintenance);
}
