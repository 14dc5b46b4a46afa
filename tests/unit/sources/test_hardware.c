#include "agent/sources/hardware/devices.h"
#include "tests/unit/sources/rig.h"

#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PORT "sys/class/infiniband/mlx5_0/ports/1/"
#define ZONE "sys/class/powercap/intel-rapl:0/"
#define CHIP "sys/class/hwmon/hwmon0/"
#define CPU "sys/devices/system/cpu/"
#define EDAC "sys/devices/system/edac/mc/mc0/"

#define assert_real(rig, tile, stream, expected)                                                   \
    assert_true(rig_real(rig, tile, stream) == (expected))

/* Only a driver can fail a read with EBUSY, so in this program a file that holds that word does. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t read(int descriptor, void *buffer, size_t size)
{
    ssize_t got = syscall(SYS_read, descriptor, buffer, size);
    if (got == sizeof "EBUSY" - 1 && memcmp(buffer, "EBUSY", (size_t)got) == 0) {
        errno = EBUSY;
        return -1;
    }
    return got;
}

static void rig_link(const test_rig *rig, const char *path, const char *target)
{
    g_autofree char *full_path = tmk_host_path(rig->host, path);
    assert_int_equal(symlink(target, full_path), 0);
}

static void a_host_without_the_hardware_has_no_fault(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, CPU "cpu0/topology/core_id", "0\n");
    rig_write(rig, "sys/class/hwmon/hwmon0/name", "AC\n");
    int count = 0;
    for (const tmk_source *const *source = tmk_sources; *source != NULL; source++) {
        if ((*source)->devices != NULL) {
            rig_start(rig, (*source)->name, NULL);
            assert_null(rig_read(rig));
            assert_status(rig, "off", "this host has no ");
            count++;
        }
    }
    assert_true(count >= 10);
}

static void infiniband_data_is_in_words_of_four_bytes_whatever_the_width(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, PORT "rate", "2.5 Gb/sec (1X SDR)\n");
    rig_write(rig, PORT "state", "4: ACTIVE\n");
    rig_write(rig, PORT "counters/port_xmit_data", "N/A (no PMA)\n");
    rig_write(rig, PORT "counters_ext/port_rcv_packets_64", "7\r\n");
    rig_start(rig, "infiniband", NULL);
    rig_feed(rig, PORT "counters/port_rcv_data", "5000000000\n");
    assert_int_equal(rig_value(rig, "mlx5_0/1", "rx_bytes"), 20000000000);
    assert_int_equal(rig_value(rig, "mlx5_0/1", "tx_bytes"), ABSENT);
    assert_int_equal(rig_value(rig, "mlx5_0/1", "rx_packets"), 7);
    assert_int_equal(rig_value(rig, "mlx5_0/1", "state"), 4);
    assert_real(rig, "mlx5_0/1", "speed", 312500000);
    assert_status(rig, "ok", "");
}

static void a_counter_that_has_stopped_at_its_ceiling_is_named(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "infiniband_errors", NULL);
    rig_feed(rig, PORT "counters/link_downed", "254\n");
    assert_status(rig, "ok", "");
    rig_feed(rig, PORT "counters/link_downed", "255\n");
    assert_status(rig, "partial", "link_downed has reached its greatest value");
    rig_feed(rig, PORT "counters/link_downed", "0\n");
    assert_status(rig, "ok", "");
    assert_int_equal(rig_flags(rig, "mlx5_0/1"), TMK_TILE_BASELINE);
}

static void a_queue_counter_of_mlx5_wraps_at_32_bits(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "infiniband_errors", NULL);
    rig_feed(rig, PORT "hw_counters/out_of_buffer", "4294967290\n");
    rig_feed(rig, PORT "hw_counters/out_of_buffer", "4\n");
    assert_int_equal(rig_value(rig, "mlx5_0/1", "out_of_buffer"), 4294967300);
    assert_int_equal(rig_flags(rig, "mlx5_0/1"), 0);
}

static void devices_that_come_go_or_are_replaced_are_seen_in_the_next_reading(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "infiniband", NULL);
    assert_null(rig_read(rig));
    rig_feed(rig, PORT "counters/port_rcv_data", "10\n");
    rig_feed(rig, "sys/class/infiniband/mlx5_10/ports/1/state", "1: DOWN\n");
    rig_feed(rig, "sys/class/infiniband/mlx5_2/ports/1/state", "1: DOWN\n");
    assert_tiles(rig, "mlx5_0/1,mlx5_2/1,mlx5_10/1");
    assert_int_equal(rig_flags(rig, "mlx5_0/1"), 0);

    /* The old folder is kept, so that its inode cannot be used again, as in sysfs. */
    g_autofree char *adapter = tmk_host_path(rig->host, "sys/class/infiniband/mlx5_0");
    g_autofree char *aside = tmk_host_path(rig->host, "old");
    assert_int_equal(rename(adapter, aside), 0);
    rig_remove(rig, "sys/class/infiniband/mlx5_10");
    rig_feed(rig, PORT "counters/port_rcv_data", "99\n");
    assert_tiles(rig, "mlx5_0/1,mlx5_2/1");
    assert_int_equal(rig_flags(rig, "mlx5_0/1"), TMK_TILE_BASELINE);

    rig_remove(rig, "sys/class/infiniband");
    assert_null(rig_read(rig));
    assert_status(rig, "off", "no RDMA ports");
}

