"""What real threads block on, how long they wait for a CPU, and the pages that they fault."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest

from support import program, wait_for
from test_sched import (
    CPU,
    MS,
    ROOMY_RING,
    act,
    actor,
    capture,
    diagnose,
    flush,
    hog,
    privilege,
    state_of,
)

__all__ = ["hog", "privilege"]

PAGES = 5000

# Each wait is made by a thread of that name, and is ended once the kernel shows it asleep.
WAITS = """
import fcntl, mmap, select, signal, socket
def wait(name, block, release=lambda: None):
    def work():
        rename(name)
        block()
        rename("done")
    thread = threading.Thread(target=work)
    thread.start()
    asleep = 0
    while thread.is_alive() and asleep < 3:
        time.sleep(0.005)
        try:
            asleep += ") S " in open(f"/proc/self/task/{thread.native_id}/stat").read()
        except OSError:
            pass
    release()
    thread.join()
lock = threading.Lock(); lock.acquire()
wait("mutex", lock.acquire, lock.release)
one, other = open(PATH, "w"), open(PATH, "w")
fcntl.flock(one, fcntl.LOCK_EX)
wait("flock", lambda: fcntl.flock(other, fcntl.LOCK_EX), one.close)
r, w = os.pipe()
wait("pipe", lambda: os.read(r, 1), lambda: os.write(w, b"x"))
epoll = select.epoll(); epoll.register(r, select.EPOLLIN)
wait("epoll", epoll.poll, lambda: os.write(w, b"x"))
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
served = server.accept()[0]
wait("socket", lambda: os.read(client.fileno(), 1), lambda: served.send(b"x"))
wait("sleep", lambda: time.sleep(0.02))
child = os.posix_spawnp("sleep", ["sleep", "60"], os.environ)
wait("child", lambda: os.waitpid(child, 0), lambda: os.kill(child, signal.SIGKILL))
os.write(other.fileno(), bytes(1 << 20))
wait("fsync", lambda: os.fsync(other.fileno()))
"""

EXPECTED = {
    "mutex": ("futex", "lock"),
    "flock": ("flock", "lock"),
    "pipe": ("read", "pipe"),
    "epoll": ("epoll_wait" if os.uname().machine == "x86_64" else "epoll_pwait", "poll"),
    "socket": ("read", "network"),
    "sleep": ("clock_nanosleep", "sleep"),
    "child": ("wait4", "child"),
    "fsync": ("fsync", "disk"),
}


def with_mount(*mount):
    """The agent's command, in a mount namespace of its own that has this mounted."""
    unshare = [shutil.which("unshare"), "--mount", "sh", "-c"]
    trial = subprocess.run(
        [*unshare, " ".join(["mount", *mount])], capture_output=True, text=True, check=False
    )
    if trial.returncode != 0:
        pytest.skip(f"mounting needs privilege: {trial.stderr}")
    return [*unshare, " ".join(["mount", *mount, '&& exec "$@"']), "sh", program("telemark-agent")]


def with_tracefs():
    if Path("/sys/kernel/tracing/events").exists():
        return [program("telemark-agent")]
    return with_mount("-t", "tracefs", "none", "/sys/kernel/tracing")


def start(fleet, collector, mode, *args, command=("telemark-agent",)):
    """Gives what the agent says that it lacks."""
    flags = [f"--collector={collector.url}", "--host=web-1", f"--sched={mode}", "--sources=none"]
    flags += [f"--state={fleet.folder}/state", f"--socket={fleet.folder}/agent.sock"]
    fleet.start(*command, *flags, ROOMY_RING, *args)
    status = state_of(collector, "web-1")
    if "pid namespace" in status["reason"]:
        pytest.skip(status["reason"])
    assert status["state"] == "ok"
    flush(collector, "web-1")
    return status["reason"]


def rows_of(collector, pid):
    capture(collector, "--before", "2m")
    return collector.query(f"SELECT * FROM sched WHERE pid = {pid} ORDER BY ts")


@contextmanager
def on_another_cpu():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, allowed - {CPU} or allowed)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def is_in_memory(folder):
    kind = subprocess.check_output(["stat", "--file-system", "--format=%T", folder], text=True)
    return kind.strip() in ("tmpfs", "ramfs")


@pytest.mark.parametrize("mode", ["stream", "ring"])
def test_each_kind_of_wait_is_named(fleet, collector, privilege, mode):
    if not re.search("^0*[1-9a-f]", Path("/proc/kallsyms").read_text(), re.MULTILINE):
        pytest.skip("the kernel's symbols need CAP_SYSLOG")
    start(fleet, collector, mode)
    pid, _ = act(f"PATH = {json.dumps(str(fleet.folder / 'file'))}\n{WAITS}")
    rows = rows_of(collector, pid)
    for name, expected in EXPECTED.items():
        if name == "fsync" and is_in_memory(fleet.folder):
            continue
        seen = {(row["blocked_in"], row["blocked_on"]) for row in rows if row["comm"] == name}
        # Any thread may also wait for Python's own lock, or for a page.
        seen = {
            each
            for each in seen
            if each == expected or each[0] not in (None, "futex", "page fault")
        }
        assert seen == {expected}, name
    assert all(row["blocked_on"] is None for row in rows if row["preempted"])
    assert rows[-1]["blocked_on"] is None  # It exited.


