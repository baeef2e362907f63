"""Measures the CPU, memory and disk writes that the daemon costs its host. It runs in real time, for minutes."""

import collections
import contextlib
import pathlib
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator

import inputs
from harness import ANY_PORT, ROOT, Daemon, Database, metric, wait_for
from measure import Word, cpu_seconds, duration, process_figure

# These describe the header of a JFR chunk.
SIZE_OFFSET, STATE_OFFSET, HEADER_BYTES = 8, 64, 68


@contextlib.contextmanager
def serving(*command: Word) -> Iterator[str]:
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()
        process.kill()


@contextlib.contextmanager
def running(*targets: dict[str, object], **settings: object) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory(dir=inputs.FOLDER) as folder:
        daemon = Daemon(Database(pathlib.Path(folder, "profiles.db")), targets, {"listen": ANY_PORT, **settings})
        try:
            yield daemon
        finally:
            daemon.stop()


def scrape(count: int, seconds: int) -> None:
    """Scrapes `count` targets of ten services. The recorded hour repeats, so a service sees at most 360 profiles."""
    with serving(inputs.build_go(ROOT / "tests/bench/peers"), "serve", *inputs.hour()[1:]) as address:
        targets = [
            {"service": f"s{n % 10}", "instance": f"i{n}", "pprof": address, "profiles": "cpu", "interval": "1s"}
            for n in range(count)
        ]
        with running(*targets) as daemon:
            time.sleep(seconds)
            cores, written = cpu_seconds(daemon) / seconds, process_figure(daemon, "io", "write_bytes")
            stored = daemon.db.one("SELECT count(*) FROM profiles")
            stall = metric(daemon, "longest_stall_seconds")
            print(
                f"{count} targets: {stored / seconds:.0f} profiles a second in {cores:.3f} core and"
                f" {daemon.peak_mib():.0f} MiB; {written / stored / 1000:.0f} kB written for each;"
                f" the longest stall is {duration(stall)}; gaps: {daemon.db.reasons()}",
                flush=True,
            )


def idle(seconds: int) -> None:
    service = inputs.build_go(inputs.WORKLOADS / "goservice")
    with contextlib.ExitStack() as stack:
        targets = [{"service": f"s{n}", "pprof": stack.enter_context(serving(service))} for n in range(5)]
        daemon = stack.enter_context(running(*targets))
        time.sleep(seconds)
        assert daemon.db.one("SELECT count(DISTINCT service) FROM profiles WHERE event = 'cpu'") == 5
        print(f"5 Go services, by default: {cpu_seconds(daemon) / seconds:.2%} of a core; {daemon.peak_mib():.0f} MiB")


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def events_of(chunk: bytes, size: int) -> bytes:
    """Returns about `size` bytes of the chunk's most common type of event."""
    by_type, at = collections.defaultdict(list), HEADER_BYTES
    while at < len(chunk):
        length, body = read_varint(chunk, at)
        by_type[read_varint(chunk, body)[0]].append(chunk[at : at + length])
        at += length
    events = max(by_type.values(), key=len)
    return b"".join(events[: size // len(events[0])])


def poll(history_bytes: int) -> None:
    """Measures one poll of a growing JFR file. A real chunk is marked unfinished, and its own events are appended."""
    chunk = bytearray(inputs.storm(0.05).read_bytes())
    chunk[STATE_OFFSET], flush, polls = 1, events_of(chunk, 100_000), 30
    with tempfile.NamedTemporaryFile(dir=inputs.FOLDER, suffix=".jfr") as file:

        def grow(times: int) -> None:
            file.seek(0, 2)
            file.writelines([flush] * times)
            size = file.tell()
            file.seek(SIZE_OFFSET)
            file.write(struct.pack(">q", size))
            file.flush()

        file.write(chunk)
        grow(max(history_bytes - len(chunk), 0) // len(flush))
        with running({"service": "jvm", "jfr": file.name, "interval": "100ms"}) as daemon:
            read_bytes = "SELECT bytes FROM _chunk"
            known, began = wait_for(lambda: daemon.db.one(read_bytes)), cpu_seconds(daemon)
            for number in range(1, polls + 1):
                grow(1)
                wait_for(lambda number=number: daemon.db.one(read_bytes) == known + number * len(flush))
            print(f"A poll of 100 kB after {known / 1e6:.0f} MB: {duration((cpu_seconds(daemon) - began) / polls)}")


def main() -> None:
    scrape(100, 60)
    scrape(10, 60)
    idle(120)
    for history_bytes in (10**6, 10**9):
        poll(history_bytes)
