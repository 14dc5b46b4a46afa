"""Runs Telemark's programs for a test. The fixtures in conftest.py hand these out.

def test_an_agent_shows_up(fleet, collector):
    fleet.agent(collector, "web-1", "--interval", "100ms")
    assert collector.wait_for_rows("SELECT host FROM hosts") == [{"host": "web-1"}]
"""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TMK_BUILD_DIR", ROOT / "build")).resolve()
SHARED = ROOT.parent / "shared"

# Only a failing test waits this long, so it is generous enough for a loaded machine.
PATIENCE = int(os.environ.get("TMK_PATIENCE", 60))

NOBODY = 65534

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")


def program(name):
    return BUILD / "bin" / name


def shared_file(relative):
    """A public test file from the checkout's sibling. Skips the test if it is absent."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"{path} is absent")
    return path


def environment(extra=None):
    """Ours, without whatever could configure Telemark behind the test's back.

    The socket is one that cannot exist, so that nothing falls back on this host's own.
    """
    clean = {k: v for k, v in os.environ.items() if not k.startswith("TELEMARK_")}
    extra = {k: str(v) for k, v in (extra or {}).items()}
    nothing = {"TELEMARK_CONFIG": os.devnull, "TELEMARK_SOCKET": f"{os.devnull}/agent.sock"}
    # A test that is slow must not find the daemons' own counters among its samples.
    nothing["TELEMARK_STATS_INTERVAL"] = "1d"
    return clean | nothing | {"G_DEBUG": "fatal-criticals"} | extra


def wait_for(condition, what=None, timeout=PATIENCE):
    """Polls until `condition()` is truthy, and gives that value."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what or 'a condition'}; last saw {value!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value


def run(name, *args, status=0, env=None, timeout=PATIENCE, **options):
    """Runs a program to its end, checks its exit status (None: any), and gives the result.

    `options` go to subprocess.run, such as input= or cwd=.
    """
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        [program(name), *map(str, args)],
        env=environment(env),
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=timeout,
        check=False,
        **options,
    )
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    assert status in (
        None,
        result.returncode,
    ), f"{name} {args} exited with {result.returncode}, not {status}:\n{result.stderr}"
    return result


def cli(*args, **options):
    """Runs `telemark`, as `run` does."""
    return run("telemark", *args, **options)


def query_store(store, sql):
    """The rows, as dictionaries, straight from a store's file."""
    return json.loads(cli("--store", store, "--format", "json", "query", sql).stdout)


class Process:
    """A program in the background. Its stderr goes to `log_path`, and so does its stdout unless
    `options` (for subprocess.Popen) say otherwise."""

    def __init__(self, name, args, log_path, env=None, **options):
        self.log_path = log_path
        self.status_was_checked = False
        with open(log_path, "wb") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | options
            self.popen = subprocess.Popen(
                [program(name), *map(str, args)], env=environment(env), **options
            )
        self.pid = self.popen.pid

    def log(self):
        return self.log_path.read_text(errors="replace")

    def is_running(self):
        return self.popen.poll() is None

    def wait_for_log(self, pattern):
        """Gives the match of a regular expression, once the log has one."""

        def search():
            running = self.is_running()
            match = re.search(pattern, self.log())
            assert match or running, f"it exited without logging {pattern!r}:\n{self.log()}"
            return match

        return wait_for(search, f"{pattern!r} in {self.log_path.name}")

    def send_signal(self, number):
        self.popen.send_signal(number)

    def wait(self, status=0):
        """Waits for it to exit, checks its status (None: any; -N: signal N), and gives that."""
        self.status_was_checked = True
        try:
            actual = self.popen.wait(PATIENCE)
        finally:
            self.popen.kill()
        assert status in (None, actual), f"{self.log_path.stem} exited with {actual}, not {status}"
        return actual

    def stop(self, number=signal.SIGTERM, status=0):
        self.send_signal(signal.SIGCONT)  # First: during the exit it hangs LeakSanitizer.
        self.send_signal(number)
        return self.wait(status)

    def kill(self):
        """kill -9."""
        self.stop(signal.SIGKILL, -signal.SIGKILL)


