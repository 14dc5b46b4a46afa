"""The HTTP server, as curl and plain clients see it."""

import base64
import gzip
import http.client
import json
import signal
import socket
import ssl
import struct
import subprocess
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from secured import Access
from support import PATIENCE, cli, run, wait_for
from traces import event
from wire import Message, pack

SQL = "/telemark.v1.Query/Sql"
STATUS = "/telemark.v1.Admin/Status"
JSON = ("-H", "Content-Type: application/json")
STREAM = ("-H", "Content-Type: application/connect+json")
COUNT = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
ENDLESS = f"{COUNT} SELECT max(i) FROM n"


@pytest.fixture
def collector(fleet):
    return fleet.collector(http="127.0.0.1:0")


class Answer:
    def __init__(self, result):
        self.exit_status = result.returncode
        head, _, self.body = result.stdout.partition(b"\r\n\r\n")
        if head.startswith(b"HTTP/1.1 100"):
            head, _, self.body = self.body.partition(b"\r\n\r\n")
        first, *lines = head.decode().split("\r\n")
        self.status = int(first.split()[1]) if first else None
        self.headers = {k.lower(): v for k, _, v in (line.partition(": ") for line in lines)}

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def failure(self):
        assert self.headers["content-type"] == "application/json"
        return self.status, self.json["code"]

    def stream(self):
        """The messages, and the end of the stream."""
        assert self.status == 200
        messages, rest = [], self.body
        while True:
            flags, size = struct.unpack(">BI", rest[:5])
            message, rest = rest[5 : 5 + size], rest[5 + size :]
            if flags == 2:
                assert rest == b""
                return messages, json.loads(message)
            assert flags == 0
            messages.append(message)


def curl(collector, path, *flags, body=None):
    command = ["curl", "-si", "--noproxy", "*", *map(str, flags), collector.http + path]
    if body is not None:
        command += ["--data-binary", "@-"]
        body = body.encode() if isinstance(body, str) else body
    result = subprocess.run(
        command, input=body or b"", capture_output=True, timeout=PATIENCE, check=False
    )
    return Answer(result)


def envelope(message, flags=0):
    message = json.dumps(message).encode() if isinstance(message, dict) else message
    return struct.pack(">BI", flags, len(message)) + message


def plain_client(collector):
    address = urlsplit(collector.http)
    return closing(http.client.HTTPConnection(address.hostname, address.port, timeout=PATIENCE))


def test_a_unary_method_in_json_and_in_binary(collector):
    answer = curl(
        collector, STATUS, "-H", "Content-Type: Application/JSON; charset=utf-8", body="{}"
    )
    assert (answer.status, answer.json["store"]) == (200, str(collector.store))
    assert answer.json["startedTs"] == collector.call("status")["startedTs"]
    answer = curl(collector, STATUS, "-H", "Content-Type: application/proto", body=b"")
    assert answer.headers["content-type"] == "application/proto"
    assert Message(answer.body).text(2) == str(collector.store)


def test_a_stream_in_json_and_in_binary(collector):
    sql = f"{COUNT} SELECT i + ?1 FROM n LIMIT 50000"
    request = {"sql": sql, "parameters": [{"integer": str(2**62)}]}
    parts, end = curl(collector, SQL, *STREAM, body=envelope(request)).stream()
    values = [
        int(row["values"][0]["integer"]) for p in parts for row in json.loads(p).get("rows", [])
    ]
    assert (values, end) == (list(range(2**62 + 1, 2**62 + 50001)), {})
    assert len(parts) > 1

    binary = ("-H", "Content-Type: application/connect+proto")
    [part], end = curl(collector, SQL, *binary, body=envelope(pack((1, "SELECT 'é'")))).stream()
    assert (Message(part).messages(2)[0].messages(1)[0].text(3), end) == ("é", {})


