"""Tests the privileged helper with a daemon that has no privilege, and what such a daemon can get out of it."""

import os
import pathlib
import signal
import socket
import struct

import pytest

from harness import BINARY, stackwell, wait_for
from jvms import installed_jdks, jdks_to_test, read_events, version_of
from sandbox import DAEMON_UID, GO_SERVICE, HELPER_SOCKET, OTHER_UID, STACKWELL, as_user, children_of, in_container

JDK = installed_jdks()[-1]
RECORDING = "-XX:StartFlightRecording=settings=profile"
BOXED = [*in_container(), *as_user(OTHER_UID)]


def open_chunks(jvm):
    """Returns the JVM's chunk files by name. They are open, so they can be read after its exit has deleted them."""
    return {path.name: path.open("rb") for path in jvm.root.glob("tmp/20*/*.jfr")}


@pytest.mark.parametrize("jdk", jdks_to_test(), ids=version_of)
def test_counts_match_the_jdks_reader_across_restarts_and_up_to_the_jvms_exit(sandbox, db, jdk, tmp_path):
    jvm = sandbox.start_orders(jdk, prefix=BOXED, workers=3)
    helper = sandbox.start_helper()
    daemon = sandbox.start_daemon(uses_helper=True, attach=True)
    wait_for(lambda: db.total("cpu") and "started a recording" in daemon.log.read_text())
    jvm.rotate()
    daemon.kill()
    jvm.rotate()
    # From now on only a change in the folder, or the JVM's end, makes the daemon read.
    daemon.configure(discover={"enabled": True, "attach": True, "refresh_interval": "200ms", "interval": "1h"})
    daemon.start()
    wait_for(lambda: db.state("Orders") == "up")

    for pid in [*children_of(helper.outer_pid), helper.outer_pid]:
        os.kill(pid, signal.SIGTERM)
    wait_for(lambda: "discovery_failed" in db.reasons())
    sandbox.start_helper()
    wait_for(lambda: "processes can be discovered again" in daemon.log.read_text())
    jvm.rotate()
    held = open_chunks(jvm)
    wait_for(lambda: daemon.holds(f"/tmp/{next(jvm.root.glob('tmp/20*')).name}/{max(held)}"))
    jvm.exit()
    wait_for(lambda: not db.rows("SELECT * FROM targets"))

    whole = tmp_path / "whole.jfr"
    whole.write_bytes(b"".join(file.read() for _, file in sorted(held.items())))
    sampler = "jdk.CPUTimeSample" if version_of(jdk) >= 25 else "jdk.ExecutionSample"
    types = {"cpu": sampler, "lock": "jdk.JavaMonitorEnter", "park": "jdk.ThreadPark"}
    truth = read_events(whole, types.values(), jdk)
    assert len(held) == 4
    assert {event: db.total(event, "samples") for event in types} == {e: len(truth[t]) for e, t in types.items()}
    assert set(db.reasons()) <= {"discovery_failed", "producer_loss"}
    assert daemon.log.read_text().count("started a recording") == 1


def test_a_go_service_in_another_network_is_scraped_through_the_helper(sandbox, db):
    for name in ("left", "right"):
        sandbox.start(*BOXED, "/go/goservice", "-listen", ":6060", "-hold", len(name) << 20, service=name)
    sandbox.start_helper()
    sandbox.start_daemon(uses_helper=True)
    query = """SELECT service, max(value) >> 20 FROM samples WHERE event = 'heap' AND frame = 'main.hold'
        AND service IN (SELECT service FROM samples WHERE event = 'cpu') GROUP BY 1 ORDER BY 1"""
    wait_for(lambda: len(db.rows(query)) == 2)
    assert db.rows(query) == [("left", 4), ("right", 5)]


def test_a_daemon_without_its_helper_says_how_to_start_it(sandbox, db):
    daemon = sandbox.start_daemon(uses_helper=True)
    wait_for(lambda: db.reasons() == ["discovery_failed"])
    assert "systemctl enable --now stackwell-helper" in daemon.log.read_text()


def test_the_helper_serves_only_the_daemons_user(sandbox):
    service = sandbox.start(GO_SERVICE)
    helper = sandbox.start_helper()
    ask = ["env", f"STACKWELL_HELPER={HELPER_SOCKET}"]
    assert list(sandbox.discover(prefix=[*as_user(DAEMON_UID), *ask])) == [service.pid]
    for uid in (OTHER_UID, 0):
        assert "goservice" not in sandbox.run(*as_user(uid), *ask, STACKWELL, "discover", status=1)
        assert f"its user is {uid}, and not {DAEMON_UID}" in helper.output()


def test_the_helper_has_no_decoder_database_or_http_in_it():
    program = pathlib.Path(f"{BINARY}-helper").read_bytes()
    assert b"attach_begin" in program
    assert [name for name in (b"jfr_header_read", b"pprof_decode", b"libsqlite3", b"libcurl") if name in program] == []


