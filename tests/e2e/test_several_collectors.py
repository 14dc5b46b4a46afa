"""Agents that are given a list of collectors."""

import hashlib

from support import cli, run, wait_for

QUICK = ["--sources", "load", "--interval", "100ms", "--publish-interval", "100ms"]


def own_collector(collectors, host):
    """By the formula in docs/scaling.md."""

    def score(collector):
        return hashlib.sha256(f"{collector.url.split('://')[1]} {host}".encode()).hexdigest()

    return max(collectors, key=score)


def hosts(collector):
    return [row["host"] for row in collector.query("SELECT host FROM hosts ORDER BY host")]


def test_each_host_keeps_to_its_own_in_any_order_and_through_its_outage(fleet):
    collectors = [fleet.collector(store=fleet.folder / f"{n}.db") for n in range(3)]
    names = [f"web-{n}" for n in range(100)]
    shares = [
        [name for name in names if own_collector(collectors, name) is c][:2] for c in collectors
    ]
    away = collectors[0]
    away.stop()
    for share in shares:
        for host, order in zip(share, (collectors, collectors[::-1]), strict=True):
            agent = fleet.agent(", ".join(collector.url for collector in order), host, *QUICK)
            agent.wait_for_log("publishing host")
    wait_for(lambda: all(len(hosts(collector)) >= 2 for collector in collectors[1:]))

    collectors[0] = fleet.collector(store=away.store, listen=away.url)
    first = "SELECT host FROM samples, store WHERE ts < (SELECT min(first_seen) FROM hosts)"
    collectors[0].wait_for_rows(first)
    wait_for(lambda: len(hosts(collectors[0])) == 2)
    assert [hosts(collector) for collector in collectors] == [sorted(share) for share in shares]


def test_a_bad_list_is_refused_and_a_command_asks_only_one():
    assert "--collector" in run("telemark-agent", "--collector", "a:1,b", status=2).stderr
    assert "not a list" in cli("--collector", "127.0.0.1:1,127.0.0.1:2", "hosts", status=2).stderr
