"""The daemon among more targets than it can ask at once, and among targets that stay down."""

import pathlib
import re
import socket

import pytest

from builders import cpu_profile, heap_profile
from harness import ANY_PORT, IS_SANITIZED, get, heap_target, metric, wait_for

HEAP = heap_profile({"main": (100, 50)})


@pytest.fixture
def refusing():
    """An address that refuses every connection."""
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unlistening.getsockname()[1]}"


@pytest.fixture
def hanging():
    """An address that lets clients connect, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture
def start_with_few_files(start_daemon):
    """Starts a daemon that may open only 232 files, which leaves it 32 request slots."""

    def start(*targets):
        daemon = start_daemon(heap_target("127.0.0.1:0", "none"))
        daemon.stop()
        daemon.command = ["prlimit", "--nofile=232", *daemon.command]
        daemon.configure(*targets, listen=ANY_PORT)
        daemon.start()
        return daemon

    return start


def many(count, address, service, **options):
    return [{"service": service, "instance": str(i), "pprof": address, **options} for i in range(count)]


def profile_count(db, service, event="heap"):
    return db.one(f"SELECT count(*) FROM profiles WHERE service = '{service}' AND event = '{event}'")


@pytest.mark.slow
def test_a_working_target_is_served_first_among_hundreds_that_fail(db, serve, start_with_few_files, refusing, hanging):
    def answer(request):
        is_cpu = "profile" in request.path
        request.server.closing.wait(0.5 * is_cpu)  # A failing target's request would be cut short before this.
        request.reply(cpu_profile({"main": 1}) if is_cpu else HEAP)

    daemon = start_with_few_files(
        *many(1, serve(answer).url, "good", interval="1s", profiles=["cpu", "heap"]),
        *many(100, hanging, "hanging", interval="1s", timeout="10m"),
        *many(300, refusing, "refusing", interval="1s"),
    )

    def all_are_tried():
        assert metric(daemon, "requests_in_flight") <= metric(daemon, "requests_limit") == 32
        assert len(list(pathlib.Path(f"/proc/{daemon.process.pid}/fd").iterdir())) < 96
        return db.one("SELECT count(*) FROM targets WHERE state = 'down'") == 400

    wait_for(all_are_tried)
    wait_for(lambda: profile_count(db, "good", "cpu") >= 3)
    assert get(daemon, "/api/v1/top?service=good").status == 200
    assert db.rows("SELECT * FROM gaps WHERE service = 'good' AND reason != 'not_running'") == []
    assert "timed out early" in db.error("hanging")
    assert db.rows("SELECT DISTINCT last_error FROM targets WHERE service = 'refusing'") == [
        ("connect: Connection refused",)
    ]


@pytest.mark.slow
def test_a_slow_target_gets_its_whole_timeout_in_the_end(db, serve, start_with_few_files, hanging):
    slow = serve(lambda request: request.server.closing.wait(0.3) or request.reply(HEAP))
    start_with_few_files(
        *many(30, hanging, "hanging", interval="100ms", timeout="400ms", profiles=["heap"]),
        heap_target(slow.url, "slow"),
    )
    wait_for(lambda: profile_count(db, "slow") >= 2)


@pytest.mark.slow
def test_a_scrape_that_waits_for_a_slot_is_a_gap_while_it_still_waits(db, serve, start_with_few_files):
    def answer(request):
        if request.path in {earlier.path for earlier in server.requests if earlier is not request}:
            request.server.closing.wait()
        request.reply(HEAP)

    # Each target answers once, and then keeps its slot. So the eight that get no slot wait forever.
    server = serve(answer)
    targets = [heap_target(f"{server.url}/{i}", instance=str(i), interval="1s", timeout="10m") for i in range(40)]
    daemon = start_with_few_files(*targets)
    starved = "SELECT count(*) FROM gaps WHERE reason = 'overload' AND count >= 2 AND detail LIKE '%in flight'"
    wait_for(lambda: db.one(starved) == 8)
    assert (metric(daemon, "requests_in_flight"), metric(daemon, "requests_waiting")) == (32, 8)


def test_requests_over_tls_share_the_systems_authorities(db, start_daemon, hanging):
    daemon = start_daemon(*many(100, f"https://{hanging}", "api", interval="100ms", timeout="500ms", profiles=["heap"]))
    wait_for(lambda: db.one("SELECT count(*) FROM targets WHERE state = 'down'") == 100)
    assert IS_SANITIZED or daemon.peak_mib() < 48


@pytest.mark.slow
def test_targets_that_stay_down_share_few_commits_and_lose_no_time_to_a_kill(db, start_daemon, refusing):
    targets = many(50, refusing, "api", interval="100ms") + [
        {"service": "jvm", "instance": str(i), "jfr": f"http://{refusing}/a.jfr", "interval": "100ms"}
        for i in range(50)
    ]
    daemon = start_daemon(*targets, listen=ANY_PORT)

    def written_and_failed():
        io = pathlib.Path(f"/proc/{daemon.process.pid}/io").read_text()
        return int(re.search(r"wchar: (\d+)", io)[1]), metric(daemon, "scrape_failures_total")

    wait_for(lambda: db.one("SELECT count(*) FROM gaps WHERE end_time - start_time > 1") == 100)
    bytes_before, failures_before = written_and_failed()
    wait_for(lambda: written_and_failed()[1] >= failures_before + 1000)
    bytes_after, failures_after = written_and_failed()
    # A commit for each failure would write at least two pages, or 8 kB.
    assert (bytes_after - bytes_before) / (failures_after - failures_before) < 400

    daemon.kill()
    assert db.rows("SELECT state, count(*) FROM targets GROUP BY 1") == [("down", 100)]
    daemon.start()
    wait_for(lambda: db.one("SELECT count(*) FROM gaps WHERE service = 'api' AND reason = 'unreachable'") == 100)
    daemon.stop()
    holes = """SELECT count(*) FROM (
        SELECT start_time - lag(end_time) OVER (PARTITION BY instance ORDER BY start_time, end_time) AS hole
        FROM gaps WHERE service = 'api') WHERE hole > 0"""
    assert db.one(holes) == 0


@pytest.mark.slow
def test_ten_thousand_targets_fit_the_default_memory_limit_and_restart_with_a_gap_each(db, start_daemon, refusing):
    daemon = start_daemon(*many(10000, refusing, "api", interval="1h"), listen=ANY_PORT)
    assert get(daemon, "/api/v1/targets").status == 200
    assert IS_SANITIZED or metric(daemon, "memory_bytes") < 64 * 2**20
    daemon.stop()

    # The database is made to look as if every target had been down in that run.
    db.change("DELETE FROM _gap")
    db.change("UPDATE _target SET state = 'down'")
    db.change(
        "INSERT INTO _gap (start_time, end_time, service, instance, reason, count, detail) "
        "SELECT unixepoch() - 60, unixepoch() - 1, service, instance, 'unreachable', 1, '' FROM _target"
    )
    daemon.start()
    daemon.stop()
    assert db.one("SELECT count(DISTINCT instance) FROM gaps WHERE reason = 'not_running'") == 10000
