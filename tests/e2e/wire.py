"""A small client of the RPC protocol that shares no code with Telemark. It lets a test play many
agents at once, or a badly behaved one."""

import socket
import ssl
import struct
from collections import defaultdict
from enum import IntEnum

from support import PATIENCE


class Code(IntEnum):
    OK = 0
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    ABORTED = 10
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    UNAUTHENTICATED = 16


class Fixed64(int):
    """An integer for a fixed64 field."""


def varint(number):
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def pack(*fields):
    """A protobuf message from (number, value) pairs."""
    out = []
    for number, value in fields:
        if isinstance(value, Fixed64):
            out += [varint(number << 3 | 1), struct.pack("<Q", value)]
        elif isinstance(value, int):
            out += [varint(number << 3), varint(value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            out += [varint(number << 3 | 2), varint(len(data)), data]
    return b"".join(out)


class Message:
    """An unpacked protobuf message. `all[number]` lists a field's integers or bytes."""

    def __init__(self, data):
        self.all = defaultdict(list)
        self._rest = memoryview(data)
        while self._rest:
            number, kind = divmod(self._varint(), 8)
            if kind == 0:
                self.all[number].append(self._varint())
            elif kind == 1:
                self.all[number].append(int.from_bytes(self._take(8), "little"))
            else:
                self.all[number].append(self._take(self._varint()))

    def _take(self, size):
        taken, self._rest = self._rest[:size], self._rest[size:]
        return bytes(taken)

    def _varint(self):
        size = next(i for i, byte in enumerate(self._rest) if byte < 0x80) + 1
        return sum((byte & 0x7F) << 7 * i for i, byte in enumerate(self._take(size)))

    def number(self, field):
        return self.all[field][-1] if self.all[field] else 0

    def text(self, field):
        return self.all[field][-1].decode() if self.all[field] else ""

    def messages(self, field):
        return [Message(data) for data in self.all[field]]


class Call:
    """One call. It is sent at once; its replies are read only when asked for."""

    def __init__(self, connection, method, request, timeout_ns=0):
        self.connection = connection
        self.id = connection.new_id()
        self.code = self.reason = None
        start = pack((1, 2), (2, self.id), (3, method), (4, request), (5, timeout_ns))
        self.asked = connection.send(start + connection.metadata)

    def read(self):
        """The stream's next messages, still packed."""
        asked = self.asked or self.connection.send(pack((1, 3), (2, self.id)))
        self.asked = None
        reply = self.connection.receive(asked)
        if reply.number(2):
            self.code, self.reason = reply.number(3), reply.text(4)
        return reply.all[1]

    def finish(self):
        """Reads to the end, which sets `code` and `reason`, and gives the messages."""
        messages = []
        while self.code is None:
            messages += self.read()
        return [Message(data) for data in messages]

    def response(self):
        messages = self.finish()
        assert self.code == Code.OK, self.reason
        return messages[0]


class Connection:
    """nng's REQ on TCP: a greeting, then messages that each have a length and a request id."""

    def __init__(self, url, ca=None, token=None):
        host, port = url.split("://")[1].rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if ca:
            context = ssl.create_default_context(cafile=ca)
            self.socket = context.wrap_socket(self.socket, server_hostname=host)
        self.use_token(token)
        self.input = self.socket.makefile("rb")
        self.socket.sendall(b"\0SP\0\0\x30\0\0")
        assert self.input.read(8) == b"\0SP\0\0\x31\0\0"
        self.last_id = 0
        self.replies = {}

    def use_token(self, token):
        """For the calls from now on."""
        header = pack((1, "authorization"), (2, f"Bearer {token}"))
        self.metadata = b"" if token is None else pack((6, header))

    def new_id(self):
        self.last_id += 1
        return self.last_id

    def send(self, request):
        request_id = self.new_id() | 1 << 31
        self.socket.sendall(struct.pack(">QIB", len(request) + 5, request_id, 1) + request)
        return request_id

    def receive(self, request_id):
        while request_id not in self.replies:
            size, answered_id, _version = struct.unpack(">QIB", self.input.read(13))
            self.replies[answered_id] = self.input.read(size - 5)
        return Message(self.replies.pop(request_id))

    def call(self, method, *fields, **options):
        return Call(self, method, pack(*fields), **options)

    def close(self):
        self.input.close()
        self.socket.close()
