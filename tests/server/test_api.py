"""The HTTP server: its routes, access control and limits."""

import base64
import contextlib
import gzip
import json
import random
import re
import socket

import pytest

from builders import NOON, cpu_profile, heap_profile, pprof, random_stacks
from harness import (
    ANY_PORT,
    DATA,
    ROOT,
    TOKEN,
    Daemon,
    ask,
    get,
    own_top,
    port_of,
    pprof_top,
    report,
    stackwell,
    wait_for,
)


@pytest.fixture
def browsing(db, start_daemon):
    """A daemon with no targets, whose database has two CPU profiles of one service."""
    db.load("--service", "api", "--label", "env=prod", DATA / "go126-cpu.pb.gz", DATA / "go119-cpu.pb.gz")
    return start_daemon(listen=ANY_PORT)


def test_routes_give_what_the_commands_give(db, browsing):
    for route in ("top", "flame", "timeline"):
        ours = get(browsing, f"/api/v1/{route}?service=api&short_names&select=%7Benv%3D%22prod%22%7D&focus=main")
        assert ours.headers["Content-Type"] == "application/json"
        assert json.loads(ours.body) == report(
            route, "--db", db, "--service", "api", "--short-names", "--focus", "main"
        )
    assert get(browsing, "/api/v1/folded").body.decode() == stackwell("folded", "--db", db).stdout
    (series,) = json.loads(get(browsing, "/api/v1/series").body)["series"]
    assert (series["service"], series["event"], series["labels"]) == ("api", "cpu", {"env": "prod"})


def test_every_route_of_the_manual_answers(browsing):
    routes = re.findall(r"^\| `(/api/v1/\w+)` \|", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert len(routes) == 13
    for route in routes:
        assert get(browsing, route + "?base_service=api" * route.endswith("diff")).status == 200


def test_go_tool_pprof_reads_a_range_from_a_url(db, file, start_daemon):
    db.load(*(file(pprof(["cpu/ns"], [([f"f{n}", 0x1010], [n])], time=NOON + 60 * n)) for n in (1, 2, 3)))
    url = start_daemon(listen=ANY_PORT, http={"token": "0123456789"}).url.replace("//", "//me:0123456789@")
    fetched = pprof_top(f"{url}api/v1/export?event=cpu&from={NOON + 60}&to={NOON + 180}", "-unit=ns")
    assert fetched == own_top("--db", db, "--from", NOON + 60) == {"app+0x210": (5, 5), "f2": (0, 2), "f3": (0, 3)}


def test_a_copied_database_is_served_and_left_as_it_is(db, tmp_path, start_daemon):
    db.load(DATA / "go126-cpu.pb.gz")
    before = db.path.read_bytes()
    daemon = start_daemon(flags=["--db", db.path, "--listen", ANY_PORT])
    assert json.loads(get(daemon, "/api/v1/top").body)["samples"] == 119
    daemon.stop()
    assert db.path.read_bytes() == before
    assert "No such file" in stackwell("run", "--db", tmp_path / "none.db", "--listen", ANY_PORT, status=1).stderr


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/api/v1/top?from=noon", 400, "is not a time"),
        ("/api/v1/top?evnt=cpu", 400, 'unknown parameter "evnt"'),
        ("/api/v1/top?db=/etc/passwd", 400, "unknown parameter"),
        ("/api/v1/top?focus=(", 400, "missing closing parenthesis"),
        ("/api/v1/timeline?from=0&step=1s", 400, "more than 20000 points"),
        ("/api/v1/graph?format=svg", 400, "ask for dot"),
        ("/api/v1/top?unit=MB", 422, "cannot be shown in MB"),
        ("/api/v1/nothing", 404, "no such route"),
        ("/../dev", 404, "no such page"),
    ],
)
def test_a_bad_request_gets_its_cause(browsing, path, status, message):
    response = get(browsing, path)
    assert response.status == status
    assert message in json.loads(response.body)["error"]


def test_requests_have_limits(browsing):
    assert get(browsing, "/api/v1/top", "POST").status == 405
    with contextlib.suppress(ConnectionError):
        assert get(browsing, "/api/v1/top?focus=" + "a" * 100_000).status in (413, 414, 431)
    assert get(browsing, "/").status == 200