static void start_rapl(test_rig *rig)
{
    rig_write(rig, ZONE "name", "package-0\n");
    rig_write(rig, ZONE "max_energy_range_uj", "262000000000\n");
    rig_start(rig, "rapl", NULL);
    rig_feed(rig, ZONE "energy_uj", "261900000000\n");
}

static void each_zones_energy_is_unwrapped_with_its_own_range(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, "sys/class/powercap/intel-rapl:0:0/name", "dram\n");
    rig_write(rig, "sys/class/powercap/intel-rapl:0:0/max_energy_range_uj", "65000000000\n");
    rig_write(rig, "sys/class/powercap/intel-rapl:0:0/energy_uj", "64990000000\n");
    rig_write(rig, "sys/class/powercap/intel-rapl-mmio:0/energy_uj", "1\n");
    start_rapl(rig);
    rig->now_ns += 20 * TMK_SECOND;
    rig_write(rig, "sys/class/powercap/intel-rapl:0:0/energy_uj", "5000000\n");
    rig_feed(rig, ZONE "energy_uj", "50000000\n");
    assert_tiles(rig, "package-0,package-0/dram");
    assert_real(rig, "package-0", "energy", 262050);
    assert_real(rig, "package-0/dram", "energy", 65005);
    for (int second = 0; second < 70; second++) { /* Through a new search for devices. */
        rig_read(rig);
        assert_int_equal(rig_flags(rig, "package-0"), 0);
    }
    assert_real(rig, "package-0", "energy", 262050);
}

static void energy_starts_afresh_after_a_reset_or_time_for_two_wraps(void **state)
{
    test_rig *rig = *state;
    start_rapl(rig);
    rig->now_ns += 5 * TMK_MINUTE;
    rig_feed(rig, ZONE "energy_uj", "261950000000\n");
    assert_int_equal(rig_flags(rig, "package-0"), TMK_TILE_BASELINE);
    assert_status(rig, "partial", "wrapped more than once");
    rig_feed(rig, ZONE "energy_uj", "100000000000\n");
    assert_int_equal(rig_flags(rig, "package-0"), TMK_TILE_BASELINE);
    assert_real(rig, "package-0", "energy", 100000);
    rig_read(rig);
    assert_int_equal(rig_flags(rig, "package-0"), 0);
    assert_status(rig, "ok", "");
}

static void sensors_are_in_plain_units_and_named_by_their_device(void **state)
{
    test_rig *rig = *state;
    static const char *const files[][2] = {{"name", "amdgpu"},      {"temp1_input", "-5250"},
                                           {"temp1_label", "edge"}, {"temp10_input", "garbage"},
                                           {"temp10_fault", "1"},   {"power1_average", "35500000"},
                                           {"curr1_input", "1500"}, {"energy1_input", "2500000"},
                                           {"pwm1", "51"},          {"humidity1_input", "45000"}};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_strconcat(CHIP, files[i][0], NULL);
        rig_write(rig, path, "%s\n", files[i][1]);
    }
    rig_write(rig, "sys/devices/03:00.0/uevent", "\n");
    rig_link(rig, CHIP "device", "../../../devices/03:00.0");
    rig_start(rig, "hwmon", NULL);
    rig_read(rig);
    assert_real(rig, "amdgpu@03:00.0/temp1:edge", "temperature", -5.25);
    assert_int_equal(rig_value(rig, "amdgpu@03:00.0/temp10", "temperature"), ABSENT);
    assert_int_equal(rig_value(rig, "amdgpu@03:00.0/temp10", "fault"), 1);
    assert_real(rig, "amdgpu@03:00.0/power1", "power", 35.5);
    assert_real(rig, "amdgpu@03:00.0/curr1", "current", 1.5);
    assert_real(rig, "amdgpu@03:00.0/energy1", "energy", 2.5);
    assert_real(rig, "amdgpu@03:00.0/pwm1", "fan_drive", 0.2);
    assert_real(rig, "amdgpu@03:00.0/humidity1", "humidity", 0.45);
    rig_feed(rig, CHIP "energy1_input", "1000000\n");
    assert_int_equal(rig_flags(rig, "amdgpu@03:00.0/energy1"), TMK_TILE_BASELINE);
}

