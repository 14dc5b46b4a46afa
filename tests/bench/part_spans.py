"""Spans from a program to the store: two million a second, then flat out, beside SQLite rows."""

import json

from harness import Bench, cpu_ns, peak_rss_bytes, run, size_of
from recording import recording

MILLIONS = 2
MAX_LAG_SECONDS = 3  # A backlog that grew would show here.
LEAST_GAIN = 20
MAX_BYTES = 8


def hold_rate(bench: Bench) -> None:
    store = bench.folder / "spans.db"
    seconds = bench.seconds(75, 15)  # The collector compacts once a minute.
    with recording(bench, store) as ours:
        sent = ours.trace(bench.build / "tests/bench/bench-spans", seconds, MILLIONS)
        lag = ours.wait_until_stored(sent["spans"])
        rate = sent["spans"] / sent["elapsed_ns"] * 1e9
        met = rate >= MILLIONS * 999_000
        bench.target("Spans a second, never waiting", f"{rate:,.0f}", "2 million, within 0.1%", met)
        bench.target("Dropped by the program", f"{sent['dropped']:,}", "none", sent["dropped"] == 0)
        limit = f"under {MAX_LAG_SECONDS} s"
        bench.target("The last is stored after", f"{lag:.1f} s", limit, lag < MAX_LAG_SECONDS)
        for name, pid in (("Agent", ours.agent_pid), ("Collector", ours.collector.process.pid)):
            share, peak = cpu_ns(pid) / sent["elapsed_ns"], peak_rss_bytes(pid) / 1e6
            bench.figure(f"{name}: share of a core, peak memory", f"{share:.0%}, {peak:.0f} MB")
        ours.check_stored(sent["spans"])
    each = size_of(store) / sent["spans"]
    bench.target("Bytes a span", f"{each:.2f}", f"at most {MAX_BYTES}", each <= MAX_BYTES)


def measure(bench: Bench) -> None:
    hold_rate(bench)
    rates: dict[str, list[float]] = {"Telemark": [], "a row each in SQLite": []}
    for turn in range(1 if bench.quick else 3):
        with recording(bench, bench.folder / f"most-{turn}.db") as ours:
            sent = ours.trace(bench.build / "tests/bench/bench-spans", 10, 0)
            seconds = sent["elapsed_ns"] / 1e9 + ours.wait_until_stored(sent["spans"])
            rates["Telemark"].append(sent["spans"] / seconds / 1e6)
            ours.check_stored(sent["spans"])
        path = bench.folder / f"rows-{turn}.db"
        rows = json.loads(run(bench.build / "tests/bench/bench-span-rows", path, 10))
        rates["a row each in SQLite"].append(rows["spans"] / rows["elapsed_ns"] * 1e3)
    bench.table("Spans a second, waiting for room, until stored", "million", dict(rates))
    gain = sorted(a / b for a, b in zip(*rates.values(), strict=True))[len(rates["Telemark"]) // 2]
    bench.target("  over the rows", f"{gain:.1f} x", f"at least {LEAST_GAIN} x", gain >= LEAST_GAIN)
    bench.figure("Bytes a row", f"{size_of(path) / rows['spans']:.0f}")
