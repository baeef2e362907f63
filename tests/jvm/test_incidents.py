"""Tomcat is tailed while incidents are planted in it. One command then names each, before and after sealing, with the
values that the JDK's own reader finds in the recording."""

import collections
import concurrent.futures
import contextlib
import http.server
import shutil
import subprocess
import threading
import time
import types

import pytest

import jvms
from harness import ROOT, Daemon, Database, fetch, report, stackwell, wait_for

pytestmark = pytest.mark.slow

WAITS = {
    "jdk.JavaMonitorEnter": "lock",
    "jdk.ThreadPark": "park",
    "jdk.SocketRead": "io",
    "jdk.SocketWrite": "io",
    "jdk.FileRead": "io",
    "jdk.FileWrite": "io",
    "jdk.ThreadSleep": "sleep",
    "jdk.JavaMonitorWait": "wait",
    "jdk.VirtualThreadPinned": "pinned",
}
OTHER_TYPES = [
    "jdk.GCPhasePause",
    "jdk.ObjectCountAfterGC",
    "jdk.OldObjectSample",
    "jdk.ExecutionSample",
    "jdk.CPUTimeSample",
    "jdk.NativeMethodSample",
    "shop.Request",
]
SUPPLIER = "localhost"
UNLIMITED_CORES = 1000
JDKS = jvms.jdks_to_test()


class SlowSupplier(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.4)  # This is the planted fault.
        self.send_error(503)

    def log_message(self, *_):
        pass


def start_tomcat(home, folder, supplier_port, quota):
    classes = ":".join([str(folder / "classes"), *jvms.TOMCAT_JARS])
    subprocess.run(
        ["javac", "-cp", classes, "-d", folder / "classes", ROOT / "tests/workloads/tomcat/Shop.java"], check=True
    )
    settings = "settings=profile,jdk.ObjectCountAfterGC#enabled=true,jdk.ContainerCPUThrottling#period=1s"
    if jvms.version_of(home) >= 25:
        settings += ",jdk.CPUTimeSample#enabled=true"
    command = [
        *(quota.command() if quota else []),
        home / "bin/java",
        *("-XX:+UseG1GC", "-XX:ActiveProcessorCount=2", "-Xms512m", "-Xmx512m", "-Xlog:jfr+startup=off"),
        # Incidents are timed by the system's clock, from which the processor's counter can drift by 2 ms a second.
        *("-XX:+UnlockExperimentalVMOptions", "-XX:-UseFastUnorderedTimeStamps"),
        f"-XX:StartFlightRecording={settings},filename={folder}/whole.jfr",
        f"-XX:FlightRecorderOptions=repository={folder}/repository",
        *("-cp", classes, "Shop", folder / "tomcat", str(supplier_port)),
    ]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def plant_incidents(run, port, quota):
    """Sets `run.times` to the start and the end of each incident."""

    def ask(route, count=1):
        with concurrent.futures.ThreadPoolExecutor(count) as pool:
            list(pool.map(fetch, [f"http://127.0.0.1:{port}{route}"] * count))

    @contextlib.contextmanager
    def incident(name):
        second = int(time.time())
        # An incident starts in a new second, so that it shares no window with the one before.
        start = wait_for(lambda: time.time() >= second + 1 and time.time())
        yield
        run.times[name] = (start, time.time())

    if quota:
        quota.set(UNLIMITED_CORES)
    ask("/collect", 8)  # This starts Tomcat's threads, which would otherwise wait for each other to load classes.
    with incident("waits"):
        ask("/reserve", 8)
        ask("/quote", 4)
    with incident("spike"):
        ask("/reprice")
    with incident("pause"):
        ask("/reload")
    if run.version >= 21:
        ask("/mail")
    with incident("native"):
        ask("/invoices")
    if quota:
        with incident("quota"):
            run.throttled_ns = -quota.throttled_ns()
            quota.set(0.6)
            enough = run.clock.seconds() + 4
            wait_for(lambda: ask("/reprice", 2) or run.clock.seconds() > enough)
        quota.set(UNLIMITED_CORES)
    # A dump starts a new chunk, whose times the JDK's reader works out in another way. So it comes last.
    with incident("healthy"):
        ask("/collect")
    ask("/login", 4)
    ask("/collect")
    ask("/dump")
    done = time.time()
    stored_until = (
        "SELECT min(last) FROM (SELECT max(end_time) AS last FROM metrics "
        "WHERE name IN ('process_cpu', 'cpu_throttled') GROUP BY name)"
    )
    wait_for(lambda: (run.plain.one(stored_until) or 0) > done)
    if quota:
        run.throttled_ns += quota.throttled_ns()


