"""Events of perf_event on this machine's own kernel: the agent's source, and `telemark run`."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import BUILD, cli, environment, program, run, wait_for

WORKLOAD = BUILD / "tests/workloads/touch-pages"
FAULTS = 100_000
NOBODY = 65534


def perf_stat(event, *command, flags=()):
    """What perf counts, or None where it cannot."""
    result = subprocess.run(
        ["perf", "stat", "-x,", "-e", event, *flags, "--", *map(str, command)],
        env=environment({"LC_ALL": "C"}),
        capture_output=True,
        text=True,
        check=False,
    )
    # A hybrid CPU gives a line for each kind of core.
    counts = [line.split(",")[0] for line in result.stderr.splitlines()]
    counts = [int(count) for count in counts if count.isdigit()]
    return sum(counts) if counts else None


def need_whole_cpus():
    if perf_stat("page-faults", "true", flags=["-C", str(min(os.sched_getaffinity(0)))]) is None:
        pytest.skip("counting whole CPUs needs CAP_PERFMON")


def need_own_events():
    if perf_stat("page-faults", "true") is None:
        pytest.skip("perf_event is closed to this user")


def run_span(collector, *args, **options):
    """Gives the result of `telemark run`, and the span that it recorded."""
    result = collector.cli("run", *args, **options)
    [span] = collector.query("SELECT * FROM spans WHERE category = 'run'")
    return result, span | {"args": json.loads(span["args"])}


def test_three_agents_and_run_see_a_workloads_page_faults(fleet, collector):
    need_whole_cpus()
    hosts = ["a", "b", "c"]
    for host in hosts:
        fleet.agent(collector, host, "--interval", "100ms", "--sources", "perf,process")

    def wait_for_readings(after):
        sql = f"SELECT DISTINCT host FROM samples WHERE name = 'perf.page-faults' AND ts > {after}"
        collector.wait_for_rows(f"SELECT 1 WHERE (SELECT count(*) FROM ({sql})) = 3")

    wait_for_readings(0)
    # It stays a while, for agents that can only find processes by looking now and then.
    script = '"$0" "$1"; exec sleep 1.5'
    _, span = run_span(collector, "--host", "a", "--", "sh", "-c", script, WORKLOAD, FAULTS)
    end = span["ts"] + span["dur"]
    wait_for_readings(end)

    assert FAULTS <= span["args"]["page-faults"] <= FAULTS * 1.02
    rows = collector.query(
        "SELECT host, sum(delta) AS faults FROM series('perf.page-faults', '1h') GROUP BY host"
    )
    assert sorted(row["host"] for row in rows) == hosts
    # The rest of the machine takes faults too.
    assert all(row["faults"] >= FAULTS for row in rows), rows
    collector.wait_for_rows(
        "SELECT 1 WHERE (SELECT count(DISTINCT host) FROM spans"
        f" WHERE kind = 'process' AND pid = {span['pid']}) = 3"
    )


def test_the_agent_counts_no_more_faults_than_perf_does_around_it():
    need_whole_cpus()
    agent = [program("telemark-agent"), "--once", "--format", "json", "--sources", "perf"]
    outer = subprocess.run(
        ["perf", "stat", "-x,", "-a", "-e", "faults", "--", *agent, "--events", "{cs,faults}"],
        env=environment({"LC_ALL": "C"}),
        capture_output=True,
        text=True,
        check=True,
    )
    rows = [row for row in json.loads(outer.stdout) if row["name"] == "perf.faults"]
    assert rows
    assert sum(row["value"] for row in rows) <= int(outer.stderr.splitlines()[-1].split(",")[0])


def test_run_counts_page_faults_as_perf_stat_does(collector):
    need_own_events()
    result, span = run_span(collector, "--", WORKLOAD, FAULTS)
    expected = perf_stat("page-faults", WORKLOAD, FAULTS)
    assert span["args"]["page-faults"] == pytest.approx(expected, rel=0.02)
    assert f"{span['args']['page-faults']} " in result.stderr
    assert span["name"] == "touch-pages"


@pytest.mark.parametrize("event", ["instructions:u", "branches:u"])
def test_hardware_events_agree_with_perf_stat(collector, event):
    command = [WORKLOAD, 0, 500_000_000]
    expected = perf_stat(event, *command)
    if not expected:
        pytest.skip("this machine has no PMU that this user may use; tests/qemu/run emulates one")
    _, span = run_span(collector, "--events", event, "--", *command)
    assert span["args"][event] == pytest.approx(expected, rel=0.02)


def test_run_leaves_the_streams_alone_and_stores_no_arguments(collector):
    script = "cat; exit 3 # hunter2"
    result, span = run_span(
        collector, "--name", "copy", "--host", "web-1", "sh", "-c", script, input="text", status=3
    )
    assert result.stdout == "text"
    assert (span["name"], span["host"], span["args"]["exit_code"]) == ("copy", "web-1", 3)
    assert "hunter2" not in json.dumps(span)


def test_run_passes_a_signal_on_and_reports_it(fleet, collector):
    ready = fleet.folder / "ready"
    command = ["sh", "-c", ': >"$0"; exec sleep 600', ready]
    process = fleet.start("telemark", "--collector", collector.url, "run", "--", *command)
    wait_for(ready.exists)
    process.stop(status=128 + signal.SIGTERM)
    assert collector.value("SELECT args ->> 'signal' FROM spans") == signal.SIGTERM


def test_run_without_a_collector_still_gives_the_commands_status(tmp_path):
    nowhere = ["--collector", f"ipc://{tmp_path}/none", "run"]
    assert "not recorded" in cli(*nowhere, "--", "sh", "-c", "exit 7", status=7).stderr
    assert "PATH" in cli(*nowhere, "--", tmp_path / "absent", status=127).stderr
    assert "executable" in cli(*nowhere, "--", tmp_path, status=126).stderr
    assert "'cycles'" in cli(*nowhere, "--events", "cylces", "--", "true", status=2).stderr


@pytest.fixture
def unprivileged(fleet):
    """Runs a copy of a program as a user with no privilege, who may not reach the build folder."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("kernel.perf_event_paranoid gives every user the privilege")
    fleet.folder.chmod(0o755)
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}

    def start(name, *args, **options):
        copy = shutil.copy(program(name), fleet.folder)
        return run(name, *args, executable=copy, cwd=fleet.folder, **user, **options)

    return start


