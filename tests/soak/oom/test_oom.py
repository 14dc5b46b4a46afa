"""A real OOM kill. Every agent on the machine sees it, so it is not among the ordinary tests."""

import json
import signal
import sys
import time

import pytest

from cgroups import child_cgroup, running_in
from conftest import fleet  # noqa: F401


def test_a_real_kill_names_its_victim(fleet):  # noqa: F811
    collector = fleet.collector()
    fleet.agent(collector, "web-1", "--sources", "oom")
    [status] = collector.wait_for_rows("SELECT * FROM sources WHERE source = 'oom'")
    if status["state"] != "ok":
        pytest.skip(status["reason"])
    with child_cgroup("memory") as (folder, path):
        limits = {"memory.max": "32M", "memory.swap.max": "0"}
        limits |= {"memory.limit_in_bytes": "32M", "memory.memsw.limit_in_bytes": "32M"}
        for name, value in limits.items():
            if (folder / name).exists():
                (folder / name).write_text(value)
        started_ns = time.time_ns()
        hog = "open('/proc/self/comm', 'w').write('a) hog'); b'x' * (128 << 20)"
        with running_in(folder, sys.executable, "-c", hog) as child:
            assert child.wait() == -signal.SIGKILL
        ended_ns = time.time_ns()
    [event] = collector.wait_for_rows(f"SELECT * FROM events WHERE pid = {child.pid}")
    args = json.loads(event["args"])
    assert 16 << 20 < args.pop("resident_bytes") < 64 << 20
    assert args == {"victim": "a) hog", "scope": "cgroup", "cgroup": path, "limit_cgroup": path}
    assert started_ns - 1e9 < event["ts"] < ended_ns + 1e9
