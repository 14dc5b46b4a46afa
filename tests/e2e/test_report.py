"""What the answering commands share: the verdict, the formats, the notes and --sql."""

import contextlib
import csv
import io
import json
import sqlite3

import pytest

from support import cli
from traces import event, store_of

NAME = "it's ?1 -- é; \x1bc"


def requests(slow_every=None):
    durations = [
        90_000 if slow_every and i % slow_every == 0 else 1000 + i % 7 for i in range(1, 101)
    ]
    return [event("X", NAME, 100_000 * i, dur) for i, dur in enumerate(durations)]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = store_of(
        tmp_path_factory.mktemp("report"),
        a=requests(10),
        b=requests(),
        bystander=[event("X", "other", 0, 1)],
    )
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "INSERT INTO tmk_gaps(ts, dur, host, source, count, reason)"
            " SELECT 1000000000, 5000000, id, 'sdk', 3, ? FROM tmk_hosts WHERE name != 'b'",
            ["the buffer of a program with a long name \x1b[2J was full"],
        )
    return path


def why(store, *args, **options):
    return cli("--store", store, "why", NAME, *args, **options)


def test_the_formats_give_one_answer(store):
    answer = json.loads(why(store, "--format", "json").stdout)
    assert list(answer) == ["verdict", "since", "until", "rows", "notes"]
    assert [row["host"] for row in answer["rows"]] == ["a"]

    table = why(store).stdout
    assert "\x1b" not in table
    assert table.splitlines()[0] == answer["verdict"].replace("\x1b", "\\x1b")
    assert table.count("\nNote: ") == len(answer["notes"])

    as_csv = why(store, "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(as_csv.stdout)))
    assert [list(row) for row in rows] == [list(row) for row in answer["rows"]]
    assert as_csv.stderr.splitlines() == [
        text.replace("\x1b", "\\x1b")
        for text in [answer["verdict"], *(f"Note: {note}" for note in answer["notes"])]
    ]


def test_the_notes_name_only_what_touches_the_answer(store):
    def gaps(*args):
        notes = json.loads(why(store, "--format", "json", *args).stdout)["notes"]
        return [note.split(":")[0] for note in notes if "gap" in note]

    assert gaps() == ["a has a gap in sdk for 5.00 ms, with 3 lost"]
    assert gaps("--since", "@2") == []


@pytest.mark.parametrize("columns", [40, 80])
def test_all_but_the_verdict_is_wrapped(store, columns):
    lines = why(store, env={"COLUMNS": str(columns)}).stdout.splitlines()
    assert columns - 10 < max(map(len, lines[1:])) <= columns
    assert " ".join(lines).split() == why(store, env={"COLUMNS": "9999"}).stdout.split()


def test_nothing_to_report_is_no_failure(store):
    assert why(store, "--host", "b").stdout.startswith("Nothing stands out")


def test_the_printed_sql_gives_the_same_rows(store):
    sql = why(store, "--since", "@0.5", "--host", "[!b]", "--sql").stdout
    assert "\x1b" not in sql
    rows = json.loads(cli("--store", store, "--format", "json", "query", input=sql).stdout)
    answer = json.loads(why(store, "--since", "@0.5", "--host", "[!b]", "--format", "json").stdout)
    assert [row for row in rows if row["kind"] == "cause"] == answer["rows"] != []


def test_the_sql_is_quoted_and_not_run(store):
    sql = cli("--store", store, "why", "it's ?2", "--sql").stdout
    assert sql == "SELECT * FROM why('it''s ?2', NULL, NULL, '*', NULL);\n"


@pytest.mark.parametrize("command", ["why", "path"])
def test_why_and_path_read_a_name_alike(tmp_path, command):
    events = [event("X", "404", 1_000_000 * i, 5) for i in range(1, 4)]
    store = store_of(tmp_path, a=[*events, event("X", "later", 900_000_000, 5)], b=events[:1])

    def ask(*args, **options):
        return cli("--store", store, command, *args, **options)

    assert "'404'" in ask("404").stdout
    assert ask("[!l]*").stdout.replace("[!l]*", "404") == ask("404").stdout
    for args, message in {
        ("latter",): "no span is named 'latter'; did you mean 'later'?",
        ("zz*",): "no span matches 'zz*'",
        ("12345",): "no span has the id or the name 12345",
        ("404", "--since", "@5"): "the last began at @3.000000 on a",
        ("later", "--host", "b"): "the last began at @900.000000 on a",
        ("404", "--host", "elsewhere"): "no host is named 'elsewhere'",
    }.items():
        assert message in ask(*args, status=1).stderr
