/* The certificate that HTTPS connections get, and whom they must show one from. It can be changed
 * while the server runs, which libmicrohttpd's own cannot.
 *
 * Threads: any. */
#pragma once

#include "rpc/tls.h"

#include <microhttpd.h>

typedef struct tmk_https tmk_https;

tmk_https *tmk_https_new(const tmk_rpc_tls_files *files, GError **error);
void tmk_https_free(tmk_https *https);

bool tmk_https_renew(tmk_https *https, const tmk_rpc_tls_files *files, GError **error);

enum {
    TMK_HTTPS_OPTIONS = 5
};

/* Fills in what the daemon must be started with, and MHD_OPTION_END. */
void tmk_https_options(tmk_https *https, struct MHD_OptionItem options[TMK_HTTPS_OPTIONS]);
