"""The daemon on recordings that change on disk, or behind a URL."""

import contextlib
import gzip
import os
import sqlite3

import pytest

from builders import Chunk
from harness import DATA, folded, stackwell, unpacked, wait_for

JVM_FOLDER = "2026_12_25_03_10_00_4242"
LIVE = {step: unpacked(f"jdk17-live{step}.jfr.gz") for step in (1, 2, 3, 4, "-finished")}
DUMPS = {step: unpacked(f"jdk17-dump{step}.jfr.gz") for step in (1, 2, 3)}


def target(path, **options):
    return {"service": "orders", "jfr": str(path), "interval": "100ms", **options}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "jfr").mkdir()
    return tmp_path / "jfr"


def flush(path, content):
    """Grows a chunk as the JDK does: the data first, then the header."""
    with path.open("r+b") as chunk:
        chunk.seek(68)
        chunk.write(content[68:])
        chunk.seek(0)
        chunk.write(content[:68])


def make_old(path):
    os.utime(path, (1_700_000_000, 1_700_000_000))


def wait_for_cpu(db, samples):
    wait_for(lambda: db.total("cpu") >= samples)
    db.wait_for_polls("orders")
    assert db.total("cpu") == samples


def test_a_growing_chunk_is_read_once_across_restarts(db, folder, start_daemon):
    path = folder / "live.jfr"
    path.write_bytes(LIVE[1])
    with path.open("ab"):  # As its JVM would hold it.
        daemon = start_daemon(target(folder))
        for step, samples in ((2, 26), (3, 82), (4, 144), ("-finished", 282)):
            flush(path, LIVE[step])
            wait_for_cpu(db, samples)
            if step == 3:
                daemon.kill()
                daemon.start()
    for event in ("cpu", "alloc", "lock", "park"):
        assert db.stacks(event) == folded("--event", event, path)
    assert db.reasons() == []
    assert not daemon.holds(path)


def test_a_poll_reads_only_the_new_bytes(db, folder, start_daemon):
    def bytes_read():
        with open(f"/proc/{daemon.process.pid}/io") as counters:
            return int(counters.readline().split()[1])

    history = b"".join(Chunk(10 * n).cpu(10 * n + 1, "App." + "m" * 10000).build() for n in range(400))
    path = folder / "long.jfr"
    path.write_bytes(history)
    daemon = start_daemon(target(path))
    wait_for_cpu(db, 400)
    before = bytes_read()
    with path.open("ab") as recording:
        recording.write(Chunk(4000).cpu(4001).build())
    wait_for_cpu(db, 401)
    assert bytes_read() - before < len(history) / 10


def test_the_last_chunk_survives_the_deletion_of_its_repository(db, folder, start_daemon):
    daemon = start_daemon(target(folder / "made" / "later", interval="1h"))
    path = folder / "made" / "later" / JVM_FOLDER / "2026_12_25_03_10_00.jfr"
    path.parent.mkdir(parents=True)
    path.touch()
    wait_for(lambda: daemon.holds(path))
    daemon.pause()
    flush(path, LIVE["-finished"])
    path.unlink()
    path.parent.rmdir()
    daemon.resume()
    wait_for(lambda: db.total("cpu") == 282 and not daemon.holds(path))
    assert db.reasons() == []


def test_sigterm_commits_what_has_been_published(db, folder, start_daemon):
    path = folder / "live.jfr"
    path.write_bytes(LIVE[2])
    daemon = start_daemon(target(folder, interval="1h"))
    wait_for(lambda: db.total("cpu") == 26)
    flush(path, LIVE[4])
    daemon.stop()
    assert db.total("cpu") == 144


def test_a_chunk_that_vanished_while_the_daemon_was_down_is_a_gap(db, folder, start_daemon):
    (folder / "live.jfr").write_bytes(LIVE[2])
    daemon = start_daemon(target(folder))
    wait_for(lambda: db.total("cpu"))
    daemon.kill()
    (folder / "live.jfr").unlink()
    daemon.start()
    assert wait_for(db.reasons) == ["unfinished_chunk"]


def test_truncation_and_replacement_lose_and_repeat_nothing(db, folder, start_daemon):
    path = folder / "dump.jfr"
    path.write_bytes(DUMPS[1])
    start_daemon(target(path))
    wait_for_cpu(db, 82)
    path.write_bytes(DUMPS[2][:-100])
    db.wait_for_polls("orders")
    path.write_bytes(DUMPS[2])
    wait_for_cpu(db, 193)
    (folder / "new").write_bytes(DUMPS[3][len(DUMPS[1]) :])  # As maxage leaves it.
    (folder / "new").rename(path)
    wait_for_cpu(db, 296)
    path.write_bytes(unpacked("jdk8.jfr.gz"))
    wait_for_cpu(db, 296 + 223)
    assert db.reasons() == []


def test_a_part_file_is_read_once_it_is_renamed_or_deleted(db, folder, start_daemon):
    jvm = folder / JVM_FOLDER
    jvm.mkdir()
    daemon = start_daemon(target(folder))
    for number, content, samples in ((1, DUMPS[1], 82), (2, DUMPS[2][len(DUMPS[1]) :], 193)):
        part, final = jvm / f"{number}.part", jvm / f"{number}.jfr"
        final.touch()
        with part.open("wb") as writer:
            writer.write(unpacked("jdk11-killed-part.jfr.gz")[:5000])
            writer.flush()
            wait_for(lambda part=part: daemon.holds(part))
            flush(part, content)
        part.rename(final) if number == 1 else part.unlink()
        wait_for_cpu(db, samples)
    assert db.reasons() == []


