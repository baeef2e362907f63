"""pprof profiles, from real Go programs and built ones, read as files."""

import json
import os

import pytest

from builders import NOON, cpu_profile, heap_profile, pprof
from harness import DATA, expected, folded, stackwell


def test_values_equal_those_of_google_pprof(db):
    db.load(DATA / "go126-cpu.pb.gz")
    assert db.stacks("cpu") == folded(DATA / "go126-cpu.pb.gz") == expected("go126-cpu.pb.gz", "cpu")
    for source in (["--db", db], [DATA / "go126-cpu.pb.gz"]):
        assert folded("--sample-index", "samples", *source) == expected("go126-cpu.pb.gz", "samples")


@pytest.mark.parametrize(
    ("types", "options", "rows"),
    [
        (["sample/count", "wall/microseconds"], {}, [("wall", "delta", 2, 3000, "ns")]),
        (
            ["samples/count", "wall/ms", "cpu/ms"],
            {},
            [("cpu", "delta", 2, 4 * 10**6, "ns"), ("wall", "delta", 2, 3 * 10**6, "ns")],
        ),
        (["samples/count"], {"period": ("cpu/nanoseconds", 5)}, [("cpu", "delta", 2, 2, "samples")]),
        (["cpu/seconds"], {}, [("cpu", "delta", None, 2 * 10**9, "ns")]),
        (["alloc_samples/count", "alloc_size/kilobytes"], {"duration": 5}, [("alloc", "delta", 2, 3072, "bytes")]),
        (["contentions/count", "delay/nanoseconds"], {}, [("lock", "cumulative", 2, 3, "ns")]),
        (["objects/count", "space/bytes"], {}, [("heap", "gauge", 2, 3, "bytes")]),
        (["goroutine/count"], {}, [("goroutine", "gauge", 2, 2, "samples")]),
        (["faults/count"], {"duration": 5}, [("faults", "delta", 2, 2, "count")]),
        (["x/widgets", "x/widgets"], {}, [("x", "gauge", None, 2, "widgets"), ("x_1", "gauge", None, 3, "widgets")]),
    ],
)
def test_sample_types_become_events(db, file, types, options, rows):
    db.load(file(pprof(types, [("main", [2, 3, 4][: len(types)])], **options)))
    assert db.rows("SELECT event, kind, samples, value, unit FROM samples ORDER BY 1") == rows


def test_a_block_profile_is_one_only_on_request(db):
    db.load("--event", "block", DATA / "go126-block.pb.gz")
    assert db.rows("SELECT DISTINCT event FROM profiles") == [("block",)]


def test_frames_are_spelled_as_the_contract_says(db, file):
    stacks = [["main+inlined", 0x1010, 0x20], [b"a;b\tc\x1b[2J\xff"], [b""], []]
    profile = file(pprof(["cpu/ns"], [(stack, [1]) for stack in stacks]))
    db.load(profile)
    want = {"main;inlined;app+0x210;0x20": 1, "a:b c [2J\ufffd": 1, "[unknown]": 1, "[no stack]": 1}
    assert db.stacks("cpu") == folded(profile) == want
    assert "\x1b" not in stackwell("top", profile).stdout


def test_drop_frames_applies_unless_raw(file):
    stacks = {"malloc;main;malloc(int);brk": 1, "main;calloc;malloc": 2}
    profile = file(cpu_profile(stacks, drop=".alloc", keep="calloc"))
    assert folded("--sample-index", 0, profile) == {"malloc;main": 1, "main;calloc": 2}
    assert folded("--sample-index", 0, "--raw", profile) == stacks


@pytest.mark.parametrize("name", ["go119-heap-seconds5.pb.gz", "go126-heap-seconds5.pb.gz"])
def test_gauges_that_go_has_differenced_are_skipped(db, name):
    assert "skipped" in db.load(DATA / name).stderr
    assert db.rows("SELECT event, kind, round(end_time - start_time) FROM profiles") == [("alloc", "delta", 5)]


def test_a_heap_beside_differenced_counters_is_kept_if_it_cannot_be_a_difference(db, file):
    db.load(file(heap_profile({"old": (0, 500), "new": (100, 0)}, duration=60)))
    assert db.rows("SELECT event, kind, value FROM profiles ORDER BY 1") == [
        ("alloc", "delta", 100),
        ("heap", "gauge", 500),
    ]


def test_the_same_content_counts_once(db, file):
    profile = cpu_profile({"main": 3})
    db.load(file(profile), file(profile))
    assert "nothing new" in db.load(file(profile)).stderr
    assert db.total("cpu", "samples") == 3


