"""A database that is deleted, replaced or truncated while the daemon runs."""

import contextlib
import json
import os
import pathlib
import shutil
import sqlite3
import subprocess

import pytest

from builders import Chunk, cpu_profile
from harness import ANY_PORT, Database, get, stackwell, wait_for


def count_of(db, service):
    """Returns the number of the service's profiles, or None while the database cannot be read."""
    done = db.shell(f"SELECT count(*) AS n FROM profiles WHERE service = '{service}'")
    return json.loads(done.stdout)[0]["n"] if done.returncode == 0 else None


def side_file(db, ending):
    return pathlib.Path(f"{db}{ending}")


@pytest.fixture
def daemon(db, serve, start_daemon, tmp_path):
    """A daemon whose database holds an imported profile, a recording that is still on disk, and some scrapes."""
    (tmp_path / "old.pb").write_bytes(cpu_profile({"main;old": 1}))
    db.load("--service", "imported", "--time", "-2h", tmp_path / "old.pb")
    (tmp_path / "a.jfr").write_bytes(Chunk().cpu(1).build())
    url = serve(lambda request: request.reply(cpu_profile({"main;work": 1}))).url
    daemon = start_daemon(
        {"service": "api", "pprof": url, "interval": "100ms", "profiles": ["cpu"]},
        {"service": "jvm", "jfr": tmp_path / "a.jfr", "interval": "100ms"},
        listen=ANY_PORT,
    )
    wait_for(lambda: count_of(db, "api") and count_of(db, "jvm"))
    return daemon


def check_recovery_and_stop(daemon, db):
    """Waits until the daemon collects into the file that has replaced its own, stops it, and checks that file."""
    wait_for(lambda: "collection goes on" in daemon.log.read_text())
    wait_for(lambda: "database_replaced" in db.shell("SELECT reason FROM gaps").stdout)
    before = count_of(db, "api")
    wait_for(lambda: count_of(db, "api") > before and count_of(db, "jvm"))
    wait_for(lambda: (db.state("api"), db.state("jvm"), get(daemon, "/readyz").status) == ("up", "up", 200))
    assert "another `stackwell run`" in db.compact(status=1).stderr
    daemon.stop()
    assert db.one("PRAGMA integrity_check") == "ok"
    assert db.one("SELECT sum(samples) FROM profiles WHERE service = 'jvm'") == 1
    assert db.reasons().count("database_replaced") == 1
    assert "retention 9000d" in stackwell("status", "--db", db).stdout


def delete_all(db):
    for path in db.path.parent.glob(f"{db.path.name}*"):
        path.unlink(missing_ok=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "destroy",
    [lambda db: db.path.unlink(), delete_all, lambda db: os.truncate(db.path, 0)],
    ids=["deleted", "deleted with its side files", "truncated"],
)
def test_a_lost_database_is_made_anew_with_a_gap_over_its_history(db, daemon, destroy):
    oldest = db.one("SELECT min(start_time) FROM profiles")
    destroy(db)
    check_recovery_and_stop(daemon, db)
    assert count_of(db, "imported") == 0
    assert db.rows("SELECT service, start_time FROM gaps WHERE reason = 'database_replaced'") == [("", oldest)]
    lost_range = ("--service", "api", "--from", "-1h", "--to", "-10m")
    assert "database_replaced" in stackwell("top", "--db", db, *lost_range).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "restore"),
    [("VACUUM INTO '{}'", os.rename), ("VACUUM INTO '{}'", shutil.copyfile), (".backup {}", shutil.copyfile)],
)
def test_a_backup_that_is_put_in_place_is_kept_and_continued(db, daemon, tmp_path, command, restore):
    backup = Database(tmp_path / "backup.db")
    subprocess.run(["sqlite3", "-readonly", db.path, command.format(backup)], check=True)
    newest = backup.one("SELECT max(end_time) FROM profiles")
    db.wait_for_polls("api", 3)
    restore(backup.path, db.path)
    check_recovery_and_stop(daemon, db)
    assert count_of(db, "imported") == 1
    assert db.one("SELECT start_time FROM gaps WHERE reason = 'database_replaced'") == pytest.approx(newest, abs=0.002)


def test_a_database_that_is_moved_away_is_left_whole(db, daemon, tmp_path):
    count = count_of(db, "api")
    db.path.rename(tmp_path / "moved.db")
    check_recovery_and_stop(daemon, db)
    moved = Database(tmp_path / "moved.db")
    assert moved.one("PRAGMA integrity_check") == "ok"
    assert count_of(moved, "api") >= count


def test_deleted_side_files_and_a_vacuum_lose_nothing(db, daemon):
    with contextlib.closing(sqlite3.connect(db.path, timeout=60, isolation_level=None)) as connection:
        connection.executescript("CREATE TABLE ballast AS SELECT zeroblob(1000000); PRAGMA wal_checkpoint(TRUNCATE)")
        db.wait_for_polls("api")
        connection.executescript("DROP TABLE ballast; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    db.wait_for_polls("api")
    count = count_of(db, "api")
    side_file(db, "-wal").unlink()
    wait_for(lambda: "nothing is lost" in daemon.log.read_text())
    wait_for(lambda: (count_of(db, "api") or 0) > count)
    daemon.stop()
    assert db.one("PRAGMA integrity_check") == "ok"
    assert "database_replaced" not in db.reasons()


@pytest.mark.slow
def test_a_foreign_file_at_the_path_is_left_alone(db, daemon, tmp_path):
    (tmp_path / "notes").write_text(text := "These are someone's notes.\n" * 100)
    (tmp_path / "notes").rename(db.path)
    wait_for(lambda: "not a database" in daemon.log.read_text())
    wait_for(lambda: get(daemon, "/readyz").status == 503)
    assert db.path.read_text() == text
    db.path.unlink()
    check_recovery_and_stop(daemon, db)
