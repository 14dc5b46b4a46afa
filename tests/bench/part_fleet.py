"""1,000 hosts that each send a batch a second, for 150 seconds of real time."""

from harness import Bench

HOSTS = 1000
SECONDS = 150  # The collector compacts once a minute.
INTERVAL_MS = 1000


def measure(bench: Bench) -> None:
    store = bench.folder / "fleet.db"
    with bench.collector(store) as collector:
        sent = bench.load(
            collector, f"--hosts={HOSTS}", f"--seconds={SECONDS}", "--times=jittered", "--real-time"
        )
        cpu_seconds = collector.cpu_seconds()
        peak_rss_bytes = collector.peak_rss_bytes()

    bench.figure("acknowledged after, median", f"{sent['p50_ms']:.0f} ms")
    bench.figure("acknowledged after, 90th percentile", f"{sent['p90_ms']:.0f} ms")
    bench.target(
        "acknowledged after, 99th percentile",
        f"{sent['p99_ms']:.0f} ms",
        "before the host's next batch",
        sent["p99_ms"] < INTERVAL_MS,
    )
    bench.figure("acknowledged after, slowest", f"{sent['p100_ms']:.0f} ms")
    bench.figure(
        "collector's CPU, a million samples", f"{cpu_seconds / sent['samples'] * 1e6:.2f} s"
    )
    bench.figure("collector's share of one core", f"{cpu_seconds / SECONDS:.0%}")
    bench.figure("collector's peak resident memory", f"{peak_rss_bytes / 2**20:.0f} MiB")
    bench.check_stored(store, sent)
