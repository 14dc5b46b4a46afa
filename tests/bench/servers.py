"""The peers that store samples, as scripts/unpack leaves them, and the questions put to them."""

import json
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness import Bench, BenchError, Server, free_port, serving


def program(bench: Bench, path: str) -> Path:
    return bench.build / "peers/usr" / path


def victoria(bench: Bench, folder: Path) -> AbstractContextManager[Server]:
    """With its defaults, but no cache of answers."""
    port = free_port()
    flags = [f"-storageDataPath={folder}", f"-httpListenAddr=127.0.0.1:{port}"]
    flags += ["-search.disableCache", "-search.latencyOffset=1ms", "-loggerLevel=ERROR"]
    flags += ["-http.connTimeout=24h"]  # Or it would accept each host anew every 2 minutes.
    return serving("VictoriaMetrics", port, port, program(bench, "bin/victoria-metrics"), *flags)


@contextmanager
def prometheus(bench: Bench, folder: Path) -> Iterator[Server]:
    port = free_port()
    flags = ["--config.file=/dev/null", f"--storage.tsdb.path={folder}", "--log.level=error"]
    flags += [f"--web.listen-address=127.0.0.1:{port}", "--web.enable-remote-write-receiver"]
    flags += ["--web.max-connections=2048", "--query.max-samples=100000000"]
    with serving("Prometheus", port, port, program(bench, "bin/prometheus"), *flags) as server:
        for _ in range(100):
            try:
                server.fetch("/-/ready")
                break
            except BenchError:
                time.sleep(0.1)
        yield server


def settle(peer: Server) -> None:
    """Has VictoriaMetrics show all that it has taken."""
    if peer.name == "VictoriaMetrics":
        peer.fetch("/internal/force_flush")
        time.sleep(2)


def path_of(kind: str, **arguments: object) -> str:
    return f"/api/v1/{kind}?{urlencode(arguments)}"


def result_of(answer: bytes) -> Any:
    return json.loads(answer)["data"]["result"]


def history_path(peer: Server, selector: str, first: int, seconds: int) -> str:
    """Each peer's cheapest way to the raw samples of these whole seconds."""
    end = first + seconds - 0.001
    if peer.name == "VictoriaMetrics":
        return path_of("export", **{"match[]": selector}, start=first, end=end)
    return path_of("query", query=f"{selector}[{seconds * 1000 - 1}ms]", time=end)


def history_values(peer: Server, answer: bytes) -> list[float]:
    if peer.name == "VictoriaMetrics":
        return [value for line in answer.splitlines() for value in json.loads(line)["values"]]
    return [float(value) for series in result_of(answer) for _, value in series["values"]]


def check_agree(what: str, peer: Server, ours: list[float], theirs: list[float]) -> None:
    """To 9 digits, since VictoriaMetrics keeps about 12."""
    pairs = zip(sorted(ours), sorted(theirs), strict=False)
    wrong = [(a, b) for a, b in pairs if abs(a - b) > 1e-9 * max(abs(a), abs(b))]
    if len(ours) != len(theirs) or wrong or not ours:
        raise BenchError(
            f"{peer.name} disagrees on {what}: "
            f"{len(theirs)} values for our {len(ours)}, {wrong[:3]}"
        )


def count_samples(peer: Server, last_second: int) -> int:
    """Name by name, since Prometheus would take two names' series for one."""
    names = json.loads(peer.fetch("/api/v1/label/__name__/values"))["data"]
    total = 0
    for name in names:
        path = path_of("query", query=f"sum(count_over_time({name}[1h]))", time=last_second + 31)
        total += int(float(result_of(peer.fetch(path))[0]["value"][1]))
    return total
