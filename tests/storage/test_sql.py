"""The SQL views, as the stock sqlite3 shell sees them."""

import os
import pathlib
import re
import shutil
import tempfile

import pytest

from builders import NOON, cpu_profile
from harness import BINARY, DATA, ROOT, Daemon, Database, stackwell, wait_for

MANUAL = (ROOT / "docs/sql.md").read_text()
PROFILE_COLUMNS = (
    "start_time end_time at service instance labels event kind samples value unit period_ns value_ns sealed"
)


def test_the_views_have_the_columns_of_the_contract(db):
    db.load(DATA / "go126-cpu.pb.gz")
    views = [row[0] for row in db.rows("SELECT name FROM sqlite_schema WHERE type = 'view'")]
    assert {view: db.one(f"SELECT group_concat(name, ' ') FROM pragma_table_info('{view}')") for view in views} == {
        "profiles": PROFILE_COLUMNS,
        "samples": PROFILE_COLUMNS + " thread frame stack attributes",
        "metrics": "start_time end_time at service instance labels name value unit",
        "targets": "service instance source state last_success last_error",
        "gaps": "start_time end_time at service instance event reason count detail",
    }
    assert db.rows("SELECT * FROM pragma_application_id, pragma_user_version, pragma_auto_vacuum") == [
        (0x53746B77, 2, 2)
    ]


def test_a_row_reads_as_documented_even_with_an_untrusted_schema(db, file):
    db.load("--service", "api", "--instance", "a1", "--label", "env=prod", file(cpu_profile({"main;work": 3})))
    common = (
        NOON,
        NOON + 10,
        "2025-06-15 15:06:50",
        "api",
        "a1",
        '{"env":"prod"}',
        "cpu",
        "delta",
        3,
        3 * 10**7,
        "ns",
        10**7,
        3 * 10**7,
        0,
    )
    assert db.rows("PRAGMA trusted_schema = off; SELECT * FROM profiles") == [common]
    assert db.rows("PRAGMA trusted_schema = off; SELECT * FROM samples") == [(*common, None, "work", "main;work", "{}")]


def test_a_time_filter_uses_the_index(db):
    db.load(DATA / "go126-cpu.pb.gz")
    plan = db.shell("EXPLAIN QUERY PLAN SELECT frame, sum(value) FROM samples WHERE end_time > 1 GROUP BY 1").stdout
    assert "USING INDEX _window_end_time" in plan
    # Only the JSON within a row is scanned, and the one run of nodes that a subquery has found.
    assert set(re.findall(r"SCAN (\w+)(?! VIRTUAL)\b", plan)) <= {"n"}


def test_every_query_of_the_manual_gives_rows(db, start_daemon, tmp_path):
    go = ["--service", "api", "--label", "env=prod"]
    db.load(
        *go, "--time", "-1m", DATA / "go126-cpu.pb.gz", DATA / "go126-heap-seconds5.pb.gz", DATA / "go126-heap.pb.gz"
    )
    db.load(*go, "--time", "2026-01-15 03:12:30", DATA / "go119-cpu.pb.gz")
    db.load(
        "--service", "orders", "--threads", "--time", "-1m", DATA / "jdk17.jfr.gz", DATA / "jdk25-both-samplers.jfr.gz"
    )
    start_daemon({"service": "idle", "jfr": str(tmp_path / "none")})
    queries = re.findall(r"```sql\n(.*?)```", MANUAL + (ROOT / "README.md").read_text(), re.DOTALL)
    assert len(queries) >= 8
    for query in queries:
        rows = db.rows(query, extended=bool(re.search("FROM (functions|calls|frames)", query)))
        assert rows and rows[0][0] is not None, query


def test_every_reason_and_state_is_documented():
    source = (ROOT / "core/gap.h").read_text() + (ROOT / "core/target_status.h").read_text()
    words = re.findall(r'#define (?:GAP|TARGET)_\w+ "(\w+)"', source)
    assert len(words) > 15
    assert [word for word in words if f"`{word}`" not in MANUAL] == []


@pytest.mark.skipif(os.geteuid() != 0, reason="needs to become another user")
def test_a_user_who_can_only_read_can_always_query():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        db = Database(pathlib.Path(folder, "profiles.db"))
        for name in ("stackwell", "stackwell.so"):  # The checkout may be closed to that user.
            shutil.copy(BINARY.with_name(name), folder)
        program = pathlib.Path(folder, "stackwell")

        def totals_as_nobody():
            query = "SELECT sum(value) AS n FROM samples WHERE event = 'cpu'"
            texts = [db.shell(query, user="nobody"), db.shell(query, True, extension=program, user="nobody")]
            stacks = stackwell("folded", "--db", db, executable=program, user="nobody").stdout
            stackwell("status", "--db", db, executable=program, user="nobody")
            numbers = [re.sub(r"\D", "", done.stdout) for done in texts]
            return [*numbers, str(sum(int(line.rsplit(" ", 1)[1]) for line in stacks.splitlines()))]

        db.load("--time", "-2d", DATA / "jdk17-dump1.jfr.gz")
        db.compact()
        daemon = Daemon(db, [{"service": "orders", "jfr": str(DATA / "jdk17-dump1.jfr.gz")}], {})
        try:
            wait_for(lambda: totals_as_nobody() == ["164"] * 3)
            stackwell("export", "--db", db, "-o", copy := Database(db.path.with_name("copy.db")))
            assert copy.total("cpu") == 164
        finally:
            daemon.kill()
        assert totals_as_nobody() == ["164"] * 3
        daemon.start()
        daemon.stop()
        assert totals_as_nobody() == ["164"] * 3
