"""OpenTelemetry's traces, posted and imported. tests/ecosystem has its own SDK send them."""

import gzip
import json
import random

import pytest

from secured import Access
from support import shared_file
from test_clocks import HOUR, Clock
from test_http import JSON, curl
from wire import Fixed64, Message, pack

PROTOBUF = ("-H", "Content-Type: application/x-protobuf")
T0 = 1_700_000_000_000_000_000
TRACE = "ab" * 16


@pytest.fixture
def collector(fleet):
    return fleet.collector(http="127.0.0.1:0")


def attributes(values):
    return [{"key": key, "value": value} for key, value in values.items()]


def span(number, name="work", start=0, end=10, parent=None, trace=TRACE, **more):
    ids = {"traceId": trace, "spanId": f"{number:016x}"}
    ids |= {"parentSpanId": f"{parent:016x}"} if parent else {}
    times = {"startTimeUnixNano": str(T0 + start), "endTimeUnixNano": T0 + end}
    return ids | {"name": name} | times | more


def group(host, *spans, service="shop"):
    named = {"service.name": {"stringValue": service}, "process.pid": {"intValue": "42"}}
    named |= {"host.name": {"stringValue": host}} if host else {}
    return {"resource": {"attributes": attributes(named)}, "scopeSpans": [{"spans": spans}]}


def request(*groups):
    return json.dumps({"resourceSpans": groups})


def post(collector, *groups, flags=()):
    return curl(collector, "/v1/traces", *JSON, *flags, body=request(*groups))


def spans(collector):
    rows = collector.query("SELECT * FROM spans ORDER BY ts, name")
    return [row | {"args": json.loads(row["args"])} for row in rows]


@pytest.mark.parametrize("way", ["post", "import"])
def test_the_protocols_own_examples_give_their_expected_answers(collector, way):
    folder = shared_file("data/otlp")
    expected = json.loads((folder / "expected.json").read_text())["trace.json"]
    if way == "post":
        logs = curl(
            collector, "/v1/traces", *JSON, body=(folder / "not-a-trace-logs.json").read_text()
        )
        assert logs.status == 400 and "logs, not traces" in logs.json["message"]
        answer = curl(collector, "/v1/traces", *JSON, body=(folder / "trace.json").read_text())
        assert (answer.status, answer.json) == (200, {})
    else:
        logs = collector.cli("import", folder / "not-a-trace-logs.json", status=1)
        assert "logs, not traces" in logs.stderr
        collector.cli("import", folder / "trace.json")
    [row] = spans(collector)
    assert (row["category"], row["name"]) == (expected["service"], expected["name"])
    assert (row["ts"], row["dur"]) == (expected["start_ns"], expected["dur_ns"])
    for key in ("trace_id", "span_id", "parent_span_id"):
        assert row["args"][key] == expected[key]
    assert (expected["kind"], row["args"]["span_kind"]) == (2, "server")
    assert row["args"]["scope"]["attributes"] == {"my.scope.attribute": "some scope attribute"}