def test_every_method_is_served(collector):
    listed = json.loads(collector.cli("--format", "json", "call").stdout)
    methods = [next(iter(row.values())) for row in listed]
    assert len(methods) >= 16
    for method in methods:
        unary = curl(collector, f"/{method}", *JSON, body="[")
        if unary.status == 415:
            _, end = curl(collector, f"/{method}", *STREAM, body=envelope(b"[")).stream()
            assert end["error"]["code"] == "invalid_argument"
        else:
            assert unary.failure == (400, "invalid_argument")


def test_errors_have_the_protocols_codes(collector):
    flush = "/telemark.v1.Admin/Flush"
    for path, flags, body, expected in [
        (flush, JSON, '{"hosts": "nobody"}', (404, "not_found")),
        (flush, JSON, '{"hots": "x"}', (400, "invalid_argument")),
        (flush, ("-H", "Content-Type: application/proto"), b"\xff", (400, "invalid_argument")),
        (flush, (*JSON, "-H", "Content-Encoding: br"), "{}", (501, "unimplemented")),
        (flush, (*JSON, "-H", "Content-Encoding: gzip"), "{}", (400, "invalid_argument")),
        (flush, (*JSON, "-H", "Connect-Timeout-Ms: soon"), "{}", (400, "invalid_argument")),
        (flush, (*JSON, "-H", "Connect-Protocol-Version: 2"), "{}", (400, "invalid_argument")),
        (flush, STREAM, envelope({}), (415, "invalid_argument")),
        (flush, (), "{}", (415, "invalid_argument")),
        (flush, (), None, (405, "unimplemented")),
        (SQL, JSON, "{}", (415, "invalid_argument")),
        ("/telemark.v1.Admin/Dance", JSON, "{}", (404, "unimplemented")),
        ("/../etc/passwd", ("--path-as-is",), "", (404, "unimplemented")),
        ("/nothing", (), None, (404, "not_found")),
    ]:
        assert curl(collector, path, *flags, body=body).failure == expected, (path, flags, body)

    good = envelope({"sql": "SELECT 1"})
    for flags, body, code in [
        ((), envelope({"sql": "SELEKT"}), "invalid_argument"),
        ((), envelope({"sql": "DELETE FROM tmk_hosts"}), "permission_denied"),
        (("-H", "Connect-Timeout-Ms: 100"), envelope({"sql": ENDLESS}), "deadline_exceeded"),
        (("-H", "Connect-Content-Encoding: zstd"), good, "unimplemented"),
        *[((), bad, "invalid_argument") for bad in (b"", good[:-1], good * 2, b"\1" + good[1:])],
    ]:
        parts, end = curl(collector, SQL, *STREAM, *flags, body=body).stream()
        assert (parts, end["error"]["code"]) == ([], code), body


def test_a_request_may_be_gzipped_or_chunked(collector):
    request = gzip.compress(b'{"sql": "SEL') + gzip.compress(b'ECT 7"}')
    flags = ["-H", "Connect-Content-Encoding: gzip", "-H", "Transfer-Encoding: chunked"]
    [part], _ = curl(collector, SQL, *STREAM, *flags, body=envelope(request, 1)).stream()
    assert json.loads(part)["rows"] == [{"values": [{"integer": "7"}]}]


def test_gzip_that_is_cut_short_is_not_run(collector):
    cut = gzip.compress(b"SELECT 1 WHERE 0", compresslevel=0)[: -len(" WHERE 0") - 8]
    answer = curl(collector, "/query", "-H", "Content-Encoding: gzip", body=cut)
    assert answer.failure == (400, "invalid_argument") and b"gzip" in answer.body


def test_a_request_past_the_limits_is_refused(collector):
    large = b" " * (17 << 20)
    assert curl(collector, "/query", body=large).failure == (413, "resource_exhausted")
    chunked = curl(collector, "/query", "-H", "Transfer-Encoding: chunked", body=large)
    assert chunked.failure == (413, "resource_exhausted")
    packed = gzip.compress(large) + b"never reached, since unpacking stops at the limit"
    bomb = curl(collector, "/query", "-H", "Content-Encoding: gzip", body=packed)
    assert bomb.failure == (429, "resource_exhausted")
    assert curl(collector, STATUS, *JSON, body=large[: 5 << 20]).failure == (
        429,
        "resource_exhausted",
    )
    assert curl(collector, STATUS, *JSON, body="[" * 10000).failure == (400, "invalid_argument")
    assert curl(collector, "/query", body="SELECT 1 AS a").json == [{"a": 1}]


