"""`outliers`, `changes` and `compare` as commands: marks, formats, and the gate's exit status."""

import json
import random

import pytest

from support import cli

SECOND = 10**9


class Deploy:
    """Three hosts' spans for a minute on each side of a mark, after which web-2's commits take
    twice as long."""

    def __init__(self, collector, folder):
        self.url = collector.url
        for text in ("deploy 4.1", "deploy 4.2", "deploy 4.2"):
            self.run("mark", text)
        self.at = self.json("query", "SELECT max(ts) AS ts FROM events")[0]["ts"]
        for host in ("web-1", "web-2", "web-3"):
            trace = folder / f"{host}.json"
            trace.write_text(json.dumps(list(self.spans(host))))
            self.run("import", trace, "--host", host)

    def spans(self, host):
        noise = random.Random(host)
        for tick in range(-600, 600):
            for tid, name in enumerate(("commit", "read")):
                slow = (host, name) == ("web-2", "commit") and tick >= 0
                dur = round(noise.gauss(1000, 50) * (2 if slow else 1))
                ts = self.at // 1000 + tick * 100_000 + 50_000
                yield {"ph": "X", "name": name, "pid": 1, "tid": tid, "ts": ts, "dur": dur}

    def time(self, seconds):
        return str(self.at + seconds * SECOND)

    def run(self, *args, **options):
        return cli("--collector", self.url, *args, **options)

    def json(self, *args, **options):
        return json.loads(self.run("--format", "json", *args, **options).stdout)


@pytest.fixture
def deploy(collector, tmp_path):
    return Deploy(collector, tmp_path)


def test_changes_and_outliers_name_the_host_and_the_span(deploy):
    answer = deploy.json("changes", "--at", "4.2")
    assert [(row["host"], row["name"]) for row in answer["rows"]] == [("web-2", "commit")]
    assert answer["rows"][0]["change"] == pytest.approx(1, abs=0.05)
    assert answer["since"] < deploy.at < answer["until"]
    assert "2 marks say 'deploy 4.2'" in answer["notes"][0]
    sql = deploy.run("changes", "--at", "4.2", "--sql").stdout
    assert deploy.json("query", sql)[0]["summary"] == answer["verdict"]
    assert deploy.run("changes", "read", "--at", "4.2").stdout.startswith("Nothing stands out")

    taken = deploy.json("compare", "..4.2", "4.1..")["notes"]
    assert any(note.startswith("'4.1' is taken for the mark 'deploy 4.1'") for note in taken)
    assert "matches 2 marks" in deploy.run("changes", "--at", "deploy", status=1).stderr
    assert "did you mean" in deploy.run("changes", "--at", "deplyo 4.1", status=1).stderr
    deploy.run("changes", status=2)
    for text in ("restart", "restart done"):  # A whole text is no part of another.
        deploy.run("mark", text)
    restart = deploy.json("query", "SELECT ts FROM events WHERE name = 'restart'")[0]["ts"]
    assert str(restart) in deploy.run("changes", "--at", "restart", "--sql").stdout

    after = deploy.run("outliers", "--since", deploy.time(0)).stdout
    assert after.startswith("On web-2, the median duration of commit is ")
    assert deploy.json("outliers", "--until", deploy.time(0))["rows"] == []


def test_the_gate_tells_a_regression_from_a_failure(deploy):
    ranges = ("compare", "..4.2", "4.2", "--host", "web-2")
    failed = deploy.run(*ranges, "--fail-above", "5%", status=3)
    assert failed.stdout.startswith("A regression of more than 5%")
    deploy.run(*ranges)
    deploy.run(*ranges, "--fail-above", "150%")
    deploy.run(*ranges, "read", "--fail-above", "5%")
    deploy.run(*ranges, "--fail-above", "5", status=2)

    since = ("--since", deploy.time(0), "--fail-above", "5%")
    row = deploy.json("compare", "host=web-1", "host=web-2", *since, status=3)["rows"][0]
    assert row["change_low"] < 1 < row["change_high"]
    deploy.run("compare", "host=web-2", "host=web-1", *since)

    alike = [("host=web-1", "host=web-3"), ("host=web-3", "host=web-1")]
    notes = [deploy.json("compare", *sides, "--fail-above", "0%")["notes"] for sides in alike]
    assert "it may be noise" in str(notes)

    empty = deploy.run("compare", "..4.2", deploy.time(100) + "..", "--fail-above", "5%", status=1)
    assert "nothing to compare" in empty.stderr
    deploy.run("compare", "version=1", "version=2", "--fail-above", "5%", status=1)
    deploy.run("compare", "version=1", "4.2", status=2)
