/* The lines that proc/meminfo and each NUMA node's meminfo both have. */
#pragma once

#include "agent/sources/fields.h"

/* The files' "kB" are KiB. */
#define TMK_MEMORY(key, name, help) TMK_LEVEL(key, name, "bytes", help, .scale = 1024)

#define TMK_MEMORY_FIELDS                                                                          \
    TMK_MEMORY("MemTotal", "total", "Memory that the kernel can use"),                             \
        TMK_MEMORY("MemFree", "free", "Memory that holds nothing"),                                \
        TMK_MEMORY("Active", "active", "Memory used lately"),                                      \
        TMK_MEMORY("Inactive", "inactive", "Memory not used lately, and first to be reclaimed"),   \
        TMK_MEMORY("Active(anon)", "active_anon", "Active memory with no file behind it"),         \
        TMK_MEMORY("Inactive(anon)", "inactive_anon", "Inactive memory with no file behind it"),   \
        TMK_MEMORY("Active(file)", "active_file", "Active cache of files"),                        \
        TMK_MEMORY("Inactive(file)", "inactive_file", "Inactive cache of files"),                  \
        TMK_MEMORY("Unevictable", "unevictable", "Memory that cannot be paged out"),               \
        TMK_MEMORY("Mlocked", "locked", "Memory locked by mlock"),                                 \
        TMK_MEMORY("Dirty", "dirty", "Changed data waiting to be written"),                        \
        TMK_MEMORY("Writeback", "writeback", "Data being written now"),                            \
        TMK_MEMORY("AnonPages", "anon", "Programs' memory with no file behind it"),                \
        TMK_MEMORY("Mapped", "mapped", "Files mapped into programs"),                              \
        TMK_MEMORY("Shmem", "shared", "Shared memory and tmpfs"),                                  \
        TMK_MEMORY("Slab", "slab", "The kernel's own objects"),                                    \
        TMK_MEMORY("SReclaimable", "slab_reclaimable", "Kernel objects that are caches"),          \
        TMK_MEMORY("SUnreclaim", "slab_unreclaimable", "Kernel objects that cannot be reclaimed"), \
        TMK_MEMORY("KernelStack", "kernel_stack", "Threads' stacks in the kernel"),                \
        TMK_MEMORY("PageTables", "page_tables", "Page tables"),                                    \
        TMK_MEMORY("NFS_Unstable", "nfs_unstable",                                                 \
                   "Data sent to an NFS server and not yet committed"),                            \
        TMK_MEMORY("Bounce", "bounce", "Bounce buffers of block devices"),                         \
        TMK_MEMORY("WritebackTmp", "writeback_fuse", "FUSE's buffers of data being written"),      \
        TMK_MEMORY("AnonHugePages", "anon_huge", "Programs' memory in transparent huge pages"),    \
        TMK_LEVEL("HugePages_Total", "huge_pages", "", "Huge pages in the pool"),                  \
        TMK_LEVEL("HugePages_Free", "huge_pages_free", "", "Huge pages not yet allocated"),        \
        TMK_LEVEL("HugePages_Surp", "huge_pages_surplus", "",                                      \
                  "Huge pages beyond the pool's set size")
