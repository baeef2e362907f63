"""Measures what scanning 2,000 processes costs, how soon profiles come, and what a recording costs a JVM."""

import contextlib
import pathlib
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import harness
from harness import ROOT, Database, wait_for
from jvms import TOMCAT_JARS, installed_jdks, version_of
from sandbox import GO_SERVICE, STACKWELL, Program, Sandbox, in_container

PROCESS_COUNT, THREADED_COUNT, SERVICE_COUNT = 2000, 200, 10
REQUESTS_A_SECOND = 200

# It sends the same requests to each port in turn, at a steady rate.
CLIENT = f"""
import http.client, sys, time
connections = [http.client.HTTPConnection("127.0.0.1", int(port)) for port in sys.argv[1:]]
began = time.monotonic()
for number in range(10**9):
    for connection in connections:
        connection.request("GET", "/browse")
        connection.getresponse().read()
    time.sleep(max(began + number / {REQUESTS_A_SECOND} - time.monotonic(), 0))
"""


@contextlib.contextmanager
def new_sandbox(programs: pathlib.Path) -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        with Sandbox(folder, Database(folder / "profiles.db"), classes=programs, go=programs) as sandbox:
            yield sandbox
            sandbox.daemons.clear()


def measure_scans(sandbox: Sandbox) -> None:
    """The control group counts the daemon, its helper and the helper's children. Nothing is collected."""
    for _ in range(SERVICE_COUNT):
        sandbox.start_orders(installed_jdks()[-1], workers=0)
        sandbox.start("/tmp/go/storefront", f"127.0.0.{len(sandbox.processes)}:8004")
    threads = "import threading; threading.Thread(target=threading.Event().wait).start()"
    sandbox.start(
        "sh", "-c", f"for _ in $(seq {THREADED_COUNT}); do {sys.executable} -S -c '{threads}' & done; echo; wait"
    )
    rest = PROCESS_COUNT - THREADED_COUNT - 2 * SERVICE_COUNT
    sandbox.start("sh", "-c", f"for _ in $(seq {rest}); do sleep 1h & done; echo; wait")

    for name, section in {"without": "{}", "with": "{enabled: true, include: [nothing]}"}.items():
        config = sandbox.write(
            f"/tmp/{name}.yaml", f"{{listen: 'off', storage: {{path: {name}.db}}, discover: {section}}}"
        )
        sandbox.launch(*sandbox.in_cgroup(name), STACKWELL, "run", "--config", config)

    def used_seconds(name: str) -> float:
        return int(pathlib.Path(f"{sandbox.root}{sandbox.cgroup}/{name}/cpu.stat").read_text().split()[1]) / 1e6

    before = 0.0
    for span, seconds in [("the first scan", 3), ("the next minute", 60), ("the two minutes after", 120)]:
        time.sleep(seconds)
        used = used_seconds("with") - used_seconds("without")
        share = f", {100 * (used - before) / seconds:.3f}% of a core"
        print(
            f"scans, {span}: {1000 * (used - before):.0f} ms" + (share if before else ""),
            flush=True,
        )
        before = used


def measure_first_profiles(sandbox: Sandbox) -> None:
    for jdk in installed_jdks():
        sandbox.start_orders(jdk, service=f"jdk-{version_of(jdk)}")
        sandbox.start_orders(jdk, prefix=in_container(), service=f"boxed-{version_of(jdk)}")
    sandbox.start(GO_SERVICE)
    sandbox.start(*in_container(), "/go/goservice", service="boxed-go")
    count, began = len(sandbox.discover()), time.monotonic()
    sandbox.start_daemon(settings={"flags": ["--db", sandbox.db, "--listen", "off", "--discover", "--attach"]})
    wait_for(lambda: sandbox.db.one("SELECT count(DISTINCT service) FROM samples WHERE event = 'cpu'") == count)
    print(f"CPU profiles of all {count} services after {time.monotonic() - began:.1f} s", flush=True)


def cpu_seconds(program: Program) -> float:
    return time.clock_gettime(~program.outer_pid << 3 | 2)  # This is how clock_getcpuclockid() names the clock.


def resident_mib(program: Program, figure: str = "VmRSS") -> float:
    return (
        int(re.search(figure + r":\s*(\d+)", pathlib.Path(f"/proc/{program.outer_pid}/status").read_text())[1]) / 1024
    )


def measure_recording(sandbox: Sandbox, jdk: pathlib.Path) -> None:
    """Two equal Tomcats get equal requests, and one of them is attached to. Their heaps are touched beforehand."""
    flags = ["-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch", "-Xlog:safepoint:file=/tmp/safepoints-%p"]
    command = [jdk / "bin/java", *flags, "-cp", ":".join(["/tmp/classes", *TOMCAT_JARS]), "Shop"]
    shops = [sandbox.launch(*command, f"/tmp/shop-{number}", 0) for number in range(2)]
    ports = [wait_for(lambda shop=shop: re.findall(r"^\d+$", shop.output(), re.M))[0] for shop in shops]
    plain, recorded = (shop.wait_until_ready() for shop in shops)
    client = sandbox.popen([sys.executable, "-c", CLIENT, *ports])

    def compare(seconds: int, action: tuple[object, ...] = ("true",)) -> tuple[float, float]:
        before = cpu_seconds(plain), cpu_seconds(recorded)
        sandbox.run(*action)
        time.sleep(seconds)
        return cpu_seconds(plain) - before[0], cpu_seconds(recorded) - before[1]

    compare(90)
    safepoints = sandbox.root / f"tmp/safepoints-{recorded.pid}"
    logged, resident = len(safepoints.read_text()), resident_mib(recorded) - resident_mib(plain)
    start, busy = compare(60, (STACKWELL, "attach", recorded.pid)), compare(60)
    pause_ms = max(map(int, re.findall(r"Total: (\d+) ns", safepoints.read_text()[logged:]))) / 1e6
    client.kill()
    idle = compare(30)
    disk_mib = sum(path.stat().st_size for path in sandbox.root.glob("tmp/20*/*")) / 2**20
    print(
        f"JDK {version_of(jdk)}: {start[1] - start[0]:.1f} s more CPU in the first minute, with a longest pause of"
        f" {pause_ms:.0f} ms; then {busy[1] / 60:.3f} cores against {busy[0] / 60:.3f}, and idle {idle[1] / 30:.3f}"
        f" against {idle[0] / 30:.3f}; {resident_mib(recorded) - resident_mib(plain) - resident:.0f} MiB more memory,"
        f" and {resident_mib(recorded, 'VmHWM') - resident_mib(plain) - resident:.0f} at most;"
        f" {disk_mib / 2.5:.1f} MiB written a minute",
        flush=True,
    )


def main() -> None:
    harness.PATIENCE_SECONDS = 300
    workloads = ROOT / "tests/workloads"
    with tempfile.TemporaryDirectory() as name:
        programs = pathlib.Path(name)
        sources = [workloads / "Orders.java", workloads / "tomcat/Shop.java"]
        subprocess.run(["javac", "-cp", ":".join(TOMCAT_JARS), "-d", programs, *sources], check=True)
        for module in ("goservice", "storefront"):
            command = ["go", "build", "-buildvcs=false", "-tags=pprof", "-o", programs / module]
            subprocess.run(command, cwd=workloads / module, check=True)
        for measure in (measure_scans, measure_first_profiles):
            with new_sandbox(programs) as sandbox:
                measure(sandbox)
        for jdk in installed_jdks():
            with new_sandbox(programs) as sandbox:
                measure_recording(sandbox, jdk)
