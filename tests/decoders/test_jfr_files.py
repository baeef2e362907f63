"""JFR recordings, from real JVMs and built ones, read as files."""

import gzip
import subprocess

import pytest

from builders import ALL_TYPES, NOON, SECOND, Chunk, number
from harness import BINARY, DATA, expected, folded, stackwell, unpacked

RECORDINGS = [
    "jdk8",
    "jdk11",
    "jdk17-dump3",
    "jdk17-live3",
    "jdk25-cputime",
    "ap-wall",
    "ap-wall-nobatch",
    "ap-cpu-alloc-lock",
]
MIB = 2**20


@pytest.mark.parametrize("name", RECORDINGS)
def test_raw_counts_equal_those_of_the_jdk_reader(db, name):
    db.load("--raw", DATA / f"{name}.jfr.gz")
    for event in ("cpu", "wall", "alloc", "lock", "park"):
        assert db.stacks(event, "samples") == expected(f"{name}.jfr.gz", event, 2)
        assert db.stacks(event) == expected(f"{name}.jfr.gz", event)


def test_overlapping_dumps_count_once_in_any_order(db):
    dumps = [DATA / f"jdk17-dump{n}.jfr.gz" for n in (2, 1, 3, 3, 1)]
    for dump in dumps:
        db.load("--raw", dump)
    assert db.stacks("cpu") == folded("--raw", *dumps) == expected("jdk17-dump3.jfr.gz", "cpu")
    assert db.reasons() == []


def test_imports_that_race_count_once(db):
    command = [BINARY, "import", "--raw", "--db", db.path, DATA / "jdk17-dump3.jfr.gz", DATA / "go126-heap.pb.gz"]
    assert [process.wait() for process in [subprocess.Popen(command) for _ in range(6)]] == [0] * 6
    assert db.stacks("cpu") == expected("jdk17-dump3.jfr.gz", "cpu")
    assert db.one("SELECT count(*) FROM profiles WHERE event = 'heap'") == 1


def test_a_chunk_read_in_pieces_equals_the_chunk_read_whole(db):
    for step in ("2", "4", "3", "-finished", "2"):
        db.load(DATA / f"jdk17-live{step}.jfr.gz")
    for event in ("cpu", "alloc", "lock", "park"):
        assert db.stacks(event) == folded("--event", event, DATA / "jdk17-live-finished.jfr.gz")
    assert db.reasons() == []


def test_each_service_has_its_own_watermark(db):
    for service in ("a", "b"):
        db.load("--service", service, DATA / "jdk17-dump1.jfr.gz")
    assert db.rows("SELECT service, sum(value) FROM samples WHERE event = 'cpu' GROUP BY 1") == [("a", 82), ("b", 82)]


def test_a_scrubbed_copy_is_skipped_with_a_gap(db):
    db.load("--raw", DATA / "jdk17-dump3.jfr.gz")
    for _ in range(2):
        assert "other bytes" in db.load("--raw", DATA / "jdk17-dump3-scrubbed.jfr.gz").stderr
    assert db.stacks("cpu") == expected("jdk17-dump3.jfr.gz", "cpu")
    assert db.reasons() == ["changed_chunk"] * 3


def test_a_missed_chunk_is_a_gap_until_it_arrives(db, file):
    chunks = [file(Chunk(start).cpu(start + 1).build()) for start in (0, 10, 20, 30)]
    db.load(chunks[0], chunks[3])
    assert db.rows("SELECT reason, start_time, end_time FROM gaps") == [("missed_chunk", NOON + 10, NOON + 30)]
    db.load(chunks[1])
    assert db.rows("SELECT start_time, end_time FROM gaps") == [(NOON + 20, NOON + 30)]
    db.load(chunks[2])
    assert db.reasons() == []


def test_recordings_of_different_jvms_leave_no_gap(db):
    db.load(*(DATA / f"{name}.jfr.gz" for name in RECORDINGS if "live" not in name))
    assert db.rows("SELECT reason, event FROM gaps WHERE reason != 'undefined_reference'") == [
        ("producer_loss", "cpu")  # JDK 25 says in its recording that it lost some samples.
    ]


