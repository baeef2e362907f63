"""One request's profile, by the id of its span or its trace, in every tier and from every kind of producer."""

import json
import subprocess

import pytest

import otlp
from builders import NOON, pprof
from harness import ANY_PORT, folded, report, stackwell

HOURS, SPANS = 4, 2500


def span(hour, number):
    return f"{hour + 1:08x}{number:08x}"


def trace(hour, number):
    """A trace has two spans, and goes on in the next hour with two more."""
    return f"{hour // 2 + 1:016x}{number // 2:016x}"


def select(db, key, value, operator="="):
    return ["--db", db, "--select", f'{{{key}{operator}"{value}"}}']


def labelled_profile(*labels):
    samples = [(f"main;f{number}", [number + 1], pairs) for number, pairs in enumerate(labels)]
    return pprof(["cpu/nanoseconds"], samples, duration=10)


@pytest.fixture(params=["plain", "sealed"])
def hours(db, file, request):
    """Each hour has SPANS spans in two profiles. The last span costs most."""
    for hour in range(HOURS):
        message = otlp.Request(NOON + 3600 * hour)
        for half in (0, 1):
            samples = [
                message.sample(f"main;hour{hour}", [9 if n == SPANS - 1 else 1], link=(trace(hour, n), span(hour, n)))
                for n in range(half, SPANS, 2)
            ]
            message.add({"service.name": "api"}, message.cpu(samples, time=10 * half))
        db.load(file(message.json()))
    if request.param == "sealed":
        db.compact("--seal-after", "0s")
    return db


def test_a_span_a_trace_or_several_are_selected(hours):
    assert folded(*select(hours, "span_id", span(2, SPANS - 1))) == {"main;hour2": 9}
    assert folded(*select(hours, "trace_id", trace(0, 700))) == {"main;hour0": 2, "main;hour1": 2}
    assert folded(*select(hours, "span_id", f"{span(0, 1)}|{span(3, 2)}", "=~")) == {"main;hour0": 1, "main;hour3": 1}
    assert sum(folded(*select(hours, "span_id", span(0, 1), "!=")).values()) == HOURS * (SPANS + 8) - 1
    # An expression that is more than a list of ids reads everything, and must give the very same report.
    for command in ("top", "timeline"):
        reports = [report(command, *select(hours, "span_id", span(1, 5) + end, "=~")) for end in ("", "()")]
        assert reports[0] == reports[1]
    assert (
        "no sample in this range has that span_id"
        in stackwell("top", *select(hours, "span_id", "f" * 16), status=None).stderr
    )


def test_the_costliest_spans_are_listed(hours):
    groups = report("top", "--db", hours, "--group-by", "span_id", "--limit", HOURS)["groups"]
    assert {(group["name"], group["total"]) for group in groups[:HOURS]} == {
        (span(h, SPANS - 1), 9) for h in range(HOURS)
    }


def test_hours_without_the_span_are_not_decoded(hours):
    """The other hours are damaged here, so a report that decoded them would print a warning."""
    others = "SELECT id FROM _segment WHERE state != 'summary' AND hour_end != (SELECT min(hour_end) FROM _segment)"
    if hours.one("SELECT count(*) FROM _block"):
        assert hours.change(f"UPDATE _block SET body = x'00' WHERE segment_id IN ({others})")
    else:
        assert hours.change(f"DELETE FROM _tree_run WHERE id >> 32 IN ({others})")
    done = stackwell("folded", *select(hours, "span_id", span(0, 77)))
    assert (done.stdout, done.stderr) == ("main;hour0 1\n", "")
    assert "3 segments are damaged" in stackwell("folded", *select(hours, "span_id", span(0, 77) + "()", "=~")).stderr


def test_a_span_is_found_although_the_index_is_damaged_and_after_a_salvage(hours):
    assert hours.change("UPDATE _id_index SET hashes = zeroblob(length(hashes))")
    assert folded(*select(hours, "span_id", span(1, 9))) == {"main;hour1": 1}
    stackwell("salvage", "--db", hours)
    assert hours.one("SELECT count(*) FROM _id_index WHERE hashes = zeroblob(length(hashes))") == 0
    assert folded(*select(hours, "span_id", span(1, 9))) == {"main;hour1": 1}


def test_the_index_follows_a_deletion(hours):
    stackwell("delete", "--db", hours, "--service", "api", "--to", NOON + 10)
    assert folded(*select(hours, "span_id", span(0, 1))) == {"main;hour0": 1}
    stackwell("delete", "--db", hours, "--service", "api")
    assert hours.one("SELECT count(*) FROM _id_index") == 0


def test_data_without_ids_gets_the_warning_about_its_keys(db, file):
    db.load(file(labelled_profile({"span_id": span(0, 1)})))
    message = stackwell("top", *select(db, "trace_id", trace(0, 1)), status=None).stderr
    assert 'no label or attribute "trace_id"; it has instance, service, span_id' in message


def test_the_labels_of_each_tracer_become_ids(db, file):
    db.load(
        file(
            labelled_profile(
                {"span_id": "00F067AA0BA902B7", "trace_id": "AB" * 16},
                {"profile_id": "00f067aa0ba902b8"},
                {"span id": str(2**64 - 2)},
                {"profile_id": "user-17", "span_id": "0" * 16},
            )
        )
    )
    assert [json.loads(row[0]) for row in db.rows("SELECT attributes FROM samples ORDER BY stack")] == [
        {"span_id": "00f067aa0ba902b7", "trace_id": "ab" * 16},
        {"span_id": "00f067aa0ba902b8"},
        {"span_id": "fffffffffffffffe"},
        {},
    ]


def test_a_span_beyond_the_limit_of_a_sample_label_is_still_found(db, file):
    db.load("--sample-label", "span_id", file(labelled_profile(*({"span_id": span(0, n)} for n in range(150)))))
    assert db.one("SELECT count(DISTINCT labels ->> 'span_id') FROM samples") == 101
    assert folded(*select(db, "span_id", span(0, 149))) == {"main;f149": 150}
    assert report("top", "--db", db, "--group-by", "span_id")["groups"][0]["name"] == span(0, 149)


def test_the_one_slow_span_of_a_real_service_is_found_among_10000(db, traced_service, start_daemon):
    daemon = start_daemon(listen=ANY_PORT, push={"enabled": True})
    span_id, trace_id, cpu_ns = subprocess.check_output([traced_service, "-server", daemon.url], text=True).split()
    names = [group["name"] for group in report("top", "--db", db, "--group-by", "span_id")["groups"]]
    assert next(name for name in names if name != "[none]") == span_id
    assert db.one("SELECT count(DISTINCT attributes ->> 'span_id') FROM samples") > 101

    stacks = folded(*select(db, "span_id", span_id))
    assert stacks == folded(*select(db, "trace_id", trace_id))
    assert sum(stacks.values()) == pytest.approx(int(cpu_ns), rel=0.25)
    assert sum(value for stack, value in stacks.items() if "main.rebuildCatalog" in stack) > 0.9 * sum(stacks.values())
