"""Retention as an operator meets it. tests/unit/sql/test_retention.c has the rules."""

import json

import pytest

from support import run, wait_for

NOON = 1_699_963_200


@pytest.fixture
def aged(fleet):
    """A collector that has only roll-ups left of five minutes of `queue.depth`, and one span."""
    events = [{"ph": "X", "name": "work", "ts": NOON * 10**6, "dur": 1, "pid": 1, "tid": 1}]
    events += [
        {"ph": "C", "name": "queue", "ts": (NOON + i) * 10**6, "pid": 1, "args": {"depth": i}}
        for i in range(300)
    ]
    trace = fleet.folder / "old.json"
    trace.write_text(json.dumps(events))
    collector = fleet.collector("--keep-samples", "1s")
    collector.cli("import", trace)
    wait_for(lambda: collector.value("SELECT count(*) FROM samples") == 0, "the samples to expire")
    return collector


def test_each_command_knows_that_only_rollups_are_left(aged):
    assert aged.query("SELECT count, max FROM series('queue.depth', '2m')") == [
        {"count": 120, "max": 119},
        {"count": 120, "max": 239},
        {"count": 60, "max": 299},
    ]
    assert aged.value("SELECT name FROM spans") == "work"

    unbounded = aged.cli("query", "SELECT * FROM series('queue.depth', '1s')")
    assert "kept only as one-minute roll-ups" in unbounded.stderr
    too_fine = aged.cli("plot", "queue.depth", "--since", f"@{NOON}", "--step", "10h1s", status=1)
    assert "use a step of whole minutes" in too_fine.stderr

    for time_range in ([], ["--since", f"@{NOON}", "--until", f"@{NOON + 300}"]):
        points = json.loads(aged.cli("--format", "json", "plot", "queue.depth", *time_range).stdout)
        assert [point["value"] for point in points] == [29.5, 89.5, 149.5, 209.5, 269.5]

    assert "Retention has deleted" in aged.cli("status").stdout
    kinds = json.loads(aged.cli("--format", "json", "status").stdout)["retention"]
    assert [kind["kind"] for kind in kinds if kind["since_ts"]] == ["samples"]


def test_a_live_hosts_open_spans_outlast_the_timeline(fleet):
    collector = fleet.collector("--keep-timeline", "2s", "--compact-after", "100ms")
    agent = fleet.agent(collector, "a", "--sources", "process")
    collector.cli("mark", "early", "--host", "a")
    wait_for(lambda: not collector.query("SELECT 1 FROM events"), "the mark to expire")
    collector.cli("mark", "later", "--host", "a")
    wait_for(lambda: not collector.query("SELECT 1 FROM events"), "another sweep")
    collector.wait_for_rows(f"SELECT 1 FROM spans WHERE pid = {agent.pid} AND dur IS NULL")


@pytest.mark.parametrize(
    "flag", ["--keep-samples=0s", "--keep-samples=14", "--keep-timeline=-1d", "--max-size=20"]
)
def test_a_limit_that_would_delete_everything_is_refused(fleet, flag):
    result = run("telemark-collector", "--store", fleet.folder / "s.db", flag, status=2)
    assert flag.split("=")[0] in result.stderr
