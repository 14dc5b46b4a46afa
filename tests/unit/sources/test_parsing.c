/* Each source's file: its units, its forms on other kernels, and damage. */
#include "tests/unit/sources/rig.h"

#include <unistd.h>

static const char snmp[] = "Ip: Forwarding DefaultTTL\nIp: 2 64\n"
                           "Icmp: InMsgs OutMsgs\nIcmp: 3 4\n"
                           "Tcp: MaxConn CurrEstab RetransSegs\nTcp: -1 5 6\n"
                           "Udp: InDatagrams InErrors\nUdp: 7 8\n"
                           "UdpLite: InDatagrams InErrors\nUdpLite: 9 10\n";

static const char interrupts[] = "      CPU0  CPU2\n"
                                 "  9:     1     2  IO-APIC   9-fasteoi   acpi, i801\n"
                                 " 11:    10    20  GICv3  27 Level     arch_timer\n"
                                 " 12:     0     3  IO-APIC  12-edge    \n"
                                 "IPI0:    5     6       Rescheduling interrupts\n"
                                 "\n"
                                 "ERR:     7\n";

static void disk_rows_may_have_14_18_20_or_more_columns(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "disk", NULL);
    rig_feed(rig, "proc/diskstats",
             "   8  0 sda 1 2 3 4 5 6 7 8 9 10 11\n"
             "   8  1 sda1 1 2 3 4 5 6 7 8 9 10 11\n"
             "   7  0 loop0 1 2 3 4 5 6 7 8 9 10 11\n"
             "  65 160 sdaa 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15\n"
             " 259  0 nvme0n1 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17\n"
             " 259  1 nvme0n1p1 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17\n"
             " 179  1 mmcblk0p1 1 2 3 4 5 6 7 8 9 10 11\n"
             " 259  2 md0p12 1 2 3 4 5 6 7 8 9 10 11\n"
             "   9  0 md0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19\n");
    assert_tiles(rig, "sda,sdaa,nvme0n1,md0");
    assert_int_equal(rig_value(rig, "sda", "read_bytes"), 3 * 512);
    assert_int_equal(rig_value(rig, "sda", "queue_time"), 11 * TMK_MS);
    assert_int_equal(rig_value(rig, "sda", "discards"), ABSENT);
    assert_int_equal(rig_value(rig, "sdaa", "discard_time"), 15 * TMK_MS);
    assert_int_equal(rig_value(rig, "sdaa", "flushes"), ABSENT);
    assert_int_equal(rig_value(rig, "nvme0n1", "flush_time"), 17 * TMK_MS);
    assert_int_equal(rig_value(rig, "md0", "flush_time"), 17 * TMK_MS);
}

static void a_value_that_is_not_a_number_costs_only_its_own_cell(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "cpu", NULL);
    rig_feed(rig, "proc/stat", "cpu0 1 N/A -3 4x 18446744073709551616 6\r\n\r\ncpu1\t7");
    assert_int_equal(rig_value(rig, "0", "user"), 10 * TMK_MS);
    static const char *const absent[] = {"nice", "system", "idle", "iowait", "softirq"};
    for (size_t i = 0; i < G_N_ELEMENTS(absent); i++) {
        assert_int_equal(rig_value(rig, "0", absent[i]), ABSENT);
    }
    assert_int_equal(rig_value(rig, "0", "irq"), 60 * TMK_MS);
    assert_int_equal(rig_value(rig, "1", "user"), 70 * TMK_MS);
}

static void memory_is_in_bytes_and_a_missing_key_is_absent(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "memory", NULL);
    rig_feed(rig, "proc/meminfo",
             "MemTotal: 4 kB\nMemFree: 3 kB\nActive(anon):2 kB\nNew: 1 kB\nHugePages_Total: 9\n");
    assert_int_equal(rig_value(rig, "", "total"), 4096);
    assert_int_equal(rig_value(rig, "", "active_anon"), 2048);
    assert_int_equal(rig_value(rig, "", "huge_pages"), 9);
    assert_int_equal(rig_value(rig, "", "available"), ABSENT);
    rig_feed(rig, "proc/meminfo", "MemTotal: 1 kB\n");
    assert_int_equal(rig_value(rig, "", "total"), 1024);
    assert_int_equal(rig_value(rig, "", "free"), ABSENT);
    assert_int_equal(rig_flags(rig, ""), 0);
}

