"""The agent's socket: who finds it, and that a program which misbehaves harms no other."""

import fcntl
import os
import shutil
import signal
import socket
import struct
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from puppet import (
    PUPPET,
    ROUNDS,
    count_spans,
    losses,
    record_one_of_each,
    settle,
    start_agent,
    start_puppet,
    status_of,
)
from support import PATIENCE, cli, program, run, wait_for

HELLO = struct.pack("<4sI", b"TMKS", 1)


def assert_others_are_served(collector, bystander):
    bystander.do("spans", "bystander", 1000)
    settle(collector, bystander)
    sql = f"SELECT count(*) FROM spans WHERE pid = {bystander.pid} AND name = 'bystander'"
    assert collector.value(sql) == 1000
    assert collector.query("SELECT reason FROM gaps WHERE reason GLOB '*refused*'") == []


def test_programs_that_scribble_harm_nobody_else(fleet, collector, agent, puppet):
    for seed in range(24):
        vandal = start_puppet(fleet, agent.socket, size_kb=64)
        vandal.do("begin", "open")
        vandal.do("flush")
        agent.send_signal(signal.SIGSTOP)
        record_one_of_each(vandal)
        vandal.do("heap", "heap", 20)
        vandal.do("spans", "filler", 500)
        vandal.do("scribble", seed, 4 ** (seed % 8))
        agent.send_signal(signal.SIGCONT)
        vandal.do("scribble", -seed, 20000 * (seed % 2))
        vandal.kill()
    assert_others_are_served(collector, puppet)
    assert any(gap["count"] is None and "damaged" in gap["reason"] for gap in losses(collector))
    assert collector.query("SELECT * FROM spans WHERE dur IS NULL OR dur < 0") == []
    assert Path(f"/proc/{agent.pid}/maps").read_text().count("/memfd:") == 1


def connect(agent):
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.settimeout(PATIENCE)
    connection.connect(str(agent.socket))
    return connection


def copy_of_buffer(puppet):
    """An unsealed memfd with the same contents as the puppet's buffer."""
    [path] = [fd for fd in Path(f"/proc/{puppet.pid}/fd").iterdir() if "memfd" in os.readlink(fd)]
    copy = os.memfd_create("copy", os.MFD_ALLOW_SEALING)
    os.write(copy, path.read_bytes())
    with pytest.raises(PermissionError):
        os.truncate(path, 0)
    return copy


def test_buffers_that_could_shrink_and_other_nonsense_are_refused(collector, agent, puppet):
    zeros = os.memfd_create("zeros", os.MFD_ALLOW_SEALING)
    os.ftruncate(zeros, 1 << 20)
    fcntl.fcntl(zeros, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW)
    offers = [(HELLO, [fd]) for fd in (copy_of_buffer(puppet), zeros, *os.pipe())]
    for message, descriptors in [*offers, (HELLO, []), (b"GET / HTTP/1.1\r\n\r\n", [])]:
        with connect(agent) as connection:
            socket.send_fds(connection, [message], descriptors)
            assert connection.recv(1) == b""
        for descriptor in descriptors:
            os.close(descriptor)
    reason = status_of(collector, "state = 'partial'")["reason"]
    assert f"refused pid {os.getpid()} of uid {os.getuid()}" in reason
    assert_others_are_served(collector, puppet)


def test_connections_past_the_limit_are_refused_and_free_their_places(fleet, collector):
    limit = ("--nofile=128:128", program("telemark-agent"))
    path = fleet.folder / "agent.sock"
    flags = ["--collector", collector.url, "--state", fleet.folder / "state", "--socket", path]
    flags += ["--host", "host-1", "--sources", "sdk", "--publish-interval", "100ms"]
    agent = fleet.start(shutil.which("prlimit"), *limit, *flags)
    agent.socket = path
    status_of(collector, "state = 'ok'")
    bystander = start_puppet(fleet, path)
    with ExitStack() as connections:
        for _ in range(200):
            connections.enter_context(connect(agent))
        status_of(collector, "reason GLOB '*too many programs*'")
        assert_others_are_served(collector, bystander)
    latecomer = start_puppet(fleet, path)
    assert_others_are_served(collector, latecomer)