def test_bodies_that_are_being_received_share_a_limit_and_give_it_back(collector):
    body = b"\xff" * (16 << 20)
    with ExitStack() as stack:
        clients = [stack.enter_context(plain_client(collector)) for _ in range(12)]
        for client in clients:
            client.request("POST", "/query", body[1:], {"Content-Length": len(body)})
        statuses = set()
        for client in clients:
            client.send(b"\xff")
            statuses.add(client.getresponse().status)
    assert statuses == {400, 503}
    assert curl(collector, "/query", body=body).status == 400
    assert curl(collector, "/healthz", "-H", "Long: " + "x" * 40_000).status == 431


def test_query_gives_what_the_command_line_does(collector):
    sql = f"""{COUNT} SELECT i + 9223372036854000000 AS a, 0.1 * i AS a, NULL AS b, 9e999 AS c,
              '=1+1' AS d, 'x,"y' || char(10, 27) AS e FROM n LIMIT 20000"""
    for accept, form in [
        ("*/*", "json"),
        ("text/csv", "csv"),
        ("TEXT/CSV, */*", "csv"),
        ("text/csv;q=0.5, application/json", "json"),
    ]:
        answer = curl(collector, "/query", "-H", f"Accept: {accept}", body=sql)
        assert answer.body.decode() == collector.cli("--format", form, "query", sql).stdout
        assert form in answer.headers["content-type"]
    assert curl(collector, "/query", "-H", "Accept: image/png", body=sql).status == 406


def test_query_takes_sql_as_people_save_it(collector):
    saved = "\ufeff-- A note\r\nselect 'é' as a;\r\n\r\n"
    assert curl(collector, "/query", body=saved).json == [{"a": "é"}]
    assert curl(collector, "/query", body="SELECT 1 -- Lines end in CR.\rWHERE 0\r").json == []
    for bad in (b"", "SELECT 1".encode("utf-16"), b"SELECT 1; SELECT 2", b"SELECT * FROM span"):
        assert curl(collector, "/query", body=bad).failure == (400, "invalid_argument")
    warned = curl(collector, "/query", body="SELECT * FROM spans WHERE host = 'a\r\nX-Own: 1'")
    assert "a\\r\\nX-Own" in warned.headers["telemark-warning"]
    assert "x-own" not in warned.headers


def test_rows_are_gzipped_for_a_client_that_accepts_that(collector):
    sql = f"{COUNT} SELECT i, hex(i * 2654435761) FROM n LIMIT 30000"
    plain = curl(collector, "/query", "-H", "Accept-Encoding: br, gzip;q=0", body=sql)
    packed = curl(collector, "/query", "-H", "Accept-Encoding: br, GZIP", body=sql)
    assert "content-encoding" not in plain.headers and packed.headers["content-encoding"] == "gzip"
    assert gzip.decompress(packed.body) == plain.body and len(plain.json) == 30000
    request = envelope({"sql": "SELECT 1"})
    assert curl(collector, SQL, *STREAM, "-H", "Accept-Encoding: gzip", body=request).stream()


@pytest.mark.parametrize("flags", [(), ("--compressed",)])
def test_a_result_that_fails_midway_does_not_pass_for_whole(collector, flags):
    sql = f"{COUNT} SELECT iif(i < 100000, i, ns('soon' || i)) FROM n"
    answer = curl(collector, "/query", "-H", "Accept: text/csv", *flags, body=sql)
    assert (answer.status, answer.exit_status) == (200, 18)  # curl's "partial file".
    assert json.loads(answer.body.splitlines()[-1])["code"] == "invalid_argument"


