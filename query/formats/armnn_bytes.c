#include "query/formats/armnn_bytes.h"

#include <inttypes.h>

enum {
    MAX_TEXT_BYTES = 4096 /* No packet that Arm NN writes is larger. */
};

void tmk_armnn_corrupt(tmk_armnn_packet *packet, size_t at, const char *format, ...)
{
    if (packet->fault != NULL) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(&packet->fault, TMK_ERROR, TMK_INVALID_ARGUMENT,
                "the capture is corrupt at byte %" PRIu64 ": %s; copy or record it again",
                packet->offset + MIN(at, packet->size), cause);
}

static const uint8_t *take(tmk_armnn_packet *packet, size_t count)
{
    if (packet->at > packet->size || count > packet->size - packet->at) {
        tmk_armnn_corrupt(packet, packet->at, "a field runs past the end of its packet");
    }
    if (packet->fault != NULL) {
        return NULL;
    }
    packet->at += count;
    return packet->data + packet->at - count;
}

uint64_t tmk_armnn_number(tmk_armnn_packet *packet, size_t bytes)
{
    const uint8_t *field = take(packet, bytes);
    uint64_t value = 0;
    for (size_t i = 0; field != NULL && i < bytes; i++) {
        value = value << 8 | field[packet->big_endian ? i : bytes - 1 - i];
    }
    return value;
}

int64_t tmk_armnn_time(tmk_armnn_packet *packet)
{
    size_t start = packet->at;
    uint64_t ns = tmk_armnn_number(packet, sizeof ns);
    if (ns > INT64_MAX) {
        tmk_armnn_corrupt(packet, start, "a time is %" PRIu64 " ns, which is too late", ns);
        return 0;
    }
    return (int64_t)ns;
}

const char *tmk_armnn_text(tmk_armnn_packet *packet)
{
    size_t start = packet->at;
    size_t size = tmk_armnn_word(packet);
    if (size == 0 || size > MAX_TEXT_BYTES) {
        tmk_armnn_corrupt(packet, start, "a string has %zu bytes, not 1 to %d", size,
                          MAX_TEXT_BYTES);
    }
    const char *text = (const char *)take(packet, (size + 3) / 4 * 4);
    if (text != NULL && text[size - 1] != '\0') {
        tmk_armnn_corrupt(packet, start, "a string has no end");
    }
    return packet->fault == NULL ? text : "";
}
