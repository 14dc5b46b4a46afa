"""The system sources against answers that are not ours: node_exporter's for its own test tree, and
the files themselves for a second tree and for this machine."""

import json
import os
import re
import tarfile
from pathlib import Path

import pytest

import hardware
from support import run, shared_file

SOURCES = "cpu,memory,vm,load,pressure,disk,net,tcp,udp,ip,interrupts,interrupts_by_cpu,softirqs"
SECOND = 10**9
CPU_MODES = "user nice system idle iowait irq softirq steal guest guest_nice".split()


def pairs(text):
    return dict(pair.split("=") for pair in text.split())


# The kernel's names for what has no labels, and ours.
MEMORY = pairs("""
    MemTotal=total MemFree=free Buffers=buffers Cached=cached SwapCached=swap_cached Active=active
    Inactive=inactive Active_anon=active_anon Inactive_anon=inactive_anon Active_file=active_file
    Inactive_file=inactive_file Unevictable=unevictable Mlocked=locked SwapTotal=swap_total
    SwapFree=swap_free Zswap=zswap Zswapped=zswapped Dirty=dirty Writeback=writeback AnonPages=anon
    Mapped=mapped Shmem=shared Slab=slab SReclaimable=slab_reclaimable
    SUnreclaim=slab_unreclaimable KernelStack=kernel_stack PageTables=page_tables
    NFS_Unstable=nfs_unstable Bounce=bounce WritebackTmp=writeback_fuse CommitLimit=commit_limit
    Committed_AS=committed VmallocTotal=vmalloc_total VmallocUsed=vmalloc_used
    VmallocChunk=vmalloc_chunk Percpu=per_cpu HardwareCorrupted=corrupted AnonHugePages=anon_huge
    HugePages_Total=huge_pages HugePages_Free=huge_pages_free HugePages_Rsvd=huge_pages_reserved
    HugePages_Surp=huge_pages_surplus Hugepagesize=huge_page_size DirectMap4k=direct_map_4k
    DirectMap2M=direct_map_2m""")
NETSTAT = pairs("""
    Tcp_ActiveOpens=tcp.active_opens Tcp_PassiveOpens=tcp.passive_opens
    Tcp_CurrEstab=tcp.established Tcp_InErrs=tcp.rx_errors Tcp_InSegs=tcp.rx_segments
    Tcp_OutSegs=tcp.tx_segments Tcp_OutRsts=tcp.tx_resets Tcp_RetransSegs=tcp.retransmits
    TcpExt_ListenDrops=tcp.listen_drops TcpExt_ListenOverflows=tcp.listen_overflows
    TcpExt_SyncookiesFailed=tcp.syncookies_failed TcpExt_SyncookiesRecv=tcp.syncookies_received
    TcpExt_SyncookiesSent=tcp.syncookies_sent TcpExt_TCPOFOQueue=tcp.out_of_order
    TcpExt_TCPRcvQDrop=tcp.rx_queue_drops TcpExt_TCPTimeouts=tcp.timeouts
    Udp_InDatagrams=udp.rx_datagrams Udp_OutDatagrams=udp.tx_datagrams Udp_NoPorts=udp.no_port
    Udp_InErrors=udp.rx_errors Udp_RcvbufErrors=udp.rx_buffer_errors
    Udp_SndbufErrors=udp.tx_buffer_errors UdpLite_InErrors=udp.lite_rx_errors
    Udp6_InDatagrams=udp.v6_rx_datagrams Udp6_OutDatagrams=udp.v6_tx_datagrams
    Udp6_NoPorts=udp.v6_no_port Udp6_InErrors=udp.v6_rx_errors
    Udp6_RcvbufErrors=udp.v6_rx_buffer_errors Udp6_SndbufErrors=udp.v6_tx_buffer_errors
    UdpLite6_InErrors=udp.v6_lite_rx_errors Ip_Forwarding=ip.forwarding IpExt_InOctets=ip.rx_bytes
    IpExt_OutOctets=ip.tx_bytes Ip6_InOctets=ip.v6_rx_bytes Ip6_OutOctets=ip.v6_tx_bytes
    Icmp_InMsgs=ip.icmp_rx_messages Icmp_OutMsgs=ip.icmp_tx_messages
    Icmp_InErrors=ip.icmp_rx_errors Icmp6_InMsgs=ip.v6_icmp_rx_messages
    Icmp6_OutMsgs=ip.v6_icmp_tx_messages Icmp6_InErrors=ip.v6_icmp_rx_errors""")

