"""`diff` and its gate, on sampled data whose true changes are known. `./dev bench explain` uses a real service."""

import collections
import random

import pytest

from builders import NOON, Chunk, cpu_profile, heap_profile
from harness import DATA, report, stackwell
from history import BUSY_HOURS
from simulation import SERVE, USUAL_WORK, Simulation, during, uneven_load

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


def test_the_gate_fails_only_on_growth_past_its_threshold(db, profiles):
    db.load(*profiles(12), *profiles(12, start=NOON + 600, suspect=0.105))
    later = ["--db", db, "--from", NOON + 600, "--base-from", NOON]
    done = stackwell("diff", *later, *GATE, status=3)
    assert "suspect grew by more than 10%" in done.stderr
    assert next(line for line in done.stdout.splitlines() if line.endswith("suspect")).count("% *") == 2
    stackwell("diff", *later, "--fail-above", "300%")
    stackwell("diff", *later)
    stackwell("diff", "--db", db, "--to", NOON + 600, "--base-from", NOON + 600, *GATE)


def test_the_gate_names_the_callee_that_has_most_of_the_growth(file):
    def profile(factor):
        order = {"main.main;main.order;main.checkFraud": 400 * factor, "main.main;main.order;main.save": 100 * factor}
        return file(cpu_profile({**order, "main.main;main.browse": 3000, "main.main;main.search": 2000}, duration=60))

    done = stackwell("diff", "--base", profile(1), profile(2), *GATE, status=3)
    assert "main.order grew by more than 10%, mostly in main.checkFraud" in done.stderr


def test_a_general_slowdown_fails_the_gate(profiles):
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


def test_two_ranges_of_one_recording_can_be_compared(file):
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
    diff = report("diff", "--by-share", *base, *now)
    suspect = diff["rows"][0]
    assert (diff["unit"], diff["total"]["base"], diff["total"]["now"], suspect["name"]) == ("share", 1, 1, "suspect")
    assert (suspect["self"]["base"], suspect["self"]["now"]) == pytest.approx((0.05, 0.15 / 1.1), abs=0.02)
    assert marked(diff) == ["suspect"]
    assert "Values are shares of the total" in stackwell("diff", "--by-share", *base, *now).stdout


def test_by_share_hours_and_gauges_have_the_shares_that_top_gives(tiers):
    base, now = (["--from", hours[0], "--to", hours[-1] + 3600] for hours in (BUSY_HOURS[:-1], BUSY_HOURS[1:]))
    for event in ("cpu", "heap"):
        chosen = ["--db", tiers.plain, "--event", event, "--select", '{instance="go"}', *now]
        diff = report("diff", "--by-share", *chosen, "--base-from", base[1], "--base-to", base[3])
        shares = {row["name"]: row["cum_percent"] / 100 for row in report("top", *chosen)["rows"]}
        assert {row["name"]: row["cum"]["now"] for row in diff["rows"]} == pytest.approx(shares, abs=0.001)


TOMCAT = {version: DATA / f"tomcat-{version}.jfr.gz" for version in ("v1", "v2")}
HALVES = ["--from", NOON + 60, "--to", NOON + 120]
FRAUD = f"{SERVE};main.order;main.checkFraud"


def test_a_new_function_of_a_real_jvm_is_the_cause_from_files_and_from_the_database(db):
    """Both recordings have a start-up, a burst of load and idle time. The second also runs on virtual threads."""
    from_files = [TOMCAT["v2"], "--base", TOMCAT["v1"]]
    assert "App.validate grew" in stackwell("diff", *from_files, *GATE, status=3).stderr
    stackwell("diff", TOMCAT["v1"], "--base", TOMCAT["v2"], *GATE)
    stackwell("diff", TOMCAT["v1"], "--base", TOMCAT["v1"], *GATE)
    wanted = report("diff", *from_files)
    finding, *others = wanted["findings"]
    assert [other["function"].rsplit(".", 1)[1] for other in others] == ["writeValueAsString"]  # That is new too.
    assert (finding["function"], finding["caller"], wanted["rows"][0]["name"]) == (
        "App.validate",
        "App.doGet",
        "App.validate",
    )
    assert "28% of the total" in finding["summary"]

    for service, path in TOMCAT.items():
        db.load("--service", service, path)
    for _ in ("plain", "sealed"):
        stored = report("diff", "--db", db, "--service", "v2", "--base-service", "v1")
        assert [stored[side]["windows"] for side in ("base", "now")] == [
            wanted[side]["windows"] for side in ("base", "now")
        ]
        assert (stored["findings"], stored["total"], marked(stored)) == (
            wanted["findings"],
            wanted["total"],
            marked(wanted),
        )
        db.compact("--retention", "9000d", "--seal-after", "1h")


def test_a_change_of_load_is_reported_once_and_then_what_moved_against_it(db):
    Simulation(db).cpu(
        range(0, 120, 10), during(60, 120, {FRAUD: 0.1}), lambda time: 0.54 if time >= 60 else 1, cores=4
    )
    diff = report("diff", "--db", db, *HALVES)
    assert diff["everything"]["factor"] == pytest.approx(0.54, abs=0.02)
    assert ([each["function"] for each in diff["findings"]], marked(diff)) == (["main.checkFraud"], ["main.checkFraud"])
    done = stackwell("diff", "--db", db, *HALVES, *GATE, status=3)
    assert done.stdout.count("Everything fell by 4") == 1 and "main.checkFraud grew" in done.stderr


