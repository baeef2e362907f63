"""The options and output formats of the reports."""

import csv
import html
import io
import re
import shutil
import subprocess

import pytest

from builders import NOON, cpu_profile, heap_profile, pprof
from harness import DATA, HOSTILE_NAMES, IS_SANITIZED, ROOT, folded, own_top, pprof_top, report, stackwell, wait_for

CPU, HEAP = DATA / "go126-cpu.pb.gz", DATA / "go126-heap.pb.gz"
SAMPLES = ["--sample-index", "samples"]


@pytest.mark.parametrize(
    ("profile", "ours", "theirs"),
    [
        (CPU, [], ["-unit=ns"]),
        (CPU, SAMPLES, ["-sample_index=samples"]),
        (CPU, ["--focus", "main.query", "--ignore", "spin"], ["-unit=ns", "-focus=main.query", "-ignore=spin"]),
        (CPU, ["--focus", "main.burn", "--hide", "next|inner"], ["-unit=ns", "-focus=main.burn", "-hide=next|inner"]),
        (HEAP, [], ["-unit=b"]),
        (HEAP, ["--sample-index", "0"], ["-sample_index=0"]),
        (DATA / "go126-block.pb.gz", ["--mean"], ["-unit=ns", "-mean"]),
    ],
)
def test_top_equals_go_tool_pprof(profile, ours, theirs):
    assert own_top(*ours, profile) == pprof_top(profile, *theirs) != {}


def test_top_by_line_equals_go_tool_pprof():
    rows = report("top", "--by", "line", CPU)["rows"]
    assert {f"{r['name']} {r['file']}:{r['line']}": (r["self"], r["cum"]) for r in rows} == pprof_top(
        CPU, "-unit=ns", "-lines"
    )


def test_top_by_address_tells_instructions_apart(file):
    rows = report("top", "--by", "address", file(pprof(["cpu/ns"], [([0x1010], [1]), ([0x1020], [2])])))["rows"]
    assert [(row["address"], row["name"], row["self"]) for row in rows] == [
        ("0x1020", "app+0x220", 2),
        ("0x1010", "app+0x210", 1),
    ]


def test_a_heap_shows_its_four_columns():
    rows = report("top", "--heap-columns", HEAP)["rows"]
    for column in ("inuse_objects", "inuse_space", "alloc_objects", "alloc_space"):
        ours = {row["name"]: (row[f"{column}_self"], row[f"{column}_cum"]) for row in rows if row[f"{column}_cum"]}
        assert ours == pprof_top(HEAP, f"-sample_index={column}", *["-unit=b"] * column.endswith("space"))
    assert re.search(
        "inuse_objects.*inuse_space.*alloc_objects.*alloc_space", stackwell("top", "--heap-columns", HEAP).stdout
    )


def test_groups_add_up_to_the_total(db, file):
    db.load("--service", "a", "--label", "env=prod", file(cpu_profile({"main;f": 3})))
    db.load("--service", "b", "--instance", "b1", file(cpu_profile({"main;f": 1})))
    for key, names in (("service", ["a", "b"]), ("env", ["prod", "[none]"])):
        top = report("top", "--db", db, *SAMPLES, "--group-by", key)
        assert top["groups"] == [{"name": names[0], "total": 3}, {"name": names[1], "total": 1}]
        assert [(row["group"], row["self"]) for row in top["rows"] if row["name"] == "f"] == [
            (names[0], 3),
            (names[1], 1),
        ]
    top = report("top", "--event", "lock", "--group-by", "thread", DATA / "jdk17.jfr.gz")
    assert sorted(group["name"] for group in top["groups"]) == ["locker-0", "locker-1", "locker-2"]
    assert sum(group["total"] for group in top["groups"]) == top["total"]


@pytest.mark.parametrize(("offset", "cores"), [(7, 2), (600, 1)], ids=["profiled in turn", "one after the other"])
def test_the_rate_is_that_of_the_instances_that_ran(db, file, offset, cores):
    for instance, start in (("a", NOON), ("b", NOON + offset)):
        db.load("--instance", instance, *(file(cpu_profile({"main": 1000}, time=start + 15 * n)) for n in range(40)))
    top = report("top", "--db", db)
    assert (top["rate"], top["rate_unit"]) == (pytest.approx(cores, rel=0.03), "cores")


def test_files_in_different_units_merge_at_the_finest(file):
    files = [file(pprof([f"cpu/{unit}"], [("net/http.Serve", [3])])) for unit in ("seconds", "microseconds")]
    assert folded(*files) == {"net/http.Serve": 3_000_003_000}
    assert stackwell("folded", "--unit", "ms", "--short-names", *files).stdout == "http.Serve 3000.003\n"
    assert "cannot be shown in MB" in stackwell("top", "--unit", "MB", *files, status=1).stderr


