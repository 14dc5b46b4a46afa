"""The schedule of real processes on this machine's own kernel: streams, rings and captures."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from itertools import count, pairwise
from pathlib import Path

import pytest

from support import BUILD, ROOT, cli, program, query_store, run, wait_for

MS = 1_000_000
CPU = max(os.sched_getaffinity(0))

# A ring takes the switches of every program on the machine, and a test that runs beside ours can
# fill the default one in a blink. Only root may lock more memory than that.
RING_MIB = max(2, 128 // os.cpu_count()) if os.geteuid() == 0 else 2
ROOMY_RING = f"--sched-ring-size={RING_MIB}MiB"
FEWEST_SWITCHES_IN_A_RING = (RING_MIB << 20) // 512  # With a deep stack each time.

# What an actor's script may call. Every actor runs on the one CPU.
PRELUDE = f"""
import os, sys, threading, time
os.sched_setaffinity(0, {{{CPU}}})
def rename(name):
    with open("/proc/thread-self/comm", "w") as comm:
        comm.write(name)
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(3000))
def nap(times, seconds=0.0001):
    for _ in range(times):
        time.sleep(seconds)
"""


def actor(script):
    return [sys.executable, "-S", "-c", PRELUDE + script]


def act(script):
    """Runs an actor to its end. Gives its pid, and the kernel's own account of it."""
    with subprocess.Popen(actor(script)) as child:
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return child.pid, usage


def uncharged_ns():
    """The CPU's interrupt and stolen time so far, which rows have and a thread's account lacks."""
    line = re.search(rf"^cpu{CPU} (.*)", Path("/proc/stat").read_text(), re.MULTILINE)[1]
    return sum(map(int, line.split()[5:8])) * 1000 * MS // os.sysconf("SC_CLK_TCK")


def diagnose(fleet, *args, command=("telemark-agent",), **options):
    flags = ["--doctor", "--format=json", "--sources=none", f"--state={fleet.folder}/new"]
    flags += [f"--collector=ipc://{fleet.folder}/absent", f"--socket={fleet.folder}/new.sock"]
    rows = json.loads(run(*command, *flags, *args, **options).stdout)
    return next(row for row in rows if row["check"] == "sched")


def state_of(collector, host):
    sql = f"SELECT state, reason FROM sources WHERE source = 'sched' AND host = '{host}'"
    return collector.wait_for_rows(sql)[0]


def flush(collector, host):
    def answer():
        request = json.dumps({"hosts": host})
        return collector.cli("call", "telemark.v1.Admin/Flush", request, status=None)

    wait_for(lambda: answer().returncode == 0, f"{host} to take orders")


def capture(collector, *args, status=0):
    return json.loads(collector.cli("--format", "json", "capture", *args, status=status).stdout)


def overlaps(collector):
    return collector.value(
        "SELECT count(*) FROM (SELECT ts, lag(ts + dur) OVER (PARTITION BY host, cpu ORDER BY ts) "
        "AS free_ts FROM sched) WHERE ts < free_ts"
    )


@pytest.fixture(scope="session")
def privilege():
    """Asks perf and not the agent, so that a fault of the agent's cannot skip the tests."""
    command = ["perf", "stat", "-e", "cs", "-C", str(CPU), "true"]
    if subprocess.run(command, capture_output=True, check=False).returncode != 0:
        pytest.skip("recording whole CPUs needs CAP_PERFMON")


@pytest.fixture
def record(fleet, collector, privilege):
    """Starts an agent, and waits until it records and takes orders."""

    def start(mode, *args, host="web-1"):
        flags = ["--sched", mode, ROOMY_RING, "--sources", "cpu,vm,sdk", *args]
        agent = fleet.agent(collector, host, *flags)
        status = state_of(collector, host)
        assert status["state"] == "ok" or "pid namespace" in status["reason"]
        flush(collector, host)
        return agent

    return start


