"""Forwarding to another Stackwell and to Pyroscope's Connect server, through outages and refusals."""

import collections
import itertools
import json
import random
import re
import shutil
import threading
import time

import pytest

from builders import Chunk, cpu_profile
from harness import ANY_PORT, DATA, TOKEN, fetch, folded, free_port, get, heap_target, report, wait_for
from pushing import wait_until_sent

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
EVERYTHING = """SELECT start_time, end_time, service, instance, labels, event, kind, unit, period_ns, thread, stack,
    attributes, sum(samples) AS samples, sum(value) AS value FROM samples WHERE kind != 'cumulative'
    GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12"""


@pytest.fixture
def link(hub, serve):
    """A relay to the hub. Its `fault` cuts it before or after a request is delivered."""

    def relay(request):
        fault = server.fault() if request.body else None
        if fault != "request":
            headers = {name: request.headers[name] for name in ("Content-Type", "User-Agent")}
            fetch(hub.url.rstrip("/") + request.path, request.body, headers)
        if not fault:
            request.reply(b"")

    server = serve(relay)
    server.fault = lambda: None
    return server


def profiles_sent_to(server):
    """Leaves out the empty requests, with which a forwarder finds out whether a destination answers."""
    return [request for request in server.requests if request.body]


def many_stacks(count):
    return {f"main;pkg.f{n % 200};pkg.g{n // 200}": 1 + n % 3 for n in range(count)}


@pytest.mark.slow
def test_another_stackwell_gets_the_very_same_data(db, history, hub, start_daemon):
    shutil.copy(history.path, db.path)
    db.load(
        "--service", "real", "--threads", "--event", "jdk.ThreadSleep", DATA / "jdk17.jfr.gz", DATA / "ap-wall.jfr.gz"
    )
    db.compact("--seal-after", "0s")
    db.load(
        "--service",
        "real",
        *(DATA / f"go126-{name}.pb.gz" for name in ("cpu", "heap")),
        DATA / "gperftools-cpu-pie.prof.gz",
    )
    start_daemon(forward=[{"url": hub.url}])
    wait_until_sent(db)
    assert hub.db.rows(EVERYTHING) == db.rows(EVERYTHING, extended=True)
    for flags in (["--service", "jvm"], ["--service", "real", "--by", "line"], ["--event", "heap"]):
        assert report("top", "--db", hub.db, *flags) == report("top", "--db", db, *flags)
    assert "not_forwarded" not in db.reasons()


def test_totals_are_equal_after_cuts_and_kills(db, tmp_path, hub, link, start_go, start_daemon):
    dice = random.Random(1)
    (tmp_path / "jfr").mkdir()
    targets = [
        heap_target(start_go(), profiles=["heap", "goroutine"]),
        {"service": "jvm", "jfr": tmp_path / "jfr", "interval": "100ms"},
    ]
    host = start_daemon(*targets, forward=[{"url": link.url}])
    for number, fault in enumerate(["reply", "request", "host", "hub", "reply", "host", "hub"]):
        (tmp_path / f"jfr/{number}.jfr").write_bytes(Chunk(10 * number).cpu(10 * number + 1).build())
        goal = len(link.requests) + 2
        link.fault = lambda fault=fault: fault if fault in ("request", "reply") else dice.choice([None, "reply"])
        if fault == "hub":
            hub.kill()
        wait_for(lambda goal=goal: len(link.requests) >= goal)
        if fault == "host":
            host.kill()
        if fault in ("host", "hub"):
            (host if fault == "host" else hub).start()
        link.fault = lambda: None
        before = hub.db.one("SELECT count(*) FROM profiles")
        wait_for(lambda before=before: hub.db.one("SELECT count(*) FROM profiles") > before)
    wait_for(lambda: db.total("cpu") == 7)
    host.configure(forward=[{"url": link.url}])
    host.reload()
    wait_for(lambda: not db.one("SELECT count(*) FROM targets"))
    wait_until_sent(db)
    assert hub.db.rows(EVERYTHING) == db.rows(EVERYTHING)
    assert hub.db.total("alloc") > 0
    assert "not_forwarded" not in db.reasons()


