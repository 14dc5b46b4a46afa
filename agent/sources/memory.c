/* How the host's memory is used. Which keys there are depends on the kernel. */
#include "agent/sources/fields.h"
#include "agent/sources/keys.h"

#define SIZE(key, name, help) TMK_LEVEL(key, name, "bytes", help, .scale = 1024)

static const tmk_field fields[] = {
    SIZE("MemTotal", "total", "Memory that the kernel can use"),
    SIZE("MemFree", "free", "Memory that holds nothing"),
    TMK_LEVEL("MemAvailable", "available", "bytes",
              "Memory that programs could get without swapping", .scale = 1024,
              .stream.leads = true),
    SIZE("Buffers", "buffers", "Cache of raw disk blocks"),
    SIZE("Cached", "cached", "Cache of files, tmpfs included"),
    SIZE("SwapCached", "swap_cached", "Memory that also has a copy in swap"),
    SIZE("Active", "active", "Memory used lately"),
    SIZE("Inactive", "inactive", "Memory not used lately, and first to be reclaimed"),
    SIZE("Active(anon)", "active_anon", "Active memory with no file behind it"),
    SIZE("Inactive(anon)", "inactive_anon", "Inactive memory with no file behind it"),
    SIZE("Active(file)", "active_file", "Active cache of files"),
    SIZE("Inactive(file)", "inactive_file", "Inactive cache of files"),
    SIZE("Unevictable", "unevictable", "Memory that cannot be paged out"),
    SIZE("Mlocked", "locked", "Memory locked by mlock"),
    SIZE("SwapTotal", "swap_total", "Size of swap"),
    SIZE("SwapFree", "swap_free", "Unused swap"),
    SIZE("Zswap", "zswap", "Memory that holds compressed swap"),
    SIZE("Zswapped", "zswapped", "What compressed swap holds, before compression"),
    SIZE("Dirty", "dirty", "Changed data waiting to be written"),
    SIZE("Writeback", "writeback", "Data being written now"),
    SIZE("AnonPages", "anon", "Programs' memory with no file behind it"),
    SIZE("Mapped", "mapped", "Files mapped into programs"),
    SIZE("Shmem", "shared", "Shared memory and tmpfs"),
    SIZE("Slab", "slab", "The kernel's own objects"),
    SIZE("SReclaimable", "slab_reclaimable", "Kernel objects that are caches"),
    SIZE("SUnreclaim", "slab_unreclaimable", "Kernel objects that cannot be reclaimed"),
    SIZE("KernelStack", "kernel_stack", "Threads' stacks in the kernel"),
    SIZE("PageTables", "page_tables", "Page tables"),
    SIZE("NFS_Unstable", "nfs_unstable", "Data sent to an NFS server and not yet committed"),
    SIZE("Bounce", "bounce", "Bounce buffers of block devices"),
    SIZE("WritebackTmp", "writeback_fuse", "FUSE's buffers of data being written"),
    SIZE("CommitLimit", "commit_limit", "The most that may be promised when overcommit is off"),
    SIZE("Committed_AS", "committed", "Memory promised to programs"),
    SIZE("VmallocTotal", "vmalloc_total", "Size of the kernel's vmalloc address range"),
    SIZE("VmallocUsed", "vmalloc_used", "The used part of the vmalloc range"),
    SIZE("VmallocChunk", "vmalloc_chunk", "The largest free part of the vmalloc range"),
    SIZE("Percpu", "per_cpu", "The kernel's per-CPU data"),
    SIZE("HardwareCorrupted", "corrupted", "Memory retired after hardware errors"),
    SIZE("AnonHugePages", "anon_huge", "Programs' memory in transparent huge pages"),
    TMK_LEVEL("HugePages_Total", "huge_pages", "", "Huge pages in the pool"),
    TMK_LEVEL("HugePages_Free", "huge_pages_free", "", "Huge pages not yet allocated"),
    TMK_LEVEL("HugePages_Rsvd", "huge_pages_reserved", "", "Free huge pages that are promised"),
    TMK_LEVEL("HugePages_Surp", "huge_pages_surplus", "", "Huge pages beyond the pool's set size"),
    SIZE("Hugepagesize", "huge_page_size", "Size of a default huge page"),
    SIZE("DirectMap4k", "direct_map_4k", "Memory that the kernel maps in 4 KiB pages"),
    SIZE("DirectMap2M", "direct_map_2m", "Memory that the kernel maps in 2 MiB pages"),
    SIZE("DirectMap1G", "direct_map_1g", "Memory that the kernel maps in 1 GiB pages"),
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
