"""The loadable extension, in the sqlite3 shell and in Python's sqlite3."""

import json
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from puppet import SANITIZED
from support import BUILD, PATIENCE, query_store
from traces import event, tangle

EXTENSION = str(BUILD / "lib" / "libtelemark_sqlite")
QUERIES = [
    "SELECT * FROM samples ORDER BY 1, 3",
    "SELECT * FROM spans ORDER BY id",
    "SELECT * FROM links ORDER BY id",
    "SELECT ts, max, last FROM series('queue.depth', '50us') ORDER BY ts",
    "SELECT name, percentile(dur, 50) AS p FROM spans GROUP BY name",
    "SELECT value_at('a', 'queue.depth', '1', 20000) AS v, iso(ns('1d')) AS day",
    "SELECT * FROM schema",
]


@pytest.fixture(autouse=True)
def plain_build():
    if SANITIZED:
        pytest.skip("a sanitized library loads only in a sanitized program; the plain build's runs")


def add(collector, events, host="a"):
    path = collector.store.with_suffix(".json")
    path.write_text(json.dumps(events))
    collector.cli("import", path, "--host", host)


def connect(path):
    store = sqlite3.connect(f"file:{path}?mode=ro", uri=True)
    store.row_factory = lambda cursor, row: dict(
        zip([column[0] for column in cursor.description], row, strict=True)
    )
    store.enable_load_extension(True)
    store.load_extension(EXTENSION)
    return store


def shell(path, *commands):
    command = ["sqlite3", "-readonly", "-json", path, f".load {EXTENSION}", *commands]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)


def test_both_give_our_answers_on_a_live_store_and_on_its_backup(fleet, collector):
    add(collector, tangle(1))
    backup = fleet.folder / "backup.db"
    collector.cli("backup", backup)
    for path in (collector.store, backup):
        with closing(connect(path)) as store:
            for sql in QUERIES:
                ours = query_store(path, sql)
                assert ours
                assert store.execute(sql).fetchall() == ours
                printed = shell(path, f".load {EXTENSION}", sql)
                assert (printed.returncode, printed.stderr) == (0, "")  # It closed, too.
                assert json.loads(printed.stdout) == ours


def test_a_connection_sees_new_data_and_outlives_a_failure(collector):
    with closing(connect(collector.store)) as store:
        for count in (1, 2):
            add(
                collector, [event("X", "work", count, 1), event("C", "q", count, args={"n": count})]
            )
            with pytest.raises(sqlite3.OperationalError, match="did you mean 'q.n'"):
                store.execute("SELECT * FROM series('q.m', '1s')")
            before = time.time_ns()
            row = store.execute(
                "SELECT count(*) AS n, value_at('a', 'q.n', '1', ?) AS v, now() AS now FROM spans",
                [count * 1000],
            ).fetchone()
            assert (row["n"], row["v"]) == (count, count) and row["now"] >= before
        store.execute("SELECT telemark_warnings()").fetchall()
        assert store.execute("SELECT * FROM spans WHERE host = 'b'").fetchall() == []
        assert "no host 'b'" in store.execute("SELECT telemark_warnings() AS w").fetchone()["w"]

        collector.stop()  # It empties the WAL only if no snapshot is held.
        assert collector.store.with_name("store.db-wal").stat().st_size == 0


def test_another_programs_database_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE t(x)")
    assert "not a Telemark store" in shell(tmp_path / "other.db").stderr
    assert "open the store first" in shell(":memory:").stderr
