"""`telemark up`, which runs a collector and an agent for one host."""

import signal
import socket
from pathlib import Path
from urllib.request import urlopen

from support import cli, query_store, wait_for


def free_url():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def start_up(fleet, url, *args):
    variables = {"XDG_STATE_HOME": fleet.folder, "TELEMARK_SOURCES": "memory"}
    variables |= {"TELEMARK_SOCKET": fleet.folder / "agent.sock"}
    return fleet.start("telemark", "up", "--collector", url, *args, env=variables)


def children_of(process):
    """Those that still run, as a function."""
    pids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    assert len(pids) == 2

    def is_running(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
        except OSError:
            return False

    return lambda: list(filter(is_running, pids))


def test_up_records_this_host_until_ctrl_c(fleet):
    url = free_url()
    up = start_up(fleet, url)
    store = Path(up.wait_for_log(r"Recording this host into (\S+)\n")[1])
    assert store == fleet.folder / "telemark" / "telemark.db"
    wait_for(lambda: "live" in cli("--collector", url, "hosts").stdout)
    with urlopen(up.wait_for_log(r"The page is at (\S+)\n")[1]) as page:
        assert b"<title>Telemark" in page.read()

    second = start_up(fleet, url, "--store", fleet.folder / "second.db")
    second.wait(1)
    assert "already in use" in second.log()

    children = children_of(up)
    up.stop(signal.SIGINT)
    assert children() == []
    assert "warn" not in up.log().lower()
    assert query_store(store, "SELECT stopped FROM hosts") == [{"stopped": 1}]


def test_up_takes_its_programs_with_it_when_killed(fleet):
    up = start_up(fleet, free_url(), "--store", fleet.folder / "new" / "here.db")
    up.wait_for_log("Recording this host into .*/new/here.db")
    children = children_of(up)
    up.kill()
    wait_for(lambda: children() == [])


def test_up_says_so_when_another_program_has_the_port(fleet):
    with socket.create_server(("127.0.0.1", 0)) as other:
        up = start_up(fleet, f"tcp://127.0.0.1:{other.getsockname()[1]}")
        up.wait(1)
    assert "in use" in up.log()
    assert "--collector" in up.log()
    assert "Recording" not in up.log()
