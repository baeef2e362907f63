"""Files of OTLP profiles: those of real producers, the forms that the protocol allows, and what `export` writes."""

import collections
import gzip
import json
import re
import struct
import subprocess

import pytest

import otlp
from builders import NOON
from harness import DATA, ROOT, Database, folded, own_top, report, stackwell, unpacked

TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def one_sample(name="main;work", **resource):
    request = otlp.Request()
    return request.add(resource, request.cpu([request.sample(name, times=[1])]))


def without_truncation(stacks):
    """OTLP cannot say that a stack is truncated."""
    sums = collections.Counter()
    for stack, value in stacks.items():
        sums[stack.replace("[truncated];", "")] += value
    return sums


def by_second(*arguments):
    return [point["value"] for point in report("timeline", "--step", "1s", *arguments)["points"]]


@pytest.mark.parametrize("name", ["jfrconv-cpu.otlp", "collector-cpu.otlp", "collector-cpu.otlp.json"])
def test_converted_cpu_samples_equal_those_of_the_recording(name):
    assert sum(folded(DATA / name).values()) == 219
    detail = ["--threads", "--by", "line"]
    assert folded(*detail, DATA / name) == without_truncation(folded(*detail, DATA / "jdk17.jfr.gz"))
    assert by_second(DATA / name) == by_second(DATA / "jdk17.jfr.gz")
    assert report("top", DATA / name)["rate"] == pytest.approx(report("top", DATA / "jdk17.jfr.gz")["rate"], rel=1e-3)


def test_converted_allocations_have_their_bytes_and_their_count(db):
    db.load(DATA / "jfrconv-alloc.otlp")
    assert (db.total("alloc", "samples"), db.total("alloc")) == (1483, 875_037_664)
    assert db.stacks("alloc") == folded("--event", "alloc", DATA / "ap-cpu-alloc-lock.jfr.gz")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "event", "flags"),
    [
        ("tomcat-incidents", "cpu", []),
        ("ap-cpu-alloc-lock", "cpu", ["--cpu", "--total"]),
        ("ap-cpu-alloc-lock", "lock", ["--lock", "--total"]),
        ("ap-live-nativemem", "alloc", ["--alloc", "--total"]),
    ],
)
def test_jfrconv_gives_what_the_jfr_decoder_gives(file, tmp_path, name, event, flags):
    recording, converted = file(unpacked(f"{name}.jfr.gz")), tmp_path / "converted.otlp"
    jar = ROOT / "build/tools/jfrconv.jar"
    subprocess.run(
        ["java", "-jar", jar, "-o", "otlp", *flags, recording.rename(tmp_path / "in.jfr"), converted], check=True
    )
    ours = collections.Counter()
    for stack, value in without_truncation(folded("--threads", "--event", event, tmp_path / "in.jfr")).items():
        # jfrconv leaves out a native frame's library.
        ours[re.sub(r"(?<=;)([\w-]+\.so(\.\d+)*|vdso)\.", "", stack)] += value
    assert folded("--threads", "--event", event, converted) == ours


def test_a_service_name_in_the_string_table_counts_unless_the_user_names_one(db):
    assert "as service workload" in db.load(DATA / "collector-cpu.otlp").stderr
    db.load("--service", "mine", "--instance", "here", "--label", "env=test", DATA / "collector-cpu.otlp")
    rows = db.rows("SELECT service, instance = 'here', labels, sum(value) FROM samples GROUP BY 1, 2, 3")
    assert rows == [("mine", 1, '{"env":"test"}', 219), ("workload", 0, "{}", 219)]
    assert "service: workload" in stackwell("inspect", DATA / "collector-cpu.otlp").stdout


def test_a_profile_counts_once_in_any_encoding(db):
    names = [DATA / "collector-cpu.otlp", DATA / "collector-cpu.otlp.json"]
    db.load(*names)
    assert db.total("cpu") == sum(folded(*names).values()) == 219


def test_all_three_shapes_of_a_sample_are_added_up(db, file):
    request = otlp.Request()
    shapes = [
        request.sample("main;ticks", times=[0.5, 1, 1.0000001, 9]),
        request.sample("main;total", values=[4, 6]),
        request.sample("main;each+inlined", values=[2, 3], times=[4.2, 4.7]),
    ]
    db.load(file(request.add({}, request.cpu(shapes)).binary()))
    rows = db.rows(f"SELECT stack, round(end_time - {NOON}, 3), value, value_ns FROM samples ORDER BY 2")
    assert [(stack, end, value) for stack, end, value, _ in rows] == [
        ("main;ticks", 1, 2),
        ("main;ticks", 1.001, 1),
        ("main;each;inlined", 4.7, 5),
        ("main;ticks", 9, 1),
        ("main;total", 10, 10),
    ]
    assert report("top", "--db", db)["rate"] == pytest.approx(19 * 0.05 / 10)
    assert sum(folded("--db", db, "--from", NOON + 1, "--to", NOON + 5).values()) == 6