static void a_file_that_fails_costs_its_cell_alone_and_is_not_read_if_excluded(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, CHIP "name", "acpitz\n");
    rig_write(rig, CHIP "temp1_input/a-folder", "\n");
    rig_write(rig, "sys/class/hwmon/hwmon1/name", "acpitz\n");
    rig_write(rig, "sys/class/hwmon/hwmon1/temp1_input", "40000\n");
    rig_start(rig, "hwmon", NULL);
    rig_read(rig);
    assert_int_equal(rig_value(rig, "acpitz/temp1", "temperature"), ABSENT);
    assert_real(rig, "acpitz/temp1#2", "temperature", 40);
    assert_status(rig, "partial", "hwmon0/temp1_input: Is a directory");
    rig_start(rig, "hwmon", &(tmk_source_settings){.exclude = (const char *[]){"*1", NULL}});
    rig_read(rig);
    assert_status(rig, "ok", "");
}

static void a_limit_is_read_again_after_a_minute(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, "sys/class/thermal/thermal_zone0/trip_point_0_type", "passive\n");
    rig_write(rig, "sys/class/thermal/thermal_zone0/trip_point_0_temp", "80000\n");
    rig_write(rig, "sys/class/thermal/thermal_zone0/trip_point_1_type", "critical\n");
    rig_start(rig, "thermal", NULL);
    rig_feed(rig, "sys/class/thermal/thermal_zone0/trip_point_1_temp", "105000\n");
    rig_feed(rig, "sys/class/thermal/thermal_zone0/trip_point_1_temp", "95000\n");
    assert_real(rig, "0", "temperature_critical", 105);
    rig->now_ns += TMK_MINUTE;
    rig_read(rig);
    assert_real(rig, "0", "temperature_critical", 95);
}

static void write_cpus(const test_rig *rig)
{
    static const char *const files[][2] = {{"cpufreq/scaling_cur_freq", "2000000"},
                                           {"cpufreq/scaling_max_freq", "3000000"},
                                           {"thermal_throttle/package_throttle_count", "4"},
                                           {"thermal_throttle/core_throttle_total_time_ms", "25"},
                                           {"topology/physical_package_id", "0"}};
    for (int cpu = 0; cpu < 3; cpu++) {
        for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
            g_autofree char *path = g_strdup_printf(CPU "cpu%d/%s", cpu, files[i][0]);
            rig_write(rig, path, "%s\n", files[i][1]);
        }
        g_autofree char *core = g_strdup_printf(CPU "cpu%d/topology/core_id", cpu);
        rig_write(rig, core, "%d\n", cpu % 2);
    }
    rig_write(rig, CPU "online", "0-2\n");
}

static void an_offline_cpu_ends_its_own_series_and_no_other(void **state)
{
    test_rig *rig = *state;
    write_cpus(rig);
    rig_start(rig, "cpufreq", NULL);
    rig_read(rig);
    rig_write(rig, CPU "cpu1/online", "0\n");
    rig_feed(rig, CPU "online", "0,2\n");
    assert_tiles(rig, "0,2");
    assert_int_equal(rig_value(rig, "2", "current"), 2000000000);
    rig_write(rig, CPU "cpu1/online", "1\n");
    rig_feed(rig, CPU "online", "0-2\n");
    assert_tiles(rig, "0,1,2");
}

static void a_cpu_that_answers_ebusy_costs_its_own_cell_and_is_no_fault(void **state)
{
    test_rig *rig = *state;
    write_cpus(rig);
    rig_start(rig, "cpufreq", NULL);
    rig_feed(rig, CPU "cpu1/cpufreq/scaling_cur_freq", "EBUSY");
    assert_int_equal(rig_value(rig, "1", "current"), ABSENT);
    assert_int_equal(rig_value(rig, "2", "current"), 2000000000);
    assert_status(rig, "ok", "");
}

static void a_core_or_package_is_counted_once_however_many_cpus_it_has(void **state)
{
    test_rig *rig = *state;
    write_cpus(rig);
    rig_start(rig, "throttle", NULL);
    rig_read(rig);
    assert_tiles(rig, "package-0,package-0/core-0,package-0/core-1");
    assert_int_equal(rig_value(rig, "package-0", "package_events"), 4);
    assert_int_equal(rig_value(rig, "package-0/core-0", "core_time"), 25 * TMK_MS);
}

