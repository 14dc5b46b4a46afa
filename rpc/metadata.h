/* Metadata as the library keeps it: a GPtrArray of key, value, key, value, where NULL is empty. */
#pragma once

#include <glib.h>

/* Copies both, as valid UTF-8. */
void tmk_rpc_metadata_add(GPtrArray **metadata, const char *key, const char *value);

/* The same for {"key", "value", ..., NULL}, or NULL. */
void tmk_rpc_metadata_add_all(GPtrArray **metadata, const char *const *pairs);

/* The last value under `key`, in any letter case, or NULL. */
const char *tmk_rpc_metadata_find(const GPtrArray *metadata, const char *key);
