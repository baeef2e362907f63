"""A database with a zeroed page, as the daemon, `compact` and `salvage` meet it."""

import random

import pytest

from builders import cpu_profile, random_stacks
from harness import stackwell, wait_for

PAGE_BYTES = 1024
HOURS = 6


def random_profile(dice, stack_count):
    return cpu_profile(dict.fromkeys(random_stacks(dice, stack_count), 1))


def make_damaged(db, file):
    """Imports some hours, and zeroes a page of the function names of the oldest."""
    for hour in range(HOURS, 0, -1):
        db.load("--service", "old", "--time", f"-{hour}h", file(random_profile(random.Random(hour), 100)))
    page = db.one("SELECT pageno FROM dbstat WHERE name = '_tree_string' AND pagetype = 'leaf' ORDER BY path LIMIT 1")
    with db.path.open("r+b") as database:
        database.seek((page - 1) * PAGE_BYTES)
        database.write(bytes(PAGE_BYTES))


@pytest.fixture
def churn(serve):
    """A target whose stacks are new at each scrape, so that the database keeps growing."""
    dice = random.Random(0)
    url = serve(lambda request: request.reply(random_profile(dice, 100))).url
    return {"service": "api", "pprof": url, "interval": "100ms", "profiles": ["cpu"]}


def wait_until_old_hours_are_gone_and_storing_goes_on(db, hours_left):
    wait_for(lambda: db.one("SELECT count(DISTINCT hour_end) FROM _segment WHERE service = 'old'") == hours_left)
    latest = "SELECT max(end_time) FROM _window WHERE covered_ms IS NULL"  # This leaves out sealed summaries.
    before = db.one(latest) or 0
    wait_for(lambda: (db.one(latest) or 0) > before)


@pytest.mark.slow
def test_the_daemon_salvages_the_file_when_it_reaches_max_size(db, file, start_daemon, churn):
    make_damaged(db, file)
    db.path.chmod(0o640)
    daemon = start_daemon(churn, storage={"max_size": "1MiB"})
    wait_for(lambda: "has been salvaged" in daemon.log.read_text())
    wait_until_old_hours_are_gone_and_storing_goes_on(db, 0)
    daemon.stop()
    assert db.one("PRAGMA integrity_check") == "ok"
    assert daemon.log.read_text().count("has been salvaged") == 1
    assert " 1 lost" in daemon.log.read_text()
    assert db.path.stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in db.path.parent.glob("profiles.db*")) == ["profiles.db", "profiles.db.lock"]


@pytest.mark.slow
def test_if_a_salvage_is_impossible_the_daemon_goes_around_the_damage(db, file, start_daemon, churn):
    make_damaged(db, file)
    (db.path.parent / "profiles.db.salvage").mkdir()  # The new file cannot be made, as if the disk were too small.
    daemon = start_daemon(churn, storage={"max_size": "1MiB"})
    wait_until_old_hours_are_gone_and_storing_goes_on(db, 1)
    assert daemon.log.read_text().count("cannot be salvaged") == 1
    assert db.one("SELECT service FROM gaps WHERE reason = 'damaged_segment'") == "old"


def test_compact_drops_a_damaged_hour(db, file):
    make_damaged(db, file)
    assert "has been salvaged" in db.compact("--retention", "210m").stderr
    assert db.total("cpu", "samples") in (300, 400)  # The edge of the retention falls within an hour.
    assert (db.one("PRAGMA integrity_check"), db.reasons()) == ("ok", ["database_damaged"])


def test_the_salvage_command_keeps_the_old_file_and_says_what_is_lost(db, file):
    make_damaged(db, file)
    damaged = db.path.read_bytes()
    assert "5 segments kept, 1 lost" in stackwell("salvage", "--db", db).stderr
    assert (db.one("PRAGMA integrity_check"), db.total("cpu", "samples")) == ("ok", 500)
    assert db.reasons() == ["damaged_segment", "database_damaged"]
    (kept,) = db.path.parent.glob("profiles.db.damaged-*")
    assert kept.read_bytes()[PAGE_BYTES:] == damaged[PAGE_BYTES:]


def test_an_error_about_damage_names_the_salvage_command(db, file):
    make_damaged(db, file)
    db.path.write_bytes(db.path.read_bytes()[: -4 * PAGE_BYTES])
    assert "`stackwell salvage`" in stackwell("top", "--db", db, status=1).stderr
    stackwell("salvage", "--db", db)
    assert db.one("PRAGMA integrity_check") == "ok"
    assert db.total("cpu", "samples") > 0
