"""Builds a database with CPU profiles, heap snapshots and JFR samples, from a fixed random seed."""

import random

from builders import NOON, Chunk, cpu_profile, heap_profile
from harness import Database

SPAN = 3 * 3600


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