def test_a_query_ends_when_its_client_hangs_up(collector):
    with plain_client(collector) as client:
        client.request("POST", "/query", ENDLESS)
        wait_for(lambda: collector.running_queries() == 1)
    wait_for(lambda: collector.running_queries() == 0)


def test_a_stream_outlasts_the_idle_limit_and_is_told_of_a_stop(fleet):
    collector = fleet.collector("--http-idle-timeout", "1s", http="127.0.0.1:0")
    address = urlsplit(collector.http)
    with (
        plain_client(collector) as client,
        socket.create_connection((address.hostname, address.port), timeout=PATIENCE) as idle,
    ):
        headers = {"Content-Type": "application/connect+json"}
        client.request("POST", "/grpc.health.v1.Health/Watch", envelope({}), headers)
        response = client.getresponse()
        first = envelope(b'{"status":"SERVING"}')
        assert response.read(len(first)) == first
        idle.sendall(b"GET /hea")
        assert idle.recv(1) == b""
        collector.stop()
        end = response.read().removeprefix(envelope(b'{"status":"NOT_SERVING"}'))
        assert json.loads(end[5:])["error"]["code"] == "unavailable"


def test_the_queue_of_queries_is_the_same(fleet):
    collector = fleet.collector("--query-workers=1", "--query-queue=0", http="127.0.0.1:0")
    with plain_client(collector) as client:
        client.request("POST", "/query", ENDLESS)
        wait_for(lambda: collector.running_queries() == 1)
        assert "busy" in collector.cli("query", "SELECT 1", status=1).stderr
        assert curl(collector, "/query", body="SELECT 1").failure == (429, "resource_exhausted")


def test_export_gives_the_file_that_the_command_line_writes(collector, tmp_path):
    for host in ("a", "b*"):
        (tmp_path / "in.json").write_text(json.dumps([event("X", f"on {host}", 5, 10)]))
        collector.cli("import", tmp_path / "in.json", "--host", host)
    path = tmp_path / "out.pftrace"
    collector.cli("export", "-o", path, "--host", "b[*]", "--since", "@0", "--until", "@1")

    def export(**request):
        return curl(
            collector, "/telemark.v1.Query/Export", *STREAM, body=envelope(request)
        ).stream()

    parts, end = export(until=10**9, host_names=["b*"], counters="*")
    trace = b"".join(base64.b64decode(json.loads(part).get("data", "")) for part in parts)
    assert (trace, end) == (path.read_bytes(), {})
    assert b"on b*" in trace and b"on a" not in trace
    assert export(until=10**9, host_names=["c"])[1]["error"]["code"] == "not_found"
    assert export()[1]["error"]["code"] == "invalid_argument"


