"""Databases whose samples a test knows, and the plainest way to make each report of those samples."""

import collections
import dataclasses
import random
import re
import shutil
import subprocess

from builders import NOON, Chunk, pprof
from harness import BINARY, Database

START = NOON // 3600 * 3600 + 3600
HOURS = 26
PERIOD_NS = 10**7

Model = collections.namedtuple("Model", "samples databases")


@dataclasses.dataclass(frozen=True)
class Sample:
    time: float
    stack: tuple
    value: int  # It is in nanoseconds.
    keys: dict  # These are its labels and attributes, by which reports select and group.


def random_stack(dice):
    return tuple(f"p.f{dice.randrange(7)}" for _ in range(dice.randint(1, 7)))


def load_go(db, dice, instance):
    samples, paths = [], []
    origin = {"service": "go", "instance": instance, "zone": "east" if instance == "a" else "west"}
    for end in range(START + 1200, START + HOURS * 3600 + 1, 1200):
        rows = [(random_stack(dice), dice.randint(1, 99), dice.choice(["", "/a", "/b"])) for _ in range(12)]
        samples += [Sample(end, stack, n * PERIOD_NS, {**origin, "route": route}) for stack, n, route in rows]
        rows = [(list(stack), [n, n * PERIOD_NS], {"route": route} if route else {}) for stack, n, route in rows]
        period = ("cpu/nanoseconds", PERIOD_NS)
        paths.append(db.path.with_name(f"{end}.pb"))
        paths[-1].write_bytes(pprof(["samples/count", period[0]], rows, time=end - 10, duration=10, period=period))
    db.load(
        "--service", "go", "--instance", instance, "--label", f"zone={origin['zone']}", "--attribute", "route", *paths
    )
    return samples


def load_jvm(db, dice):
    samples, chunk = [], Chunk(start=START - NOON, duration=3 * 3600)
    chunk.setting("jdk.ExecutionSample", "period", "10 ms", time=START - NOON)
    for _ in range(900):
        time, stack = START + dice.randrange(3 * 3600) + 0.5, random_stack(dice)
        thread = dice.choice(["exec-1", "exec-2", "exec-17", "main", "GC Thread#0"])
        chunk.cpu(time - NOON, ";".join(stack), thread=thread)
        keys = {"service": "jvm", "instance": "j", "thread": thread, "thread_pool": re.sub(r"\d+$", "*", thread)}
        samples.append(Sample(time, stack, PERIOD_NS, keys))
    db.path.with_name("jvm.jfr").write_bytes(chunk.build())
    db.load("--service", "jvm", "--instance", "j", "--threads", db.path.with_name("jvm.jfr"))
    return samples


def sealed_copy(db):
    sealed = Database(db.path.with_name("sealed.db"))
    shutil.copy(db.path, sealed.path)
    sealed.compact("--seal-after", "0s")
    return sealed


def make_model(folder):
    """Returns the samples of two Go instances and a JVM, and a plain and a sealed database of them."""
    dice, db = random.Random(3), Database(folder / "plain.db")
    samples = load_go(db, dice, "a") + load_go(db, dice, "b") + load_jvm(db, dice)
    return Model(samples, (db, sealed_copy(db)))


def load_large(db, kind, start, count, step, size, *options):
    """Imports `count` profiles of a service whose stacks keep being new. tests/bench/large_service.c makes them."""
    folder = db.path.with_name("large")
    folder.mkdir()
    command = [BINARY.parent / "tests/large_service", kind, folder, start + step, count, step, size]
    subprocess.run(list(map(str, command)), check=True)
    db.load("--service", kind, *["--snapshots"] * (kind == "heap"), *options, *folder.iterdir())
    shutil.rmtree(folder)


def add_up(pairs):
    sums = collections.Counter()
    for key, value in pairs:
        sums[key] += value
    return {key: value for key, value in sums.items() if value}


def stacks_of(samples):
    return add_up((sample.stack, sample.value) for sample in samples)


def functions_of(stacks):
    """Returns the self and cumulative value of each function."""
    own = add_up((stack[-1], value) for stack, value in stacks.items())
    cumulative = add_up((name, value) for stack, value in stacks.items() for name in set(stack))
    return {name: (own.get(name, 0), value) for name, value in cumulative.items()}


def group_of(sample, keys):
    return ", ".join(sample.keys.get(key) or "[none]" for key in keys.split(","))
