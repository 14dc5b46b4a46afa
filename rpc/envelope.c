#include "rpc/envelope.h"

#include "rpc/metadata.h"
#include "rpc/socket.h"

nng_msg *tmk_rpc_envelope_pack(const ProtobufCMessage *envelope)
{
    nng_msg *message;
    tmk_rpc_require(nng_msg_alloc(&message, 1 + protobuf_c_message_get_packed_size(envelope)));
    uint8_t *body = nng_msg_body(message);
    body[0] = TMK_RPC_VERSION;
    protobuf_c_message_pack(envelope, body + 1);
    return message;
}

void *tmk_rpc_envelope_unpack(const ProtobufCMessageDescriptor *type, nng_msg *message,
                              GError **error)
{
    const uint8_t *body = nng_msg_body(message);
    size_t size = nng_msg_len(message);
    void *envelope = NULL;
    if (size == 0) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT, "an RPC envelope is empty");
    } else if (body[0] != TMK_RPC_VERSION) {
        g_set_error(error, TMK_ERROR, TMK_UNIMPLEMENTED,
                    "got RPC version %u where %d is spoken; upgrade the older program", body[0],
                    TMK_RPC_VERSION);
    } else {
        envelope = tmk_message_unpack(type, body + 1, size - 1, error);
    }
    nng_msg_free(message);
    return envelope;
}

tmk_rpc_metadatum **tmk_rpc_envelope_export(const GPtrArray *metadata, size_t *count)
{
    *count = metadata != NULL ? metadata->len / 2 : 0;
    tmk_rpc_metadatum **list = g_malloc_n(*count, sizeof(void *) + sizeof(tmk_rpc_metadatum));
    for (size_t i = 0; i < *count; i++) {
        list[i] = (tmk_rpc_metadatum *)(list + *count) + i;
        tmk__rpc__v1__metadatum__init(list[i]);
        list[i]->key = metadata->pdata[2 * i];
        list[i]->value = metadata->pdata[2 * i + 1];
    }
    return list;
}

GPtrArray *tmk_rpc_envelope_import(tmk_rpc_metadatum *const *list, size_t count)
{
    GPtrArray *metadata = NULL;
    for (size_t i = 0; i < count; i++) {
        tmk_rpc_metadata_add(&metadata, list[i]->key, list[i]->value);
    }
    return metadata;
}
