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

typedef enum {
    TMK_SPELT_IN_BASE64,
    TMK_SPELT_IN_HEX,
    TMK_SPELT_AS_TEXT
} tmk_json_spelling;

/* How another protocol departs from proto3's JSON. */
typedef struct {
    bool skips_unknown;                                  /* Fields. */
    tmk_json_spelling (*spelling_of)(const char *field); /* Of `bytes`. NULL: base64. */
} tmk_json_dialect;

GBytes *tmk_rpc_from_json_tree(const tmk_rpc_catalog *catalog, const char *type,
                               const tmk_json *json, const tmk_json_dialect *dialect,
                               GError **error);

/* Unknown fields are left out, and so are fields at their default unless `with_defaults`. If
 * `message` is malformed it fails with TMK_INVALID_ARGUMENT, having written a part. */
bool tmk_rpc_to_json(const tmk_rpc_catalog *catalog, const char *type, GBytes *message,
                     bool with_defaults, tmk_json_writer *json, GError **error);
