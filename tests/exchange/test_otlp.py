"""OTLP over HTTP: receiving it, forwarding it, and both through a real OpenTelemetry Collector."""

import collections
import gzip
import json
import socket
import time

import pytest

import otlp
from builders import NOON, cpu_profile, field
from harness import ANY_PORT, DATA, TOKEN, fetch, folded, free_port, get, own_top, report, stackwell, wait_for
from pushing import wait_until_sent

TOTALS = """SELECT service, instance, labels, event, kind, unit, period_ns, thread, stack, attributes,
    (CAST(round(end_time * 1000) AS INTEGER) + 999) / 1000 AS second, sum(samples) AS n, sum(value) AS value
    FROM samples WHERE kind != 'cumulative' GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11"""


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(listen=ANY_PORT, push={"enabled": True})


def host_report(processes, start=NOON):
    """Builds what the eBPF profiler sends: a resource for each process. Those of one program share a name."""
    request = otlp.Request(start)
    for pid, name in processes.items():
        sample = request.sample(f"{name};work", times=[1, 2], attributes={"thread.name": name, "thread.id": pid})
        request.add({"process.executable.name": name, "process.pid": pid}, request.cpu([sample], duration=5))
    return request


def by_service(db):
    return dict(db.rows("SELECT service, sum(value) FROM samples GROUP BY 1"))


def test_each_encoding_is_answered_in_its_own_and_a_retry_adds_nothing(db, daemon):
    request = host_report({1: "nginx", 2: "nginx", 3: "redis"})
    replies = [
        otlp.post(daemon, request.binary()),
        otlp.post(daemon, gzip.compress(request.binary()), Content_Encoding="gzip"),
        otlp.post(daemon, request.json(), "application/json; charset=utf-8"),
        otlp.post(daemon, b""),
        otlp.post(daemon, b"{}", otlp.JSON),
    ]
    binary, text = (200, otlp.PROTOBUF, b""), (200, otlp.JSON, b"{}")
    assert [(r.status, r.headers["Content-Type"], r.body) for r in replies] == [binary, binary, text, binary, text]
    daemon.kill()
    daemon.start()
    # A collector may batch what it sends again with something new, under another dictionary.
    assert otlp.post(daemon, host_report({4: "sshd", 3: "redis"}).binary()).status == 200
    assert by_service(db) == {"nginx": 4, "redis": 2, "sshd": 2}
    assert (db.rows("SELECT DISTINCT instance FROM profiles"), db.reasons()) == ([("127.0.0.1",)], [])
    assert report("top", "--db", db, "--service", "nginx")["rate"] == pytest.approx(4 * 0.05 / 5)


def test_equal_profiles_with_different_ids_both_count(db, daemon):
    for profile_id in ("01" * 16, "02" * 16, "01" * 16):
        request = otlp.Request()
        request.add({}, request.cpu([request.sample("main", values=[1])], profileId=profile_id))
        otlp.post(daemon, *((request.json(), otlp.JSON) if by_service(db) else (request.binary(),)))
    assert by_service(db) == {"unknown_service": 2}


def test_short_lived_processes_do_not_use_up_the_series(db, start_daemon):
    daemon = start_daemon(listen=ANY_PORT, push={"enabled": True, "max_series": 2})
    reply = otlp.post(daemon, host_report(dict.fromkeys(range(1, 501), "cc1")).binary())
    assert (reply.status, reply.body, by_service(db)) == (200, b"", {"cc1": 1000})


def test_refused_profiles_beside_good_ones_are_a_partial_success_and_gaps(db, start_daemon):
    daemon = start_daemon(listen=ANY_PORT, push={"enabled": True, "max_series": 2})
    request = otlp.Request()
    good = request.cpu([request.sample("main", times=[1])])
    request.add({"service.name": "broken"}, request.cpu([{"stackIndex": 99, "values": [1]}]))
    request.add({"service.name": "a"}, good).add({"service.name": "early"}, request.cpu([], time=5 - NOON))
    request.add({"service.name": "b"}, good).add({"service.name": "third"}, good)
    reply = otlp.post(daemon, request.json(), otlp.JSON)
    partial = json.loads(reply.body)["partialSuccess"]
    assert (reply.status, partial["rejectedProfiles"], "stack 99" in partial["errorMessage"]) == (200, "3", True)
    assert otlp.post(daemon, request.binary()).body == field(1, field(1, 3) + field(2, partial["errorMessage"]))
    assert by_service(db) == {"a": 1, "b": 1}
    gaps = "SELECT service, count FROM gaps WHERE reason = 'push_refused' ORDER BY 1"
    wait_for(lambda: db.rows(gaps) == [("broken", 2), ("early", 2), ("third", 2)])

    only_new = otlp.post(daemon, host_report({1: "fourth"}).binary())
    assert (only_new.status, only_new.headers["Retry-After"]) == (429, "1")


