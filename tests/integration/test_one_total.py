"""For random selections, every report and SQL give the same total."""

import random

import pytest

from builders import NOON, Chunk, cpu_profile, heap_profile
from harness import Database, folded, report, stackwell

SPAN = 3 * 3600


def random_stacks(dice):
    return {";".join(f"p.f{dice.randrange(6)}" for _ in range(dice.randint(1, 5))) for _ in range(dice.randint(0, 12))}


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Three hours of two Go instances and a JVM, over several segments."""
    folder, dice = tmp_path_factory.mktemp("history"), random.Random(1)
    db = Database(folder / "profiles.db")

    def load(contents, *options):
        paths = [folder / f"{dice.random()}" for _ in contents]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        db.load(*options, *paths)

    for instance in ("a", "b"):
        origin = ["--service", "go", "--instance", instance, "--label", f"zone={instance}"]
        times = sorted(NOON + time for time in dice.sample(range(0, SPAN, 5), 60))
        load(
            [cpu_profile({s: dice.randint(1, 99) for s in sorted(random_stacks(dice))}, time=t) for t in times], *origin
        )
        heaps = [
            heap_profile(
                {"p.f0": (t, 7), **{s: (0, dice.randint(1, 9999)) for s in sorted(random_stacks(dice) - {"p.f0"})}},
                time=t,
            )
            for t in times
        ]
        load(heaps, *origin, "--snapshots")
    chunk = Chunk(duration=SPAN).setting("jdk.ExecutionSample", "period", "20 ms")
    for _ in range(300):
        time = dice.uniform(0, SPAN)
        for stack in sorted(random_stacks(dice)):
            chunk.cpu(min(time + dice.random(), SPAN), stack, thread=f"t{dice.randrange(3)}")
    load([chunk.build()], "--service", "jvm", "--threads")
    return db


def total_by_sql(db, event, where):
    if event != "heap":
        return db.one(f"SELECT sum({'value_ns' if event == 'cpu' else 'value'}) FROM samples WHERE {where}") or 0
    covered, reached = 0, 0
    for start, end in db.rows(f"SELECT start_time, end_time FROM profiles WHERE {where} ORDER BY 1"):
        covered, reached = covered + max(0, end - max(start, reached)), max(reached, end)
    return (db.one(f"SELECT sum(value * (end_time - start_time)) FROM samples WHERE {where}") or 0) / (covered or 1)


@pytest.mark.parametrize("seed", range(30))
def test_all_reports_and_sql_agree(history, tmp_path, seed):
    dice = random.Random(seed)
    event = ("cpu", "heap", "alloc")[seed % 3]
    ends = [
        row[0] for row in history.rows(f"SELECT DISTINCT end_time FROM profiles WHERE event = '{event}' ORDER BY 1")
    ]
    # On the very end of a row, or a millisecond to either side of it.
    start, end = (round(time + dice.choice([-0.001, 0, 0.001]), 3) for time in sorted(dice.sample(ends, 2)))
    option, condition = dice.choice(
        [
            ([], "1"),
            (["--service", "go"], "service = 'go'"),
            (["--select", '{zone!="a"}'], "labels ->> 'zone' IS NOT 'a'"),
        ]
    )
    selection = [
        "--db",
        history,
        "--event",
        event,
        "--from",
        start,
        "--to",
        end,
        *option,
        *["--unit", "ns"] * (event == "cpu"),
    ]
    stackwell("export", *selection, "-o", tmp_path / "out.pb.gz")
    top, timeline, flame = (report(command, *selection) for command in ("top", "timeline", "flame"))
    totals = {
        "top": top["total"],
        "its rows": sum(row["self"] for row in top["rows"]),
        "its groups": sum(group["total"] for group in report("top", "--group-by", "thread", *selection)["groups"]),
        "folded": sum(folded(*selection).values()),
        "flame": flame["Total"],
        "its stacks": sum(stack["Value"] for stack in flame["Stacks"]),
        "timeline": timeline["total"],
        "export": sum(folded(tmp_path / "out.pb.gz").values()),
    }
    if event != "heap":
        totals["its points"] = sum(point["value"] or 0 for point in timeline["points"])
    in_sql = total_by_sql(
        history, event, f"event = '{event}' AND end_time > {start} AND end_time <= {end} AND {condition}"
    )
    assert totals == dict.fromkeys(totals, top["total"])
    assert abs(top["total"] - in_sql) <= 0.5001
