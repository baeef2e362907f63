"""The calls of Grafana's data source, made by Pyroscope's own Connect client."""

import collections

import pytest

from builders import NOON, cpu_profile
from harness import ANY_PORT, DATA, Daemon, folded, report

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
HEAP = "memory:inuse_space:bytes:space:bytes"
RANGE = {"start": (NOON + 600) * 1000, "end": (NOON + 7200) * 1000}
FLAGS = ["--from", NOON + 600, "--to", NOON + 7200]


@pytest.fixture(scope="module", params=["proto", "json"])
def ask(request, history, ask_querier, tmp_path_factory):
    flags = ["--db", history.path, "--listen", ANY_PORT]
    daemon = Daemon(history, [], {"flags": flags}, tmp_path_factory.mktemp("querier"))
    yield lambda call, **fields: ask_querier(daemon.url, call, request.param, **fields)
    daemon.stop()


def stacks_of(flame):
    """Finds each box's parent by containment, as Grafana does."""
    stacks, above = collections.Counter(), [(0, float("inf"), [])]
    for level in flame["levels"]:
        numbers, boxes, x = [int(number) for number in level["values"]], [], 0
        for gap, total, own, name in zip(*[iter(numbers)] * 4, strict=True):
            x += gap
            (path,) = [path for start, end, path in above if start <= x and x + total <= end]
            boxes.append((x + own, x + total, [*path, flame["names"][name]]))
            stacks[";".join(boxes[-1][2][1:])] += own
            x += total
        above = boxes
    return {stack: value for stack, value in stacks.items() if value}


def test_the_health_check_and_the_types(ask):
    assert ask("ProfileTypes", start=1000, end=4000) == {}
    types = ask("ProfileTypes")["profileTypes"]
    assert [kind["ID"] for kind in types] == [
        "memory:alloc_objects:count:space:bytes",
        "memory:alloc_space:bytes:space:bytes",
        "memory:inuse_objects:count:space:bytes",
        HEAP,
        CPU,
        "process_cpu:samples:count:cpu:nanoseconds",
    ]
    parts = ("name", "sampleType", "sampleUnit", "periodType", "periodUnit")
    assert all(kind["ID"] == ":".join(kind[part] for part in parts) for kind in types)


def test_labels(ask):
    assert ask("LabelNames", **RANGE)["names"] == ["__name__", "__profile_type__", "instance", "service_name", "zone"]
    assert "zone" not in ask("LabelNames", matchers=['{service_name="jvm"}'])["names"]
    assert ask("LabelValues", name="service_name")["names"] == ["go", "jvm"]
    assert ask("LabelValues", name="service_name", matchers=[f'{{__profile_type__="{HEAP}"}}'])["names"] == ["go"]
    assert ask("LabelValues", name="zone", matchers=['{instance=~"b.*"}', '{zone="none"}'])["names"] == ["b"]


@pytest.mark.parametrize(
    ("kind", "selector", "flags"),
    [
        (CPU, "{}", []),
        (CPU, '{service_name="jvm"}', ["--service", "jvm", "--unit", "ns"]),
        ("process_cpu:samples:count:cpu:nanoseconds", "", ["--sample-index", "samples"]),
        (HEAP, '{zone!="a"}', ["--event", "heap", "--select", "zone=b"]),
    ],
)
def test_a_flame_graph_has_the_stacks_of_folded(ask, history, kind, selector, flags):
    flame = ask("SelectMergeStacktraces", profile_typeID=kind, label_selector=selector, **RANGE)["flamegraph"]
    wanted = folded("--db", history, *FLAGS, *flags)
    assert (stacks_of(flame), int(flame["total"]), flame["names"][0]) == (wanted, sum(wanted.values()), "total")


def test_a_pruned_flame_graph_keeps_its_total(ask, history):
    flame = ask("SelectMergeStacktraces", profile_typeID=CPU, max_nodes=10, **RANGE)["flamegraph"]
    stacks = stacks_of(flame)
    assert sum(stacks.values()) == sum(folded("--db", history, *FLAGS).values())
    assert any(stack.endswith("other") for stack in stacks)
    assert sum(len(level["values"]) for level in flame["levels"]) <= 4 * (2 * 10 + 2)


@pytest.mark.parametrize(("kind", "event"), [(CPU, "cpu"), (HEAP, "heap")])
def test_series_have_the_points_of_timeline(ask, history, kind, event):
    start = (NOON // 600 + 1) * 600
    span = {"start": start * 1000, "end": (start + 6000) * 1000, "step": 600}
    groups = ask("SelectSeries", profile_typeID=kind, label_selector='{service_name="go"}', group_by=["zone"], **span)
    assert len(groups["series"]) == 2
    for group in groups["series"]:
        flags = ["--event", event, "--select", f"zone={group['labels'][0]['value']}", "--step", "10m"]
        points = report("timeline", "--db", history, "--from", start, "--to", start + 6000, *flags)["points"]
        assert {int(point["timestamp"]) // 1000: point.get("value", 0) for point in group["points"]} == {
            point["to"]: point["value"] for point in points if point["value"] is not None
        }
    assert ask("SelectSeries", profile_typeID=kind, group_by=["instance"], limit=1, **span)["series"][1:] == []


def test_nothing_and_mistakes(ask):
    assert ask("SelectMergeStacktraces", profile_typeID=CPU, label_selector='{zone="none"}') == {}
    assert ask("SelectSeries", profile_typeID="a:b:c:d:e", step=15) == {}
    assert ask("SelectSeries", profile_typeID=CPU)["error"].startswith("invalid_argument: step must be")
    assert ask("LabelNames", matchers=["{a"])["error"].startswith("invalid_argument: expected =")
    assert ask("Diff")["error"].startswith("unimplemented: ")


def test_other_events_get_ids_of_five_parts(db, file, start_daemon, ask_querier):
    db.load("--event", "jdk.ThreadSleep", DATA / "jdk17.jfr.gz", file(cpu_profile({"main": 1})))
    db.load("--event", "odd:name-x", file(b"main 4\n"))
    url = start_daemon(listen=ANY_PORT).url
    ids = [kind["ID"] for kind in ask_querier(url, "ProfileTypes")["profileTypes"]]
    assert {"block:delay:nanoseconds:block:count", "odd_name_x:odd_name_x:count:odd_name_x:count"} <= set(ids)
    for kind in ids:
        assert len(kind.split(":")) == 5
        assert int(ask_querier(url, "SelectMergeStacktraces", profile_typeID=kind)["flamegraph"]["total"]) > 0
