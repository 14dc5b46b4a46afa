/* Starting, stopping and forking. */
#include "sdk/recording.h"

#include "sdk/connection.h"
#include "sdk/handshake.h"
#include "sdk/sized.h"
#include "sdk/thread.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>

enum {
    DEFAULT_KB = 4096,
    MAX_KB = SDK_MAX_CHUNKS * (SDK_CHUNK_BYTES / 1024),
    ALL_BACKENDS = TMK_BACKEND_IN_PROCESS | TMK_BACKEND_SYSTEM
};

typedef struct {
    uint32_t backends, chunk_count;
    uint64_t clock_scale;
    char socket_path[TMK_SOCKET_PATH_BYTES];
    char process_name[SDK_NAME_BYTES];
} settings;

sdk_recording *tmk_sdk_recording;

static uint32_t acquirers; /* Threads between reading that pointer and taking their reference. */
static bool starts_on_use; /* In a child: most go on to exec, and never need a buffer. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Under the lock. */
static settings chosen;
static uint32_t last_epoch;
static bool has_hooks;

/* The program's allocator may record, and libc may call it while this thread has the lock. */
static SDK_THREAD_LOCAL bool has_lock;
static SDK_THREAD_LOCAL int cancel_state;

static void take_lock(void)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&lock);
    has_lock = true;
}

static void drop_lock(void)
{
    has_lock = false;
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel_state, NULL);
}

static void destroy(sdk_recording *recording)
{
    tmk_sdk_lanes_free(recording);
    for (uint32_t i = 0; i < recording->buffer_count; i++) {
        tmk_sdk_buffer_unmap(&recording->buffers[i]);
    }
    munmap(recording, sizeof *recording);
}

static sdk_origin make_origin(void)
{
    sdk_origin origin = {.pid = getpid(), .start_ts = sdk_read_clock(CLOCK_BOOTTIME)};
    origin.wall_offset_ns = sdk_read_clock(CLOCK_REALTIME) - origin.start_ts;
    memcpy(origin.process_name, chosen.process_name, sizeof origin.process_name);
    if (getrandom(&origin.id_base, sizeof origin.id_base, GRND_NONBLOCK) < 0) { /* Early in boot. */
        origin.id_base =
            sdk_hash((const void *)getauxval(AT_RANDOM), 16, sdk_hash(&origin, sizeof origin, 0));
    }
    origin.id_base %= INT64_MAX - (UINT64_C(1) << 48); /* So that no id wraps. */
    return origin;
}

static int add_buffer(sdk_recording *recording, const sdk_origin *origin, int *descriptor)
{
    int failure = tmk_sdk_buffer_create(&recording->buffers[recording->buffer_count],
                                        chosen.chunk_count, origin, descriptor);
    recording->buffer_count += failure == 0;
    return failure;
}

static int open_backends(sdk_recording *recording, const sdk_origin *origin)
{
    int descriptor = -1;
    int failure = 0;
    if ((chosen.backends & TMK_BACKEND_SYSTEM) != 0) {
        failure = add_buffer(recording, origin, &descriptor);
    }
    if (failure == 0 && (chosen.backends & TMK_BACKEND_IN_PROCESS) != 0) {
        failure = add_buffer(recording, origin, NULL);
    }
    if (descriptor < 0) {
        return failure;
    }
    if (failure != 0) {
        close(descriptor);
        return failure;
    }
    return tmk_sdk_connection_start(chosen.socket_path, descriptor);
}

