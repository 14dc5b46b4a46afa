/* The table of a reader that must miss nothing. Its file defines a function of each name, so one
 * that lacks a new kind of record does not compile. */
#pragma once

#include "sdk/include/telemark_reader.h"

/* clang-format off */
#define TMK_EVERY_CALLBACK                                                                         \
    {.size = sizeof(tmk_trace_callbacks), .on_origin = on_origin, .on_span = on_span,              \
     .on_event = on_event, .on_label = on_label, .on_entity = on_entity,                           \
     .on_event_class = on_event_class, .on_link = on_link, .on_flow = on_flow,                     \
     .on_counter = on_counter, .on_frame = on_frame, .on_thread = on_thread, .on_loss = on_loss}
/* clang-format on */
