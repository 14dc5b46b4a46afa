"""The cost of recording the schedule, beside `perf record`. It needs CAP_PERFMON."""

import json
import os
import resource
import time
from pathlib import Path
from typing import Any

from harness import Bench, BenchError, cpu_ns, run, running

ROUNDS = 7
ROUND_TRIPS = 100_000
QUIET_SECONDS = 10
RING_BYTES = 1 << 20
CPU = max(os.sched_getaffinity(0))


def ping_pong() -> tuple[float, int]:
    """The CPU time of a switch between two processes on one CPU, and how many there were."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run("taskset", "-c", CPU, "perf", "bench", "sched", "pipe", "--loop", ROUND_TRIPS)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    switches = after.ru_nvcsw + after.ru_nivcsw - before.ru_nvcsw - before.ru_nivcsw
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return seconds * 1e9 / switches, switches


def agent(bench: Bench, port: int, mode: str, *flags: str) -> list[object]:
    command: list[object] = [bench.build / "bin/telemark-agent", f"--sched={mode}", *flags]
    command += [f"--collector=tcp://127.0.0.1:{port}", "--sources=none", "--log-level=warn"]
    return [*command, f"--state={bench.folder}/agent", f"--socket={bench.folder}/agent.sock"]


def query(bench: Bench, store: Path, sql: str) -> Any:
    command = [bench.build / "bin/telemark", f"--store={store}", "--format=json"]
    return json.loads(run(*command, "query", sql))[0]


def measure_quiet(bench: Bench, port: int, store: Path) -> None:
    for mode in ("off", "ring", "stream"):
        with running(*agent(bench, port, mode)) as pid:
            status = query(bench, store, "SELECT * FROM sources WHERE source = 'sched'")
            if status["state"] == "unavailable":
                raise BenchError(status["reason"])
            start_ns = cpu_ns(pid)
            time.sleep(QUIET_SECONDS)
            share = (cpu_ns(pid) - start_ns) / (QUIET_SECONDS * 1e9)
        bench.figure(f"agent's share of a core, no load, {mode}", f"{share:.2%}")


def measure_switches(bench: Bench, port: int) -> None:
    peer = ["perf", "record", "--quiet", "--all-cpus", "--event=dummy", "--switch-events"]
    recorders: dict[str, list[object]] = {
        "off": agent(bench, port, "off"),
        "ring": agent(bench, port, "ring"),
        "stream": agent(bench, port, "stream"),
        "ring, no detail": agent(bench, port, "ring", "--no-sched-detail"),
        "stream, no detail": agent(bench, port, "stream", "--no-sched-detail"),
        "perf record": [*peer, "--no-buildid", f"--output={bench.folder}/perf.data"],
    }
    times: dict[str, list[float]] = {name: [] for name in recorders}
    for _ in range(ROUNDS):
        for name, command in recorders.items():
            with running(*command):
                times[name].append(ping_pong()[0])
    for name, each in times.items():
        bench.figure(f"a switch, {name}", f"{min(each):,.0f} ns")
    for name in ("ring, no detail", "stream, no detail"):
        ratio = min(times[name]) / min(times["perf record"])
        bench.figure(f"{name} against perf record", f"{ratio:.2f}")


def measure_ring(bench: Bench, name: str, *flags: str) -> None:
    """A capture of a ring that has been overwritten gives as many rows as it holds switches."""
    store = bench.folder / f"ring{len(flags)}.db"
    flags += (f"--sched-ring-size={RING_BYTES}",)
    with (
        bench.collector(store) as collector,
        running(*agent(bench, collector.port, "ring", *flags)),
    ):
        ping_pong()
        url = f"tcp://127.0.0.1:{collector.port}"
        run(bench.build / "bin/telemark", f"--collector={url}", "capture", "--before=1m")
    rows = query(bench, store, f"SELECT count(*) AS n FROM sched WHERE cpu = {CPU}")["n"]
    bench.figure(f"ring bytes a switch, {name}", f"{RING_BYTES / rows:.0f}")


def measure_rows(bench: Bench) -> None:
    store = bench.folder / "rows.db"
    with bench.collector(store) as collector:
        with running(*agent(bench, collector.port, "stream")) as pid:
            agent_ns = -cpu_ns(pid)
            switches = sum(ping_pong()[1] for _ in range(ROUNDS))
            time.sleep(2)
            agent_ns += cpu_ns(pid)
        collector_ns = collector.cpu_seconds() * 1e9
    sql = "SELECT count(*) AS rows, sum(comm IN ('perf', 'sched-pipe')) AS ours FROM sched"
    stored = query(bench, store, sql)
    gaps = query(bench, store, "SELECT count(*) AS n FROM gaps WHERE source = 'sched'")["n"]
    size = sum(file.stat().st_size for file in bench.folder.glob(f"{store.name}*"))
    bench.figure("agent's CPU time for a row", f"{agent_ns / stored['rows']:,.0f} ns")
    bench.figure("collector's CPU time for a row", f"{collector_ns / stored['rows']:,.0f} ns")
    bench.figure("bytes a row", f"{size / stored['rows']:.2f}")
    bench.figure(f"rows for the {switches:,} switches", f"{stored['ours']:,}")
    bench.figure("gaps", str(gaps))


def measure(bench: Bench) -> None:
    store = bench.folder / "switches.db"
    with bench.collector(store) as collector:
        measure_quiet(bench, collector.port, store)
        measure_switches(bench, collector.port)
    measure_ring(bench, "detail")
    measure_ring(bench, "no detail", "--no-sched-detail")
    measure_rows(bench)
