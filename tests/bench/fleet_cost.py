"""Measures what forwarding costs a host, and what receiving pushes from many hosts costs a hub."""

import concurrent.futures
import pathlib
import tempfile
import time
import urllib.parse

import harness
import inputs
from harness import ANY_PORT, ROOT, Daemon, Database, get, metric, wait_for
from measure import cpu_seconds

HOSTS, ROUNDS, SERVICES = 1000, 4, 20


def start_hub(path: pathlib.Path) -> Daemon:
    return Daemon(Database(path), [], {"listen": ANY_PORT, "push": {"enabled": True}, "memory_limit": "1GiB"})


def measure_host(folder: pathlib.Path, files: list[pathlib.Path]) -> None:
    db, hub = Database(folder / "host.db"), start_hub(folder / "hub.db")
    db.load(*files)
    host = Daemon(db, [], {"listen": ANY_PORT, "forward": [{"url": hub.url}]})
    wait_for(lambda: hub.db.one("SELECT count(*) FROM profiles") == len(files))
    sent = metric(host, "forward_sent_bytes_total")
    print(
        f"host: {1000 * cpu_seconds(host) / len(files):.1f} ms of CPU and {sent / len(files) / 1000:.1f} kB sent"
        f" for each of {len(files)} profiles; peak {host.peak_mib():.0f} MiB"
    )
    host.stop()
    hub.stop()


def measure_hub(folder: pathlib.Path, files: list[pathlib.Path]) -> None:
    hub, bodies = start_hub(folder / "fleet.db"), [path.read_bytes() for path in files]
    hour = int(time.time()) // 3600 * 3600 - 3600

    def push(number: int) -> int:
        host, start = number % HOSTS, hour + 15 * (number // HOSTS)
        name = f"service{host % SERVICES}{{instance=host{host}}}"
        query = urllib.parse.urlencode({"name": name, "from": start, "until": start + 10, "format": "pprof"})
        # No service gets a profile twice, as that would share all of its stacks.
        return get(hub, f"/ingest?{query}", "POST", bodies[number // SERVICES % len(bodies)]).status

    began, count = time.monotonic(), HOSTS * ROUNDS
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert set(pool.map(push, range(count))) == {200}
    seconds, cpu, peak = time.monotonic() - began, cpu_seconds(hub), hub.peak_mib()
    hub.stop()
    plain = hub.db.path.stat().st_size
    hub.db.compact("--seal-after", "0s")
    print(
        f"hub: {count / seconds:.0f} profiles a second from {HOSTS} instances, at {1000 * cpu / count:.1f} ms of CPU"
        f" each; peak {peak:.0f} MiB; {plain / count / 1000:.1f} kB each plain,"
        f" {hub.db.path.stat().st_size / count / 1000:.1f} sealed"
    )


def main() -> None:
    harness.PATIENCE_SECONDS = 900
    files = inputs.hour()
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        measure_host(pathlib.Path(folder), files)
        measure_hub(pathlib.Path(folder), files)
