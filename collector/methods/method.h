/* An RPC method of the collector. A new one is a line in its .proto file, a file in this folder and
 * a row in list.c.
 *
 * Threads: any. */
#pragma once

#include "access/tokens.h"
#include "collector/services.h"
#include "query/sql/engine.h"
#include "telemark/v1/admin.pb-c.h"
#include "telemark/v1/query.pb-c.h"

enum {
    TMK_FOR_PUBLISH = 1 << TMK_ROLE_PUBLISH,
    TMK_FOR_READ = 1 << TMK_ROLE_READ
};

typedef struct {
    const ProtobufCServiceDescriptor *service;
    const char *name; /* As in the .proto file. */
    unsigned roles;   /* Who may call it besides admin. */
    /* For a request that speaks for a host: whether a token that is bound to `host` may send it. */
    bool (*check_host)(const char *host, const void *request, GError **error);

    /* It has one of these two. The first takes the call, and must not block. */
    void (*serve)(const tmk_services *services, tmk_rpc_call *call, const void *request);
    /* Runs in a query worker, under the limits on queries, and answers with tmk_worker_reply. */
    bool (*query)(tmk_engine *engine, const void *request, GError **error);
} tmk_method;

/* Ends with NULL. */
extern const tmk_method *const tmk_methods[];

/* The place in that list of one such as "telemark.v1.Query/Sql", or -1. */
int tmk_method_find(const char *full_name);
