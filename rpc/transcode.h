/* Between a packed message and proto3's JSON for it, with no generated code. The well-known types,
 * such as Timestamp, get no special form. `type` is a full name.
 *
 * Threads: any number at once. */
#pragma once

#include "base/json.h"
#include "rpc/catalog.h"

/* A field goes by either of its names. Fails with TMK_INVALID_ARGUMENT, saying where; an unknown
 * field or enum value gets the nearest. The caller owns the result. */
GBytes *tmk_rpc_from_json(const tmk_rpc_catalog *catalog, const char *type, const char *text,
                          size_t size, GError **error);

/* Unknown fields are left out, and so are fields at their default unless `with_defaults`. If
 * `message` is malformed it fails with TMK_INVALID_ARGUMENT, having written a part. */
bool tmk_rpc_to_json(const tmk_rpc_catalog *catalog, const char *type, GBytes *message,
                     bool with_defaults, tmk_json_writer *json, GError **error);
