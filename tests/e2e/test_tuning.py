"""Options that change while the daemons run: by the named pipe, and by `telemark tune`."""

import json
import os
import shutil
import signal
import stat
import subprocess

import pytest

from puppet import count_spans, settle, start_agent, start_puppet
from secured import Access
from support import BUILD, wait_for
from test_perf import need_whole_cpus

SLOW = ("--sources", "load", "--interval", "1d", "--publish-interval", "100ms")
QUICK = ("--interval", "50ms", "--publish-interval", "100ms")


def tune(collector, *words, host="*", status=0):
    result = collector.cli("--format", "json", "tune", "--host", host, *words, status=status)
    return json.loads(result.stdout)


def values(collector, host="a"):
    return {row["option"]: row["value"] for row in tune(collector, host=host)}


def outcomes(rows):
    return sorted((row["host"], row["outcome"]) for row in rows)


def await_orders(collector, host):
    """Until the host's agent is connected and takes orders."""
    wait_for(lambda: collector.cli("tune", "--host", host, status=None).returncode == 0)


def start(fleet, collector, host, *args):
    agent = fleet.agent(collector, host, *args)
    await_orders(collector, host)
    return agent


def flush(collector):
    answers = collector.call("telemark.v1.Admin/Flush")["answers"]
    assert not any(answer.get("code") for answer in answers), answers


def readings_sql(space, host="a"):
    return f"SELECT count(DISTINCT ts) FROM samples WHERE name GLOB '{space}.*' AND host = '{host}'"


def await_readings(collector, space, more=5):
    least = collector.value(readings_sql(space)) + more
    collector.wait_for_rows(f"SELECT 1 WHERE ({readings_sql(space)}) >= {least}")


def await_state(collector, source, condition):
    sql = f"SELECT * FROM sources WHERE source = '{source}' AND state {condition}"
    return collector.wait_for_rows(sql)[0]


def marks(collector, count):
    sql = "SELECT host, name, args FROM events WHERE class = 'tuning'"
    rows = collector.wait_for_rows(f"{sql} AND (SELECT count(*) FROM ({sql})) >= {count}")
    return [row | {"args": json.loads(row["args"])} for row in rows]


def perf_descriptors(agent):
    listing = subprocess.run(
        ["ls", "-l", f"/proc/{agent.pid}/fd"], capture_output=True, check=False
    )
    return listing.stdout.count(b"perf_event")


def write(pipe, data):
    """Fails at once if nothing reads the pipe."""
    descriptor = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    with open(descriptor, "wb") as file:
        file.write(data)


@pytest.fixture
def pipe(fleet):
    return fleet.folder / "tune"


def test_an_interval_changes_on_the_hosts_that_match_and_is_marked(fleet, collector):
    for host in "a", "a2", "b":
        start(fleet, collector, host, *SLOW)
    rows = tune(collector, "Interval = 20ms", host="a*")
    assert outcomes(rows) == [("a", "changed"), ("a2", "changed")]
    assert {(r["value"], r["was"], r["configured"]) for r in rows} == {("20ms", "1d", "1d")}
    await_readings(collector, "load", 10)
    flush(collector)
    assert collector.value(readings_sql("load", "b")) <= 2  # One more if midnight passed.
    args = {"program": "telemark-agent", "by": "telemark tune", "option": "interval"}
    args |= {"from": "1d", "to": "20ms"}
    assert sorted(marks(collector, 2), key=lambda row: row["host"]) == [
        {"host": host, "name": "interval=20ms", "args": args} for host in ("a", "a2")
    ]

    assert outcomes(tune(collector, "interval=20ms", host="a")) == [("a", "unchanged")]
    assert [r["option"] for r in tune(collector, host="a") if r["outcome"] == "tuned"] == [
        "interval"
    ]
    assert outcomes(tune(collector, "--reset")) == [
        ("a", "changed"),
        ("a2", "changed"),
        ("b", "unchanged"),
    ]
    assert values(collector)["interval"] == "1d"


