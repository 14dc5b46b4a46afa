#include "sdk/thread.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define REPEAT_NAME_NS (3600 * INT64_C(1000000000))

SDK_THREAD_LOCAL sdk_thread *tmk_sdk_self;

static pthread_key_t exit_key;

static sdk_thread *open_lane(sdk_recording *recording, uint32_t lane)
{
    for (uint32_t i = 0; i < recording->buffer_count; i++) {
        if (!tmk_sdk_buffer_open_lane(&recording->buffers[i], lane)) {
            return NULL;
        }
    }
    sdk_thread *thread =
        mmap(NULL, sizeof *thread, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (thread == MAP_FAILED) {
        return NULL;
    }
    thread->recording = recording;
    thread->id_base = recording->id_base;
    thread->epoch = recording->epoch;
    thread->lane = lane;
    thread->free_cells = UINT32_MAX;
    thread->clock.scale = recording->clock_scale;
    thread->outlet_count = recording->buffer_count;
    for (uint32_t i = 0; i < recording->buffer_count; i++) {
        thread->outlets[i] = (sdk_outlet){.buffer = recording->buffers[i], .lane = lane};
    }
    recording->lanes[lane] = thread;
    return thread;
}

static sdk_thread *take_lane(sdk_recording *recording)
{
    for (uint32_t lane = 0; lane < recording->buffers[0].lane_count; lane++) {
        bool taken = SDK_LOAD(recording->lane_is_taken[lane]);
        if (!taken && SDK_SWAP_IF(recording->lane_is_taken[lane], &taken, true)) {
            sdk_thread *thread = recording->lanes[lane];
            thread = thread != NULL ? thread : open_lane(recording, lane);
            SDK_STORE(recording->lane_is_taken[lane], thread != NULL);
            return thread;
        }
    }
    return NULL;
}

/* A name that finds no room is not lost: it goes first into the thread's next chunk. */
static void announce(sdk_thread *thread, const char *name)
{
    memset(thread->greeting.name, 0, sizeof thread->greeting.name);
    size_t size =
        sdk_padded(sizeof(sdk_named) + sdk_copy_text(thread->greeting.name, name, SDK_NAME_BYTES));
    thread->greeting.record = (sdk_named){sdk_make_head(SDK_THREAD, size, 0, thread->tid),
                                          (uint64_t)sdk_clock_now(&thread->clock)};
    for (uint32_t i = 0; i < thread->outlet_count; i++) {
        sdk_outlet *outlet = &thread->outlets[i];
        outlet->greeting = NULL;
        if (!tmk_sdk_write_to(thread, outlet, &(sdk_parts){&thread->greeting, size, NULL, 0})) {
            outlet->greeting = &thread->greeting.record;
        }
    }
}

static sdk_thread *join(sdk_loss_kind kind)
{
    tmk_sdk_thread_leave();
    sdk_recording *recording = tmk_sdk_recording_acquire();
    if (recording == NULL) {
        return NULL;
    }
    sdk_thread *thread = take_lane(recording);
    if (thread == NULL) {
        if (kind != SDK_LOSS_KINDS) {
            tmk_sdk_count_drop(recording, kind);
        }
        tmk_sdk_recording_release(recording);
        return NULL;
    }
    thread->tid = (uint32_t)gettid();
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    announce(thread, name);
    tmk_sdk_self = thread;
    pthread_setspecific(exit_key, thread); /* Last: it may allocate, and the allocator record. */
    return thread;
}

sdk_thread *tmk_sdk_thread_join(sdk_loss_kind kind)
{
    int saved_errno = errno;
    sdk_thread *thread = join(kind);
    errno = saved_errno;
    return thread;
}

void tmk_sdk_thread_leave(void)
{
    sdk_thread *thread = tmk_sdk_self;
    if (thread == NULL) {
        return;
    }
    sdk_recording *recording = thread->recording;
    if (sdk_joined_thread() != NULL) {
        tmk_sdk_abandon_spans(thread);
        /* The first lanes keep their chunks for the next thread, so that short threads waste no
         * room. If all did, a burst of threads would leave none for the others. */
        bool keeps_chunks = thread->lane < recording->buffers[0].chunk_count / 8;
        for (uint32_t i = 0; i < thread->outlet_count && !keeps_chunks; i++) {
            tmk_sdk_outlet_seal(&thread->outlets[i]);
        }
    }
    tmk_sdk_meter_close(&thread->meter);
    tmk_sdk_self = NULL;
    SDK_STORE(recording->lane_is_taken[thread->lane], false);
    tmk_sdk_recording_release(recording);
}

void tmk_sdk_thread_forget(void)
{
    tmk_sdk_self = NULL;
}

static void leave_at_exit(void *thread)
{
    (void)thread;
    tmk_sdk_thread_leave();
}

int tmk_sdk_threads_watch(void)
{
    return -pthread_key_create(&exit_key, leave_at_exit);
}

void tmk_sdk_threads_unwatch(void)
{
    pthread_key_delete(exit_key);
}

void tmk_sdk_lanes_free(sdk_recording *recording)
{
    for (uint32_t lane = 0; lane < recording->buffers[0].lane_count; lane++) {
        sdk_thread *thread = recording->lanes[lane];
        if (thread != NULL) {
            tmk_sdk_meter_close(&thread->meter);
            munmap(thread, sizeof *thread);
        }
    }
}

void tmk_set_thread_name(const char *name)
{
    sdk_thread *thread = sdk_this_thread(SDK_LOSS_KINDS);
    if (thread != NULL) {
        announce(thread, name);
    }
}

/* A store forgets names with the rest of its timeline, and a new one has never heard them. */
static void repeat_name_if_due(sdk_thread *thread)
{
    if (thread->clock.last_ns - (int64_t)thread->greeting.record.value >= REPEAT_NAME_NS) {
        thread->greeting.record.value = (uint64_t)thread->clock.last_ns;
        for (uint32_t i = 0; i < thread->outlet_count; i++) {
            thread->outlets[i].greeting = &thread->greeting.record;
        }
    }
}

bool tmk_sdk_write_to(sdk_thread *thread, sdk_outlet *outlet, const sdk_parts *parts)
{
    repeat_name_if_due(thread);
    size_t size = parts->fixed_size + parts->tail_size;
    sdk_pen pen;
    if (!tmk_sdk_pen_open(&pen, outlet, size, thread->run)) {
        return false;
    }
    const sdk_head *fixed = parts->fixed;
    sdk_head head = sdk_head_resized(*fixed, size);
    uint8_t *start = pen.at;
    tmk_sdk_pen_put(&pen, fixed, parts->fixed_size);
    memcpy(start, &head, sizeof head);
    tmk_sdk_pen_put(&pen, parts->tail, parts->tail_size);
    tmk_sdk_pen_close(&pen);
    return true;
}

void tmk_sdk_write(sdk_thread *thread, const sdk_parts *parts, sdk_loss_kind kind)
{
    for (uint32_t i = 0; i < thread->outlet_count; i++) {
        if (!tmk_sdk_write_to(thread, &thread->outlets[i], parts)) {
            sdk_count_drop(&thread->outlets[i].buffer, kind);
        }
    }
}

void tmk_sdk_count_drop(const sdk_recording *recording, sdk_loss_kind kind)
{
    for (uint32_t i = 0; i < recording->buffer_count; i++) {
        sdk_count_drop(&recording->buffers[i], kind);
    }
}

size_t tmk_sdk_encode_args(uint8_t *to, size_t room, const tmk_arg *args, size_t count,
                           uint32_t *total)
{
    uint8_t *at = to;
    for (size_t i = 0; args != NULL && i < count && *total < SDK_MAX_ARGS; i++) {
        const tmk_arg *arg = &args[i];
        const char *key = sdk_or_empty(arg->key);
        size_t key_length = sdk_text_length(key, SDK_NAME_BYTES);
        bool is_text = arg->type == TMK_ARG_TYPE_STRING;
        const void *value = is_text ? sdk_or_empty(arg->value.string) : (const void *)&arg->value;
        size_t value_size = is_text ? sdk_text_length(value, SDK_STRING_BYTES) : sizeof(int64_t);
        if (arg->type > TMK_ARG_TYPE_STRING ||
            2 + key_length + value_size + is_text > room - (size_t)(at - to)) {
            continue;
        }
        *at++ = arg->type + 1;
        at = mempcpy(at, key, key_length);
        *at++ = '\0';
        at = mempcpy(at, value, value_size);
        if (is_text) {
            *at++ = '\0';
        }
        ++*total;
    }
    return (size_t)(at - to);
}
