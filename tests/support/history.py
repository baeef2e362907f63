"""Builds databases with CPU profiles, heap snapshots and JFR samples, from fixed random seeds."""

import collections
import random
import shutil

from builders import NOON, Chunk, cpu_profile, heap_profile, pprof
from harness import DATA, Database

SPAN = 3 * 3600
MIDNIGHT = 1_750_032_000
BUSY_HOURS = range(MIDNIGHT - 3 * 3600, MIDNIGHT + 11 * 3600, 3600)  # These are the times at which they start.

Tiers = collections.namedtuple("Tiers", "plain tiered")


def random_stacks(dice):
    return {";".join(f"p.f{dice.randrange(6)}" for _ in range(dice.randint(1, 5))) for _ in range(dice.randint(0, 12))}


def make_history(folder):
    """Imports three hours of two Go instances and a JVM, which fill several segments."""
    dice = random.Random(1)
    db = Database(folder / "profiles.db")

    def load(contents, *options):
        paths = [folder / f"{dice.random()}" for _ in contents]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        db.load(*options, *paths)

    for instance in ("a", "b"):
        origin = ["--service", "go", "--instance", instance, "--label", f"zone={instance}"]
        times = sorted(NOON + time for time in dice.sample(range(0, SPAN, 5), 60))
        load(
            [cpu_profile({s: dice.randint(1, 99) for s in sorted(random_stacks(dice))}, time=t) for t in times], *origin
        )
        heaps = [
            heap_profile(
                {"p.f0": (t, 7), **{s: (0, dice.randint(1, 9999)) for s in sorted(random_stacks(dice) - {"p.f0"})}},
                time=t,
            )
            for t in times
        ]
        load(heaps, *origin, "--snapshots")
    chunk = Chunk(duration=SPAN).setting("jdk.ExecutionSample", "period", "20 ms")
    for _ in range(300):
        time = dice.uniform(0, SPAN)
        for stack in sorted(random_stacks(dice)):
            chunk.cpu(min(time + dice.random(), SPAN), stack, thread=f"t{dice.randrange(3)}")
    load([chunk.build()], "--service", "jvm", "--threads")
    return db


def busy_profile(dice, end, count=3000):
    """A CPU profile that is mostly rare stacks of a few functions, which thinning makes much smaller."""
    samples = [("main;serve;hot", [900, 900 * 10**7], {"route": "/hot"})]
    for number in range(count):
        stack = ";".join(["main", *(f"p.f{dice.randrange(60)}" for _ in range(dice.randint(10, 30)))])
        labels = {"route": f"/{dice.randrange(4)}" if number else "/rare", "span_id": f"{dice.getrandbits(8):016x}"}
        samples.append((stack, [1, 10**7], labels if number % 5 == 0 else {}))
    period = ("cpu/nanoseconds", 10**7)
    return pprof(["samples/count", "cpu/nanoseconds"], samples, time=end - 10, duration=10, period=period)


def load_busy_hours(db, hours, service="busy"):
    """Imports hours of a service with a Go process and a JVM."""
    dice, path = random.Random(hours[0]), db.path.with_name("input")

    def load(contents, *options):
        paths = [path.with_suffix(f".{number}") for number in range(len(contents))]
        for each, content in zip(paths, contents, strict=True):
            each.write_bytes(content)
        db.load("--service", service, *options, *paths)

    profiles = [busy_profile(dice, hour + dice.randrange(20, 3600)) for hour in hours]
    load(profiles, "--instance", "go", "--attribute", "route")
    times = range(hours[0] + 300, hours[-1] + 3601, 300)
    heaps = [
        {"p.f0": (t, 7), **{s: (0, dice.randint(1, 9999)) for s in sorted(random_stacks(dice) - {"p.f0"})}}
        for t in times
    ]
    load([heap_profile(heap, time=t) for heap, t in zip(heaps, times, strict=True)], "--instance", "go", "--snapshots")
    chunk = Chunk(start=hours[0] - NOON, duration=3600 * len(hours)).setting(
        "jdk.ExecutionSample", "period", "20 ms", time=hours[0] - NOON
    )
    for hour in hours:
        for _ in range(30):
            for stack in sorted(random_stacks(dice)):
                chunk.cpu(hour - NOON + dice.uniform(60, 70), stack, thread=f"t{dice.randrange(3)}")
    load([chunk.build()], "--instance", "jvm", "--threads")


def make_tiers(folder):
    """Returns two databases of BUSY_HOURS.

    All hours of `plain` are plain. In `tiered`, the oldest hours are thinned, later ones sealed, and the last is plain.
    """
    plain, tiered = Database(folder / "plain.db"), Database(folder / "tiered.db")
    load_busy_hours(plain, BUSY_HOURS[:-1])
    plain.load(
        "--service", "busy", "--instance", "tomcat", "--time", BUSY_HOURS[0] + 1800, DATA / "tomcat-incidents.jfr.gz"
    )
    shutil.copy(plain.path, tiered.path)
    tiered.compact("--max-size", "1MiB")
    for db in (plain, tiered):
        load_busy_hours(db, BUSY_HOURS[-1:])
    return Tiers(plain, tiered)


def hours_by_tier(db, service="busy"):
    """Returns the starts of the hours that have data, for the tiers "thinned", "sealed" and "plain"."""
    rows = db.rows(
        "SELECT DISTINCT state, CAST(end_time - 0.0005 AS INTEGER) / 3600 * 3600 FROM _window "
        f"JOIN _segment AS s ON s.id = segment_id WHERE service = '{service}' AND NOT idle ORDER BY 2"
    )
    tiers = {"thinned": ["thinned"], "sealed": ["summary"], "plain": ["open", "closed"]}
    return {tier: [hour for state, hour in rows if state in states] for tier, states in tiers.items()}
