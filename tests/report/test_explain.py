"""`explain` finds the known causes in simulated services and real recordings. `./dev bench explain` measures it."""

import json
import shlex
import shutil
import time

import pytest

import market
from builders import ALL_TYPES, NOON, Chunk, cpu_profile, number, pprof
from harness import ANY_PORT, DATA, HOSTILE_NAMES, Database, ask, report, stackwell, wait_for
from history import BUSY_HOURS
from simulation import SERVE, USUAL_WORK, Simulation, during, uneven_load

TEN_MINUTES = range(0, 600, 10)
SECOND_HALF = ["--from", NOON + 300, "--to", NOON + 600]
VALIDATE = f"{SERVE};main.order;main.validate"
NEW_FUNCTION = {f"{VALIDATE};regexp.MatchString;regexp.(*machine).step": 0.2, f"{VALIDATE};runtime.mallocgc": 0.05}
INCIDENTS = DATA / "tomcat-incidents.jfr.gz"


@pytest.fixture
def simulated(db):
    return Simulation(db)


def findings(*arguments):
    return report("explain", *arguments)["findings"]


def causes(*arguments):
    return [(each["service"], each["event"], each["function"]) for each in findings(*arguments)]


def run_command(finding):
    program, *arguments = shlex.split(finding["command"])
    assert program == "stackwell"
    return stackwell(*arguments).stdout


@pytest.mark.parametrize(
    ("stacks", "function", "caller"),
    [
        (NEW_FUNCTION, "main.validate", "main.order"),
        ({f"{SERVE};main.order;main.checkFraud": 0.05}, "main.checkFraud", "main.order"),
        ({f"{SERVE};main.search;main.rank;sort.Ints": 0.3}, "main.rank", "main.search"),
        # An old function has a new caller.
        ({f"{SERVE};main.order;main.audit;main.encode;encoding/json.Marshal": 0.3}, "main.audit", "main.order"),
        # A function has slowed down under all of its callers.
        (
            {f"{SERVE};main.{route};main.sign;crypto/sha256.block": 0.1 for route in ("browse", "search", "order")},
            "main.sign",
            None,
        ),
        # Only a function's own code has grown, and not what it calls.
        ({f"{SERVE};main.order": 0.1}, "main.order", "main.route"),
        ({"main.main.gowrap1;main.rebuildIndex;main.tokenize;strings.Fields": 2}, "main.rebuildIndex", None),
    ],
)
def test_the_cause_is_the_only_finding_under_uneven_load(db, simulated, stacks, function, caller):
    simulated.cpu(TEN_MINUTES, during(300, 600, stacks), uneven_load(1, 600))
    (finding,) = findings("--db", db, *SECOND_HALF)
    assert (finding["service"], finding["event"], finding["function"], finding["caller"]) == (
        "api",
        "cpu",
        function,
        caller,
    )
    assert function in finding["summary"] and function in run_command(finding)
    assert [each["function"] for each in report("diff", "--db", db, *SECOND_HALF)["findings"]] == [function]


@pytest.mark.slow
def test_quiet_ranges_under_uneven_load_have_no_findings(db, simulated):
    hour = range(0, 3600, 10)
    for instance in "abc":
        simulated.cpu(hour, load=uneven_load(2, 3600), instance=instance)
        simulated.heap(hour, instance=instance)
        simulated.goroutines(hour, instance=instance)
    ranges = [(start, length) for length in (60, 300) for start in range(600, 3600, 150 if length == 60 else 300)]
    found = [findings("--db", db, "--from", NOON + start, "--to", NOON + start + length) for start, length in ranges]
    assert len([each for each in found if each]) <= 1
    text = stackwell("explain", "--db", db).stdout
    assert "Nothing stands out." in text and "api: There are no profiles of waits" in text


def test_a_finding_has_the_size_that_was_planted(db, simulated):
    simulated.cpu(TEN_MINUTES, during(300, 600, NEW_FUNCTION))
    (finding,) = findings("--db", db, *SECOND_HALF)
    assert (finding["base"], finding["now"], finding["unit"]) == (0, pytest.approx(0.1, rel=0.05), "cores")
    assert (finding["from"], finding["to"]) == (NOON + 300, NOON + 600)
    assert "20% of the total" in finding["summary"]


