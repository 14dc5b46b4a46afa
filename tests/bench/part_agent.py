"""The agent's CPU and memory, beside collectd, node_exporter and the bare reads."""

import re
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from harness import Bench, BenchError, Server, cpu_ns, free_port, peak_rss_bytes, running
from servers import program

SOURCES = "cpu,memory,disk,net,load,pressure,vm"
COLLECTORS = "cpu diskstats loadavg meminfo netdev pressure stat vmstat"
PLUGINS = "cpu memory disk interface load contextswitch vmem"
FILES = "stat meminfo diskstats net/dev loadavg vmstat pressure/cpu pressure/memory pressure/io"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
WINDOW_SECONDS = 10


def start_agent(bench: Bench, stack: ExitStack, collector: Server, host: str, *flags: str) -> int:
    own = [f"--collector=tcp://127.0.0.1:{collector.port}", f"--host={host}", "--log-level=warn"]
    own += [f"--state={bench.folder / host}", f"--socket=/tmp/tmk-bench-{collector.port}-{host}"]
    return stack.enter_context(running(bench.build / "bin/telemark-agent", *own, *flags))


def start_exporter(bench: Bench, stack: ExitStack, *flags: str) -> tuple[int, Callable[[], bytes]]:
    """Gives its pid, and what scrapes it: uncompressed, which is its cheapest."""
    address = f"127.0.0.1:{free_port()}"
    own = [f"--web.listen-address={address}", "--log.level=error", "--web.disable-exporter-metrics"]
    command = [program(bench, "bin/prometheus-node-exporter"), *own, *flags]
    # Its defaults complain at every scrape of what a host lacks.
    pid = stack.enter_context(running(*command, stderr=subprocess.DEVNULL))
    return pid, lambda: bytes(DIRECT.open(f"http://{address}/metrics").read())


def start_collectd(bench: Bench, stack: ExitStack, port: int) -> int:
    config = bench.folder / "collectd.conf"
    lines = [
        f'Hostname "bench"\nFQDNLookup false\nInterval 1\nBaseDir "{bench.folder}"',
        f'PluginDir "{program(bench, "lib/collectd")}"',
        f'TypesDB "{program(bench, "share/collectd/types.db")}"',
        "LoadPlugin logfile\n<Plugin logfile>\nLogLevel err\nFile stderr\n</Plugin>",
        *(f"LoadPlugin {name}" for name in PLUGINS.split()),
        f'LoadPlugin network\n<Plugin network>\nServer "127.0.0.1" "{port}"\n</Plugin>\n',
    ]
    config.write_text("\n".join(lines))
    return stack.enter_context(running(program(bench, "sbin/collectd"), "-f", "-C", config))


def anonymous_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) * 1024


def check_answers(collector: Server, scraped: bytes, sink: socket.socket) -> None:
    [row] = collector.sql("SELECT max(value) AS v FROM samples WHERE name = 'memory.total'")
    [theirs] = re.findall(rb"^node_memory_MemTotal_bytes (\S+)", scraped, re.MULTILINE)
    if float(theirs) != row["v"]:
        raise BenchError(f"node_exporter has {float(theirs)} bytes of memory, and we {row['v']}")
    sink.settimeout(5)
    if not any(b"memory" in sink.recv(2048) for _ in range(20)):
        raise BenchError("collectd sends nothing about memory")


def measure(bench: Bench) -> None:
    with ExitStack() as stack:
        collector = stack.enter_context(bench.collector(bench.folder / "store.db"))
        sink = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        sink.bind(("127.0.0.1", 0))
        chosen = ["--collector.disable-defaults", *(f"--collector.{c}" for c in COLLECTORS.split())]
        exporter, scrape = start_exporter(bench, stack, *chosen)
        full_exporter, scrape_full = start_exporter(bench, stack)
        files = [path for name in FILES.split() if (path := Path("/proc", name)).exists()]
        pids = {
            "Telemark": start_agent(bench, stack, collector, "same", f"--sources={SOURCES}"),
            "collectd": start_collectd(bench, stack, sink.getsockname()[1]),
            "node_exporter": exporter,
            "bare reads": stack.enter_context(
                running(bench.build / "tests/bench/bench-reads", *files)
            ),
            "Telemark, defaults": start_agent(bench, stack, collector, "all"),
            "node_exporter, defaults": full_exporter,
        }
        cpu: dict[str, list[float]] = {name: [] for name in pids}
        time.sleep(3.6 - time.time() % 1)
        for _ in range(bench.seconds(120, 30) // WINDOW_SECONDS):
            before = {name: cpu_ns(pid) for name, pid in pids.items()}
            for _ in range(WINDOW_SECONDS):
                scrape()
                scrape_full()
                time.sleep(1 - (time.time() - 0.6) % 1)
            for name, pid in pids.items():
                cpu[name].append((cpu_ns(pid) - before[name]) / WINDOW_SECONDS / 1000)
        memory = {name: [peak_rss_bytes(pid) / 1e6] for name, pid in pids.items()}
        own_memory = {name: [anonymous_bytes(pid) / 1e6] for name, pid in pids.items()}
        check_answers(collector, scrape(), sink)
        counts = collector.sql(
            "SELECT host, count(*) AS n FROM series_stats('*', ago('3s'))"
            " WHERE host IN ('same', 'all') GROUP BY host ORDER BY host DESC"
        )
        theirs = [
            len(re.findall(rb"^node_", text(), re.MULTILINE)) for text in (scrape, scrape_full)
        ]

    bench.figure("Series: ours, and with defaults", ", ".join(str(row["n"]) for row in counts))
    bench.figure("node_exporter's", ", ".join(map(str, theirs)))
    bench.table("CPU a round", "µs", dict(cpu))
    for peer, most in (("collectd", 0.33), ("node_exporter", 0.2), ("bare reads", None)):
        bench.ratio(f"over {peer}", cpu["Telemark"], cpu[peer], most)
    bench.table("Peak memory", "MB", dict(memory))
    ours = memory["Telemark, defaults"]
    bench.ratio("defaults, over node_exporter's", ours, memory["node_exporter, defaults"], 0.35)
    bench.ratio("defaults, over collectd", ours, memory["collectd"])
    bench.table("Memory that is not a file's", "MB", dict(own_memory))
