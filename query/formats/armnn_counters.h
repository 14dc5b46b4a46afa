/* The counters of an Arm NN capture. Each is a stream of a space that is named after its category,
 * with a tile for each core if it has several. Failures go to the packet's fault. */
#pragma once

#include "query/formats/armnn_bytes.h"
#include "query/formats/sink.h"

typedef struct tmk_armnn_counters tmk_armnn_counters;

tmk_armnn_counters *tmk_armnn_counters_new(void);
void tmk_armnn_counters_free(tmk_armnn_counters *counters);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_armnn_counters, tmk_armnn_counters_free)

/* A directory replaces the one before. */
void tmk_armnn_counters_read_directory(tmk_armnn_counters *counters, tmk_armnn_packet *packet);

void tmk_armnn_counters_read_capture(tmk_armnn_counters *counters, tmk_armnn_packet *packet,
                                     tmk_sink *sink);
