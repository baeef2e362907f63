"""The calls of Grafana's data source and of Profiles Drilldown, made by Pyroscope's own Connect client."""

import gzip
import json
import subprocess
import urllib.parse

import pytest

from builders import NOON, cpu_profile, field, heap_profile, pprof
from harness import ANY_PORT, DATA, HOSTILE_NAMES, Daemon, Database, expected, folded, get, pprof_top, report
from history import BUSY_HOURS
from querier_replies import exemplars_of, labels_of, points_of, sides_of, stacks_of, stacks_of_profile, stacks_of_tree

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
HEAP = "memory:inuse_space:bytes:space:bytes"
SAMPLES = "process_cpu:samples:count:cpu:nanoseconds"
PARTS = ("__name__", "__type__", "__unit__", "__period_type__", "__period_unit__")
TYPE_LABELS = {**dict(zip(PARTS, CPU.split(":"), strict=True)), "__profile_type__": CPU}
RANGE = {"start": (NOON + 600) * 1000, "end": (NOON + 7200) * 1000}
FLAGS = ["--from", NOON + 600, "--to", NOON + 7200]


@pytest.fixture(scope="module", params=["proto", "json"])
def ask(request, history, ask_querier, tmp_path_factory):
    flags = ["--db", history.path, "--listen", ANY_PORT]
    daemon = Daemon(history, [], {"flags": flags}, tmp_path_factory.mktemp("querier"))
    yield lambda call, **fields: ask_querier(daemon.url, call, request.param, **fields)
    daemon.stop()


def test_the_health_check_passes_and_each_profile_type_is_listed(ask):
    assert ask("ProfileTypes", start=1000, end=4000) == {}
    types = ask("ProfileTypes")["profileTypes"]
    assert [kind["ID"] for kind in types] == [
        "memory:alloc_objects:count:space:bytes",
        "memory:alloc_space:bytes:space:bytes",
        "memory:inuse_objects:count:space:bytes",
        HEAP,
        CPU,
        SAMPLES,
    ]
    parts = ("name", "sampleType", "sampleUnit", "periodType", "periodUnit")
    assert all(kind["ID"] == ":".join(kind[part] for part in parts) for kind in types)


def test_label_names_and_values_follow_their_matchers(ask):
    assert ask("LabelNames", **RANGE)["names"] == [
        *sorted(TYPE_LABELS | {"__service_name__": ""}),
        "instance",
        "service_name",
        "zone",
    ]
    assert "zone" not in ask("LabelNames", matchers=['{service_name="jvm"}'])["names"]
    assert ask("LabelValues", name="service_name")["names"] == ["go", "jvm"]
    assert ask("LabelValues", name="service_name", matchers=[f'{{__profile_type__="{HEAP}"}}'])["names"] == ["go"]
    assert ask("LabelValues", name="zone", matchers=['{instance=~"b.*"}', '{zone="none"}'])["names"] == ["b"]


