"""`presentation`, `tiles` and `tile_history`: how every style reads and is painted."""

import json

import pytest

from puppet import settle, start_agent, start_puppet
from support import query_store


@pytest.fixture
def gallery(collector, puppet):
    """Its tiles have used 1024, 5000, -5, 0, 4096, then come an unused one, a filler, and 2048."""
    puppet.do("gallery", "g", "first", 0, 0)
    settle(collector, puppet)

    def ask(stream, column, kind="tile"):
        sql = f"SELECT {column} AS x FROM tiles('host-1', 'g.{stream}') WHERE kind = '{kind}'"
        return [row["x"] for row in collector.query(sql)]

    return ask


def test_each_style_has_its_text(gallery):
    assert gallery("plain", "text") == [
        "Used: 1,024 bytes",
        "Used: 5,000 (4,096+) bytes",
        "Used: -5 (0-) bytes",
        "Used: 0 bytes",
        "Used: 4,096 bytes",
        "NOT USED",
        "BACKGROUND",
        "Used: 2,048 bytes",
    ]
    assert gallery("plus", "text") == gallery("plain", "text")
    assert gallery("plus", "label")[:3] == ["1,024", "4,096+", "0-"]
    assert gallery("max_var", "text")[1] == "Used: 5,000 bytes"
    assert gallery("max_of_room", "text")[7] == "Used: 2,048 (2,000+) bytes"
    assert gallery("percent", "text")[:2] == [
        "Used: 1,024 bytes  (25.0%)",
        "Used: 5,000 (4,096+) bytes  (122.1%)",
    ]
    assert gallery("percent", "label")[0] == "1,024 (25.0%)"
    by_room = gallery("percent_var", "text")
    assert (by_room[1], by_room[4]) == ("Used: 5,000 bytes  (50.0%)", "Used: 4,096 bytes  (N/A%)")
    assert gallery("age", "text")[:3] == ["Age: free", "Age: young", "Age: old"]


def test_each_style_has_its_paint(gallery):
    black, full = "#000000", "#ff8040"
    assert gallery("plain", "colour") == [
        "#3f2010",
        full,
        black,
        black,
        full,
        None,
        None,
        "#7f4020",
    ]
    assert gallery("plain", "state") == ["used"] * 5 + ["unused", "background", "used"]
    assert gallery("plus", "state")[:4] == ["used", "over", "used", "zero"]
    assert gallery("max_var", "shade")[:2] == [1024 / 5000, 1]
    assert gallery("max_of_room", "shade")[:2] == [0.5, 0.5]
    assert gallery("percent_var", "shade")[:2] == [0.5, 0.5]
    assert gallery("age", "shade")[:3] == [0, 0.5, 1]
    assert gallery("age", "colour")[0] is None
    assert gallery("plain", "separator") == [0, 0, 0, 0, 1, 0, 0, 0]
    assert gallery("plain", "link") == [0, 1, 0, 0, 0, 0, 0, 0]


def test_legends_and_summaries(gallery):
    states = ["NOT USED", "BACKGROUND"]
    assert gallery("plus", "label", "legend") == [
        "0",
        "1,024",
        "2,048",
        "3,072",
        "4,096",
        "4,096+",
        *states,
    ]
    assert gallery("plus", "state", "legend")[0] == "zero"
    assert gallery("percent_var", "label", "legend") == ["0%", "50%", "100%", *states]
    assert gallery("age", "label", "legend") == ["free", "young", "old", *states]
    assert gallery("plain", "text", "summary") == [
        "Used: 9,000 bytes",
        "Used: 25.0%  (1,024 bytes)",
        "Used: N/A%  (1,024 bytes)",
        "Age: \nfree  3\nyoung 1,200\nold   2",
        "0 to 10,000, mean 2,374.7",
    ]