def test_sources_start_and_stop_and_one_gets_its_own_interval(fleet, collector):
    start(fleet, collector, "a", *SLOW)
    tune(collector, "sources=cpu,load", "intervals=cpu=20ms")
    await_readings(collector, "cpu", 10)
    assert collector.value(readings_sql("load")) <= 2

    tune(collector, "sources=load", "interval=20ms")
    assert await_state(collector, "cpu", "= 'off'")["reason"] == "not in --sources"
    flush(collector)
    last = collector.value(readings_sql("cpu"))
    await_readings(collector, "load", 10)
    assert collector.value(readings_sql("cpu")) == last


def test_processes_and_programs_are_recorded_while_their_sources_are_on(fleet, collector):
    agent = start(fleet, collector, "a", *SLOW)
    for turn in "first", "second":
        puppet = start_puppet(fleet, agent.socket)
        puppet.do("spans", turn, 3)
        flush(collector)
        seen = f"SELECT 1 FROM spans WHERE kind = 'process' AND pid = {puppet.pid}"
        assert (collector.query(seen), count_spans(collector, turn)) == ([], 0)
        tune(collector, "sources=process,sdk")
        collector.wait_for_rows(seen)
        collector.wait_for_rows(f"SELECT 1 FROM spans WHERE name = '{turn}'")
        tune(collector, "--reset", "sources")
        for source in "process", "sdk":
            await_state(collector, source, "= 'off'")
    collector.wait_for_rows("SELECT 1 FROM gaps WHERE source = 'process' AND reason GLOB '* off'")


def test_a_shorter_publish_interval_does_not_wait_for_the_long_one(fleet, collector):
    start(fleet, collector, "a", "--sources=load", "--interval=20ms", "--publish-interval=1h")
    tune(collector, "publish-interval=100ms")
    await_readings(collector, "load", 10)


def test_a_longer_publish_interval_does_not_make_a_host_silent(fleet, collector):
    start(fleet, collector, "a", *SLOW)
    tune(collector, "publish-interval=1h")
    collector.wait_for_rows("SELECT 1 FROM hosts WHERE host = 'a' AND last_seen < ago('4s')")
    found = collector.query("SELECT state, publish_interval_ns FROM hosts WHERE host = 'a'")
    assert found == [{"state": "live", "publish_interval_ns": 3600 * 10**9}]
    assert collector.query("SELECT * FROM gaps WHERE source = 'agent'") == []


def test_isolated_cpus_follow_perf_cpus_and_new_ones_are_counted(fleet, collector, pipe):
    cpus = fleet.folder / "root/sys/devices/system/cpu"
    for cpu in (0, 1):
        (cpus / f"cpu{cpu}/cpufreq").mkdir(parents=True)
        (cpus / f"cpu{cpu}/cpufreq/scaling_cur_freq").write_text("1000\n")
    (cpus / "online").write_text("0-1\n")
    (cpus / "isolated").write_text("1\n")
    flags = ["--root", fleet.folder / "root", "--sources=cpufreq", "--tuning-path", pipe]
    start(fleet, collector, "a", *QUICK, *flags)
    read = "SELECT 1 FROM samples WHERE name = 'cpufreq.current' AND tile = "
    collector.wait_for_rows(read + "'0'")
    assert collector.query(read + "'1'") == []
    write(pipe, b"perf-cpus=0-1\n")
    collector.wait_for_rows(read + "'1'")

    assert collector.value("SELECT cpus FROM hosts WHERE host = 'a'") == 2
    (cpus / "online").write_text("0-3\n")
    collector.wait_for_rows("SELECT 1 FROM hosts WHERE host = 'a' AND cpus = 4")


def test_events_change_and_the_pmu_is_released_before_the_answer(fleet, collector):
    need_whole_cpus()
    agent = start(fleet, collector, "a", *QUICK, "--sources=perf,load", "--events=page-faults")
    await_readings(collector, "perf", 1)
    one_event = perf_descriptors(agent)
    assert one_event > 0
    tune(collector, "events=page-faults,context-switches")
    collector.wait_for_rows("SELECT 1 FROM samples WHERE name = 'perf.context-switches' LIMIT 1")
    assert perf_descriptors(agent) == 2 * one_event

    def release():
        return tune(collector, "pmu=release")[0]["outcome"] != "pending"

    wait_for(release)
    assert perf_descriptors(agent) == 0
    assert "pmu=take" in await_state(collector, "perf", "= 'off'")["reason"]
    tune(collector, "events=page-faults", "interval=40ms")
    await_readings(collector, "load")
    assert perf_descriptors(agent) == 0

    tune(collector, "pmu=take")
    await_readings(collector, "perf")
    assert perf_descriptors(agent) == one_event


