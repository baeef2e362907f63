"""Makes the profiles of Go services under uneven load from a model, so that the true cause of each change is known."""

import collections
import math
import random
from collections.abc import Callable

from builders import NOON, cpu_profile, heap_profile, pprof
from harness import Database

SERVE = "net/http.(*conn).serve;main.route"
# Each stack has its share of the samples.
USUAL_WORK = {
    f"{SERVE};main.browse;main.render;html/template.Execute": 0.3,
    f"{SERVE};main.browse;main.sign;crypto/sha256.block": 0.03,
    f"{SERVE};main.search;main.rank;sort.Ints": 0.12,
    f"{SERVE};main.search;main.encode;encoding/json.Marshal": 0.1,
    f"{SERVE};main.search;main.sign;crypto/sha256.block": 0.02,
    f"{SERVE};main.order;main.checkFraud": 0.05,
    f"{SERVE};main.order;main.save;database/sql.Exec": 0.1,
    f"{SERVE};main.order;main.sign;crypto/sha256.block": 0.02,
    f"{SERVE};main.order": 0.04,
    "net/http.(*conn).serve;net/http.readRequest;syscall.read": 0.1,
    "runtime.gcBgMarkWorker;runtime.scanobject": 0.06,
    **{f"{SERVE};main.browse;main.widget{number}": 0.003 for number in range(20)},
}

# A change takes the seconds since NOON, and returns the amounts that stacks have then on top of the usual ones.
Change = Callable[[float], dict[str, float]]


def during(start: float, end: float, stacks: dict[str, float]) -> Change:
    return lambda second: stacks if start <= second < end else {}


def no_change(_: float) -> dict[str, float]:
    return {}


def uneven_load(seed: int, seconds: int, step: int = 10) -> Callable[[float], float]:
    """The load wanders by about a third, and now and then more than doubles for a window."""
    dice, level, levels = random.Random(seed), 0.0, []
    for _ in range(seconds // step + 1):
        level = 0.8 * level + 0.18 * dice.gauss(0, 1)
        levels.append(math.exp(level) * (2.5 if dice.random() < 0.12 else 1))
    return lambda second: levels[int(second // step)]


class Simulation:
    """Each method imports one event of one instance, with a profile every `step` seconds from NOON on."""

    def __init__(self, db: Database, seed: int = 1) -> None:
        self.db, self.dice = db, random.Random(seed)

    def load(self, service: str, instance: str, profiles: list[bytes]) -> None:
        folder = self.db.path.parent / f"simulated-{self.dice.getrandbits(48):x}"
        folder.mkdir()
        paths = [folder / f"{number:05}" for number in range(len(profiles))]
        for path, profile in zip(paths, profiles, strict=True):
            path.write_bytes(profile)
        self.db.load("--service", service, "--instance", instance, *paths)

    def draw(self, shares: dict[str, float], samples: float) -> dict[str, int]:
        mean = samples * sum(shares.values())
        count = max(0, round(self.dice.gauss(mean, math.sqrt(mean))))
        return collections.Counter(self.dice.choices(list(shares), list(shares.values()), k=count)) if count else {}

    def cpu(
        self,
        seconds: range,
        change: Change = no_change,
        load: Callable[[float], float] = lambda _: 1,
        service: str = "api",
        instance: str = "a",
        cores: float = 0.4,
    ) -> None:
        profiles = []
        for second in seconds:
            shares = collections.Counter(USUAL_WORK)
            shares.update(change(second))
            stacks = self.draw(
                {stack: share for stack, share in shares.items() if share > 1e-9}, 1000 * cores * load(second)
            )
            profiles.append(cpu_profile(stacks, time=NOON + second))
        self.load(service, instance, profiles)

    def heap(self, seconds: range, change: Change = no_change, service: str = "api", instance: str = "a") -> None:
        usual = {"main.main;main.loadCatalog": 40e6, f"{SERVE};main.browse;main.render": 10e6}
        profiles = []
        for second in seconds:
            sizes = {stack: size * self.dice.gauss(1, 0.05) for stack, size in usual.items()} | change(second)
            profiles.append(heap_profile({stack: (0, int(size)) for stack, size in sizes.items()}, time=NOON + second))
        self.load(service, instance, profiles)

    def goroutines(self, seconds: range, change: Change = no_change, service: str = "api", instance: str = "a") -> None:
        usual = {
            "net/http.(*conn).serve;net.(*conn).Read;runtime.gopark": 0.8,
            f"{SERVE};main.order;runtime.gopark": 0.2,
        }
        profiles = []
        for second in seconds:
            counts = self.draw(usual, 30) | change(second)
            samples = [(stack, [int(count)]) for stack, count in counts.items()]
            profiles.append(pprof(["goroutine/count"], samples, time=NOON + second))
        self.load(service, instance, profiles)
