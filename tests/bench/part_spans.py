"""A million spans a second from one program to the store, for 75 seconds."""

from harness import Bench, cpu_ns, peak_rss_bytes
from recording import recording

SECONDS = 75  # The collector compacts once a minute.
LEAST_RATE = 999_000
MAX_LAG_SECONDS = 3  # A backlog that grew would show here.


def measure(bench: Bench) -> None:
    store = bench.folder / "spans.db"
    with recording(bench, store) as ours:
        sent = ours.trace(bench.build / "tests/bench/bench-spans", SECONDS)
        lag = ours.wait_until_stored(sent["spans"])
        rate = sent["spans"] / sent["elapsed_ns"] * 1e9
        bench.target("spans a second", f"{rate:,.0f}", "a million, within 0.1%", rate >= LEAST_RATE)
        bench.target("dropped by the program", f"{sent['dropped']:,}", "none", sent["dropped"] == 0)
        bench.target(
            "the last is stored after",
            f"{lag:.1f} s",
            f"under {MAX_LAG_SECONDS} s",
            lag < MAX_LAG_SECONDS,
        )
        for name, pid in (("agent", ours.agent_pid), ("collector", ours.collector.process.pid)):
            bench.figure(f"{name}'s share of one core", f"{cpu_ns(pid) / sent['elapsed_ns']:.0%}")
            bench.figure(f"{name}'s peak resident memory", f"{peak_rss_bytes(pid) / 2**20:.0f} MiB")
        ours.check_stored(sent["spans"])
    size = sum(file.stat().st_size for file in bench.folder.glob(f"{store.name}*"))
    bench.figure("bytes a span", f"{size / sent['spans']:.1f}")
