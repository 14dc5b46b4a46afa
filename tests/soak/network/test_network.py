"""Four agents, each in a network namespace of its own, publish through a bridge while their links,
they and the collector fail. Afterwards all that they read must be stored once or counted in `gaps`.

What they read is known without asking them: a program on each host writes a counted number of
spans, and counters are read once in each round of the wall clock. network.sh runs this file.
"""

import ctypes
import os
import random
import shutil
import sqlite3
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from puppet import settle, start_puppet
from secured import Access
from support import Fleet, wait_for

SEED = int(os.environ.get("TMK_TEST_SEED", "1"))
LONG = os.environ.get("TMK_SOAK") == "long"
ROUNDS = 5 if LONG else 1  # Of each fault on each host.
FAULT_SECONDS = (0.2, 4) if LONG else (0.1, 0.4)
HUB = "10.77.0.1"
MS = 1_000_000
INTERVAL = 50 * MS
CLONE_NEWNET = 0x40000000

# The rules for packets that come in, and for those that go out.
FILTERS = {
    "black hole": ("drop", "drop"),
    "lost receipts": ("drop", ""),
    "packet loss": ("numgen random mod 100 < 25 drop",) * 2,
    "resets": ("tcp flags & rst == 0 reject with tcp reset", ""),
}


def ip(*commands, **options):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands).encode(), check=True, **options)


@dataclass
class Life:
    """One run of an agent."""

    started: int
    ended: int = 0
    killed: bool = False


