"""Cgroups, the busiest processes, OOM kills and reboots, through a running agent."""

import json
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest

from cgroups import child_cgroup, limit_cpu, running_in
from support import program, run, wait_for

QUICK = ("--interval", "100ms", "--publish-interval", "100ms")
SPIN = ("sh", "-c", "while :; do :; done")
KILLS = "SELECT ts, pid, args FROM events WHERE class = 'host' AND name = 'oom_kill' ORDER BY pid"


def latest(name, tile, condition="1"):
    where = f"name = '{name}' AND tile = '{tile}' AND {condition}"
    return f"SELECT value FROM samples WHERE {where} ORDER BY ts DESC LIMIT 1"


def test_real_throttling_is_joined_to_a_process_older_than_the_agent(fleet, collector):
    with child_cgroup("cpu") as (folder, path), running_in(folder, *SPIN) as child:
        limit_cpu(folder, 2000)
        fleet.agent(collector, "web-1", "--sources", "cgroup_quota,process", *QUICK)
        [row] = collector.wait_for_rows(
            "SELECT tile, max(value) - min(value) AS held FROM spans JOIN samples ON tile = "
            f"coalesce(args ->> 'cpu_cgroup', args ->> 'cgroup') WHERE pid = {child.pid} AND "
            "samples.name = 'cgroup_quota.throttled_time' GROUP BY 1 HAVING held > 2e8"
        )
        assert row["tile"] == path
        assert collector.value(latest("cgroup_quota.limit", path)) == 0.02


def test_a_process_that_is_moved_has_its_new_cgroup(fleet, collector):
    fleet.agent(collector, "web-1", "--sources", "process", *QUICK)
    with (
        child_cgroup() as (first, before),
        child_cgroup() as (second, after),
        running_in(first, "cat") as child,
    ):
        span = f"SELECT 1 FROM spans WHERE pid = {child.pid} AND args ->> 'cgroup' = "
        collector.wait_for_rows(f"{span} '{before}'")
        (second / "cgroup.procs").write_text(str(child.pid))
        collector.wait_for_rows(f"{span} '{after}'")


def test_a_real_cgroups_counters_are_the_kernels(fleet, collector):
    with child_cgroup() as (folder, path):
        flags = ["--sources", "cgroup,cgroup_perf", "--intervals", "cgroup=100ms", *QUICK]
        flags += ["--events", "page-faults", "--include", f"cgroup_perf={path}"]
        agent = fleet.agent(collector, "web-1", *flags)
        status = "SELECT * FROM sources WHERE source = 'cgroup_perf' AND state"
        [perf] = collector.wait_for_rows(f"{status} != 'off'")
        touch = (
            "import mmap; m = mmap.mmap(-1, 10000 * mmap.PAGESIZE); "
            "m.madvise(mmap.MADV_NOHUGEPAGE); m[::mmap.PAGESIZE] = bytes(10000)"
        )
        with running_in(folder, sys.executable, "-S", "-c", touch) as child:
            assert child.wait() == 0

        def agrees():
            used = int((folder / "cpu.stat").read_text().split()[1]) * 1000
            return collector.wait_for_rows(latest("cgroup.cpu_time", path))[0]["value"] == used > 0

        wait_for(agrees)
        if perf["state"] != "ok":
            pytest.skip(perf["reason"])
        [faults] = collector.wait_for_rows(latest("cgroup_perf.page-faults", path, "value >= 1e4"))
        assert faults["value"] < 15000
        agent.send_signal(signal.SIGUSR1)
        collector.wait_for_rows(f"{status} = 'off' AND reason LIKE '%released%'")


def test_a_busy_process_gets_a_tile(fleet, collector):
    fleet.agent(collector, "web-1", "--sources", "top", "--intervals", "top=100ms", *QUICK)
    with child_cgroup() as (folder, _), running_in(folder, *SPIN) as child:
        collector.wait_for_rows(latest("top.cpu_time", f"{child.pid}:sh", "value > 1e8"))


def test_a_proc_that_hides_other_users_is_named(fleet):
    mount = "mount -t proc -o hidepid=2 proc /proc"
    if subprocess.run(["unshare", "--mount", "sh", "-c", mount], check=False).returncode != 0:
        pytest.skip("mounting a /proc needs root")
    home, _ = fleet.ordinary_user()
    script = f'{mount} && exec setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"'
    agent = [shutil.copy(program("telemark-agent"), home), "--doctor", "--format=json"]
    agent += ["--sources=top,process", f"--state={home}/state", f"--socket={home}/agent.sock"]
    agent += [f"--collector=ipc://{home}/absent"]
    said = run(shutil.which("unshare"), "--mount", "sh", "-c", script, "sh", *agent, status=None)
    hidden = [row["check"] for row in json.loads(said.stdout) if "hides other" in row["detail"]]
    assert sorted(hidden) == ["process", "top"]


class Kernel:
    """A made-up host's log and count of kills."""

    def __init__(self, root, has_log=True):
        self.root, self.lines, self.kills = root, 0, 0
        self.clock_ns = time.monotonic_ns
        (root / "proc").mkdir(parents=True)
        (root / "dev").mkdir()
        if has_log:
            (root / "dev/kmsg").touch()
        self.count(0)

    def log(self, message, priority=3):
        with open(self.root / "dev/kmsg", "a") as log:
            log.write(f"{priority},{self.lines},{self.clock_ns() // 1000},-;{message}\n")
        self.lines += 1

    def count(self, kills):
        self.kills += kills
        (self.root / "draft").write_text(f"oom_kill {self.kills}\n")
        (self.root / "draft").replace(self.root / "proc/vmstat")

    def kill(self, pid, name, why="Out of memory", priority=3):
        sizes = "total-vm:900kB, anon-rss:100kB, file-rss:20kB, shmem-rss:3kB, UID:0"
        self.log(f"{why}: Killed process {pid} ({name}) {sizes}", priority)
        self.count(priority < 8)