def test_a_flood_in_an_outage_costs_only_the_program_that_floods(fleet):
    url = f"ipc://{fleet.folder}/collector.sock"
    flags = ["--sources", "load", "--spool-size", "2MiB", "--publish-interval", "1s"]
    agent = start_agent(fleet, url, "host-1", *flags)
    bystander, flooder = (start_puppet(fleet, agent.socket) for _ in range(2))
    bystander.do("spans", "early", 1000)
    bystander.do("flush")
    written, keeping_up = 0, True
    while keeping_up:
        assert written < 10_000_000, "the agent never held the flood back"
        flooder.do("storm", 1, 5_000)
        written += 50_000
        flooder.tell("flush", 500)
        keeping_up = flooder.answer() == 0
    flooder.do("storm", 2, ROUNDS)
    written += 20 * ROUNDS

    collector = fleet.collector(listen=url)
    assert_others_are_served(collector, bystander)
    settle(collector, flooder)
    assert count_spans(collector, "early") == 1000
    gaps = collector.query("SELECT * FROM gaps WHERE source != 'load' OR reason GLOB '*spool*'")
    assert all(f"(pid {flooder.pid})" in gap["reason"] for gap in gaps)
    stored = collector.value("SELECT count(*) FROM spans WHERE category = 'storm'")
    assert stored + sum(gap["count"] for gap in gaps) == written


def test_threads_in_a_pid_namespace_have_the_hosts_ids(fleet, collector, agent):
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    wrapper = [shutil.which("unshare"), *user, "--pid", "--fork", "--kill-child"]
    if subprocess.run([*wrapper, "true"], check=False).returncode != 0:
        pytest.skip("this user may not make a pid namespace")
    no_leak_check = {
        "ASAN_OPTIONS": "detect_leaks=0"
    }  # It would look itself up in the host's /proc.
    puppet = start_puppet(fleet, agent.socket, wrapper=wrapper, env=no_leak_check)
    puppet.do("spans", "main", 1)
    puppet.do("linger")
    puppet.do("counter", "queue.depth", 1)
    settle(collector, puppet)

    pid = int(Path(f"/proc/{puppet.pid}/task/{puppet.pid}/children").read_text())
    main, lingering = collector.query("SELECT pid, tid FROM spans ORDER BY ts")
    assert main == {"pid": pid, "tid": pid}
    assert lingering["pid"] == pid != lingering["tid"]
    assert lingering["tid"] == max(map(int, os.listdir(f"/proc/{pid}/task")))
    assert collector.value("SELECT tile FROM samples") == str(pid)


def test_a_second_agent_leaves_the_socket_alone_until_it_is_free(fleet, collector, agent):
    start_agent(fleet, collector, "host-2", "--socket", agent.socket)
    assert "another agent" in status_of(collector, "state = 'unavailable'", "host-2")["reason"]
    agent.stop()
    status_of(collector, "state = 'ok'", "host-2")
    assert agent.socket.stat().st_mode & 0o777 == 0o666


def test_a_socket_that_is_removed_is_made_again(fleet, collector, agent):
    agent.socket.unlink()
    assert_others_are_served(collector, start_puppet(fleet, agent.socket))


def test_a_file_in_the_sockets_place_is_kept_and_reported(fleet, collector):
    path = fleet.folder / "host-1.sock"
    path.write_text("precious")
    start_agent(fleet, collector)
    assert "not a socket" in status_of(collector, "state = 'unavailable'")["reason"]
    flags = ["--doctor", "--sources", "sdk", "--state", fleet.folder / "new", "--socket", path]
    assert "not a socket" in run("telemark-agent", *flags, "--collector", collector.url).stdout
    assert path.read_text() == "precious"


def test_with_the_source_off_there_is_no_socket(fleet, collector):
    agent = start_agent(fleet, collector, "host-1", "--sources=-sdk")
    status_of(collector, "state = 'off'")
    assert not agent.socket.exists()


def test_up_and_a_program_find_each_other_with_no_configuration(fleet):
    home, user = fleet.ordinary_user()  # Root's socket would be the host's own.
    for name in ("telemark", "telemark-agent", "telemark-collector"):
        shutil.copy(program(name), home)
    env = {"XDG_RUNTIME_DIR": home / "run", "XDG_STATE_HOME": home / "state", "TELEMARK_SOCKET": ""}
    url = f"ipc://{home}/collector.sock"
    fleet.start(home / "telemark", "up", "--collector", url, env=env, cwd=home, **user)
    path = home / "run" / "telemark" / "agent.sock"
    wait_for(lambda: path.exists() and path.stat().st_mode & 0o777 == 0o666, "the agent to listen")
    copy = shutil.copy(PUPPET, home)
    puppet = start_puppet(fleet, "", executable=copy, env=env, cwd=home, **user)
    puppet.do("spans", "hello", 1)
    sql = "SELECT name FROM spans WHERE category = 'test'"
    wait_for(lambda: "hello" in cli("--collector", url, "query", sql).stdout, "the span")
