"""Every way in goes through one function, so the same bytes give the same data whichever way they come."""

import collections
import gzip
import re

import pytest

from builders import NOON, heap_profile
from harness import ANY_PORT, expected, get, heap_target, unpacked, wait_for

RECORDING = "jdk17-dump3.jfr.gz"
WAYS = ["import", "tail", "download", "push"]


@pytest.fixture
def send_recording(db, file, serve, start_daemon):
    """Sends a recording to the service `orders` in one of the WAYS, and returns when it has been read."""

    def send(way, content):
        if way == "import":
            db.load("--service", "orders", file(content))
        elif way == "push":
            daemon = start_daemon(listen=ANY_PORT, push={"enabled": True})
            assert get(daemon, "/ingest?name=orders&format=jfr", "POST", content).status == 200
            daemon.stop()
        else:
            address = file(content) if way == "tail" else serve(lambda request: request.reply(content)).url
            daemon = start_daemon({"service": "orders", "jfr": address, "interval": "100ms"})
            db.wait_for_polls("orders")
            daemon.stop()

    return send


@pytest.mark.parametrize("first", WAYS)
def test_a_recording_is_stored_as_the_jdk_reads_it_and_only_once_whichever_ways_it_comes(db, send_recording, first):
    content, truth = unpacked(RECORDING), collections.Counter()
    for stack, count in expected(RECORDING, "cpu", column=2).items():  # A lambda is stored without its serial numbers.
        truth[re.sub(r"\$\$Lambda[^.]*\.\d+", "$$Lambda", stack)] += count
    assert sum(truth.values()) == 296

    send_recording(first, content)
    assert db.stacks("cpu", "samples") == truth
    send_recording(WAYS[WAYS.index(first) - 1], gzip.compress(content))
    assert db.stacks("cpu", "samples") == truth


# The process allocates 300 bytes, restarts, and allocates 50 more after its first snapshot.
SNAPSHOTS = [
    heap_profile({"main;work": (allocated, 10)}, time=NOON + 15 * index)
    for index, allocated in enumerate([1000, 1100, 1300, 20, 70])
]


@pytest.mark.parametrize("way", ["import", "scrape"])
def test_counters_become_differences_and_a_restart_a_gap_in_files_as_in_scrapes(db, file, serve, start_daemon, way):
    if way == "import":
        db.load("--snapshots", *map(file, reversed(SNAPSHOTS)))
    else:
        server = serve(lambda request: request.reply(SNAPSHOTS[min(len(server.requests), len(SNAPSHOTS)) - 1]))
        start_daemon(heap_target(server.url))
        wait_for(lambda: len(server.requests) > len(SNAPSHOTS))  # It asks again only once a reply is stored.
    assert db.stacks("alloc") == {"main;work": 350}
    assert [reason for reason in db.reasons() if reason != "overload"] == ["restart"]
