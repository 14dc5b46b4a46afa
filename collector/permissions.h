/* What each role may call, and what a token that is bound to a host may say. Any thread may call.
 */
#pragma once

#include "access/tokens.h"

/* `method` is such as "telemark.v1.Query/Sql". Fails with TMK_PERMISSION_DENIED, or with
 * TMK_UNIMPLEMENTED if it is not in methods/list.c. */
bool tmk_permit_method(const tmk_token *token, const char *method, GError **error);

/* For a method that was permitted to a token bound to `host`. Fails with TMK_PERMISSION_DENIED. */
bool tmk_permit_request(const char *host, const char *method, const void *request, GError **error);

/* For a method's `check_host`: fails unless the two are the same. */
bool tmk_permit_host(const char *bound, const char *claimed, GError **error);