def test_links_and_fifos_in_a_repository_are_passed_over(sandbox, db):
    jvm = sandbox.start_orders(JDK, RECORDING, prefix=as_user(OTHER_UID))
    folder = f"/tmp/{next(jvm.root.glob('tmp/20*')).name}"
    sandbox.run("sh", "-c", "umask 077 && mkdir /tmp/secret && echo secret >/tmp/secret/file.jfr")
    sandbox.run("ln", "-s", "/tmp/secret/file.jfr", f"{folder}/link.jfr")
    sandbox.run("mkfifo", f"{folder}/fifo.jfr")
    sandbox.run("ln", "/tmp/secret/file.jfr", f"{folder}/hard.jfr")
    sandbox.start_helper()
    daemon = sandbox.start_daemon(uses_helper=True)
    wait_for(lambda: db.total("cpu") and "hard.jfr: open it: Permission denied" in db.error("Orders"))
    assert set(db.reasons()) == {"unreadable"}

    sandbox.run("sh", "-c", f"mv {folder} /tmp/moved && ln -s secret {folder} && chmod -R a+rX /tmp/secret")
    wait_for(lambda: "symbolic links" in db.error("Orders") or not db.rows("SELECT * FROM targets"))
    assert not daemon.holds("/tmp/secret")
    assert "bad_input" not in db.reasons()


class HelperClient:
    """Speaks the protocol of host/messages.h, as a daemon that has been taken over could."""

    OPEN_CHUNK, CONNECT, START_RECORDING = 3, 4, 5

    def __init__(self, sandbox):
        self.version = stackwell("--version").stdout.split()[1].encode()
        sandbox.start(f"{STACKWELL}-helper", HELPER_SOCKET, "root")
        self.connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.connection.connect(f"{sandbox.root}{HELPER_SOCKET}")

    def ask(self, kind, program, earlier_by_ticks=0, inode=0, repository="", name=""):
        """Returns the reply's error message, and the number of descriptors that came with it.

        With `earlier_by_ticks`, the request names a process that had the same pid but started that much earlier.
        """
        stat = pathlib.Path(f"/proc/{program.outer_pid}/stat").read_text()
        process = (program.pid, int(stat.rsplit(")", 1)[1].split()[19]) - earlier_by_ticks)
        texts = (repository.encode(), name.encode())
        request = struct.pack("Q32sQqqQ1024s256s", 1, self.version, kind, *process, inode, *texts)
        own, other = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with own, other:
            socket.send_fds(self.connection, [request], [other.fileno()])
            reply, fds, _, _ = socket.recv_fds(own, 4096, 1)
        for fd in fds:
            os.close(fd)
        return reply[16:].split(b"\0")[0].decode(), len(fds)


def test_a_request_gets_only_what_the_helper_has_found_itself(sandbox):
    recording, idle = sandbox.start_orders(JDK, RECORDING), sandbox.start_orders(JDK)
    server = sandbox.start("python3", "-u", "-m", "http.server", "8000")
    chunk = next(recording.root.glob("tmp/20*/*.jfr"))
    folder = f"/tmp/{chunk.parent.name}"
    sandbox.write("/tmp/other.jfr", "other")
    client = HelperClient(sandbox)

    assert client.ask(client.OPEN_CHUNK, recording, repository=folder, name=chunk.name) == ("", 1)
    assert client.ask(client.OPEN_CHUNK, recording, repository=folder, name="../other.jfr")[1] == 0
    assert client.ask(client.OPEN_CHUNK, recording, repository="/tmp", name="other.jfr")[1] == 0
    sockets = [
        path.stat().st_ino for path in pathlib.Path(f"/proc/{server.outer_pid}/fd").iterdir() if path.is_socket()
    ]
    assert client.ask(client.CONNECT, server, inode=sockets[0]) == ("the process no longer listens there", 0)
    assert client.ask(client.START_RECORDING, server) == ("it is not a JVM", 0)
    # This request names a process that has ended, and whose pid another JVM has taken.
    assert client.ask(client.START_RECORDING, idle, earlier_by_ticks=1) == ("the process has ended", 0)
    assert not list(idle.root.glob(f"tmp/.*_pid{idle.pid}"))


def test_a_jvm_that_is_killed_or_ends_unseen_leaves_a_gap(sandbox, db):
    killed, unseen = (sandbox.start_orders(JDK, RECORDING, service=name) for name in ("killed", "unseen"))
    daemon = sandbox.start_daemon()
    wait_for(lambda: len(db.rows("SELECT DISTINCT service FROM samples")) == 2)
    os.kill(killed.outer_pid, signal.SIGKILL)
    wait_for(lambda: db.rows("SELECT service FROM targets") == [("unseen",)])
    daemon.stop()
    unseen.exit()
    daemon.start()
    query = "SELECT service, reason FROM gaps WHERE reason != 'undefined_reference' ORDER BY 1"
    wait_for(lambda: len(db.rows(query)) == 2)
    assert db.rows(query) == [("killed", "unfinished_chunk"), ("unseen", "not_running")]
