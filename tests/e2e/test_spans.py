"""`telemark spans`, against answers worked out a microsecond at a time."""

import json
import statistics
from collections import defaultdict

import pytest

from support import cli, query_store
from traces import event, store_of, tangle


def spans(store, *args):
    return json.loads(cli("--store", store, "--format", "json", "spans", *args).stdout)


def self_time(span, children):
    end = span["ts"] + span["dur"]
    moments = set(range(span["ts"], end, 1000))
    for child in children:
        on_thread = all(child[key] == span[key] for key in ("host", "pid", "tid"))
        if on_thread and child["kind"] == "sync" and child["ts"] >= span["ts"]:
            child_end = end if child["dur"] is None else child["ts"] + child["dur"]
            moments -= set(range(child["ts"], child_end, 1000))
    return 1000 * len(moments)


def brute_force(store, where):
    children, groups, answers = defaultdict(list), defaultdict(list), {}
    for span in query_store(store, f"SELECT *, {where} AS wanted FROM spans"):
        children[span["parent_id"]].append(span)
        if span["wanted"]:
            groups[span["category"], span["name"]].append(span)
    for (category, name), group in groups.items():
        ended = [span for span in group if span["dur"] is not None]
        times = [span["dur"] for span in ended]
        cuts = statistics.quantiles(times, n=100, method="inclusive") if times[1:] else times * 99
        answers[category, name] = {
            "category": category,
            "name": name,
            "count": len(ended),
            "open": len(group) - len(ended),
            "total_ns": sum(times),
            "self_ns": sum(self_time(span, children[span["id"]]) for span in ended),
            **{f"p{p}_ns": round(cuts[p - 1]) if times else None for p in (50, 90, 99)},
            "max_ns": max(times, default=None),
        }
    return answers


def check(store, where, *args):
    found = spans(store, *args)
    assert {(row["category"], row["name"]): row for row in found} == brute_force(store, where)
    totals = [row["total_ns"] for row in found]
    assert totals == sorted(totals, reverse=True)
    assert any(0 < row["self_ns"] < row["total_ns"] for row in found)


def test_tangled_spans_give_the_brute_force_answer(tmp_path):
    store = store_of(tmp_path, a=tangle(1), b=tangle(2), c=tangle(3, 1000))
    check(store, "1")
    check(store, "host != 'c' AND name GLOB '*r*'", "*r*", "--host", "[ab]")
    check(store, "ts >= 20000 AND ts < 150000", "--since", "@0.00002", "--until", "@0.00015")
    assert spans(store, "--limit", "2") == spans(store)[:2]


def test_children_count_though_they_are_stored_apart_or_start_after_the_range(tmp_path):
    count = 70_000
    events = [event("X", "leaf", 3 * i + 1, 2) for i in range(count)]
    store = store_of(tmp_path, a=[event("X", "root", 0, 3 * count), *events])
    assert query_store(store, "SELECT chunks FROM store")[0]["chunks"] > 1
    for args in (["root"], ["--until", "@0.000001"]):
        assert [(row["name"], row["self_ns"]) for row in spans(store, *args)] == [
            ("root", 1000 * count)
        ]


def test_a_public_trace_gives_the_brute_force_answer(tmp_path):
    check(store_of(tmp_path, a="traces/node.json"), "1")


def test_the_table_is_for_people_and_comes_from_a_collector_too(fleet, tmp_path):
    events = [event("X", "commit", 0, 5000, cat="db"), event("X", "\x1b[2J", 1000, 2000, cat="io")]
    lines = fleet.collector(store=store_of(tmp_path, a=events)).cli("spans").stdout.splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        "category name count open total self p50 p90 p99 max",
        "db commit 1 0 5.00 ms 3.00 ms" + " 5.00 ms" * 4,
        r"io \x1b[2J 1 0" + " 2.00 ms" * 6,
    ]


@pytest.mark.parametrize(
    ("args", "status", "said"),
    [
        (["spans", "absent"], 0, "No span's name matches 'absent'"),
        (["spans", "--since", "1m"], 0, "No span starts in that time"),
        (["spans", "--host", "wob"], 1, "web"),
        (["query", "SELECT * FROM span_stats('5m')"], 1, "'5m' is not a time"),
    ],
)
def test_an_empty_or_wrong_question_is_explained(tmp_path, args, status, said):
    store = store_of(tmp_path, web=[event("X", "a", 1, 1)])
    assert said in cli("--store", store, *args, status=status).stderr
