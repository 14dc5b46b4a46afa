/* Reads the calling thread's counters, for tmk_span_measure. Each reading is a system call. */
#pragma once

#include "sdk/descriptor.h"
#include "sdk/format.h"

enum {
    SDK_MEASURES = 7,
    SDK_HARDWARE_MEASURES = 2 /* The first two. */
};

/* All zeros at first. */
typedef struct {
    bool tried[SDK_HARDWARE_MEASURES];
    sdk_descriptor events[SDK_HARDWARE_MEASURES];
    uint64_t event_ids[SDK_HARDWARE_MEASURES];
} sdk_meter;

/* Fills `values` for those of the TMK_MEASURE_ bits that can be read, and gives those. */
uint32_t tmk_sdk_meter_read(sdk_meter *meter, uint32_t wanted, uint64_t values[SDK_MEASURES]);

/* Makes an argument of the growth of each counter since `start`. Gives their number. */
size_t tmk_sdk_meter_since(sdk_meter *meter, uint32_t wanted, const uint64_t start[SDK_MEASURES],
                           tmk_arg args[SDK_MEASURES]);

void tmk_sdk_meter_close(sdk_meter *meter);
