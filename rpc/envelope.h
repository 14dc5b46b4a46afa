/* Requests and replies as nng messages: a version byte, then a message of envelope.proto. */
#pragma once

#include "base/protobuf.h"
#include "tmk/rpc/v1/envelope.pb-c.h"

#include <nng/nng.h>

typedef Tmk__Rpc__V1__Request tmk_rpc_request;
typedef Tmk__Rpc__V1__Reply tmk_rpc_reply;
typedef Tmk__Rpc__V1__Metadatum tmk_rpc_metadatum;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_rpc_request, tmk_message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_rpc_reply, tmk_message_free)

enum {
    TMK_RPC_VERSION = 1,
    TMK_RPC_DEFAULT_MESSAGE_BYTES = 16 << 20,
    TMK_RPC_MAX_METADATA_BYTES = 32 << 10, /* With the method's name. */
    TMK_RPC_MAX_REASON_BYTES = 4 << 10,
    TMK_RPC_ENVELOPE_BYTES = 64 << 10, /* What an envelope may add to its messages. */
};

nng_msg *tmk_rpc_envelope_pack(const ProtobufCMessage *envelope);

/* Frees `message`. Fails with TMK_UNIMPLEMENTED for another version. */
void *tmk_rpc_envelope_unpack(const ProtobufCMessageDescriptor *type, nng_msg *message,
                              GError **error);

/* Between an envelope's metadata and that of rpc/metadata.h. The exported list borrows the strings,
 * and one g_free releases it. */
tmk_rpc_metadatum **tmk_rpc_envelope_export(const GPtrArray *metadata, size_t *count);
GPtrArray *tmk_rpc_envelope_import(tmk_rpc_metadatum *const *list, size_t count);