def test_the_schedule_is_switched_on_and_off(fleet, collector):
    need_whole_cpus()
    agent = start(fleet, collector, "a", *SLOW)
    collector.cli("capture", status=1)
    tune(collector, "sched=ring")
    collector.cli("capture")
    last = collector.value("SELECT max(ts) FROM sched")
    assert last is not None
    tune(collector, "sched=stream")
    collector.wait_for_rows(f"SELECT 1 FROM sched WHERE ts > {last} LIMIT 1")
    tune(collector, "sched=off")
    wait_for(lambda: perf_descriptors(agent) == 0, "the rings to close")
    await_state(collector, "sched", "= 'off'")


def test_categories_overrule_programs_until_they_are_reset_or_the_agent_goes(fleet, collector):
    agent = start_agent(fleet, collector, "a")
    await_orders(collector, "a")

    def await_recording(puppet, on):
        wait_for(lambda: (puppet.do("spans", "probe", 1) != 0) == on, f"the category to be {on}")

    loud = start_puppet(fleet, agent.socket)
    await_recording(loud, True)
    tune(collector, "categories=-te*")
    await_recording(loud, False)
    loud.do("spans", "silenced", 5)

    tune(collector, "categories=test")
    quiet = start_puppet(fleet, agent.socket, env={"TELEMARK_CATEGORIES": "-*"})
    await_recording(quiet, True)
    quiet.do("spans", "woken", 5)
    await_recording(loud, True)
    settle(collector, loud, quiet)
    assert (count_spans(collector, "silenced"), count_spans(collector, "woken")) == (0, 5)

    tune(collector, "--reset")
    await_recording(quiet, False)
    tune(collector, "categories=-*")
    await_recording(loud, False)
    agent.kill()
    await_recording(loud, True)


def test_the_log_level_changes(fleet, collector):
    agent = start(fleet, collector, "a", *SLOW)
    assert " trace " not in agent.log()
    tune(collector, "log-level=trace")
    agent.wait_for_log(" trace ")


def test_a_request_with_one_bad_word_changes_nothing(fleet, collector):
    agent = start(fleet, collector, "a", *SLOW)
    before = values(collector)
    elsewhere = fleet.folder / "elsewhere"
    paths = "module-dir", "log-file", "LOG_FILE", "tuning-path", "root", "token-file", "config"
    bad = {f"{name}={elsewhere}": "cannot be tuned from the collector" for name in paths} | {
        "gdb-command=true": "cannot be tuned from the collector",
        "sched-ring-size=1MiB": "cannot be tuned from the collector",
        "intervall=1s": "did you mean 'interval'",
        "interval=1s": "given twice",
        "sources=cpuu": "no source is named 'cpuu'",
        "intervals=cpu=1ms": "from 10ms to 1d",
        "events=cylces": "'cycles'",
        "sched=sometimes": "stream",
        "categories=" + "x" * 1024: "1023 bytes",
    }
    for word, reason in bad.items():
        [row] = tune(collector, "interval=20ms", "log-level=debug", word, status=1)
        assert row["outcome"] == "failed"
        assert reason in row["reason"]
    [row] = tune(collector, "--reset", "log-file", status=1)
    assert "cannot be tuned" in row["reason"]
    huge = collector.cli("tune", "--host", "a", "events=" + "x" * 5000, status=1)
    assert "4096 bytes" in huge.stderr
    assert "--host" in collector.cli("tune", "interval=20ms", status=2).stderr
    assert "NAME=VALUE" in collector.cli("tune", "--host", "a", "interval", status=2).stderr

    flush(collector)
    assert values(collector) == before
    assert collector.query("SELECT name FROM events WHERE class = 'tuning'") == []
    assert " changed " not in agent.log()
    assert not elsewhere.exists()


def test_tuning_loads_no_module(fleet, collector):
    folder = fleet.folder / "modules"
    folder.mkdir(0o755)
    shutil.copyfile(BUILD / "tests/workloads/quirky.so", folder / "good.so")
    (folder / "good.so").chmod(0o644)
    start(fleet, collector, "a", *SLOW, "--module-dir", folder)
    tune(collector, "sources=good")
    await_state(collector, "good", "!= 'ok' AND reason GLOB '*is not loaded*'")


