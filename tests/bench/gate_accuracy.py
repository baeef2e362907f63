"""Measures how often `diff --fail-above 10%` is wrong about a minute of a real Go service and of a real JVM.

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
# Each gives about 2,000 samples in a minute, and leaves the host room for its bursts.
REQUEST_RATES = {GO_SERVICE: 450, JVM_SERVICE: 260}
WARM_UP_SECONDS = 20
RUN_SECONDS = 60


def record_run(service: str, load: str, number: int) -> dict[str, object]:
    name = f"{service}-{load}-{number}"
    shop = market.Service(FOLDER / "programs", ["-seed", number, "-rate", REQUEST_RATES[service], *LOADS[load]])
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
        time.sleep(RUN_SECONDS + 3)
    shutil.rmtree(FOLDER / name, ignore_errors=True)
    return {"name": name, "service": service, "load": load, "build": BUILDS[number], "start": start}


def record_service(service: str) -> list[dict[str, object]]:
    return [record_run(service, load, number) for load in LOADS for number in range(len(BUILDS))]


def recorded() -> list[dict]:
    if not (FOLDER / "runs.json").exists():
        print("(recording for half an hour)", file=sys.stderr)
        shutil.rmtree(FOLDER, ignore_errors=True)
        market.build(FOLDER / "programs")
        with concurrent.futures.ProcessPoolExecutor(len(REQUEST_RATES)) as pool:
            runs = [run for runs in pool.map(record_service, REQUEST_RATES) for run in runs]
        (FOLDER / "runs.json").write_text(json.dumps(runs))
    return json.loads((FOLDER / "runs.json").read_text())


def side(run: dict, prefix: str = "") -> list[object]:
    return [
        f"--{prefix}service",
        run["name"],
        f"--{prefix}from",
        run["start"],
        f"--{prefix}to",
        run["start"] + RUN_SECONDS,
    ]


def gate(run: dict, base: dict) -> str:
    """Returns why the gate failed, or nothing if it passed."""
    db = FOLDER / f"{run['service']}.db"
    done = stackwell("diff", "--db", db, *side(run), *side(base, "base-"), "--fail-above", "10%", status=(0, 1, 3))
    return done.stderr.splitlines()[-1] if done.returncode else ""


def describe(runs: list[dict]) -> str:
    tops = [report("top", "--db", FOLDER / f"{run['service']}.db", *side(run)) for run in runs]
    shares = [row["cum_percent"] for top in tops for row in top["rows"] if row["name"].endswith(".checkFraud")]
    counts = sorted(top["samples"] for top in tops)
    return f"{sum(shares) / len(runs):.1f}% of {counts[0]} to {counts[-1]} samples"


def main() -> None:
    runs = recorded()
    for service, load in itertools.product(REQUEST_RATES, LOADS):
        unchanged, changed = (
            [run for run in runs if (run["service"], run["load"], run["build"]) == (service, load, build)]
            for build in ("unchanged", "changed")
        )
        alarms = [gate(run, base) for run, base in itertools.permutations(unchanged, 2)]
        found = ["checkFraud grew" in gate(run, base) for run, base in itertools.product(changed, unchanged)]
        print(f"{service}, {load}: checkFraud has {describe(unchanged)}, and when changed {describe(changed)}")
        print(
            f"  the gate fails an unchanged build in {sum(map(bool, alarms))} of {len(alarms)}; the target is 1 in 20"
        )
        print(f"  it names checkFraud in {sum(found)} of {len(found)}; the target is 19 in 20", flush=True)
        for alarm in sorted(set(filter(None, alarms))):
            print(f"    {alarm}")
