"""Times the web UI on a random profile of 100,000 stacks, in headless Chromium with no GPU."""

import pathlib
import random
import statistics
import tempfile
import time

from browser import start_chromium
from builders import cpu_profile
from harness import Daemon, Database, wait_for

STACKS = 100_000
# Each action is timed from its event to the end of the layout that follows.
ACTIONS = """
const search = document.getElementById("search"), canvas = document.querySelector(".flame canvas");
const at = (row) => ({ offsetX: 600, offsetY: 19 * row + 9, clientX: 600, clientY: 400 });
const actions = {
  hover: (n) => canvas.onpointermove(at(n)),
  scroll: () => canvas.closest(".flame").onscroll(),
  zoom: (n) => canvas.onclick(at(n % 5)),
  sort: () => document.querySelectorAll("#functions th button")[1].click(),
  search: (n) => { search.value = "func" + n; search.oninput(); },
};
return Object.entries(actions).map(([name, act]) => [name, Array.from({ length: 11 }, (_, n) => {
  const began = performance.now();
  act(n);
  document.body.offsetHeight;
  return performance.now() - began;
})]);
"""


def random_profile() -> bytes:
    dice, known, stacks = random.Random(1), [["main"]], {}
    while len(stacks) < STACKS:
        callers = dice.choice(known)
        calls = [f"example.org/pkg{dice.randrange(40)}.Func{dice.randrange(250)}" for _ in range(dice.randint(1, 5))]
        known.append(callers[: max(1, len(callers) - dice.randrange(4))] + calls)
        stacks[";".join(known[-1])] = int(dice.paretovariate(1.2))
    return cpu_profile(stacks)


def measure(url: str) -> None:
    with start_chromium() as driver:
        began = time.monotonic()
        driver.get(url)
        wait_for(lambda: driver.find_elements("css selector", "#functions table"))
        print(f"load: {time.monotonic() - began:.1f} s")
        for name, times in driver.execute_script(ACTIONS):
            print(f"{name}: {statistics.median(times):.0f} ms at the median of {len(times)}, {max(times):.0f} at worst")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        db = Database(pathlib.Path(folder, "profiles.db"))
        db.load("-", input=random_profile(), text=False)
        daemon = Daemon(db, [], {"listen": "127.0.0.1:0"})
        try:
            measure(daemon.url)
        finally:
            daemon.stop()


main()
