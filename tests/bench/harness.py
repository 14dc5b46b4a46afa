"""What the benchmark's parts share: a collector, the load generator, and the report."""

import http.client
import json
import os
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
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


Request = tuple[str, str | None]  # A path, and a body to post.


class BenchError(Exception):
    """The measurement could not be made."""


@dataclass
class Server:
    """A collector or a peer. `port` takes its samples, and `http_port` its queries."""

    name: str
    process: subprocess.Popen[bytes]
    port: int
    http_port: int
    connection: http.client.HTTPConnection | None = None

    def cpu_seconds(self) -> float:
        """User and system time of all its threads and child processes, ended ones too."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        ended = sum(map(int, fields[13:15])) / os.sysconf("SC_CLK_TCK")
        return ended + sum(map(cpu_ns, self.family())) / 1e9

    def peak_rss_bytes(self) -> int:
        return sum(map(peak_rss_bytes, self.family()))

    def family(self) -> list[int]:
        pids = [self.process.pid]
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == pids[0]:
                    pids.append(int(stat.parent.name))
        return pids

    def fetch(self, path: str, body: str | None = None) -> bytes:
        """On a connection that stays open, as a dashboard's does."""
        for last_try in (False, True):
            self.connection = self.connection or http.client.HTTPConnection(
                "127.0.0.1", self.http_port, timeout=600
            )
            try:
                self.connection.request("GET" if body is None else "POST", path, body)
                response = self.connection.getresponse()
                answer = response.read()
                break
            except ConnectionError:  # It was idle for too long.
                self.connection = None
                if last_try:
                    raise
        if response.status >= 300:
            raise BenchError(f"{self.name} answered {response.status}: {answer[:300]!r}")
        return answer

    def sql(self, statement: str) -> Any:
        return json.loads(self.fetch("/query", statement))

    def cpu_ms_of(self, request: Request, seconds: float) -> float:
        """For each time that it answers, when asked again and again for so long."""
        self.fetch(*request)
        before, start, count = self.cpu_seconds(), time.monotonic(), 0
        while time.monotonic() < start + seconds:
            self.fetch(*request)
            count += 1
        return (self.cpu_seconds() - before) / count * 1000

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + 30
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.002)
        raise BenchError(f"{self.name} did not start")


def cpu_ms_in_turn(requests: dict[str, tuple[Server, Request]]) -> dict[str, Sequence[float]]:
    """The servers take turns, so that a change in the machine's speed meets them all."""
    turns = [
        {name: server.cpu_ms_of(request, 0.3) for name, (server, request) in requests.items()}
        for _ in range(15)
    ]
    return {name: [turn[name] for turn in turns] for name in requests}


def cpu_ns(pid: int) -> int:
    """Of all its threads, from the CPU-time clock that clock_getcpuclockid would give."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def peak_rss_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def rss_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def size_of(store: Path) -> int:
    """With the WAL and whatever else lies beside it."""
    return sum(file.stat().st_size for file in store.parent.glob(f"{store.name}*"))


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
def running(
    *command: object, ready: Path | None = None, stderr: int | None = None
) -> Iterator[int]:
    """Gives the pid after a second, or later if the file `ready` does not exist by then."""
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, env=ENVIRONMENT, stdin=subprocess.DEVNULL, stderr=stderr
    ) as process:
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


@contextmanager
def serving(name: str, port: int, http_port: int, *command: object) -> Iterator[Server]:
    """Runs a server on loopback, and stops it cleanly when the block ends."""
    with subprocess.Popen([str(word) for word in command], env=ENVIRONMENT) as process:
        try:
            server = Server(name, process, port, http_port)
            server.wait_until_listening()
            yield server
            if server.connection is not None:
                server.connection.close()
            process.terminate()
            if process.wait(timeout=300) != 0:
                raise BenchError(f"{name} ended with status {process.returncode}")
        finally:
            process.kill()


def describe(values: Sequence[float], unit: str) -> str:
    """The median, and the least and greatest."""

    def short(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    spread = f" ({short(min(values))} to {short(max(values))})" if len(values) > 1 else ""
    return f"{short(statistics.median(values))} {unit}".rstrip() + spread


@dataclass
class Bench:
    """One part's tools, folder and verdict."""

    build: Path
    folder: Path
    quick: bool = False
    missed: int = 0

    def seconds(self, usual: int, quick: int) -> int:
        return quick if self.quick else usual

    def collector(self, store: Path, *flags: str) -> AbstractContextManager[Server]:
        port, http_port = free_port(), free_port()
        command = [self.build / "bin/telemark-collector", f"--store={store}", "--log-level=warn"]
        command += [f"--listen=tcp://127.0.0.1:{port}", f"--http=127.0.0.1:{http_port}", *flags]
        return serving("Telemark", port, http_port, *command)

    def load(self, server: Server, *flags: str) -> Any:
        """Replays the corpus into it, and gives what bench-load printed."""
        corpus = self.folder / f"corpus-{server.port}.csv"
        corpus.write_bytes(run("zstd", "--decompress", "--stdout", CORPUS))
        place = f"--remote-write-port={server.port}"
        if server.name == "Telemark":
            place = f"--collector=tcp://127.0.0.1:{server.port}"
        program = self.build / "tests/bench/bench-load"
        return json.loads(run(program, place, f"--corpus={corpus}", *flags))

    def check_stored(self, store: Path, sent: Any) -> None:
        """Reads every sample back, and compares it with what `load` sent."""
        read = json.loads(run(self.build / "tests/bench/bench-digest", store))
        same = (read["samples"], read["checksum"]) == (sent["samples"], sent["checksum"])
        self.target(
            "samples read back", f"{read['samples']:,}", f"all {sent['samples']:,}, exact", same
        )

    def figure(self, name: str, value: str) -> None:
        print(f"  {name:<50}{value}", flush=True)

    def target(self, name: str, value: str, target: str, met: bool) -> None:
        self.missed += not met
        self.figure(name, f"{value:<14} {'met' if met else 'MISSED'}: {target}")

    def table(self, title: str, unit: str, readings: dict[str, Sequence[float]]) -> None:
        print(f"  {title}", flush=True)
        for name, values in readings.items():
            self.figure(f"  {name}", describe(values, unit))

    def ratio(
        self, name: str, ours: Sequence[float], theirs: Sequence[float], most: float | None = None
    ) -> None:
        """Of the medians. With `most`, it is a target."""
        ratio = statistics.median(ours) / statistics.median(theirs)
        if most is None:
            self.figure(f"  {name}", f"{ratio:.3f} x")
        else:
            self.target(f"  {name}", f"{ratio:.3f} x", f"at most {most} x", ratio <= most)
