"""Fills a database with services for the tests of the web UI.

Some are real JVM and Go recordings. The others are built here, so that their exact values are known.
"""

import random

from builders import NOON, cpu_profile, pprof
from harness import DATA

START = NOON + 20  # This time is on a whole minute. In Tokyo it is 2025-06-16 00:07:00.
PROD = {"service": "api", "event": "cpu", "select": '{env="prod"}', "last": "all"}
SHOP = {"service": "shop", "event": "cpu", "last": "all"}
PODS = [f"checkout-production-eu-west-7d9f8b6c5d-{end}" for end in ("x2k4q", "x2k7r", "canary")]


def between(start, end):
    """Returns the URL parameters of a range, whose ends are given in seconds after START."""
    return {"from": START + start, "to": START + end}


def load_profiles(db, profiles, *options):
    paths = [db.path.with_name(f"input-{number}") for number in range(len(profiles))]
    for path, profile in zip(paths, profiles, strict=True):
        path.write_bytes(profile)
    db.load(*options, *paths)


def load_api(db):
    """Ten minutes of profiles. The function `slow` appears in the last five, and the process restarts in the ninth."""
    usual = {"main;parse;rec;rec": 300, "main;render;rec": 100}
    profiles = [cpu_profile({**usual, "main;slow": 400 * (n >= 10)}, time=START + 30 * n) for n in range(20)]
    load_profiles(db, profiles, "--service", "api", "--instance", "p", "--label", "env=prod")
    debugging = [cpu_profile({"main;debug": 100}, time=START)]
    load_profiles(db, debugging, "--service", "api", "--instance", "d", "--label", "env=dev")
    counts = ((5, 490), (9, 500), (1, 530))
    counters = [pprof(["contentions/count", "delay/ns"], [("main", [n, n])], time=START + t) for n, t in counts]
    load_profiles(db, counters, "--service", "api", "--instance", "p", "--snapshots")


def load_fleet(db):
    """Two pods and a canary, which has half their load, and whose `check` costs three times as much."""
    dice = random.Random(1)
    for pod in PODS:
        load, check = (0.5, 3) if pod == PODS[-1] else (1, 1)
        costs = {"main;serve;render": 400, "main;serve;check": 20 * check, "main;serve;query": 380, "main;log": 2}
        profiles = [
            cpu_profile({s: round(n * load * dice.gauss(1, 0.02)) for s, n in costs.items()}, time=START + 10 * i)
            for i in range(30)
        ]
        load_profiles(db, profiles, "--service", "checkout", "--instance", pod, "--label", f"version={check}")


def load_deploy(db):
    """A service that runs for five minutes, is down for two, and then takes 2.7 times the CPU."""
    times = [*range(0, 300, 10), *range(420, 600, 10)]
    load_profiles(
        db, [cpu_profile({"main;work": 100 if t < 300 else 270}, time=START + t) for t in times], "--service", "deploy"
    )


def load_services(db):
    load_api(db)
    load_fleet(db)
    load_deploy(db)
    requests = [
        ("main;serve", [n, n * 10**7], {"route": f"/{n % 200}", "span_id": f"{n:016x}"}) for n in (100, 250, 300)
    ]
    traced = pprof(["samples/count", "cpu/nanoseconds"], requests, time=START, duration=10)
    load_profiles(db, [traced], "--service", "traced", "--attribute", "route")
    db.load("--service", "shop", "--threads", DATA / "tomcat-incidents.jfr.gz")
    for version in ("v1", "v2"):
        db.load("--service", f"shop-{version}", "--time", START, DATA / f"tomcat-{version}.jfr.gz")
    db.load("--service", "go", "--time", START + 10, DATA / "go126-cpu.pb.gz")
    db.load("--service", "go", "--time", START + 10, DATA / "go126-heap.pb.gz")
