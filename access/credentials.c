#include "access/credentials.h"

#include "access/tokens.h"
#include "base/text_file.h"
#include "rpc/url.h"

static bool check_token_file(const char *text, GError **error)
{
    return !tmk_token_is_well_formed(text) ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "expected the name of a file that holds the token, not the token itself");
}

const tmk_option tmk_credential_options[] = {
    {.name = "token-file",
     .placeholder = "FILE",
     .check = check_token_file,
     .help = "The file that holds the token for the collector"},
    {.name = "token",
     .secret = true,
     .no_flag = true,
     .help = "The token itself, instead of a file"},
    {.name = "tls-ca",
     .initial = "/etc/ssl/certs/ca-certificates.crt",
     .placeholder = "FILE",
     .help = "The authorities that may vouch for a collector at tls+tcp://"},
    {.name = "tls-name",
     .placeholder = "NAME",
     .help = "The name that the collector's certificate must have. Empty: the host in --collector"},
    {.name = "tls-client-cert",
     .placeholder = "FILE",
     .help = "A certificate to show to a collector that asks for one"},
    {.name = "tls-client-key", .placeholder = "FILE", .help = "That certificate's private key"},
    {.name = "insecure",
     .type = TMK_OPTION_BOOL,
     .help = "Allow the token to go to another host unencrypted"},
    {0},
};

/* Gives "" for none. Of a file and a value, that from the stronger source counts. */
static char *read_token(const tmk_options *options, GError **error)
{
    const char *path = tmk_options_text(options, "token-file");
    const char *value = tmk_options_text(options, "token");
    tmk_option_source file_source = tmk_options_source(options, "token-file");
    tmk_option_source value_source = tmk_options_source(options, "token");
    if (*path != '\0' && *value != '\0' && file_source == value_source) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "both token and token-file are set; keep only one");
        return NULL;
    }
    bool from_file = *path != '\0' && (*value == '\0' || file_source > value_source);
    g_autofree char *token = from_file ? tmk_text_file_read(path, "the token file", error)
                                       : g_strdup(tmk_text_skip_bom(value));
    if (token == NULL) {
        return NULL;
    }
    g_strstrip(token);
    if ((from_file || *token != '\0') && !tmk_token_is_well_formed(token)) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "%s must hold one token and nothing else: " TMK_TOKEN_PREFIX
                    " and %d hexadecimal digits, as `telemark token add` prints it",
                    from_file ? path : "TELEMARK_TOKEN, or the key 'token',", TMK_TOKEN_DIGITS);
        return NULL;
    }
    return g_steal_pointer(&token);
}

/* Gives them to `client`, or to a new one if that is NULL. */
static tmk_rpc_client *use_credentials(tmk_rpc_client *client, const tmk_options *options,
                                       const char *address, const tmk_rpc_client_options *settings,
                                       GError **error)
{
    g_autoptr(tmk_rpc_url) url = tmk_rpc_url_parse(address, error);
    if (url == NULL) {
        g_prefix_error(error, "--collector: ");
        return NULL;
    }
    g_autofree char *token = read_token(options, error);
    if (token == NULL) {
        return NULL;
    }
    if (*token != '\0' && url->scheme != TMK_RPC_TLS && !tmk_rpc_url_is_local(url) &&
        !tmk_options_bool(options, "insecure")) {
        g_set_error(error, TMK_ERROR, TMK_FAILED_PRECONDITION,
                    "the token would go to %s unencrypted; use tls+tcp://, or add --insecure on a "
                    "network that you trust",
                    url->text);
        return NULL;
    }
    g_autofree char *bearer = g_strconcat(TMK_TOKEN_SCHEME, token, NULL);
    const char *metadata[] = {TMK_TOKEN_KEY, bearer, NULL};
    tmk_rpc_client_options all = settings != NULL ? *settings : (tmk_rpc_client_options){0};
    all.metadata = *token != '\0' ? metadata : NULL;
    all.tls = (tmk_rpc_tls_files){.certificate = tmk_options_text(options, "tls-client-cert"),
                                  .key = tmk_options_text(options, "tls-client-key"),
                                  .authorities = tmk_options_text(options, "tls-ca"),
                                  .name = tmk_options_text(options, "tls-name")};
    if (client == NULL) {
        return tmk_rpc_client_new(url->text, &all, error);
    }
    return tmk_rpc_client_renew(client, &all, error) ? client : NULL;
}

tmk_rpc_client *tmk_credentials_connect(const tmk_options *options, const char *url,
                                        const tmk_rpc_client_options *settings, GError **error)
{
    return use_credentials(NULL, options, url, settings, error);
}

static bool renew(void *client, const tmk_options *options, GError **error)
{
    return use_credentials(client, options, tmk_rpc_client_url(client), NULL, error) != NULL;
}

static const char *const live_names[] = {"token-file",      "token",          "tls-ca", "tls-name",
                                         "tls-client-cert", "tls-client-key", NULL};

const tmk_live_part tmk_credentials_part = {.names = live_names, .rereads = true, .apply = renew};
