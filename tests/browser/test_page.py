"""Each view of the page in Chromium, against a live collector. What it draws is checked against
SQL."""

import csv
import io
import re
import signal
import time
from datetime import UTC, datetime

import pytest
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from conftest import fleet  # noqa: F401
from puppet import settle, start_agent, start_puppet
from scenes import (  # noqa: F401
    MINUTE,
    SECOND,
    START,
    bring_in,
    chromium,
    collector,
    page,
    place_of,
    queues,
    requests,
)
from support import ROOT, wait_for
from traces import event

CHART_LEFT, GUTTER = 72, 190


def clock(ts):
    return f"{datetime.fromtimestamp(ts // SECOND, UTC):%H:%M:%S}.{ts % SECOND:09}"


def test_an_empty_store_says_what_to_do_until_a_host_comes(fleet, collector, page):
    for view in ("host", "tiles", "timeline", "fleet"):
        assert "telemark-agent" in page.open(collector.http, view).text()
    fleet.agent(collector, "late", "--sources=cpu")
    page.wait_for_text(r"late\s+live")
    assert "no such view" in page.open(collector.http, "nowhere").text()
    assert "no host named" in page.open(collector.http, "host", host="other").text()
    assert "libtelemark" in page.open(collector.http, "timeline").text()


def test_the_heatmap_has_each_hosts_values_and_gaps(collector, page, queues):
    page.open(collector.http, counter="queue.depth", **MINUTE)
    canvas = page.find("canvas")
    left = min(x for x, _, _, height in page.boxes(canvas) if height > 10)
    width = canvas.size["width"] - left

    def spot(host, second):
        return left + (second + 0.5) * width / 60, place_of(page, canvas, host)[1]

    def colour(host, second):
        return page.pixel(canvas, *spot(host, second))

    for host, second in [("h1", 7), ("h2", 40), ("h3", 59)]:
        page.pointer(canvas, *spot(host, second)).perform()
        assert page.text("#tip").split("\n")[:2] == [host, str(queues(host, "queue.depth", second))]
    assert (colour("h1", 0), colour("h3", 59)) == ([0xE8, 0xF1, 0xFB, 255], [0x7A, 0x0F, 0x6B, 255])
    assert colour("h1", 30) == colour("h2", 15) == colour("h3", 10) != colour("h3", 11)
    x, y = spot("h2", 25)
    assert 0 in [page.pixel(canvas, x + i, y)[3] for i in range(3)]
    page.pointer(canvas, x, y).perform()
    assert "No data" in page.text("#tip")

    Select(page.find_all("main select")[0]).select_by_value("high")
    means = collector.query(
        "SELECT host, avg(value) AS mean FROM samples WHERE name = 'queue.depth'"
        " GROUP BY 1 ORDER BY 2 DESC"
    )
    assert [(row[0], row[3]) for row in page.rows()] == [
        (r["host"], f"{r['mean']:.3g}") for r in means
    ]
    page.press("H2", page.find("input[type=search]"))
    assert page.params.items() >= {"sort": "high", "filter": "H2"}.items()
    page.driver.refresh()
    assert [row[0] for row in page.settle().rows()] == ["h2"]
    page.press(Keys.ENTER, page.find("canvas"))
    assert page.params.items() >= {"host": "h2", "since": str(START)}.items()


def test_a_longer_interval_is_no_gap_in_the_heatmap(fleet, collector, page):
    seconds = [*range(10), *range(15, 30), *range(30, 60, 5)]
    bring_in(
        fleet, collector, "a", [event("C", "queue", s * 10**6, args={"depth": 1}) for s in seconds]
    )
    page.open(collector.http, counter="queue.depth", **MINUTE)
    canvas = page.find("canvas")
    left = min(x for x, _, _, height in page.boxes(canvas) if height > 10)
    step, y = (canvas.size["width"] - left) / 60, place_of(page, canvas, "a")[1]
    colours = [page.pixel(canvas, left + (second + 0.5) * step, y) for second in range(60)]
    assert [second for second in range(60) if colours[second] != colours[0]] == [*range(10, 15)]


