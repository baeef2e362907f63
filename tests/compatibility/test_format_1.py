"""A database that the first release wrote gives the answers that it gave then, whatever has been done to it since."""

import fcntl
import subprocess

import pytest
import released
from released import FOREVER, NEW_EVENT, Server

from harness import DATA, ENVIRONMENT, Database, expected, folded, stackwell, wait_for

QUESTIONS = released.lines_of("questions.txt")
ANSWERS = released.recorded_answers()
SAMPLES = next(question for question in QUESTIONS if question.startswith("extension") and "thread" in question)


def correct_timelines(answers):
    """The release's timelines were not level for a steady service, so two of its answers are replaced."""
    # It counted a window wholly in the step where it ended. Three windows of 15 s each have 10,500 bytes.
    allocations = answers[next(question for question in QUESTIONS if "--event alloc --step 10s" in question)]
    for point in allocations[1:5]:
        point.update(value="7000", rate="700", observed_seconds="10.000")
    allocations[5].update(value="3500", observed_seconds="5.000")
    # It took an instance to run for 15 s after its last profile, which added it to any that replaced it. The function
    # runs on one instance, which is there for 40.5 s. Another adds 10 s of data to each hour, and 70 s to the second.
    points = answers[next(question for question in QUESTIONS if "--function shop.encode" in question)]["points"]
    for index, cores, seconds in ((0, 0.1015, 50.5), (2, 0.2015, 110.5), (4, 0.3015, 50.5)):
        points[index]["rate"] = float(f"{cores * 40.5 / seconds:.6g}")


correct_timelines(ANSWERS["as released"])


@pytest.fixture
def old(tmp_path):
    return released.unpack(tmp_path)


def assert_answers(db, recorded=ANSWERS["as released"], questions=QUESTIONS):
    actual = released.answers_to(questions, db)
    found = {question: list(released.differences(recorded[question], actual[question])) for question in questions}
    failures = ["\n    ".join([question, *lines[:5]]) for question, lines in found.items() if lines]
    assert not failures, "\n".join(failures)


def add_newcomer(db):
    """Imports a new event into a sealed hour and a plain one of a service, with frames that both already have."""
    for count, time in enumerate([1750000300, 1750007500], 1):
        origin = ["--service", "api", "--instance", "a", "--event", NEW_EVENT, "--time", time]
        db.load(*origin, "-", input=f"main;gc {count}\nmain;gc;fresh 10\n")


def assert_newcomer(db):
    assert folded("--db", db, "--event", NEW_EVENT) == {"main;gc": 3, "main;gc;fresh": 20}


def test_every_question_has_an_answer_with_something_in_it():
    assert (len(QUESTIONS), list(ANSWERS["as released"]), len(ANSWERS["all sealed"])) == (53, QUESTIONS, 4)
    assert len(ANSWERS["as released"][SAMPLES]) == 1002
    for answer in ANSWERS["as released"].values():
        assert answer
        if isinstance(answer, dict):
            assert all(value for member, value in answer.items() if member in ("rows", "points", "stacks", "series"))
            assert "types" not in answer or all(answer["samples"].values())


def test_the_fixture_is_of_format_1_and_has_both_tiers_of_every_kind(old):
    assert old.one("PRAGMA user_version") == 1
    assert old.rows("SELECT DISTINCT kind, sealed FROM samples ORDER BY 1, 2") == [
        (kind, sealed) for kind in ("cumulative", "delta", "gauge") for sealed in (0, 1)
    ]


def test_the_recorded_answers_agree_with_independent_readers_and_with_what_was_built():
    def total(service, event, column="value"):
        rows = ANSWERS["as released"][SAMPLES]
        return sum(row[column] for row in rows if (row["service"], row["event"]) == (service, event))

    for service, event, name, key in [
        ("go", "cpu", "go126-cpu.pb.gz", "cpu"),
        ("go", "alloc", "go126-allocs-seq1.pb.gz", "alloc_space"),
        ("go", "heap", "go126-allocs-seq1.pb.gz", "inuse_space"),
        ("shop", "cpu", "gperftools-cpu-pie.prof.gz", "cpu"),
        ("shop", "heap", "jemalloc-accum.heap.gz", "inuse_space"),
        ("orders", "cpu", "jdk8.jfr.gz", "cpu"),
        ("growing", "cpu", "jdk17-live3.jfr.gz", "cpu"),
    ]:
        assert total(service, event) == sum(expected(name, key).values()) > 0, (service, event)
    # These follow from built_inputs() in record_release.py.
    assert total("api", "cpu", "samples") == 4 * (170 + 270 + 370) + 3 * (10 + 11 + 12 + 13) + (1 + 2 + 3) + 4
    assert total("api", "alloc") == 3 * 10_500
    assert total("api", "lock") == (9 - 5) * 1000 + (3 - 2) * 1000
    assert total("native", "cpu") == 3 * (5 + 7 + 11) * 10**6
    assert total("jvm", "cpu") == total("tailed", "cpu") == 3 * 4
    assert total("meter", "energy") == 2**53 + 1 - 3


