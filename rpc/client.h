/* A client keeps one connection to one server, redials whenever it is lost, and carries any number
 * of calls at once. It has no thread of its own. A request is never sent twice: a call whose
 * connection is lost fails with TMK_UNAVAILABLE, and may or may not have run.
 *
 * Threads: any, also at once; none of it may be called from a signal handler. The library starts
 * threads, which inherit the signal mask: block signals first. */
#pragma once

#include "base/protobuf.h"
#include "rpc/tls.h"

#include <stdint.h>

typedef struct tmk_rpc_client tmk_rpc_client;
typedef struct tmk_rpc_stream tmk_rpc_stream;

/* A zero takes the default. */
typedef struct {
    const char *const *metadata; /* Sent with every call: {"key", "value", ..., NULL}. Copied. */
    size_t max_message_bytes;    /* Of a response. 16 MiB. */
    tmk_rpc_tls_files tls;       /* For tls+tcp://. Read at once. */
    /* How long a connection may take. Also, a server that has been quiet so long is pinged, and
     * is given up if it stays quiet as long again. 10 s. */
    int64_t patience_ns;
    int64_t min_redial_ns; /* The pause doubles from this, with jitter. 100 ms. */
    int64_t max_redial_ns; /* 5 s. */
} tmk_rpc_client_options;

typedef struct {
    int64_t timeout_ns;          /* For the whole call, stream included. 0: none. */
    const char *const *metadata; /* {"key", "value", ..., NULL}. Copied. */
    /* Without this a call waits only for the first attempt to connect, and from then on fails at
     * once while there is no connection: TMK_UNAVAILABLE, "cannot reach URL: ...". */
    bool wait_for_connection;
} tmk_rpc_options;

/* Starts to connect and does not wait. Fails only for a bad `url` (see rpc/url.h) or TLS file.
 * Here and below, `options` may be NULL. */
tmk_rpc_client *tmk_rpc_client_new(const char *url, const tmk_rpc_client_options *options,
                                   GError **error);

/* Takes the metadata for later calls, and reads the TLS files for later connections. The rest of
 * `options` is ignored. On failure nothing changes. */
bool tmk_rpc_client_renew(tmk_rpc_client *client, const tmk_rpc_client_options *options,
                          GError **error);

/* Fails every call, open or future, and every wait with TMK_CANCELLED, and hangs up. This is how
 * one thread stops the others that use the client. */
void tmk_rpc_client_cancel(tmk_rpc_client *client);

/* Cancels, then waits until every callback has returned: do not call it from one. */
void tmk_rpc_client_free(tmk_rpc_client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_rpc_client, tmk_rpc_client_free)

/* In full, such as "tcp://127.0.0.1:7470". */
const char *tmk_rpc_client_url(const tmk_rpc_client *client);

/* Waits up to `timeout_ns` for a connection; 0 only looks. The error says why there is none. */
bool tmk_rpc_client_wait(tmk_rpc_client *client, int64_t timeout_ns, GError **error);

/* The largest request that the server takes; 0 until it has been reached. A larger one fails with
 * TMK_RESOURCE_EXHAUSTED and is not sent. */
size_t tmk_rpc_client_max_request_bytes(tmk_rpc_client *client);

/* Calls `method` ("Publish") of `service` (&telemark__v1__ingest__descriptor) and waits. Release
 * the response with tmk_message_free. */
void *tmk_rpc_unary(tmk_rpc_client *client, const ProtobufCServiceDescriptor *service,
                    const char *method, const ProtobufCMessage *request,
                    const tmk_rpc_options *options, GError **error);

/* Gets either `response`, which it owns (tmk_message_free), or `error`, which it borrows. It runs
 * on one of the library's threads and must not block. It may start calls. */
typedef void (*tmk_rpc_callback)(void *response, const GError *error, void *data);

/* Packs the request and returns at once. `callback` runs exactly once, never inside this call. */
void tmk_rpc_unary_async(tmk_rpc_client *client, const ProtobufCServiceDescriptor *service,
                         const char *method, const ProtobufCMessage *request,
                         const tmk_rpc_options *options, tmk_rpc_callback callback, void *data);

/* Starts a call and returns at once; any failure comes from tmk_rpc_stream_next. A unary method
 * may be called this way too, which lets it be cancelled. */
tmk_rpc_stream *tmk_rpc_stream_open(tmk_rpc_client *client,
                                    const ProtobufCServiceDescriptor *service, const char *method,
                                    const ProtobufCMessage *request,
                                    const tmk_rpc_options *options);

/* Waits for the next message; release it with tmk_message_free. Gives NULL at the end, and sets
 * `error` only if the call failed. The server is held back for as long as nobody reads. */
void *tmk_rpc_stream_next(tmk_rpc_stream *stream, GError **error);

/* The same two for a method known only by name, such as "telemark.v1.Query/Sql". */
tmk_rpc_stream *tmk_rpc_stream_open_packed(tmk_rpc_client *client, const char *method,
                                           GBytes *request, const tmk_rpc_options *options);
GBytes *tmk_rpc_stream_next_packed(tmk_rpc_stream *stream, GError **error);

/* Waits up to `timeout_ns` (0 only looks), and says whether _next would now return at once. */
bool tmk_rpc_stream_wait(tmk_rpc_stream *stream, int64_t timeout_ns);

/* After the end: what the handler added under `key`, or NULL. */
const char *tmk_rpc_stream_trailer(tmk_rpc_stream *stream, const char *key);

/* Tells the server, and makes _next fail with TMK_CANCELLED, also in a thread that is waiting. */
void tmk_rpc_stream_cancel(tmk_rpc_stream *stream);

/* Cancels the call if it is still open. The client may have been freed already. */
void tmk_rpc_stream_free(tmk_rpc_stream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_rpc_stream, tmk_rpc_stream_free)