def test_a_host_that_is_gone_fails_and_the_others_change(fleet, collector):
    start(fleet, collector, "a", *SLOW)
    gone = start(fleet, collector, "b", *SLOW)
    flush(collector)
    gone.kill()
    assert outcomes(tune(collector, "interval=1h", status=1)) == [("a", "changed"), ("b", "failed")]


def test_only_an_admin_may_tune(fleet):
    access = Access(fleet)
    collector = access.collector()
    access.agent(collector, "a", *SLOW)
    await_orders(collector, "a")
    for name in "agent", "reader":
        collector.credentials = access.flags(name)
        assert "admin" in collector.cli("tune", "--host=a", "interval=1h", status=1).stderr
    collector.credentials = access.flags("admin")
    assert tune(collector, "interval=1h")[0]["was"] == "1d"


def test_the_agents_pipe_takes_untidy_lines_and_outlives_bad_ones(fleet, collector, pipe):
    agent = start(fleet, collector, "a", *SLOW, "--tuning-path", pipe)
    agent.wait_for_log("reading name=value lines")
    assert pipe.stat().st_mode == stat.S_IFIFO | 0o600
    for line, reason in {
        b"interval": "expected name=value",
        b"interval=soon": "soon",
        b"host=b": "host cannot change while telemark-agent runs",
        b"interval=\xff": "it is not text",
        b"x" * 100_000: "it has 100000 bytes",
    }.items():
        write(pipe, line + b"\n")
        agent.wait_for_log(f"is refused: .*{reason}")
    assert " changed " not in agent.log()

    write(pipe, b'\xef\xbb\xbf# faster\r\n\r\n  INTERVAL = "20ms"  # for now\r\nsources=cpu')
    await_readings(collector, "cpu", 10)
    assert sorted((mark["name"], mark["args"]["by"]) for mark in marks(collector, 2)) == [
        ("interval=20ms", "the tuning pipe"),
        ("sources=cpu", "the tuning pipe"),
    ]
    agent.send_signal(signal.SIGHUP)
    agent.wait_for_log("reloaded")
    write(pipe, b"reset sources\n")
    await_readings(collector, "load", 10)
    agent.stop()
    assert not pipe.exists()


def test_a_flag_that_is_not_utf8_does_not_fail_the_answer(fleet, collector):
    start(fleet, collector, "a", *SLOW, "--categories", os.fsdecode(b"db\xff"))
    [row] = tune(collector, "categories=db")
    assert (row["outcome"], row["was"]) == ("changed", "db\ufffd")


def test_the_collectors_pipe_changes_a_limit_and_marks_it(fleet, pipe):
    collector = fleet.collector("--tuning-path", pipe)
    collector.wait_for_log("reading name=value lines")
    write(pipe, b"query-timeout=200ms\n")
    [mark] = marks(collector, 1)
    assert (mark["name"], mark["args"]["program"]) == ("query-timeout=200ms", "telemark-collector")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    assert "200ms" in collector.cli("query", endless, status=1).stderr
    write(pipe, b"reset\n")
    collector.wait_for_log("changed query-timeout: 200ms -> ")
    collector.stop()
    assert not pipe.exists()


def test_a_path_that_is_not_a_private_pipe_of_its_own_is_left_alone(fleet, collector, pipe):
    file, shared = fleet.folder / "file", fleet.folder / "shared"
    file.write_text("interval=20ms\n")
    os.mkfifo(shared)
    shared.chmod(0o666)
    owner = fleet.agent(collector, "owner", *SLOW, "--tuning-path", pipe)
    owner.wait_for_log("reading name=value lines")
    for path, reason in {file: "something else", shared: "other users", pipe: "another"}.items():
        agent = fleet.agent(collector, "a", *SLOW, "--tuning-path", path)
        agent.wait_for_log(f"running without the tuning pipe .*{reason}")
        agent.stop()
        assert path.exists()

    owner.kill()
    heir = fleet.agent(collector, "owner", *SLOW, "--tuning-path", pipe)
    heir.wait_for_log("reading name=value lines")
    write(pipe, b"interval=1h\n")
    heir.wait_for_log("changed interval: 1d -> 1h")
