"""`status` predicts the database's growth only from what a daemon has collected."""

import re

import pytest

from builders import NOON, Chunk, cpu_profile
from harness import ANY_PORT, DATA, TOKEN, Database, get, stackwell, wait_for

CANNOT_TELL = "cannot tell yet"


def status(db):
    return stackwell("status", "--db", db).stdout


def daily_plain_bytes(db):
    number, unit = re.search(r"a day takes ([\d.]+)(\w+) plain", status(db)).groups()
    return float(number) * {"B": 1, "kB": 2**10, "MB": 2**20, "GB": 2**30}[unit]


def minutes(first, count):
    """A recording with a chunk of 20 samples for each minute."""
    chunks = [Chunk(60 * minute, 60) for minute in range(first, first + count)]
    for chunk in chunks:
        for i in range(20):
            chunk.cpu(chunk.start + 1 + 3 * i, f"App.main;App.work{i}")
    return b"".join(chunk.build() for chunk in chunks)


def test_imports_alone_give_no_forecast(db, file, start_daemon):
    db.load(DATA / "jdk17-dump3.jfr.gz", DATA / "go126-cpu.pb.gz", DATA / "go126-heap.pb.gz")
    db.load("--service", "long", file(minutes(0, 130)))
    db.load("--service", "long-profile", file(cpu_profile({"main": 1}, duration=7200)))
    assert CANNOT_TELL in status(db)
    start_daemon().stop()
    assert CANNOT_TELL in status(db)
    assert "a day takes" not in status(db)


def test_an_hour_of_collection_gives_a_rate_that_imports_do_not_change(db, tmp_path, start_daemon):
    (tmp_path / "a.jfr").write_bytes(minutes(0, 10))
    daemon = start_daemon({"service": "jvm", "jfr": f"{tmp_path}/*.jfr", "interval": "100ms"})
    wait_for(lambda: db.total("cpu") == 200)
    assert CANNOT_TELL in status(db)

    (tmp_path / "b.jfr").write_bytes(minutes(10, 110))
    wait_for(lambda: db.total("cpu") == 2400)
    daemon.stop()
    two_hours = float(re.search(r"^jvm +([\d.]+)kB", status(db), re.MULTILINE)[1]) * 2**10
    rate = daily_plain_bytes(db)
    assert 11.9 * two_hours < rate < 12.1 * two_hours
    assert "Days left until max_size" in status(db)

    db.load("--service", "jvm", "--time", NOON + 5 * 3600, DATA / "jdk17-dump3.jfr.gz")
    db.load("--service", "other", "--time", NOON + 5 * 3600, DATA / "go126-heap.pb.gz")
    assert 0.5 * rate < daily_plain_bytes(db) < 1.1 * rate  # The file's pages are shared out by estimated sizes.

    stackwell("export", "--db", db, "-o", copy := Database(tmp_path / "copy.db"))
    assert CANNOT_TELL in status(copy)


def test_the_forecast_shares_the_space_between_full_detail_and_thinned_days(db, tmp_path, start_daemon):
    (tmp_path / "a.jfr").write_bytes(minutes(0, 120))
    daemon = start_daemon({"service": "jvm", "jfr": f"{tmp_path}/*.jfr"}, storage={"max_size": "1GiB"})
    wait_for(lambda: db.total("cpu") == 2400)
    text = status(db)
    sealed, thinned = (
        float(re.search(pattern, text)[1]) for pattern in (r"and ([\d.]+)kB sealed", r"thinned day takes ([\d.]+)kB")
    )
    days = float(re.search(r"So all 9000 days will be kept: the newest ([\d.]+) in full detail", text)[1])
    usable_mib = 1024 - 128 - 64
    assert (days * sealed + (9000 - days) * thinned) / 1024 == pytest.approx(usable_mib, rel=0.01)

    daemon.configure(storage={"max_size": "16MiB"})
    daemon.reload()
    assert "all but the current hour will be thinned. Raise max_size." in status(db)


def test_pushes_count_as_collected(db, start_daemon):
    daemon = start_daemon(listen=ANY_PORT, http={"token": TOKEN}, push={"enabled": True})

    def push(query, body):
        assert get(daemon, f"/ingest?{query}", "POST", body, Authorization=f"Bearer {TOKEN}").status == 200

    push(f"name=script&from={NOON}&until={NOON + 10}", b"main 1")
    assert CANNOT_TELL in status(db)
    push("name=jvm&format=jfr", minutes(0, 70))
    assert "Days left until max_size" in status(db)
    assert "leaves out 1 service " in status(db)