@pytest.mark.parametrize(("name", "samples"), [("jdk17-live3", 82), ("ap-killed", 126), ("jdk11-killed-part", 0)])
def test_what_a_killed_writer_left_is_reported_once(db, folder, start_daemon, name, samples):
    path = folder / JVM_FOLDER / ("a.part" if "part" in name else "a.jfr")
    path.parent.mkdir()
    path.write_bytes(unpacked(f"{name}.jfr.gz"))
    make_old(path)
    (folder / "good.jfr").write_bytes(Chunk().cpu(1).build())
    daemon = start_daemon(target(folder))
    wait_for(db.reasons)
    daemon.stop()
    daemon.start()
    wait_for_cpu(db, samples + 1)
    assert db.rows("SELECT reason, count FROM gaps") == [("unfinished_chunk", 1)]
    assert not daemon.holds(path)


def test_an_open_chunk_that_is_overwritten_is_a_gap(db, folder, start_daemon):
    path = folder / "loop.jfr"
    path.write_bytes(unpacked("ap-killed.jfr.gz"))
    start_daemon(target(path))
    wait_for_cpu(db, 126)
    path.write_bytes(Chunk().cpu(1).build())
    wait_for_cpu(db, 127)
    assert db.reasons() == ["unfinished_chunk"]


def test_a_file_that_is_written_anew_in_a_loop_is_read_as_each_chunk_ends(db, folder, start_daemon):
    path = folder / "loop.jfr"
    path.touch()
    start_daemon(target(path, interval="1h"))
    wait_for(lambda: db.state("orders") == "waiting")
    for number in range(3):
        path.write_bytes(Chunk(10 * number).cpu(10 * number + 1).build())
        wait_for(lambda number=number: db.total("cpu") == number + 1)
    assert db.reasons() == []


def test_a_missed_chunk_is_a_gap(db, folder, start_daemon):
    (folder / "1.jfr").write_bytes(DUMPS[1])
    (folder / "3.jfr").write_bytes(DUMPS[3][len(DUMPS[2]) :])
    start_daemon(target(folder))
    wait_for_cpu(db, 82 + 296 - 193)
    assert db.reasons() == ["missed_chunk"]


def test_a_glob_takes_only_what_it_matches_with_the_targets_options(db, folder, start_daemon):
    options = {"threads": True, "max_stack_depth": 1, "extra_events": ["jdk.SocketRead"], "labels": {"env": "prod"}}
    start_daemon(target(folder / "*" / "app-*", instance="blue", **options))
    wait_for(lambda: db.state("orders") == "waiting")
    (folder / "a").mkdir()
    (folder / "a/other.jfr").write_bytes(DUMPS[1])
    chunk = Chunk().add("jdk.SocketRead", 1, "App.main;Net.read", 2000, thread="io")
    (folder / "a/app-1").write_bytes(gzip.compress(chunk.build()))
    wait_for(lambda: db.state("orders") == "up")
    assert db.rows("SELECT instance, labels, event, thread, stack, value FROM samples ORDER BY event") == [
        ("blue", '{"env":"prod"}', event, "io", "[truncated];Net.read", 1000) for event in ("io", "jdk.SocketRead")
    ]


def test_a_bad_file_shows_and_harms_no_other(db, folder, start_daemon):
    (folder / "bad.jfr").write_text("<html>" + "sign in " * 20)
    make_old(folder / "bad.jfr")
    os.mkfifo(folder / "pipe.jfr")
    (folder / "good.jfr").write_bytes(DUMPS[1])
    start_daemon(target(folder))
    wait_for_cpu(db, 82)
    assert db.reasons() == ["bad_input"]
    assert db.state("orders") == "degraded"
    assert "bad.jfr: offset 0: not a profile that Stackwell reads, but HTML" in stackwell("targets", "--db", db).stdout
    (folder / "bad.jfr").unlink()
    wait_for(lambda: db.state("orders") == "up")


def test_an_import_beside_the_daemon_shares_its_watermarks(db, folder, start_daemon):
    path = folder / "live.jfr"
    path.write_bytes(LIVE[2])
    start_daemon(target(folder))
    wait_for_cpu(db, 26)
    db.load("--service", "orders", DATA / "jdk17-live4.jfr.gz")
    flush(path, LIVE[3])
    wait_for_cpu(db, 144)
    flush(path, LIVE["-finished"])
    wait_for_cpu(db, 282)
    assert db.reasons() == []


def test_a_second_daemon_is_refused(db, folder, start_daemon):
    start_daemon(target(folder))
    assert (
        "another `stackwell run` or `stackwell compact` is using it"
        in stackwell("run", "--db", db, "--jfr", folder, status=1).stderr
    )


@pytest.mark.slow
def test_a_locked_database_delays_data_and_does_not_hold_up_a_stop(db, folder, start_daemon):
    daemon = start_daemon(target(folder))
    with contextlib.closing(sqlite3.connect(db.path, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        (folder / "dump.jfr").write_bytes(DUMPS[1])
        wait_for(lambda: daemon.holds(folder / "dump.jfr"))
        daemon.stop()
    daemon.start()
    wait_for_cpu(db, 82)


def test_a_url_is_polled_and_each_event_counts_once(db, serve, start_daemon):
    def answer(request):
        tag = f'"{len(server.body)}"'
        unchanged = request.headers["If-None-Match"] == tag
        request.reply(b"" if unchanged else server.body, 304 if unchanged else 200, ETag=tag)

    server = serve(answer)
    server.body = DUMPS[1]
    start_daemon(target(server.url + "/dump.jfr"))
    wait_for_cpu(db, 82)
    server.body = gzip.compress(DUMPS[3])
    wait_for_cpu(db, 296)
    assert server.requests[-1].headers["If-None-Match"]
    assert db.reasons() == []
    server.body = b"<html>moved</html>"
    wait_for(lambda: db.state("orders") == "down")
    assert db.reasons() == ["bad_input"]
