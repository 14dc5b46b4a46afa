/* The parsers of single files in /proc and /sys. All files hold the input's first part, and then
 * its second. */
#include "tests/fuzz/fuzz.h"

#include "agent/apps/thread_ids.h"
#include "agent/identity.h"
#include "agent/plan.h"
#include "agent/sources/mounts.h"
#include "agent/sources/process_stat.h"
#include "agent/sources/sampler.h"
#include "agent/timeline/process_cgroup.h"
#include "base/clock.h"
#include "perf/stacks.h"
#include "tests/fuzz/sample.h"

#include <unistd.h>

static const char *const paths[] = {
    "proc/stat",
    "proc/meminfo",
    "proc/vmstat",
    "proc/loadavg",
    "proc/diskstats",
    "proc/mounts",
    "proc/interrupts",
    "proc/softirqs",
    "proc/cpuinfo",
    "proc/pressure/cpu",
    "proc/net/dev",
    "proc/net/snmp",
    "proc/net/snmp6",
    "proc/net/netstat",
    "proc/kallsyms",
    "proc/2/cgroup",
    "proc/2/stat",
    "proc/2/task/2/status",
    "proc/sys/kernel/osrelease",
    "sys/devices/system/cpu/online",
};

static GPtrArray *sources;
static tmk_options *options;

static void seed(const char *source, const char *text)
{
    guint index = sources->len;
    g_ptr_array_find(sources, tmk_source_find(source), &index);
    g_autofree char *twice = g_strconcat(text, "\f", text, NULL);
    fuzz_seed_after((uint8_t)index, twice, strlen(twice));
}

static void add_seeds(void)
{
    const char *stat =
        "cpu  2 0 2 9\ncpu0 1 2 3 4 5 6 7 8 9 10\nintr 5 1\nctxt 7\nprocs_running 1\n";
    const char *snmp = "Ip: InReceives\nIp: 4\nTcp: MaxConn InSegs\nTcp: -1 9\nUdp: InDatagrams\n"
                       "Udp: 3\nTcpExt: ListenDrops\nTcpExt: 1\nUdp6InDatagrams \t2\n";
    const char *interrupts =
        "  CPU0 CPU2\n 9: 1 4294967295 IO-APIC 9-edge acpi\nNET_RX: 1 2 x\nERR: 0\n";
    seed("cpu", stat);
    seed("load", stat);
    seed("load", "0.50 1.25 12.00 2/345 678\n");
    seed("memory", "MemTotal:  16 kB\nMemFree: 4 kB\nHugePages_Total: 0\n");
    seed("vm", "pgfault 12\noom_kill 1\n");
    seed("pressure", "some avg10=0.50 avg60=0.00 avg300=0.00 total=12\nfull avg10=0.00 total=3\n");
    seed("disk", "   8  0 sda 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17\n");
    seed("net", "Inter-|\n face |\n  eth0: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n");
    seed("tcp", snmp);
    seed("udp", snmp);
    seed("ip", snmp);
    seed("interrupts", interrupts);
    seed("softirqs", interrupts);
    seed("", "/dev/sda1 /a\\040b ext4 ro,relatime 0 0\ntmpfs /run tmpfs rw 0 0\n");
    seed("", "2 (a) b) S 1 2 2 0 -1 4194560 0 0 0 0 0 0 0 0 20 0 1 0 99 0\n");
    seed("", "0::/system.slice/db.service\n3:cpu,cpuacct:/batch\n");
    seed("", "10 T __x64_sys_read\n20 t io_schedule.cold\t[ext4]\n30 T do_page_fault\n40 T end\n");
    seed("", "Name:\ta\nNSpid:\t2\t1\nmodel name\t: A CPU\nCPU part\t: 0xd0c\n");
}

static void start(void)
{
    fuzz_write("contents", "", 0);
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        fuzz_write(paths[i], "", 0);
        g_assert(unlink(paths[i]) == 0 && link("contents", paths[i]) == 0);
    }
    /* Two would go on to ask the real kernel. Their parsers are called on their own. */
    sources = g_ptr_array_new();
    for (const tmk_source *const *source = tmk_sources; *source != NULL; source++) {
        if (*source != tmk_source_find(TMK_PERF_SOURCE) &&
            *source != tmk_source_find("filesystems")) {
            g_ptr_array_add(sources, (void *)*source);
        }
    }
    options = tmk_options_new(&tmk_agent_program, NULL);
    g_assert(tmk_options_set(options, "root", ".", NULL));
    add_seeds();
}

static void sample(const tmk_source *source, tmk_host *host, char **texts)
{
    g_autoptr(tmk_sampler) sampler = tmk_sampler_new(source, host, NULL);
    for (int i = 0; texts[i] != NULL; i++) {
        fuzz_write("contents", texts[i], -1);
        sample_read(sampler, (i + 1) * TMK_MINUTE);
    }
}

static void read_the_rest(tmk_host *host, char **texts)
{
    tmk_mounts *mounts = tmk_mounts_new();
    for (int i = 0; texts[i] != NULL; i++) {
        fuzz_write("contents", texts[i], -1);
        g_assert(tmk_mounts_read(mounts, host, NULL) != NULL);
    }
    tmk_mounts_free(mounts);
    (void)tmk_process_stat_read("proc", 2, &(tmk_process_stat){0});
    g_autoptr(tmk_thread_ids) ids = tmk_thread_ids_new("proc", 2, 1);
    char *cgroups = tmk_process_cgroups("proc", 2);
    g_clear_pointer(&cgroups, g_ref_string_release);
    g_autoptr(tmk_stacks) stacks = tmk_stacks_load("proc/kallsyms", NULL);
    if (stacks != NULL) {
        (void)tmk_stacks_explain(stacks, (uint64_t[]){0x28, 0x18, 0x38, UINT64_MAX}, 4);
    }
    g_autoptr(tmk_identity) identity = tmk_identity_new(options, &(tmk_state){0});
    g_assert(g_utf8_validate(identity->host_info.cpu_model, -1, NULL));
}

static void run(const uint8_t *data, size_t size)
{
    size_t index = fuzz_take_byte(&data, &size) % (sources->len + 1);
    g_auto(GStrv) texts = fuzz_parts(data, size, 2);
    g_autoptr(tmk_host) host = tmk_host_new(".");
    if (index < sources->len) {
        sample(sources->pdata[index], host, texts);
    } else {
        read_the_rest(host, texts);
    }
}

const fuzz_target fuzz_host_files = {.name = "host_files", .start = start, .run = run, .weight = 2};
