/* One HTTP request, read whole, and the ways to answer it. A route answers exactly once.
 *
 * Threads: the connection's own. */
#pragma once

#include "collector/health.h"
#include "collector/http/trace_intake.h"
#include "rpc/catalog.h"

#include <microhttpd.h>
#include <stdatomic.h>

/* What all exchanges share. */
typedef struct {
    tmk_rpc_dispatcher *dispatcher;
    tmk_rpc_catalog *catalog;
    tmk_health *health;
    tmk_trace_intake *traces;
    unsigned idle_seconds;
    atomic_bool stopping;
} tmk_site;

typedef struct {
    tmk_site *site;
    struct MHD_Connection *connection;
    const char *path;
    GByteArray *body;
    bool answered;
} tmk_exchange;

#define TMK_HTTP_TEXT "text/plain; charset=utf-8"
#define TMK_HTTP_JSON "application/json"

/* NULL if the request has none. */
const char *tmk_exchange_header(const tmk_exchange *exchange, const char *name);

/* The request's Content-Type in lower case, without parameters, or "". The caller owns it. */
char *tmk_exchange_media_type(const tmk_exchange *exchange);

/* The weight that the value of an Accept or Accept-Encoding header gives a type or a coding, by its
 * most exact entry. 0 if it is not accepted. */
double tmk_http_weight(const char *accept, const char *type);

/* `headers` is name, value, name, value, and may be NULL. Takes a reference to `body`. */
void tmk_exchange_send(tmk_exchange *exchange, unsigned status, const char *type, GBytes *body,
                       const GPtrArray *headers);

void tmk_exchange_send_line(tmk_exchange *exchange, unsigned status, const char *line);

unsigned tmk_http_status_of(tmk_code code);

/* Appends an error as the Connect protocol has it: {"code": ..., "message": ...}. */
void tmk_http_append_error(GString *out, const GError *error);

/* Answers with that. A `status` of 0 is the one that goes with the error's code. */
void tmk_exchange_fail(tmk_exchange *exchange, unsigned status, const GError *error,
                       const GPtrArray *headers);

/* The same, with an error made of its arguments. */
void tmk_exchange_refuse(tmk_exchange *exchange, unsigned status, tmk_code code, const char *format,
                         ...) G_GNUC_PRINTF(4, 5);

typedef enum {
    TMK_BODY_GOES_ON,
    TMK_BODY_ENDS,
    TMK_BODY_BREAKS, /* The connection closes, so that the client sees that it has only a part. */
} tmk_body_state;

typedef struct {
    tmk_body_state (*write)(void *data, GString *out); /* Appends more of it. It may wait. */
    void *data;
    GDestroyNotify release;
    bool may_compress; /* With gzip, if the client accepts that. */
} tmk_body;

/* Answers 200 with a body that is written as fast as the client reads it. */
void tmk_exchange_stream(tmk_exchange *exchange, const char *type, const GPtrArray *headers,
                         tmk_body body);