def test_the_host_header_is_checked(db, start_daemon):
    db.load(DATA / "go126-cpu.pb.gz")
    daemon = start_daemon(listen=ANY_PORT, http={"allowed_hosts": ["profiles.example"]})
    for host in ("localhost:9", "[::1]:4044", "127.0.0.1", "Profiles.Example:443"):
        assert get(daemon, "/", Host=host).status == 200
    for host in ("rebound.example", "localhost.rebound.example", "127.0.0.1.rebound.example:4044", "[::1"):
        assert get(daemon, "/api/v1/top", Host=host).status == 403
    assert get(daemon, "/api/v1/top", Sec_Fetch_Site="cross-site", Sec_Fetch_Mode="no-cors").status == 403


def test_an_address_beyond_loopback_needs_a_token_or_an_opt_out(db):
    db.load(DATA / "go126-cpu.pb.gz")
    # Reserved for documentation, so no machine has it, and a daemon that gets past the check cannot bind it.
    beyond = ["run", "--db", db, "--listen", "192.0.2.1:4044"]
    assert "give a token" in stackwell(*beyond, status=2).stderr
    assert "Cannot assign requested address" in stackwell(*beyond, "--allow-anonymous", status=1).stderr
    assert "Cannot assign requested address" in stackwell(*beyond, "--token-file", "-", status=1, input=TOKEN).stderr
    assert "8 to 512 bytes" in stackwell(*beyond, "--token-file", "-", status=1, input="\n").stderr


def test_a_zone_applies_to_the_times_of_its_own_request_only(db, file, start_daemon):
    db.load(file(cpu_profile({"main": 1})))  # It ends at 2025-06-15 15:06:50 UTC.
    daemon = start_daemon(listen=ANY_PORT)
    for zone, hour, label in [
        ("+05:30", "20:3", "UTC+05:30"),
        ("-0800", "07:0", "UTC-08:00"),
        ("", "15:0", "UTC"),
    ] * 3:
        tree = ask(daemon, "tree", zone=zone, **{"from": f"2025-06-15T{hour}6", "to": f"2025-06-15T{hour}7"})
        assert (tree["total"], tree["title"].split(", ")[1]) == (10**7, f"2025-06-15 {hour}6:00 to {hour}7:00 {label}")
    assert "is not an offset from UTC" in ask(daemon, "top", status=400, zone="Tokyo")["error"]


def test_a_jvms_keys_are_listed_and_its_samples_become_time_on_request(db, start_daemon):
    db.load("--threads", "--label", "env=prod", DATA / "tomcat-incidents.jfr.gz")
    daemon = start_daemon(listen=ANY_PORT)
    usual = {"service", "instance", "env", "thread", "thread_pool"}
    assert set(ask(daemon, "keys", event="cpu")["keys"]) == usual
    assert set(ask(daemon, "keys", event="lock")["keys"]) == usual | {"class", "owner"}
    assert ask(daemon, "keys", last="1m")["keys"] == []
    assert [ask(daemon, "top", **more)["total"] for more in ({}, {"prefer_time": "true"})] == [1614, 1614 * 10**7]
    assert ask(daemon, "top", event="alloc", prefer_time="true")["unit"] == "bytes"


def test_a_daemon_that_only_serves_knows_whether_another_collects(db, tmp_path, browsing):
    (tmp_path / "other").mkdir()
    serving = Daemon(db, [], {"flags": ["--db", db.path, "--listen", ANY_PORT]}, tmp_path / "other")
    try:
        assert [ask(each, "daemon")["read_only"] for each in (browsing, serving)] == [False, True]
        assert ask(serving, "targets")["collecting"]
        browsing.stop()
        assert not ask(serving, "targets")["collecting"]
    finally:
        serving.stop()


def test_a_token_guards_every_route(db, tmp_path, start_daemon):
    db.load(DATA / "go126-cpu.pb.gz")
    (tmp_path / "token").write_text(TOKEN + "\n")
    daemon = start_daemon(listen=ANY_PORT, http={"token_file": str(tmp_path / "token")})
    basic = "Basic " + base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    for path in ("/", "/app.js", "/api/v1/top", "/api/v1/daemon"):
        assert get(daemon, path).status == 401
        for wrong in (TOKEN[:-1], TOKEN + "x", ""):
            assert get(daemon, path, Authorization=f"Bearer {wrong}").status == 401
        assert (
            get(daemon, path, Authorization=f"Bearer {TOKEN}").status
            == get(daemon, path, Authorization=basic).status
            == 200
        )
    assert TOKEN not in daemon.log.read_text()


