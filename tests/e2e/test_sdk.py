"""What programs record with libtelemark, on its way through an agent or a file into the store."""

import gzip
import json
import signal
import sqlite3
import struct
import time
from contextlib import closing

import pytest

from puppet import (
    IN_PROCESS,
    ROUNDS,
    SYSTEM,
    THREADS,
    count_spans,
    losses,
    record_one_of_each,
    settle,
    start_agent,
    start_puppet,
)
from support import cli, query_store
from wire import Message

MS = 1_000_000
BEGIN, STEP, END = range(3)


def span_of(collector, span_id):
    [span] = collector.query(f"SELECT * FROM spans WHERE id = {span_id}")
    return span


def test_eight_threads_write_ten_million_spans_and_all_are_stored(collector, puppet):
    assert puppet.do("storm", THREADS, ROUNDS, "patiently") == THREADS
    settle(collector, puppet)
    assert (puppet.do("dropped", SYSTEM), losses(collector)) == (0, [])

    [rounds] = collector.query(
        "SELECT count(*) AS n, sum(args ->> 'round') AS rounds, sum(id % 1000003) AS ids,"
        " sum(dur) AS dur, count(DISTINCT tid) AS threads, count(parent_id) AS parents"
        " FROM spans WHERE name = 'round'"
    )
    [steps] = collector.query(
        "SELECT count(*) AS n, sum(parent_id % 1000003) AS parents, sum(dur) AS dur"
        " FROM spans WHERE name = 'step'"
    )
    assert (rounds["n"], steps["n"]) == (THREADS * ROUNDS, 9 * THREADS * ROUNDS)
    assert rounds["rounds"] == THREADS * sum(range(ROUNDS))
    assert (rounds["threads"], rounds["parents"]) == (THREADS, 0)
    assert steps["parents"] == 9 * rounds["ids"]
    assert 0 < steps["dur"] < rounds["dur"]


