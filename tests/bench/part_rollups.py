"""Roll-ups against the samples that they stand for: size, and the time of a long query."""

import json
import statistics
import time
from pathlib import Path
from typing import Any

from harness import Bench, BenchError, run

SECONDS = 24 * 3600
REPEATS = 5
QUERY = (
    "SELECT sum(count) AS samples, total(max) AS peaks, total(rate) AS rates"
    " FROM streams s, series(s.name, '1h')"
    " WHERE s.name NOT GLOB 'telemark_*'"  # The collector's own counters grow between the queries.
)


def ask(bench: Bench, store: Path, sql: str) -> Any:
    command = [bench.build / "bin/telemark", "--store", store, "--format=json", "query", sql]
    return json.loads(run(*command))[0]


def kept_bytes(bench: Bench, store: Path, kind: str) -> int:
    return int(ask(bench, store, f"SELECT bytes FROM retention WHERE kind = '{kind}'")["bytes"])


def time_query(bench: Bench, store: Path) -> tuple[float, Any]:
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        answer = ask(bench, store, QUERY)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), answer


def measure(bench: Bench) -> None:
    store = bench.folder / "store.db"
    with bench.collector(store) as collector:
        sent = bench.load(collector, "--hosts=1", f"--seconds={SECONDS}")
    sample_bytes = kept_bytes(bench, store, "samples")
    sample_seconds, from_samples = time_query(bench, store)

    with bench.collector(store, "--keep-samples=1s") as collector:
        deadline = time.monotonic() + 120
        while kept_bytes(bench, store, "samples") > 0:
            if time.monotonic() > deadline:
                raise BenchError("the samples did not expire")
            time.sleep(0.5)
        cpu_seconds = collector.cpu_seconds()
    rollup_seconds, from_rollups = time_query(bench, store)

    bench.figure(
        "size, against the samples", f"{kept_bytes(bench, store, 'rollups') / sample_bytes:.2f} x"
    )
    bench.figure(
        "a day by the hour, against the samples", f"{rollup_seconds / sample_seconds:.2f} x"
    )
    bench.figure(
        "CPU to roll up and delete a sample", f"{cpu_seconds / sent['samples'] * 1e9:.0f} ns"
    )
    worst = max(abs(from_rollups[key] / from_samples[key] - 1) for key in from_samples)
    bench.target("the answers differ by", f"{worst:.0e}", "under 1e-9", worst < 1e-9)
