"""`sketch` and `timelines`: the timeline cut down to what can be drawn."""

import random
from collections import Counter

import pytest

from support import BUILD, cli, query_store, run
from traces import event, store_of, tangle


def overlapping(table, since, until):
    return f"{table} WHERE ts < {until} AND (ts >= {since} OR ts + ifnull(dur, 0) > {since})"


@pytest.mark.parametrize("seed", range(3))
def test_any_range_has_each_span_once_and_the_wide_ones_exactly(tmp_path, seed):
    store = store_of(tmp_path, a=tangle(seed))
    chance = random.Random(seed)
    for _ in range(8):
        since = chance.randrange(-5000, 300_000)
        until, columns = (
            since + chance.choice([1, 900, 50_000, 400_000]),
            chance.choice([1, 7, 500]),
        )
        rows = query_store(store, f"SELECT * FROM sketch({since}, {until}, 'a', {columns})")
        counts = Counter()
        for row in rows:
            counts[row["track"] if row["track"] in ("flow", "events", "cpu") else "spans"] += (
                row["count"] or 0
            )
        spans = {
            r["id"]: r
            for r in query_store(store, f"SELECT * FROM {overlapping('spans', since, until)}")
        }
        [others] = query_store(
            store,
            f"""SELECT (SELECT count(*) FROM events WHERE ts >= {since} AND ts < {until}) AS events,
                (SELECT count(*) FROM {overlapping("sched", since, until)}) AS cpu""",
        )
        assert (counts["spans"], counts["events"], counts["cpu"]) == (len(spans), *others.values())
        singles = [r for r in rows if r["id"] in spans and r["track"] != "flow"]
        for row in singles:
            span = spans[row["id"]]
            assert (row["ts"], row["dur"], row["name"]) == (
                span["ts"],
                span["dur"] or 0,
                span["name"],
            )
        width = (until - since - 1) // columns + 1
        wide = [r for r in singles if r["dur"] >= width]
        for a in wide:
            lane = [
                b for b in wide if all(a[key] == b[key] for key in ("track", "pid", "tid", "depth"))
            ]
            assert [
                b for b in lane if a["ts"] < b["ts"] + b["dur"] and b["ts"] < a["ts"] + a["dur"]
            ] == [a]
        if columns == 500:
            expected = {
                i for i, s in spans.items() if (s["dur"] or 0) >= width and s["kind"] == "sync"
            }
            assert expected <= {row["id"] for row in singles}


def test_nesting_gives_the_depth_and_flows_join_what_is_drawn(tmp_path):
    trace = [event("X", "outer", 0, 1000), event("X", "inner", 100, 500)]
    trace += [event("X", "tiny", 200 + i, 0.5) for i in range(5)]
    trace += [event("X", "far", 700, 200, tid=2), event("s", "f", 150, id=1)]
    trace += [event("f", "f", 750, id=1, tid=2, bp="e")]
    store = store_of(tmp_path, a=trace)
    rows = query_store(store, "SELECT * FROM sketch(0, 1000000, NULL, 10)")
    *strokes, flow = rows
    assert [(r["name"], r["tid"], r["depth"], r["count"], r["total_ns"]) for r in strokes] == [
        ("outer", 1, 0, 1, 1_000_000),
        ("inner", 1, 1, 1, 500_000),
        ("tiny", 1, 2, 5, 2500),
        ("far", 2, 0, 1, 200_000),
    ]
    assert (flow["track"], flow["from_id"], flow["id"]) == (
        "flow",
        strokes[1]["id"],
        strokes[3]["id"],
    )
    assert query_store(store, "SELECT * FROM timelines") == [
        {"host": "a", "first_ts": 0, "last_ts": 1_000_000, "spans": 8}
    ]


def test_a_crowd_of_threads_shares_one_track(tmp_path):
    store = store_of(tmp_path, a=[event("X", "job", 0, 10, tid=tid) for tid in range(1, 1001)])
    rows = query_store(store, "SELECT track, sum(count) AS n FROM sketch(0, 10000) GROUP BY 1")
    assert rows == [{"track": "others", "n": 936}, {"track": "thread", "n": 64}]


def test_very_many_spans_go_by_name_and_are_still_counted_exactly(collector, tmp_path):
    corpus = tmp_path / "corpus.csv"
    corpus.write_text("ts_ms,node_load1\n1000,1\n2000,2\n")
    load = [f"--collector={collector.url}", f"--corpus={corpus}", "--hosts=2", "--requests=20"]
    run(BUILD / "tests/bench/bench-load", *load, "--seconds=5000", timeout=300)
    collector.stop()
    [all_of] = query_store(
        collector.store, "SELECT min(first_ts) AS a, max(last_ts) AS b FROM timelines"
    )
    since, until = all_of["a"] + 10**10, all_of["b"] - 10**10
    sketch = f"sketch({since}, {until}, NULL, 300)"
    rows = query_store(
        collector.store,
        f"""SELECT track, host, name, sum(count) AS n, count(*) <= 300 AS few FROM {sketch}
            WHERE track != 'schedule' GROUP BY 1, 2, 3""",
    )
    assert rows == query_store(
        collector.store,
        f"""SELECT 'name' AS track, host, name, count(*) AS n, 1 AS few
            FROM {overlapping("spans", since, until)} GROUP BY 2, 3""",
    )
    assert sum(row["n"] for row in rows) > 990_000
    near = query_store(
        collector.store, f"SELECT DISTINCT track FROM sketch({since}, {since + 10**8})"
    )
    assert {row["track"] for row in near} == {"thread", "cpu", "flow"}


def test_the_widest_ranges_are_refused_or_empty(tmp_path):
    store = store_of(tmp_path, a=[event("X", "job", 0, 10)])
    for arguments, complaint in [
        ("0, NULL", "give the argument 'until'"),
        ("-9e18, 9e18", "292 years"),
        ("0, 1, NULL, 0", "1 to 4096"),
    ]:
        assert (
            complaint
            in cli("--store", store, "query", f"SELECT * FROM sketch({arguments})", status=1).stderr
        )
    assert query_store(store, "SELECT * FROM sketch(5, 5)") == []
    assert len(query_store(store, "SELECT * FROM sketch(-4e18, 4e18, NULL, 1)")) == 1
