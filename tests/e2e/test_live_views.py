"""`telemark top` and `telemark tiles`, in tmux and in pipes."""

import json
import re
import signal

import pytest

from puppet import settle, start_agent, start_puppet
from support import cli
from tmux import Pane

NASTY = "<b>\x1b]0;own\x07\x1b[2J'\u202e"
SHOWN = "<b>\\x1b]0;own\\x07\\x1b[2J'\\u202e"
UTF8 = {"LC_ALL": "C.UTF-8"}
COLOUR = re.compile(r"\x1b\[(\d+;)*(3[0-8]|9\d)[;m]")


@pytest.fixture
def trio(fleet, collector):
    """Three live hosts whose load is 2, 9 and 5, from trees of their own."""
    agents = {}
    for host, load in [("web-1", 2), ("web-2", 9), ("db-1", 5)]:
        proc = fleet.folder / host / "proc"
        proc.mkdir(parents=True)
        (proc / "loadavg").write_text(f"{load}.00 1.00 1.00 1/100 7\n")
        (proc / "stat").write_text("ctxt 5\nbtime 1700000000\nprocesses 3\nprocs_running 1\n")
        flags = [
            "--root",
            proc.parent,
            "--sources=load",
            "--interval=100ms",
            "--publish-interval=100ms",
        ]
        agents[host] = fleet.agent(collector, host, *flags, f"--labels=role={host[:-2]}x")
    collector.wait_for_rows(
        "SELECT count(*) FROM samples WHERE name = 'load.avg1' HAVING count(DISTINCT host) = 3"
    )
    return agents


@pytest.fixture
def frames(collector, puppet):
    """Five frames, in which the first tile has 1,024 to 1,028 bytes."""
    puppet.do("gallery", "g", "first", 0, 4)
    settle(collector, puppet)
    return puppet


def in_order(*hosts):
    return r"\n.".join(f"{host}.*" for host in hosts)


def test_top_sorts_filters_and_opens_a_host(fleet, collector, trio):
    with Pane(fleet, "--collector", collector.url, "top", "--step=200ms") as pane:
        pane.expect(r"^3 hosts  3 live")
        pane.expect(in_order("web-2 +live +9 +█", "db-1 +live +5 +▅", "web-1 +live +2 +▃"))
        pane.press("r")
        pane.expect(in_order("web-1", "db-1", "web-2"))
        pane.press("Left", "Left")
        pane.expect("host↑")
        pane.expect(in_order("db-1", "web-1", "web-2"))

        pane.press("/", "ROLE=WEBX q", "BSpace", "Enter")
        pane.expect(r"/ROLE=WEBX  \(2\)")
        pane.expect_no("db-1")
        pane.press("Down", "Enter")
        pane.expect(r"^web-2  live .*role=webx")
        pane.expect(r"^>load +avg1 +9 ")
        pane.press("Enter")
        pane.expect(r"live  load\.avg1 on web-2")
        pane.press("Escape")
        pane.expect(r"^>load ")
        pane.press("Escape")
        pane.expect(r"^>web-2 ")
        pane.press("Escape")
        pane.expect("db-1")
        pane.quit()


def test_top_marks_stale_hosts_and_outlives_its_collector(fleet, collector, trio):
    with Pane(fleet, "--collector", collector.url, "top", "--step=200ms") as pane:
        pane.expect("3 live")
        trio["db-1"].kill()
        trio["web-1"].stop()
        pane.expect(r"1 live  1 silent  1 stopped")
        pane.expect(r"db-1 +! silent \d")

        collector.send_signal(signal.SIGSTOP)
        pane.expect(r"No news for \d+ s")
        pane.press("/", "stopped", "Enter")
        pane.expect_no("db-1")
        collector.kill()
        pane.expect("trying again")
        pane.expect("web-1")
        back = fleet.collector(listen=collector.url)
        pane.expect("^q quit")
        back.send_signal(signal.SIGSTOP)
        pane.expect(r"No news")
        pane.quit("C-c")
        back.send_signal(signal.SIGCONT)


def test_top_waits_for_the_first_host(fleet, collector):
    with Pane(fleet, "--collector", collector.url, "top", "--step=200ms") as pane:
        pane.expect("No host yet: start telemark-agent")
        fleet.agent(
            collector, "late", "--sources=cpu", "--interval=100ms", "--publish-interval=100ms"
        )
        pane.expect(r"late +live +[\d.]+%")
        pane.quit()


@pytest.mark.parametrize("command", [["top", "g.plain", "g.plus", "g.room"], ["tiles", "g"]])
def test_any_size_will_do(fleet, collector, frames, command):
    with Pane(fleet, "--collector", collector.url, *command, env={"COLUMNS": 100}) as pane:
        pane.expect("^q quit")
        for columns, rows in [(30, 8), (12, 3), (2, 2), (1, 1), (200, 50), (44, 12)]:
            pane.resize(columns, rows)
            pane.press("Right", "Down", "Up")
            if columns > 10:
                pane.expect(rf"\A(.*\n){{{rows - 1}}}q quit.*\n\Z")
        pane.expect("host-1")
        pane.quit()


