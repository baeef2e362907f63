"""A database of format 2 is read whole. It has all three tiers, and what it holds is known from outside it.

To make the database again, run this file as a script with PYTHONPATH=tests/support. That is allowed only until format 2
is released.
"""

import gzip
import pathlib
import subprocess
import tempfile

import pytest

from harness import DATA, Database, expected, folded, own_top, stackwell, unpacked
from history import MIDNIGHT, make_tiers

HEAPS = [DATA / f"go126-allocs-seq{number}.pb.gz" for number in (1, 2, 3)]
TOMCAT = DATA / "tomcat-incidents.jfr.gz"


def make_fixture(folder):
    db = make_tiers(folder).tiered
    stackwell("delete", "--db", db, "--service", "busy", "--from", MIDNIGHT)
    db.load("--service", "sealed", "--instance", "go", "--snapshots", *HEAPS)
    db.load("--service", "sealed", "--instance", "jvm", "--threads", DATA / "ap-cpu-alloc-lock.jfr.gz")
    db.compact("--seal-after", "0s")
    db.load("--service", "plain", "--instance", "jvm", "--threads", "--raw", DATA / "jdk17-dump3.jfr.gz")
    subprocess.run(
        ["sqlite3", db.path, "UPDATE _content SET path = ''; UPDATE _chunk SET path = ''; VACUUM"], check=True
    )
    (DATA / "format-2.db.gz").write_bytes(gzip.compress(db.path.read_bytes(), mtime=0))


@pytest.fixture(params=["as it is", "after a writer"])
def old(db, request):
    db.path.write_bytes(unpacked("format-2.db.gz"))
    assert db.one("PRAGMA user_version") == 2
    if request.param == "after a writer":
        db.compact("--seal-after", "36500d")
    return db


def test_its_plain_hour_has_every_stack_for_stock_sqlite(old):
    stacks = "SELECT stack, sum(value) FROM samples WHERE service = 'plain' AND event = 'cpu' AND NOT sealed GROUP BY 1"
    assert dict(old.rows(stacks)) == folded("--db", old, "--service", "plain") == expected("jdk17-dump3.jfr.gz", "cpu")


def test_its_sealed_hours_have_every_stack_and_snapshot(old):
    assert old.rows("SELECT DISTINCT sealed FROM samples WHERE service = 'sealed'") == [(1,)]
    wanted = expected("ap-cpu-alloc-lock.jfr.gz", "cpu")
    assert sum(folded("--db", old, "--service", "sealed", "--event", "cpu").values()) == sum(wanted.values())
    heaps = old.rows(
        "SELECT sum(value) FROM samples WHERE service = 'sealed' AND event = 'heap' GROUP BY end_time", extended=True
    )
    assert heaps[::2] == [(sum(expected(path.name, "inuse_space").values()),) for path in HEAPS[::2]]


def test_its_thinned_day_has_its_totals_attributes_and_metrics(old, tmp_path):
    assert folded("--db", old, "--service", "busy", "--event", "cpu", "--unit", "ns")["main;serve;hot"] == 27 * 10**9
    assert old.one("SELECT sum(samples) FROM samples WHERE attributes ->> 'route' = '/hot'") == 3 * 900
    assert own_top("--db", old, "--service", "busy", "--event", "park") == own_top("--event", "park", TOMCAT) != {}
    fresh = Database(tmp_path / "fresh.db")
    fresh.load("--service", "busy", TOMCAT)
    process_cpu = "SELECT sum(value) FROM metrics WHERE service = 'busy' AND name = 'process_cpu'"
    assert old.one(process_cpu) == fresh.one(process_cpu) > 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        make_fixture(pathlib.Path(name))
