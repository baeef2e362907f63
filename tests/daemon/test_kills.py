"""Real JVMs and a daemon that is killed again and again: each event must still count once."""

import collections
import itertools
import os
import random
import time

import pytest

import jvms
from harness import fetch, folded, heap_target, wait_for

KILLS = int(os.environ.get("STACKWELL_TEST_KILLS", "12"))
EVENTS = {
    "jdk.ExecutionSample": "cpu",
    "jdk.ObjectAllocationSample": "alloc",
    "jdk.JavaMonitorEnter": "lock",
    "jdk.ThreadPark": "park",
}


def counts_by_the_jdk(home, recording):
    counts = collections.Counter()
    for name, events in jvms.read_events(recording, EVENTS, home).items():
        for event in events:
            # JDK 17 can sample the thread that runs the shutdown hooks without recording which thread that is.
            thread = event.get("sampledThread") or event.get("eventThread") or {"javaName": "[unknown]"}
            counts[EVENTS[name], thread["javaName"] or thread["osName"]] += 1
    return dict(counts)


class WatchedGoService:
    """A real service, with every mutex profile that it has given the daemon."""

    def __init__(self, address, serve):
        self.address, self.replies = address, []
        self.targets = [
            heap_target(serve(self.relay).url, "locks", profiles=["mutex"]),
            heap_target(address, "api", profiles=["cpu", "heap"], interval="1s"),
        ]

    def relay(self, request):
        body = fetch(f"http://{self.address}{request.path}")
        self.replies.append(body)
        request.reply(body)

    def check_that_nothing_is_doubled(self, db, file):
        totals = sorted(sum(folded(file(body)).values()) for body in self.replies)
        stored = db.rows("SELECT value FROM profiles WHERE service = 'locks' AND value > 0 ORDER BY end_time")
        assert stored
        reached = 0
        for (value,) in stored:  # Each is the difference of two replies, and begins no earlier than the last ended.
            ends = [total + value for total in totals if total >= reached and total + value in totals]
            assert ends
            reached = ends[0]
        for event in ("cpu", "alloc", "heap"):
            spans = db.rows(f"SELECT start_time, end_time FROM profiles WHERE service = 'api' AND event = '{event}'")
            assert spans
            assert all(one[1] < next_one[1] for one, next_one in itertools.pairwise(sorted(spans)))
            assert event == "cpu" or all(one[1] <= next_one[0] for one, next_one in itertools.pairwise(sorted(spans)))


@pytest.mark.parametrize("home", jvms.installed_jdks(), ids=lambda home: home.name)
def test_every_event_counts_once_through_rotations_kills_and_exit(
    db, tmp_path, spawn, start_daemon, java_classes, home, start_go, serve, file
):
    repository, dump = tmp_path / "repository", tmp_path / "final.jfr"
    repository.mkdir()
    go = WatchedGoService(start_go(), serve)
    daemon = start_daemon(
        {"service": "orders", "jfr": str(repository), "interval": "100ms", "threads": True}, *go.targets
    )
    jvm = spawn(
        home / "bin/java",
        "-Xlog:jfr+startup=off",
        f"-XX:StartFlightRecording=settings=profile,filename={dump},dumponexit=true,maxsize=0",
        f"-XX:FlightRecorderOptions=repository={repository}",
        *("-cp", java_classes, "Orders"),
    )
    assert jvm.stdout.readline() == "ready\n"

    def rotate():
        print(file=jvm.stdin, flush=True)
        assert jvm.stdout.readline() == "rotated\n"

    def wait_for_more(service="orders", event="lock"):
        query = f"SELECT sum(samples) FROM profiles WHERE service = '{service}' AND event = '{event}'"
        before = db.one(query)
        wait_for(lambda: db.one(query) != before)

    dice = random.Random(1)
    for round_number in range(KILLS):
        if round_number % 20 == 0:
            for service, event in (("orders", "lock"), ("api", "cpu"), ("api", "alloc")):
                wait_for_more(service, event)
        if dice.random() < 0.3:
            rotate()
        time.sleep(dice.expovariate(5))  # It waits for nothing: this is what makes the moment random.
        daemon.kill()
        for _ in range(dice.choice([0, 0, 1, 2])):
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

    of_jvm = "WHERE service = 'orders'"
    rows = db.rows(
        f"SELECT event, thread, sum(samples) FROM samples {of_jvm} AND event IN {tuple(EVENTS.values())} GROUP BY 1, 2"
    )
    assert {(event, thread): count for event, thread, count in rows} == counts_by_the_jdk(home, dump)
    for event in EVENTS.values():
        stacks = db.rows(
            f"SELECT stack, sum(value) AS n FROM samples {of_jvm} AND event = '{event}' GROUP BY 1 HAVING n"
        )
        assert dict(stacks) == folded("--event", event, dump) != {}
    assert db.rows(f"SELECT DISTINCT period_ns FROM profiles {of_jvm} AND event = 'cpu'") == [(10**7,)]
    assert db.rows(f"SELECT * FROM gaps {of_jvm} AND reason != 'undefined_reference'") == []
    go.check_that_nothing_is_doubled(db, file)
    assert db.one("PRAGMA integrity_check") == "ok"
