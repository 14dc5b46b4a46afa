"""The collector's page in Chromium."""

import json
import re
from urllib.parse import parse_qs, urlencode

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By

from support import PATIENCE, wait_for

# Runs before the page's own scripts, and keeps what each canvas last wrote and filled.
WATCH_CANVASES = """
const pens = CanvasRenderingContext2D.prototype;
const scale = pens.scale;
pens.scale = function (...args) {
  Object.assign(this.canvas, { texts: [], boxes: [] });
  return scale.apply(this, args);
};
for (const [name, list] of [["fillText", "texts"], ["fillRect", "boxes"]]) {
  const draw = pens[name];
  pens[name] = function (...args) {
    this.canvas[list]?.push([...args, this.getTransform().f]);
    return draw.apply(this, args);
  };
}
"""


class Browser:
    def __init__(self, downloads, size=(1440, 900)):
        options = webdriver.ChromeOptions()
        for flag in [
            "--headless=new",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--ignore-certificate-errors",
            # No name resolves but these, so the page works with no internet or not at all.
            "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]:
            options.add_argument(flag)
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.downloads = downloads
        self.driver = webdriver.Chrome(options=options, service=Service("/usr/bin/chromedriver"))
        self.driver.execute_cdp_cmd(
            "Page.addScriptToEvaluateOnNewDocument", {"source": WATCH_CANVASES}
        )
        self.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "UTC"})
        self.driver.command_executor.set_timeout(PATIENCE)
        self.resize(*size)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def open(self, base, view="fleet", **params):
        """Loads the page afresh, and waits for it."""
        self.driver.get("about:blank")
        self.driver.get(f"{base}/#/{view}?{urlencode(params, doseq=True)}")
        return self.settle()

    def settle(self):
        wait_for(lambda: self.find("main").get_attribute("aria-busy") == "false", "the page")
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        return self

    def run(self, script, *args):
        return self.driver.execute_script(script, *args)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def find_all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector="main"):
        return self.run("return document.querySelector(arguments[0])?.innerText ?? ''", selector)

    def wait_for_text(self, pattern, selector="main"):
        def search():
            return re.search(pattern, self.text(selector))

        try:
            return wait_for(search, f"{pattern!r} in {selector}")
        finally:
            print(self.text(selector)[:2000])

    def click(self, name):
        """The button or link with that text or label."""
        script = """return [...document.querySelectorAll('button, a, summary')]
            .filter((each) => each.offsetParent)
            .find((each) => [each.textContent, each.ariaLabel].includes(arguments[0]))"""
        wait_for(lambda: self.run(script, name), f"a control named {name!r}").click()
        return self.settle()

    def press(self, keys, element=None):
        """To that element, or else to the one that has the focus."""
        if element is not None:
            self.run("arguments[0].focus()", element)
        ActionChains(self.driver).send_keys(keys).perform()
        return self.settle()

    def pointer(self, element, x, y):
        """Actions that start at a point of the element, from its top left corner."""
        box = self.run("return arguments[0].getBoundingClientRect()", element)
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(box["x"] + x, box["y"] + y)
        return actions

    @property
    def params(self):
        query = self.run("return location.hash").partition("?")[2]
        return {name: v[0] if len(v) == 1 else v for name, v in parse_qs(query).items()}

    def pixel(self, canvas, x, y):
        """As [red, green, blue, alpha]. It reads a copy, which leaves the canvas as it was made."""
        script = """const [canvas, x, y] = arguments;
            const pen = new OffscreenCanvas(1, 1).getContext('2d');
            pen.drawImage(canvas, -x, -y);
            return [...pen.getImageData(0, 0, 1, 1).data]"""
        return self.run(script, canvas, int(x), int(y))

    def texts(self, canvas):
        """What the canvas wrote, as (text, x, y)."""
        written = self.run("return arguments[0].texts", canvas)
        return [(text, x, y + shift) for text, x, y, shift in written]

    def boxes(self, canvas):
        """What it filled, as (x, y, width, height)."""
        filled = self.run("return arguments[0].boxes", canvas)
        return [(x, y + shift, width, height) for x, y, width, height, shift in filled]

    def rows(self, selector="main table"):
        script = """return JSON.stringify([...document.querySelectorAll(arguments[0] + ' tbody tr')]
            .map((row) => [...row.cells].map((cell) => cell.textContent)))"""
        return json.loads(self.run(script, selector))

    def complaints(self):
        """What the console has said since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def downloaded(self, name):
        path = self.downloads / name
        wait_for(lambda: path.exists() and not list(self.downloads.glob("*.crdownload")), name)
        data = path.read_bytes()
        path.unlink()
        return data
