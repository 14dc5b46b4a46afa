"""service.py front URL | back: two services traced by OpenTelemetry's SDK, set up by variables."""

import sys
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry import propagate, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("shop")


class Back(BaseHTTPRequestHandler):
    def do_GET(self):
        caller = propagate.extract({key.lower(): value for key, value in self.headers.items()})
        with tracer.start_as_current_span("charge", caller, trace.SpanKind.SERVER) as span:
            span.add_event("authorised", {"amount": 12.5})
            with tracer.start_as_current_span("write ledger"):
                time.sleep(0.3)
        self.send_response(204)
        self.end_headers()


if sys.argv[1] == "back":
    server = HTTPServer(("127.0.0.1", 0), Back)
    print(f"serving at http://127.0.0.1:{server.server_port}", flush=True)
    server.handle_request()
else:
    with (
        tracer.start_as_current_span("checkout", attributes={"cart.items": [1, 2]}),
        tracer.start_as_current_span("call payments", kind=trace.SpanKind.CLIENT),
    ):
        headers = {}
        propagate.inject(headers)
        urllib.request.urlopen(urllib.request.Request(sys.argv[2], headers=headers)).close()
provider.shutdown()
