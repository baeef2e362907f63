"""Times reports on a sealed week beside the release, and measures the API's memory over a day and over ten days."""

import gzip
import pathlib
import tempfile
import urllib.parse

import harness
import inputs
from harness import ANY_PORT, BINARY, ROOT, Daemon, Database, get, own_top, report
from inputs import LARGE_JVM, NOON
from measure import compare, cpu_seconds, duration, run_once, side_by_side

DAY = 86400
CORPUS = ROOT.parent / "shared/corpus"


def sealed_days(name: str, binary: pathlib.Path, days: int) -> Database:
    """Has `binary` store and seal the large JVM, one hour at a time so that the file stays small."""
    db = Database(inputs.FOLDER / f"{name}-{days}-days.db")
    if inputs.is_missing(db.path, "a quarter of an hour"):
        with tempfile.TemporaryDirectory(dir=inputs.FOLDER) as folder:
            unfinished = pathlib.Path(folder, "profiles.db")
            for start in range(NOON, NOON + days * DAY, 3600):
                files = LARGE_JVM.write(pathlib.Path(folder), start, 3600)
                run_once(binary, "import", "--db", unfinished, "--service", "jvm", *files)
                run_once(binary, "compact", "--db", unfinished, "--seal-after", "0s")
                for file in files:
                    file.unlink()
            unfinished.rename(db.path)
    return db


def measure_week(db: Database, function: str) -> None:
    release = inputs.released_binary()
    theirs, week = ["--db", sealed_days("release", release, 7).path], ["--from", NOON, "--to", NOON + 7 * DAY]
    assert own_top("--db", db, *week) == own_top(*theirs)
    halves = ["--from", NOON + 7 * DAY // 2, "--to", NOON + 7 * DAY]
    for arguments, own, target in (
        (["flame", *week], ["--max-nodes", 8192], 50),
        (["top", *week, "--group-by", "instance"], [], 20),
        (["diff", *halves], [], 5),
        (["top", *week, "--focus", "applyCart1"], [], 5),
        (["timeline", *week, "--function", function], [], 5),
        (["timeline", *week, "--function", function, "--step", "10m"], [], None),
        (["diff", *halves, "--focus", "applyCart1"], [], None),
    ):
        ours = side_by_side([BINARY, *arguments, *own, "--db", db.path])[0]
        name = " ".join([arguments[0], *map(str, arguments[5:] + own)]).replace(function, "F")
        compare(name, ours.seconds, "the release", run_once(release, *arguments, *theirs).seconds, target)


def measure_route(db: Database, route: str, days: int) -> str:
    """Each query has a daemon of its own, so that the peak is its own."""
    start = NOON + days * DAY // 2 if route.startswith("diff") else NOON
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(db, [], {"flags": ["--db", db.path, "--listen", ANY_PORT]}, pathlib.Path(folder))
        try:
            reply = get(daemon, f"/api/v1/{route}&from={start}&to={NOON + days * DAY}")
            outcome = duration(cpu_seconds(daemon)) if reply.status == 200 else f"status {reply.status}"
            return f"{daemon.peak_mib():.0f} MiB, {outcome}"
        finally:
            daemon.stop()


def measure_memory(db: Database, function: str) -> None:
    function = urllib.parse.quote(function)
    for route in (
        "top?limit=30",
        "top?group_by=instance",
        "top?focus=applyCart1",
        f"top?function={function}&by=line",
        f"timeline?function={function}&step=10m",
        "diff?limit=30",
        "diff?focus=applyCart1",
        "graph?limit=80",
        "tree?max_nodes=8192",
        "tree?max_nodes=8192&inverted",
        f"tree?max_nodes=8192&inverted&function={function}",
        "flame?format=html",
        "folded?max_nodes=8192",
        "export?max_nodes=8192",
        "folded?max_nodes=0",
    ):
        figures = (f"{days} days: {measure_route(db, route, days)}" for days in (1, 10))
        print(route.replace(function, "F"), *figures, sep="; ", flush=True)


def measure_sending(db: Database) -> None:
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(db, [], {"flags": ["--db", db.path, "--listen", ANY_PORT]}, pathlib.Path(folder))
        try:
            url = f"{daemon.url}api/v1/folded?from={NOON}&to={NOON + 600}"
            figures = "%{size_download} %{time_starttransfer} %{time_total}"
            for options in ([], ["--compressed"]):
                size, first, last = map(
                    float, run_once("curl", "-so", "/dev/null", "-w", figures, *options, url).output.split()
                )
                print(f"a reply of {size / 1e6:.0f} MB: ready in {duration(first)}, sent in {duration(last - first)}")
        finally:
            daemon.stop()


def measure_files() -> None:
    profile = CORPUS / "pprof/pprof-large.cpu"
    ours, theirs = side_by_side([BINARY, "top", profile], [inputs.go_pprof(), "-top", profile], rounds=11)
    compare(f"top of {profile.name}", ours.seconds, "pprof -top", theirs.seconds, 15)
    with tempfile.NamedTemporaryFile(suffix=".jfr") as file:
        file.write(gzip.decompress((CORPUS / "jfr/gp-goland-multichunk.jfr.gz").read_bytes()))
        file.flush()
        ours, theirs = side_by_side([BINARY, "top", file.name], ["jfr", "print", file.name])
    compare("top of gp-goland-multichunk.jfr", ours.seconds, "jfr print", theirs.seconds, 30)
    print(f"to start takes {duration(side_by_side([BINARY, '--version'], rounds=21)[0].seconds)}")


def main() -> None:
    harness.PATIENCE_SECONDS = 900
    db = sealed_days("current", BINARY, 10)
    function = report("top", "--db", db, "--limit", 1)["rows"][0]["name"]
    if CORPUS.exists():
        measure_files()
    measure_week(db, function)
    measure_memory(db, function)
    measure_sending(db)