def test_findings_of_all_services_come_largest_first_and_can_be_narrowed(db, simulated):
    for size, service in enumerate("abcdefg", 1):
        simulated.cpu(TEN_MINUTES, during(300, 600, {VALIDATE: 0.2 * size}), service=service)
    explanation = report("explain", "--db", db, *SECOND_HALF)
    assert ([each["service"] for each in explanation["findings"]], explanation["omitted"]) == (list("gfedc"), 2)
    assert len(findings("--db", db, *SECOND_HALF, "--limit", 0)) == 7
    assert causes("--db", db, *SECOND_HALF, "--service", "b") == [("b", "cpu", "main.validate")]
    assert causes("--db", db, *SECOND_HALF, "--event", "heap") == []
    assert causes("--db", db, *SECOND_HALF, "--ignore", "validate") == []


def test_a_spike_during_a_lasting_change_is_a_finding_of_its_own(db, simulated):
    first, second = during(320, 600, NEW_FUNCTION), during(500, 560, {f"{SERVE};main.search;main.rank;sort.Ints": 1})
    simulated.cpu(TEN_MINUTES, lambda at: first(at) | second(at))
    found = [(each["function"], each["from"] - NOON, each["to"] - NOON) for each in findings("--db", db, *SECOND_HALF)]
    assert found == [("main.validate", 320, 600), ("main.rank", 500, 560)]


def test_an_incident_that_began_just_before_the_range_is_found(db, simulated):
    simulated.cpu(TEN_MINUTES, during(280, 600, NEW_FUNCTION))
    (finding,) = findings("--db", db, "--from", NOON + 300, "--to", NOON + 360)
    assert (finding["function"], finding["base"]) == ("main.validate", 0)
    assert "begun shortly before" in finding["summary"]


@pytest.mark.slow
def test_in_a_wide_range_it_finds_when_a_change_began_and_ended(db, simulated):
    began = 40 * 3600 + 1260
    spike = during(30 * 3600 + 600, 30 * 3600 + 960, {f"{SERVE};main.search;main.rank;sort.Ints": 4})
    lasting = during(began, 10**6, NEW_FUNCTION)
    simulated.cpu(range(0, 48 * 3600, 60), lambda at: spike(at) | lasting(at), cores=0.2)
    day = ["--db", db, "--from", NOON + 24 * 3600, "--to", NOON + 48 * 3600]
    plain = findings(*day)
    assert [(each["function"], each["from"] - NOON) for each in plain] == [
        ("main.validate", began),
        ("main.rank", 30 * 3600 + 600),
    ]
    assert (plain[1]["to"] - plain[1]["from"], plain[1]["now"]) == (310, pytest.approx(0.2 * 4.12, rel=0.05))
    db.compact("--retention", "9000d", "--seal-after", "1h")
    assert db.one("SELECT min(sealed) FROM samples") == 1
    assert [each["summary"] for each in findings(*day)] == [each["summary"] for each in plain]


def test_leaks_are_named_with_their_start(db, simulated):
    simulated.heap(TEN_MINUTES, lambda at: {f"{SERVE};main.search;main.cache": max(0, at - 400) * 1e6})
    leak = "main.watch;runtime.chanrecv1;runtime.gopark"
    simulated.goroutines(TEN_MINUTES, lambda at: {leak: max(0, at - 350) * 5}, service="worker")
    found = {each["event"]: each for each in findings("--db", db, *SECOND_HALF)}
    assert {event: each["function"] for event, each in found.items()} == {
        "heap": "main.cache",
        "goroutine": "main.watch",
    }
    assert (found["heap"]["from"] - NOON, found["goroutine"]["from"] - NOON) == pytest.approx((400, 350), abs=10)
    assert all("leaking" in each["summary"] for each in found.values())


@pytest.mark.parametrize("count", [2, 3, 30])
def test_one_instance_that_differs_from_its_siblings_is_named(db, simulated, count):
    for index in range(count):
        change = during(300, 600, {VALIDATE: 0.5} if index == 1 else {})
        simulated.cpu(range(200, 400, 10), change, instance=f"pod-{index}")
    (finding,) = findings("--db", db, "--from", NOON + 300, "--to", NOON + 400)
    assert (finding["instance"], finding["function"]) == ("pod-1", "main.validate")
    assert finding["now"] == pytest.approx(0.2, rel=0.1) and "sibling" in finding["summary"]
    assert "pod-1" in run_command(finding)


