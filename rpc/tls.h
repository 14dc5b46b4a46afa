/* What one end of a TLS connection presents and trusts. Any thread may call. */
#pragma once

#include "base/error.h"

/* The paths of PEM files. NULL or "" means none. */
typedef struct {
    const char *certificate; /* This end's own, followed by any intermediates. */
    const char *key;         /* Its private key, unencrypted. */
    const char *authorities; /* Who may vouch for the other end. A server with none asks nobody. */
    const char *name;        /* What a client requires of the server. None: the URL's host. */
} tmk_rpc_tls_files;

struct nng_tls_config;

/* They start nng's threads. Release the result with nng_tls_config_free. */
struct nng_tls_config *tmk_rpc_tls_for_server(const tmk_rpc_tls_files *files, GError **error);
struct nng_tls_config *tmk_rpc_tls_for_client(const tmk_rpc_tls_files *files, const char *host,
                                              GError **error);

/* The name that a client which dials `host` requires. */
const char *tmk_rpc_tls_name(const tmk_rpc_tls_files *files, const char *host);
