"""Runs real shops under uneven load, and plants incidents in them: three instances of a Go service, and a Tomcat.

The programs are tests/workloads/market, tests/workloads/tomcat/Market.java and tests/workloads/shoppers.
"""

import contextlib
import pathlib
import signal
import subprocess
from collections.abc import Iterator

import jvms
from harness import ROOT, build_go, fetch, free_port

GO_SERVICE, JVM_SERVICE = "api", "shop"
UNLIMITED_CORES = 1000


def build(folder: pathlib.Path) -> None:
    """Builds the programs into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    build_go("market", folder)
    build_go("shoppers", folder)
    source = ROOT / "tests/workloads/tomcat/Market.java"
    subprocess.run(["javac", "-cp", ":".join(jvms.TOMCAT_JARS), "-d", folder, source], check=True)


class Program:
    """A program that listens on `port`, and ends when its standard input closes."""

    def __init__(self, port: int, command: list[object], prints_port: bool = True) -> None:
        self.url, self.command, self.prints_port = f"http://127.0.0.1:{port}", list(map(str, command)), prints_port
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if self.prints_port:
            assert self.process.stdout.readline()

    def stop(self) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.process.communicate()

    def plant(self, fault: str) -> None:
        fetch(f"{self.url}/plant?fault={fault}")


class Service:
    """The instances of one shop, with their shoppers and their supplier. `load` has the flags of the shoppers."""

    def __init__(self, programs: pathlib.Path, load: list[object]) -> None:
        self.programs, self.load, self.supplier_port = programs, load, free_port()
        self.supplier = f"http://127.0.0.1:{self.supplier_port}/quote"
        self.instances: list[Program] = []
        self.targets: list[dict[str, object]] = []
        self.quota: jvms.CpuQuota | None = None

    def add_go(self) -> None:
        port = free_port()
        self.instances.append(Program(port, [self.programs / "market", "-port", port, "-supplier", self.supplier]))
        self.targets.append(
            {
                "service": GO_SERVICE,
                "instance": f"api-{len(self.instances)}",
                "pprof": self.instances[-1].url,
                "profiles": ["cpu", "heap", "goroutine", "mutex", "block"],
            }
        )

    def add_jvm(self, home: pathlib.Path, folder: pathlib.Path) -> None:
        port = free_port()
        (folder / "jfr").mkdir(parents=True)
        command = [
            *(self.quota.command() if self.quota else []),
            home / "bin/java",
            *("-XX:+UseG1GC", "-XX:ActiveProcessorCount=2", "-Xmx512m", "-Xlog:jfr+startup=off"),
            "-XX:StartFlightRecording=settings=profile,jdk.ObjectCountAfterGC#enabled=true",
            f"-XX:FlightRecorderOptions=repository={folder}/jfr",
            *("-cp", ":".join([str(self.programs), *jvms.TOMCAT_JARS]), "Market", folder, port, self.supplier),
        ]
        self.instances.append(Program(port, command))
        self.targets.append({"service": JVM_SERVICE, "instance": "shop-1", "jfr": folder / "jfr", "threads": True})
        if self.quota:
            self.quota.set(UNLIMITED_CORES)

    def __enter__(self) -> "Service":
        urls = [instance.url for instance in self.instances]
        command = [self.programs / "shoppers", "-port", self.supplier_port, *self.load, *urls]
        self.shoppers = Program(self.supplier_port, command, prints_port=False)
        return self

    def __exit__(self, *_: object) -> None:
        for program in [self.shoppers, *self.instances]:
            program.stop()

    @contextlib.contextmanager
    def incident(self, fault: str, in_one_instance: bool = False) -> Iterator[None]:
        """The shops plant most faults themselves. The others are done to them."""
        last = self.instances[-1]
        if fault == "restart":
            last.stop()
            if self.quota:
                self.quota.set(1)
            last.start()
            if self.quota:
                self.quota.set(UNLIMITED_CORES)
            yield
        elif fault == "hang":
            last.process.send_signal(signal.SIGSTOP)
            yield
            last.process.send_signal(signal.SIGCONT)
        elif fault == "throttling":
            self.quota.set(0.12)
            yield
            self.quota.set(UNLIMITED_CORES)
        else:
            programs = [self.shoppers] if fault == "slow_peer" else [last] if in_one_instance else self.instances
            for program in programs:
                program.plant(fault)
            yield
            for program in programs:
                program.plant("")
