"""`telemark query` as an interactive shell, on a terminal."""

from pathlib import Path

import pytest

from support import wait_for
from terminal import Terminal

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


def test_the_shell_completes_remembers_and_outlives_mistakes(fleet, collector):
    collector.cli("mark", "--host", "web-1", "hello")
    with Terminal(fleet, "--collector", collector.url, "query") as shell:
        shell.answer("telemark> ", "sel\t upper(name) FROM events\n")
        shell.answer(r"\.\.\. ", "WHERE host = 'we\t;\n")
        shell.expect("HELLO")
        shell.answer("telemark> ", "SELECT * FROM event\t")
        shell.answer(r"event_classes +events.*FROM event", "\x03")
        shell.answer("telemark> ", "SELECT * FROM hots;\n")
        shell.expect("'hosts'")
        shell.answer("telemark> ", ".tabels\n")
        shell.expect(r"try \.tables")
        shell.answer("telemark> ", ".tables\n")
        shell.expect(r"samples\s.*series\(name, step, since, until, group_by\)")
        shell.answer("telemark> ", ".format csv\n")
        shell.answer("telemark> ", "SELECT 6 * 7, char(27) || 'c';\n")
        shell.expect(r"42,\\x1bc")
        shell.answer("telemark> ", "\x04")

    with Terminal(fleet, "--collector", collector.url, "query") as shell:
        shell.answer("telemark> ", "\x10\n")  # Ctrl-P: the last entry.
        shell.expect(r"42 +\\x1bc")
        shell.answer("telemark> ", ".quit\n")


def cpu_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().split()[13])


@pytest.mark.parametrize("target", ["--collector", "--store"])
def test_ctrl_c_in_the_shell_cancels_the_query_and_keeps_the_shell(fleet, collector, target):
    is_remote = target == "--collector"
    with Terminal(fleet, target, collector.url if is_remote else collector.store, "query") as shell:
        shell.answer("telemark> ", ENDLESS + "SELECT count(*) FROM n;\n")
        pid = shell.process.pid
        idle = cpu_ticks(pid)
        wait_for(lambda: collector.running_queries() if is_remote else cpu_ticks(pid) > idle + 10)
        shell.type("\x03")
        shell.expect("Cancelled")
        wait_for(lambda: collector.running_queries() == 0)
        shell.answer("telemark> ", "SELECT 6 * 7;\n")
        shell.expect("42")
        shell.answer("telemark> ", "\x04")
