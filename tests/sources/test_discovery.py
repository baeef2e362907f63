"""Discovery accepts the target lists that Prometheus accepts, and keeps its targets while a list cannot be read."""

import json
import os
import re
import subprocess
import threading

import pytest

from builders import heap_profile
from harness import ANY_PORT, metric, wait_for

HEAP = heap_profile({"main": (100, 50)})
ONE_TARGET = b'[{"targets": ["a.test:1"], "labels": {"job": "JOB", %s}}]'

# Prometheus accepts all of these. JOB stands for the name of the case.
JSON_LISTS = {
    "null": b"null",
    "padded_null": b" \n null\n",
    "no_groups": b"[]",
    "empty_group": b"[{}]",
    "null_targets": b'[{"targets": null, "labels": {"job": "JOB"}}]',
    "null_labels": b'[{"targets": [], "labels": null}, {"targets": ["a.test:1"], "labels": {"job": "JOB"}}]',
    "null_value": ONE_TARGET % b'"a": null, "b": "", "c": "null"',
    "surrogate_pair": ONE_TARGET % rb'"a": "\ud83d\ude80"',
    "half_a_pair": ONE_TARGET % rb'"a": "x\ud83dy", "b": "\ude80\ud83d\ude80"',
    "not_utf8": ONE_TARGET % b'"a": "x\xffy", "b": "\xc3\xa9"',
    "escapes": ONE_TARGET % rb'"a": "\/ \" \\ \u003c ], {\\"',
    "not_for_yaml": ONE_TARGET % '"__meta_a": "\x7f \x85 \ufffe \\u0000", "b": "c"'.encode(),
    "tabs": b'\t[\r\n\t{\t"targets"\n:\t["a.test:1"],"labels":{"job":"JOB"}}]\t',
    "long_meta_value": ONE_TARGET % (b'"__meta_a": "%s"' % (b"x" * 100_000)),
    "long_meta_name": ONE_TARGET % (b'"__meta_%s": "x"' % (b"x" * 2000)),
    "many_meta_labels": ONE_TARGET % b",".join(b'"__meta_%d": "x"' % number for number in range(500)),
    # The repeated text has 23 bytes, so each of them falls on the boundary of some block of input.
    "block_edges": ONE_TARGET % (b'"__meta_a": "%s"' % (rb"\ud83d\ude80\ud83d\\" b"\xc3\xa9\xff" * 10_000)),
    "repeated_label": ONE_TARGET % b'"a": "first", "a": "last"',
    "capital_keys": b'[{"Targets": ["a.test:1"], "LABELS": {"job": "JOB"}}]',
    "addresses": b'[{"targets": ["a.test:1", "a.test:1", "b.test", "[::1]:2"], "labels": {"job": "JOB"}}]',
}
YAML_LISTS = {
    "empty": b"",
    "comment": b"# none\n",
    "tilde": b"---\n~\n",
    "no_targets": b"- targets:\n  labels: {job: JOB}\n",
    "scalars": b"- targets: [a.test:1]\n  labels: {job: JOB, a: 1.10, b: yes, c: ~, d: 007, e: 'null'}\n",
    "flow": b"[{targets: [a.test:1], labels: {job: JOB}}]",
    "merge": b"- targets: [a.test:1]\n  labels: &l {job: JOB}\n- targets: [b.test:1]\n  labels: {<<: *l, a: b}\n",
    "byte_order_mark": b"\xef\xbb\xbf- targets: [a.test:1]\r\n  labels: {job: JOB}\r\n",
    "long_meta": b"- targets: [a.test:1]\n  labels: {job: JOB, __meta_a: %s}\n" % (b"x" * 100_000),
}


@pytest.fixture
def template(serve):
    """Settings that send the requests for every discovered address to one server of the test."""
    proxy = serve(lambda request: request.reply(HEAP))
    proxy.socket.listen(128)
    return {"interval": "100ms", "profiles": "heap", "proxy_url": proxy.url}


def listing(*addresses, **labels):
    return json.dumps([{"targets": addresses, "labels": labels}]).encode()


def publish(path, text):
    """Replaces the file in one step, so that the daemon never reads half of it."""
    path.with_name("next").write_bytes(text)
    path.with_name("next").replace(path)


def instances(db):
    return [row[0] for row in db.rows("SELECT instance FROM targets ORDER BY 1")]


def outages(db):
    """Returns the length in seconds and the detail of each gap of discovery."""
    return db.rows("SELECT end_time - start_time AS s, detail FROM gaps WHERE reason = 'discovery_failed' ORDER BY 1")