def test_the_host_and_the_token_are_checked_before_the_method_and_the_path(db, start_daemon):
    daemon = start_daemon(listen=ANY_PORT, http={"token": TOKEN}, push={"enabled": True})
    for method, path, status in [
        ("GET", "/nothing", 404),
        ("GET", "/ingest", 405),
        ("POST", "/nothing", 405),
        ("POST", "/metrics", 405),
        ("PUT", "/ingest", 405),
        ("HEAD", "/metrics", 200),
        ("POST", "/querier.v1.QuerierService/Nothing", 404),
        ("POST", "/querier.v1.QuerierService/LabelNames", 415),
        ("POST", "/push.v1.PusherService/Push", 415),
    ]:
        assert get(daemon, path, method, Host="rebound.example").status == 403
        assert get(daemon, path, method).status == 401
        assert get(daemon, path, method, Authorization=f"Bearer {TOKEN}").status == status
    for path in ("/healthz", "/readyz"):
        assert get(daemon, path, "DELETE", Host="rebound.example").status == 200


@pytest.mark.slow
def test_slow_clients_and_heavy_queries_hold_up_neither_collection_nor_a_stop(db, file, serve, start_daemon):
    db.load(file(cpu_profile({";".join(f"f{(n >> shift) % 8}" for shift in range(15)): 1 for n in range(20000)})))
    scraped = serve(lambda request: request.reply(heap_profile({"main": (10, 10)})))
    daemon = start_daemon(
        {"service": "api", "pprof": scraped.url, "interval": "100ms", "profiles": ["heap"]}, listen=ANY_PORT
    )
    with contextlib.ExitStack() as stack:
        silent, *greedy = (
            stack.enter_context(socket.create_connection(("127.0.0.1", port_of(daemon)), 90)) for _ in range(50)
        )
        silent.sendall(b"GET / HTTP/1.1\r\n")
        for client in greedy:
            client.sendall(b"GET /api/v1/flame HTTP/1.1\r\nHost: localhost\r\n\r\n")
        wait_for(lambda: db.one("SELECT count(*) FROM profiles WHERE event = 'heap'") >= 10)
        # On a slow machine the last in the queue also run out of time.
        assert {client.recv(12) for client in greedy} - {b"HTTP/1.1 504"} == {b"HTTP/1.1 200", b"HTTP/1.1 503"}
        assert silent.recv(1) == b""  # The server hangs up on it.
        assert get(daemon, "/api/v1/top?limit=1").status == 200
        with socket.create_connection(("127.0.0.1", port_of(daemon))) as last:
            last.sendall(b"GET /api/v1/flame HTTP/1.1\r\nHost: localhost\r\n\r\n")
            daemon.stop()


def test_a_query_past_the_memory_limit_is_refused(db, file, start_daemon):
    db.load(file(cpu_profile({f"f{n};a;b;c;d;e;f;g;h;i": 1 for n in range(30000)})))
    response = get(start_daemon(listen=ANY_PORT, memory_limit="16MiB"), "/api/v1/top")
    assert (response.status, "needs more memory than memory_limit" in response.body.decode()) == (503, True)


@pytest.mark.parametrize(
    ("accepted", "is_compressed"),
    [("gzip", True), ("br, GZIP;q=0.5", True), ("gzip;q=0, br", False), ("identity;q=1, gzipped", False)],
)
def test_a_reply_is_compressed_if_the_client_accepts_that(db, file, start_daemon, accepted, is_compressed):
    db.load(file(cpu_profile(dict.fromkeys(random_stacks(random.Random(1), 6000), 1))))
    daemon = start_daemon(listen=ANY_PORT)
    for route in ("folded", "top?limit=1", "folded?service=none"):  # These are large, small and empty.
        plain, reply = (get(daemon, f"/api/v1/{route}", Accept_Encoding=each) for each in ("identity", accepted))
        assert reply.headers["Content-Encoding"] == ("gzip" if is_compressed else None)
        assert (gzip.decompress(reply.body) if is_compressed else reply.body) == plain.body
    assert get(daemon, "/api/v1/folded").body.decode() == stackwell("folded", "--db", db).stdout
    assert get(daemon, "/api/v1/export", Accept_Encoding=accepted).headers["Content-Encoding"] is None


def test_a_query_whose_client_has_closed_its_connection_is_not_made(browsing):
    with socket.create_connection(("127.0.0.1", port_of(browsing))) as client:
        browsing.pause()  # The daemon must not answer before the client has gone.
        client.sendall(b"GET /api/v1/top HTTP/1.1\r\nHost: localhost\r\n\r\n")
        client.shutdown(socket.SHUT_WR)
        browsing.resume()
        assert b'"rows"' not in client.makefile("rb").read()
    assert get(browsing, "/api/v1/top").status == 200
