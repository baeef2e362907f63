"""Whether a column is a delta, a lifetime counter or a gauge is decided alike for imports, scrapes and pushes."""

import gzip
import itertools
import json
import os
import shutil

import pytest

from builders import NOON, heap_profile, pprof
from fleet import Process, heap_of, push_fleet, ticks
from harness import ANY_PORT, DATA, ROOT, fetch, folded, heap_target, report, stackwell, unpacked, wait_for
from pushing import form, ingest, push, series

MIB = 2**20


@pytest.fixture
def receiver(start_daemon):
    return start_daemon(listen=ANY_PORT, push={"enabled": True})


def windows(db):
    return db.rows(f"SELECT event, kind, start_time - {NOON}, end_time - {NOON}, value FROM profiles ORDER BY 1, 4")


def value_in(db, event, function):
    return db.one(f"SELECT sum(value) FROM samples WHERE event = '{event}' AND stack LIKE '%{function}%'") or 0


def test_counts_of_work_add_up_as_in_pprof():
    assert folded(DATA / "count-1.pb.gz", DATA / "count-2.pb.gz") == {"main;a": 100, "main;b": 300}


@pytest.mark.parametrize(
    ("sample_type", "duration", "kind"),
    [
        ("cycles/count", 0, "delta"),
        ("L1-dcache-load-misses/count", 0, "delta"),
        ("gpu/microseconds", 0, "delta"),
        ("widgets/count", 5, "delta"),
        ("threadcreate/count", 0, "gauge"),
        ("open_files/count", 0, "gauge"),
        ("cache/bytes", 0, "gauge"),
        ("heap-live-samples/count", 5, "gauge"),
    ],
)
def test_an_unknown_column_has_one_kind_on_every_path(db, file, serve, start_daemon, sample_type, duration, kind):
    profile = pprof([sample_type], [("main", [7])], duration=duration)
    target = heap_target(serve(lambda request: request.reply(profile)).url, "scraped")
    daemon = start_daemon(target, listen=ANY_PORT, push={"enabled": True})
    db.load("--service", "imported", file(profile))
    assert push(daemon, series(profile, service_name="pushed")).status == 200
    wait_for(lambda: db.one("SELECT count(DISTINCT service) FROM profiles") == 3)
    assert db.rows("SELECT DISTINCT kind FROM profiles") == [(kind,)]
    assert report("top", file(profile))["kind"] == kind


@pytest.mark.parametrize("times", [(0, 10, 20), (0, 0, 0)])
def test_lifetime_counters_that_are_added_up_get_a_warning(db, file, times):
    files = [file(heap_profile({"a": (100 * n, 0)}, time=NOON + time)) for n, time in enumerate(times, 1)]
    db.load(files[0])
    assert report("top", "--db", db, "--event", "alloc")["note"] is None
    db.load(*files[1:])
    for source in (["--db", db], files):
        assert "lifetime counters, added up" in stackwell("top", "--event", "alloc", *source).stderr


@pytest.mark.parametrize(
    "settings",
    [
        {"paths": {"heap": "delta_heap?gc=1"}},
        {"profiles": ["delta_heap"]},
        {"paths": {"heap": "/x"}, "deltas": ["heap"]},
    ],
    ids=["path", "name", "key"],
)
def test_the_replies_of_a_delta_endpoint_add_up_in_adjoining_windows(db, serve, start_daemon, settings):
    numbers = itertools.count()

    def answer(request):
        number = next(numbers)
        request.reply(unpacked(f"delta-heap-{number}.pb.gz")) if number < 4 else request.reply(b"", 503)

    start_daemon(heap_target(serve(answer).url, **settings))
    wait_for(lambda: db.reasons())
    assert (db.total("alloc"), db.reasons()) == (360_000, ["http_error"])
    rows = db.rows("SELECT start_time, end_time FROM profiles WHERE event = 'alloc' AND kind = 'delta' ORDER BY 1")
    assert [later[0] - earlier[1] for earlier, later in itertools.pairwise(rows)] == [0, 0]