# node_exporter's name, and our counter and how many of our units make one of its.
UNLABELLED = {
    "boot_time_seconds": ("load.boot_ts", SECOND),
    "context_switches_total": ("load.context_switches", 1),
    "forks_total": ("load.forks", 1),
    "intr_total": ("load.interrupts", 1),
    "procs_running": ("load.running", 1),
    "procs_blocked": ("load.blocked", 1),
    "load1": ("load.avg1", 1),
    "load5": ("load.avg5", 1),
    "load15": ("load.avg15", 1),
    "vmstat_oom_kill": ("vm.oom_kills", 1),
    "vmstat_pgfault": ("vm.faults", 1),
    "vmstat_pgmajfault": ("vm.major_faults", 1),
    "vmstat_pgpgin": ("vm.paged_in_bytes", 1024),
    "vmstat_pgpgout": ("vm.paged_out_bytes", 1024),
    "vmstat_pswpin": ("vm.swap_ins", 1),
    "vmstat_pswpout": ("vm.swap_outs", 1),
    **{f"netstat_{key}": (name, 1) for key, name in NETSTAT.items()},
    **{f"memory_{key}": (f"memory.{name}", 1) for key, name in MEMORY.items()},
    **{f"memory_{key}_bytes": (f"memory.{name}", 1) for key, name in MEMORY.items()},
}

# In the order of the columns of diskstats.
DISK = {
    "reads_completed_total": ("reads", 1),
    "reads_merged_total": ("reads_merged", 1),
    "read_bytes_total": ("read_bytes", 1),
    "read_time_seconds_total": ("read_time", SECOND),
    "writes_completed_total": ("writes", 1),
    "writes_merged_total": ("writes_merged", 1),
    "written_bytes_total": ("write_bytes", 1),
    "write_time_seconds_total": ("write_time", SECOND),
    "io_now": ("in_flight", 1),
    "io_time_seconds_total": ("busy_time", SECOND),
    "io_time_weighted_seconds_total": ("queue_time", SECOND),
    "discards_completed_total": ("discards", 1),
    "discards_merged_total": ("discards_merged", 1),
    "discarded_sectors_total": ("discard_bytes", 512),
    "discard_time_seconds_total": ("discard_time", SECOND),
    "flush_requests_total": ("flushes", 1),
    "flush_requests_time_seconds_total": ("flush_time", SECOND),
}
NET = """rx_bytes rx_packets rx_errors rx_dropped rx_fifo_errors rx_frame_errors rx_compressed
    rx_multicast tx_bytes tx_packets tx_errors tx_dropped tx_fifo_errors tx_collisions
    tx_carrier_errors tx_compressed""".split()

# What node_exporter has and no source does. Any other series must be matched.
NOT_IN_THESE_SOURCES = re.compile(
    "processes_|schedstat_|softnet_|cpu_(frequency|scaling_governor|isolated)"
    "|hwmon_(chip_names|sensor_label)|infiniband_info"  # Texts, which our tiles' names carry.
    r"|hwmon_(pwm_|\w+_beep|fan_(manual|output|pulses|target|tolerance))"  # A chip's set-up.
    "|infiniband_legacy_"  # Second copies of counters.
    "|softirqs_total"  # The sums over all CPUs of what `softirqs` has for each.
)


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trees")
    with tarfile.open(shared_file("data/hosts.tar.gz")) as archive:
        archive.extractall(folder)
    return folder / "hosts"


def read_once(root, sources=SOURCES, *more):
    flags = ["--root", root, "--sources", sources, "--once", "--format", "json", *more]
    rows = json.loads(run("telemark-agent", *flags).stdout)
    return {(row["name"], row["tile"]): row["value"] for row in rows}


def prometheus_series(path):
    for line in path.read_text().splitlines():
        if match := re.fullmatch(r"node_(\w+)(?:\{(.*)\})? (\S+)", line):
            yield match[1], dict(re.findall(r'(\w+)="([^"]*)"', match[2] or "")), float(match[3])


