"""Makes the files in tests/fixtures, for scripts/fixtures. test_formats.py says what they hold."""

import gzip
import json
import sqlite3
import struct
import tempfile
from contextlib import closing
from pathlib import Path

from puppet import IN_PROCESS, record_one_of_each, settle, start_agent, start_puppet
from support import ROOT, Fleet

FOLDER = ROOT / "tests/fixtures"
NOON = 1_699_963_200
SPOOL = "spool.db"


def version_of(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def save(path, name):
    (FOLDER / f"{name}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    print(f"wrote tests/fixtures/{name}.gz")


def record(fleet, collector, host):
    agent = start_agent(fleet, collector, host)
    puppet = start_puppet(fleet, agent.socket)
    record_one_of_each(puppet)
    puppet.do("flush")
    if not isinstance(collector, str):
        settle(collector, puppet)
    puppet.stop()
    agent.stop()
    return agent


def make_store(fleet):
    """One host is left in roll-ups alone, one in chunks and one in the journal."""
    trace = fleet.folder / "old.json"
    counter = {"ph": "C", "name": "old", "pid": 1}
    events = [counter | {"ts": (NOON + i) * 10**6, "args": {"n": i}} for i in range(120)]
    trace.write_text(json.dumps(events))
    collector = fleet.collector("--keep-samples", "1s")
    collector.cli("import", trace, "--host", "rolled")
    collector.wait_for_rows("SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM samples)")
    collector.stop()

    collector = fleet.collector()
    record(fleet, collector, "chunked")
    collector.stop()

    collector = fleet.collector()
    record(fleet, collector, "journalled")
    copy = fleet.folder / "copy.db"
    collector.cli("backup", copy)
    save(copy, f"store-{version_of(copy)}.db")


def make_spool(fleet):
    spool = record(fleet, f"ipc://{fleet.folder}/nobody", "spooled").state / SPOOL
    save(spool, f"spool-{version_of(spool)}.db")


def make_trace(fleet):
    path = fleet.folder / "trace.tmk"
    puppet = start_puppet(fleet, fleet.folder / "nobody", IN_PROCESS)
    record_one_of_each(puppet)
    puppet.do("write", path)
    save(path, f"trace-{struct.unpack_from('<I', path.read_bytes(), 8)[0]}.tmk")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for make in (make_store, make_spool, make_trace):
        with tempfile.TemporaryDirectory(prefix="tmk-") as folder:
            started = Fleet(Path(folder))
            try:
                make(started)
            finally:
                started.close()
