"""Debian's ClickHouse as a cluster on loopback, and a current engine in chdb."""

import gzip
import json
import re
import signal
from collections import Counter
from urllib.parse import parse_qs, urlsplit

import chdb.session
import pytest

from peers import clickhouse_cluster, fetch, free_ports
from puppet import record_one_of_each, settle, start_agent, start_puppet
from receiver import Receiver
from support import ROOT, cli, wait_for
from test_forwarding import drain, status
from traces import event, tangle

TIMELINE = ["spans", "events", "sched", "flows", "threads", "entities", "labels", "event_classes"]
TABLES = [*TIMELINE, "links", "samples", "gaps", "hosts"]
QUICK = ["--sources", "sdk,cpu,memory,load", "--interval", "100ms"]


@pytest.fixture
def shards(fleet):
    started = clickhouse_cluster(fleet, 2)
    yield started
    for shard in started:
        shard.kill()


def ask(server, sql, **options):
    result = cli("--format", "json", "query", "--clickhouse", server.url, sql, **options)
    return json.loads(result.stdout)


def start_collector(fleet, url, name, *args, **options):
    flags = ["--clickhouse", url, "--forward-interval", "1s", *args]
    return fleet.collector(*flags, store=fleet.folder / f"{name}.db", **options)


def record_everything(fleet, collector, host):
    """Some of every table. Gives the agent and its program, which has a span open."""
    agent = start_agent(fleet, collector, host, *QUICK)
    puppet = start_puppet(fleet, agent.socket)
    record_one_of_each(puppet)
    request = puppet.do("begin", "request")
    puppet.do("flow", request, 0, 7)
    puppet.do("end", request)
    puppet.do("counter", "queue.depth", 2**63 - 1)
    puppet.do("counter", "queue.depth", 2**53 + 1)
    puppet.open = puppet.do("begin", "long")
    puppet.do("flush")
    twins = [event("C", "twin", 5, args={"n": 1}) for _ in range(3)]
    path = fleet.folder / "trace.json"
    path.write_text(json.dumps(tangle(1) + twins))
    collector.cli("import", path, "--host", f"{host}-import", "--at", "10m")
    return agent, puppet


def check_same_rows(collectors, ask_cluster):
    for table in TABLES:
        where = " WHERE reason NOT LIKE '%fell silent%'" if table == "gaps" else ""
        ours = [row for each in collectors for row in each.query(f"SELECT * FROM {table}{where}")]
        theirs = ask_cluster(f"SELECT * FROM {table}{where}")
        if table == "links":  # Without those that the query makes of flows.
            ours = [
                row for row in ours if row["host"].endswith("import") or row["kind"] != "execution"
            ]
            theirs = [row for row in theirs if row["id"] in {own["id"] for own in ours}]
        if table == "samples":
            theirs = ask_cluster("SELECT *, toInt64(value) + remainder AS whole FROM samples")
            for row in theirs:
                row["value"] = row["whole"] if abs(row["value"]) >= 2**53 else row["value"]
        columns = [name for name in (ours or [{}])[0] if name != "arrival"]
        assert ours or table == "gaps"
        counted = [
            Counter(tuple(row[c] for c in columns) for row in rows) for rows in (ours, theirs)
        ]
        assert counted[0] == counted[1], table


def documented_queries():
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/clickhouse.md").read_text(), re.DOTALL)
    assert len(queries) > 5
    return queries


def check_documented(ask_cluster):
    for sql in documented_queries():
        assert ask_cluster(sql), sql
    busiest = ask_cluster(documented_queries()[1])[0]
    assert 0 < busiest["busy_cpus"] < 4096


def fall_silent(fleet, collector, agent):
    """It leaves a host that is silent, and before that a gap."""
    agent.kill()
    again = start_agent(fleet, collector, agent.host, *QUICK)
    collector.wait_for_rows(f"SELECT 1 FROM gaps WHERE host = '{agent.host}' AND dur IS NOT NULL")
    again.kill()
    collector.wait_for_rows("SELECT 1 FROM hosts WHERE state = 'silent'")


