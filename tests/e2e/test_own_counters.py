"""The daemons' own counters in the store, and what they must leave undisturbed."""

import json

import pytest

from support import cli, query_store, run

OFTEN = ("--stats-interval", "20ms")
QUICK = ("--sources", "cpu", "--interval", "50ms", "--publish-interval", "100ms")
OWN_CPU = "telemark_collector_process.cpu_time"


@pytest.fixture
def collector(fleet):
    return fleet.collector(*OFTEN, "--max-hosts", "1")


def rows(collector, *args):
    return json.loads(collector.cli("--format", "json", *args).stdout)


def wait_for_own_sample(collector, after=0):
    collector.wait_for_rows(f"SELECT ts FROM samples WHERE name = '{OWN_CPU}' AND ts > {after}")


def test_both_daemons_costs_can_be_queried(fleet, collector):
    wait_for_own_sample(collector)  # It must not take the one host's place.
    agent = fleet.agent(collector, "web-1", *QUICK, *OFTEN)
    for name, host in [(OWN_CPU, "(collector)"), ("telemark_agent_process.cpu_time", "web-1")]:
        sql = f"SELECT DISTINCT host FROM series('{name}', '1h') WHERE rate > 0"
        assert collector.wait_for_rows(sql) == [{"host": host}]
    collector.wait_for_rows(
        "SELECT 1 FROM samples WHERE name = 'telemark_agent_source.reads' AND tile = 'cpu'"
    )
    collector.wait_for_rows(
        "SELECT 1 FROM samples WHERE name = 'telemark_collector_code.calls'"
        " AND tile = 'Ingest/Publish:ok' AND value > 0"
    )
    agent.stop()
    collector.stop()
    cli("--store", collector.store, "check")


def test_they_are_stored_with_no_option_set(fleet):
    unset = {"TELEMARK_STATS_INTERVAL": ""}
    collector = fleet.collector(env=unset)
    fleet.agent(collector, "web-1", *QUICK, env=unset)
    for name in ["telemark_agent_process.rss", "telemark_collector_process.rss"]:
        collector.wait_for_rows(f"SELECT 1 FROM samples WHERE name = '{name}' AND value > 1e6")


def test_a_collector_alone_has_no_hosts_and_no_totals(collector):
    wait_for_own_sample(collector)
    assert rows(collector, "hosts") == []
    assert collector.query("SELECT hosts, batches, samples, first_ts, last_ts FROM store") == [
        {"hosts": 0, "batches": 0, "samples": 0, "first_ts": None, "last_ts": None}
    ]
    assert "(collector)" not in collector.cli("status").stdout
    assert rows(collector, "plot", OWN_CPU)
    assert OWN_CPU in collector.cli("counters", "--values", "--host", "(collector)").stdout


def test_an_increase_reaches_back_before_the_hosts_first_sample(fleet, collector):
    wait_for_own_sample(collector)
    fleet.agent(collector, "web-1", *QUICK)
    collector.wait_for_rows("SELECT 1 FROM store WHERE samples > 0")
    sql = f"SELECT ts, value FROM samples WHERE name = '{OWN_CPU}' ORDER BY ts LIMIT 2"
    first, second = collector.query(sql)
    sql = f"SELECT delta FROM series('{OWN_CPU}', '1ms', {second['ts']}, {second['ts'] + 1})"
    assert collector.value(sql) == second["value"] - first["value"]


def test_the_hosts_counters_stay_in_front(fleet, collector):
    agent = fleet.agent(collector, "web-1", *QUICK, *OFTEN)
    collector.wait_for_rows("SELECT 1 FROM store WHERE batches > 3")
    agent.stop()
    last = collector.value("SELECT max(ts) FROM samples WHERE host = 'web-1'")
    wait_for_own_sample(collector, last)
    assert collector.value("SELECT last_ts FROM store") == last
    busiest = [row["name"] for row in rows(collector, "counters", "--busiest", "50")]
    assert busiest and all(name.startswith("cpu.") for name in busiest)
    assert rows(collector, "counters", "telemark_agent*", "--busiest", "5")


def test_a_restart_goes_on_in_the_same_series(fleet, collector):
    wait_for_own_sample(collector)
    collector.stop()
    [before] = query_store(collector.store, "SELECT max(ts) AS ts FROM samples")
    again = fleet.collector(*OFTEN)
    wait_for_own_sample(again, before["ts"])
    sql = f"SELECT host FROM samples WHERE name = '{OWN_CPU}' AND flags & 1"
    assert again.query(sql) == [{"host": "(collector)"}] * 2
    assert again.query("SELECT * FROM gaps") == []


def test_no_host_may_take_the_collectors_name(collector):
    flags = ["--collector", collector.url, "--host", "(collector)"]
    assert "collector's own" in run("telemark-agent", *flags, status=2).stderr
    result = collector.cli("mark", "hello", "--host", "(collector)", status=None)
    assert result.returncode != 0 and "collector's own" in result.stderr
