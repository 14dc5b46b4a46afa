"""Runs tests/workloads/shop on three hosts, and plants faults in it.

Each host calls the next. Requests go to the hosts in turn and one at a time, so that the hosts,
which share this machine's cores, never slow each other.
"""

import os
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import pytest

from cgroups import child_cgroup, limit_cpu
from puppet import Puppet, settle
from support import BUILD

PROGRAM = BUILD / "tests/workloads/shop"
HOSTS = ("web-1", "web-2", "web-3")
ROUNDS = 40
BAD_ROUNDS = (*range(10, 15), *range(27, 32))  # A quarter of one host's requests, a twelfth of all.
MEASURE_ALL = 15
CPU = max(os.sched_getaffinity(0))


class Shop(Puppet):
    host: str
    journal: int
    items = 1

    def threads(self):
        return map(int, os.listdir(f"/proc/{self.pid}/task"))

    def run_in_real_time(self):
        """Then no other program on this machine adds a fault of its own. It needs privilege."""
        try:
            for thread in self.threads():
                os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(1))
        except PermissionError:
            return False
        return True

    def run_with_nice(self, nice):
        for thread in self.threads():
            os.sched_setscheduler(thread, os.SCHED_OTHER, os.sched_param(0))
            with suppress(PermissionError):
                os.setpriority(os.PRIO_PROCESS, thread, nice)


def connected_pair():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = socket.create_connection(listener.getsockname())
        return client, listener.accept()[0]


def journal_in_memory():
    """A shared disk has slow moments of its own, which would be a second fault."""
    return os.fdopen(os.memfd_create("journal"), "wb")


def journal_on_disk():
    for folder in (tempfile.gettempdir(), "/var/tmp", BUILD):
        kind = subprocess.check_output(["stat", "-f", "-c", "%T", folder], text=True).strip()
        if kind not in ("tmpfs", "ramfs") and os.access(folder, os.W_OK):
            return tempfile.TemporaryFile(dir=folder)
    return pytest.skip("this user can write to no folder on a disk")


@contextmanager
def open_shops(fleet, agents, measures, open_journal):
    with ExitStack() as stack:
        pairs = [[stack.enter_context(end) for end in connected_pair()] for _ in agents]
        shops = []
        for i, agent in enumerate(agents):
            journal = stack.enter_context(open_journal())
            files = [pairs[i - 1][1].fileno(), pairs[i][0].fileno(), journal.fileno()]
            shop = fleet.start(
                PROGRAM,
                *files,
                measures,
                kind=Shop,
                env={"TELEMARK_SOCKET": agent.socket},
                pass_fds=files,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
            )
            stack.callback(shop.stop)
            shop.host, shop.journal = agent.host, journal.fileno()
            shops.append(shop)
        for shop in shops:
            shop.do("flush")
        yield shops


# A fault is a context around the whole run. It gives a function that is told, before each round,
# whether that round is a bad one.


@contextmanager
def no_fault(shop):
    if not shop.run_in_real_time():
        pytest.skip("without real-time priority, other programs would be a fault")
    yield lambda bad: None


@contextmanager
def cpu_hog(shop):
    shop.run_with_nice(-10)
    with subprocess.Popen(["sha256sum", "/dev/zero"]) as rival:
        try:
            for thread in (rival.pid, *shop.threads()):
                os.sched_setaffinity(thread, {CPU})
            os.setpriority(os.PRIO_PROCESS, rival.pid, -20)
            yield lambda bad: rival.send_signal(signal.SIGCONT if bad else signal.SIGSTOP)
        finally:
            rival.kill()


@contextmanager
def page_fault_storm(shop):
    yield lambda bad: bad and shop.do("evict")


@contextmanager
def held_lock(shop):
    yield lambda bad: bad and shop.do("restock", 80_000)


@contextmanager
def slow_fsync(shop):
    def dirty_scattered_pages():
        for page in range(4000):
            os.pwrite(shop.journal, bytes(4096), 2 * page * 4096)

    yield lambda bad: bad and dirty_scattered_pages()


@contextmanager
def throttling(shop):
    shop.run_with_nice(-20)  # A quota does not bind a real-time thread.
    with child_cgroup("cpu") as (folder, _):
        limit_cpu(folder, 20_000, 20_000)
        (folder / "cgroup.procs").write_text(str(shop.pid))
        try:
            yield lambda bad: limit_cpu(folder, 1000 if bad else 20_000, 20_000)
        finally:
            (folder.parent / "cgroup.procs").write_text(str(shop.pid))


@contextmanager
def slow_upstream(shop):
    yield lambda bad: shop.do("lookup-wait", 60_000 if bad else 0)


@contextmanager
def more_work(shop):
    yield lambda bad: setattr(shop, "items", 60 if bad else 1)


@dataclass
class Recording:
    since: int
    until: int
    pids: list


def record(fleet, collector, agents, fault, host, measures):
    """Serves requests with the fault on that host, and waits until the store has them."""
    journal = journal_on_disk if fault is slow_fsync else journal_in_memory
    with open_shops(fleet, agents, measures, journal) as shops:
        for shop in shops:
            shop.run_in_real_time()
        first = HOSTS.index(host)
        with fault(shops[first]) as before_round:
            since = time.time_ns()
            for number in range(ROUNDS):
                before_round(number in BAD_ROUNDS)
                for shop in shops[first:] + shops[:first]:
                    shop.do("request", shop.items)
            until = time.time_ns()
            settle(collector, *shops, agents=len(agents))
        return Recording(since, until, [shop.pid for shop in shops])
