"""A program that was written against the first release keeps working. Later releases may only add to what it used."""

import base64
import gzip
import json
import struct

import pytest
import released
from released import RELEASE, Server, read_message

from builders import NOON, Chunk, cpu_profile, field, heap_profile
from harness import TOKEN, stackwell, wait_for

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
JSON, PROTO = {"Content-Type": "application/json"}, {"Content-Type": "application/proto"}


@pytest.fixture
def old(tmp_path):
    (tmp_path / "secret").write_text(TOKEN)
    return released.unpack(tmp_path)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """The database of the release, and a daemon that only serves it."""
    db = released.unpack(tmp_path_factory.mktemp("released"))
    with Server(db.path.parent, "--db", db) as server:
        yield db, server


@pytest.fixture
def receiver(db):
    with Server(db.path.parent, "--db", db, config={"push": {"enabled": True}}) as server:
        yield server


@pytest.fixture
def service(serve):
    """A server that has CPU and heap profiles, takes pushes, and knows no symbols."""

    def answer(request):
        name = request.path.split("?")[0].rsplit("/", 1)[1]
        bodies = {"profile": cpu_profile({"main": 1}), "Push": b""}
        bodies |= dict.fromkeys(["heap", "goroutine"], heap_profile({"main": (10, 10)}))
        request.reply(bodies.get(name, b""), 200 if name in bodies else 404)

    return serve(answer)


def assert_facts(name, fact_count, db, server):
    recorded = released.facts_by_question(name)
    assert sum(map(len, recorded.values())) == fact_count
    lost = []
    for question, facts in recorded.items():
        assert facts, question
        actual = released.facts_of(question, released.ask(question, db, server))
        lost += [f"{question}: {fact}" for fact in facts if fact not in actual]
    assert not lost, "These no longer hold:\n" + "\n".join(lost)


@pytest.mark.parametrize(
    ("name", "fact_count"), [("views.txt", 77), ("json_members.txt", 420), ("csv_headers.txt", 51)]
)
def test_columns_and_members_keep_their_names_types_and_positions(reader, name, fact_count):
    assert_facts(name, fact_count, *reader)


def test_the_views_keep_their_columns_once_a_writer_has_opened_the_file(old):
    old.load("--service", "new", "-", input="main 1\n")
    assert_facts("views.txt", 77, old, None)


def test_the_views_of_a_new_database_start_with_the_released_columns(db):
    db.load("-", input="main 1\n")
    for question, facts in released.facts_by_question("views.txt").items():
        who, *_, view = question.split()
        columns = db.rows(f"SELECT name FROM pragma_table_info('{view}')", extended=who == "extension")
        assert columns[: len(facts)] == [(fact.split()[1],) for fact in facts]


def test_metrics_keep_their_names_types_and_labels(old, service):
    with released.collector(old, service.url) as daemon:
        assert_facts("metrics.txt", 84, old, daemon)


def test_every_command_takes_its_flags_and_exits_as_it_did(old, service, tmp_path):
    (tmp_path / "minimal.yaml").write_text("targets: [{service: tailed, jfr: repository}]\n")
    lines, flags = released.lines_of("commands.txt"), set()
    for line in lines:
        statuses, *words = released.words_of(line, URL=service.url)
        flags |= {(words[0], word) for word in words[1:] if word.startswith("--") or word == "-o"}
        if (statuses, words[0]) == ("0", "run"):
            with Server(tmp_path, *words[1:]):
                continue
        stackwell(*words, status=None if statuses == "0|1" else int(statuses), cwd=tmp_path, text=False)
    assert (len(lines), len(flags)) == (66, 241)


@pytest.mark.parametrize("name", ["config_keys.yaml", "other_keys.yaml"])
def test_every_key_of_the_configuration_is_taken(old, tmp_path, name):
    stackwell("check-config", RELEASE / name, cwd=tmp_path)


@pytest.mark.parametrize("key", ["memory_limit", "seal_after", "tenant", "extra_events", "server_name", "files"])
def test_a_key_that_is_not_known_is_refused_so_that_being_taken_means_something(old, tmp_path, key):
    text = (RELEASE / "config_keys.yaml").read_text()
    (tmp_path / "renamed.yaml").write_text(text.replace(f"{key}:", f"{key}_renamed:", 1))
    stackwell("check-config", "renamed.yaml", cwd=tmp_path, status=1)


def test_a_list_of_discovered_targets_keeps_its_form(db, service, tmp_path):
    labels = {"service": "found", "instance": "one", "env": "prod", "__scheme__": "http"}
    (tmp_path / "list.json").write_text(json.dumps([{"targets": [service.url.split("//")[1]], "labels": labels}]))
    pattern = {"interval": "100ms", "profiles": ["heap"], "file_sd_configs": [{"files": ["list.json"]}]}
    with Server(tmp_path, "--db", db, config={"targets": [pattern]}):
        rows = wait_for(lambda: db.rows("SELECT DISTINCT service, instance, labels FROM profiles"))
    assert rows == [("found", "one", '{"env":"prod"}')]


