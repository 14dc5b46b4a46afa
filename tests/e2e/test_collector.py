"""The collector as a process: what it acknowledges, refuses and survives."""

import hashlib
import http.client
import itertools
import os
import resource
import signal
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import query_store, run, wait_for
from wire import Code, Fixed64, Message, pack

STORED, DUPLICATE, NEEDS_LAYOUTS, REFUSED, DEFERRED = 1, 2, 3, 4, 6
COUNT = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n {}) "
ENDLESS = COUNT.format("") + "SELECT count(*) FROM n"
RUN_ID = Fixed64(7)


def agent_id(host):
    return hashlib.sha256(host.encode()).digest()[:16]


def batch(host, sequence):
    """A batch that becomes one row of `gaps`, whose count is the sequence number."""
    origin = pack((1, agent_id(host)), (2, RUN_ID), (3, host))
    gap = pack((1, Fixed64(10**18 + sequence)), (3, "cpu"), (4, "test"), (5, sequence))
    return pack((1, origin), (2, sequence), (9, gap))


def publish(connection, *batches):
    return connection.call("telemark.v1.Ingest/Publish", *((1, each) for each in batches))


def outcomes(call):
    return [receipt.number(1) for receipt in call.response().messages(1)]


def stored_sequences(store):
    rows = query_store(store, "SELECT count FROM gaps WHERE reason = 'test' ORDER BY count")
    return [row["count"] for row in rows]


def status(connection):
    response = connection.call("telemark.v1.Admin/Status").response()
    numbers = {"agents": 4, "stored": 5, "duplicate": 6, "refused": 7, "commits": 8, "running": 10}
    return {name: response.number(n) for name, n in numbers.items()} | {
        "problem": response.text(11)
    }


def sql(connection, text, **options):
    return connection.call("telemark.v1.Query/Sql", (1, text), **options)


def workers(collector):
    """The pids of its children."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parent = stat.read_text().rsplit(")", 1)[1].split()[1]
        except OSError:
            continue
        if int(parent) == collector.pid:
            found.append(int(stat.parent.name))
    return found


def process_status(pid, key):
    """A field of /proc/PID/status, or None if the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return None
    return next(line.split()[1] for line in lines if line.startswith(key + ":"))


def healthz(collector, path="/healthz"):
    address = collector.wait_for_log(r"serving HTTP at http://(\S+)")[1]
    with closing(http.client.HTTPConnection(address, timeout=60)) as client:
        client.request("GET", path)
        response = client.getresponse()
        return response.status, response.read().decode()


# Publishing


def test_what_was_acknowledged_survives_kill_9_and_counts_once(fleet, connect):
    collector = fleet.collector()
    link = connect(collector)
    calls = [publish(link, batch("a", n)) for n in range(1, 301)]
    assert [outcomes(call) for call in calls[:100]] == [[STORED]] * 100
    collector.kill()

    collector = fleet.collector()
    assert stored_sequences(collector.store)[:100] == list(range(1, 101))
    again = outcomes(publish(connect(collector), *(batch("a", n) for n in range(1, 301))))
    assert again[:100] == [DUPLICATE] * 100
    assert stored_sequences(collector.store) == list(range(1, 301))


def test_each_batch_of_a_call_gets_its_own_receipt(collector, connect):
    link = connect(collector)
    call = publish(link, batch("a", 1), b"\xffjunk", batch("a", 1), batch("a", 2))
    assert outcomes(call) == [STORED, REFUSED, DUPLICATE, STORED]
    assert stored_sequences(collector.store) == [1, 2]
    counts = status(link)
    assert (counts["stored"], counts["duplicate"], counts["refused"]) == (2, 1, 1)
    collector.wait_for_log("refused a batch from tcp://")


def test_batches_of_a_later_revision_are_left_with_their_agent(collector, connect):
    call = connect(collector).call("telemark.v1.Ingest/Publish", (1, batch("a", 1)), (7, 1))
    call.finish()
    assert call.code == Code.FAILED_PRECONDITION
    assert "upgrade the collector" in call.reason
    assert stored_sequences(collector.store) == []


