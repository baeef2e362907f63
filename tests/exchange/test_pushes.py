"""What is pushed to /ingest and to the Push call."""

import base64
import concurrent.futures
import contextlib
import gzip
import json
import sqlite3

import pytest

from builders import NOON, cpu_profile, pprof
from harness import ANY_PORT, DATA, ROOT, TOKEN, expected, get, unpacked, wait_for
from pushing import BEARER, form, ingest, push, series


@pytest.fixture
def receive(start_daemon):
    return lambda **push: start_daemon(listen=ANY_PORT, http={"token": TOKEN}, push={"enabled": True, **push})


def refusal(response):
    return response.status, json.loads(response.body)["message"]


def test_every_event_of_the_go_sdk_is_stored_with_its_kind(db, spawn, receive, pyroscope_tool):
    spawn(pyroscope_tool, "push", receive().url, TOKEN)
    query = "SELECT DISTINCT event, kind, unit FROM samples WHERE stack LIKE '%main.signOrders%' ORDER BY 1"
    wanted = [
        ("alloc", "delta", "bytes"),
        ("block", "delta", "ns"),
        ("cpu", "delta", "ns"),
        ("goroutine", "gauge", "samples"),
        ("heap", "gauge", "bytes"),
        ("lock", "delta", "ns"),
    ]
    wait_for(lambda: db.rows(query) == wanted)
    assert db.rows("SELECT DISTINCT service, instance, labels ->> 'env' FROM profiles") == [
        ("checkout", "127.0.0.1", "prod")
    ]
    assert db.one("SELECT max(samples) FROM profiles WHERE event = 'goroutine'") >= 2
    assert db.reasons() == []


@pytest.mark.slow
def test_every_event_of_the_node_sdk_is_stored_with_its_kind(db, spawn, receive):
    spawn("node", ROOT / "tests/workloads/node_service.cjs", receive().url.rstrip("/"), TOKEN)
    query = "SELECT DISTINCT service, event, kind, unit FROM samples WHERE stack LIKE '%fillCarts%' ORDER BY 2"
    wanted = [("cart", "cpu", "delta", "ns"), ("cart", "heap", "gauge", "bytes"), ("cart", "wall", "delta", "ns")]
    wait_for(lambda: db.rows(query) == wanted)
    # This SDK gives a profile's end as its start time, which must not put the profile in the future.
    assert db.one("SELECT max(end_time) <= unixepoch() + 1 FROM profiles")
    assert db.reasons() == []


@pytest.mark.parametrize("name", ["jdk17-dump3.jfr.gz", "ap-cpu-alloc-lock.jfr.gz"])
def test_a_recording_counts_once_in_any_wrapping(db, receive, name):
    daemon = receive()
    assert ingest(daemon, *form(jfr=(DATA / name).read_bytes(), labels=b"\x0a\x00"), format="jfr").status == 200
    assert db.stacks("cpu") != {}
    assert ingest(daemon, iter([unpacked(name)]), format="jfr").status == 200
    assert db.total("cpu") == sum(expected(name, "cpu").values())


def test_folded_text_is_stored_as_its_parameters_say(db, receive):
    daemon = receive()
    for _ in range(2):
        assert (
            ingest(daemon, b"a;b 2\n", name="app.cpu{env=prod, instance=blue,__x=1,service=s}", sampleRate=50).status
            == 200
        )
    assert db.rows("SELECT service, instance, labels, start_time, end_time, stack, value_ns FROM samples") == [
        ("app", "blue", '{"env":"prod","exported_service":"s"}', NOON, NOON + 10, "a;b", 4 * 10**7)
    ]
    later = {"from": (NOON + 10) * 10**9, "until": (NOON + 20) * 1000}
    assert ingest(daemon, gzip.compress(b"a;b 2\n"), {"Content-Encoding": "gzip"}, **later).status == 200
    assert ingest(daemon, b"a;c\na;c\n", format="lines").status == ingest(daemon, b"").status == 200
    assert ingest(daemon, b"a 9\n", name="app.inuse_space").status == 200
    assert (db.stacks("cpu"), db.stacks("heap")) == ({"a;b": 4, "a;c": 2}, {"a": 9})
    assert db.one("SELECT max(end_time) FROM profiles") == NOON + 20


def test_the_push_call_in_both_encodings_counts_once(db, receive):
    daemon, profile = receive(), gzip.compress(cpu_profile({"main": 3}))
    labels = {"__name__": "process_cpu", "service_name": "api"}
    assert push(daemon, gzip.compress(series(profile, **labels)), Content_Encoding="gzip").body == b""
    assert db.stacks("cpu", "samples") == {"main": 3}
    pairs = [{"name": name, "value": value} for name, value in labels.items()]
    samples = [{"rawProfile": base64.b64encode(raw).decode(), "ID": "x"} for raw in (profile, cpu_profile({"new": 1}))]
    text = json.dumps({"series": [{"labels": pairs, "samples": samples}]})
    assert push(daemon, text, **{"Content-Type": "application/json"}).body == b"{}"
    assert push(daemon, series(profile, **labels, instance="other")).status == 200
    assert db.stacks("cpu", "samples") == {"main": 6, "new": 1}


