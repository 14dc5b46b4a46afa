#include "collector/http/origin.h"

/* Without brackets, a port or a final dot. The caller owns it. */
static char *name_in(const char *authority)
{
    size_t size = *authority == '[' ? strcspn(++authority, "]") : strcspn(authority, ":");
    return g_ascii_strdown(authority, (gssize)(size - (size > 0 && authority[size - 1] == '.')));
}

static bool is_listed(const char *authority, const char *const *names)
{
    g_autofree char *name = name_in(authority);
    for (; *names != NULL; names++) {
        if (g_ascii_strcasecmp(*names, name) == 0) {
            return true;
        }
    }
    return false;
}

/* Whoever owns a name can point it here, and is then the same origin to a browser. Nobody can do so
 * with an address or localhost, nor past a certificate. */
static bool check_host(const char *host, const char *const *names, GError **error)
{
    g_autofree char *name = name_in(host);
    return g_hostname_is_ip_address(name) || g_str_equal(name, "localhost") ||
           is_listed(host, names) ||
           tmk_fail(error, TMK_PERMISSION_DENIED,
                    "this collector does not go by the name '%.255s'; use its address, or add the "
                    "name to its --http-names",
                    name);
}

/* A proxy may end TLS, so the scheme need not be ours. */
static bool is_own(const char *origin, const char *host, bool has_tls)
{
    if (g_str_has_prefix(origin, "https://")) {
        return g_ascii_strcasecmp(origin + strlen("https://"), host) == 0;
    }
    return !has_tls && g_str_has_prefix(origin, "http://") &&
           g_ascii_strcasecmp(origin + strlen("http://"), host) == 0;
}

bool tmk_origin_check(const tmk_provenance *request, const char *const *names, bool has_tls,
                      GError **error)
{
    if (request->host != NULL && !has_tls && !check_host(request->host, names, error)) {
        return false;
    }
    bool is_link = request->is_get && g_strcmp0(request->fetch_destination, "document") == 0;
    bool is_foreign = request->fetch_site != NULL && !is_link &&
                      !g_str_equal(request->fetch_site, "same-origin") &&
                      !g_str_equal(request->fetch_site, "none");
    if (request->origin != NULL) {
        is_foreign |= request->host == NULL || !is_own(request->origin, request->host, has_tls);
    }
    return !is_foreign ||
           tmk_fail(error, TMK_PERMISSION_DENIED,
                    "a page of another origin may not call this collector; if this came through a "
                    "proxy, have that pass the Host header on unchanged");
}
