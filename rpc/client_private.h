/* The inside of a client. client.c keeps it connected, stream.c carries its calls, and stub.c gives
 * those their types. One lock guards the client and all its calls. */
#pragma once

#include "rpc/client.h"
#include "rpc/link.h"
#include "rpc/timer.h"

/* A g_atomic_rc_box: streams and links may outlive its user. */
struct tmk_rpc_client {
    tmk_rpc_url *url;
    tmk_rpc_client_options options;
    tmk_rpc_timer redial;

    GMutex lock;
    GCond changed;
    tmk_rpc_client_tls *tls; /* Or NULL. */
    GPtrArray *metadata;
    tmk_rpc_link *link; /* NULL between attempts. */
    bool connected;
    bool cancelled;
    char *failure; /* Why it is not connected. NULL during the first attempt. */
    unsigned attempts;
    int64_t connected_ns;
    int64_t pause_ns;
    size_t max_request_bytes;
    uint64_t last_call_id;
    GQueue calls;            /* Those that are not over, oldest first, with a reference. */
    GHashTable *calls_by_id; /* The same. */
    unsigned callbacks_owed;
};

void tmk_rpc_client_unref(void *client);

/* Gives false, and says why there is no connection. */
bool tmk_rpc_client_explain_locked(const tmk_rpc_client *client, GError **error);

/* Starts the calls that wait for a connection, or fails those that cannot go on without one. */
void tmk_rpc_stream_review_all_locked(tmk_rpc_client *client);

void tmk_rpc_stream_on_reply(tmk_rpc_link *link, uint64_t call_id, const tmk_rpc_reply *reply,
                             void *data);

typedef struct {
    const char *method;
    GBytes *request;
    const ProtobufCMessageDescriptor *response_type; /* NULL if it is not known. */
    const tmk_rpc_options *options;
    tmk_rpc_callback callback; /* If it is set, the call ends by itself and is not returned. */
    void *data;
} tmk_rpc_stream_spec;

tmk_rpc_stream *tmk_rpc_stream_start(tmk_rpc_client *client, const tmk_rpc_stream_spec *spec);

/* Waits for the call's only message and its end. */
void *tmk_rpc_stream_single(tmk_rpc_stream *stream, GError **error);
