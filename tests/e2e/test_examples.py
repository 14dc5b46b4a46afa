"""The programs in examples/, and the queries that docs/examples.md asks of them."""

import json
import re
import socket
import subprocess
from contextlib import ExitStack
from itertools import pairwise

from puppet import settle, start_agent
from support import ROOT, run

PIPELINE = "telemark-example-pipeline"
STAGES = ["produce", "sort", "check"]
HOPS = """
    SELECT a.args ->> 'batch' AS batch, a.name AS earlier, b.name AS later,
           a.host AS source, b.host AS target
    FROM links JOIN spans a ON a.id = tail JOIN spans b ON b.id = head
    WHERE links.kind = 'execution' ORDER BY batch, a.ts"""


def agent_for(fleet, collector, host):
    """Gives the variables that lead a program to a new agent."""
    return {"TELEMARK_SOCKET": start_agent(fleet, collector, host).socket}


def documented(collector, heading):
    """The rows of the first query under that heading of the manual."""
    page = (ROOT / "docs/examples.md").read_text()
    return collector.query(re.search(rf"# {heading}\n.*?```sql\n(.*?)```", page, re.DOTALL)[1])


def stored_hops(collector, agents):
    settle(collector, agents=agents)
    return [tuple(row.values()) for row in collector.query(HOPS)]


def test_flows_join_each_batchs_spans_across_pipes(fleet, collector):
    env = agent_for(fleet, collector, "a")
    produce = fleet.start(PIPELINE, "produce", "--batches", 50, env=env, stdout=subprocess.PIPE)
    with produce.popen.stdout as made:
        sort = fleet.start(PIPELINE, "sort", env=env, stdin=made, stdout=subprocess.PIPE)
    with sort.popen.stdout as ordered:
        result = run(PIPELINE, "check", env=env, stdin=ordered)
    assert result.stdout == "50 batches arrived sorted\n"
    produce.wait()
    sort.wait()

    hops = [("produce", "sort", "a", "a"), ("sort", "check", "a", "a")]
    assert stored_hops(collector, 1) == [(n, *hop) for n in range(1, 51) for hop in hops]
    sorts = collector.query("SELECT pid, dur, args FROM spans WHERE name = 'sort' ORDER BY ts")
    assert {row["pid"] for row in sorts} == {sort.pid}
    large = json.loads(sorts[-1]["args"])
    assert large["values"] == 200_000
    assert large["cpu_time_ns"] > 0
    assert collector.value("SELECT max(value) FROM samples WHERE name = 'pipeline.checked'") == 50

    listed = collector.cli("spans", "--category", "pipe*", "--format", "json").stdout
    counts = {row["name"]: row["count"] for row in json.loads(listed)}
    assert counts == {"produce": 50, "sort": 50, "check": 50, "send": 100}
    other = collector.cli("spans", "--category", "allocator")
    assert (other.stdout, "'allocator'" in other.stderr) == ("", True)

    slowest = documented(collector, "Follow a batch")
    assert len(slowest) == 3
    assert slowest[0]["total_dur"] > sorts[-1]["dur"]


def test_stages_started_alone_in_any_order_join_across_hosts(fleet, collector):
    envs = {stage: agent_for(fleet, collector, f"{stage}-host") for stage in STAGES}
    with ExitStack() as stack:
        # A port that is bound but not listening stays ours, and a stage can still take it.
        holders = [stack.enter_context(socket.socket()) for _ in range(2)]
        for holder in holders:
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
        first, second = (f"127.0.0.1:{holder.getsockname()[1]}" for holder in holders)
        flags = {
            "produce": ["--batches", 3, "--connect", first],
            "sort": ["--listen", first, "--connect", second],
            "check": ["--listen", second],
        }
        stages = [fleet.start(PIPELINE, name, *flags[name], env=envs[name]) for name in STAGES]
        for stage in stages:
            stage.wait()
    assert stages[-1].log() == "3 batches arrived sorted\n"
    hops = [(a, b, f"{a}-host", f"{b}-host") for a, b in pairwise(STAGES)]
    assert stored_hops(collector, 3) == [(n, *hop) for n in (1, 2, 3) for hop in hops]


def test_the_pipeline_names_what_is_wrong_with_its_input():
    def complaint(*args, status, **options):
        return run(PIPELINE, *args, status=status, **options).stderr

    assert "Usage" in complaint(status=2)
    assert "Usage" in complaint("check", "--connect", "127.0.0.1:1", status=2)
    assert "whole number" in complaint("produce", "--batches", "many", status=2)
    for address in ("7001", "127.0.0.1:", "127.0.0.1:70000", "127.0.0.1:7001x"):
        assert "is not HOST:PORT" in complaint("check", "--listen", address, status=2)
    for text in ("short", "a longer text, which is no batch"):
        assert "not whole batches" in complaint("sort", input=text, status=1)


def test_check_refuses_batches_that_skipped_the_sort(fleet):
    produce = fleet.start(PIPELINE, "produce", "--batches", 1, stdout=subprocess.PIPE)
    with produce.popen.stdout as made:
        assert "is not sorted" in run(PIPELINE, "check", stdin=made, status=1).stderr
    produce.wait()


def test_the_allocators_frames_add_up_to_its_heap(fleet, collector):
    result = run("telemark-example-allocator", env=agent_for(fleet, collector, "a"))
    kept_bytes = int(result.stdout.split()[0])
    settle(collector)

    frames = documented(collector, "Watch it fragment")
    assert len(frames) == 40
    assert frames[-1]["used_bytes"] == kept_bytes
    before, after = frames[::2], frames[1::2]
    assert all(a["used_bytes"] > b["used_bytes"] for a, b in zip(before, after, strict=True))
    assert after[-1]["pages"] > after[0]["pages"]
    tiles = collector.query("SELECT DISTINCT tile FROM samples WHERE name = 'heap.objects'")
    assert sorted(row["tile"] for row in tiles) == [f"0x{page:02x}000" for page in range(32)]
    assert collector.value("SELECT unit FROM streams WHERE name = 'heap.used'") == "bytes"