def test_quiet_seconds_count_as_observed_and_foreign_timestamps_are_ignored(file):
    request = otlp.Request()
    path = file(request.add({}, request.cpu([request.sample("main", times=[2.5])], duration=40)).binary())
    assert report("top", path)["rate"] == pytest.approx(0.05 / 40)
    assert "observed for 10s" in stackwell("top", "--from", NOON, "--to", NOON + 10, path).stdout
    request = otlp.Request()
    since_boot = file(request.add({}, request.cpu([request.sample("main", times=[5000 - NOON])])).binary())
    assert report("top", since_boot)["rate"] == pytest.approx(0.05 / 10)


def test_profiles_of_one_time_become_the_counts_and_values_of_events(db, file):
    request = otlp.Request()
    columns = {
        "alloc_objects/count": 2,
        "alloc_space/bytes": 64,
        "inuse_objects/count": 1,
        "inuse_space/By": 32,
        "samples/count": 3,
        "cpu/milliseconds": 30,
        "off_cpu/nanoseconds": 7,
    }
    period = {"periodType": request.value_type("cpu/milliseconds"), "period": 10}
    profiles = [request.profile(name, [request.sample("main", [value])], **period) for name, value in columns.items()]
    db.load(file(request.add({}, *profiles).json()))
    assert db.rows("SELECT event, kind, samples, value, unit FROM profiles ORDER BY 1") == [
        ("alloc", "delta", 2, 64, "bytes"),
        ("cpu", "delta", 3, 30_000_000, "ns"),
        ("heap", "gauge", 1, 32, "bytes"),
        ("off_cpu", "delta", None, 7, "ns"),
    ]


def test_allocations_with_no_duration_are_lifetime_counters(db, file):
    request = otlp.Request()
    db.load(file(request.add({}, request.profile("alloc_space/bytes", [request.sample("a", [8])], duration=0)).json()))
    assert db.rows("SELECT kind FROM profiles") == [("cumulative",)]


def test_the_heaps_of_two_processes_add_up_even_if_each_states_its_whole_life(db, file):
    request = otlp.Request()
    for process, uptime in [(1, 7200), (2, 7205), (1, 7215), (2, 7220), (1, 7230), (2, 7235)]:
        allocated_long_ago = request.sample("main", values=[100], times=[process])
        heap = request.profile("inuse_space/bytes", [allocated_long_ago], duration=uptime)
        request.add({"service.name": "api", "process.pid": process}, heap)
    db.load(file(request.binary()))
    assert folded("--db", db, "--from", NOON + 7200, "--to", NOON + 7230) == {"main": 200}


@pytest.mark.parametrize(
    ("resource", "service", "instance"),
    [
        ({"service.name": "api", "service.instance.id": "a1", "k8s.pod.name": "pod"}, "api", "a1"),
        ({"k8s.deployment.name": "web", "k8s.pod.name": "web-1", "process.executable.name": "java"}, "web", "web-1"),
        (
            {"process.executable.name": "nginx", "container.id": "c0ffee" * 10, "host.name": "h"},
            "nginx",
            "c0ffeec0ffee",
        ),
        ({"service.name": "a\x1b[31m", "host.name": "h"}, "a [31m", "h"),
    ],
)
def test_a_resource_names_the_service_and_the_instance(db, file, resource, service, instance):
    db.load(file(one_sample(**resource).binary()))
    assert db.rows("SELECT service, instance FROM profiles") == [(service, instance)]


def test_other_attributes_of_a_resource_are_labels_within_their_limit(db, file):
    left_out = {"process.pid": 7, "process.command_line": "app --password=x", "process.command_args": ["app"]}
    labels = {"deployment.environment.name": "prod", "shard": 3, "canary": True, "instance": "x"}
    db.load(file(one_sample(**left_out, **labels).binary()))
    stored = {"deployment.environment.name": "prod", "shard": "3", "canary": "true", "exported_instance": "x"}
    assert [tuple(map(json.loads, row)) for row in db.rows("SELECT labels, attributes FROM samples")] == [
        (stored, {"process.pid": "7"})
    ]
    assert folded("--db", db, "--select", '{deployment.environment.name="prod",process.pid="7"}') == {"main;work": 1}

    many = {**{f"os.{i}": "x" for i in range(20)}, **{f"team.{i}": "x" for i in range(20)}}
    assert "were left out" in db.load("--service", "many", file(one_sample(**many).binary())).stderr
    kept = json.loads(db.one("SELECT labels FROM profiles WHERE service = 'many'"))
    assert (len(kept), sum(key.startswith("team.") for key in kept)) == (32, 20)


