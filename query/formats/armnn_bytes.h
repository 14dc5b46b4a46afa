/* Reads the fields of one packet of an Arm NN capture. They may be unaligned, and of either byte
 * order. The first fault sticks: after it numbers read as 0 and texts as "". */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct {
    const uint8_t *data; /* The payload. */
    size_t size;
    size_t at;       /* The next field. It may be set to anything. */
    uint64_t offset; /* Of the payload in the capture. */
    bool big_endian;
    GError *fault; /* Whoever made the packet frees it. */
} tmk_armnn_packet;

/* An unsigned number of up to 8 bytes. */
uint64_t tmk_armnn_number(tmk_armnn_packet *packet, size_t bytes);

/* Nanoseconds. */
int64_t tmk_armnn_time(tmk_armnn_packet *packet);

/* A counted string, which is borrowed from the payload. */
const char *tmk_armnn_text(tmk_armnn_packet *packet);

/* Says that the capture is corrupt at the payload's byte `at`. */
void tmk_armnn_corrupt(tmk_armnn_packet *packet, size_t at, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

static inline uint32_t tmk_armnn_word(tmk_armnn_packet *packet)
{
    return (uint32_t)tmk_armnn_number(packet, sizeof(uint32_t));
}

static inline uint64_t tmk_armnn_guid(tmk_armnn_packet *packet)
{
    return tmk_armnn_number(packet, sizeof(uint64_t));
}

static inline bool tmk_armnn_has_more(const tmk_armnn_packet *packet)
{
    return packet->fault == NULL && packet->at < packet->size;
}