@pytest.mark.parametrize(
    ("kind", "selector", "flags"),
    [
        (CPU, "{}", []),
        (CPU, '{service_name="jvm"}', ["--service", "jvm", "--unit", "ns"]),
        (SAMPLES, "", ["--sample-index", "samples"]),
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


def test_no_match_is_an_empty_reply_and_a_mistake_is_an_error(ask):
    assert ask("SelectMergeStacktraces", profile_typeID=CPU, label_selector='{zone="none"}') == {}
    assert ask("SelectSeries", profile_typeID="a:b:c:d:e", step=15) == {}
    assert ask("SelectSeries", profile_typeID=CPU)["error"].startswith("invalid_argument: step must be")
    assert ask("LabelNames", matchers=["{a"])["error"].startswith("invalid_argument: expected =")
    assert ask("AnalyzeQuery")["error"].startswith("unimplemented: Stackwell does not implement the call")


def test_other_events_get_ids_of_five_parts(db, file, start_daemon, ask_querier):
    db.load("--event", "jdk.ThreadSleep", DATA / "jdk17.jfr.gz", file(cpu_profile({"main": 1})))
    db.load("--event", "odd:name-x", file(b"main 4\n"))
    url = start_daemon(listen=ANY_PORT).url
    ids = [kind["ID"] for kind in ask_querier(url, "ProfileTypes")["profileTypes"]]
    assert {"block:delay:nanoseconds:block:count", "odd_name_x:odd_name_x:count:odd_name_x:count"} <= set(ids)
    for kind in ids:
        assert len(kind.split(":")) == 5
        assert int(ask_querier(url, "SelectMergeStacktraces", profile_typeID=kind)["flamegraph"]["total"]) > 0


# The tests below ask about a small shop, whose every sample is written here.

START = NOON * 1000
SHOP = {"profile_typeID": SAMPLES, "label_selector": '{service_name="shop"}', "start": START, "end": START + 60_000}
SHOP_HEAP = {**SHOP, "profile_typeID": HEAP}
REAL = {"profile_typeID": CPU, "label_selector": '{service_name="real"}'}
A, B, C = "00f067aa0ba902b7", "00000000000000b0", "00000000000000c0"
TRACE, OTHER_TRACE = "4bf92f3577b34da6a3ce929d0e0e4736", "0" * 31 + "1"
IN_A = {"span_id": A, "trace_id": TRACE, "span_name": "GET /cart"}
IN_B = {"span_id": B, "trace_id": TRACE, "span_name": "SELECT"}
IN_C = {"span_id": C, "trace_id": OTHER_TRACE, "span_name": "GET /cart"}
# Each profile is 10 s long. Its key is its zone, and the second at which it ends.
SHOP_PROFILES = {
    ("east", 10): [("main;serve;parse", 3, IN_A), ("main;serve;query+scan", 5, IN_B), ("main;idle", 2, {})],
    ("east", 20): [("main;serve;parse", 7, IN_A), ("main;serve", 1, IN_C), ("gc;serve", 32, {})],
    ("west", 20): [("main;serve;draw", 20, IN_C), ("main;server", 4, {})],
}
ALL_STACKS = {
    "main;serve;parse": 10,
    "main;serve;query;scan": 5,
    "main;idle": 2,
    "main;serve": 1,
    "gc;serve": 32,
    "main;serve;draw": 20,
    "main;server": 4,
}


@pytest.fixture(scope="module")
def shop_daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    db, path = Database(folder / "shop.db"), folder / "profile"

    def load(content, service, *options):
        path.write_bytes(content)
        db.load("--service", service, *options, path)

    for (zone, end), samples in SHOP_PROFILES.items():
        rows = [(stack, [count, count * 10**7], labels) for stack, count, labels in samples]
        options = {"time": NOON + end - 10, "duration": 10, "period": ("cpu/nanoseconds", 10**7)}
        origin = ["--instance", f"{zone}-1", "--label", f"zone={zone}", "--attribute", "span_name"]
        load(pprof(["samples/count", "cpu/nanoseconds"], rows, **options), "shop", *origin)
    heaps = [{"main;cache": (0, 1000)}, {"main;cache": (0, 3000), "main;leak": (0, 600)}, {"main;cache": (0, 5000)}]
    for number, heap in enumerate(heaps):
        (folder / f"heap{number}").write_bytes(heap_profile(heap, time=NOON + 10 * (number + 1)))
    db.load("--service", "shop", "--instance", "east-1", "--snapshots", *sorted(folder.glob("heap?")))
    load(cpu_profile({f"main;{name.replace(';', '')}": 1 for name in HOSTILE_NAMES}), "hostile")
    db.load("--service", "real", "--time", NOON + 100, DATA / "go126-cpu.pb.gz")
    daemon = Daemon(db, [], {"listen": ANY_PORT})
    yield daemon
    daemon.stop()


@pytest.fixture(scope="module", params=["proto", "json"])
def shop(request, shop_daemon, ask_querier):
    """Makes a call about the shop's CPU samples, or about what `base` says."""
    return lambda call, base=SHOP, **fields: ask_querier(shop_daemon.url, call, request.param, **{**base, **fields})


def post(daemon, call, body):
    """Makes a call without a generated client, as Drilldown does. Returns the status and the reply."""
    is_binary = isinstance(body, bytes)
    path = f"/{call}" if "/" in call else f"/querier.v1.QuerierService/{call}"
    content_type = "application/proto" if is_binary else "application/json"
    reply = get(daemon, path, "POST", body if is_binary else json.dumps(body), Content_Type=content_type)
    return reply.status, reply.body if is_binary and reply.status == 200 else json.loads(reply.body)


def site(*names):
    return {"call_site": [{"name": name} for name in names]}


def merged(shop, base=SHOP, **fields):
    return stacks_of(shop("SelectMergeStacktraces", base, **fields).get("flamegraph", {}))


def test_series_lists_each_set_of_the_asked_labels_once(shop):
    names = ["service_name", "__profile_type__"]
    sets = shop("Series", {}, label_names=names, matchers=['{__name__="process_cpu", service_name=~"shop|real"}'])
    assert [tuple(labels_of(item).values()) for item in sets["labelsSet"]] == [
        (kind, service) for kind in (CPU, SAMPLES) for service in ("real", "shop")
    ]
    (west,) = shop("Series", {}, matchers=['{zone="west", __type__="cpu"}'])["labelsSet"]
    own = {"service_name": "shop", "__service_name__": "shop", "instance": "west-1", "zone": "west"}
    assert labels_of(west) == TYPE_LABELS | own
    assert shop("Series", {}, start=1000, end=4000) == shop("Series", {}, label_names=["absent"]) == {}


def test_stats_span_all_the_data(shop, shop_daemon):
    oldest, newest = shop_daemon.db.rows("SELECT min(start_time), max(end_time) FROM profiles")[0]
    stats = shop("GetProfileStats", {})
    assert stats["dataIngested"] is True
    assert (int(stats["oldestProfileTime"]), int(stats["newestProfileTime"])) == (oldest * 1000, newest * 1000)


def test_drilldown_starts_on_an_empty_database(start_daemon):
    daemon = start_daemon(listen=ANY_PORT)
    assert post(daemon, "GetProfileStats", {})[1]["dataIngested"] is False
    assert post(daemon, "Series", {"labelNames": ["service_name"], "matchers": []}) == (200, {"labelsSet": []})
    assert post(daemon, "settings.v1.SettingsService/Get", {}) == (200, {})
    assert post(daemon, "capabilities.v1.FeatureFlagsService/GetFeatureFlags", {}) == (200, {})


@pytest.mark.parametrize(
    "call",
    [
        "settings.v1.SettingsService/Set",
        "settings.v1.RecordingRulesService/ListRecordingRules",
        "vcs.v1.VCSService/GithubApp",
        "adhocprofiles.v1.AdHocProfileService/List",
    ],
)
def test_other_services_are_unimplemented_by_name(shop_daemon, call):
    refusal = {"code": "unimplemented", "message": f"Stackwell does not implement the call {call}"}
    assert post(shop_daemon, call, {}) == (404, refusal)


def test_spans_and_traces_select_their_samples(shop):
    def of_spans(*ids, **fields):
        return stacks_of(shop("SelectMergeSpanProfile", span_selector=ids, **fields).get("flamegraph", {}))

    assert of_spans(A) == merged(shop, span_selector=[A.upper()]) == {"main;serve;parse": 10}
    assert of_spans(B, C) == {"main;serve;query;scan": 5, "main;serve": 1, "main;serve;draw": 20}
    assert of_spans(C, label_selector='zone="west"') == {"main;serve;draw": 20}
    assert of_spans(A, end=START + 10_000) == {"main;serve;parse": 3}
    assert of_spans("f" * 16) == of_spans(A, profile_typeID=HEAP) == {}
    assert of_spans(A, *(f"{n:016x}" for n in range(1000, 1499))) == {"main;serve;parse": 10}
    in_trace = {"main;serve;parse": 10, "main;serve;query;scan": 5}
    assert merged(shop, trace_id_selector=[TRACE, *(f"{n:032x}" for n in range(2, 501))]) == in_trace
    assert stacks_of_profile(shop("SelectMergeProfile", trace_id_selector=[TRACE])) == in_trace
    assert merged(shop, trace_id_selector=[TRACE], span_selector=[B, C]) == {"main;serve;query;scan": 5}


def test_attributes_select_and_group_like_labels(shop):
    assert merged(shop, label_selector='{span_name="SELECT"}') == {"main;serve;query;scan": 5}
    assert points_of(shop("SelectSeries", step=10, group_by=["span_name"])) == {
        "": {START + 10_000: 2, START + 20_000: 36},
        "GET /cart": {START + 10_000: 3, START + 20_000: 28},
        "SELECT": {START + 10_000: 5},
    }


def test_internal_labels_are_matched_and_grouped_by(shop):
    own = ",".join(f'{name}="{value}"' for name, value in TYPE_LABELS.items())
    assert sum(merged(shop, profile_typeID=CPU, label_selector=f'{{{own},__service_name__="shop"}}').values()) == 74e7
    for wrong in (f'__profile_type__="{CPU}"', '__name__!~"process.*"', '__unit__="bytes"', '__unknown__="x"'):
        assert shop("SelectMergeStacktraces", label_selector=f"{{{wrong}}}") == {}
    groups = shop("SelectSeries", step=60, group_by=["__name__", "service", "__service_name__"])
    assert points_of(groups) == {"process_cpu,shop": {START + 60_000: 74}}


@pytest.mark.parametrize(
    "names", [[], ["main"], ["main", "serve"], ["main", "serve", "query", "scan"], ["serve"], ["main", "absent"]]
)
def test_a_call_site_keeps_the_stacks_that_start_with_it(shop, names):
    wanted = {stack: value for stack, value in ALL_STACKS.items() if stack.split(";")[: len(names)] == names}
    fields = {"stack_trace_selector": site(*names)}
    assert merged(shop, **fields) == wanted
    assert stacks_of_profile(shop("SelectMergeProfile", **fields)) == wanted
    assert points_of(shop("SelectSeries", step=60, **fields)) == {"": {START + 60_000: sum(wanted.values())}}


def test_a_snapshot_without_the_call_site_counts_as_zero(shop):
    fields = {"stack_trace_selector": site("main", "leak"), "start": START + 10_000, "end": START + 30_000}
    assert merged(shop, SHOP_HEAP, **fields) == {"main;leak": 300}
    assert points_of(shop("SelectSeries", SHOP_HEAP, step=20, **fields)) == {"": {START + 30_000: 300}}


def test_the_tree_and_pprof_formats_have_the_same_stacks(shop):
    assert stacks_of_tree(shop("SelectMergeStacktraces", format="PROFILE_FORMAT_TREE")["tree"]) == ALL_STACKS
    pruned = shop("SelectMergeStacktraces", format="PROFILE_FORMAT_TREE", max_nodes=4)["tree"]
    assert stacks_of_tree(pruned) == merged(shop, max_nodes=4) != ALL_STACKS
    of_span = shop("SelectMergeSpanProfile", format="PROFILE_FORMAT_TREE", span_selector=[A])["tree"]
    assert stacks_of_tree(of_span) == {"main;serve;parse": 10}
    profile = shop("SelectMergeStacktraces", format="PROFILE_FORMAT_PPROF")["pprof"]["profile"]
    assert stacks_of_profile(profile) == ALL_STACKS
    ((kind, unit),) = [(int(item["type"]), int(item["unit"])) for item in profile["sampleType"]]
    assert (profile["stringTable"][kind], profile["stringTable"][unit]) == ("samples", "count")


def test_a_call_graph_honours_the_selection_and_keeps_names_as_text(shop):
    def draw(**fields):
        dot = shop("SelectMergeStacktraces", format="PROFILE_FORMAT_DOT", **fields)["dot"]
        graph = json.loads(subprocess.check_output(["dot", "-Tdot_json"], input=dot, text=True))
        return [node["tooltip"] for node in graph["objects"]]

    assert sorted(draw(span_selector=[B, A], stack_trace_selector=site("main", "serve", "parse"))) == [
        "main",
        "parse",
        "serve",
    ]
    assert draw(max_nodes=2) == ["serve", "main"]
    assert len(draw(label_selector='{service_name="hostile"}')) == 1 + len(HOSTILE_NAMES)


def test_a_downloaded_profile_reads_as_the_original_in_go_tool_pprof(shop_daemon, tmp_path):
    status, body = post(shop_daemon, "SelectMergeProfile", field(1, CPU) + field(2, REAL["label_selector"]))
    (tmp_path / "merged.pb.gz").write_bytes(gzip.compress(body))
    options = ["-lines", "-unit=ns"]
    assert status == 200
    assert pprof_top(tmp_path / "merged.pb.gz", *options) == pprof_top(DATA / "go126-cpu.pb.gz", *options) != {}


def test_a_pruned_profile_keeps_its_total(shop):
    stacks = stacks_of_profile(shop("SelectMergeProfile", REAL, max_nodes=12))
    assert sum(stacks.values()) == sum(expected("go126-cpu.pb.gz", "cpu").values())
    assert len({tuple(stack.split(";")[:n]) for stack in stacks for n in range(1, 13)}) <= 12


def test_go_pgo_keeps_the_innermost_locations(shop):
    def trimmed(spelling="{name}", **options):
        return stacks_of_profile(shop("SelectMergeProfile", stack_trace_selector={"go_pgo": options}), spelling)

    assert trimmed() == ALL_STACKS
    # The inlined call is in one location with its caller.
    assert trimmed(keep_locations=1) == {"parse": 10, "query;scan": 5, "idle": 2, "serve": 33, "draw": 20, "server": 4}
    lines = trimmed("{line}", aggregate_callees=True)
    assert sum(lines.values()) == 74
    assert all(stack.split(";").index("0") == stack.count(";") for stack in lines)


def test_a_difference_has_the_stacks_of_both_sides(shop):
    east, west = ({**SHOP, "label_selector": f'{{zone="{zone}"}}'} for zone in ("east", "west"))
    flame = shop("Diff", {}, left={**east, "span_selector": [A, C]}, right=west)["flamegraph"]
    assert sides_of(flame) == [{"main;serve;parse": 10, "main;serve": 1}, {"main;serve;draw": 20, "main;server": 4}]
    assert [int(flame[key]) for key in ("leftTicks", "rightTicks", "total", "maxSelf")] == [11, 24, 35, 20]
    nothing = {**SHOP, "label_selector": '{zone="none"}'}
    assert sides_of(shop("Diff", {}, left=nothing, right=SHOP)["flamegraph"]) == [{}, ALL_STACKS]
    assert sides_of(shop("Diff", {}, left=nothing, right=nothing)["flamegraph"]) == [{}, {}]


def test_a_pruned_difference_gives_both_values_of_each_box_that_it_keeps(shop):
    first, second = {**SHOP, "end": START + 10_000, "max_nodes": 4}, {**SHOP, "start": START + 10_000}
    assert sides_of(shop("Diff", {}, left=first, right=second)["flamegraph"]) == [
        {"main;serve;other": 8, "main;other": 2},
        {"gc;serve": 32, "main;serve": 1, "main;serve;other": 27, "main;other": 4},
    ]


def test_an_average_is_the_mean_of_the_profiles_in_a_step(shop):
    fields = {"aggregation": "TIME_SERIES_AGGREGATION_TYPE_AVERAGE", "step": 20, "group_by": ["zone"]}
    assert points_of(shop("SelectSeries", **fields)) == {"east": {START + 20_000: 25}, "west": {START + 20_000: 24}}
    assert list(points_of(shop("SelectSeries", limit=1, **fields))) == ["east"]


def test_an_exemplar_is_the_largest_profile_of_its_step_and_opens_it(shop):
    exemplars = exemplars_of(shop("SelectSeries", step=10, group_by=["zone"], exemplar_type="EXEMPLAR_TYPE_INDIVIDUAL"))
    assert [(int(item["value"]), labels_of(item)) for item in exemplars] == [
        (value, {"service_name": "shop", "instance": instance})
        for value, instance in ((10, "east-1"), (40, "east-1"), (24, "west-1"))
    ]
    west = [exemplars[2]["profileId"]]
    assert merged(shop, profile_id_selector=west) == {"main;serve;draw": 20, "main;server": 4}
    assert sum(stacks_of_profile(shop("SelectMergeProfile", profile_id_selector=west)).values()) == 24
    assert merged(shop, profile_id_selector=west, end=START + 19_999) == {}
    assert merged(shop, profile_id_selector=["7c9e6679-7425-40de-944b-e07fc1f90ae7"]) == {}
    (largest,) = exemplars_of(shop("SelectSeries", step=60, exemplar_type="EXEMPLAR_TYPE_INDIVIDUAL"))
    assert largest["profileId"] == exemplars[1]["profileId"]
    (span,) = exemplars_of(shop("SelectSeries", step=60, exemplar_type="EXEMPLAR_TYPE_SPAN"))
    assert (span["spanId"], span["value"]) == (C, "20")


def test_the_exemplar_of_a_gauge_opens_its_snapshot(shop):
    exemplars = exemplars_of(shop("SelectSeries", SHOP_HEAP, step=10, exemplar_type="EXEMPLAR_TYPE_INDIVIDUAL"))
    opened = [sum(merged(shop, SHOP_HEAP, profile_id_selector=[item["profileId"]]).values()) for item in exemplars]
    assert opened == [int(item["value"]) for item in exemplars] == [1000, 3600, 5000]


def cells_of(series):
    return {
        (int(slot["timestamp"]) - START, start): count
        for slot in series["slots"]
        for start, count in zip(slot["yMin"], slot["counts"], strict=True)
        if count
    }


def test_a_heatmap_counts_profiles_by_step_and_value(shop):
    fields = {"step": 10, "query_type": "HEATMAP_QUERY_TYPE_INDIVIDUAL"}
    (series,) = shop("SelectHeatmap", **fields)["series"]
    # Twenty buckets divide the values from 10 to 40.
    assert cells_of(series) == {(10_000, 10): 1, (20_000, 23): 1, (20_000, 38): 1}
    assert not exemplars_of({"series": [series]})
    (east,) = shop("SelectHeatmap", group_by=["zone"], limit=1, **fields)["series"]
    assert (labels_of(east), sum(cells_of(east).values())) == ({"zone": "east"}, 2)


def test_each_span_of_a_heatmap_opens_as_drilldown_asks_for_it(shop):
    fields = {"step": 60, "query_type": "HEATMAP_QUERY_TYPE_SPAN", "exemplar_type": "EXEMPLAR_TYPE_SPAN"}
    exemplars = exemplars_of(shop("SelectHeatmap", **fields))
    assert [
        (int(item["value"]), item["spanId"], item["traceId"], labels_of(item)["span_name"]) for item in exemplars
    ] == [(value, *span.values()) for value, span in ((1, IN_C), (3, IN_A), (5, IN_B), (7, IN_A), (20, IN_C))]
    for item in exemplars:
        time = int(item["timestamp"])
        one = {"start": time, "end": time + 1, "span_selector": [item["spanId"]]}
        assert sum(merged(shop, profile_id_selector=[item["profileId"]], **one).values()) == int(item["value"])
    assert shop("SelectHeatmap", REAL, **fields) == {}


def render(daemon, route="render", **parameters):
    return get(daemon, f"/pyroscope/{route}?{urllib.parse.urlencode(parameters)}")


def test_render_gives_a_flamebearer_or_a_call_graph(shop_daemon):
    parameters = {"query": SAMPLES + SHOP["label_selector"], "from": START, "until": NOON + 60}
    reply = json.loads(render(shop_daemon, format="json", **parameters).body)
    assert (stacks_of(reply["flamebearer"]), reply["flamebearer"]["numTicks"]) == (ALL_STACKS, 74)
    assert (reply["metadata"]["format"], reply["metadata"]["units"]) == ("single", "objects")
    assert render(shop_daemon, format="dot", maxNodes=2, **parameters).body.count(b"tooltip=") == 2
    hostile = json.loads(render(shop_daemon, query=CPU + '{service_name="hostile"}', **{"from": "now-9000d"}).body)
    assert {name.replace(";", "") for name in HOSTILE_NAMES} <= set(hostile["flamebearer"]["names"])
    for mistake in ({"groupBy": "zone"}, {"format": "svg"}, {"until": "soon"}, {"max-nodes": "x"}, {"query": "cpu"}):
        assert render(shop_daemon, **parameters | mistake).status == 400
    assert get(shop_daemon, "/pyroscope/render", Sec_Fetch_Site="cross-site", Sec_Fetch_Mode="cors").status == 403


def test_render_diff_compares_two_queries(shop_daemon):
    times = {"leftFrom": START, "leftUntil": START + 10_000, "rightFrom": START, "rightUntil": START + 60_000}
    left, right = SAMPLES + '{zone="east"}', SAMPLES + SHOP["label_selector"]
    reply = json.loads(render(shop_daemon, "render-diff", leftQuery=left, rightQuery=right, **times).body)
    first = {"main;serve;parse": 3, "main;serve;query;scan": 5, "main;idle": 2}
    assert sides_of(reply["flamebearer"]) == [first, ALL_STACKS]
    assert (reply["leftTicks"], reply["rightTicks"], reply["metadata"]["format"]) == (10, 74, "double")
    assert render(shop_daemon, "render-diff", leftQuery=left, rightQuery=HEAP, **times).status == 400


PGO = {"go_pgo": {"keep_locations": 5}}
MERGE = "SelectMergeStacktraces"


@pytest.mark.parametrize(
    ("call", "fields", "cause"),
    [
        (MERGE, {"profile_typeID": "cpu"}, 'the profile type "cpu" is not NAME:'),
        (MERGE, {"span_selector": ['.*",zone=~".*...']}, "is not an id of 16 hexadecimal digits"),
        (MERGE, {"start": START + 60_001}, "start is after end"),
        (MERGE, {"trace_id_selector": [A]}, "is not an id of 32 hexadecimal digits"),
        (MERGE, {"span_selector": [A] * 501}, "span_selector has more than 500 ids"),
        (MERGE, {"profile_id_selector": ["7c9e6679"]}, "is not a UUID"),
        (MERGE, {"profile_id_selector": ["a", "b"]}, "only one id"),
        (MERGE, {"stack_trace_selector": PGO}, "go_pgo applies only to a pprof profile"),
        ("SelectMergeProfile", {"stack_trace_selector": PGO | site("main")}, "but not both"),
        ("SelectMergeProfile", {"stack_trace_selector": PGO, "max_nodes": 9}, "give only one of them"),
        ("SelectMergeSpanProfile", {}, "needs at least one id"),
        ("SelectMergeSpanProfile", {"span_selector": [A], "format": 3}, "a flame graph or a tree"),
        ("SelectSeries", {"step": 1, "group_by": list("abcdefghi")}, "more than 8 labels"),
        ("SelectSeries", {"step": 1, "aggregation": 1, "exemplar_type": 3}, "an average is of whole profiles"),
        ("SelectHeatmap", {"step": 1, "query_type": 2, "group_by": list("abcdef")}, "more than 5 labels"),
        ("SelectHeatmap", {"step": 1, "query_type": 1, "exemplar_type": 3}, "the same kind as query_type"),
        ("Diff", {"left": SHOP}, "needs both left and right"),
        ("Diff", {"left": SHOP, "right": {**SHOP, "format": 2}}, "always a flame graph"),
        ("Diff", {"left": SHOP, "right": {**SHOP, "label_selector": "{a"}}, "right: expected ="),
    ],
)
def test_a_mistake_is_refused_with_its_cause(shop_daemon, call, fields, cause):
    status, reply = post(shop_daemon, call, fields if call == "Diff" else SHOP | fields)
    assert (status, reply["code"]) == (400, "invalid_argument")
    assert cause in reply["message"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"stackTraceSelector": {"frameFilter": {}}}, 'stack_trace_selector: {} the field "frameFilter"'),
        ({"format": "PROFILE_FORMAT_FUNCTIONS"}, "format: {} PROFILE_FORMAT_FUNCTIONS"),
        ({"async": {"type": "ASYNC_QUERY_TYPE_FORCE"}}, "async: type: {} ASYNC_QUERY_TYPE_FORCE"),
        ({"async": {"requestId": "1"}}, 'async: {} the field "requestId"'),
        (field(12, "x"), "{} the field with the number 12"),
        (field(6, 9), "format: {} the value 9"),
        (field(7, field(1, field(2, 1))), "stack_trace_selector: call_site: {} the field with the number 2"),
    ],
)
def test_an_unknown_field_or_value_is_unimplemented(shop_daemon, body, message):
    refusal = {"code": "unimplemented", "message": message.format("Stackwell does not implement")}
    assert post(shop_daemon, MERGE, body) == (501, refusal)


