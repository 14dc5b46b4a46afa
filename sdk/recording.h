/* A recording is all that lives from tmk_init to tmk_shutdown: the buffers, the numbered texts and
 * the threads' lanes. Each thread that has joined holds a reference, so shutting down never pulls
 * memory from under a thread that is writing. */
#pragma once

#include "sdk/buffer.h"
#include "sdk/categories.h"

enum {
    SDK_BACKENDS = 2,
    SDK_TEXT_SLOTS = 2 * TMK_TRACE_TEXT_NUMBERS
};

typedef struct sdk_thread sdk_thread;

typedef struct {
    uint32_t epoch; /* Tells it from the process's other recordings. Never 0. */
    uint32_t backends;
    uint32_t buffer_count;
    sdk_buffer buffers[SDK_BACKENDS]; /* The system's comes first. */
    uint64_t id_base, clock_scale;
    int64_t pid;

    _Alignas(64) uint64_t serials_given;
    uint32_t references, text_bytes;
    bool lane_is_taken[SDK_MAX_LANES];
    sdk_thread *lanes[SDK_MAX_LANES];
    uint16_t text_slots[SDK_TEXT_SLOTS];
} sdk_recording;

/* The present one, or NULL. Without a reference it may only be compared. */
extern sdk_recording *tmk_sdk_recording __attribute__((visibility("hidden")));

/* Gives a reference to the present one, or NULL. In a forked child, the first call starts it. */
sdk_recording *tmk_sdk_recording_acquire(void);
void tmk_sdk_recording_release(sdk_recording *recording);

/* NULL if that backend is off, or there is no recording. */
const sdk_buffer *tmk_sdk_recording_buffer(const sdk_recording *recording, uint32_t backend);

/* Calls `use` with the in-process buffer, one caller at a time. Gives its result, or -ENODATA. */
int tmk_sdk_with_own_buffer(int (*use)(const sdk_buffer *buffer, void *data), void *data);

/* How far each kind of text may fill the area: names without end must leave room for the rest. */
typedef enum {
    SDK_QUOTA_RUN_TIME = SDK_TEXT_AREA_BYTES * 3 / 8,
    SDK_QUOTA_LITERAL = SDK_TEXT_AREA_BYTES - SDK_MAX_CATEGORIES * SDK_CATEGORY_BYTES,
    SDK_QUOTA_CATEGORY = SDK_TEXT_AREA_BYTES - SDK_NAME_BYTES
} sdk_quota;

/* The number of a name, or 0 if there is no room for it. Any thread; never blocks. */
uint16_t tmk_sdk_text_number(sdk_recording *recording, const char *text, sdk_quota quota);
uint16_t tmk_sdk_category_number(sdk_recording *recording, sdk_category *category);