static void load_goes_on_without_proc_stat_and_says_so(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "load", NULL);
    rig_feed(rig, "proc/loadavg", "0.25 1.50 112.00 1/719 19737\n");
    assert_true(rig_real(rig, "", "avg1") == 0.25 && rig_real(rig, "", "avg15") == 112);
    assert_int_equal(rig_value(rig, "", "threads"), 719);
    assert_int_equal(rig_value(rig, "", "forks"), ABSENT);
    assert_status(rig, "partial", "proc/stat");
    rig_feed(rig, "proc/stat", "cpu0 1\nintr 5 1 4\nprocesses 42\n");
    assert_int_equal(rig_value(rig, "", "forks"), 42);
    assert_int_equal(rig_value(rig, "", "interrupts"), 5);
    assert_status(rig, "ok", "");
}

static void pressure_files_may_lack_either_line(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "pressure", NULL);
    rig_write(rig, "proc/pressure/cpu", "some avg10=0.10 avg60=2.00 avg300=3.85 total=15\n");
    rig_feed(rig, "proc/pressure/irq", "full avg10=0.00 avg60=0.00 avg300=0.00 total=8494");
    assert_tiles(rig, "cpu,irq");
    assert_int_equal(rig_value(rig, "cpu", "some"), 15 * TMK_US);
    assert_int_equal(rig_value(rig, "cpu", "full"), ABSENT);
    assert_int_equal(rig_value(rig, "irq", "some"), ABSENT);
    assert_int_equal(rig_value(rig, "irq", "full"), 8494 * TMK_US);
}

static void the_full_pressure_of_a_hosts_cpus_is_absent_and_not_0(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "pressure", NULL);
    rig_write(rig, "proc/pressure/cpu", "some avg10=0.10 total=15\nfull avg10=0.00 total=0\n");
    rig_feed(rig, "proc/pressure/io", "some avg10=0.10 total=15\nfull avg10=0.00 total=0\n");
    assert_int_equal(rig_value(rig, "cpu", "full"), ABSENT);
    assert_int_equal(rig_value(rig, "io", "full"), 0);
}

static void protocols_are_read_by_name_and_need_no_ipv6(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, "proc/net/netstat", "TcpExt: New ListenDrops\nTcpExt: 1 11\n");
    rig_start(rig, "tcp", NULL);
    rig_feed(rig, "proc/net/snmp", "%s", snmp);
    assert_int_equal(rig_value(rig, "", "established"), 5);
    assert_int_equal(rig_value(rig, "", "listen_drops"), 11);
    assert_int_equal(rig_value(rig, "", "timeouts"), ABSENT);
    rig_start(rig, "udp", NULL);
    rig_read(rig);
    assert_int_equal(rig_value(rig, "", "rx_datagrams"), 7);
    assert_int_equal(rig_value(rig, "", "lite_rx_errors"), 10);
    assert_int_equal(rig_value(rig, "", "v6_rx_datagrams"), ABSENT);
    assert_status(rig, "ok", "");
    rig_start(rig, "ip", NULL);
    rig_feed(rig, "proc/net/snmp6", "Ip6InOctets    \t460\n");
    assert_int_equal(rig_value(rig, "", "icmp_tx_messages"), 4);
    assert_int_equal(rig_value(rig, "", "v6_rx_bytes"), 460);
}

static void the_hosts_interfaces_are_read_and_not_the_containers(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, "proc/net/dev", "container0: 1\n");
    rig_start(rig, "net", NULL);
    rig_feed(rig, "proc/1/net/dev",
             "Inter-|   Receive\n face |bytes    packets\n  eno1:123456789012 2 0 0 0 0 0 0 9\n");
    assert_tiles(rig, "eno1");
    assert_int_equal(rig_value(rig, "eno1", "rx_bytes"), 123456789012);
    assert_int_equal(rig_value(rig, "eno1", "tx_bytes"), 9);
    assert_status(rig, "ok", "");
}

static void reading_our_own_network_namespace_comes_with_a_warning(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, "proc/self/net/dev", "container0: 1\n");
    g_autofree char *link_path = tmk_host_path(rig->host, "proc/net");
    assert_int_equal(symlink("self/net", link_path), 0);
    rig_start(rig, "net", NULL);
    rig_read(rig);
    assert_tiles(rig, "container0");
    assert_status(rig, "partial", "network namespace");
}

