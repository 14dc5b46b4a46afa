#include "collector/exposure.h"

#include "access/folder.h"
#include "base/log.h"
#include "collector/http/address.h"
#include "rpc/pem.h"

enum {
    WARNING_DAYS = 30
};

const tmk_option tmk_exposure_options[] = {
    {.name = "access",
     .placeholder = "DIR",
     .help = "The folder that `telemark secure` made. With it, every call needs a token"},
    {.name = "tls-cert",
     .placeholder = "FILE",
     .help = "A certificate of your own for TLS, followed by any intermediates. Empty: the "
             "one in --access"},
    {.name = "tls-key", .placeholder = "FILE", .help = "That certificate's private key"},
    {.name = "tls-client-ca",
     .placeholder = "FILE",
     .help = "Clients that use TLS must also show a certificate from one of these authorities"},
    {.name = "insecure",
     .type = TMK_OPTION_BOOL,
     .help = "Allow addresses that other hosts can reach, even without TLS and tokens"},
    {0},
};

bool tmk_exposure_check(const tmk_options *options, const char *address, const tmk_rpc_url *url,
                        GError **error)
{
    bool has_tokens = *tmk_options_text(options, "access") != '\0';
    bool has_tls = url->scheme == TMK_RPC_TLS;
    if (tmk_rpc_url_is_local(url) || (has_tokens && has_tls)) {
        return true;
    }
    const char *lack = has_tls ? "tokens" : has_tokens ? "TLS" : "TLS or tokens";
    if (!tmk_options_bool(options, "insecure")) {
        return tmk_fail(error, TMK_FAILED_PRECONDITION,
                        "other hosts could reach %s, without %s; use a loopback address, or "
                        "%s with --access DIR, which `telemark secure` "
                        "makes, or add --insecure on a network that you trust",
                        address, lack,
                        g_str_equal(address, tmk_options_text(options, "http"))
                            ? "--http https://HOST:PORT"
                            : "--listen tls+tcp://HOST:PORT");
    }
    tmk_log_warn("%s is open to whoever can reach it, without %s (--insecure)", address, lack);
    return true;
}

static bool listens_with_tls(const tmk_options *options)
{
    for (const char *const *text = tmk_options_list(options, "listen"); *text != NULL; text++) {
        g_autoptr(tmk_rpc_url) url = tmk_rpc_url_parse(*text, NULL);
        if (url->scheme == TMK_RPC_TLS) {
            return true;
        }
    }
    return false;
}

static void warn_of_expiry(const char *path)
{
    g_autoptr(tmk_pem_certificates) own = tmk_pem_read_certificates(path, NULL);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autoptr(GDateTime) end = own != NULL ? tmk_pem_time(&own->chain.valid_to) : NULL;
    if (end != NULL && g_date_time_difference(end, now) < WARNING_DAYS * G_TIME_SPAN_DAY) {
        g_autofree char *day = g_date_time_format(end, "%F");
        tmk_log_warn("clients refuse the certificate '%s' after %s; renew it, and reload", path,
                     day);
    }
}

void tmk_certificate_files_clear(tmk_certificate_files *found)
{
    g_free(found->certificate);
    g_free(found->key);
}

bool tmk_exposure_find_certificate(const tmk_options *options, tmk_certificate_files *found,
                                   GError **error)
{
    const char *certificate = tmk_options_text(options, "tls-cert");
    const char *key = tmk_options_text(options, "tls-key");
    const char *authorities = tmk_options_text(options, "tls-client-ca");
    const char *folder = tmk_options_text(options, "access");
    bool has_own = *certificate != '\0' || *key != '\0';
    g_autoptr(tmk_rpc_url) http = tmk_http_parse_address(tmk_options_text(options, "http"), NULL);
    if (!listens_with_tls(options) && (http == NULL || http->scheme != TMK_RPC_TLS)) {
        return (!has_own && *authorities == '\0') ||
               tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "the --tls options have no effect without --listen tls+tcp://HOST:PORT or "
                        "--http https://HOST:PORT");
    }
    if (!has_own && *folder == '\0') {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "TLS needs a certificate; give --access DIR, which `telemark secure` "
                        "makes, or --tls-cert and --tls-key");
    }
    if (has_own && (*certificate == '\0' || *key == '\0')) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "TLS needs both a certificate and its key");
    }
    found->certificate =
        has_own ? g_strdup(certificate) : g_build_filename(folder, TMK_ACCESS_CERTIFICATE, NULL);
    found->key = has_own ? g_strdup(key) : g_build_filename(folder, TMK_ACCESS_KEY, NULL);
    found->files = (tmk_rpc_tls_files){
        .certificate = found->certificate, .key = found->key, .authorities = authorities};
    return true;
}

bool tmk_exposure_secure(const tmk_options *options, const tmk_listeners *listeners, GError **error)
{
    g_auto(tmk_certificate_files) found = {0};
    if (!tmk_exposure_find_certificate(options, &found, error)) {
        return false;
    }
    if (found.certificate == NULL) {
        return true;
    }
    if ((listens_with_tls(options) &&
         !tmk_rpc_server_use_tls(listeners->rpc, &found.files, error)) ||
        (listeners->http != NULL && !tmk_http_renew(listeners->http, &found.files, error))) {
        return false;
    }
    warn_of_expiry(found.certificate);
    return true;
}

void tmk_exposure_remind(const tmk_options *options)
{
    g_auto(tmk_certificate_files) found = {0};
    if (tmk_exposure_find_certificate(options, &found, NULL) && found.certificate != NULL) {
        warn_of_expiry(found.certificate);
    }
}

static bool renew(void *listeners, const tmk_options *options, GError **error)
{
    return tmk_exposure_secure(options, listeners, error);
}

static const char *const live_names[] = {"tls-cert", "tls-key", "tls-client-ca", NULL};

const tmk_live_part tmk_exposure_part = {.names = live_names, .rereads = true, .apply = renew};
