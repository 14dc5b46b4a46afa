/* Who can reach the collector: its options for TLS and tokens, and the refusal of an address that
 * they leave open.
 *
 * Threads: the main one. */
#pragma once

#include "base/controls.h"
#include "collector/http/server.h"
#include "rpc/server.h"
#include "rpc/url.h"

extern const tmk_option tmk_exposure_options[];

/* `address` is what the user wrote, and `url` what it means. */
bool tmk_exposure_check(const tmk_options *options, const char *address, const tmk_rpc_url *url,
                        GError **error);

typedef struct {
    tmk_rpc_tls_files files; /* Its certificate is NULL if no address has TLS. */
    char *certificate, *key;
} tmk_certificate_files;

void tmk_certificate_files_clear(tmk_certificate_files *found);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tmk_certificate_files, tmk_certificate_files_clear)

/* `found` must be zeroed, and borrows from the options. */
bool tmk_exposure_find_certificate(const tmk_options *options, tmk_certificate_files *found,
                                   GError **error);

typedef struct {
    tmk_rpc_server *rpc;
    tmk_http *http; /* Or NULL. */
} tmk_listeners;

/* Gives them the certificate, if an address needs it. */
bool tmk_exposure_secure(const tmk_options *options, const tmk_listeners *listeners,
                         GError **error);

/* Warns again, as that does, if the certificate is near its end. */
void tmk_exposure_remind(const tmk_options *options);

/* Reads the TLS files again. Its data is the tmk_listeners. */
extern const tmk_live_part tmk_exposure_part;
