#include "agent/sources/block_layers.h"

#include "base/clock.h"

struct tmk_block_layers {
    const tmk_host *host;
    GHashTable *known; /* Of tmk_block_layer, by number. */
    int64_t known_since_ns;
};

tmk_block_layers *tmk_block_layers_new(const tmk_host *host)
{
    tmk_block_layers *layers = g_new(tmk_block_layers, 1);
    *layers = (tmk_block_layers){
        .host = host, .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return layers;
}

void tmk_block_layers_free(tmk_block_layers *layers)
{
    g_hash_table_unref(layers->known);
    g_free(layers);
}

static bool lists_any(const char *device, const char *relation)
{
    g_autofree char *path = g_build_filename(device, relation, NULL);
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    return listing != NULL && g_dir_read_name(listing) != NULL;
}

/* Partitions are among a device's folders. */
static bool is_built_on(const char *device)
{
    g_autoptr(GDir) listing = g_dir_open(device, 0, NULL);
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        g_autofree char *part = g_build_filename(device, name, NULL);
        if (lists_any(part, "holders")) {
            return true;
        }
    }
    return lists_any(device, "holders");
}

tmk_block_layer tmk_block_layers_find(tmk_block_layers *layers, const char *number, int64_t now_ns)
{
    if (now_ns - layers->known_since_ns >= TMK_MINUTE) {
        g_hash_table_remove_all(layers->known);
        layers->known_since_ns = now_ns;
    }
    tmk_block_layer *layer = g_hash_table_lookup(layers->known, number);
    if (layer == NULL) {
        g_autofree char *name = g_strconcat("sys/dev/block/", number, NULL);
        g_autofree char *device = tmk_host_path(layers->host, name);
        layer = g_new(tmk_block_layer, 1);
        *layer = (tmk_block_layer){.is_top = !is_built_on(device),
                                   .is_bottom = !lists_any(device, "slaves")};
        g_hash_table_insert(layers->known, g_strdup(number), layer);
    }
    return *layer;
}
