"""What the page and `top` ask of a collector: ten million spans, and 1,000 hosts."""

import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.request import urlopen

from harness import Bench, BenchError, Server, run

SPANS = 10_000_000
SPAN_LOAD = ("--hosts=8", "--seconds=12500", "--requests=20")
FLEET_LOAD = ("--hosts=1000", "--seconds=150", "--real-time")
COLUMNS = 840  # The page's, in a window of 1,440 pixels.
SMOOTH_SECONDS = 0.25
REPEATS = 5


def ask(port: int, sql: str, repeats: int = REPEATS) -> tuple[float, Any]:
    """The median time until the whole answer has come, and its rows."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        with urlopen(f"http://127.0.0.1:{port}/query", sql.encode()) as response:
            body = response.read()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), json.loads(body)


def measure_timeline(bench: Bench, port: int) -> None:
    [extent] = ask(port, "SELECT min(first_ts) AS a, max(last_ts) + 1 AS b FROM timelines", 1)[1]
    since, until = extent["a"], extent["b"]
    seconds, rows = ask(port, f"SELECT * FROM sketch({since}, {until}, NULL, {COLUMNS})")
    drawn = sum(row["count"] for row in rows if row["track"] == "name")
    if drawn != SPANS:
        raise BenchError(f"the sketch has {drawn:,} spans, not {SPANS:,}")
    step = (until - since) // COLUMNS
    plain = f"""SELECT host, name, (ts - {since}) / {step}, count(*), sum(dur)
                FROM spans GROUP BY 1, 2, 3"""
    bench.figure("all spans", f"{seconds * 1000:.0f} ms")
    bench.figure("against GROUP BY on `spans`", f"{seconds / ask(port, plain, 1)[0]:.3f} x")
    middle, width, times = (since + until) // 2, until - since, []
    while width > 10:
        arguments = f"{middle - width // 2}, {middle + width // 2}, NULL, {COLUMNS}"
        times.append(ask(port, f"SELECT * FROM sketch({arguments})")[0])
        width //= 2
    bench.figure(
        f"median of {len(times)} zooms down to 10 ns", f"{statistics.median(times) * 1000:.0f} ms"
    )
    target = f"under {SMOOTH_SECONDS * 1000:.0f} ms"
    bench.target("the slowest", f"{max(times) * 1000:.0f} ms", target, max(times) < SMOOTH_SECONDS)


def measure_fleet(bench: Bench, collector: Server, port: int) -> None:
    """Once a second, for the last 70 of the load: the journal is at its longest in that time."""
    series = "series('cpu.seconds_total', '1s', ago('80s'), NULL, 'host')"
    heatmap = f"SELECT host, group_concat(rate) FROM {series} GROUP BY host"
    top = [bench.build / "bin/telemark", f"--collector=tcp://127.0.0.1:{collector.port}", "top"]
    heatmaps, tops = [], []
    with ThreadPoolExecutor() as pool:
        load = pool.submit(bench.load, collector, *FLEET_LOAD)
        time.sleep(80)
        while not load.done():
            heatmaps.append(ask(port, heatmap, 1)[0])
            start = time.perf_counter()
            run(*top)
            tops.append(time.perf_counter() - start)
            time.sleep(1)
        load.result()
    for name, times in (("a heatmap", heatmaps), ("`top`'s first screen", tops)):
        bench.figure(f"1,000 live hosts: {name}", f"{statistics.median(times):.2f} s")
        bench.figure("the slowest", f"{max(times):.2f} s")


def measure(bench: Bench) -> None:
    with bench.collector(bench.folder / "spans.db", "--tidy-time=5m") as collector:
        bench.load(collector, *SPAN_LOAD)
    with bench.collector(bench.folder / "spans.db") as collector:
        measure_timeline(bench, collector.http_port)
    with bench.collector(bench.folder / "fleet.db") as collector:
        measure_fleet(bench, collector, collector.http_port)
