"""Records what a release stores and answers, into the folder that `released.RELEASE` names.

    python3 tests/compatibility/record_release.py PATH/TO/stackwell

The binary must be a build of that release, with stackwell.so beside it. The script has it write a database, asks it the
questions of questions.txt, and fills in the facts under each question of the files in FACT_FILES. The questions and
the other files of the folder are written by hand. It prints the checksums that test_recorded_files.py pins.
"""

import hashlib
import http.server
import io
import json
import lzma
import os
import pathlib
import re
import shutil
import sys
import tarfile
import threading
import time

# The harness reads the path of the binary when it is imported.
os.environ["STACKWELL"] = sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__)
sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "support"))

import released  # noqa: E402
from released import RELEASE, Server  # noqa: E402

from builders import NOON, SECOND, Chunk, cpu_profile, field, heap_profile, pprof  # noqa: E402
from harness import DATA, Database, stackwell, wait_for  # noqa: E402

FACT_FILES = ("views.txt", "json_members.txt", "csv_headers.txt", "metrics.txt")
# The database remembers the absolute path of each input, so the folder has a name that says nothing of its machine.
FOLDER = pathlib.Path("/tmp/stackwell-fixture")
HOUR = 3600
PLAIN_FROM = 1_750_006_800  # The two hours before this time are sealed.


def native_profile(time):
    """Has two mappings with build ids, an inlined call, and addresses with no name inside and outside a mapping."""
    strings = ["", "samples", "count", "cpu", "nanoseconds", "/opt/shop", "0123456789abcdef", "/opt/libprice.so"]
    strings += ["fedcba9876543210", "main", "shop.cc", "_ZN4shop4Cart4fillEv", "shop::Item::price()", "item.h"]

    def message(number, *values):
        return field(number, b"".join(field(i, value) for i, value in enumerate(values, 1)))

    def location(number, mapping, address, *lines):
        calls = b"".join(message(4, *line) for line in lines)
        return field(4, field(1, number) + field(2, mapping) + field(3, address) + calls)

    parts = [message(1, 1, 2), message(1, 3, 4), message(11, 3, 4), field(12, 10**6)]
    parts += [message(3, 1, 0x400000, 0x500000, 0, 5, 6), message(3, 2, 0x7F0000001000, 0x7F0000009000, 0x1000, 7, 8)]
    parts += [message(5, 1, 9, 9, 10, 90), message(5, 2, 11, 11, 10, 30), message(5, 3, 12, 12, 13, 5)]
    parts += [location(1, 1, 0x401000, (1, 95)), location(2, 1, 0x402000, (3, 7), (2, 33))]
    parts += [location(3, 2, 0x7F0000002345), location(4, 0, 0xFFFFFFFF81000000)]
    for stack, count in {(2, 1): 5, (3, 2, 1): 7, (4, 3, 2, 1): 11}.items():
        parts.append(field(2, field(1, bytes(stack)) + field(2, count) + field(2, count * 10**6)))
    parts += [field(9, time * SECOND), field(10, 10 * SECOND), *(field(6, string) for string in strings)]
    return b"".join(parts)


def recording(start):
    """A chunk of 20 s with four CPU samples on three threads, an allocation, a wait for a lock and a socket read."""
    chunk = Chunk(start, 20).setting("jdk.ExecutionSample", "period", "20 ms", start)
    chunk.cpu(start + 1.25, "App.main;Cart.add").cpu(start + 2, "App.main;Cart.add", thread="worker-1")
    chunk.cpu(start + 12, "App.main;Cart.sum;Cart.sum", thread="wörker-2").cpu(start + 13, "App.main")
    chunk.add("jdk.ObjectAllocationSample", start + 3, "App.main;Cart.add", 4096)
    chunk.add("jdk.JavaMonitorEnter", start + 4, "App.main;Cart.lock", 6 * 10**6, thread="worker-1")
    return chunk.add("jdk.SocketRead", start + 5, "App.main;Net.read", 8 * 10**6)


def built_inputs():
    """Yields the path and the content of each input that no real producer gave. Most come once in each hour."""
    for hour in range(3):
        start = hour * HOUR
        for n in range(4):
            time = NOON + start + 10 * n
            # The function shop.encode grows from hour to hour, which gives `diff` something to mark.
            stacks = {"main;example.org/shop.serve;shop.encode": 100 * (hour + 1) + n, "main;gc": 20 - n}
            stacks["main;example.org/shop.serve;shop.parse+shop.scan"] = 50
            yield f"a/{hour}-{n}", cpu_profile(stacks, time=time)
            yield f"b/{hour}-{n}", cpu_profile({"main;gc": 7, "main;walk;walk;walk": 3 + n}, time=time + 0.5)
        labelled = [(["main", b"odd;name \xc3\xa9"], [2, 2 * 10**7], {"route": "/cart"}), ("", [1, 10**7])]
        yield f"labelled/{hour}", pprof(["samples/count", "cpu/nanoseconds"], labelled, time=NOON + start, duration=10)
        yield f"native/{hour}", native_profile(NOON + start)
        yield f"jfr/{hour}", recording(start).raw("jdk.DataLoss", start + 6, b"\x09").build()
        yield f"repository/{hour}.jfr", recording(start + 100).build()
        yield f"unsent/{hour}", cpu_profile({f"main;unsent{hour}": 1 + hour}, time=NOON + start + 60)
    # Four snapshots straddle the start of the plain hour. Their means are whole numbers, so no rounding is recorded.
    for n in range(4):
        stacks = {"main;cache.fill": (10_000 * (n + 1), 4000 * (n + 1)), "main;parse": (500 * (n + 1), 200)}
        yield f"heap/{n}", heap_profile(stacks, time=PLAIN_FROM - 20 + 15 * n)
    # The counter falls in the third snapshot, as it does at a restart.
    for n, waits in enumerate([5, 9, 2, 3]):
        samples = [("main;sync.Lock", [waits, waits * 1000])]
        yield f"mutex/{n}", pprof(["contentions/count", "delay/nanoseconds"], samples, time=NOON + 15 * n)
    yield "uncounted/0", pprof(["energy/joules"], [("main;a", [2**53 + 1]), ("main;b", [-3])], duration=10)
    yield "late/0", cpu_profile({"main;late": 4}, time=NOON + HOUR + 120)
    yield "text/0", b"main;idle 30\nmain;work 12\n"


