"""Files of every format version can still be read. fixtures.py made them."""

import gzip
import json
import re
import sqlite3
from contextlib import closing

import pytest

from fixtures import FOLDER, NOON, SPOOL, version_of
from puppet import start_agent
from support import ROOT, cli, query_store

VERSIONS = {
    "store": ("storage/format.h", "TMK_STORE_VERSION"),
    "spool": ("agent/uplink/spool.h", "TMK_SPOOL_VERSION"),
    "trace": ("sdk/trace_file.h", "SDK_FILE_VERSION"),
}


def versions(kind):
    header, name = VERSIONS[kind]
    return range(1, 1 + int(re.search(rf"{name} = (\d+)", (ROOT / header).read_text())[1]))


def unpack(name, path):
    fixture = FOLDER / f"{name}.gz"
    assert fixture.exists(), f"{fixture} is missing: run scripts/fixtures"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.decompress(fixture.read_bytes()))
    return path


def schema(path):
    """Tables by their columns, since ALTER TABLE words them in its own way."""
    with closing(sqlite3.connect(path)) as db:
        return {
            name: db.execute("SELECT * FROM pragma_table_xinfo(?)", [name]).fetchall()
            if kind == "table"
            else (sql or "").split()
            for kind, name, sql in db.execute("SELECT type, name, sql FROM sqlite_schema")
        }


def assert_same_schema(old, new):
    old, new = schema(old), schema(new)
    if differing := sorted(name for name in old | new if old.get(name) != new.get(name)):
        pytest.fail(
            f"the fixture's schema differs from a new file's in {', '.join(differing)}. If this "
            "format has not been released, run scripts/fixtures. If it has, raise its version and "
            "add an upgrade: see 'Changing a format' in docs/file-format.md",
            pytrace=False,
        )


def assert_one_of_each(store, host):
    """What puppet.record_one_of_each wrote."""

    def rows(columns, table, condition="1"):
        sql = f"SELECT {columns} FROM {table} WHERE host = '{host}' AND {condition}"
        return [tuple(row.values()) for row in query_store(store, sql)]

    spans = rows("name, kind, args", "spans", "category = 'test' AND dur >= 0 ORDER BY ts")
    assert [span[:2] for span in spans] == [("caf\u00e9 \ufffd", "sync"), ("fetch", "async")]
    first, second = (json.loads(a) if isinstance(a, str) else a for _, _, a in spans)
    assert (first["int"], first["double"], first["bool"]) == (-(2**63), 0.25, True)
    assert second == {"status": 200}
    assert rows("args ->> 'n'", "events", "name = 'tick'") == [(3,)]
    assert rows("name", "entities", "name = 'network'") == [("network",)]
    assert rows("name, value", "samples", "name IN ('queue.depth', 'loss') ORDER BY name, ts") == [
        ("loss", 0.5),
        ("queue.depth", 7),
        ("queue.depth", -(2**63)),
    ]


@pytest.mark.parametrize("version", versions("store"))
def test_a_store(fleet, version):
    store = unpack(f"store-{version}.db", fleet.folder / "old.db")
    new = fleet.collector()
    new.stop()
    if version == versions("store")[-1]:
        assert_same_schema(store, new.store)
        assert query_store(store, "SELECT journal_bytes > 0 AS any FROM store") == [{"any": 1}]
        assert_one_of_each(store, "journalled")
    fleet.collector(store=store).stop()
    assert_same_schema(store, new.store)

    assert query_store(store, "SELECT format FROM store") == [{"format": versions("store")[-1]}]
    cli("--store", store, "check")
    assert_one_of_each(store, "chunked")
    assert_one_of_each(store, "journalled")
    assert query_store(store, "SELECT ts, count, min, max FROM series('old.n', '1m')") == [
        {"ts": (NOON + s) * 10**9, "count": 60, "min": s, "max": s + 59} for s in (0, 60)
    ]


@pytest.mark.parametrize("version", versions("spool"))
def test_a_spool(fleet, collector, version):
    spool = unpack(f"spool-{version}.db", fleet.folder / "spooled.state" / SPOOL)
    new = start_agent(fleet, collector, "new")
    new.stop()
    if version == versions("spool")[-1]:
        assert_same_schema(spool, new.state / SPOOL)
    agent = start_agent(fleet, collector, "spooled")
    collector.wait_for_rows("SELECT 1 FROM spans WHERE host = 'spooled' AND name = 'fetch'")
    agent.stop()
    assert_same_schema(spool, new.state / SPOOL)
    assert version_of(spool) == versions("spool")[-1]
    assert_one_of_each(collector.store, "spooled")


@pytest.mark.parametrize("version", versions("trace"))
def test_a_trace_file(fleet, version):
    trace = unpack(f"trace-{version}.tmk", fleet.folder / "old.tmk")
    cli("--store", fleet.folder / "new.db", "import", trace, "--host", "traced")
    assert_one_of_each(fleet.folder / "new.db", "traced")
