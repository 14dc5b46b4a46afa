"""Bytes on disk for each sample: 100 hosts for 20 minutes, after a clean stop."""

from harness import CORPUS_SECONDS, Bench

HOSTS = 100
TARGET_BYTES = 0.4
TIMES = {
    "grid": "exact times",
    "recorded": "recorded times",
    "jittered": "jitter on every frame",
}


def measure(bench: Bench) -> None:
    for times, title in TIMES.items():
        store = bench.folder / f"{times}.db"
        with bench.collector(store) as collector:
            sent = bench.load(
                collector, f"--hosts={HOSTS}", f"--seconds={CORPUS_SECONDS}", f"--times={times}"
            )
        size = sum(file.stat().st_size for file in bench.folder.glob(f"{store.name}*"))
        each = size / sent["samples"]
        bench.target(
            f"bytes a sample, {title}",
            f"{each:.3f}",
            f"at most {TARGET_BYTES}",
            each <= TARGET_BYTES,
        )
        bench.check_stored(store, sent)