def test_a_missing_layout_is_asked_for_but_a_refused_one_refuses_its_batch(collector, connect):
    layout, its_hash = b"\xff", 0xD6BCEC3C6B29D72E
    frames = b"\x01" + its_hash.to_bytes(8, "little") + b"\x01\x01\x00"
    needy = batch("a", 1) + pack((5, frames))
    link = connect(collector)
    (asked,) = publish(link, needy).response().messages(1)
    assert asked.number(1) == NEEDS_LAYOUTS
    assert asked.all[2] == [its_hash.to_bytes(8, "little")]
    call = link.call("telemark.v1.Ingest/Publish", (1, needy), (2, layout))
    (refused,) = call.response().messages(1)
    assert refused.number(1) == REFUSED
    assert "its layout was refused" in refused.text(3)


def test_no_answer_comes_before_the_commit_and_waiting_calls_share_one(collector, connect):
    link = connect(collector)
    with closing(sqlite3.connect(collector.store, isolation_level=None)) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        calls = [publish(link, batch(f"host-{n}", n)) for n in range(1, 201)]
        assert status(link)["stored"] == 0
        assert not link.replies
    assert [outcomes(call) for call in calls] == [[STORED]] * 200
    assert status(link)["commits"] <= 20


def test_a_full_queue_refuses_at_once_and_recovers(fleet, connect):
    collector = fleet.collector("--queue-size", "8KiB")
    link = connect(collector)
    with closing(sqlite3.connect(collector.store, isolation_level=None)) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        calls = {n: publish(link, batch("a", n)) for n in range(1, 101)}
        # Which are refused depends on when the writer takes its one group from the queue.
        wait_for(lambda: status(link) and link.replies, "a refusal")
        refused = next(call for call in calls.values() if call.asked in link.replies)
        refused.finish()
        assert refused.code == Code.UNAVAILABLE
        assert "--queue-size" in refused.reason
    for call in calls.values():
        call.finish()
    accepted = [n for n, call in calls.items() if call.code == Code.OK]
    assert stored_sequences(collector.store) == accepted
    larger_than_the_queue = [batch("a", n) for n in range(101, 601)]
    assert outcomes(publish(link, *larger_than_the_queue)) == [STORED] * 500


def test_a_busy_collector_defers_a_backlog_and_still_takes_live_data(fleet, connect):
    collector = fleet.collector("--queue-size", "16KiB")
    link = connect(collector)

    def backlog():
        batches = [(1, batch("a", n)) for n in range(1, 151)]
        return link.call("telemark.v1.Ingest/Publish", *batches, (4, 1))

    with closing(sqlite3.connect(collector.store, isolation_level=None)) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        calls = {call.asked: call for call in (backlog(), backlog())}
        wait_for(lambda: status(link) and link.replies, "one of the two to be deferred")
        assert outcomes(calls.pop(next(iter(link.replies)))) == [DEFERRED] * 150
        live = publish(link, batch("a", 151))
    assert outcomes(live) == [STORED]
    assert outcomes(calls.popitem()[1]) == [STORED] * 150
    assert outcomes(backlog()) == [DUPLICATE] * 150


def test_a_queued_backlog_larger_than_the_queue_leaves_room_for_live_data(fleet, connect):
    collector = fleet.collector("--queue-size", "16KiB")
    link = connect(collector)
    numbers = itertools.count(1)

    def live_data_passes_a_backlog():
        batches = [(1, batch("a", next(numbers))) for _ in range(500)]
        with closing(sqlite3.connect(collector.store, isolation_level=None)) as blocker:
            blocker.execute("BEGIN IMMEDIATE")
            holds_the_writer = publish(link, batch("a", next(numbers)))
            status(link)
            backlog = link.call("telemark.v1.Ingest/Publish", *batches, (4, 1))
            status(link)
            live = publish(link, batch("a", next(numbers)))
            status(link)
        assert outcomes(holds_the_writer) == outcomes(live) == [STORED]
        return outcomes(backlog) == [STORED] * 500  # Deferred if the first call was still queued.

    wait_for(live_data_passes_a_backlog)


