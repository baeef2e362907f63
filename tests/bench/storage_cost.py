"""Measures what it costs to store large services, beside the release that wrote storage format 1."""

import collections
import contextlib
import gzip
import http.server
import pathlib
import tempfile
import threading
import time
import urllib.parse
from collections.abc import Callable, Iterator

import harness
import inputs
from daemon_cost import running, serving
from harness import DATA, ROOT, Database, get, stackwell, wait_for
from inputs import LARGE_HEAP, LARGE_JVM, NOON, Service
from measure import cpu_seconds, median_run, process_figure, run_once, side_by_side

CURRENT = harness.BINARY
PUSHED = Service("go", 10, 45)  # A profile is 17 kB when gzipped.
SCRAPED = Service("go", 1, 65)  # A profile is 23 kB when gzipped.


def show(work: str, figures: list[float], unit: str, goal: Callable[[float], float]) -> None:
    """`figures` are the release's and ours. `goal` gives the most that ours should be, from the release's."""
    released, ours = figures
    outcome = "met" if ours <= goal(released) else "MISSED"
    print(f"{work}: {ours:.3g} {unit}, from {released:.3g}; the goal of {goal(released):.3g} is {outcome}", flush=True)


def with_each_binary(measure: Callable[[], float]) -> list[float]:
    figures = []
    for harness.BINARY in (inputs.released_binary(), CURRENT):
        figures.append(measure())
    return figures


def plain_hour(folder: pathlib.Path) -> None:
    files = LARGE_JVM.write(folder, NOON, 3600)
    paths = {inputs.released_binary(): folder / "released.db", CURRENT: folder / "current.db"}
    runs = collections.defaultdict(list)
    for _ in range(5):
        for binary, path in paths.items():
            for old in folder.glob(f"{path.name}*"):
                old.unlink()
            runs[binary].append(run_once(binary, "import", "--db", path, *files))
    sizes = [path.stat().st_size / 1e6 for path in paths.values()]
    show("A plain hour of the large JVM", sizes, "MB", lambda released: released / 3)
    show("CPU to import it", [median_run(runs[binary]).seconds for binary in paths], "s", lambda released: released / 2)

    query = f"SELECT sum(value) FROM samples WHERE end_time <= {NOON + 900} AND stack LIKE '%CartCartCart%'"
    searches = side_by_side(*(["sqlite3", path, query] for path in paths.values()), rounds=3)
    assert int(searches[0].output) == int(searches[1].output) > 0
    show("stack LIKE over 15 minutes", [run.seconds for run in searches], "s", lambda released: released / 3)


def real_recording(folder: pathlib.Path, recording: pathlib.Path) -> None:
    """Says by how much a recording makes a database grow in each tier."""

    def grown_kilobytes(*steps: list[object]) -> float:
        db = Database(pathlib.Path(tempfile.mkdtemp(dir=folder), "real.db"))
        db.load("--service", "empty", "-", input="main 1")
        before = db.path.stat().st_size
        for command, *arguments in steps:
            stackwell(command, "--db", db, *arguments)
        return (db.path.stat().st_size - before) / 1000

    load, seal = ["import", "--time", NOON, recording], ["compact", "--seal-after", "0s"]
    plain = with_each_binary(lambda: grown_kilobytes(load))
    sealed = with_each_binary(lambda: grown_kilobytes(load, seal))
    # Only a full file is thinned, so it gets the recording as several services.
    full = Database(folder / f"{recording.name}.db")
    for service in range(int(1000 / sealed[1]) + 1):
        full.load("--service", service, *load[1:])
    full.compact("--max-size", "1MiB")
    thinned = full.one("SELECT avg(bytes) / 1000 FROM _segment WHERE state = 'thinned'")
    print(
        f"{recording.name}: {plain[1]:.0f} kB plain, from {plain[0]:.0f}; {sealed[1]:.0f} kB sealed,"
        f" from {sealed[0]:.0f}; {thinned:.0f} kB thinned",
        flush=True,
    )


def kilobytes_for_each_push(bodies: list[bytes]) -> float:
    """Ten services take turns, and each waits for its reply, so that every profile is a commit of its own."""
    start = int(time.time()) // 3600 * 3600 - 3600
    with running(push={"enabled": True}) as daemon:
        before = process_figure(daemon, "io", "write_bytes")
        for number, body in enumerate(bodies):
            until = start + 10 + number // 10 * 10
            query = urllib.parse.urlencode({"name": f"s{number % 10}", "from": until - 10, "until": until})
            assert get(daemon, f"/ingest?format=pprof&{query}", "POST", body).status == 200
        return (process_figure(daemon, "io", "write_bytes") - before) / len(bodies) / 1000


