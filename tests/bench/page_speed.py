"""Times the web UI on a sealed week of a large JVM, in a headless browser with no GPU."""

import pathlib
import statistics
import tempfile

from selenium.webdriver import Keys

import harness
from browser import Page, link, start_browser
from harness import ANY_PORT, BINARY, Daemon
from inputs import NOON
from query_speed import DAY, sealed_days

ROUNDS = 5
WEEK = {"service": "jvm", "event": "cpu", "from": NOON, "to": NOON + 7 * DAY}
# This gives the seconds from the start of the navigation until the frame in which `selector` first matches.
WAIT_FOR = """const [selector] = arguments;
return new Promise((resolve) => {
  const check = () =>
    document.querySelector(selector) ? resolve(performance.now() / 1000) : requestAnimationFrame(check);
  check();
})"""
# Each action is timed from its event until the page has been rendered, painted on its canvas and laid out.
ACTIONS = """
const search = document.getElementById("search"), canvas = document.querySelector("#flame canvas");
const { left, top } = canvas.getBoundingClientRect();
const point = (type, row) =>
  canvas.dispatchEvent(new PointerEvent(type, { clientX: left + 300, clientY: top + 19 * row + 9 }));
const actions = {
  hover: (n) => point("pointermove", n),
  scroll: () => canvas.closest(".flame").dispatchEvent(new Event("scroll")),
  sort: () => document.querySelectorAll("#functions th button")[2].click(),
  zoom: (n) => point("click", n % 2 ? 0 : 10),
  search: (n) => { search.value = "Cart" + n; search.dispatchEvent(new Event("input")); },
};
return (async () => {
  const results = [];
  for (const [name, act] of Object.entries(actions)) {
    const times = [];
    for (let n = 0; n < 12; n++) {
      await new Promise(requestAnimationFrame);
      const began = performance.now();
      act(n);
      await new Promise((resolve) => setTimeout(resolve));
      document.body.offsetHeight;
      times.push(performance.now() - began);
    }
    results.push([name, times]);
  }
  return results;
})();
"""


def time_opening(page: Page, url: str, selector: str) -> float:
    page.driver.get("about:blank")
    page.driver.get(url)
    seconds = page.run(WAIT_FOR, selector)
    page.settle()
    return seconds


def measure(page: Page, url: str) -> None:
    halves = {**WEEK, "view": "diff", "from": NOON + 7 * DAY // 2}
    page.open(url, **WEEK).press(*[Keys.DOWN] * 40, Keys.ENTER, on="#flame canvas")
    for name, address, selector in (
        ("Profile", link(url, **WEEK), "#flame canvas"),
        ("Overview", link(url, view="overview", last="all"), "#services .figure"),
        ("Compare, of its halves", link(url, **halves), "#flame canvas"),
        ("Inverted", link(url, **WEEK, graph="inverted"), ".workspace[aria-busy=false] canvas"),
        ("A zoomed link", page.driver.current_url, "#flame canvas"),
        ("The same, with all detail", page.driver.current_url, "main:has(#callers):not(:has([aria-busy=true]))"),
    ):
        times = [time_opening(page, address, selector) for _ in range(ROUNDS)]
        print(f"{name}: opens in {statistics.median(times):.2f} s at the median of {ROUNDS}, {max(times):.2f} at worst")
    for name, times in page.open(url, **WEEK).run(ACTIONS):
        print(f"{name}: {statistics.median(times):.0f} ms at the median of {len(times)}, {max(times):.0f} at worst")


def main() -> None:
    harness.PATIENCE_SECONDS = 900
    db = sealed_days("current", BINARY, 10)
    with tempfile.TemporaryDirectory() as folder, start_browser() as driver:
        daemon = Daemon(db, [], {"flags": ["--db", db.path, "--listen", ANY_PORT]}, pathlib.Path(folder))
        try:
            driver.set_script_timeout(harness.PATIENCE_SECONDS)
            measure(Page(driver), daemon.url)
        finally:
            daemon.stop()
