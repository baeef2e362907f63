"""Forwarding to a real Pyroscope with its default limits, at the address in STACKWELL_TEST_PYROSCOPE_URL."""

import os
import re
import time
import urllib.request
import uuid

import pytest

from builders import cpu_profile
from harness import DATA, wait_for

URL = os.environ.get("STACKWELL_TEST_PYROSCOPE_URL")
CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"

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
        reply = ask_querier(URL, "SelectMergeStacktraces", profile_typeID=CPU, label_selector=selector, **span)
        return int(reply.get("flamegraph", {}).get("total", 0))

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
    wait_for(lambda: db.one("SELECT count(*) FROM _destination") and not db.one("SELECT count(*) FROM _unsent"))


def discarded_count(reason):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{URL}/metrics") as reply:
        counts = re.findall(rf'discarded_samples_total\{{reason="{reason}".*\}} (\S+)', reply.read().decode())
    return int(sum(map(float, counts)))


def test_it_gives_the_same_totals_back(db, run, start_daemon, compare_totals):
    for name, path in {"go": "go126-cpu.pb.gz", "jvm": "jdk17.jfr.gz"}.items():
        db.load("--service", f"{name}-{run}", "--time", "-1m", DATA / path)
    forward_all(db, start_daemon)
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
