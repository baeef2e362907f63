"""When history does not fit, the oldest hours are thinned. They keep their totals, and lose only what is rare."""

import random
import shutil

import pytest

from builders import cpu_profile
from harness import Database, folded, own_top, report, stackwell, wait_for
from history import BUSY_HOURS, MIDNIGHT, busy_profile, hours_by_tier

CPU = ["--event", "cpu", "--unit", "ns"]
FIRST_DAY = ["--from", MIDNIGHT - 86400, "--to", MIDNIGHT]
BY_HOUR = """SELECT CAST(end_time - 0.0005 AS INTEGER) / 3600, service, instance, event, sum(samples), sum(value)
    FROM profiles WHERE kind = 'delta' GROUP BY 1, 2, 3, 4"""


def copy_of(source, db):
    shutil.copy(source.path, db.path)
    return db


def test_the_oldest_hours_are_thinned_and_none_is_deleted(tiers):
    plain, tiered = tiers
    hours = hours_by_tier(tiered)
    assert sum(hours.values(), []) == hours_by_tier(plain)["plain"]
    assert len(hours["thinned"]) > 3 and hours["sealed"] and hours["plain"]
    assert tiered.rows(BY_HOUR) == tiered.rows(BY_HOUR, extended=True) == plain.rows(BY_HOUR)
    assert tiered.reasons() == []
    for extended in (False, True):
        thinned = tiered.rows(
            f"SELECT DISTINCT sealed, thread FROM samples WHERE end_time <= {MIDNIGHT}", extended=extended
        )
        assert thinned == [(1, None)]


@pytest.mark.parametrize("event", [CPU, ["--event", "alloc"]])
@pytest.mark.parametrize("days", [FIRST_DAY, []])
def test_each_function_keeps_its_totals_for_a_day(tiers, event, days):
    plain, tiered = (own_top("--db", db, *event, *days) for db in tiers)
    assert tiered == plain and len(plain) > 60


def test_heavy_stacks_and_common_attribute_values_stay_and_rare_ones_are_cut(tiers):
    plain, tiered = (folded("--db", db, *CPU, *FIRST_DAY, "--select", '{instance="go"}') for db in tiers)
    assert tiered["main;serve;hot"] == plain["main;serve;hot"] == 3 * 9 * 10**9
    assert len(tiered) < len(plain) / 10
    for stack, value in tiered.items():
        if stack.endswith(";[other]"):
            assert value <= sum(whole for other, whole in plain.items() if other.startswith(stack[: -len("[other]")]))
        else:
            assert value <= plain[stack]

    query = f"""SELECT attributes ->> 'route', sum(samples) FROM samples
        WHERE end_time <= {MIDNIGHT} AND instance = 'go' AND event = 'cpu' GROUP BY 1"""
    plain, tiered = (dict(db.rows(query)) for db in tiers)
    plain["[other]"] = plain.pop("/rare")
    assert tiered == plain
    assert (
        tiers.tiered.rows(
            f"SELECT 1 FROM samples WHERE end_time <= {MIDNIGHT} AND attributes LIKE '%span_id%'", extended=True
        )
        == []
    )


def test_a_metric_keeps_a_row_for_each_minute(tiers):
    by_minute = "SELECT CAST(end_time - 0.0005 AS INTEGER) / 60, sum(value), count(*) FROM metrics "
    by_minute += "WHERE name = 'process_cpu' GROUP BY 1"
    plain, tiered = tiers
    wanted = [(minute, value, 1) for minute, value, _ in plain.rows(by_minute)]
    assert tiered.rows(by_minute) == tiered.rows(by_minute, extended=True) == wanted and len(wanted) > 10


def test_reports_and_status_say_what_is_thinned(tiers):
    tiered = tiers.tiered
    assert "is thinned: its resolution is 1h" in report("top", "--db", tiered, *CPU)["note"]
    assert "thinned" not in stackwell("top", "--db", tiered, *CPU, "--from", hours_by_tier(tiered)["sealed"][1]).stderr
    assert "\nThinned: 2025-06-15 21:00:00 to 2025-06-16 0" in stackwell("status", "--db", tiered).stdout