def test_every_row_counts_once_after_a_collector_and_a_shard_are_killed(fleet, shards):
    collectors = [start_collector(fleet, shards[n].url, n) for n in range(2)]
    recorded = [record_everything(fleet, collectors[n], f"web-{n}") for n in range(2)]
    assert "clickhouse init" in status(collectors[0], "state = 'blocked'")["problem"]
    cli("clickhouse", "init", "--cluster", "fleet", *(shard.url for shard in shards))
    wait_for(
        lambda: len(ask(shards[1], "SELECT id FROM spans WHERE name = 'long' AND dur IS NULL")) == 2
    )
    for shard in shards:  # So that what is sent twice stays there twice.
        fetch(shard.url, b"SYSTEM STOP MERGES")

    for _, puppet in recorded:
        puppet.tell("spans", "bulk", 20_000)
    status(collectors[0], "sent > 0")
    shards[1].kill()
    for collector in collectors:
        status(collector, "state = 'retrying'")
    collectors[0].kill()
    collectors[0] = start_collector(fleet, shards[0].url, 0, listen=collectors[0].url)
    shards[1].start()

    for collector, (agent, puppet) in zip(collectors, recorded, strict=True):
        puppet.answer()
        puppet.do("end", puppet.open)
        settle(collector, puppet)
        agent.stop()
    for collector in collectors:
        drain(collector)
        drain(collector)
    check_same_rows(collectors, lambda sql: ask(shards[0], sql))
    assert ask(shards[1], "SELECT count() AS n FROM spans WHERE name = 'bulk'") == [{"n": 40_000}]
    places = [
        {row["host"] for row in ask(s, "SELECT DISTINCT host FROM samples_local")} for s in shards
    ]
    assert all(places) and not places[0] & places[1]


def test_an_end_that_was_only_inferred_is_taken_back(fleet, shards):
    def await_in_both(collector, condition):
        """Gives a new collector, whose first round sends every open span again."""
        sql = f"SELECT id FROM spans WHERE name = 'long' AND {condition}"
        collector.wait_for_rows(sql)
        collector.stop()
        collector = start_collector(fleet, shards[0].url, 0, listen=collector.url)
        wait_for(lambda: ask(shards[0], sql))
        return collector

    cli("clickhouse", "init", "--cluster", "fleet", *(shard.url for shard in shards))
    collector = start_collector(fleet, shards[0].url, 0)
    agent = start_agent(fleet, collector)
    puppet = start_puppet(fleet, agent.socket)
    puppet.do("begin", "long")
    collector = await_in_both(collector, "dur IS NULL")

    puppet.send_signal(signal.SIGSTOP)  # So the next agent does not find it.
    agent.kill()
    start_agent(fleet, collector)
    collector = await_in_both(collector, "dur IS NOT NULL")

    puppet.send_signal(signal.SIGCONT)
    await_in_both(collector, "dur IS NULL")


def test_a_repeated_insert_is_there_twice_and_the_manuals_queries_answer(fleet, shards):
    cli("clickhouse", "init", "--cluster", "fleet", *(shard.url for shard in shards))
    for shard in shards:
        fetch(shard.url, b"SYSTEM STOP MERGES")
    collector, requests = capture_inserts(fleet)
    for request in requests * 2:
        fetch(shards[0].url + request.path, request.body, {"Content-Encoding": "gzip"})
    for table in ("samples", "events", "sched", "flows"):
        [stored], [shown] = (
            ask(shards[1], f"SELECT count() AS n FROM {table}{s}") for s in ("_all", "")
        )
        assert stored["n"] == 2 * shown["n"] == 2 * collector.value(f"SELECT count(*) FROM {table}")
    check_documented(lambda sql: ask(shards[1], sql))


def capture_inserts(fleet):
    with Receiver() as receiver:
        receiver.status = 200
        collector = start_collector(fleet, receiver.url, "only")
        agent, puppet = record_everything(fleet, collector, "web")
        puppet.do("end", puppet.open)
        settle(collector, puppet)
        puppet.stop()
        fall_silent(fleet, collector, agent)
        drain(collector)
        drain(collector)
        return collector, list(receiver.requests)


