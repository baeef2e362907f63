"""On sampled data with a known truth. `./dev bench diff` measures the same on a real service."""

import collections
import random

import pytest

from builders import NOON, Chunk, cpu_profile, heap_profile
from harness import report, stackwell
from history import BUSY_HOURS

GATE = ["--fail-above", "10%"]


@pytest.fixture
def profiles(file):
    """Windows of a process that uses about half a core, in 200 functions and one `suspect`."""
    dice = random.Random(1)

    def make(count, start=NOON, suspect=0.05, load=1, duration=10):
        weights = {f"main;f{n}": 1 / (n + 1) for n in range(200)}
        weights["main;suspect"] = sum(weights.values()) * suspect / 0.95
        paths = []
        for window in range(count):
            samples = round(50 * duration * load * (0.95 + suspect) * dice.gauss(1, 0.08))
            stacks = collections.Counter(dice.choices(list(weights), list(weights.values()), k=samples))
            paths.append(file(cpu_profile(stacks, time=start + 30 * window, duration=duration)))
        return paths

    return make


def against(base):
    return [word for path in base for word in ("--base", path)]


def marked(diff):
    return [row["name"] for row in diff["rows"] if row["self"]["significant"]]


@pytest.mark.slow
def test_unchanged_comparisons_rarely_mark_anything_and_a_doubling_is_found(profiles):
    unchanged = [report("diff", *against(profiles(6)), *profiles(6)) for _ in range(20)]
    assert (
        sum(any(row[kind]["significant"] for row in diff["rows"] for kind in ("self", "cum")) for diff in unchanged)
        <= 1
    )
    changed = [report("diff", *against(profiles(8)), *profiles(8, suspect=0.105)) for _ in range(20)]
    assert sum("suspect" in marked(diff) for diff in changed) >= 19
    assert sum(diff["rows"][0]["name"] == "suspect" for diff in changed) >= 19


def test_the_gate_closes_on_growth_past_its_threshold_only(db, profiles):
    db.load(*profiles(12), *profiles(12, start=NOON + 600, suspect=0.105))
    later = ["--db", db, "--from", NOON + 600, "--base-from", NOON]
    done = stackwell("diff", *later, *GATE, status=3)
    assert "suspect grew by more than 10%" in done.stderr
    assert next(line for line in done.stdout.splitlines() if line.endswith("suspect")).count("% *") == 2
    stackwell("diff", *later, "--fail-above", "300%")
    stackwell("diff", *later)
    stackwell("diff", "--db", db, "--to", NOON + 600, "--base-from", NOON + 600, *GATE)


def test_a_general_slowdown_closes_the_gate(profiles):
    stackwell("diff", *against(profiles(12)), *profiles(12, load=1.5), *GATE, status=3)


def test_sides_are_normalised_by_observed_time_and_instances(db, profiles):
    for instance in ("a", "b", "c"):
        db.load("--instance", instance, "--label", "track=stable", *profiles(10, duration=20))
    db.load("--instance", "d", "--label", "track=canary", *profiles(6, duration=5))
    diff = report("diff", "--db", db, "--select", "track=canary", "--base-select", "track=stable", *GATE)
    assert (diff["total"]["base"], diff["total"]["now"]) == (pytest.approx(0.5, rel=0.1), pytest.approx(0.5, rel=0.1))
    assert (diff["unit"], diff["base"]["windows"], diff["now"]["windows"], marked(diff)) == ("cores", 30, 6, [])


def test_two_single_profiles_are_judged_by_sampling_noise(profiles):
    base = against(profiles(1, duration=60))
    stackwell("diff", *base, *profiles(1, duration=60), *GATE)
    assert (
        "the noise of sampling"
        in stackwell("diff", *base, *profiles(1, duration=60, suspect=0.15), *GATE, status=3).stdout
    )


def test_two_ranges_of_one_recording(file):
    chunk = Chunk(duration=120).setting("jdk.ExecutionSample", "period", "10 ms")
    for step in range(1, 1201):
        chunk.cpu(step / 10, "App.old" if step <= 600 else "App.new")
    diff = report("diff", "--base-from", NOON, "--from", NOON + 60, file(chunk.build()))
    assert [(row["name"], row["self"]["base"], row["self"]["now"]) for row in diff["rows"]] == [
        ("App.new", 0, 0.1),
        ("App.old", 0.1, 0),
    ]
    assert marked(diff) == ["App.new", "App.old"]


def test_a_gate_that_cannot_judge_fails(db, file, profiles):
    db.load(*profiles(3))
    assert "the base has no cpu data" in stackwell("diff", "--db", db, "--base-select", "a=b", *GATE, status=1).stderr
    heaps = [file(heap_profile({"main": (0, size)})) for size in (100, 900)]
    assert report("diff", "--base", *heaps)["total"] == {"base": 100, "now": 900, "p_value": None, "significant": False}
    assert "at least 3 windows" in stackwell("diff", "--base", *heaps, *GATE, status=1).stderr
    assert "say what to compare with" in stackwell("diff", "--db", db, status=2).stderr


def test_with_no_base_named_it_is_the_time_just_before(db, profiles):
    paths = profiles(12)
    db.load(*paths)
    selection = ["--from", NOON + 240, "--to", NOON + 360]
    wanted = report("diff", "--db", db, *selection, "--base-from", NOON + 120)
    assert wanted["base"]["windows"] == 4
    assert report("diff", "--db", db, *selection) == wanted
    assert report("diff", *selection, *paths)["rows"] == wanted["rows"]


def test_by_share_a_change_of_load_marks_only_what_moved_against_the_rest(profiles):
    base, now = against(profiles(12)), profiles(12, suspect=0.15, load=0.5)
    assert len(marked(report("diff", *base, *now))) > 3
    diff = report("diff", "--by-share", *base, *now)
    suspect = diff["rows"][0]
    assert (diff["unit"], diff["total"]["base"], diff["total"]["now"], suspect["name"]) == ("share", 1, 1, "suspect")
    assert (suspect["self"]["base"], suspect["self"]["now"]) == pytest.approx((0.05, 0.15 / 1.1), abs=0.02)
    assert marked(diff) == ["suspect"]
    assert "Values are shares of the total" in stackwell("diff", "--by-share", *base, *now).stdout


def test_by_share_hours_and_gauges_have_the_shares_that_top_gives(tiers):
    base, now = (["--from", hours[0], "--to", hours[-1] + 3600] for hours in (BUSY_HOURS[:-1], BUSY_HOURS[1:]))
    for event in ("cpu", "heap"):
        chosen = ["--db", tiers[0], "--event", event, "--select", '{instance="go"}', *now]
        diff = report("diff", "--by-share", *chosen, "--base-from", base[1], "--base-to", base[3])
        shares = {row["name"]: row["cum_percent"] / 100 for row in report("top", *chosen)["rows"]}
        assert {row["name"]: row["cum"]["now"] for row in diff["rows"]} == pytest.approx(shares, abs=0.001)
