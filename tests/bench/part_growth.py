"""Ten times the history, and churn of processes and interfaces."""

import statistics
import subprocess
import time
from contextlib import ExitStack
from functools import partial

from harness import Bench, BenchError, rss_bytes
from part_agent import start_agent
from part_big_host import overwrite

HOSTS = 20
SECONDS = 3600
MAX_GROWTH = 1.3
NOISE = 1.1  # What "does not grow" allows for.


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
    costs: dict[str, dict[str, list[float]]] = {key: {} for key in [*queries, "start", "memory"]}
    for title, seconds in (("1 hour", SECONDS), ("10 hours", 10 * SECONDS)):
        store = bench.folder / f"{seconds}.db"
        with bench.collector(store, "--tidy-time=5m") as ours:
            flags = [f"--hosts={HOSTS}", f"--seconds={seconds}", f"--first-second={end - seconds}"]
            bench.load(ours, *flags, "--requests=2")
        for key in ("start", "memory"):
            costs[key][title] = []
        for _ in range(9):
            start = time.monotonic()
            with bench.collector(store) as ours:
                ours.sql("SELECT * FROM hosts")
                costs["start"][title].append((time.monotonic() - start) * 1000)
                costs["memory"][title].append(ours.peak_rss_bytes() / 1e6)
        with bench.collector(store) as ours:
            for name, sql in queries.items():
                if not any(row["value"] for row in ours.sql(sql)):
                    raise BenchError(f"no answer to {sql}")
                costs[name][title] = [
                    c * 1000 for c in ours.cpu_of(partial(ours.fetch, "/query", sql))
                ]
    for key, readings in costs.items():
        titles = {"start": "From the start to a first answer", "memory": "Memory then"}
        heading = titles.get(key, f"CPU for the last 10 minutes: {key}")
        bench.table(heading, "MB" if key == "memory" else "ms", dict(readings))
        most = MAX_GROWTH if key in queries else NOISE
        bench.ratio("their ratio", readings["10 hours"], readings["1 hour"], most)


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
