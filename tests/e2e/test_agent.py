"""telemark-agent as a whole program: its options, its grid, its delivery and its process spans."""

import json
import os
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import time
from itertools import pairwise

import pytest

from support import program, run, wait_for

MS = 1_000_000
QUICK = ("--publish-interval", "100ms")
MEMORY = ("--sources", "memory", "--interval", "50ms", *QUICK)
PROCESSES = ("--sources", "process", "--intervals", "process=50ms", *QUICK)


@pytest.fixture
def root(fleet):
    """A host's files, with enough for the sources memory and load."""
    proc = fleet.folder / "root" / "proc"
    proc.mkdir(parents=True)
    (proc / "meminfo").write_text("MemTotal: 1000 kB\nMemFree: 400 kB\n")
    shutil.copyfile("/proc/loadavg", proc / "loadavg")
    shutil.copyfile("/proc/stat", proc / "stat")
    return proc.parent


def nowhere(fleet):
    """Where a collector of the test's own may listen later."""
    return f"ipc://{fleet.folder}/collector.sock"


def flush(collector):
    """Has the one agent publish all that it has read, its backlog too."""
    answers = wait_for(lambda: collector.call("telemark.v1.Admin/Flush").get("answers"))
    assert [answer.get("code", 0) for answer in answers] == [0], answers


def times_of(collector, name, at_least=1):
    sql = f"SELECT ts FROM samples WHERE name = '{name}' AND tile IN ('', '0') ORDER BY ts"
    collector.wait_for_rows(f"SELECT 1 FROM ({sql}) LIMIT 1 OFFSET {at_least - 1}")
    return [row["ts"] for row in collector.query(sql)]


def wait_for_state(collector, source, condition):
    sql = f"SELECT state, reason FROM sources WHERE source = '{source}' AND state {condition}"
    return collector.wait_for_rows(sql)[0]


