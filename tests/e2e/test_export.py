"""`telemark export`. What is inside a .pftrace is checked in tests/pftrace."""

import json
import resource
import signal
from collections import Counter
from decimal import Decimal

import pytest

from support import cli, query_store, wait_for
from traces import PUBLIC_FILES, event, export, store_of, tangle


def rows(store, sql):
    return Counter(tuple(row.values()) for row in query_store(store, sql))


def timeline(store):
    """All that a trace carries. An import makes new ids, so a span stands for its id."""
    columns = "id, parent_id, ts, dur, pid, tid, category, name, kind, args"
    found = rows(store, f"SELECT {columns} FROM spans")
    spans = {row[0]: row[2:] for row in found}
    links = rows(store, "SELECT tail, head FROM links WHERE kind = 'execution'").elements()
    return {
        "spans": Counter((spans[row[0]], spans.get(row[1])) for row in found.elements()),
        "flows": Counter((spans[t], spans[h]) for t, h in links if t in spans and h in spans),
        "events": rows(store, "SELECT ts, pid, tid, class, name, args FROM events"),
        "sched": rows(
            store,
            "SELECT ts, dur, cpu, pid, tid, comm, preempted, blocked_in, blocked_on, queued_ns, "
            "waker_tid, faults FROM sched",
        ),
        "names": set(
            rows(
                store,
                """SELECT pid, tid, name FROM threads WHERE (pid, tid) IN (SELECT pid, tid
                   FROM spans WHERE kind = 'sync' UNION SELECT pid, 0 FROM spans)""",
            )
        ),
    }


def there_and_back(store, path):
    summary = export(store, path)
    cli("--store", path.with_name("back.db"), "import", path)
    before = timeline(store)
    assert timeline(path.with_name("back.db")) == before
    for what in ("spans", "flows", "events", "sched"):
        assert summary[what] == before[what].total()
    assert summary["bytes"] == path.stat().st_size
    return summary


def events_in(path, phase):
    events = json.loads(path.read_text(), parse_float=Decimal)["traceEvents"]
    return [e for e in events if e["ph"] == phase]


@pytest.mark.parametrize("name", PUBLIC_FILES)
def test_a_public_file_comes_back_the_same(tmp_path, name):
    summary = there_and_back(store_of(tmp_path, one=name), tmp_path / "out.json")
    assert summary["spans"] > 0
    assert (summary["flows"] > 0) == ("flows" in name)


@pytest.mark.parametrize("name", ["out.json", "OUT.JSON.GZ"])
def test_hosts_with_the_same_pids_come_back_the_same(tmp_path, name):
    summary = there_and_back(store_of(tmp_path, a=tangle(1), b=tangle(2)), tmp_path / name)
    assert [summary[key] for key in ("hosts", "spans", "flows", "sched")] == [2, 600, 120, 120]
    assert (tmp_path / name).read_bytes().startswith(b"\x1f\x8b") == name.endswith("GZ")


def test_a_viewer_sees_hosts_apart_and_slices_that_nest(tmp_path):
    path = tmp_path / "out.json"
    export(store_of(tmp_path, a=tangle(3), b=tangle(3)), path)
    labels = {e["pid"]: e["args"]["name"] for e in events_in(path, "M") if "process" in e["name"]}
    assert labels[1] == "a: server" and "b: server (pid 1)" in labels.values()
    stacks = {}
    for e in events_in(path, "X"):
        ends = [end for end in stacks.get((e["pid"], e["tid"]), []) if end > e["ts"]]
        assert e["pid"] in labels and all(e["ts"] + e["dur"] <= end for end in ends)
        stacks[e["pid"], e["tid"]] = [*ends, e["ts"] + e["dur"]]
    starts = {e["id"]: e for e in events_in(path, "s")}
    assert len(starts) == 120 and sorted(starts) == sorted(e["id"] for e in events_in(path, "f"))


def test_a_range_takes_what_overlaps_it_on_the_hosts_that_match(tmp_path):
    times = {"before": (0, 10), "into": (5, 6), "around": (0, 30), "at_start": (10, 0)}
    times |= {"out_of": (19, 5), "after": (20, 1), "unfinished": (15, None), "stale": (1, None)}
    events = [
        event("X", name, *time, tmk_id=str(i)) for i, (name, time) in enumerate(times.items())
    ]
    for tail, head in ("14", "01"):
        events += [event(ph, "flow", 0, id=tail, tmk_tail=tail, tmk_head=head) for ph in "sf"]
    for ts in (9, 10, 19, 20):
        events += [event("i", "note", ts), event("C", "n", ts, args={"a": ts, "b": 0})]
    store, path = store_of(tmp_path, db1=events, web1=events), tmp_path / "out.json"
    flags = ["--since", "@0.00001", "--until", "@0.00002", "--host", "db*", "--counters", "n.a"]
    assert export(store, path, *flags)["hosts"] == 1
    assert [e["name"] for e in events_in(path, "X")] == ["around", "into", "at_start", "out_of"]
    assert [e["name"] for e in events_in(path, "B")] == ["unfinished"]
    assert [e["ts"] for e in events_in(path, "s") + events_in(path, "f")] == [5, 19]
    assert [e["ts"] for e in events_in(path, "i")] == [10, 19]
    assert [(e["ts"], e["args"]["value"]) for e in events_in(path, "C")] == [(10, 10), (19, 19)]
    assert export(store, path, "--counters", "none")["samples"] == 0


