"""Helpers that the benchmarks share: they measure CPU time, and print comparisons."""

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
    seconds: float  # This is CPU time, summed over all threads.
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
    """Returns the median run of each command. The commands take turns, so that a busy host slows all alike."""
    table = [[run_once(*command) for command in commands] for _ in range(rounds)]
    return [median_run(list(runs)) for runs in zip(*table, strict=True)]


def median_run(runs: list[Run]) -> Run:
    seconds = statistics.median_low(run.seconds for run in runs)
    return next(run for run in runs if run.seconds == seconds)


def functions_in_top(*arguments: object) -> dict[str, tuple[int, int]]:
    """Returns the rows of `top` without the one for samples that have no stack, as pprof has no such row."""
    return {name: sums for name, sums in own_top(*arguments).items() if name != "[no stack]"}


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def compare(work: str, ours: float, peer: str, theirs: float, target: int | None = None) -> None:
    outcome = "" if target is None else f"; the target of {target} is {'met' if theirs >= target * ours else 'MISSED'}"
    print(f"{work}: {duration(ours)}; {peer}: {duration(theirs)}; {theirs / ours:.1f} times{outcome}", flush=True)


def cpu_seconds(daemon: Daemon) -> float:
    threads = pathlib.Path(f"/proc/{daemon.process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def process_figure(daemon: Daemon, file: str, name: str) -> int:
    return int(pathlib.Path(f"/proc/{daemon.process.pid}/{file}").read_text().split(f"\n{name}:")[1].split()[0])
