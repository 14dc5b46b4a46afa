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
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pytest

from cgroups import child_cgroup, favour, limit_cpu, running_in
from puppet import Puppet, settle
from support import BUILD

PROGRAM = BUILD / "tests/workloads/shop"
HOSTS = ("web-1", "web-2", "web-3")
ROUNDS = 40
BAD_ROUNDS = (*range(10, 15), *range(27, 32))  # A quarter of one host's requests, a twelfth of all.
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

    @contextmanager
    def in_a_cgroup(self):
        """Gives the cgroup's folder. Its weight keeps other programs away, as real-time priority
        does, but leaves the threads ordinary ones, which a rival or a quota can hold back."""
        for thread in self.threads():
            os.sched_setscheduler(thread, os.SCHED_OTHER, os.sched_param(0))
        with child_cgroup("cpu") as (folder, _):
            favour(folder)
            (folder / "cgroup.procs").write_text(str(self.pid))
            try:
                yield folder
            finally:
                (folder.parent / "cgroup.procs").write_text(str(self.pid))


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


def flush(shops):
    """All at once, since each waits for its agent's next batch."""
    for shop in shops:
        shop.tell("flush")
    assert [shop.answer() for shop in shops] == [0] * len(shops)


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
                int(measures),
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
        flush(shops)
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
    with shop.in_a_cgroup() as folder, running_in(folder, "sha256sum", "/dev/zero") as rival:
        os.sched_setaffinity(rival.pid, {CPU})
        for thread in shop.threads():
            os.sched_setaffinity(thread, {CPU})
            os.setpriority(os.PRIO_PROCESS, thread, os.getpriority(os.PRIO_PROCESS, 0) + 10)
        yield lambda bad: rival.send_signal(signal.SIGCONT if bad else signal.SIGSTOP)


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
    with shop.in_a_cgroup() as folder:
        yield lambda bad: limit_cpu(folder, 1000 if bad else 20_000, 20_000)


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
    in_real_time: bool


def record(fleet, collector, agents, fault, host, measures):
    """Serves requests with the fault on that host, and waits until the store has them."""
    journal = journal_on_disk if fault is slow_fsync else journal_in_memory
    with open_shops(fleet, agents, measures, journal) as shops:
        in_real_time = sum(shop.run_in_real_time() for shop in shops) == len(shops)
        first = HOSTS.index(host)
        with fault(shops[first]) as before_round:
            since = time.time_ns()
            for number in range(ROUNDS):
                before_round(number in BAD_ROUNDS)
                for shop in shops[first:] + shops[:first]:
                    shop.do("request", shop.items)
            until = time.time_ns()
            flush(shops)
            settle(collector, agents=len(agents))
        return Recording(since, until, [shop.pid for shop in shops], in_real_time)