def test_a_real_godeltaprof_service_gives_what_it_allocated(db, spawn, start_daemon, pyroscope_tool):
    service = spawn(pyroscope_tool, "deltas")
    start_daemon(heap_target(service.stdout.readline().strip(), profiles=["delta_heap", "delta_mutex", "delta_block"]))
    allocated = 0
    for _ in range(4):
        db.wait_for_polls("api", 4)
        print(file=service.stdin, flush=True)
        allocated = int(service.stdout.readline())
    db.wait_for_polls("api", 7)
    # The runtime samples about 2,000 of the allocations, so the standard error is just over 2%.
    assert value_in(db, "alloc", "main.fillCarts") == pytest.approx(allocated, rel=0.12)
    assert db.one("SELECT sum(samples) FROM samples WHERE event = 'block' AND stack LIKE '%main.awaitStock%'") == 4
    assert db.rows("SELECT DISTINCT kind FROM profiles WHERE event != 'heap'") == [("delta",)]
    assert db.reasons() == []


def test_a_program_that_is_replaced_on_disk_has_not_restarted(db, spawn, start_daemon, go_service, tmp_path):
    program = shutil.copy(go_service, tmp_path / "service")
    start_daemon(heap_target(spawn(program).stdout.readline().strip()))
    wait_for(lambda: db.total("alloc"))
    shutil.copy("/bin/true", tmp_path / "next")
    for replace in (lambda: os.replace(tmp_path / "next", program), lambda: os.remove(program)):
        replace()
        db.wait_for_polls("api", 3)
    assert db.reasons() == []


def test_a_push_without_a_delta_label_is_a_delta_since_the_previous_one(db, receiver):
    for time, allocated in ((0, 500), (60, 70)):
        assert push(receiver, series(heap_profile({"a": (allocated, 9)}, time=NOON + time))).status == 200
    assert windows(db)[:2] == [("alloc", "delta", 0, 0, 500), ("alloc", "delta", 0, 60, 70)]


def test_a_sender_can_say_that_its_counters_are_for_the_life_of_the_process(db, receiver):
    profile, config = heap_profile({"a": (7, 0)}), json.dumps({"alloc_space": {"cumulative": True}}).encode()
    assert push(receiver, series(profile, __delta__="true")).status == 200
    assert ingest(receiver, *form(profile=profile, sample_type_config=config)).status == 200
    assert db.rows("SELECT kind FROM profiles WHERE event = 'alloc'") == [("cumulative",)] * 2


def test_an_agent_that_subtracts_states_the_end_of_its_deltas(db, receiver):
    assert push(receiver, series(heap_profile({"a": (70, 9)}, duration=15), __delta__="false")).status == 200
    assert windows(db) == [("alloc", "delta", -15, 0, 70), ("heap", "gauge", -15, 0, 9)]


def test_a_recorded_push_of_the_python_sdk_gives_an_alloc_delta_and_a_heap_gauge(db, receiver):
    assert push(receiver, (DATA / "python-memory.push").read_bytes()).status == 200
    assert db.rows("SELECT event, kind, start_time, round(end_time - start_time), value FROM profiles ORDER BY 1") == [
        ("alloc", "delta", 1798280691.224, 10, 100_059_480),
        ("heap", "gauge", 1798280691.224, 10, 300_178_688),
    ]


def test_real_python_processes_give_what_they_allocated_and_hold(db, spawn, receiver, python_with_sdk):
    workload = [python_with_sdk, ROOT / "tests/workloads/python_service.py", receiver.url.rstrip("/")]
    services = [spawn(*workload) for _ in range(3)]
    held = sum(int(service.stdout.readline()) for service in services)
    # Each allocates all that it holds before it prints that. Two rounds of pushes later, every level is the final one.
    newest = "SELECT max(end_time) FROM profiles WHERE event = 'heap'"
    settled = wait_for(lambda: db.one(newest)) + 3
    wait_for(lambda: db.one(f"SELECT count(*) FROM profiles WHERE event = 'heap' AND start_time > {settled}") >= 9)
    receiver.stop()
    assert value_in(db, "alloc", "fill_cache") == pytest.approx(held, rel=0.1)
    levels = report(
        "timeline", "--db", db, "--event", "heap", "--focus", "fill_cache", "--from", settled, "--step", "1s"
    )
    assert levels["total"] == pytest.approx(held, rel=0.1)
    assert db.rows("SELECT DISTINCT instance FROM profiles") == [("127.0.0.1",)]


