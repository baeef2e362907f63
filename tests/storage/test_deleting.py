"""`stackwell delete` removes a service or a range of it, and nothing else."""

import shutil

import pytest

from builders import NOON, Chunk, cpu_profile
from harness import DATA, Database, folded, stackwell, wait_for
from history import BUSY_HOURS, hours_by_tier

WINDOWS = "SELECT end_time, instance, event, value FROM profiles WHERE kind = 'delta' ORDER BY 1, 2, 3, 4"


def delete(db, *arguments, **options):
    return stackwell("delete", "--db", db, *arguments, **options)


@pytest.mark.parametrize("tier", ["thinned", "sealed", "plain"])
def test_a_range_goes_from_any_tier_and_becomes_a_gap(tiers, db, tier):
    shutil.copy(tiers.tiered.path, db.path)
    hour = hours_by_tier(db)[tier][-1]
    start, end = hour + 65, hour + 3000
    before = db.rows(WINDOWS, extended=True)
    wanted = [row for row in before if not start < row[0] <= end]
    delete(db, "--service", "busy", "--from", start, "--to", end)

    assert db.rows(WINDOWS, extended=True) == wanted != before
    assert db.total("cpu") == sum(row[3] for row in wanted if row[2] == "cpu")  # The summaries have followed.
    gaps = db.rows("SELECT start_time, end_time FROM gaps WHERE reason = 'deleted'")
    assert len(gaps) == 1 and hour <= gaps[0][0] < gaps[0][1] <= end


def test_a_whole_service_goes_with_its_gaps_and_its_space(tiers, db, file):
    shutil.copy(tiers.tiered.path, db.path)
    db.load("--service", "other", file(cpu_profile({"main": 3}, time=BUSY_HOURS[0])))
    delete(db, "--service", "busy")
    assert db.rows("SELECT service, stack, samples FROM samples") == [("other", "main", 3)]
    assert db.rows("SELECT 1 FROM gaps UNION SELECT 1 FROM metrics") == []
    assert db.path.stat().st_size < tiers.tiered.path.stat().st_size / 5


def test_a_running_daemon_goes_on_and_reads_no_file_again(db, start_daemon, tmp_path):
    (tmp_path / "a.jfr").write_bytes(Chunk().cpu(1, "App.old").cpu(5, "App.old").build())
    daemon = start_daemon({"service": "jvm", "jfr": f"{tmp_path}/*.jfr", "interval": "100ms"})
    wait_for(lambda: db.total("cpu") == 2)
    delete(db, "--service", "jvm", "--to", NOON + 3)
    (tmp_path / "b.jfr").write_bytes(Chunk(10).cpu(11, "App.new").build())
    wait_for(lambda: db.stacks("cpu") == {"App.old": 1, "App.new": 1})

    delete(db, "--service", "jvm")
    daemon.stop()
    daemon.start()
    (tmp_path / "c.jfr").write_bytes(Chunk(20).cpu(21, "App.newer").build())
    wait_for(lambda: db.total("cpu"))
    db.wait_for_polls("jvm")
    assert folded("--db", db) == {"App.newer": 1}


def test_a_file_that_was_imported_is_not_imported_again(db):
    db.load(DATA / "go126-cpu.pb.gz")
    delete(db, "--service", "default")
    db.load(DATA / "go126-cpu.pb.gz")
    assert db.total("cpu") == 0


def test_mistakes_delete_nothing(db):
    db.load(DATA / "go126-cpu.pb.gz")
    before = db.total("cpu")
    assert "--service NAME" in delete(db, status=2).stderr
    assert "no data of service defualt" in delete(db, "--service", "defualt").stderr
    delete(db, "--service", "default", "--from", "soon", status=2)
    missing = Database(db.path.with_name("missing.db"))
    delete(missing, "--service", "default", status=1)
    assert db.total("cpu") == before > 0 and not missing.path.exists()
