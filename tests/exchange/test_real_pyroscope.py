"""Tests against a real Pyroscope with its default limits, at the address in STACKWELL_TEST_PYROSCOPE_URL.

The first ones forward to it. The others push the same profiles to it and to Stackwell, and compare the answers of their
queriers. Those need -architecture.storage=v2, and assert each difference that docs/grafana.md lists for version 2.0.6.
"""

import base64
import collections
import gzip
import json
import os
import re
import subprocess
import time
import urllib.parse
import uuid

import pytest

from builders import SECOND, cpu_profile, field
from harness import ANY_PORT, DATA, ROOT, Daemon, Database, fetch, unpacked, wait_for
from pushing import wait_until_sent
from querier_replies import exemplars_of, labels_of, points_of, sides_of, stacks_of, stacks_of_profile, stacks_of_tree

URL = os.environ.get("STACKWELL_TEST_PYROSCOPE_URL")
CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
CPU_OVER_OTLP = "cpu:cpu:nanoseconds:cpu:nanoseconds"  # Pyroscope gives this type to OTLP profiles in nanoseconds.

pytestmark = pytest.mark.skipif(not URL, reason="needs STACKWELL_TEST_PYROSCOPE_URL")


@pytest.fixture
def run():
    """A suffix that keeps this test's services apart from whatever else the server has."""
    return uuid.uuid4().hex


@pytest.fixture
def compare_totals(db, ask_querier):
    """Checks that the server has each service's CPU time since `since`, and nothing older."""

    def total_there(service):
        span = {"start": int(time.time() - 6 * 3600) * 1000, "end": int(time.time()) * 1000}
        selector = f'{{service_name="{service}"}}'
        replies = [
            ask_querier(URL, "SelectMergeStacktraces", profile_typeID=kind, label_selector=selector, **span)
            for kind in (CPU, CPU_OVER_OTLP)
        ]
        return sum(int(reply.get("flamegraph", {}).get("total", 0)) for reply in replies)

    def compare(since=0):
        query = f"SELECT service, sum(value_ns) FROM profiles WHERE event = 'cpu' AND end_time > {since} GROUP BY 1"
        totals = dict(db.rows(query))
        found = {service: wait_for(lambda service=service: total_there(service)) for service in totals}
        print(f"CPU time in ns: {sum(totals.values())} here, {sum(found.values())} there")
        assert totals
        assert found == totals

    return compare


def forward_all(db, start_daemon, destinations=({},)):
    start_daemon(forward=[{"url": URL, **destination} for destination in destinations])
    wait_until_sent(db)


def discarded_count(reason):
    counts = re.findall(rf'discarded_samples_total\{{reason="{reason}".*\}} (\S+)', fetch(f"{URL}/metrics").decode())
    return int(sum(map(float, counts)))


@pytest.mark.parametrize("protocol", ["pyroscope", "otlp"])
def test_it_gives_the_same_totals_back(db, run, start_daemon, compare_totals, protocol):
    for name, path in {"go": "go126-cpu.pb.gz", "jvm": "jdk17.jfr.gz"}.items():
        db.load("--service", f"{name}-{run}", "--time", "-1m", DATA / path)
    forward_all(db, start_daemon, [{"protocol": protocol}])
    assert "not_forwarded" not in db.reasons()
    compare_totals()


def test_seconds_attributes_and_metrics_make_no_series_or_types(db, run, start_daemon, compare_totals, ask_querier):
    db.load("--service", f"tomcat-{run}", "--time", "-1m", DATA / "tomcat-incidents.jfr.gz")
    forward_all(db, start_daemon)
    assert "not_forwarded" not in db.reasons()
    compare_totals()
    span = {"start": int(time.time() - 3600) * 1000, "end": int(time.time()) * 1000}
    matchers = [f'{{service_name="tomcat-{run}"}}']
    names = ask_querier(URL, "LabelNames", matchers=matchers, **span)["names"]
    assert "instance" in names and not {"stackwell", "class"} & set(names)
    types = ask_querier(URL, "LabelValues", name="__profile_type__", matchers=matchers, **span)["names"]
    assert CPU in types and not [name for name in types if "process_cpu:process_cpu" in name]


def test_it_takes_a_series_with_the_most_labels_and_threads(db, run, start_daemon, compare_totals):
    labels = [f"--label=key{n:02}={'x' * 2048 if n == 0 else n}" for n in range(32)]
    db.load("--service", f"labels-{run}", "--time", "-1m", "--threads", *labels, DATA / "jdk17.jfr.gz")
    forward_all(db, start_daemon)
    assert "not_forwarded" not in db.reasons()
    compare_totals()


