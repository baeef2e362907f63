"""Runs the binary as a command or as a daemon, and reads its database through the stock sqlite3 shell.

The variable STACKWELL names the binary to test. PATIENCE_SECONDS limits every wait, and can be raised on a slow
machine.
"""

import collections
import contextlib
import gzip
import http.client
import json
import os
import pathlib
import re
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request

ROOT = pathlib.Path(__file__).resolve().parents[2]
DATA = ROOT / "tests/data"
BINARY = pathlib.Path(os.environ.get("STACKWELL", ROOT / "build/stackwell")).resolve()
ENVIRONMENT = {**os.environ, "TZ": "UTC", "ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}
ENVIRONMENT["TSAN_OPTIONS"] = "exitcode=99 halt_on_error=1"
# Each test has its own XDG_CACHE_HOME. Go keeps its usual cache, or it would rebuild its tools in every test.
ENVIRONMENT["GOCACHE"] = subprocess.check_output(["go", "env", "GOCACHE"], text=True).strip()
ENVIRONMENT.pop("DEBUGINFOD_URLS", None)
PATIENCE_SECONDS = int(os.environ.get("PATIENCE_SECONDS", "90"))
SANITIZER = next((name for name in ("asan", "tsan") if f"__{name}_init".encode() in BINARY.read_bytes()), None)
IS_SANITIZED = SANITIZER is not None
DIRECT_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def stackwell(*arguments, status=0, env=None, **options):
    """Runs a command, and checks its exit status. A `status` of None accepts both 0 and 1, and a tuple any in it."""
    done = subprocess.run(
        [BINARY, *map(str, arguments)],
        capture_output=True,
        env={**ENVIRONMENT, **(env or {})},
        timeout=PATIENCE_SECONDS,
        **{"text": True, **options},
    )
    assert done.returncode in ((0, 1) if status is None else status if isinstance(status, tuple) else (status,)), (
        done.stderr
    )
    return done


def build_go(name, folder):
    """Builds a program of tests/workloads into `folder`, and returns its path."""
    command = ["go", "build", "-buildvcs=false", "-o", folder / name]
    subprocess.run(command, cwd=ROOT / "tests/workloads" / name, check=True)
    return folder / name


def folded(*arguments):
    lines = stackwell("folded", *arguments).stdout.splitlines()
    return {stack: int(value) for stack, value in (line.rsplit(" ", 1) for line in lines)}


def unpacked(name):
    return gzip.decompress((DATA / name).read_bytes())


def expected(name, key, column=-1):
    """Returns what an independent reader found in a data file, by stack. `key` is an event or a sample type."""
    sums = collections.Counter()
    for line in unpacked(name + ".tsv.gz").decode().splitlines():
        row = line.split("\t")
        if row[0] == key:
            sums[row[1] if ".jfr" in name else row[2]] += int(row[column])
    return {stack: value for stack, value in sums.items() if value}


def free_port():
    """Returns a port that stays free until the caller uses it, even while other runs of the tests are going on.

    The port is below those that Linux hands out by itself. An abstract socket, named after the port and kept open until
    this process ends, tells the other runs that it is taken.
    """
    for port in range(20000, 32768):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as claim, socket.socket() as probe:
            claim.bind(f"\0stackwell-test-port-{port}")
            probe.bind(("127.0.0.1", port))
            claim.detach()
            return port
    raise AssertionError("no port is free")


def heap_target(url, service="api", **options):
    return {"service": service, "pprof": url, "interval": "100ms", "profiles": ["heap"], **options}


def endless(request, start=b"", piece=bytes(65536), pause_seconds=0):
    """Answers a request to a `serve` server with a body that never ends."""
    request.send_response(200)
    request.end_headers()
    request.wfile.write(start)
    while not request.server.closing.wait(pause_seconds):
        request.wfile.write(piece)


def wait_for(condition):
    """Calls `condition` until it returns something true, and returns that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


class Database:
    def __init__(self, path):
        self.path = path

    def __str__(self):
        return str(self.path)

    def shell(self, query, extended=False, **options):
        """Runs a query in the sqlite3 shell. With `extended`, the SQLite extension is loaded first."""
        command = ["sqlite3", "-readonly", "-json", "-cmd", ".timeout 20000", self.path, query]
        if extended:
            command.insert(-1, f".load {options.pop('extension', BINARY)}")
        if extended and IS_SANITIZED:
            runtime = subprocess.check_output(["cc", f"-print-file-name=lib{SANITIZER}.so"], text=True).strip()
            options["env"] = {**ENVIRONMENT, "LD_PRELOAD": runtime}
        return subprocess.run(command, capture_output=True, text=True, **options)

    def rows(self, query, **options):
        done = self.shell(query, **options)
        assert done.returncode == 0, done.stderr
        return [tuple(row.values()) for row in json.loads(done.stdout or "[]")]

    def one(self, query):
        rows = self.rows(query)
        return rows[0][0] if rows else None

    def change(self, statement, *parameters):
        """Writes to the private tables, as damage or an older release would. Returns the number of changed rows."""
        with contextlib.closing(sqlite3.connect(self.path)) as connection, connection:
            return connection.execute(statement, parameters).rowcount

    def total(self, event, column="value"):
        return self.one(f"SELECT sum({column}) FROM samples WHERE event = '{event}'") or 0

    def stacks(self, event, column="value"):
        query = f"SELECT stack, sum({column}) AS n FROM samples WHERE event = '{event}' GROUP BY 1 HAVING n != 0"
        return dict(self.rows(query))

    def reasons(self):
        """Returns the reasons of the gaps, except for undefined references, which healthy recordings have too."""
        return [row[0] for row in self.rows("SELECT reason FROM gaps WHERE reason != 'undefined_reference' ORDER BY 1")]

    def state(self, service):
        return self.one(f"SELECT state FROM targets WHERE service = '{service}'")

    def error(self, service):
        return self.one(f"SELECT last_error FROM targets WHERE service = '{service}'") or ""

    def wait_for_polls(self, service, count=2):
        """Waits until `count` more polls have succeeded. The second is sure to have begun after this call."""
        query = f"SELECT last_success FROM targets WHERE service = '{service}'"
        for _ in range(count):
            before = self.one(query)
            wait_for(lambda before=before: self.one(query) != before)

    def load(self, *arguments, **options):
        return stackwell("import", "--db", self, *arguments, **options)

    def compact(self, *arguments, **options):
        return stackwell("compact", "--db", self, *arguments, **options)


class Daemon:
    """A running `stackwell run`, with its configuration file and its log beside the database."""

    def __init__(self, db, targets, settings, folder=None):
        self.db = db
        self.env = {**ENVIRONMENT, **settings.pop("env", {})}
        self.popen = settings.pop("popen", subprocess.Popen)
        self.log = (folder or db.path.parent) / f"{db.path.stem}.log"
        self.config = self.log.with_suffix(".yaml")
        self.command = [BINARY, "run", *settings.pop("flags", ["--config", self.config])]
        self.configure(*targets, **settings)
        self.start()

    def configure(self, *targets, **settings):
        # Most test data is old, and the default settings would seal or delete it.
        storage = {"path": str(self.db), "retention": "9000d", "seal_after": "9000d", **settings.pop("storage", {})}
        # JSON is valid YAML, so no YAML library is needed.
        text = json.dumps({"storage": storage, "listen": "off", "targets": targets, **settings}, default=str)
        self.config.write_text(text)

    def reload(self):
        """Sends SIGHUP, waits for the reload to succeed or fail, and returns what the daemon logged about it."""
        before = len(self.log.read_text())
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: re.search("reloaded: |stays as it was", self.log.read_text()[before:]))
        return self.log.read_text()[before:]

    def start(self):
        starts = self.log.read_text().count("stackwell 0.") if self.log.exists() else 0
        with self.log.open("a") as log:
            self.process = self.popen(self.command, stderr=log, env=self.env)
        wait_for(lambda: self.log.read_text().count("stackwell 0.") > starts or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        self.url = [None, *re.findall(r" is at (https?://\S+)", self.log.read_text())][-1]

    def pause(self):
        """Sends SIGSTOP, and waits until all of the daemon's threads have stopped."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.resume()
        self.process.terminate()
        assert self.process.wait(PATIENCE_SECONDS) == 0, self.log.read_text()
        assert "work unfinished" not in self.log.read_text()

    def peak_mib(self):
        status = pathlib.Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) / 1024

    def holds(self, path):
        """Tells whether the daemon has a file open at or under `path`."""
        links = []
        for fd in pathlib.Path(f"/proc/{self.process.pid}/fd").iterdir():
            links.append(os.path.realpath(fd))
        return any(link.startswith(str(path)) for link in links)