def assert_each_round_is_stored_or_a_gap(collector, times, interval):
    assert times[1] - times[0] >= 0.49 * interval
    times = times[1:]  # The first reading is off the grid.
    # A batch's gaps are joined, so one that counts later rounds may begin before these.
    gaps = collector.query(f"SELECT * FROM gaps WHERE source = 'memory' AND ts <= {times[-1]}")
    missed = sum(gap["count"] for gap in gaps)
    first = min([times[0] // interval, *((gap["ts"] + interval // 2) // interval for gap in gaps)])
    rounds = [ts // interval for ts in times]
    assert len(set(rounds)) == len(rounds)
    assert len(rounds) + missed == rounds[-1] - first + 1


def doctor(fleet, url, *args):
    flags = ["--doctor", "--format", "json", "--state", fleet.folder / "new", "--collector", url]
    return {row["check"]: row for row in json.loads(run("telemark-agent", *flags, *args).stdout)}


def test_once_prints_a_reading_and_says_what_is_unavailable(fleet, root):
    flags = ["--once", "--root", root, "--sources", "Memory, disk", "--state", fleet.folder / "new"]
    result = run("telemark-agent", *flags, "--format", "json")
    total = {"name": "memory.total", "tile": "", "value": 1024000, "unit": "bytes"}
    assert total in json.loads(result.stdout)
    assert "disk is unavailable" in result.stderr
    assert "proc/diskstats" in result.stderr
    table = run("telemark-agent", *flags).stdout
    assert ["memory.total", "1024000", "bytes"] in [line.split() for line in table.splitlines()]
    assert "memory.total,,1024000,bytes\n" in run("telemark-agent", *flags, "--format=csv").stdout
    assert not (fleet.folder / "new").exists()


def test_once_says_what_the_host_lacks_if_that_leaves_its_table_empty(root):
    once = ["telemark-agent", "--once", "--root", root, "--sources"]
    [warning] = run(*once, "hwmon").stderr.splitlines()
    assert warning.endswith("hwmon is off: this host has no sensor chips")
    assert run(*once, "hwmon,memory").stderr == ""


def test_a_bare_folder_under_the_root_is_not_measured_for_the_hosts_mount(root):
    (root / "proc/mounts").write_text("/dev/sda / ext4 rw 0 0\ntmpfs /data tmpfs rw 0 0\n")
    (root / "data").symlink_to("/proc")  # It is a mount wherever this runs.
    flags = ["--once", "--root", root, "--sources", "filesystems", "--format", "json"]
    result = run("telemark-agent", *flags)
    rows = json.loads(result.stdout)
    sizes = {row["tile"]: row["value"] for row in rows if row["name"] == "filesystem.size"}
    assert sizes == {"/data": shutil.disk_usage("/proc").total}
    assert f"nothing is mounted on {root}" in result.stderr


def test_every_thread_keeps_off_isolated_cpus(fleet, collector, root):
    isolated, *others = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("it needs hardware with two CPUs")
    (root / "sys/devices/system/cpu").mkdir(parents=True)
    (root / "sys/devices/system/cpu/isolated").write_text(f"{isolated}\n")
    agent = fleet.agent(collector, "web-1", "--root", root, *MEMORY)
    times_of(collector, "memory.total")
    threads = [int(tid) for tid in os.listdir(f"/proc/{agent.pid}/task")]
    assert len(threads) > 1
    assert [os.sched_getaffinity(tid) for tid in threads] == [set(others)] * len(threads)


def test_sources_and_tiles_can_be_taken_away():
    flags = ["--once", "--format", "json", "--sources", "-vm,-filesystems", "--include", "cpu=0"]
    rows = json.loads(run("telemark-agent", *flags).stdout)
    spaces = {row["name"].split(".")[0] for row in rows}
    assert "memory" in spaces
    assert "vm" not in spaces
    assert {row["tile"] for row in rows if row["name"] == "cpu.user"} == {"0"}


@pytest.mark.parametrize(
    ("flag", "value", "complaint"),
    [
        ("--sources", "cpu,memroy", "did you mean 'memory'"),
        ("--interval", "1ms", "10ms"),
        ("--intervals", "cpu=1ms", "from 10ms"),
        ("--intervals", "100ms", "cpu=100ms"),
        ("--labels", "train", "job=train"),
        ("--labels", "a=1,a=2", "twice"),
        ("--host", "a\x1b[2Jb", "control characters"),
        ("--root", os.devnull, "not a folder"),
        ("--release-signal", "TERM", "USR1"),
    ],
)
def test_a_bad_option_is_refused_with_the_mend(flag, value, complaint):
    result = run("telemark-agent", "--once", flag, value, status=2)
    assert complaint in result.stderr
    assert "\x1b" not in result.stderr


def test_a_module_in_a_mistyped_folder_is_not_taken_for_a_mistyped_name(fleet):
    flags = ["--once", "--module-dir", fleet.folder / "typo", "--sources", "files"]
    assert "check --module-dir" in run("telemark-agent", *flags, status=2).stderr


def test_doctor_says_what_is_missing_and_whether_the_collector_answers(fleet, collector, root):
    checks = doctor(fleet, collector.url, "--root", root)
    assert [checks[name]["state"] for name in ("memory", "state", "collector")] == ["ok"] * 3
    assert checks["disk"]["state"] == "unavailable"
    assert "proc/diskstats" in checks["disk"]["detail"]
    assert "short processes may be missed" in checks["process"]["detail"]
    assert not (fleet.folder / "new").exists()
    assert doctor(fleet, nowhere(fleet))["collector"]["state"] == "unavailable"


def test_doctor_has_a_row_for_each_perf_event_even_if_it_is_not_counted(fleet):
    for events in (["no_such_pmu/event=1/"], ["cycles", "page-faults", "no_such_pmu/event=1/"]):
        checks = doctor(fleet, nowhere(fleet), "--sources", "perf", "--events", ",".join(events))
        assert [name for name in checks if "." in name] == [f"perf.{name}" for name in events]
        assert checks["perf.no_such_pmu/event=1/"]["state"] == "unavailable"
        assert "no_such_pmu" in checks["perf"]["detail"]


def test_the_first_batch_goes_out_at_once_with_the_labels(fleet, collector):
    slow = ["--interval", "1d", "--publish-interval", "1h"]
    agent = fleet.agent(collector, "web-1", "--labels", "job=train, rack = 7", *slow)
    assert times_of(collector, "memory.total")
    [host] = collector.query("SELECT * FROM hosts")
    assert json.loads(host["labels"]) == {"job": "train", "rack": "7"}
    assert (host["kernel"], host["stopped"]) == (os.uname().release, 0)
    agent.stop(signal.SIGINT)
    assert collector.value("SELECT stopped FROM hosts") == 1
    [clock] = collector.query("SELECT offset, error FROM clocks ORDER BY ts DESC LIMIT 1")
    assert abs(clock["offset"]) <= clock["error"] + MS


def test_a_second_agent_on_one_state_folder_is_refused(fleet):
    first = fleet.agent(nowhere(fleet), "web-1", *MEMORY)
    first.wait_for_log("publishing")
    second = fleet.agent(nowhere(fleet), "web-1", *MEMORY)
    second.wait(1)
    assert "another agent is using the state folder" in second.log()


def test_each_source_is_read_on_the_wall_clocks_grid_at_its_own_interval(fleet, collector):
    flags = ["--sources", "memory,load", "--interval", "1s", "--intervals", "memory=10ms"]
    agent = fleet.agent(collector, "web-1", *flags, "--publish-interval", "1h")
    agent.wait_for_log("answers")
    wait_for(lambda: flush(collector) or len(times_of(collector, "load.running")) >= 4)
    agent.stop()
    slow = times_of(collector, "load.running")
    assert all(ts % 100_000 == 0 for ts in slow)
    assert min(ts % (1000 * MS) for ts in slow[1:]) < 100 * MS
    quick = times_of(collector, "memory.total")
    assert len(quick) > 10 * len(slow)
    assert statistics.mode(round((b - a) / (10 * MS)) for a, b in pairwise(quick)) == 1
    assert_each_round_is_stored_or_a_gap(collector, quick, 10 * MS)


def test_a_stall_is_a_gap_and_no_burst_follows(fleet, collector):
    agent = fleet.agent(collector, "web-1", *MEMORY)
    times_of(collector, "memory.total", 2)
    agent.send_signal(signal.SIGSTOP)
    time.sleep(0.6)
    agent.send_signal(signal.SIGCONT)
    collector.wait_for_rows("SELECT 1 FROM gaps WHERE source = 'memory' AND count >= 5")
    agent.stop()
    assert_each_round_is_stored_or_a_gap(collector, times_of(collector, "memory.total"), 50 * MS)


def test_outages_and_restarts_lose_and_double_nothing(fleet):
    url = nowhere(fleet)
    first = fleet.agent(url, "web-1", *MEMORY)
    first.wait_for_log("wait in the spool")
    alone_at = time.time_ns()
    collector = fleet.collector(listen=url)
    times_of(collector, "memory.total", 3)
    collector.kill()
    time.sleep(0.5)
    stopping_at = time.time_ns()
    first.stop()
    stopped_at = time.time_ns()
    assert "not delivered yet" in first.log()
    agent_id = (first.state / "agent-id").read_text()

    collector = fleet.collector(listen=url)
    second = fleet.agent(url, "web-1", *MEMORY)
    flush(collector)
    times = [ts for ts in times_of(collector, "memory.total") if ts < stopped_at]
    assert times[0] < alone_at
    assert times[-1] > stopping_at - 400 * MS
    assert_each_round_is_stored_or_a_gap(collector, times, 50 * MS)
    assert collector.query("SELECT * FROM gaps WHERE count IS NULL") == []
    assert (second.state / "agent-id").read_text() == agent_id


def test_an_unclean_stop_is_a_gap_of_unknown_count(fleet, collector):
    agent = fleet.agent(collector, "web-1", *MEMORY)
    times_of(collector, "memory.total")
    agent.kill()
    fleet.agent(collector, "web-1", *MEMORY)
    # Until the backlog is in, the collector has a row of its own for the silence.
    sql = "SELECT count, reason FROM gaps WHERE source = 'agent'"
    expected = [{"count": None, "reason": "the agent did not stop cleanly"}]
    wait_for(lambda: collector.query(sql) == expected, "the agent's gap alone")


def test_a_collector_that_never_answers_does_not_hold_up_the_stop(fleet):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        agent = fleet.agent(f"tcp://127.0.0.1:{mute.getsockname()[1]}", "web-1", *MEMORY)
        agent.wait_for_log("publishing")
        agent.stop()
    assert "not delivered yet" in agent.log()


def test_a_pipe_in_a_files_place_costs_that_source_alone_until_it_is_mended(fleet, collector, root):
    meminfo = root / "proc" / "meminfo"
    fleet.agent(collector, "web-1", "--root", root, *MEMORY, "--sources", "load")
    times_of(collector, "memory.total")
    os.link(meminfo, root / "kept")
    os.mkfifo(root / "pipe")
    (root / "pipe").rename(meminfo)
    assert "meminfo" in wait_for_state(collector, "memory", "IN ('failing', 'stuck')")["reason"]
    times_of(collector, "load.running", len(times_of(collector, "load.running")) + 3)
    (root / "kept").rename(meminfo)
    wait_for_state(collector, "memory", "= 'ok'")
    collector.wait_for_rows("SELECT 1 FROM gaps WHERE source = 'memory' AND reason LIKE '%read%'")


def test_a_signal_releases_the_pmu_and_the_next_takes_it_back(fleet, collector):
    agent = fleet.agent(collector, "web-1", "--sources", "perf", *QUICK)
    before = wait_for_state(collector, "perf", "!= 'off'")
    agent.send_signal(signal.SIGUSR1)
    assert "released" in wait_for_state(collector, "perf", "= 'off'")["reason"]
    files = [entry.path for entry in os.scandir(f"/proc/{agent.pid}/fd")]
    assert "anon_inode:[perf_event]" not in map(os.readlink, files)
    agent.send_signal(signal.SIGUSR1)
    assert wait_for_state(collector, "perf", "!= 'off'")["state"] == before["state"]


def test_an_ordinary_user_needs_no_configuration(fleet, collector):
    home, user = fleet.ordinary_user()
    copy = shutil.copy(program("telemark-agent"), home)
    env = {"HOME": home, "XDG_STATE_HOME": ""}
    fleet.start(copy, "--collector", collector.url, *QUICK, env=env, cwd=home, **user)
    assert times_of(collector, "cpu.user")
    assert (home / ".local/state/telemark/agent/spool.db").exists()
    collector.wait_for_rows(f"SELECT 1 FROM spans WHERE pid = {os.getpid()}")
    assert collector.query("SELECT * FROM sources WHERE state != 'ok' AND reason = ''") == []


def test_a_process_is_one_span_across_a_restart_of_the_agent(fleet, collector):
    agent = fleet.agent(collector, "web-1", *PROCESSES)
    wait_for_state(collector, "process", "IN ('ok', 'partial')")
    odd = fleet.folder / "a) b (c"
    odd.symlink_to(shutil.which("sh"))
    with subprocess.Popen([odd, "-c", "read x # secret-word"], stdin=subprocess.PIPE) as child:
        spans = f"SELECT * FROM spans WHERE pid = {child.pid}"
        [opened] = collector.wait_for_rows(f"{spans} AND name = 'a) b (c'")
        parent_id = collector.value(f"SELECT id FROM spans WHERE pid = {os.getpid()}")
        assert (opened["dur"], opened["kind"], opened["parent_id"]) == (None, "process", parent_id)
        assert "secret-word" not in str(opened)
        agent.stop()
        fleet.agent(collector, "web-1", *PROCESSES)
        collector.wait_for_rows("SELECT 1 FROM hosts WHERE NOT stopped")
        assert [(span["id"], span["dur"]) for span in collector.query(spans)] == [
            (opened["id"], None)
        ]
    collector.wait_for_rows(f"{spans} AND dur IS NOT NULL")
    [ended] = collector.query(spans)
    assert ended["id"] == opened["id"]
    assert json.loads(ended["args"])["ppid"] == os.getpid()


def test_short_processes_have_their_names_and_exits_and_threads_are_left_out(fleet, collector):
    fleet.agent(collector, "web-1", *PROCESSES)
    status = wait_for_state(collector, "process", "IN ('ok', 'partial')")
    if status["state"] != "ok":
        pytest.skip(status["reason"])
    threads = """
import os, pathlib, threading
pathlib.Path("/proc/self/comm").write_text("whole")
part = threading.Thread(target=pathlib.Path("/proc/thread-self/comm").write_text, args=["part"])
part.start()
part.join()
print(os.getpid(), part.native_id)
"""
    pid, thread_id = map(int, subprocess.check_output([sys.executable, "-c", threads]).split())
    script = "for i in $(seq 50); do /bin/false; done; kill -TERM $$"
    with subprocess.Popen(["sh", "-c", script]) as shell:
        pass
    [span] = collector.wait_for_rows(f"SELECT * FROM spans WHERE pid = {shell.pid} AND dur > 0")
    args = {key: value for key, value in json.loads(span["args"]).items() if "cgroup" not in key}
    assert args == {"ppid": os.getpid(), "signal": signal.SIGTERM}
    children = collector.query(
        "SELECT name, args ->> 'exit_code' AS code, count(*) AS n FROM spans "
        f"WHERE parent_id = {span['id']} GROUP BY 1, 2 ORDER BY 1"
    )
    assert children == [{"name": "false", "code": 1, "n": 50}, {"name": "seq", "code": 0, "n": 1}]
    assert collector.query(f"SELECT * FROM spans WHERE pid = {thread_id}") == []
    assert collector.query(f"SELECT name FROM spans WHERE pid = {pid}") == [{"name": "whole"}]


def test_without_events_processes_are_polled_and_a_cut_name_does_no_harm(fleet, collector, root):
    process = root / "proc" / "77"
    process.mkdir()
    (process / "stat").write_bytes(
        b"77 (caf\xc3) S 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 100 0 0\n"
    )
    fleet.agent(collector, "web-1", "--root", root, *PROCESSES)
    assert "may be missed" in wait_for_state(collector, "process", "= 'partial'")["reason"]
    [span] = collector.wait_for_rows("SELECT name, pid, dur FROM spans")
    assert span == {"name": "caf\ufffd", "pid": 77, "dur": None}
    shutil.rmtree(process)
    [span] = collector.wait_for_rows("SELECT args FROM spans WHERE dur IS NOT NULL")
    assert json.loads(span["args"]) == {"ppid": 1, "end_unseen": True}