def test_late_data_joins_a_thinned_day(tiers, tmp_path, file):
    late = file(busy_profile(random.Random(1), BUSY_HOURS[1] + 5))
    plain, tiered = (copy_of(db, Database(tmp_path / db.path.name)) for db in tiers)
    for db in (plain, tiered):
        db.load("--service", "busy", "--instance", "go", late)
    wanted = own_top("--db", plain, *CPU), plain.rows(BY_HOUR)
    assert (own_top("--db", tiered, *CPU), tiered.rows(BY_HOUR)) == wanted
    tiered.compact("--max-size", "1MiB")
    assert BUSY_HOURS[1] not in hours_by_tier(tiered)["sealed"] + hours_by_tier(tiered)["plain"]
    assert (own_top("--db", tiered, *CPU), tiered.rows(BY_HOUR)) == wanted


def test_the_largest_service_is_thinned_first(tiers, db, file):
    copy_of(tiers.plain, db).load("--service", "small", file(cpu_profile({"main;work": 1}, time=BUSY_HOURS[0] - 3600)))
    db.compact("--max-size", "1MiB")
    assert hours_by_tier(db)["thinned"] and hours_by_tier(db, "small")["sealed"]


def test_thinning_can_be_turned_off(tiers, db, start_daemon):
    start_daemon(db=copy_of(tiers.plain, db), storage={"max_size": "1MiB", "thin": False})
    wait_for(lambda: BUSY_HOURS[0] not in sum(hours_by_tier(db).values(), []))
    assert hours_by_tier(db)["thinned"] == []


def test_retention_takes_a_thinned_day_hour_by_hour(tiers, db):
    copy_of(tiers.tiered, db)
    now = db.one("SELECT unixepoch()")
    db.compact("--retention", f"{now - BUSY_HOURS[1] - 1800}s", "--seal-after", "9000d")
    assert db.rows(BY_HOUR) == [row for row in tiers.plain.rows(BY_HOUR) if row[0] * 3600 >= BUSY_HOURS[1]]


def test_an_export_holds_thinned_hours_as_they_are(tiers, db):
    stackwell("export", "--db", tiers.tiered, "-o", db)
    assert db.rows(BY_HOUR) == tiers.plain.rows(BY_HOUR)
    assert folded("--db", db, *CPU) == folded("--db", tiers.tiered, *CPU)
    assert "is thinned" in report("top", "--db", db, *CPU)["note"]


def test_what_is_thinned_before_it_is_forwarded_becomes_a_gap_and_the_rest_is_sent(tiers, db, hub, start_daemon):
    hub.stop()
    daemon = start_daemon(db=copy_of(tiers.plain, db), forward=[{"url": hub.url}])
    wait_for(lambda: db.one("SELECT count(*) FROM _unsent"))
    daemon.stop()
    db.compact("--max-size", "1MiB")
    thinned = hours_by_tier(db)["thinned"]
    assert set(db.reasons()) == {"not_forwarded"}

    hub.start()
    daemon.start()
    wait_for(lambda: not db.one("SELECT count(*) FROM _unsent"))
    assert hub.db.rows(BY_HOUR) == [row for row in tiers.plain.rows(BY_HOUR) if row[0] * 3600 not in thinned] != []


def test_sql_and_diff_have_the_exact_function_totals_of_thinned_days(tiers):
    query = (
        "SELECT function, sum(self_ns) AS own, sum(cum_ns) AS n FROM functions WHERE event = 'cpu' GROUP BY 1 HAVING n"
    )
    assert tiers.plain.rows(query, extended=True) == tiers.tiered.rows(query, extended=True) != []
    flags = ["--event", "cpu", "--base-to", MIDNIGHT, "--from", MIDNIGHT]
    plain, tiered = (
        {row["name"]: row["cum"]["base"] for row in report("diff", "--db", db, *flags)["rows"]} for db in tiers
    )
    assert tiered == pytest.approx(plain)
