/* The error for a span name that has no spans. */
#pragma once

#include "query/sql/session.h"

/* Fails with TMK_NOT_FOUND, and says when and where the last span of that name began, or else
 * names the nearest name. `name` may be a glob. It takes back the kept graph. */
bool tmk_fail_no_such_span(tmk_session *session, const char *name, GError **error);
