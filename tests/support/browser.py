"""Starts a headless browser for the tests of the web UI, and reads and operates the page that it shows.

The browser is Chromium. With BROWSER=firefox it is Firefox, which needs geckodriver in PATH.
"""

import os
import shutil
import urllib.parse

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service as ChromiumService
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.support.select import Select

from harness import wait_for

IS_FIREFOX = os.environ.get("BROWSER") == "firefox"
FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)
WINDOW = (1400, 1100)
ROW_PIXELS = 19
AXIS_PIXELS = 92  # The labels of a chart's levels take this much of its width.


def start_browser(zone="UTC"):
    """Starts the browser in that time zone, with its background network traffic turned off."""
    env = {**os.environ, "TZ": zone}
    if IS_FIREFOX:
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox-esr")
        options.add_argument("--headless")
        service = FirefoxService(shutil.which("geckodriver"), log_path=os.devnull, env=env)
        driver = webdriver.Firefox(service=service, options=options)
    else:
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in [*FLAGS.split(), *["no-sandbox"] * (os.geteuid() == 0)]:
            options.add_argument(f"--{flag}")
        driver = webdriver.Chrome(service=ChromiumService(shutil.which("chromedriver"), env=env), options=options)
    resize(driver, *WINDOW)
    return driver


def resize(driver, width, height):
    if IS_FIREFOX:
        driver.set_window_size(width, height)
    else:  # Chromium's window cannot be as narrow as a phone, but its page can.
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def link(url, **state):
    return f"{url}#{urllib.parse.urlencode(state)}"


class Page:
    """The page that the browser shows. Each action returns once the page has finished the loading that it caused.

    A horizontal position is given as a fraction of the width of a flame graph or a chart.
    """

    def __init__(self, driver):
        self.driver = driver
        self.run = driver.execute_script

    def open(self, url, **state):
        self.driver.get("about:blank")
        self.driver.get(link(url, **state) if state else url)
        return self.settle()

    def settle(self):
        """Waits until nothing is loading, both before and after two animation frames, in which canvases are painted."""
        script = """const isIdle = () => document.querySelector("main") && !document.querySelector("[aria-busy=true]");
            const frame = () => new Promise(requestAnimationFrame);
            return (async () => isIdle() && (await frame(), await frame(), Boolean(isIdle())))()"""
        wait_for(lambda: self.run(script))
        return self

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def text(self, selector):
        return " ".join(self.texts(selector)).strip()

    def value(self, selector):
        return self.find(selector).get_property("value")

    def rows(self, table):
        script = "return [...document.querySelectorAll(arguments[0])].map(r => [...r.cells].map(c => c.textContent))"
        return self.run(script, f"#{table} tbody tr")

    def names(self, table="functions"):
        return [row[0] for row in self.rows(table)]

    def state(self):
        return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.driver.current_url).fragment))

    def total(self):
        """Returns the first figure of the headline."""
        return self.text("#headline").split(": ")[1].replace(";", ",").replace(",", " ").split()[0]

    def tooltip(self):
        return self.text(".tooltip:not([hidden])")

    def focused(self):
        return self.driver.switch_to.active_element

    def click(self, selector, text=None):
        """Clicks the first element that matches, and that has the text if one is given."""
        script = "return [...document.querySelectorAll(arguments[0])].find(e => e.textContent === arguments[1])"
        (self.find(selector) if text is None else self.run(script, selector, text)).click()
        return self.settle()

    def choose(self, selector, value):
        picker = Select(self.find(selector))
        picker.select_by_index([option.get_property("value") for option in picker.options].index(value))
        return self.settle()

    def press(self, *keys, on=None):
        """Presses keys, starting in the element `on` or in the one that has the focus.

        Each is sent by itself, because Firefox's driver lets no script finish between the keys of one call.
        """
        if on:
            self.run("arguments[0].focus()", self.find(on))
        for key in keys:
            self.focused().send_keys(key)
        return self.settle()

    def retype(self, selector, *keys):
        return self.press(Keys.CONTROL + "a", Keys.BACKSPACE, *keys, on=selector)

    def _move(self, selector, fraction, y, left=0, actions=None):
        """Starts or continues a chain of actions with a move of the pointer. `y` and `left` are in pixels."""
        script = """const [e, fraction, y, left] = arguments;
            e.scrollIntoView({ block: "nearest" });
            const box = e.getBoundingClientRect();
            return [box.left + left + fraction * (box.width - left), box.top + y].map(Math.round)"""
        actions = actions or ActionChains(self.driver, duration=0)
        x, y = self.run(script, self.find(selector), fraction, y, left)
        for step in (1, 0):  # Firefox sends no event for a move to where its driver last left the pointer.
            actions.w3c_actions.pointer_action.move_to_location(x, y + step)
            actions.w3c_actions.key_action.pause()
        return actions

    def frame(self, fraction, row, graph="#flame"):
        """Starts a chain of actions on a box of a flame graph. The row counts from the top of what is in view."""
        return self._move(f"{graph} canvas", fraction, (row + 0.5) * ROW_PIXELS)

    def describe_frame(self, fraction, row, graph="#flame"):
        self.frame(fraction, row, graph).perform()
        return self.tooltip()

    def click_frame(self, fraction, row, graph="#flame"):
        self.frame(fraction, row, graph).click().perform()
        return self.settle()

    def color(self, fraction, row):
        """Returns the red, green, blue and alpha of a box of the flame graph."""
        script = "const [c, x, y] = arguments; return [...c.getContext('2d').getImageData(c.width * x, y, 1, 1).data]"
        return self.run(script, self.find("#flame canvas"), fraction, row * ROW_PIXELS + 1)

    def moment(self, fraction, chart="#timeline", actions=None):
        """Starts or continues a chain of actions at a point of a chart."""
        return self._move(chart, fraction, 50, AXIS_PIXELS, actions)

    def describe_moment(self, fraction):
        self.moment(fraction).perform()
        return self.tooltip()

    def drag(self, start, end, chart="#timeline"):
        self.moment(end, chart, self.moment(start, chart).click_and_hold()).release().perform()
        return self.settle()
