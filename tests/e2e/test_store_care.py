"""`telemark check`, `telemark backup` and damage. test_check.c has each kind of fault."""

import json
import os
import random
import resource
import signal
import sqlite3
from contextlib import closing

import pytest

from support import cli, query_store, wait_for

NOON = 1_699_963_200
COUNTS = "SELECT (SELECT count(*) FROM samples) AS samples, (SELECT count(*) FROM spans) AS spans"


def write_trace(path, spans=200, seed=1):
    """About 500 bytes a span that do not compress, and 300 samples."""
    noise = random.Random(seed)
    event = {"pid": 1, "tid": 1, "ph": "X", "name": "work", "dur": 1}
    events = [
        event | {"ts": NOON * 10**6 + i, "args": {"x": noise.randbytes(500).hex()}}
        for i in range(spans)
    ]
    events += [
        {"ph": "C", "name": "queue", "ts": (NOON + i) * 10**6, "pid": 1, "args": {"depth": i}}
        for i in range(300)
    ]
    path.write_text(json.dumps(events))
    return path


@pytest.fixture
def filled(fleet, collector):
    collector.cli("import", write_trace(fleet.folder / "t.json"), "--host", "web")
    return collector


def test_check_names_a_bad_chunk_through_a_collector_and_without(fleet, filled):
    assert "No faults" in filled.cli("check").stderr
    assert json.loads(filled.cli("--format", "json", "check").stdout) == []
    filled.stop()
    with closing(sqlite3.connect(filled.store)) as db, db:
        db.execute("UPDATE tmk_frame_chunks SET body = zeroblob(length(body))")

    for target in (["--store", filled.store], ["--collector", fleet.collector().url]):
        result = cli(*target, "--format", "json", "check", status=1)
        [fault] = json.loads(result.stdout)
        assert (fault["piece"], fault["host"], fault["space"]) == ("frame chunk", "web", "queue")
        assert (fault["first_ts"], fault["last_ts"]) == (NOON * 10**9, (NOON + 299) * 10**9)
        assert "found 1 fault" in result.stderr
        assert "frame chunk" in cli(*target, "check", status=1).stdout


def test_a_backup_under_ingest_is_one_sound_file_that_a_collector_starts_on(fleet, filled):
    agent = fleet.agent(filled, "a", "--interval", "100ms", "--publish-interval", "100ms")
    filled.wait_for_rows("SELECT 1 FROM samples WHERE host = 'a' LIMIT 1")
    folder = fleet.folder / "backups"
    folder.mkdir()
    filled.cli("backup", "remote.db", cwd=folder)
    cli("--store", filled.store, "backup", folder / "local.db")
    for copy in (folder / "remote.db", folder / "local.db"):
        cli("--store", copy, "check")
        assert query_store(copy, "SELECT count(*) AS n FROM spans WHERE host = 'web'") == [
            {"n": 200}
        ]
    assert sorted(os.listdir(folder)) == ["local.db", "remote.db"]

    filled.stop()
    restored = fleet.collector(store=folder / "remote.db", listen=filled.url)
    before = restored.value("SELECT count(*) FROM samples")
    wait_for(lambda: restored.value("SELECT count(*) FROM samples") > before, "the agent")
    agent.stop()
    restored.cli("check")


@pytest.mark.parametrize("taken", ["copy.db", "copy.db-wal"])
def test_a_backup_overwrites_nothing(fleet, filled, taken):
    (fleet.folder / taken).write_text("mine")
    assert "exists" in filled.cli("backup", fleet.folder / "copy.db", status=1).stderr
    assert [path.read_text() for path in fleet.folder.glob("copy*")] == ["mine"]


def test_a_backup_that_fails_leaves_nothing(fleet, filled):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    copy = fleet.folder / "copy.db"
    for target in (["--store", filled.store], ["--collector", filled.url]):
        assert "too large" in cli(*target, "backup", copy, preexec_fn=limit, status=1).stderr
    assert "cannot open" in cli("--store", fleet.folder / "no.db", "backup", copy, status=1).stderr
    assert not list(fleet.folder.glob("copy*"))