@pytest.fixture(scope="module", params=JDKS, ids=lambda home: f"jdk{jvms.version_of(home)}")
def run(request, tmp_path_factory):
    home, folder = request.param, tmp_path_factory.mktemp("incidents")
    run = types.SimpleNamespace(version=jvms.version_of(home), times={}, folder=folder)
    run.plain, run.sealed = Database(folder / "plain.db"), Database(folder / "sealed.db")
    (folder / "repository").mkdir()
    target = {
        "service": "shop",
        "jfr": folder / "repository",
        "interval": "1s",
        "threads": True,
        "extra_events": ["shop.Request", "jdk.NativeMethodSample"],
        "attributes": ["route"],
    }
    with contextlib.ExitStack() as cleanup:
        quota = None
        with contextlib.suppress(OSError):
            quota = jvms.CpuQuota()
            cleanup.callback(quota.remove)
        supplier = cleanup.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), SlowSupplier))
        threading.Thread(target=supplier.serve_forever, args=(0.05,), daemon=True).start()
        cleanup.callback(supplier.shutdown)
        daemon = Daemon(run.plain, [target], {})
        cleanup.callback(daemon.stop)
        jvm = cleanup.enter_context(start_tomcat(home, folder, supplier.server_port, quota))
        cleanup.callback(jvm.kill)
        run.clock = jvms.CpuClock(jvm)
        plant_incidents(run, int(jvm.stdout.readline()), quota)
        run.exit_time = time.time()
        jvm.stdin.close()
        assert jvm.wait() == 0
        wait_for(lambda: not daemon.holds(folder / "repository"))
    run.events = jvms.read_events(folder / "whole.jfr", [*WAITS, *OTHER_TYPES], home)
    shutil.copy(run.plain.path, run.sealed.path)
    run.sealed.compact("--seal-after", "0s")
    return run


@pytest.fixture(params=["plain", "sealed"])
def db(request, run):
    return getattr(run, request.param)


def whole_seconds(run, name):
    """The incident's range, widened to the windows that it touches."""
    start, end = run.times[name]
    return int(start), int(end) + 1


def during(run, name):
    start, end = whole_seconds(run, name)
    return ["--from", start, "--to", end]


def ended_during(run, name, events):
    start, end = whole_seconds(run, name)
    ends = [jvms.unix_time(e["startTime"]) + jvms.nanoseconds(e.get("duration", "PT0S")) / 1e9 for e in events]
    return [event for event, at in zip(events, ends, strict=True) if start < at <= end]


def duration_of(events):
    """Returns their total duration, with a tolerance for the rounding of each event's ticks."""
    return pytest.approx(sum(jvms.nanoseconds(event["duration"]) for event in events), abs=2 * len(events))


def first_of(found):
    """The largest group's name and total, and its costliest function."""
    group = found["by_group"][0]
    return group["name"], group["total"], group["rows"][0]["name"]


def test_one_database_is_wholly_plain_and_the_other_wholly_sealed(run):
    assert run.plain.rows("SELECT DISTINCT sealed FROM profiles") == [(0,)]
    assert run.sealed.rows("SELECT DISTINCT sealed FROM profiles") == [(1,)]


def test_an_old_object_leaves_a_gap_only_if_the_jvm_left_out_its_stack(run):
    """A JVM sometimes omits the stack of an object that it sampled just before a dump. An ended thread is no gap."""
    stacks = [event["stackTrace"] for event in run.events["jdk.OldObjectSample"]]
    counts = dict(run.plain.rows("SELECT event, sum(count) FROM gaps WHERE reason = 'undefined_reference' GROUP BY 1"))
    assert stacks and counts.get("old_objects", 0) <= stacks.count(None)
    assert run.version < 21 or None not in counts


