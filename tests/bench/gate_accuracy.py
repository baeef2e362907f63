"""Measures how often `diff --fail-above 10%` is wrong about a short run of a real Go service and of a real JVM.

Each run is a new process with a load of its own, as a job in CI would be. In the changed build, checkFraud takes about
10% of the samples instead of 5%. Every run is compared with every other run of the unchanged build.
"""

import concurrent.futures
import contextlib
import itertools
import json
import shutil
import sys
import time

import jvms
import market
from harness import ROOT, Daemon, Database, report, stackwell
from market import GO_SERVICE, JVM_SERVICE

FOLDER = ROOT / "build/bench/gate"
BUILDS = ["unchanged", "changed"] * 5 + ["unchanged"]
LOADS = {"steady": ["-steady"], "bursty": []}
# A run is to have about 2,000 samples. A bursty load must leave the host room for its bursts, so it runs for longer.
RUN_SECONDS = {"steady": 60, "bursty": 120}
REQUEST_RATES = {GO_SERVICE: {"steady": 540, "bursty": 450}, JVM_SERVICE: {"steady": 480, "bursty": 260}}
FIRST_SEED = 100  # The gate's thresholds were chosen on runs with lower seeds.
WARM_UP_SECONDS = 20


def record_run(service: str, load: str, number: int) -> dict[str, object]:
    name = f"{service}-{load}-{number}"
    shoppers = ["-seed", FIRST_SEED + number, "-rate", REQUEST_RATES[service][load], *LOADS[load]]
    shop = market.Service(FOLDER / "programs", shoppers)
    if service == GO_SERVICE:
        shop.add_go()
        shop.targets[0] |= {"profiles": ["cpu"], "interval": "10s"}
    else:
        shop.add_jvm(jvms.installed_jdks()[-1], FOLDER / name)
    shop.instances[0].plant("strict_checks" if BUILDS[number] == "changed" else "")
    with shop, contextlib.ExitStack() as cleanup:
        target = {**shop.targets[0], "service": name, "interval": "10s"}
        cleanup.callback(Daemon(Database(FOLDER / f"{service}.db"), [target], {}).stop)
        time.sleep(WARM_UP_SECONDS)
        start = int(time.time())
        time.sleep(RUN_SECONDS[load] + 3)
    shutil.rmtree(FOLDER / name, ignore_errors=True)
    return {"name": name, "service": service, "load": load, "build": BUILDS[number], "start": start}


def record_service(service: str) -> list[dict[str, object]]:
    return [record_run(service, load, number) for load in LOADS for number in range(len(BUILDS))]


def recorded() -> list[dict]:
    if not (FOLDER / "runs.json").exists():
        print("(recording for 45 minutes)", file=sys.stderr)
        shutil.rmtree(FOLDER, ignore_errors=True)
        market.build(FOLDER / "programs")
        with concurrent.futures.ProcessPoolExecutor(len(REQUEST_RATES)) as pool:
            runs = [run for runs in pool.map(record_service, REQUEST_RATES) for run in runs]
        (FOLDER / "runs.json").write_text(json.dumps(runs))
    return json.loads((FOLDER / "runs.json").read_text())


def side(run: dict, seconds: int, prefix: str = "") -> list[object]:
    return [f"--{prefix}service", run["name"], f"--{prefix}from", run["start"], f"--{prefix}to", run["start"] + seconds]


def gate(run: dict, base: dict, seconds: int) -> str:
    """Returns why the gate failed on the first `seconds` of two runs, or nothing if it passed."""
    sides = [*side(run, seconds), *side(base, seconds, "base-")]
    done = stackwell("diff", "--db", FOLDER / f"{run['service']}.db", *sides, "--fail-above", "10%", status=(0, 1, 3))
    return done.stderr.splitlines()[-1] if done.returncode else ""


def describe(runs: list[dict], seconds: int) -> str:
    tops = [report("top", "--db", FOLDER / f"{run['service']}.db", *side(run, seconds)) for run in runs]
    shares = [row["cum_percent"] for top in tops for row in top["rows"] if row["name"].endswith(".checkFraud")]
    counts = sorted(top["samples"] for top in tops)
    return f"{sum(shares) / len(runs):.1f}% of {counts[0]} to {counts[-1]} samples"


def measure(unchanged: list[dict], changed: list[dict], seconds: int) -> None:
    alarms = [gate(run, base, seconds) for run, base in itertools.permutations(unchanged, 2)]
    verdicts = [gate(run, base, seconds) for run, base in itertools.product(changed, unchanged)]
    named = sum("checkFraud" in verdict and " grew by " in verdict for verdict in verdicts)
    print(f"  checkFraud has {describe(unchanged, seconds)}, and when changed {describe(changed, seconds)}")
    print(f"  the gate fails an unchanged build in {sum(map(bool, alarms))} of {len(alarms)}")
    for alarm in sorted(set(filter(None, alarms))):
        print(f"    {alarm}")
    print(
        f"  of {len(verdicts)} changed ones, it names checkFraud in {named} and passes {verdicts.count('')}", flush=True
    )


def main() -> None:
    runs = recorded()
    print("The gate should fail at most 1 in 20 unchanged builds, and name checkFraud in 19 of 20 changed ones.")
    for service, load in itertools.product(REQUEST_RATES, LOADS):
        unchanged, changed = (
            [run for run in runs if (run["service"], run["load"], run["build"]) == (service, load, build)]
            for build in ("unchanged", "changed")
        )
        for seconds in (RUN_SECONDS[load], RUN_SECONDS[load] // 2):
            print(f"{service}, {load}, {seconds} s:")
            measure(unchanged, changed, seconds)
