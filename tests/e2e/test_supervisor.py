"""What the daemons tell a service manager, heard on a socket of the test's own."""

import ctypes
import os
import socket
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import PATIENCE

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_ALL = 0x40000000


@contextmanager
def listening(address):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address.replace("@", "\0"))
        manager.settimeout(PATIENCE)
        yield manager


def unread(manager):
    manager.setblocking(False)
    messages = []
    try:
        while True:
            messages.append(manager.recv(100))
    except BlockingIOError:
        manager.settimeout(PATIENCE)
        return messages


def start(fleet, daemon, **env):
    if daemon == "collector":
        return fleet.collector(env=env)
    nowhere = f"ipc://{fleet.folder}/none"  # An absent collector is no reason for a restart.
    return fleet.agent(nowhere, "h", "--sources=load,sdk", "--publish-interval=100ms", env=env)


@contextmanager
def frozen(process, name):
    """Holds one thread still, as a debugger does, while the others go on."""
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    (thread,) = (int(task.name) for task in tasks if (task / "comm").read_text() == f"{name}\n")
    ptrace = ctypes.CDLL(None, use_errno=True).ptrace
    assert ptrace(PTRACE_SEIZE, thread, None, None) == 0, os.strerror(ctypes.get_errno())
    assert ptrace(PTRACE_INTERRUPT, thread, None, None) == 0
    os.waitpid(thread, WAIT_ALL)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, thread, None, None)


@pytest.mark.parametrize(
    ("daemon", "thread"), [("collector", "writer"), ("agent", "uplink"), ("agent", "apps")]
)
def test_the_watchdog_goes_unfed_while_a_thread_is_stuck(fleet, daemon, thread):
    address = str(fleet.folder / "notify")
    with listening(address) as manager:
        process = start(fleet, daemon, NOTIFY_SOCKET=address, WATCHDOG_USEC=1_000_000)
        assert [manager.recv(100), manager.recv(100)] == [b"READY=1", b"WATCHDOG=1"]
        with frozen(process, thread):
            complaint = f"the thread '{thread}' is stuck"
            earlier = process.log().count(complaint)  # On a loaded machine.
            process.wait_for_log(f"(?s)({complaint}.*){{{earlier + 1}}}")
            unread(manager)
            manager.settimeout(1.2 if daemon == "collector" else 0.4)
            with pytest.raises(TimeoutError):
                manager.recv(100)
            manager.settimeout(PATIENCE)
        assert manager.recv(100) == b"WATCHDOG=1"
        process.stop()
        assert unread(manager)[-1] == b"STOPPING=1"


def test_a_collector_that_is_ready_answers(fleet):
    address, url = f"@{fleet.folder}", f"ipc://{fleet.folder}/rpc"
    with listening(address) as manager:
        flags = ["--store", fleet.folder / "s.db", "--listen", url, "--http", "off"]
        fleet.start("telemark-collector", *flags, env={"NOTIFY_SOCKET": address})
        assert manager.recv(100) == b"READY=1"
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(fleet.folder / "rpc"))


def test_a_start_that_fails_is_never_ready(fleet):
    address = str(fleet.folder / "notify")
    with listening(address) as manager:
        flags = ["--store", f"{os.devnull}/s.db", "--listen", f"ipc://{fleet.folder}/rpc"]
        env = {"NOTIFY_SOCKET": address}
        fleet.start("telemark-collector", *flags, "--http", "off", env=env).wait(1)
        assert unread(manager) == []


@pytest.mark.parametrize("name", ["none", "x" * 200])
def test_a_manager_that_cannot_be_reached_gets_a_warning(fleet, name):
    process = start(fleet, "collector", NOTIFY_SOCKET=fleet.folder / name)
    process.wait_for_log("cannot send READY=1 to the service manager")
    assert process.value("SELECT 1") == 1
