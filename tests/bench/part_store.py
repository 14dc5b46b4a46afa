"""100 hosts for 20 minutes, beside VictoriaMetrics and Prometheus: size, and three queries."""

import json
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import servers
from harness import CORPUS_SECONDS, Bench, Request, Server, cpu_ms_in_turn, size_of

HOSTS = 100
SIZE_TARGET = 0.85


@dataclass
class Question:
    title: str
    target: float
    sql: str  # Its column `value` is compared with the peers' answers.
    path: Callable[[Server], str]
    values: Callable[[Server, bytes], list[float]]


def questions(first: int) -> list[Question]:
    last = first + CORPUS_SECONDS - 1
    one = 'node_memory_MemFree_bytes{host="host-0050"}'
    rate = "sum by (host) (rate(node_cpu_seconds_total[1m]))"
    steps = {"start": first + 119, "end": last, "step": 60}
    most = 'max(max_over_time({host!=""}[20m]))'
    return [
        Question(
            "one series",
            1.0,
            "SELECT ts, value FROM samples"
            " WHERE host = 'host-0050' AND name = 'memory.MemFree_bytes'",
            lambda peer: servers.history_path(peer, one, first, CORPUS_SECONDS),
            servers.history_values,
        ),
        Question(
            "the rate by host",
            0.33,
            "SELECT host, ts, rate AS value"
            f" FROM series('cpu.seconds_total', '1m', {(first + 60) * 10**9}, NULL, 'host')",
            lambda _: servers.path_of("query_range", query=rate, **steps),
            lambda _, answer: [float(v) for s in servers.result_of(answer) for _, v in s["values"]],
        ),
        Question(
            "the maximum over all series",
            0.33,
            "SELECT max(max) AS value FROM series_stats('*') WHERE host GLOB 'host-*'",
            lambda _: servers.path_of("query", query=most, time=last),
            lambda _, answer: [float(servers.result_of(answer)[0]["value"][1])],
        ),
    ]


def ask(bench: Bench, question: Question, ours: Server, peers: list[Server]) -> None:
    values = [row["value"] for row in json.loads(ours.fetch("/query", question.sql))]
    requests: dict[str, tuple[Server, Request]] = {ours.name: (ours, ("/query", question.sql))}
    for peer in peers:
        path = question.path(peer)
        servers.check_agree(question.title, peer, values, question.values(peer, peer.fetch(path)))
        requests[peer.name] = peer, (path, None)
    costs = cpu_ms_in_turn(requests)
    bench.table(f"CPU for {question.title}", "ms", costs)
    bench.ratio("over VictoriaMetrics", costs[ours.name], costs[peers[0].name], question.target)


def fill_victoria(bench: Bench, folder: Path, load: list[str]) -> int:
    """Gives its bytes, with the index and without its caches, after merging and a clean stop."""
    with servers.victoria(bench, folder) as peer:
        bench.load(peer, *load)
        for _ in range(2):
            servers.settle(peer)
            peer.fetch("/internal/force_merge")
            time.sleep(3)
    files = [file for part in ("data", "indexdb") for file in (folder / part).rglob("*")]
    return sum(file.stat().st_size for file in files if file.is_file())


def measure(bench: Bench) -> None:
    first = (int(time.time()) - CORPUS_SECONDS - 300) // 60 * 60
    load = [f"--hosts={HOSTS}", f"--seconds={CORPUS_SECONDS}", f"--first-second={first}"]
    sizes = {}
    for times in ["grid"] if bench.quick else ["grid", "recorded", "jittered"]:
        store = bench.folder / f"{times}.db"
        with bench.collector(store) as ours:
            sent = bench.load(ours, *load, f"--times={times}")
        sizes[f"Telemark, {times}"] = [size_of(store) / sent["samples"]]
        if not bench.quick:
            bench.check_stored(store, sent)
        if times != "jittered":  # Which a peer's milliseconds cannot tell from the last.
            size = fill_victoria(bench, bench.folder / f"vm-{times}", [*load, f"--times={times}"])
            sizes[f"VictoriaMetrics, {times}"] = [size / sent["samples"]]
    bench.table("Bytes a sample, by how its times were stamped", "", dict(sizes))
    best = sizes["VictoriaMetrics, grid"]
    bench.ratio("over VictoriaMetrics, on the grid", sizes["Telemark, grid"], best, SIZE_TARGET)

    with ExitStack() as stack:
        ours = stack.enter_context(bench.collector(bench.folder / "grid.db"))
        peers = [stack.enter_context(servers.victoria(bench, bench.folder / "vm-grid"))]
        if not bench.quick:
            peers.append(
                stack.enter_context(servers.prometheus(bench, bench.folder / "prometheus"))
            )
            bench.load(peers[1], *load, "--times=grid")
        for question in questions(first):
            # Prometheus refuses series that differ only in a name which the function drops.
            ask(bench, question, ours, peers[:1] if "maximum" in question.title else peers)
        empty = cpu_ms_in_turn({ours.name: (ours, ("/query", "SELECT 1"))})
        bench.table("CPU for SELECT 1", "ms", empty)