def test_run_needs_no_privilege(fleet, collector, unprivileged):
    workload = shutil.copy(WORKLOAD, fleet.folder)
    command = ["sh", "-c", '"$0" "$1"; sleep 0.01', workload, FAULTS]
    result = unprivileged("telemark", "--collector", collector.url, "run", "--", *command)
    args = json.loads(collector.value("SELECT args FROM spans"))
    assert FAULTS <= args["page-faults"] <= FAULTS * 1.02
    assert "page-faults" in args.get("user_only", []) + args["from_rusage"]
    assert args["context-switches"] > 0
    assert "cpu-migrations" not in args
    assert "(from rusage)" in result.stderr


def test_an_agent_without_privilege_says_what_it_needs(unprivileged):
    result = unprivileged("telemark-agent", "--doctor", "--sources", "perf,cpu", status=None)
    assert "PERFMON" in result.stdout


def test_the_agent_releases_the_pmu_on_a_signal_and_takes_it_again(fleet, collector):
    need_whole_cpus()
    agent = fleet.agent(collector, "a", "--interval", "100ms", "--sources", "perf,cpu")
    folder = f"/proc/{agent.pid}/fd"

    def holds_events():
        listing = subprocess.run(["ls", "-l", folder], capture_output=True, check=False)
        return b"perf_event" in listing.stdout

    collector.wait_for_rows("SELECT 1 FROM samples WHERE name = 'perf.page-faults' LIMIT 1")
    assert holds_events()
    agent.send_signal(signal.SIGUSR1)
    wait_for(lambda: not holds_events(), "the events to be closed")
    agent.send_signal(signal.SIGUSR1)
    wait_for(holds_events, "the events to be opened again")


def test_a_mistyped_event_stops_the_agent_and_a_missing_pmu_does_not():
    once = ["telemark-agent", "--once", "--sources", "perf,load", "--events"]
    assert "'cycles'" in run(*once, "cylces", status=2).stderr
    assert "no_such_pmu" in run(*once, "no_such_pmu/event=1/").stderr
