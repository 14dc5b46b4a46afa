"""`sketch` and `timelines`: the timeline cut down to what can be drawn."""

import random
from collections import Counter

import pytest

from puppet import SANITIZED
from support import cli, query_store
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


def test_very_many_spans_go_by_name_and_are_still_counted_exactly(tmp_path):
    path, store = tmp_path / "many.json", tmp_path / "store.db"
    count = 520_000 if SANITIZED else 1_200_000
    lines = (
        f'{{"ph":"X","name":"n{i % 3}","ts":{i},"dur":0.5,"pid":1,"tid":1}}' for i in range(count)
    )
    path.write_text(f"[{','.join(lines)}]")
    cli("--store", store, "import", path, "--host", "a", timeout=300)
    since, until = 1_234, count - 777
    sketch = f"sketch({since * 1000}, {until * 1000}, NULL, 300)"
    rows = query_store(
        store,
        f"SELECT track, name, sum(count) AS n, count(*) AS strokes FROM {sketch} GROUP BY 1, 2",
    )
    expected = Counter(f"n{i % 3}" for i in range(since, until))
    assert {(row["track"], row["name"]): row["n"] for row in rows} == {
        ("name", k): n for k, n in expected.items()
    }
    assert all(row["strokes"] <= 300 for row in rows)
    assert query_store(store, "SELECT DISTINCT track FROM sketch(0, 1000000)") == [
        {"track": "thread"}
    ]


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