def test_the_name_of_a_push_tells_a_block_profile_from_a_mutex_profile(db, receive):
    waits = pprof(["contentions/count", "delay/ns"], [("main", [1, 5])])
    assert push(receive(), series(waits, __name__="godeltaprof_block") + series(waits, __name__="mutex")).status == 200
    assert db.rows("SELECT event, kind FROM samples ORDER BY 1") == [("block", "delta"), ("lock", "delta")]


def test_a_push_is_acknowledged_only_after_its_commit(db, receive):
    daemon = receive()
    with (
        concurrent.futures.ThreadPoolExecutor(3) as pool,
        contextlib.closing(sqlite3.connect(db.path, timeout=30)) as holder,
    ):
        holder.execute("BEGIN IMMEDIATE")
        replies = [pool.submit(ingest, daemon, f"f{n} 1".encode()) for n in range(3)]
        wait_for(lambda: b'depth{queue="push"} 1' in get(daemon, "/metrics", **BEARER).body)
        assert not any(reply.done() for reply in replies)
        holder.rollback()
        assert [reply.result().status for reply in replies] == [200] * 3
    daemon.kill()
    assert db.total("cpu") == 3


def test_limits_answer_with_their_cause_and_are_gaps(db, receive):
    daemon = receive(max_request_size="100KiB", max_series=2)
    too_large = b"main 1\n" * 20000
    for body in (too_large, iter([too_large])):
        assert refusal(ingest(daemon, body)) == (413, "the request is larger than push.max_request_size, 100kB")
    status, message = refusal(push(daemon, gzip.compress(bytes(10**7)), Content_Encoding="gzip"))
    assert (status, "decompresses to more than the limit" in message) == (413, True)
    statuses = [ingest(daemon, b"main 1", name=f"app{{n={n}}}", until=NOON + n + 1).status for n in (1, 2, 3, 1)]
    assert statuses == [200, 200, 429, 200]
    assert "push.max_series, 2" in refusal(ingest(daemon, b"main 1", name="app{n=4}"))[1]
    daemon.stop()
    assert db.rows("SELECT service, reason, count FROM gaps ORDER BY 1") == [
        ("", "push_refused", 1),
        ("app", "push_refused", 4),
    ]


def test_the_rate_has_a_limit(receive):
    daemon = receive(max_rate="1KiB")
    assert ingest(daemon, b"main 1\n" * 100000).status == 200
    response = ingest(daemon, b"main 2")
    assert refusal(response) == (429, "pushes come faster than push.max_rate, 1kB a second")
    assert response.headers["Retry-After"] == "1"


def test_bad_pushes_get_their_cause_and_spare_the_rest(db, receive):
    daemon, good = receive(), cpu_profile({"main": 1})
    cases = {
        "name: the name is empty": ingest(daemon, b"main 1", name=""),
        "line 2": ingest(daemon, b"main 1\noops"),
        "format: it must be": ingest(daemon, b"main 1", format="trie"),
        "more than a day ahead": ingest(daemon, b"main 1", until=4 * 10**9),
        "prev_profile": ingest(daemon, *form(profile=good, prev_profile=good)),
        "no part named": ingest(daemon, *form(other=good)),
        "malformed or cut short": ingest(daemon, form(profile=good)[0][:-20], form()[1]),
        "cut short": ingest(daemon, unpacked("jdk17.jfr.gz")[:5000], format="jfr"),
        "not the protocol buffer": push(daemon, b"\xff\xff"),
        "has the wrong type": push(daemon, '{"series": 1}', **{"Content-Type": "application/json"}),
        "not valid UTF-8": push(daemon, series(good, a="b").replace(b"\x01b", b"\x01\xff")),
        "offset": push(daemon, series(good[:-3]) + series(good, service_name="good")),
    }
    for message, response in cases.items():
        assert (response.status, message in refusal(response)[1]) == (400, True), response.body
    assert db.rows("SELECT service, samples FROM profiles") == [("good", 1)]


def test_the_status_does_not_depend_on_text_that_the_error_quotes(receive):
    daemon, words = receive(max_request_size="100KiB"), "than the limit of"
    too_long = words + "x" * 3000
    for malformed in (ingest(daemon, b"main 1", name=too_long), push(daemon, series(b"main 1", env=too_long))):
        status, message = refusal(malformed)
        assert (status, words in message) == (400, True)
    status, message = refusal(push(daemon, gzip.compress(bytes(10**6)), Content_Encoding="gzip"))
    assert (status, words in message) == (413, True)


def test_a_push_needs_the_token_no_foreign_origin_and_pushes_enabled(db, receive, start_daemon):
    daemon = receive()
    assert ingest(daemon, b"main 1", {"Authorization": "Bearer wrong"}).status == 401
    assert ingest(daemon, b"main 1", {"Origin": "http://site.example"}).status == 403
    daemon.stop()
    assert refusal(ingest(start_daemon(listen=ANY_PORT), b"main 1")) == (
        404,
        "pushes are not taken; set push.enabled in the configuration",
    )
    assert db.total("cpu") == 0