def test_gzip_zstd_and_pipes_give_the_same(file):
    plain = unpacked("jdk17-dump3.jfr.gz")
    zstd = subprocess.run(["zstd", "-c"], input=plain, capture_output=True, check=True).stdout
    want = expected("jdk17-dump3.jfr.gz", "cpu")
    for content in (plain, zstd, gzip.compress(plain[:1000]) + gzip.compress(plain[1000:])):
        assert folded("--raw", file(content)) == want
    assert stackwell("folded", "--raw", "-", input=zstd, text=False).stdout.count(b"\n") == len(want)


def test_events_fall_into_aligned_windows_by_their_end(db, file):
    chunk = Chunk(duration=30).cpu(9.5).cpu(1.25).cpu(10).cpu(10.001).cpu(1.5)
    db.load(file(chunk.add("jdk.JavaMonitorEnter", 8, "App.lock", 2 * 13 * SECOND).build()))
    query = (
        f"SELECT event, round(start_time - {NOON}, 3), round(end_time - {NOON}, 3), value FROM profiles ORDER BY 1, 2"
    )
    assert db.rows(query) == [
        ("cpu", 1.25, 1.5, 2),
        ("cpu", 9.5, 10, 2),
        ("cpu", 10.001, 10.001, 1),
        ("lock", 21, 21, 13 * SECOND),
    ]


def test_a_long_run_of_events_is_cut_at_each_window(db, file):
    chunk = Chunk(duration=25)
    for step in range(1, 2501):
        chunk.add("app.Tick", step / 100, "App.tick")
    db.load("--event", "app.Tick", file(chunk.build()))
    query = f"SELECT round(start_time - {NOON}, 3), end_time - {NOON}, value FROM profiles ORDER BY 1"
    assert db.rows(query) == [(round(second + 0.01, 3), second + 1, 100) for second in range(25)]


def test_a_range_can_be_cut_out_of_a_recording(db, file):
    recording = file(Chunk(duration=30).cpu(5, "A.a").cpu(15, "B.b").cpu(20, "B.b").cpu(25, "C.c").build())
    db.load(recording)
    for source in ([recording], ["--db", db]):
        assert folded("--from", NOON + 10, "--to", NOON + 20, *source) == {"B.b": 2}


def test_the_rate_counts_the_time_in_which_nothing_happened(db, file):
    db.load(file(Chunk(duration=100).setting("jdk.ExecutionSample", "period", "500 ms").cpu(1).cpu(2).build()))
    assert (
        "Total: 2 samples = 1s of sampled thread time, 0.01 s/s; observed for 1m40s"
        in stackwell("top", "--db", db).stdout
    )
    assert db.one("SELECT count(*) FROM profiles") == 2


@pytest.mark.parametrize(
    ("name", "event", "period_ms"),
    [("jdk8", "cpu", 10), ("ap-cpu-alloc-lock", "cpu", 5), ("ap-wall", "wall", 20), ("ap-wall-nobatch", "wall", 50)],
)
def test_periods_come_from_the_recording(db, name, event, period_ms):
    db.load(DATA / f"{name}.jfr.gz")
    assert db.total(event, "value_ns") == db.total(event) * period_ms * 10**6
    assert db.rows(f"SELECT DISTINCT period_ns FROM profiles WHERE event = '{event}'") == [(period_ms * 10**6,)]


def test_a_period_may_change_or_be_unknown(db, file):
    chunk = Chunk(duration=20).setting("jdk.ExecutionSample", "period", "20 ms").cpu(5)
    db.load("--service", "a", file(chunk.setting("jdk.ExecutionSample", "period", "10 ms", time=10).cpu(15).build()))
    db.load("--service", "b", file(Chunk().cpu(1).build()))
    assert db.rows("SELECT value_ns FROM samples ORDER BY service, end_time") == [(20 * 10**6,), (10**7,), (None,)]


def test_settings_of_async_profiler_carry_over_to_a_later_import(db, file):
    recording = unpacked("ap-wall-nobatch.jfr.gz")
    first_size = int.from_bytes(recording[8:16], "big")
    db.load(file(recording[:first_size]))
    db.load(file(recording[first_size:]))
    assert db.rows("SELECT event, sum(value), min(period_ns) FROM profiles GROUP BY 1") == [("wall", 3109, 50 * 10**6)]


