"""Retention when the clock has jumped ahead between two runs. tests/faults/test_clock.c has jumps within a run."""

import re
import subprocess

import pytest

from builders import cpu_profile
from harness import ANY_PORT, get, stackwell, unpacked, wait_for

MONTH = {"retention": "30d"}


def make_clock_seem_40_days_ahead(db):
    """Moves back the last time that the database trusts, which has the same effect as a jump of the clock."""
    db.change("UPDATE _clock SET trusted_ms = trusted_ms - 40 * 86400000")


@pytest.fixture
def jumped(db, file, start_daemon):
    """A database that a daemon seems to have left 40 days ago, with one profile of that time."""
    daemon = start_daemon(storage=MONTH)
    wait_for(lambda: db.one("SELECT trusted_ms FROM _clock"))
    daemon.stop()
    db.load("--time", "-40d", file(cpu_profile({"main": 1})))
    make_clock_seem_40_days_ahead(db)
    return db


def test_the_daemon_says_what_it_holds_back_and_how_to_confirm_it(jumped, start_daemon):
    daemon = start_daemon(storage=MONTH, listen=ANY_PORT)
    advice = f"holds back 1 hour of history.* run `stackwell confirm-clock --db {jumped}`"
    wait_for(lambda: re.search(advice, daemon.log.read_text()))
    wait_for(lambda: re.search(rb"\nstackwell_retention_lag_seconds 3\.?45", get(daemon, "/metrics").body))
    assert re.search(advice, stackwell("status", "--db", jumped).stdout)
    assert jumped.total("cpu", "samples") == 1

    assert "retention will delete" in stackwell("confirm-clock", "--db", jumped).stderr
    wait_for(lambda: jumped.total("cpu") == 0 and "trusts the clock again" in daemon.log.read_text())
    assert "holds back" not in stackwell("status", "--db", jumped).stdout


def test_compact_holds_back_the_stored_retention_but_not_one_that_is_typed(jumped):
    assert "holds back 1 hour" in jumped.compact().stderr
    assert jumped.total("cpu", "samples") == 1
    jumped.compact("--retention", "30d")
    assert jumped.total("cpu") == 0


def test_for_a_database_of_format_1_the_trusted_time_is_that_of_its_newest_data(db, start_daemon):
    db.path.write_bytes(unpacked("format-1-work.db.gz"))
    # A row in _policy shows that a daemon has run on the file.
    db.change("INSERT INTO _policy VALUES (1, 2, 3, 4)")
    daemon = start_daemon(storage=MONTH)
    wait_for(lambda: "holds back 4 hours" in daemon.log.read_text())
    assert db.total("cpu", "samples") == 1 + 2 + 3 + 4 + 5


def test_the_first_daemon_compares_the_clock_with_that_of_the_latest_import(db, file, start_daemon):
    db.load("--time", "-40d", file(cpu_profile({"main": 1})))
    make_clock_seem_40_days_ahead(db)
    daemon = start_daemon(storage=MONTH)
    wait_for(lambda: "holds back 1 hour" in daemon.log.read_text())
    assert db.total("cpu", "samples") == 1


def test_a_gap_that_a_wrong_clock_has_stretched_ends_once_the_clock_is_right(db, start_daemon):
    daemon = start_daemon()
    wait_for(lambda: db.one("SELECT trusted_ms FROM _clock"))
    daemon.stop()
    stretched = """INSERT INTO _gap (start_time, end_time, service, instance, reason, count, detail)
        VALUES (unixepoch() - 60, unixepoch() + 40 * 86400, 'api', '', 'not_running', 1, '')"""
    subprocess.run(["sqlite3", db.path, stretched], check=True)
    daemon.start()
    wait_for(lambda: db.one("SELECT end_time <= unixepoch() + 1 FROM gaps WHERE service = 'api'"))
    assert db.one("SELECT end_time - start_time FROM gaps WHERE service = 'api'") >= 60
