"""The fixtures that the Python tests of all folders share, and the rule for which tests are slow.

`./dev test --quick` leaves out the tests that have the `slow` marker. A test gets it in one of two ways:

- It uses one of SLOW_FIXTURES, directly or through another fixture. The marker is then added here.
- It is decorated with `@pytest.mark.slow`. Do that when its cases together take more than about two seconds, or when
  it needs a tool that is not among the `quick_test_needs` or `workload_needs` of `./dev`.
"""

import http.server
import json
import os
import subprocess
import sys
import threading

import pytest

import native
from harness import ENVIRONMENT, ROOT, Daemon, Database, build_go, free_port
from history import make_history, make_tiers
from sandbox import Sandbox

# Each of these builds a real workload, a large database or the Debian package, or starts a browser or a sandbox.
SLOW_FIXTURES = {
    "browser",
    "go_service",
    "java_classes",
    "otelcol",
    "package",
    "pyroscope_tool",
    "python_with_sdk",
    "sandbox",
    "shop",
    "tiers",
    "traced_service",
}


@pytest.hookimpl(tryfirst=True)  # The markers must be in place before `-m` selects by them.
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def db(tmp_path):
    return Database(tmp_path / "profiles.db")


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    """A database with three hours of profiles. All tests share it, so copy it before changing it."""
    return make_history(tmp_path_factory.mktemp("history"))


@pytest.fixture(scope="session")
def tiers(tmp_path_factory):
    """Two databases with the same hours: one plain, and one with all three tiers. Copy them before changing them."""
    return make_tiers(tmp_path_factory.mktemp("tiers"))


@pytest.fixture
def start_daemon(db):
    """Starts a daemon with these targets and settings. If it outlives the test, it must then stop cleanly."""
    daemons = []

    def start(*targets, db=db, **settings):
        daemons.append(Daemon(db, targets, settings))
        return daemons[-1]

    yield start
    for daemon in daemons:
        print(daemon.log.read_text())
        if daemon.process.returncode is None:
            daemon.stop()


@pytest.fixture
def hub(db, start_daemon):
    """A second Stackwell, which takes pushes at an address that outlasts a restart."""
    return start_daemon(
        db=Database(db.path.with_name("hub.db")), listen=f"127.0.0.1:{free_port()}", push={"enabled": True}
    )


@pytest.fixture
def spawn():
    """Starts a workload that talks over its standard input and output."""
    processes = []

    def start(*command):
        processes.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def sandbox(tmp_path, db, java_classes, go_service):
    """Namespaces of the test's own. All tests that look for processes run in these, and so meet no others."""
    if os.geteuid() != 0:
        pytest.skip("making namespaces and changing users needs root")
    with Sandbox(tmp_path, db, classes=java_classes, go=go_service.parent) as made:
        yield made


@pytest.fixture(scope="session")
def go_service(tmp_path_factory):
    return build_go("goservice", tmp_path_factory.mktemp("go"))


def build_go_126(name, tmp_path_factory):
    version = subprocess.check_output(["go", "env", "GOVERSION"], text=True)
    if int(version.split(".")[1]) < 26:
        pytest.skip(f"the modules of {name} need Go 1.26")
    return build_go(name, tmp_path_factory.mktemp("go"))


@pytest.fixture(scope="session")
def pyroscope_tool(tmp_path_factory):
    """A program built from Pyroscope's Go SDK and its Connect client and server."""
    return build_go_126("pyroscope", tmp_path_factory)


@pytest.fixture(scope="session")
def otelcol(tmp_path_factory):
    """An OpenTelemetry Collector. The first build takes two minutes."""
    return build_go_126("otelcol", tmp_path_factory)


@pytest.fixture(scope="session")
def traced_service(tmp_path_factory):
    """A Go service with OpenTelemetry's tracer, whose spans Pyroscope's integration links to its profiles."""
    return build_go_126("traced", tmp_path_factory)


@pytest.fixture(scope="session")
def python_with_sdk(tmp_path_factory):
    """A Python that has Pyroscope's SDK."""
    folder = tmp_path_factory.mktemp("python")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", "pyroscope-io==1.4.0"], check=True)
    return folder / "bin/python"


@pytest.fixture(scope="session")
def ask_querier(pyroscope_tool):
    """Makes one querier call with Pyroscope's own client, and returns the reply."""

    def ask(url, call, codec="proto", **request):
        command = [pyroscope_tool, "call", url.rstrip("/"), codec, call, json.dumps(request)]
        return json.loads(subprocess.check_output(command))

    return ask


@pytest.fixture
def start_go(spawn, go_service):
    """Starts the Go service with these flags, and returns its address."""
    return lambda *flags: spawn(go_service, *flags).stdout.readline().strip()


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A folder with the .pem and .key of two authorities, and of a server and a client that the first has signed."""
    folder = tmp_path_factory.mktemp("certificates")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE", "-addext"]
    for name, options in {
        "ca": [],
        "other-ca": [],
        "server": [*signed, "subjectAltName=DNS:api.test"],
        "client": [*signed, "extendedKeyUsage=clientAuth"],
    }.items():
        command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={name}".split()
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*command, *files, *options], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def java_classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    subprocess.run(["javac", "-d", folder, ROOT / "tests/workloads/Orders.java"], check=True)
    return folder


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A folder with the C++ service in three builds, and its library."""
    folder = tmp_path_factory.mktemp("shop")
    # The library's addresses differ from its file offsets, so that a reader which confuses the two fails.
    native.compile_library(folder / "libpricing.so", "-Wl,-Ttext-segment=0x230000")
    native.compile_shop(folder / "shop-pie", "-ltcmalloc")
    native.compile_shop(folder / "shop-fixed", "-no-pie", "-gdwarf-4", "-l:libtcmalloc.a", "-lunwind")
    native.compile_shop(folder / "shop-jemalloc", "-DUSE_JEMALLOC", "-ljemalloc")
    return folder


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    """Gives each test a symbol cache of its own, away from the user's."""
    monkeypatch.setitem(ENVIRONMENT, "XDG_CACHE_HOME", str(tmp_path / "cache"))


class Handler(http.server.BaseHTTPRequestHandler):
    """Records each request to a server of `serve`, and passes it to that server's `answer` function."""

    def do_GET(self):
        self.server.requests.append(self)
        self.server.answer(self)

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """A loopback server, for the faults that a real service cannot be made to have. `answer` gets each request."""
    servers = []

    def start(answer):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.answer, server.requests, server.closing = answer, [], threading.Event()
        server.handle_error = lambda *_: None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.closing.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def file(tmp_path):
    """Writes bytes to a new file, and returns its path."""
    paths = []

    def write(content):
        paths.append(tmp_path / f"input-{len(paths)}")
        paths[-1].write_bytes(content)
        return paths[-1]

    return write
