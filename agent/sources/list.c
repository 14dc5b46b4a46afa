#include "agent/sources/source.h"

extern const tmk_source tmk_source_perf;
extern const tmk_source tmk_source_cpu;
extern const tmk_source tmk_source_memory;
extern const tmk_source tmk_source_vm;
extern const tmk_source tmk_source_load;
extern const tmk_source tmk_source_pressure;
extern const tmk_source tmk_source_disk;
extern const tmk_source tmk_source_filesystems;
extern const tmk_source tmk_source_net;
extern const tmk_source tmk_source_tcp;
extern const tmk_source tmk_source_udp;
extern const tmk_source tmk_source_ip;
extern const tmk_source tmk_source_interrupts;
extern const tmk_source tmk_source_interrupts_by_cpu;
extern const tmk_source tmk_source_softirqs;
extern const tmk_source tmk_source_hwmon;
extern const tmk_source tmk_source_thermal;
extern const tmk_source tmk_source_cooling;
extern const tmk_source tmk_source_rapl;
extern const tmk_source tmk_source_cpufreq;
extern const tmk_source tmk_source_throttle;
extern const tmk_source tmk_source_numa;
extern const tmk_source tmk_source_edac;
extern const tmk_source tmk_source_infiniband;
extern const tmk_source tmk_source_infiniband_errors;
extern const tmk_source tmk_source_cgroup;
extern const tmk_source tmk_source_cgroup_quota;
extern const tmk_source tmk_source_cgroup_perf;
extern const tmk_source tmk_source_top;
extern const tmk_source tmk_source_oom;

static const tmk_source *const built_in[] = {
    &tmk_source_perf,
    &tmk_source_cpu,
    &tmk_source_memory,
    &tmk_source_vm,
    &tmk_source_load,
    &tmk_source_pressure,
    &tmk_source_disk,
    &tmk_source_filesystems,
    &tmk_source_net,
    &tmk_source_tcp,
    &tmk_source_udp,
    &tmk_source_ip,
    &tmk_source_interrupts,
    &tmk_source_interrupts_by_cpu,
    &tmk_source_softirqs,
    /* The slowest come last. */
    &tmk_source_hwmon,
    &tmk_source_thermal,
    &tmk_source_cooling,
    &tmk_source_rapl,
    &tmk_source_cpufreq,
    &tmk_source_throttle,
    &tmk_source_numa,
    &tmk_source_edac,
    &tmk_source_infiniband,
    &tmk_source_infiniband_errors,
    &tmk_source_cgroup,
    &tmk_source_cgroup_quota,
    &tmk_source_cgroup_perf,
    &tmk_source_top,
    &tmk_source_oom,
    NULL,
};

const tmk_source *const *tmk_sources = built_in;

void tmk_sources_add(const tmk_source *source)
{
    static GArray *all;
    if (all == NULL) {
        all = g_array_new(TRUE, FALSE, sizeof source);
        g_array_append_vals(all, built_in, G_N_ELEMENTS(built_in) - 1);
    }
    g_array_append_val(all, source);
    tmk_sources = (const tmk_source *const *)all->data;
}

const tmk_source *tmk_source_find(const char *name)
{
    for (const tmk_source *const *source = tmk_sources; *source != NULL; source++) {
        const char *space = (*source)->space;
        if (g_ascii_strcasecmp(name, (*source)->name) == 0 ||
            (space != NULL && g_ascii_strcasecmp(name, space) == 0)) {
            return *source;
        }
    }
    return NULL;
}
