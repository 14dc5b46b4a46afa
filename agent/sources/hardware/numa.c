/* Each NUMA node's memory, under the names that the space `memory` uses, and where pages came from.
 */
#include "agent/sources/hardware/devices.h"
#include "agent/sources/keys.h"
#include "agent/sources/memory_fields.h"
#include "base/clock.h"

#define PAGES(key, name, help) TMK_TOTAL(key, name, "", help)

static const tmk_field fields[] = {
    PAGES("numa_hit", "hits", "Allocations meant for this node that it served"),
    PAGES("numa_miss", "misses", "Allocations meant for another node that this one served"),
    PAGES("numa_foreign", "foreign", "Allocations meant for this node that another served"),
    PAGES("interleave_hit", "interleave_hits", "Interleaved allocations served here as meant"),
    PAGES("local_node", "local", "Allocations served here for a task on this node"),
    PAGES("other_node", "remote", "Allocations served here for a task on another node"),
    TMK_MEMORY_FIELDS,
    TMK_MEMORY("MemUsed", "used", "Memory that holds something, caches included"),
    TMK_MEMORY("FilePages", "file", "Cache of files, tmpfs included"),
};

/* Lines such as "numa_hit 193" or, with two words to skip, "Node 0 MemFree: 53030372 kB". */
static void fill_from(const tmk_device *node, const char *file, int skipped_words, tmk_tile *tile)
{
    g_autoptr(tmk_host) folder = tmk_host_new(node->folder);
    g_autofree char *text = tmk_host_read_once(folder, file, NULL);
    tmk_keys keys;
    tmk_keys_init(&keys, fields, G_N_ELEMENTS(fields));
    for (const char *line = text; line != NULL && *line != '\0'; line = tmk_scan_next_line(line)) {
        for (int i = 0; i < skipped_words; i++) {
            tmk_scan_word(&line);
        }
        int field = tmk_keys_find(&keys, tmk_scan_label(&line));
        uint64_t number;
        if (field >= 0 && tmk_scan_number(&line, &number)) {
            tmk_tile_set(tile, (size_t)field, number);
        }
    }
}

static void fill_node(const tmk_device *node, tmk_tile *tile)
{
    fill_from(node, "numastat", 0, tile);
    fill_from(node, "meminfo", 2, tile);
}

static void find_node(tmk_search *search, const char *folder, const char *entry)
{
    if (tmk_sysfs_has(folder, "meminfo") || tmk_sysfs_has(folder, "numastat")) {
        tmk_search_add(search, folder, "%s", entry + strlen("node"));
    }
}

const tmk_source tmk_source_numa = {
    .name = "numa",
    .help = "Memory and allocations of each NUMA node",
    .tile_title = "node",
    .interval_ns = 10 * TMK_SECOND,
    TMK_DEVICES(fields, "NUMA nodes", "sys/devices/system/node", "node[0-9]*", .find = find_node,
                .fill = fill_node),
};
