"""`telemark why` on real faults, planted one at a time in a real service on three hosts.

Each case has a range of time of its own in one store. shop.py has the service and the faults.
"""

import json
import re
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import shop
from support import Fleet
from test_perf import need_whole_cpus
from test_sched import ROOMY_RING

QUICK = ("--interval", "100ms", "--publish-interval", "100ms")
FAULT_WORDS = re.compile(
    r"(?<![a-z])(hog|fault|storm|lock|slow|fsync|throttl|upstream|more|work|plant|bad)", re.I
)


class Site:
    """A collector and an agent for each host."""

    def __init__(self, fleet, flags_of):
        self.fleet, self.collector = fleet, fleet.collector()
        self.agents = [fleet.agent(self.collector, h, *QUICK, *flags_of(h)) for h in shop.HOSTS]
        for agent in self.agents:
            agent.wait_for_log("publishing host")

    def why(self, fault, host, measures=False):
        made = shop.record(self.fleet, self.collector, self.agents, fault, host, measures)
        self.assert_nothing_names_the_fault(made)
        times = ("--since", made.since, "--until", made.until)
        answer = json.loads(self.collector.cli("why", "request", *times, "--format=json").stdout)
        print(json.dumps(answer, indent=1))
        answer["in_real_time"] = made.in_real_time
        return answer

    def assert_nothing_names_the_fault(self, made):
        """The agents also see this machine's other programs, whose names are not ours to pick."""
        ours = f"pid IN ({', '.join(map(str, made.pids))})"
        last_slices = f"host = 'web-1' AND ts BETWEEN {made.until - 10**8} AND {made.until}"
        rows = self.collector.query(f"""
            SELECT name AS text FROM spans WHERE {ours}
            UNION SELECT category FROM spans WHERE {ours}
            UNION SELECT key || ' ' || iif(type = 'text', value, '') FROM spans, json_each(args)
              WHERE {ours} AND key != 'page_faults'
            UNION SELECT name FROM threads WHERE {ours}
            UNION SELECT comm FROM sched WHERE {last_slices} AND {ours}
            UNION SELECT name FROM events WHERE {ours} OR class = 'mark'
            UNION SELECT name FROM labels UNION SELECT host || labels FROM hosts""")
        texts = [row["text"].replace(str(shop.PROGRAM), "") for row in rows]
        assert {"request", "lookup"} <= set(texts)
        assert [text for text in texts if FAULT_WORDS.search(text)] == []


@contextmanager
def shared_site(*flags):
    with tempfile.TemporaryDirectory(prefix="tmk-") as folder:
        fleet = Fleet(Path(folder))
        try:
            yield Site(fleet, lambda _: flags)
        finally:
            fleet.close()


def first_row(answer):
    assert answer["rows"], answer["verdict"]
    row = answer["rows"][0]
    if row["cause"] == "preempted" and not answer["in_real_time"]:
        # That is true, and the work of this machine's other programs. Ours must come next.
        return next(row for row in answer["rows"] if row["cause"] != "preempted")
    assert row["rank"] == 1
    assert row["host"] in answer["verdict"]
    return row


def place_and_cause(row):
    return row["host"], row["span"], row["cause"]


def assert_nothing_is_blamed(answer):
    assert answer["verdict"].startswith("Nothing stands out")
    assert answer["rows"] == []


