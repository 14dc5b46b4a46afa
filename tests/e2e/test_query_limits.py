"""What a user's SQL cannot do to the collector (docs/limits.md)."""

import itertools
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import wait_for
from test_collector import COUNT, STORED, agent_id, outcomes, publish, sql, status, workers
from wire import Code, Fixed64, pack

MIB = 1 << 20
WAL_ROOM = 4 * MIB  # Of --max-size 16MiB.
READS_FOR_EVER = COUNT.format("") + "SELECT count(*), (SELECT count(*) FROM hosts) FROM n"


def rows_of_10_kb(count):
    return COUNT.format(f"LIMIT {count}") + "SELECT i, zeroblob(10000) FROM n"


def sorting(megabytes):
    rows = "SELECT zeroblob(10000) AS b FROM n ORDER BY -i LIMIT -1 OFFSET 1"
    return COUNT.format(f"LIMIT {megabytes * 100}") + f"SELECT sum(length(b)) FROM ({rows})"


def failure(call):
    call.finish()
    return call.code, call.reason


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM tmk_hosts",
        "ATTACH '{folder}/other.db' AS other",
        "VACUUM INTO '{folder}/other.db'",
        "SELECT writefile('{folder}/other.db', 'x')",
        "SELECT readfile('{folder}/store.db')",
        "SELECT * FROM fsdir('{folder}')",
        "SELECT * FROM sqlite_dbpage",
        "PRAGMA wal_checkpoint",
    ],
)
def test_sql_neither_writes_nor_reaches_a_file(fleet, collector, connect, statement):
    code, _ = failure(sql(connect(collector), statement.format(folder=fleet.folder)))
    assert code in (Code.PERMISSION_DENIED, Code.INVALID_ARGUMENT)
    assert not (fleet.folder / "other.db").exists()


def test_one_long_function_call_does_not_outlive_the_deadline(fleet, connect):
    collector = fleet.collector("--query-timeout", "500ms")
    hours = "SELECT instr(hex(zeroblob(10000000)), hex(zeroblob(5000000)) || '1')"
    assert failure(sql(connect(collector), hours))[0] == Code.DEADLINE_EXCEEDED
    wait_for(lambda: not workers(collector), "the worker to end")


def test_long_sql_and_large_values_are_refused(collector, connect):
    link = connect(collector)
    assert "at most 1048576 bytes" in failure(sql(link, "SELECT 1" + " " * MIB))[1]
    assert "too big" in failure(sql(link, f"SELECT zeroblob({129 * MIB})"))[1]
    assert failure(sql(link, f"SELECT zeroblob({9 * MIB})"))[0] == Code.RESOURCE_EXHAUSTED
    assert failure(sql(link, "SELECT " + "(" * 2000 + "1" + ")" * 2000))[0] == Code.INVALID_ARGUMENT


def test_temporary_files_count_together_and_only_while_they_exist(fleet, connect):
    collector = fleet.collector("--query-disk", "20MiB")
    link = connect(collector)
    for _ in range(3):
        assert failure(sql(link, sorting(15))) == (Code.OK, "")
    tables = [f"t{n}" for n in range(3)]
    each_fits = ", ".join(
        f"{table} AS MATERIALIZED (SELECT zeroblob(10000) FROM n)" for table in tables
    )
    together = f"{COUNT.format('LIMIT 1500')}, {each_fits} SELECT 1 FROM {','.join(tables)} LIMIT 1"
    for text in sorting(40), together:
        code, reason = failure(sql(link, text))
        assert code == Code.RESOURCE_EXHAUSTED
        assert "more than 20MiB of temporary files" in reason
    assert collector.value("SELECT 1") == 1


def test_a_worker_gives_way_to_ingest(collector):
    assert collector.value("SELECT 1") == 1
    (worker,) = workers(collector)
    own, its = (os.getpriority(os.PRIO_PROCESS, pid) for pid in (collector.pid, worker))
    assert its == min(own + 10, 19)
    assert Path(f"/proc/{worker}/oom_score_adj").read_text() == "1000\n"


def test_a_client_that_does_not_read_keeps_no_worker_and_loses_nothing(fleet, connect):
    collector = fleet.collector("--query-workers", "1", "--query-stall", "1h")
    unread = sql(connect(collector), rows_of_10_kb(1000))
    received = sum(map(len, unread.read()))
    assert collector.value("SELECT 1") == 1
    while unread.code is None:
        received += sum(map(len, unread.read()))
    assert unread.code == Code.OK
    assert received > 10_000_000


def test_a_result_too_large_to_keep_is_cut_short_once_its_client_stalls(fleet, connect):
    collector = fleet.collector("--query-workers", "1", "--query-stall", "100ms")
    unread = sql(connect(collector), rows_of_10_kb(10000))
    unread.read()
    assert collector.value("SELECT 1") == 1
    code, reason = failure(unread)
    assert code == Code.DEADLINE_EXCEEDED
    assert "--query-stall" in reason


class Writing:
    """Publishes a batch of about 50 KB at each step, and notes how large the WAL gets."""

    def __init__(self, collector, link):
        self.link = link
        self.wal = Path(f"{collector.store}-wal")
        self.sequences = itertools.count(1)
        self.peak = 0

    def step(self):
        sequence = next(self.sequences)
        origin = pack((1, agent_id("a")), (2, Fixed64(7)), (3, "a"))
        gaps = [
            (9, pack((1, Fixed64(sequence * 1000 + n)), (3, "cpu"), (4, f"{sequence}-{n:0200}")))
            for n in range(200)
        ]
        assert outcomes(publish(self.link, pack((1, origin), (2, sequence), *gaps))) == [STORED]
        size = self.wal.stat().st_size
        self.peak = max(self.peak, size)
        return size

    def until(self, condition, steps=500):
        assert any(condition(self.step()) for _ in range(steps))


def test_a_query_is_ended_before_the_wal_outgrows_its_room(fleet, connect):
    collector = fleet.collector("--max-size", "16MiB")
    link = connect(collector)
    writing = Writing(collector, link)
    query = sql(connect(collector), READS_FOR_EVER)
    wait_for(lambda: status(link)["running"] == 1)
    writing.until(lambda _: status(link)["running"] == 0)
    code, reason = failure(query)
    assert code == Code.ABORTED
    assert "--max-size" in reason
    writing.until(lambda size: size < WAL_ROOM / 2)
    assert WAL_ROOM / 2 < writing.peak <= WAL_ROOM
    assert collector.value("SELECT count(*) FROM hosts") == 1


def test_another_programs_long_read_is_reported_and_stops_nothing(fleet, connect):
    collector = fleet.collector("--max-size", "16MiB")
    writing = Writing(collector, connect(collector))
    with closing(sqlite3.connect(f"file:{collector.store}?mode=ro", uri=True)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM tmk_hosts").fetchall()
        writing.until(lambda size: size > WAL_ROOM)
        collector.wait_for_log("the WAL cannot be emptied")
        assert collector.value("SELECT count(*) FROM hosts") == 1
    wait_for(lambda: writing.wal.stat().st_size < WAL_ROOM / 2, "the WAL to shrink")