def test_outside_text_stays_text_in_json_csv_and_svg(file, tmp_path):
    profile = file(pprof(["cpu/ns"], [([name.encode()], [1]) for name in HOSTILE_NAMES]))
    assert sorted(own_top(profile)) == sorted(HOSTILE_NAMES)
    rows = csv.DictReader(io.StringIO(stackwell("top", "--format", "csv", profile).stdout))
    assert sorted(row["name"] for row in rows) == sorted(name.replace("=cmd", "'=cmd") for name in HOSTILE_NAMES)
    stackwell("graph", "-o", tmp_path / "graph.svg", profile)
    drawn = [
        html.unescape(text) for text in re.findall(r"<text[^>]*>([^<]*)</text>", (tmp_path / "graph.svg").read_text())
    ]
    assert [
        name for name in HOSTILE_NAMES if not any(text in name and len(text) >= min(len(name), 8) for text in drawn)
    ] == []


def graph_by_graphviz(*arguments):
    """Nodes with their two lines of values, and edges with their weight and style."""
    dot = stackwell("graph", *arguments).stdout
    program = """N { print("N|", $.tooltip, "|", $.label) }
        E { print("E|", $.tail.tooltip, ">", $.head.tooltip, "|", $.label, " ", $.style) }"""
    lines = [
        line.split("|")
        for line in subprocess.run(
            ["gvpr", program], input=dot, capture_output=True, text=True, check=True
        ).stdout.splitlines()
    ]
    return {n: text.split("\\n")[1:] for kind, n, text in lines if kind == "N"}, {
        n: text.strip() for kind, n, text in lines if kind == "E"
    }


def test_the_graph_has_self_cumulative_and_weights_and_is_pruned(file):
    profile = file(cpu_profile({"main;a;b;a;b;b": 6000, "main;a": 3942, "main;tiny;b": 49, "main;b;main": 9}))
    nodes, edges = graph_by_graphviz(*SAMPLES, profile)
    assert nodes == {
        "main": ["self 9 (0.09%)", "cum 10000 (100%)"],
        "a": ["self 3942 (39.42%)", "cum 9942 (99.42%)"],
        "b": ["self 6049 (60.49%)", "cum 6058 (60.58%)"],
    }
    assert edges == {"main>a": "9942", "a>b": "6000", "b>a": "6000", "main>b": "58"}
    nodes, edges = graph_by_graphviz(*SAMPLES, "--node-fraction", "0", "--edge-fraction", "0", profile)
    assert ("tiny" in nodes, edges["b>main"], edges["main>b"]) == (True, "9", "9")
    assert (
        graph_by_graphviz(*SAMPLES, file(cpu_profile({"main;b": 0, "main": 9000, "x;b": 999, "main;tiny;b": 20})))[1][
            "main>b"
        ]
        == "20 dotted"
    )


def test_svg_without_graphviz_says_what_to_install(tmp_path):
    (tmp_path / "graph.svg").write_text("the last one")
    assert (
        "install graphviz" in stackwell("graph", "-o", tmp_path / "graph.svg", CPU, status=1, env={"PATH": ""}).stderr
    )
    assert (tmp_path / "graph.svg").read_text() == "the last one"


def test_the_stack_set(file):
    serve = "net/http.(*Server).Serve"
    stack_set = report("flame", file(cpu_profile({f"{serve};main.rec;main.rec": 2, f"{serve}+main.rec": 1})))
    sources = stack_set.pop("Sources")
    assert stack_set == {
        "Total": 3 * 10**7,
        "Scale": 1e-9,
        "Type": "cpu",
        "Unit": "s",
        "Stacks": [{"Value": 2 * 10**7, "Sources": [0, 1, 2, 2]}, {"Value": 10**7, "Sources": [0, 1, 3]}],
    }
    assert sources[1] == {
        "FullName": serve,
        "FileName": "main.go",
        "UniqueName": serve,
        "Inlined": False,
        "Color": 998111,
        "Display": ["http.(*Server).Serve", "(*Server).Serve", "Serve"],
        "Self": 0,
        "Places": [{"Stack": 0, "Pos": 1}, {"Stack": 1, "Pos": 1}],
    }
    assert [(s["FullName"], s["UniqueName"], s["Inlined"], s["Self"], s["Places"]) for s in sources[2:]] == [
        ("main.rec", "main.rec", False, 2 * 10**7, [{"Stack": 0, "Pos": 2}]),
        ("main.rec", "main.rec#3", True, 10**7, [{"Stack": 1, "Pos": 2}]),
    ]


def test_an_empty_selection_gives_valid_and_empty_json():
    empty = ["--event", "park", CPU]
    stack_set = report("flame", *empty)
    assert (stack_set["Total"], stack_set["Stacks"], stack_set["Sources"][0]["Places"]) == (0, [], [])
    assert (report("top", *empty)["rows"], report("timeline", *empty)["points"]) == ([], [])


