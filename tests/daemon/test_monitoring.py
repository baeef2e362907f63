"""What the daemon tells systemd, journald and Prometheus."""

import contextlib
import http.client
import re
import resource
import socket
import sqlite3
import ssl
import subprocess
import urllib.parse

import pytest

from builders import heap_profile
from harness import (
    ANY_PORT,
    BINARY,
    ENVIRONMENT,
    PATIENCE_SECONDS,
    ROOT,
    TOKEN,
    free_port,
    get,
    heap_target,
    stackwell,
    wait_for,
)

HEAP = heap_profile({"main": (100, 50)})


@pytest.fixture
def manager(tmp_path_factory):
    """A socket that stands in for systemd's NOTIFY_SOCKET."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(tmp_path_factory.mktemp("s") / "notify"))
        listener.settimeout(PATIENCE_SECONDS)
        yield listener


def hear(manager, text):
    while text not in (message := manager.recv(4096).decode()):
        pass
    return message


def drain(manager):
    messages = []
    manager.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while True:
            messages.append(manager.recv(4096).decode())
    manager.settimeout(PATIENCE_SECONDS)
    return messages


def test_the_manager_is_told_of_readiness_status_reloads_and_the_stop(manager, serve, start_daemon):
    good, bad = serve(lambda request: request.reply(HEAP)), f"127.0.0.1:{free_port()}"
    env = {"NOTIFY_SOCKET": manager.getsockname()}
    daemon = start_daemon(heap_target(good.url), heap_target(bad, "gone"), env=env)
    assert manager.recv(4096).startswith(b"READY=1\nSTATUS=")
    hear(manager, "STATUS=1 of 2 targets up, 1 failing")
    daemon.reload()
    assert re.fullmatch(r"RELOADING=1\nMONOTONIC_USEC=\d+", hear(manager, "RELOADING"))
    hear(manager, "READY=1")
    daemon.stop()
    assert "STOPPING=1" in drain(manager)


def test_a_manager_that_cannot_be_notified_is_named_once(db, serve, start_daemon):
    server = serve(lambda request: request.reply(HEAP))
    daemon = start_daemon(heap_target(server.url), env={"NOTIFY_SOCKET": "/no/such/socket"})
    wait_for(lambda: db.state("api") == "up")
    daemon.stop()  # Stopping sends another notification, so at least two have failed.
    log = db.path.with_suffix(".log").read_text()
    assert log.count("warning: notify systemd at /no/such/socket: No such file or directory") == 1


def test_a_manager_at_an_abstract_address_is_notified(start_daemon):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("")  # Linux chooses an unused abstract address.
        listener.settimeout(PATIENCE_SECONDS)
        start_daemon(listen=ANY_PORT, env={"NOTIFY_SOCKET": "@" + listener.getsockname()[1:].decode()})
        assert listener.recv(4096).startswith(b"READY=1\n")


def test_a_manager_that_stops_reading_holds_up_neither_the_loop_nor_a_stop(manager, start_daemon):
    daemon = start_daemon(listen=ANY_PORT, env={"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "10000"})
    wait_for(lambda: "Resource temporarily unavailable" in daemon.log.read_text())
    assert get(daemon, "/healthz").status == 200
    daemon.stop()
    assert "work unfinished" not in daemon.log.read_text()


def test_the_watchdog_starves_while_the_pipeline_is_stuck(db, manager, serve, start_daemon):
    server = serve(lambda request: request.reply(HEAP) if "heap" in request.path else request.reply(b"[]"))
    # Discovery runs on the loop, and counts out the time.
    clock = {"http_sd_configs": [{"url": server.url + "/clock", "refresh_interval": "50ms"}]}
    start_daemon(
        heap_target(server.url), clock, env={"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "100000"}
    )

    def wait_for_ticks(count):
        goal = sum(request.path == "/clock" for request in server.requests) + count
        wait_for(lambda: sum(request.path == "/clock" for request in server.requests) >= goal)

    hear(manager, "WATCHDOG=1")
    with contextlib.closing(sqlite3.connect(db.path, timeout=30)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        drain(manager)
        wait_for_ticks(20)
        assert drain(manager).count("WATCHDOG=1") <= 3  # A daemon that was not stuck would have sent about 40.
    hear(manager, "WATCHDOG=1")


def test_the_journal_gets_priorities_and_each_change_once(db, serve, start_daemon):
    statuses = [500]
    server = serve(lambda request: request.reply(HEAP if statuses[-1] == 200 else b"", statuses[-1]))
    log = db.path.with_suffix(".log")
    log.touch()
    daemon = start_daemon(heap_target(server.url), env={"JOURNAL_STREAM": f"{log.stat().st_dev}:{log.stat().st_ino}"})
    wait_for(lambda: len(server.requests) >= 4)
    statuses.append(200)
    wait_for(lambda: db.state("api") == "up")
    daemon.stop()
    assert [re.sub(r" \(.*?\)", "", line) for line in log.read_text().splitlines()][1:] == [
        "<4>target api is down: heap: HTTP 500",
        "<6>target api is up",
        "<6>stopping",
    ]


@pytest.mark.parametrize("command", [["check-config"], ["run", "--config"]])
def test_a_mistake_in_the_file_reaches_the_journal_as_an_error(tmp_path, command):
    config, log = tmp_path / "stackwell.yaml", tmp_path / "journal"
    config.write_text("retenton: 3d\n")
    with log.open("w") as journal:
        env = {**ENVIRONMENT, "JOURNAL_STREAM": f"{log.stat().st_dev}:{log.stat().st_ino}"}
        subprocess.run([BINARY, *command, config], stderr=journal, env=env, timeout=PATIENCE_SECONDS)
    assert log.read_text().startswith(f'<3>{config}:1: unknown key "retenton"')
    assert stackwell(*command, config, status=1, env=env).stderr.startswith("error: ")  # Its stderr is another file.


@pytest.mark.slow
def test_metrics_pass_promtool_and_count(db, serve, start_daemon):
    good, bad = serve(lambda request: request.reply(HEAP)), serve(lambda request: request.reply(b"", 500))
    daemon = start_daemon(heap_target(good.url), heap_target(bad.url, 'a"\\b'), listen=ANY_PORT, http={"token": TOKEN})
    wait_for(lambda: db.state("api") == "up" and db.reasons())
    assert [get(daemon, path).status for path in ("/healthz", "/readyz", "/metrics")] == [200, 200, 401]
    text = get(daemon, "/metrics", Authorization=f"Bearer {TOKEN}").body.decode()
    checked = subprocess.run(["promtool", "check", "metrics"], input=text, text=True, capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, "")

    def value(start):
        return float(next(line for line in text.splitlines() if line.startswith(start)).rsplit(" ", 1)[1])

    assert (value('stackwell_target_up{service="api"'), value('stackwell_target_up{service="a\\"\\\\b"')) == (1, 0)
    assert value('stackwell_scrape_failures_total{service="api"') == 0 < value('stackwell_scrapes_total{service="api"')
    assert value('stackwell_read_bytes_total{service="api"') in range(len(HEAP), 10**6, len(HEAP))
    assert value('stackwell_gaps_total{reason="http_error"}') >= 1
    assert value("stackwell_disk_bytes") > 0 < value("process_resident_memory_bytes")
    manual = (ROOT / "docs/service.md").read_text()
    assert [name for name in re.findall(r"# TYPE (\w+)", text) if f"`{name}`" not in manual] == []


@pytest.mark.slow
def test_it_is_healthy_but_not_ready_while_it_cannot_store(db, serve, start_daemon):
    daemon = start_daemon(heap_target(serve(lambda request: request.reply(HEAP)).url), listen=ANY_PORT)
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
    wait_for(lambda: get(daemon, "/readyz").status == 503)
    assert get(daemon, "/healthz").status == 200
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
    wait_for(lambda: get(daemon, "/readyz").status == 200)


def test_the_server_speaks_tls(certificates, start_daemon):
    files = {"cert_file": certificates / "server.pem", "key_file": certificates / "server.key"}
    daemon = start_daemon(listen=ANY_PORT, http=files)
    address = urllib.parse.urlsplit(daemon.url)
    context = ssl.create_default_context(cafile=certificates / "ca.pem")
    with contextlib.closing(http.client.HTTPConnection(address.hostname, address.port)) as connection:
        connection.connect()
        connection.sock = context.wrap_socket(connection.sock, server_hostname="api.test")
        connection.request("GET", "/api/v1/targets")
        assert (address.scheme, connection.getresponse().status) == ("https", 200)
    daemon.stop()
    daemon.configure(listen=ANY_PORT, http=files | {"key_file": certificates / "client.key"})
    assert "a PEM certificate and its key" in stackwell("run", "--config", daemon.config, status=1).stderr
