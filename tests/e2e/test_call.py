"""`telemark call` against a real collector."""

import json

import pytest

from support import cli


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_with_no_argument_it_lists_the_methods(collector):
    rows = json.loads(collector.cli("--format", "json", "call").stdout)
    kinds = {row["method"]: row["kind"] for row in rows}
    assert kinds["telemark.v1.Query/Sql"] == "stream"
    assert kinds["telemark.v1.Ingest/Publish"] == "unary"
    assert kinds["grpc.health.v1.Health/Check"] == "unary"


def test_it_describes_a_method(collector):
    text = collector.cli("call", "--describe", "sql").stdout
    assert "returns (stream telemark.v1.SqlResponse);" in text
    assert "repeated telemark.v1.Value parameters = 2;" in text


@pytest.mark.parametrize("name", ["grpc.health.v1.Health/Check", "health.check", "CHECK"])
def test_a_unary_method_needs_no_request(collector, name):
    assert json.loads(collector.cli("call", name).stdout) == {"status": "SERVING"}


def test_defaults_are_printed_on_request(collector):
    assert "batchesStored" not in json.loads(collector.cli("call", "status").stdout)
    assert json.loads(collector.cli("call", "--defaults", "status").stdout)["batchesStored"] == "0"


def test_a_stream_is_printed_a_response_a_line(collector):
    sql = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 50000) SELECT i + ?1 FROM n"
    request = json.dumps({"sql": sql, "parameters": [{"integer": 2**62}]})
    parts = lines(collector.cli("--format", "json", "call", "sql", "-", input=request))
    values = [int(row["values"][0]["integer"]) for part in parts for row in part.get("rows", [])]
    assert len(parts) > 1
    assert values == [2**62 + i for i in range(1, 50001)]


def test_the_timeout_ends_an_endless_stream(collector):
    result = collector.cli("--format", "json", "call", "--timeout", "2s", "watch", status=1)
    assert lines(result) == [{"status": "SERVING"}]
    assert "deadline_exceeded" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["Publsh"], 1, "did you mean telemark.v1.Ingest/Publish?"),
        (["sql", '{"parameter": []}'], 1, "did you mean 'parameters'?"),
        (["sql", '{"sql": '], 1, "bad request"),
        (["sql", '{"\\u001b[2J": 1}'], 1, "unknown field"),
        (["check", '{"service": "nope"}'], 1, "not_found: there is no service 'nope'"),
        (["check", "--metadata", "token"], 2, "KEY=VALUE"),
    ],
)
def test_mistakes_are_explained(collector, arguments, status, complaint):
    result = collector.cli("call", *arguments, status=status)
    assert complaint in result.stderr
    assert "\x1b" not in result.stderr
    assert result.stdout == ""


def test_it_says_when_nothing_listens(fleet):
    url = f"ipc://{fleet.folder}/absent"
    result = cli("--collector", url, "call", status=1)
    assert f"cannot reach {url}: nothing listens" in result.stderr