def our_series(name, labels):
    """Our counter and tile for one of node_exporter's series, and the factor between them."""
    if name == "cpu_seconds_total":
        return f"cpu.{labels['mode']}", labels["cpu"], SECOND
    if name == "cpu_guest_seconds_total":
        return (
            {"user": "cpu.guest", "nice": "cpu.guest_nice"}[labels["mode"]],
            labels["cpu"],
            SECOND,
        )
    if name.startswith("disk_"):
        stream, factor = DISK[name.removeprefix("disk_")]
        return f"disk.{stream}", labels["device"], factor
    if name.startswith("pressure_"):
        _, resource, kind, *_ = name.split("_")
        return {"waiting": "pressure.some", "stalled": "pressure.full"}[kind], resource, SECOND
    if name == "interrupts_total":
        interrupt = ":".join(filter(None, [labels["type"], labels["devices"]]))
        return "interrupts_by_cpu.count", f"{interrupt}@{labels['cpu']}", 1
    if name == "softirqs_functions_total":
        return f"softirqs.{labels['type'].lower()}", labels["cpu"], 1
    counter, factor = UNLABELLED[name]
    return counter, "", factor


def test_node_exporters_tree_gives_node_exporters_answers(trees):
    expected = {}
    for name, labels, value in prometheus_series(trees / "node-exporter/expected.prom"):
        if not NOT_IN_THESE_SOURCES.match(name) and not hardware.SERIES.match(name):
            counter, tile, factor = our_series(name, labels)
            expected[counter, tile] = value * factor
    assert len(expected) == 492
    sums = {}
    for (counter, tile), value in expected.items():
        if counter == "interrupts_by_cpu.count":
            key = "interrupts.count", tile.rpartition("@")[0]
            sums[key] = sums.get(key, 0) + value
    assert len(sums) == 28
    expected |= sums

    # What node_exporter leaves out, which unlike our default keeps the partitions of mmcblk.
    globs = ["loop*", "*ram*", "fd*", "[hsv]d*[0-9]", "xvd*[0-9]", "nvme*p*"]
    exclude = ",".join(f"disk={glob}" for glob in globs)
    ours = read_once(trees / "node-exporter", SOURCES, "--exclude", exclude)
    assert {key: ours.get(key) for key in expected} == pytest.approx(expected, rel=1e-14)
    # Nothing is made up for a column, a device or a file that the tree lacks.
    assert {key for key in ours if key[0].startswith(("disk.", "cpu.", "net."))} <= set(expected)


def test_node_exporters_hardware_gives_node_exporters_answers(trees):
    series = list(prometheus_series(trees / "node-exporter/expected.prom"))
    expected = {}
    for name, labels, value in series:
        if hardware.SERIES.match(name) and not NOT_IN_THESE_SOURCES.match(name):
            counter, tile = hardware.our_series(name, labels, series, MEMORY)
            expected[counter, tile] = value * (10**6 if name.endswith("_mhz") else 1)
    assert len(expected) == 253
    # This port has its counts of packets only in the older place.
    expected |= {(f"infiniband.{way}_packets", "mlx4_0/2"): 0 for way in ("rx", "tx")}
    # node_exporter does not read these.
    expected |= {(f"rapl.{kind}_limit", "package-0"): 4090 for kind in ("power", "burst")}
    expected["rapl.power_limit", "package-0/core"] = 0

    # The tree has isolated CPUs, which --perf-cpus lets the agent disturb.
    ours = read_once(trees / "node-exporter", hardware.SOURCES, "--perf-cpus", "0-9")
    assert ours.keys() == expected.keys()
    assert [key for key in ours if ours[key] != pytest.approx(expected[key], rel=1e-14)] == []


def test_the_procfs_trees_hardware_gives_what_its_files_say(trees):
    root = trees / "procfs"
    ours = read_once(root, hardware.SOURCES, "--perf-cpus", "0-9")

    def number(path):
        return int((root / "sys" / path).read_text())

    for port in "hfi1_0/1", "mlx4_0/1", "mlx4_0/2", "mlx5_0/1":
        counters = f"class/infiniband/{port.replace('/', '/ports/')}/counters"
        assert ours["infiniband.rx_bytes", port] == 4 * number(f"{counters}/port_rcv_data")
        assert ours["infiniband.tx_bytes", port] == 4 * number(f"{counters}/port_xmit_data")
    assert ours["infiniband.speed", "hfi1_0/1"] == 100e9 / 8
    assert ours["infiniband_errors.ack_timeouts", "mlx5_0/1"] == number(
        "class/infiniband/mlx5_0/ports/1/hw_counters/local_ack_timeout_err"
    )
    assert ours["thermal.temperature", "1:acpitz"] == -44
    assert ours["cooling.max_state", "2:intel_powerclamp"] == 27
    assert ("cooling.state", "2:intel_powerclamp") not in ours
    assert ours["cpufreq.current", "1"] == 1000 * number(
        "devices/system/cpu/cpu1/cpufreq/cpuinfo_cur_freq"
    )
    assert ours["rapl.power_limit", "package-0"] == 4090