def test_what_was_left_out_of_an_accepted_profile_is_a_warning(daemon):
    request, many = otlp.Request(), {f"key{i}": "x" for i in range(40)}
    request.add(many, request.cpu([request.sample("main", times=[1], attributes=many)]))
    partial = json.loads(otlp.post(daemon, request.json(), otlp.JSON).body)["partialSuccess"]
    assert (partial["rejectedProfiles"], "32 labels" in partial["errorMessage"]) == ("0", True)
    assert "attributes of samples were left out" in partial["errorMessage"]


def test_a_failure_has_the_status_and_the_message_of_the_protocol(db, file, start_daemon):
    settings = {"enabled": True, "max_request_size": "1MiB"}
    daemon = start_daemon(listen=ANY_PORT, push=settings, http={"token_file": file(TOKEN.encode())})
    request, crowd = host_report({1: "nginx"}), otlp.Request()
    crowd.add({}, *[{}] * 20_001)
    cases = [
        (400, "before 1.10", otlp.post(daemon, request.binary(Sample=otlp.SAMPLE_OF_1_9))),
        (400, "cut short", otlp.post(daemon, request.binary()[:-5])),
        (400, "no sample type", otlp.post(daemon, otlp.Request().add({}, {}).binary())),
        (401, "token", otlp.post(daemon, request.binary(), Authorization="Bearer wrong")),
        (413, "limit", otlp.post(daemon, gzip.compress(bytes(2 << 20)), Content_Encoding="gzip")),
        (413, "limit of 20000", otlp.post(daemon, crowd.binary())),
        (415, "gRPC", otlp.post(daemon, request.binary(), "application/grpc")),
    ]
    for status, cause, reply in cases:
        assert (reply.status, reply.headers["Content-Type"]) == (status, otlp.PROTOBUF), reply.body
        assert reply.body.startswith(b"\x12") and cause.encode() in reply.body
    assert "expected" in json.loads(otlp.post(daemon, b"[]", otlp.JSON).body)["message"]
    assert by_service(db) == {}


def test_a_sender_that_is_too_fast_is_asked_to_retry(db, start_daemon):
    daemon = start_daemon(listen=ANY_PORT, push={"enabled": True, "max_rate": "1KiB"})
    assert otlp.post(daemon, host_report(dict.fromkeys(range(2000), "nginx")).binary()).status == 200
    reply = otlp.post(daemon, host_report({1: "redis"}).binary())
    assert (reply.status, reply.headers["Retry-After"], b"push.max_rate" in reply.body) == (429, "1", True)


def test_the_route_is_closed_unless_pushes_are_enabled_and_the_api_serves_exports(db, start_daemon, file):
    db.load(DATA / "jfrconv-cpu.otlp")
    daemon = start_daemon(listen=ANY_PORT)
    reply = otlp.post(daemon, b"{}", otlp.JSON)
    assert (reply.status, "push.enabled" in json.loads(reply.body)["message"]) == (404, True)
    assert folded(file(get(daemon, "/api/v1/export?format=otlp&from=0").body)) == folded("--db", db)


def load_real_profiles(db):
    db.load("--service", "jvm", "--label", "env=prod", "--threads", DATA / "ap-cpu-alloc-lock.jfr.gz")
    db.compact("--seal-after", "0s")
    db.load("--service", "go", "--snapshots", *(DATA / f"go126-allocs-seq{n}.pb.gz" for n in (1, 2, 3)))
    db.load("--service", "go", DATA / "go126-cpu.pb.gz", DATA / "go126-goroutine.pb.gz")