def test_time_is_the_flag_then_the_profile_then_the_file(db, file):
    in_microseconds = file(cpu_profile({"c": 1}, time=NOON / 1000))
    os.utime(in_microseconds, (NOON + 500, NOON + 500))
    db.load(file(cpu_profile({"b": 1})), in_microseconds)
    db.load("--time", NOON + 100, file(cpu_profile({"a": 1})))
    query = f"SELECT frame, start_time - {NOON}, end_time - {NOON} FROM samples ORDER BY 1"
    assert db.rows(query) == [("a", 90, 100), ("b", 0, 10), ("c", 490, 500)]


def test_snapshots_store_differences_and_a_restart_is_a_gap(db):
    def total(n):
        return sum(expected(f"go126-allocs-seq{n}.pb.gz", "alloc_space").values())

    for _ in range(2):
        db.load("--snapshots", *(DATA / f"go126-allocs-seq{n}.pb.gz" for n in (6, 1, 2, 3, 4, 5)))
    assert db.total("alloc") == total(3) - total(1) + total(6) - total(4)
    assert db.rows("SELECT kind, count(*) FROM profiles GROUP BY 1") == [("delta", 4), ("gauge", 6)]
    assert db.one("SELECT min(value) FROM samples") >= 0
    assert db.reasons() == ["restart"]


def test_a_restart_in_which_every_counter_grew_shows_in_the_mappings(db):
    db.load("--snapshots", *(DATA / f"go119-mutex-seq{n}.pb.gz" for n in (1, 6)))
    assert (db.total("lock"), db.reasons()) == (0, ["restart"])


@pytest.mark.parametrize(
    ("stacks", "options"),
    [
        ({"a": (90, 0), "b": (9000, 0)}, {}),
        ({"b": (9000, 0)}, {}),
        ({"a": (100, 0), "b": (200, 0)}, {"period": ("space/bytes", 1)}),
    ],
    ids=["fell", "vanished", "period"],
)
def test_each_sign_of_a_restart_resets_every_row(db, file, stacks, options):
    before = heap_profile({"a": (100, 0), "b": (100, 0)})
    db.load("--snapshots", file(before), file(heap_profile(stacks, time=NOON + 10, **options)))
    assert (db.total("alloc"), db.reasons()) == (0, ["restart"])


def test_snapshots_never_cover_the_same_time_twice(db, file):
    scrapes = [file(heap_profile({"a": (100 * n, 0)}, time=NOON + 10 * n)) for n in (1, 2, 3)]
    db.load("--snapshots", scrapes[0], scrapes[2])
    assert "skipped its counters" in db.load("--snapshots", *scrapes).stderr
    assert db.total("alloc") == 200


def test_lifetime_counters_are_never_added_to_deltas(db, file):
    db.load(file(heap_profile({"a": (5000, 0)})), file(heap_profile({"a": (70, 0)}, duration=5)))
    done = stackwell("folded", "--db", db, "--event", "alloc")
    assert done.stdout == "a 70\n"
    assert "left out the cumulative rows" in done.stderr


def test_a_gauge_is_weighted_by_time(db, file):
    scrapes = [
        file(heap_profile({"a": (0, size)}, time=NOON + time)) for time, size in ((0, 1000), (5, 3000), (45, 400))
    ]
    db.load("--snapshots", *scrapes)
    assert folded("--db", db) == {"a": round((1000 * 15 + 3000 * 5 + 400 * 40) / 60)}


def test_gauges_imported_in_any_order_do_not_overlap_and_instances_add_up(db, file):
    scrapes = [file(heap_profile({"a": (0, 1000)}, time=NOON + time)) for time in (10, 0, 5)]
    db.load(*scrapes)
    assert folded("--db", db) == folded(*scrapes) == {"a": 1000}
    db.load("--instance", "other", *(file(heap_profile({"a": (0, 500)}, time=NOON + time)) for time in (0, 10)))
    assert folded("--db", db) == {"a": 1500}


def test_sample_labels_are_summed_away_unless_listed_and_then_limited(db, file):
    samples = [("main", [1], {"span id": f"s{n}", "env": "sample's", "size": 8}) for n in range(150)]
    profile = file(pprof(["cpu/ns"], [*samples, ("main", [1000])]))
    db.load("--service", "plain", profile)
    assert db.rows("SELECT labels, value FROM samples") == [("{}", 1150)]

    db.load(
        "--label", "env=prod", "--sample-label", "span id", "--sample-label", "env", "--sample-label", "size", profile
    )
    values = {labels: value for labels, value in db.rows("SELECT labels, value FROM samples WHERE service = 'default'")}
    assert len(values) == 102
    assert values[json.dumps({"env": "prod", "size": "8", "span id": "[other]"}, separators=(",", ":"))] == 50
    assert values['{"env":"prod"}'] == 1000
    assert folded("--db", db, "--select", '{"span id"=~"s[0-4]"}') == {"main": 5}
