"""Hosts whose clocks are wrong line up in the store. tests/workloads/wrong_clock.c injects the
clocks, so the machine's own tells the truth. With TMK_SOAK=long the flows run for minutes."""

import json
import mmap
import os
import random
import signal
import time
import uuid
from itertools import pairwise
from typing import NamedTuple

import pytest

from puppet import settle, start_puppet
from support import BUILD

MS, SECOND, HOUR = 10**6, 10**9, 3600 * 10**9
BEGIN, STEP, END = 0, 1, 2
LONG = os.environ.get("TMK_SOAK") == "long"
SEED = int(os.environ.get("TMK_TEST_SEED", "1"))

# The SDK's stamps count on by the TSC, and a sample's is rounded down.
STAMP_ERROR = 20_000


class Clock:
    """The clocks of one boot, for the processes that are given `env`."""

    def __init__(self, fleet, wall=0, boot=0):
        boot_id = uuid.uuid4()
        path = fleet.folder / f"{boot_id}.clock"
        path.write_bytes(bytes(16))
        path.with_suffix(".id").write_text(f"{boot_id}\n")
        with path.open("r+b") as file:
            self.added = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self.move(wall, boot)
        self.env = {
            "LD_PRELOAD": BUILD / "tests/workloads/libwrong-clock.so",
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
            "TMK_WRONG_CLOCK": path,
            "TMK_WRONG_BOOT_ID": path.with_suffix(".id"),
        }

    def move(self, wall=0, boot=0):
        self.added[0] += wall
        self.added[1] += boot


class Moment(NamedTuple):
    """A span, and the true times between which it began and ended."""

    host: str
    id: int
    after: int
    before: int


class Host:
    """An agent and a program, on one Clock."""

    def __init__(self, fleet, url, name, clock):
        self.fleet, self.url, self.name, self.clock = fleet, url, name, clock
        self.start()

    def start(self):
        flags = ["--sources", "sdk,memory", "--interval", "200ms", "--publish-interval", "200ms"]
        self.agent = self.fleet.agent(self.url, self.name, *flags, env=self.clock.env)
        self.agent.wait_for_log("publishing host")
        self.puppet = start_puppet(self.fleet, self.agent.socket, env=self.clock.env)

    def stop(self):
        self.puppet.do("flush")
        self.puppet.stop()
        self.agent.stop()

    def record(self, role=None, key=None):
        after = time.time_ns()
        span = self.puppet.do("begin", "hop")
        if key is not None:
            self.puppet.do("flow", span, role, key)
        self.puppet.do("end", span)
        return Moment(self.name, span, after, time.time_ns())


class Stored:
    """What the store says, once it has those moments."""

    def __init__(self, collector, moments):
        collector.wait_for_rows(
            f"SELECT 1 FROM (SELECT count(dur) AS n FROM spans) WHERE n >= {len(moments)}"
        )
        self.spans = {row["id"]: row for row in collector.query("SELECT id, ts, dur FROM spans")}
        self.clocks = collector.query("SELECT * FROM clocks ORDER BY arrival, ts")

    def bound(self, host, ts):
        """As docs/clocks.md states it. These clocks do not drift."""
        rows = [row for row in self.clocks if row["host"] == host]
        begun = [row for row in rows if row["ts"] <= ts] or rows[:1]
        ended = [i for i, row in enumerate(begun) if row["ts"] + row["slew"] <= ts]
        bound = 2 * max(row["error"] for row in begun[max(ended, default=0) :])
        assert bound < SECOND, "the readings are too blurred to show anything"
        return bound + STAMP_ERROR

    def check(self, moment, ahead=0):
        """`ahead` is the collector's clock minus the machine's. Gives how far off it surely is."""
        span = self.spans[moment.id]
        start, end = span["ts"] - ahead, span["ts"] + span["dur"] - ahead
        off = max(moment.after - start, end - moment.before, 0)
        assert off <= self.bound(moment.host, span["ts"]), (moment, span, self.clocks)
        return off


def wait_until_measured(collector, *hosts):
    for host in hosts:
        collector.wait_for_rows(f"SELECT 1 FROM clocks WHERE host = '{host.name}'")


