"""Measures how long it takes to find one span in a day of a service in which every CPU sample has another span."""

import pathlib
import random
import struct
import tempfile
import time

import harness
import otlp
from builders import field
from harness import BINARY, DATA, ROOT, Database, folded
from measure import duration, run_once, side_by_side

SPANS_A_SECOND, MESSAGE_SECONDS = 100, 10


def write_hour(path: pathlib.Path, start: int, stacks: list[str], dice: random.Random) -> str:
    """Returns the id of one of the hour's spans. The samples are encoded here, as otlp.Request would take too long."""
    request = otlp.Request()
    positions = [field(1, request.sample(stack)["stackIndex"]) for stack in stacks]
    header = otlp.encode(request.cpu([], duration=MESSAGE_SECONDS), "Profile")
    dictionary = otlp.encode(request.message()["dictionary"], "Dictionary")
    resource = field(1, field(1, field(1, "service.name") + field(2, field(1, "api"))))
    with path.open("wb") as out:
        for begin_ns in range(start * 10**9, (start + 3600) * 10**9, MESSAGE_SECONDS * 10**9):
            ids = [dice.randbytes(24) for _ in range(SPANS_A_SECOND * MESSAGE_SECONDS)]
            links = b"".join(b"\x22\x1c\x0a\x10" + both[:16] + b"\x12\x08" + both[16:] for both in ids)
            samples = (
                dice.choice(positions) + field(3, n) + struct.pack("<BQ", 0x29, begin_ns + n * 10**9 // SPANS_A_SECOND)
                for n in range(1, len(ids) + 1)
            )
            profile = header + struct.pack("<BQ", 0x19, begin_ns) + b"".join(field(2, sample) for sample in samples)
            out.write(field(1, resource + field(2, field(2, profile))) + field(2, dictionary + links))
    return ids[0][16:].hex()


def measure(db: Database, tier: str, span: str) -> None:
    command = [BINARY, "folded", "--db", db, "--from", "-2d", "--select"]
    (found,) = side_by_side([*command, f'{{span_id="{span}"}}'])
    # This expression matches the same id, but is not one for which the index is used.
    scanned = run_once(*command, f'{{span_id=~"{span}()"}}')
    assert found.output == scanned.output and found.output.endswith(" 1\n")
    ranked = run_once(BINARY, "top", "--db", db, "--from", "-2h", "--to", "-1h", "--group-by", "span_id")
    index = db.one("SELECT sum(length(hashes)) FROM _id_index")
    print(
        f"{tier}, {db.path.stat().st_size / 1e6:.0f} MB of which the index is {index / 1e6:.0f}: one span in"
        f" {duration(found.seconds)} of CPU, and {duration(scanned.seconds)} without the index; the costliest spans of"
        f" an hour in {duration(ranked.seconds)}",
        flush=True,
    )


def main() -> None:
    harness.PATIENCE_SECONDS = 1800
    stacks, dice = list(folded(DATA / "go126-cpu.pb.gz")), random.Random(1)
    first = int(time.time()) // 3600 * 3600 - 24 * 3600
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        db, path, spans = Database(pathlib.Path(folder, "day.db")), pathlib.Path(folder, "hour.otlp"), []
        for hour in range(24):
            spans.append(write_hour(path, first + 3600 * hour, stacks, dice))
            db.load(path)
        measure(db, "plain", spans[9])
        sealing = run_once(BINARY, "compact", "--db", db, "--seal-after", "0s")
        print(f"sealed in {duration(sealing.seconds)} of CPU", flush=True)
        measure(db, "sealed", spans[9])
