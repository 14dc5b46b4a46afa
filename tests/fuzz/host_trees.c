/* The sources that read a tree of files: cgroups, sensors and other devices, processes and the
 * kernel's log. The input is a byte that picks one, and then its files' texts for two readings. */
#include "tests/fuzz/fuzz.h"

#include "base/clock.h"
#include "tests/fuzz/sample.h"

#define FILES(...) ((const file[]){__VA_ARGS__, {0}})
#define CGROUP "sys/fs/cgroup/a b/"
#define CPU "sys/devices/system/cpu/cpu0/"
#define CHIP "sys/class/hwmon/hwmon0/"
#define ZONE "sys/class/powercap/intel-rapl:0"
#define MEMORY "sys/devices/system/edac/mc/mc0/"
#define PORT "sys/class/infiniband/mlx5_0/ports/1/"
#define MOUNTS "proc/1/mountinfo"

typedef struct {
    const char *path, *seed;
} file;

static const file cgroups[] = {
    {MOUNTS, "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"
             "2 0 0:2 /top\\040a /v1 rw shared:9 - cgroup cgroup rw,cpu\n"
             "3 0 0:3 / /cut\\ rw - cgroup2 cgroup2 rw\n"},
    {CGROUP "cpu.stat", "usage_usec 9\nnr_periods 2\nnr_throttled 1\nthrottled_usec 3\n"},
    {CGROUP "cpu.max", "5000 100000\n"},
    {CGROUP "memory.max", "max\n"},
    {CGROUP "memory.stat", "anon 1\npgmajfault 2\n"},
    {CGROUP "io.stat", "8:0 rbytes=1 wbytes=2 rios=3 wios=4\n8:16 rbytes=5\n"},
    {CGROUP "io.pressure", "some avg10=0.18 total=159\n"},
    {"v1/b/cpu.stat", "nr_periods 2\nthrottled_time 3\n"},
    {"v1/b/cpu.cfs_quota_us", "5000\n"},
    {"v1/b/cpu.cfs_period_us", "100000\n"},
    {0},
};

static const file cpus[] = {
    {CPU "cpufreq/scaling_cur_freq", "2400000\n"},
    {CPU "cpufreq/scaling_max_freq", "<unknown>\n"},
    {CPU "topology/core_id", "0\n"},
    {CPU "topology/physical_package_id", "0\n"},
    {CPU "thermal_throttle/core_throttle_total_time_ms", "7\n"},
    {0},
};

static const file thermal[] = {
    {"sys/class/thermal/thermal_zone0/type", "acpitz\n"},
    {"sys/class/thermal/thermal_zone0/temp", "-500\n"},
    {"sys/class/thermal/thermal_zone0/trip_point_0_type", "critical\n"},
    {"sys/class/thermal/thermal_zone0/trip_point_0_temp", "99000\n"},
    {"sys/class/thermal/cooling_device0/cur_state", "1\n"},
    {0},
};

static const file ports[] = {
    {PORT "state", "4: ACTIVE\n"},
    {PORT "rate", "2.5 Gb/sec (1X SDR)\n"},
    {PORT "counters/port_rcv_data", "12\n"},
    {PORT "counters/symbol_error", "65535\n"},
    {0},
};

static const struct {
    const char *source;
    const file *files;
} trees[] = {
    {"cgroup", cgroups},
    {"cgroup_quota", cgroups},
    {"cpufreq", cpus},
    {"throttle", cpus},
    {"thermal", thermal},
    {"cooling", thermal},
    {"infiniband", ports},
    {"infiniband_errors", ports},
    {"hwmon", FILES({CHIP "name", "coretemp\n"}, {CHIP "temp1_label", "Core 0\n"},
                    {CHIP "temp1_input", "41000\n"}, {CHIP "temp1_alarm", "1\n"},
                    {CHIP "fan1_input", "900\n"}, {CHIP "energy1_input", "5000\n"})},
    {"rapl", FILES({ZONE "/name", "package-0\n"}, {ZONE "/energy_uj", "5000\n"},
                   {ZONE "/max_energy_range_uj", "262143328850\n"},
                   {ZONE "/constraint_0_name", "long_term\n"},
                   {ZONE "/constraint_0_power_limit_uw", "95000000\n"}, {ZONE ":0/name", "dram\n"},
                   {ZONE ":0/energy_uj", "1\n"})},
    {"edac", FILES({MEMORY "ce_count", "1\n"}, {MEMORY "dimm0/dimm_label", "A1\n"},
                   {MEMORY "dimm0/dimm_ce_count", "2\n"})},
    {"numa", FILES({"sys/devices/system/node/node0/numastat", "numa_hit 5\n"},
                   {"sys/devices/system/node/node0/meminfo", "Node 0 MemTotal:  16 kB\n"})},
    {"top", FILES({"proc/2/stat", "2 (a) b) S 1 2 2 0 -1 4 0 0 3 0 7 8 0 0 20 0 1 0 99 4096 5\n"},
                  {"proc/2/io", "read_bytes: 1\nwrite_bytes: 2\n"})},
    {"oom", FILES({"proc/vmstat", "oom_kill 1\n"}, {"proc/sys/kernel/random/boot_id", "b\n"},
                  {"state/oom-seen", "b 7\n"},
                  {"dev/kmsg", "5\n6,8,50,-;oom-kill:constraint=CONSTRAINT_MEMCG,oom_memcg=/a,"
                               "task_memcg=/a/\\x5cb,task=c,pid=9,uid=0\n"
                               "3,9,51,-;Memory cgroup out of memory: Killed process 9 (c\\xff) "
                               "total-vm:1kB, anon-rss:2kB, file-rss:3kB, shmem-rss:4kB\n"})},
};

static int count_files(const file *files)
{
    int count = 0;
    while (files[count].path != NULL) {
        count++;
    }
    return count;
}

static void start(void)
{
    fuzz_write("sys/devices/system/cpu/online", "0\n", -1);
    for (size_t i = 0; i < G_N_ELEMENTS(trees); i++) {
        g_autoptr(GString) input = g_string_new(NULL);
        for (int part = 0, count = count_files(trees[i].files); part < 2 * count; part++) {
            g_string_append_printf(input, "%s\f", trees[i].files[part % count].seed);
        }
        fuzz_seed_after((uint8_t)i, input->str, input->len);
    }
}

/* No mount point may lead out of the folder, with dots that are plain or in octal. */
static void write_file(const char *path, const char *text)
{
    bool may_leave = g_str_equal(path, MOUNTS) && (strchr(text, '.') || strstr(text, "56"));
    fuzz_write(path, may_leave ? "" : text, -1);
}

static void run(const uint8_t *data, size_t size)
{
    size_t index = fuzz_take_byte(&data, &size) % G_N_ELEMENTS(trees);
    const file *files = trees[index].files;
    int count = count_files(files);
    g_auto(GStrv) texts = fuzz_parts(data, size, 2 * count);
    g_autoptr(tmk_host) host = tmk_host_new(".");
    g_autoptr(tmk_sampler) sampler = tmk_sampler_new(tmk_source_find(trees[index].source), host,
                                                     &(tmk_source_settings){.state_path = "state"});
    for (int reading = 0; reading < 2; reading++) {
        for (int i = 0; i < count; i++) {
            write_file(files[i].path, texts[reading * count + i]);
        }
        sample_read(sampler, (reading + 1) * TMK_SECOND * 10);
    }
}

const fuzz_target fuzz_host_trees = {.name = "host_trees", .start = start, .run = run, .weight = 2};
