"""JFR targets with so many files that they could use up the daemon's memory or its file descriptors."""

import contextlib
import resource

from builders import Chunk, still_open
from harness import ANY_PORT, get, wait_for


def test_old_files_leave_memory_for_queries_and_are_read_when_they_change(db, tmp_path, start_daemon):
    # Under this memory limit, 10,000 files weigh as much as 125,000 do under the default one.
    (folder := tmp_path / "jfr").mkdir()
    content = Chunk().cpu(1).build()
    for number in range(10_000):
        (folder / f"{number:05}.jfr").write_bytes(content)
    target = {"service": "orders", "jfr": str(folder), "interval": "100ms"}
    daemon = start_daemon(target, memory_limit="32MiB", listen=ANY_PORT)
    wait_for(lambda: db.state("orders") == "up")
    assert get(daemon, "/api/v1/top").status == 200
    with (folder / "00000.jfr").open("ab") as oldest:
        oldest.write(Chunk(10).cpu(11).build())
    wait_for(lambda: db.total("cpu") == 2)
    assert db.reasons() == []


def test_unfinished_files_leave_descriptors_for_the_database(db, tmp_path, start_daemon):
    (folder := tmp_path / "jfr").mkdir()
    daemon = start_daemon({"service": "orders", "jfr": str(folder), "interval": "100ms"}, listen=ANY_PORT)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (100, 100))
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context((folder / f"{n:03}.jfr").open("wb", buffering=0)) for n in range(150)]
        for number, writer in enumerate(writers):
            content = Chunk(10 * number).cpu(10 * number + 1).build()
            writer.write(still_open(content))
        wait_for(lambda: db.total("cpu") == len(writers))
        assert get(daemon, "/api/v1/top").status == 200
        assert "raise the limit on open files" in daemon.log.read_text()
        assert "unreadable" not in db.reasons()
