"""The fixtures of the page's tests: Chromium, and a collector with known data. Any complaint on
the console fails the test."""

import json
import re

import pytest

from browser import Browser
from traces import event

SECOND = 10**9
START = 1_700_000_040 * SECOND  # On a whole minute.
MINUTE = {"since": START, "until": START + 60 * SECOND}


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("downloads"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def collector(fleet):
    return fleet.collector(http="127.0.0.1:0")


@pytest.fixture
def page(chromium, fleet):
    """It leaves the page before the fleet stops."""
    chromium.prefer("light")
    chromium.resize(1440, 900)
    yield chromium
    chromium.driver.get("about:blank")
    assert chromium.complaints() == []


def bring_in(fleet, collector, host, events):
    """Their times are microseconds after START."""
    path = fleet.folder / "trace.json"
    text = json.dumps(
        [
            each | {"ts": f"<{START // 1000 + int(each['ts'])}{each.get('ns', '')}>"}
            for each in events
        ]
    )
    path.write_text(re.sub(r'"<([\d.]+)>"', r"\1", text))
    collector.cli("import", path, "--host", host)


@pytest.fixture
def queues(fleet, collector):
    """For a minute, queue.depth on host hN is N times the second. h2 lacks seconds 20 to 29."""
    for n in (1, 2, 3):
        seconds = [s for s in range(60) if n != 2 or not 20 <= s < 30]
        events = [event("C", "queue", s * 10**6, args={"depth": n * s}) for s in seconds]
        events += [
            event("C", "pool", s * 10**6, args={"free": 100 - s, "size": 100}) for s in seconds
        ]
        events += [event("i", "deploy", 45 * 10**6, tmk_class="mark")] if n == 1 else []
        bring_in(fleet, collector, f"h{n}", events)

    def value(host, name, second):
        return collector.value(
            f"SELECT value FROM samples WHERE host = '{host}' AND name = '{name}'"
            f" AND ts = {START + second * SECOND}"
        )

    return value


@pytest.fixture
def requests(fleet, collector):
    """100 requests on `front`, 10 ms apart, each of which calls `query` on another thread. One in
    ten waits 6 ms more for it. `back` has a schedule and a counter."""
    front, back = [], []
    for i in range(100):
        ts, extra = i * 10_000, 6000 if i % 10 == 5 else 0
        front += [event("X", "request", ts, 1500 + extra, args={"user": 2**63 - 1 - i}, ns=".123")]
        front += [
            event("s", "call", ts + 100, id=i),
            event("X", "query", ts + 200, 1000 + extra, tid=2),
        ]
        front += [event("f", "call", ts + 201, id=i, bp="e", tid=2)]
        back += [event("X", "db", ts + 200, 1000 + extra, tmk_kind="sched", args={"cpu": 3})]
        back += [event("C", "queue", ts, args={"depth": i})]
    bring_in(
        fleet, collector, "front", [event("M", "thread_name", 0, args={"name": "web"}), *front]
    )
    bring_in(fleet, collector, "back", back)
    return collector.query("SELECT * FROM spans WHERE name = 'request' ORDER BY ts")


def place_of(page, canvas, text):
    return next((x, y) for written, x, y in page.texts(canvas) if written == text)
