"""What a JVM's recording holds besides its CPU samples: waits, heap snapshots, fields, and its own settings."""

import collections
import re

import pytest

import jvms
from builders import ALL_TYPES, NOON, Chunk, number, still_open, string
from harness import DATA, Database, folded, report, stackwell, unpacked

TOMCAT = DATA / "tomcat-incidents.jfr.gz"


@pytest.fixture(scope="module", params=["file", "plain", "sealed"])
def tomcat(request, tmp_path_factory):
    """The options that read the recording, as a file or from a database."""
    if request.param == "file":
        return [TOMCAT]
    db = Database(tmp_path_factory.mktemp("tomcat") / "profiles.db")
    db.load("--threads", "--event", "shop.Request", "--attribute", "route", TOMCAT)
    if request.param == "sealed":
        db.compact("--seal-after", "0s")
    return ["--db", db]


def groups(*arguments):
    return {group["name"]: group["total"] for group in report("top", *arguments)["groups"]}


def test_the_answers_are_those_of_jfr_print(tomcat):
    counts = ["--sample-index", "samples"]
    monitor, reads = ["--event", "lock", "--group-by", "class"], ["--event", "io", "--group-by", "peer,operation"]
    assert next(iter(groups(*tomcat, *monitor).items())) == ("App$Inventory", pytest.approx(24.46e9, abs=0.005e9))
    assert groups(*tomcat, *monitor, *counts)["App$Inventory"] == 108
    assert groups(*tomcat, *reads)["127.0.0.1, read"] == pytest.approx(16.32e9, abs=0.005e9)
    assert groups(*tomcat, *reads, *counts)["127.0.0.1, read"] == 97
    assert (
        groups(*tomcat, "--event", "old_objects", "--group-by", "class", "--from", "2026-12-26 10:30")["byte[]"] == 229
    )
    assert sum(groups(*tomcat, "--event", "shop.Request", "--group-by", "route", *counts).values()) == 2944


def test_a_pause_explains_a_range_that_looks_idle(tomcat):
    assert "GC pauses took 51.71s" in stackwell("top", *tomcat).stdout
    inside = stackwell("top", *tomcat, "--from", "2026-12-26 10:24:00", "--to", "2026-12-26 10:24:20")
    assert "100% of the time. The longest was 35.99s, from 2026-12-26 10:23:57" in inside.stderr
    assert "{" not in inside.stderr  # The list of available data names only events.
    lines = stackwell("timeline", *tomcat, "--from", "2026-12-26 10:23:30", "--to", "2026-12-26 10:25").stdout
    assert re.findall(r"(\d\d:\d\d:\d\d) .*GC pause: 35.99s", lines) == [
        f"10:{time}" for time in ("23:50", "24:00", "24:10", "24:20", "24:30")
    ]
    assert "GC pause" not in stackwell("top", *tomcat, "--from", "2026-12-26 10:30").stdout


@pytest.mark.parametrize("command", [["top"], ["timeline"], ["graph"], ["diff", "--from", "2026-12-26 10:22"]])
def test_the_jdk_samples_are_not_called_cores(tomcat, command):
    lines = stackwell(*command, *tomcat).stdout.replace("\\l", "\n").splitlines()
    with_cores = [line.strip() for line in lines if "cores" in line]
    assert with_cores and all(
        re.match(r"Process CPU: .* The sampled thread time explains \d+%", line) for line in with_cores
    )


def test_other_samplers_still_give_cores_and_process_cpu_may_be_unknown():
    timed, other = report("top", DATA / "jdk25-both-samplers.jfr.gz"), report("top", DATA / "go126-cpu.pb.gz")
    assert (timed["rate_unit"], timed["sampled_thread_time"]) == ("cores", False)
    assert (other["rate_unit"], other["process_cpu_ns"], other["remarks"]) == ("cores", None, [])