def test_views_draw_what_is_left_only_as_roll_ups(fleet, page):
    collector = fleet.collector("--keep-samples", "1s", http="127.0.0.1:0")
    events = [event("C", "queue", s * 10**6, args={"depth": 7}) for s in range(120)]
    bring_in(fleet, collector, "a", [*events, event("X", "work", 10**7, dur=10**7)])
    collector.wait_for_rows("SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM samples)")
    for view, params, drawn in [
        ("fleet", {"counter": "queue.depth"}, "a"),
        ("timeline", {"host": "a", "counter": "queue.depth"}, "work"),
    ]:
        page.open(collector.http, view, **params, **MINUTE)
        assert "roll-ups" not in page.text("body")
        assert drawn in [text for text, *_ in page.texts(page.find("canvas"))]


def test_health_gaps_and_what_could_not_be_read(fleet, collector, page):
    (fleet.folder / "root/proc").mkdir(parents=True)
    quick = ["--interval=100ms", "--publish-interval=100ms"]
    fleet.agent(collector, "bare", "--sources=memory", "--root", fleet.folder / "root", *quick)
    frozen = fleet.agent(collector, "frozen", "--sources=load", *quick)
    collector.wait_for_rows(
        "SELECT 1 FROM samples WHERE host = 'frozen' AND name = 'load.avg1' LIMIT 1 OFFSET 3"
    )
    page.open(collector.http)
    frozen.send_signal(signal.SIGSTOP)
    page.wait_for_text(r"Labels\s+frozen\s+silent")
    [away] = collector.wait_for_rows("SELECT ts FROM gaps WHERE host = 'frozen' AND dur IS NULL")
    page.open(collector.http, "host", host="frozen", since=away["ts"] + 1, until=away["ts"] + 10**8)
    canvas = page.find("canvas")
    assert max(w for _, _, w, _ in page.boxes(canvas)) > canvas.size["width"] / 2
    assert "1 gap in this range" in page.text()
    page.open(collector.http)
    frozen.send_signal(signal.SIGCONT)
    [gap] = collector.wait_for_rows(
        "SELECT * FROM gaps WHERE host = 'frozen' AND source = 'load' LIMIT 1"
    )
    page.wait_for_text(r"1\s+with gaps")

    page.open(
        collector.http,
        "host",
        host="frozen",
        since=gap["ts"] - gap["dur"],
        until=gap["ts"] + 2 * gap["dur"],
    )
    canvas = page.find("canvas")
    third = (canvas.size["width"] - CHART_LEFT - 4) / 3
    shaded = [(x, w) for x, _, w, height in page.boxes(canvas) if w > 10 and height > 50]
    assert pytest.approx((CHART_LEFT + third, third), abs=1) in shaded
    page.find("summary").click()
    assert gap["reason"] in page.text("details")
    page.open(collector.http, "host", host="bare").find("summary").click()
    reason = collector.value("SELECT reason FROM sources WHERE host = 'bare' AND source = 'memory'")
    assert ["memory", "unavailable", reason] in page.rows()


