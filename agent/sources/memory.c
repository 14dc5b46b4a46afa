/* How the host's memory is used. Which keys there are depends on the kernel. */
#include "agent/sources/keys.h"
#include "agent/sources/memory_fields.h"

static const tmk_field fields[] = {
    TMK_MEMORY_FIELDS,
    TMK_LEVEL("MemAvailable", "available", "bytes",
              "Memory that programs could get without swapping", .scale = 1024,
              .stream.leads = true),
    TMK_MEMORY("Buffers", "buffers", "Cache of raw disk blocks"),
    TMK_MEMORY("Cached", "cached", "Cache of files, tmpfs included"),
    TMK_MEMORY("SwapCached", "swap_cached", "Memory that also has a copy in swap"),
    TMK_MEMORY("SwapTotal", "swap_total", "Size of swap"),
    TMK_MEMORY("SwapFree", "swap_free", "Unused swap"),
    TMK_MEMORY("Zswap", "zswap", "Memory that holds compressed swap"),
    TMK_MEMORY("Zswapped", "zswapped", "What compressed swap holds, before compression"),
    TMK_MEMORY("CommitLimit", "commit_limit",
               "The most that may be promised when overcommit is off"),
    TMK_MEMORY("Committed_AS", "committed", "Memory promised to programs"),
    TMK_MEMORY("VmallocTotal", "vmalloc_total", "Size of the kernel's vmalloc address range"),
    TMK_MEMORY("VmallocUsed", "vmalloc_used", "The used part of the vmalloc range"),
    TMK_MEMORY("VmallocChunk", "vmalloc_chunk", "Largest free vmalloc range; 0 since Linux 4.4"),
    TMK_MEMORY("Percpu", "per_cpu", "The kernel's per-CPU data"),
    TMK_MEMORY("HardwareCorrupted", "corrupted", "Memory retired after hardware errors"),
    TMK_LEVEL("HugePages_Rsvd", "huge_pages_reserved", "", "Free huge pages that are promised"),
    TMK_MEMORY("Hugepagesize", "huge_page_size", "Size of a default huge page"),
    TMK_MEMORY("DirectMap4k", "direct_map_4k", "Memory that the kernel maps in 4 KiB pages"),
    TMK_MEMORY("DirectMap2M", "direct_map_2m", "Memory that the kernel maps in 2 MiB pages"),
    TMK_MEMORY("DirectMap1G", "direct_map_1g", "Memory that the kernel maps in 1 GiB pages"),
};

static bool read_memory(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    return tmk_keys_read(context, reading, "proc/meminfo", error);
}

const tmk_source tmk_source_memory = {
    .name = "memory",
    .help = "How memory is used",
    .fields = fields,
    .field_count = G_N_ELEMENTS(fields),
    .open = tmk_keys_open,
    .read = read_memory,
    .close = tmk_keys_close,
};
