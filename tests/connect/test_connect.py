"""The Connect project's own client, generated from our .proto files, against a collector."""

import pytest
from connectrpc.code import Code
from connectrpc.codec import proto_binary_codec, proto_json_codec
from connectrpc.errors import ConnectError
from grpc.health.v1.health_connect import HealthClientSync
from grpc.health.v1.health_pb import HealthCheckRequest
from protobuf import Oneof
from pyqwest import SyncClient, SyncHTTPTransport

from conftest import fleet  # noqa: F401
from secured import Access
from support import query_store, wait_for
from telemark.v1.admin_connect import AdminClientSync
from telemark.v1.admin_pb import BackupRequest, FlushRequest, StatusRequest
from telemark.v1.ingest_connect import IngestClientSync
from telemark.v1.ingest_pb import PublishRequest
from telemark.v1.query_connect import QueryClientSync
from telemark.v1.query_pb import SqlRequest, Value
from test_collector import batch

COUNT = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


@pytest.fixture
def access(fleet):
    return Access(fleet)


@pytest.fixture
def collector(access):
    return access.collector(http="https://127.0.0.1:0")


@pytest.fixture(params=[proto_binary_codec, proto_json_codec])
def client(request, access, collector):
    """Makes a client of one service, over TLS and with its default gzip."""
    transport = SyncHTTPTransport(tls_ca_cert=access.ca.read_bytes())
    return lambda kind: kind(
        collector.http, codec=request.param(), http_client=SyncClient(transport)
    )


def bearer(access, name):
    return {"headers": {"Authorization": f"Bearer {access.token(name)}"}}


def code_of(call):
    with pytest.raises(ConnectError) as failure:
        call()
    return failure.value.code


def test_unary_methods(access, collector, client):
    published = PublishRequest(batches=[batch("by-http", 1)])
    assert len(client(IngestClientSync).publish(published, **bearer(access, "agent")).receipts) == 1
    assert collector.query("SELECT host FROM hosts") == [{"host": "by-http"}]
    status = client(AdminClientSync).status(StatusRequest(), **bearer(access, "reader"))
    assert (status.batches_stored, status.http) == (1, collector.http)


def test_streams(access, collector, client, tmp_path):
    values = [("integer", -(2**63)), ("real", float("inf")), ("text", "é\x1b"), ("blob", b"\0\xff")]
    request = SqlRequest(
        sql=f"{COUNT} SELECT i, ?1, ?2, ?3, ?4, NULL FROM n LIMIT 20000",
        parameters=[Value(kind=Oneof(*value)) for value in values],
    )
    parts = list(client(QueryClientSync).sql(request, **bearer(access, "reader")))
    rows = [row.values for part in parts for row in part.rows]
    assert len(parts) > 1
    assert [row[0].kind.value for row in rows] == list(range(1, 20001))
    assert rows[-1][1:] == [*request.parameters, Value()]

    backup = client(AdminClientSync).backup(BackupRequest(), **bearer(access, "admin"))
    (tmp_path / "copy.db").write_bytes(b"".join(part.data for part in backup))
    assert query_store(tmp_path / "copy.db", "SELECT format FROM store") == [{"format": 1}]


def test_error_codes(access, collector, client):
    admin, query = client(AdminClientSync), client(QueryClientSync)

    def sql(text, **options):
        return code_of(lambda: list(query.sql(SqlRequest(sql=text), **options)))

    def flush(**options):
        return code_of(lambda: admin.flush(FlushRequest(hosts="nobody"), **options))

    assert flush() == sql("SELECT 1") == Code.UNAUTHENTICATED
    assert flush(**bearer(access, "reader")) == Code.PERMISSION_DENIED
    assert flush(**bearer(access, "admin")) == Code.NOT_FOUND
    assert sql("SELECT 1", **bearer(access, "agent")) == Code.PERMISSION_DENIED
    assert sql("SELEKT", **bearer(access, "reader")) == Code.INVALID_ARGUMENT
    assert sql("SELECT zeroblob(1e9)", **bearer(access, "reader")) == Code.RESOURCE_EXHAUSTED
    endless = f"{COUNT} SELECT max(i) FROM n"
    assert sql(endless, timeout_ms=200, **bearer(access, "reader")) == Code.DEADLINE_EXCEEDED
    wait_for(lambda: "runningQueries" not in collector.call("status"))

    watch = client(HealthClientSync).watch(HealthCheckRequest(), **bearer(access, "reader"))
    assert next(watch).status.name == "SERVING"
    collector.stop()
    assert code_of(lambda: list(watch)) == Code.UNAVAILABLE