def test_charts_share_a_cursor_and_zoom_by_dragging(collector, page, queues):
    page.open(collector.http, "host", host="h2", show="pool.free", **MINUTE)
    pool, queue = page.find_all("canvas")
    width = queue.size["width"] - CHART_LEFT - 4

    def x_of(second):
        return CHART_LEFT + second * width / 60

    def line_at(second):
        """The heights at which the chart has the first line's blue."""
        column = [page.pixel(queue, x_of(second), y) for y in range(16, 139, 1)]
        return [
            16 + y
            for y, (red, _, blue, alpha) in enumerate(column)
            if alpha > 100 and blue > red + 80
        ]

    zero, hundred = place_of(page, queue, "0")[1], place_of(page, queue, "100")[1]
    expected = zero + (hundred - zero) * queues("h2", "queue.depth", 40) / 100
    assert line_at(40) and all(abs(y - expected) <= 2 for y in line_at(40))
    assert line_at(25) == []
    assert place_of(page, queue, "deploy")[0] == pytest.approx(x_of(45) + 4, abs=1)

    def legends():
        return [value.text for value in page.settle().find_all(".legend b")]

    page.pointer(pool, x_of(12.5), 60).perform()
    assert legends() == [str(queues("h2", name, 12)) for name in ("pool.free", "queue.depth")]
    page.pointer(pool, x_of(25), 60).perform()
    assert legends() == ["–", "–"]

    page.pointer(queue, x_of(30), 60).click_and_hold().move_by_offset(
        width / 6, 0
    ).release().perform()
    zoomed = [(int(page.settle().params[end]) - START) / SECOND for end in ("since", "until")]
    assert zoomed == pytest.approx([30, 40], abs=0.3)
    page.driver.back()
    assert page.settle().params["until"] == str(MINUTE["until"])
    Select(page.find("section select")).select_by_value("pool.size")
    assert page.settle().params["show"] == "pool.size"
    page.click("pool")
    assert {title.text for title in page.find_all("section h2")} == {"pool.free", "pool.size"}


def test_tiles_are_painted_as_sql_says_and_can_be_stepped_and_played(fleet, collector, page):
    puppet = start_puppet(fleet, start_agent(fleet, collector).socket)
    puppet.do("gallery", "g", "first", 0, 5)
    settle(collector, puppet)
    page.open(collector.http, "tiles", counter="g.plus")
    tiles = collector.query("SELECT * FROM tiles('host-1', 'g.plus') WHERE kind = 'tile'")
    tile_map, history = page.find_all(".surface canvas")
    row_width = (history.size["width"] - 96 - 120) / len(tiles)
    for i, tile in enumerate(tiles):
        *drawn, alpha = page.pixel(tile_map, 56 * i + 14, 14)
        if tile["colour"]:
            assert (bytes(drawn).hex(), alpha) == (tile["colour"][1:], 255)
            past = page.pixel(history, 96 + row_width * i + 5, 7 + 5 * 16 + 8)[:3]
            assert past == pytest.approx(drawn, abs=1)
        else:
            assert (alpha == 255) == (tile["state"] == "unused")
        page.pointer(tile_map, 56 * i + 30, 30).perform()
        assert (
            page.run("return document.querySelector('#tip').lastChild.textContent") == tile["text"]
        )
    assert page.pixel(tile_map, 56 + 32, 32)[:3] == [255] * 3  # The mark of a value past the most.
    assert [page.pixel(tile_map, 56 * i + 4, 32)[3] for i in (2, 3, 4)] == [
        255,
        0,
        255,
    ]  # Link, none, separator.
    legend = collector.query("SELECT label FROM tiles('host-1', 'g.plus') WHERE kind = 'legend'")
    assert page.text(".legend").split("\n") == [row["label"] for row in legend]
    assert "young 1,200" in page.text("aside")

    def used():
        return int(page.settle().find("aside b").text.split()[1].replace(",", ""))

    assert used() == 1029
    page.click("Pause")
    puppet.do("gallery", "g", "first", 6, 7)
    settle(collector, puppet)
    page.click("Previous frame").click("Previous frame")
    assert used() == 1027
    at = collector.value("SELECT ts FROM samples WHERE name = 'g.plus' AND value = 1027")
    assert page.params["at"] == str(at)
    page.driver.refresh()
    assert used() == 1027
    page.click("Next frame")
    assert used() == 1028
    page.click("First frame")
    wait_for(lambda: used() == 1024)
    page.run(
        """window.shown = [];
        new MutationObserver(() => shown.push(document.querySelector("aside b")?.textContent))
            .observe(document.body, { childList: true, subtree: true })"""
    )
    page.click("Play")
    wait_for(lambda: "at" not in page.params, "the replay to catch up")
    assert re.search("Used: 1,02[6-9] bytes", str(page.run("return shown")))
    assert used() == 1031
    page.press(Keys.RIGHT, page.find(".surface canvas"))
    assert page.params["tile"] == "1" and "5,000 (4,096+)" in page.text("aside b")


