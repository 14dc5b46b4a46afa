"""How soon a trigger reaches the other hosts, and what high-rate counters cost."""

import json
import subprocess
import time
from contextlib import ExitStack
from statistics import median
from typing import Any

from harness import ENVIRONMENT, Bench, BenchError, cpu_ns, run, running

FIRINGS = 10
QUIET_SECONDS = 20
HOSTS = ("a", "b", "c")


def agent(bench: Bench, port: int, host: str, *flags: str) -> list[object]:
    command: list[object] = [bench.build / "bin/telemark-agent", f"--host={host}", *flags]
    command += [f"--collector=tcp://127.0.0.1:{port}", "--log-level=warn"]
    return [*command, f"--state={bench.folder}/{host}", f"--socket={bench.folder}/{host}.sock"]


def query(bench: Bench, port: int, sql: str) -> Any:
    command = [bench.build / "bin/telemark", f"--collector=tcp://127.0.0.1:{port}", "--format=json"]
    return json.loads(run(*command, "query", sql))


def fire(bench: Bench) -> None:
    """Each round calls tmk_trigger, opens a span for good, and takes a gauge past its limit."""
    script = "trigger\tnow\nbegin\tstuck\ncounter\tqueue.depth\t0\ncounter\tqueue.depth\t9\n"
    with subprocess.Popen(
        [bench.build / "tests/workloads/sdk-puppet"],
        env=ENVIRONMENT | {"TELEMARK_SOCKET": f"{bench.folder}/a.sock"},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        bufsize=0,
    ) as puppet:
        assert puppet.stdin is not None
        puppet.stdin.write(b"init\t2\t0\n")
        for line in FIRINGS * script.splitlines(keepends=True):
            puppet.stdin.write(line.encode())
            time.sleep(0.23)
        time.sleep(1)


def measure_delay(bench: Bench, port: int) -> None:
    flags = ["--sched=ring", "--labels=job=x", "--trigger-pause=100ms", "--trigger-after=0s"]
    flags += ["--triggers=call,span stuck > 100ms,counter queue.depth > 5"]
    with ExitStack() as stack:
        for host in HOSTS:
            stack.enter_context(running(*agent(bench, port, host, *flags)))
        fire(bench)
    sql = "SELECT cause, delay_ns FROM captures, capture_hosts ON capture_id = id WHERE host != 'a'"
    rows = query(bench, port, sql)
    for cause in ("call", "span", "counter"):
        delays = [row["delay_ns"] for row in rows if row["cause"] == cause]
        if len(delays) != FIRINGS * (len(HOSTS) - 1) or None in delays:
            raise BenchError(f"the triggers by {cause} gave the delays {delays}")
        bench.figure(f"from a {cause} to the others, median", f"{median(delays) / 1e6:.1f} ms")
        slowest = max(delays)
        bench.target("the slowest", f"{slowest / 1e6:.1f} ms", "within 1 s", slowest < 1e9)


def measure_cost(bench: Bench, port: int) -> None:
    """They run side by side, so that all meet the same host."""
    kinds: dict[str, list[str]] = {
        "defaults": [],
        "ring, no counters": ["--sched=ring", "--capture-sources=none"],
        "ring": ["--sched=ring"],
    }
    with ExitStack() as stack:
        pids = [
            stack.enter_context(running(*agent(bench, port, f"cost-{number}", *flags)))
            for number, flags in enumerate(kinds.values())
        ]
        before = [cpu_ns(pid) for pid in pids]
        time.sleep(QUIET_SECONDS)
        for name, pid, start_ns in zip(kinds, pids, before, strict=True):
            share = (cpu_ns(pid) - start_ns) / (QUIET_SECONDS * 1e9)
            bench.figure(f"agent's share of a core, {name}", f"{share:.2%}")


def measure(bench: Bench) -> None:
    with bench.collector(bench.folder / "captures.db", "--max-triggers=1000") as collector:
        measure_delay(bench, collector.port)
        measure_cost(bench, collector.port)