static int start(void)
{
    sdk_recording *recording =
        mmap(NULL, sizeof *recording, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (recording == MAP_FAILED) {
        return -errno;
    }
    sdk_origin origin = make_origin();
    recording->epoch = ++last_epoch;
    recording->backends = chosen.backends;
    recording->clock_scale = chosen.clock_scale;
    recording->id_base = origin.id_base;
    recording->pid = origin.pid;
    recording->references = 1;
    int failure = open_backends(recording, &origin);
    if (failure != 0) {
        destroy(recording);
        return failure;
    }
    SDK_STORE(tmk_sdk_recording, recording);
    return 0;
}

static void start_if_forked(void)
{
    if (SDK_LOAD(starts_on_use)) {
        if (start() != 0) {
            tmk_sdk_categories_apply(NULL);
        }
        SDK_STORE(starts_on_use, false);
    }
}

static void stop(void)
{
    SDK_STORE(starts_on_use, false);
    tmk_sdk_categories_apply(NULL);
    sdk_recording *recording = __atomic_exchange_n(&tmk_sdk_recording, NULL, __ATOMIC_SEQ_CST);
    if (recording == NULL) {
        return;
    }
    while (__atomic_load_n(&acquirers, __ATOMIC_SEQ_CST) != 0) {
        sched_yield();
    }
    tmk_sdk_connection_stop();
    tmk_sdk_thread_leave();
    tmk_sdk_recording_release(recording);
}

sdk_recording *tmk_sdk_recording_acquire(void)
{
    if (SDK_LOAD(starts_on_use) && !has_lock) {
        take_lock();
        start_if_forked();
        drop_lock();
    }
    if (SDK_LOAD(tmk_sdk_recording) == NULL) {
        return NULL;
    }
    SDK_ADD(acquirers, 1);
    sdk_recording *recording = __atomic_load_n(&tmk_sdk_recording, __ATOMIC_SEQ_CST);
    if (recording != NULL) {
        SDK_ADD(recording->references, 1);
    }
    SDK_ADD(acquirers, -1);
    return recording;
}

void tmk_sdk_recording_release(sdk_recording *recording)
{
    if (recording != NULL && SDK_ADD(recording->references, -1) == 0) {
        destroy(recording);
    }
}

const sdk_buffer *tmk_sdk_recording_buffer(const sdk_recording *recording, uint32_t backend)
{
    if (recording == NULL || (recording->backends & backend) == 0) {
        return NULL;
    }
    return &recording->buffers[backend == TMK_BACKEND_SYSTEM ? 0 : recording->buffer_count - 1];
}

int tmk_sdk_with_own_buffer(int (*use)(const sdk_buffer *buffer, void *data), void *data)
{
    take_lock();
    start_if_forked();
    const sdk_buffer *buffer = tmk_sdk_recording_buffer(tmk_sdk_recording, TMK_BACKEND_IN_PROCESS);
    int result = buffer != NULL ? use(buffer, data) : -ENODATA;
    drop_lock();
    return result;
}

static void before_fork(void)
{
    take_lock();
    tmk_sdk_connection_before_fork();
}

static void after_fork_in_parent(void)
{
    tmk_sdk_connection_after_fork(false);
    drop_lock();
}

static void after_fork_in_child(void)
{
    tmk_sdk_connection_after_fork(true);
    tmk_sdk_thread_forget();
    acquirers = 0;
    if (tmk_sdk_recording != NULL) {
        destroy(tmk_sdk_recording);
        tmk_sdk_recording = NULL;
        starts_on_use = true;
    }
    drop_lock();
}

static int install_hooks(void)
{
    if (has_hooks) {
        return 0;
    }
    int failure = tmk_sdk_threads_watch();
    if (failure == 0) {
        failure = -pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
        if (failure != 0) {
            tmk_sdk_threads_unwatch();
        }
    }
    has_hooks = failure == 0;
    return failure;
}

/* At exit, or when a plug-in that holds the static library is unloaded: then no thread may be left
 * with a reason to run this code. A child of a bare clone has no thread of ours to stop. */
__attribute__((destructor(101))) static void unload(void)
{
    if (has_lock) {
        return;
    }
    take_lock();
    if (has_hooks && (tmk_sdk_recording == NULL || tmk_sdk_recording->pid == getpid())) {
        stop();
        tmk_sdk_threads_unwatch();
    }
    drop_lock();
}

static const char *first_given(const char *first, const char *second)
{
    return first != NULL && first[0] != '\0' ? first : sdk_or_empty(second);
}

static int start_with(const tmk_init_args *args)
{
    const char *path = first_given(args->socket_path, secure_getenv("TELEMARK_SOCKET"));
    const char *rules = first_given(secure_getenv("TELEMARK_CATEGORIES"), args->categories);
    if ((args->backends & TMK_BACKEND_SYSTEM) != 0 && strlen(path) >= TMK_SOCKET_PATH_BYTES) {
        return -ENAMETOOLONG;
    }
    if (strlen(rules) >= SDK_RULES_BYTES) {
        return -E2BIG;
    }
    uint32_t kb = args->shmem_size_hint_kb;
    kb = kb > 0 && kb <= MAX_KB && kb % 4 == 0 ? kb : DEFAULT_KB;
    chosen = (settings){.backends = args->backends,
                        .chunk_count = kb / (SDK_CHUNK_BYTES / 1024),
                        .clock_scale = tmk_sdk_clock_calibrate()};
    sdk_copy_text(chosen.socket_path, path, sizeof chosen.socket_path);
    sdk_copy_text(chosen.process_name,
                  first_given(args->process_name, program_invocation_short_name),
                  sizeof chosen.process_name);
    int failure = install_hooks();
    failure = failure != 0 ? failure : start();
    if (failure == 0) {
        tmk_sdk_categories_apply(rules);
    }
    return failure;
}

int tmk_init(const tmk_init_args *args)
{
    static const tmk_init_args defaults = TMK_INIT_DEFAULTS;
    args = args != NULL ? args : &defaults;
    tmk_init_args known;
    sdk_copy_sized(&known, sizeof known, args, args->size);
    if (args->size < SDK_FIRST_INIT_ARGS_BYTES || known.backends == 0 ||
        known.backends > ALL_BACKENDS || known.reserved != 0) {
        return -EINVAL;
    }
    take_lock();
    bool started = tmk_sdk_recording != NULL || SDK_LOAD(starts_on_use);
    int failure = started ? -EALREADY : start_with(&known);
    drop_lock();
    return failure;
}

void tmk_shutdown(void)
{
    take_lock();
    stop();
    drop_lock();
}

int tmk_set_categories(const char *rules)
{
    rules = sdk_or_empty(rules);
    if (strlen(rules) >= SDK_RULES_BYTES) {
        return -E2BIG;
    }
    take_lock();
    if (tmk_sdk_recording != NULL || SDK_LOAD(starts_on_use)) {
        tmk_sdk_categories_apply(rules);
    }
    drop_lock();
    return 0;
}