def test_every_route_takes_its_parameters(reader):
    lines = released.lines_of("routes.txt")
    assert len(lines) == 42
    for line in lines:
        status, media_type, method, *path = line.split()
        reply = reader[1].request(method, "".join(path))
        assert (reply.status, reply.type) == (int(status), media_type), f"{line}: {reply.body[:200]}"
        assert reply.body or method == "HEAD", line


def test_the_token_is_taken_in_both_forms_and_health_needs_none(old, tmp_path):
    basic = "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()
    with Server(tmp_path, "--db", old, "--token-file", "secret") as server:
        for path, headers, status in [
            ("/api/v1/series", {"Authorization": f"Bearer {TOKEN}"}, 200),
            ("/api/v1/series", {"Authorization": basic}, 200),
            ("/api/v1/series", {"Authorization": basic, "Host": "other.test"}, 403),
            ("/api/v1/series", {}, 401),
            ("/healthz", {}, 200),
        ]:
            assert server.request("GET", path, headers=headers).status == status, headers


def test_ingest_takes_its_parameters_and_formats(db, receiver):
    profile = cpu_profile({"main": 3})
    form = b'--edge\r\nContent-Disposition: form-data; name="profile"; filename="p"\r\n\r\n%b\r\n--edge--\r\n' % profile
    span = f"from={NOON}&until={NOON + 10}"
    for path, body, headers in [
        (f"/ingest?name=a.cpu%7Benv=prod%7D&{span}&format=folded&sampleRate=50", b"main 1\n", {}),
        (f"/ingest?name=b&{span}&format=lines", b"main\nmain\n", {}),
        (f"/ingest?name=c&{span}&format=pprof", profile, {}),
        (f"/ingest?name=d&{span}&format=pprof", form, {"Content-Type": "multipart/form-data; boundary=edge"}),
        ("/ingest?name=e&format=jfr", Chunk().cpu(1).cpu(2).build(), {}),
        (f"/pyroscope/ingest?name=f&{span}&format=collapsed&units=bytes", b"main 64\n", {}),
    ]:
        assert receiver.request("POST", path, body, headers).status == 200, path
    assert db.rows("SELECT service, labels, event, sum(value), period_ns FROM profiles GROUP BY 1, 2, 3") == [
        ("a", '{"env":"prod"}', "cpu", 1, 2 * 10**7),
        ("b", "{}", "cpu", 2, 10**7),
        ("c", "{}", "cpu", 3 * 10**7, 10**7),
        ("d", "{}", "cpu", 3 * 10**7, 10**7),
        ("e", "{}", "cpu", 2, None),
        ("f", "{}", "alloc", 64, None),
    ]
    assert db.rows("SELECT DISTINCT start_time, end_time FROM profiles WHERE service != 'e'") == [(NOON, NOON + 10)]
    assert receiver.request("POST", "/ingest?name=g&format=pprof", b"\xff\xff").status == 400


def test_push_takes_json_and_protocol_buffers(db, receiver):
    profile = gzip.compress(cpu_profile({"main": 3}))
    labels = [{"name": "service_name", "value": "json"}, {"name": "instance", "value": "a"}]
    as_json = json.dumps(
        {"series": [{"labels": labels, "samples": [{"rawProfile": base64.b64encode(profile).decode()}]}]}
    )
    pairs = [("service_name", "proto"), ("instance", "b")]
    as_proto = field(1, b"".join(field(1, field(1, k) + field(2, v)) for k, v in pairs) + field(2, field(1, profile)))
    for body, headers in [(as_json, JSON), (as_proto, PROTO)]:
        reply = receiver.request("POST", "/push.v1.PusherService/Push", body, headers)
        assert (reply.status, reply.type) == (200, headers["Content-Type"])
    assert db.rows("SELECT service, instance, samples FROM profiles ORDER BY 1") == [
        ("json", "a", 3),
        ("proto", "b", 3),
    ]


def test_the_querier_keeps_its_field_numbers(reader):
    """Its JSON form is in questions.txt and json_members.txt."""

    def call(name, *fields):
        reply = reader[1].request("POST", f"/querier.v1.QuerierService/{name}", b"".join(fields), PROTO)
        assert (reply.status, reply.type) == (200, "application/proto"), name
        return read_message(reply.body)

    def span(number):
        return field(number, 1749999600000) + field(number + 1, 1750010400000)

    native = '{service_name="native"}'
    assert [CPU.encode()] in [read_message(item)[1] for item in call("ProfileTypes", span(1))[1]]
    assert b"instance" in call("LabelNames", field(1, native), span(2))[1]
    assert call("LabelValues", field(1, "instance"), field(2, native), span(3))[1] == [b"d"]
    selection = field(1, CPU) + field(2, native) + span(3)
    step = bytes([6 << 3 | 1]) + struct.pack("<d", 3600)
    (series,) = map(read_message, call("SelectSeries", selection, field(5, "instance"), step)[1])
    assert series[1] == [field(1, "instance") + field(2, "d")]
    assert [read_message(point)[1] for point in series[2]] == [[struct.pack("<d", 23 * 10**6)]] * 3
    flame = read_message(call("SelectMergeStacktraces", selection, field(5, 100))[1][0])
    assert (b"main" in flame[1], len(flame[2]), flame[3]) == (True, 6, [69 * 10**6])