def test_attributes_events_links_and_parents_on_other_hosts_are_kept(collector):
    values = {
        "text": {"stringValue": 'é"\x00\x1b'},
        "big": {"intValue": str(-(2**63))},
        "real": {"doubleValue": 0.1},
        "yes": {"boolValue": True},
        "bytes": {"bytesValue": "AP8="},
        "list": {"arrayValue": {"values": [{"intValue": 1}, {}]}},
        "map": {"kvlistValue": {"values": attributes({"k": {"stringValue": ""}})}},
        "status": {"stringValue": "ours"},
    }
    event = {
        "timeUnixNano": T0 + 3,
        "name": "retry",
        "attributes": attributes({"n": {"intValue": 2}}),
    }
    child = span(2, "child", 2, 5, parent=1, attributes=attributes(values), events=[event])
    child |= {"links": [{"traceId": "cd" * 16, "spanId": f"{1:016x}"}], "futureField": [{}]}
    child |= {"status": {"code": 2, "message": "no"}, "droppedEventsCount": 4}
    assert post(collector, group("db", child)).status == 200
    earlier = span(1, "earlier", -9, -1, trace="cd" * 16)
    assert post(collector, group("web", span(1, "parent")), group(None, earlier)).status == 200

    earlier, parent, child = spans(collector)
    assert [row["host"] for row in (earlier, parent, child)] == ["unknown", "web", "db"]
    assert (child["parent_id"], child["pid"], child["kind"]) == (parent["id"], 42, "async")
    assert parent["parent_id"] is None and earlier["id"] != parent["id"]
    assert child["args"].pop("resource")["host.name"] == "db"
    assert child["args"] == {
        "text": 'é"\x00\x1b',
        "big": -(2**63),
        "real": 0.1,
        "yes": True,
        "bytes": "AP8=",
        "list": [1, None],
        "map": {"k": ""},
        "attribute.status": "ours",
        "trace_id": TRACE,
        "span_id": f"{2:016x}",
        "parent_span_id": f"{1:016x}",
        "status": "error",
        "status_message": "no",
        "links": [{"trace_id": "cd" * 16, "span_id": f"{1:016x}"}],
        "dropped": {"events": 4},
    }
    [stored] = collector.query("SELECT id, ts, class, name, args ->> 'n' AS n FROM events")
    assert list(stored.values())[1:] == [T0 + 3, "shop", "retry", 2]
    links = collector.query("SELECT head, tail FROM links WHERE kind = 'execution'")
    assert links == [{"head": child["id"], "tail": tail} for tail in (stored["id"], earlier["id"])]


def test_protobuf_gzipped_and_chunked_counts_once_however_often_it_is_sent(collector):
    def packed(number):
        times = (7, Fixed64(T0)), (8, Fixed64(T0 + 5))
        return pack((1, b"t" * 16), (2, number.to_bytes(8, "big")), (5, b"caf\xe9"), *times)

    body = pack((1, pack((2, pack(*((2, packed(n)) for n in range(30_000)))))))
    flags = [*PROTOBUF, "-H", "Content-Encoding: gzip", "-H", "Transfer-Encoding: chunked"]
    for _ in range(2):
        answer = curl(collector, "/v1/traces", *flags, body=gzip.compress(body))
        assert (answer.status, answer.headers["content-type"]) == (200, "application/x-protobuf")
        [partial] = Message(answer.body).messages(1)
        assert partial.number(1) == 1 and "span id" in partial.text(2)
    found = collector.query("SELECT name, count(*) AS n FROM spans GROUP BY name")
    assert found == [{"name": "caf\ufffd", "n": 29_999}]


def test_what_cannot_be_taken_gets_a_status_that_is_not_retried(collector):
    deep = {"stringValue": ""}
    for _ in range(20):
        deep = {"arrayValue": {"values": [deep]}}
    large = group("a", *(span(n) for n in range(1, 400)))
    large["resource"]["attributes"] += attributes({"pad": {"stringValue": "x" * 900_000}})
    for flags, body, status, complaint in [
        (JSON, request(group("a", span(1, trace="q83vEjRWeJA="))), 400, "spans[0].traceId"),
        (JSON, request(group("a", span(1, attributes=attributes({"a": deep})))), 400, "deep"),
        (JSON, "{", 400, "byte"),
        (JSON, request(large), 413, "split it"),
        ((*JSON, "-H", "Content-Encoding: gzip"), gzip.compress(b" " * 2**25), 413, "split it"),
        ((*JSON, "-H", "Content-Encoding: zstd"), "{}", 415, "use gzip"),
        ((), "{}", 415, "Content-Type"),
    ]:
        answer = curl(collector, "/v1/traces", *flags, body=body)
        assert answer.status == status and complaint in answer.json["message"]
    junk = curl(collector, "/v1/traces", *PROTOBUF, body=b"\xff")
    assert (junk.status, Message(junk.body).number(1)) == (400, 3)
    for header, status, complaint in [
        (f"Content-Length: {2**25}", 413, "split it"),
        ("Host: other.test", 403, "--http-names"),
    ]:
        early = curl(collector, "/v1/traces", *PROTOBUF, "-H", header, body=b"")
        assert (early.status, early.headers["content-type"]) == (status, "application/x-protobuf")
        assert complaint in Message(early.body).text(2)
    assert curl(collector, "/v1/traces", *PROTOBUF, body=b"").status == 200
    assert collector.value("SELECT count(*) FROM spans") == 0


