"""The Python package, installed by pip outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from puppet import settle, start_agent
from secured import Access
from support import BUILD, ROOT, cli, run


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder that pip has put it in, from a copy that is gone again."""
    folder = tmp_path_factory.mktemp("python")
    source = shutil.copytree(ROOT / "python", folder / "source")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder / "site", source]
    subprocess.run(pip, check=True)
    shutil.rmtree(source)
    return folder / "site"


@pytest.fixture
def telemark(installed, monkeypatch):
    monkeypatch.syspath_prepend(installed)
    for name in [name for name in os.environ if name.startswith("TELEMARK_")]:
        monkeypatch.delenv(name)
    return __import__("telemark")


def python(installed, *args, env=None, **options):
    env = {"PYTHONPATH": installed, "LD_LIBRARY_PATH": BUILD / "lib"} | (env or {})
    return run(sys.executable, *args, env=env, **{"cwd": installed.parent} | options)


def test_it_is_typed_has_our_version_and_needs_nothing(installed):
    assert (installed / "telemark/py.typed").exists()
    version = cli("--version").stdout.split()[1]
    assert {path.name for path in installed.iterdir()} == {
        "telemark",
        f"telemark-{version}.dist-info",
    }
    missing = "import telemark; telemark.init(library='absent.so')"
    assert "install libtelemark0" in python(installed, "-c", missing, status=1).stderr


def test_a_script_is_traced_with_its_threads_tasks_and_children(fleet, installed):
    collector = fleet.collector()
    agent = start_agent(fleet, collector)
    script = Path(__file__).with_name("traced.py")
    python(installed, "-S", script, env={"TELEMARK_SOCKET": agent.socket})
    settle(collector)

    tree = collector.query(
        "SELECT s.name, s.kind, p.name AS parent FROM spans s LEFT JOIN spans p"
        " ON p.id = s.parent_id ORDER BY s.ts"
    )
    assert [tuple(row.values()) for row in tree] == [
        ("main", "sync", None),
        ("numbers", "async", "main"),
        *[("plain", "sync", "main")] * 2,
        ("fails", "sync", "main"),
        ("serve", "async", "main"),
        *[("fetch", "async", "serve")] * 2,
        *[("parse", "async", "fetch")] * 2,
        ("consume", "sync", None),
    ]
    assert collector.value("SELECT count(DISTINCT parent_id) FROM spans WHERE name = 'parse'") == 2
    args = json.loads(collector.value("SELECT args FROM spans WHERE name = 'main'"))
    given = {"name": "é\\0\\udcff", "big": 2**64 - 1, "huge": str(2**70), "ratio": 0.5}
    assert args.items() >= (given | {"yes": True, "minus": -3, "nothing": "None"}).items()
    assert args["cpu_time_ns"] > 0
    assert collector.value("SELECT args ->> 'error' FROM spans WHERE name = 'fails'") == "KeyError"
    assert collector.query(
        "SELECT t.name AS tail, h.name AS head FROM links JOIN spans t ON t.id = tail"
        " JOIN spans h ON h.id = head"
    ) == [{"tail": "main", "head": "consume"}]
    assert collector.value("SELECT pid = args ->> 'pid' FROM events WHERE name = 'forked'") == 1
    values = collector.query("SELECT value FROM samples WHERE name GLOB 'test.*' ORDER BY ts")
    assert values == [{"value": 2**62 + 1}, {"value": 0.25}]
    assert {"traced.py", "consumer"} <= {
        row["name"] for row in collector.query("SELECT name FROM threads")
    }


def test_the_manuals_examples_run(fleet, installed):
    collector = fleet.collector(http="127.0.0.1:0", store=fleet.folder / "telemark.db")
    agent = start_agent(fleet, collector)
    env = {"TELEMARK_SOCKET": agent.socket, "TELEMARK_URL": collector.http}
    pages = "".join((ROOT / f"docs/{name}.md").read_text() for name in ("python", "sqlite"))
    records, asks, reads = re.findall(r"```python\n(.*?)```", pages, re.DOTALL)
    python(installed, "-c", records, env=env)
    collector.wait_for_rows("SELECT 1 FROM samples WHERE name = 'etl.rows'")
    assert re.search(r"load +1\nparse +2\n", python(installed, "-c", asks, env=env).stdout)
    (fleet.folder / "build").symlink_to(BUILD)
    assert python(installed, "-c", reads, cwd=fleet.folder).stdout == "(3,)\n"


def test_queries_keep_values_exact_and_failures_clear(fleet, telemark, monkeypatch):
    access = Access(fleet)
    collector = access.collector(http="https://127.0.0.1:0")
    monkeypatch.setenv("TELEMARK_URL", collector.http)
    with pytest.raises(telemark.QueryError, match="certificate"):
        telemark.query("SELECT 1")
    monkeypatch.setenv("TELEMARK_TLS_CA", str(access.ca))
    with pytest.raises(telemark.QueryError) as refused:
        telemark.query("SELECT 1")
    assert refused.value.code == "unauthenticated"
    monkeypatch.setenv("TELEMARK_TOKEN_FILE", str(access.token_file("reader")))

    values = [-(2**63), 0, 0.1, 1.0, float("-inf"), "", "é'\0\udcff", b"", b"\0\xff", None]
    [row] = telemark.query("SELECT " + ", ".join(["? AS v"] * len(values)), *values)
    assert [(value, type(value)) for value in row.values()] == [(v, type(v)) for v in values]
    count = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 50000)"
    assert len(telemark.query(f"{count} SELECT i FROM n")) == 50_000
    with pytest.warns(telemark.QueryWarning, match="no host 'x'"):
        assert telemark.query("SELECT * FROM spans WHERE host = 'x'") == []
    with pytest.raises(telemark.QueryError, match="did you mean"):
        telemark.query("SELECT * FROM spanz")
    with pytest.raises(ValueError, match="unencrypted"):
        telemark.query("SELECT 1", url="http://collector.invalid:7471")
