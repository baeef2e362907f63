"""Attributes and metrics agree with what their producers say, and last through sealing, export and forwarding."""

import collections

import pytest

import jvms
from builders import NOON, pprof
from harness import ANY_PORT, DATA, Database, get, report, stackwell, unpacked, wait_for

BY_ATTRIBUTES = "SELECT event, attributes, sum(value) FROM samples WHERE kind = 'delta' GROUP BY 1, 2"


def labelled(*labels, time=NOON):
    """A CPU profile with one sample of 10 ms for each set of labels."""
    return pprof(
        ["samples/count", "cpu/nanoseconds"], [("main", [1, 10**7], each) for each in labels], time=time, duration=10
    )


@pytest.mark.slow
def test_allocated_classes_are_those_that_the_jdk_reads(db, tmp_path):
    (tmp_path / "tomcat.jfr").write_bytes(unpacked("tomcat-incidents.jfr.gz"))
    wanted = collections.Counter()
    for event in jvms.jfr_print(tmp_path / "tomcat.jfr", "jdk.ObjectAllocationSample"):
        wanted[jvms.as_in_java_source(event["objectClass"])] += 1
    db.load(tmp_path / "tomcat.jfr")
    stored = dict(db.rows("SELECT attributes ->> 'class', sum(samples) FROM samples WHERE event = 'alloc' GROUP BY 1"))
    # The name of a lambda's class has a serial number and an address, which differ from one run to the next.
    stored, wanted = ({name: n for name, n in counts.items() if "$$Lambda" not in name} for counts in (stored, wanted))
    assert stored == wanted and {"byte[]", "java.lang.String"} <= set(stored)


def test_only_ids_are_kept_unless_a_label_is_asked_for(db, file):
    path = file(labelled({"route": "/a", "span_id": "1f", "trace_id": "2e", "size": 8}, {"route": '/"b"'}, {}))
    db.load("--service", "usual", path)
    db.load("--service", "asked", "--attribute", "route", "--attribute", "size", path)
    assert db.rows("SELECT service, attributes, sum(samples) FROM samples GROUP BY 1, 2") == [
        ("asked", '{"route":"/\\"b\\""}', 1),
        ("asked", '{"route":"/a","size":"8","span_id":"1f","trace_id":"2e"}', 1),
        ("asked", "{}", 1),
        ("usual", '{"span_id":"1f","trace_id":"2e"}', 1),
        ("usual", "{}", 2),
    ]
    assert db.rows("SELECT DISTINCT labels FROM profiles") == [("{}",)]


def test_a_target_and_a_push_keep_the_attributes_of_their_settings(db, serve, start_daemon):
    url = serve(lambda request: request.reply(labelled({"route": "/a", "tenant": "t"}))).url
    target = {"service": "scraped", "pprof": url, "profiles": ["cpu"], "interval": "1s", "attributes": ["route"]}
    daemon = start_daemon(target, listen=ANY_PORT, push={"enabled": True, "attributes": ["tenant"]})
    assert (
        get(daemon, "/ingest?name=pushed&format=pprof", "POST", labelled({"route": "/a", "tenant": "t"})).status == 200
    )
    wanted = [("pushed", '{"tenant":"t"}'), ("scraped", '{"route":"/a"}')]
    wait_for(lambda: db.rows("SELECT DISTINCT service, attributes FROM samples ORDER BY 1") == wanted)


def test_an_hour_has_2000_values_of_a_key_but_any_number_of_ids(db, file):
    for first in (0, 1500):
        labels = [{"route": f"/{n}", "span_id": f"{n:x}"} for n in range(first, first + 1500)]
        db.load("--attribute", "route", file(labelled(*labels, time=NOON + first // 100)))
    routes, spans = (report("top", "--db", db, "--group-by", key, "--unit", "ns") for key in ("route", "span_id"))
    assert (len(routes["groups"]), len(spans["groups"])) == (2001, 3000)
    assert routes["groups"][0] == {"name": "[other]", "total": 1000 * 10**7} and "too many" in routes["note"]


def test_sealing_export_and_forwarding_keep_attributes_and_metrics(db, file, hub, start_daemon, tmp_path):
    db.load("--attribute", "route", file(labelled({"route": "/a", "span_id": "1f"}, {"route": "/b"}, {})))
    db.load("--instance", "jvm", DATA / "tomcat-incidents.jfr.gz")
    queries = [BY_ATTRIBUTES, "SELECT * FROM metrics ORDER BY end_time, name"]
    wanted = [db.rows(query) for query in queries]
    assert len(wanted[0]) > 20 and len(wanted[1]) > 100

    db.compact("--seal-after", "0s")
    assert [db.rows(query, extended=True) for query in queries] == wanted
    assert db.one("SELECT sum(value) FROM metrics WHERE unit = 'ns'") == sum(
        row[-2] for row in wanted[1] if row[-1] == "ns"
    )
    stackwell("export", "--db", db, "-o", tmp_path / "export.db")
    assert [Database(tmp_path / "export.db").rows(query) for query in queries] == wanted

    stackwell("export", "--db", db, "--event", "alloc", "-o", tmp_path / "alloc.pb.gz")
    by_class = [
        report("top", "--event", "alloc", "--group-by", "class", *source)
        for source in (["--db", db], [tmp_path / "alloc.pb.gz"])
    ]
    assert by_class[0]["groups"] == by_class[1]["groups"]

    start_daemon(forward=[{"url": hub.url}])
    wait_for(lambda: [hub.db.rows(query) for query in queries] == wanted)