@pytest.mark.parametrize("cluster", [[], ["--cluster", "default"]])
def test_a_current_engine_takes_the_tables_and_the_inserts(fleet, cluster):
    config = fleet.folder / "config.xml"
    [port] = free_ports(1)
    replica = f"<replica><host>127.0.0.1</host><port>{port}</port></replica>"
    servers = f"<remote_servers><default><shard>{replica}</shard></default></remote_servers>"
    config.write_text(f"<clickhouse><tcp_port>{port}</tcp_port>{servers}</clickhouse>")
    with chdb.session.Session(f"{fleet.folder}/chdb?config-file={config}") as engine:

        def ask_engine(sql):
            engine.query("SET output_format_json_quote_64bit_integers = 0")
            engine.query("SET output_format_json_validate_utf8 = 1")
            return json.loads(engine.query(sql, "JSON").bytes())["data"]

        for statement in cli("clickhouse", "init", "--sql", *cluster).stdout.splitlines():
            engine.query(statement)
        engine.query("USE telemark")
        engine.query("SET insert_distributed_sync = 1")
        engines = ask_engine("SELECT engine FROM system.tables WHERE name = 'spans_all'")
        assert engines == [{"engine": "Distributed" if cluster else "ReplacingMergeTree"}]
        collector, requests = capture_inserts(fleet)
        for n, request in enumerate(requests * 2):
            [statement] = parse_qs(urlsplit(request.path).query)["query"]
            path = fleet.folder / f"{n}.bin"
            path.write_bytes(gzip.decompress(request.body))
            engine.query(statement.replace("FORMAT", f"FROM INFILE '{path}' FORMAT"))
        check_same_rows([collector], ask_engine)
        check_documented(ask_engine)

        [rule] = re.findall(r"ALTER TABLE .* TTL .*", (ROOT / "docs/clickhouse.md").read_text())
        table = "samples_local" if cluster else "samples_all"
        count = f"SELECT count() AS n FROM {table} FINAL"
        recent = ask_engine(count)
        engine.query(f"INSERT INTO {table} (ts) SELECT (toInt64(now()) - 31 * 86400) * 1000000000")
        assert ask_engine(count) != recent
        engine.query("SET mutations_sync = 1")
        engine.query(rule.replace("samples_local", table))
        assert ask_engine(count) == recent


def test_queries_print_as_ours_do_and_failures_say_what_to_mend(fleet, shards):
    url = shards[0].url
    unknown = cli("clickhouse", "init", "--cluster", "flet", url, status=1).stderr
    assert "knows no cluster 'flet' (it has: fleet)" in unknown
    assert "need --cluster" in cli("clickhouse", "init", url, url, status=2).stderr
    assert "clickhouse init" in cli("query", "--clickhouse", url, "SELECT 1", status=1).stderr
    for _ in range(2):
        cli("clickhouse", "init", url)

    sql = (
        r"SELECT toInt64(-9223372036854775807) AS ts, 0.1 AS x, nan AS nothing, NULL AS `a\tb`,"
        r" 'a\t\n\\N\0\x1b' AS text, '' AS empty, [1] AS list, 18446744073709551615 AS huge"
    )
    values = [-(2**63) + 1, 0.1, None, None, "a\t\n\\N\0\x1b", "", "[1]", str(2**64 - 1)]
    [row] = ask(shards[0], sql)
    assert list(row.values()) == values and "a\tb" in row
    assert ask(shards[0], "SELECT '' AS one FROM numbers(2)") == [{"one": ""}] * 2
    assert ask(shards[0], "SELECT * FROM spans") == []
    assert "\x1b" not in cli("query", "--clickhouse", url, sql).stdout
    late = "SELECT throwIf(number = 900000) FROM numbers(1000000)"
    for wrong, complaint in [(late, "throwIf"), ("SELECT 1 FORMAT CSV", "use --format")]:
        result = cli("query", "--clickhouse", url, wrong, status=1)
        assert complaint in result.stderr and result.stdout == ""

    who = "SELECT user FROM system.processes"
    assert ask(shards[0], who, env={"TELEMARK_CLICKHOUSE_AUTH": "writer:s3cret: yes"}) == [
        {"user": "writer"}
    ]
    denied = cli(
        "query", "--clickhouse", url, who, env={"TELEMARK_CLICKHOUSE_AUTH": "writer:no"}, status=1
    )
    assert "--clickhouse-auth-file" in denied.stderr
