"""What an event costs a program, against LTTng-UST, while both tracers' consumers drain."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from harness import Bench, BenchError, run, running
from recording import recording

MAX_RATIO = 0.3
MAX_DISABLED_NS = 1.0
LEAST_LTTNG_EVENT_BYTES = 4  # Its compact header.


@dataclass
class Lttng:
    home: Path

    def inside(self, *command: object) -> list[str]:
        """A command that sees only our own LTTng daemons. LTTng has fixed paths under /run and
        /dev/shm, where the host's daemon may be, so both are replaced."""
        script = 'mount --bind "$0/run" /run && mount --bind "$0/shm" /dev/shm && exec "$@"'
        words = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, self.home]
        return [str(word) for word in [*words, "env", "LTTNG_HOME=/run", *command]]

    def order(self, *words: object) -> bytes:
        return run(*self.inside("lttng", "--no-sessiond", "--mi=xml", *words))

    def discarded(self) -> int:
        listing = ElementTree.fromstring(self.order("list", "bench"))
        return int(listing.findall(".//{*}discarded_events")[0].text or "")


@contextmanager
def lttng_session(trace: Path) -> Iterator[Lttng]:
    with tempfile.TemporaryDirectory(prefix="tmk-", dir="/dev/shm") as home:
        lttng = Lttng(Path(home))
        (lttng.home / "run").mkdir()
        (lttng.home / "shm").mkdir()
        command = lttng.inside("lttng-sessiond", "--no-kernel", "--quiet", "--group=root")
        with running(*command, ready=lttng.home / "run/lttng/lttng-sessiond.pid"):
            lttng.order("create", "bench", f"--output={trace}")
            lttng.order("enable-channel", "--userspace", "--subbuf-size=1M", "--num-subbuf=4", "c")
            lttng.order("enable-event", "--userspace", "--channel=c", "bench:on_*")
            lttng.order("start")
            yield lttng


def measure(bench: Bench) -> None:
    program = bench.build / "tests/bench/bench-events"
    if not program.exists():
        raise BenchError("bench-events was not built; install LTTng-UST's development files")
    trace = bench.folder / "lttng"
    with recording(bench, bench.folder / "sdk.db") as ours, lttng_session(trace) as lttng:
        span_ns = ours.trace(*lttng.inside(program))
        spans = span_ns["spans"]
        lttng.order("stop")
        written_bytes = sum(file.stat().st_size for file in trace.rglob("c_*"))
        if lttng.discarded() > 0 or written_bytes < 2 * spans * LEAST_LTTNG_EVENT_BYTES:
            raise BenchError("LTTng did not keep every event; run it on an idle machine")

        names = {
            "Telemark": "ours_enabled",
            "LTTng-UST": "lttng_enabled",
            "bare clock": "bare_clock",
        }
        events = {name: [ns / 2 for ns in span_ns[key]] for name, key in names.items()}
        bench.table("An event, with the quartiles", "ns", dict(events))
        bench.ratio("over LTTng-UST", events["Telemark"], events["LTTng-UST"], MAX_RATIO)
        bench.ratio("over the bare clock", events["Telemark"], events["bare clock"])
        disabled = span_ns["ours_disabled"][1]
        bench.target(
            "A disabled span",
            f"{disabled:.2f} ns",
            f"under {MAX_DISABLED_NS:g} ns",
            disabled < MAX_DISABLED_NS,
        )
        bench.figure("LTTng-UST's", f"{span_ns['lttng_disabled'][1]:.2f} ns")
        ours.wait_until_stored(spans)
        ours.check_stored(spans)