def test_a_backlog_across_the_age_limit_and_the_rate_limit_is_exact(db, run, file, start_daemon, compare_totals):
    """Four destinations of one tenant share its rate limit, so that pacing alone does not stay below it."""
    now, services = int(time.time()), [f"backlog{n}-{run}" for n in range(4)]
    # No profile is so near to the age limit of an hour that it could cross it during the test.
    young_ages, old_ages = range(60, 3060, 50), range(3660, 6660, 100)
    stacks = {f"main;pkg.{'f' * 200}{n}": 1 + n % 3 for n in range(1000)}
    files = [file(cpu_profile(stacks | {"main": age}, time=now - age)) for age in (*old_ages, *young_ages)]
    for service in services:
        db.load("--service", service, "--label", "note=" + "x" * 250, "--label", "remark=" + "x" * 250, *files)
    reasons = ("rate_limited", "not_in_ingestion_window")
    before = [discarded_count(reason) for reason in reasons]

    forward_all(db, start_daemon, [{"name": name, "select": f'{{service="{name}"}}'} for name in services])
    throttled, too_old = (discarded_count(reason) - count for reason, count in zip(reasons, before, strict=True))
    print(f"the server refused {throttled} profiles for their rate, and {too_old} for their age")
    compare_totals(since=now - 3600)
    assert throttled > 0
    assert 0 < too_old < len(services) * len(old_ages)
    lost = db.rows("SELECT service, sum(count) FROM gaps WHERE reason = 'not_forwarded' GROUP BY 1")
    assert lost == [(service, len(old_ages)) for service in services]


HEAP = "memory:inuse_space:bytes:space:bytes"
MERGE = "SelectMergeStacktraces"
SPANS = [f"{n:016x}" for n in range(1, 5)]


def call_route(url, path, message=None):
    body = None if message is None else json.dumps(message).encode()
    return fetch(url.rstrip("/") + path, body, {"Content-Type": "application/json"})


