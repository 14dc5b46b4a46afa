#include "agent/sources/source.h"

/* SOURCE(x) is the tmk_source_x that its file defines. They are read in this order, so the slowest
 * come last. */
#define BUILT_IN(SOURCE)                                                                           \
    SOURCE(perf)                                                                                   \
    SOURCE(cpu)                                                                                    \
    SOURCE(memory)                                                                                 \
    SOURCE(vm)                                                                                     \
    SOURCE(load)                                                                                   \
    SOURCE(pressure)                                                                               \
    SOURCE(disk)                                                                                   \
    SOURCE(filesystems)                                                                            \
    SOURCE(net)                                                                                    \
    SOURCE(tcp)                                                                                    \
    SOURCE(udp)                                                                                    \
    SOURCE(ip)                                                                                     \
    SOURCE(interrupts)                                                                             \
    SOURCE(interrupts_by_cpu)                                                                      \
    SOURCE(softirqs)                                                                               \
    SOURCE(hwmon)                                                                                  \
    SOURCE(thermal)                                                                                \
    SOURCE(cooling)                                                                                \
    SOURCE(rapl)                                                                                   \
    SOURCE(cpufreq)                                                                                \
    SOURCE(throttle)                                                                               \
    SOURCE(numa)                                                                                   \
    SOURCE(edac)                                                                                   \
    SOURCE(infiniband)                                                                             \
    SOURCE(infiniband_errors)                                                                      \
    SOURCE(cgroup)                                                                                 \
    SOURCE(cgroup_quota)                                                                           \
    SOURCE(cgroup_perf)                                                                            \
    SOURCE(top)                                                                                    \
    SOURCE(oom)

#define DECLARATION(name) extern const tmk_source tmk_source_##name;
#define ADDRESS(name) &tmk_source_##name,

BUILT_IN(DECLARATION)

static const tmk_source *const built_in[] = {BUILT_IN(ADDRESS) NULL};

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
