"""The daemon on pprof endpoints: real Go services, and servers that fail."""

import base64
import contextlib
import gzip
import itertools
import json
import os
import socket
import sqlite3
import struct

import pytest

from builders import cpu_profile, heap_profile, pprof
from harness import ANY_PORT, Daemon, Database, endless, folded, get, stackwell, wait_for
from harness import heap_target as target

BALLAST_BYTES = 256 * 2**20
HEAP = heap_profile({"main": (100, 50)})


def count(db, event, condition="1"):
    return db.one(f"SELECT count(*) FROM profiles WHERE event = '{event}' AND {condition}")


@pytest.mark.parametrize("is_seen_down", [False, True])
def test_a_restart_of_a_real_service_is_one_gap_and_no_spike(db, spawn, start_daemon, go_service, is_seen_down):
    service = spawn(go_service)
    address = service.stdout.readline().strip()
    daemon = start_daemon(target(address, interval="1s", profiles=["cpu", "heap", "goroutine", "mutex", "block"]))
    wait_for(lambda: count(db, "alloc") >= 2 and count(db, "cpu") >= 1)

    service.kill()
    service.wait()
    if is_seen_down:
        wait_for(lambda: db.state("api") == "down")
    assert spawn(go_service, "-listen", address).stdout.readline().strip() == address
    resumed = wait_for(lambda: db.one("SELECT end_time FROM gaps WHERE reason = 'restart'"))
    wait_for(lambda: all(count(db, event, f"end_time > {resumed}") >= 2 for event in ("alloc", "cpu", "lock", "block")))
    daemon.stop()

    assert db.rows("SELECT reason, count, event FROM gaps") == [("restart", 1, None)]
    assert db.one("SELECT min(min(value), min(samples)) FROM samples") >= 0
    # Both processes allocated their ballast before they were first scraped.
    assert db.one("SELECT count(*) FROM samples WHERE event = 'alloc' AND frame = 'main.warmUp'") == 0
    assert 0 < db.one("SELECT max(value) FROM profiles WHERE event = 'alloc'") < BALLAST_BYTES
    assert db.rows("SELECT DISTINCT event, kind, unit, instance FROM profiles ORDER BY 1") == [
        ("alloc", "delta", "bytes", address),
        ("block", "delta", "ns", address),
        ("cpu", "delta", "ns", address),
        ("goroutine", "gauge", "samples", address),
        ("heap", "gauge", "bytes", address),
        ("lock", "delta", "ns", address),
    ]
    assert any("main.signOrder" in stack for stack in folded("--db", db))
    assert db.state("api") == "up"


def test_a_difference_spans_failed_scrapes_and_a_gauge_does_not(db, serve, start_daemon):
    numbers = itertools.count(1)

    def answer(request):
        number = min(next(numbers), 7)
        if number in (3, 4):
            request.reply(b"out of order\n", 503)
        else:
            request.reply(gzip.compress(heap_profile({"main": (1000 + 100 * number, 50)})))

    start_daemon(target(serve(answer).url))
    wait_for(lambda: count(db, "alloc") >= 5)
    deltas = db.rows("SELECT start_time, end_time, value FROM profiles WHERE event = 'alloc' ORDER BY 1")
    assert [value for _, _, value in deltas[:5]] == [100, 300, 100, 100, 0]
    assert all(earlier[1] == later[0] for earlier, later in itertools.pairwise(deltas))
    after_gap = db.one(f"SELECT end_time - start_time FROM profiles WHERE event = 'heap' AND end_time = {deltas[1][1]}")
    assert after_gap == pytest.approx(0.1, abs=0.001)
    assert db.rows("SELECT reason, count, detail FROM gaps") == [("http_error", 2, "heap: HTTP 503: out of order")]


def test_a_restart_seen_in_one_profile_resets_all(db, serve, start_daemon):
    rounds = {"heap": itertools.count(), "mutex": itertools.count()}

    def answer(request):
        name = request.path.rsplit("/", 1)[1]
        restarted = next(rounds[name]) >= 2
        mutex = pprof(["contentions/count", "delay/ns"], [("main", [9000, 9000] if restarted else [1, 1])])
        request.reply(mutex if name == "mutex" else heap_profile({"main": (10 if restarted else 100, 0)}))

    start_daemon(target(serve(answer).url, profiles=["heap", "mutex"]))
    wait_for(lambda: count(db, "lock") >= 3)
    assert (db.total("lock"), db.reasons()) == (0, ["restart"])


def reset(request):
    request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    os.close(request.connection.detach())


def test_each_kind_of_bad_target_shows_and_harms_no_other(db, serve, start_daemon):
    bomb = gzip.compress(bytes(64 * 2**20))
    faults = {
        "slow": (lambda request: request.server.closing.wait(), "timeout", "timed out after 300ms"),
        "html": (lambda request: request.reply(b"<html>Sign in"), "bad_input", "but HTML"),
        "missing": (lambda request: request.reply(b"Unknown \x1b[2Jprofile", 404), "http_error", "404: Unknown  [2J"),
        "endless": (endless, "too_large", "larger than max_response_size"),
        "bomb": (lambda request: request.reply(bomb), "bad_input", "decompresses to more than the limit of 4 MiB"),
        "reset": (reset, "unreachable", "reset by peer"),
        "loop": (lambda request: request.reply(b"", 302, Location=request.path), "http_error", "redirects"),
    }
    targets = [target(serve(answer).url, name, max_response_size="1MiB") for name, (answer, _, _) in faults.items()]
    targets[0]["timeout"] = "300ms"
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        targets.append(target(f"127.0.0.1:{unlistening.getsockname()[1]}", "down"))
        faults["down"] = (None, "unreachable", "connect: Connection refused")
        start_daemon(*targets, target(serve(lambda request: request.reply(HEAP)).url, "good"), memory_limit="16MiB")
        wait_for(lambda: db.one("SELECT count(*) FROM gaps WHERE count >= 2 AND service != 'good'") >= len(faults))

    for name, (_, reason, message) in faults.items():
        assert db.rows(f"SELECT reason FROM gaps WHERE service = '{name}'") == [(reason,)]
        assert db.state(name) == "down"
        assert message in db.one(f"SELECT last_error FROM targets WHERE service = '{name}'")
    assert db.rows("SELECT DISTINCT service FROM profiles") == [("good",)]
    assert db.state("good") == "up"
    assert "connect: Connection refused" in stackwell("targets", "--db", db).stdout


