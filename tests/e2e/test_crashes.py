"""What a daemon does when it crashes, and what is known of that afterwards."""

import email
import fcntl
import json
import os
import re
import resource
import shlex
import signal
import socket
import subprocess
import termios
import time
from datetime import datetime
from pathlib import Path

import pytest

from support import BUILD, run, wait_for

CRASHER = BUILD / "tests/workloads/crasher"
CRASHES = "SELECT ts, host, pid, name, args FROM events WHERE class = 'crash' ORDER BY ts"
FRAME = r"\(\S*\+0x[0-9a-f]+\) ?\[0x"

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.fixture(params=["agent", "collector"])
def start(request, fleet):
    """Starts either daemon, and waits until it runs."""

    def start_daemon(*args, **options):
        if request.param == "collector":
            return fleet.collector(*args, **options)
        return start_agent(fleet, f"ipc://{fleet.folder}/nobody", "web-1", *args, **options)

    return start_daemon


def start_agent(fleet, collector, host, *args, **options):
    agent = fleet.agent(collector, host, "--sources", "cpu", *args, **options)
    agent.wait_for_log("publishing host")
    return agent


def crash(daemon, number=signal.SIGSEGV):
    daemon.stop(number, -number)
    return daemon.log()


def mock(fleet, status=0):
    """A command that notes how it was run, and a function that gives those notes."""
    path, notes = fleet.folder / "a mock", fleet.folder / "notes"
    path.write_text(
        "#!/usr/bin/python3\n"
        "import json, os, signal, sys\n"
        "text = '' if sys.stdin.isatty() else sys.stdin.read()\n"
        "blocked = list(signal.pthread_sigmask(signal.SIG_BLOCK, []))\n"
        "seen = dict(args=sys.argv[1:], input=text, env=list(os.environ), blocked=blocked)\n"
        f"json.dump(seen, open({str(notes)!r}, 'w'))\n"
        f"sys.exit({status})\n"
    )
    path.chmod(0o755)
    return shlex.quote(str(path)), lambda: json.loads(notes.read_text())


def test_a_crash_is_logged_with_its_time_and_a_backtrace(start):
    daemon = start()
    before = time.time()
    log = crash(daemon, signal.SIGBUS)
    cause = rf"crashed in thread \d+ \(.+\): signal BUS, sent by process {os.getpid()}\n"
    line = re.search(rf"(\S+) error telemark-\w+ \S+ {cause}", log)
    assert before - 0.01 <= datetime.fromisoformat(line[1]).timestamp() <= time.time()
    assert re.search(rf"error \S*telemark-\w+{FRAME}", log)


@pytest.mark.parametrize("thread", ["main", "glib", "nng", "many"])
@pytest.mark.parametrize(
    ("fault", "function"), [("write", "write_to_forbidden_page"), ("overflow", "overflow_stack")]
)
def test_a_real_fault_on_any_thread_is_traced_to_its_function_once(fault, function, thread):
    log = run(CRASHER, "--fault", fault, "--thread", thread, status=-signal.SIGSEGV).stderr
    assert len(re.findall(r"crashed in thread .* signal SEGV at address 0x\w+", log)) == 1
    assert thread not in ("glib", "many") or "(doomed)" in log
    offsets = re.findall(r"crasher\(\+(0x\w+)\)", log)
    assert function in subprocess.check_output(["addr2line", "-fe", CRASHER, *offsets], text=True)


def test_a_failed_assertion_is_recorded_even_with_no_descriptor_left(tmp_path):
    record, log = tmp_path / "record", tmp_path / "log"
    flags = ["--fault", "assert", "--no-descriptors", "--record", record, "--log-file", log]
    stderr = run(CRASHER, *flags, status=-signal.SIGABRT).stderr
    for text in (record.read_text(), log.read_text(), stderr):
        assert re.search(rf"(?s)signal ABRT\n.*{FRAME}", text)


def test_only_the_listed_signals_are_handled(start):
    assert "signal QUIT" in crash(start("--error-signals", "sigquit"), signal.SIGQUIT)
    assert "error" not in crash(start("--error-signals", "QUIT"), signal.SIGABRT)
    assert "error" not in crash(start("--error-signals", "none"), signal.SIGABRT)