def test_a_store_that_cannot_be_written_fails_calls_and_health_until_it_can(fleet, connect):
    collector = fleet.collector(http="127.0.0.1:0")
    link = connect(collector)

    def serving():
        return link.call("grpc.health.v1.Health/Check").response().number(1) == 1

    assert outcomes(publish(link, batch("a", 1))) == [STORED]
    assert healthz(collector) == (200, "ok\n")
    assert healthz(collector, "/other")[0] == 404

    usual = resource.prlimit(collector.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(collector.pid, resource.RLIMIT_FSIZE, (4096, usual[1]))
    call = publish(link, batch("a", 2))
    call.finish()
    assert call.code == Code.UNAVAILABLE
    assert healthz(collector) == (503, call.reason + "\n")
    assert status(link)["problem"] == call.reason
    assert not serving()

    resource.prlimit(collector.pid, resource.RLIMIT_FSIZE, usual)
    assert outcomes(publish(link, batch("a", 2))) == [STORED]
    assert healthz(collector)[0] == 200
    assert serving()
    assert stored_sequences(collector.store) == [1, 2]


# Starting and stopping


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_ends_open_calls_and_leaves_one_tidy_file(collector, connect, number):
    link = connect(collector)
    assert outcomes(publish(link, batch("a", 1))) == [STORED]
    enrol(link, "a")
    query = sql(link, ENDLESS)
    wait_for(lambda: workers(collector))
    collector.send_signal(number)
    query.finish()
    assert (query.code, query.reason) == (Code.UNAVAILABLE, "the collector is stopping")
    collector.stop(number)
    wal = Path(f"{collector.store}-wal")
    assert not wal.exists() or wal.stat().st_size == 0
    assert stored_sequences(collector.store) == [1]


def test_the_descriptor_limit_is_raised_for_a_large_fleet(fleet):
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, usual[1]))
    try:
        collector = fleet.collector()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)
    assert resource.prlimit(collector.pid, resource.RLIMIT_NOFILE) == (usual[1], usual[1])


def refusal(store, *args, status=1):
    flags = ["--store", store, "--listen", "tcp://127.0.0.1:0", "--http", "off"]
    flags = flags[:2] + flags[4:] if "--listen" in args else flags
    return run("telemark-collector", *flags, *args, status=status).stderr


def test_a_second_collector_on_the_same_file_is_refused(collector, connect):
    assert "in use by another collector" in refusal(collector.store)
    assert outcomes(publish(connect(collector), batch("a", 1))) == [STORED]


