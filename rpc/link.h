/* One attempt to connect to a server and, if it succeeds, that connection until it is lost. Each
 * link has an nng socket to itself, so no request can stray onto a later connection.
 *
 * Threads: any. Nothing here waits. Events run on the library's threads with no lock held, never
 * inside one of these functions, and may still come just after the link is closed. */
#pragma once

#include "rpc/envelope.h"
#include "rpc/tls.h"
#include "rpc/url.h"

typedef struct tmk_rpc_link tmk_rpc_link;

typedef struct {
    const tmk_rpc_url *url;
    tmk_rpc_client_tls *tls; /* For tls+tcp://. The link takes a reference. */
    unsigned attempt;        /* Picks among the host's addresses. */
    size_t max_message_bytes;
    int64_t patience_ns;

    void (*up)(tmk_rpc_link *link, size_t max_request_bytes, void *data);
    void (*reply)(tmk_rpc_link *link, uint64_t call_id, const tmk_rpc_reply *reply, void *data);
    /* At most once. No request is answered afterwards. */
    void (*down)(tmk_rpc_link *link, const char *cause, void *data);
    GDestroyNotify release; /* Once the link needs neither `data` nor `url`. */
    void *data;
} tmk_rpc_link_options;

tmk_rpc_link *tmk_rpc_link_open(const tmk_rpc_link_options *options);

/* Only once it is up. The reply to a START or NEXT comes as an event. */
void tmk_rpc_link_send(tmk_rpc_link *link, const tmk_rpc_request *request);

/* Also after `down`. It may run `release`. */
void tmk_rpc_link_close(tmk_rpc_link *link);
