"""What becomes of the contents of an Arm NN capture."""

import json
from collections import Counter

import pytest

from armnn import DATA, PID, Capture, steady
from support import cli, query_store, shared_file


def imported(tmp_path, contents):
    """Gives a function that queries the store for tuples, and the import's stderr."""
    (tmp_path / "c.bin").write_bytes(contents)
    store = tmp_path / "store.db"
    result = cli("--store", store, "import", tmp_path / "c.bin")
    return lambda sql: [tuple(row.values()) for row in query_store(store, sql)], result.stderr


def described(role):
    return f"""SELECT head, l.name AS text FROM links JOIN labels l ON l.id = tail
        JOIN labels a ON a.id = attribute WHERE kind = 'label' AND a.name = '{role}'"""


def check_graph(query, expected):
    counts, [network] = expected["counts"], expected["networks"]
    for table, key in [
        ("labels", "distinct_labels"),
        ("entities", "distinct_entities"),
        ("event_classes", "event_classes"),
        ("events", "events"),
        ("links", "relationships"),
    ]:
        assert len({row["id"] for row in query(f"SELECT id FROM {table}")}) == counts[key]
    kinds = Counter(row["kind"] for row in query("SELECT kind FROM links"))
    assert kinds == +Counter(expected["relationships_by_kind"])
    assert Counter(row["text"] for row in query(described("type"))) == expected["entities_by_type"]
    assert [row["text"] for row in query(described("processId"))] == [network["process_id"]]
    edges = query("""SELECT h.name AS head, t.name AS tail FROM links JOIN labels a
        ON a.id = attribute JOIN entities h ON h.id = head JOIN entities t ON t.id = tail
        WHERE a.name = 'connection'""")
    assert sorted([e["head"], e["tail"]] for e in edges) == sorted(network["connections"])
    assert query("SELECT ts, class FROM events WHERE name = 'network'") == [
        {"ts": network["start_ns"], "class": "start_of_life"}
    ]
    assert [r["tid"] for r in query("SELECT DISTINCT tid FROM events")] == expected["thread_ids"]
    # Each span is an entity, and links lead from it to the events at its two ends.
    assert query("""SELECT count(*) AS n FROM spans s JOIN entities USING (id)
        JOIN links ON head = s.id JOIN events e ON e.id = tail JOIN event_classes c
        ON c.id = attribute WHERE e.ts = s.ts + iif(c.name = 'end_of_life', s.dur, 0)""") == [
        {"n": counts["events"] - 1}
    ]


def check_spans(query, expected):
    spans = query("SELECT * FROM spans ORDER BY ts")
    found = [
        {
            "guid": json.loads(span["args"])["guid"],
            "network_guid": json.loads(span["args"])["network_guid"],
            "thread_id": span["tid"],
            "start_ns": span["ts"],
            "duration_ns": span["dur"],
            "executions": [
                {"layer": child["name"], "start_ns": child["ts"], "duration_ns": child["dur"]}
                for child in spans
                if child["parent_id"] == span["id"]
            ],
        }
        for span in spans
        if span["parent_id"] is None
    ]
    assert found == expected["inferences"]
    assert {span["pid"] for span in spans} == {expected["metadata"]["pid"]}
    assert query("SELECT pid, tid, name FROM threads") == [
        {"pid": expected["metadata"]["pid"], "tid": 0, "name": expected["metadata"]["process_name"]}
    ]
    backends = {json.loads(s["args"])["backend"] for s in spans if s["parent_id"] is not None}
    assert backends == set(expected["backends"])


def check_counters(query, expected):
    found = query("""SELECT name, description, unit, kind, count(*) AS samples, sum(value) AS sum
        FROM samples JOIN streams USING (name) GROUP BY name""")
    assert sorted(tuple(row.values()) for row in found) == sorted(
        (f"{c['category']}.{c['name']}", c["description"], c["units"], "delta")
        + (c["samples"], c["sum"])
        for c in expected["counters"]
    )


def test_a_real_capture_gives_its_answers_by_either_way_in(collector, tmp_path):
    path = shared_file("data/armnn/armnn-small.bin")
    expected = json.loads(path.with_suffix(".expected.json").read_text())
    store = tmp_path / "own.db"
    assert collector.cli("import", path).stderr == ""
    assert cli("--store", store, "import", path).stderr == ""
    for query in (collector.query, lambda sql: query_store(store, sql)):
        check_graph(query, expected)
        check_spans(query, expected)
        check_counters(query, expected)


