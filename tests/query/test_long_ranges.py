"""Reports on large services: the bound on a pruned tree's widths, stored sums, and the memory that the API needs."""

import collections
import json

import pytest

from builders import cpu_profile, pprof
from harness import ANY_PORT, Database, ask, folded, report, stackwell
from model import START, load_large, sealed_copy

pytestmark = pytest.mark.slow
PARTS = 16384  # A width in a pruned tree may be off by one part in this many of the total.


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A plain and a sealed database.

    Each hour is so large that sealing stores an overview of its call tree, and the JVM's overviews are pruned.
    """
    db = Database(tmp_path_factory.mktemp("large") / "plain.db")
    load_large(db, "jvm", START, 12, 900, 8000, "--instance", "a")
    load_large(db, "jvm", START - 5, 12, 900, 500, "--instance", "b")
    load_large(db, "heap", START, 90, 120, 20000)
    return db, sealed_copy(db)


@pytest.fixture
def api(large, start_daemon):
    return start_daemon(db=large[1], listen=ANY_PORT)


def stacks_in(tree):
    path, stacks, nodes = [], {}, tree["nodes"]
    for depth, function, value in zip(nodes[::3], nodes[1::3], nodes[2::3], strict=True):
        path[depth:] = [tree["functions"][function]["name"]]
        if value:
            stacks[tuple(path)] = value
    return stacks


def widths_of(stacks, nodes):
    """Returns the width of each of `nodes`, and of each of their children. It adds to `nodes` if that is empty."""
    adds, widths = not nodes, collections.Counter()
    for stack, value in stacks:
        key = (0, None)
        for name in stack:
            key = (nodes.get(key, 0), name)
            widths[key] += value
            if adds and name != "[other]":
                nodes.setdefault(key, len(nodes) + 1)
            if key not in nodes:
                break
    return widths


@pytest.mark.parametrize("event", ["cpu", "heap", "alloc"])
def test_the_widths_of_a_pruned_tree_are_within_the_stated_bound(large, start_daemon, event):
    whole = {tuple(stack.split(";")): value for stack, value in folded("--db", large[0], "--event", event).items()}
    total, rounding = sum(whole.values()), event == "heap"
    for db in large:
        daemon = start_daemon(db=db, listen=ANY_PORT)
        for order in (1, -1) if event == "cpu" else (1,):
            tree = ask(daemon, "tree", event=event, max_nodes=3000, inverted=int(order < 0))
            stacks, nodes, bound = stacks_in(tree), {}, tree["max_error"] + rounding
            assert tree["pruned"] and "pruned" in tree["note"] and 2990 < len(tree["nodes"]) / 3 <= 3000
            assert tree["total"] == sum(stacks.values()) == total
            assert tree["max_error"] <= total / PARTS + 1

            widths = widths_of(stacks.items(), nodes)
            true_widths = widths_of(((stack[::order], value) for stack, value in whole.items()), nodes)
            assert all(-rounding <= true_widths[node] - widths[node] <= bound for node in nodes)
            widest_dropped = max(true_widths[node] for node in true_widths.keys() - nodes.keys())
            assert widest_dropped <= min(widths[node] for node in nodes) + bound


@pytest.mark.parametrize(
    "flags",
    [
        ["top", "--event", "cpu", "--group-by", "instance"],
        ["top", "--event", "cpu", "--select", "instance=b"],
        ["top", "--event", "heap"],
        ["top", "--event", "heap", "--from", START + 1000],
        ["top", "--heap-columns"],
        ["timeline", "--event", "cpu", "--step", "1h", "--group-by", "instance", "--function", "FUNCTION"],
    ],
    ids=str,
)
def test_stored_sums_equal_the_samples(large, flags):
    function = report("top", "--db", large[1], "--event", "cpu")["rows"][0]["name"]
    flags = [function if flag == "FUNCTION" else flag for flag in flags]
    sealed = report(*flags, "--db", large[1])
    assert sealed["total"] and sealed == report(*flags, "--db", large[0]) == report(
        *flags, "--db", large[1], "--focus", "^"
    )


def test_zooming_by_ids_shows_more_of_a_subtree(api):
    tree = ask(api, "tree", event="cpu", max_nodes=500)
    ids = {function["name"]: function["id"] for function in tree["functions"]}
    path, value = max(((stack[:-1], n) for stack, n in stacks_in(tree).items() if len(stack) > 60), key=lambda p: p[1])
    zoomed = ask(api, "tree", event="cpu", max_nodes=500, path=";".join(ids[name] for name in path))
    by_names = ask(api, "tree", event="cpu", max_nodes=500, path=";".join(path))
    assert by_names == {**zoomed, "filters": {"path": ";".join(path)}}
    assert {stack[0] for stack in stacks_in(zoomed)} == {path[-1]} and len(zoomed["nodes"]) > 3 * 490
    assert value <= zoomed["total"] == sum(stacks_in(zoomed).values()) < tree["total"]
    assert zoomed["max_error"] <= zoomed["total"] / PARTS + 1
    assert "no stack starts with that path" in ask(api, "tree", event="cpu", path="nothing")["note"]


def test_a_flame_graph_file_is_pruned_unless_told_otherwise_and_its_table_is_exact(large, tmp_path):
    done = stackwell("flame", "--db", large[1], "--event", "cpu", "-o", tmp_path / "flame.html")
    text = (tmp_path / "flame.html").read_text()
    embedded = json.loads(text.split('id="profile">')[1].split("</script>")[0])
    assert "pruned" in done.stderr and "pruned" in embedded["note"] and len(text) < 3e6
    rows = report("top", "--db", large[0], "--event", "cpu", "--sort", "cum")["rows"]
    assert embedded["table"] == [{key: row[key] for key in ("name", "self", "cum")} for row in rows]
    whole = stackwell("flame", "--db", large[1], "--event", "cpu", "--max-nodes", 0)
    assert not whole.stderr and len(whole.stdout) > 3 * len(text)


def test_a_pruned_export_has_the_total(large, tmp_path):
    stackwell("export", "--db", large[1], "--event", "cpu", "--max-nodes", 400, "-o", tmp_path / "cpu.pb.gz")
    stacks = folded(tmp_path / "cpu.pb.gz")
    assert sum(stacks.values()) == report("top", "--db", large[1], "--event", "cpu")["total"]
    assert len(stacks) < 400 and any(stack.endswith(";[other]") for stack in stacks)


def test_only_a_list_of_every_stack_outgrows_a_small_memory_limit(db, start_daemon):
    for hour in range(0, 16, 4):
        load_large(db, "jvm", START + 3600 * hour, 4, 3600, 15000)
    db.compact("--seal-after", "0s")
    daemon = start_daemon(listen=ANY_PORT, memory_limit="80MiB")
    total = report("top", "--db", db)["total"]
    for route, options in [
        ("top", {"focus": ".", "by": "line", "limit": 5}),
        ("top", {"group_by": "instance", "hide": "Cart"}),
        ("timeline", {"ignore": "^$"}),
        ("tree", {"max_nodes": 8192, "table": 1}),
    ]:
        assert ask(daemon, route, **options)["total"] == total
    assert ask(daemon, "diff", focus=".", **{"from": START + 8 * 3600, "to": START + 16 * 3600})["rows"]
    assert b"->" in ask(daemon, "graph") and b"[other]" in ask(daemon, "folded", max_nodes=100)
    for route in ("tree", "folded", "export"):
        assert "set max_nodes" in ask(daemon, route, 422)["error"]


def test_too_many_groups_become_the_largest_and_the_rest(db, file, start_daemon):
    stack = [f"f{depth}" for depth in range(250)]
    samples = [(stack, [n], {"span_id": f"{n:x}"}) for n in range(1, 2001)]
    db.load(file(pprof(["cost/bytes"], samples, duration=10)))
    top = ask(start_daemon(listen=ANY_PORT), "top", group_by="span_id")
    assert [group["total"] for group in top["groups"]] == [sum(range(1971)), *range(2000, 1970, -1)]
    assert top["groups"][0]["name"] == "[other]" and "all but the largest 30" in top["note"]
    assert len(top["rows"]) == 31 * 250


def test_a_timeline_that_is_read_in_slices_has_the_rates_of_its_days(db, file):
    """A timeline reads about 30 days of one series at a time, so these 60 days take two slices."""
    days = range(START, START + 60 * 86400, 86400)
    times = [day + 43200 + 15 * n for day in days for n in range(4)]
    db.load(*(file(cpu_profile({"main": 100 + (time - START) // 86400}, time=time)) for time in times))
    timeline = report("timeline", "--db", db, "--step", "1d")
    points = [point for point in timeline["points"] if point["value"]]
    assert [(point["value"], point["observed_seconds"]) for point in points] == [
        (4 * 10**7 * (100 + day), 40) for day in range(60)
    ]
    assert [point["rate"] for point in points] == pytest.approx([(100 + day) / 1000 for day in range(60)])
    assert timeline["observed_seconds"] == report("top", "--db", db)["observed_seconds"] == 2400
