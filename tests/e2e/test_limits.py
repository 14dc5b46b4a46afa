"""The limits on connections, calls and hosts, and one host's flood (docs/limits.md)."""

import http.client
import resource
import socket
import sqlite3
from contextlib import closing

from support import wait_for
from test_collector import STORED, batch, enrol, healthz, outcomes, publish, status
from wire import Code, pack


def ask_the_time(link):
    call = publish(link)
    call.finish()
    return call


def test_a_connection_past_the_limit_is_told_why_until_another_leaves(fleet, connect):
    collector = fleet.collector("--max-connections", "2")
    first, second = connect(collector), connect(collector)
    assert [ask_the_time(link).code for link in (first, second)] == [Code.OK] * 2
    refusal = collector.cli("query", "SELECT 1", status=1).stderr
    assert "limit of 2 connections; raise its --max-connections" in refusal
    assert outcomes(publish(first, batch("a", 1))) == [STORED]
    second.close()
    assert collector.wait_for_rows("SELECT host FROM hosts") == [{"host": "a"}]


def test_connections_leave_descriptors_for_queries(fleet, connect):
    collector = fleet.collector(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    )
    collector.wait_for_log("leaves room for 64 connections")
    links = [connect(collector) for _ in range(64)]
    assert [ask_the_time(link).code for link in links] == [Code.OK] * 64
    assert "limit of 64 connections" in ask_the_time(connect(collector)).reason
    assert links[0].call("telemark.v1.Query/Sql", (1, "SELECT 1")).response().all[1]


def test_one_clients_open_calls_do_not_lock_out_another(fleet, connect):
    collector = fleet.collector("--max-calls", "20")
    greedy, modest = connect(collector), connect(collector)
    for n in range(40):
        enrol(greedy, f"host-{n}")
        if (refused := ask_the_time(greedy)).code != Code.OK:
            break
    assert n > 12  # Not exactly 19, because a call still counts just after its answer.
    assert refused.code == Code.RESOURCE_EXHAUSTED
    assert "--max-calls" in refused.reason
    assert outcomes(publish(modest, batch("a", 1))) == [STORED]

    greedy.close()
    wait_for(lambda: status(modest)["agents"] == 0)
    for n in range(12):
        enrol(modest, f"host-{n}")
    wait_for(lambda: status(modest)["agents"] == 12)


def test_a_call_with_too_many_batches_or_too_large_a_one_is_refused(collector, connect):
    link = connect(collector)
    call = publish(link, *[b"1234"] * 65537)
    call.finish()
    assert call.code == Code.RESOURCE_EXHAUSTED
    assert "65536 batches" in call.reason
    (receipt,) = publish(link, batch("a", 1) + pack((5, bytes(4 << 20)))).response().messages(1)
    assert "4194304" in receipt.text(3)


def test_a_host_past_the_limit_keeps_its_data_until_the_limit_is_raised(fleet, connect):
    collector = fleet.collector("--max-hosts", "1")
    assert outcomes(publish(connect(collector), batch("a", 1))) == [STORED]
    agent = fleet.agent(collector, "b", "--sources", "memory", "--interval", "50ms")
    agent.wait_for_log("limit of 1 hosts; raise the collector's --max-hosts")
    refused_at = collector.value("SELECT now()")
    assert collector.query("SELECT host FROM hosts") == [{"host": "a"}]
    collector.stop()

    collector = fleet.collector(listen=collector.url)
    collector.wait_for_rows(f"SELECT 1 FROM samples WHERE host = 'b' AND ts < {refused_at}")
    assert collector.query("SELECT * FROM gaps WHERE host = 'b'") == []


def test_a_flooding_host_does_not_keep_the_others_out(fleet, connect):
    collector = fleet.collector("--queue-size", "256KiB")
    flooder, others = connect(collector), [connect(collector) for _ in range(10)]
    with closing(sqlite3.connect(collector.store, isolation_level=None)) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        flood = [publish(flooder, batch("flood", n)) for n in range(1, 801)]
        flood[-1].finish()
        assert flood[-1].code == Code.UNAVAILABLE
        quiet = [publish(link, batch(f"quiet-{n}", 1)) for n, link in enumerate(others)]
        for link in others:
            status(link)
    assert [outcomes(call) for call in quiet] == [[STORED]] * 10
    for call in flood:
        call.finish()
    accepted = [n for n, call in enumerate(flood, 1) if call.code == Code.OK]
    rows = collector.query("SELECT count FROM gaps WHERE host = 'flood' ORDER BY count")
    assert [row["count"] for row in rows] == accepted
    assert len(accepted) > 100


def test_a_flood_of_small_batches_is_cut_into_short_commits(collector, connect):
    link = connect(collector)
    with closing(sqlite3.connect(collector.store, isolation_level=None)) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        calls = [publish(link, *[batch("a", 1)] * 1024) for _ in range(8)]
        status(link)
    for call in calls:
        call.response()
    assert status(link)["commits"] >= 4


def test_a_stalled_http_client_blocks_nobody_and_a_chunked_request_is_understood(fleet):
    collector = fleet.collector(http="127.0.0.1:0")
    host, port = collector.wait_for_log(r"serving HTTP at http://(\S+):(\d+)").groups()
    with socket.create_connection((host, int(port))) as stalled:
        stalled.sendall(b"GET /hea")
        assert healthz(collector) == (200, "ok\n")
    with closing(http.client.HTTPConnection(host, int(port), timeout=60)) as client:
        client.request("POST", "/healthz", b"0\r\n\r\n", {"Transfer-Encoding": "chunked"})
        assert client.getresponse().status == 405
