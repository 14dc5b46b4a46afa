"""What the daemons hold, and the sizes of their files."""

import os
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from growth import COUNT, HEAP, MAPPINGS, MEMORY, SIZE, Quantity
from rig import Rig

# The store keeps these tables' rows for an hour or more, whatever its retention, or for good.
LEDGERS = ("tmk_layouts", "tmk_ended_spans", "tmk_runs", "tmk_received", "tmk_imports")


def children(pid: int) -> list[int]:
    found: list[int] = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            found += map(int, (thread / "children").read_text().split())
    return sorted(found)


def cpu_seconds(pid: int) -> float:
    """With its children's."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    own = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return own + sum(map(cpu_seconds, children(pid)))


def measure_processes(name: str, pids: list[int]) -> dict[Quantity, int]:
    assert pids, f"{name} is not running"
    folders = [Path(f"/proc/{pid}") for pid in pids]
    status = "".join((folder / "status").read_text() for folder in folders)
    maps = "".join((folder / "maps").read_text() for folder in folders)
    kibibytes = re.findall(r"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", status, re.MULTILINE)
    return {
        Quantity(name, "memory", MEMORY): 1024 * sum(map(int, kibibytes)),
        Quantity(name, "mappings", MAPPINGS): maps.count("\n"),
        Quantity(name, "descriptors", COUNT): sum(len(os.listdir(f / "fd")) for f in folders),
        Quantity(name, "threads", COUNT): sum(len(os.listdir(f / "task")) for f in folders),
    }


def measure_heap(rig: Rig, name: str) -> int:
    """What malloc has given out, but to SQLite, whose caches fill slowly."""
    program, host = ("collector", "(collector)") if name == "collector" else ("agent", name)
    [row] = rig.query(
        f"SELECT min(value) AS least FROM samples WHERE name = 'telemark_{program}_memory.bytes'"
        f" AND host = '{host}' AND tile = 'other heap' AND ts > ago('10s')"
    )
    return int(row["least"])


def measure_store(store: Path) -> dict[Quantity, int]:
    with closing(sqlite3.connect(f"file:{store}?mode=ro", uri=True)) as db:
        [[ledgers]] = db.execute(
            "SELECT sum(pgsize) FROM sqlite_schema AS s, dbstat('main', 1) AS d"
            f" WHERE d.name = s.name AND tbl_name IN {LEDGERS}"
        )
        [[whole]] = db.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        )
    return {
        Quantity("store", "file less ledgers", SIZE): whole - ledgers,
        Quantity("store", "ledgers", None): ledgers,
        Quantity("store", "WAL", SIZE): Path(f"{store}-wal").stat().st_size,
    }


def lasting_worker(rig: Rig) -> int:
    [worker] = children(rig.collector.pid)
    assert rig.worker in (None, worker), "the worker was replaced, so its growth would not show"
    rig.worker = worker
    return worker


def measure(rig: Rig) -> dict[Quantity, int]:
    found: dict[Quantity, int] = {}
    for name, daemon in rig.daemons().items():
        found |= measure_processes(name, [daemon.pid])
        found[Quantity(name, "heap", HEAP)] = measure_heap(rig, name)
        if name == "collector":
            found |= measure_processes("worker", [lasting_worker(rig)])
            found |= measure_store(daemon.store)
        else:
            size = sum(path.stat().st_size for path in daemon.state.rglob("*"))
            found[Quantity(name, "state folder", SIZE)] = size
            found |= measure_processes(f"{name}'s modules", children(daemon.pid))
    return found