def kills(collector, count):
    wait_for(lambda: len(collector.query(KILLS)) >= count, "the kills")
    return [(row["pid"], json.loads(row["args"])) for row in collector.query(KILLS)]


def test_each_kill_is_reported_once_even_while_the_agent_is_down(fleet, collector):
    kernel = Kernel(fleet.folder / "root")
    kernel.kill(1, "before-the-first-run")
    flags = ["--root", kernel.root, "--sources", "oom", *QUICK]
    agent = fleet.agent(collector, "web-1", *flags)
    collector.wait_for_rows(latest("oom.kills", ""))
    kernel.kill(2, "forged", priority=11)
    kernel.log(
        "oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,"
        "oom_memcg=/pod,task_memcg=/pod/a\\x5cx2db,task=x,pid=3,uid=0"
    )
    kernel.kill(3, 'a) "b\\x0a\\xc3', "Memory cgroup out of memory")
    odd = {"victim": 'a) "b\n\ufffd', "resident_bytes": 123 * 1024, "scope": "cgroup"}
    odd |= {"cgroup": "/pod/a\\x2db", "limit_cgroup": "/pod"}
    assert kills(collector, 1) == [(3, odd)]
    agent.stop()
    killed_ns = time.time_ns()
    kernel.kill(4, "unwatched")
    restarted_ns = time.time_ns()
    fleet.agent(collector, "web-1", *flags)
    unwatched = {"victim": "unwatched", "resident_bytes": 123 * 1024, "scope": "host"}
    assert kills(collector, 2) == [(3, odd), (4, unwatched)]
    assert killed_ns - 5e6 < collector.query(KILLS)[1]["ts"] < restarted_ns + 5e6
    kernel.count(2)  # Their lines were lost.
    assert [(pid or 0, args) for pid, args in kills(collector, 3)][0] == (0, {"count": 2})


def test_a_groups_victims_are_listed_once_and_a_full_node_is_not_the_host(fleet, collector):
    kernel = Kernel(fleet.folder / "root")
    fleet.agent(collector, "web-1", "--root", kernel.root, "--sources", "oom", *QUICK)
    collector.wait_for_rows(latest("oom.kills", ""))
    kernel.clock_ns = lambda: 1_000_000_000
    summary = "oom-kill:constraint=CONSTRAINT_{},nodemask=0,{},task_memcg={},task=x,pid={},uid=0"
    kernel.log(summary.format("MEMCG", "oom_memcg=/pod", "/pod/a/b", 3))
    kernel.kill(3, "first", "Memory cgroup out of memory")
    kernel.log("Tasks in /pod/a are going to be killed due to memory.oom.group set")
    kernel.kill(3, "first", "Memory cgroup out of memory")
    kernel.kill(4, "member", "Memory cgroup out of memory")
    kernel.clock_ns = lambda: 2_000_000_000
    kernel.kill(5, "unrelated")
    kernel.log(summary.format("CPUSET", "global_oom", "/pinned", 6))
    kernel.kill(6, "pinned")
    collector.wait_for_rows(latest("oom.kills", "", "value = 5"))
    found = sorted(kills(collector, 4), key=lambda kill: kill[0])
    places = [
        (pid, {k: v for k, v in args.items() if "scope" in k or "cgroup" in k})
        for pid, args in found
    ]
    assert places == [
        (3, {"scope": "cgroup", "cgroup": "/pod/a/b", "limit_cgroup": "/pod"}),
        (4, {"scope": "cgroup", "group_cgroup": "/pod/a", "limit_cgroup": "/pod"}),
        (5, {"scope": "host"}),
        (6, {"scope": "nodes", "cgroup": "/pinned"}),
    ]


def test_without_the_log_kills_are_still_events(fleet, collector):
    kernel = Kernel(fleet.folder / "root", has_log=False)
    kernel.count(5)
    fleet.agent(collector, "web-1", "--root", kernel.root, "--sources", "oom", *QUICK)
    collector.wait_for_rows("SELECT 1 FROM sources WHERE reason LIKE '%not their victims%kmsg%'")
    kernel.count(1)
    assert [args for _, args in kills(collector, 1)] == [{"count": 1}]


def test_a_reboot_is_an_event_and_a_restart_is_not(fleet, collector):
    def run_once():
        agent = fleet.agent(collector, "web-1", "--sources", "none")
        collector.wait_for_rows("SELECT 1 FROM hosts WHERE NOT stopped")
        agent.stop()
        collector.wait_for_rows("SELECT 1 FROM hosts WHERE stopped")
        return agent

    earlier = str(uuid.uuid4())
    (run_once().state / "boot-id").write_text(earlier)
    run_once()
    run_once()
    [event] = collector.query("SELECT * FROM events WHERE class = 'host'")
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    assert event["name"] == "reboot"
    assert json.loads(event["args"]) == {"boot_id": boot_id, "previous_boot_id": earlier}
    assert abs(event["ts"] - (time.time_ns() - time.clock_gettime_ns(time.CLOCK_BOOTTIME))) < 1e9
