"""The agent's cost with 1,000 cgroups, and with 50,000 processes."""

import os
import time
from contextlib import ExitStack
from pathlib import Path

from harness import Bench, cpu_ns, peak_rss_bytes, running

PODS = 250  # Of three containers each.
PROCESSES = 50_000
SECONDS = 30
PRESSURE = "some avg10=0.00 avg60=0.00 avg300=0.00 total=5\n"
FILES = {
    "memory.current": "4096\n",
    "memory.max": "max\n",
    "memory.stat": "anon 1\n" + "other_counter 123456\n" * 50 + "pgmajfault 1\n",
    "memory.events": "low 0\nhigh 0\nmax 0\noom 0\noom_kill 0\n",
    "io.stat": "8:0 rbytes=1 wbytes=2 rios=3 wios=4 dbytes=0 dios=0\n",
    "pids.current": "3\n",
    "cpu.pressure": PRESSURE,
    "memory.pressure": PRESSURE,
    "io.pressure": PRESSURE,
}


def cgroups_below(top: Path) -> list[Path]:
    names = ("", "a", "b", "c")
    return [top / f"pod-{pod}" / name for pod in range(PODS) for name in names]


def make_tree(root: Path, quota: str) -> list[Path]:
    top = root / "sys/fs/cgroup"
    for folder in cgroups_below(top):
        folder.mkdir(parents=True)
        for name, text in (FILES | {"cpu.max": f"{quota} 100000\n"}).items():
            (folder / name).write_text(text)
    (top / "cgroup.controllers").touch()
    return cgroups_below(top)


def make_processes(root: Path) -> None:
    (root / "proc/one").mkdir(parents=True)
    (root / "proc/one/stat").write_text("1 (p) S 1 1 1 0 -1 0 0 0 0 0 9 9 0 0 20 0 1 0 5 99 9 0\n")
    for pid in range(1, PROCESSES + 1):
        (root / f"proc/{pid}").symlink_to("one")


def advance(folders: list[Path], tick: int) -> None:
    text = f"usage_usec {tick}\nsystem_usec {tick}\nnr_periods {tick}\nnr_throttled {tick}\n"
    for folder in folders:
        with open(os.open(folder / "cpu.stat", os.O_WRONLY | os.O_CREAT), "w") as file:
            file.write(f"{text}throttled_usec {tick}\n")


def make_real_cgroups(stack: ExitStack) -> bool:
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    points = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    if not points or not os.access(points[0], os.W_OK):
        return False
    top = Path(points[0], f"telemark-bench-{os.getpid()}")
    for folder in [top, *cgroups_below(top)]:
        folder.mkdir()
        stack.callback(folder.rmdir)
    return True


def measure(bench: Bench) -> None:
    busy = make_tree(bench.folder / "busy", "50000")
    advance(busy, 1)
    advance(make_tree(bench.folder / "idle", "max"), 1)
    make_processes(bench.folder / "crowd")
    both = "cgroup,cgroup_quota"
    cases = {
        "no source": (Path("/"), "none"),
        "made-up, idle": (bench.folder / "idle", both),
        "made-up, all throttled": (bench.folder / "busy", both),
        "50,000 processes": (bench.folder / "crowd", "top"),
    }
    with ExitStack() as stack:
        if make_real_cgroups(stack):
            cases["real, idle"] = (Path("/"), both)
        port = stack.enter_context(bench.collector(bench.folder / "store.db")).port
        pids = {}
        for index, (title, (root, sources)) in enumerate(cases.items()):
            flags = [f"--collector=tcp://127.0.0.1:{port}", f"--host=host-{index}"]
            flags += [f"--state={bench.folder}/{index}", f"--root={root}", f"--sources={sources}"]
            agent = running(bench.build / "bin/telemark-agent", *flags, "--log-level=warn")
            pids[title] = stack.enter_context(agent)
        before = {title: cpu_ns(pid) for title, pid in pids.items()}
        start = time.monotonic()
        for tick in range(1, SECONDS + 1):
            advance(busy, tick + 1)
            time.sleep(max(start + tick - time.monotonic(), 0))
        elapsed_ns = (time.monotonic() - start) * 1e9
        for title, pid in pids.items():
            share = (cpu_ns(pid) - before[title]) / elapsed_ns
            bench.figure(f"share of a core, {title}", f"{share:.2%}")
            bench.figure(f"peak memory, {title}", f"{peak_rss_bytes(pid) / 1e6:.1f} MB")