@pytest.mark.slow
def test_under_bursts_of_load_the_gate_passes_an_unchanged_build_and_finds_a_doubling(db):
    simulated, minutes = Simulation(db), range(1, 21)
    simulated.cpu(range(0, 1260, 10), load=uneven_load(3, 1260), service="usual")
    simulated.cpu(range(0, 1260, 10), during(0, 1260, {FRAUD: 0.055}), uneven_load(4, 1260), service="strict")

    def gate(service, minute):
        sides = ["--service", service, "--base-service", "usual", "--base-shift", "1m"]
        return stackwell(
            "diff",
            "--db",
            db,
            *sides,
            "--from",
            NOON + 60 * minute,
            "--to",
            NOON + 60 * minute + 60,
            *GATE,
            status=(0, 1, 3),
        )

    assert sum(gate("usual", minute).returncode != 0 for minute in minutes) <= 1
    assert sum("main.checkFraud grew" in gate("strict", minute).stderr for minute in minutes) >= 19


def test_a_function_that_only_has_a_new_name_passes_the_gate(db):
    old = {stack: -share for stack, share in USUAL_WORK.items() if "main.search" in stack}
    renamed = {stack.replace("main.search", "main.find"): -share for stack, share in old.items()}
    Simulation(db).cpu(range(0, 120, 10), during(60, 120, old | renamed))
    assert report("diff", "--db", db, *HALVES)["findings"] == []
    stackwell("diff", "--db", db, *HALVES, *GATE)


def test_a_timers_work_is_no_regression_when_the_load_falls(db):
    def load(time):
        return (0.4 if time >= 60 else 1) * (1.6 if time % 20 else 0.6)

    Simulation(db).cpu(range(0, 120, 10), lambda time: {"main.flushMetrics": 0.1 / load(time)}, load, cores=2)
    stackwell("diff", "--db", db, *HALVES, *GATE)


def test_a_function_that_follows_the_load_is_no_timer_although_it_has_kept_its_rate(db):
    def load(time):
        return (0.72 if time >= 60 else 1) * (1.6 if time % 20 else 0.6)

    Simulation(db).cpu(range(0, 120, 10), during(60, 120, {f"{SERVE};main.order;main.checkFraud": 0.02}), load, cores=8)
    assert marked(report("diff", "--db", db, *HALVES)) == ["main.checkFraud"]


def test_a_gate_that_cannot_tell_never_passes(db, file, profiles):
    few = stackwell("diff", *against(profiles(3, duration=1)), *profiles(3, duration=1), *GATE, status=1)
    assert "each side needs at least 200" in few.stderr
    Simulation(db).cpu(range(0, 120, 10), during(110, 120, {f"{SERVE};main.export": 3}))
    assert "main.export may have grown" in stackwell("diff", "--db", db, *HALVES, *GATE, status=1).stderr


def test_the_base_can_be_shifted(db, profiles):
    week = 7 * 86400
    db.load(*profiles(4), *profiles(4, start=NOON + week))
    today = ["--db", db, "--from", NOON + week, "--to", NOON + week + 120]
    assert report("diff", *today, "--base-shift", "7d") == report(
        "diff", *today, "--base-from", NOON, "--base-to", NOON + 120
    )
    for flags, message in (
        ([*today, "--base-shift", "7d", "--base-to", NOON], "cannot go with"),
        ([*today, "--base-shift", "7"], "--base-shift"),
        (["--db", db, "--base-shift", "7d"], "needs a range"),
    ):
        assert message in stackwell("diff", *flags, status=2).stderr


def test_a_base_that_was_recorded_and_had_no_waits_is_compared_as_zero(db, file):
    chunk = Chunk(duration=120).setting("jdk.JavaMonitorEnter", "threshold", "10 ms")
    for second in range(61, 120):
        chunk.add("jdk.JavaMonitorEnter", second, "App.main;App.reserve", 10**9)
    path = file(chunk.build())
    db.load(path)
    for source in ([path], ["--db", db]):
        diff = report("diff", "--event", "lock", *HALVES, *source)
        assert (diff["total"]["base"], diff["total"]["now"]) == (0, pytest.approx(0.5, rel=0.05))


def test_samples_that_move_between_a_librarys_functions_are_no_regression(db):
    inlined = {
        f"{SERVE};main.search;main.rank;sort.Ints": -0.1,
        f"{SERVE};main.search;main.rank;sort.Ints;sort.swap": 0.1,
    }
    Simulation(db).cpu(range(0, 120, 10), during(60, 120, inlined), cores=2)
    assert report("explain", "--db", db, *HALVES)["findings"] == []
    stackwell("diff", "--db", db, *HALVES, *GATE)


def test_a_function_that_gives_away_its_part_of_a_higher_load_does_not_hide_the_common_factor(file):
    """A JVM does that when it inlines differently."""
    usual = {f"App.main;App.task{n}": 500 for n in range(7)} | {"App.main;java.math.BigDecimal.<init>": 500}
    busier = {stack: count * 3 // 2 for stack, count in usual.items()}
    busier |= {"App.main;java.math.BigDecimal.<init>": 500, "App.main;java.util.ArrayList.grow": 250}
    diff = report("diff", file(cpu_profile(busier)), "--base", file(cpu_profile(usual)))
    assert diff["everything"]["factor"] == pytest.approx(1.5)


def test_with_few_samples_a_growth_that_is_not_significant_is_doubted(file):
    usual = {f"main;f{n}": 57 for n in range(10)}
    base, now = (file(cpu_profile(usual | {"main;suspect": count})) for count in (30, 52))
    assert "suspect may have grown" in stackwell("diff", now, "--base", base, *GATE, status=1).stderr
    stackwell("diff", base, "--base", base, *GATE)
