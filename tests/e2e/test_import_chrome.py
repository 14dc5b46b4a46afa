"""`telemark import` of Chrome JSON: public traces, and small ones with the same faults."""

import gzip
import json
import re
from decimal import Decimal

import pytest

from support import cli, query_store, shared_file
from traces import PUBLIC_FILES, PUBLIC_TRACES, event

FIRST_MADE_NUMBER = 2_000_000_000
PARENTS = "SELECT c.name, p.name AS parent FROM spans c LEFT JOIN spans p ON p.id = c.parent_id"
ARROWS = """SELECT t.name AS tail, h.name AS head FROM links l JOIN spans t ON t.id = l.tail
            JOIN spans h ON h.id = l.head WHERE l.kind = 'execution' ORDER BY 1, 2"""


class Imported:
    """A store that holds one trace, and what the import said."""

    def __init__(self, folder, trace, **options):
        if not isinstance(trace, bytes):
            trace = (trace if isinstance(trace, str) else json.dumps(trace)).encode()
        (folder / "trace.json").write_bytes(trace)
        self.store = folder / "store.db"
        self.said = cli("--store", self.store, "import", folder / "trace.json", **options).stderr

    def rows(self, sql):
        return [tuple(row.values()) for row in query_store(self.store, sql)]

    def skipped(self, what):
        return sum(map(int, re.findall(rf"skipped (\d+) {what}", self.said)))


def read_events(contents):
    text = (gzip.decompress(contents) if contents[:2] == b"\x1f\x8b" else contents).decode()
    text = re.sub(r",\s*$", "]", text)
    document = json.loads(text, parse_float=Decimal)
    return document["traceEvents"] if isinstance(document, dict) else document


def check_totals(trace, expected):
    whole = "FROM spans WHERE kind = 'sync' AND dur IS NOT NULL"
    quirks = expected["quirk_counts"]
    wanted = {
        f"count(*) {whole}": expected["complete_spans"],
        f"sum(dur) {whole}": expected["total_span_ns"],
        f"count(*) FROM (SELECT DISTINCT pid, tid {whole})": expected["threads"],
        f"max(length(CAST(name AS BLOB))) {whole}": expected["longest_name_bytes"],
        "count(dur) FROM spans WHERE kind = 'async'": expected["async_pairs"],
        "count(*) FROM events WHERE class = 'instant'": expected["instants"],
        "count(*) FROM events WHERE class = 'async_instant'": expected["async_instants"],
        "count(*) FROM events WHERE class = 'mark'": expected["marks"],
        "count(*) FROM samples": expected["counter_points"],
        "count(*) FROM (SELECT pid, tid FROM spans UNION SELECT pid, tid FROM events)": expected[
            "threads_any_event"
        ],
        "count(*) FROM spans WHERE kind = 'sync' AND dur IS NULL": quirks.get("unclosed_B", 0)
        + quirks.get("X_without_dur", 0),
        "count(*) FROM spans WHERE kind = 'async' AND dur IS NULL": quirks.get("unclosed_async", 0),
        "count(*) FROM spans WHERE ts < 0": quirks.get("negative_ts", 0),
        f"count(*) {whole} AND dur = 0": quirks.get("zero_duration_spans", 0),
        f"count(*) FROM spans WHERE pid >= {FIRST_MADE_NUMBER}": quirks.get("string_pid", 0),
        f"count(*) FROM spans WHERE tid >= {FIRST_MADE_NUMBER}": quirks.get("string_tid", 0),
    }
    [got] = trace.rows("SELECT " + ", ".join(f"(SELECT {sql})" for sql in wanted))
    assert dict(zip(wanted, got, strict=True)) == wanted

    longest = expected["longest_span"]
    tied = trace.rows(f"SELECT name, ts, dur {whole} AND dur >= {longest['dur_ns']}")
    assert (longest["name"], longest["ts_ns"], longest["dur_ns"]) in tied
    assert {(name, dur) for name, _, dur in tied} == {
        (name, longest["dur_ns"]) for name in longest["tied_names"]
    }


def check_flows(trace, expected):
    quirks = expected["quirk_counts"]
    [(links,)] = trace.rows("SELECT count(*) FROM links WHERE kind = 'execution'")
    unbound = trace.skipped("flow arrows")
    starts, ends = trace.skipped("flow starts"), trace.skipped("flow arrivals")
    assert links + unbound == expected["flow_edges"]
    assert starts == quirks.get("flow_start_never_continued", 0)
    assert ends == quirks.get("flow_end_without_start", 0)
    assert 2 * (links + unbound) + starts + ends == expected["flow_events"]
    assert len(trace.rows(ARROWS)) == links


