"""Real cgroups for a test, which makes them and removes them."""

import os
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest


def mount_of(controller):
    """The folder of the v1 hierarchy that has the controller; with None, that of v2."""
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, point, kind, options, *_ = line.split()
        if kind == "cgroup2" if controller is None else controller in options.split(","):
            return Path(point)
    return None


@contextmanager
def child_cgroup(controller=None):
    """Gives the folder of a new cgroup, which is v1's if the controller is there, and its path."""
    mount = mount_of(controller) or mount_of(None)
    if mount is None or not os.access(mount, os.W_OK):
        pytest.skip("this user cannot make cgroups here")
    on_v2 = controller and not mount_of(controller)
    if on_v2 and controller not in (mount / "cgroup.subtree_control").read_text().split():
        pytest.skip(f"the {controller} controller is off")
    folder = mount / f"telemark-test-{uuid.uuid4().int % 10**10}"  # Hex could spell a word.
    folder.mkdir()
    try:
        yield folder, f"/{folder.name}"
    finally:
        folder.rmdir()


def limit_cpu(folder, quota_us, period_us=100_000):
    if (folder / "cpu.max").exists():
        (folder / "cpu.max").write_text(f"{quota_us} {period_us}")
    else:
        (folder / "cpu.cfs_period_us").write_text(str(period_us))
        (folder / "cpu.cfs_quota_us").write_text(str(quota_us))


def favour(folder):
    """Gives it 100 times the usual share of a busy CPU."""
    if (folder / "cpu.weight").exists():
        (folder / "cpu.weight").write_text("10000")
    else:
        (folder / "cpu.shares").write_text("102400")


@contextmanager
def running_in(folder, *command):
    """Runs the command in the cgroup, and kills it afterwards."""
    script = 'echo $$ > "$0/cgroup.procs" && exec "$@"'
    with subprocess.Popen(["sh", "-c", script, folder, *command], stdin=subprocess.PIPE) as child:
        try:
            yield child
        finally:
            child.kill()