@pytest.mark.parametrize(
    ("parameters", "event"),
    [
        ({"units": "objects"}, "inuse_objects"),
        ({"units": "bytes"}, "heap"),
        ({"units": "goroutines"}, "goroutine"),
        ({}, "level"),
    ],
)
def test_folded_text_that_is_averaged_is_a_gauge(db, receiver, parameters, event):
    for start in range(NOON, NOON + 30, 10):
        times = {"from": start, "until": start + 10}
        body = (DATA / "objects.folded").read_bytes()
        assert ingest(receiver, body, aggregationType="average", **parameters, **times).status == 200
    answer = report("top", "--db", db)
    assert (answer["event"], answer["kind"], answer["total"]) == (event, "gauge", 100)


def test_pushed_text_is_time_only_if_it_measures_time(db, receiver):
    for units in ("objects", "nanoseconds", "samples"):
        assert ingest(receiver, b"a 100\n", units=units, name=units).status == 200
    assert db.rows("SELECT service, value_ns FROM profiles ORDER BY 1") == [
        ("nanoseconds", 100),
        ("objects", None),
        ("samples", 10**9),
    ]


def test_a_differenced_gauge_leaves_a_gap_on_every_path(db, serve, start_daemon):
    profile = unpacked("differenced-gauge.pb.gz")
    target = heap_target(serve(lambda request: request.reply(profile)).url, "scraped", profiles=["goroutine"])
    daemon = start_daemon(target, listen=ANY_PORT, push={"enabled": True})
    db.load("--service", "imported", DATA / "differenced-gauge.pb.gz")
    assert push(daemon, series(gzip.compress(profile), service_name="pushed")).status == 200
    assert ingest(daemon, profile, name="sent", format="pprof").status == 200
    db.wait_for_polls("scraped", 3)
    query = "SELECT service, event, reason, detail LIKE '%a difference of two states%' FROM gaps ORDER BY 1"
    assert db.rows(query) == [
        (name, "goroutine", "differenced_gauge", 1) for name in ("imported", "pushed", "scraped", "sent")
    ]
    assert db.one("SELECT count(*) FROM profiles") == 0


@pytest.mark.parametrize("phases", [(0, 0, 0), (0, 3, 7)])
def test_processes_that_push_from_one_address_add_up(db, receiver, phases):
    processes = [Process("", 10, ticks(10 + phase, 100, 10), 1000 * (n + 1)) for n, phase in enumerate(phases)]
    push_fleet(receiver, processes, labels_of=lambda _: "env=prod")
    timeline = report("timeline", "--db", db, "--event", "heap", "--step", "2s", "--from", NOON)
    assert {point["value"] for point in timeline["points"]} == {timeline["total"]} == {6000}
    assert db.rows("SELECT DISTINCT instance, labels ->> 'process' FROM profiles WHERE event = 'heap' ORDER BY 2") == [
        ("127.0.0.1", number) for number in (None, "2", "3")
    ]


def test_instant_snapshots_from_one_address_are_told_apart_by_their_session(db, receiver):
    processes = [Process(f"session-{n}", 15, ticks(15 + 4 * n, 90, 15), 1000 * (n + 1)) for n in range(3)]
    for process in processes:
        for time in process.times:
            assert push(receiver, series(heap_of(process, time), __session_id__=process.name)).status == 200
    assert report("top", "--db", db, "--event", "heap")["total"] == 6000


def test_instant_snapshots_of_real_go_processes_from_one_address_add_up(db, receiver, start_go):
    addresses = [start_go("-hold", str(size * MIB)) for size in (16, 32)]
    for address in addresses * 3:
        assert push(receiver, series(fetch(f"http://{address}/debug/pprof/heap"))).status == 200
    assert report("top", "--db", db, "--event", "heap", "--focus", "main.hold")["total"] == 48 * MIB
