"""Which pushes are repeats of each other, and how long their labels may be."""

import json

import pytest

from builders import NOON, cpu_profile
from harness import ANY_PORT, get
from pushing import ingest, push, series

UNTIMED = {"from": "", "until": ""}


@pytest.fixture
def receiver(start_daemon):
    return start_daemon(listen=ANY_PORT, push={"enabled": True})


def totals(db):
    return dict(db.rows("SELECT service, sum(samples) FROM samples GROUP BY 1"))


def test_equal_pushes_are_repeats_only_if_a_time_or_an_id_proves_it(db, receiver):
    untimed, timed = cpu_profile({"main": 1}, time=0), cpu_profile({"main": 1})
    for number in range(3):
        replies = [
            get(receiver, "/ingest?name=folded", "POST", b"main 1\n"),
            ingest(receiver, b"main\n", name="lines", format="lines", **UNTIMED),
            ingest(receiver, b"main 1\n", name="now", **{"from": "now-10s", "until": "now"}),
            ingest(receiver, untimed, name="pprof", format="pprof", **UNTIMED),
            push(receiver, series(untimed, service_name="push")),
            push(receiver, series(untimed, f"id-{number}", service_name="new id")),
            ingest(receiver, b"main 1\n", name="stated time"),
            ingest(receiver, timed, name="own time", format="pprof", **UNTIMED),
            push(receiver, series(untimed, "id", service_name="same id")),
            push(receiver, series(timed, f"id-{number}", service_name="own time, new id")),
        ]
        assert {reply.status for reply in replies} == {200}
    assert totals(db) == {
        **dict.fromkeys(["folded", "lines", "now", "pprof", "push", "new id"], 3),
        **dict.fromkeys(["stated time", "own time", "same id", "own time, new id"], 1),
    }


def test_equal_bytes_of_one_time_differ_by_what_the_sender_says_of_them(db, receiver):
    for _ in range(2):
        for rate in (100, 50):
            assert ingest(receiver, b"main 1\n", name="rate", sampleRate=rate).status == 200
        for name in ("suffix.cpu", "suffix.itimer"):
            assert ingest(receiver, b"main 1\n", name=name).status == 200
        for pid in ("1", "2"):
            assert (
                push(receiver, series(cpu_profile({"main": 1}, time=NOON), service_name="pid", __pid__=pid)).status
                == 200
            )
    assert totals(db) == {"rate": 2, "suffix": 2, "pid": 2}


def test_a_label_value_may_have_2048_bytes(db, receiver, file):
    long, profile = "é" * 1024, cpu_profile({"main": 1})
    assert push(receiver, series(profile, service_name=long, instance=long, note=long)).status == 200
    assert ingest(receiver, b"main 1\n", name=f"app{{note={long}}}").status == 200
    db.load("--label", f"note={long}", file(profile))
    assert [json.loads(row[0]) for row in db.rows("SELECT labels FROM profiles")] == [{"note": long}] * 3
    assert totals(db)[long] == 1

    reply = push(receiver, series(profile, note=long + "x"))
    assert (reply.status, b"longer than 2048 bytes" in reply.body) == (400, True)
    reply = push(receiver, series(profile, **{f"note{n}": long for n in range(8)}))
    assert (reply.status, b"together are longer than 16 KiB" in reply.body) == (400, True)