def test_it_is_read_without_being_changed(old, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "TZ", "FAR-12:45")  # No answer depends on the zone.
    before = old.path.read_bytes()
    assert_answers(old)
    for command in ("status", "targets"):
        assert "tailed" in stackwell(command, "--db", old).stdout
    assert old.path.read_bytes() == before
    assert not any(log.stat().st_size for log in old.path.parent.glob("*-wal"))


def test_an_import_adds_to_its_hours_and_keeps_all_that_they_had(old):
    add_newcomer(old)
    assert_answers(old)
    assert_newcomer(old)


def start_upgrade(db):
    """Leaves the database as a writer does that is killed after its first step: with the new schema, and no more."""
    trigger = "CREATE TRIGGER stop BEFORE DELETE ON _string BEGIN SELECT raise(ABORT, 'stopped'); END"
    subprocess.run(["sqlite3", db.path, trigger], check=True)
    assert "stopped" in db.compact(status=1).stderr
    subprocess.run(["sqlite3", db.path, "DROP TRIGGER stop"], check=True)
    assert "It is being upgraded" in stackwell("status", "--db", db).stdout


def test_an_upgrade_that_was_cut_short_gives_the_same_answers_and_a_daemon_ends_it(old, start_daemon):
    before = old.path.stat().st_size
    start_upgrade(old)
    assert_answers(old)
    daemon = start_daemon(db=old, storage={"retention": FOREVER, "seal_after": FOREVER})
    wait_for(lambda: "It is being upgraded" not in stackwell("status", "--db", old).stdout)
    daemon.stop()
    assert_answers(
        old, questions=[question for question in QUESTIONS if "targets" not in question and "gaps" not in question]
    )
    assert old.path.stat().st_size <= before


def test_a_file_that_an_older_daemon_holds_is_not_upgraded_under_it(old):
    with open(f"{old}.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        assert "restart the daemon" in old.load(DATA / "go126-cpu.pb.gz", status=1).stderr
    assert old.one("PRAGMA user_version") == 1


def test_compact_goes_by_its_stored_settings_which_keep_everything(old):
    old.compact()
    assert_answers(old)


def test_its_plain_hours_are_sealed_without_loss(old):
    add_newcomer(old)
    old.compact("--seal-after", "0s", "--retention", FOREVER)
    assert_answers(old, {**ANSWERS["as released"], **ANSWERS["all sealed"]})
    assert_newcomer(old)


def test_its_watermarks_keep_the_same_files_from_counting_again(old):
    imports = released.lines_of("imports.txt")
    assert len(imports) == 16
    for line in imports:
        old.load(*released.words_of(line), cwd=old.path.parent)
    assert_answers(old)


def test_a_chunk_that_was_half_read_is_continued_where_the_release_stopped(old):
    old.load("--service", "growing", "--instance", "jvm-5", "--threads", DATA / "jdk17-live-finished.jfr.gz")
    for event in ("cpu", "lock", "park"):
        stored = old.one(f"SELECT sum(samples) FROM samples WHERE service = 'growing' AND event = '{event}'")
        assert stored == sum(expected("jdk17-live-finished.jfr.gz", event, column=2).values()) > 0
    assert "unfinished_chunk" not in old.reasons()


def test_a_daemon_reads_no_chunk_again_and_forwards_only_what_was_unsent(old, tmp_path):
    hub_db = Database(tmp_path / "hub.db")
    unsent = {"main;unsent0": 1, "main;unsent1": 2, "main;unsent2": 3, "main;late": 4}
    with (
        Server(tmp_path, "--db", hub_db, config={"push": {"enabled": True}}) as hub,
        released.collector(old, hub.url) as daemon,
    ):
        wait_for(lambda: daemon.metric("stackwell_target_up") == [1])
        wait_for(lambda: daemon.metric("stackwell_scrapes_total")[0] >= 3)
        wait_for(lambda: hub_db.total("cpu", "samples") >= sum(unsent.values()))
        wait_for(lambda: daemon.metric("stackwell_forward_backlog_windows") == [0])
    assert dict(hub_db.rows("SELECT stack, sum(samples) FROM samples GROUP BY 1")) == unsent
    # The targets are those of the latest run.
    assert old.rows("SELECT service, state FROM targets") == [("tailed", "up")]
    assert_answers(old, questions=[question for question in QUESTIONS if "targets" not in question])


def test_a_backup_and_an_export_hold_every_sample(old, tmp_path):
    (tmp_path / "backup").mkdir()
    backup, export = Database(tmp_path / "backup/profiles.db"), Database(tmp_path / "export.db")
    old.rows(f"VACUUM INTO '{backup}'")
    add_newcomer(backup)
    stackwell("export", "--db", old, "-o", export)
    for copy in (backup, export):
        assert_answers(copy, questions=[SAMPLES])