class Servers:
    """Stackwell and Pyroscope with the same profiles. Each method returns their two answers, in that order."""

    def __init__(self, url, ask_querier):
        self.urls, self.ask_querier, self.run = (url, URL), ask_querier, uuid.uuid4().hex
        self.start = (int(time.time()) // 60 - 15) * 60_000
        self.range = {"start": self.start, "end": self.start + 600_000}

    def push(self, service, zone, name, profile, second):
        """Pushes a profile to both. Its time is set by appending a field, since the last of equal fields counts."""
        labels = {"__name__": name, "__delta__": "false", "service_name": f"{service}-{self.run}"}
        labels |= {"instance": f"{zone}-1", "zone": zone}
        stamped = gzip.compress(profile + field(9, (self.start // 1000 + second) * SECOND))
        series = {
            "labels": [{"name": key, "value": value} for key, value in labels.items()],
            "samples": [{"rawProfile": base64.b64encode(stamped).decode(), "ID": str(uuid.uuid4())}],
        }
        for url in self.urls:
            call_route(url, "/push.v1.PusherService/Push", {"series": [series]})

    def of(self, service, kind=CPU, more=""):
        return {
            "profile_typeID": kind,
            "label_selector": f'{{service_name="{service}-{self.run}"{more}}}',
            **self.range,
        }

    def matching(self, service):
        """Until it has compacted them, Pyroscope finds profiles only by the exact name of their service."""
        return {"matchers": [self.of(service)["label_selector"]], **self.range}

    def ask(self, call, fields, read=lambda reply: reply, **more):
        return [read(self.ask_querier(url, call, **fields | more)) for url in self.urls]

    def get(self, route, **parameters):
        return [call_route(url, f"/pyroscope/{route}?{urllib.parse.urlencode(parameters)}") for url in self.urls]


@pytest.fixture(scope="module")
def both(request, ask_querier, tmp_path_factory):
    """Has three CPU profiles of the service "cpu", one of "spans", one of "heap", and two of "heaps"."""
    command = ["go", "run", "-buildvcs=false", "."]
    with_spans = gzip.decompress(subprocess.check_output(command, cwd=ROOT / "tests/workloads/spanlabels"))
    push = {"enabled": True, "sample_labels": ["span_name"], "attributes": ["route"]}
    daemon = Daemon(Database(tmp_path_factory.mktemp("both") / "both.db"), [], {"listen": ANY_PORT, "push": push})
    request.addfinalizer(daemon.stop)
    servers = Servers(daemon.url, ask_querier)
    servers.push("cpu", "east", "process_cpu", unpacked("go126-cpu.pb.gz"), 70)
    servers.push("cpu", "east", "process_cpu", unpacked("go119-cpu.pb.gz"), 130)
    servers.push("cpu", "west", "process_cpu", unpacked("go126-cpu.pb.gz"), 135)
    servers.push("spans", "east", "process_cpu", with_spans, 70)
    servers.push("heap", "east", "memory", unpacked("go126-heap.pb.gz"), 70)
    for second in (70, 85):
        servers.push("heaps", "east", "memory", unpacked("go126-heap.pb.gz"), second)
    return servers


def without_type_arguments(stacks):
    """Pyroscope drops the type arguments from the names of Go's generic functions."""
    merged = collections.Counter()
    for stack, value in stacks.items():
        merged[re.sub(r"\[go\.shape[^]]*\]", "", stack)] += value
    return dict(merged)


def flame_stacks(reply):
    return without_type_arguments(stacks_of(reply.get("flamegraph", {})))


def profile_lines(reply):
    return without_type_arguments(stacks_of_profile(reply, "{name} {file}:{line}"))


def total(reply):
    return int(reply.get("flamegraph", {}).get("total", 0))


def same(answers):
    """Returns the answer of both, which must be equal and not empty."""
    ours, theirs = answers
    assert ours == theirs
    assert ours
    return ours


def site(*names):
    return {"call_site": [{"name": name} for name in names]}


@pytest.mark.parametrize("service", ["spans", "heap"])
def test_both_list_the_same_types_labels_and_series(both, service):
    matching = both.matching(service)
    for name in same(both.ask("LabelNames", matching))["names"]:
        same(both.ask("LabelValues", matching, name=name))
    same(both.ask("Series", matching))
    same(both.ask("Series", matching, label_names=["service_name", "__profile_type__"]))
    assert both.ask("Series", matching, label_names=["absent"]) == [{}, {}]
    ours, theirs = both.ask("ProfileTypes", both.range, lambda reply: reply["profileTypes"])
    assert len(ours) == 6 and all(kind in theirs for kind in ours)


def test_only_pyroscope_lists_every_label_of_samples(both):
    ours, theirs = both.ask("LabelNames", both.matching("cpu"), lambda reply: set(reply["names"]))
    assert ours ^ theirs == theirs - ours == {"route", "tenant"}
    same(both.ask(MERGE, both.of("cpu", more=',route="/api"'), flame_stacks))
    same(both.ask("SelectSeries", both.of("cpu"), lambda reply: sorted(points_of(reply)), step=60, group_by=["route"]))


@pytest.mark.parametrize(
    ("service", "kind"),
    [
        ("cpu", CPU),
        ("cpu", "process_cpu:samples:count:cpu:nanoseconds"),
        ("spans", CPU),
        ("heap", HEAP),
        ("heap", "memory:inuse_objects:count:space:bytes"),
        ("heaps", "memory:alloc_space:bytes:space:bytes"),
        ("heaps", "memory:alloc_objects:count:space:bytes"),
    ],
)
def test_both_merge_the_same_stacks_in_every_form(both, service, kind):
    fields = both.of(service, kind) | {"max_nodes": 100_000}
    stacks = same(both.ask(MERGE, fields, flame_stacks))
    trees = both.ask(MERGE, fields, lambda reply: stacks_of_tree(reply["tree"]), format="PROFILE_FORMAT_TREE")
    assert [without_type_arguments(tree) for tree in trees] == [stacks, stacks]
    same(both.ask("SelectMergeProfile", fields, profile_lines))
    assert same(both.ask(MERGE, fields, total, max_nodes=20)) == sum(stacks.values())
    same(both.ask("SelectMergeProfile", fields, lambda reply: sum(profile_lines(reply).values()), max_nodes=20))
    print(f"{len(stacks)} stacks with a total of {sum(stacks.values())}")


def test_both_select_the_same_spans(both):
    for ids in (SPANS[:1], SPANS[1:]):
        same(both.ask("SelectMergeSpanProfile", both.of("spans"), flame_stacks, span_selector=ids))
    assert both.ask("SelectMergeSpanProfile", both.of("spans"), total, span_selector=["f" * 16]) == [0, 0]
    same(both.ask(MERGE, both.of("spans", more=',span_name="GET /1"'), flame_stacks))


def test_both_select_the_same_call_sites_and_internal_labels(both):
    for call, read in ((MERGE, flame_stacks), ("SelectMergeProfile", profile_lines)):
        same(both.ask(call, both.of("cpu"), read, stack_trace_selector=site("main.burn", "runtime/pprof.Do")))
        assert both.ask(call, both.of("cpu"), read, stack_trace_selector=site("runtime/pprof.Do")) == [{}, {}]
    same(both.ask(MERGE, both.of("cpu", more=',__name__="process_cpu",__unit__=~"nano.*"'), flame_stacks))
    for more in (',__name__="memory"', ',__delta__="false"'):
        assert both.ask(MERGE, both.of("cpu", more=more), total) == [0, 0]


def test_both_trim_stacks_alike_for_pgo(both):
    def trimmed(read, **options):
        selector = {"go_pgo": {"keep_locations": 3, **options}}
        return both.ask("SelectMergeProfile", both.of("cpu"), read, stack_trace_selector=selector)

    same(trimmed(profile_lines))
    same(trimmed(lambda reply: without_type_arguments(stacks_of_profile(reply)), aggregate_callees=True))
    # Pyroscope also clears the line of a call, if some other stack ends at that line.
    ours, theirs = trimmed(lambda reply: " ".join(profile_lines(reply)), aggregate_callees=True)
    assert "main.go:0;" in theirs and "main.go:0;" not in ours


def test_both_give_the_same_difference(both):
    sides = {"left": both.of("cpu", more=',zone="east"'), "right": both.of("spans")}
    same(both.ask("Diff", sides, lambda reply: [without_type_arguments(s) for s in sides_of(reply["flamegraph"])]))
    same(both.ask("Diff", sides, lambda reply: reply["flamegraph"] | {"names": None, "levels": None}))


def test_both_give_the_same_series_where_profiles_lie_within_steps(both):
    for kind, service in ((CPU, "cpu"), (CPU, "spans"), ("memory:alloc_space:bytes:space:bytes", "heaps")):
        same(both.ask("SelectSeries", both.of(service, kind), points_of, step=60, group_by=["zone"]))
    same(both.ask("SelectSeries", both.of("cpu"), points_of, step=60, group_by=["__name__", "zone"], limit=1))
    ours, theirs = both.ask("SelectSeries", both.of("cpu"), lambda reply: points_of(reply)[""], step=1)
    assert sum(ours.values()) == sum(theirs.values())
    assert len(ours) > len(theirs) == 3


def test_both_give_the_same_heatmaps_and_exemplars(both):
    def exemplars(reply):
        return sorted((item["value"], item.get("spanId"), labels_of(item)["zone"]) for item in exemplars_of(reply))

    def slots(reply):
        return [(slot["timestamp"], slot["yMin"], slot["counts"]) for slot in reply["series"][0]["slots"]]

    for service, kind in (("cpu", "INDIVIDUAL"), ("spans", "SPAN")):
        fields = {"step": 60, "query_type": f"HEATMAP_QUERY_TYPE_{kind}", "exemplar_type": f"EXEMPLAR_TYPE_{kind}"}
        same(both.ask("SelectHeatmap", both.of(service) | fields, slots))
        same(both.ask("SelectHeatmap", both.of(service) | fields, exemplars))
    fields = both.of("cpu") | {"step": 60, "exemplar_type": "EXEMPLAR_TYPE_INDIVIDUAL"}
    same(both.ask("SelectSeries", fields, exemplars))
    ids = both.ask("SelectSeries", fields, lambda reply: exemplars_of(reply)[-1]["profileId"])
    replies = [both.ask(MERGE, both.of("cpu"), flame_stacks, profile_id_selector=[ids[n]])[n] for n in range(2)]
    same(replies)


def test_both_render_the_same_flamebearers(both):
    query, start, end = CPU + both.of("spans")["label_selector"], *both.range.values()
    times = {"leftFrom": start, "leftUntil": end, "rightFrom": start, "rightUntil": end}
    other = CPU + both.of("spans", more=',span_name="GET /0"')["label_selector"]
    singles = [json.loads(text) for text in both.get("render", query=query, until=end, **{"from": start})]
    doubles = [json.loads(text) for text in both.get("render-diff", leftQuery=query, rightQuery=other, **times)]
    same(stacks_of(reply["flamebearer"]) for reply in singles)
    same((sides_of(reply["flamebearer"]), reply["leftTicks"], reply["rightTicks"]) for reply in doubles)
    for replies in (singles, doubles):
        same((reply["metadata"], reply["flamebearer"]["numTicks"]) for reply in replies)
    assert ["timeline" in reply for reply in singles] == [False, True]


def test_both_draw_a_call_graph_with_the_same_total(both):
    dots = both.ask(MERGE, both.of("cpu"), lambda reply: reply["dot"], format="PROFILE_FORMAT_DOT")
    seconds = same(both.ask(MERGE, both.of("cpu"), total)) / SECOND
    assert f"Total: {seconds}s" in dots[0] and f"of {seconds}s total" in dots[1]


def test_pyroscope_adds_up_the_snapshots_of_a_gauge(both):
    level = same(both.ask(MERGE, both.of("heap", HEAP), total))
    assert both.ask(MERGE, both.of("heaps", HEAP), total) == [level, 2 * level]
    ours, theirs = both.ask("SelectSeries", both.of("heaps", HEAP), lambda reply: points_of(reply)[""], step=60)
    assert (set(ours.values()), set(theirs.values())) == ({level}, {2 * level})


def test_a_profile_counts_at_its_end_here_and_at_its_start_there(both):
    whole = same(both.ask(MERGE, both.of("spans"), total))
    assert both.ask(MERGE, both.of("spans"), total, end=both.start + 70_000) == [0, whole]
    assert both.ask(MERGE, both.of("spans"), total, start=both.start + 70_001) == [whole, 0]


def test_pyroscope_ignores_some_fields_that_stackwell_honours(both):
    def series_sum(reply):
        return sum(points_of(reply)[""].values())

    whole = same(both.ask("SelectSeries", both.of("cpu"), series_sum, step=600))
    fields = both.of("cpu") | {"step": 600}
    assert both.ask("SelectSeries", fields, series_sum, stack_trace_selector=site("absent")) == [0, whole]
    assert both.ask("SelectSeries", fields, series_sum, aggregation=1) == [pytest.approx(whole / 3), whole]
    # These are newer than 2.0.6.
    of_span = same(both.ask("SelectMergeSpanProfile", both.of("spans"), total, span_selector=SPANS[:1]))
    of_all = same(both.ask(MERGE, both.of("spans"), total))
    assert both.ask(MERGE, both.of("spans"), total, span_selector=SPANS[:1]) == [of_span, of_all]
    assert both.ask(MERGE, both.of("spans"), total, trace_id_selector=["1" * 32]) == [0, of_all]
    assert both.ask(MERGE, both.of("spans"), list, format="PROFILE_FORMAT_PPROF") == [["pprof"], ["flamegraph"]]


def test_each_refuses_some_requests_that_the_other_answers(both):
    def fails(call, fields, **more):
        return both.ask(call, fields, lambda reply: "error" in reply, **more)

    spans = both.of("spans")
    assert fails(MERGE, spans, start=0, end=0) == [False, True]
    assert fails("SelectSeries", spans, step=60, exemplar_type="EXEMPLAR_TYPE_SPAN") == [False, True]
    assert fails("SelectHeatmap", spans, step=60) == [False, True]
    assert fails("SelectMergeSpanProfile", spans) == [True, False]
    assert fails(MERGE, spans, start=spans["end"] + 1) == fails(MERGE, spans, profile_typeID="cpu") == [True, True]
    assert both.ask("AnalyzeQuery", both.range, list) == [["error"], []]
    assert both.ask(MERGE, both.of("absent"), list) == [[], ["flamegraph"]]


def test_the_calls_with_which_drilldown_starts_agree(both):
    def stats_after_another_push():
        """Pyroscope counts a profile once it has compacted it, which only a later push sets off."""
        both.push("filler", "east", "process_cpu", cpu_profile({"main": 1}), 300)
        stats = both.ask("GetProfileStats", {})
        return int(stats[1].get("newestProfileTime", 0)) >= both.start + 135_000 and stats

    for stats in wait_for(stats_after_another_push):
        assert stats["dataIngested"] and int(stats["oldestProfileTime"]) <= both.start + 70_000
        assert int(stats["newestProfileTime"]) >= both.start + 135_000
    assert [json.loads(call_route(url, "/settings.v1.SettingsService/Get", {})) for url in both.urls] == [{}, {}]
