import collections
import json
import pathlib
import random
import shutil
import subprocess

import pytest

from harness import folded, wait_for

EVENTS = {
    "jdk.ExecutionSample": "cpu",
    "jdk.ObjectAllocationSample": "alloc",
    "jdk.JavaMonitorEnter": "lock",
    "jdk.ThreadPark": "park",
}


def installed_jdks():
    """The one on PATH, and any later one beside it."""
    homes = {pathlib.Path(shutil.which("javac")).resolve().parents[1]}
    return sorted(
        homes
        | {home.resolve() for home in pathlib.Path("/usr/lib/jvm").glob("*-2[1-9]-*") if (home / "bin/jfr").exists()}
    )


def counts_by_the_jdk(home, recording):
    command = [home / "bin/jfr", "print", "--json", "--stack-depth", "1", "--events", ",".join(EVENTS), recording]
    counts = collections.Counter()
    for event in json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["recording"]["events"]:
        thread = event["values"].get("sampledThread") or event["values"]["eventThread"]
        counts[EVENTS[event["type"]], thread["javaName"] or thread["osName"]] += 1
    return dict(counts)


@pytest.mark.parametrize("home", installed_jdks(), ids=lambda home: home.name)
def test_every_event_counts_once_through_rotations_kills_and_exit(
    db, tmp_path, spawn, start_daemon, java_classes, home
):
    repository, dump = tmp_path / "repository", tmp_path / "final.jfr"
    repository.mkdir()
    daemon = start_daemon({"service": "orders", "jfr": str(repository), "interval": "100ms", "threads": True})
    jvm = spawn(
        home / "bin/java",
        "-Xlog:jfr+startup=off",
        f"-XX:StartFlightRecording=settings=profile,filename={dump},dumponexit=true",
        f"-XX:FlightRecorderOptions=repository={repository}",
        *("-cp", java_classes, "Orders"),
    )
    assert jvm.stdout.readline() == "ready\n"

    def rotate():
        print(file=jvm.stdin, flush=True)
        assert jvm.stdout.readline() == "rotated\n"

    def wait_for_more():
        before = db.total("lock", "samples")
        wait_for(lambda: db.total("lock", "samples") > before)

    dice = random.Random(1)
    for round_number in range(12):
        if round_number % 4 != 3:  # Otherwise it dies as it catches up.
            wait_for_more()
        if dice.random() < 0.5:
            rotate()
        daemon.kill()
        for _ in range(dice.randrange(3)):
            rotate()
        daemon.start()
    wait_for_more()
    rotate()  # The last chunk is then too young to have been flushed.
    wait_for(lambda: daemon.holds(max(repository.glob("*/*.jfr"))))
    jvm.stdin.close()
    assert jvm.wait() == 0
    assert list(repository.iterdir()) == []
    wait_for(lambda: not daemon.holds(repository))
    daemon.stop()

    rows = db.rows("SELECT event, thread, sum(samples) FROM samples GROUP BY 1, 2")
    assert {(event, thread): count for event, thread, count in rows} == counts_by_the_jdk(home, dump)
    for event in EVENTS.values():
        assert db.stacks(event) == folded("--event", event, dump) != {}
    assert db.rows("SELECT DISTINCT period_ns FROM profiles WHERE event = 'cpu'") == [(10**7,)]
    assert db.reasons() == []
    assert db.one("PRAGMA integrity_check") == "ok"
