"""OpenTelemetry's own Python SDK, sending to a secured collector."""

import re
import sys
from pathlib import Path

from secured import Access
from support import ROOT, run

SERVICE = Path(__file__).with_name("service.py")


def test_path_walks_a_trace_across_two_services_beside_their_hosts_counters(fleet):
    access = Access(fleet)
    collector = access.collector(http="https://127.0.0.1:0")
    access.agent(collector, "pay-1", "--sources", "cpu")
    collector.wait_for_rows("SELECT 1 FROM samples")

    def variables(service, host, compression):
        return {
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.http}/v1/traces",
            "OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE": access.ca,
            "OTEL_EXPORTER_OTLP_TRACES_HEADERS": f"authorization=Bearer%20{access.token('agent')}",
            "OTEL_EXPORTER_OTLP_TRACES_COMPRESSION": compression,
            "OTEL_RESOURCE_ATTRIBUTES": f"host.name={host}",
            "OTEL_SERVICE_NAME": service,
            "no_proxy": "*",
            "REQUESTS_CA_BUNDLE": "",  # These would override the certificate.
            "CURL_CA_BUNDLE": "",
        }

    back = fleet.start(sys.executable, SERVICE, "back", env=variables("payments", "pay-1", "gzip"))
    url = back.wait_for_log(r"serving at (\S+)\n")[1]
    front = run(sys.executable, SERVICE, "front", url, env=variables("shop", "web-1", "none"))
    assert front.stderr == ""
    back.wait()

    root = collector.value("SELECT id FROM spans WHERE name = 'checkout'")
    steps = collector.query(
        f"SELECT host, name, sum(dur) AS dur FROM critical_path({root}) GROUP BY 1, 2 ORDER BY 3"
    )
    assert {(step["host"], step["name"]) for step in steps} == {
        ("web-1", "checkout"),
        ("web-1", "call payments"),
        ("pay-1", "charge"),
        ("pay-1", "write ledger"),
    }
    assert "write ledger" in collector.cli("path", root).stdout
    assert collector.value("SELECT count(DISTINCT args ->> 'trace_id') FROM spans") == 1
    assert collector.value("SELECT args ->> 'amount' FROM events WHERE class = 'payments'") == 12.5
    assert collector.query("SELECT host, state FROM hosts ORDER BY host") == [
        {"host": "pay-1", "state": "live"},
        {"host": "web-1", "state": "no agent"},
    ]
    [example] = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/opentelemetry.md").read_text(), re.S)
    trace = collector.value("SELECT args ->> 'trace_id' FROM spans")
    assert len(collector.query(re.sub("[0-9a-f]{32}", trace, example))) == 4