def test_a_leak_is_named_by_its_class(run, db):
    counts = [e for e in run.events["jdk.ObjectCountAfterGC"] if e["objectClass"]["name"] == "Shop$Session"]
    leaked = next(e for e in counts if e["count"] == 800_000)
    taken = min(
        jvms.unix_time(e["startTime"]) for e in run.events["jdk.ObjectCountAfterGC"] if e["gcId"] == leaked["gcId"]
    )
    healthy = min(
        jvms.unix_time(e["startTime"]) for e in ended_during(run, "healthy", run.events["jdk.ObjectCountAfterGC"])
    )
    ranges = [f"{at:.3f}" for at in (taken - 0.003, taken - 0.001, healthy - 0.003, healthy - 0.001)]
    options = [
        word for pair in zip(["--from", "--to", "--base-from", "--base-to"], ranges, strict=True) for word in pair
    ]
    grown = report("diff", "--db", db, "--event", "heap", "--group-by", "class", *options)["by_group"][0]
    assert (grown["name"], grown["total"]["base"], grown["total"]["now"]) == ("Shop$Session", 0, leaked["totalSize"])


def test_old_objects_say_where_the_leak_was_allocated(run, db):
    dumped = min(event["startTime"] for event in run.events["jdk.OldObjectSample"])
    classes = collections.Counter(
        jvms.as_in_java_source(event["object"]["type"])
        for event in run.events["jdk.OldObjectSample"]
        if event["startTime"] == dumped
    )
    until = f"{jvms.unix_time(dumped) - 0.001:.3f}"
    found = report("top", "--db", db, "--event", "old_objects", "--group-by", "class", "--to", until)
    assert {group["name"]: group["total"] for group in found["groups"] if "$$Lambda" not in group["name"]} == {
        name: count for name, count in classes.items() if "$$Lambda" not in name
    }
    assert first_of(found) == ("Shop$Session", classes["Shop$Session"], "Shop.remember")


def test_a_contended_monitor_is_named_with_its_owners(run, db):
    waits = [e for e in run.events["jdk.JavaMonitorEnter"] if e["monitorClass"]["name"] == "Shop$Inventory"]
    found = report("top", "--db", db, "--event", "lock", "--group-by", "class", *during(run, "waits"))
    assert first_of(found) == ("Shop$Inventory", duration_of(waits), "Shop.reserve")
    assert found["thresholds_ns"] == {"lock": 10**7}
    owners = report("top", "--db", db, "--event", "lock", "--select", '{class="Shop$Inventory"}', "--group-by", "owner")
    assert {group["name"] for group in owners["groups"]} == {e["previousOwner"]["javaName"] for e in waits}


def test_a_slow_socket_is_named_by_its_peer(run, db):
    waits = [e for e in run.events["jdk.SocketRead"] if e["host"] == SUPPLIER]
    found = report(
        "top", "--db", db, "--event", "io", "--group-by", "peer,operation", "--skip-runtime", *during(run, "waits")
    )
    assert first_of(found) == (f"{SUPPLIER}, read", duration_of(waits), "Shop.askSupplier")


def test_all_waits_make_one_picture_that_idle_threads_do_not_drown(run, db):
    events = ["--event", "lock,park,io,sleep,wait,pinned"]
    found = report("top", "--db", db, *events, "--group-by", "event")
    by_event = collections.defaultdict(list)
    for name, event in WAITS.items():
        by_event[event] += run.events[name]
    assert {group["name"]: group["total"] for group in found["groups"]} == {
        event: duration_of(waits) for event, waits in by_event.items() if waits
    }
    assert "--skip-idle" in found["hint"]
    busy = report("top", "--db", db, *events, "--skip-idle", "--skip-runtime", *during(run, "waits"))
    assert {"Shop.reserve", "Shop.askSupplier"} <= {row["name"] for row in busy["rows"][:4]}
    assert not [row for row in busy["rows"] if "getTask" in row["name"]]


def test_a_gc_pause_is_named_and_marked(run, db):
    pauses = run.events["jdk.GCPhasePause"]
    longest = max(pauses, key=lambda event: jvms.nanoseconds(event["duration"]))
    chart = report("timeline", "--db", db, "--metric", "gc_pause")
    assert chart["total"] == sum(point["value"] or 0 for point in chart["points"]) == duration_of(pauses)
    assert chart["pauses"][0]["length_ns"] == duration_of([longest])
    assert chart["pauses"][0]["from"] == pytest.approx(jvms.unix_time(longest["startTime"]), abs=0.002)
    # A JVM that is mostly paused may get no sample at all. There is then no table, and the remark is a warning.
    top = stackwell("top", "--db", db, *during(run, "pause"))
    assert "GC pauses took" in top.stdout + top.stderr
    since_spike = ["--from", whole_seconds(run, "spike")[0], "--to", whole_seconds(run, "pause")[1]]
    assert "GC pause: " in stackwell("timeline", "--db", db, "--step", "1s", *since_spike).stdout


