"""`telemark why` over a million spans from 100 hosts, against plain SQLite rows."""

import csv
import json
import sqlite3
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from harness import Bench, BenchError, run

LOAD = ("--hosts=100", "--seconds=100", "--requests=20")
SPANS = 1_000_000
PLANTED = {"cause": "preempted", "host": "host-0050", "span": "render", "subject": "gzip"}
REPEATS = 5

# The first step of the answer alone: no flows, schedule or counters.
BY_CHILD = """
    WITH children AS MATERIALIZED (
      SELECT child.host, child.name, child.dur, request.dur > 2 * (
        SELECT dur FROM spans WHERE name = 'request' ORDER BY dur LIMIT 1
        OFFSET (SELECT count(*) / 2 FROM spans WHERE name = 'request')) AS slow
      FROM spans AS request JOIN spans AS child ON child.parent_id = request.id
      WHERE request.name = 'request')
    SELECT host, name FROM children GROUP BY host, name
    ORDER BY sum(slow) * (avg(dur) FILTER (WHERE slow) - avg(dur) FILTER (WHERE NOT slow)) DESC
    LIMIT 1"""


def median_time(ask: Callable[[], Any]) -> tuple[float, Any]:
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        answer = ask()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), answer


def time_plain_rows(path: Path, spans: list[list[str]]) -> float:
    with closing(sqlite3.connect(path)) as db:
        db.execute(
            "CREATE TABLE spans (id INTEGER PRIMARY KEY, parent_id INT, host, name, dur INT)"
        )
        db.executemany("INSERT INTO spans VALUES (?, nullif(?, ''), ?, ?, ?)", spans)
        db.execute("CREATE INDEX by_name ON spans (name, dur)")
        db.execute("CREATE INDEX by_parent ON spans (parent_id, host, name, dur)")
        db.commit()
        seconds, place = median_time(lambda: db.execute(BY_CHILD).fetchone())
    if place != (PLANTED["host"], PLANTED["span"]):
        raise BenchError(f"the plain rows blame {place}")
    return seconds


def measure(bench: Bench) -> None:
    store = bench.folder / "store.db"
    with bench.collector(store) as collector:
        bench.load(collector, *LOAD)
    telemark = [bench.build / "bin/telemark", "--store", store]
    listed = run(
        *telemark, "--format=csv", "query", "SELECT id, parent_id, host, name, dur FROM spans"
    )
    spans = list(csv.reader(listed.decode().splitlines()[1:]))
    if len(spans) != SPANS:
        raise BenchError(f"the store has {len(spans):,} spans, not {SPANS:,}")
    first_ts = int(run(*telemark, "--format=csv", "query", "SELECT min(ts) FROM spans").split()[1])

    why = [*telemark, "--format=json", "why", "request", f"--since={first_ts}"]
    seconds, printed = median_time(lambda: run(*why))
    answer = json.loads(printed)
    print(f"  {answer['verdict']}")
    found = any(row.items() >= PLANTED.items() for row in answer["rows"][:1])
    bench.target("the planted fault", "first" if found else "not first", "ranked first", found)
    bench.target("time to answer", f"{seconds:.2f} s", "under 1 s", seconds < 1)
    plain_seconds = time_plain_rows(bench.folder / "plain.db", spans)
    bench.figure("against plain rows, by child alone", f"{seconds / plain_seconds:.2f} x")