def cores_for_100_targets(files: list[pathlib.Path], seconds: int) -> float:
    with serving(inputs.build_go(ROOT / "tests/bench/peers"), "serve", *files) as address:
        targets = [
            {"service": f"s{n % 10}", "instance": f"i{n}", "pprof": address, "profiles": "cpu", "interval": "1s"}
            for n in range(100)
        ]
        with running(*targets) as daemon:
            time.sleep(seconds)
            return 100 * cpu_seconds(daemon) / daemon.db.one("SELECT count(*) FROM profiles")


@contextlib.contextmanager
def serving_heaps(snapshots: list[bytes]) -> Iterator[tuple[str, collections.Counter[str]]]:
    """Gives each path the snapshots in turn, and counts the requests."""
    counts: collections.Counter[str] = collections.Counter()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = snapshots[min(counts[self.path], len(snapshots) - 1)]
            counts[self.path] += 1
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", counts
        server.shutdown()


def cores_for_20_heaps(snapshots: list[bytes], count: int) -> float:
    """Scrapes `count` services as often in all as 20 are by default. Each one's first scrapes are not measured."""
    with serving_heaps(snapshots) as (url, requests):
        options = {"profiles": ["heap"], "interval": f"{count * 750}ms"}
        with running(*({"service": f"s{n}", "pprof": f"{url}/{n}", **options} for n in range(count))) as daemon:

            def after(rounds: int) -> tuple[float, int, int]:
                wait_for(lambda: requests.total() >= rounds * count)
                size = daemon.db.one("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
                return cpu_seconds(daemon), size, requests.total()

            cpu, size, scrapes = (late - early for early, late in zip(after(3), after(3 + 80 // count), strict=True))
            print(
                f"  {count} heaps, {'now' if harness.BINARY == CURRENT else 'released'}: {1000 * cpu / scrapes:.0f} ms"
                f" and {size / scrapes / 1000:.0f} kB for each scrape; {daemon.peak_mib():.0f} MiB;"
                f" gaps: {sorted(set(daemon.db.reasons()))}",
                flush=True,
            )
            return cpu / scrapes * 20 / LARGE_HEAP.step


def gzipped(files: list[pathlib.Path]) -> list[pathlib.Path]:
    for path in files:
        path.write_bytes(gzip.compress(path.read_bytes(), 6))
    return files


def late_heap_snapshots(folder: pathlib.Path) -> list[bytes]:
    """The second is 50 minutes after the first. That makes a segment's call tree as large as it is late in an hour."""
    files = LARGE_HEAP.write(folder, NOON, LARGE_HEAP.step) + LARGE_HEAP.write(
        folder, NOON + 3000, 20 * LARGE_HEAP.step
    )
    return [path.read_bytes() for path in gzipped(files)]


def main() -> None:
    harness.PATIENCE_SECONDS = 900
    inputs.released_binary()
    with tempfile.TemporaryDirectory(dir=inputs.FOLDER) as name:
        folder = pathlib.Path(name)
        plain_hour(folder)
        for recording in (inputs.javac(), DATA / "tomcat-incidents.jfr.gz"):
            real_recording(folder, recording)

        bodies = [path.read_bytes() for path in gzipped(PUSHED.write(folder, NOON, 10 * 3600))]
        work = f"Written for each pushed profile of {sum(map(len, bodies)) / len(bodies) / 1000:.0f} kB"
        show(work, with_each_binary(lambda: kilobytes_for_each_push(bodies)), "kB", lambda _: 51)

        files = gzipped(SCRAPED.write(folder, NOON, 6000))
        cores = with_each_binary(lambda: cores_for_100_targets(files, 60))
        show("100 targets, each second", cores, "core", lambda _: 0.25)

        snapshots = late_heap_snapshots(folder)
        for count in (5, 20, 40):
            cores = with_each_binary(lambda count=count: cores_for_20_heaps(snapshots, count))
            show(f"20 Go heaps, as measured with {count}", cores, "core", lambda _: 0.25)
