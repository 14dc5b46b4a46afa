#include "collector/http/tls.h"

#include "rpc/pem.h"

#include <gnutls/gnutls.h>

/* A g_atomic_rc_box, which each connection holds until it closes. */
typedef struct {
    gnutls_certificate_credentials_t handle;
    tmk_pem_certificates *own;
    tmk_pem_key *key;
    bool asks_clients;
} credentials;

struct tmk_https {
    GMutex lock;
    credentials *current;
};

static void clear_credentials(void *data)
{
    credentials *self = data;
    g_clear_pointer(&self->handle, gnutls_certificate_free_credentials);
    g_clear_pointer(&self->own, tmk_pem_certificates_free);
    g_clear_pointer(&self->key, tmk_pem_key_free);
}

static void unref_credentials(credentials *self)
{
    g_atomic_rc_box_release_full(self, clear_credentials);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(credentials, unref_credentials)

#define DATUM(text) (&(gnutls_datum_t){(unsigned char *)(text), (unsigned)strlen(text)})

static bool check(int result, const char *path, GError **error)
{
    return result >= 0 || tmk_fail(error, TMK_INVALID_ARGUMENT, "cannot use '%s' for HTTPS: %s",
                                   path, gnutls_strerror(result));
}

static bool trust(credentials *self, const char *path, GError **error)
{
    self->asks_clients = true;
    g_autoptr(tmk_pem_certificates) authorities = tmk_pem_read_certificates(path, error);
    return authorities != NULL &&
           check(gnutls_certificate_set_x509_trust_mem(self->handle, DATUM(authorities->text),
                                                       GNUTLS_X509_FMT_PEM),
                 path, error);
}

static credentials *load(const tmk_rpc_tls_files *files, GError **error)
{
    g_autoptr(credentials) self = g_atomic_rc_box_new0(credentials);
    self->own = tmk_pem_read_certificates(files->certificate, error);
    self->key = self->own != NULL ? tmk_pem_read_key(files->key, error) : NULL;
    bool loaded =
        self->key != NULL &&
        check(gnutls_certificate_allocate_credentials(&self->handle), files->certificate, error) &&
        check(gnutls_certificate_set_x509_key_mem(self->handle, DATUM(self->own->text),
                                                  DATUM(self->key->text), GNUTLS_X509_FMT_PEM),
              files->certificate, error) &&
        (*files->authorities == '\0' || trust(self, files->authorities, error));
    return loaded ? g_steal_pointer(&self) : NULL;
}

tmk_https *tmk_https_new(const tmk_rpc_tls_files *files, GError **error)
{
    credentials *first = load(files, error);
    if (first == NULL) {
        return NULL;
    }
    tmk_https *https = g_new(tmk_https, 1);
    https->current = first;
    g_mutex_init(&https->lock);
    return https;
}

void tmk_https_free(tmk_https *https)
{
    unref_credentials(https->current);
    g_mutex_clear(&https->lock);
    g_free(https);
}

bool tmk_https_renew(tmk_https *https, const tmk_rpc_tls_files *files, GError **error)
{
    credentials *next = load(files, error);
    if (next != NULL) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&https->lock);
        unref_credentials(https->current);
        https->current = next;
    }
    return next != NULL;
}

/* This comes before the handshake. */
static void on_connection(void *data, struct MHD_Connection *connection, void **held,
                          enum MHD_ConnectionNotificationCode what)
{
    if (what == MHD_CONNECTION_NOTIFY_CLOSED) {
        unref_credentials(*held);
        return;
    }
    tmk_https *https = data;
    g_mutex_lock(&https->lock);
    credentials *current = *held = g_atomic_rc_box_acquire(https->current);
    g_mutex_unlock(&https->lock);
    gnutls_session_t session =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, current->handle);
    if (current->asks_clients) {
        gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUIRE);
        gnutls_session_set_verify_cert(session, NULL, 0);
    }
}

void tmk_https_options(tmk_https *https, struct MHD_OptionItem options[TMK_HTTPS_OPTIONS])
{
    const struct MHD_OptionItem all[TMK_HTTPS_OPTIONS] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, https->current->own->text},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, https->current->key->text},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, https},
        {MHD_OPTION_END, 0, NULL},
    };
    memcpy(options, all, sizeof all);
}