def test_a_page_of_another_origin_is_refused(fleet):
    collector = fleet.collector("--http-names", "Proxy.test", http="127.0.0.1:0")
    port = urlsplit(collector.http).port

    def status(*headers, path="/query", body="SELECT 1"):
        answer = curl(collector, path, *[f"-H{header}" for header in headers], body=body)
        assert not [name for name in answer.headers if name.startswith("access-control")]
        return answer.status

    for own in [
        [f"Origin: {collector.http}", "Sec-Fetch-Site: same-origin"],
        [f"Host: LOCALHOST:{port}", f"Origin: http://localhost:{port}"],
        ["Host: [::1]:9000"],
        ["Host: proxy.test.", "Origin: https://proxy.test."],
    ]:
        assert status(*own) == 200, own
    for foreign in [
        ["Origin: http://other.test"],
        ["Origin: null"],
        [f"Origin: http://127.0.0.1:{port + 1}"],
        [f"Origin: {collector.http}.other.test"],
        ["Sec-Fetch-Site: same-site"],
        ["Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"],
        [f"Host: other.test:{port}", f"Origin: http://other.test:{port}"],
        ["Host: localhost.other.test"],
        ["Host: 127.0.0.1.other.test"],
    ]:
        assert status(*foreign) == 403, foreign
    for path in ("/", "/main.js", "/healthz"):
        assert status("Host: other.test", path=path, body=None) == 403
        assert status("Sec-Fetch-Site: cross-site", path=path, body=None) == 403
    assert (
        status("Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document", path="/", body=None) == 200
    )
    policy = curl(collector, "/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_https_has_the_collectors_certificate_and_its_tokens(fleet):
    access = Access(fleet)
    collector = access.collector(http="https://127.0.0.1:0")

    def ask(path, token, *flags, body="{}"):
        bearer = ("-H", f"Authorization: Bearer {token}") if token else ()
        return curl(collector, path, "--cacert", access.ca, *bearer, *flags, body=body)

    reader = access.token("reader")
    assert ask("/query", reader, body="SELECT 1 AS a").json == [{"a": 1}]
    assert ask("/healthz", None, body=None).body == b"ok\n"
    assert ask("/", None, body=None).status == 200
    for token in (None, "tmk_wrong"):
        refused = ask(STATUS, token, *JSON, body="not even JSON")
        assert refused.failure == (401, "unauthenticated")
        assert refused.headers["www-authenticate"] == "Bearer"
    assert ask("/query", access.token("agent"), body="SELECT 1").failure == (
        403,
        "permission_denied",
    )
    assert ask("/telemark.v1.Admin/Flush", reader, *JSON).failure == (403, "permission_denied")
    for origin, status in (collector.http, 200), (collector.http.replace("https", "http"), 403):
        assert ask("/query", reader, "-H", f"Origin: {origin}", body="SELECT 1").status == status
    assert curl(collector, "/healthz").exit_status == 60  # No authority that curl knows.
    assert ask("/healthz", None, "--tls-max", "1.1", body=None).status is None


def test_a_revoked_token_ends_its_query(fleet):
    access = Access(fleet)
    collector = access.collector(http="127.0.0.1:0")
    with plain_client(collector) as client:
        client.request(
            "POST", "/query", ENDLESS, {"Authorization": f"Bearer {access.token('reader')}"}
        )
        wait_for(lambda: collector.running_queries() == 1)
        access.command("revoke", "reader")
        assert client.getresponse().status == 401


def test_a_reload_renews_the_certificate(fleet):
    access = Access(fleet)
    collector = access.collector(listen="tcp://127.0.0.1:0", http="https://127.0.0.1:0")
    context = ssl.create_default_context(cafile=access.ca)

    def names():
        address = ("127.0.0.1", urlsplit(collector.http).port)
        with context.wrap_socket(
            socket.create_connection(address), server_hostname="localhost"
        ) as link:
            return [name for _, name in link.getpeercert()["subjectAltName"]]

    assert "new.test" not in names()
    cli("secure", "--access", access.folder, "new.test")
    collector.send_signal(signal.SIGHUP)
    wait_for(lambda: "new.test" in names())


def test_clients_certificates_are_asked_for_too(fleet):
    def make(name):
        files = fleet.folder / f"{name}.pem", fleet.folder / f"{name}.key"
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x"
        subprocess.run(
            [*command.split(), "-out", files[0], "-keyout", files[1]],
            check=True,
            capture_output=True,
        )
        return "--cert", files[0], "--key", files[1]

    access = Access(fleet)
    known, stranger = make("known"), make("stranger")
    collector = access.collector("--tls-client-ca", known[1], http="https://127.0.0.1:0")
    statuses = [
        curl(collector, "/healthz", "--cacert", access.ca, *flags).status
        for flags in (known, stranger, ())
    ]
    assert statuses == [200, None, None]


def test_https_without_a_certificate_says_how_to_get_one(tmp_path):
    flags = ["--store", tmp_path / "s.db", "--listen", "tcp://127.0.0.1:0"]
    assert (
        "telemark secure"
        in run("telemark-collector", *flags, "--http", "https://127.0.0.1:0", status=1).stderr
    )
