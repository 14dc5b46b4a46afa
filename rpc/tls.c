#include "rpc/tls.h"

#include "rpc/pem.h"
#include "rpc/socket.h"

#include <nng/supplemental/tls/tls.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(nng_tls_config, nng_tls_config_free)

static bool is_given(const char *text)
{
    return text != NULL && *text != '\0';
}

static bool present(nng_tls_config *config, const tmk_rpc_tls_files *files, GError **error)
{
    if (!is_given(files->certificate) || !is_given(files->key)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "TLS needs both a certificate and its key");
    }
    g_autoptr(tmk_pem_certificates) own = tmk_pem_read_certificates(files->certificate, error);
    g_autoptr(tmk_pem_key) key = own != NULL ? tmk_pem_read_key(files->key, error) : NULL;
    if (key == NULL) {
        return false;
    }
    if (!tmk_pem_is_pair(own, key)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "the key '%s' does not belong to the first certificate in '%s'", files->key,
                        files->certificate);
    }
    int result = nng_tls_config_own_cert(config, own->text, key->text, NULL);
    return result == 0 || tmk_fail(error, TMK_INVALID_ARGUMENT, "cannot use '%s': %s",
                                   files->certificate, nng_strerror(result));
}

static bool trust(nng_tls_config *config, const char *path, GError **error)
{
    g_autoptr(tmk_pem_certificates) authorities = tmk_pem_read_certificates(path, error);
    if (authorities == NULL) {
        return false;
    }
    tmk_rpc_require(nng_tls_config_auth_mode(config, NNG_TLS_AUTH_MODE_REQUIRED));
    int result = nng_tls_config_ca_chain(config, authorities->text, NULL);
    return result == 0 ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "cannot use '%s': %s", path, nng_strerror(result));
}

static nng_tls_config *new_config(nng_tls_mode mode, GError **error)
{
    tmk_rpc_prepare_nng();
    nng_tls_config *config;
    int result = nng_tls_config_alloc(&config, mode);
    if (result != 0) {
        g_set_error(error, TMK_ERROR, TMK_UNAVAILABLE, "cannot start nng's TLS: %s",
                    nng_strerror(result));
        return NULL;
    }
    return config;
}

nng_tls_config *tmk_rpc_tls_for_server(const tmk_rpc_tls_files *files, GError **error)
{
    g_autoptr(nng_tls_config) config = new_config(NNG_TLS_MODE_SERVER, error);
    if (config == NULL || !present(config, files, error) ||
        (is_given(files->authorities) && !trust(config, files->authorities, error))) {
        return NULL;
    }
    return g_steal_pointer(&config);
}

tmk_rpc_client_tls *tmk_rpc_client_tls_new(const tmk_rpc_tls_files *files, const char *host,
                                           GError **error)
{
    if (!is_given(files->authorities)) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "TLS needs the certificate of an authority to trust");
        return NULL;
    }
    g_autoptr(nng_tls_config) config = new_config(NNG_TLS_MODE_CLIENT, error);
    bool presents = is_given(files->certificate) || is_given(files->key);
    if (config == NULL || !trust(config, files->authorities, error) ||
        (presents && !present(config, files, error))) {
        return NULL;
    }
    /* Without a name, nng would accept any certificate that the authority has signed. */
    const char *name = is_given(files->name) ? files->name : host;
    int result = nng_tls_config_server_name(config, name);
    if (result != 0) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT, "cannot require the name '%s': %s",
                    name, nng_strerror(result));
        return NULL;
    }
    tmk_rpc_client_tls *tls = g_atomic_rc_box_new(tmk_rpc_client_tls);
    tls->config = g_steal_pointer(&config);
    tls->failure = g_strdup_printf(
        "the TLS handshake failed; check that it speaks TLS, that its certificate is in date, has "
        "the DNS name '%s' (--tls-name) and comes from an authority in '%s' (--tls-ca), and that "
        "it %s",
        name, files->authorities,
        presents ? "trusts this client's certificate" : "needs no client certificate");
    return tls;
}

static void clear_client_tls(void *data)
{
    tmk_rpc_client_tls *tls = data;
    nng_tls_config_free(tls->config);
    g_free(tls->failure);
}

void tmk_rpc_client_tls_free(tmk_rpc_client_tls *tls)
{
    g_atomic_rc_box_release_full(tls, clear_client_tls);
}
