"""Provides the benchmarks' recordings and the tools that they compare with.

Each is made when it is first needed, and kept in build/bench.
"""

import dataclasses
import gzip
import pathlib
import subprocess
import sys
import tempfile

from harness import ROOT, Database

FOLDER = ROOT / "build/bench"
WORKLOADS = ROOT / "tests/workloads"
JFRCONV_VERSION = "4.5"
RELEASE_COMMIT = "9e7dab2"
NOON = 1_750_003_200  # A Unix time on the hour.
AS_RECORDED = ["-unit=ns", "-symbolize=none"]  # Otherwise pprof shortens the names of generic functions.


def is_missing(path: pathlib.Path, how_long: str) -> bool:
    FOLDER.mkdir(exist_ok=True)
    if not path.exists():
        print(f"(making {path.relative_to(ROOT)}, which takes {how_long}; later runs reuse it)", file=sys.stderr)
    return not path.exists()


def build_go(source: pathlib.Path) -> pathlib.Path:
    FOLDER.mkdir(exist_ok=True)
    subprocess.run(["go", "build", "-buildvcs=false", "-o", FOLDER / source.name], cwd=source, check=True)
    return FOLDER / source.name


def go_pprof() -> str:
    """Returns the path of the pprof binary, so that timings leave out the go command that would start it."""
    return subprocess.check_output(["go", "tool", "-n", "pprof"], text=True).strip()


def jfrconv() -> pathlib.Path:
    jar = FOLDER / f"jfr-converter-{JFRCONV_VERSION}.jar"
    if is_missing(jar, "a download"):
        artifact = f"-Dartifact=tools.profiler:jfr-converter:{JFRCONV_VERSION}"
        subprocess.run(["mvn", "-q", "dependency:copy", artifact, f"-DoutputDirectory={FOLDER}"], check=True)
    return jar


def storm(millions: float) -> pathlib.Path:
    """Records one JFR chunk with an event for nearly every allocation."""
    path = FOLDER / f"storm-{millions}.jfr"
    if is_missing(path, "up to a few minutes"):
        small_tlabs = ["-XX:+UseSerialGC", "-XX:TLABSize=2k", "-XX:MinTLABSize=2k", "-XX:-ResizeTLAB"]
        program = [WORKLOADS / "EventStorm.java", path, str(millions)]
        subprocess.run(["java", *small_tlabs, "-XX:FlightRecorderOptions=maxchunksize=2G", *program], check=True)
    return path


def javac() -> pathlib.Path:
    """Records the Java compiler, whose many deep stacks make a JFR file that is mostly constant pools."""
    path = FOLDER / "javac.jfr"
    if is_missing(path, "two minutes"):
        recording = f"-XX:StartFlightRecording=settings=profile,jdk.ExecutionSample#period=1ms,filename={path}"
        program = [WORKLOADS / "CompileLoop.java", "110", "-d", FOLDER / "classes", *WORKLOADS.glob("*.java")]
        flags = ["-XX:+UseSerialGC", "-Xlog:jfr+startup=off", "-XX:FlightRecorderOptions=stackdepth=256"]
        subprocess.run(["java", *flags, recording, *program], check=True)
    return path


def hour() -> list[pathlib.Path]:
    """Records an hour of a Go type checker, as 360 CPU profiles."""
    folder = FOLDER / "hour/go"
    if is_missing(folder / "cpu-359.pb.gz", "an hour"):
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run([build_go(WORKLOADS / "typechecker"), "-folder", folder], check=True)
    return sorted(folder.glob("*.pb.gz"))


def merged(count: int) -> pathlib.Path:
    """Merges the last `count` profiles of that hour into one uncompressed file."""
    path = FOLDER / f"merged-{count}.pb"
    if is_missing(path, "seconds"):
        done = subprocess.run([go_pprof(), "-proto", *hour()[-count:]], capture_output=True, check=True)
        path.write_bytes(gzip.decompress(done.stdout))
    return path


def released_binary() -> pathlib.Path:
    """Builds the release that wrote storage format 1."""
    folder = FOLDER / f"release-{RELEASE_COMMIT}"
    if is_missing(folder / "build/stackwell", "a minute"):
        folder.mkdir(exist_ok=True)
        source = subprocess.check_output(["git", "archive", RELEASE_COMMIT], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=source, check=True)
        for step in (["-S", ".", "-B", "build", "-G", "Ninja"], ["--build", "build", "--target", "stackwell"]):
            subprocess.run(["cmake", *step], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder / "build/stackwell"


@dataclasses.dataclass(frozen=True)
class Service:
    """A made-up service, whose stacks keep being new. large_service.c says what its profiles are like."""

    kind: str
    step: int  # It has a profile every so many seconds.
    size: int

    def write(self, folder: pathlib.Path, start: int, seconds: int) -> list[pathlib.Path]:
        """Writes its profiles of the `seconds` after the Unix time `start`."""
        ends = range(start + self.step, start + seconds + 1, self.step)
        command = [ROOT / "build/tests/large_service", self.kind, folder, ends[0], len(ends), self.step, self.size]
        subprocess.run(list(map(str, command)), check=True)
        return [folder / f"{end}.pb" for end in ends]

    def load(self, db: Database, start: int, seconds: int = 3600) -> None:
        with tempfile.TemporaryDirectory() as folder:
            options = ["--snapshots"] if self.kind == "heap" else []
            db.load("--service", self.kind, *options, *self.write(pathlib.Path(folder), start, seconds))


LARGE_JVM = Service("jvm", 10, 500)  # It uses half a core, and its stacks have 100 to 250 frames.
LARGE_HEAP = Service("heap", 15, 44_000)