def found_by_prometheus(folder, source, jobs):
    """Returns each target's job, instance and other labels. It waits until all of `jobs` have a target."""
    config = folder / "prometheus.config"
    config.write_text(json.dumps({"scrape_configs": [{"job_name": "all", **source}]}))
    for timeout_ms in (500 << power for power in range(8)):
        command = ["promtool", "check", "service-discovery", f"--timeout={timeout_ms}ms", config, "all"]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert not re.search("level=error(?!.*(context|timeout))", done.stderr), done.stderr
        found = [target["labels"] for target in json.loads(done.stdout) or []]
        if {labels["job"] for labels in found} >= jobs:
            break
    kept = [{name: value for name, value in labels.items() if not name.startswith("__")} for labels in found]
    return {(labels["job"], labels.pop("instance"), json.dumps(labels, sort_keys=True)) for labels in kept}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["file", "http"])
def test_lists_give_the_targets_that_prometheus_finds(kind, db, tmp_path, serve, template, start_daemon):
    cases = {f"{name}.json": text for name, text in JSON_LISTS.items()}
    cases |= {f"{name}.yml": text for name, text in YAML_LISTS.items() if kind == "file"}
    folder = tmp_path / "lists"
    folder.mkdir()
    registry = serve(
        lambda request: request.reply((folder / request.path[1:]).read_bytes(), **{"Content-Type": "application/json"})
    )
    registry.socket.listen(128)  # All the lists are asked for at once.
    source = {
        "file": {"file_sd_configs": [{"files": [f"{folder}/*.json", f"{folder}/*.yml"]}]},
        "http": {"http_sd_configs": [{"url": f"{registry.url}/{name}", "refresh_interval": "1s"} for name in cases]},
    }[kind]
    # Each list first has a target to lose, so that a list which is refused differs from one with no targets.
    for name in cases:
        publish(folder / name, listing("former.test:1", job=name))
    start_daemon({**template, **source})
    wait_for(lambda: len(instances(db)) == len(cases))
    for name, text in cases.items():
        publish(folder / name, text.replace(b"JOB", name.encode()))

    expected = found_by_prometheus(tmp_path, source, {name for name, text in cases.items() if b"a.test" in text})
    wait_for(
        lambda: db.rows("SELECT DISTINCT state FROM targets") == [("up",)] and "former.test:1" not in instances(db)
    )
    query = "SELECT DISTINCT service, instance, labels FROM profiles WHERE instance != 'former.test:1'"
    wait_for(lambda: len(db.rows(query)) >= len(expected))
    found = {(job, address, json.dumps(json.loads(labels), sort_keys=True)) for job, address, labels in db.rows(query)}
    assert found == expected
    assert len(instances(db)) == len(expected)
    assert not outages(db)


def test_a_json_file_may_hold_what_only_yaml_allows(db, tmp_path, template, start_daemon):
    publish(tmp_path / "a.json", b'[null, {"targets": ["a.test:1"], "labels": {"version": 1.10, "on": true}}]')
    publish(tmp_path / "b.json", b"[{targets: [b.test:1]},] # by hand")
    start_daemon({**template, "file_sd_configs": [{"files": f"{tmp_path}/*.json"}]})
    expected = [("a.test:1", '{"on":"true","version":"1.10"}'), ("b.test:1", "{}")]
    wait_for(lambda: db.rows("SELECT DISTINCT instance, labels FROM profiles ORDER BY 1") == expected)
    assert not outages(db)


def test_an_unusable_part_of_a_list_costs_only_that_part(db, tmp_path, template, start_daemon):
    groups = [
        {"targets": ["a.test:1", "http://user:secret@b.test", None], "labels": {"env": "prod", "long": "x" * 5000}},
        {"targets": ["c.test:1"], "labels": {"__scheme__": "ftp"}},
        {"targts": ["d.test:1"]},
    ]
    publish(tmp_path / "list.json", json.dumps(groups).encode())
    daemon = start_daemon({**template, "file_sd_configs": [{"files": str(tmp_path / "list.json")}]})
    assert wait_for(lambda: db.one("SELECT labels FROM profiles")) == '{"env":"prod"}'
    assert instances(db) == ["a.test:1"]
    [(_, detail)] = wait_for(lambda: outages(db))
    assert re.search(r"list.json: the label long is left out: .* \(the first of 5 faults\)", detail)
    assert "secret" not in daemon.log.read_text()


