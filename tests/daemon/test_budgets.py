"""Retention, max_size, memory_limit, and a database that cannot be written."""

import contextlib
import itertools
import os
import random
import re
import resource
import sqlite3
import subprocess
import time

import pytest

from builders import NOON, Chunk, cpu_profile, heap_profile, random_stacks
from harness import DATA, IS_SANITIZED, Daemon, Database, folded, get, stackwell, wait_for

MIB = 2**20
TABLES = [
    "_series",
    "_segment",
    "_block",
    "_tree_string",
    "_tree_frame",
    "_tree_run",
    "_window",
    "_window_samples",
    "_admitted_value",
    "_gap",
]


def recording(start, hours, stacks_an_hour):
    """`start` is in seconds after NOON."""
    dice, chunk = random.Random(start), Chunk(start=start, duration=hours * 3600)
    for hour in range(hours):
        for stack in random_stacks(dice, stacks_an_hour):
            chunk.cpu(start + hour * 3600 + dice.randrange(3600), stack, thread=f"t{dice.random()}")
    return chunk.build()


def target(url, service="api", **options):
    return {"service": service, "pprof": url, "interval": "100ms", "profiles": ["cpu"], **options}


def size_of(db):
    total = 0
    for ending in ("", "-wal"):
        with contextlib.suppress(FileNotFoundError):
            total += os.stat(f"{db}{ending}").st_size
    return total


def test_retention_shrinks_the_file_and_leaves_no_orphans(db, file):
    old = file(recording(0, 3, 1000))
    assert "older than the retention of 30d" in db.load("--threads", old).stderr
    db.load("--time", "-3d", "--label", "zone=old", file(cpu_profile({"old": 1})))
    os.utime(junk := file(b"junk"), (NOON, NOON))
    db.load(junk, status=1)
    db.compact()
    assert (db.total("cpu", "samples"), db.reasons()) == (3001, ["bad_input"])
    full_bytes = size_of(db)

    db.compact("--retention", "2d")
    assert [table for table in TABLES if db.one(f"SELECT count(*) FROM {table}")] == []
    assert size_of(db) < full_bytes / 3
    assert "nothing new" in db.load(old).stderr
    for path in db.path.parent.glob("input-*"):
        path.unlink()
    db.compact("--retention", "2d")
    assert db.one("SELECT (SELECT count(*) FROM _chunk) + (SELECT count(*) FROM _content)") == 0


def test_an_old_file_is_not_read_again_even_if_it_was_renamed(db, start_daemon, tmp_path):
    (folder := tmp_path / "jfr").mkdir()
    (folder / "a.jfr").write_bytes(recording(0, 1, 10))
    config = {"service": "jvm", "jfr": str(folder), "interval": "100ms"}
    daemon = start_daemon(config)
    wait_for(lambda: db.total("cpu") == 10)
    (folder / "a.jfr").rename(folder / "b.jfr")
    wait_for(lambda: db.one("SELECT path FROM _chunk").endswith("b.jfr"))
    daemon.stop()
    db.compact("--retention", "1d")
    start_daemon(config)
    db.wait_for_polls("jvm")
    assert db.total("cpu") == 0


def test_a_watermark_outlives_its_file_while_its_samples_are_there(db, file):
    content = recording(0, 1, 10)
    db.load("--time", "-1h", path := file(content))
    path.unlink()
    db.compact("--retention", "1d")
    db.load("--time", "-1h", file(content))
    assert db.total("cpu") == 10


