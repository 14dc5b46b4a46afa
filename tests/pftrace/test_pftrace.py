"""A .pftrace, decoded with Perfetto's own schema and replayed, holds what the store does."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import pytest
from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TracePacket, TrackEvent

from support import query_store
from traces import PUBLIC_FILES, event, export, store_of, tangle


@dataclass
class Slice:
    track: int
    ts: int
    category: str
    name: str
    args: dict
    parent: "Slice | None" = None
    dur: int | None = None

    def key(self):
        return self.ts, self.dur, self.category, self.name, json.dumps(self.args)


def key_of(row, shift):
    args = json.dumps(json.loads(row["args"] or "{}"))
    return row["ts"] + shift, row["dur"], row["category"], row["name"], args


def unknown_fields(message):
    found = [(message.DESCRIPTOR.name, field.field_number) for field in UnknownFieldSet(message)]
    for field, value in message.ListFields():
        if field.message_type is not None:
            for inner in value if field.is_repeated else [value]:
                found += unknown_fields(inner)
    return found


def value_of(annotation):
    if annotation.dict_entries:
        return {entry.name: value_of(entry) for entry in annotation.dict_entries}
    if annotation.array_values:
        return [value_of(entry) for entry in annotation.array_values]
    field = annotation.WhichOneof("value")
    value = getattr(annotation, field)
    return json.loads(value) if field == "legacy_json_value" else value


class Replay:
    """Events are sorted stably by time, an end closes its track's latest slice, and a flow goes
    from each event that has its id to the next."""

    def __init__(self, path):
        trace = Trace.FromString(path.read_bytes())
        assert unknown_fields(trace) == []
        assert trace.packet[0].sequence_flags == TracePacket.SEQ_INCREMENTAL_STATE_CLEARED
        self.tracks, self.names, self.categories = {}, {}, {}
        self.slices, self.instants, self.flows, self.samples = [], [], [], []
        self.stacks, self.flow_sources = defaultdict(list), {}
        timed = [self.read(packet) for packet in trace.packet]
        for item in sorted(filter(None, timed), key=lambda item: item[1].ts):
            self.play(*item)

    def read(self, packet):
        assert packet.trusted_packet_sequence_id == 1
        self.names |= {entry.iid: entry.name for entry in packet.interned_data.event_names}
        self.categories |= {e.iid: e.name for e in packet.interned_data.event_categories}
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert track.uuid and track.uuid not in self.tracks
            assert not track.parent_uuid or track.parent_uuid in self.tracks
            self.tracks[track.uuid] = track
        if not packet.HasField("track_event"):
            return None
        e = packet.track_event
        assert packet.sequence_flags == TracePacket.SEQ_NEEDS_INCREMENTAL_STATE
        assert self.tracks[e.track_uuid].HasField("counter") == (e.type == TrackEvent.TYPE_COUNTER)
        category = ",".join([*e.categories, *(self.categories[iid] for iid in e.category_iids)])
        name = self.names[e.name_iid] if e.name_iid else e.name
        args = {annotation.name: value_of(annotation) for annotation in e.debug_annotations}
        return e, Slice(e.track_uuid, packet.timestamp, category, name, args)

    def play(self, e, piece):
        stack = self.stacks[piece.track]
        if e.type == TrackEvent.TYPE_SLICE_BEGIN:
            piece.parent = stack[-1] if stack else None
            stack.append(piece)
            self.slices.append(piece)
        elif e.type == TrackEvent.TYPE_SLICE_END:
            end, piece = piece.ts, stack.pop()
            piece.dur = end - piece.ts
        elif e.type == TrackEvent.TYPE_INSTANT:
            self.instants.append(piece)
        else:
            self.samples.append(
                (piece.track, piece.ts, getattr(e, e.WhichOneof("counter_value_field")))
            )
        for flow in [*e.flow_ids, *e.terminating_flow_ids]:
            if flow in self.flow_sources or flow in e.terminating_flow_ids:
                self.flows.append((self.flow_sources.pop(flow), piece))
            else:
                self.flow_sources[flow] = piece

    def root(self, uuid):
        track = self.tracks[uuid]
        return self.root(track.parent_uuid) if track.parent_uuid else track

    def process(self, piece):
        """Its label and its true pid."""
        process = self.root(piece.track).process
        return process.process_name, true_number(process.process_name, process.pid)


def true_number(label, shown):
    told = re.search(r"\([pt]id (-?\d+)\)$", label)
    return int(told[1]) if told else shown


def check_spans(replay, spans, shift, many_hosts):
    def place(piece):
        label, pid = replay.process(piece)
        return re.split("[: ]", label)[0] if many_hosts else "", pid

    slices = [piece for piece in replay.slices if replay.root(piece.track).HasField("process")]
    assert Counter((*place(piece), piece.key()) for piece in slices) == Counter(
        (row["host"] if many_hosts else "", row["pid"], key_of(row, shift)) for row in spans
    )
    sync = {(row["tid"], key_of(row, shift)) for row in spans if row["kind"] == "sync"}
    for piece in slices:
        if replay.tracks[piece.track].HasField("thread"):
            thread = replay.tracks[piece.track].thread
            assert thread.pid == replay.root(piece.track).process.pid
            is_main = thread.tid == thread.pid and "(tid" not in thread.thread_name
            tid = place(piece)[1] if is_main else true_number(thread.thread_name, thread.tid)
            assert (tid, piece.key()) in sync


def check_numbers(replay):
    pids = [t.process.pid for t in replay.tracks.values() if t.HasField("process")]
    tids = [t.thread.tid for t in replay.tracks.values() if t.HasField("thread")]
    assert len(set(pids)) == len(pids) and len(set(tids)) == len(tids) and min(pids + tids) > 0


def check_flows(replay, store, spans, shift):
    """A flow points from tail to head wherever time allows."""
    by_id = {row["id"]: row for row in spans}
    links = query_store(store, "SELECT tail, head FROM links WHERE kind = 'execution'")
    pairs = [(by_id[k["tail"]], by_id[k["head"]]) for k in links if set(k.values()) <= set(by_id)]
    found = Counter((tail.key(), head.key()) for tail, head in replay.flows)
    for tail, head in pairs:
        arrow = key_of(tail, shift), key_of(head, shift)
        if found[arrow] == 0:
            assert head["ts"] + (head["dur"] or 0) <= tail["ts"]
            arrow = arrow[::-1]
        found[arrow] -= 1
    assert set(found.values()) <= {0} and not replay.flow_sources


def check(store, path):
    summary = export(store, path)
    replay = Replay(path)
    spans = query_store(store, "SELECT * FROM spans")
    shift = -min(0, *(row["ts"] for row in spans))
    check_spans(replay, spans, shift, summary["hosts"] > 1)
    check_numbers(replay)
    check_flows(replay, store, spans, shift)
    events = query_store(store, "SELECT ts, NULL AS dur, class AS category, name, args FROM events")
    assert Counter(piece.key() for piece in replay.instants) == Counter(
        key_of(row, shift) for row in events
    )
    assert (len(replay.flows), len(replay.samples)) == (summary["flows"], summary["samples"])
    return replay, {row["id"]: row for row in spans}, shift


@pytest.mark.parametrize("name", PUBLIC_FILES)
def test_a_public_file_keeps_its_slices_nesting_and_flows(tmp_path, name):
    replay, spans, shift = check(store_of(tmp_path, one=name), tmp_path / "out.pftrace")
    # An end comes before a beginning at the same time, so a span that lasts no time may lie beside
    # its parent; and one that never ends cannot lie under a parent that does.
    nested = Counter(
        (key_of(row, shift), key_of(spans[row["parent_id"]], shift))
        for row in spans.values()
        if row["parent_id"] and row["dur"]
    )
    assert nested
    assert nested - Counter((s.key(), s.parent.key()) for s in replay.slices if s.parent) == {}


@pytest.mark.parametrize("seed", range(3))
def test_many_hosts_keep_their_spans_flows_schedule_and_counters(tmp_path, seed):
    store = store_of(tmp_path, a=tangle(seed), b=tangle(seed + 10), c=tangle(seed + 20, 50))
    replay, _, _ = check(store, tmp_path / "out.pftrace")
    assert len(replay.flows) == 130
    sched = [
        (replay.root(s.track).name, replay.tracks[s.track].name, s.ts, s.dur, s.name, s.args)
        for s in replay.slices
        if s.category == "sched"
    ]
    assert len(sched) == 130 and sorted(sched) == [
        (
            r["host"],
            f"CPU {r['cpu']}",
            r["ts"],
            r["dur"],
            r["comm"],
            {
                k: v
                for k, v in r.items()
                if v is not None and k not in ("ts", "dur", "host", "comm")
            },
        )
        for r in query_store(store, "SELECT * FROM sched ORDER BY host, cpu, ts")
    ]
    samples = [(replay.root(t).name, replay.tracks[t].name, ts, v) for t, ts, v in replay.samples]
    assert len(samples) == 260 and sorted(samples) == [
        (r["host"], f"{r['name']} [{r['tile']}]", r["ts"], r["value"])
        for r in query_store(store, "SELECT * FROM samples ORDER BY host, name, ts")
    ]


def test_a_great_many_names_and_crossing_spans_still_decode(tmp_path):
    events = [event("X", f"name {i}", i, 50) for i in range(66_000)]
    replay, _, _ = check(store_of(tmp_path, a=events), tmp_path / "out.pftrace")
    assert len(replay.names) < len(events) and len(replay.tracks) == 51


def test_an_old_process_is_drawn_from_the_start_of_the_range(tmp_path):
    events = [event("X", "daemon", 1, 100, tmk_kind="process"), event("X", "work", 40, 20)]
    export(store_of(tmp_path, a=events), tmp_path / "out.pb", "--since", "@0.00005")
    assert [(s.name, s.ts, s.dur, s.args) for s in Replay(tmp_path / "out.pb").slices] == [
        ("work", 40_000, 20_000, {}),
        ("daemon", 50_000, 51_000, {"tmk_ts": 1000}),
    ]


def test_a_field_that_the_schema_lacks_is_noticed():
    assert unknown_fields(Trace.FromString(b"\x0a\x04\xf8\xff\x07\x01")) == [("TracePacket", 16383)]
