/* Methods and message types known at run time, from a packed FileDescriptorSet. protobuf-c's own
 * descriptors lack streaming, maps and JSON names.
 *
 * Threads: any number at once. */
#pragma once

#include "rpc/client.h"

typedef struct tmk_rpc_catalog tmk_rpc_catalog;

typedef struct {
    char *name;        /* "package.Service/Method". */
    const char *input; /* Full names of message types. */
    const char *output;
    bool streaming;
} tmk_rpc_signature;

/* Fails with TMK_INVALID_ARGUMENT if `files` is malformed or uses a type that it does not hold. */
tmk_rpc_catalog *tmk_rpc_catalog_new(const uint8_t *files, size_t size, GError **error);

/* Asks a server, and waits. The result has only the methods of the services that it serves. */
tmk_rpc_catalog *tmk_rpc_catalog_fetch(tmk_rpc_client *client, const tmk_rpc_options *options,
                                       GError **error);

void tmk_rpc_catalog_free(tmk_rpc_catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_rpc_catalog, tmk_rpc_catalog_free)

/* Of tmk_rpc_signature, sorted by name. Borrowed. */
const GPtrArray *tmk_rpc_catalog_methods(const tmk_rpc_catalog *catalog);

/* By its full name or any unambiguous end of it ("Sql", "query.sql"), in any letter case. The error
 * names the candidates, or the nearest. */
const tmk_rpc_signature *tmk_rpc_catalog_find(const tmk_rpc_catalog *catalog, const char *name,
                                              GError **error);

/* The method and every type that it uses, as a .proto file would say it. The caller owns it. */
char *tmk_rpc_catalog_describe(const tmk_rpc_catalog *catalog, const tmk_rpc_signature *method);
