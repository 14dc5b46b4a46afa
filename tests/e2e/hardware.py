"""Our counter and tile for each of node_exporter's series of hardware, in its own test tree."""

import re

SOURCES = "hwmon,thermal,cooling,rapl,cpufreq,throttle,numa,edac,infiniband,infiniband_errors"
SERIES = re.compile(
    "cooling_|edac_|hwmon_|infiniband_|rapl_|thermal_|memory_numa_"
    "|cpu_(core_throttles|package_throttles|scaling)"
)


def pairs(text):
    return dict(pair.split("=") for pair in text.split())


CHIPS = pairs("""
    platform_coretemp_0=coretemp.0 platform_coretemp_1=coretemp.1 platform_applesmc_768=applesmc.768
    nct6779=nct6779 hwmon4=hwmon4 ieee80211_phy0_mt7996_phy0_0=mt7996_phy0_0@phy0
    ieee80211_phy0_mt7996_phy0_1=mt7996_phy0_1@phy0
    ieee80211_phy0_mt7996_phy0_2=mt7996_phy0_2@phy0""")
HWMON = pairs("""
    temp_celsius=temperature temp_max_celsius=temperature_max temp_crit_celsius=temperature_critical
    temp_crit_alarm_celsius=critical_alarm fan_rpm=fan fan_min_rpm=fan_min fan_max_rpm=fan_max
    fan_alarm=alarm in_volts=voltage in_min_volts=voltage_min in_max_volts=voltage_max
    in_alarm=alarm intrusion_alarm=alarm freq_freq_mhz=frequency""")
INFINIBAND = pairs("""
    port_data_received_bytes_total=.rx_bytes port_data_transmitted_bytes_total=.tx_bytes
    port_packets_received_total=.rx_packets port_packets_transmitted_total=.tx_packets
    unicast_packets_received_total=.rx_unicast unicast_packets_transmitted_total=.tx_unicast
    multicast_packets_received_total=.rx_multicast multicast_packets_transmitted_total=.tx_multicast
    port_transmit_wait_total=.tx_wait state_id=.state physical_state_id=.physical_state
    rate_bytes_per_second=.speed link_downed_total=_errors.link_downs
    link_error_recovery_total=_errors.link_recoveries port_errors_received_total=_errors.rx_errors
    port_constraint_errors_received_total=_errors.rx_constraint_errors
    port_constraint_errors_transmitted_total=_errors.tx_constraint_errors
    port_discards_received_total=_errors.rx_discards
    port_discards_transmitted_total=_errors.tx_discards""")
NUMA = pairs("""
    MemUsed=used FilePages=file numa_hit_total=hits numa_miss_total=misses
    numa_foreign_total=foreign interleave_hit_total=interleave_hits local_node_total=local
    other_node_total=remote""")
# The tiles are patterns for node_exporter's labels.
OTHERS = {
    "cooling_device_cur_state": ("cooling.state", "{name}:{type}"),
    "cooling_device_max_state": ("cooling.max_state", "{name}:{type}"),
    "thermal_zone_temp": ("thermal.temperature", "{zone}:{type}"),
    "cpu_core_throttles_total": ("throttle.core_events", "package-{package}/core-{core}"),
    "cpu_package_throttles_total": ("throttle.package_events", "package-{package}"),
    "cpu_scaling_frequency_hertz": ("cpufreq.current", "{cpu}"),
    "cpu_scaling_frequency_min_hertz": ("cpufreq.min", "{cpu}"),
    "cpu_scaling_frequency_max_hertz": ("cpufreq.max", "{cpu}"),
    "rapl_package_joules_total": ("rapl.energy", "package-{index}"),
    "rapl_core_joules_total": ("rapl.energy", "package-{index}/core"),
}


def sensor_tile(labels, series):
    """node_exporter gives a sensor's label in a series of its own, and names clocks by it."""
    chip, sensor = CHIPS[labels["chip"]], labels["sensor"]
    for name, about, _ in series:
        same_chip = name == "hwmon_sensor_label" and about["chip"] == labels["chip"]
        if same_chip and sensor in (about["sensor"], about["label"]):
            return f"{chip}/{about['sensor']}:{about['label']}"
    return f"{chip}/{sensor}"


def edac_series(name, labels):
    stream = "uncorrected" if "uncorrectable" in name else "corrected"
    tile = f"mc{labels['controller']}"
    if "csrow" not in labels:
        return f"edac.{stream}", tile
    if labels["csrow"] == "unknown":
        return f"edac.unplaced_{stream}", tile
    tile += f"/csrow{labels['csrow']}"
    if "channel" not in labels:
        return f"edac.row_{stream}", tile
    label = labels["dimm_label"].replace("_", "")  # node_exporter puts these in.
    return f"edac.dimm_{stream}", f"{tile}/ch{labels['channel']}:{label}"


def our_series(name, labels, series, memory_names):
    kind, _, rest = name.partition("_")
    if kind == "hwmon":
        return f"hwmon.{HWMON[rest]}", sensor_tile(labels, series)
    if kind == "infiniband":
        return f"infiniband{INFINIBAND[rest]}", f"{labels['device']}/{labels['port']}"
    if kind == "memory":
        return f"numa.{(memory_names | NUMA)[rest.removeprefix('numa_')]}", labels["node"]
    if kind == "edac":
        return edac_series(name, labels)
    counter, tile = OTHERS[name]
    return counter, tile.format(**labels)