def test_tiles_pauses_steps_and_replays_what_is_stored(fleet, collector, frames):
    with Pane(fleet, "--collector", collector.url, "tiles", "g.plus") as pane:
        pane.expect(r"^ live  g\.plus on host-1 .* first$")
        pane.expect(r"^\[▃{4}\]\+{4}─▁{4} □{4}│█{4} ·{4} {6}▅{4}$")
        pane.expect(r"^□ 0 +▃ 1,024 .* \+ 4,096\+ +· NOT USED")
        pane.expect(r"^block first +Used: 1,028 bytes")
        pane.expect(r"^Summary +Used: 9,000 bytes")
        pane.expect(r"(^[ >][\d:.]{12} ▃{4}\+{4}▁{4}□{4}█{4}·{4} {4}▅{4} first\n){5}")

        pane.press("Space")
        pane.expect("^ paused ")
        frames.do("gallery", "g", "first", 5, 6)  # The program runs on.
        settle(collector, frames)
        pane.press("Up", "Up")
        pane.expect("Used: 1,026 bytes")
        pane.press("Down")
        pane.expect("Used: 1,027 bytes")
        pane.press("Home")
        pane.expect("Used: 1,024 bytes")
        pane.press("-", "-", "Space")
        pane.expect(r"^ replay 1/s (.*\n)+block first +Used: 1,02[5-9]")
        pane.press("+", "+", "+")
        pane.expect(r"^ live (.*\n)+block first +Used: 1,030")

        pane.press("Right")
        pane.expect(r"^block 1 +Used: 5,000 \(4,096\+\) bytes")
        pane.press("BTab", "BTab", "BTab")
        pane.expect(r"g\.age on")
        pane.expect(r"^A free +B young +C old")
        pane.quit()


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_no_color_is_obeyed(fleet, collector, frames, no_colour):
    with Pane(
        fleet, "--collector", collector.url, "tiles", "g", env={"NO_COLOR": no_colour}
    ) as pane:
        pane.expect("^q quit")
        assert bool(COLOUR.search(pane.text("-e"))) == (no_colour == "")
        assert ("38;5;209m" in pane.text("-e")) == (no_colour == "")  # The stream's #ff8040.
        pane.quit()


def test_names_stay_text(fleet, collector):
    host = "<i>\"日本'%s%n"
    puppet = start_puppet(fleet, start_agent(fleet, collector, "plain", "--host", host).socket)
    puppet.do("gallery", "g", NASTY, 0, 0)
    settle(collector, puppet)
    [stored] = collector.query("SELECT tile FROM samples WHERE name = 'g.plain' AND value = 1024")
    shown = (
        stored["tile"]
        .replace("\x1b", "\\x1b")
        .replace("\x07", "\\x07")
        .replace("\u202e", "\\u202e")
    )
    assert shown == SHOWN
    with Pane(fleet, "--collector", collector.url, "top", size=(160, 30)) as pane:
        pane.expect(f"^>{re.escape(host)} ")
        pane.press("Enter")
        pane.expect("^>g ")
        pane.press("Enter")
        pane.expect(f"^block {re.escape(SHOWN)} ")
        assert "own" not in pane.tmux("display", "-p", "#{pane_title}")
        pane.quit()
    printed = collector.cli("tiles", "g", env=UTF8 | {"COLUMNS": 200}).stdout
    assert SHOWN in printed and "\x1b" not in printed


def test_a_pipe_gets_one_plain_picture(collector, trio):
    narrow = collector.cli("top", "load.avg*", env={"COLUMNS": 40})
    assert "no room for 2 of the counters" in narrow.stderr
    lines = collector.cli("top", "--sort", "host", env={"LC_ALL": "C"}).stdout.splitlines()
    assert lines[0].startswith("3 hosts  3 live")
    assert [line.split()[:3] for line in lines[2:]] == [
        ["db-1", "live", "5"],
        ["web-1", "live", "2"],
        ["web-2", "live", "9"],
    ]
    assert "".join(lines).isascii()
    rows = json.loads(collector.cli("--format=json", "top", "--host=web-*", "load.avg1").stdout)
    assert rows == [
        {"host": f"web-{n}", "state": "live", "load.avg1": v} for n, v in [(2, 9), (1, 2)]
    ]


def test_a_stopped_store_is_shown_where_its_data_is(fleet, collector, frames, agent):
    at = collector.value("SELECT ts FROM samples WHERE name = 'g.plain' AND value = 1025")
    agent.stop()
    collector.stop()
    store = ("--store", collector.store)
    picture = cli(*store, "tiles", "g.percent", "--at", at, env={"LC_ALL": "C"}).stdout
    assert " :::: @@@@~____ ____|@@@@ ....      ****\n" in picture
    assert len(re.findall(r"first$", picture, re.MULTILINE)) == 3
    rows = json.loads(cli(*store, "--format=json", "tiles", "g.percent", "--at", at).stdout)
    assert rows[0]["text"] == "Used: 1,025 bytes  (25.0%)"
    assert re.search(r"host-1 +stopped +[\d.]+k", cli(*store, "top", "g.plain").stdout)


def test_what_matches_nothing_is_an_error_with_the_mend(collector, frames):
    for args, status, complaint in [
        (["tiles", "gg"], 1, "no space"),
        (["tiles", "g.plian"], 1, "g.plain"),
        (["tiles", "g", "--host", "host-2"], 1, "host-1"),
        (["tiles", "g", "--at", "teatime"], 2, "--at"),
        (["top", "g.plian"], 1, "g.plain"),
        (["top", "--sort", "size"], 2, "--sort takes"),
    ]:
        assert complaint in collector.cli(*args, status=status).stderr, args
