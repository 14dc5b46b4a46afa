#include "collector/worker.h"

#include "base/log.h"
#include "base/memtrack.h"
#include "base/protobuf.h"
#include "base/values.h"
#include "collector/relay.h"
#include "collector/stats.h"
#include "collector/worker_channel.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_PATIENCE_MS = 2000
};

struct tmk_worker {
    pid_t pid; /* Not reaped before tmk_worker_free, so it is always ours to kill. */
    int channel;
    tmk_worker_limits limits;
    atomic_bool killed;
};

/* Gives 0 or an errno. /proc/self/exe is this very binary, even after an upgrade replaced it. */
static int spawn(pid_t *pid, int channel, const char *store_path, const tmk_worker_limits *limits)
{
    g_autofree char *memory = g_strdup_printf("%" PRId64, limits->memory_bytes);
    g_autofree char *disk = g_strdup_printf("%" PRId64, limits->disk_bytes);
    char *arguments[] = {
        "telemark-collector", TMK_WORKER_FLAG, (char *)store_path, memory, disk, NULL};
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, channel, STDIN_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int number = posix_spawn(pid, "/proc/self/exe", &files, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return number;
}

static tmk_worker *fail_to_start(int number, GError **error)
{
    g_set_error(error, TMK_ERROR, TMK_UNAVAILABLE, "the collector cannot start a query worker: %s",
                g_strerror(number));
    return NULL;
}

tmk_worker *tmk_worker_start(const char *store_path, const tmk_worker_limits *limits,
                             GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return fail_to_start(errno, error);
    }
    pid_t pid = 0;
    int number = spawn(&pid, ends[1], store_path, limits);
    close(ends[1]);
    if (number != 0) {
        close(ends[0]);
        return fail_to_start(number, error);
    }
    tmk_log_debug("started query worker %d", pid);
    tmk_worker_stats_watch(pid);
    tmk_worker *worker = g_new(tmk_worker, 1);
    *worker = (tmk_worker){.pid = pid, .channel = ends[0], .limits = *limits};
    return worker;
}

void tmk_worker_kill(tmk_worker *worker)
{
    worker->killed = true;
    kill(worker->pid, SIGKILL);
}

static bool fail_for_death(tmk_worker *worker, GError **error)
{
    if (worker->killed) {
        return tmk_fail(error, TMK_CANCELLED, "the query was cancelled");
    }
    tmk_worker_kill(worker); /* This cannot change the status of one that is exiting already. */
    siginfo_t end = {0};
    (void)TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)worker->pid, &end, WEXITED | WNOWAIT));
    bool exited = end.si_code == CLD_EXITED;
    if (exited && end.si_status == TMK_WORKER_OUT_OF_MEMORY) {
        g_autofree char *limit = tmk_print_size(worker->limits.memory_bytes);
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "the query needed more than %s of memory; narrow it, or raise the "
                        "collector's --query-memory",
                        limit);
    }
    if (exited && end.si_status == TMK_WORKER_OUT_OF_DISK) {
        g_autofree char *limit = tmk_print_size(worker->limits.disk_bytes);
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "the query needed more than %s of temporary files; sort or group fewer "
                        "rows, or raise the collector's --query-disk",
                        limit);
    }
    g_autofree char *signal_name = tmk_print_signal(end.si_status);
    g_autofree char *how = exited ? g_strdup_printf("exited with status %d", end.si_status)
                                  : g_strdup_printf("was ended by signal %s", signal_name);
    tmk_log_error("query worker %d %s", worker->pid, how);
    return tmk_fail(error, TMK_INTERNAL,
                    "the query's worker process %s; the collector and its store are unharmed", how);
}

static bool take_end(tmk_code code, GBytes *message, GError **error)
{
    if (code == TMK_OK) {
        return true;
    }
    g_autofree char *text =
        g_utf8_make_valid(g_bytes_get_data(message, NULL), (gssize)g_bytes_get_size(message));
    return tmk_fail(error, code, "%s", text);
}

bool tmk_worker_run(tmk_worker *worker, uint16_t method, const ProtobufCMessage *request,
                    tmk_rpc_call *call, GError **error)
{
    int64_t began_ns = tmk_clock_boot_ns();
    g_autoptr(GBytes) packed = tmk_message_pack(request);
    tmk_worker_header header = {
        .kind = TMK_WORKER_JOB, .method = method, .size = g_bytes_get_size(packed)};
    if (!tmk_worker_send(worker->channel, header, g_bytes_get_data(packed, NULL))) {
        return fail_for_death(worker, error);
    }
    for (;;) {
        g_autoptr(GBytes) payload = tmk_worker_receive(worker->channel, &header);
        if (payload == NULL) {
            return fail_for_death(worker, error);
        }
        if (header.kind == TMK_WORKER_END) {
            if (tmk_clock_boot_ns() - began_ns > TMK_WORKER_BRIEF_NS) {
                tmk_worker_stats_note(worker->pid);
            }
            return take_end(header.code, payload, error);
        }
        static const tmk_memory_owner owner = {.name = "query results"};
        payload = tmk_memtrack_bytes(&owner, payload);
        if (!tmk_relay_send(call, payload, worker->limits.stall_ns, error)) {
            tmk_worker_kill(worker);
            return false;
        }
    }
}

/* Between queries a worker says nothing, so anything to read is its end. */
static bool hangs_up_within(const tmk_worker *worker, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = worker->channel, .events = POLLIN}, 1, timeout_ms) > 0;
}

bool tmk_worker_is_ready(tmk_worker *worker)
{
    return !worker->killed && !hangs_up_within(worker, 0);
}

void tmk_worker_free(tmk_worker *worker)
{
    shutdown(worker->channel, SHUT_WR);
    hangs_up_within(worker, EXIT_PATIENCE_MS);
    tmk_worker_kill(worker);
    tmk_worker_stats_forget(worker->pid);
    (void)TEMP_FAILURE_RETRY(waitpid(worker->pid, NULL, 0));
    close(worker->channel);
    g_free(worker);
}

bool tmk_worker_has_limits(const tmk_worker *worker, const tmk_worker_limits *limits)
{
    return memcmp(&worker->limits, limits, sizeof *limits) == 0;
}