def test_the_timeline_draws_spans_where_sql_has_them_and_answers_for_one(collector, page, requests):
    slow = requests[55]
    since, width = slow["ts"] - 2_000_000, 12_000_000
    page.open(collector.http, "timeline", since=since, until=since + width, counter="queue.depth")
    page.press("BAC\n", page.find("input[list]"))
    assert page.params["host"] == ["front", "back"]
    canvas = page.find("canvas")
    scale = (canvas.size["width"] - GUTTER) / width
    assert {"web", "CPU 3", "queue.depth"} <= {text for text, *_ in page.texts(canvas)}
    during = f"ts >= {since} AND ts < {since + width}"
    drawn = [(x, w) for x, _, w, height in page.boxes(canvas) if height == 18]
    stored = collector.query(
        f"SELECT ts, dur FROM spans WHERE {during}"
        f" UNION ALL SELECT ts, dur FROM sched WHERE {during}"
    )
    assert len(stored) == 3
    for row in stored:
        assert (
            pytest.approx((GUTTER + (row["ts"] - since) * scale, row["dur"] * scale), abs=0.6)
            in drawn
        )
    x, y = place_of(page, canvas, "request")

    page.pointer(canvas, x + 200, y).click().perform()
    details = page.settle().text("aside")
    assert page.params["span"] == str(slow["id"])
    for exact in (clock(slow["ts"]), str(slow["id"]), str(2**63 - 1 - 55)):
        assert exact in details
    assert clock(slow["ts"]).endswith("123")

    page.click("Critical path")
    steps = collector.query(f"SELECT summary FROM critical_path({slow['id']})")
    assert steps[0]["summary"] in page.text("aside")
    assert len(page.find_all(".steps li")) == len(steps)
    for button, subject in [
        ("Why was it slow?", slow["id"]),
        ("Ask it of all spans of this name", "'request'"),
    ]:
        verdict = collector.value(f"SELECT summary FROM why({subject}) WHERE kind = 'verdict'")
        assert "'query'" in verdict and verdict in page.click(button).text("aside")
    page.click("See the worst")
    assert int(page.params["span"]) in [row["id"] for row in requests[5::10]]

    page.click("Download for Perfetto")
    path = page.downloads / "expected.pftrace"
    collector.cli(
        "export", "-o", path, "--since", page.params["since"], "--until", page.params["until"]
    )
    assert page.downloaded("telemark.pftrace") == path.read_bytes()


def test_a_flow_is_an_arrow_from_host_to_host(fleet, collector, page):
    puppets = [start_puppet(fleet, start_agent(fleet, collector, host).socket) for host in "ab"]
    for role, puppet in zip((0, 2), puppets, strict=True):
        span = puppet.do("begin", f"role {role}")
        puppet.do("flow", span, role, "key")
        time.sleep(0.02)
        puppet.do("end", span)
    settle(collector, *puppets, agents=2)
    sent, received = (row["ts"] for row in collector.query("SELECT ts FROM flows ORDER BY ts"))
    since, until = 2 * sent - received, 2 * received - sent
    canvas = page.open(collector.http, "timeline", since=since, until=until).find("canvas")
    middle = GUTTER + (canvas.size["width"] - GUTTER) / 2
    between = sum(place_of(page, canvas, f"role {role}")[1] for role in (0, 2)) / 2

    def darkest(x):
        return min(page.pixel(canvas, x, between + dy)[0] for dy in (-1, 0, 1))

    assert darkest(middle) < darkest(middle + 300) - 20


