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

/* Starts nng's threads. Release the result with nng_tls_config_free. */
struct nng_tls_config *tmk_rpc_tls_for_server(const tmk_rpc_tls_files *files, GError **error);

/* A g_atomic_rc_box. */
typedef struct {
    struct nng_tls_config *config;
    char *failure; /* What to say of a failed handshake. nng does not tell which check it failed. */
} tmk_rpc_client_tls;

/* For dialling `host`. Starts nng's threads. */
tmk_rpc_client_tls *tmk_rpc_client_tls_new(const tmk_rpc_tls_files *files, const char *host,
                                           GError **error);
void tmk_rpc_client_tls_free(tmk_rpc_client_tls *tls);
