#include "rpc/metadata.h"

void tmk_rpc_metadata_add(GPtrArray **metadata, const char *key, const char *value)
{
    if (*metadata == NULL) {
        *metadata = g_ptr_array_new_with_free_func(g_free);
    }
    g_ptr_array_add(*metadata, g_utf8_make_valid(key, -1));
    g_ptr_array_add(*metadata, g_utf8_make_valid(value, -1));
}

void tmk_rpc_metadata_add_all(GPtrArray **metadata, const char *const *pairs)
{
    for (; pairs != NULL && *pairs != NULL; pairs += 2) {
        tmk_rpc_metadata_add(metadata, pairs[0], pairs[1]);
    }
}

const char *tmk_rpc_metadata_find(const GPtrArray *metadata, const char *key)
{
    for (unsigned end = metadata != NULL ? metadata->len : 0; end > 0; end -= 2) {
        if (g_ascii_strcasecmp(metadata->pdata[end - 2], key) == 0) {
            return metadata->pdata[end - 1];
        }
    }
    return NULL;
}