def test_without_backtrace_only_the_cause_is_logged(start):
    log = crash(start("--handle-errors", "none"))
    assert "signal SEGV" in log and not re.search(FRAME, log)


def switches(pid):
    """Of each thread."""
    files = Path(f"/proc/{pid}/task").glob("*/status")
    return {file: re.findall(r"ctxt_switches:\s+(\d+)", file.read_text()) for file in files}


def test_freeze_halts_the_other_threads_until_it_is_told_to_stop(start):
    daemon = start("--handle-errors", "freeze")
    daemon.send_signal(signal.SIGSEGV)
    daemon.wait_for_log("frozen: attach a debugger")

    def only_one_thread_wakes():
        before = switches(daemon.pid)
        time.sleep(1.1)  # Several threads of either daemon wake each second.
        return len(before) > 1 and sum(before[k] != v for k, v in switches(daemon.pid).items()) == 1

    wait_for(only_one_thread_wakes, timeout=10)
    daemon.stop(status=-signal.SIGSEGV)


def test_at_a_terminal_enter_ends_the_freeze_in_the_debugger(fleet):
    command, notes = mock(fleet)
    keyboard, terminal = os.openpty()
    collector = fleet.collector(
        *("--handle-errors", "freeze", "--gdb-command", command),
        stdin=terminal,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
    )
    collector.send_signal(signal.SIGSEGV)
    collector.wait_for_log("press Enter")
    os.write(keyboard, b"\n")
    collector.wait(-signal.SIGSEGV)
    assert notes()["args"] == ["-p", str(collector.pid)]
    os.close(keyboard)
    os.close(terminal)


def test_debug_runs_the_command_with_no_shell_and_overrides_freeze(fleet, start):
    command, notes = mock(fleet)
    daemon = start("--handle-errors", "freeze,debug", "--gdb-command", f"{command} 'a b' $(id); *")
    crash(daemon)
    assert notes()["args"] == ["a b", "$(id);", "*", "-p", str(daemon.pid)]
    assert notes()["blocked"] == []


def test_the_real_gdb_sees_the_fault():
    gdb = "gdb -nx -batch -iex 'set debuginfod enabled off' -ex bt"
    flags = ["--handle-errors", "debug", "--gdb-command", gdb]
    shown = run(CRASHER, *flags, status=-signal.SIGSEGV).stdout
    assert re.search(r"(?s)signal handler called.*write_to_forbidden_page", shown)


def test_the_mail_has_the_crash_and_users_text_stays_text(fleet):
    command, notes = mock(fleet)
    footer = "Call José.\n.\nBcc: other@example.org\n$(id) %s"
    flags = ["--error-mail-to", "root, ops@example.org", "--error-mail-footer", footer]
    env = {"TELEMARK_TOKEN": "tmk_" + "a" * 48}
    nobody = f"ipc://{fleet.folder}/nobody"
    agent = start_agent(fleet, nobody, "wéb $1", *flags, "--sendmail-command", command, env=env)
    assert "the crash was mailed" in crash(agent)
    assert notes()["args"] == ["-t", "-i"] and "TELEMARK_TOKEN" not in notes()["env"]
    mail = email.message_from_string(notes()["input"])
    assert mail["To"] == "root,ops@example.org" and mail["Bcc"] is None
    assert mail["Subject"] == r"telemark-agent crashed on w\303\251b $1"
    body = notes()["input"].partition("\n\n")[2]
    assert body.startswith(f"Host: wéb $1\nProcess: {agent.pid}\nTime: 2")
    assert re.search(rf"(?s)signal SEGV.*{FRAME}", body) and body.endswith(f"\n\n{footer}\n")


def test_a_mailer_or_debugger_that_fails_is_named_and_the_crash_goes_on(fleet):
    flags = ["--error-mail-to", "root", "--sendmail-command", mock(fleet, status=75)[0]]
    missing = ["--handle-errors", "debug", "--gdb-command", fleet.folder / "missing"]
    collector = fleet.collector(*flags, *missing)
    assert "install it, or change --gdb-command" in collector.log()
    log = crash(collector)
    assert "not mailed; check --sendmail-command" in log and "cannot run the debugger" in log