@pytest.mark.parametrize("name", ["out.json", "out.pftrace"])
def test_a_collector_gives_the_same_file_as_its_store(fleet, tmp_path, name):
    store = store_of(tmp_path, a=tangle(4, 2000), b=tangle(5))
    export(store, tmp_path / name)
    fleet.collector(store=store).cli("export", "-o", fleet.folder / name)
    assert (fleet.folder / name).read_bytes() == (tmp_path / name).read_bytes()


def test_an_agents_totals_become_rates_and_its_running_processes_are_open(fleet, collector):
    agent = fleet.agent(collector, "web", "--interval", "100ms", "--publish-interval", "100ms")
    collector.wait_for_rows(
        "SELECT 1 FROM samples WHERE name = 'cpu.idle' GROUP BY tile HAVING count(*) > 3"
    )
    collector.wait_for_rows("SELECT 1 FROM spans WHERE dur IS NULL")
    agent.stop()
    path = fleet.folder / "out.json"
    assert "last five minutes" in collector.cli("export", "-o", path).stderr
    idle = collector.query(
        "SELECT * FROM samples WHERE name = 'cpu.idle' AND tile = '0' ORDER BY ts"
    )
    shown = [e for e in events_in(path, "C") if e["name"] == "cpu.idle [0] (%)"]
    assert [e["ts"] * 1000 for e in shown] == [row["ts"] for row in idle[:-1]]
    assert [float(e["args"]["value"]) for e in shown] == pytest.approx(
        [
            100 * (b["value"] - a["value"]) / (b["ts"] - a["ts"])
            for a, b in zip(idle, idle[1:], strict=False)
        ]
    )
    collector.cli("export", "-o", path, "--since", "now")
    running = collector.query("SELECT id FROM spans WHERE dur IS NULL")
    assert {int(e["tmk_id"]) for e in events_in(path, "B")} == {row["id"] for row in running}


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))


FAILURES = {
    "no name": ([], 2, "name the file"),
    "no format": (["-o", "out.txt"], 2, "one of .pftrace"),
    "no folder": (["-o", "absent/out.json"], 1, "cannot write 'absent/out.json'"),
    "no host": (["-o", "out.json", "--host", "wob"], 1, "web"),
    "no counter": (["-o", "out.json", "--counters", "queue.dpeth"], 1, "queue.depth"),
    "no data": (["-o", "out.json", "--since", "1m"], 1, "no file was written"),
    "no room": (["-o", "out.json"], 1, "cannot write 'out.json': File too large"),
}


@pytest.mark.parametrize("fault", FAILURES)
def test_a_failure_is_explained_and_leaves_the_older_file(tmp_path, fault):
    args, status, cause = FAILURES[fault]
    store, folder = store_of(tmp_path, web=tangle(6)), tmp_path / "out"
    folder.mkdir()
    (folder / "out.json").write_text("older")
    options = {"status": status, "cwd": folder, "preexec_fn": limit_file_size}
    assert cause in cli("--store", store, "export", *args, **options).stderr
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"out.json": "older"}


@pytest.mark.parametrize("ending", ["interrupt", "terminate", "lose the collector"])
def test_an_export_that_is_cut_short_leaves_nothing(fleet, tmp_path, ending):
    # Each host takes several queries, so there is time to catch it at work.
    store = store_of(tmp_path, first=tangle(7))
    files = [tmp_path / f"host{i}.json" for i in range(100)]
    for path in files:
        path.write_text(json.dumps([event("X", "a", 1, 1)]))
    cli("--store", store, "import", *files)
    collector, folder = fleet.collector(store=store), tmp_path / "out"
    folder.mkdir()

    def catch_at_work():
        (folder / "out.json").unlink(missing_ok=True)
        job = fleet.start(
            "telemark", "--collector", collector.url, "export", "-o", folder / "out.json"
        )
        wait_for(lambda: any(folder.iterdir()), "a file")
        collector.send_signal(signal.SIGSTOP)
        job.send_signal(signal.SIGSTOP)
        if any(path.stat().st_size == 0 for path in folder.iterdir()):
            return job
        collector.send_signal(signal.SIGCONT)
        job.send_signal(signal.SIGCONT)
        return job.wait()

    job = wait_for(catch_at_work, "an export at work")
    if ending == "lose the collector":
        collector.kill()
    else:
        job.send_signal(signal.SIGINT if ending == "interrupt" else signal.SIGTERM)
    job.send_signal(signal.SIGCONT)
    job.wait(status=1)
    assert list(folder.iterdir()) == []


def test_samples_that_have_expired_cost_the_trace_nothing_else(fleet, tmp_path):
    def add(collector, *events):
        (tmp_path / "a.json").write_text(json.dumps(events))
        collector.cli("import", tmp_path / "a.json")

    collector = fleet.collector("--keep-samples", "1s")
    add(collector, event("X", "work", 5, 10), event("C", "q", 5, args={"n": 1, "m": 1}))
    wait_for(lambda: collector.value("SELECT count(*) FROM samples") == 0)
    collector.stop()
    collector = fleet.collector()
    add(collector, *(event("C", "q", ts, args={"n": ts}) for ts in (1, 7)))

    path = tmp_path / "out.json"
    result = collector.cli("export", "-o", path, "--since", "@0.000002")
    assert result.stderr.count("roll-ups") == 1
    events = json.loads(path.read_text())["traceEvents"]
    assert [(e["ph"], e["ts"]) for e in events if e["ph"] != "M"] == [("X", 5), ("C", 7)]