def test_a_failing_profile_is_asked_for_less_often_and_spares_the_rest(db, serve, start_daemon):
    server = serve(lambda request: request.reply(HEAP, 404 if "mutex" in request.path else 200))
    start_daemon(target(server.url, profiles=["heap", "mutex"]))
    wait_for(lambda: count(db, "heap") >= 20)
    paths = [request.path for request in server.requests]
    assert 2 <= paths.count("/debug/pprof/mutex") <= paths.count("/debug/pprof/heap") / 2
    assert db.state("api") == "degraded"
    assert db.rows("SELECT event FROM gaps WHERE reason = 'http_error'") == [("lock",)]


def test_one_cpu_profile_is_asked_for_at_a_time_and_a_stop_does_not_wait_for_it(db, serve, start_daemon):
    server = serve(lambda request: request.server.closing.wait() if "profile" in request.path else request.reply(HEAP))
    daemon = start_daemon(target(server.url + "/admin", profiles=["cpu", "heap"], timeout="10m"))
    wait_for(lambda: count(db, "heap") >= 5)
    daemon.stop()
    assert [request.path for request in server.requests if "heap" not in request.path] == ["/admin/profile?seconds=1"]


def test_targets_are_spread_across_the_interval(db, serve, start_daemon):
    servers = [serve(lambda request: request.reply(HEAP)) for _ in range(2)]
    daemon = start_daemon(*(target(server.url, interval="1h") for server in servers))
    wait_for(lambda: count(db, "heap"))
    daemon.stop()
    assert [len(server.requests) for server in servers] == [1, 0]


def test_sample_labels_split_the_series(db, serve, start_daemon):
    profile = pprof(["cpu/ns"], [("main", [1], {"tenant": "a", "span": "1"}), ("main", [2], {"tenant": "b"})])
    start_daemon(target(serve(lambda request: request.reply(profile)).url, profiles=["cpu"], sample_labels=["tenant"]))
    wait_for(lambda: count(db, "cpu"))
    assert db.rows("SELECT DISTINCT labels, value FROM samples ORDER BY 1") == [
        ('{"tenant":"a"}', 1),
        ('{"tenant":"b"}', 2),
    ]


def test_credentials_reach_the_target_and_nothing_else(db, serve, start_daemon):
    server = serve(lambda request: request.reply(cpu_profile({"main": 1}), 200 if "profile" in request.path else 500))
    daemon = start_daemon(target(server.url.replace("//", "//bob:hunter2@") + "?key=hunter2", profiles=["cpu", "heap"]))
    wait_for(lambda: db.state("api") == "degraded")
    daemon.stop()
    assert server.requests[0].headers["Authorization"] == "Basic " + base64.b64encode(b"bob:hunter2").decode()
    assert b"hunter2" not in db.path.read_bytes() + daemon.log.read_bytes()


@pytest.mark.slow
def test_scrapes_that_are_skipped_while_the_database_is_locked_are_a_gap(db, serve, start_daemon):
    stalled, clock = (serve(lambda request: request.reply(HEAP)) for _ in range(2))
    start_daemon(target(stalled.url))
    wait_for(lambda: count(db, "heap"))
    # A daemon on another database counts out the intervals.
    other = Daemon(Database(db.path.with_name("other.db")), [target(clock.url)], {})
    try:
        with contextlib.closing(sqlite3.connect(db.path, timeout=30)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            asked_before, ticks_before = len(stalled.requests), len(clock.requests)
            wait_for(lambda: len(clock.requests) >= ticks_before + 20)
            assert len(stalled.requests) <= asked_before + 2
    finally:
        other.stop()
    assert wait_for(db.reasons) == ["overload"]


def test_the_time_that_the_daemon_was_not_running_is_a_gap(db, serve, start_daemon):
    daemon = start_daemon(target(serve(lambda request: request.reply(HEAP)).url, interval="1h"))
    wait_for(lambda: db.state("api") == "up")
    daemon.stop()
    assert "The daemon is not running" in stackwell("targets", "--db", db).stdout
    daemon.start()
    wait_for(lambda: count(db, "heap") == 2)
    assert db.reasons() == ["not_running"]
    assert folded("--db", db) == {"main": 50}


def test_the_gaps_of_the_api_have_the_columns_of_the_view(db, serve, start_daemon):
    server = serve(lambda request: request.reply(b"", 500))
    daemon = start_daemon(target(server.url, interval="1h"), listen=ANY_PORT)
    wait_for(db.reasons)
    assert json.loads(get(daemon, "/api/v1/targets").body)["gaps"] == json.loads(db.shell("SELECT * FROM gaps").stdout)
