"""What the page and `top` ask of a collector: ten million spans, and 1,000 hosts."""

import json
import statistics
import time
from typing import Any
from urllib.request import urlopen

from harness import Bench, BenchError, free_port, run

SPANS = 10_000_000
SPAN_LOAD = ("--hosts=4", "--seconds=5000", "--requests=100")
FLEET_LOAD = ("--hosts=1000", "--seconds=900")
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
    plain = f"SELECT host, name, (ts - {since}) / {step}, count(*), sum(dur) FROM spans GROUP BY 1, 2, 3"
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


def measure(bench: Bench) -> None:
    port = free_port()
    http = f"--http=127.0.0.1:{port}"
    for name, load in (("spans.db", SPAN_LOAD), ("fleet.db", FLEET_LOAD)):
        with bench.collector(bench.folder / name) as collector:
            bench.load(collector, *load)
    with bench.collector(bench.folder / "spans.db", http):
        measure_timeline(bench, port)
    with bench.collector(bench.folder / "fleet.db", http) as collector:
        series = "series('cpu.seconds_total', '10s', NULL, NULL, 'host')"
        seconds, _ = ask(port, f"SELECT host, group_concat(rate) FROM {series} GROUP BY host")
        bench.figure("heatmap of 1,000 hosts and 15 minutes", f"{seconds:.2f} s")
        start = time.perf_counter()
        url = f"--collector=tcp://127.0.0.1:{collector.port}"
        run(bench.build / "bin/telemark", url, "top", "--once")
        bench.figure("`top` of them, from start to exit", f"{time.perf_counter() - start:.2f} s")