@pytest.mark.slow
@pytest.mark.parametrize("thin", [False, True])
def test_a_backlog_larger_than_max_size_leaves_its_newest_hours(db, start_daemon, tmp_path, thin):
    # The files are small, because the write-ahead log is only sure to have room for a commit of an eighth of max_size.
    hours, stacks = 240 if thin else 320, 160
    for hour in range(hours):
        (tmp_path / f"{hour:03}.jfr").write_bytes(recording(hour * 3600, 1, stacks))
    storage = {"max_size": "4MiB", "thin": thin}
    start_daemon({"service": "jvm", "jfr": f"{tmp_path}/*.jfr", "interval": "100ms"}, storage=storage)
    sizes = []
    wait_for(lambda: sizes.append(size_of(db)) or db.one("SELECT count(*) FROM _chunk") == hours)
    assert max(sizes) <= 4 * MIB
    if thin:
        assert db.total("cpu") == hours * stacks
    else:
        assert 0 < db.total("cpu") < hours * stacks
    assert sum(folded("--db", db, "--from", NOON + (hours - 2) * 3600).values()) >= 2 * stacks - 1
    assert db.reasons() == []


def test_status_says_what_takes_the_room(db, file):
    db.load("--service", "api", "--time", "-30h", DATA / "go126-cpu.pb.gz")
    db.load("--service", "api", DATA / "go119-cpu.pb.gz", "--time", "now")
    db.load("--service", "web\N{EURO SIGN}", "--time", "now", DATA / "go126-heap.pb.gz")
    db.compact()
    text = stackwell("status", "--db", db).stdout
    assert re.search(r"^api +[\d.]+kB +1 +[\d.]+kB +[\d.]+kB +1 ", text, re.MULTILINE)
    assert re.search(r"^web\N{EURO SIGN} +[\d.]+kB +1 +0 +0 +0 ", text, re.MULTILINE)
    assert re.search(r"History: .* \(1d[67]h\)", text)
    assert "cannot tell yet how fast the database grows" in text


@pytest.fixture
def churn(serve):
    """A target whose stacks are new at each scrape."""
    dice = random.Random(1)
    return serve(lambda request: request.reply(cpu_profile(dict.fromkeys(random_stacks(dice, 30), 1))))


def wait_for_more(db):
    latest = "SELECT max(end_time) FROM profiles WHERE service = 'api'"
    before = db.one(latest)
    wait_for(lambda: db.one(latest) != before)


@pytest.mark.slow
def test_a_reader_that_blocks_checkpoints_pauses_storing_within_max_size(db, start_daemon, churn):
    daemon = start_daemon(target(churn.url), storage={"max_size": "4MiB"})
    wait_for(lambda: db.total("cpu"))
    with contextlib.closing(sqlite3.connect(f"file:{db}?mode=ro", uri=True, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM profiles").fetchall()
        cause = "a reader holds a transaction open"
        assert cause in wait_for(lambda: db.one("SELECT detail FROM gaps WHERE reason = 'storage_error'"))
        assert cause in stackwell("status", "--db", db).stdout
        asked = len(churn.requests)
        wait_for(lambda: len(churn.requests) > asked + 10)
        assert os.stat(f"{db}-wal").st_size <= MIB
    wait_for_more(db)
    wait_for(lambda: "not storing" not in stackwell("targets", "--db", db).stdout)
    assert [daemon.log.read_text().count(text) for text in ("nothing can be stored", "storing again")] == [1, 1]


def test_write_errors_are_survived_and_recordings_are_caught_up(db, start_daemon, churn, tmp_path):
    daemon = start_daemon(target(churn.url), {"service": "jvm", "jfr": f"{tmp_path}/*.jfr", "interval": "100ms"})
    wait_for(lambda: db.total("cpu"))
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (20000, -1))
    wait_for(lambda: "not storing: database" in stackwell("status", "--db", db, status=None).stdout)
    (tmp_path / "late.jfr").write_bytes(recording(0, 1, 50))
    wait_for(lambda: daemon.holds(tmp_path / "late.jfr"))
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    wait_for(lambda: db.one("SELECT sum(value) FROM samples WHERE service = 'jvm'") == 50)
    wait_for_more(db)
    wait_for(lambda: db.rows("SELECT DISTINCT service, reason FROM gaps") == [("api", "storage_error")])
    assert db.one("PRAGMA integrity_check") == "ok"


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "test", folder], capture_output=True).returncode:
        pytest.skip("needs to mount a file system")
    yield folder
    subprocess.run(["umount", "-l", folder], check=True)


