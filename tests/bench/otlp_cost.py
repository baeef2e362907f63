"""Measures what it costs to receive OTLP profiles from the profiler of a whole host, in binary and in JSON.

The requests have the form of OpenTelemetry's eBPF profiler, with stacks from a real Tomcat and a real Go service.
"""

import pathlib
import random
import tempfile
import time

import otlp
from harness import ANY_PORT, DATA, ROOT, Daemon, Database, folded
from measure import cpu_seconds, process_figure

CORES, SAMPLES_A_SECOND, PROCESSES, PROGRAMS = 16, 20, 100, 30
REQUEST_SECONDS, REQUESTS = 5, 120


def build(stacks: list[str], start: int, dice: random.Random) -> otlp.Request:
    request, samples = otlp.Request(start), {pid: [] for pid in range(PROCESSES)}
    for _ in range(CORES * SAMPLES_A_SECOND * REQUEST_SECONDS):
        pid = int(PROCESSES * dice.random() ** 3)  # A few processes do most of the work.
        thread = dice.randrange(8)
        attributes = {
            "thread.name": f"worker-{thread}",
            "thread.id": thread,
            "cpu.logical_number": dice.randrange(CORES),
        }
        times = [dice.random() * REQUEST_SECONDS]
        samples[pid].append(request.sample(dice.choice(stacks), times=times, attributes=attributes))
    for pid, own in samples.items():
        resource = {"process.executable.name": f"program{pid % PROGRAMS}", "process.pid": pid, "host.name": "host"}
        request.add(resource, request.cpu(own, duration=REQUEST_SECONDS))
    return request


def measure(path: pathlib.Path, bodies: list[bytes], content_type: str) -> None:
    daemon = Daemon(Database(path), [], {"listen": ANY_PORT, "push": {"enabled": True, "max_rate": "1GiB"}})
    before = cpu_seconds(daemon)
    for body in bodies:
        assert otlp.post(daemon, body, content_type).status == 200
    seconds, peak = (cpu_seconds(daemon) - before) / REQUESTS, daemon.peak_mib()
    written = process_figure(daemon, "io", "wchar") / REQUESTS
    daemon.stop()
    assert daemon.db.one("SELECT sum(value) FROM profiles") == REQUESTS * CORES * SAMPLES_A_SECOND * REQUEST_SECONDS
    plain = path.stat().st_size
    daemon.db.compact("--seal-after", "0s")
    hours = REQUESTS * REQUEST_SECONDS / 3600
    print(
        f"{content_type}: {len(bodies[0]) / 1000:.0f} kB and {1000 * seconds:.1f} ms of CPU a request, which is"
        f" {100 * seconds / REQUEST_SECONDS:.2f}% of a core; {written / 1000:.0f} kB written; peak {peak:.0f} MiB;"
        f" {plain / hours / 1e6:.0f} MB an hour plain, {path.stat().st_size / hours / 1e6:.0f} sealed"
    )


def main() -> None:
    stacks = [*folded("--event", "cpu", DATA / "tomcat-incidents.jfr.gz"), *folded(DATA / "go126-cpu.pb.gz")]
    hour, dice = int(time.time()) // 3600 * 3600 - 3600, random.Random(1)
    requests = [build(stacks, hour + REQUEST_SECONDS * number, dice) for number in range(REQUESTS)]
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        measure(pathlib.Path(folder, "binary.db"), [request.binary() for request in requests], otlp.PROTOBUF)
        measure(pathlib.Path(folder, "json.db"), [request.json() for request in requests], otlp.JSON)
