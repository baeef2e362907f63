"""JFR chunks that are too large to decode in one go. tests/faults/test_chunks.c interrupts such reads."""

import gzip
import struct

import pytest

from builders import NOON, Chunk, chunks_of, event, number
from harness import ANY_PORT, DATA, IS_SANITIZED, Database, unpacked, wait_for
from pushing import ingest

MIB = 2**20
SUMS = """SELECT event, CAST((end_time - 0.0005) / 10 AS INTEGER) AS window, stack, sum(samples), sum(value),
          sum(value_ns) FROM samples GROUP BY 1, 2, 3"""


def padded(recording, size):
    """Lengthens each chunk by metadata events that nothing points at, which a reader steps over."""
    padding, chunks = event(0, bytes(2**16)) * (size // 2**16), []
    for chunk in chunks_of(recording):
        chunks += [chunk[:8], struct.pack(">q", len(chunk) + len(padding)), chunk[16:], padding]
    return b"".join(chunks)


def tail(start_daemon, db, path, **settings):
    daemon = start_daemon({"service": "tailed", "jfr": str(path)}, **settings)
    wait_for(lambda: db.state("tailed") in ("up", "degraded", "down"))
    return daemon


@pytest.mark.slow
def test_a_chunk_of_async_profilers_default_size_is_read_under_the_default_limit(db, file, start_daemon):
    # The stacks alone take more than the memory of one decoding, and lie in one checkpoint.
    chunk, stack_count, repeats = Chunk(), 5500, 130
    root = chunk.stack("App.main")
    frame = next(iter(chunk.pools["StackTrace"]))[2:]
    for line in range(stack_count):
        key = chunk.constant("StackTrace", b"\0" + number(2000) + frame[:-1] + number(line) + frame * 1999)
        chunk.raw("jdk.ExecutionSample", 1, chunk.thread("main") + (root if line % 50 else key), b"\1" + bytes(8))
    chunk.body *= repeats
    content = chunk.build()
    assert len(content) > 100 * 10**6

    daemon = tail(start_daemon, db, path := file(content), listen=ANY_PORT, push={"enabled": True})
    assert ingest(daemon, gzip.compress(content, 1), name="pushed", format="jfr").status == 200
    db.load("--service", "imported", path)
    assert db.rows("SELECT service, sum(samples) FROM profiles GROUP BY 1") == [
        (service, stack_count * repeats) for service in ("imported", "pushed", "tailed")
    ]
    assert db.rows("SELECT reason FROM gaps") == []
    assert IS_SANITIZED or daemon.peak_mib() < 64


@pytest.mark.parametrize("name", ["jdk8", "jdk17-dump3", "jdk25-both-samplers", "ap45-wall-chunks"])
def test_a_real_chunk_gives_the_same_when_it_is_large(db, tmp_path, file, start_daemon, name):
    whole = Database(tmp_path / "whole.db")
    whole.load(DATA / f"{name}.jfr.gz")
    tail(start_daemon, db, file(padded(unpacked(f"{name}.jfr.gz"), 2 * MIB)), memory_limit="32MiB")
    assert db.rows(SUMS) == whole.rows(SUMS) != []
    assert db.reasons() == whole.reasons()


def test_corrections_and_losses_do_not_depend_on_the_parts(db, file, start_daemon):
    chunk = Chunk(duration=400).setting("jdk.ExecutionSample", "period", "10 ms")
    chunk.add("jdk.ObjectAllocationSample", 9, "App.second", 50 * MIB).raw("jdk.DataLoss", 1, number(7))
    stacks = [chunk.thread("main") + chunk.stack(f"App.main;App.work{n}") for n in range(2000)]
    for window in range(40):
        for stack in stacks:
            chunk.raw("jdk.ExecutionSample", 10 * window + 1, stack, b"\1" + bytes(8))
    # The thread's first sample is in the last part, and so is a setting that bears on the parts before it.
    chunk.add("jdk.ObjectAllocationSample", 2, "App.first", 900 * MIB).raw("jdk.DataLoss", 399, number(5))
    path = file(chunk.setting("jdk.ExecutionSample", "period", "20 ms", time=200).build())

    tail(start_daemon, db, path, memory_limit="32MiB")
    assert db.stacks("alloc") == {"App.first": 4 * MIB, "App.second": 50 * MIB}
    assert (db.total("cpu"), db.total("cpu", "value_ns")) == (80_000, 40_000 * 30 * 10**6)
    assert db.rows("SELECT reason, count FROM gaps") == [("producer_loss", 12)]


def test_a_large_chunk_that_is_malformed_near_its_end_stores_nothing(db, file, start_daemon):
    content = bytearray(padded(Chunk().cpu(1).build(), 3 * MIB))
    content[-(2**16) - 5 : -(2**16)] = bytes(5)  # The last event now claims a size of 0.
    tail(start_daemon, db, file(content + Chunk(10).cpu(11).build()), memory_limit="32MiB")
    assert db.total("cpu") == 1
    assert db.rows(f"SELECT reason, start_time - {NOON}, end_time - {NOON} FROM gaps") == [("bad_input", 0, 10)]


def test_more_constants_than_fit_in_memory_are_refused_with_a_gap(db, file, start_daemon):
    chunk = Chunk().cpu(1)
    for n in range(200_000):
        chunk.constant("Class", number(n))
    tail(start_daemon, db, file(chunk.build()), memory_limit="16MiB")
    assert (db.reasons(), db.total("cpu")) == (["bad_input"], 0)
    assert "memory" in db.error("tailed")