def test_an_effect_never_precedes_its_cause_by_more_than_the_bound(fleet, collector):
    chance = random.Random(SEED)
    wrong = {"right": 0, "behind": -6 * HOUR, "ahead": 3 * SECOND, "stepping": 0}
    hosts = [
        Host(fleet, collector.url, name, Clock(fleet, wall, chance.randrange(1000 * HOUR)))
        for name, wall in wrong.items()
    ]
    wait_until_measured(collector, *hosts)
    began, flows, steps = time.time_ns(), [], 0

    def run_flows(seconds):
        nonlocal steps
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if len(flows) % (100 if LONG else 10) == 0:
                size = chance.choice([2 * MS, 300 * MS, 3 * SECOND, 6 * HOUR])
                hosts[-1].clock.move(wall=chance.choice([size, -size]))
                steps += 1
            route = zip(chance.sample(hosts, 4), (BEGIN, STEP, STEP, END), strict=True)
            flows.append([host.record(role, f"flow-{len(flows)}") for host, role in route])
            time.sleep(0.02)

    for _ in range(4 if LONG else 1):
        run_flows(25 if LONG else 1)
        collector.kill()
        run_flows(10 if LONG else 0.5)
        restarted = chance.choice(hosts[1:])
        restarted.stop()
        restarted.start()
        run_flows(10 if LONG else 0.5)
        collector = fleet.collector(listen=collector.url)
    run_flows(1)

    moments = [moment for flow in flows for moment in flow]
    stored = Stored(collector, moments)
    worst = max(stored.check(moment) for moment in moments)
    leads, bounds = [], []
    for cause, effect in (pair for flow in flows for pair in pairwise(flow)):
        first, second = stored.spans[cause.id], stored.spans[effect.id]
        leads.append(first["ts"] + first["dur"] - second["ts"])
        bounds.append(sum(stored.bound(m.host, stored.spans[m.id]["ts"]) for m in (cause, effect)))
        assert leads[-1] <= bounds[-1], (cause, effect, stored.clocks)
    for host in hosts:
        times = [stored.spans[moment.id]["ts"] for moment in moments if moment.host == host.name]
        assert times == sorted(times)
    for table in ("samples", "gaps"):
        assert not collector.query(
            f"SELECT * FROM {table} WHERE ts NOT BETWEEN {began - 60 * SECOND} AND now() + {SECOND}"
        )
    print(
        f"\nseed {SEED}: {len(leads)} hops, {steps} steps; "
        f"{sum(lead > 0 for lead in leads)} effects "
        f"before their causes (least margin {-max(leads) // 1000} us); a time was off by at least "
        f"{worst // 1000} us; bound: median {sorted(bounds)[len(bounds) // 2] // 1000} us, "
        f"greatest {max(bounds) // 1000} us"
    )


def test_a_wrong_host_samples_on_the_collectors_grid_and_is_named(fleet, collector):
    wall = -6 * HOUR + 100 * MS
    clock = Clock(fleet, wall)
    wait_until_measured(collector, Host(fleet, collector.url, "behind", clock))
    collector.wait_for_rows(
        "SELECT count(*) AS n FROM samples WHERE name = 'memory.total'"
        f" AND ts % {200 * MS} < {50 * MS} AND ts > ago('1m') GROUP BY name HAVING n >= 3"
    )
    for row in collector.query("SELECT * FROM clocks"):
        assert abs(row["offset"] + wall) <= row["error"] + STAMP_ERROR
        assert abs(row["applied"] - row["offset"]) <= row["error"]
    status = json.loads(collector.cli("--format", "json", "status").stdout)
    assert '"host": "behind", "offset"' in json.dumps(status)


@pytest.mark.parametrize("wall", [-6 * HOUR, 3 * SECOND])
def test_a_mark_from_a_wrong_host_with_no_agent_lines_up(fleet, collector, wall):
    after = time.time_ns()
    collector.cli("mark", "deploy", env=Clock(fleet, wall).env)
    before = time.time_ns()
    bound = 2 * collector.value("SELECT error FROM clocks")
    assert after - bound <= collector.value("SELECT ts FROM events") <= before + bound


