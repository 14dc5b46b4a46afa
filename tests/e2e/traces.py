"""Traces for the tests of import, export and `telemark spans`."""

import json
import random

from support import cli, shared_file

PUBLIC_TRACES = [
    "bazel.json.gz",
    "chrome-flows.json",
    "chrome-unclosed.json",
    "clang19-time-trace.json",
    "kineto-rank0.json.gz",
    "kineto-rank1.json.gz",
    "node.json",
    "unterminated-array.json",
]
PUBLIC_FILES = [f"traces/{name}" for name in PUBLIC_TRACES] + ["armnn/armnn-small.bin"]
ARGS = [
    {"big": 2**64 - 1, "minus": -(2**63), "real": 0.1, "yes": True, "none": None},
    {"text": 'é"\\\n\x1b', "": "", "deep": {"list": [1, [], {}, {"a": False}]}},
]


def event(ph, name, ts, dur=None, **more):
    timed = {} if dur is None else {"dur": dur}
    return {"ph": ph, "name": name, "ts": ts, "pid": 1, "tid": 1} | timed | more


def tangle(seed, count=300):
    """Chrome events with some of everything. Spans nest, cross, tie, last no time, or never end,
    and their parents and flows go any way."""
    chance = random.Random(seed)
    events = [event("M", "process_name", 0, args={"name": "server"})]
    events += [event("M", "thread_name", 0, tid=2, args={"name": "worker"})]
    for i in range(1, count + 1):
        ts, dur = chance.randrange(count), chance.choice([0, 1, 2, 5, 20, 100, None])
        name = chance.choice(["read", "write", 'q"\\\tü', ""])
        more = {"pid": chance.choice([1, 1, 1, 0]), "tid": chance.choice([1, 2, 2, 0])}
        more |= {"cat": chance.choice(["io", ""]), "tmk_id": str(i), "args": {"i": i}}
        more["args"] |= chance.choice([*ARGS, {}, {}])
        if i > 1 and chance.random() < 0.7:
            more["tmk_parent"] = str(chance.randrange(1, min(i, 20)))
        kind = chance.choice(["sync"] * 6 + ["async", "process"])
        if kind == "async":
            events.append(event("b", name, ts, id=i, **more))
            if dur is not None:
                events.append(event("e", name, ts + dur, id=i, cat=more["cat"]))
        else:
            more |= {"tmk_kind": kind} if kind == "process" else {}
            events.append(event("X", name, ts, dur, **more))
    for i in range(count // 5):
        tail, head = map(str, chance.sample(range(1, count + 1), 2))
        events += [event(ph, "flow", 0, id=i, tmk_tail=tail, tmk_head=head) for ph in "sf"]
        events.append(event("i", f"note {i}", 5 * i, tmk_class="mark", args=chance.choice(ARGS)))
        events.append(event("C", "queue", 5 * i, args={"depth": i - 9, "load": i / 4}))
        run = {"tid": 1 + i % 3, "args": {"cpu": i % 2, "preempted": i % 3 == 0}}
        if i % 3 == 1:
            run["args"] |= {"blocked_in": 'a "call"', "blocked_on": "disk", "waker_tid": 3}
            run["args"] |= {"queued_ns": i - 1, "faults": i // 3}
        events.append(event("X", f"job {i % 3}", 5 * i, 10 - i % 4, tmk_kind="sched", **run))
    return events


def store_of(folder, **hosts):
    """A new store. Each host has a list of Chrome events, or one of PUBLIC_FILES."""
    store = folder / "store.db"
    for host, trace in hosts.items():
        path = shared_file(f"data/{trace}") if isinstance(trace, str) else folder / "input.json"
        if not isinstance(trace, str):
            path.write_text(json.dumps(trace))
        cli("--store", store, "import", path, "--host", host)
    return store


def export(store, path, *args, **options):
    """Gives the row that sums the export up."""
    result = cli("--store", store, "--format", "json", "export", "-o", path, *args, **options)
    return json.loads(result.stdout)[0]
