"""What holds in every view of the page: text, signing in, outages, themes, keys and origins."""

import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import quote

from selenium.webdriver.common.keys import Keys

from conftest import fleet  # noqa: F401
from puppet import settle, start_agent, start_puppet
from scenes import MINUTE, chromium, collector, page, place_of, queues, requests  # noqa: F401
from secured import Access
from support import wait_for

NASTY = "<img src=x onerror=alert(1)>\"'&\x1b[31m\u202e"
SHOWN = "<img src=x onerror=alert(1)>\"'&\\x1b[31m\\u202e"


def test_names_stay_text_in_every_view(fleet, collector, page):
    host = "<script>alert(1)</script>\"'*?&#%"
    puppet = start_puppet(
        fleet, start_agent(fleet, collector, "plain", "--host", host, "--labels", "a=<b>").socket
    )
    puppet.do("gallery", "<i>", NASTY, 0, 1)
    puppet.do("name", NASTY)
    span = puppet.do("begin", NASTY)
    puppet.do("annotate", span, NASTY)
    puppet.do("end", span)
    settle(collector, puppet)
    counter = collector.value("SELECT name FROM streams WHERE name GLOB '*.plain'")
    for view, params, expected in [
        ("fleet", {"counter": counter}, [host, "a=<b>"]),
        ("host", {"host": host}, [host, SHOWN]),
        ("tiles", {"host": host, "counter": counter}, [SHOWN]),
        ("timeline", {"host": host, "span": span, "ask": "path"}, [host, SHOWN, str(2**64 - 1)]),
        ("timeline", {"host": host, "span": span, "ask": "why-all"}, [f"'{SHOWN}'"]),
        ("sql", {"q": f'SELECT name AS "<u>" FROM spans WHERE id = {span}'}, ["<u>", SHOWN]),
        ("host", {"host": NASTY}, [SHOWN]),
    ]:
        text = page.open(collector.http, view, **params).text()
        assert all(part in text for part in expected), text[-900:]
        assert page.find_all("main :is(img, script, i, u)") == []
    page.open(collector.http).click(host)
    assert page.params["host"] == host


def test_signing_in_and_out_over_tls(fleet, page):
    access = Access(fleet)
    collector = access.collector(http="https://127.0.0.1:0")
    assert "reader.token" in page.open(collector.http, "sql", q="SELECT 42").text()
    assert "does not know this token" in page.press("tmk_wrong\n").text()
    assert "has the role publish" in page.press(access.token("agent") + "\n").text()
    assert page.press(f" {access.token('reader')} \n").rows() == [["42"]]
    assert "tmk_" not in page.driver.current_url
    assert "Sign in" in page.click("Sign out").text()
    page.press(access.token("reader") + "\n").click("Fleet")
    access.command("revoke", "reader")
    page.wait_for_text("Sign in")


def test_a_collector_that_goes_away_is_told_of_and_waited_for(fleet, collector, page):
    fleet.agent(collector, "web-1", "--sources=cpu")
    page.open(collector.http).wait_for_text("web-1")
    collector.kill()
    page.wait_for_text("does not answer.*Trying again", "#trouble")
    assert "web-1" in page.text()
    fleet.collector(listen=collector.url, http=collector.http)
    wait_for(lambda: not page.find("#trouble").is_displayed())
    assert all("net::ERR_" in complaint for complaint in page.complaints())


def test_the_theme_follows_the_system_until_it_is_chosen_and_a_phone_fits(collector, page, queues):
    def brightest():
        canvas = page.find("canvas")
        return page.pixel(canvas, canvas.size["width"] - 3, place_of(page, canvas, "h3")[1])[:3]

    page.prefer("dark")
    page.open(collector.http, counter="queue.depth", **MINUTE)
    assert brightest() == [0xFD, 0xF0, 0x7A]
    page.click("Light")
    assert brightest() == [0x7A, 0x0F, 0x6B]
    page.resize(390, 800)
    for view in ("fleet", "host", "tiles", "timeline", "sql"):
        page.open(collector.http, view)
        assert page.run("return document.documentElement.dataset.theme") == "light"
        assert page.run("return document.documentElement.scrollWidth") <= 390, view
    page.click("Dark")


def test_every_control_is_reached_by_tab_and_has_a_name(collector, page, requests):
    for view in ("fleet", "host", "tiles", "timeline", "sql"):
        page.open(collector.http, view)
        controls = page.run(
            """return [...document.querySelectorAll(
                'a, button, input, select, textarea, summary, canvas[role]')]
                .filter((each) => each.checkVisibility())"""
        )
        assert all(control.accessible_name.strip() for control in controls), view
        page.run(
            "window.reached = new Set(); addEventListener('focusin', (e) => reached.add(e.target))"
        )
        page.press(Keys.TAB * (len(controls) + 3))
        assert (
            page.run(
                "return arguments[0].filter((each) => !reached.has(each))"
                ".map((each) => each.outerHTML)",
                controls,
            )
            == []
        )


def test_a_page_of_another_origin_can_do_nothing(collector, page):
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as other:
        Thread(target=other.serve_forever, daemon=True).start()
        try:
            page.driver.get(f"http://127.0.0.1:{other.server_port}/")
            script = """const [base, done] = arguments;
                const post = (options) =>
                  fetch(base + '/query', {method: 'POST', body: 'SELECT 1', ...options})
                  .then(() => 'answered', () => 'failed');
                const frame = document.createElement('iframe');
                frame.src = base + '/#/sql';
                const framed = new Promise((loaded) => frame.onload = loaded);
                document.body.append(frame);
                Promise.all([post({}), post({mode: 'no-cors'}), framed]).then(done)"""
            assert page.driver.execute_async_script(script, collector.http)[:2] == [
                "failed",
                "failed",
            ]
            time.sleep(0.5)
            assert "queries" not in collector.call("status")
            page.run(
                "location.href = arguments[0]", f"{collector.http}/#/sql?q={quote('SELECT 42')}"
            )
            page.wait_for_text("came from a link on another site")
            assert page.click("Run").rows() == [["42"]]
        finally:
            other.shutdown()
    page.driver.get(collector.http.replace("127.0.0.1", "rebound.test"))
    assert "--http-names" in page.text("body")
    assert page.complaints()  # The browser's own account of what it was refused.
