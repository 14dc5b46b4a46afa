/* Keeps out what a browser sends for a page of another origin, which on loopback would otherwise
 * have all the rights of the browser's user. Any thread may call. */
#pragma once

#include "base/error.h"

/* The headers of a request. Each may be NULL. */
typedef struct {
    const char *host, *origin;
    const char *fetch_site, *fetch_destination; /* Sec-Fetch-Site and Sec-Fetch-Dest. */
    bool is_get;
} tmk_provenance;

/* `names` are those that the server goes by besides addresses and localhost, and ends with NULL.
 * Fails with TMK_PERMISSION_DENIED. */
bool tmk_origin_check(const tmk_provenance *request, const char *const *names, bool has_tls,
                      GError **error);
