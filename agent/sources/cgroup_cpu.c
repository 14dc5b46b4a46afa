#include "agent/sources/cgroup_cpu.h"

#include "agent/sources/scan.h"
#include "base/clock.h"

static const struct {
    const char *key;
    tmk_cgroup_cpu_total total;
    int64_t scale;
} keys[] = {
    {"usage_usec", TMK_CGROUP_CPU_TIME, TMK_US},
    {"system_usec", TMK_CGROUP_SYSTEM_TIME, TMK_US},
    {"nr_periods", TMK_CGROUP_PERIODS, 1},
    {"nr_throttled", TMK_CGROUP_THROTTLED_PERIODS, 1},
    {"throttled_usec", TMK_CGROUP_THROTTLED_TIME, TMK_US},
    {"throttled_time", TMK_CGROUP_THROTTLED_TIME, 1}, /* v1 */
};

static void scan_stat(const char *text, tmk_cgroup_cpu *cpu)
{
    for (; text != NULL && *text != '\0'; text = tmk_scan_next_line(text)) {
        tmk_word key = tmk_scan_word(&text);
        for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
            uint64_t raw;
            if (tmk_word_is(key, keys[i].key) && tmk_scan_number(&text, &raw)) {
                /* 256 busy CPUs fill 63 bits of nanoseconds in 14 months. The fall is a reset. */
                uint64_t limit = (uint64_t)(INT64_MAX / keys[i].scale);
                cpu->totals[keys[i].total] = (int64_t)(raw % limit) * keys[i].scale;
            }
        }
    }
}

tmk_cgroup_cpu tmk_cgroup_cpu_read(tmk_cgroup_tree *tree, const tmk_cgroup *cgroup)
{
    tmk_cgroup_cpu cpu;
    for (int i = 0; i < TMK_CGROUP_CPU_TOTALS; i++) {
        cpu.totals[i] = -1;
    }
    scan_stat(tmk_cgroup_read(tree, cgroup, TMK_CGROUP_V2, "cpu.stat"), &cpu);
    scan_stat(tmk_cgroup_read(tree, cgroup, TMK_CGROUP_V1_CPU, "cpu.stat"), &cpu);
    return cpu;
}

void tmk_cgroup_cpu_fill(const tmk_cgroup_cpu *cpu, tmk_tile *tile)
{
    for (size_t i = 0; i < TMK_CGROUP_CPU_TOTALS; i++) {
        if (cpu->totals[i] >= 0) {
            tmk_tile_set(tile, i, (uint64_t)cpu->totals[i]);
        }
    }
}

double tmk_cgroup_cpu_limit(tmk_cgroup_tree *tree, const tmk_cgroup *cgroup)
{
    uint64_t quota = 0;
    uint64_t period = 0;
    bool limited;
    if (cgroup->inodes[TMK_CGROUP_V1_CPU] != 0) {
        limited =
            tmk_cgroup_read_number(tree, cgroup, TMK_CGROUP_V1_CPU, "cpu.cfs_quota_us", &quota) &&
            tmk_cgroup_read_number(tree, cgroup, TMK_CGROUP_V1_CPU, "cpu.cfs_period_us", &period);
    } else {
        const char *text = tmk_cgroup_read(tree, cgroup, TMK_CGROUP_V2, "cpu.max");
        limited = text != NULL && tmk_scan_number(&text, &quota) && tmk_scan_number(&text, &period);
    }
    return limited && period > 0 ? (double)quota / (double)period : 0;
}