def test_a_sample_keeps_its_thread_its_attributes_and_its_link(db, file):
    request = otlp.Request()
    attributes = {"thread.name": "worker", "thread.id": 9, "http.route": "/cart", "process.context.label.tenant": "t"}
    samples = [request.sample("main", times=[1], attributes=attributes, link=(TRACE, SPAN))]
    samples.append(request.sample("idle", times=[1], link=("0" * 32, "0" * 16)))
    path = file(request.add({}, request.cpu(samples, attributeIndices=request.attributes({"run": "7"}))).json())
    db.load(path)
    kept = {"http.route": "/cart", "tenant": "t", "run": "7", "span_id": SPAN, "trace_id": TRACE}
    rows = db.rows("SELECT coalesce(thread, ''), attributes FROM samples ORDER BY stack")
    assert [(thread, json.loads(text)) for thread, text in rows] == [("", {"run": "7"}), ("worker", kept)]
    assert folded("--select", '{thread.id="9"}', path) == folded("--select", f'{{trace_id="{TRACE}"}}', path)
    db.load("--service", "split", "--sample-label", "http.route", path)
    assert db.one("SELECT labels FROM samples WHERE service = 'split' AND stack = 'main'") == '{"http.route":"/cart"}'


def test_a_sample_with_too_many_attributes_keeps_its_ids_and_what_was_asked_for(db, file):
    request = otlp.Request()
    attributes = {**{f"a{i}": "x" for i in range(30)}, "span_id": SPAN}
    path = file(request.add({}, request.cpu([request.sample("main", times=[1], attributes=attributes)])).binary())
    assert "were left out" in db.load("--attribute", "a29", path).stderr
    kept = json.loads(db.one("SELECT attributes FROM samples"))
    assert (len(kept), kept["span_id"], kept["a29"]) == (16, SPAN, "x")


def test_what_a_resource_and_its_samples_lose_is_each_said_once(db, file):
    request, many = otlp.Request(), {f"a{i}": "x" for i in range(40)}
    profiles = [request.cpu([request.sample(stack, times=[1], attributes=many)]) for stack in ("main", "other")]
    warnings = db.load(file(request.add(many, *profiles).binary())).stderr
    assert [warnings.count(f"attributes of {whose} were left out") for whose in ("a resource", "samples")] == [1, 1]


def test_only_java_names_lose_their_slashes(file):
    names = ["java/lang/Thread.run", "a.b.App$$Lambda/0x0001.run", "net/http.Server.Serve", "_ZN4shop4initEv"]
    assert folded(file(one_sample(names).binary())) == {
        "java.lang.Thread.run;a.b.App$$Lambda.run;net/http.Server.Serve;shop::init()": 1
    }


def dictionary_first(request):
    return otlp.encode({"dictionary": request.message()["dictionary"]}) + otlp.encode(
        {"resourceProfiles": request.resources}
    )