def check_each_event(trace, events):
    """Against Python's own reading of the file, with exact decimals."""
    rows = trace.rows("SELECT ts, dur, category, name, args FROM spans")
    stored = {(*row[:4], repr(json.loads(row[4] or "{}", parse_float=Decimal))) for row in rows}
    for e in events:
        if e["ph"] == "X" and "dur" in e:
            times = e["ts"] * 1000, e["dur"] * 1000
            assert (*times, e.get("cat", ""), e["name"], repr(e.get("args", {}))) in stored
    assert sorted(trace.rows("SELECT ts, name, tile, value FROM samples")) == sorted(
        (e["ts"] * 1000, f"{e['name']}.{key}", str(e["pid"]), float(value))
        for e in events
        if e["ph"] == "C"
        for key, value in e["args"].items()
    )


def check_nesting(trace):
    rows = trace.rows("SELECT id, parent_id, pid, tid, ts, dur FROM spans WHERE kind = 'sync'")
    spans = {row[0]: row for row in rows}
    children = [row for row in rows if row[1] is not None]
    assert children
    for _, parent_id, pid, tid, ts, dur in children:
        _, _, *thread, parent_ts, parent_dur = spans[parent_id]
        assert thread == [pid, tid] and parent_ts <= ts
        assert parent_dur is None or ts + (dur or 0) <= parent_ts + parent_dur


@pytest.mark.parametrize("name", PUBLIC_TRACES)
def test_a_public_trace_gives_its_expected_answers(tmp_path, name):
    files = json.loads(shared_file("data/traces/expected.json").read_text())["files"]
    assert sorted(files) == PUBLIC_TRACES
    contents = shared_file(f"data/traces/{name}").read_bytes()
    trace = Imported(tmp_path, contents)
    check_totals(trace, files[name])
    check_flows(trace, files[name])
    check_each_event(trace, read_events(contents))
    check_nesting(trace)


def test_no_public_file_goes_untested():
    folders = [shared_file(f"data/{name}") for name in ("traces", "armnn")]
    present = [f"{folder.name}/{path.name}" for folder in folders for path in folder.iterdir()]
    assert {name for name in present if not name.endswith("expected.json")} == set(PUBLIC_FILES)


ONE = json.dumps(event("X", "a", 1, 2))


@pytest.mark.parametrize(
    "text",
    [
        f"[{ONE}",
        f"[{ONE},\r\n\r\n",
        f"[{ONE},\n]\n",
        f"[{ONE},{{}}]",
        f"\ufeff\r\n[{ONE}]",
        f'{{"other":{{"traceEvents":[1]}},"traceEvents":[{ONE}],"displayTimeUnit":"ns"}}',
    ],
)
def test_each_way_to_wrap_the_events_gives_the_same(tmp_path, text):
    trace = Imported(tmp_path, text)
    assert trace.rows("SELECT name, ts, dur FROM spans") == [("a", 1000, 2000)]
    assert "skipped" not in trace.said