def rows_of(path):
    return [line.replace(":", " ", 1).split() for line in path.read_text().splitlines() if line]


def cpu_from_files(proc):
    return {
        (f"cpu.{mode}", name.removeprefix("cpu")): int(ticks) * SECOND // os.sysconf("SC_CLK_TCK")
        for name, *columns in rows_of(proc / "stat")
        if re.fullmatch(r"cpu\d+", name)
        for mode, ticks in zip(CPU_MODES, columns, strict=True)
    }


def disk_from_files(proc):
    factors = {"bytes": 512, "time": 10**6}
    return {
        (f"disk.{stream}", name): int(value) * factors.get(stream.rpartition("_")[2], 1)
        for _, _, name, *columns in rows_of(proc / "diskstats")
        if not re.fullmatch(r"(z?ram|loop|fd|(h|s|v|xv)d[a-z]+|\w+\dp)\d+", name)
        for (stream, _), value in zip(DISK.values(), columns, strict=False)
    }


def net_from_files(folder):
    return {
        (f"net.{stream}", name): int(value)
        for name, *columns in rows_of(folder / "dev")[2:]
        if not re.match("veth|cali|lxc.{12}$", name)
        for stream, value in zip(NET, columns, strict=True)
    }


def memory_from_files(proc):
    return {
        ("memory." + MEMORY[key.replace("(", "_").rstrip(")")], ""): int(value)
        * (1024 if kb else 1)
        for key, value, *kb in rows_of(proc / "meminfo")
    }


def pressure_from_files(proc):
    return {
        (f"pressure.{row[0]}", path.name): int(row[-1].removeprefix("total=")) * 1000
        for path in (proc / "pressure").iterdir()
        for row in rows_of(path)
        if (path.name, row[0]) != ("cpu", "full")
    }


def test_the_procfs_tree_gives_what_its_files_say(trees):
    proc = trees / "procfs/proc"
    expected = cpu_from_files(proc) | disk_from_files(proc) | net_from_files(proc / "net")
    expected |= memory_from_files(proc) | pressure_from_files(proc)
    assert len(expected) == 331
    assert read_once(proc.parent, "cpu,disk,net,memory,pressure") == expected

    ours = read_once(proc.parent, "load,interrupts,softirqs")
    assert ours["load.avg15", ""] == 0.05
    assert ours["load.threads", ""] == 497
    assert ours["interrupts.count", "36:virtio0-input.0"] == 335 + 37
    assert ours["interrupts.count", "LOC"] == 10196 + 7429 + 8542 + 8229
    assert ours["softirqs.net_rx", "1"] == 28694


def test_this_machines_totals_lie_between_two_readings_of_its_files():
    proc = Path("/proc")
    net = proc / "1/net" if (proc / "1/net").exists() else proc / "net"

    def totals():
        everything = cpu_from_files(proc) | disk_from_files(proc) | net_from_files(net)
        # These may fall, and the kernel splits idle time with iowait after the fact.
        unsteady = ("disk.in_flight", "cpu.iowait", "cpu.idle")
        return {key: value for key, value in everything.items() if key[0] not in unsteady}

    before, ours, after = totals(), read_once("/", "cpu,disk,net,memory,filesystems"), totals()
    lasting = before.keys() & after.keys()
    assert len(lasting) >= 8 + len(NET)  # A CPU and the loopback interface, at least.
    assert [key for key in lasting if not before[key] <= ours[key] <= after[key]] == []
    assert ours["memory.total", ""] == int(rows_of(proc / "meminfo")[0][1]) * 1024
    sizes = {tile: size for (name, tile), size in ours.items() if name == "filesystem.size"}
    answers = {tile: os.statvfs(tile) for tile in sizes}
    assert any(sizes[tile] == it.f_blocks * it.f_frsize > 0 for tile, it in answers.items())
