"""Metrics are charted by their meaning, and keep it through sealing and thinning."""

import struct

import pytest

from builders import ALL_TYPES, NOON, SECOND, Chunk, cpu_profile, number
from harness import ANY_PORT, Database, get, report, stackwell, wait_for

MS = SECOND // 1000
OFFSET = -NOON % 60
START = NOON + OFFSET  # The times of these tests count from this full minute.


def recording(start=0, duration=60, cores=1.0, resident=100, pauses=()):
    """A JVM on four processors that reports each second. Each pause is its start in seconds and its length in ms."""
    start += OFFSET
    chunk = Chunk(start, duration).raw("jdk.CPUInformation", start, number(4))
    for second in range(start + 1, start + duration + 1):
        chunk.raw("jdk.CPULoad", second, struct.pack(">ff", cores / 8, cores / 8))
        chunk.raw("jdk.ResidentSetSize", second, number(resident))
        chunk.raw("jdk.ContainerCPUThrottling", second, number(second * 100 * MS))
        chunk.cpu(second - 0.5)
    for at, length in pauses:
        chunk.raw("jdk.GCPhasePause", OFFSET + at, number(2 * length * MS))
    return chunk.build(ALL_TYPES)


def column(db, metric, name, *options):
    return [point[name] for point in report("timeline", "--db", db, "--metric", metric, *options)["points"]]


TWO_MINUTES = ["--from", START, "--to", START + 120, "--step", "30s"]


def test_instances_add_up_and_one_that_replaces_another_does_not(db, file):
    db.load("--instance", "steady", "--service", "a", file(recording(0, 120, cores=2, resident=1000)))
    db.load("--instance", "old", "--service", "b", file(recording(0, 45)))
    db.load("--instance", "new", "--service", "b", file(recording(45, 75)))
    assert column(db, "process_cpu", "rate", *TWO_MINUTES) == [3] * 4
    assert column(db, "resident_memory", "value", *TWO_MINUTES) == [1100] * 4
    assert column(db, "resident_memory", "value", "--service", "b", *TWO_MINUTES) == [100] * 4
    by_service = report("timeline", "--db", db, "--metric", "process_cpu", "--group-by", "service")["by_group"]
    assert [(group["name"], group["total"]) for group in by_service] == [("a", 240 * SECOND), ("b", 120 * SECOND)]


def test_a_counter_is_followed_across_chunks_and_imports(db, file):
    for start in (0, 60):
        db.load(file(recording(start)))
    assert db.rows("SELECT count(*), min(value), max(value) FROM metrics WHERE name = 'cpu_throttled'") == [
        (119, 100 * MS, 100 * MS)
    ]
    assert column(db, "cpu_throttled", "rate", *TWO_MINUTES) == [0.1] * 4


def test_no_pause_is_zero_and_no_recording_is_no_data(db, file):
    db.load(file(recording(0, 90, pauses=[(25, 10_000)])))
    assert column(db, "gc_pause", "value", *TWO_MINUTES) == [5 * SECOND, 5 * SECOND, 0, None]


def test_a_short_range_is_compared_with_its_own_part_of_the_rows(db, file):
    db.load(file(recording()))
    found = report("top", "--db", db, "--from", START + 10, "--to", START + 12.6)
    assert found["process_cpu_ns"] == 2 * SECOND and found["remarks"][0].startswith("Process CPU: 2.60s, 1 cores")


def test_process_cpu_is_null_unless_all_of_the_selection_has_it(db, file):
    db.load("--service", "jvm", file(recording()))
    db.load("--service", "go", file(cpu_profile({"main": 1}, time=START, duration=10)))
    cpu = {
        service: report("top", "--db", db, "--select", f'{{service=~"{service}"}}', "--sample-index", "samples")
        for service in ("jvm", "go", ".*")
    }
    assert [found["process_cpu_ns"] for found in cpu.values()] == [60 * SECOND, None, None]
    assert "Process CPU of the JVMs among these: 60s" in cpu[".*"]["remarks"][0]


def test_the_route_charts_a_metric_and_bad_options_are_explained(db, file, start_daemon):
    db.load(file(recording()))
    assert b'"rate_unit":"cores"' in get(
        start_daemon(listen=ANY_PORT), "/api/v1/timeline?metric=process_cpu&format=json"
    ).body.replace(b" ", b"")
    assert "gc_pause" in stackwell("timeline", "--db", db, "--metric", "gc", status=2).stderr
    assert "no stacks" in stackwell("timeline", "--db", db, "--metric", "gc_pause", "--focus", "a", status=2).stderr
    assert "jdk.GCCPUTime" in stackwell("timeline", "--db", db, "--metric", "gc_cpu").stderr


PAUSES = [(10, 20), (20, 30), (30, 1500), (40, 40), (70, 100)]
AMOUNTS = "SELECT name, sum(value) FROM metrics WHERE unit = 'ns' GROUP BY 1"
LEVELS = (
    "SELECT CAST(end_time - 0.0005 AS INTEGER) / 60, avg(value) FROM metrics WHERE name = 'resident_memory' GROUP BY 1"
)
LONG_PAUSES = """SELECT start_time, end_time, value FROM metrics
    WHERE name = 'gc_pause' AND value >= 1e8 AND value > (end_time - start_time - 0.002) * 1e9 ORDER BY 1"""


def check_that_it_keeps_the_meaning(plain, db):
    for extended in (False, True):
        for query in (AMOUNTS, LONG_PAUSES):
            assert db.rows(query, extended=extended) == plain.rows(query) != []
        assert dict(db.rows(LEVELS, extended=extended)) == pytest.approx(dict(plain.rows(LEVELS)), abs=1)
        assert db.rows("SELECT 1 FROM metrics WHERE unit NOT IN ('ns', 'bytes')", extended=extended) == []
    wanted, found = (report("timeline", "--db", each, "--select", '{instance="tomcat"}') for each in (plain, db))
    assert (
        found["pauses"] == wanted["pauses"] and found["remarks"] == wanted["remarks"] and found["sampled_thread_time"]
    )


def test_sealing_keeps_sums_levels_and_long_pauses(db, file, tmp_path):
    plain = Database(tmp_path / "plain.db")
    for each in (plain, db):
        each.load("--instance", "tomcat", file(recording(0, 120, pauses=PAUSES)))
    db.compact("--seal-after", "0s")
    check_that_it_keeps_the_meaning(plain, db)


def test_thinning_keeps_sums_levels_and_long_pauses(tiers):
    assert "thinned" in report("top", "--db", tiers.tiered, "--select", '{instance="tomcat"}')["note"]
    check_that_it_keeps_the_meaning(*tiers)


def test_deleting_from_a_sealed_hour_takes_just_those_pauses_out_of_its_summary(db, file):
    db.load("--service", "jvm", file(recording(0, 120, pauses=PAUSES)))
    db.compact("--seal-after", "0s")
    stackwell("delete", "--db", db, "--service", "jvm", "--from", START + 15, "--to", START + 35)
    assert db.rows("SELECT value FROM metrics WHERE name = 'gc_pause' ORDER BY end_time") == [(60 * MS,), (100 * MS,)]


@pytest.mark.slow
def test_a_hub_knows_how_a_forwarded_recording_was_made(db, file, hub, start_daemon):
    db.load(file(recording(0, 20, pauses=[(5, 1500)])))
    start_daemon(forward=[{"url": hub.url}])
    wanted = report("top", "--db", db)
    assert wanted["sampled_thread_time"] and wanted["gc_pause_ns"] == 1500 * MS
    wait_for(lambda: report("top", "--db", hub.db, status=None) == wanted)