def test_a_stalled_backup_does_not_stall_ingest_and_is_ended_before_the_wal_is_too_large(fleet):
    collector = fleet.collector("--max-size", "32MiB")
    collector.cli("import", write_trace(fleet.folder / "1.json", 6000))
    # Nobody reads this pipe, so the call stalls with its snapshot open.
    reader, writer = os.pipe()
    stalled = fleet.start(
        "telemark", "--collector", collector.url, "call", "telemark.v1.Admin/Backup", stdout=writer
    )
    os.read(reader, 1)
    assert "running already" in collector.cli("backup", fleet.folder / "b.db", status=1).stderr
    collector.cli("import", write_trace(fleet.folder / "2.json", 9000, seed=2))
    collector.wait_for_log("backup for .* WAL passed its share")
    stalled.stop(signal.SIGKILL, None)
    os.close(reader)
    os.close(writer)

    collector.cli("backup", fleet.folder / "b.db")
    assert query_store(fleet.folder / "b.db", COUNTS) == [{"samples": 600, "spans": 15000}]


def test_a_check_puts_a_bad_chunk_in_gaps_once(fleet, filled):
    filled.stop()
    with closing(sqlite3.connect(filled.store)) as db, db:
        db.execute("UPDATE tmk_frame_chunks SET body = zeroblob(length(body))")
    collector = fleet.collector()
    for _ in range(2):
        collector.cli("check", status=1)
        collector.wait_for_rows("SELECT * FROM gaps")
    collector.stop()
    [gap] = query_store(filled.store, "SELECT ts, dur, host, source, count, reason FROM gaps")
    assert "of queue was damaged" in gap.pop("reason")
    when = {"ts": NOON * 10**9, "dur": 299 * 10**9}
    assert gap == when | {"host": "web", "source": "store", "count": None}


def zero_a_page(store, table):
    """As a bad sector would, in the middle of the table's first long row."""
    with closing(sqlite3.connect(store)) as db:
        sql = "SELECT pageno FROM dbstat WHERE name = ? AND pagetype = 'overflow' ORDER BY path"
        page = db.execute(sql, [table]).fetchall()[2][0]
    with open(store, "r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))


@pytest.mark.parametrize(
    ("table", "rows"), [("tmk_timeline_chunks", "spans"), ("tmk_frame_chunks", "samples")]
)
def test_a_zeroed_page_costs_its_chunk_and_retention_gets_past_it(fleet, collector, table, rows):
    noise = random.Random(1)
    trace = write_trace(fleet.folder / "t.json")
    counter = {"ph": "C", "name": "queue", "pid": 1}
    events = [event for event in json.loads(trace.read_text()) if event["ph"] == "X"] + [
        counter | {"ts": (NOON + i) * 10**6, "args": {"depth": noise.random()}} for i in range(3000)
    ]
    trace.write_text(json.dumps(events))
    for host in ("a", "b"):
        collector.cli("import", trace, "--host", host)
    count = f"SELECT count(*) AS n FROM {rows}"
    whole = collector.value(count)
    collector.stop()
    zero_a_page(collector.store, table)

    result = cli("--store", collector.store, "--format", "json", "query", count)
    assert json.loads(result.stdout) == [{"n": whole // 2}]
    assert "is damaged" in result.stderr
    assert " chunk" in cli("--store", collector.store, "check", status=1).stdout

    collector = fleet.collector("--keep-samples", "1s", "--keep-timeline", "1s")
    collector.cli("import", write_trace(fleet.folder / "later.json"), "--host", "c")
    wait_for(lambda: collector.query(COUNTS) == [{"samples": 0, "spans": 0}], "retention")
    assert collector.query("SELECT host, source FROM gaps") == [{"host": "a", "source": "store"}]
    assert "cannot compact" not in collector.log()