SAVED = {
    "JSON lines": lambda requests: b"\n".join(request.json() for request in requests) + b"\n",
    "from Windows": lambda requests: b"\xef\xbb\xbf"
    + "\n".join(json.dumps(request.message(), indent=2) for request in requests).replace("\n", "\r\n").encode(),
    "with lengths": lambda requests: b"".join(struct.pack(">I", len(r.binary())) + r.binary() for r in requests),
    "joined": lambda requests: b"".join(request.binary() for request in requests),
    "joined, dictionary first": lambda requests: b"".join(map(dictionary_first, requests)),
    "compressed": lambda requests: gzip.compress(SAVED["JSON lines"](requests)),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_may_have_several_messages_and_a_retry_among_them(file, form):
    requests = [one_sample("a;b"), one_sample("c;d;e"), one_sample("a;b")]
    assert folded(file(SAVED[form](requests))) == {"a;b": 1, "c;d;e": 1}


def test_a_stated_time_moves_all_profiles_of_a_file_alike(db):
    db.load("--time", NOON, DATA / "jfrconv-cpu.otlp")
    heading = report("top", "--db", db)
    assert (heading["to"], heading["total"]) == (NOON, 219)
    assert heading["to"] - heading["from"] == pytest.approx(10.32, abs=0.01)


@pytest.mark.parametrize(
    "sample",
    [{"values": [3]}, {"values": [500], "times": [1]}, {"times": [1], "attributes": {"thread.name": "a"}}],
    ids=["a total", "a value for each timestamp", "attributes"],
)
def test_samples_of_release_1_9_are_refused_with_that_cause(db, file, sample):
    request = otlp.Request()
    request.add({}, request.cpu([]), request.cpu([request.sample("main", **sample)], time=10))
    assert "before 1.10" in db.load(file(request.binary(Sample=otlp.SAMPLE_OF_1_9)), status=1).stderr
    assert (db.rows("SELECT * FROM profiles"), db.reasons()) == ([], ["bad_input"])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"samples": ', '"sample": ', "before 1.10"),
        ('"stackIndex": 1', '"stackIndex": -1', "stack -1, which is not defined"),
        ('"stackIndex": 1', '"stackIndex": 4294967297', "out of range"),
        ('"locationIndices": [', '"locationIndices": [9, ', "location 9"),
        ('"values": []', '"values": [1, 2]', "2 values for 1 timestamps"),
        ('"linkTable": [{}', '"linkTable": [{"spanId": "abcd"}', "link 0"),
        ('"stringTable": [""', '"stringTable": ["a"', "first string"),
        ('"dictionary"', '"other"', "no dictionary"),
        ("]}]}}", "", "cut short"),
    ],
)
def test_a_message_that_does_not_validate_is_refused_with_its_cause(file, old, new, cause):
    text = one_sample().json().decode()
    assert old in text
    assert cause in stackwell("top", file(text.replace(old, new).encode()), status=1).stderr


def test_deep_stacks_and_deeply_nested_values_are_harmless(file):
    assert next(iter(folded(file(one_sample(["f"] * 5000).binary())))) == "[truncated]" + ";f" * 4096
    nested = b""
    for _ in range(3000):
        nested = otlp.field(5, otlp.field(1, nested))
    resource = otlp.field(1, otlp.field(1, otlp.field(1, otlp.field(1, "deep") + otlp.field(2, nested))))
    assert folded(file(resource + one_sample().binary())) == {"main;work": 1}


BY_SECOND = """SELECT service, instance, labels, event, kind, unit, period_ns, thread, stack, attributes,
    (CAST(round(end_time * 1000) AS INTEGER) + 999) / 1000 AS second, sum(samples) AS n, sum(value) AS value
    FROM samples WHERE event = '{}' GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11"""


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("ap-cpu-alloc-lock.jfr.gz", "cpu"),
        ("ap-cpu-alloc-lock.jfr.gz", "alloc"),
        ("ap-wall.jfr.gz", "wall"),
        ("jdk17.jfr.gz", "park"),
        ("jdk25-cputime.jfr.gz", "cpu"),
        ("go126-cpu.pb.gz", "cpu"),
        ("go126-block.pb.gz", "lock"),
        ("gperftools-cpu-pie.prof.gz", "cpu"),
    ],
)
def test_an_export_is_read_back_with_every_sample_in_its_second(db, tmp_path, name, event):
    for instance in "ab":
        db.load("--service", "api", "--instance", instance, "--label", "env=prod", "--threads", DATA / name)
    stackwell("export", "--db", db, "--event", event, "-o", tmp_path / "out.otlp")
    copy = Database(tmp_path / "copy.db")
    copy.load(tmp_path / "out.otlp")
    assert copy.rows(BY_SECOND.format(event)) == db.rows(BY_SECOND.format(event)) != []
    assert own_top("--db", copy, "--by", "address") == own_top("--db", db, "--by", "address", "--event", event)


@pytest.mark.parametrize(
    "selection",
    [["--event", "heap"], ["--event", "cpu", "--ignore", "f3", "--select", '{instance="a"}'], ["--service", "jvm"]],
)
def test_an_export_has_the_total_of_any_other_report(history, tmp_path, selection):
    stackwell("export", "--db", history, *selection, "--format", "otlp", "-o", tmp_path / "out")
    exported, wanted = folded(tmp_path / "out"), folded("--db", history, *selection)
    assert sum(exported.values()) == sum(wanted.values()) > 0
    # A gauge's mean is rounded for each series.
    assert all(abs(exported.get(stack, 0) - value) <= 4 * ("heap" in selection) for stack, value in wanted.items())
