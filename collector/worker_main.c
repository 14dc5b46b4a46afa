#include "collector/worker_main.h"

#include "base/options.h"
#include "base/protobuf.h"
#include "collector/methods/method.h"
#include "collector/worker_channel.h"
#include "collector/worker_disk.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/ioprio.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    MEMORY_CHECK_PERIOD_US = 5000,
    KEPT_BYTES = 4 << 20,
    NICER_BY = 10,
    LOWEST_IO_LEVEL = 7,
    MAX_ERROR_BYTES = 4096
};

static int statm_file;
static int64_t limit_pages;

/* A signal handler. /proc/self/statm starts with the pages mapped, resident and backed by files. */
static void check_memory(int number G_GNUC_UNUSED)
{
    int saved_errno = errno;
    char text[128];
    ssize_t size = pread(statm_file, text, sizeof text, 0);
    int64_t pages[3] = {0};
    size_t field = 0;
    for (ssize_t i = 0; i < size && field < G_N_ELEMENTS(pages); i++) {
        if (text[i] == ' ') {
            field++;
        } else {
            pages[field] = pages[field] * 10 + (text[i] - '0');
        }
    }
    if (pages[1] - pages[2] > limit_pages) {
        _exit(TMK_WORKER_OUT_OF_MEMORY);
    }
    errno = saved_errno;
}

/* Limits the memory that is really used, whoever allocates it. A limit on address space would also
 * count a mapped store and a sanitizer's shadow. Touching memory takes CPU time, so a timer on CPU
 * time sees all growth, and never wakes an idle worker. */
static bool limit_memory(int64_t bytes)
{
    limit_pages = bytes / sysconf(_SC_PAGESIZE);
    statm_file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    struct sigaction action = {.sa_handler = check_memory, .sa_flags = SA_RESTART};
    struct timeval period = {.tv_usec = MEMORY_CHECK_PERIOD_US};
    struct itimerval timer = {.it_interval = period, .it_value = period};
    return statm_file >= 0 && sigaction(SIGPROF, &action, NULL) == 0 &&
           setitimer(ITIMER_PROF, &timer, NULL) == 0;
}

/* If the host runs out of memory first, the kernel should pick a query and not the collector. */
static void volunteer_for_oom_killer(void)
{
    g_file_set_contents_full("/proc/self/oom_score_adj", "1000", -1, G_FILE_SET_CONTENTS_NONE, 0,
                             NULL);
}

/* Not the idle classes, in which a busy host would answer no query just when it is asked why. */
static void yield_to_ingest(void)
{
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICER_BY);
    syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0,
            IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, LOWEST_IO_LEVEL));
}

/* Else a query would spend a fifth of its time in faulting in what it has just freed. */
static void keep_some_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, KEPT_BYTES / 2);
    mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
}

static bool tie_to_collector(void)
{
    struct ucred collector;
    socklen_t size = sizeof collector;
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
           getsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEERCRED, &collector, &size) == 0 &&
           collector.pid == getppid();
}

static void run(tmk_engine *engine, const tmk_method *method, GBytes *packed, GError **error)
{
    const ProtobufCMethodDescriptor *declared =
        protobuf_c_service_descriptor_get_method_by_name(method->service, method->name);
    void *request = tmk_message_unpack(declared->input, g_bytes_get_data(packed, NULL),
                                       g_bytes_get_size(packed), error);
    if (request != NULL) {
        method->query(engine, request, error);
    }
    tmk_message_free(request);
}

static bool send_end(const GError *error)
{
    const char *message = error != NULL ? error->message : "";
    tmk_worker_header header = {.kind = TMK_WORKER_END,
                                .code = (uint16_t)tmk_error_code(error),
                                .size = strnlen(message, MAX_ERROR_BYTES)};
    return tmk_worker_send(STDIN_FILENO, header, message);
}

int tmk_worker_main(const char *store_path, int64_t memory_bytes, int64_t disk_bytes)
{
    prctl(PR_SET_NAME, "telemark-query");
    signal(SIGINT, SIG_IGN); /* Ctrl-C reaches the whole group; the collector ends its workers. */
    volunteer_for_oom_killer();
    yield_to_ingest();
    keep_some_memory();
    if (!tie_to_collector() || setrlimit(RLIMIT_CORE, &(struct rlimit){0}) != 0 ||
        !limit_memory(memory_bytes) || !tmk_worker_limit_disk(disk_bytes)) {
        return TMK_EXIT_FAILURE;
    }
    g_autoptr(tmk_engine) engine = NULL;
    for (;;) {
        tmk_worker_header header;
        g_autoptr(GBytes) request = tmk_worker_receive(STDIN_FILENO, &header);
        if (request == NULL) {
            return TMK_EXIT_OK;
        }
        int64_t began_ns = tmk_clock_boot_ns();
        g_autoptr(GError) error = NULL;
        if (engine == NULL) {
            engine = tmk_engine_open(store_path, &error);
        }
        if (engine != NULL) {
            run(engine, tmk_methods[header.method], request, &error);
        }
        if (!send_end(error)) {
            return TMK_EXIT_OK;
        }
        if (tmk_clock_boot_ns() - began_ns > TMK_WORKER_BRIEF_NS) {
            malloc_trim(0);
        }
    }
}