def test_a_new_instance_is_compared_with_the_base_of_the_others(db, simulated):
    for index in range(20):
        simulated.cpu(range(200, 400, 10), instance=f"pod-{index}")
    simulated.cpu(range(320, 400, 10), during(0, 600, {VALIDATE: 0.5}), instance="canary")
    cause, start = findings("--db", db, "--from", NOON + 300, "--to", NOON + 400)
    assert (cause["instance"], cause["function"]) == ("canary", "main.validate")
    assert (start["kind"], start["from"], start["related_to"]) == ("started", NOON + 320, 0)


@pytest.mark.parametrize(("factor", "words"), [(6, "more load"), (0.1, "lost traffic"), (1.8, None), (0.54, None)])
def test_a_change_in_everything_is_a_finding_only_if_it_is_gross(db, simulated, factor, words):
    simulated.cpu(TEN_MINUTES, load=lambda at: factor if at >= 300 else 1)
    found = findings("--db", db, *SECOND_HALF)
    assert [(each["kind"], each["function"], words in each["summary"]) for each in found] == [
        ("everything", None, True)
    ] * bool(words)


def test_most_of_the_work_can_be_the_cause_if_the_rest_has_kept_its_rate(db, simulated):
    heavy = {f"{SERVE};main.export;main.step{index}": 0.5 for index in range(8)}
    simulated.cpu(TEN_MINUTES, lambda at: {stack: share * (2 if at >= 300 else 1) for stack, share in heavy.items()})
    assert causes("--db", db, *SECOND_HALF) == [("api", "cpu", "main.export")]
    for flags in ([], ["--by-share"]):
        assert (
            "main.export grew"
            in stackwell("diff", "--db", db, *SECOND_HALF, *flags, "--fail-above", "10%", status=3).stderr
        )


def test_several_functions_that_double_together_are_named(db, simulated):
    doubled = {stack: share for stack, share in USUAL_WORK.items() if share >= 0.12 or "main.save" in stack}
    simulated.cpu(TEN_MINUTES, during(300, 600, doubled))
    assert [function for *_, function in causes("--db", db, *SECOND_HALF)] == ["main.render", "main.rank", "main.save"]


def test_a_range_that_is_far_wider_than_the_data_finds_the_change(db, simulated):
    simulated.cpu(TEN_MINUTES, during(300, 600, NEW_FUNCTION))
    (finding,) = findings("--db", db, "--from", NOON - 7 * 86400, "--to", NOON + 600)
    assert (finding["function"], finding["from"]) == ("main.validate", NOON + 300)


def test_an_old_leak_is_found_although_it_adds_little_in_proportion(db, simulated):
    simulated.heap(range(5400, 7200, 30), lambda at: {"main.main;main.cache": at * 0.5e6})
    (finding,) = findings("--db", db)
    assert finding["function"] == "main.cache" and "growing since before the range" in finding["summary"]


def test_a_steady_leak_is_found_while_it_is_a_small_part_of_the_heap(db, simulated):
    simulated.heap(
        range(0, 1800, 30), lambda at: {"main.main;main.loadIndex": 1e9, "main.main;main.cache": at * 0.055e6}
    )
    (finding,) = findings("--db", db)
    assert finding["function"] == "main.cache" and "growing since before the range" in finding["summary"]


def test_an_instance_that_stalls_or_has_always_differed_is_named(db, simulated):
    for index in range(5):
        simulated.cpu(
            range(200, 400, 10), load=lambda at, i=index: 0.02 if i == 4 and at >= 300 else 1, instance=f"i{index}"
        )
        simulated.cpu(range(200, 400, 10), during(0, 600, {VALIDATE: index == 2}), service="web", instance=f"i{index}")
    stalled, odd = findings("--db", db, "--from", NOON + 300, "--to", NOON + 400)
    assert (stalled["instance"], stalled["kind"], stalled["now"]) == ("i4", "everything", pytest.approx(0.008, rel=0.3))
    assert (odd["service"], odd["instance"], odd["function"]) == ("web", "i2", "main.validate")
    assert "against 0 in its siblings" in odd["summary"]