def test_the_timeline_zooms_from_hours_to_nanoseconds_by_keyboard(collector, page, requests):
    edge = requests[3]["ts"]
    hours = 2**42
    page.open(collector.http, "timeline", host="front", since=edge - hours, until=edge + hours)
    canvas = page.find("canvas")
    page.pointer(
        canvas, GUTTER + (canvas.size["width"] - GUTTER) / 2, place_of(page, canvas, "web")[1]
    ).perform()
    assert re.match(r"\d+ in ", page.text("#tip"))
    page.press("w" * 39, canvas)
    wait_for(lambda: page.params["since"] == str(edge - 8), "a range of 16 ns")
    page.settle()
    assert page.params["until"] == str(edge + 8)
    middle = GUTTER + (canvas.size["width"] - GUTTER) / 2
    assert [x for x, _, _, height in page.boxes(canvas) if height == 18] == [pytest.approx(middle)]
    assert clock(edge + 1) in [text for text, *_ in page.texts(canvas)]
    page.press("n")
    assert page.params["span"] == str(requests[3]["id"])
    page.press("f")
    wait_for(lambda: int(page.params["until"]) > edge + requests[3]["dur"], "the span to be framed")
    before = int(page.settle().params["since"])
    page.pointer(canvas, 600, 300).click_and_hold().move_by_offset(-100, 0).release().perform()
    wait_for(lambda: int(page.params["since"]) > before, "the pan")


def test_sql_has_the_schema_the_cookbook_tables_and_charts(collector, page, queues):
    page.open(collector.http, "sql")
    assert [row[0] for row in page.rows()] == ["h1", "h2", "h3"]
    titles = re.findall(r"^## (.*)", (ROOT / "docs/cookbook.md").read_text(), re.MULTILINE)
    assert all(title in page.text("aside") for title in titles)
    assert "tile_history" in page.text("aside")
    page.click("Can I trust the last hour's data?")
    assert "caveats" in page.find("textarea").get_property("value")

    def ask(sql):
        editor = page.find("textarea")
        page.run("arguments[0].value = arguments[1]", editor, sql)
        editor.send_keys(Keys.CONTROL, Keys.ENTER)
        return page.settle()

    sql = (
        f"SELECT {START + 1} AS ts, 9223372036854775807 AS id, 1500000 AS dur, NULL AS x, '=1' AS f"
    )
    assert ask(sql).rows() == [
        ["2023-11-14 22:14:00.000", "9223372036854775807", "1.50 ms", "–", "=1"]
    ]
    page.find("input[type=checkbox]").click()
    page.driver.refresh()
    assert page.settle().rows()[0][:3] == [str(START + 1), "9223372036854775807", "1500000"]
    page.click("CSV")
    assert list(csv.reader(io.StringIO(page.downloaded("telemark.csv").decode())))[1][::4] == [
        str(START + 1),
        "'=1",
    ]

    assert "did you mean 'spans'" in ask("SELECT * FROM span").text("[role=alert].error")
    assert "No rows" in ask("SELECT 1 WHERE 0").text()
    ask("SELECT ts, host, value FROM samples WHERE name = 'queue.depth'").click("Chart")
    assert page.text(".legend").split() == [
        word for n in "123" for word in (f"h{n}", str(queues(f"h{n}", "queue.depth", 59)))
    ]
    ask("SELECT host, max(value) AS most FROM samples WHERE name = 'queue.depth' GROUP BY 1")
    widths = [bar.size["width"] for bar in page.find_all(".bars .meter > *")]
    assert [width / widths[0] for width in widths] == pytest.approx([1, 2, 3], rel=0.02)

    page.run(
        "document.querySelector('textarea').value = arguments[0]",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n",
    )
    page.find("button.primary").click()
    wait_for(lambda: collector.call("status").get("runningQueries") == 1)
    assert page.find("main").get_attribute("aria-busy") == "true"
    assert "Stopped" in page.click("Stop").text()
    wait_for(lambda: "runningQueries" not in collector.call("status"))
