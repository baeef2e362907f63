"""For random selections, every report and SQL give the same total."""

import random

import pytest

from fleet import level_by_the_manual
from harness import folded, report, stackwell
from history import BUSY_HOURS, hours_by_tier


def total_by_sql(db, event, start, end, condition, **options):
    where = f"event = '{event}' AND end_time > {start} AND end_time <= {end} AND {condition}"
    query = f"SELECT sum(coalesce(value_ns, value)) FROM samples WHERE {where}"
    return db.rows(query, **options)[0][0] or 0


def selection_of(db, event, start, end):
    return ["--db", db, "--event", event, "--from", start, "--to", end, *["--unit", "ns"] * (event == "cpu")]


def groups_of(key, *selection):
    return {group["name"]: group["total"] for group in report("top", "--group-by", key, *selection)["groups"]}


def total_of_all_reports(selection, export):
    """Checks that the reports agree, and returns their total."""
    stackwell("export", *selection, "-o", export)
    top, timeline, flame = (report(command, *selection) for command in ("top", "timeline", "flame"))
    totals = {
        "top": top["total"],
        "its rows": sum(row["self"] for row in top["rows"]),
        **{f"by {key}": sum(groups_of(key, *selection).values()) for key in ("thread", "route", "class", "span_id")},
        "folded": sum(folded(*selection).values()),
        "flame": flame["Total"],
        "its stacks": sum(stack["Value"] for stack in flame["Stacks"]),
        "timeline": timeline["total"],
        "export": sum(folded(export).values()),
    }
    if "heap" not in selection:
        totals["its points"] = sum(point["value"] or 0 for point in timeline["points"])
    assert totals == dict.fromkeys(totals, top["total"])
    return top["total"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_all_reports_and_sql_agree(history, tmp_path, seed):
    dice = random.Random(seed)
    event = ("cpu", "heap", "alloc")[seed % 3]
    ends = [
        row[0] for row in history.rows(f"SELECT DISTINCT end_time FROM profiles WHERE event = '{event}' ORDER BY 1")
    ]
    # Each bound is on the very end of a row, or a millisecond to either side of it.
    start, end = (round(time + dice.choice([-0.001, 0, 0.001]), 3) for time in sorted(dice.sample(ends, 2)))
    option, condition = dice.choice(
        [
            ([], "1"),
            (["--service", "go"], "service = 'go'"),
            (["--select", '{zone!="a"}'], "labels ->> 'zone' IS NOT 'a'"),
        ]
    )
    total = total_of_all_reports([*selection_of(history, event, start, end), *option], tmp_path / "out.pb.gz")
    if event == "heap":
        assert abs(total - (level_by_the_manual(history, start, end, condition) or 0)) <= 0.5001
    else:
        assert total == total_by_sql(history, event, start, end, condition)


@pytest.mark.parametrize("seed", range(12))
def test_whole_hours_have_one_total_in_all_three_tiers(tiers, tmp_path, seed):
    plain, tiered = tiers
    dice = random.Random(seed)
    event = ("cpu", "heap", "alloc")[seed % 3]
    start = dice.choice(hours_by_tier(tiered)["thinned"])
    end = BUSY_HOURS[-1] + 3600 if seed < 3 else dice.randrange(start + 3600, BUSY_HOURS[-1], 3600)
    total = total_of_all_reports(selection_of(tiered, event, start, end), tmp_path / "out.pb.gz")
    before = report("top", *selection_of(plain, event, start, end))["total"]
    assert before > 0
    if event == "heap":  # Each stack's mean for an hour is rounded to a whole number.
        assert total == pytest.approx(before, rel=0.001)
    else:
        in_sql = [total_by_sql(tiered, event, start, end, "1", extended=extended) for extended in (False, True)]
        assert [total, *in_sql] == [before] * 3


@pytest.mark.parametrize("seed", range(12))
def test_any_range_has_one_total_and_one_for_each_attribute_value(tiers, tmp_path, seed):
    tiered, dice = tiers.tiered, random.Random(seed)
    event, key = (("cpu", "route"), ("cpu", "span_id"), ("alloc", "class"))[seed % 3]
    start, end = sorted(dice.sample(range(BUSY_HOURS[0], BUSY_HOURS[-1] + 3600), 2))
    start = BUSY_HOURS[0] if key == "class" else start
    selection = selection_of(tiered, event, start, end)
    in_sql = tiered.rows(
        f"SELECT coalesce(attributes ->> '{key}', '[none]') AS name, sum(coalesce(value_ns, value)) FROM samples "
        f"WHERE event = '{event}' AND end_time > {start} AND end_time <= {end} GROUP BY 1",
        extended=True,
    )
    assert groups_of(key, *selection) == dict(in_sql)
    assert total_of_all_reports(selection, tmp_path / "out.pb.gz") == sum(total for _, total in in_sql)


@pytest.mark.parametrize("tier", ["sealed", "plain"])
def test_each_second_of_a_recording_has_one_total(tiers, tmp_path, tier):
    plain, tiered = tiers
    first = hours_by_tier(tiered)[tier][-1] + 60  # The JVM's samples are in the ten seconds from here.
    totals = []
    for start in range(first, first + 10):
        selection = [*selection_of(tiered, "cpu", start, start + 1), "--select", '{instance="jvm"}']
        totals.append(
            total_of_all_reports(selection, tmp_path / "out.pb.gz")
            if start == first
            else report("top", *selection)["total"]
        )
        assert totals[-1] == total_by_sql(plain, "cpu", start, start + 1, "instance = 'jvm'") > 0
    assert sum(totals) == total_by_sql(plain, "cpu", first - 60, first + 3540, "instance = 'jvm'")
