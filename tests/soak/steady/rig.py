# mypy: disable-error-code="import"
"""The fleet: a collector with TLS and tokens, three agents with every source, and a receiver of
remote write. What tests/e2e gives has no types."""

import json
import shutil
import ssl
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from relay import Relay

from puppet import start_puppet
from receiver import Receiver
from secured import Access
from support import BUILD, PATIENCE, Fleet, wait_for
from wire import Connection

HOSTS = ("web-1", "web-2", "web-3")
# Rings are small, so that they are full by the end of the warm-up.
SMALL_RING = ("--sched", "ring", "--sched-ring-size", "256KiB", "--capture-memory", "512KiB")
BUFFER_KB = 256
# Freed blocks in a thread's cache would count as heap in use, and those caches fill for hours.
NO_CACHES = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0", "G_SLICE": "always-malloc"}
TRIGGERS = "call,span slow > 1h,counter memory.available < 1"

Rows = list[dict[str, Any]]


class Rig:
    def __init__(self, fleet: Any, receiver: Any) -> None:
        self.fleet, self.receiver = fleet, receiver
        self.folder: Path = fleet.folder
        self.access = Access(fleet)
        self.tls = ssl.create_default_context(cafile=self.access.ca)
        self.forwarded: dict[str, list[int]] = {host: [] for host in HOSTS}
        self.worker: int | None = None
        self._install_modules()
        self.configure(0)
        self.collector = self.access.collector(
            *("--config", self.folder / "collector.conf", "--stats-interval", "1s"),
            # A round's samples must not share a minute with any that have expired.
            *("--keep-samples", "2m", "--keep-rollups", "3m"),
            *("--keep-timeline", "90s", "--keep-captures", "90s"),
            *("--compact-after", "5s", "--max-size", "128MiB"),
            *("--remote-write", receiver.url, "--forward-interval", "1s"),
            http="https://127.0.0.1:0",
            env=NO_CACHES,
        )
        self.http_port = urlsplit(self.collector.http).port
        self.link = self.https()
        self.relay = Relay(urlsplit(self.collector.url).port)
        url = f"tls+tcp://127.0.0.1:{self.relay.port}"
        self.agents = {host: self._start_agent(url, host) for host in HOSTS}
        self.flush()
        self.residents = [
            start_puppet(fleet, agent.socket, size_kb=BUFFER_KB) for agent in self.agents.values()
        ]

    def _install_modules(self) -> None:
        (self.folder / "modules").mkdir()
        for module in "examples/modules/files.so", "lib/telemark/modules/nvidia.so":
            shutil.copy(BUILD / module, self.folder / "modules")
        (self.folder / "gpus").write_text("d")

    def _start_agent(self, url: str, host: str) -> Any:
        return self.access.agent(
            *(url, host, "--config", self.folder / "agent.conf", "--stats-interval", "1s"),
            *("--module-dir", self.folder / "modules", "--source-timeout", "30s"),
            *("--interval", "500ms", "--intervals", "top=1s", "--publish-interval", "250ms"),
            *(("--sched", "stream") if host == HOSTS[0] else SMALL_RING),
            *("--labels", f"job=shop,version={int(host == HOSTS[0])}", "--triggers", TRIGGERS),
            *("--trigger-before", "1s", "--trigger-after", "100ms", "--trigger-pause", "1s"),
            env={
                **NO_CACHES,
                "MOCK_NVML": self.folder / "gpus",
                "LD_LIBRARY_PATH": BUILD / "tests/workloads/nvml-new",
            },
        )

    def configure(self, number: int) -> None:
        """Writes config files that differ from those of the number before."""
        odd = number % 2
        (self.folder / "collector.conf").write_text(f"max-triggers = {100 + odd}\n")
        (self.folder / "agent.conf").write_text(
            f"sources = all\nexclude = net=unused-{odd}\ncapture-interval = {100 + odd}ms\n"
        )

    def daemons(self) -> dict[str, Any]:
        return {"collector": self.collector} | self.agents

    def cli(self, *args: object) -> None:
        self.collector.cli(*args)

    def rpc(self) -> "closing[Any]":
        return closing(Connection(self.collector.url, self.access.ca, self.access.token("admin")))

    def https(self) -> HTTPSConnection:
        return HTTPSConnection("127.0.0.1", self.http_port, timeout=PATIENCE, context=self.tls)

    def send(self, link: HTTPSConnection, path: str, body: bytes | None, **headers: str) -> None:
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers.setdefault("authorization", f"Bearer {self.access.token('admin')}")
        link.request("GET" if body is None else "POST", path, body, headers)

    def ask(
        self,
        link: HTTPSConnection,
        path: str,
        body: bytes | None = None,
        status: int = 200,
        **headers: str,
    ) -> bytes:
        self.send(link, path, body, **headers)
        response = link.getresponse()
        answer = response.read()
        assert response.status == status, (path, body, response.status, answer)
        return answer

    def query(self, sql: str) -> Rows:
        """On `link`, which opens as needed. Close it before it idles."""
        rows: Rows = json.loads(self.ask(self.link, "/query", sql.encode()))
        return rows

    def flush(self) -> None:
        """Waits until every agent is connected, and has delivered all that it has read."""

        def flushed() -> bool:
            call = link.call("telemark.v1.Admin/Flush", (1, "web-*"))
            answers = [answer for response in call.finish() for answer in response.messages(1)]
            return [answer.number(2) for answer in answers] == [0] * len(HOSTS)

        with self.rpc() as link:
            wait_for(flushed, "the agents to flush")


@contextmanager
def open_rig() -> Iterator[Rig]:
    with tempfile.TemporaryDirectory(prefix="tmk-") as folder, Receiver() as receiver:
        fleet = Fleet(Path(folder))
        try:
            yield Rig(fleet, receiver)
        except BaseException:
            for process in fleet.processes[: 1 + len(HOSTS)]:
                print(f"--- {process.log_path.name}\n{process.log()[-1500:]}", file=sys.stderr)
            raise
        finally:
            fleet.close()
