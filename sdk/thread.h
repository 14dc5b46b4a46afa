/* What a thread needs in order to record. It joins the recording at its first record, which costs a
 * few system calls, and takes a lane. The lane's state passes to a later thread when it ends. */
#pragma once

#include "sdk/clock.h"
#include "sdk/measure.h"
#include "sdk/outlet.h"
#include "sdk/recording.h"

/* The other models may allocate at a thread's first use. */
#define SDK_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

enum {
    SDK_MAX_DEPTH = 256,
    SDK_TAIL_BYTES = 16384,  /* A record's name and arguments. */
    SDK_TAILS_BYTES = 65536, /* Those of all of a thread's open spans. */
    SDK_SERIAL_BLOCK = 4096,
    SDK_NO_CELL = 0xffffff
};

typedef struct {
    sdk_span record;
    uint32_t cell;
    uint32_t tail_size; /* Its part of the thread's `tails`. */
    uint32_t arg_count;
    uint32_t measured; /* TMK_MEASURE_ bits. */
} sdk_open_span;

struct sdk_thread {
    sdk_recording *recording;
    uint64_t id_base, next_serial;
    uint32_t epoch, tid, lane, outlet_count;
    uint32_t depth, tails_size;
    uint32_t free_cells, parked_cells; /* A bit for each of the lane's. */
    sdk_clock clock;
    sdk_outlet outlets[SDK_BACKENDS];
    sdk_meter meter;
    struct {
        sdk_named record;
        char name[SDK_NAME_BYTES];
    } greeting;
    sdk_open_span stack[SDK_MAX_DEPTH];

    /* Most threads never touch the pages from here on. */
    uint64_t measure_starts[SDK_MAX_DEPTH][SDK_MEASURES];
    uint8_t tails[SDK_TAILS_BYTES];
    uint8_t scratch[SDK_TAIL_BYTES];
    uint16_t run[SDK_MAX_RUN];
};

extern SDK_THREAD_LOCAL sdk_thread *tmk_sdk_self __attribute__((visibility("hidden")));

/* NULL unless this thread has joined the present recording. */
SDK_INLINE sdk_thread *sdk_joined_thread(void)
{
    sdk_thread *thread = tmk_sdk_self;
    return SDK_LIKELY(thread != NULL &&
                      thread->recording == __atomic_load_n(&tmk_sdk_recording, __ATOMIC_RELAXED))
               ? thread
               : NULL;
}

/* Gives NULL if not started, or if there is no lane: then it counts a drop of this kind, unless
 * that is SDK_LOSS_KINDS. */
sdk_thread *tmk_sdk_thread_join(sdk_loss_kind kind);

SDK_INLINE sdk_thread *sdk_this_thread(sdk_loss_kind kind)
{
    sdk_thread *thread = sdk_joined_thread();
    return SDK_LIKELY(thread != NULL) ? thread : tmk_sdk_thread_join(kind);
}

void tmk_sdk_thread_leave(void);

/* Leaves without touching anything, as a forked child must. */
void tmk_sdk_thread_forget(void);

/* Starts and stops making threads leave when they end. Gives 0 or a negative errno. */
int tmk_sdk_threads_watch(void);
void tmk_sdk_threads_unwatch(void);

void tmk_sdk_lanes_free(sdk_recording *recording);

/* Threads take serial numbers in blocks, whose first is left out so that none is 0. */
SDK_INLINE uint64_t sdk_next_serial(sdk_thread *thread)
{
    if (SDK_UNLIKELY(thread->next_serial % SDK_SERIAL_BLOCK == 0)) {
        uint64_t end = SDK_ADD(thread->recording->serials_given, SDK_SERIAL_BLOCK);
        thread->next_serial = (end - SDK_SERIAL_BLOCK) % (UINT64_C(1) << 48) + 1;
    }
    return thread->next_serial++;
}

SDK_INLINE int64_t sdk_id(const sdk_thread *thread, uint64_t serial)
{
    return (int64_t)(thread->id_base + serial);
}

/* A record in two parts. The first starts with a head, whose size need not count the second. */
typedef struct {
    const void *fixed;
    size_t fixed_size;
    const void *tail;
    size_t tail_size;
} sdk_parts;

/* Gives false if there was no room, and leaves the counting to the caller. */
bool tmk_sdk_write_to(sdk_thread *thread, sdk_outlet *outlet, const sdk_parts *parts);

/* Writes to every buffer, or counts a drop there. */
void tmk_sdk_write(sdk_thread *thread, const sdk_parts *parts, sdk_loss_kind kind);
void tmk_sdk_count_drop(const sdk_recording *recording, sdk_loss_kind kind);

/* Appends arguments at `to`, leaving out those past `room` bytes or SDK_MAX_ARGS, which `*total`
 * counts towards. Gives the bytes written. */
size_t tmk_sdk_encode_args(uint8_t *to, size_t room, const tmk_arg *args, size_t count,
                           uint32_t *total);

/* Ends this thread's open spans as unfinished. */
void tmk_sdk_abandon_spans(sdk_thread *thread);