def test_presentation_lists_the_description(gallery, collector):
    rows = collector.query("SELECT * FROM presentation('host-1') WHERE space = 'g'")
    assert [row["style"] for row in rows[:2] + rows[5:]] == [
        "plain",
        "plus",
        "percent_var",
        "enum",
        "plain",
    ]
    assert [row["leads"] for row in rows] == [1] + [0] * 7
    assert rows[1].items() >= {"min": 0, "max": 4096, "zero": 0, "colour": "#ff8040"}.items()
    assert (rows[5]["max_stream"], rows[5]["prefix"], rows[5]["tile_title"]) == (
        "room",
        "Used: ",
        "block",
    )
    assert json.loads(rows[6]["enum_names"]) == ["free", "young", "old"]


def test_history_pages_through_chunks_and_journal_alike(fleet):
    collector = fleet.collector("--compact-after", "1ms")
    puppet = start_puppet(fleet, start_agent(fleet, collector).socket)
    for first in range(0, 1200, 300):
        puppet.do("gallery", "g", "tick", first, first + 299)
        settle(collector, puppet)
    where = "name = 'g.plain' AND tile = 'tick'"
    times = [
        row["ts"] for row in collector.query(f"SELECT ts FROM samples WHERE {where} ORDER BY ts")
    ]
    assert len(set(times)) == 1200

    def check(ask):
        def frames(since, until, count):
            return ask(f"SELECT * FROM tile_history('host-1', 'g.plus', {since}, {until}, {count})")

        for since, until, count, expected in [
            ("NULL", "NULL", 5, times[-5:]),
            ("NULL", times[950], 1000, times[:950]),
            (times[290], "NULL", 20, times[290:310]),
            (times[290], times[310], 5, times[305:310]),
            (times[290], times[292], 5, times[290:292]),
            (times[-1] + 1, "NULL", 5, []),
            ("NULL", times[0], 5, []),
        ]:
            assert [row["ts"] for row in frames(since, until, count)] == expected
        first, second = frames(times[0], "NULL", 2)
        assert json.loads(first["tiles"]) == ["tick", *"1234567"]
        assert json.loads(first["shades"]) == [
            0.25,
            "over",
            0,
            "zero",
            1,
            "unused",
            "background",
            0.5,
        ]
        assert (second["event"], second["tiles"]) == ("tick", None)
        sql = f"SELECT value FROM tiles('host-1', 'g.plain', {times[701] - 1}) WHERE tile = 'tick'"
        assert ask(sql) == [{"value": 1024 + 700}]

    check(collector.query)
    collector.stop()
    check(lambda sql: query_store(collector.store, sql))


def test_a_total_is_shown_as_its_rate(fleet, collector):
    fleet.agent(
        collector, "a", "--sources=cpu,memory", "--interval=50ms", "--publish-interval=50ms"
    )
    [frame] = collector.wait_for_rows(
        "SELECT ts FROM tile_history('a', 'cpu.idle', 0) LIMIT 1 OFFSET 3"
    )
    shown = collector.query(
        f"SELECT * FROM tiles('a', 'cpu.idle', {frame['ts']}) WHERE kind = 'tile'"
    )
    rates = collector.query(
        f"SELECT tile, rate FROM series('cpu.idle', 1, {frame['ts']}, {frame['ts'] + 1})"
    )
    assert {row["tile"]: row["value"] for row in shown} == pytest.approx(
        {r["tile"]: r["rate"] for r in rates}
    )
    assert all(row["text"].endswith("%") for row in shown)
    leads = collector.query(
        "SELECT name FROM presentation('a') WHERE leads AND space IN ('cpu', 'memory')"
    )
    assert [row["name"] for row in leads] == ["cpu.user", "memory.available"]


def test_wrong_arguments_name_the_mend(gallery, collector):
    for call, complaint in [
        ("tiles('host-2', 'g')", "host-1"),
        ("tiles('host-1', 'g.plian')", "g.plain"),
        ("tiles('host-1')", "give the argument 'names'"),
        ("tile_history('host-1', 'g.plain', NULL, NULL, 1001)", "1 to 1000"),
    ]:
        assert complaint in collector.cli("query", f"SELECT * FROM {call}", status=1).stderr