@pytest.mark.slow
def test_a_half_sent_window_resumes_after_it_is_sealed(db, file, hub, link, start_daemon):
    stacks, numbers = many_stacks(120000), itertools.count()
    db.load(file(cpu_profile(stacks)))
    link.fault = lambda: "reply" if next(numbers) else None
    host = start_daemon(forward=[{"url": link.url}])
    wait_for(lambda: len(profiles_sent_to(link)) > 1)
    host.stop()
    assert db.one("SELECT first_sample FROM _unsent") > 0
    db.compact("--seal-after", "0s")
    link.fault = lambda: None
    host.start()
    wait_until_sent(db)
    assert folded("--db", hub.db, "--sample-index", "samples") == stacks


def test_pyroscopes_connect_server_gets_standard_types_within_its_limits(db, file, spawn, pyroscope_tool, start_daemon):
    server = spawn(pyroscope_tool, "serve")
    address, taken = server.stdout.readline().strip(), []
    threading.Thread(target=lambda: taken.extend(map(json.loads, server.stdout)), daemon=True).start()
    db.load("--service", "big", "--time", "now", file(cpu_profile(many_stacks(60000))))
    db.load("--service", "jvm", "--time", "now", "--label", "env=prod", DATA / "jdk17.jfr.gz")
    db.load("--service", "private", "--time", "now", DATA / "go126-cpu.pb.gz")
    db.load(
        "--service", "old", *(file(cpu_profile({"main": 1}, time=time.time_ns() // 10**9 - 9000 - n)) for n in range(3))
    )
    start_daemon(forward=[{"url": address, "tenant": "shop", "select": '{service!="private"}'}])
    wait_until_sent(db)

    def totals():
        sums = collections.Counter()
        for profile in list(taken):
            sums.update({(profile["Labels"]["service_name"], kind): n for kind, n in profile["Totals"].items()})
        return sums

    kinds = {
        "cpu": (CPU, "value_ns"),
        "alloc": ("memory:alloc_space:bytes:space:bytes", "value"),
        "lock": ("mutex:delay:nanoseconds:contentions:count", "value"),
        "park": ("block:delay:nanoseconds:block:count", "value"),
    }
    query = "SELECT sum({}) FROM profiles WHERE service = '{}' AND event = '{}'"
    wanted = {
        (service, kinds[event][0]): db.one(query.format(kinds[event][1], service, event))
        for service, event in [("big", "cpu"), *(("jvm", event) for event in kinds)]
    }
    wait_for(lambda: {key: totals()[key] for key in wanted} == wanted)
    assert {service for service, _ in totals()} == {"big", "jvm"}
    assert {(profile["Tenant"], profile["Labels"]["__delta__"]) for profile in taken} == {("shop", "false")}
    ((service, count, detail),) = db.rows("SELECT service, count, detail FROM gaps WHERE reason = 'not_forwarded'")
    assert (service, count, "outside of ingestion window" in detail) == ("old", 3, True)


@pytest.mark.parametrize(("status", "body"), [(401, b""), (404, b""), (429, b""), (503, b""), (200, b"<html>Sign in")])
@pytest.mark.slow
def test_a_failure_that_may_be_temporary_is_retried(db, file, serve, start_daemon, status, body):
    db.load(file(cpu_profile({"main": 1})))
    server = serve(lambda request: request.reply(body, status) if len(server.requests) < 4 else request.reply(b""))
    daemon = start_daemon(forward=[{"url": server.url + "/prefix/", "authorization": {"credentials": TOKEN}}])
    wait_until_sent(db)
    assert [(request.path, request.headers["Authorization"], request.body) for request in profiles_sent_to(server)] == [
        ("/prefix/push.v1.PusherService/Push", f"Bearer {TOKEN}", server.requests[1].body)
    ] * 3
    assert db.reasons() == []
    assert re.findall(r"forwarding to \S+ (fails|works again)", daemon.log.read_text()) == ["fails", "works again"]


def test_a_hung_destination_holds_up_neither_collection_nor_another_nor_a_stop(db, hub, serve, start_go, start_daemon):
    hung = serve(lambda request: request.server.closing.wait())
    destinations = [{"url": hung.url, "name": "hung", "timeout": "1h"}, {"url": hub.url}]
    host = start_daemon(heap_target(start_go()), forward=destinations, listen=ANY_PORT)
    wait_for(lambda: hung.requests and hub.db.one("SELECT count(*) FROM profiles") >= 30)
    assert re.search(rb'backlog_windows\{destination="hung"\} [1-9]', get(host, "/metrics").body)
    host.stop()


def test_a_timeout_is_a_gap_and_is_not_sent_again(db, file, serve, start_daemon):
    db.load(file(cpu_profile({"main": 1})))
    server = serve(lambda request: request.server.closing.wait() if request.body else request.reply(b""))
    start_daemon(forward=[{"url": server.url, "timeout": "1s"}])
    wait_until_sent(db)
    assert len(profiles_sent_to(server)) == 1
    assert "may or may not have been kept" in db.one("SELECT detail FROM gaps WHERE reason = 'not_forwarded'")


def test_a_refusal_for_age_is_read_behind_long_labels_and_older_windows_are_not_sent(db, file, serve, start_daemon):
    message = (
        f"""profile with labels '{{note="{"x" * 9000}"}}' is outside of ingestion window (profile timestamp: then, """
        f"the ingestion window starts at {time.strftime('%F %T', time.gmtime())}.5 +0000 UTC and ends at a later time)"
    )
    db.load(*(file(cpu_profile({"main": 1}, time=int(time.time()) - 9000 - 900 * n)) for n in range(10)))
    server = serve(lambda request: request.reply(json.dumps({"message": message}).encode(), 400))
    start_daemon(forward=[{"url": server.url}])
    wait_until_sent(db)
    assert len(profiles_sent_to(server)) == 1
    assert db.one("SELECT sum(count) FROM gaps WHERE detail LIKE '%outside of ingestion window%'") == 10


def test_labels_beyond_pyroscopes_limit_travel_in_one(db, file, hub, spawn, pyroscope_tool, start_daemon):
    labels = {f"key{n:02}": f"value {n}" for n in range(31)} | {"big": "x" * 2048}
    db.load("--time", "now", *(f"--label={key}={value}" for key, value in labels.items()), file(cpu_profile({"f": 1})))
    server = spawn(pyroscope_tool, "serve")
    start_daemon(forward=[{"url": server.stdout.readline().strip()}, {"url": hub.url}])
    sent = json.loads(server.stdout.readline())["Labels"]
    assert len(sent) == 29
    assert labels.items() <= (sent | json.loads(sent["more_labels"])).items()
    wait_until_sent(db)
    assert hub.db.rows(EVERYTHING) == db.rows(EVERYTHING)


def test_what_is_deleted_unsent_is_a_gap(db, file, start_daemon):
    db.load(file(cpu_profile({"main": 1})), file(cpu_profile({"main": 2})))
    start_daemon(forward=[{"url": f"127.0.0.1:{free_port()}"}], storage={"retention": "1d"})
    assert wait_for(lambda: db.rows("SELECT reason, count FROM gaps")) == [("not_forwarded", 2)]
    assert db.one("SELECT count(*) FROM _unsent") == 0


def test_a_damaged_segment_is_a_gap_and_holds_up_no_other(db, file, hub, start_daemon):
    db.load("--time", "now", "--service", "damaged", file(cpu_profile({"main": 1})))
    db.compact("--seal-after", "0s")
    db.load(file(cpu_profile({"main": 2})))
    db.change("UPDATE _block SET body = x'00'")
    start_daemon(forward=[{"url": hub.url}])
    wait_until_sent(db)
    assert ("not_forwarded" in db.reasons(), hub.db.total("cpu", "samples")) == (True, 2)