ANY_PORT = "127.0.0.1:0"
TOKEN = "correct horse battery"


def port_of(daemon):
    return urllib.parse.urlsplit(daemon.url).port


def open_url(url, body=None, headers=None):
    """Sends a request past any proxy of the environment, and returns the reply. A failure raises an exception."""
    return DIRECT_OPENER.open(urllib.request.Request(url, body, headers or {}))


def fetch(url, body=None, headers=None):
    with open_url(url, body, headers) as reply:
        return reply.read()


def get(daemon, path, method="GET", body=None, **headers):
    """Sends one HTTP request to the daemon, and returns the response with its `body` already read."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port_of(daemon), timeout=90)) as connection:
        connection.request(
            method, path, body, headers={name.replace("_", "-"): value for name, value in headers.items()}
        )
        response = connection.getresponse()
        response.body = response.read()
    return response


def metric(daemon, name):
    """Returns the sum of the samples of the metric stackwell_NAME."""
    text = get(daemon, "/metrics").body.decode()
    return sum(map(float, re.findall(rf"^stackwell_{name}\b.* (\S+)$", text, re.MULTILINE)))


def ask(daemon, route, status=200, **parameters):
    """Calls a route of the API, checks the status, and returns the body, decoded if it is JSON."""
    reply = get(daemon, f"/api/v1/{route}?{urllib.parse.urlencode(parameters)}")
    assert reply.status == status, reply.body
    return json.loads(reply.body) if reply.headers["Content-Type"] == "application/json" else reply.body


def report(command, *arguments, **options):
    return json.loads(stackwell(command, "--format", "json", *arguments, **options).stdout)


def pprof_top(source, *options):
    """Returns the flat and cumulative value of each function, as the real `go tool pprof` gives them."""
    command = ["go", "tool", "pprof", "-top", "-nodefraction=0", "-nodecount=100000", *options, source]
    with tempfile.TemporaryDirectory() as folder:  # pprof saves a copy of each profile that it fetches.
        done = subprocess.run(
            command, capture_output=True, text=True, check=True, env={**ENVIRONMENT, "PPROF_TMPDIR": folder}
        )
    rows = re.findall(
        r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*?)(?: \((?:partial-)?inline\))?$", done.stdout, re.MULTILINE
    )
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


def own_top(*arguments):
    """Returns the result of `stackwell top` in the form that pprof_top() uses."""
    return {row["name"]: (row["self"], row["cum"]) for row in report("top", *arguments)["rows"] if row["cum"]}


HOSTILE_NAMES = [
    "</script><script>window.broken=1</script>",
    '"a\\b"',
    "<img src=x onerror=window.broken=1>",
    "=cmd()",
    "&lt;\\N\\",
]
