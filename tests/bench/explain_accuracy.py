"""Measures how often `explain` names a planted cause first, and how often it has a finding in a quiet range."""

import collections
import re

import incidents
from harness import report
from incidents import FOLDER, MARGIN_SECONDS, RANGE_SECONDS, SETS, Incident

REPEATS = {"tuning": 1, "held-out": 3}


def findings_in(db: object, start: float) -> list[dict]:
    return report("explain", "--db", db, "--from", f"{start:.3f}", "--to", f"{start + RANGE_SECONDS:.3f}")["findings"]


def names_cause(finding: dict, incident: Incident) -> bool:
    return (
        finding["service"] == incident.service
        and (incident.function is None or bool(re.fullmatch(incident.function, finding["function"] or "")))
        and all(word in finding["summary"] for word in incident.words)
    )


def measure(name: str) -> None:
    planted = {(incident.service, incident.fault): incident for incident in SETS[name]}
    hits: collections.Counter[tuple[str, str]] = collections.Counter()
    cycles, alarms = incidents.recorded(name, REPEATS[name]), 0
    print(f"The {name} set:")
    for cycle in cycles:
        db, key = FOLDER / name / cycle["db"], (cycle["service"], cycle["fault"])
        first = findings_in(db, cycle["start"])[:1]
        if first and names_cause(first[0], planted[key]):
            hits[key] += 1
        else:
            print(f"  missed {' '.join(key)} at {cycle['start']:.0f} in {db.name}: {first and first[0]['summary']}")
        quiet = findings_in(db, cycle["start"] - MARGIN_SECONDS - RANGE_SECONDS)
        if quiet:
            alarms += 1
            print(f"  before {cycle['start']:.0f} in {db.name}, a quiet range has: {quiet[0]['summary']}")
    print("  " + ", ".join(f"{' '.join(key)} {hits[key]}" for key in planted) + f" (of {REPEATS[name]} each)")
    print(f"  the planted cause is the first finding in {hits.total()} of {len(cycles)}; the target is 9 in 10")
    print(f"  a quiet range has a finding in {alarms} of {len(cycles)}; the target is at most 1 in 20", flush=True)


def main() -> None:
    for name in SETS:
        measure(name)