def test_another_stackwell_gets_every_sample_in_its_second(db, hub, start_daemon, file):
    load_real_profiles(db)
    db.load("--service", "large", file(cpu_profile({f"main;pkg.function_number_{n}": 1 for n in range(25_000)})))
    start_daemon(forward=[{"url": hub.url, "protocol": "otlp"}])
    wait_until_sent(db)
    assert hub.db.rows(TOTALS) == db.rows(TOTALS, extended=True)
    assert hub.db.one("SELECT count(*) FROM profiles WHERE service = 'large'") > 1
    assert own_top("--db", hub.db, "--event", "heap") == own_top("--db", db, "--event", "heap")
    assert "not_forwarded" not in db.reasons() + hub.db.reasons()


def bodies(server):
    """Leaves out the empty requests, with which a forwarder finds out whether a destination answers."""
    return [request.body for request in server.requests if gzip.decompress(request.body)]


@pytest.mark.parametrize("status", [429, 502, 503, 504, None], ids=lambda status: status or "no reply")
def test_a_request_is_sent_again_unchanged_after_the_statuses_that_allow_it(db, file, serve, start_daemon, status):
    def answer(request):
        if len(bodies(server)) != 1 or not gzip.decompress(request.body):
            request.reply(b"")
        elif status:
            request.reply(b"", status)
        else:
            wait_for(lambda: len(bodies(server)) > 1)

    server = serve(answer)
    db.load(file(cpu_profile({"main": 1})))
    start_daemon(forward=[{"url": server.url, "protocol": "otlp", "timeout": "30s" if status else "2s"}])
    wait_until_sent(db)
    assert (len(bodies(server)) > 1, len(set(bodies(server))), db.reasons()) == (True, 1, [])
    assert {(r.path, r.headers["Content-Type"]) for r in server.requests} == {(otlp.PATH, otlp.PROTOBUF)}


@pytest.mark.parametrize(
    ("status", "body"),
    [(400, field(2, "no good")), (500, field(2, "no good")), (200, field(1, field(1, 1) + field(2, "no good")))],
    ids=["bad request", "server error", "partial success"],
)
def test_a_refused_request_is_a_gap_and_is_not_sent_again(db, file, serve, start_daemon, status, body):
    server = serve(lambda request: request.reply(body, status))
    db.load(file(cpu_profile({"main": 1})))
    start_daemon(forward=[{"url": server.url, "protocol": "otlp"}])
    wait_until_sent(db)
    assert (len(bodies(server)), db.reasons()) == (1, ["not_forwarded"])
    assert "no good" in db.one("SELECT detail FROM gaps")


def test_data_waits_unsent_while_the_credentials_are_wrong(db, file, serve, start_daemon):
    server = serve(lambda request: request.reply(b"", 401 if len(server.requests) <= 2 else 200))
    db.load(file(cpu_profile({"main": 1})))
    start_daemon(forward=[{"url": server.url, "protocol": "otlp"}])
    wait_until_sent(db)
    assert (len(server.requests), len(bodies(server)), db.reasons()) == (4, 1, [])


@pytest.mark.parametrize("protocol", ["otlp", "pyroscope"])
def test_a_wait_that_the_destination_asks_for_is_kept(db, file, serve, start_daemon, protocol):
    def answer(request):
        times.append(time.monotonic())
        request.reply(b"", *[503] * (len(times) == 2), **{"Retry-After": 2})

    times, server = [], serve(answer)
    db.load(file(cpu_profile({"main": 1})))
    start_daemon(forward=[{"url": server.url, "protocol": protocol}])
    wait_until_sent(db)
    assert times[2] - times[1] >= 1.99


def test_an_unknown_protocol_is_refused_with_the_known_ones(tmp_path):
    (tmp_path / "bad.yaml").write_text("forward:\n  - url: http://localhost:4317\n    protocol: grpc\n")
    message = stackwell("run", "--config", tmp_path / "bad.yaml", status=1).stderr
    assert "bad.yaml:3" in message and "pyroscope or otlp" in message


@pytest.fixture
def start_collector(otelcol, spawn, tmp_path):
    """Starts a collector with one pipeline of profiles, and returns the address of its receiver."""

    def start(receiver, exporters):
        address = f"127.0.0.1:{free_port()}"
        pipeline = {"receivers": ["otlp"], "exporters": list(exporters)}
        config = {
            "receivers": {"otlp": {"protocols": {receiver: {"endpoint": address}}}},
            "exporters": exporters,
            "service": {"pipelines": {"profiles": pipeline}, "telemetry": {"metrics": {"level": "none"}}},
        }
        path = tmp_path / f"collector-{address}.yaml".replace(":", "-")
        path.write_text(json.dumps(config))
        process = spawn(otelcol, "--config", path, "--feature-gates", "service.profilesSupport")
        wait_for(lambda: process.poll() is not None or is_listening(address))
        assert process.poll() is None
        return address

    return start


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(address.split(":")[1]))) == 0


