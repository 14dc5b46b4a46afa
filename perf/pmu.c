#include "perf/pmu.h"

#include <stdlib.h>
#include <string.h>

static void free_pmu(void *data)
{
    tmk_perf_pmu *pmu = data;
    g_free(pmu->name);
    g_free(pmu);
}

GPtrArray *tmk_perf_pmus_find(const tmk_perf_kernel *kernel)
{
    GPtrArray *pmus = g_ptr_array_new_with_free_func(free_pmu);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    tmk_perf_kernel_list(kernel, TMK_PERF_DEVICES, names);
    for (size_t i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *text = tmk_perf_kernel_read(kernel, TMK_PERF_DEVICES "/%s/type", name);
        g_autofree char *cpus = tmk_perf_kernel_read(kernel, TMK_PERF_DEVICES "/%s/cpus", name);
        guint64 type;
        if (text == NULL || !g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX, &type, NULL)) {
            continue;
        }
        tmk_perf_pmu *pmu = g_new(tmk_perf_pmu, 1);
        *pmu = (tmk_perf_pmu){.name = g_strdup(name),
                              .type = (uint32_t)type,
                              .core = type == PERF_TYPE_RAW || cpus != NULL};
        g_ptr_array_add(pmus, pmu);
    }
    return pmus;
}

size_t tmk_perf_pmus_count_cores(const GPtrArray *pmus)
{
    size_t count = 0;
    for (size_t i = 0; i < pmus->len; i++) {
        count += ((const tmk_perf_pmu *)pmus->pdata[i])->core;
    }
    return count;
}

/* Whether `full` is `name`, or `name` and an instance's number. */
static bool is_instance_of(const char *full, const char *name)
{
    size_t length = strlen(name);
    if (g_ascii_strncasecmp(full, name, length) != 0) {
        return false;
    }
    const char *rest = full + length;
    return *rest == '\0' ||
           (*rest == '_' && rest[1 + strspn(rest + 1, "0123456789abcdef")] == '\0');
}

bool tmk_perf_pmu_matches(const tmk_perf_pmu *pmu, const char *name)
{
    static const char uncore[] = "uncore_";
    return is_instance_of(pmu->name, name) || (g_str_has_prefix(pmu->name, uncore) &&
                                               is_instance_of(pmu->name + strlen(uncore), name));
}

char *tmk_perf_pmu_cpus(const tmk_perf_kernel *kernel, const tmk_perf_pmu *pmu)
{
    return tmk_perf_kernel_read(kernel, TMK_PERF_DEVICES "/%s/%s", pmu->name,
                                pmu->core ? "cpus" : "cpumask");
}

bool tmk_perf_pmu_is_per_socket(const tmk_perf_kernel *kernel, const tmk_perf_pmu *pmu)
{
    g_autofree char *cpus = pmu != NULL && !pmu->core ? tmk_perf_pmu_cpus(kernel, pmu) : NULL;
    return cpus != NULL;
}

bool tmk_perf_cpus_include(const char *cpus, unsigned cpu)
{
    if (cpus == NULL) {
        return true;
    }
    while (g_ascii_isdigit(*cpus)) {
        char *end;
        unsigned long first = strtoul(cpus, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (first <= cpu && cpu <= last) {
            return true;
        }
        cpus = end + (*end == ',');
    }
    return false;
}

void tmk_perf_pmu_aliases(const tmk_perf_kernel *kernel, const tmk_perf_pmu *pmu, GPtrArray *names)
{
    g_autofree char *folder = g_strdup_printf(TMK_PERF_DEVICES "/%s/events", pmu->name);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    tmk_perf_kernel_list(kernel, folder, files);
    for (size_t i = 0; i < files->len; i++) {
        if (strchr(files->pdata[i], '.') == NULL) { /* Not an alias's ".scale" or ".unit". */
            g_ptr_array_add(names, g_strdup(files->pdata[i]));
        }
    }
}
