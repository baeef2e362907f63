"""What the benchmarks share: timing by CPU, and the table that they print."""

import dataclasses
import os
import pathlib
import statistics
import subprocess
import tempfile
import time

from harness import ENVIRONMENT, Daemon, own_top

Word = str | int | pathlib.Path


@dataclasses.dataclass
class Run:
    seconds: float  # Of CPU, in all threads.
    elapsed: float
    output: str


def run_once(*command: Word) -> Run:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as messages:
        began = time.monotonic()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=messages, env=ENVIRONMENT)
        _, status, usage = os.wait4(process.pid, 0)
        elapsed, process.returncode = time.monotonic() - began, status
        output.seek(0)
        messages.seek(0)
        assert status == 0, messages.read()
        return Run(usage.ru_utime + usage.ru_stime, elapsed, output.read().decode())


def side_by_side(*commands: list[Word], rounds: int = 5) -> list[Run]:
    """The median run of each. They take turns, so that a slow phase of the host falls on all."""
    table = [[run_once(*command) for command in commands] for _ in range(rounds)]
    return [median_run(list(runs)) for runs in zip(*table, strict=True)]


def median_run(runs: list[Run]) -> Run:
    seconds = statistics.median_low(run.seconds for run in runs)
    return next(run for run in runs if run.seconds == seconds)


def functions_in_top(*arguments: object) -> dict[str, tuple[int, int]]:
    """pprof has no row for the samples that have no stack."""
    return {name: sums for name, sums in own_top(*arguments).items() if name != "[no stack]"}


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def compare(work: str, ours: float, peer: str, theirs: float, target: int | None = None) -> None:
    verdict = "" if target is None else f"; the target of {target} is {'met' if theirs >= target * ours else 'MISSED'}"
    print(f"{work}: {duration(ours)}; {peer}: {duration(theirs)}; {theirs / ours:.1f} times{verdict}", flush=True)


def cpu_seconds(daemon: Daemon) -> float:
    threads = pathlib.Path(f"/proc/{daemon.process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def process_figure(daemon: Daemon, file: str, name: str) -> int:
    return int(pathlib.Path(f"/proc/{daemon.process.pid}/{file}").read_text().split(f"\n{name}:")[1].split()[0])