class Host:
    def __init__(self, site, number, small, mortal):
        self.site, self.small, self.mortal = site, small, mortal
        self.name = f"host-{number}"
        self.lives, self.written = [], 0
        holder = subprocess.Popen(
            [shutil.which("unshare"), "--net", "sh", "-c", "echo; read -r _"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        with holder:
            assert holder.stdout.readline(), "cannot make a network namespace"
            self.namespace = os.open(f"/proc/{holder.pid}/ns/net", os.O_RDONLY)
            ip(
                f"link add name {self.name} type veth peer name eth0 netns {holder.pid}",
                f"link set {self.name} master hub up",
            )
        ip(f"addr add 10.77.0.{number + 2}/24 dev eth0", "link set eth0 up", preexec_fn=self.enter)
        self.start()
        self.puppet = start_puppet(site.fleet, self.agent.socket)

    def enter(self):
        if ctypes.CDLL(None).setns(self.namespace, CLONE_NEWNET) != 0:
            raise OSError("cannot enter the host's network namespace")

    def filter(self, incoming="", outgoing=""):
        rules = f"""flush ruleset
            table inet faults {{
                chain incoming {{ type filter hook input priority 0; {incoming}
                }}
                chain outgoing {{ type filter hook output priority 0; {outgoing}
                }}
            }}"""
        subprocess.run(["nft", "-f", "-"], input=rules.encode(), check=True, preexec_fn=self.enter)

    def start(self):
        flags = ["--sources", "memory,sdk", "--interval", "50ms", "--publish-interval", "100ms"]
        flags += ["--spool-size", "64KiB" if self.small else "128MiB", *self.site.agent_flags]
        self.lives.append(Life(time.time_ns()))
        self.agent = self.site.fleet.agent(self.site.url, self.name, *flags, preexec_fn=self.enter)
        self.agent.wait_for_log("publishing host")

    def end(self, killed):
        self.lives[-1].ended, self.lives[-1].killed = time.time_ns(), killed
        self.agent.kill() if killed else self.agent.stop()

    def write(self, count):
        self.puppet.do("spans", "work", count)
        self.written += count

    def faults(self):
        return [*FILTERS, "partition", *(["restart", "kill -9"] if self.mortal else [])]

    def suffer(self, fault):
        """Each fault ends the one before, but an agent dies behind whatever link it has."""
        if fault in ("restart", "kill -9"):
            self.end(killed=fault == "kill -9")
            self.start()
        else:
            self.filter(*FILTERS.get(fault, ()))
            ip(f"link set {self.name} {'down' if fault == 'partition' else 'up'}")

    def close(self):
        ip(f"link del {self.name}")
        os.close(self.namespace)


class Site:
    """The collector, and the hosts around it."""

    def __init__(self, fleet, scheme):
        self.fleet = fleet
        self.url = f"{scheme}://{HUB}:0"
        self.launch, self.agent_flags = partial(fleet.collector, "--insecure"), []
        if scheme == "tls+tcp":
            access = Access(fleet, HUB)
            self.launch, self.agent_flags = access.collector, access.flags("agent")
        self.start()
        kinds = [(small, mortal) for small in (False, True) for mortal in (False, True)]
        self.hosts = [Host(self, number, *kind) for number, kind in enumerate(kinds)]

    def start(self):
        self.collector = self.launch(listen=self.url)
        self.url = self.collector.url

    def work(self, seconds):
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            for host in self.hosts:
                host.write(1000 if host.small else 100)
            time.sleep(0.05)

    def wait_until_all_are_heard(self):
        """Gives how many seconds that took."""
        now = time.time_ns()
        sql = f"SELECT count(*) FROM hosts WHERE last_seen > {now}"
        wait_for(lambda: self.collector.value(sql) == len(self.hosts), "the agents to reconnect")
        return (time.time_ns() - now) / 1e9


@pytest.fixture
def hub():
    routes = Path("/proc/self/net/route").read_text().splitlines()[1:]
    assert not routes, "this is not a new network namespace; run network.sh"
    ip("link set lo up", "link add name hub type bridge")
    ip(f"addr add {HUB}/24 dev hub", "link set hub address 02:00:00:00:00:01 up")


@pytest.fixture
def site(request, hub):
    with tempfile.TemporaryDirectory(prefix="tmk-") as folder:
        fleet, hosts = Fleet(Path(folder)), []
        failures = request.session.testsfailed
        try:
            made = Site(fleet, os.environ["TMK_SCHEME"])
            hosts = made.hosts
            yield made
        finally:
            if request.session.testsfailed > failures:
                print(fleet.logs())
            for host in hosts:
                host.close()
            fleet.close()


def overflow_small_spools(site):
    small = [host for host in site.hosts if host.small]
    for host in small:
        host.suffer("lost receipts")
    wait_for(lambda: site.work(0.1) or all("dropped the oldest" in h.agent.log() for h in small))


def storm(site, dice):
    """Gives the number of each kind of fault."""
    seen = Counter()
    steps = ROUNDS * 8
    decks = {}
    for host in site.hosts:
        deck = host.faults() * ROUNDS
        decks[host] = dice.sample(deck + ["none"] * (steps - len(deck)), steps)
    collector_faults = dice.sample(range(steps), 2 * ROUNDS)
    for step in range(steps):
        for host, deck in decks.items():
            host.suffer(deck[step])
            seen[deck[step]] += 1
        if step in collector_faults:
            killed = collector_faults.index(step) % 2
            site.collector.kill() if killed else site.collector.stop()
            seen["collector kill -9" if killed else "collector restart"] += 1
        site.work(dice.uniform(*FAULT_SECONDS))
        if step in collector_faults:
            site.start()
    del seen["none"]
    return seen


def forget_connections(site):
    """As a firewall does that has lost its table: old connections hang, and new ones work."""
    for host in site.hosts:
        listing = subprocess.check_output(["ss", "-Htn"], text=True, preexec_fn=host.enter)
        ports = ", ".join(line.split()[3].rsplit(":")[-1] for line in listing.splitlines())
        host.filter(f"tcp dport {{ {ports} }} drop", f"tcp sport {{ {ports} }} drop")
    site.work(1)


def check_spans(collector, host):
    mine = f"WHERE host = '{host.name}'"
    [spans] = collector.query(f"SELECT count(*) AS n, count(DISTINCT id) AS ids FROM spans {mine}")
    lost = collector.value(f"SELECT total(count) FROM gaps {mine} AND source = 'sdk'")
    assert spans["n"] == spans["ids"], host.name
    assert spans["n"] + lost == host.written, host.name
    assert (lost > 0) == host.small, host.name
    return Counter({"spans stored": spans["n"], "spans in gaps": int(lost)})


def check_rounds(collector, host):
    """Between a run's first and last stored readings, each round is stored or counted."""
    totals = Counter()
    ends = [life.started for life in host.lives[1:]] + [time.time_ns()]
    for life, end in zip(host.lives, ends, strict=True):
        mine = f"host = '{host.name}' AND ts BETWEEN {life.started} AND {end}"
        sql = f"SELECT ts FROM samples WHERE name = 'memory.total' AND {mine} ORDER BY ts"
        times = [row["ts"] for row in collector.query(sql)][1:]  # The first is off the grid.
        if times:
            rounds = [ts // INTERVAL for ts in times]
            lost = collector.value(
                f"SELECT total(count) FROM gaps WHERE host = '{host.name}' AND source = 'memory'"
                f" AND ts BETWEEN {times[0]} AND {times[-1]}"
            )
            assert len(set(rounds)) == len(rounds), host.name
            assert len(rounds) + lost == rounds[-1] - rounds[0] + 1, host.name
            totals.update({"rounds stored": len(rounds), "rounds in gaps": int(lost)})
    return totals


def check_runs(collector, host):
    """No batch of any run is missing, and just the time after a kill is a gap of unknown count."""
    with closing(sqlite3.connect(collector.store)) as store:
        runs = store.execute(
            "SELECT started, first, sealed, stopped FROM tmk_received"
            " JOIN tmk_runs r ON r.id = run WHERE r.name = ? ORDER BY started",
            [host.name],
        ).fetchall()
    unknown = collector.query(f"SELECT * FROM gaps WHERE host = '{host.name}' AND count IS NULL")
    for life in host.lives:
        ranges = [run[1:] for run in runs if life.started <= run[0] <= life.ended]
        if life.killed and not ranges:
            continue  # It died before it had sealed a batch.
        [(first, sealed, stopped)] = ranges
        assert (first, stopped) == (1, not life.killed), host.name
        if life.killed:
            assert any(g["ts"] <= sealed + MS and g["ts"] + g["dur"] >= life.ended for g in unknown)
    assert len(unknown) <= sum(life.killed for life in host.lives), unknown


def test_what_was_read_is_stored_or_in_gaps(site):
    site.wait_until_all_are_heard()
    site.work(0.3)
    settle(site.collector, *(host.puppet for host in site.hosts), agents=len(site.hosts))
    overflow_small_spools(site)
    faults = storm(site, random.Random(SEED))
    for host in site.hosts:
        host.suffer("none")
    waits = [site.wait_until_all_are_heard()]
    if LONG:
        forget_connections(site)
        waits.append(site.wait_until_all_are_heard() + 1)
    settle(site.collector, *(host.puppet for host in site.hosts), agents=len(site.hosts))
    for host in site.hosts:
        host.end(killed=False)

    totals = Counter()
    for host in site.hosts:
        totals.update(check_spans(site.collector, host))
        if not (host.small and host.mortal):  # What it dropped may be the end of a run.
            totals.update(check_rounds(site.collector, host))
            silences = f"SELECT * FROM gaps WHERE host = '{host.name}' AND reason LIKE '%silent%'"
            assert site.collector.query(silences) == []
        if not host.small:
            check_runs(site.collector, host)
    states = site.collector.query("SELECT host, state FROM hosts ORDER BY host")
    assert states == [{"host": host.name, "state": "stopped"} for host in site.hosts]
    print(f"\n{site.url.split(':')[0]}, seed {SEED}: {faults.total()} faults {dict(faults)}")
    print(f"  {dict(totals)}\n  all reconnected after", ", ".join(f"{s:.1f} s" for s in waits))