def test_other_types_are_collected_on_request(db, file):
    recording = file(Chunk().add("jdk.SocketRead", 1, "Net.read", 5000).add("app.Tick", 2, "App.tick").build())
    db.load("--event", "jdk.SocketRead", "--event", "app.Tick", recording)
    assert db.rows("SELECT event, value, unit FROM samples ORDER BY 1") == [
        ("app.Tick", 1, "samples"),
        ("io", 2500, "ns"),
        ("jdk.SocketRead", 2500, "ns"),
    ]
    assert folded("--event", "jdk.SocketRead", recording) == {"Net.read": 2500}


def test_two_allocation_families_are_not_added_up():
    arguments = ["--event", "alloc", DATA / "jdk17-both-alloc.jfr.gz"]
    assert sum(folded(*arguments).values()) == 504011344
    assert sum(folded("--raw", *arguments).values()) > 10**9


def test_only_the_first_weight_of_an_old_thread_is_capped(db, file):
    def allocate(chunk, time, thread):
        return chunk.add("jdk.ObjectAllocationSample", time, f"{thread}.at{time}", 900 * MIB, thread=thread)

    first, second = Chunk(), Chunk(10)
    allocate(allocate(allocate(first, 1, "old"), 2, "old"), 3, "new")
    first.raw("jdk.ThreadStart", 3, first.thread("new") + first.thread("old"))
    assert "before the recording began" in db.load(file(first.build())).stderr
    db.load(file(allocate(second, 11, "old").build()))
    assert db.stacks("alloc") == {"old.at1": 4 * MIB, "old.at2": 900 * MIB, "new.at3": 900 * MIB, "old.at11": 900 * MIB}
    assert folded("--raw", file(first.build()))["old.at1"] == 900 * MIB


def test_lambdas_of_two_runs_fold_together():
    recordings = [DATA / "jdk11.jfr.gz", DATA / "jdk25-cputime.jfr.gz"]
    assert any("$$Lambda.0x" in stack for stack in folded("--raw", *recordings))
    lambdas = {frame for stack in folded(*recordings) for frame in stack.split(";") if "$$Lambda" in frame}
    assert lambdas and not any(character.isdigit() for character in "".join(lambdas))


@pytest.mark.parametrize(
    ("encoding", "stored", "shown"),
    [
        (3, "f\ud83d\udd25", "f\U0001f525"),
        (3, "f\ud83d", "f" + "\ufffd" * 3),
        (4, "f\U0001f525é", "f\U0001f525é"),
        (5, "fé", "fé"),
    ],
    ids=["modified UTF-8", "lone surrogate", "UTF-16", "Latin-1"],
)
def test_every_string_encoding_is_read(file, encoding, stored, shown):
    assert folded(file(Chunk(encoding=encoding).cpu(1, f"a/B.{stored}").build())) == {f"a.B.{shown}": 1}


def test_a_stack_keeps_its_leaf_end(file):
    recording = file(Chunk().cpu(1, "A.a;B.b;C.c").cpu(2, "B.b;C.c").build())
    assert folded("--max-stack-depth", 2, recording) == {"[truncated];B.b;C.c": 1, "B.b;C.c": 1}


def test_a_report_can_start_each_stack_with_its_thread(db, file):
    recording = file(Chunk().cpu(1, "A.a;B.b", thread="io").cpu(2, "A.a;B.b", thread="ui").build())
    db.load("--threads", recording)
    for source in ([recording], ["--db", db]):
        assert folded("--threads", *source) == {"[thread io];A.a;B.b": 1, "[thread ui];A.a;B.b": 1}
        assert folded(*source) == {"A.a;B.b": 2}


def test_threads_past_the_limit_of_an_hour_become_other(db, file):
    for start in (0, 10):
        chunk = Chunk(start)
        for thread in range(600):
            chunk.cpu(start + 1, thread=f"pool-{start}-{thread}")
        db.load("--threads", file(chunk.build()))
    assert db.one("SELECT count(DISTINCT thread) FROM samples") == 1001
    assert db.rows("SELECT sum(value), sum(value * (thread = '[other]')) FROM samples") == [(1200, 200)]