def test_a_crash_loop_is_counted(db, file):
    counters = [
        pprof(["contentions/count", "delay/ns"], [("main", [1 + at % 100] * 2)], time=NOON + at) for at in TEN_MINUTES
    ]
    db.load("--service", "api", "--snapshots", *map(file, counters))
    (finding,) = findings("--db", db, "--from", NOON + 250, "--to", NOON + 550)
    assert "there were 3 restarts" in finding["summary"]


def test_it_does_not_claim_that_nothing_stands_out_if_it_compared_nothing(db, simulated):
    simulated.cpu(TEN_MINUTES)
    db.load("--service", "folded", "--time", NOON + 400, "-", input="main 5\n")
    for flags, summary, note in (
        ([*SECOND_HALF, "--event", "cpuu"], "Nothing could be compared.", "no data of that event"),
        (["--from", NOON + 302, "--to", NOON + 307], "Nothing could be compared.", "No cpu profile ends in the range"),
        ([*SECOND_HALF, "--service", "folded"], "Nothing could be compared.", "state no duration"),
        ([*SECOND_HALF, "--base-shift", "7d"], "but the base has no data.", "compared only with itself"),
        ([*SECOND_HALF, "--base-shift", "1m"], "Nothing stands out.", "The base overlaps the range"),
    ):
        explanation = report("explain", "--db", db, *flags)
        assert explanation["summary"].endswith(summary) and note in " ".join(explanation["not_seen"])


def test_a_selector_can_name_threads_and_the_service_of_the_base(db):
    for version in ("v1", "v2"):
        db.load("--service", version, "--threads", DATA / f"tomcat-{version}.jfr.gz")
    sides = ["--select", '{service="v2",thread=~".+"}', "--base-select", '{service="v1",thread=~".+"}']
    assert causes("--db", db, *sides)[0] == ("v2", "cpu", "App.validate")


def test_a_service_that_was_idle_has_its_deepest_function_named(db, file):
    busy = {"main.main;main.serve;main.reprice;math.Pow": 900}
    db.load(*(file(cpu_profile(busy if n >= 6 else {"main.main;main.tick": 1}, time=NOON + 10 * n)) for n in range(9)))
    assert [each["function"] for each in findings("--db", db, "--from", NOON + 60)] == ["main.reprice"]


def test_an_instance_that_falls_silent_is_a_gap(db, simulated):
    simulated.cpu(TEN_MINUTES, instance="a")
    simulated.cpu(range(0, 400, 10), instance="b")
    (finding,) = findings("--db", db, *SECOND_HALF)
    assert (finding["kind"], finding["instance"], finding["function"], finding["from"]) == (
        "gap",
        "b",
        None,
        NOON + 400,
    )
    assert " 0 cores" in run_command(finding)
    alone = report("explain", "--db", db, *SECOND_HALF, "--select", "instance=b")
    assert any("There is no data after" in note for note in alone["not_seen"])


def test_the_base_can_be_another_day_another_service_or_a_file(db, simulated):
    simulated.cpu(range(0, 300, 10))
    simulated.cpu(range(86400 - 300, 86400 + 300, 10), during(0, 10**6, NEW_FUNCTION))
    simulated.cpu(range(86400, 86400 + 300, 10), service="old")
    today = ["--db", db, "--service", "api", "--from", NOON + 86400, "--to", NOON + 86400 + 300]
    assert causes(*today) == []
    for base in (["--base-shift", "1d"], ["--base-service", "old"], ["--base-from", NOON, "--base-to", NOON + 300]):
        (finding,) = findings(*today, *base)
        assert finding["function"] == "main.validate" and "main.validate is new" in run_command(finding)
    finding, *_ = findings(DATA / "tomcat-v2.jfr.gz", "--base", DATA / "tomcat-v1.jfr.gz")
    assert finding["function"] == "App.validate" and "App.validate is new" in run_command(finding)


