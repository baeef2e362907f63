"""Sealing changes what stock SQL shows of an old hour, and nothing else."""

import contextlib
import gzip
import random
import re
import shutil
import signal
import sqlite3
import subprocess

import pytest

import native
from builders import NOON, Chunk, cpu_profile, heap_profile, pprof
from harness import BINARY, DATA, ENVIRONMENT, Database, folded, report, stackwell, wait_for

HOUR = (NOON // 3600 + 1) * 3600


def copy_of(db, path):
    return Database(shutil.copy(db.path, path))


@pytest.fixture(scope="module")
def sealed(history, tmp_path_factory):
    db = copy_of(history, tmp_path_factory.mktemp("sealed") / "profiles.db")
    db.compact("--seal-after", "1h")
    assert db.rows("SELECT DISTINCT sealed FROM samples") == [(1,)]
    return db


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_reports_and_the_extension_give_the_same_before_and_after(history, sealed, seed):
    dice = random.Random(seed)
    event = ("cpu", "heap", "alloc")[seed % 3]
    ends = [row[0] for row in history.rows(f"SELECT DISTINCT end_time FROM profiles WHERE event = '{event}'")]
    edges = sorted(dice.sample([*ends, *[HOUR, HOUR + 3600] * 10], 2))
    start, end = edges[0] + dice.choice([-0.001, 0]) - 0.001, edges[1] + dice.choice([0, 0.001])
    option, condition = dice.choice(
        [([], "1"), (["--service", "go"], "service = 'go'"), (["--select", '{zone="b"}'], "labels ->> 'zone' = 'b'")]
    )
    selection = ["--event", event, "--from", f"{start:.3f}", "--to", f"{end:.3f}", *option]
    commands = [
        ["top", "--format", "json", "--group-by", dice.choice(["thread", "instance"])],
        ["top", "--mean"],
        ["folded", "--by", "address", "--threads"],
        ["flame", "--format", "json"],
        ["graph", "--focus", "f1"],
        ["timeline", "--format", "csv"],
        ["diff", "--format", "json", "--base-from", NOON - 1, "--base-to", HOUR + 3600],
        ["export"],
    ]
    for command in commands:
        before, after = (
            stackwell(*command, *selection, "--db", db, text=False, status=None) for db in (history, sealed)
        )
        assert (before.returncode, before.stdout) == (after.returncode, after.stdout), command

    where = f"event = '{event}' AND end_time > {start:.3f} AND end_time <= {end:.3f} AND {condition}"
    for view in ("profiles", "samples"):
        query = f"SELECT * FROM {view} WHERE {where}"
        answers = [history.rows(query), history.rows(query, extended=True), sealed.rows(query, extended=True)]
        assert [sorted(answer, key=repr) for answer in answers[1:]] == [sorted(answers[0], key=repr)] * 2


def test_the_extension_answers_any_shape_of_query_as_the_views_do(history, sealed):
    for query in (
        f"SELECT count(*) FROM samples WHERE service = 'jvm' OR end_time > {HOUR} OR event = 'heap'",
        f"SELECT count(*) FROM samples WHERE service IN ('jvm', 'go') AND end_time BETWEEN '{NOON}' AND {HOUR}",
        f"SELECT count(*) FROM samples WHERE service = 'GO' COLLATE NOCASE AND start_time >= {HOUR} AND end_time < 'x'",
        "SELECT count(*) FROM profiles AS p JOIN samples AS s USING (end_time, service, event) WHERE p.value % 7 = 0",
        "SELECT DISTINCT typeof(end_time), typeof(value), typeof(value_ns), typeof(thread) FROM samples ORDER BY 3, 4",
    ):
        assert sealed.rows(query, extended=True) == history.rows(query), query


def test_the_summary_is_exact_by_hour_leaf_labels_and_thread(history, sealed):
    query = """SELECT cast((end_time + 3599.999) / 3600 AS INTEGER) AS hour, service, instance, labels, event, thread,
        frame, sum(samples), sum(value), sum(value_ns) FROM samples WHERE kind = 'delta' GROUP BY 1, 2, 3, 4, 5, 6, 7"""
    assert sealed.rows(query) == history.rows(query)
    shape = "SELECT DISTINCT end_time - start_time, end_time % 3600, stack = '[sealed];' || frame FROM samples"
    assert sealed.rows(shape) == [(3600, 0, 1)]

    means = """SELECT cast((end_time + 3599.999) / 3600 AS INTEGER) AS hour, instance,
        sum(value * (end_time - start_time)) / sum(end_time - start_time)
        FROM profiles WHERE kind = 'gauge' GROUP BY 1, 2"""
    assert sealed.rows(means) == [(*key, pytest.approx(mean)) for *key, mean in history.rows(means)]
    assert sealed.rows("SELECT DISTINCT typeof(value) FROM samples WHERE kind = 'gauge'") == [("real",)]


def test_a_gauge_that_a_sample_label_splits_off_is_averaged_over_all_snapshots(db, file):
    for time, samples in ((15, [("a", [4])]), (30, [("a", [4]), ("b", [10], {"pool": "x"})])):
        db.load("--sample-label", "pool", file(pprof(["goroutine/count"], samples, time=HOUR + time)))
    db.compact("--seal-after", "0s")
    assert db.rows("SELECT frame, value FROM samples ORDER BY 1") == [("a", 4), ("b", 5)]


def test_late_data_for_a_sealed_hour_counts_as_if_it_had_come_first(db, file, tmp_path):
    never_sealed = Database(tmp_path / "plain.db")
    for number, time in enumerate((100, 120, 110, 90, 125)):
        files = [file(cpu_profile({f"main;f{number % 2}": 1}, time=HOUR + time))]
        files.append(file(heap_profile({"main": (0, 1000 * number)}, time=HOUR + time)))
        for each in (db, never_sealed):
            each.load(*files)
        assert db.total("cpu") == never_sealed.total("cpu")
        db.compact("--seal-after", "1h")
    query = "SELECT * FROM samples ORDER BY end_time, event"
    assert db.rows(query, extended=True) == never_sealed.rows(query)
    assert db.rows("SELECT frame, samples FROM samples WHERE event = 'cpu' ORDER BY 1") == [("f0", 3), ("f1", 2)]
    assert db.total("heap") == pytest.approx(folded("--db", never_sealed, "--event", "heap")["main"], abs=0.5)


def test_counters_that_a_sealed_hour_has_are_not_stored_again(db, file):
    dumps = [file(heap_profile({"main": (100 * i, 0)}, time=HOUR + 10 * i)) for i in (1, 2, 3, 4)]
    db.load("--snapshots", *dumps[:3])
    db.compact("--seal-after", "1h")
    other = file(heap_profile({"main": (250, 1)}, time=HOUR + 25))
    assert "skipped its counters" in db.load("--snapshots", dumps[0], other).stderr
    assert db.total("alloc") == 200


def test_only_hours_older_than_seal_after_are_sealed_by_a_running_daemon(db, file, start_daemon, tmp_path):
    for age in ("-5h", "-1m"):
        db.load("--time", age, file(cpu_profile({f"main;{age}": 1})))
    start_daemon({"service": "idle", "jfr": str(tmp_path / "none")}, storage={"seal_after": "2h"})
    wait_for(lambda: db.stacks("cpu") == {"[sealed];-5h": 10**7, "main;-1m": 10**7})
    assert "is using it" in db.compact(status=1).stderr


def test_symbols_that_come_late_reach_a_sealed_hour_and_its_summary(db, file, start_daemon, shop, tmp_path):
    binary = shop / "libpricing.so"
    profile = file(native.address_profile(binary, native.function_addresses(binary, "^pricing::")))
    db.load("--time", "-5h", profile)
    db.compact("--seal-after", "1h")
    start_daemon({"service": "idle", "jfr": str(tmp_path / "none")}, symbols={"paths": [str(shop)]})
    named = folded(profile, "--binary", binary)
    wait_for(lambda: folded("--db", db) == named)
    assert set(db.stacks("cpu")) == {"[sealed];" + stack.rsplit(";", 1)[-1] for stack in named}
    assert db.total("cpu") == db.one("SELECT sum(value) FROM profiles") == sum(named.values())


@pytest.mark.slow
def test_a_kill_at_any_point_of_sealing_loses_and_doubles_nothing(db, file):
    dice = random.Random(1)
    chunk = Chunk(duration=60 * 3600)
    for _ in range(6000):
        chunk.cpu(dice.uniform(0, 60 * 3600), ";".join(f"p.f{dice.randrange(50)}" for _ in range(4)))
    db.load(file(chunk.build()))
    before, sealed_hours = folded("--db", db), "SELECT count(*) FROM profiles WHERE sealed"
    while db.one("SELECT count(*) FROM profiles WHERE NOT sealed"):
        done = db.one(sealed_hours)
        process = subprocess.Popen([BINARY, "compact", "--db", db.path, "--seal-after", "1h"], env=ENVIRONMENT)
        with contextlib.closing(sqlite3.connect(f"file:{db.path}?mode=ro", uri=True, timeout=30)) as watcher:
            while process.poll() is None and watcher.execute(sealed_hours).fetchone()[0] < done + dice.randint(1, 9):
                pass
            process.kill()
        assert process.wait() in (0, -signal.SIGKILL)
        assert (folded("--db", db), db.total("cpu")) == (before, 6000)
    assert db.one("PRAGMA integrity_check") == "ok"


@pytest.mark.parametrize("part", ["head", "body"])
def test_a_damaged_segment_is_reported_and_the_rest_stays_readable(sealed, tmp_path, start_daemon, db, part):
    copy_of(sealed, db.path)
    first = "(SELECT min(id) FROM _segment WHERE service = 'jvm' AND state = 'sealed')"
    db.change(f"UPDATE _block SET {part} = cast(substr({part}, 1, 40) || x'00' AS BLOB) WHERE segment_id = {first}")
    jvm, total = ["--service", "jvm", "--db"], "SELECT sum(value) AS n FROM samples WHERE service = 'jvm'"

    done = stackwell("folded", *jvm, db)
    assert re.search(r"segment \d+ of service jvm, 2025-06-15 15:00:00 to 16:00:00 UTC, is damaged", done.stderr)
    assert folded(*jvm, db) == folded(*jvm, sealed, "--from", HOUR)
    assert "1 segment is damaged" in report("top", *jvm, db)["note"]
    assert "is damaged" in db.shell(total, extended=True).stderr
    assert db.rows(total, extended=True) == sealed.rows(f"{total} AND end_time > {HOUR}")
    assert db.rows(total) == sealed.rows(total)
    assert "Damaged segments: 1" in stackwell("status", "--db", db).stdout
    # A narrow query does not open it.
    for narrow in (f"end_time > {HOUR + 1}", "service = 'go'"):
        assert db.shell(f"SELECT count(*) FROM samples WHERE {narrow}", extended=True).stderr == ""
    start_daemon({"service": "idle", "jfr": str(tmp_path / "none")})
    assert wait_for(db.reasons) == ["damaged_segment"]


def test_a_plain_segment_that_cannot_be_sealed_holds_up_no_other(history, db):
    copy_of(history, db.path)
    db.change("DELETE FROM _tree_run WHERE id = (1 << 32) + 1")
    assert "segment 1 of service go" in db.compact("--seal-after", "1h").stderr
    assert db.one("SELECT count(*) FROM _segment WHERE state IN ('open', 'closed')") == 1
    assert db.reasons() == ["damaged_segment"]


def test_the_extension_refuses_a_foreign_database(db):
    db.change("CREATE TABLE t (a)")
    assert "not Stackwell's" in db.shell("SELECT 1", extended=True).stderr


def test_export_writes_a_selection_as_a_plain_database(history, sealed, tmp_path, db, file):
    copy_of(sealed, db.path)
    db.load("--service", "go", file(b"junk"), status=1)
    out = Database(tmp_path / "incident.db")
    stackwell("export", "--db", db, "--service", "go", "--from", HOUR + 100, "--select", '{zone!="a"}', "-o", out)
    query = f"SELECT * FROM samples WHERE service = 'go' AND instance = 'b' AND end_time > {HOUR + 100}"
    assert sorted(out.rows("SELECT * FROM samples"), key=repr) == sorted(history.rows(query), key=repr)
    assert out.reasons() == ["bad_input"]
    assert sorted(path.name for path in tmp_path.glob("incident*")) == ["incident.db"]

    stackwell("export", "--format", "db", "--db", db, "--event", "heap", "-o", out)
    assert report("top", "--db", out) == report("top", "--db", history, "--event", "heap")
    assert "being read" in stackwell("export", "--format", "db", "--db", db, "-o", db, status=2).stderr


def test_a_database_of_format_1_with_both_tiers_is_read_whole(db):
    db.path.write_bytes(gzip.decompress((DATA / "format-1.db.gz").read_bytes()))
    assert db.rows("SELECT DISTINCT service, sealed FROM samples ORDER BY 1, 2") == [
        ("api", 0),
        ("api", 1),
        ("orders", 1),
        ("shop", 1),
    ]
    db.load("--service", "new", DATA / "go126-block.pb.gz")
    for selection, source in (
        (["--service", "api", "--to", "2026-01-15T04:00:00Z"], ["go126-cpu.pb.gz"]),
        (["--service", "api", "--from", "2026-01-15T04:00:00Z"], ["go119-cpu.pb.gz"]),
        (["--service", "api", "--event", "heap"], ["go126-heap.pb.gz"]),
        (["--service", "orders", "--threads"], ["jdk17.jfr.gz", "--threads"]),
        (["--service", "shop"], ["gperftools-cpu-pie.prof.gz"]),
    ):
        assert folded("--db", db, "--by", "address", *selection) == folded(
            DATA / source[0], "--by", "address", *source[1:]
        )
    assert "nothing new" in db.load("--service", "orders", DATA / "jdk17.jfr.gz").stderr