def test_a_list_of_events_is_their_sum_in_every_report(tomcat):
    events = ["lock", "park", "io", "sleep", "wait"]
    total = sum(report("top", *tomcat, "--event", event)["total"] for event in events)
    listed = [*tomcat, "--event", ", ".join(events)]
    chart = report("timeline", *listed, "--group-by", "event")
    assert report("top", *listed)["total"] == sum(folded(*listed).values()) == chart["total"] == total
    assert sorted(group["name"] for group in chart["by_group"]) == sorted(events)
    assert chart["thresholds_ns"] == {**dict.fromkeys(events, 10**7), "io": 10**6}


def test_idle_threads_are_left_out_and_real_waits_are_not(tomcat):
    found = groups(*tomcat, "--event", "lock,park,io,sleep,wait", "--skip-idle", "--group-by", "event")
    whole = groups(*tomcat, "--event", "lock,park,io,sleep,wait", "--group-by", "event")
    assert (found["lock"], found["io"]) == (whole["lock"], whole["io"])
    assert all(found[event] < whole[event] / 20 for event in ("park", "sleep", "wait"))


def test_a_timer_is_idle_only_between_its_tasks(file):
    loop = "java.util.TimerThread.run;java.util.TimerThread.mainLoop"
    path = file(f"{loop};java.lang.Object.wait 5\n{loop};App$Task.run;java.lang.Object.wait 3\n".encode())
    assert folded(path, "--skip-idle") == {f"{loop};App$Task.run;java.lang.Object.wait": 3}


def test_a_bad_list_of_events_is_explained():
    assert "cannot be added up" in stackwell("top", TOMCAT, "--event", "lock,alloc", status=2).stderr
    assert 'no event "prak"' in report("top", TOMCAT, "--event", "lock,prak")["note"]


@pytest.mark.slow
def test_async_profiler_gives_what_the_jdk_reads(file):
    path = file(unpacked("ap-live-nativemem.jfr.gz"))
    path = path.rename(path.with_suffix(".jfr"))
    events = jvms.read_events(path, ["profiler.LiveObject", "profiler.Malloc", "profiler.WallClockSample"])
    live, states = collections.Counter(), collections.Counter()
    for event in events["profiler.LiveObject"]:
        live[jvms.as_in_java_source(event["objectClass"])] += event["allocationSize"]
    for event in events["profiler.WallClockSample"]:
        states[event["state"]] += event["samples"]
    assert groups(path, "--event", "heap", "--group-by", "class") == live
    assert groups(path, "--event", "wall", "--group-by", "state") == states
    assert report("top", path, "--event", "native_alloc")["total"] == sum(e["size"] for e in events["profiler.Malloc"])


