"""`telemark path`, on made-up traces and on real ones."""

import gzip
import json
from collections import Counter
from decimal import Decimal

import pytest

from support import cli, query_store, shared_file
from traces import event, store_of

# A CPU op launches a kernel through the runtime, as Kineto writes it.
LAUNCH = [
    event("X", "aten::mm", 0, 30),
    event("X", "cudaLaunchKernel", 20, 5),
    event("s", "ac2g", 20, id=1, cat="ac2g"),
    event("X", "gemm", 40, 60, pid=0, tid=7),
    event("f", "ac2g", 40, id=1, cat="ac2g", pid=0, tid=7, bp="e"),
]


def path(store, *args, **options):
    return cli("--store", store, "path", *args, **options)


def answer(store, *args):
    return json.loads(path(store, *args, "--format", "json").stdout)


def ids_of(store, name):
    sql = f"SELECT id FROM spans WHERE name = '{name}' ORDER BY ts"
    return [row["id"] for row in query_store(store, sql)]


def test_a_waterfall_leads_from_a_kernel_to_its_launch(tmp_path):
    store = store_of(tmp_path, gpu=LAUNCH)
    [kernel] = ids_of(store, "gemm")
    lines = path(store, kernel, env={"COLUMNS": "60", "LC_ALL": "C"}).stdout.splitlines()
    assert lines[:7] == [
        "'gemm' on gpu took 60.0 us, after 40.0 us upstream. "
        "Of its critical path, 60% is 'gemm' on gpu.",
        "",
        "host  span                   time   share",
        "gpu   aten::mm            20.0 us   20.0%  ###",
        "gpu    cudaLaunchKernel   5.00 us    5.0%     #",
        "gpu   (transit) gemm      15.0 us   15.0%      ---",
        "gpu   gemm                60.0 us   60.0%         ##########",
    ]
    within = answer(store, kernel, "--no-upstream")
    assert [(row["id"], row["dur"], row["share"]) for row in within["rows"]] == [(kernel, 60000, 1)]
    assert (within["since"], within["until"]) == (40000, 100001)


def test_a_name_is_summed_and_its_sql_gives_the_same(tmp_path):
    store = store_of(tmp_path, gpu=LAUNCH, other=LAUNCH)
    rows = answer(store, "gem*", "--host", "gpu")["rows"]
    assert [(row["host"], row["name"], row["kind"], row["total_ns"]) for row in rows[:2]] == [
        ("gpu", "gemm", "self", 60000),
        ("gpu", "aten::mm", "self", 20000),
    ]
    sql = path(store, "gem*", "--host", "gpu", "--sql", "--format", "json").stdout
    assert query_store(store, sql) == rows
    assert f"telemark path {rows[0]['slowest_id']}\n" in path(store, "gemm", "--host", "gpu").stdout


def test_thousands_of_steps_are_folded_and_names_stay_text(tmp_path):
    odd = "\x1b[2J" + "語" * 100
    children = [event("X", "small", 2 * i, 1) for i in range(2000)]
    store = store_of(
        tmp_path, h=[event("X", "all", 0, 9000), *children, event("X", odd, 4000, 5000)]
    )
    [root] = ids_of(store, "all")
    shown = path(store, root, "--limit", "1", env={"LC_ALL": "C.UTF-8"}).stdout
    assert "\x1b" not in shown
    folded, longest = shown.splitlines()[3:5]
    assert "(4000 shorter steps)" in folded and "44.4%" in folded
    assert len(longest) + longest.count("語") <= 80 and "…" in longest
    assert len(answer(store, root, "--limit", "1")["rows"]) == 4001


def test_what_has_no_path_says_so(tmp_path):
    store = store_of(tmp_path, h=[*LAUNCH, event("X", "blink", 200, 0), event("B", "open", 300)])
    for name, reason in {"blink": "took no time", "open": "has not ended"}.items():
        verdict = answer(store, *ids_of(store, name))["verdict"]
        assert verdict.startswith("Nothing stands out") and reason in verdict
    assert answer(store, "blink")["verdict"].startswith("Nothing stands out")
    assert "no span 'open' has ended yet" in path(store, "open", status=1).stderr


def test_an_inference_is_its_layers_and_the_time_between(tmp_path):
    store = store_of(tmp_path, nn="armnn/armnn-small.bin")
    expected = json.loads(shared_file("data/armnn/armnn-small.expected.json").read_text())
    totals = Counter()
    for root, inference in zip(ids_of(store, "inference"), expected["inferences"], strict=True):
        layers = [(e["layer"], e["start_ns"], e["duration_ns"]) for e in inference["executions"]]
        steps = [(row["name"], row["ts"], row["dur"]) for row in answer(store, root)["rows"]]
        assert [step for step in steps if step[0] != "inference"] == layers
        totals.update({name: dur for name, _, dur in layers})
        totals["inference"] += inference["duration_ns"] - sum(dur for _, _, dur in layers)
    assert {row["name"]: row["total_ns"] for row in answer(store, "inference")["rows"]} == totals


def innermost_times(events, step):
    """Nanoseconds by name: each instant of the step goes to the innermost event on its thread."""
    place = step["pid"], step["tid"]
    edges = []
    for order, e in enumerate(events):
        if e["ph"] == "X" and (e["pid"], e["tid"]) == place and e["dur"] > 0:
            edges += [(ts, (e["ts"], -e["dur"], order)) for ts in (e["ts"], e["ts"] + e["dur"])]
    edges.sort()
    times, running = Counter(), set()
    for (ts, which), (until, _) in zip(edges, edges[1:], strict=False):
        running ^= {which}
        if step["ts"] <= ts < until <= step["ts"] + step["dur"]:
            times[events[max(running)[2]]["name"]] += int(1000 * (until - ts))
    return times


@pytest.mark.parametrize("rank", [0, 1])
def test_a_training_step_is_what_its_thread_did(tmp_path, rank):
    trace = f"traces/kineto-rank{rank}.json.gz"
    store = store_of(tmp_path, rank=trace)
    text = gzip.decompress(shared_file(f"data/{trace}").read_bytes())
    events = json.loads(text, parse_float=Decimal)["traceEvents"]
    steps = [e for e in events if e["name"].startswith("ProfilerStep")]
    assert len(steps) == 2
    expected = sum((innermost_times(events, step) for step in steps), Counter())
    rows = answer(store, "ProfilerStep*")["rows"]
    assert {row["name"]: row["total_ns"] for row in rows} == expected
