/* The structs that a program fills in. Each starts with its size, since the program may have been
 * built with an earlier or a later header than the library. */
#pragma once

#include "sdk/format.h"

#define SDK_SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

/* Their sizes in the first version. These never change. */
enum {
    SDK_FIRST_INIT_ARGS_BYTES = SDK_SIZE_THROUGH(tmk_init_args, process_name),
    SDK_FIRST_STREAM_BYTES = SDK_SIZE_THROUGH(tmk_app_stream, default_value),
    SDK_FIRST_CALLBACKS_BYTES = SDK_SIZE_THROUGH(tmk_trace_callbacks, on_loss)
};

/* Copies the fields that both sides know, and zeroes the library's others. */
static inline void sdk_copy_sized(void *ours, size_t our_size, const void *given, size_t given_size)
{
    memset(ours, 0, our_size);
    memcpy(ours, given, given_size < our_size ? given_size : our_size);
}

static inline bool sdk_callbacks_are_valid(const tmk_trace_callbacks *callbacks)
{
    return callbacks == NULL || callbacks->size >= SDK_FIRST_CALLBACKS_BYTES;
}