class Hub(http.server.BaseHTTPRequestHandler):
    """A destination that takes whatever is forwarded, and a pprof target that has no profiles."""

    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


def write_database(hub_url):
    db = Database(FOLDER / "profiles.db")
    *first, unsent, late = released.lines_of("imports.txt")

    def load(line):
        db.load(*released.words_of(line, DATA="data"), cwd=FOLDER)

    for line in first:
        load(line)
    targets = [
        {"service": "tailed", "instance": "jvm-2", "jfr": "repository", "threads": True, "interval": "100ms"},
        {"service": "absent", "instance": "jvm-3", "jfr": "nowhere", "interval": "100ms"},
        {"service": "dead", "instance": "go-9", "pprof": "unix:dead.sock", "profiles": ["heap"], "interval": "100ms"},
        {"service": "empty", "instance": "go-8", "pprof": hub_url, "profiles": ["heap"], "interval": "100ms"},
    ]
    states = ["waiting", "down", "down", "up"]
    with Server(FOLDER, "--db", db, config={"targets": targets, "forward": [{"name": "hub", "url": hub_url}]}):
        wait_for(lambda: [state for (state,) in db.rows("SELECT state FROM targets ORDER BY service")] == states)
        wait_for(lambda: db.one("SELECT sum(samples) FROM profiles WHERE service = 'tailed' AND event = 'cpu'") == 12)
        wait_for(lambda: db.one("SELECT count(*) FROM _unsent") == 0)
    # What comes now stays unsent: at the end of two segments that are then sealed, and in two plain ones.
    load(unsent)
    db.compact("--seal-after", f"{int(time.time()) - PLAIN_FROM - HOUR // 2}s")
    load(late)
    assert db.rows("SELECT count(*) AS cursors, sum(first_window > 0) FROM _unsent") == [(4, 3)]
    assert not any(log.stat().st_size for log in FOLDER.glob("*-wal"))
    return db


def record_facts(name, db, server):
    lines = []
    for line in (RELEASE / name).read_text().splitlines():
        if not line.startswith(" "):
            lines.append(line)
        if line and not line.startswith((" ", "#")):
            lines += [f"    {fact}" for fact in released.facts_of(line, released.ask(line, db, server))]
    (RELEASE / name).write_text("\n".join(lines) + "\n")


def check_that_every_flag_is_used():
    lines = [line.split()[1:] for line in released.lines_of("commands.txt")]
    for command in re.findall(r"^  ([a-z-]+)  ", stackwell("--help").stdout, re.MULTILINE):
        used = {word for line in lines if line[:1] == [command] for word in line}
        flags = re.findall(r"^  (-\S+)", stackwell(command, "--help").stdout, re.MULTILINE)
        assert not (unused := {command, *flags} - used), f"commands.txt lacks {unused} of {command}"


def main():
    assert RELEASE.name == "release-" + stackwell("--version").stdout.split()[1]
    check_that_every_flag_is_used()
    FOLDER.mkdir()
    inputs = dict(built_inputs())
    for name, content in inputs.items():
        (FOLDER / name).parent.mkdir(exist_ok=True)
        (FOLDER / name).write_bytes(content)
    shutil.copytree(DATA, FOLDER / "data")
    hub = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    hub_url = f"http://127.0.0.1:{hub.server_port}"

    # The built inputs are kept, because a watermark is a hash of their bytes and the builders may change.
    with tarfile.open(RELEASE / "fixture.tar.xz", "w:xz") as archive:
        for name, content in {"profiles.db": write_database(hub_url).path.read_bytes(), **inputs}.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))

    db = released.unpack(FOLDER / "answers")
    questions = released.lines_of("questions.txt")
    answers = {"as released": released.answers_to(questions, db)}
    db.compact("--seal-after", "0s")
    answers["all sealed"] = released.answers_to([q for q in questions if q.startswith("sql ")], db)
    (RELEASE / "answers.json.xz").write_bytes(lzma.compress(json.dumps(answers, indent=1).encode()))

    db = released.unpack(FOLDER / "facts")
    with Server(db.path.parent, "--db", db) as server:
        for name in FACT_FILES[:-1]:
            record_facts(name, db, server)
    with released.collector(db, hub_url) as server:
        record_facts(FACT_FILES[-1], db, server)
    shutil.rmtree(FOLDER)
    for path in sorted(RELEASE.iterdir()):
        print(f'    "{path.name}": "{hashlib.sha256(path.read_bytes()).hexdigest()}",')


main()
