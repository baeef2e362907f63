"""Records real services while incidents are planted in them, and keeps a list of what was planted when.

Several fleets run at once, each with a daemon and a database of its own. A fleet repeats a cycle: a minute that is the
base of a quiet range, that quiet minute, a minute with an incident, and some time to recover.
"""

import concurrent.futures
import contextlib
import dataclasses
import json
import pathlib
import random
import shutil
import sys
import time

import jvms
import market
from harness import ROOT, Daemon, Database
from market import GO_SERVICE, JVM_SERVICE

FOLDER = ROOT / "build/bench/incidents"
FLEET_COUNT = 2  # Each takes half a core, and an incident as much again.
RANGE_SECONDS = 60
RECOVERY_SECONDS = 20
# The quiet range ends this long before an incident, because the clock of a recording can be off by seconds.
MARGIN_SECONDS = 5


@dataclasses.dataclass(frozen=True)
class Incident:
    """A finding names the cause if it has the service, has a function that `function` matches unless that is None,
    and says all of `words`."""

    service: str
    fault: str
    function: str | None
    words: tuple[str, ...] = ()
    in_one_instance: bool = False


# The thresholds of `explain` were chosen with the first set in view, and its figures are reported on the second.
SETS = {
    "tuning": [
        Incident(GO_SERVICE, "new_function", "main.validateCoupon"),
        Incident(GO_SERVICE, "allocation", "main.copyCatalog"),
        Incident(GO_SERVICE, "goroutine_leak", "main.watchOrder"),
        Incident(GO_SERVICE, "mutex", "main.reserveStock"),
        Incident(GO_SERVICE, "busy_loop", "main.rebuildIndex", ("api-3",), in_one_instance=True),
        Incident(GO_SERVICE, "restart", None, ("restart", "api-3")),
        Incident(JVM_SERVICE, "new_function", "Market.validate"),
        Incident(JVM_SERVICE, "monitor", "Market.reserve", ("Market$Inventory",)),
        Incident(JVM_SERVICE, "slow_peer", "Market.askSupplier", ("peer",)),
        Incident(JVM_SERVICE, "heap_leak", None, ("Market$Session",)),
        Incident(JVM_SERVICE, "gc_pauses", None, ("GC pause",)),
        Incident(JVM_SERVICE, "throttling", None, ("throttled",)),
        Incident(JVM_SERVICE, "restart", None, ("restart",)),
    ],
    "held-out": [
        Incident(GO_SERVICE, "slow_ranking", "main.rankProducts"),
        Incident(GO_SERVICE, "new_path", "main.auditOrder"),
        Incident(GO_SERVICE, "heap_leak", "main.cacheResponse"),
        Incident(GO_SERVICE, "slow_peer", "main.askSupplier"),
        Incident(GO_SERVICE, "slow_signing", "main.sign", ("api-3",), in_one_instance=True),
        Incident(GO_SERVICE, "hang", None, ("api-3",)),
        # Market.search does nothing but call it, so the growth parts from unchanged code at either.
        Incident(JVM_SERVICE, "slow_ranking", "Market.rankProducts|Market.search", ("Market.rankProducts",)),
        Incident(JVM_SERVICE, "exceptions", "Market.parseQuantities"),
        Incident(JVM_SERVICE, "allocation", "Market.drawThumbnails", ("float[]",)),
        Incident(JVM_SERVICE, "pool", "Market.borrowConnection"),
        Incident(JVM_SERVICE, "busy_loop", "Market.rebuildIndex"),
        Incident(JVM_SERVICE, "retries", "Market.waitForRetry"),
    ],
}


def run_fleet(folder: pathlib.Path, number: int, seed: int, incidents: list[Incident]) -> list[dict[str, object]]:
    """Returns a record of each cycle. The fleets start one after another, so that their incidents seldom coincide."""
    jdks = jvms.installed_jdks()
    db, cycles = folder / f"fleet-{number}.db", []
    time.sleep(number * 1.7 * RANGE_SECONDS)
    with contextlib.ExitStack() as cleanup:
        go = market.Service(FOLDER / "programs", ["-seed", seed, "-rate", 60])
        jvm = market.Service(FOLDER / "programs", ["-seed", seed + 1, "-rate", 100])
        jvm.quota = jvms.CpuQuota()
        cleanup.callback(jvm.quota.remove)
        for _ in range(3):
            go.add_go()
        jvm.add_jvm(jdks[number % len(jdks)], folder / f"jvm-{number}")
        services = {GO_SERVICE: cleanup.enter_context(go), JVM_SERVICE: cleanup.enter_context(jvm)}
        cleanup.callback(Daemon(Database(db), go.targets + jvm.targets, {}).stop)
        time.sleep(RANGE_SECONDS)
        for incident in incidents:
            time.sleep(2 * RANGE_SECONDS + MARGIN_SECONDS)
            start = time.time()
            with services[incident.service].incident(incident.fault, incident.in_one_instance):
                time.sleep(start + RANGE_SECONDS - time.time())
            cycles.append({"db": db.name, "start": start, "service": incident.service, "fault": incident.fault})
            (folder / f"fleet-{number}.json").write_text(json.dumps(cycles))
            # A JVM that has just started is compiling its code, which is no quiet time.
            is_cold = (incident.service, incident.fault) == (JVM_SERVICE, "restart")
            time.sleep(RECOVERY_SECONDS + is_cold * RANGE_SECONDS / 2)
    return cycles


def recorded(name: str, repeats: int) -> list[dict[str, object]]:
    """Returns the cycles of a set, which it records unless an earlier run has."""
    folder = FOLDER / name
    if not (folder / "cycles.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        market.build(FOLDER / "programs")
        dice = random.Random(name)
        incidents = dice.sample(SETS[name] * repeats, len(SETS[name]) * repeats)
        print(f"(recording {len(incidents)} incidents, {FLEET_COUNT} in each 3.5 minutes)", file=sys.stderr)
        with concurrent.futures.ProcessPoolExecutor(FLEET_COUNT) as pool:
            fleets = [
                pool.submit(run_fleet, folder, number, dice.randrange(10**6), incidents[number::FLEET_COUNT])
                for number in range(FLEET_COUNT)
            ]
        (folder / "cycles.json").write_text(json.dumps([cycle for fleet in fleets for cycle in fleet.result()]))
    return json.loads((folder / "cycles.json").read_text())
