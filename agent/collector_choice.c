#include "agent/collector_choice.h"

#include "agent/identity.h"
#include "rpc/url.h"

/* Without the scheme, so that turning TLS on moves no host. */
static char *score(const char *text, const char *host)
{
    g_autoptr(tmk_rpc_url) url = tmk_rpc_url_parse(text, NULL);
    g_autofree char *address = g_ascii_strdown(strstr(url->text, "://") + strlen("://"), -1);
    g_autofree char *both = g_strconcat(address, " ", host, NULL);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
}

const char *tmk_choose_collector(const char *const *urls, const char *host)
{
    const char *chosen = NULL;
    g_autofree char *best = NULL;
    for (; *urls != NULL; urls++) {
        g_autofree char *own = score(*urls, host);
        if (g_strcmp0(own, best) > 0) {
            g_free(best);
            best = g_steal_pointer(&own);
            chosen = *urls;
        }
    }
    return chosen;
}

tmk_rpc_client *tmk_connect_to_own_collector(const tmk_options *options, GError **error)
{
    const char *url =
        tmk_choose_collector(tmk_options_list(options, "collector"), tmk_host_name_of(options));
    return tmk_credentials_connect(options, url, NULL, error);
}