def test_a_broken_reply_keeps_the_targets(db, serve, template, start_daemon):
    replies = [listing("a.test:1")]
    registry = serve(lambda request: request.reply(replies[-1]))
    start_daemon({**template, "http_sd_configs": [{"url": registry.url, "refresh_interval": "50ms"}]})
    wait_for(lambda: instances(db) == ["a.test:1"])
    # These YAML aliases would expand to a billion items.
    laughs = "".join(f"- &a{depth + 1} [{f'*a{depth},' * 10}]\n" for depth in range(9))
    damaged = [listing("b.test:1")[:-1], listing("b.test:1") + b"}]", listing("b.test:1", *["c"] * 200_000)]
    for reply in [b"", b"\n", b"{}", b"<html>", b"[1]", b"[] x", b"[" * 9999, f"- &a0 x\n{laughs}".encode(), *damaged]:
        replies.append(reply)
        asked = len(registry.requests)
        wait_for(lambda asked=asked: len(registry.requests) >= asked + 3)
    db.wait_for_polls("default")
    assert instances(db) == ["a.test:1"]
    assert len(wait_for(lambda: outages(db))) == 1


@pytest.mark.slow
def test_the_gap_of_an_outage_grows_until_it_ends(db, serve, template, start_daemon):
    is_up = threading.Event()
    registry = serve(lambda request: request.reply(listing("a.test:1"), 200 if is_up.is_set() else 500))
    daemon = start_daemon({**template, "http_sd_configs": [{"url": registry.url, "refresh_interval": "200ms"}]})
    wait_for(lambda: outages(db) and outages(db)[0][0] > 1.5)
    is_up.set()
    wait_for(lambda: instances(db) and "works again" in daemon.log.read_text())
    db.wait_for_polls("default")
    daemon.stop()
    [(_, detail)] = outages(db)
    assert "500" in detail
    assert db.one("SELECT end_time FROM gaps WHERE reason = 'discovery_failed'") < db.one(
        "SELECT max(end_time) FROM profiles"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("glob", "closed", "mode"), [("*.json", ".", 0o300), ("a.json", ".", 0o600), ("*.json", "a.json", 0o200)]
)
def test_a_list_that_cannot_be_read_keeps_its_targets(glob, closed, mode, db, tmp_path, template, start_daemon):
    folder = tmp_path / "lists"
    folder.mkdir()
    publish(folder / "a.json", listing("a.test:1"))
    daemon = start_daemon({**template, "file_sd_configs": [{"files": f"{folder}/{glob}"}]})
    if os.geteuid() == 0:  # With these capabilities, root would be able to read everything.
        daemon.stop()
        daemon.command = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", *daemon.command]
        daemon.start()
    db.wait_for_polls("default")

    (folder / closed).chmod(mode)
    wait_for(lambda: outages(db))
    db.wait_for_polls("default")
    assert instances(db) == ["a.test:1"]
    assert "Permission denied" in outages(db)[0][1]
    assert re.search("keeps the targets that it had: .*Permission denied", daemon.log.read_text())

    (folder / closed).chmod(0o700)
    (folder / "a.json").unlink()
    wait_for(lambda: not instances(db))
    assert "a.json is gone, so its targets are removed" in daemon.log.read_text()


@pytest.mark.slow
def test_changes_of_a_long_list_leave_no_old_lists_in_memory(db, serve, template, start_daemon):
    def pods(first):
        meta = {"__meta_note": "x" * 2000}  # This makes the list larger than a configuration file may be.
        return json.dumps([{"targets": [f"{first + i}.test:1"], "labels": meta} for i in range(2500)]).encode()

    def change(first):
        replies.append(pods(first))
        wait_for(lambda: db.one(f"SELECT 1 FROM targets WHERE instance = '{first + 2499}.test:1'"))

    replies = [b"[]"]
    registry = serve(lambda request: request.reply(replies[-1]))
    source = {"url": registry.url, "refresh_interval": "100ms"}
    daemon = start_daemon({**template, "interval": "1h", "http_sd_configs": [source]}, listen=ANY_PORT)
    change(0)
    before = metric(daemon, "memory_bytes")
    for first in range(1, 6):
        change(first)
    wait_for(lambda: metric(daemon, "memory_bytes") < before + 2**21)  # One leaked list would take about 4 MiB.
    wait_for(lambda: len(instances(db)) == 2500)


@pytest.mark.slow
def test_lists_that_exceed_the_limit_only_together_leave_a_gap(db, tmp_path, template, start_daemon):
    publish(tmp_path / "a.json", listing(*(f"a{i}.test:1" for i in range(9999))))
    publish(tmp_path / "b.json", listing("b1.test:1", "b2.test:1", "b3.test:1", "a0.test:1"))
    items = [{"files": f"{tmp_path}/{name}.json", "refresh_interval": "200ms"} for name in "ab"]
    daemon = start_daemon({**template, "interval": "1h", "file_sd_configs": items})
    [(_, detail)] = wait_for(lambda: outages(db))
    assert "2 of its targets are left out, because there are more than 10000 in all" in detail
    publish(tmp_path / "a.json", b"[]")
    wait_for(lambda: len(instances(db)) == 4 and "works again" in daemon.log.read_text())