static void interrupts_are_summed_and_named_by_their_devices(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "interrupts", NULL);
    rig_feed(rig, "proc/interrupts", "%s", interrupts);
    assert_tiles(rig, "9:acpi, i801,11:arch_timer,12,IPI0,ERR");
    assert_int_equal(rig_value(rig, "11:arch_timer", "count"), 30);
    assert_int_equal(rig_value(rig, "ERR", "count"), 7);
}

static void interrupts_by_cpu_follow_the_headings_numbers(void **state)
{
    test_rig *rig = *state;
    const char *const include[] = {"IPI*", "ERR*", NULL};
    rig_start(rig, "interrupts_by_cpu", &(tmk_source_settings){.include = include});
    rig_feed(rig, "proc/interrupts", "%s", interrupts);
    assert_tiles(rig, "IPI0@0,IPI0@2");
    assert_int_equal(rig_value(rig, "IPI0@2", "count"), 6);
}

static void softirqs_of_offline_cpus_are_not_repeated(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, "sys/devices/system/cpu/online", "0,2\n");
    rig_start(rig, "softirqs", NULL);
    rig_feed(rig, "proc/softirqs", "  CPU0 CPU1 CPU2\n  NEW: 1 2 3\n NET_RX: 4 5 6\n");
    assert_tiles(rig, "0,2");
    assert_int_equal(rig_value(rig, "2", "net_rx"), 6);
}

static void damaged_files_give_a_frame_or_a_reason(void **state)
{
    test_rig *rig = *state;
    static const char *const cases[][3] = {
        {"cpu", "proc/stat", "cpu 1 2\ncpu0 1 2 3 4 5 6 7 8 9 10\ncpu1 1 2 3\n"},
        {"disk", "proc/diskstats", "8 0 sda 1 2 3 4 5 6 7 8 9 10 11\n8 16 sdb 1 2\n"},
        {"net", "proc/net/dev", " face |bytes\n lo: 1 2 3\neth0:4 5 6\n"},
        {"memory", "proc/meminfo", "MemTotal: 4 kB\nMemFree: 3 kB\n"},
        {"load", "proc/loadavg", "0.25 1.50 2.00 1/719 19737\n"},
        {"pressure", "proc/pressure/cpu", "some avg10=0.10 total=15\nfull total=1\n"},
        {"udp", "proc/net/snmp", snmp},
        {"interrupts", "proc/interrupts", interrupts},
        {"interrupts_by_cpu", "proc/interrupts", interrupts},
        {"softirqs", "proc/softirqs", " CPU0 CPU1\nHI: 1 2\nRCU: 3 4\n"},
        {"filesystems", "proc/mounts", "a / ext4 rw 0 0\nb /x\\040y tmpfs ro,z 0 0\n"},
    };
    static const char bytes[] = "\0\n :-9\\/\xff";
    g_autoptr(GRand) random = g_rand_new_with_seed(18);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        rig_start(rig, cases[i][0], NULL);
        for (int round = 0; round < 100; round++) {
            g_autofree char *text = g_strdup(cases[i][2]);
            for (int change = 0; change < 3; change++) {
                text[g_rand_int(random) % strlen(cases[i][2])] =
                    bytes[g_rand_int(random) % (sizeof bytes - 1)];
            }
            rig->now_ns += TMK_MINUTE;
            rig_feed(rig, cases[i][1], "%s", text);
            assert_true(rig->frame != NULL || tmk_sampler_status(rig->sampler)->reason[0] != '\0');
        }
        rig->now_ns += TMK_MINUTE;
        assert_non_null(rig_feed(rig, cases[i][1], "%s", cases[i][2]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(disk_rows_may_have_14_18_20_or_more_columns),
        rig_test(a_value_that_is_not_a_number_costs_only_its_own_cell),
        rig_test(memory_is_in_bytes_and_a_missing_key_is_absent),
        rig_test(load_goes_on_without_proc_stat_and_says_so),
        rig_test(pressure_files_may_lack_either_line),
        rig_test(the_full_pressure_of_a_hosts_cpus_is_absent_and_not_0),
        rig_test(protocols_are_read_by_name_and_need_no_ipv6),
        rig_test(the_hosts_interfaces_are_read_and_not_the_containers),
        rig_test(reading_our_own_network_namespace_comes_with_a_warning),
        rig_test(interrupts_are_summed_and_named_by_their_devices),
        rig_test(interrupts_by_cpu_follow_the_headings_numbers),
        rig_test(softirqs_of_offline_cpus_are_not_repeated),
        rig_test(damaged_files_give_a_frame_or_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
