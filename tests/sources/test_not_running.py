"""The gaps that a restart, a reload or a pause of Stackwell leaves."""

import threading
import time

import pytest

from builders import heap_profile
from harness import Database, heap_target, wait_for

HEAP = heap_profile({"main": (100, 50)})


def gaps(db, reason):
    return db.rows(f"SELECT start_time, end_time FROM gaps WHERE reason = '{reason}' ORDER BY 1")


@pytest.fixture
def wait_out_pause(db, serve, start_daemon):
    """Waits until a daemon on another database has made 25 scrapes, which takes at least two seconds."""

    def wait():
        clock = serve(lambda request: request.reply(HEAP))
        start_daemon(heap_target(clock.url), db=Database(db.path.with_name("other.db")))
        wait_for(lambda: len(clock.requests) > 24)

    return wait


def heap_profiles_covering(db, moment):
    return db.rows(f"SELECT * FROM profiles WHERE event = 'heap' AND {moment} BETWEEN start_time AND end_time")


@pytest.mark.parametrize("successes", [0, 2])
@pytest.mark.parametrize("how", ["stop", "kill", "reload"])
def test_the_gap_of_a_dead_target_begins_when_stackwell_stops_trying(db, serve, start_daemon, how, successes):
    server = serve(lambda request: request.reply(HEAP, 200 if len(server.requests) <= successes else 500))
    daemon = start_daemon(heap_target(server.url))
    wait_for(lambda: db.one("SELECT count >= 3 FROM gaps WHERE reason = 'http_error'"))
    last_known_try, before = gaps(db, "http_error")[0][1], time.time()
    if how == "reload":
        daemon.configure(heap_target(server.url, labels={"env": "prod"}))
        daemon.reload()
    else:
        getattr(daemon, how)()
        daemon.start()
    wait_for(lambda: gaps(db, "not_running") and gaps(db, "http_error")[-1][1] > gaps(db, "not_running")[0][1])
    daemon.stop()

    [(start, end)] = gaps(db, "not_running")
    assert start >= (last_known_try if how == "kill" else before - 0.001)
    if how != "reload":  # The three gaps leave no time out, and count none twice.
        failed_before, failed_after = gaps(db, "http_error")
        assert (start, end) == (failed_before[1], failed_after[0])


def test_the_gap_of_a_healthy_target_begins_where_its_data_ends(db, serve, start_daemon):
    daemon = start_daemon(heap_target(serve(lambda request: request.reply(HEAP)).url, interval="1h"))
    wait_for(lambda: db.state("api") == "up")
    daemon.stop()
    last_success = db.one("SELECT last_success FROM targets")
    daemon.start()
    assert wait_for(lambda: gaps(db, "not_running"))[0][0] == last_success


@pytest.mark.slow
def test_a_pause_is_a_gap_and_no_profile_covers_it(db, serve, start_daemon, wait_out_pause):
    held = serve(lambda request: request.server.closing.wait() if len(held.requests) == 1 else request.reply(HEAP))
    daemon = start_daemon(
        heap_target(serve(lambda request: request.reply(HEAP)).url),
        heap_target(held.url, "held", timeout="1s", interval="200ms"),
    )
    wait_for(lambda: db.state("api") == "up" and held.requests)
    daemon.pause()
    stopped = time.time()
    wait_out_pause()
    resumed = time.time()
    daemon.resume()
    wait_for(lambda: db.one(f"SELECT count(*) FROM targets WHERE last_success > {resumed}") == 2)
    daemon.stop()

    covering = f"start_time <= {stopped + 0.2} AND end_time >= {resumed - 0.002} AND reason = 'not_running'"
    assert db.rows(f"SELECT service FROM gaps WHERE {covering} ORDER BY 1") == [("api",), ("held",)]
    assert db.one(f"SELECT count(*) FROM gaps WHERE reason = 'timeout' AND end_time > {resumed}") == 0
    assert heap_profiles_covering(db, (stopped + resumed) / 2) == []


@pytest.mark.slow
def test_a_reply_that_waits_through_a_pause_does_not_cover_it(db, serve, start_daemon, wait_out_pause):
    has_stopped = threading.Event()

    def answer(request):
        if len(server.requests) == 3:
            has_stopped.wait()
        request.reply(HEAP)

    server = serve(answer)
    daemon = start_daemon(heap_target(server.url, timeout="60s"))
    wait_for(lambda: len(server.requests) == 3)
    daemon.pause()
    stopped = time.time()
    has_stopped.set()
    wait_out_pause()
    middle = (stopped + time.time()) / 2
    daemon.resume()
    wait_for(lambda: len(server.requests) > 5)
    daemon.stop()
    assert heap_profiles_covering(db, middle) == []
