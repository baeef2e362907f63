"""Selecting and grouping by attributes and threads, and charging waits to the code outside the runtime."""

import csv
import io

import pytest

from builders import NOON, Chunk, cpu_profile, heap_profile, pprof
from harness import DATA, HOSTILE_NAMES, folded, own_top, report, stackwell

TOMCAT = DATA / "tomcat-incidents.jfr.gz"


def routes(time=NOON, **values):
    samples = [
        (stack, [value], {"route": f"/{route}"}) for route, own in values.items() for stack, value in own.items()
    ]
    return pprof(["cost/bytes"], samples, time=time, duration=10)


def test_each_group_shows_its_own_functions(file):
    path = file(routes(big={f"main;big{n}": 1000 + n for n in range(40)}, small={"main;tiny": 1}))
    lines = stackwell("top", "--group-by", "route", path).stdout.splitlines()
    assert [line.split()[-2:] for line in lines[-4:-1]] == [["/big", "big25"], ["/small", "tiny"], ["/small", "main"]]
    assert lines[-1].startswith("and 26 more")


def test_files_need_no_option_to_keep_what_is_selected(db, file):
    db.load("--threads", TOMCAT)
    for flags in (
        ["--select", 'thread_pool=~".*exec-.*"'],
        ["--select", 'class="byte[]"'],
        ["--focus", r"\[thread .*exec-1\]"],
    ):
        rows = own_top("--event", "alloc", *flags, TOMCAT)
        assert rows and rows == own_top("--event", "alloc", *flags, "--db", db) != own_top("--event", "alloc", TOMCAT)
    assert folded("--select", "route=/a", file(routes(a={"f": 1}, b={"g": 2}))) == {"f": 1}


def test_an_expression_for_functions_matches_only_a_thread_that_is_shown(db, file):
    db.load("--threads", file(Chunk().cpu(1, "A.run", thread="main").cpu(2, "A.main", thread="w").build()))
    assert folded("--db", db, "--focus", "main") == {"A.main": 1}
    assert folded("--db", db, "--focus", "main", "--threads") == {"[thread main];A.run": 1, "[thread w];A.main": 1}


@pytest.mark.parametrize("command", ["top", "timeline"])
def test_a_key_that_the_data_lacks_gets_a_list_of_those_that_it_has(db, file, command):
    db.load("--label", "env=prod", "--attribute", "route", file(routes(a={"f": 1})))
    warning = 'no label or attribute "rout"; it has env, instance, route, service'
    assert warning in stackwell(command, "--db", db, "--group-by", "env,rout").stderr
    missing = stackwell(command, "--db", db, "--select", "rout=/a")
    assert warning in missing.stderr and "nothing matches" in missing.stderr and not missing.stdout
    assert report(command, "--db", db, "--select", "rout!=/a")["total"] == 1
    assert "no sample has the values" in stackwell(command, "--db", db, "--select", "route=/z").stderr
    assert "has no threads" in stackwell(command, "--db", db, "--group-by", "thread_pool").stderr
    assert not stackwell(command, "--db", db, "--group-by", "env, route", "--select", "route=/a").stderr


@pytest.mark.parametrize("keys", ["a,,b", ",", "a,a", "a,b,c,d,e,f,g,h,i"])
def test_bad_keys_are_refused(file, keys):
    assert "--group-by" in stackwell("top", "--group-by", keys, file(cpu_profile({"f": 1})), status=2).stderr


def test_the_groups_of_a_gauge_add_up_to_its_level(db, file):
    for instance, times in (("a", range(0, 120, 15)), ("b", range(60, 120, 15))):
        snapshots = [file(heap_profile({instance: (0, 1000)}, time=NOON + 20 + time)) for time in times]
        db.load("--instance", instance, "--snapshots", *snapshots)
    top, timeline = (
        report(name, "--db", db, "--event", "heap", "--group-by", "instance") for name in ("top", "timeline")
    )
    totals = [(group["name"], group["total"]) for group in top["groups"]]
    assert totals == [(line["name"], line["total"]) for line in timeline["by_group"]] == [("a", 1000), ("b", 500)]
    for index, point in enumerate(timeline["points"]):
        assert sum(line["points"][index]["value"] for line in timeline["by_group"]) == point["value"]


