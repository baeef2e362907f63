"""Times reports on a stored hour and day of a large JVM, beside `pprof -top` on the files of one hour."""

import pathlib
import tempfile

import harness
import inputs
from harness import BINARY, Database, pprof_top
from inputs import LARGE_JVM, NOON
from measure import compare, duration, functions_in_top, side_by_side


def store_hours(folder: pathlib.Path, hours: int) -> Database:
    db = Database(folder / f"{hours}.db")
    for hour in range(hours):
        LARGE_JVM.load(db, NOON + 3600 * hour)
    return db


def measure(name: str, db: Database, hours: int, files: list[pathlib.Path]) -> None:
    assert db.one("SELECT sum(samples) FROM profiles") == hours * len(files) * LARGE_JVM.size
    *ours, theirs = side_by_side(
        [BINARY, "top", "--db", db.path],
        [BINARY, "flame", "--db", db.path],
        [inputs.go_pprof(), "-top", *files],
        rounds=3,
    )
    for report, run in zip(("top", "flame"), ours, strict=True):
        compare(f"{report} of {name}", run.seconds, "pprof -top" + ", scaled" * (hours > 1), hours * theirs.seconds)
        print(f"  {duration(run.elapsed)} by the clock")


def main() -> None:
    harness.PATIENCE_SECONDS = 900
    inputs.FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=inputs.FOLDER) as name:
        folder = pathlib.Path(name)
        files, hour = LARGE_JVM.write(folder, NOON, 3600), store_hours(folder, 1)
        assert functions_in_top("--db", hour) == pprof_top(files[0], *inputs.AS_RECORDED, *files[1:])
        measure("an hour", hour, 1, files)
        measure("a day", store_hours(folder, 24), 24, files)
