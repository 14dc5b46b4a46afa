"""The daemons on a small tmpfs, which only a mount namespace of the test's own can see."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest

from puppet import count_spans, settle, start_agent, start_puppet
from support import Collector, cli, program, wait_for
from test_delivery import nowhere, spooled_alone
from test_store_care import write_trace


class Disk:
    def __init__(self, fleet, holder, mount):
        self.fleet, self.holder, self.mount = fleet, holder, mount
        self.filler = Path(f"/proc/{holder.pid}/root{mount}/filler")

    def start(self, name, *args, **options):
        user = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        enter = [shutil.which("nsenter"), "--target", self.holder.pid, "--mount", *user]
        return self.fleet.start(*enter, program(name), *args, **options)

    def collector(self, *args, listen="tcp://127.0.0.1:0"):
        flags = ["--store", self.mount / "store.db", "--listen", listen, "--http", "off", *args]
        collector = self.start("telemark-collector", *flags, kind=Collector)
        collector.url = collector.wait_for_log(r"listening on (\S+)\n")[1]
        return collector

    def fill(self):
        with open(self.filler, "ab", buffering=0) as file, suppress(OSError):
            for _ in range(512):
                file.write(bytes(1 << 16))
        assert os.statvfs(self.filler).f_bavail < 16


@pytest.fixture
def disk(fleet):
    mount = fleet.folder / "disk"
    mount.mkdir()
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    script = 'mount -t tmpfs -o size=24m tmpfs "$0" && echo mounted && exec cat'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["unshare", *user, "--mount", "sh", "-c", script, mount], **pipes) as sh:
        if (said := sh.stdout.readline()) != b"mounted\n":
            pytest.skip(f"cannot mount a tmpfs in a namespace: {said.decode()}")
        yield Disk(fleet, sh, mount)


def is_healthy(collector):
    return collector.cli("health", status=None).returncode == 0


def assert_says_full(collector):
    assert "is full" in collector.cli("health", status=1).stderr
    assert collector.call("grpc.health.v1.Health/Check") == {"status": "NOT_SERVING"}
    assert "NOT STORING" in collector.cli("status").stdout


def test_health_fails_with_no_collector(fleet, collector):
    assert collector.cli("health").stdout == "ok\n"
    assert json.loads(collector.cli("--format", "json", "health").stdout) == "ok"
    collector.stop()
    collector.cli("health", status=1)
    assert "collector" in cli("--store", collector.store, "health", status=None).stderr


@pytest.mark.parametrize("restart", [False, True])
def test_a_full_disk_refuses_writes_answers_queries_and_loses_nothing(fleet, disk, restart):
    collector = disk.collector()
    puppet = start_puppet(fleet, start_agent(fleet, collector).socket)
    puppet.do("end", puppet.do("begin", "before"))
    settle(collector, puppet)

    disk.fill()
    during = 0
    while is_healthy(collector):
        puppet.do("end", puppet.do("begin", "during"))
        puppet.do("flush")
        during += 1
        assert during < 2000
    disk.fill()  # What the collector gave up goes too.
    if restart:
        collector.kill()
        disk.fill()
        collector = disk.collector(listen=collector.url)
    puppet.do("end", puppet.do("begin", "refused"))
    puppet.do("flush")
    assert_says_full(collector)
    assert (count_spans(collector, "before"), count_spans(collector, "refused")) == (1, 0)
    collector.cli("backup", fleet.folder / "elsewhere.db")

    disk.filler.unlink()
    wait_for(lambda: is_healthy(collector), "it to recover")
    wait_for(lambda: count_spans(collector, "refused") == 1, "the backlog")
    wait_for(lambda: count_spans(collector, "during") == during, "all of the backlog")
    assert collector.query("SELECT * FROM gaps WHERE source = 'sdk' OR count > 0") == []
    collector.cli("check")


def test_a_store_that_fills_its_own_disk_recovers_through_retention(fleet, disk):
    collector = disk.collector()
    for seed in range(10):
        trace = write_trace(fleet.folder / "t.json", 4500, seed)
        importer = fleet.start("telemark", "--collector", collector.url, "import", trace)
        wait_for(lambda p=importer: not p.is_running() or not is_healthy(collector))
        if importer.is_running():
            importer.kill()
            break
        if importer.wait(None) != 0:
            break
    assert_says_full(collector)
    assert count_spans(collector, "work") >= 9000

    collector.stop()
    collector = disk.collector("--max-size", "16MiB")
    wait_for(lambda: is_healthy(collector), "retention to make room")
    collector.cli("import", write_trace(fleet.folder / "t.json"), "--host", "after")
    collector.cli("check")


def test_a_spool_on_a_nearly_full_disk_shrinks_to_a_lower_limit(fleet, disk):
    state = spooled_alone(fleet)
    with closing(sqlite3.connect(state / "spool.db")) as db, db:
        for _ in range(200):
            db.execute(
                "INSERT INTO batches SELECT id + 1, run_id, sequence + 1, report, layouts,"
                " summary_checksum, summary, checksum, randomblob(100000)"
                " FROM batches ORDER BY id DESC LIMIT 1"
            )
    spool = shutil.copytree(state, disk.filler.with_name("state")) / "spool.db"
    flags = ["--collector", nowhere(fleet), "--state", disk.mount / "state", "--sources", "load"]
    disk.start("telemark-agent", *flags, "--spool-size", "10MiB")
    wait_for(lambda: spool.stat().st_size < 11 << 20, "the spool to shrink")