@pytest.mark.parametrize("mode", ["stream", "ring"])
def test_faults_are_counted_and_placed_in_time(fleet, collector, privilege, hog, mode):
    start(fleet, collector, mode)
    pid, usage = act(f"""
import mmap
memory = mmap.mmap(-1, {PAGES} * mmap.PAGESIZE, mmap.MAP_PRIVATE)
memory.madvise(mmap.MADV_NOHUGEPAGE)
nap(1); rename("calm"); burn(0.03); rename("storm")
for page in range({PAGES}):
    memory[page * mmap.PAGESIZE] = 1
rename("calm"); burn(0.03); nap(1); rename("done")
""")
    rows = rows_of(collector, pid)
    # The kernel's account also has the faults that it takes on a thread's behalf, as in exec.
    assert sum(row["faults"] for row in rows) == pytest.approx(
        usage.ru_minflt + usage.ru_majflt, abs=50
    )
    assert max(row["faults"] for row in rows) == 128
    assert sum(row["faults"] for row in rows if row["comm"] == "storm") == pytest.approx(
        PAGES, abs=150
    )
    assert sum(row["faults"] for row in rows if row["comm"] == "calm") < 150


@pytest.mark.parametrize("mode", ["stream", "ring"])
def test_the_wait_for_a_cpu_agrees_with_the_kernels_account(fleet, collector, privilege, hog, mode):
    """The thread is woken from another CPU, if there is one, and never preempts the hog."""
    assert "queued_ns" not in start(fleet, collector, mode, command=with_tracefs())
    script = """
os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
def waited():
    return int(open("/proc/thread-self/schedstat").read().split()[1])
nap(1); rename("woken"); nap(3, 0.02); before = waited(); print(flush=True)
while os.read(0, 1):
    burn(0.002)  # So that it is the hog's turn.
    print(flush=True)
after = waited(); rename("done"); nap(1); print(after - before)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(actor(script), **pipes) as child, on_another_cpu():
        for _ in range(30):
            child.stdout.readline()
            wait_for(lambda: "running" not in Path(f"/proc/{child.pid}/syscall").read_text())
            child.stdin.write(b"x")
        waited = int(child.communicate()[0])
    rows = [row for row in rows_of(collector, child.pid) if row["comm"] in ("woken", "done")]
    pairs = [(a, b) for a, b in pairwise(rows) if a["comm"] == "woken"]
    blocks = [
        i
        for i, (a, b) in enumerate(pairs)
        if not a["preempted"] and b["ts"] - a["ts"] - a["dur"] > 5 * MS
    ]
    # The kernel leaves the odd wake-up unreported, to `perf record` too.
    timed = [pairs[i][1] for i in blocks[:3]]
    assert any(row["queued_ns"] for row in timed)
    assert not any(row["waker_tid"] for row in timed)
    pairs = pairs[blocks[2] + 1 :]
    woken = [b for _, b in pairs if b["waker_tid"] == os.getpid()]
    assert 28 <= len(woken) <= 31
    assert all(b["ts"] - b["queued_ns"] > a["ts"] for a, b in pairs if b["queued_ns"] is not None)
    queued_ns = sum(row["queued_ns"] for row in woken)
    preempted = sum(b["ts"] - a["ts"] - a["dur"] for a, b in pairs if a["preempted"])
    assert queued_ns > 5 * MS
    assert queued_ns + preempted == pytest.approx(waited, rel=0.1, abs=10 * MS)


def test_each_detail_is_missed_alone_and_with_its_mend(fleet, collector, privilege):
    hidden = with_mount("-t", "tmpfs", "none", "/sys/kernel/tracing")
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("kernel.perf_event_paranoid shows every user the kernel's symbols")
    command = [shutil.which("setpriv"), "--bounding-set=-syslog", *hidden]
    reason = start(fleet, collector, "ring", command=command)
    assert re.search("no blocked_in .*CAP_SYSLOG.* no queued_ns .*mount tracefs", reason)
    assert diagnose(fleet, "--sched=ring", command=command)["detail"] == reason
    rows = rows_of(collector, act("nap(5)")[0])
    assert sum(row["faults"] for row in rows) > 100
    assert {(row["blocked_on"], row["queued_ns"]) for row in rows} == {(None, None)}


def test_the_detail_can_be_left_out(fleet, collector, privilege):
    assert start(fleet, collector, "ring", "--no-sched-detail") == ""
    rows = rows_of(collector, act("nap(5)")[0])
    assert {(row["blocked_on"], row["queued_ns"], row["faults"]) for row in rows} == {(None,) * 3}