static void nothing_that_interrupts_an_isolated_cpu_is_read(void **state)
{
    test_rig *rig = *state;
    write_cpus(rig);
    rig_write(rig, CPU "isolated", "1\n");
    rig_start(rig, "cpufreq", NULL);
    rig_read(rig);
    assert_int_equal(rig_value(rig, "1", "current"), ABSENT);
    assert_int_equal(rig_value(rig, "1", "max"), 3000000000);

    rig_write(rig, CHIP "name", "coretemp.0\n");
    rig_write(rig, CHIP "temp2_label", "Core 0\n");
    rig_write(rig, CHIP "temp2_input", "50000\n");
    rig_write(rig, CHIP "temp3_label", "Core 1\n");
    rig_write(rig, CHIP "temp3_input", "50000\n");
    rig_start(rig, "hwmon", NULL);
    rig_read(rig);
    assert_tiles(rig, "coretemp.0/temp2:Core 0");
}

static void memory_modules_take_the_place_of_rows_where_the_kernel_has_both(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, EDAC "ce_count", "3\n");
    rig_write(rig, EDAC "csrow0/ce_count", "3\n");
    rig_write(rig, EDAC "dimm0/dimm_label", "CPU0_A1\n");
    rig_write(rig, EDAC "dimm0/dimm_ce_count", "3\n");
    rig_start(rig, "edac", NULL);
    rig_feed(rig, EDAC "rank1/dimm_ue_count", "1\n");
    assert_tiles(rig, "mc0,mc0/dimm0:CPU0_A1,mc0/rank1");
    assert_int_equal(rig_value(rig, "mc0/dimm0:CPU0_A1", "dimm_corrected"), 3);
    assert_int_equal(rig_value(rig, "mc0/dimm0:CPU0_A1", "corrected"), ABSENT);
}

static void find_any(tmk_search *search, const char *folder, const char *entry)
{
    tmk_search_add(search, folder, "%s", entry);
}

static void fill_slowly(const tmk_device *device, tmk_tile *tile)
{
    if (g_str_equal(device->name, "b")) {
        g_usleep(510 * 1000);
    }
    tmk_tile_set(tile, 0, 1);
}

static const tmk_field slow_fields[] = {TMK_LEVEL(NULL, "level", "", "")};
static const tmk_source slow_source = {
    .name = "slow",
    .help = "",
    TMK_DEVICES(slow_fields, "", "sys", "*", .find = find_any, .fill = fill_slowly),
};

static void a_slow_device_is_read_last_and_then_rests(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, "sys/a", "\n");
    rig_write(rig, "sys/b", "\n");
    rig_write(rig, "sys/c", "\n");
    rig->sampler = tmk_sampler_new(&slow_source, rig->host, NULL);
    rig_read(rig);
    assert_int_equal(rig_value(rig, "c", "level"), ABSENT);
    assert_status(rig, "partial", "take turns");
    rig_read(rig);
    assert_int_equal(rig_value(rig, "c", "level"), 1);
    assert_int_equal(rig_value(rig, "b", "level"), 1);
    rig_read(rig);
    assert_int_equal(rig_value(rig, "a", "level"), 1);
    assert_int_equal(rig_value(rig, "b", "level"), ABSENT);
    assert_status(rig, "partial", "'b' takes over 500 ms");
    rig->now_ns += 10 * TMK_MINUTE;
    rig_read(rig);
    assert_int_equal(rig_value(rig, "b", "level"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_host_without_the_hardware_has_no_fault),
        rig_test(infiniband_data_is_in_words_of_four_bytes_whatever_the_width),
        rig_test(a_counter_that_has_stopped_at_its_ceiling_is_named),
        rig_test(a_queue_counter_of_mlx5_wraps_at_32_bits),
        rig_test(devices_that_come_go_or_are_replaced_are_seen_in_the_next_reading),
        rig_test(each_zones_energy_is_unwrapped_with_its_own_range),
        rig_test(energy_starts_afresh_after_a_reset_or_time_for_two_wraps),
        rig_test(sensors_are_in_plain_units_and_named_by_their_device),
        rig_test(a_file_that_fails_costs_its_cell_alone_and_is_not_read_if_excluded),
        rig_test(a_limit_is_read_again_after_a_minute),
        rig_test(an_offline_cpu_ends_its_own_series_and_no_other),
        rig_test(a_cpu_that_answers_ebusy_costs_its_own_cell_and_is_no_fault),
        rig_test(a_core_or_package_is_counted_once_however_many_cpus_it_has),
        rig_test(nothing_that_interrupts_an_isolated_cpu_is_read),
        rig_test(memory_modules_take_the_place_of_rows_where_the_kernel_has_both),
        rig_test(a_slow_device_is_read_last_and_then_rests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