@pytest.fixture
def hog():
    """Its pid."""
    script = "rename('hog'); print(flush=True); burn(120)"
    with subprocess.Popen(actor(script), stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        yield child.pid
        child.kill()


@pytest.mark.parametrize("mode", ["stream", "ring"])
def test_rows_agree_with_the_kernels_own_account(collector, record, hog, mode):
    record(mode, "--publish-interval", "100ms")
    uncharged = -uncharged_ns()
    pid, usage = act("rename('worker'); burn(0.2); nap(40, 0.002)")
    uncharged += uncharged_ns()
    capture(collector, "--before", "2m")

    rows = collector.query(f"SELECT * FROM sched WHERE tid = {pid} ORDER BY ts")
    charged = (usage.ru_utime + usage.ru_stime) * 1000 * MS
    assert charged > 200 * MS
    assert 0.95 * charged < sum(row["dur"] for row in rows) < 1.05 * charged + uncharged + 20 * MS

    # The account is closed a switch or two before the thread's end.
    preempted = sum(row["preempted"] for row in rows)
    blocked = sum(not a["preempted"] and a["ts"] + a["dur"] < b["ts"] for a, b in pairwise(rows))
    assert usage.ru_nivcsw > 0
    assert usage.ru_nvcsw >= 30
    assert preempted == pytest.approx(usage.ru_nivcsw, abs=3)
    assert blocked == pytest.approx(usage.ru_nvcsw, abs=3)

    assert rows[0]["comm"] != "worker"
    assert (rows[-1]["comm"], rows[-1]["pid"], rows[-1]["cpu"]) == ("worker", pid, CPU)
    assert collector.value(f"SELECT comm FROM sched WHERE tid = {hog} ORDER BY ts DESC") == "hog"
    assert overlaps(collector) == 0
    assert collector.query("SELECT * FROM sched WHERE tid <= 0 OR dur NOT BETWEEN 1 AND 1e9") == []
    assert collector.query("SELECT * FROM gaps WHERE source = 'sched'") == []


def test_a_ring_stores_only_the_window_that_is_asked_of_it(collector, record, hog):
    for host in ("web-1", "web-2", "db-1"):
        record("ring", host=host)
    time.sleep(0.4)
    flush(collector, "*")
    assert collector.value("SELECT count(*) FROM sched") == 0

    answers = capture(collector, "--host", "web-*", "--before", "200ms", "--after", "300ms")
    assert [(each["host"], each["outcome"], each["held_ns"]) for each in answers] == [
        ("web-1", "saved", 500 * MS),
        ("web-2", "saved", 500 * MS),
    ]
    stored = collector.query(
        "SELECT host, count(*) AS n, min(ts) AS first, max(ts + dur) AS last FROM sched "
        "GROUP BY 1 ORDER BY 1"
    )
    for answer, rows in zip(answers, stored, strict=True):
        assert (rows["host"], rows["n"]) == (answer["host"], answer["rows"])
        # The hog leaves its CPU no idle time.
        assert rows["first"] == pytest.approx(answer["ts"], abs=MS)
        assert rows["last"] == pytest.approx(answer["ts"] + answer["dur"], abs=MS)


def switches_so_far():
    return int(re.search(r"^ctxt (\d+)", Path("/proc/stat").read_text(), re.MULTILINE)[1])


def test_captures_that_overlap_store_each_moment_once(fleet, collector, record, hog):
    hosts = (f"web-{number}" for number in count())

    def attempt():
        """False if other work on this machine overran the ring, so that a gap is the truth."""
        host, switches = next(hosts), -switches_so_far()
        # A busy machine gets more switches into a ring without the detail.
        agent = record("ring", *([] if host == "web-0" else ["--no-sched-detail"]), host=host)
        pid, _ = act("nap(200)")
        capture(collector, "--before", "50ms")
        flags = ["--collector", collector.url, "capture", "--before", "2m", "--after", "300ms"]
        for command in [fleet.start("telemark", *flags) for _ in range(3)]:
            command.wait()
        rows = f"SELECT count(*) FROM sched WHERE host = '{host}' AND tid = {pid}"
        before = collector.value(rows)
        [last] = capture(collector, "--before", "2m")
        switches += switches_so_far()
        assert collector.value(rows) == before
        assert overlaps(collector) == 0
        assert last["outcome"] == "partial"  # The agent is younger than the window.
        gaps = collector.query(f"SELECT * FROM gaps WHERE source = 'sched' AND host = '{host}'")
        if gaps and switches > FEWEST_SWITCHES_IN_A_RING:
            assert all("overwritten" in gap["reason"] for gap in gaps)
            agent.stop()
            return False
        assert gaps == []
        assert before > 0
        return True

    wait_for(attempt, "a run that the ring can hold")


def assert_lost_time_is_a_gap(collector, pid, usage, reason):
    stored = collector.value(f"SELECT count(*) FROM sched WHERE tid = {pid}")
    assert stored < usage.ru_nvcsw / 2
    gaps = collector.query("SELECT * FROM gaps WHERE source = 'sched'")
    assert gaps
    for gap in gaps:
        assert gap["count"] is None
        assert re.search(f"{reason}.*--sched-ring-size", gap["reason"])
    assert overlaps(collector) == 0
    return gaps


def test_a_stream_that_falls_behind_leaves_a_gap_and_goes_on(collector, record):
    agent = record("stream", "--sched-ring-size", "16KiB")
    agent.send_signal(signal.SIGSTOP)
    pid, usage = act("nap(1000)")
    ended = time.time_ns()
    agent.send_signal(signal.SIGCONT)
    flush(collector, "web-1")
    gaps = assert_lost_time_is_a_gap(collector, pid, usage, "was full")
    assert any(gap["ts"] < ended < gap["ts"] + gap["dur"] + MS for gap in gaps)
    pid, _ = act("nap(10, 0.01)")
    collector.wait_for_rows(f"SELECT 1 FROM sched WHERE tid = {pid}")


def test_what_a_ring_has_overwritten_is_a_gap(collector, record):
    record("ring", "--sched-ring-size", "16KiB")
    began = time.time_ns()
    pid, usage = act("nap(1000)")
    [answer] = capture(collector, "--before", "2m")
    [gap] = assert_lost_time_is_a_gap(collector, pid, usage, "overwritten")
    assert gap["ts"] < began < gap["ts"] + gap["dur"]
    assert answer["outcome"] == "partial"
    after_gap = answer["ts"] + answer["dur"] - gap["ts"] - gap["dur"]
    assert answer["held_ns"] == pytest.approx(after_gap, abs=MS)


def test_a_capture_names_each_host_that_cannot_take_part(fleet, collector, record):
    record("ring", host="a")
    record("ring", host="dead").kill()
    record("ring", host="retired").stop()
    fleet.agent(collector, "off", "--sources", "none")
    assert state_of(collector, "off")["state"] == diagnose(fleet)["state"] == "off"
    flush(collector, "off")
    answers = {each["host"]: each for each in capture(collector, "--before", "1ms", status=1)}
    outcomes = {host: answer["outcome"] for host, answer in answers.items()}
    assert outcomes == {"a": "saved", "dead": "failed", "off": "failed"}
    assert "--sched is off" in answers["off"]["reason"]
    assert "nowhere" in collector.cli("capture", "--host", "nowhere", status=1).stderr
    assert "--before" in collector.cli("capture", "--before", "0s", status=2).stderr
    assert "--after" in collector.cli("capture", "--after", "11m", status=2).stderr


def test_a_long_capture_holds_up_neither_other_orders_nor_the_agents_exit(
    fleet, collector, record, hog
):
    agent = record("ring")
    waiting = fleet.start("telemark", "--collector", collector.url, "capture", "--after", "9m")
    collector.wait_for_rows("SELECT 1 FROM sched LIMIT 1")
    [answer] = collector.call("telemark.v1.Admin/Flush")["answers"]
    assert answer.get("code", 0) == 0
    agent.stop()
    waiting.wait(1)
    assert "failed" in waiting.log()


def in_pid_namespace(*command):
    user = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    unshare = [shutil.which("unshare"), *user, "--pid", "--fork", "--kill-child"]
    trial = subprocess.run([*unshare, "true"], capture_output=True, text=True, check=False)
    if trial.returncode != 0:
        pytest.skip(trial.stderr)
    return [*unshare, *command]


def test_a_thread_in_a_pid_namespace_has_the_hosts_ids(collector, record):
    record("stream")
    script = """
def work():
    rename("boxed")
    burn(0.05)
    print(threading.get_native_id(), os.readlink("/proc/thread-self"))
threading.Thread(target=work).start()
"""
    said = subprocess.check_output(in_pid_namespace(*actor(script)), text=True)
    inner_tid, pid, tid = map(int, re.findall(r"\d+", said))
    assert inner_tid == 2
    flush(collector, "web-1")
    [row] = collector.query(
        f"SELECT pid, sum(dur) AS dur FROM sched WHERE tid = {tid} AND comm = 'boxed' GROUP BY 1"
    )
    assert row["pid"] == pid != tid
    assert row["dur"] > 45 * MS


def test_without_privilege_the_agent_runs_on_and_gives_the_mend(fleet, collector):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 1:
        pytest.skip("kernel.perf_event_paranoid gives every user the privilege")
    home, user = fleet.ordinary_user()
    options = user | {"executable": shutil.copy(program("telemark-agent"), home), "cwd": home}
    flags = ["--sched", "ring", "--sources", "cpu", "--state", home / "state"]
    fleet.agent(collector, "web-1", *flags, **options)
    status = state_of(collector, "web-1")
    assert status["state"] == "unavailable"
    assert "PERFMON" in status["reason"]
    doctor = diagnose(fleet, "--sched", "stream", **options)
    assert (doctor["state"], doctor["detail"]) == (status["state"], status["reason"])
    flush(collector, "web-1")
    assert collector.query("SELECT 1 FROM samples LIMIT 1")
    [saved] = capture(collector)  # Its high-rate counters need no privilege.
    assert (saved["outcome"], saved["reason"]) == ("partial", status["reason"])


def test_rings_past_the_limit_on_locked_memory_are_explained(fleet, privilege):
    dropped = ["setpriv", "--bounding-set=-ipc_lock"] if os.geteuid() == 0 else []
    command = [shutil.which("prlimit"), "--memlock=0", *dropped, program("telemark-agent")]
    row = diagnose(fleet, "--sched=ring", "--sched-ring-size=256MiB", command=command)
    assert row["state"] == "unavailable"
    assert re.search("LimitMEMLOCK.*--sched-ring-size", row["detail"])


def test_a_cpu_that_comes_online_is_recorded_after_a_gap(fleet, collector, record, hog):
    online = fleet.folder / "root/sys/devices/system/cpu/online"
    online.parent.mkdir(parents=True)
    others = os.sched_getaffinity(0) - {CPU}
    if not others:
        pytest.skip("this machine has one CPU")
    online.write_text(f"{min(others)}\n")
    record("stream", "--root", fleet.folder / "root", "--publish-interval", "100ms")
    came = time.time_ns()
    with online.open("r+") as file:
        file.write(f"{min(others)},{CPU}\n")
    [first] = collector.wait_for_rows(f"SELECT ts FROM sched WHERE cpu = {CPU} ORDER BY 1 LIMIT 1")
    [gap] = collector.query("SELECT * FROM gaps WHERE source = 'sched'")
    assert gap["ts"] < came < first["ts"] < gap["ts"] + gap["dur"] + 500 * MS


def test_up_passes_the_mode_to_its_agent(fleet, privilege):
    url, store = f"ipc://{fleet.folder}/up.sock", fleet.folder / "up.db"
    variables = {"TELEMARK_SOURCES": "none", "TELEMARK_SOCKET": fleet.folder / "agent.sock"}
    flags = ["--collector", url, "--store", store, "--sched", "stream"]
    up = fleet.start("telemark", "up", *flags, env=variables)
    wait_for(lambda: "live" in cli("--collector", url, "hosts", status=None).stdout)
    pid, _ = act("")
    up.stop(signal.SIGINT)
    assert query_store(store, f"SELECT 1 FROM sched WHERE tid = {pid}")


def documented_query():
    [sql] = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/schedule.md").read_text(), re.DOTALL)
    return sql


def account_for(span, rows):
    """Its thread's time by kind, by brute force."""
    start, end = span["ts"], span["ts"] + span["dur"]
    own = [row for row in rows if row["ts"] < end and row["ts"] + row["dur"] > start]
    times = Counter(running_ns=0, preempted_ns=0, blocked_ns=0, unknown_ns=0)
    for row, following in pairwise([*own, {"ts": end, "queued_ns": None}]):
        left = min(row["ts"] + row["dur"], end)
        away = following["ts"] - left
        runnable = away if row["preempted"] else min(away, following["queued_ns"] or 0)
        times["running_ns"] += left - max(row["ts"], start)
        times["preempted_ns"] += runnable
        times["blocked_ns"] += away - runnable
    return dict(times)


@pytest.mark.parametrize("boxed", [False, True], ids=["plain", "in_a_pid_namespace"])
def test_the_documented_query_explains_a_slow_span(fleet, collector, record, hog, boxed):
    command = [shutil.which("taskset"), "-c", str(CPU), BUILD / "tests/workloads/checkout"]
    command = in_pid_namespace(*command) if boxed else command
    record("stream", host="web-1")  # It sees the same threads, which must not count twice.
    agent = record("stream", host="web-2")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    shop = fleet.start(*command, env={"TELEMARK_SOCKET": agent.socket}, **pipes)
    own_tid = int(shop.popen.stdout.readline())
    shop.popen.communicate()
    shop.wait()
    [span] = collector.wait_for_rows("SELECT * FROM spans WHERE dur > 0 ORDER BY ts LIMIT 1, 1")
    assert (span["tid"] != own_tid) == boxed
    flush(collector, "web-2")

    [answer] = collector.query(documented_query())
    own = f"SELECT * FROM sched WHERE host = 'web-2' AND tid = {span['tid']} ORDER BY ts"
    times = account_for(span, collector.query(own))
    assert answer == {key: span[key] for key in ("host", "ts", "dur")} | times
    assert answer["running_ns"] > 190 * MS
    assert answer["blocked_ns"] > 290 * MS
    assert answer["preempted_ns"] > 100 * MS
    assert sum(times.values()) == span["dur"]
