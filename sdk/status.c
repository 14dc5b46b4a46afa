/* Asking how the recording is doing, and waiting for the agent. */
#include "sdk/connection.h"
#include "sdk/thread.h"

#include <errno.h>

enum {
    NAP_NS = 250 * 1000,
    LONG_NAP_NS = 10 * 1000 * 1000, /* While there is no agent. */
    NAPS_PER_WAKE = 40
};

const char *tmk_version(void)
{
    return TMK_VERSION;
}

const char *tmk_strerror(int failure)
{
    switch (failure) {
    case -EALREADY:
        return "libtelemark is already started; call tmk_shutdown first";
    case -EINVAL:
        return "an argument is wrong; check each struct's size, and start tmk_init_args from "
               "TMK_INIT_DEFAULTS";
    case -E2BIG:
        return "the rules for categories, or the space, are past a limit; make them smaller";
    case -ENAMETOOLONG:
        return "the path is too long; a socket's may have 107 bytes";
    case -ENODATA:
        return "the in-process backend is off; pass TMK_BACKEND_IN_PROCESS to tmk_init";
    case -ENOMSG:
        return "not a Telemark trace";
    case -EPROTONOSUPPORT:
        return "the trace has a newer format; upgrade Telemark";
    case -EBADMSG:
        return "the trace is cut short or damaged";
    case -ETIMEDOUT:
        return "the agent did not read the buffer in time; check that it runs";
    default:
        return failure >= 0 ? "success" : strerror((int)-(unsigned)failure);
    }
}

bool tmk_category_is_enabled(const char *category)
{
    return SDK_LOAD(tmk_sdk_category(category)->enabled) != 0;
}

/* A thread that records already holds a reference, and so touches nothing that others write. */
typedef struct {
    sdk_recording *recording, *acquired;
} loan;

static loan borrow(void)
{
    sdk_thread *thread = sdk_joined_thread();
    sdk_recording *acquired = thread == NULL ? tmk_sdk_recording_acquire() : NULL;
    return (loan){thread != NULL ? thread->recording : acquired, acquired};
}

static void give_back(loan *held)
{
    tmk_sdk_recording_release(held->acquired);
}

#define BORROWED __attribute__((cleanup(give_back)))

uint32_t tmk_buffer_size_kb(void)
{
    BORROWED loan held = borrow();
    return held.recording != NULL
               ? held.recording->buffers[0].chunk_count * (SDK_CHUNK_BYTES / 1024)
               : 0;
}

bool tmk_is_recording(void)
{
    BORROWED loan held = borrow();
    return tmk_sdk_connection_is_up() ||
           tmk_sdk_recording_buffer(held.recording, TMK_BACKEND_IN_PROCESS) != NULL;
}

uint64_t tmk_dropped(uint32_t backend)
{
    BORROWED loan held = borrow();
    const sdk_buffer *buffer = tmk_sdk_recording_buffer(held.recording, backend);
    uint64_t total = 0;
    for (int kind = 0; buffer != NULL && kind < SDK_LOSS_KINDS; kind++) {
        total += SDK_LOAD(buffer->header->dropped[kind]);
    }
    return total;
}

typedef bool (*condition)(const sdk_buffer *buffer, uint64_t goal);

static int wait_until(condition is_met, const sdk_buffer *buffer, uint64_t goal,
                      uint32_t timeout_ms)
{
    if (is_met(buffer, goal)) {
        return 0;
    }
    int64_t deadline = sdk_read_clock(CLOCK_MONOTONIC) + timeout_ms * INT64_C(1000000);
    for (uint32_t naps = 0; !is_met(buffer, goal); naps++) {
        if (naps % NAPS_PER_WAKE == 0) {
            tmk_sdk_connection_wake();
        }
        int64_t left = deadline - sdk_read_clock(CLOCK_MONOTONIC);
        if (left <= 0) {
            return -ETIMEDOUT;
        }
        int64_t nap = tmk_sdk_connection_is_up() ? NAP_NS : LONG_NAP_NS;
        nanosleep(&(struct timespec){.tv_nsec = nap < left ? nap : left}, NULL);
    }
    return 0;
}

static bool is_flushed(const sdk_buffer *buffer, uint64_t flush)
{
    return SDK_LOAD(buffer->header->flushes_done) >= flush;
}

static bool has_room(const sdk_buffer *buffer, uint64_t chunks)
{
    return sdk_free_chunks(buffer) >= chunks;
}

int tmk_flush(uint32_t timeout_ms)
{
    BORROWED loan held = borrow();
    const sdk_buffer *buffer = tmk_sdk_recording_buffer(held.recording, TMK_BACKEND_SYSTEM);
    if (buffer == NULL) {
        return 0;
    }
    return wait_until(is_flushed, buffer, SDK_ADD(buffer->header->flushes_asked, 1), timeout_ms);
}

int tmk_wait_for_room(uint32_t timeout_ms)
{
    BORROWED loan held = borrow();
    const sdk_buffer *buffer = tmk_sdk_recording_buffer(held.recording, TMK_BACKEND_SYSTEM);
    return buffer != NULL ? wait_until(has_room, buffer, buffer->chunk_count / 2, timeout_ms) : 0;
}