def test_an_undefined_stack_is_counted_and_reported_unless_strict(db, file):
    recording = file(Chunk().cpu(1).cpu(2, stack=0).build() + Chunk(10).cpu(11, stack=77).build())
    assert "does not define" in db.load("--strict", recording, status=1).stderr
    assert db.total("cpu") == 0
    assert "placeholder" in db.load(recording).stderr
    assert db.stacks("cpu") == {"App.main": 1, "[no stack]": 2}
    assert db.rows("SELECT event, count FROM gaps WHERE reason = 'undefined_reference'") == [("cpu", 1)]


def test_a_loss_that_the_jvm_reports_is_a_gap(db, file):
    db.load(file(Chunk().raw("jdk.DataLoss", 1, number(4096)).build()))
    assert db.rows("SELECT reason, count FROM gaps") == [("producer_loss", 4096)]


def test_a_recording_can_be_given_another_time(db, file):
    db.load("--time", "2026-01-01T00:00:00Z", file(Chunk().cpu(4).build() + Chunk(10).cpu(20).build()))
    assert db.rows("SELECT at FROM profiles ORDER BY 1") == [("2025-12-31 23:59:44",), ("2026-01-01 00:00:00",)]


def test_chunks_in_any_order_leave_only_the_gap_that_is_real(db, file):
    for minute in (0, 9, 4, 2, 7, 1, 8, 3, 6):
        db.load(file(Chunk(start=60 * minute, duration=60).cpu(60 * minute + 1).build()))
    assert db.rows(f"SELECT reason, start_time - {NOON}, end_time - {NOON} FROM gaps") == [("missed_chunk", 300, 360)]


def minute_of_jvm(minute, pid, tick_error=0):
    """Builds a chunk that states its JVM. Its ticks are off by `tick_error` seconds for each minute."""
    chunk = Chunk(start=60 * minute, duration=60).cpu(60 * minute + 1)
    data = chunk.raw("jdk.JVMInformation", 60 * minute, number(1000 * NOON) + number(pid)).build(ALL_TYPES)
    ticks = int.from_bytes(data[48:56], "big") + tick_error * minute * 2 * SECOND + pid
    return data[:48] + ticks.to_bytes(8, "big") + data[56:]


def missed_minutes(db):
    return db.rows(f"SELECT (start_time - {NOON}) / 60, (end_time - {NOON}) / 60 FROM gaps ORDER BY 1")


def test_a_chunk_splits_its_jvms_gap_though_the_tick_rate_is_off(db, file):
    db.load(*(file(minute_of_jvm(minute, 1, tick_error=1)) for minute in (0, 6, 3)))
    assert missed_minutes(db) == [(1, 3), (4, 6)]


@pytest.mark.parametrize("minutes", [(1, 90), (90, 1)])
def test_a_chunk_in_which_the_clock_was_stepped_is_missed_like_any_other(db, file, minutes):
    db.load(*(file(minute_of_jvm(minute, 1, tick_error=-59)) for minute in minutes))
    assert missed_minutes(db) == [(2, 90)]


def test_a_chunk_does_not_fill_the_gap_of_a_jvm_that_started_at_the_same_time(db, file):
    db.load(*(file(minute_of_jvm(minute, pid)) for minute, pid in ((0, 1), (2, 1), (1, 2))))
    assert missed_minutes(db) == [(1, 2)]


def test_a_gap_that_the_first_release_stored_is_filled_too(db, file):
    db.load(file(minute_of_jvm(0, 1)), file(minute_of_jvm(4, 1)))
    db.change("UPDATE _gap SET subject = NULL")
    db.change("UPDATE _chunk SET carry = json_remove(carry, '$.jvm')")
    db.load(file(minute_of_jvm(2, 1)))
    assert missed_minutes(db) == [(1, 2), (3, 4)]
    db.load(file(minute_of_jvm(3, 1)), file(minute_of_jvm(1, 1)))
    assert missed_minutes(db) == []