def count_objects(chunk, name, time, gc_id=None, **sizes):
    for owner, size in sizes.items():
        java_class = chunk.constant("java.lang.Class", chunk.constant("Symbol", string(owner)))
        chunk.raw(name, time, number(gc_id or time) + java_class + number(size // 10) + number(size))
    return chunk


def test_a_heap_snapshot_stands_for_the_time_since_the_last_in_any_chunk(db, file):
    first = count_objects(Chunk(0, 100), "jdk.ObjectCount", 50, Cart=100, Order=50)
    second = Chunk(100, 100)
    for name in ("jdk.ObjectCount", "jdk.ObjectCountAfterGC"):  # A JVM that has both on writes each count twice.
        count_objects(second, name, 150, Cart=900, Order=50)
    paths = [file(chunk.build(ALL_TYPES)) for chunk in (first, second)]
    for path in paths:
        db.load(path)
    assert db.rows(
        f"SELECT start_time - {NOON}, end_time - {NOON}, samples, value FROM profiles WHERE event = 'heap'"
    ) == [
        (35, 50, 15, 150),
        (50, 150, 95, 950),
    ]
    for source in (["--db", db], paths):
        found = report(
            "diff", *source, "--event", "heap", "--group-by", "class", "--from", NOON + 50, "--to", NOON + 100
        )
        assert [(group["name"], group["total"]["base"], group["total"]["now"]) for group in found["by_group"]] == [
            ("Cart", 100, 900),
            ("Order", 50, 50),
        ]


def test_the_classes_of_one_collection_are_one_snapshot_though_their_times_differ(db, file):
    chunk = count_objects(Chunk(0, 100), "jdk.ObjectCount", 40, gc_id=1, Cart=10)
    count_objects(chunk, "jdk.ObjectCount", 50, gc_id=2, Order=50)
    count_objects(chunk, "jdk.ObjectCount", 51, gc_id=2, Cart=900)
    count_objects(chunk, "jdk.ObjectCount", 52, gc_id=3, Cart=20)
    db.load(file(chunk.build(ALL_TYPES)))
    assert db.rows(f"SELECT end_time - {NOON}, value FROM profiles WHERE event = 'heap' ORDER BY 1") == [
        (40, 10),
        (50, 950),
        (52, 20),
    ]


@pytest.mark.parametrize("later_time", [50, 51])
def test_a_snapshot_that_two_polls_share_is_one(db, file, later_time):
    chunk = count_objects(Chunk(0, 100), "jdk.ObjectCount", 40, Cart=10)
    count_objects(chunk, "jdk.ObjectCount", 50, Cart=100)
    early = chunk.build(ALL_TYPES)
    # The second copy has all the bytes of the first, and then one more event.
    more = count_objects(Chunk(0, 100), "jdk.ObjectCount", later_time, gc_id=50, Cart=50).body
    late = early[:8] + (len(early) + len(more)).to_bytes(8, "big") + early[16:] + more
    db.load(file(still_open(early)))
    db.load(file(late))
    assert report("top", "--db", db, "--event", "heap", "--from", NOON + 40)["total"] == 150


def test_any_field_is_spelt_as_java_would(file):
    chunk = Chunk()
    chunk.raw(
        "app.Order",
        1,
        number(2**32 - 5) + b"\1" + bytes.fromhex("3ff8000000000000") + string("é", 4) + chunk.thread("t"),
    )
    keys = ["items", "isGift", "price", "note", "clerk"]
    found = report("top", file(chunk.build(ALL_TYPES)), "--event", "app.Order", "--group-by", ",".join(keys))
    assert [group["values"] for group in found["by_group"]] == [
        dict(zip(keys, ["-5", "true", "1.5", "é", "t"], strict=True))
    ]


def test_an_owner_is_kept_only_where_threads_are(db):
    db.load("--service", "without", TOMCAT)
    db.load("--service", "with", "--threads", TOMCAT)
    assert db.rows("SELECT DISTINCT service FROM samples WHERE attributes ->> 'owner' IS NOT NULL") == [("with",)]


def test_inspect_lists_attributes_metrics_and_fields():
    text = stackwell("inspect", TOMCAT).stdout
    for line in (
        r"lock +delta +512 +38.02s +class, owner",
        r"old_objects +gauge +233 +233 +class",
        r"gc_pause +32 +51.71s +35.99s",
        r"shop.Request +2944 +on request: .*; route, traceId",
    ):
        assert re.search(f"^{line}$", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("event", "advice"), [("heap", "jdk.ObjectCountAfterGC#enabled=true"), ("old_objects", "JFR.dump")]
)
def test_a_diff_with_no_heap_data_says_what_the_jvm_needs(file, event, advice):
    path = file(Chunk().cpu(1).build())
    assert advice in stackwell("diff", path, "--base", path, "--event", event, status=1).stderr


def test_check_says_what_the_settings_leave_out():
    new, old = (stackwell("check", path).stdout for path in (TOMCAT, DATA / "jdk17.jfr.gz"))
    assert re.findall(r"Add (\S+)#enabled=true", new) == ["jdk.CPUTimeSample", "jdk.ObjectCountAfterGC"]
    assert "lock 10ms" in new and "Use JDK 25 or async-profiler" in old
