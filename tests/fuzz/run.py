"""Runs the fuzzers: `run.py SECONDS [NAME]...`. With 0 seconds each makes a fixed number of runs from a fixed seed."""

import concurrent.futures
import os
import re
import shutil
import subprocess
import sys

from harness import ROOT
from seeds import SEEDS

FOLDER = ROOT / "build/fuzz"
QUICK_RUNS = 5000
# A long input is slow to run, and rarely reaches more code than a short one.
MAX_BYTES = {"jfr": 150_000, "segment": 60_000, "selector": 400, "times": 100, "symbols": 1000}


def fuzz(name: str, seconds: int) -> bool:
    """Runs one fuzzer, and returns True if it found nothing. A timed run keeps its corpus for the next one."""
    corpus = FOLDER / ("corpus" if seconds else "quick") / name
    if not seconds:
        shutil.rmtree(corpus, ignore_errors=True)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    extent = [f"-max_total_time={seconds}"] if seconds else [f"-runs={QUICK_RUNS}", "-seed=1"]
    limits = [f"-max_len={MAX_BYTES.get(name, 16_000)}", "-timeout=20", "-malloc_limit_mb=256"]
    done = subprocess.run(
        [FOLDER / f"tests/fuzz/fuzz_{name}", corpus, *extent, *limits, f"-artifact_prefix={FOLDER}/{name}-"],
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        env={**os.environ, "TZ": "Europe/Berlin"},
    )
    result = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", done.stderr)
    passed = done.returncode == 0 and result is not None
    findings = [line for line in done.stderr.splitlines() if not re.match(r"#\d+\s|INFO|\s*NEW_FUNC", line)]
    print(f"{name}: {result[1]} runs, {result[2]} edges, no finding" if passed else "\n".join(findings), flush=True)
    return passed


def main() -> None:
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda name: fuzz(name, int(sys.argv[1])), sys.argv[2:] or SEEDS))
    sys.exit(not all(results))


main()