def test_every_call_gives_the_total_of_top_in_all_tiers(tiers, start_daemon, ask_querier, tmp_path):
    db = Database(tmp_path / "tiers.db")
    db.path.write_bytes(tiers.tiered.path.read_bytes())
    url = start_daemon(db=db, listen=ANY_PORT).url
    fields = {"profile_typeID": CPU, "start": (BUSY_HOURS[0] - 3600) * 1000, "end": (BUSY_HOURS[-1] + 7200) * 1000}
    top = report("top", "--db", db, "--unit", "ns")
    under_main = next(row["cum"] for row in top["rows"] if row["name"] == "main")
    for total, stacks in ((top["total"], {}), (under_main, {"stack_trace_selector": site("main")})):
        asked = {**fields, **stacks, "max_nodes": 50}
        series = points_of(ask_querier(url, "SelectSeries", step=600, group_by=["route"], **fields, **stacks))
        difference = ask_querier(url, "Diff", left=asked, right=asked)["flamegraph"]
        assert total == int(ask_querier(url, MERGE, **asked)["flamegraph"]["total"])
        assert total == sum(stacks_of_profile(ask_querier(url, "SelectMergeProfile", **asked)).values())
        assert total == sum(sum(points.values()) for points in series.values())
        assert [total, total] == [sum(side.values()) for side in sides_of(difference)]
