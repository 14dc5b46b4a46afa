"""Ten times the history, and churn of processes and interfaces."""

import statistics
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from harness import Bench, BenchError, cpu_ms_in_turn, rss_bytes
from part_agent import start_agent
from part_big_host import overwrite

HOSTS = 20
SECONDS = 3600
MAX_GROWTH = 1.3
NOISE = 1.1  # What "does not grow" allows for.


def report(
    bench: Bench, title: str, unit: str, readings: dict[str, Sequence[float]], most: float
) -> None:
    bench.table(title, unit, readings)
    bench.ratio("their ratio", readings["10 hours"], readings["1 hour"], most)


def measure_start(bench: Bench, stores: dict[str, Path]) -> None:
    waits: dict[str, list[float]] = {title: [] for title in stores}
    memory: dict[str, list[float]] = {title: [] for title in stores}
    for title, store in list(stores.items()) * 15:
        start = time.monotonic()
        with bench.collector(store) as ours:
            ours.sql("SELECT * FROM hosts")
            waits[title].append((time.monotonic() - start) * 1000)
            memory[title].append(ours.peak_rss_bytes() / 1e6)
    report(bench, "From the start to a first answer", "ms", dict(waits), NOISE)
    report(bench, "Memory then", "MB", dict(memory), NOISE)


def measure_history(bench: Bench) -> None:
    end = int(time.time()) // 60 * 60
    since = (end - 600) * 10**9
    queries = {
        "one series": "SELECT ts, value FROM samples"
        f" WHERE host = 'host-0003' AND name = 'memory.MemFree_bytes' AND ts >= {since}",
        "the rate by host": "SELECT host, ts, rate AS value"
        f" FROM series('cpu.seconds_total', '1m', {since}, NULL, 'host')",
        "spans": f"SELECT max(dur) AS value FROM spans WHERE name = 'request' AND ts >= {since}",
    }
    stores = {"1 hour": bench.folder / "1.db", "10 hours": bench.folder / "10.db"}
    for store, seconds in zip(stores.values(), (SECONDS, 10 * SECONDS), strict=True):
        with bench.collector(store, "--tidy-time=5m") as ours:
            flags = [f"--hosts={HOSTS}", f"--seconds={seconds}", f"--first-second={end - seconds}"]
            bench.load(ours, *flags, "--requests=2")
    measure_start(bench, stores)
    with ExitStack() as stack:
        both = {title: stack.enter_context(bench.collector(path)) for title, path in stores.items()}
        for name, sql in queries.items():
            if not all(any(row["value"] for row in ours.sql(sql)) for ours in both.values()):
                raise BenchError(f"no answer to {sql}")
            costs = cpu_ms_in_turn({title: (ours, ("/query", sql)) for title, ours in both.items()})
            report(bench, f"CPU for the last 10 minutes: {name}", "ms", costs, MAX_GROWTH)


def measure_churn(bench: Bench) -> None:
    """Every 50 ms, each of 20 interfaces is replaced and 10 processes come and go."""
    devices = bench.folder / "root/proc/net/dev"

    def replace_interfaces(tick: int) -> None:
        lines = [f"tap{tick * 20 + n:08}: {' 1' * 16}\n" for n in range(20)]
        overwrite(devices, "Inter-|\n face |\n" + "".join(lines))

    replace_interfaces(0)
    seconds = bench.seconds(180, 60)
    with ExitStack() as stack:
        ours = stack.enter_context(bench.collector(bench.folder / "churn.db", "--compact-after=5s"))
        made_up = [f"--root={devices.parents[2]}", "--sources=net", "--interval=50ms"]
        pids = {
            "agent with interfaces": start_agent(bench, stack, ours, "net", *made_up),
            "agent with processes": start_agent(bench, stack, ours, "all"),
            "collector": ours.process.pid,
        }
        readings: dict[str, list[float]] = {name: [] for name in pids}
        start, tick = time.monotonic(), 0
        while time.monotonic() < start + seconds:
            replace_interfaces(tick := tick + 1)
            subprocess.run(["sh", "-c", "/bin/true;" * 9], check=True)
            for name, pid in pids.items():
                readings[name].append(rss_bytes(pid) / 1e6)
            time.sleep(max(start + tick * 0.05 - time.monotonic(), 0))
        [seen] = ours.sql(
            "SELECT"
            " (SELECT count(*) FROM series_stats('net.rx_bytes') WHERE host = 'net') AS tiles,"
            " (SELECT count(*) FROM spans WHERE kind = 'process') AS processes"
        )
    if 0 in seen.values():
        raise BenchError(f"the churn was not recorded: {seen}")
    bench.figure("Interfaces and processes recorded", f"{seen['tiles']:,}, {seen['processes']:,}")
    for name, values in readings.items():
        middle, last = values[tick // 3 : 2 * tick // 3], values[2 * tick // 3 :]
        shown = f"{statistics.median(middle):.1f} MB, then {statistics.median(last):.1f}"
        met = statistics.median(last) <= NOISE * statistics.median(middle)
        bench.target(f"Memory of the {name}", shown, "no growth in the last third", met)


def measure(bench: Bench) -> None:
    measure_history(bench)
    measure_churn(bench)
