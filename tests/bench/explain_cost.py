"""Compares the CPU time of `explain` for an hour of 20 services with that of `diff` on each of their events in turn."""

import dataclasses
import pathlib
import statistics
import tempfile

from harness import BINARY, Database
from inputs import FOLDER, LARGE_JVM, NOON, Service, is_missing
from measure import compare, run_once

ROUNDS = 3
# Four are large JVMs. The others are Go services, with a profile of their CPU and one of their heap every 15 s.
FLEET = {
    **{f"jvm-{number}": [LARGE_JVM] for number in range(4)},
    **{f"go-{number}": [Service("go", 15, 400), Service("heap", 15, 2000)] for number in range(16)},
}


def fleet_database() -> Database:
    db = Database(FOLDER / "twenty-services.db")
    if is_missing(db.path, "two minutes"):
        unfinished = Database(db.path.with_suffix(".new"))
        for number, (name, producers) in enumerate(FLEET.items()):
            for producer in producers:
                with tempfile.TemporaryDirectory() as folder:
                    # A profile depends only on its time and its size, so another size gives a service its own.
                    own = dataclasses.replace(producer, size=producer.size + number)
                    paths = own.write(pathlib.Path(folder), NOON, 2 * 3600)
                    unfinished.load("--service", name, *["--snapshots"] * (producer.kind == "heap"), *paths)
        unfinished.path.rename(db.path)
    return db


def main() -> None:
    db = fleet_database()
    hour = ["--db", db.path, "--from", NOON + 3600, "--to", NOON + 7200]
    events = db.rows("SELECT DISTINCT service, event FROM profiles")
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(run_once(BINARY, "explain", *hour).seconds)
        theirs.append(sum(run_once(BINARY, "diff", *hour, "--service", s, "--event", e).seconds for s, e in events))
    peer = f"diff on each of their {len(events)} events"
    compare("explain for an hour of 20 services", statistics.median(ours), peer, statistics.median(theirs), 1)
