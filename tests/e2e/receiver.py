"""An HTTP server of the test's own for a forwarder to post to, and a reader of remote write."""

import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from wire import Message


class Receiver(ThreadingHTTPServer):
    """Use it in `with`. It answers `status`, or what `judge(request)` gives if that is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status, self.text, self.extra_headers, self.judge = 204, b"", {}, None
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)

    def accepted(self):
        return [request for request in list(self.requests) if request.status < 300]

    def samples(self):
        """Of the accepted remote writes: by (name, labels...), its (milliseconds, value)."""
        found = {}
        for request in self.accepted():
            for labels, samples in read_write_request(request.body):
                found.setdefault(labels, []).extend(samples)
        return found


class Request:
    def __init__(self, handler):
        self.path, self.headers = handler.path, handler.headers
        self.time = time.monotonic()
        self.body = handler.rfile.read(int(handler.headers["Content-Length"]))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request, server = Request(self), self.server
        request.status = server.judge(request) if server.judge else server.status
        server.requests.append(request)
        self.send_response(request.status)
        for name, value in server.extra_headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(server.text if request.status >= 300 else b"")

    def log_message(self, *details):
        pass


def unsnappy(data):
    at = next(i for i, byte in enumerate(data) if byte < 0x80) + 1
    out = bytearray()
    while at < len(data):
        kind, size = data[at] & 3, data[at] >> 2
        width = max(size - 59, 0) if kind == 0 else 1 << (kind - 1)
        number = int.from_bytes(data[at + 1 : at + 1 + width], "little")
        at += 1 + width
        if kind == 0:
            size = (number if width else size) + 1
            out += data[at : at + size]
            at += size
            continue
        back, size = (size >> 3 << 8 | number, (size & 7) + 4) if kind == 1 else (number, size + 1)
        out += (out[-back:][:size] * (size // back + 1))[:size]
    return bytes(out)


def read_write_request(body):
    for series in Message(unsnappy(body)).messages(1):
        labels = tuple((label.text(1), label.text(2)) for label in series.messages(1))
        assert labels == tuple(sorted(labels))
        samples = [
            (sample.number(2), struct.unpack("<d", struct.pack("<Q", sample.number(1)))[0])
            for sample in series.messages(2)
        ]
        yield labels, samples