def fill(path):
    with contextlib.suppress(OSError), path.open("wb", buffering=0) as file:
        while file.write(bytes(4096)):
            pass


@pytest.mark.slow
@pytest.mark.parametrize("is_new", [True, False])
def test_the_daemon_starts_on_a_full_disk_and_resumes_by_itself(small_disk, tmp_path, churn, is_new):
    db = Database(small_disk / "profiles.db")
    if not is_new:
        db.load("--service", "old", DATA / "go126-cpu.pb.gz")
    (tmp_path / "a.jfr").write_bytes(recording(0, 1, 50))
    fill(small_disk / "ballast")
    targets = [target(churn.url), {"service": "jvm", "jfr": f"{tmp_path}/*.jfr", "interval": "100ms"}]
    daemon = Daemon(db, targets, {}, tmp_path)
    try:
        for round_number in (1, 2):
            wait_for(lambda count=round_number: daemon.log.read_text().count("nothing can be stored") >= count)
            assert re.search("disk is full|No space left", daemon.log.read_text())
            asked = len(churn.requests)
            wait_for(lambda asked=asked: len(churn.requests) > asked + 2)
            (small_disk / "ballast").unlink()
            wait_for(lambda count=round_number: daemon.log.read_text().count("storing again") >= count)
            wait_for(lambda: db.one("SELECT sum(value) FROM samples WHERE service = 'jvm'") == 50)
            wait_for(lambda: db.state("api") == "up" and "storage_error" in db.reasons())
            if round_number == 1:
                fill(small_disk / "ballast")
    finally:
        print(daemon.log.read_text())
        daemon.stop()
    assert db.one("PRAGMA integrity_check") == "ok"


@pytest.mark.slow
def test_more_counters_than_memory_holds_are_shed_with_a_gap(db, serve, start_daemon):
    stacks = [f"main;a{i % 200};b{i // 200}" for i in range(30000)]
    profile = heap_profile({"main": (0, 50), **dict.fromkeys(stacks, (100, 0))})
    url = serve(lambda request: request.reply(profile)).url
    daemon = start_daemon(
        *(target(url, f"s{i}", profiles=["heap"], interval="1s") for i in range(12)), memory_limit="64MiB"
    )
    wait_for(lambda: db.one("SELECT count(*) FROM gaps WHERE reason = 'overload' AND event = 'alloc' AND count > 1"))
    wait_for(lambda: db.one("SELECT count(DISTINCT service) FROM profiles WHERE event = 'heap'") == 12)
    assert 0 < db.one("SELECT count(DISTINCT service) FROM profiles WHERE event = 'alloc'") < 12
    assert set(db.reasons()) == {"overload"}
    assert db.rows("SELECT service FROM gaps GROUP BY service, event HAVING count(*) > 2") == []
    assert IS_SANITIZED or daemon.peak_mib() <= 64


@pytest.mark.slow
def test_ever_new_stacks_close_segments_and_a_query_too_large_is_refused(db, serve, start_daemon):
    serial = itertools.count()

    def answer(request):
        prefix = f"{next(serial)}{'x' * 300}"
        request.reply(cpu_profile({f"main;{prefix}{i}": 1 for i in range(2000)}))

    url = serve(answer).url
    daemon = start_daemon(*(target(url, f"s{i}") for i in range(4)), memory_limit="64MiB", listen="127.0.0.1:0")
    wait_for(lambda: (db.one("SELECT sum(samples) FROM profiles") or 0) >= 160_000)
    # While the writer holds large call trees, any query may be told to try again.
    wait_for(lambda: b"the query needs more memory than memory_limit leaves" in get(daemon, "/api/v1/top").body)
    wait_for(lambda: get(daemon, f"/api/v1/top?service=s0&from={time.time() - 0.5:.3f}").status == 200)
    assert db.one("SELECT count(*) FROM _segment WHERE state = 'closed'") > 0
    assert IS_SANITIZED or daemon.peak_mib() <= 64
