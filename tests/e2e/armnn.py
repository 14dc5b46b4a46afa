"""Writes Arm NN captures as the runtime does, with its oddities."""

import struct
import zlib

RETENTION, EXECUTION, DATA, LABEL = range(4)
PID = 4242


class Capture:
    """`order` is struct's: "<" or ">". Messages gather in `pending` until `commit`."""

    def __init__(self, order="<", thread_id_bytes=4, pid=PID):
        self.order = order
        self.thread_id = {4: "I", 8: "Q"}[thread_id_bytes]
        self.data = bytearray()
        self.pending = []
        self.next_guid = 0
        metadata = self.pack("10I", 0x45495434, 1 << 22, 4096, pid, 40, 45, 45, 46, 0, 0)
        self.packet(0, metadata + b"ArmNN\0x")  # The process's name is last, and has no end.
        declarations = self.pack("II", 1, 0) + b"".join(map(self.string, ["a", "b", "p", "guid"]))
        self.packet(0x04000000, bytes([4, 8, thread_id_bytes]) + declarations[:-4])  # Short.
        self.classes = {}
        for name in ("start_of_life", "end_of_life"):
            self.classes[name] = self.static_guid("class " + name)
            self.pending.append(self.pack("IQQ", 2, self.classes[name], self.label(name)))

    def pack(self, fields, *values):
        return struct.pack(self.order + fields, *values)

    def string(self, text):
        raw = text.encode(errors="surrogateescape") + b"\0"
        return self.pack("I", len(raw)) + raw + bytes(-len(raw) % 4)

    def packet(self, header, payload, flags=0):
        self.data += self.pack("II", header, len(payload) | flags) + payload

    def commit(self, stream=0, flags=0):
        for first in range(0, len(self.pending), 100):
            self.packet(0x04010000 | stream, b"".join(self.pending[first : first + 100]), flags)
        self.pending = []

    def guid(self):
        self.next_guid += 1
        return self.next_guid - 1

    @staticmethod
    def static_guid(text):
        """With no bit but the top one to tell `name` from the first entity."""
        return 1 << 63 | (0 if text == "name" else zlib.crc32(ascii(text).encode()))

    def label(self, text):
        self.pending.append(self.pack("IQ", 0, self.static_guid(text)) + self.string(text))
        return self.static_guid(text)

    def link(self, kind, head, tail, attribute):
        attribute = self.label(attribute) if isinstance(attribute, str) else attribute
        self.pending.append(self.pack("II4Q", 3, kind, self.guid(), head, tail, attribute))

    def entity(self, kind, **labels):
        guid = self.guid()
        self.pending.append(self.pack("IQ", 1, guid))
        for attribute, text in (labels | {"type": kind}).items():
            self.link(LABEL, guid, self.label(text), attribute)
        return guid

    def event(self, entity, name, ts, tid=7):
        guid = self.guid()
        self.pending.append(self.pack(f"IQ{self.thread_id}Q", 4, ts, tid, guid))
        self.link(EXECUTION, entity, guid, self.classes[name])

    def network(self, names, ts):
        """Gives it and its layers, which form a chain."""
        layers = [self.entity("layer", name=name) for name in names]
        network = self.entity("network", processId=str(PID))
        self.event(network, "start_of_life", ts)
        for producer, consumer in zip(layers, layers[1:], strict=False):
            self.link(RETENTION, producer, consumer, "connection")
        for layer in layers:
            self.link(RETENTION, network, layer, "child")
        return network, layers

    def workload(self, layer, backend="CpuRef"):
        workload = self.entity("workload", backendId=backend)
        self.link(RETENTION, layer, workload, "child")
        return workload

    def run(self, of, start, end, inference=None, tid=7):
        """An inference of a network or, within one, an execution of a workload."""
        run = self.entity("inference" if inference is None else "workload_execution")
        self.link(RETENTION, of, run, "execution_of")
        if inference is not None:
            self.link(RETENTION, inference, run, "child")
        for name, ts in (("start_of_life", start), ("end_of_life", end)):
            if ts is not None:
                self.event(run, name, ts, tid)
        return run

    def table(self, records):
        offsets = [4 * len(records) + sum(map(len, records[:i])) for i in range(len(records))]
        return self.pack(f"{len(records)}I", *offsets) + b"".join(records)

    def counter(self, uid, name, cores=1, absolute=False, multiplier=1.0):
        """A record for `directory`. It has no units."""
        name, about = self.string(name), self.string("About it")
        fields = ((uid + cores - 1) << 16 | uid, 0, absolute << 16, multiplier)
        return self.pack("3Id3I", *fields, 32, 32 + len(name), 0) + name + about

    def directory(self, category, counters):
        name = self.string(category)
        record = self.pack("3I", len(counters) << 16, 12 + len(name), 12) + name
        body = self.table([record + self.table(counters)])
        self.packet(0x00020000, self.pack("6I", 0, 24, 0, 24, 1 << 16, 24) + body)

    def sample(self, ts, values):
        pairs = b"".join(self.pack("HI", uid, value) for uid, value in values.items())
        self.packet(0x0C000000, self.pack("Q", ts) + pairs)

    def finish(self):
        self.commit()
        return bytes(self.data)


def steady(inferences):
    """A network of one layer, run every microsecond from 1,000 ns on, with one sample each time."""
    capture = Capture()
    capture.directory("Runtime", [capture.counter(0, "runs")])
    network, [layer] = capture.network(["conv"], 1000)
    workload = capture.workload(layer)
    for ts in range(1000, 1000 * (inferences + 1), 1000):
        capture.run(workload, ts + 10, ts + 30, capture.run(network, ts, ts + 50))
        capture.commit()
        capture.sample(ts + 60, {0: 1})
    return capture.finish()