def test_each_fault_of_the_spans_that_are_left_out_is_named(collector, tmp_path):
    faulty = group("a", span(0), span(1, start=-T0), span(0), span(2))
    partial = post(collector, faulty).json["partialSuccess"]
    assert partial["rejectedSpans"] == "3"
    assert [partial["errorMessage"].count(fault) for fault in ("span id", "valid time")] == [1, 1]
    (tmp_path / "b.json").write_text(request(faulty))
    warnings = collector.cli("import", tmp_path / "b.json").stderr
    assert "skipped 2 spans without a trace id" in warnings
    assert "skipped 1 spans without a valid time" in warnings
    assert [row["host"] for row in spans(collector)] in (["a", "b"], ["b", "a"])


def test_spans_are_corrected_as_their_hosts_agent_is(fleet, collector):
    flags = ["--sources", "load", "--interval", "100ms", "--publish-interval", "100ms"]
    fleet.agent(collector, "fast", *flags, env=Clock(fleet, wall=HOUR).env)
    collector.wait_for_rows("SELECT 1 FROM clocks WHERE applied < -ns('59m')")
    assert post(collector, group("fast", span(1)), group("alone", span(2))).status == 200
    times = {row["host"]: row["ts"] for row in spans(collector)}
    assert times == {"fast": pytest.approx(T0 - HOUR, abs=HOUR / 60), "alone": T0}


def test_text_that_is_not_utf8_costs_no_span(collector, tmp_path):
    body = request(group("a", span(1, "caf?"), span(2, "\udc00"))).encode().replace(b"?", b"\xe9")
    assert curl(collector, "/v1/traces", *JSON, body=body).json == {}
    (tmp_path / "b.json").write_bytes(body)
    assert "not UTF-8 text in 2 strings" in collector.cli("import", tmp_path / "b.json").stderr
    assert [row["name"][:4] for row in spans(collector)] == ["caf\ufffd"] * 2 + ["\ufffd" * 3] * 2


def test_a_token_that_is_bound_to_a_host_speaks_for_no_other(fleet):
    access = Access(fleet)
    access.add("web", "--role", "publish", "--bind-host", "web")
    collector = access.collector(http="127.0.0.1:0")
    assert post(collector, group("web", span(1))).status == 401
    for name, host, status in [("reader", "web", 403), ("web", "db", 403), ("web", "web", 200)]:
        flags = ["-H", f"Authorization: Bearer {access.token(name)}"]
        assert post(collector, group(host, span(1)), flags=flags).status == status
    assert collector.query("SELECT host FROM spans") == [{"host": "web"}]


def test_why_blames_the_slow_service_on_its_host(collector):
    chance = random.Random(1)
    front, back = [], []
    for n in range(1, 301):
        trace, start = f"{n:032x}", n * 10**8
        wait = chance.randrange(10**6, 12 * 10**5) + (3 * 10**7 if n % 20 == 0 else 0)
        front.append(span(1, "checkout", start, start + wait + 10**6, trace=trace))
        back.append(span(2, "charge", start + 5000, start + 5000 + wait, parent=1, trace=trace))
    assert post(collector, group("web", *front), group("pay", *back)).status == 200
    verdict = collector.cli("why", "checkout").stdout.split("\n\n")[0]
    assert "charge" in verdict and "pay" in verdict


def test_a_file_of_lines_imports_whole_or_not_at_all(collector, tmp_path):
    lines = [request(group(f"h{n}", span(n, 'a}"\\'), span(0))) for n in (1, 2, 3)]
    path = tmp_path / "traces.jsonl"
    path.write_text("\n".join(lines)[:-5])
    assert "starts at byte" in collector.cli("import", path, status=1).stderr
    assert spans(collector) == []

    path.write_text("\n\n".join(lines) + "\n", encoding="utf-8-sig", newline="\r\n")
    warnings = collector.cli("import", path, "--host", "all").stderr
    assert "several hosts" in warnings and "skipped 3 spans without" in warnings
    assert [(row["host"], row["name"]) for row in spans(collector)] == [("all", 'a}"\\')] * 3
