/* The error for a span name that has no spans. */
#pragma once

#include "query/sql/session.h"

/* Fails with TMK_NOT_FOUND, and says when spans of that name were recorded, or else names the
 * nearest name. `name` may be a glob. */
bool tmk_fail_no_such_span(tmk_session *session, const char *name, GError **error);