def test_with_drops_forced_stored_and_dropped_add_up_to_what_was_written(fleet, collector, agent):
    puppet = start_puppet(fleet, agent.socket, size_kb=256)
    agent.send_signal(signal.SIGSTOP)
    puppet.do("storm", THREADS, ROUNDS // 2)
    agent.send_signal(signal.SIGCONT)
    puppet.do("flush")
    puppet.do("storm", THREADS, ROUNDS // 2)
    settle(collector, puppet)

    stored, gaps = collector.value("SELECT count(*) FROM spans"), losses(collector)
    dropped = sum(gap["count"] for gap in gaps)
    assert stored > 0 and dropped == puppet.do("dropped", SYSTEM) > 0
    assert stored + dropped == 10 * THREADS * ROUNDS
    for gap in gaps:
        assert f"sdk-puppet (pid {puppet.pid})" in gap["reason"]
        assert "shmem_size_hint_kb" in gap["reason"]


def test_a_loss_between_two_agents_is_dated_after_the_first_ones_work(fleet, collector, agent):
    puppet = start_puppet(fleet, agent.socket, size_kb=256)
    time.sleep(0.5)
    puppet.do("end", puppet.do("begin", "kept"))
    settle(collector, puppet)
    agent.stop()
    puppet.do("storm", THREADS, 10_000)
    start_agent(fleet, collector)
    gaps = collector.wait_for_rows("SELECT ts FROM gaps WHERE source = 'sdk'")
    kept_ts = collector.value("SELECT ts FROM spans WHERE name = 'kept'")
    assert min(gap["ts"] for gap in gaps) > kept_ts - 100 * MS


def assert_timed_spans_are_right(query, pid, count):
    spans = {span["id"]: span for span in query("SELECT * FROM spans WHERE category = 'timed'")}
    outers = [span for span in spans.values() if span["name"] == "outer"]
    assert (len(outers), len(spans)) == (count, 2 * count)
    for outer in outers:
        saw = json.loads(outer["args"])
        inner = spans[saw["inner"]]
        assert (inner["parent_id"], outer["parent_id"]) == (outer["id"], None)
        assert {(span["pid"], span["tid"]) for span in (inner, outer)} == {(pid, saw["tid"])}
        assert outer["ts"] <= inner["ts"] <= outer["ts"] + outer["dur"] - inner["dur"]
        assert saw["before"] - MS <= inner["ts"] <= saw["begun"] + MS
        assert 0.999 * (saw["ending"] - saw["begun"]) <= inner["dur"]
        assert inner["dur"] <= 1.001 * (saw["after"] - saw["before"])


def test_nesting_threads_and_times_agree_with_what_the_program_saw(collector, puppet):
    puppet.do("timed", THREADS, 25)
    settle(collector, puppet)
    assert_timed_spans_are_right(collector.query, puppet.pid, THREADS * 25)


def assert_one_of_each(query, pid, ids):
    span, fetch, tick, entity = ids
    [row] = query(f"SELECT * FROM spans WHERE id = {span}")
    assert (row["category"], row["name"], row["kind"]) == ("test", "café \ufffd", "sync")
    assert json.loads(row["args"], object_pairs_hook=sorted) == [
        ("bool", True),
        ("double", 0.25),
        ("int", -(2**63)),
        ("string", '"quoted" \\ \x01\ufffd'),
        ("uint", 2**64 - 1),
    ]

    def rows(sql):
        return [tuple(row.values()) for row in query(sql)]

    assert rows(f"SELECT kind, parent_id, args FROM spans WHERE id = {fetch}") == [
        ("async", span, '{"status":200}')
    ]
    assert rows("SELECT id, pid, tid, class, name, args FROM events") == [
        (tick, pid, pid, "test", "tick", '{"n":3}')
    ]
    assert rows("SELECT id, name FROM entities") == [(entity, "network")]
    [(label,)] = rows("SELECT id FROM labels WHERE name = 'resnet'")
    [(role,)] = rows("SELECT id FROM event_classes WHERE name = 'start_of_life'")
    assert rows("SELECT kind, head, tail, attribute FROM links ORDER BY kind") == [
        ("label", entity, label, None),
        ("retention", entity, span, role),
    ]
    assert {(0, "sdk-puppet"), (pid, "main loop")} <= set(
        rows(f"SELECT coalesce(tid, 0), name FROM threads WHERE pid = {pid}")
    )
    assert rows("SELECT name, tile, value FROM samples ORDER BY ts") == [
        ("queue.depth", str(pid), 7),
        ("queue.depth", str(pid), -(2**63)),
        ("loss", str(pid), 0.5),
    ]
    assert rows("SELECT DISTINCT kind FROM streams") == [("gauge",)]


def test_both_backends_at_once_give_the_same_through_the_agent_and_a_file(fleet, collector, agent):
    puppet = start_puppet(fleet, agent.socket, backends=SYSTEM | IN_PROCESS)
    ids = record_one_of_each(puppet)
    puppet.do("timed", 2, 5)
    trace, store = fleet.folder / "rank0.tmk", fleet.folder / "traces.db"
    puppet.do("write", trace)
    settle(collector, puppet)
    cli("import", trace, "--store", store)

    for query in (collector.query, lambda sql: query_store(store, sql)):
        assert_one_of_each(query, puppet.pid, ids)
        assert_timed_spans_are_right(query, puppet.pid, 10)
    assert query_store(store, "SELECT DISTINCT host FROM spans") == [{"host": "rank0"}]


def test_a_flow_joins_spans_across_processes_and_hosts(fleet, collector, agent):
    other = start_agent(fleet, collector, "host-2")
    puppets = [start_puppet(fleet, one.socket) for one in (agent, agent, other)]
    spans = []
    for puppet, role in zip(puppets, (BEGIN, STEP, END), strict=True):
        spans.append(puppet.do("begin", "stage"))
        puppet.do("flow", spans[-1], role, "request-17")
        puppet.do("end", spans[-1])
        time.sleep(0.005)  # Each host has its own reading of the wall clock.
    settle(collector, *puppets, agents=2)
    links = collector.query("SELECT tail, head FROM links WHERE kind = 'execution'")
    assert {(link["tail"], link["head"]) for link in links} == {(*spans[:2],), (*spans[1:],)}


def test_counters_of_two_programs_are_tiles_and_leave_the_hosts_own_alone(fleet, collector, agent):
    puppets = [start_puppet(fleet, agent.socket) for _ in range(2)]
    for puppet in puppets:
        for name in ("net.requests", "cpu.user", "perf.cycles", ".odd", b"\xff" * 250):
            puppet.do("counter", name, puppet.pid)
    settle(collector, *puppets)
    names = ("net.requests", "app_cpu.user", "app_perf.cycles", "_.odd", "\ufffd" * 85)
    rows = collector.query("SELECT name, tile, value FROM samples")
    assert sorted(tuple(row.values()) for row in rows) == sorted(
        (name, str(puppet.pid), puppet.pid) for name in names for puppet in puppets
    )


def test_a_space_arrives_with_its_tiles_flags_and_presentation(collector, puppet):
    puppet.do("heap", "heap", 3)
    settle(collector, puppet)

    def cells(stream, column="value"):
        sql = f"SELECT tile, {column} FROM samples WHERE name = 'heap.{stream}' ORDER BY ts, tile"
        return [row[column] for row in collector.query(sql)]

    assert cells("used", "tile") == ["1", "2", "nursery"] * 2
    assert cells("used") == [11, 12, 10, 21, 22, 20]
    assert cells("size") == [512] * 6
    assert cells("seconds") == [0.25] * 3 + [0.5] * 3
    baseline, unused, separator = 1, 8, 16
    assert cells("used", "flags") == [unused | separator | baseline, 1, 1, unused | separator, 0, 0]
    [used] = collector.query("SELECT * FROM streams WHERE name = 'heap.used'")
    assert (used["unit"], used["description"]) == ("bytes", "Bytes in use")

    with closing(sqlite3.connect(f"file:{collector.store}?mode=ro", uri=True)) as store:
        [(body,)] = store.execute("SELECT body FROM tmk_spaces WHERE name = 'heap'")
    space = Message(body)
    assert (space.text(2), space.text(4)) == ("A toy heap", "block")
    [used], _, [state], _ = (stream.messages(6) for stream in space.messages(3))
    limits = struct.unpack("<3d", struct.pack("<3Q", *map(used.number, (2, 3, 4))))
    assert (limits, [used.number(field) for field in (1, 5, 9)]) == ((1, 4096, 2), [4, 1, 0x336699])
    assert [used.text(field) for field in (6, 7, 8)] == ["Used: ", " bytes", "size"]
    assert (state.number(1), state.all[10]) == (5, [b"free", b"young", b"old"])


def test_a_space_past_max_series_is_counted_and_the_rest_is_kept(fleet, collector):
    agent = start_agent(fleet, collector, "host-1", "--max-series", 100)
    puppet = start_puppet(fleet, agent.socket)
    puppet.do("heap", "large", 26)
    puppet.do("heap", "small", 25)
    settle(collector, puppet)
    assert collector.query("SELECT DISTINCT space FROM streams") == [{"space": "small"}]
    assert sum(gap["count"] for gap in losses(collector) if "--max-series" in gap["reason"]) == 2


def test_a_long_span_shows_as_open_and_then_once_with_its_end(collector, puppet):
    span = puppet.do("begin", "long")
    [opened] = collector.wait_for_rows("SELECT * FROM spans")
    assert (opened["id"], opened["name"], opened["dur"]) == (span, "long", None)
    puppet.do("annotate", span, "done")
    puppet.do("end", span)
    settle(collector, puppet)
    ended = span_of(collector, span)
    assert ended["dur"] >= 100 * MS and abs(ended["ts"] - opened["ts"]) < MS
    assert json.loads(ended["args"])["string"] == "done"


@pytest.mark.parametrize("accepted", [True, False])
def test_what_was_written_before_kill_9_is_collected(fleet, collector, agent, accepted):
    if not accepted:
        agent.send_signal(signal.SIGSTOP)
    puppet = start_puppet(fleet, agent.socket)
    span = puppet.do("begin", "interrupted")
    if accepted:
        collector.wait_for_rows("SELECT 1 FROM spans")
        agent.send_signal(signal.SIGSTOP)
    puppet.do("spans", "last words", 1000)
    puppet.kill()
    agent.send_signal(signal.SIGCONT)
    settle(collector)
    assert (count_spans(collector, "last words"), losses(collector)) == (1000, [])
    interrupted = span_of(collector, span)
    assert interrupted["dur"] > 0 and json.loads(interrupted["args"]) == {"end_unseen": True}


def test_a_forked_child_records_under_its_own_pid_and_repeats_nothing(collector, puppet):
    puppet.do("spans", "before", 10)
    child = puppet.do("fork")
    puppet.do("spans", "child", 20)
    puppet.do("counter", "forks.depth", 1)
    puppet.do("flush")
    assert puppet.do("exit") == 0
    puppet.do("spans", "after", 30)
    settle(collector, puppet)
    rows = collector.query("SELECT name, pid, tid, count(*) FROM spans GROUP BY 1, 2, 3 ORDER BY 4")
    assert [tuple(row.values()) for row in rows] == [
        ("before", puppet.pid, puppet.pid, 10),
        ("child", child, child, 20),
        ("after", puppet.pid, puppet.pid, 30),
    ]
    assert collector.value("SELECT count(DISTINCT id) FROM spans") == 60
    assert collector.value("SELECT tile FROM samples") == str(child)


def test_exec_ends_one_recording_and_the_next_program_starts_another(collector, puppet):
    span = puppet.do("begin", "interrupted")
    puppet.do("spans", "before", 10)
    puppet.do("exec")
    puppet.do("init", SYSTEM, 0)
    puppet.do("spans", "after", 20)
    settle(collector, puppet)
    assert (count_spans(collector, "before"), count_spans(collector, "after")) == (10, 20)
    assert json.loads(span_of(collector, span)["args"]) == {"end_unseen": True}


def test_a_program_may_start_before_the_agent_and_outlive_it(fleet, collector):
    puppet = start_puppet(fleet, fleet.folder / "host-1.sock")
    span = puppet.do("begin", "long")
    for ending in ("stop", "kill", None):
        puppet.do("spans", "work", 100)
        agent = start_agent(fleet, collector)
        puppet.do("spans", "work", 100)
        settle(collector, puppet)
        collector.wait_for_rows(f"SELECT 1 FROM spans WHERE id = {span} AND dur IS NULL")
        if ending:
            getattr(agent, ending)()
            assert agent.socket.exists() == (ending == "kill")
    puppet.do("end", span)
    settle(collector, puppet)
    assert (count_spans(collector, "work"), losses(collector)) == (600, [])
    assert span_of(collector, span)["args"] is None


def test_agents_killed_in_mid_stream_neither_lose_nor_repeat_a_span(fleet, collector, agent):
    kills, rounds = 10, ROUNDS // 10
    puppet = start_puppet(fleet, agent.socket, size_kb=1024)
    for kill in range(kills):
        puppet.do("flush")
        puppet.tell("storm", 2, rounds, "patiently")
        time.sleep(0.005 + 0.002 * kill)
        agent.kill()
        agent = start_agent(fleet, collector)
        puppet.answer()
    settle(collector, puppet)
    assert collector.value("SELECT count(*) FROM spans") == kills * 2 * 10 * rounds
    assert losses(collector) == []


def test_a_flush_returns_only_once_the_spool_has_it(fleet):
    url = f"ipc://{fleet.folder}/collector.sock"
    agent = start_agent(fleet, url, "host-1", "--publish-interval", "1h")
    puppet = start_puppet(fleet, agent.socket)
    puppet.do("spans", "kept", 1000)
    puppet.do("flush")
    agent.kill()
    puppet.kill()
    collector = fleet.collector(listen=url)
    start_agent(fleet, collector)
    settle(collector)
    assert count_spans(collector, "kept") == 1000


def test_a_stopping_agent_takes_what_is_in_the_buffers(fleet, collector):
    agent = start_agent(fleet, collector, "host-1", "--publish-interval", "1h")
    start_puppet(fleet, agent.socket).do("spans", "late", 10)
    agent.stop()
    start_agent(fleet, collector, "host-1", "--sources=-sdk")
    settle(collector)
    assert count_spans(collector, "late") == 10


@pytest.fixture
def recorder(fleet):
    return start_puppet(fleet, fleet.folder / "none.sock", backends=IN_PROCESS, size_kb=2048)


def test_a_file_keeps_open_spans_spaces_and_losses_and_goes_in_once(fleet, collector, recorder):
    span = recorder.do("begin", "running")
    recorder.do("heap", "heap", 3)
    recorder.do("spans", "work", 100_000)
    trace = fleet.folder / "job.tmk"
    recorder.do("write", trace)
    packed = fleet.folder / "job.tmk.gz"
    packed.write_bytes(gzip.compress(trace.read_bytes(), 1))
    result = collector.cli("--format", "json", "import", trace, packed)
    assert [row["result"] for row in json.loads(result.stdout)] == ["imported", "already_imported"]
    assert "dropped spans" in result.stderr

    [gap] = losses(collector)
    assert count_spans(collector, "work") + gap["count"] == 100_000
    assert span_of(collector, span)["dur"] is None
    assert collector.value("SELECT sum(value) FROM samples WHERE name = 'heap.used'") == 96


def test_a_file_that_is_cut_short_is_refused_whole(fleet, collector, recorder):
    recorder.do("spans", "work", 50_000)
    trace = fleet.folder / "job.tmk"
    recorder.do("write", trace)
    whole = trace.read_bytes()
    for size in (8, 100, len(whole) // 2, len(whole) - 1):
        trace.write_bytes(whole[:size])
        assert "cut short" in collector.cli("import", trace, status=1).stderr
    assert collector.query("SELECT * FROM spans") == []
