"""The agent on a made-up tree of 256 CPUs, 100 disks and 1,000 cgroups, all of them busy."""

import os
import random
import statistics
import time
from contextlib import ExitStack
from pathlib import Path

from harness import Bench, BenchError, cpu_ns, describe, peak_rss_bytes
from part_agent import WINDOW_SECONDS, start_agent
from part_cgroups import advance, make_tree

CPUS, DISKS, INTERRUPTS = 256, 100, 100
COPIED = (
    "meminfo vmstat loadavg net/dev net/snmp net/netstat pressure/cpu pressure/memory pressure/io"
)
SOFTIRQS = "HI TIMER NET_TX NET_RX BLOCK IRQ_POLL TASKLET SCHED HRTIMER RCU"


def overwrite(path: Path, text: str) -> None:
    """In place, since the agent keeps its files open. A text never gets shorter."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "w") as file:
        file.write(text)


def write_counters(root: Path, tick: int) -> None:
    chance = random.Random(tick)

    def totals(count: int, step: int) -> str:
        return " ".join(str(10**7 + tick * step + chance.randrange(step)) for _ in range(count))

    cpus = [f"cpu{cpu} {totals(8, 10)} 0 0" for cpu in range(CPUS)]
    rest = f"intr {totals(1, 999)}\nctxt {totals(1, 999)}\nbtime 1700000000\nprocs_running 9\n"
    overwrite(root / "proc/stat", "\n".join([f"cpu  {totals(10, 9)}", *cpus, rest]))
    disks = [f"259 {n} nvme{n}n1 {totals(8, 99)} 1 {totals(8, 99)}\n" for n in range(DISKS)]
    overwrite(root / "proc/diskstats", "".join(disks))
    head = " ".join(f"CPU{cpu}" for cpu in range(CPUS)) + "\n"
    lines = [f"{name}: {totals(CPUS, 99)}\n" for name in SOFTIRQS.split()]
    overwrite(root / "proc/softirqs", head + "".join(lines))
    zeros = f"{0:>10} " * (CPUS - 1)
    lines = [
        f"{n}: {totals(1, 99)} {zeros} PCI-MSI {n}-edge nvme{n}q1\n" for n in range(INTERRUPTS)
    ]
    overwrite(root / "proc/interrupts", head + "".join(lines))


def measure(bench: Bench) -> None:
    root = bench.folder / "root"
    cgroups = make_tree(root, "max")
    for name in COPIED.split():
        if (real := Path("/proc", name)).exists():
            overwrite(root / "proc" / name, real.read_text())
    for disk in range(DISKS):
        (root / f"sys/block/nvme{disk}n1").mkdir(parents=True)
    write_counters(root, 0)
    advance(cgroups, 1)
    with ExitStack() as stack:
        collector = stack.enter_context(bench.collector(bench.folder / "store.db"))
        pid = start_agent(bench, stack, collector, "big", f"--root={root}")
        shares, tick = [], 1
        for _ in range(1 + bench.seconds(60, 20) // WINDOW_SECONDS):
            before, start = cpu_ns(pid), time.monotonic_ns()
            for _ in range(WINDOW_SECONDS):
                time.sleep(1 - (time.time() - 0.4) % 1)
                write_counters(root, tick := tick + 1)
                advance(cgroups, tick * 1000)
            shares.append((cpu_ns(pid) - before) / (time.monotonic_ns() - start) * 100)
        megabytes = peak_rss_bytes(pid) / 1e6
        tiles = {
            row["name"]: row["n"]
            for row in collector.sql(
                "SELECT name, count(*) AS n FROM series_stats('*') WHERE host = 'big' GROUP BY name"
            )
        }
    if (tiles.get("cpu.user"), tiles.get("disk.reads")) != (CPUS, DISKS):
        raise BenchError("the agent did not read every CPU and disk")
    bench.figure(
        "Series, and the cgroups among them", f"{sum(tiles.values()):,}, {tiles['cgroup.cpu_time']}"
    )
    met = statistics.median(shares[1:]) < 1
    bench.target("Share of a core", describe(shares[1:], "%"), "under 1%", met)
    bench.target("Peak memory", f"{megabytes:.1f} MB", "under 30 MB", megabytes < 30)
