"""What JFR samples stand for: async-profiler's counters and batches, the JDK's two samplers, and first allocations."""

import collections
import datetime
import json
import pathlib
import struct
import subprocess

import pytest

from builders import ALL_TYPES, NOON, PROFILER_TYPES, SECOND, Chunk, chunks_of, number, still_open
from harness import DATA, ROOT, folded, report, stackwell, unpacked, wait_for
from jvms import jfr_print

MIB = 2**20
MS = 10**6
WALL = "profiler.WallClockSample"


def profiler_chunk(event, interval=0, **options):
    chunk = Chunk(**options).setting("jdk.ExecutionSample", "event", event)
    return chunk.setting("jdk.ExecutionSample", "interval", str(interval))


def totals(db):
    return db.rows("SELECT event, sum(samples), sum(value), unit, sum(value_ns) FROM profiles GROUP BY 1, 4")


# async-profiler's counters


def test_the_calls_of_a_method_are_not_cpu_time(db):
    recording = DATA / "ap-method-calls.jfr.gz"
    db.load(recording)
    assert totals(db) == [("W.tick", 500, 500, "count", None)]
    for source in ([recording], ["--db", db]):
        assert stackwell("top", *source).stdout.startswith("W.tick")
        done = stackwell("folded", "--event", "W.tick", *source)
        assert (done.stdout, done.stderr) == ("W.main;W.tick 500\n", "")
    assert folded("--raw", "--event", "cpu", recording) == {"W.main;W.tick": 500}


