"""2,000 hosts of 1,062 series a second for 15 minutes, with queries running."""

import time
from concurrent.futures import ThreadPoolExecutor

from harness import Bench, describe

HOSTS = 2000
INTERVAL_MS = 1000
QUERIES = {
    "rate by host, 5 minutes": "SELECT host, ts, rate"
    " FROM series('cpu.seconds_total', '1m', ago('5m'), NULL, 'host')",
    "one host's last minute": "SELECT * FROM samples WHERE host = 'host-0007' AND ts > ago('1m')",
    "hosts": "SELECT * FROM hosts",
}


def measure(bench: Bench) -> None:
    store, seconds = bench.folder / "fleet.db", bench.seconds(900, 150)
    waits: dict[str, list[float]] = {title: [] for title in QUERIES}
    with bench.collector(store) as ours, ThreadPoolExecutor() as pool:
        flags = [f"--hosts={HOSTS}", "--copies=3", f"--seconds={seconds}", "--times=jittered"]
        load = pool.submit(bench.load, ours, *flags, "--real-time")
        time.sleep(15)
        while not load.done():
            for title, sql in QUERIES.items():
                start = time.monotonic()
                ours.fetch("/query", sql)
                waits[title].append((time.monotonic() - start) * 1000)
                time.sleep(1)
        sent = load.result()
        bench.figure("Samples a second", f"{sent['samples'] / seconds:,.0f}")
        slow, met = f"{sent['p99_ms']:.0f} ms", sent["p99_ms"] < INTERVAL_MS
        bench.target("Durable after, 99th percentile", slow, "before the host's next batch", met)
        bench.figure(
            "The median, and the slowest", f"{sent['p50_ms']:.0f}, {sent['p100_ms']:.0f} ms"
        )
        bench.figure("Share of a core, with the queries", f"{ours.cpu_seconds() / seconds:.0%}")
        bench.figure("Peak memory, with the query worker", f"{ours.peak_rss_bytes() / 1e6:.0f} MB")
        for title, times in waits.items():
            bench.figure(f"{len(times)} queries: {title}", describe(times, "ms"))
        [row] = ours.sql("SELECT sum(count) AS n FROM series_stats('*') WHERE host GLOB 'host-*'")
        bench.target("Samples counted by SQL", f"{row['n']:,}", "all", row["n"] == sent["samples"])
