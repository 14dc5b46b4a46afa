"""100 and 1,000 hosts in real time, beside VictoriaMetrics and Prometheus: CPU, memory and wire."""

import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import servers
from harness import Bench, BenchError, Server, cpu_ms_in_turn

SERIES = 354
WARM_UP_SECONDS = 30  # Each minute after that has one round of our compaction.
CPU_TARGET, MEMORY_TARGET, WIRE_TARGET, QUERY_TARGET = 0.2, 0.5, 0.2, 1.0


@dataclass
class Outcome:
    sent: Any
    cpu: list[float]  # For each minute, the seconds for a million samples.
    peak_megabytes: float


def feed(bench: Bench, server: Server, hosts: int, first: int, minutes: int) -> Outcome:
    flags = [f"--hosts={hosts}", f"--seconds={WARM_UP_SECONDS + 60 * minutes}", "--real-time"]
    with ThreadPoolExecutor() as pool:
        load = pool.submit(
            bench.load, server, *flags, f"--first-second={first}", "--times=jittered"
        )
        readings = []
        for minute in range(minutes + 1):
            time.sleep(max(first + WARM_UP_SECONDS + 60 * minute - time.time(), 0))
            readings.append(server.cpu_seconds())
        sent = load.result()
    if sent["p50_ms"] > 1000:  # The median, since a peer lags while it indexes new series.
        raise BenchError(f"{server.name} fell {sent['p50_ms']:.0f} ms behind; is the machine idle?")
    millions = hosts * SERIES * 60 / 1e6
    cpu = [
        (after - before) / millions for before, after in zip(readings, readings[1:], strict=False)
    ]
    return Outcome(sent, cpu, server.peak_rss_bytes() / 1e6)


def ask_last_minute(bench: Bench, ours: Server, peer: Server, end: int) -> None:
    """Half of it is in our journal."""
    minute = f"host = 'host-0500' AND ts >= {end - 60}e9 AND ts < {end}e9".replace("e9", "0" * 9)
    one = "name = 'memory.MemFree_bytes'", 'node_memory_MemFree_bytes{host="host-0500"}'
    for title, columns, (condition, selector) in (
        ("one series", "ts, value", one),
        ("all series", "name, tile, ts, value", ("1", '{host="host-0500"}')),
    ):
        sql = f"SELECT {columns} FROM samples WHERE {minute} AND {condition}"
        path = servers.history_path(peer, selector, end - 60, 60)
        values = [row["value"] for row in json.loads(ours.fetch("/query", sql))]
        servers.check_agree(title, peer, values, servers.history_values(peer, peer.fetch(path)))
        costs = cpu_ms_in_turn(
            {ours.name: (ours, ("/query", sql)), peer.name: (peer, (path, None))}
        )
        bench.table(f"CPU for the last minute of one host among 1,000, {title}", "ms", costs)
        bench.ratio("over VictoriaMetrics", costs[ours.name], costs[peer.name], QUERY_TARGET)


def compare(bench: Bench, hosts: int) -> float:
    """Gives our CPU seconds for a million samples."""
    store, minutes = bench.folder / f"{hosts}.db", 1 if bench.quick else 3
    with ExitStack() as stack:
        ours = stack.enter_context(bench.collector(store))
        victoria = stack.enter_context(servers.victoria(bench, bench.folder / f"vm-{hosts}"))
        peers = [victoria]
        if hosts == 100:  # Two cores cannot feed Prometheus ten times as much.
            peers.append(
                stack.enter_context(servers.prometheus(bench, bench.folder / "prometheus"))
            )
        first = int(time.time()) + 5
        end = first + WARM_UP_SECONDS + 60 * minutes
        with ThreadPoolExecutor() as pool:
            runs = {
                s.name: pool.submit(feed, bench, s, hosts, first, minutes) for s in (ours, *peers)
            }
        outcomes = {name: run.result() for name, run in runs.items()}
        own, best = outcomes[ours.name], outcomes[victoria.name]

        cpu = {name: outcome.cpu for name, outcome in outcomes.items()}
        bench.table(f"CPU for a million samples, {hosts:,} hosts", "s", dict(cpu))
        bench.ratio("over VictoriaMetrics", own.cpu, best.cpu, CPU_TARGET)
        memory = {name: [outcome.peak_megabytes] for name, outcome in outcomes.items()}
        bench.table("Peak memory", "MB", dict(memory))
        most = MEMORY_TARGET if hosts == 1000 else None
        bench.ratio("over VictoriaMetrics", memory[ours.name], memory[victoria.name], most)
        wire = {n: [o.sent["wire_bytes"] / o.sent["samples"]] for n, o in outcomes.items()}
        bench.table("Wire bytes a sample", "", dict(wire))
        bench.ratio("over remote write", wire[ours.name], wire[victoria.name], WIRE_TARGET)
        waits = ", ".join(f"{own.sent[key]:.0f}" for key in ("p50_ms", "p99_ms", "p100_ms"))
        bench.figure("Durable after: median, 99th percentile, slowest", f"{waits} ms")

        servers.settle(victoria)
        if hosts == 1000:
            ask_last_minute(bench, ours, victoria, end)
        for peer in peers:
            if (count := servers.count_samples(peer, end)) != own.sent["samples"]:
                raise BenchError(f"{peer.name} has {count:,} of {own.sent['samples']:,} samples")
    bench.check_stored(store, own.sent)
    return statistics.median(own.cpu)


def measure(bench: Bench) -> None:
    few, many = compare(bench, 100), compare(bench, 1000)
    bench.ratio("CPU for ten times the hosts", [10 * many], [few], 10)