def traced_request():
    request = otlp.Request()
    for number, service in enumerate(["cart", "search"]):
        samples = [
            request.sample(
                f"main;serve;{service}+step{n % 7}",
                times=[n % 9 + 0.5, 9.75],
                attributes={"thread.name": f"worker-{n % 3}", "http.route": f"/r/{n % 5}", "größe": n},
                link=(f"{n // 4 + 1:032x}", f"{1000 * number + n:016x}") if n else None,
            )
            for n in range(300)
        ]
        allocations = [
            request.sample("main;serve;new", values=[64, 4096], times=[1.5, 2.5], attributes={"class": "byte[]"})
        ]
        resource = {"service.name": service, "service.instance.id": f"{service}-1", "k8s.namespace.name": "shop"}
        request.add(resource, request.cpu(samples), request.profile("alloc_space/bytes", allocations))
    return request


def test_a_real_collector_sends_and_receives_equal_totals_attributes_and_links(
    db, file, serve, start_daemon, start_collector
):
    """A request goes over HTTP to a first collector, and from there over gRPC to a second.

    The second sends it to Stackwell twice, in binary and in JSON. Stackwell forwards it to a third collector, which
    sends it to `sink` in JSON.
    """
    sink = serve(lambda request: request.reply(b"{}", **{"Content-Type": otlp.JSON}))
    last = start_collector("http", {"otlp_http": {"endpoint": sink.url, "encoding": "json", "compression": "none"}})
    daemon = start_daemon(
        listen=ANY_PORT,
        push={"enabled": True},
        http={"token_file": file(TOKEN.encode())},
        forward=[{"url": f"http://{last}", "protocol": "otlp"}],
    )
    to_stackwell = {"endpoint": daemon.url.rstrip("/"), "headers": {"Authorization": f"Bearer {TOKEN}"}}
    second = start_collector(
        "grpc", {"otlp_http": to_stackwell, "otlp_http/json": {**to_stackwell, "encoding": "json"}}
    )
    first = start_collector("http", {"otlp_grpc": {"endpoint": second, "tls": {"insecure": True}}})

    request = traced_request()
    fetch(f"http://{first}{otlp.PATH}", request.binary(), {"Content-Type": otlp.PROTOBUF})
    accepted = "stackwell_pushes_total 2"
    wait_for(lambda: accepted in get(daemon, "/metrics", Authorization=f"Bearer {TOKEN}").body.decode())
    assert (db.total("cpu"), db.total("alloc"), db.total("alloc", "samples")) == (1200, 8320, 4)
    assert folded("--db", db, "--select", f'{{span_id="{1007:016x}"}}') == {"main;serve;search;step0": 2}

    def received():
        sums = otlp.totals(*(json.loads(message.body) for message in sink.requests))
        return collections.Counter({row: value for row, value in sums.items() if row.type != "alloc_objects/count"})

    wanted = otlp.totals(request.message())
    wait_for(lambda: received().total() >= wanted.total())
    wait_until_sent(db)
    assert (received(), db.reasons()) == (wanted, [])
    # Pyroscope refuses a profile that has no period, whatever its type.
    resources = [item for message in sink.requests for item in json.loads(message.body)["resourceProfiles"]]
    periods = {int(profile["period"]) for item in resources for profile in item["scopeProfiles"][0]["profiles"]}
    assert periods == {1, 50_000_000}


def test_real_profiles_pass_through_a_real_collector_unchanged(db, hub, start_daemon, start_collector):
    load_real_profiles(db)
    collector = start_collector("http", {"otlp_http": {"endpoint": hub.url.rstrip("/")}})
    start_daemon(forward=[{"url": f"http://{collector}", "protocol": "otlp"}])
    wait_until_sent(db)
    wanted = db.rows(TOTALS, extended=True)
    wait_for(lambda: len(hub.db.rows(TOTALS)) >= len(wanted))
    assert hub.db.rows(TOTALS) == wanted