def test_diff_names_the_group_that_grew(db, file):
    profiles = [
        routes(NOON + 10 * n, a={"main;f": 100 + n % 2}, b={"main;f": (300 if n >= 6 else 100) + n % 3})
        for n in range(12)
    ]
    db.load("--attribute", "route", *map(file, profiles))
    flags = ["--db", db, "--from", NOON + 60, "--to", NOON + 120, "--group-by", "route"]
    assert [(group["name"], group["total"]["significant"]) for group in report("diff", *flags)["by_group"]] == [
        ("/b", True),
        ("/a", False),
    ]
    done = stackwell("diff", *flags, "--fail-above", "50%", status=3)
    assert "f in /b grew" in done.stderr and "/b     [total]" in done.stdout


@pytest.mark.parametrize("command", ["top", "timeline", "diff"])
def test_the_names_of_groups_stay_text(file, command):
    names = [*HOSTILE_NAMES, "\x1b[2J"]
    path = file(pprof(["cost/bytes"], [("f", [1], {"route": name}) for name in names], duration=10))
    flags = [command, "--group-by", "route", "--limit", 0, *["--base", path] * (command == "diff"), path]
    assert "\x1b" not in stackwell(*flags).stdout
    groups = {row["group"] for row in csv.DictReader(io.StringIO(stackwell(*flags, "--format", "csv").stdout))}
    assert len(groups) == len(names) and "'=cmd()" in groups
    assert {group["values"]["route"] for group in report(*flags)["by_group"]} >= set(HOSTILE_NAMES)


# Each stack is charged to the frame before the "|".
WAITS = [
    "runtime.main;main.main;main.wait|sync.(*WaitGroup).Wait;runtime.semacquire1;runtime.gopark",
    "net/http.(*conn).serve|bufio.(*Reader).Peek;net.(*conn).Read;internal/poll.(*FD).Read;runtime.gopark",
    "runtime.gcBgMarkWorker|runtime.gopark",
    "runtime.gopark",
    "java.lang.Thread.run;shop.Pool.borrow|java.util.concurrent.Semaphore.acquire;jdk.internal.misc.Unsafe.park",
    "java.lang.Thread.run;io.netty.util.Timer.waitForTick|java.lang.Thread.sleep",
    "java.lang.Thread.run;java.util.concurrent.DelayQueue.take|java.util.concurrent.locks.LockSupport.park",
    "App.call|jdk.internal.misc.Unsafe.park;Unsafe_Park;Parker::park;pthread_cond_wait",
]


def test_waits_are_charged_to_the_last_frame_outside_the_runtime(file):
    path = file(pprof(["goroutine/count"], [(stack.replace("|", ";"), [1 + n]) for n, stack in enumerate(WAITS)]))
    assert folded("--skip-runtime", path) == {stack.split("|")[0]: 1 + n for n, stack in enumerate(WAITS)}
    focused = folded("--skip-runtime", "--focus", "semacquire", "--short-names", path)
    assert focused == {"runtime.main;main.main;main.wait": 1}


def test_top_suggests_skip_runtime_only_when_it_would_help():
    parks = ["top", "--event", "park", TOMCAT]
    assert "--skip-runtime" in stackwell(*parks).stderr and "--skip-runtime" in report(*parks)["hint"]
    charged = report(*parks, "--skip-runtime")
    assert charged["hint"] is None and charged["total"] == report(*parks)["total"]
    assert not any("Unsafe.park" in row["name"] for row in charged["rows"])
    assert report("top", TOMCAT)["hint"] is None