def test_a_timeline_shows_rates_holes_and_gaps(db, file):
    minute = NOON + 20
    db.load(*(file(cpu_profile({"main;f": 100 * n, "main;g": 100}, time=minute + 60 * n)) for n in (0, 1, 3)))
    db.load(
        "--snapshots",
        *(file(heap_profile({"a": (size, 1)}, time=minute + time)) for time, size in ((125, 90), (135, 10))),
    )
    selection = ["--db", db, "--event", "cpu", "--step", "1m", "--from", minute, "--to", minute + 240]
    timeline = report("timeline", *selection)
    assert [(p["to"] - minute, p["value"], p["rate"]) for p in timeline["points"]] == [
        (60, 10**9, 0.1),
        (120, 2 * 10**9, 0.2),
        (180, None, None),
        (240, 4 * 10**9, 0.4),
    ]
    assert [gap["reason"] for gap in timeline["gaps"]] == ["restart"]
    assert report("timeline", *selection, "--select", "instance=other")["gaps"] == []
    rows = csv.DictReader(
        io.StringIO(stackwell("timeline", *selection, "--function", "f", "--unit", "s", "--format", "csv").stdout)
    )
    assert [row["value"] for row in rows] == ["0", "1", "", "3"]
    chart = stackwell("timeline", *selection).stdout.splitlines()[2:]
    assert [line.count("█") for line in chart] == [10, 20, 0, 40]
    assert chart[2].endswith("no data  gap: restart")


@pytest.mark.parametrize(
    ("name", "event", "unit"),
    [
        ("go126-cpu.pb.gz", "cpu", "ns"),
        ("go126-heap.pb.gz", "heap", "b"),
        ("jdk17.jfr.gz", "cpu", "ns"),
        ("jdk17.jfr.gz", "lock", "ns"),
        ("ap-cpu-alloc-lock.jfr.gz", "alloc", "b"),
        ("tomcat-incidents.jfr.gz", "io", "ns"),
        ("tomcat-incidents.jfr.gz", "wait", "ns"),
    ],
)
def test_go_tool_pprof_reads_an_export_with_the_same_values(db, tmp_path, name, event, unit):
    db.load(DATA / name)
    stackwell("export", "--db", db, "--event", event, "-o", tmp_path / "out.pb.gz")
    assert (
        pprof_top(tmp_path / "out.pb.gz", f"-unit={unit}")
        == own_top("--db", db, "--event", event, "--unit", unit)
        != {}
    )
    assert own_top(tmp_path / "out.pb.gz") == own_top("--db", db, "--event", event, "--unit", unit)


@pytest.mark.parametrize("file_format", ["pprof", "otlp"])
@pytest.mark.parametrize("name", ["tomcat-incidents.jfr.gz", "ap-live-nativemem.jfr.gz"])
def test_an_export_of_any_event_is_read_back_with_its_total_and_its_time(db, tmp_path, name, file_format):
    db.load(DATA / name)
    for event, kind in db.rows("SELECT DISTINCT event, kind FROM samples"):
        stackwell("export", "--db", db, "--event", event, "--format", file_format, "-o", tmp_path / "out")
        unit = ["--unit", "ns"] if event in ("cpu", "wall") else []
        wanted, exported = report("top", "--db", db, "--event", event, *unit), report("top", tmp_path / "out", *unit)
        keys = ["total", "from", "to", "observed_seconds"] if kind == "delta" else ["total"]
        assert {key: exported[key] for key in keys} == {key: wanted[key] for key in keys}, event


def test_an_export_keeps_lines_addresses_and_inlining(db, tmp_path):
    def traces(profile):
        command = ["go", "tool", "pprof", "-top", "-addresses", "-nodefraction=0", profile]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("flat%")[1]

    db.load(CPU)
    stackwell("export", "--db", db, "-o", tmp_path / "out.pb.gz")
    assert traces(tmp_path / "out.pb.gz") == traces(CPU)
    assert "(inline)" in traces(CPU)


def go_has_pgo():
    return (
        int(re.search(r"go1\.(\d+)", subprocess.run(["go", "version"], capture_output=True, text=True).stdout)[1]) >= 21
    )


@pytest.mark.skipif(not go_has_pgo(), reason="needs Go 1.21")
@pytest.mark.skipif(IS_SANITIZED, reason="Go's compiler takes nearly all the time, and other tests run the export")
def test_an_export_of_a_real_service_guides_its_build(db, tmp_path, spawn, start_daemon, go_service):
    start_daemon({"service": "api", "pprof": spawn(go_service).stdout.readline().strip(), "interval": "1s"})
    # Go counts a call only from samples that end in the callee. This is the one call that it can inline.
    wait_for(lambda: any(stack.endswith("main.signOrder;crypto/sha256.Sum256") for stack in db.stacks("cpu")))
    source = shutil.copytree(ROOT / "tests/workloads/goservice", tmp_path / "source")
    stackwell("export", "--db", db, "--service", "api", "-o", source / "cpu.pgo")
    every_sampled_call_is_hot = "-gcflags=-d=pgodebug=1,pgoinlinecdfthreshold=100"
    command = ["go", "build", "-buildvcs=false", "-pgo=cpu.pgo", every_sampled_call_is_hot, "-o", "optimized"]
    done = subprocess.run(command, cwd=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"allows inlining for call crypto/sha256\.Sum256 .* in function main\.signOrder", done.stderr)