class TestWithTheSchedule:
    """The program measures nothing itself."""

    @pytest.fixture(scope="class")
    def site(self):
        need_whole_cpus()
        with shared_site("--sched", "stream", ROOMY_RING) as site:
            yield site

    def test_no_fault(self, site):
        assert_nothing_is_blamed(site.why(shop.no_fault, "web-1"))

    def test_a_cpu_hog_on_the_same_core(self, site):
        row = first_row(site.why(shop.cpu_hog, "web-2"))
        assert (row["host"], row["cause"], row["subject"]) == ("web-2", "preempted", "sha256sum")

    def test_a_page_fault_storm(self, site):
        row = first_row(site.why(shop.page_fault_storm, "web-3"))
        assert place_and_cause(row) == ("web-3", "render", "page faults")

    def test_a_wait_on_a_lock(self, site):
        row = first_row(site.why(shop.held_lock, "web-1"))
        assert place_and_cause(row) == ("web-1", "update", "lock")

    def test_slow_fsync(self, site):
        row = first_row(site.why(shop.slow_fsync, "web-2"))
        assert (*place_and_cause(row), row["subject"]) == ("web-2", "save", "disk", "fsync")

    def test_cgroup_throttling(self, site):
        row = first_row(site.why(shop.throttling, "web-3"))
        assert (row["host"], row["cause"]) == ("web-3", "throttled")
        assert row["subject"].startswith("/telemark-test-")

    def test_a_slow_upstream_on_another_host(self, site):
        row = first_row(site.why(shop.slow_upstream, "web-1"))
        assert place_and_cause(row) == ("web-1", "lookup", "sleep")

    def test_more_work(self, site):
        row = first_row(site.why(shop.more_work, "web-3"))
        assert place_and_cause(row) == ("web-3", "parse", "more work")


class TestWithSpanMeasuresAlone:
    """This needs no privilege."""

    @pytest.fixture(scope="class")
    def site(self):
        with shared_site() as site:
            yield site

    def test_no_fault(self, site):
        assert_nothing_is_blamed(site.why(shop.no_fault, "web-2", measures=True))

    def test_a_page_fault_storm(self, site):
        row = first_row(site.why(shop.page_fault_storm, "web-1", measures=True))
        assert place_and_cause(row) == ("web-1", "render", "page faults")

    def test_more_work(self, site):
        row = first_row(site.why(shop.more_work, "web-2", measures=True))
        assert place_and_cause(row) == ("web-2", "parse", "more work")

    def test_a_slow_upstream_on_another_host(self, site):
        answer = site.why(shop.slow_upstream, "web-3", measures=True)
        assert place_and_cause(first_row(answer)) == ("web-3", "lookup", "blocked")
        assert "--sched" in " ".join(answer["notes"])


class Pressure:
    """The pressure files of a made-up host, where tasks wait for `shares` of the time."""

    def __init__(self, root):
        self.root, self.shares, self.since_us = root, {}, time.monotonic_ns() // 1000
        self.totals_us = dict.fromkeys(("cpu", "memory", "io"), 0)
        (root / "proc/pressure").mkdir(parents=True)
        self.update()

    def update(self):
        now_us = time.monotonic_ns() // 1000
        for kind in self.totals_us:
            self.totals_us[kind] += int(self.shares.get(kind, 0.01) * (now_us - self.since_us))
            line = f"avg10=0.00 avg60=0.00 avg300=0.00 total={self.totals_us[kind]}\n"
            (self.root / "draft").write_text(f"some {line}full {line}")
            (self.root / "draft").replace(self.root / "proc/pressure" / kind)
        self.since_us = now_us


@contextmanager
def kept_up_to_date(pressures):
    stop = threading.Event()

    def update():
        while not stop.wait(0.01):
            for pressure in pressures:
                pressure.update()

    thread = threading.Thread(target=update)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_the_evidence_has_the_slow_hosts_own_counters_that_rose(fleet):
    hosts = {host: Pressure(fleet.folder / host) for host in shop.HOSTS}
    site = Site(fleet, lambda host: ("--root", hosts[host].root, "--sources", "sdk,pressure"))

    @contextmanager
    def stall_under_pressure(victim):
        def before_round(bad):
            """Its CPU pressure is always high, and another host's memory pressure rises too."""
            hosts["web-1"].shares = {"memory": 0.8 if bad else 0.01}
            hosts["web-2"].shares = {"io": 0.8 if bad else 0.01, "cpu": 0.5}
            hold(bad)
            time.sleep(0 if bad else 0.02)  # So that some sampling intervals are wholly healthy.

        with shop.held_lock(victim) as hold:
            yield before_round

    hosts["web-2"].shares = {"cpu": 0.5}
    with kept_up_to_date(hosts.values()):
        row = first_row(site.why(stall_under_pressure, "web-2"))
    assert place_and_cause(row) == ("web-2", "update", "unknown")
    assert re.findall(r"pressure\.\w+ \((\w+)\)", row["evidence"]) == ["io"]
