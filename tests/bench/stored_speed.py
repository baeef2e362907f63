"""Times reports on a stored hour, day and week, and compares them with `pprof -top` on the original files."""

import pathlib
import subprocess
import tempfile

import inputs
from harness import BINARY, Database, pprof_top
from measure import compare, duration, functions_in_top, side_by_side

END_OF_HOUR = 1_750_003_200


def store_hour(path: pathlib.Path) -> Database:
    db = Database(path)
    for number, file in enumerate(reversed(inputs.hour())):
        db.load("--time", END_OF_HOUR - 10 * number, file)
    return db


def repeat(hour: Database, hours: int) -> Database:
    db = Database(hour.path.with_name(f"{hours}.db"))
    subprocess.run([BINARY.parent / "tests/repeat_hour", hour.path, db.path, str(hours)], check=True)
    return db


def measure(name: str, db: Database, hours: int, targets: tuple[int, int], wanted: dict[str, tuple[int, int]]) -> None:
    assert functions_in_top("--db", db) == {name: (hours * own, hours * cum) for name, (own, cum) in wanted.items()}
    *ours, theirs = side_by_side(
        [BINARY, "top", "--db", db.path],
        [BINARY, "flame", "--db", db.path],
        [inputs.go_pprof(), "-top", *inputs.hour()],
    )
    for report, run, target in zip(("top", "flame"), ours, targets, strict=True):
        compare(
            f"{report} of {name}", run.seconds, "pprof -top" + ", scaled" * (hours > 1), hours * theirs.seconds, target
        )
        print(f"  {duration(run.elapsed)} by the clock")


def main() -> None:
    wanted = pprof_top(inputs.hour()[0], *inputs.AS_RECORDED, *inputs.hour()[1:])
    with tempfile.TemporaryDirectory(dir=inputs.FOLDER) as folder:
        hour = store_hour(pathlib.Path(folder, "hour.db"))
        measure("an hour", hour, 1, (50, 50), wanted)
        measure("a day", repeat(hour, 24), 24, (200, 200), wanted)
        week = repeat(hour, 168)
        subprocess.run([BINARY, "compact", "--db", week.path, "--seal-after", "0s"], check=True, capture_output=True)
        measure("a sealed week", week, 168, (1000, 200), wanted)