def test_a_two_second_spike_is_found_and_named(run, db):
    samples = ended_during(
        run, "spike", run.events["jdk.CPUTimeSample" if run.version >= 25 else "jdk.ExecutionSample"]
    )
    found = report("top", "--db", db, *during(run, "spike"))
    assert found["rows"][0]["name"] == "Shop.reprice" and found["samples"] == len(samples)
    assert found["sampled_thread_time"] == (run.version < 25)
    assert found["rate_unit"] == ("cores" if run.version >= 25 else "s/s")


def test_native_cpu_is_named(run, db):
    found = report("top", "--db", db, *during(run, "native"))
    if run.version < 25:  # Its sampler cannot see native code, so `top` must say that most is unexplained.
        assert found["total"] * 10**7 < found["process_cpu_ns"] / 2 and "CPUTimeSample" in " ".join(found["remarks"])
        found = report(
            "top",
            "--db",
            db,
            "--event",
            "jdk.NativeMethodSample",
            "--skip-idle",
            "--focus",
            "^Shop.doGet",
            *during(run, "native"),
        )
    samples = ended_during(
        run, "native", run.events["jdk.CPUTimeSample" if run.version >= 25 else "jdk.NativeMethodSample"]
    )
    leaves = collections.Counter(e["stackTrace"]["frames"][0]["method"]["name"] for e in samples if e["stackTrace"])
    counted = report(
        "top",
        "--db",
        db,
        "--event",
        found["event"],
        "--sample-index",
        "samples",
        "--function",
        found["rows"][0]["name"],
        *during(run, "native"),
    )
    assert found["rows"][0]["name"] == "java.util.zip.Deflater.deflateBytesBytes"
    assert counted["rows"][0]["self"] == leaves["deflateBytesBytes"]


@pytest.mark.parametrize("name", ["all", "quota"])
def test_process_cpu_is_within_5_percent_of_the_process_clock(run, db, name):
    if name == "quota" and name not in run.times:
        pytest.skip("this user cannot make a control group")
    start, end = run.times.get(name, (0, run.exit_time))
    start, end, used_ns = run.plain.rows(
        "SELECT min(start_time), max(end_time), sum(value) FROM metrics "
        f"WHERE name = 'process_cpu' AND start_time >= {start} AND end_time <= {end}"
    )[0]
    least, most = run.clock.bounds(start, end)
    print(f"process_cpu is {used_ns / 1e9:.3f} s, and the clock says {least:.2f} to {most:.2f} s")
    assert 0.95 * least <= used_ns / 1e9 <= 1.05 * most
    assert report("top", "--db", db, "--from", start, "--to", end)["process_cpu_ns"] == used_ns
    assert report("timeline", "--db", db, "--metric", "process_cpu", "--from", start, "--to", end)["total"] == used_ns


def test_throttling_is_what_the_kernel_counted(run, db):
    if "quota" not in run.times:
        pytest.skip("this user cannot make a control group")
    chart = report("timeline", "--db", db, "--metric", "cpu_throttled", "--from", int(run.times["quota"][0]))
    assert chart["total"] == pytest.approx(run.throttled_ns, rel=0.01)


def test_a_field_of_a_custom_event_with_no_stack_is_kept_on_request(run, db):
    routes = collections.Counter(event["route"] for event in run.events["shop.Request"])
    found = report("top", "--db", db, "--event", "shop.Request", "--sample-index", "samples", "--group-by", "route")
    assert {group["name"]: group["total"] for group in found["groups"]} == routes


def test_virtual_threads_leave_the_real_ones_their_names(run, db):
    if run.version < 21:
        pytest.skip("this JDK has no virtual threads")
    names = {row[0] for row in db.rows("SELECT DISTINCT thread FROM samples")}
    virtual = {name for name in names if name and name.endswith("[virtual]")}
    assert "[other]" not in names and "[virtual]" in virtual and len(virtual) <= 2 * 100 + 1
    assert not [name for name in names if name and name.startswith("mail-") and name != "mail-* [virtual]"]
    reasons = {event.get("pinnedReason", "[none]") for event in run.events["jdk.VirtualThreadPinned"]}
    assert (
        {g["name"] for g in report("top", "--db", db, "--event", "pinned", "--group-by", "reason")["groups"]}
        == reasons
        != set()
    )
