"""Captures and triggers, with real agents on this machine's own kernel."""

import json
import time

import pytest

from puppet import start_puppet
from support import query_store, run, wait_for
from test_sched import MS, ROOMY_RING, capture, flush, hog, overlaps, privilege  # noqa: F401

WINDOW = ["--trigger-before", "300ms", "--trigger-after", "0s"]
GAPS = "SELECT host, source, dur, reason FROM gaps"
TRIGGER = "telemark.v1.Ingest/Trigger"


def start(fleet, collector, host, *args, job="train"):
    """Its publish interval is an hour, so that nothing can depend on it."""
    flags = ["--labels", f"job={job}", "--sources", "cpu,vm,sdk", "--publish-interval", "1h"]
    return fleet.agent(collector, host, *flags, *WINDOW, ROOMY_RING, *args)


def ready(collector, *agents):
    for agent in agents:
        flush(collector, agent.host)


def finished(collector, number):
    sql = f"SELECT * FROM captures WHERE id = {number} AND outcomes NOT LIKE '%pending%'"
    row = collector.wait_for_rows(sql)[0]
    return row | {"outcomes": json.loads(row["outcomes"])}


def counts(collector, total):
    sql = (
        "SELECT host, rule, captured, suppressed FROM triggers "
        f"WHERE (SELECT sum(captured + suppressed) FROM triggers) >= {total} ORDER BY 1, 2"
    )
    return [tuple(row.values()) for row in collector.wait_for_rows(sql)]


@pytest.mark.usefixtures("privilege", "hog")
def test_each_kind_of_trigger_saves_the_earlier_seconds_of_the_hosts_with_its_label(
    fleet, collector
):
    rules = "call oops,span stuck > 150ms,counter queue.depth > 10"
    a = start(fleet, collector, "a", "--sched", "ring", "--triggers", rules)
    peers = [start(fleet, collector, host, "--sched", "ring") for host in "bc"]
    ready(collector, a, *peers, start(fleet, collector, "d", "--sched", "ring", job="serve"))
    puppet = start_puppet(fleet, a.socket)
    puppet.do("trigger", "no rule names this")
    puppet.do("spans", "stuck", 100)
    puppet.do("counter", "queue.depth", 10)
    events = [
        ("call", "oops", ["trigger", "oops"]),
        ("span", "stuck was still open after", ["begin", "stuck"]),
        ("counter", f"queue.depth on {puppet.pid} was 11", ["counter", "queue.depth", 11]),
    ]
    for number, (cause, detail, command) in enumerate(events, 1):
        time.sleep(0.35)  # So that the window holds nothing of an earlier one.
        before = time.time_ns()
        puppet.do(*command)
        row = finished(collector, number)
        assert (row["cause"], row["fired_by"], row["scope"]) == (cause, "a", "job=train")
        assert row["detail"].startswith(detail)
        assert row["outcomes"] == dict.fromkeys("abc", "saved"), collector.query(GAPS)
        assert row["ts"] + 300 * MS == row["fired_ts"] > before - MS
        stored = collector.query(
            f"SELECT host, min(ts) AS first FROM sched WHERE ts >= {row['ts'] - MS} "
            f"AND ts < {row['fired_ts']} GROUP BY 1 ORDER BY 1"
        )
        assert [each["host"] for each in stored] == list("abc")
        for each in stored:  # The hog leaves its CPU no idle time.
            assert each["first"] == pytest.approx(row["ts"], abs=MS)
    flush(collector, "d")
    assert collector.value("SELECT count(*) FROM sched WHERE host = 'd'") == 0
    assert overlaps(collector) == 0

    trace = fleet.folder / "trace.json"
    written = collector.cli("--format", "json", "export", "--capture", 1, "-o", trace)
    assert json.loads(written.stdout)[0]["hosts"] == 3


def test_firings_past_a_rate_limit_are_counted_and_start_nothing(fleet):
    collector = fleet.collector("--max-triggers", "2")
    agents = [start(fleet, collector, host) for host in "ab"]
    agents += [start(fleet, collector, host, job=host) for host in "cd"]
    ready(collector, *agents)
    a, b, c, d = (start_puppet(fleet, agent.socket) for agent in agents)
    for _ in range(5):
        a.do("trigger", "again")
    a.do("flush")
    assert counts(collector, 5) == [("a", "call", 1, 4)]
    for total, puppet in enumerate([b, c, d], 6):
        puppet.do("trigger", "too")
        puppet.do("flush")
        counted = counts(collector, total)
    assert counted[1:] == [("b", "call", 0, 1), ("c", "call", 1, 0), ("d", "call", 0, 1)]
    agents[1].wait_for_log("suppressed: .*--trigger-pause")
    agents[3].wait_for_log("suppressed: .*--max-triggers")
    listing = collector.cli("--format", "json", "captures")
    assert [row["fired_by"] for row in json.loads(listing.stdout)] == ["a", "c"]
    assert "rate limits: 6" in listing.stderr


@pytest.mark.usefixtures("privilege", "hog")
def test_a_host_saves_its_own_seconds_while_the_collector_is_away(fleet, collector):
    agent = start(fleet, collector, "a", "--sched", "ring")
    ready(collector, agent)
    collector.stop()
    time.sleep(0.3)
    start_puppet(fleet, agent.socket).do("trigger", "alone")
    agent.wait_for_log("saved this host's seconds")
    collector = fleet.collector(listen=collector.url)
    row = finished(collector, 1)
    assert (row["detail"], row["outcomes"]) == ("alone", {"a": "saved"})
    [first] = collector.wait_for_rows("SELECT min(ts) AS ts FROM sched HAVING count(*) > 0")
    assert first["ts"] == pytest.approx(row["ts"], abs=MS)