def test_the_command_decodes_files_as_explain_did_and_shows_no_password():
    files = [DATA / "tomcat-v2.jfr.gz", "--base", DATA / "tomcat-v1.jfr.gz"]
    finding, *_ = findings(*files, "--raw", "--max-stack-depth", 40, "--debuginfod", "http://me:secret@127.0.0.1:1/")
    assert " --raw --max-stack-depth 40 --debuginfod http://127.0.0.1:1 " in finding["command"]
    assert "App.validate is new" in run_command(finding)


def clock(text):
    return f"2026-12-26T{text}Z"


def test_the_incidents_of_a_real_recording(db):
    """The JDK's reader finds a pause of 35.99 s from 10:23:57, and that App$Inventory was waited for longest."""
    db.load("--service", "shop", "--threads", INCIDENTS)
    for source in (["--db", db], [INCIDENTS]):
        pause, *_ = findings(*source, "--from", clock("10:23:55"), "--to", clock("10:24:40"))
        assert (pause["event"], pause["function"]) == ("gc_pause", None)
        assert "36s, from 10:23:57" in pause["summary"] and "GC pause: 35.99s" in run_command(pause)
        waits = findings(*source, "--from", clock("10:20:30"), "--to", clock("10:21:40"), "--limit", 0)
        lock = next(each for each in waits if each["event"] == "lock")
        assert (lock["function"], lock["attributes"]["class"]) == ("App.withLock", "App$Inventory")
        assert lock["attributes"]["owner"].startswith("http-nio-")
        assert [each["attributes"].get("peer") for each in waits if each["event"] == "io"] == ["127.0.0.1"]


def jvm_minutes(start, throttled_from=10**6):
    chunk = Chunk(start, 120, uptime=1 - start).setting("jdk.ExecutionSample", "period", "10 ms", start)
    for second in range(start, start + 120):
        chunk.cpu(second + 0.5, "App.main;App.work")
        chunk.raw("jdk.ContainerCPUThrottling", second, number(max(0, second - throttled_from) * 600_000_000))
    return chunk


def test_throttling_is_the_cause_of_the_waits_that_come_with_it(file):
    chunk = jvm_minutes(0, throttled_from=60)
    for tenth in range(600, 1190):
        chunk.add("jdk.JavaMonitorEnter", tenth / 10, "App.main;App.reserve", 2 * 500_000_000)
    throttling, waits = findings("--from", NOON + 60, "--to", NOON + 120, file(chunk.build(ALL_TYPES)))
    assert (throttling["event"], throttling["now"]) == ("cpu_throttled", pytest.approx(0.6, rel=0.05))
    assert (waits["function"], waits["related_to"]) == ("App.reserve", 0)


@pytest.mark.parametrize(
    ("start", "end", "first"), [(400, 480, "main.validate"), (400, 600, "main.reserve"), (300, 480, "main.reserve")]
)
def test_waits_that_come_and_go_during_a_rise_in_cpu_time_are_its_effect(db, simulated, start, end, first):
    simulated.cpu(TEN_MINUTES, during(350, 600, {VALIDATE: 1.5}), cores=0.1)
    waits = {at: [(f"{SERVE};main.reserve", [100, 10**12 if start <= at < end else 10**8])] for at in TEN_MINUTES}
    types = ["contentions/count", "delay/ns"]
    simulated.load("api", "a", [pprof(types, rows, time=NOON + at, duration=10) for at, rows in waits.items()])
    found = findings("--db", db, *SECOND_HALF)
    assert (found[0]["function"], found[1]["related_to"]) == (first, 0 if first == "main.validate" else None)


def test_a_hole_between_two_recordings_is_a_restart(db, file):
    db.load("--service", "shop", *(file(jvm_minutes(start).build(ALL_TYPES)) for start in (0, 123)))
    (finding,) = findings("--db", db, "--from", NOON + 100, "--to", NOON + 200)
    assert (finding["kind"], finding["from"], finding["to"]) == ("restart", NOON + 120, NOON + 123)