def test_the_backlog_of_an_earlier_boot_keeps_that_boots_offset(fleet, collector):
    host = Host(fleet, collector.url, "rebooted", Clock(fleet, -6 * HOUR, 500 * HOUR))
    wait_until_measured(collector, host)
    collector.stop()
    moments = [host.record()]
    host.stop()
    host.clock = Clock(fleet, 3 * SECOND)
    host.start()
    moments.append(host.record())
    world = Clock(fleet)
    collector = fleet.collector(listen=collector.url, env=world.env)
    world.move(boot=15 * SECOND)  # For so long it keeps the name for the earlier boot to redial.
    stored = Stored(collector, moments)
    for moment in moments:
        stored.check(moment)
    assert len({row["boot_ts"] // HOUR for row in stored.clocks}) > 1


@pytest.mark.parametrize("reboots", [False, True], ids=["stepped", "rebooted"])
def test_the_gap_of_a_crash_lines_up_though_the_clock_changed(fleet, collector, reboots):
    began = time.time_ns()
    host = Host(fleet, collector.url, "crashed", Clock(fleet, -6 * HOUR, 500 * HOUR))
    wait_until_measured(collector, host)
    host.puppet.stop()
    host.agent.kill()
    killed = time.time_ns()
    if reboots:
        host.clock = Clock(fleet, 3 * SECOND)
    else:
        host.clock.move(wall=6 * HOUR)
    host.start()
    [gap] = collector.wait_for_rows("SELECT * FROM gaps WHERE reason LIKE '%stop cleanly'")
    slack = 4 * collector.value("SELECT max(error) FROM clocks")
    assert began - slack <= gap["ts"] <= killed + slack
    assert killed - slack <= gap["ts"] + gap["dur"] <= time.time_ns() + slack


def test_a_suspended_host_lines_up_and_its_sleep_is_a_gap(fleet):
    world = Clock(fleet)
    collector = fleet.collector(env=world.env)
    host = Host(fleet, collector.url, "sleeper", Clock(fleet, -6 * HOUR))
    wait_until_measured(collector, host)
    earlier = host.record()
    settle(collector, host.puppet)
    host.agent.send_signal(signal.SIGSTOP)
    os.waitpid(host.agent.pid, os.WUNTRACED)
    world.move(wall=HOUR)
    host.clock.move(wall=HOUR, boot=HOUR)
    woke = time.time_ns() + HOUR
    host.agent.send_signal(signal.SIGCONT)
    later = host.record()

    [gap] = collector.wait_for_rows("SELECT * FROM gaps WHERE source = 'memory' AND count > 1000")
    assert gap["dur"] == pytest.approx(HOUR, abs=10 * SECOND)
    assert gap["ts"] == pytest.approx(woke - HOUR, abs=10 * SECOND)
    stored = Stored(collector, [earlier, later])
    stored.check(earlier)
    stored.check(later, ahead=HOUR)
    since = collector.value(
        f"SELECT count(*) FROM samples WHERE name = 'memory.total' AND ts > {woke - HOUR // 2}"
    )
    assert since <= (time.time_ns() + HOUR - woke) // (200 * MS) + 3


@pytest.mark.parametrize("step", [HOUR, -HOUR])
def test_hosts_follow_a_step_of_the_collectors_clock(fleet, step):
    world = Clock(fleet)
    collector = fleet.collector(env=world.env)
    hosts = [Host(fleet, collector.url, f"h{n}", Clock(fleet, n * 3 * SECOND)) for n in (0, 1)]
    wait_until_measured(collector, *hosts)
    earlier = [host.record() for host in hosts]
    stored = Stored(collector, earlier)
    world.move(wall=step)
    for host in hosts:
        collector.wait_for_rows(
            f"SELECT 1 FROM samples WHERE host = '{host.name}'"
            f" AND abs(ts - {time.time_ns() + step}) < {HOUR // 2}"
        )
    later = [host.record() for host in hosts]
    then, stored = stored, Stored(collector, earlier + later)
    for moment in earlier:
        then.check(moment)
        assert stored.spans[moment.id] == then.spans[moment.id]
    stored.clocks = [row for row in stored.clocks if abs(row["applied"]) > HOUR // 2]
    for moment in later:
        stored.check(moment, ahead=step)
    collector.wait_for_rows("SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM gaps WHERE source = 'agent')")
