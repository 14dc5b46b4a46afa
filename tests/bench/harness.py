"""What the benchmark's parts share: a collector, the load generator, and the report."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# 354 node_exporter series of a busy 2-CPU virtual machine, read once a second for 20 minutes.
# It was recorded for this project.
CORPUS = Path(__file__).with_name("host-1s.csv.zst")
CORPUS_SECONDS = 1200

# Every program runs with its defaults, whatever the caller has set.
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("TELEMARK_")}
ENVIRONMENT["TELEMARK_CONFIG"] = os.devnull


class BenchError(Exception):
    """The measurement could not be made."""


@dataclass
class Collector:
    process: subprocess.Popen[bytes]
    port: int

    def cpu_seconds(self) -> float:
        """User and system time of all its threads, and of the children that have ended."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def peak_rss_bytes(self) -> int:
        return peak_rss_bytes(self.process.pid)

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + 30
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.05)
        raise BenchError("the collector did not start")


def cpu_ns(pid: int) -> int:
    """Of all its threads, from the CPU-time clock that clock_getcpuclockid would give."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def peak_rss_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def run(*command: object) -> bytes:
    words = [str(word) for word in command]
    result = subprocess.run(words, stdout=subprocess.PIPE, env=ENVIRONMENT, check=False)
    if result.returncode != 0:
        raise BenchError(f"{words[0]} ended with status {result.returncode}")
    return result.stdout


@contextmanager
def running(*command: object, ready: Path | None = None) -> Iterator[int]:
    """Gives the pid after a second, or later if the file `ready` does not exist by then."""
    words = [str(word) for word in command]
    with subprocess.Popen(words, env=ENVIRONMENT, stdin=subprocess.DEVNULL) as process:
        try:
            for _ in range(30):
                time.sleep(1)
                if process.poll() is not None:
                    raise BenchError(f"{words[0]} ended with status {process.returncode}")
                if ready is None or ready.exists():
                    break
            yield process.pid
        finally:
            process.terminate()


@dataclass
class Bench:
    """One part's tools, folder and verdict."""

    build: Path
    folder: Path
    missed: int = 0

    @contextmanager
    def collector(self, store: Path, *flags: str) -> Iterator[Collector]:
        """Runs a collector on loopback, and stops it cleanly when the block ends."""
        port = free_port()
        command = [str(self.build / "bin/telemark-collector"), f"--store={store}"]
        command += [f"--listen=tcp://127.0.0.1:{port}", "--http=off", "--log-level=warn", *flags]
        with subprocess.Popen(command, env=ENVIRONMENT) as process:
            try:
                collector = Collector(process, port)
                collector.wait_until_listening()
                yield collector
                process.terminate()
                if process.wait(timeout=300) != 0:
                    raise BenchError(f"the collector ended with status {process.returncode}")
            finally:
                process.kill()

    def load(self, collector: Collector, *flags: str) -> Any:
        """Replays the corpus into the collector, and gives what bench-load printed."""
        corpus = self.folder / "corpus.csv"
        corpus.write_bytes(run("zstd", "--decompress", "--stdout", CORPUS))
        program = self.build / "tests/bench/bench-load"
        url = f"tcp://127.0.0.1:{collector.port}"
        return json.loads(run(program, f"--collector={url}", f"--corpus={corpus}", *flags))

    def check_stored(self, store: Path, sent: Any) -> None:
        """Reads every sample back, and compares it with what `load` sent."""
        read = json.loads(run(self.build / "tests/bench/bench-digest", store))
        same = (read["samples"], read["checksum"]) == (sent["samples"], sent["checksum"])
        self.target(
            "samples read back", f"{read['samples']:,}", f"all {sent['samples']:,}, exact", same
        )

    def figure(self, name: str, value: str) -> None:
        print(f"  {name:<42}{value:>12}", flush=True)

    def target(self, name: str, value: str, target: str, met: bool) -> None:
        self.missed += not met
        print(f"  {name:<42}{value:>12}   {'met' if met else 'MISSED'}: {target}", flush=True)
