"""Slow clients of every kind must not lock others out, even if they outnumber the server's connections."""

import contextlib
import http.client
import socket
import threading
import time

import pytest

from builders import cpu_profile
from harness import ANY_PORT, PATIENCE_SECONDS, get, port_of, wait_for
from pushing import PUSH, ingest

HOST = b" HTTP/1.1\r\nHost: localhost\r\n"
SLOW_BODY = b"POST /ingest?name=slow" + HOST + b"Content-Length: 9000000\r\n\r\n"
# Each kind of client sends the first bytes when it connects, and the second every 50 ms after that.
KINDS = {
    "idle": (b"", b""),
    "kept open": (b"GET /healthz" + HOST + b"\r\n", b""),
    "slow headers": (b"GET /healthz" + HOST + b"X-Slow: ", b"x"),
    "slow body": (SLOW_BODY, b"x"),
    "stalled body": (SLOW_BODY + bytes(30000), b""),
    "slow reader": ((b"GET /metrics" + HOST + b"\r\n") * 30, b""),
}


@contextlib.contextmanager
def crowd(daemon, kind, count):
    """Keeps `count` clients connected. One that is dropped connects again. Yields a list that grows at each drop."""
    start, drip = KINDS[kind]
    is_done, drops = threading.Event(), []

    def connect():
        client = socket.socket()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        client.connect(("127.0.0.1", port_of(daemon)))
        client.sendall(start)
        return client

    def keep_up():
        while not is_done.wait(0.05):
            for index, client in enumerate(clients):
                try:
                    client.send(drip)
                except OSError:
                    client.close()
                    drops.append(index)
                    with contextlib.suppress(OSError):
                        clients[index] = connect()

    clients = [connect() for _ in range(count)]
    thread = threading.Thread(target=keep_up)
    thread.start()
    try:
        yield drops
    finally:
        is_done.set()
        thread.join()
        for client in clients:
            client.close()


@pytest.mark.parametrize("kind", KINDS)
def test_a_crowd_of_slow_clients_keeps_nobody_out(db, start_daemon, kind):
    daemon = start_daemon(listen=ANY_PORT, push={"enabled": True})
    with crowd(daemon, kind, 400):
        assert ingest(daemon, b"main 3\n").status == 200
        assert [get(daemon, path).status for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3
        assert get(daemon, "/api/v1/folded?service=app&from=2020-01-01").body.startswith(b"main ")
    assert db.total("cpu", "samples") == 3


def test_a_long_push_outlasts_slower_ones_and_their_loss_is_a_gap(db, start_daemon):
    daemon, lines = start_daemon(listen=ANY_PORT, push={"enabled": True}), []

    def body():
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len(drops) < 400:
            assert time.monotonic() < deadline, "the server does not drop the slower clients"
            lines.append(b"main;" + b"f" * 2000 + b" 1\n")
            yield lines[-1]
            time.sleep(0.01)  # This sets the speed of the upload, and waits for nothing.

    with crowd(daemon, "slow body", 200) as drops:
        connection = http.client.HTTPConnection("127.0.0.1", port_of(daemon), timeout=90)
        connection.request("POST", "/ingest?name=app", body())
        assert connection.getresponse().status == 200
        connection.close()
    assert db.total("cpu", "samples") == len(lines)
    ((service, detail),) = wait_for(lambda: db.rows("SELECT service, detail FROM gaps WHERE reason = 'push_refused'"))
    assert (service, "too slowly" in detail) == ("slow", True)


def test_the_server_listens_again_after_all_its_connections_close_at_once(start_daemon):
    daemon = start_daemon(listen=ANY_PORT)
    for _ in range(3):
        with crowd(daemon, "idle", 128):
            pass
        assert get(daemon, "/healthz").status == 200


def test_a_wrong_method_is_told_the_methods_of_its_path(start_daemon):
    daemon = start_daemon(listen=ANY_PORT, push={"enabled": True})
    for path in ("/ingest", PUSH, "/querier.v1.QuerierService/LabelNames"):
        for method in ("GET", "PUT"):
            reply = get(daemon, path, method)
            assert (reply.status, reply.headers["Allow"]) == (405, "POST")
    reply = get(daemon, "/metrics", "POST", cpu_profile({"main": 1}))
    assert (reply.status, reply.headers["Allow"]) == (405, "GET, HEAD")