@pytest.mark.parametrize(
    ("flag", "value", "hint"),
    [
        ("--error-mail-to", "root\nBcc: x", "bare addresses"),
        ("--error-mail-to", "root,|command", "bare addresses"),
        ("--error-mail-to", "Ops <ops@example.org>", "bare addresses"),
        ("--error-signals", "SEGV,TERM", "not 'TERM'"),
        ("--handle-errors", "none,freeze", "none alone"),
        ("--gdb-command", "gdb 'open", "every quote closed"),
        ("--sendmail-command", "", "a program"),
    ],
)
def test_a_bad_value_is_refused(flag, value, hint):
    assert hint in run("telemark-collector", flag, value, "--print-config", status=2).stderr


def test_a_message_at_the_trigger_level_is_a_crash(fleet):
    mild = fleet.collector("--log-level-trigger", "error")
    mild.send_signal(signal.SIGALRM)
    mild.wait_for_log("warn  the signal ALRM has no use")
    mild.stop()
    strict = fleet.collector("--log-level-trigger", "warn")
    strict.stop(signal.SIGALRM, -signal.SIGABRT)
    assert re.search(rf"(?s)was met by: the signal ALRM has no use.*{FRAME}", strict.log())
    (event,) = fleet.collector().query(CRASHES)
    assert "the signal ALRM" in json.loads(event["args"])["message"]


def check_events(events, daemons, name, host, since_ns):
    assert [(e["name"], e["host"], e["pid"]) for e in events] == [
        (name, host, daemon.pid) for daemon in daemons
    ]
    for event, expected in zip(events, ["SEGV", "ABRT"], strict=True):
        args = json.loads(event["args"])
        assert args["signal"] == expected and re.search(FRAME, args["backtrace"][0])
        assert since_ns < event["ts"] < time.time_ns()


def test_each_crash_of_an_agent_shows_once_even_if_the_collector_was_away(fleet, collector):
    since_ns, crashed = time.time_ns(), []
    for number in (signal.SIGSEGV, signal.SIGABRT):
        crashed.append(start_agent(fleet, f"ipc://{fleet.folder}/nobody", "web-1"))
        crash(crashed[-1], number)
    start_agent(fleet, collector, "web-1").stop()
    agent = start_agent(fleet, collector, "web-1")
    collector.wait_for_rows("SELECT 1 FROM events WHERE class = 'crash' LIMIT 1 OFFSET 1")
    agent.stop()
    check_events(collector.query(CRASHES), crashed, "telemark-agent", "web-1", since_ns)


def test_each_crash_of_the_collector_shows_once(fleet):
    since_ns, crashed = time.time_ns(), []
    for number in (signal.SIGSEGV, signal.SIGABRT):
        crashed.append(fleet.collector())
        crash(crashed[-1], number)
    record = fleet.folder / "store.db-crash"
    saved = record.read_bytes()
    fleet.collector().stop()
    assert not record.exists()
    record.write_bytes(saved)  # As if it had been killed before it could delete the record.
    events = fleet.collector().query(CRASHES)
    check_events(events, crashed, "telemark-collector", socket.gethostname(), since_ns)


def test_a_crash_before_this_boot_keeps_its_time_and_damage_is_passed_over(fleet, collector):
    long_ago = 1_700_000_000_000_000_000
    state = fleet.folder / "web-1.state"
    state.mkdir()
    whole = b"\ntelemark-crash 1 %d 7 8 telemark-agent 0.1.0 ILL\nwhy \xff\n" % long_ago
    (state / "crash").write_bytes(b"\ntelemark-crash 1 17" + whole)
    assert "a crash that cannot be read" in start_agent(fleet, collector, "web-1").log()
    (event,) = collector.wait_for_rows(CRASHES)
    assert (event["ts"], event["pid"]) == (long_ago, 7)
