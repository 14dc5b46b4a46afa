#include "recording/names.h"

#include "schema/limits.h"

char *tmk_name_mend(const char *text, size_t max_bytes)
{
    char *valid = g_utf8_make_valid(text, -1);
    if (strlen(valid) > max_bytes) {
        *g_utf8_find_prev_char(valid, valid + max_bytes + 1) = '\0';
    }
    return valid;
}

char *tmk_name_mend_space(const char *text, const tmk_stream *streams, size_t stream_count,
                          tmk_name_is_reserved reserved)
{
    g_autofree char *name =
        g_strdelimit(tmk_name_mend(*text != '\0' ? text : "_", TMK_MAX_NAME_BYTES), ".", '_');
    for (size_t i = 0; reserved != NULL && i < stream_count; i++) {
        if (reserved(name, streams[i].name)) {
            return g_strconcat("app_", name, NULL);
        }
    }
    return g_steal_pointer(&name);
}

const char *tmk_name_mend_distinct(const char *text, size_t index, GHashTable *taken)
{
    enum {
        SUFFIX_BYTES = 48
    };
    char *name = tmk_name_mend(text, TMK_MAX_NAME_BYTES);
    for (size_t tries = 0; g_hash_table_contains(taken, name); tries++) {
        g_autofree char *stem = tmk_name_mend(text, TMK_MAX_NAME_BYTES - SUFFIX_BYTES);
        g_free(name);
        name = tries == 0 ? g_strdup_printf("%s#%zu", stem, index)
                          : g_strdup_printf("%s#%zu#%zu", stem, index, tries);
    }
    g_hash_table_add(taken, name);
    return name;
}