REFUSED = {
    "cut in an event": (f'[{ONE},{{"ph":"X","ts":1', rf"byte {len(ONE) + 18}: .*cut off"),
    "cut object": (f'{{"traceEvents":[{ONE},', "cut off"),
    "broken syntax": (f'[{ONE},{{"ph" "X"}}]', rf"byte {len(ONE) + 11}: "),
    "no list": ('{"name": "left-pad"}', 'not a Chrome trace: it has no "traceEvents"'),
    "numbers": ("[1, 2]", "item 1 .* not a Chrome trace"),
    "other objects": ('[{"name": "Ada"}]', 'not a Chrome trace: .*"ph"'),
    "an event a line": (f"{ONE}\n{ONE}\n", r"byte \d+: .*trailing"),
    "UTF-16": (f"[{ONE}]".encode("utf-16"), "not UTF-8"),
    "nanoseconds": ([event("X", "a", 1682725897226747000, 1)], '"ts" of event 1 .*microseconds'),
    "a date": ([event("X", "a", "2024-01-02", 1)], '"ts" of event 1 is not a number'),
    "deep args": ('[{"args":' + "[" * 100_000, "nested more than 128"),
    "a huge event": ([event("X", "a", 1, 1, args={"a": "x" * (1 << 20)})], "more than 1 MiB"),
    "an endless string": ('{"other":"' + "x" * (17 << 20), "longer than 16 MiB"),
    "too much open": ([event("B", "x" * 1_000_000, 1)] * 51, "more spans open at once than fit"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, fault):
    contents, cause = REFUSED[fault]
    assert re.search(cause, Imported(tmp_path, contents, status=1).said)


def test_nothing_of_a_long_file_goes_in_if_its_end_is_cut(tmp_path):
    Imported(tmp_path, [event("i", "kept", 0)])
    text = json.dumps([event("i", "lost", ts) for ts in range(40_000)])
    assert Imported(tmp_path, text[:-5], status=1).rows("SELECT name FROM events") == [("kept",)]


def test_events_keep_their_order_and_place_across_the_pieces_of_a_large_file(tmp_path):
    padded = [event("i", f"e{n}", n, unknown="x" * 100_000) for n in range(400)]
    names = Imported(tmp_path, padded).rows("SELECT name FROM events ORDER BY id")
    assert names == [(f"e{n}",) for n in range(400)]

    whole = json.dumps([*padded, event("X", "a", "soon", 1)])
    said = Imported(tmp_path, whole[:-1] + ", broken]", status=1).said
    assert f'at byte {len(whole) - 1}: the "ts" of event 401' in said


def test_a_missing_temporary_folder_is_named(tmp_path):
    large = [event("X", "x" * 1_000_000, 1, 1)] * 18
    said = Imported(tmp_path, large, status=1, env={"TMPDIR": tmp_path / "absent"}).said
    assert "absent" in said and "TMPDIR" in said


def test_epoch_times_gain_no_phantom_nanoseconds(tmp_path):
    text = """[{"ph":"X","name":"a","ts":1682725897226747.001,"dur":68.0},
               {"ph":"X","name":"b","ts":"1.682725897226747003e15","dur":"1E-3"},
               {"ph":"X","name":"c","ts":-75000,"dur":0}]"""
    assert Imported(tmp_path, text).rows("SELECT ts, dur FROM spans ORDER BY name") == [
        (1682725897226747001, 68000),
        (1682725897226747003, 1),
        (-75000000, 0),
    ]


def test_invalid_utf8_is_replaced_with_a_warning(tmp_path):
    text = b'[{"ph":"X","ts":1,"dur":1,"name":"a\xffb","cat":"c\\u0000d","args":{"\xc0":"\xed"}}]'
    trace = Imported(tmp_path, text)
    assert trace.rows("SELECT name, category, args FROM spans") == [
        ("a\ufffdb", "c\ufffdd", '{"\ufffd":"\ufffd"}')
    ]
    assert "not UTF-8 text in 4 strings" in trace.said


def test_args_keep_their_numbers_and_those_of_an_end_win(tmp_path):
    text = r"""[{"ph":"E","ts":2,"args":{"same":[2, {"x":"},"}],"late":1.10}},
        {"ph":"B","ts":1,"name":"a","args":{"big":18446744073709551615,"same":1,"s":"C:\\a\","}},
        {"ph":"X","ts":3,"dur":1,"name":"b","args":"__stripped__"},
        {"ph":"X","ts":4,"dur":1,"name":"c","args":{}}]"""
    assert Imported(tmp_path, text).rows("SELECT args FROM spans ORDER BY name") == [
        (r'{"big":18446744073709551615,"s":"C:\\a\",","same":[2,{"x":"},"}],"late":1.10}',),
        ('{"value":"__stripped__"}',),
        (None,),
    ]


def test_spans_that_overlap_without_nesting_keep_their_times(tmp_path):
    times = {"inner": (45, 2), "second": (30, 40), "first": (10, 40), "all": (10, 90)}
    times |= {"after": (70, 5), "in_first": (20, 5)}
    events = [event("X", name, *time) for name, time in times.items()]
    trace = Imported(tmp_path, [*events, event("X", "elsewhere", 46, 1, tid=2)])
    rows = trace.rows("SELECT name, ts / 1000, dur / 1000 FROM spans WHERE tid = 1")
    assert {name: (ts, dur) for name, ts, dur in rows} == times
    assert dict(trace.rows(PARENTS)) == {
        "all": None,
        "first": "all",
        "in_first": "first",
        "second": "all",
        "inner": "second",
        "after": "all",
        "elsewhere": None,
    }


def test_the_files_order_settles_begins_and_ends_at_one_time(tmp_path):
    steps = "B a 0, B last 5, E - 5, E - 5, B between 5, E - 5, B b 5, B same 5, E - 9, E - 9"
    events = [event(ph, name, int(ts)) for ph, name, ts in map(str.split, steps.split(","))]
    events += [event("X", "x", 1, 3), event("B", "in_x", 2), event("E", "", 3)]
    assert dict(Imported(tmp_path, events).rows(PARENTS)) == {
        "a": None,
        "x": "a",
        "in_x": "x",
        "last": "a",
        "between": None,
        "b": None,
        "same": "b",
    }


def test_no_end_is_invented_and_what_is_skipped_is_counted(tmp_path):
    events = [event("E", "stray", 0), event("B", "open", 1), event("X", "no_dur", 2)]
    events += [event("X", "minus", 3, -1), event("b", "async", 4, id=1), event("e", "", 5, id=2)]
    events += [event("P", "sample", 6), event("P", "sample", 7), {"ph": "X", "name": "timeless"}]
    trace = Imported(tmp_path, events)
    assert trace.rows("SELECT name, dur FROM spans ORDER BY ts") == [
        (name, None) for name in ("open", "no_dur", "minus", "async")
    ]
    assert dict(trace.rows(PARENTS))["no_dur"] == "open"
    assert trace.skipped("ends of spans") == 2
    assert trace.skipped("events of the unknown phase 'P'") == 2
    assert trace.skipped('events without a "ts"') == 1


def test_async_spans_pair_as_a_stack_for_each_identity(tmp_path):
    events = [event(ph, "same", ts, id="0x0", tid=ts) for ts, ph in enumerate("bbee")]
    events += [event("S", "old", 10, id=7), event("F", "old", 12, id="7", pid=2)]
    for ts, (ph, pid) in enumerate([("b", 1), ("b", 2), ("e", 1), ("e", 2)], start=20):
        events.append(event(ph, "local", ts, id2={"local": "a"}, pid=pid))
    sql = "SELECT name, ts / 1000, dur / 1000, pid, tid FROM spans WHERE kind = 'async' ORDER BY ts"
    assert Imported(tmp_path, events[::-1]).rows(sql) == [
        ("same", 0, 3, 1, 0),
        ("same", 1, 1, 1, 1),
        ("old", 10, 2, 1, 1),
        ("local", 20, 2, 1, 1),
        ("local", 21, 2, 2, 1),
    ]


def test_instants_have_a_class_and_keep_their_category(tmp_path):
    events = [event("i", "a", 1, cat="gc", args={"n": 1}), event("I", "b", 2)]
    events += [event("n", "c", 3, cat="net", id=1), event("R", "d", 4)]
    assert Imported(tmp_path, events).rows("SELECT class, name, args FROM events ORDER BY ts") == [
        ("instant", "a", '{"category":"gc","n":1}'),
        ("instant", "b", None),
        ("async_instant", "c", '{"category":"net"}'),
        ("mark", "d", None),
    ]


def test_counter_values_are_neither_rounded_nor_lost(tmp_path):
    mixed = [1, "0.97", 2**62 + 1, 2.5]
    events = [event("C", "heap.young", ts, args={"mb": value}) for ts, value in enumerate(mixed)]
    events += [event("C", "heap", 0, pid=pid, args={"n": -pid, "note": "hi"}) for pid in (1, 2)]
    events += [event("C", "heap", 0, args={"n": 5}), event("C", "heap", 0, id="b", args={"n": 6})]
    events += [event("C", "x" * 300 + end, 0, args={"": 7}) for end in "ab"]
    trace = Imported(tmp_path, events)
    sql = "SELECT {} FROM samples WHERE name GLOB '{}' ORDER BY {}"
    assert trace.rows(sql.format("value", "heap.young.mb", "ts")) == [
        (1.0,),
        (0.97,),
        (2**62 + 1,),
        (2.5,),
    ]
    assert trace.rows(sql.format("tile, value, typeof(value)", "heap.n", "1, 2")) == [
        (tile, value, "integer") for tile, value in [("1", -1), ("1", 5), ("1:b", 6), ("2", -2)]
    ]
    assert len(trace.rows(sql.format("DISTINCT name", "xxx*", 1))) == 2
    assert trace.rows("SELECT count, last FROM series('heap.young.mb', '1s')") == [(4, 2.5)]
    assert trace.skipped("counter values that are not numbers") == 2


def test_flows_bind_to_spans_and_reused_ids_pair_in_time_order(tmp_path):
    events = [event("X", "outer", 0, 100), event("X", "send", 10, 10)]
    events += [event("X", "relay", 30, 10, tid=2), event("X", "next", 60, 10, tid=2)]
    events += [event("X", "last", 200, 10, tid=2)]
    points = [("s", 5, 1), ("s", 15, 1), ("t", 35, 2), ("f", 38, 2), ("f", 39, 2), ("s", 90, 1)]
    events += [event(ph, "job", ts, id=1, tid=tid) for ph, ts, tid in points]
    events += [event("f", "job", 210, id=1, tid=2, bp="e")]
    events += [event("s", "lost", 150, id=1), event("f", "lost", 200, id=1, tid=2)]
    trace = Imported(tmp_path, events[::-1])
    assert trace.rows(ARROWS) == [("outer", "last"), ("relay", "next"), ("send", "relay")]
    assert [trace.skipped(f"flow {what}") for what in ("starts", "arrivals", "arrows")] == [1, 1, 1]


def test_a_bind_id_can_feed_many_spans(tmp_path):
    events = [event("X", "a", 0, 1, bind_id="0x1", flow_out=True, flow_in=False)]
    events += [event("B", "b", 2, bind_id="0x1", flow_in=True, flow_out=True), event("E", "", 3)]
    events += [event("X", name, 4, 1, tid=name, bind_id="0x1", flow_in=True) for name in "cd"]
    assert Imported(tmp_path, events).rows(ARROWS) == [("a", "b"), ("b", "c"), ("b", "d")]


def test_threads_are_named_and_texts_get_numbers_of_their_own(tmp_path):
    events = [event("X", "a", 5, 1, pid=FIRST_MADE_NUMBER, tid="7")]
    events += [event("X", "b", 6, 1, pid="Spans", tid="stream 7")]
    events += [event("M", "thread_name", 0, args={"name": name}) for name in ("old", 'n"ew')]
    events += [event("M", "process_name", 0, tid=9, args={"name": "server"})]
    trace = Imported(tmp_path, events)
    made = FIRST_MADE_NUMBER + 1, FIRST_MADE_NUMBER + 2
    assert trace.rows("SELECT pid, tid FROM spans ORDER BY ts") == [(FIRST_MADE_NUMBER, 7), made]
    assert trace.rows("SELECT ts, pid, tid, name FROM threads ORDER BY pid, tid") == [
        (5000, 1, 0, "server"),
        (5000, 1, 1, 'n"ew'),
        (5000, made[0], 0, "Spans"),
        (5000, *made, "stream 7"),
    ]


def test_the_extra_keys_of_an_export_are_read(tmp_path):
    link = {"id": 1, "tmk_tail": "12", "tmk_head": "10"}
    events = [
        event("X", "child", 1, 1, tmk_id="10", tmk_parent="11", tmk_pid=40, tmk_tid=41),
        event("B", "server", 0, tmk_id="11", tmk_kind="process", tid=2),
        event("X", "orphan", 1, 0.5, tmk_id="12"),
        event("X", "sh", 3, 1, tmk_kind="sched", args={"cpu": 2, "preempted": True}, tmk_tid=8),
        event("i", "deploy", 4, cat="mark", tmk_class="mark"),
        event("s", "flow", 1, **link),
        event("f", "flow", 1, **link),
        event("M", "process_name", 0, args={"name": "web: db"}, tmk_name="db", tmk_pid=40),
        event("M", "thread_name", 0, args={"name": "CPU 2"}, tmk_name=""),
    ]
    trace = Imported(tmp_path, events)
    assert trace.rows("SELECT name, kind, pid, tid FROM spans ORDER BY name") == [
        ("child", "sync", 40, 41),
        ("orphan", "sync", 1, 1),
        ("server", "process", 1, 2),
    ]
    assert dict(trace.rows(PARENTS)) == {"child": "server", "orphan": None, "server": None}
    assert trace.rows(ARROWS) == [("orphan", "child")]
    assert trace.rows("SELECT ts, cpu, tid, comm, preempted FROM sched") == [(3000, 2, 8, "sh", 1)]
    assert trace.rows("SELECT class, args FROM events") == [("mark", None)]
    assert trace.rows("SELECT pid, tid, name FROM threads") == [(40, 0, "db")]
