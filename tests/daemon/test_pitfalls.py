"""Traps that other collectors have fallen into. docs/reliability.md lists them all, with the tests in other files."""

import collections
import re
import struct

import builders
from builders import NOON, TYPE_IDS, TYPES, Chunk, cpu_profile, event, number, pprof, string
from harness import ROOT, expected, folded, heap_target, report, unpacked, wait_for


def test_chunks_of_the_jdk_and_of_async_profiler_share_a_file(db, file):
    names = ["jdk11.jfr.gz", "ap-cpu-alloc-lock.jfr.gz", "jdk8.jfr.gz"]
    mixed = file(b"".join(map(unpacked, names)))
    db.load("--raw", mixed)
    assert db.stacks("cpu") == sum(
        (collections.Counter(expected(name, "cpu")) for name in names), collections.Counter()
    )
    for name in names:  # Each chunk has a clock of its own, so a range finds it.
        db.load("--raw", "--service", name, file(unpacked(name)))
        [(start, end)] = db.rows(f"SELECT min(start_time), max(end_time) FROM profiles WHERE service = '{name}'")
        in_range = folded("--raw", "--event", "cpu", "--from", f"{start - 1:.3f}", "--to", f"{end:.3f}", mixed)
        assert expected(name, "cpu").keys() <= in_range.keys()


def test_a_pool_that_comes_twice_is_merged(db, file):
    chunk = Chunk().cpu(1, "App.first").cpu(2, "App.second")
    value, key = chunk.pools["StackTrace"].popitem()
    chunk.body += event(1, b"\0\0\0\0\1" + number(TYPE_IDS["StackTrace"]) + b"\1" + number(key) + value)
    db.load("--strict", file(chunk.build()))
    assert db.stacks("cpu") == {"App.first": 1, "App.second": 1}


def test_fields_of_every_primitive_type_are_stepped_over(db, file, monkeypatch):
    values = {"byte": b"\xff", "short": number(300), "char": number(0x20AC), "float": struct.pack(">f", -1.5)}
    for i, name in enumerate(values):
        monkeypatch.setitem(builders.TYPE_IDS, name, 10 + i)
    fields = " ".join(f"{name}Field:{name}" for name in values) + " text:java.lang.String " + builders.COMMON_FIELDS
    chunk = Chunk()
    for text in (b"\0", b"\1", b"\2" + chunk.constant("java.lang.String", string("pooled"))):
        chunk.raw(
            "jdk.ExecutionSample", 1, chunk.thread("main") + chunk.stack("App.main"), b"".join(values.values()) + text
        )
    db.load("--strict", file(chunk.build({**TYPES, **dict.fromkeys(values, ""), "jdk.ExecutionSample": fields})))
    assert db.stacks("cpu") == {"App.main": 3}


def test_a_sample_label_may_have_any_name(db, serve, start_daemon):
    labels = {"span id": "7", "process-description": "a b", "größe": "x"}
    server = serve(lambda request: request.reply(pprof(["cpu/ns"], [("main", [5], labels), ("main", [1])])))
    start_daemon(heap_target(server.url, profiles=["cpu"], interval="1h", sample_labels=["span id", "größe"]))
    assert wait_for(lambda: db.rows("SELECT labels, value FROM samples ORDER BY 2")) == [
        ("{}", 1),
        ('{"größe":"x","span id":"7"}', 5),
    ]
    assert folded("--db", db, "--select", '{"span id"="7"}') == {"main": 5}


def test_a_query_in_a_configured_path_is_sent_as_it_is(db, serve, start_daemon):
    server = serve(lambda request: request.reply(cpu_profile({"main": 1})))
    paths = {"cpu": "/prof/cpu?seconds=3&hz=50"}
    start_daemon(heap_target(server.url, profiles=["cpu"], interval="1h", paths=paths))
    wait_for(lambda: db.total("cpu"))
    assert [request.path for request in server.requests] == [paths["cpu"]]


def test_instances_that_are_scraped_at_different_intervals_chart_as_one_steady_rate(db, file):
    for instance, interval in (("a", 15), ("b", 30)):  # Each uses one core, and is profiled for 10 s at a time.
        times = range(NOON, NOON + 240, interval)
        db.load("--instance", instance, *(file(cpu_profile({instance: 1000}, time=time)) for time in times))
    for step in ([], ["--step", "1m"]):
        points = report("timeline", "--db", db, "--from", NOON + 20, "--to", NOON + 200, *step)["points"]
        assert {point["rate"] for point in points} == {2}


def test_every_test_that_the_manual_names_is_there():
    tests = "".join(path.read_text() for path in (ROOT / "tests").glob("*/test_*.*"))
    names = re.findall(r"`(\w+_\w+_\w+)`", (ROOT / "docs/reliability.md").read_text().partition("## Known traps")[2])
    assert len(names) >= 18
    assert [name for name in names if f"{name}(" not in tests] == []
