"""Importing 1 GB of Chrome JSON, beside parsing it alone."""

import json
import os
import statistics
import subprocess
import time

from harness import ENVIRONMENT, Bench, BenchError, run

LEAST_SPEED = 0.4
MAX_MEGABYTES = 200


def timed(*command: object) -> tuple[float, float, float]:
    """Its seconds on the clock and of CPU, and its peak memory in MB."""
    start = time.monotonic()
    words = [str(word) for word in command]
    with subprocess.Popen(words, env=ENVIRONMENT, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise BenchError(f"{words[0]} failed")
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def measure(bench: Bench) -> None:
    trace, size = bench.folder / "trace.json", 300_000_000 if bench.quick else 10**9
    program, telemark = bench.build / "tests/bench/bench-chrome", bench.build / "bin/telemark"
    spans = int(run(program, "write", trace, size))
    os.sync()
    imports, parses = [], []
    for turn in range(1 if bench.quick else 3):
        store = f"--store={bench.folder / str(turn)}.db"
        parses.append(timed(program, "parse", trace))
        imports.append(timed(telemark, store, "import", trace))
    [row] = json.loads(
        run(telemark, store, "--format=json", "query", "SELECT count(dur) n FROM spans")
    )
    bench.target("Spans counted by SQL", f"{row['n']:,}", f"all {spans:,}", row["n"] == spans)

    runs = {"Import": imports, "YAJL alone": parses}
    speeds = {name: [size / 1e6 / each[0] for each in turns] for name, turns in runs.items()}
    bench.table("Speed", "MB/s", dict(speeds))
    ratio = statistics.median(speeds["Import"]) / statistics.median(speeds["YAJL alone"])
    bench.target(
        "  their ratio", f"{ratio:.2f} x", f"at least {LEAST_SPEED} x", ratio >= LEAST_SPEED
    )
    bench.table("CPU", "s", {name: [each[1] for each in turns] for name, turns in runs.items()})
    peak = max(each[2] for each in imports)
    bench.target("Peak memory", f"{peak:.0f} MB", f"under {MAX_MEGABYTES} MB", peak < MAX_MEGABYTES)
