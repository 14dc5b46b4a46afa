"""The forwarders' cursor, order and failures, against a receiver of our own. tests/ecosystem has
the real ones."""

import base64
import gzip
import json
import sqlite3
import struct
import time
from contextlib import closing
from urllib.parse import parse_qs, urlsplit

import pytest

from receiver import Receiver, read_write_request
from support import run, wait_for
from traces import event
from wire import Fixed64

QUICK = ["--sources", "memory", "--interval", "100ms", "--publish-interval", "100ms"]
FREE = (("__name__", "telemark_memory_free_bytes"), ("host", "web-1"))
T0_US = 1_700_000_000_000_000


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


def start(fleet, receiver, *args, **options):
    url = f"{receiver.url}/write"
    return fleet.collector("--remote-write", url, "--forward-interval", "100ms", *args, **options)


def status(collector, condition="1"):
    return collector.wait_for_rows(f"SELECT * FROM forwarders WHERE {condition}")[0]


def drain(collector):
    return status(collector, f"arrival >= {collector.value('SELECT arrival FROM store')}")


def add(collector, host, points, name="queue"):
    """Imports a gauge with these (microseconds after T0_US, value)."""
    path = collector.store.with_suffix(".json")
    path.write_text(json.dumps([event("C", name, T0_US + us, args={"n": n}) for us, n in points]))
    collector.cli("import", path, "--host", host)


