"""Measures how the time of a report grows when its events, stacks, depth or history grow tenfold."""

import pathlib
import random
import tempfile

import inputs
from builders import cpu_profile
from harness import BINARY
from measure import Word, duration, side_by_side
from stored_speed import store_hours


def show(what: str, small: list[Word], large: list[Word]) -> None:
    start, *runs = side_by_side([BINARY, "--version"], [BINARY, *small], [BINARY, *large], rounds=3)
    before, after = (run.seconds - start.seconds for run in runs)
    print(f"Ten times the {what}: from {duration(before)} to {duration(after)}, {after / before:.1f} times", flush=True)


def random_profile(folder: pathlib.Path, count: int, depth: int) -> pathlib.Path:
    dice, path = random.Random(1), folder / f"{count}-{depth}.pb"
    path.write_bytes(cpu_profile({";".join(f"f{dice.randrange(2000)}" for _ in range(depth)): 1 for _ in range(count)}))
    return path


def main() -> None:
    show("JFR events", ["top", "--event", "alloc", inputs.storm(4)], ["top", "--event", "alloc", inputs.storm(40)])
    with tempfile.TemporaryDirectory(dir=inputs.FOLDER) as name:
        folder = pathlib.Path(name)
        base, wide, deep = (random_profile(folder, *shape) for shape in ((10000, 30), (100000, 30), (10000, 300)))
        short, long = store_hours(folder, 3).path, store_hours(folder, 30).path
        for report in ("top", "flame"):
            show(f"stacks, {report}", [report, base], [report, wide])
            show(f"depth, {report}", [report, base], [report, deep])
            show(f"history, {report}", [report, "--db", short], [report, "--db", long])