@pytest.mark.parametrize(
    ("setting", "interval", "stored"),
    [
        *((name, 0, ("cpu", 2, 2, "samples", 20 * MS)) for name in ("cpu", "itimer", "ctimer", "cpu-clock")),
        ("wall", 0, ("wall", 2, 2, "samples", 100 * MS)),
        ("page-faults", 0, ("page-faults", 2, 2, "count", None)),
        ("cache-misses", 5000, ("cache-misses", 2, 10000, "count", None)),
        ("cycles", 0, ("cycles", 2, 2, "samples", None)),
        ("sched:sched_switch", 1, ("sched:sched_switch", 2, 2, "count", None)),
        ("malloc", 7, ("malloc", 2, 14, "count", None)),
        ("park", 1, ("counter:park", 2, 2, "count", None)),
        ("x" * 1000, 1, ("x" * 256, 2, 2, "count", None)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_sample_is_of_the_event_that_the_profiler_was_given_in_every_chunk(db, file, setting, interval, stored):
    db.load(file(profiler_chunk(setting, interval).cpu(1).build(PROFILER_TYPES)))
    db.load(file(Chunk(10).cpu(11).build(PROFILER_TYPES)))
    assert totals(db) == [stored]


def test_every_tenth_call_beside_the_wall_clock_gives_all_calls(db, file):
    recording = DATA / "ap45-calls-and-wall.jfr.gz"
    for chunk in chunks_of(unpacked(recording.name)):
        db.load(file(chunk))
    assert totals(db)[0] == ("Calls.tick", 600, 6000, "count", None)  # Calls.java makes 6,000 calls.
    assert [row[0] for row in totals(db)] == ["Calls.tick", "wall"]
    assert folded("--event", "Calls.tick", recording) == {"Calls.main;Calls.tick": 6000}
    assert "as Calls.tick" in stackwell("inspect", recording).stdout


def replace_carry(db, **carry):
    """Rewrites the decoder state that each stored chunk passes on to the next, in the form of the first release."""
    released = {"event": "", "interval_ns": -1, "wall_ns": -1, "periods_ns": {}, "allocating_threads": []}
    db.change("UPDATE _chunk SET carry = ?", json.dumps(released | carry))


def test_a_counter_whose_name_the_first_release_did_not_keep_is_still_no_cpu_time(db, file):
    db.load(file(profiler_chunk("cycles", 1000).build(PROFILER_TYPES)))
    replace_carry(db, event="counter", interval_ns=1000)
    db.load(file(Chunk(10).cpu(11).build(PROFILER_TYPES)))
    assert totals(db) == [("counter", 1, 1000, "count", None)]


# Batches of wall-clock samples


def by_window(db):
    query = "SELECT CAST(end_time + 9.9995 AS INTEGER) / 10 * 10, sum(value) FROM profiles GROUP BY 1"
    return dict(db.rows(query))


def test_sleeping_threads_chart_as_a_level_line(db):
    recording = DATA / "ap-wall-batches.jfr.gz"
    db.load(recording)
    assert db.total("wall") == sum(folded("--raw", recording).values()) == 24748
    # A whole window has 19 threads, each sampled 200 times.
    assert list(by_window(db).values())[1:-1] == pytest.approx([19 * 200] * 5, rel=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ap41-wall-chunks", "ap45-wall-chunks"])
def test_each_sample_of_a_batch_is_in_the_window_of_its_own_time(db, file, name):
    recording = unpacked(f"{name}.jfr.gz")
    windows = collections.Counter()
    for event in jfr_print(file(recording).rename(db.path.with_name("whole.jfr")), WALL):
        first, count = datetime.datetime.fromisoformat(event["startTime"]).timestamp(), event["samples"]
        step = float(event["timeSpan"][2:-1]) / max(count - 1, 1) if "timeSpan" in event else 0.05
        windows.update(-int(-(first + i * step) // 10) * 10 for i in range(count))

    # The batches of 4.1 reach back across chunks, and only the first chunk states the interval.
    for chunk in [*chunks_of(recording), recording]:
        db.load(file(chunk))
    assert db.total("wall") == windows.total()
    assert by_window(db) == pytest.approx(windows, abs=2)
    db.load("--service", "whole", file(recording))
    stacks = "SELECT end_time, stack, value FROM samples WHERE service = '{}' ORDER BY 1, 2, 3"
    assert db.rows(stacks.format("whole")) == db.rows(stacks.format("default"))


def test_a_batch_may_reach_back_before_its_chunk_and_be_cut_by_a_range(db, file):
    recording = file(
        profiler_chunk("wall", SECOND, start=30).add(WALL, 6, "A.a", 30, 58 * SECOND).build(PROFILER_TYPES)
    )
    db.load(recording)
    assert by_window(db) == {NOON + 10: 5, NOON + 20: 10, NOON + 30: 10, NOON + 40: 5}
    assert "observed for 35s" in stackwell("top", "--db", db).stdout  # From one period before the first sample.
    assert folded("--from", NOON + 17, recording) == {"A.a": 18}
    assert folded("--event", WALL, recording) == {"A.a": 1}


@pytest.mark.parametrize(("count", "span"), [(2**62, 2**62), (5, -SECOND), (2, 2**63), (3, 0)])
def test_a_batch_with_absurd_numbers_keeps_its_total_and_stays_in_its_chunk(db, file, count, span):
    db.load(file(Chunk(duration=100).add(WALL, 1, "A.a", count, span).build(PROFILER_TYPES)))
    assert db.total("wall") == count
    assert NOON < min(by_window(db)) <= max(by_window(db)) <= NOON + 100


# The JDK's two CPU samplers


def cpu_time(chunk, time, stack, period_ms):
    return chunk.add("jdk.CPUTimeSample", time, stack, 2 * period_ms * MS)


def switch(chunk, time, value):
    """Turns the CPU-time sampler on or off. `value` is "true" or "false"."""
    return chunk.setting("jdk.CPUTimeSample", "enabled", value, time=time)


def timed_chunk(start=0):
    return Chunk(start).setting("jdk.ExecutionSample", "period", "20 ms", time=start)


def test_cpu_time_samples_take_the_place_of_execution_samples(db, tmp_path):
    recording = DATA / "jdk25-both-samplers.jfr.gz"
    db.load(recording)
    # `jfr print` shows 204 samples of 10 ms and 3 of 20 ms, beside 71 execution samples.
    assert [row for row in totals(db) if row[0] == "cpu"] == [("cpu", 207, 2100 * MS, "ns", 2100 * MS)]
    stackwell("export", "--db", db, "-o", tmp_path / "cpu.pb.gz")
    assert sum(folded(recording).values()) == sum(folded(tmp_path / "cpu.pb.gz").values()) == 2100 * MS
    assert sum(folded("--raw", "--event", "cpu", recording).values()) == 71


def test_each_cpu_time_sample_weighs_its_own_period_even_without_a_stack(file):
    chunk = cpu_time(cpu_time(cpu_time(Chunk(), 1, "A.a", 10), 2, "B.b", 30), 3, 0, 20)
    assert folded("--raw", file(chunk.build())) == {"A.a": 1, "B.b": 1, "[no stack]": 1}
    chunk.cpu(3, "C.c")
    assert folded(file(chunk.build())) == {"A.a": 10 * MS, "B.b": 30 * MS, "[no stack]": 20 * MS}
    assert folded("--raw", file(chunk.build())) == {"C.c": 1}


def test_execution_samples_count_exactly_while_the_other_sampler_is_off(file):
    chunk = timed_chunk()
    for time in (1, 2, 4, 5, 7):
        chunk.cpu(time, f"Execution.at{time}")
    cpu_time(switch(switch(switch(chunk, 6, "false"), 0, "false"), 3, "true"), 4, "Timed.at4", 10)
    recording = file(chunk.build())
    assert folded(recording) == {"Timed.at4": 10 * MS} | {f"Execution.at{time}": 20 * MS for time in (1, 2, 7)}
    assert ["jdk.ExecutionSample", "5"] in [
        line.split()[:2] for line in stackwell("inspect", recording).stdout.split("\n")
    ]
    assert sum(folded("--event", "jdk.ExecutionSample", recording).values()) == 5


def test_a_live_chunk_does_not_count_execution_samples_that_come_first(db, file):
    db.load(file(still_open(switch(timed_chunk(), 0, "true").cpu(1).build())))
    assert totals(db) == []


def test_execution_samples_count_where_the_other_sampler_is_on_but_has_never_worked(db, file):
    def quiet(start):
        return switch(timed_chunk(start), start, "true").cpu(start + 1, f"Execution.at{start}")

    db.load(file(quiet(0).build() + cpu_time(quiet(10), 12, "Timed.run", 10).build() + quiet(20).build()))
    assert db.stacks("cpu", "value_ns") == {"Execution.at0": 20 * MS, "Timed.run": 10 * MS}


@pytest.mark.slow
def test_a_real_jvm_gives_what_its_cpu_clock_gives(tmp_path):
    java = next(pathlib.Path("/usr/lib/jvm").glob("*-2[5-9]-*/bin/java"), None)
    if not java:
        pytest.skip("the CPU-time sampler needs JDK 25")
    recording = tmp_path / "two.jfr"
    lines = subprocess.check_output([java, ROOT / "tests/workloads/TwoSamplers.java", recording], text=True)
    times = {row["name"]: row["cum"] for row in report("top", "--event", "cpu", recording)["rows"]}
    clock = {f"TwoSamplers.{name}": int(ns) for name, ns in map(str.split, lines.splitlines())}
    assert len(clock) == 2
    assert {name: times[name] for name in clock} == pytest.approx(clock, rel=0.1)
    assert times["TwoSamplers.before"] > 0 < times["TwoSamplers.after"]


# A thread's first allocation sample

HUGE = 900 * MIB
CAP = 4 * MIB


def threaded_chunk(start):
    """Gives "old" and "new" the same keys in every chunk, as a JVM does."""
    chunk = Chunk(start)
    chunk.thread("old")
    chunk.thread("new")
    return chunk


def allocate(chunk, time, thread="old", weight=HUGE):
    return chunk.add("jdk.ObjectAllocationSample", time, f"{thread}.at{time}", weight, thread=thread)


def recorded_since(chunk, time):
    return chunk.raw("jdk.ActiveRecording", chunk.start, number((NOON + time) * 1000))


def test_a_thread_is_remembered_though_the_jvms_tick_rate_is_off(db, file):
    recording = DATA / "tomcat-incidents.jfr.gz"
    for chunk in chunks_of(unpacked(recording.name)):
        db.load(file(chunk))
    for source in ([recording], ["--db", db]):
        rows = report("top", "--event", "alloc", "--by", "line", *source)["rows"]
        # The weights that `jfr print` shows for this line add up to this number.
        assert (rows[0]["name"], rows[0]["line"], rows[0]["self"]) == ("App.doGet", 37, 699710432)
    # By `jfr print`, only the first samples of main and of the attach listener are above the cap.
    raw = sum(folded("--raw", "--event", "alloc", recording).values())
    assert raw - db.total("alloc") == 127031744 + 12813240 - 2 * CAP


def test_a_step_of_the_clock_between_chunks_forgets_no_thread(file):
    second = bytearray(allocate(threaded_chunk(10), 11).build())
    second[48:56] = struct.pack(">q", 105 * 2 * SECOND)  # Its ticks say that 5 s have passed, and its clock 10 s.
    assert folded(file(allocate(threaded_chunk(0), 1).build() + second)) == {"old.at1": CAP, "old.at11": HUGE}


def test_the_first_sample_is_the_earliest_and_not_the_first_in_the_file(file):
    recording = file(allocate(allocate(Chunk(), 2), 1).build())
    assert folded(recording) == {"old.at1": CAP, "old.at2": HUGE}
    assert folded("--from", NOON + 1.5, recording) == {"old.at2": HUGE}


def test_threads_are_remembered_through_quiet_chunks_and_restarts(db, tmp_path, start_daemon):
    first = allocate(threaded_chunk(0), 1)
    first.raw("jdk.ThreadStart", 2, first.thread("new") + first.thread("old"))
    last = allocate(allocate(allocate(threaded_chunk(30), 31), 32, "new"), 33, "idle")
    daemon = start_daemon({"service": "jvm", "jfr": f"{tmp_path}/*.jfr", "interval": "100ms"})
    for count, chunk in enumerate([first, Chunk(10), Chunk(20), last], 1):
        (tmp_path / "next").write_bytes(chunk.build())
        (tmp_path / "next").rename(tmp_path / f"{count}.jfr")
        wait_for(lambda count=count: db.one("SELECT count(*) FROM _chunk") == count)
        daemon.kill()
        daemon.start()
    want = {"old.at1": CAP, "old.at31": HUGE, "new.at32": HUGE, "idle.at33": CAP}
    assert db.stacks("alloc") == folded(*sorted(tmp_path.glob("*.jfr"))) == want


@pytest.mark.parametrize("step", [1, 2], ids=["all threads", "more runs than are kept"])
def test_any_number_of_threads_is_remembered_in_little_space(db, file, step):
    count = 10000
    for start in (0, 10):
        chunk = Chunk(start)
        stack = chunk.stack(f"App.at{start}")
        threads = [chunk.thread(f"t{i}") for i in range(count)][::step]
        for thread in threads:
            chunk.raw("jdk.ObjectAllocationSample", start + 1, thread + stack + number(HUGE))
        db.load(file(chunk.build()))
    assert db.stacks("alloc") == {"App.at0": len(threads) * CAP, "App.at10": len(threads) * HUGE}
    assert db.one("SELECT max(length(carry)) FROM _chunk") < (300 if step == 1 else 20000)


def test_threads_that_the_first_release_stored_as_seen_are_not_capped_again(db, file):
    db.load(file(threaded_chunk(0).build()))
    replace_carry(db, allocating_threads=[2**40])
    db.load(file(allocate(allocate(threaded_chunk(10), 11), 12, "new").build()))
    assert db.stacks("alloc") == {"old.at11": HUGE, "new.at12": CAP}


@pytest.mark.parametrize(("began", "weight"), [(0, HUGE), (50, CAP)], ids=["a missed chunk", "another recording"])
def test_after_a_hole_only_a_new_recording_has_first_samples(file, began, weight):
    chunks = [recorded_since(allocate(Chunk(), 1), 0), recorded_since(allocate(Chunk(50), 51), began)]
    assert folded(*(file(chunk.build(ALL_TYPES)) for chunk in chunks))["old.at51"] == weight


def test_a_sample_after_the_sampling_was_off_is_a_first_one(file):
    off = Chunk(10).setting("jdk.ObjectAllocationSample", "enabled", "false", time=10)
    recording = allocate(Chunk(), 1).build() + off.build() + allocate(Chunk(20), 21).build()
    assert folded(file(recording)) == {"old.at1": CAP, "old.at21": CAP}


@pytest.mark.parametrize(("began", "weight"), [(-3600, HUGE), (0, CAP)], ids=["its end", "all of it"])
def test_a_dump_of_the_end_of_a_recording_is_judged_by_the_threads_totals(file, began, weight):
    chunk = recorded_since(threaded_chunk(0), began)
    for thread, total in (("old", 50 * HUGE), ("idle", HUGE)):
        allocate(chunk, 1, thread).raw("jdk.ThreadAllocationStatistics", 0, number(total) + chunk.thread(thread))
    assert folded(file(chunk.build(ALL_TYPES))) == {"old.at1": weight, "idle.at1": CAP}