@pytest.mark.parametrize(("order", "thread_id_bytes"), [("<", 4), (">", 4), ("<", 8), (">", 8)])
def test_executions_are_named_after_layers_whatever_the_order(tmp_path, order, thread_id_bytes):
    tid = 7 if thread_id_bytes == 4 else 0x7F12_3456_789A
    capture = Capture(order, thread_id_bytes)
    names = ["twin", "twin", "name", "inference"]
    network, layers = capture.network(names, 5)
    for start in (100, 200):
        inference = capture.run(network, start, start + 50, tid=tid)
        for i, layer in enumerate(layers):  # With new workloads for each inference.
            workload = capture.workload(layer, f"Backend{i}")
            capture.run(workload, start + 10 * i, start + 11 * i, inference, tid)
    capture.link(DATA, layers[1], layers[0], 0)
    capture.pending.reverse()  # So every reference is to something still undeclared.
    capture.packet(0x20000000, b"odd")
    capture.commit(stream=3, flags=1 << 24)
    query, warnings = imported(tmp_path, capture.finish())

    assert query("""SELECT p.ts, p.dur, p.name, s.name, s.ts, s.dur, s.pid, s.tid,
        s.args ->> 'backend', s.args ->> 'layer_guid' FROM spans s JOIN spans p
        ON p.id = s.parent_id ORDER BY s.ts""") == [
        (start, 50, "inference", name, start + 10 * i, i, PID, tid, f"Backend{i}", layers[i])
        for start in (100, 200)
        for i, name in enumerate(names)
    ]
    assert query("SELECT category, count(*) FROM spans GROUP BY 1") == [
        ("inference", 2),
        ("workload_execution", 8),
    ]
    assert query("SELECT count(*) FROM labels WHERE name IN ('name', 'inference')") == [(2,)]
    assert query("SELECT id FROM labels INTERSECT SELECT id FROM entities") == []
    assert query("""SELECT e.name, attribute FROM links JOIN entities e ON e.id = tail
        WHERE kind = 'data'""") == [("twin", None)]
    assert query("SELECT ts, pid, tid, name FROM threads") == [(5, PID, 0, "x")]
    assert "skipped 1 packets of an unknown kind" in warnings


def test_runs_that_lack_an_end_a_start_or_a_layer(tmp_path):
    capture = Capture()
    network, [layer] = capture.network(["caf\udce9 \x1b[31m"], 5)
    workload = capture.workload(layer)
    inference = capture.run(network, 100, None)
    capture.run(workload, None, 120, inference)
    capture.run(workload, 140, 130, inference)
    capture.run(capture.entity("workload"), 150, 160, inference)
    query, warnings = imported(tmp_path, capture.finish())
    assert query("SELECT ts, dur, hex(name) FROM spans ORDER BY ts") == [
        (100, None, b"inference".hex().upper()),
        (140, None, b"caf\xe9 \x1b[31m".hex().upper()),
        (150, 10, b"workload_execution".hex().upper()),
    ]
    assert "1 inferences or executions that have no start" in warnings
    assert "1 ends that come before their starts" in warnings


@pytest.mark.parametrize("order", "<>")
def test_counters_keep_their_class_cores_and_multiplier(tmp_path, order):
    capture = Capture(order)
    cores = capture.counter(1, "load", cores=2, absolute=True, multiplier=0.5)
    capture.directory("Npu", [capture.counter(0, "jobs"), cores])
    capture.sample(10, {0: 2**32 - 1, 2: 3, 1: 8, 9: 1})
    capture.sample(20, {2: 5})
    query, warnings = imported(tmp_path, capture.finish())
    assert query(
        "SELECT ts, name, kind, tile, value FROM samples JOIN streams USING (name) ORDER BY 1, 2, 4"
    ) == [
        (10, "Npu.jobs", "delta", "", 2**32 - 1),
        (10, "Npu.load", "gauge", "0", 4),
        (10, "Npu.load", "gauge", "1", 1.5),
        (20, "Npu.load", "gauge", "1", 2.5),
    ]
    assert "1 samples of counters that the capture does not describe" in warnings


def test_two_captures_with_the_same_guids_get_different_ids(tmp_path):
    imported(tmp_path, steady(1))
    query, _ = imported(tmp_path, steady(2))
    assert query("SELECT count(DISTINCT id), count(DISTINCT args ->> 'guid') FROM spans") == [
        (6, 4)
    ]


def messages(capture, body):
    return capture.pack("II", 0x04010000, len(body)) + body


@pytest.mark.parametrize(
    ("damage", "offset", "cause"),
    [
        (lambda c: messages(c, bytes(20))[:5], 5, "cut off"),
        (lambda c: messages(c, bytes(20))[:-1], 27, "cut off"),
        (lambda c: messages(c, c.pack("I", 9)), 8, "no timeline message has the id 9"),
        (lambda c: messages(c, c.pack("II", 1, 0)), 12, "runs past the end of its packet"),
        (lambda c: messages(c, c.pack("IQI", 0, 1, 4) + b"abcd"), 20, "a string has no end"),
        (lambda c: messages(c, c.pack("II4Q", 3, 4, 0, 0, 0, 0)), 12, "has the kind 4"),
        (lambda c: messages(c, c.pack("IQIQ", 4, 2**63, 1, 999)), 12, "too late"),
        (lambda c: messages(c, c.pack("IQ", 0, 2**63) + c.string("x")), 8, "two different"),
        (lambda c: c.pack("II", 0x00020000, 2**31), 0, "the limit is"),
        (lambda c: Capture(pid=1).finish(), 0, "another process's capture"),
    ],
)
def test_a_damaged_capture_is_refused_with_the_offset(tmp_path, damage, offset, cause):
    good = steady(1)
    (tmp_path / "c.bin").write_bytes(good + damage(Capture()))
    result = cli("--store", tmp_path / "s.db", "import", tmp_path / "c.bin", status=1)
    assert cause in result.stderr
    assert f"at byte {len(good) + offset}" in result.stderr