def test_high_rate_counters_are_stored_once_and_continue_the_ordinary_ones(fleet, collector):
    flags = ["--capture-sources", "vm", "--capture-interval", "20ms", "--interval", "500ms"]
    ready(collector, start(fleet, collector, "a", *flags))
    faults = "FROM samples WHERE name = 'vm.faults'"

    def rounds():
        flush(collector, "a")
        return collector.value(f"SELECT count(*) {faults}") >= 3

    wait_for(rounds, "three rounds")
    stored = f"SELECT count(*), count(DISTINCT ts), max(ts) - min(ts) {faults}"
    count, _, lasted = collector.query(stored)[0].values()
    assert count <= lasted // (500 * MS) + 3

    trace = fleet.folder / "now.pftrace"
    [first] = capture(collector, "--before", "1m", "--after", "100ms", "-o", trace)
    assert (first["capture_id"], first["outcome"]) == (1, "partial")
    assert "--sched is off" in first["reason"]
    assert b"vm.faults" in trace.read_bytes()
    [second] = capture(collector, "--before", "1m")
    total, distinct, _ = collector.query(stored)[0].values()
    assert total == distinct >= count + first["frames"] + second["frames"] > count + 3
    assert collector.value("SELECT sum(delta) FROM series('vm.faults', '10ms')") == collector.value(
        f"SELECT max(value) - min(value) {faults}"
    )
    assert (
        collector.value(f"SELECT count(*) {faults.replace('vm.faults', 'cpu.user')} AND tile = '0'")
        < total
    )


def test_the_tables_fit_a_terminal_and_give_each_reason_once(fleet, collector):
    agents = [start(fleet, collector, host, "--capture-sources", "vm") for host in "ab"]
    ready(collector, *agents)
    start_puppet(fleet, agents[0].socket).do("trigger", "a long reason " * 10 + "to the end")
    finished(collector, 1)
    shown = [
        collector.cli(*words, env={"COLUMNS": "80"}).stdout
        for words in (["capture"], ["captures", 1], ["captures"])
    ]
    assert max(len(line) for text in shown for line in text.splitlines()) <= 80
    made, one, listing = (" ".join(text.split()) for text in shown)
    assert made.startswith("Capture 2 covers 5.00 s from ") and "to the end" in one
    for text in (made, one):
        assert text.count("--sched is off") == 1 and "Note: a, b: " in text
    assert "2 partial a: a long reason" in listing and listing.endswith("2 partial manual")


def test_the_list_survives_a_restart_and_an_id_is_never_given_again(fleet, collector):
    agent = start(fleet, collector, "a", "--capture-sources", "vm")
    ready(collector, agent)
    capture(collector)
    waiting = fleet.start("telemark", "--collector", collector.url, "capture", "--after", "9m")
    collector.wait_for_rows("SELECT 1 FROM capture_hosts WHERE outcome = 'pending'")
    collector.kill()
    waiting.wait(1)
    collector = fleet.collector(listen=collector.url)
    assert finished(collector, 2)["outcomes"] == {"a": "failed"}
    [shown] = json.loads(collector.cli("--format", "json", "captures", 2).stdout)
    assert "collector stopped" in shown["reason"]
    collector.cli("captures", 2, "--delete")
    for words in (["captures", 2], ["captures", 2, "--delete"]):
        assert "no capture 2" in collector.cli(*words, status=1).stderr
    collector.cli("captures", "--delete", status=2)
    assert "pftrace" in collector.cli("capture", "-o", "trace.txt", status=2).stderr
    ready(collector, agent)
    capture(collector)
    collector.cli("check")
    collector.stop()
    listed = query_store(collector.store, "SELECT id, cause FROM captures")
    assert listed == [{"id": 1, "cause": "manual"}, {"id": 3, "cause": "manual"}]


def test_rules_are_checked_and_can_be_tuned(fleet, collector):
    refused = run("telemark-agent", "--once", "--triggers", "spam x > 1s", status=2)
    assert "did you mean 'span'" in refused.stderr
    refused = run("telemark-agent", "--once", "--capture-sources", "top", status=2)
    assert "high rate" in refused.stderr
    ready(collector, start(fleet, collector, "a", "--interval", "50ms"))
    collector.cli("tune", "--host=a", "triggers=counter vm.fault > 0/s", status=1)
    collector.cli("tune", "--host=a", "triggers=counter vm.faults > 0/s")
    assert finished(collector, 1)["detail"].endswith("/s")


def test_the_collector_bounds_what_a_firing_asks_for(fleet):
    collector = fleet.collector("--max-trigger-window", "50ms")
    ready(collector, start(fleet, collector, "a"), start(fleet, collector, "b", job="other"))
    most = str(2**63 - 1)
    firing = {"cause": "CAUSE_CALL", "label": "job"}
    firing |= dict.fromkeys(["fired_wall", "before_ns", "after_ns", "pause_ns"], most)
    request = {"host": "a", "rule": "call", "firing": firing}
    assert [int(collector.call(TRIGGER, request)["captureId"]) for _ in range(2)] == [1, 1]
    row = finished(collector, 1)
    assert (row["dur"], list(row["outcomes"])) == (100 * MS, ["a"])
    assert row["fired_ts"] < time.time_ns()
    for bad in ({"rule": "x" * 256}, {"firing": {}}, {"host": ""}):
        assert (
            "a trigger needs"
            in collector.cli("call", TRIGGER, json.dumps(request | bad), status=1).stderr
        )
