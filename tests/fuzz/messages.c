/* RPC envelopes, and the guards on unpacking, with a type that holds itself among the others. */
#include "tests/fuzz/fuzz.h"

#include "rpc/envelope.h"
#include "telemark/v1/ingest.pb-c.h"
#include "telemark/v1/query.pb-c.h"
#include "tests/fuzz/sample.h"
#include "tmk/rpc/v1/descriptor.pb-c.h"

static const ProtobufCMessageDescriptor *const types[] = {
    &tmk__rpc__v1__request__descriptor,         &telemark__v1__batch__descriptor,
    &tmk__rpc__v1__file_set__descriptor,        &tmk__rpc__v1__reply__descriptor,
    &telemark__v1__publish_request__descriptor, &telemark__v1__sql_request__descriptor,
    &telemark__v1__sql_response__descriptor,
};

static void seed(uint8_t type, GBytes *packed)
{
    g_autoptr(GByteArray) envelope = g_bytes_unref_to_array(packed);
    g_byte_array_prepend(envelope, &(uint8_t){TMK_RPC_VERSION}, 1);
    fuzz_seed_after(type, envelope->data, envelope->len);
}

/* A file, and in it a message type with nested ones. */
static GBytes *nest(int depth)
{
    GByteArray *bytes = g_byte_array_new();
    for (int level = depth; level > 0; level--) {
        uint8_t field = level == 1 ? 1 : level == 2 ? 4 : 3;
        g_byte_array_prepend(bytes, (uint8_t[]){field << 3 | 2, (uint8_t)bytes->len}, 2);
    }
    return g_byte_array_free_to_bytes(bytes);
}

static void start(void)
{
    tmk_rpc_metadatum metadatum = TMK__RPC__V1__METADATUM__INIT;
    metadatum.key = metadatum.value = "k";
    tmk_rpc_request request = TMK__RPC__V1__REQUEST__INIT;
    request.kind = TMK__RPC__V1__KIND__KIND_START;
    request.method = "a.B/C";
    request.n_metadata = 1;
    request.metadata = (tmk_rpc_metadatum *[]){&metadatum};
    seed(0, tmk_message_pack(&request.base));
    seed(1, sample_batch(1, false, false));
    seed(2, nest(TMK_MESSAGE_MAX_DEPTH - 1));
}

static void run(const uint8_t *data, size_t size)
{
    const ProtobufCMessageDescriptor *type =
        types[fuzz_take_byte(&data, &size) % G_N_ELEMENTS(types)];
    nng_msg *envelope;
    g_assert(nng_msg_alloc(&envelope, 0) == 0 && nng_msg_append(envelope, data, size) == 0);
    g_autoptr(GError) error = NULL;
    ProtobufCMessage *message = tmk_rpc_envelope_unpack(type, envelope, &error);
    if (fuzz_outcome(message != NULL, &error)) {
        g_bytes_unref(tmk_message_pack(message));
        tmk_message_free(message);
    }
}

const fuzz_target fuzz_messages = {.name = "messages", .start = start, .run = run};
