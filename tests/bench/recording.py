"""A collector and an agent, for the parts that measure a traced program."""

import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Bench, Server, run, running

PATIENCE_SECONDS = 60


@dataclass
class Recording:
    bench: Bench
    collector: Server
    agent_pid: int
    socket: Path

    def trace(self, *command: object) -> Any:
        """Runs a program that uses the SDK, and gives the JSON that it printed."""
        return json.loads(run("env", f"TELEMARK_SOCKET={self.socket}", *command))

    def value(self, sql: str) -> int:
        flags = [f"--collector=tcp://127.0.0.1:{self.collector.port}", "--format=json"]
        [row] = json.loads(run(self.bench.build / "bin/telemark", *flags, "query", sql))
        return int(*row.values())

    def wait_until_stored(self, spans: int) -> float:
        """Gives the seconds that it took. It gives up in the end, for `check_stored` to report."""
        start = time.monotonic()
        while self.value("SELECT records FROM store") < spans:
            if time.monotonic() > start + PATIENCE_SECONDS or self.lost():
                break
            time.sleep(0.1)
        return time.monotonic() - start

    def lost(self) -> int:
        return self.value("SELECT total(coalesce(count, 1)) FROM gaps WHERE source = 'sdk'")

    def check_stored(self, spans: int) -> None:
        stored = self.value("SELECT count(dur) FROM spans")
        self.bench.target("spans counted by SQL", f"{stored:,}", f"all {spans:,}", stored == spans)
        lost = self.lost()
        self.bench.target("records in gaps", f"{lost:,}", "none", lost == 0)


@contextmanager
def recording(bench: Bench, store: Path) -> Iterator[Recording]:
    """The agent has its defaults, but for process spans, which would spoil the count."""
    # The checkout's path may be too long for a socket's.
    with tempfile.TemporaryDirectory(prefix="tmk-") as short, bench.collector(store) as collector:
        socket = Path(short) / "agent.sock"
        command = [str(bench.build / "bin/telemark-agent"), f"--socket={socket}"]
        command += [f"--collector=tcp://127.0.0.1:{collector.port}", "--sources=-process"]
        command += [f"--state={bench.folder / 'agent'}", "--log-level=warn"]
        with running(*command, ready=socket) as agent_pid:
            yield Recording(bench, collector, agent_pid, socket)
