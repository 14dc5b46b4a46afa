/* Packing and unpacking any protobuf-c message, with the guards that protobuf-c lacks. */
#pragma once

#include "base/error.h"

#include <protobuf-c/protobuf-c.h>

enum {
    TMK_MESSAGE_MAX_DEPTH = 32
};

/* Unpacks bytes that anyone may have written. Fails with TMK_INVALID_ARGUMENT if they are
 * malformed, nest deeper than TMK_MESSAGE_MAX_DEPTH, or hold a string that is not UTF-8 or has a
 * NUL; with TMK_RESOURCE_EXHAUSTED if the result would take more than 32 times their size plus
 * 1 MiB. Release the result with tmk_message_free, never with protobuf-c's own function. */
void *tmk_message_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *data, size_t size,
                         GError **error);

/* Takes NULL too. */
void tmk_message_free(void *message);

/* The caller owns the result. */
GBytes *tmk_message_pack(const ProtobufCMessage *message);

/* A deep copy, which the caller owns. Fails as tmk_message_unpack does. */
void *tmk_message_copy(const ProtobufCMessage *message, GError **error);

/* For a `bytes` field. Valid while `bytes` is. */
static inline ProtobufCBinaryData tmk_message_borrow_bytes(GBytes *bytes)
{
    return (ProtobufCBinaryData){g_bytes_get_size(bytes), (uint8_t *)g_bytes_get_data(bytes, NULL)};
}
