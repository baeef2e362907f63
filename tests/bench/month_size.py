"""Stores 30 days of one large service in a twentieth of the default budget, and says what is left of them.

The hours are imported one after another, and `compact` does after each what a daemon would have done by then.
"""

import concurrent.futures
import dataclasses
import pathlib
import tempfile
import time

import harness
import inputs
from harness import Database
from inputs import LARGE_HEAP, LARGE_JVM, Service

HOURS = 30 * 24
MAX_SIZE = "102MiB"
# A thinned hour is a sum, which is as large however often the service was profiled. So only the newest hours have all
# their profiles, which saves hours of running time. The JVM has as many samples in the others.
DENSE_HOURS = {LARGE_JVM: 72, LARGE_HEAP: 36}
SPARSE = {LARGE_JVM: Service("jvm", 300, 15_000), LARGE_HEAP: dataclasses.replace(LARGE_HEAP, step=1200)}


def live_for_a_month(service: Service) -> str:
    end = int(time.time()) // 3600 * 3600
    with tempfile.TemporaryDirectory(dir=inputs.FOLDER) as folder:
        db, most_bytes = Database(pathlib.Path(folder, "month.db")), 0
        for age in range(HOURS, 0, -1):
            (service if age <= DENSE_HOURS[service] else SPARSE[service]).load(db, end - 3600 * age)
            db.compact("--max-size", MAX_SIZE, "--seal-after", f"{age + 23}h", "--retention", "31d")
            most_bytes = max(most_bytes, sum(path.stat().st_size for path in pathlib.Path(folder).iterdir()))
        days = (end - db.one("SELECT min(start_time) FROM profiles")) / 86400
        in_detail = db.one("SELECT count(DISTINCT hour_end) FROM _segment WHERE state IN ('open', 'closed', 'sealed')")
        thinned = db.one("SELECT total(bytes) FROM _segment WHERE state = 'thinned'") / max(HOURS - in_detail, 1)
        sealed = db.one(
            "SELECT avg(bytes) FROM (SELECT bytes FROM _segment WHERE state = 'sealed' ORDER BY id DESC LIMIT 9)"
        )
        return (
            f"{service.kind}: {days:.1f} days are kept,"
            f" and at least {min(in_detail, DENSE_HOURS[service])} hours in full detail,"
            f" in at most {most_bytes / 2**20:.0f} MiB;"
            f" an hour takes {sealed / 1000:.0f} kB sealed and {thinned / 1000:.0f} kB thinned"
        )


def main() -> None:
    harness.PATIENCE_SECONDS = 900
    inputs.FOLDER.mkdir(exist_ok=True)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        for line in pool.map(live_for_a_month, SPARSE):
            print(line, flush=True)
