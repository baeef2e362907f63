"""Samples keep the labels and the span ids that Pyroscope's Java SDK and Datadog's profiler give them."""

import gzip
import subprocess

import pytest

from builders import PROFILER_TYPES, Chunk, field
from harness import ANY_PORT, ROOT, report, wait_for
from pushing import form, ingest

JAVA_SDK = ROOT / "build/tools/pyroscope-agent.jar"  # `./dev test` fetches it.


@pytest.mark.slow
def test_the_real_java_sdk_sends_its_labels_and_span_ids(db, start_daemon, spawn, tmp_path):
    daemon = start_daemon(listen=ANY_PORT, push={"enabled": True, "attributes": ["route", "span_name"]})
    subprocess.run(
        ["javac", "-cp", JAVA_SDK, "-d", tmp_path, ROOT / "tests/workloads/java_sdk/Checkout.java"], check=True
    )
    settings = {"application.name": "checkout", "format": "jfr", "upload.interval": "1s", "server.address": daemon.url}
    flags = [f"-Dpyroscope.{name}={value}" for name, value in settings.items()]
    spawn("java", f"-javaagent:{JAVA_SDK}", f"-Djava.io.tmpdir={tmp_path}", *flags, "-cp", tmp_path, "Checkout")
    query = "SELECT DISTINCT attributes FROM samples WHERE stack LIKE '%Checkout.{};Checkout.spin%'"
    wait_for(lambda: db.rows(query.format("pay")) and db.rows(query.format("search")))
    assert db.rows(query.format("pay")) == [('{"route":"/pay","span_id":"0000000000000abc","span_name":"POST /pay"}',)]
    assert db.rows(query.format("search")) == [('{"route":"/search"}',)]


def labels_snapshot(contexts):
    """Encodes the `labels` part of a push from the Java SDK. `contexts` maps each context id to its labels."""
    strings = {}

    def label(key, value):
        return field(
            1, b"".join(field(n, strings.setdefault(text, len(strings) + 1)) for n, text in ((1, key), (2, value)))
        )

    encoded = b"".join(
        field(1, field(1, number) + field(2, b"".join(label(*pair) for pair in labels.items())))
        for number, labels in contexts.items()
    )
    return encoded + b"".join(field(2, field(1, number) + field(2, text.encode())) for text, number in strings.items())


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_context_gives_the_labels_that_are_asked_for_and_its_ids(db, start_daemon, pack):
    daemon = start_daemon(listen=ANY_PORT, push={"enabled": True, "sample_labels": ["route"]})
    chunk = Chunk()
    for context, trace in ((1, (0, 0)), (2, (1, 2**63)), (99, (0, 0))):
        chunk.add("profiler.Malloc", 1, f"App.f{context}", 8, context, *trace)
    labels = labels_snapshot({1: {"route": "/a", "user": "u", "profile_id": f"{31:016x}"}, 2: {"route": "/b"}})
    assert ingest(daemon, *form(jfr=chunk.build(PROFILER_TYPES), labels=pack(labels)), format="jfr").status == 200
    assert db.rows("SELECT stack, attributes FROM samples ORDER BY 1") == [
        ("App.f1", '{"route":"/a","span_id":"000000000000001f"}'),
        ("App.f2", '{"route":"/b","trace_id":"00000000000000018000000000000000"}'),
        ("App.f99", "{}"),
    ]


def test_malformed_labels_refuse_the_push_and_say_so(db, start_daemon):
    daemon = start_daemon(listen=ANY_PORT, push={"enabled": True})
    reply = ingest(daemon, *form(jfr=Chunk().cpu(1).build(), labels=b"\x0a\x7f"), format="jfr")
    assert reply.status // 100 == 4 and b"labels" in reply.body and db.total("cpu") == 0


def datadog_chunk():
    chunk = Chunk(1).setting("datadog.ExecutionSample", "interval", "10000000")
    for span in (0, 255, 255):
        chunk.add("datadog.ExecutionSample", 2, "App.traced", span)
    return chunk.build(PROFILER_TYPES)


def test_datadog_samples_are_cpu_with_span_ids(file):
    found = report("top", file(Chunk().build() + datadog_chunk()), "--group-by", "span_id", "--unit", "ms")
    assert (found["event"], found["rate_unit"]) == ("cpu", "cores")
    assert found["groups"] == [{"name": "00000000000000ff", "total": 20}, {"name": "[none]", "total": 10}]


def test_datadog_samples_do_not_double_those_of_the_jdk(db, file):
    sampled = Chunk().cpu(1).build()
    db.load(file(sampled))  # The JDK's chunk counts for this even if it was stored before.
    db.load("--event", "datadog.ExecutionSample", file(sampled + datadog_chunk()))
    assert (db.stacks("cpu"), db.stacks("datadog.ExecutionSample")) == ({"App.main": 1}, {"App.traced": 3})
