#include "agent/sources/prober.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The caller and the thread each hold a reference. */
struct tmk_prober {
    GMutex lock;
    GCond changed;
    bool busy; /* While it is set, the thread alone uses the path and the result. */
    bool abandoned;
    GString *path;
    bool mounted_only;
    int failure;
    struct statvfs answer;
};

static void clear_prober(void *data)
{
    tmk_prober *prober = data;
    g_mutex_clear(&prober->lock);
    g_cond_clear(&prober->changed);
    g_string_free(prober->path, TRUE);
}

static bool await_work(tmk_prober *prober)
{
    g_mutex_lock(&prober->lock);
    while (!prober->busy && !prober->abandoned) {
        g_cond_wait(&prober->changed, &prober->lock);
    }
    bool wanted = !prober->abandoned;
    g_mutex_unlock(&prober->lock);
    return wanted;
}

static void set_and_signal(tmk_prober *prober, bool *flag, bool value)
{
    g_mutex_lock(&prober->lock);
    *flag = value;
    g_mutex_unlock(&prober->lock);
    g_cond_broadcast(&prober->changed);
}

static bool is_plain_folder(const char *path)
{
    struct statx about;
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &about) == 0 &&
           (about.stx_attributes_mask & ~about.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

static int probe(tmk_prober *prober)
{
    if (prober->mounted_only && is_plain_folder(prober->path->str)) {
        return ENOMEDIUM;
    }
    return TEMP_FAILURE_RETRY(statvfs(prober->path->str, &prober->answer)) == 0 ? 0 : errno;
}

static void *serve(void *data)
{
    tmk_prober *prober = data;
    /* A thread that cannot be killed outlives the agent. It must not keep the agent's locks and
     * sockets from the next one. Before Linux 5.9 this fails, and it does keep them. */
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE);
    while (await_work(prober)) {
        prober->failure = probe(prober);
        set_and_signal(prober, &prober->busy, false);
    }
    g_atomic_rc_box_release_full(prober, clear_prober);
    return NULL;
}

tmk_prober *tmk_prober_new(GError **error)
{
    tmk_prober *prober = g_atomic_rc_box_new0(tmk_prober);
    g_mutex_init(&prober->lock);
    g_cond_init(&prober->changed);
    prober->path = g_string_new(NULL);
    GThread *thread =
        g_thread_try_new("tmk-statvfs", serve, g_atomic_rc_box_acquire(prober), error);
    if (thread == NULL) {
        g_atomic_rc_box_release(prober);
        g_atomic_rc_box_release_full(prober, clear_prober);
        return NULL;
    }
    g_thread_unref(thread);
    return prober;
}

void tmk_prober_free(tmk_prober *prober)
{
    set_and_signal(prober, &prober->abandoned, true);
    g_atomic_rc_box_release_full(prober, clear_prober);
}

void tmk_prober_start(tmk_prober *prober, const char *path, bool mounted_only)
{
    g_string_assign(prober->path, path);
    prober->mounted_only = mounted_only;
    set_and_signal(prober, &prober->busy, true);
}

bool tmk_prober_wait(tmk_prober *prober, int64_t timeout_ns)
{
    int64_t deadline_us = g_get_monotonic_time() + timeout_ns / TMK_US;
    g_mutex_lock(&prober->lock);
    bool in_time = true;
    while (prober->busy && in_time) {
        in_time = g_cond_wait_until(&prober->changed, &prober->lock, deadline_us);
    }
    bool returned = !prober->busy;
    g_mutex_unlock(&prober->lock);
    return returned;
}

int tmk_prober_result(const tmk_prober *prober, struct statvfs *answer)
{
    *answer = prober->answer;
    return prober->failure;
}