class Collector(Process):
    """A collector that is listening at `url`, on the file `store`."""

    url: str
    store: Path
    credentials = ()

    @property
    def http(self):
        """The page's address, if it was started with one."""
        return self.wait_for_log(r"serving HTTP at (\S+)\n")[1]

    def cli(self, *args, **options):
        return cli("--collector", self.url, *self.credentials, *args, **options)

    def query(self, sql):
        """The rows, as dictionaries."""
        return json.loads(self.cli("--format", "json", "query", sql).stdout)

    def value(self, sql):
        """The first column of the first row, or None if there is no row."""
        rows = self.query(sql)
        return next(iter(rows[0].values())) if rows else None

    def wait_for_rows(self, sql):
        """Polls until the query gives rows. Until then it may fail, for a counter not yet seen."""
        complaint = ""

        def attempt():
            nonlocal complaint
            result = self.cli("--format", "json", "query", sql, status=None)
            complaint = result.stderr
            return json.loads(result.stdout) if result.returncode == 0 else None

        try:
            return wait_for(attempt, f"rows from {sql!r}")
        finally:
            print(complaint, end="")

    def running_queries(self):
        return self.call("telemark.v1.Admin/Status").get("runningQueries", 0)

    def call(self, method, request=None):
        """The response of a unary method, such as "telemark.v1.Admin/Status"."""
        return json.loads(self.cli("call", method, json.dumps(request or {})).stdout)


class Agent(Process):
    """An agent named `host`, with its own `state` folder and `socket`."""

    host: str
    state: Path
    socket: Path

    def handles_sigterm(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        masks = re.findall(r"^Sig(?:Blk|Cgt):\t(\w+)", status, re.MULTILINE)
        return any(int(mask, 16) >> (signal.SIGTERM - 1) & 1 for mask in masks)

    def stop(self, number=signal.SIGTERM, status=0):
        if number == signal.SIGTERM:  # A test that skips may end before the agent is loaded.
            wait_for(lambda: not self.is_running() or self.handles_sigterm(), "the agent to start")
        return super().stop(number, status)


class Fleet:
    """Starts a test's processes, and sees that each ends well."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []

    def start(self, name, *args, kind=Process, **options):
        """Any program in the background. Unless the test ends it, it must exit 0 on SIGTERM."""
        log_path = self.folder / f"{Path(name).name}-{len(self.processes)}.log"
        self.processes.append(kind(name, args, log_path, **options))
        return self.processes[-1]

    def collector(self, *args, store=None, listen="tcp://127.0.0.1:0", http="off", **options):
        """To restart one where it was, pass listen=old.url: the default store is the same."""
        store = store or self.folder / "store.db"
        flags = ["--store", store, "--listen", listen, "--http", http, *args]
        collector = self.start("telemark-collector", *flags, kind=Collector, **options)
        collector.store = store
        collector.url = collector.wait_for_log(r"listening on (\S+)\n")[1]
        return collector

    def agent(self, collector, host="host-1", *args, **options):
        """`collector` is a Collector or a URL. The same `host` gets the same state again."""
        state, socket = self.folder / f"{host}.state", self.folder / f"{host}.sock"
        url = collector if isinstance(collector, str) else collector.url
        flags = ["--collector", url, "--host", host, "--state", state, "--socket", socket, *args]
        agent = self.start("telemark-agent", *flags, kind=Agent, **options)
        agent.host, agent.state, agent.socket = host, state, socket
        return agent

    def ordinary_user(self):
        """A home folder, and the options that start a program as its owner, who is not root."""
        home = self.folder / "home"
        home.mkdir()
        if os.geteuid() != 0:
            return home, {}
        self.folder.chmod(0o755)
        os.chown(home, NOBODY, NOBODY)
        return home, {"user": NOBODY, "group": NOBODY, "extra_groups": []}

    def logs(self):
        return "".join(f"--- {p.log_path.name}\n{p.log()[-8000:]}" for p in self.processes)

    def close(self):
        """Stops what runs, newest first. A bad exit or a sanitizer's report fails the test."""
        problems = []
        for process in reversed(self.processes):
            try:
                if not process.status_was_checked:
                    process.stop()
            except (AssertionError, subprocess.TimeoutExpired) as problem:
                problems.append(str(problem))
            if SANITIZER_REPORT.search(process.log()):
                problems.append(f"a sanitizer reported in {process.log_path.name}")
        if problems:
            pytest.fail("\n".join([*problems, self.logs()]), pytrace=False)