def test_an_event_that_cannot_be_compared_harms_no_other(db, file, simulated):
    simulated.cpu(TEN_MINUTES, during(300, 600, NEW_FUNCTION))
    db.load(
        "--service",
        "api",
        *(
            file(pprof([f"odd/{unit}"], [("main", [5])], time=NOON + at, duration=10))
            for at, unit in ((100, "bytes"), (400, "ns"))
        ),
    )
    explanation = report("explain", "--db", db, *SECOND_HALF)
    assert [each["function"] for each in explanation["findings"]] == ["main.validate"]
    assert any("The event odd was left out" in note for note in explanation["not_seen"])


def test_a_range_without_data_says_so(db, simulated):
    simulated.cpu(range(0, 60, 10))
    done = stackwell("explain", "--db", db, "--from", NOON + 9000, "--to", NOON + 9600)
    assert done.stdout == "" and "nothing matches" in done.stderr
    assert report("explain", "--db", db, "--service", "none")["not_seen"] == ["The range has no data."]
    assert "unknown option --by" in stackwell("explain", "--db", db, "--by", "line", status=2).stderr


@pytest.mark.parametrize("name", [*HOSTILE_NAMES, "it's $(touch x) `id`", "\x1b[2J"])
def test_names_stay_text_in_sentences_and_commands(tmp_path, name):
    db = Database(tmp_path / "my profiles.db")
    Simulation(db).cpu(range(240, 360, 10), during(300, 600, {f"{SERVE};{name}": 0.5}), service="a b")
    flags = ["--db", db, "--from", NOON + 300]
    (finding,) = findings(*flags)
    words = shlex.split(finding["command"])
    assert words[words.index("--function") + 1] == finding["function"]
    assert "Total: 0 " not in run_command(finding) and "\x1b" not in stackwell("explain", *flags).stdout


def test_the_route_gives_what_the_command_does_every_time(db, simulated, start_daemon, tmp_path):
    simulated.cpu(TEN_MINUTES, during(300, 600, NEW_FUNCTION))
    shutil.copy(db.path, tmp_path / "copy.db")
    outputs = {stackwell("explain", "--format", "json", *SECOND_HALF, cwd=tmp_path).stdout for _ in range(3)}
    daemon = start_daemon(flags=["--db", tmp_path / "copy.db", "--listen", ANY_PORT])
    assert [ask(daemon, "explain", **{"from": NOON + 300, "to": NOON + 600})] == [json.loads(each) for each in outputs]


@pytest.mark.slow
def test_a_real_services_leak_restart_and_death_are_found(db, tmp_path, start_daemon):
    def latest(query):
        return db.one(f"SELECT max(end_time) FROM {query}") or 0

    def found_since(start, *flags):
        return findings("--db", db, "--from", f"{start:.3f}", "--to", f"{time.time():.3f}", "--limit", 0, *flags)

    market.build(tmp_path)
    service = market.Service(tmp_path, ["-steady", "-rate", 150])
    service.add_go()
    with service:
        start_daemon({**service.targets[0], "interval": "200ms", "profiles": ["goroutine", "heap"]})
        wait_for(lambda: db.one("SELECT count(*) FROM profiles WHERE event = 'goroutine'") >= 10)
        start = time.time()
        with service.incident("goroutine_leak"):
            wait_for(lambda: latest("samples WHERE stack LIKE '%main.watchOrder%' AND value > 200"))
        leaks = {each["function"]: each for each in found_since(start, "--event", "goroutine")}
        assert leaks["main.watchOrder"]["base"] == 0 and "main.watchOrder" in run_command(leaks["main.watchOrder"])

        start = time.time()
        with service.incident("restart"):
            wait_for(lambda: latest("gaps WHERE reason = 'restart'"))
        assert [each["instance"] for each in found_since(start) if each["kind"] == "restart"] == ["api-1"]

        start = time.time()
        service.instances.pop().stop()
        wait_for(lambda: latest("gaps WHERE reason = 'unreachable'") > start)
        assert any("scrapes failed (unreachable)" in each["summary"] for each in found_since(start))


def test_thinned_data_is_read_and_said_to_be_coarse(tiers):
    hours = ["--from", BUSY_HOURS[0], "--to", BUSY_HOURS[-1] + 3600]
    notes = [" ".join(report("explain", "--db", db, *hours)["not_seen"]) for db in tiers]
    assert ["thinned" in each for each in notes] == [False, True]
