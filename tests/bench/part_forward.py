"""What forwarding and a scrape cost the collector, and what the samples cost ClickHouse."""

import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import servers
from harness import Bench, BenchError, Server, free_port, run, serving

LOAD = ("--hosts=100", "--seconds=600", "--times=jittered")
CONFIG = """<yandex><logger><level>error</level><console>1</console></logger>
<listen_host>127.0.0.1</listen_host><http_port>{port}</http_port><path>{folder}/</path>
<mark_cache_size>100000000</mark_cache_size><timezone>UTC</timezone>
<keep_alive_timeout>1</keep_alive_timeout><profiles><default/></profiles><quotas><default/></quotas>
<users><default><password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile>
<quota>default</quota></default></users></yandex>"""


@contextmanager
def clickhouse(bench: Bench) -> Iterator[Server]:
    port, folder = free_port(), bench.folder / "clickhouse"
    folder.mkdir()
    (folder / "config.xml").write_text(CONFIG.format(port=port, folder=folder))
    program = servers.program(bench, "sbin/clickhouse-server")
    with serving("ClickHouse", port, port, program, f"--config-file={folder}/config.xml") as server:
        run(bench.build / "bin/telemark", "clickhouse", "init", f"http://127.0.0.1:{port}")
        yield server


def forward(bench: Bench, store: Path, flag: str, peer: Server) -> int:
    """Sends on all of a copy of the store, and gives how many samples that was."""
    copy = shutil.copy(store, bench.folder / f"{peer.name}.db")
    before, start = peer.cpu_seconds(), time.monotonic()
    with bench.collector(copy, flag, "--forward-interval=1s", "--stats-interval=1d") as ours:
        while not (rows := ours.sql("SELECT sent FROM forwarders WHERE sent > 0")):
            if time.monotonic() > start + 300:
                raise BenchError(f"nothing reached {peer.name}")
            time.sleep(0.2)
        millions = rows[0]["sent"] / 1e6
        bench.figure(
            f"To {peer.name}, samples a second",
            f"{millions / (time.monotonic() - start):.1f} million",
        )
        theirs = peer.cpu_seconds() - before
        costs = f"{ours.cpu_seconds() / millions:.2f} s, {theirs / millions:.2f} s"
        bench.figure("  CPU for a million: ours, and its own", costs)
        bench.figure("  our peak memory", f"{ours.peak_rss_bytes() / 1e6:.0f} MB")
    return int(rows[0]["sent"])


def measure_live(bench: Bench) -> None:
    """In real time a round reads the journal, which costs more than chunks."""
    with servers.victoria(bench, bench.folder / "live") as peer:
        url = f"--remote-write=http://127.0.0.1:{peer.port}/api/v1/write"
        costs = []
        for flags in (list[str](), [url]):
            with bench.collector(bench.folder / f"live-{len(flags)}.db", *flags) as ours:
                sent = bench.load(ours, "--hosts=1000", "--seconds=40", "--real-time")
                costs.append(ours.cpu_seconds() / sent["samples"] * 1e6)
        bench.figure(
            "Live, CPU for a million: alone, with remote write",
            f"{costs[0]:.2f} s, {costs[1]:.2f} s",
        )


def measure_scrape(bench: Bench) -> None:
    with bench.collector(bench.folder / "scraped.db") as ours, ThreadPoolExecutor() as pool:
        load = pool.submit(bench.load, ours, "--hosts=1000", "--seconds=40", "--real-time")
        time.sleep(25)
        start = time.monotonic()
        series = ours.fetch("/metrics").count(b"\ntelemark_")
        bench.figure(f"A scrape of {series:,} series", f"{time.monotonic() - start:.2f} s")
        load.result()


def measure(bench: Bench) -> None:
    store = bench.folder / "store.db"
    with bench.collector(store, "--stats-interval=1d") as ours:
        sent = bench.load(ours, *LOAD)
    with servers.victoria(bench, bench.folder / "victoria") as peer:
        forward(bench, store, f"--remote-write=http://127.0.0.1:{peer.port}/api/v1/write", peer)
    with clickhouse(bench) as peer:
        forward(bench, store, f"--clickhouse=http://127.0.0.1:{peer.port}", peer)
        ask = partial(peer.fetch, "/?database=telemark")
        ask("OPTIMIZE TABLE samples_all FINAL")
        count = int(ask("SELECT count() FROM samples_all FINAL WHERE host LIKE 'host-%'"))
        bench.target("  rows there", f"{count:,}", "all", count == sent["samples"])
        size = int(
            ask(
                "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = 'samples_all'"
            )
        )
        bench.figure("  its bytes a sample", f"{size / count:.1f}")
        ms = peer.cpu_ms_of(("/?database=telemark", "SELECT max(value) FROM samples_all FINAL"), 1)
        bench.figure("  its CPU to read a million through FINAL", f"{ms / count * 1000:.3f} s")
    measure_live(bench)
    measure_scrape(bench)
