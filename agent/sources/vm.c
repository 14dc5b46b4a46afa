/* Paging and reclaim. Which keys there are depends on the kernel. */
#include "agent/sources/fields.h"
#include "agent/sources/keys.h"

static const tmk_field fields[] = {
    TMK_TOTAL("pgfault", "faults", "", "Page faults, minor and major"),
    TMK_TOTAL("pgmajfault", "major_faults", "", "Page faults that read from disk"),
    /* These two count KiB, whatever the size of a page. */
    TMK_TOTAL("pgpgin", "paged_in_bytes", "bytes", "Read from block devices", .scale = 1024),
    TMK_TOTAL("pgpgout", "paged_out_bytes", "bytes", "Written to block devices", .scale = 1024),
    TMK_TOTAL("pswpin", "swap_ins", "", "Pages read from swap"),
    TMK_TOTAL("pswpout", "swap_outs", "", "Pages written to swap"),
    TMK_TOTAL("pgscan_kswapd", "background_scans", "", "Pages that kswapd looked at"),
    TMK_TOTAL("pgscan_direct", "direct_scans", "", "Pages looked at while an allocation waited"),
    TMK_TOTAL("pgsteal_kswapd", "background_reclaims", "", "Pages that kswapd freed"),
    TMK_TOTAL("pgsteal_direct", "direct_reclaims", "", "Pages freed while an allocation waited"),
    TMK_TOTAL("workingset_refault_anon", "anon_refaults", "", "Swapped pages needed again"),
    TMK_TOTAL("workingset_refault_file", "file_refaults", "", "Evicted file pages needed again"),
    TMK_TOTAL("compact_stall", "compaction_stalls", "", "Allocations that waited for compaction"),
    TMK_TOTAL("thp_fault_alloc", "huge_faults", "", "Faults given a transparent huge page"),
    TMK_TOTAL("thp_fault_fallback", "huge_fallbacks", "", "Faults that found no huge page"),
    TMK_TOTAL("pgmigrate_success", "migrations", "", "Pages moved to other memory"),
    TMK_TOTAL("oom_kill", "oom_kills", "", "Processes killed for memory"),
};

static bool read_vm(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    return tmk_keys_read(context, reading, "proc/vmstat", error);
}

const tmk_source tmk_source_vm = {
    .name = "vm",
    .help = "Paging and reclaim",
    .fields = fields,
    .field_count = G_N_ELEMENTS(fields),
    .open = tmk_keys_open,
    .read = read_vm,
    .close = tmk_keys_close,
};