def received(receiver, host, name="queue"):
    labels = {"__name__": f"telemark_{name}_n", "host": host}
    return [
        (ms - T0_US // 1000, value)
        for series, samples in receiver.samples().items()
        for ms, value in samples
        if labels.items() <= dict(series).items()
    ]


def stored_free(collector):
    rows = collector.query("SELECT ts, value FROM samples WHERE name = 'memory.free' ORDER BY ts")
    return [(row["ts"] // 10**6, row["value"]) for row in rows]


def test_late_samples_and_those_in_one_millisecond_are_skipped_by_series(fleet, receiver):
    collector = start(fleet, receiver)
    add(collector, "a", [(1000, 1), (5000, 2), (5999, 3)])
    assert drain(collector)["skipped"] == 1
    collector.kill()

    collector = start(fleet, receiver)
    add(collector, "a", [(2000, 4), (5500, 5), (6000, 6)])
    add(collector, "a", [(2000, 7)], name="other")
    add(collector, "b", [(2000, 8)])
    counts = drain(collector)
    assert received(receiver, "a") == [(1, 1), (5, 2), (6, 6)]
    assert received(receiver, "a", "other") == [(2, 7)]
    assert received(receiver, "b") == [(2, 8)]
    assert (counts["sent"], counts["skipped"], counts["refused"]) == (5, 3, 0)
    headers = receiver.requests[0].headers
    assert headers["Content-Encoding"] == "snappy"
    assert headers["Content-Type"] == "application/x-protobuf"
    assert headers["X-Prometheus-Remote-Write-Version"] == "0.1.0"
    assert headers["User-Agent"].startswith("telemark/")


def spooled_batches(fleet):
    """A real agent's run id, layouts and batches."""
    agent = fleet.agent(f"ipc://{fleet.folder}/nowhere", "web-1", *QUICK)
    agent.wait_for_log("publishing host")
    time.sleep(1)
    agent.stop()
    with closing(sqlite3.connect(agent.state / "spool.db")) as spool:
        rows = spool.execute("SELECT run_id, batch FROM batches ORDER BY sequence").fetchall()
        layouts = [layout for (layout,) in spool.execute("SELECT layout FROM layouts")]
    return Fixed64(rows[0][0] % 2**64), layouts, [batch for _, batch in rows]


@pytest.mark.parametrize("hold", ["10m", "1s"])
def test_a_host_is_held_for_its_backlog_but_not_for_ever(fleet, receiver, connect, hold):
    sender, layouts, batches = spooled_batches(fleet)
    collector = start(fleet, receiver, "--remote-write-hold", hold)
    link = connect(collector)

    def publish(some, caught_up):
        fields = [(1, batch) for batch in some] + [(2, layout) for layout in layouts]
        link.call("telemark.v1.Ingest/Publish", *fields, (3, sender), (5, caught_up)).response()

    publish(batches[-3:], caught_up=0)
    live = stored_free(collector)
    add(collector, "other", [(1000, 1)])
    drain(collector)
    assert received(receiver, "other") == [(1, 1)]
    assert drain(collector)["held_hosts"] == (hold == "10m")
    assert receiver.samples().get(FREE) == (None if hold == "10m" else live)

    publish(batches[:-3], caught_up=1)
    counts = drain(collector)
    assert len(stored_free(collector)) > len(live) > 0 == counts["held_hosts"]
    assert receiver.samples()[FREE] == (stored_free(collector) if hold == "10m" else live)
    assert counts["sent"] + counts["skipped"] == collector.value("SELECT samples FROM store")


def test_a_round_that_is_sent_again_is_cut_alike_though_it_was_compacted(fleet, receiver):
    receiver.judge = lambda request: 204 if len(receiver.requests) < 2 else 503
    collector = fleet.collector()
    add(collector, "a", [(500 * i, i) for i in range(100_000)])
    collector.stop()
    collector = start(fleet, receiver)
    status(collector, "state = 'retrying'")
    collector.stop()
    first = [list(read_write_request(request.body)) for request in receiver.requests[:3]]

    receiver.requests, receiver.text = [], b"out of order sample"
    receiver.judge = lambda request: 400 if len(receiver.requests) < 2 else 204
    collector = start(fleet, receiver)
    counts = drain(collector)
    assert [list(read_write_request(request.body)) for request in receiver.requests[:3]] == first
    assert (counts["sent"], counts["skipped"], counts["refused"]) == (50_000, 50_000, 0)


def test_nothing_is_dropped_while_the_receiver_is_busy_or_set_up_wrongly(fleet, receiver):
    receiver.status, receiver.text = 500, b"not \x1b[31mnow\xff"
    receiver.extra_headers["Retry-After"] = "1"
    collector = start(fleet, receiver)
    add(collector, "a", [(1000, 1)])
    wait_for(lambda: len(receiver.requests) > 1)
    assert receiver.requests[1].time - receiver.requests[0].time >= 1
    receiver.extra_headers = {}
    states = dict.fromkeys([503, 429, 408], "retrying") | dict.fromkeys([401, 404, 302], "blocked")
    for code, state in states.items():
        receiver.status = code
        stalled = status(collector, f"problem LIKE '%answered {code}%'")
        assert stalled["state"] == state and ": not \\x1b[31mnow\\xff" in stalled["problem"]
        assert state in collector.cli("status").stdout
    status(collector, "lag_ns >= ns('2s')")
    add(collector, "a", [(2000, 2)])

    receiver.status = 204
    assert drain(collector)["problem"] is None
    assert received(receiver, "a") == [(1, 1), (2, 2)]


def test_a_refusal_is_counted_and_costs_no_other_host_anything(fleet, receiver):
    def judge(request):
        hosts = {dict(labels)["host"] for labels, _ in read_write_request(request.body)}
        return 400 if "a" in hosts else 204

    receiver.judge, receiver.text = judge, b"out of order sample"
    collector = fleet.collector()
    add(collector, "a", [(1000, 1), (2000, 2)])
    add(collector, "b", [(1000, 3)])
    collector.stop()
    counts = drain(start(fleet, receiver))
    assert (counts["state"], counts["sent"], counts["refused"]) == ("ok", 1, 2)
    assert counts["last_refusal"].endswith("answered 400: out of order sample")
    assert len(receiver.requests) == 2


def test_a_refusal_of_the_hosts_descriptions_costs_no_samples(fleet, receiver):
    def names(request):
        return {dict(labels)["__name__"] for labels, _ in read_write_request(request.body)}

    receiver.judge = lambda request: 400 if "telemark_host_info" in names(request) else 204
    collector = start(fleet, receiver)
    fleet.agent(collector, "web-1", *QUICK)
    assert status(collector, "last_refusal IS NOT NULL")["refused"] == 0
    assert receiver.samples()[FREE]


def test_clickhouse_is_sent_one_insert_again_until_it_is_mended(fleet, receiver):
    receiver.status, receiver.text = 500, b"Code: 252. DB::Exception: Too many parts (3000)."
    collector = fleet.collector(
        "--clickhouse", f"{receiver.url}/?a=b", "--forward-interval", "100ms"
    )
    add(collector, "a", [(1000, 2**53 + 1)] * 2)
    status(collector, "state = 'retrying'")
    receiver.text = b"Code: 252. DB::Exception: Too many partitions for single INSERT block"
    assert "max_partitions_per_insert_block" in status(collector, "state = 'blocked'")["problem"]
    receiver.status = 200
    assert drain(collector)["sent"] == 2

    [insert] = [request for request in receiver.accepted() if "samples_all" in request.path]
    parameters = parse_qs(urlsplit(insert.path).query)
    assert (parameters["a"], parameters["insert_distributed_sync"]) == (["b"], ["1"])
    rows = struct.iter_unpack("<12sqdhBQqH", gzip.decompress(insert.body))
    assert [(*row[:4], row[-1]) for row in rows] == [
        (b"\1a\7queue.n\0011", (T0_US + 1000) * 1000, 2**53, 1, ordinal) for ordinal in (0, 1)
    ]


def test_a_file_that_is_imported_again_gives_clickhouse_the_same_rows(fleet, receiver):
    for store in ("lost.db", "restored.db"):
        flags = ["--clickhouse", receiver.url, "--forward-interval", "100ms"]
        collector = fleet.collector(*flags, store=fleet.folder / store)
        add(collector, "a", [(1000, 1)])
        drain(collector)
        collector.stop()
    first, second = (request for request in receiver.accepted() if "samples_all" in request.path)
    assert gzip.decompress(first.body) == gzip.decompress(second.body)


def test_inserts_shrink_to_what_a_proxy_lets_through(fleet, receiver):
    receiver.judge = lambda request: 413 if len(request.body) > 20_000 else 200
    collector = fleet.collector("--clickhouse", receiver.url, "--forward-interval", "100ms")
    add(collector, "a", [(i * 1000, i) for i in range(20_000)])
    assert drain(collector)["sent"] == 20_000
    assert 413 in {request.status for request in receiver.requests}
    bodies = [request.body for request in receiver.accepted() if "samples_all" in request.path]
    rows = struct.iter_unpack("<12sqdhBQqH", b"".join(map(gzip.decompress, bodies)))
    assert {row[2] for row in rows} == set(range(20_000))


def test_a_proxy_that_lets_no_insert_through_blocks_it_and_loses_nothing(fleet, receiver):
    receiver.status = 413
    collector = fleet.collector("--clickhouse", receiver.url, "--forward-interval", "100ms")
    add(collector, "a", [(i * 1000, i) for i in range(100)])
    assert "413" in status(collector, "state = 'blocked'")["problem"]
    assert collector.log().count("so they are halved") == 10
    receiver.status = 200
    assert drain(collector)["sent"] == 100


def test_retention_that_overtakes_a_forwarder_leaves_one_gap(fleet, receiver):
    receiver.status = 503
    collector = start(fleet, receiver, "--keep-samples", "1s", "--compact-after", "200ms")
    began = time.time_ns()
    fleet.agent(collector, "web-1", *QUICK)
    gaps = "SELECT * FROM gaps WHERE source = 'remote-write'"
    first = collector.wait_for_rows(gaps)[0]
    [gap] = collector.wait_for_rows(f"{gaps} AND dur > {first['dur']}")
    assert gap["host"] == "(collector)" and "before they were forwarded" in gap["reason"]
    assert gap["ts"] == first["ts"] < began + 2 * 10**9
    assert gap["ts"] + gap["dur"] < time.time_ns()


def test_a_new_destination_starts_afresh_and_none_is_off(fleet, receiver):
    collector = start(fleet, receiver)
    add(collector, "a", [(1000, 1)])
    drain(collector)
    collector.stop()
    collector = fleet.collector()
    status(collector, "state = 'off'")
    assert "Forwarders" not in collector.cli("status").stdout
    collector.stop()

    for history, expected in [("0s", []), ("1h", [(1, 1)])]:
        with Receiver() as other:
            collector = start(fleet, other, "--forward-history", history)
            status(collector, f"destination LIKE '{other.url}%'")
            drain(collector)
            assert received(other, "a") == expected
            collector.stop()


def test_credentials_come_from_a_file_that_is_read_anew_or_from_a_variable(fleet, receiver):
    path = fleet.folder / "auth"
    path.write_text("me:pass word\r\n", encoding="utf-8-sig")
    receiver.status = 401
    flags = ["--remote-write-auth-file", path, "--remote-write-headers", "X-Scope-OrgID: a"]
    collector = start(fleet, receiver, *flags)
    add(collector, "a", [(1000, 1)])
    assert "--remote-write-auth-file" in status(collector, "state = 'blocked'")["problem"]
    basic = base64.b64encode(b"me:pass word").decode()
    assert receiver.requests[0].headers["Authorization"] == f"Basic {basic}"
    assert receiver.requests[0].headers["X-Scope-OrgID"] == "a"
    path.write_text("first-token")
    wait_for(lambda: receiver.requests[-1].headers["Authorization"] == "Bearer first-token")
    collector.stop()

    collector = start(fleet, receiver, env={"TELEMARK_REMOTE_WRITE_AUTH": "second-token"})
    wait_for(lambda: receiver.requests[-1].headers["Authorization"] == "Bearer second-token")
    assert "second-token" not in collector.log() + collector.cli("status").stdout


@pytest.mark.parametrize(
    ("flags", "status", "complaint"),
    [
        (["--remote-write", "prometheus:9090"], 2, "starts with http://"),
        (["--clickhouse", "http://me:pw@127.0.0.1:1"], 2, "without a user or password"),
        (["--clickhouse-database", "a`b"], 2, "letters, digits"),
        (["--clickhouse-headers", "A: b\r\nC: d"], 2, "headers in ASCII"),
        (["--clickhouse", "http://127.0.0.1:1", "--clickhouse-auth-file", "absent"], 1, "absent"),
    ],
)
def test_a_wrong_option_stops_the_start(fleet, flags, status, complaint):
    own = ["--store", fleet.folder / "s.db", "--listen", "tcp://127.0.0.1:0", "--http", "off"]
    assert complaint in run("telemark-collector", *own, *flags, status=status).stderr