def test_a_file_that_is_not_a_store_is_refused_and_left_alone(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("not a database\n" * 100)
    assert "not a Telemark store" in refusal(notes)
    assert notes.read_text() == "not a database\n" * 100


@pytest.mark.parametrize("flag", ["--listen", "--http"])
def test_a_port_in_use_is_refused(tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        message = refusal(tmp_path / "store.db", flag, address)
    assert address in message
    assert "in use" in message


@pytest.mark.parametrize("flag", ["--listen", "--http"])
def test_an_address_that_other_hosts_reach_needs_insecure(tmp_path, flag):
    # The store cannot be opened, so nothing listens even if the guard fails.
    store = tmp_path / "missing" / "store.db"
    assert "add --insecure" in refusal(store, flag, "0.0.0.0:0")
    assert "cannot open store" in refusal(store, flag, "0.0.0.0:0", "--insecure")


def test_a_bad_address_is_wrong_usage(tmp_path):
    assert "HOST:PORT" in refusal(tmp_path / "store.db", "--http", "7471x", status=2)
    assert "--listen" in refusal(tmp_path / "store.db", "--listen", "ftp://x", status=2)


def test_it_listens_on_every_address_of_a_list(fleet):
    path = fleet.folder / "collector.sock"
    collector = fleet.collector(listen=f"tcp://127.0.0.1:0,ipc://{path}")
    assert collector.value("SELECT 1") == 1
    collector.url = f"ipc://{path}"
    assert collector.value("SELECT 2") == 2


# Queries


def test_a_worker_starts_on_demand_and_is_reused_after_an_error(collector):
    assert workers(collector) == []
    assert collector.value("SELECT 1") == 1
    first = workers(collector)
    assert len(first) == 1
    assert "syntax error" in collector.cli("query", "SELECT FROM", status=None).stderr
    assert collector.value("SELECT 2") == 2
    assert workers(collector) == first


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_client_that_cancels_or_dies_takes_its_query_with_it(fleet, collector, number):
    client = fleet.start("telemark", "--collector", collector.url, "query", ENDLESS)
    wait_for(lambda: workers(collector), "the query to start")
    assert client.stop(number, status=None) != 0
    wait_for(lambda: not workers(collector), "the worker to end")
    assert collector.value("SELECT 1") == 1


def test_a_query_ends_at_its_own_deadline_or_the_collectors(fleet, connect):
    collector = fleet.collector("--query-timeout", "1s")
    link = connect(collector)
    hasty, patient = sql(link, ENDLESS, timeout_ns=10**8), sql(link, ENDLESS)
    unread = sql(link, COUNT.format("") + "SELECT i FROM n")
    for call in hasty, patient:
        call.finish()
        assert call.code == Code.DEADLINE_EXCEEDED
    assert "--query-timeout" in patient.reason
    wait_for(lambda: not workers(collector), "the worker of the client that does not read to end")
    unread.finish()
    assert unread.code == Code.DEADLINE_EXCEEDED


def test_a_query_past_the_memory_limit_fails_alone(fleet, connect):
    collector = fleet.collector("--query-memory", "48MiB")
    hoard = "SELECT length(group_concat(hex(zeroblob(50000 + i % 2)))) FROM n"
    call = sql(connect(collector), COUNT.format("LIMIT 1200") + hoard)
    call.finish()
    assert call.code == Code.RESOURCE_EXHAUSTED
    assert "more than 48MiB" in call.reason
    assert collector.value("SELECT 1") == 1


def test_a_worker_that_dies_gives_a_clear_error_and_is_replaced(collector, connect):
    call = sql(connect(collector), ENDLESS)
    os.kill(wait_for(lambda: workers(collector))[0], signal.SIGKILL)
    call.finish()
    assert call.code == Code.INTERNAL
    assert "signal KILL" in call.reason

    assert collector.value("SELECT 1") == 1
    (idle,) = workers(collector)
    os.kill(idle, signal.SIGKILL)
    wait_for(lambda: process_status(idle, "State") == "Z")
    assert collector.value("SELECT 2") == 2


def test_a_busy_worker_dies_with_its_collector(collector, connect):
    assert collector.value("SELECT 1") == 1
    (worker,) = workers(collector)
    sql(connect(collector), ENDLESS)
    wait_for(lambda: process_status(worker, "State") == "R")
    collector.kill()
    wait_for(lambda: process_status(worker, "State") in (None, "Z"), "the worker to end")


def test_queries_wait_in_a_bounded_queue_and_publishing_goes_on(fleet, connect):
    collector = fleet.collector("--query-workers", "1", "--query-queue", "1")
    hog, link = connect(collector), connect(collector)
    sql(hog, ENDLESS)
    wait_for(lambda: status(link)["running"] == 1)
    calls = {call.asked: call for call in (sql(link, "SELECT 1"), sql(link, "SELECT 2"))}
    wait_for(lambda: status(link) and link.replies, "one of the two to be refused")
    refused = calls.pop(next(iter(link.replies)))
    refused.finish()
    assert refused.code == Code.RESOURCE_EXHAUSTED
    assert outcomes(publish(link, batch("a", 1))) == [STORED]
    hog.close()
    assert calls.popitem()[1].response().all[1]


def test_a_huge_result_is_held_back_and_streams_in_flat_memory(fleet, connect):
    # A sanitizer would otherwise keep what was freed.
    options = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"
    collector = fleet.collector(env={"ASAN_OPTIONS": options})
    assert collector.value("SELECT 1") == 1
    pids = [collector.pid, *workers(collector)]
    before = [int(process_status(pid, "VmHWM")) for pid in pids]

    call = sql(connect(collector), COUNT.format("LIMIT 10000") + "SELECT i, zeroblob(10000) FROM n")
    received = sum(map(len, call.read()))
    wait_for(lambda: process_status(pids[1], "State") == "S", "the worker to wait for us")
    while call.code is None:
        received += sum(map(len, call.read()))
    assert call.code == Code.OK
    assert received > 100_000_000
    for pid, kib in zip(pids, before, strict=True):
        assert int(process_status(pid, "VmHWM")) - kib < 25_000


# Orders


def enrol(connection, host):
    return connection.call("telemark.v1.Ingest/Orders", (1, agent_id(host)), (2, RUN_ID), (3, host))


def next_order_id(orders):
    from_collector = wait_for(orders.read)
    return Message(from_collector[0]).number(1)


def answer(connection, order_id, code=Code.OK, message=""):
    fields = (1, order_id), (2, RUN_ID), (3, code), (4, message)
    return connection.call("telemark.v1.Ingest/Answer", *fields)


def flush(connection, hosts="", **options):
    return connection.call("telemark.v1.Admin/Flush", (1, hosts), **options)


def answers(call):
    return [(each.text(1), each.number(2)) for each in call.response().messages(1)]


def test_flush_reports_each_matching_hosts_answer_silence_or_leaving(fleet, connect):
    collector = fleet.collector("--order-timeout", "2s")
    link, leaver = connect(collector), connect(collector)
    orders = {host: enrol(link, host) for host in ["web-3", "web-2", "web-1", "db-1"]}
    leavers_orders = enrol(leaver, "web-4")
    wait_for(lambda: status(link)["agents"] == 5)

    call = flush(link, "web-*")
    answer(link, next_order_id(orders["web-1"]))
    answer(link, next_order_id(orders["web-2"]), Code.UNIMPLEMENTED, "too old")
    next_order_id(leavers_orders)
    leaver.close()
    assert answers(call) == [
        ("web-1", Code.OK),
        ("web-2", Code.UNIMPLEMENTED),
        ("web-3", Code.DEADLINE_EXCEEDED),
        ("web-4", Code.UNAVAILABLE),
    ]
    answer(link, next_order_id(orders["web-3"])).response()  # Too late, and harmless.

    typo = flush(link, "bd-1")
    typo.finish()
    assert typo.code == Code.NOT_FOUND
    assert "did you mean 'db-1'" in typo.reason


def test_an_agent_that_calls_again_replaces_its_stale_call(collector, connect):
    link = connect(collector)
    stale = enrol(link, "a")
    wait_for(lambda: status(link)["agents"] == 1)
    fresh = enrol(connect(collector), "a")
    stale.finish()
    assert stale.code == Code.ABORTED
    call = flush(link)
    answer(link, next_order_id(fresh))
    assert answers(call) == [("a", Code.OK)]


def test_2000_agents_are_flushed_without_a_thread_each(fleet, connect):
    collector = fleet.collector("--order-timeout", "1m")
    links = [connect(collector) for _ in range(20)]
    status(links[0])
    threads = int(process_status(collector.pid, "Threads"))
    orders = [enrol(links[n % 20], f"host-{n:04}") for n in range(2000)]
    wait_for(lambda: status(links[0])["agents"] == 2000)
    assert int(process_status(collector.pid, "Threads")) < threads + 10

    call = flush(links[0])
    for each in orders:
        answer(each.connection, next_order_id(each))
    assert answers(call) == [(f"host-{n:04}", Code.OK) for n in range(2000)]


def test_a_real_agent_answers_a_flush_and_its_samples_get_compacted(fleet, connect):
    collector = fleet.collector("--compact-after", "1s")
    fleet.agent(collector, "a", "--sources", "cpu", "--interval", "50ms")
    link = connect(collector)
    wait_for(lambda: status(link)["agents"] == 1)
    assert answers(flush(link)) == [("a", Code.OK)]
    collector.wait_for_rows("SELECT 1 FROM store WHERE samples > 0 AND chunks > 0")
