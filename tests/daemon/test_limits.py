"""Input past every kind of limit, all at once, at one daemon with little memory."""

import contextlib
import gzip
import socket
import subprocess

import pytest

from builders import Chunk, heap_profile, pprof
from harness import ANY_PORT, IS_SANITIZED, endless, get, heap_target, port_of, wait_for

MEMORY_LIMIT_MIB = 64


def always(body):
    return lambda request: request.reply(body)


def flood(daemon, connections):
    """Returns the statuses of the replies. A connection past the server's limit may be closed instead."""
    statuses = set()
    with contextlib.ExitStack() as stack:
        address = ("127.0.0.1", port_of(daemon))
        clients = [stack.enter_context(socket.create_connection(address, 90)) for _ in range(connections)]
        for client in clients:
            with contextlib.suppress(ConnectionError):
                client.sendall(b"GET /api/v1/top?service=good HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        for client in clients:
            with contextlib.suppress(ConnectionError):
                statuses.add(client.recv(12)[9:].decode())
            client.close()
    return statuses - {""}


@pytest.mark.slow
def test_all_are_refused_within_the_memory_limit_while_a_good_target_misses_no_scrape(db, serve, start_daemon):
    zstd_bomb = subprocess.check_output("head -c 1G /dev/zero | zstd -1", shell=True)
    profiles = {
        "gzip bomb": (always(gzip.compress(bytes(2**26)) * 16), "decompresses to more than the limit"),
        "zstd bomb": (always(zstd_bomb), "decompresses to more than the limit"),
        "million frames": (always(gzip.compress(pprof(["cpu/ns"], [(["a"] * 10**6, [1])]))), "more than 65536 frames"),
        "endless": (endless, "larger than max_response_size"),
        "dripping": (lambda request: endless(request, piece=b"\0", pause_seconds=0.05), "timed out after"),
    }
    recordings = {
        "deep metadata": (always(Chunk().build(nesting=100000)), "past a limit"),
        "endless recording": (endless, "larger than max_response_size"),
    }
    targets = [heap_target(serve(answer).url, name, interval="1s") for name, (answer, _) in profiles.items()]
    targets[-1]["timeout"] = "1s"
    targets += [
        {"service": name, "jfr": serve(answer).url, "interval": "1s"} for name, (answer, _) in recordings.items()
    ]
    good = serve(always(heap_profile({"main": (100, 50)})))
    daemon = start_daemon(
        *({**target, "max_response_size": "32MiB"} for target in targets),
        heap_target(good.url, "good", interval="1s"),
        listen=ANY_PORT,
        memory_limit=f"{MEMORY_LIMIT_MIB}MiB",
    )
    db.wait_for_polls("good")

    assert {"200"} <= flood(daemon, 500) <= {"200", "503", "504"}
    for name, (_, cause) in (profiles | recordings).items():
        assert cause in wait_for(lambda name=name: db.one(f"SELECT detail FROM gaps WHERE service = '{name}'"))
    db.wait_for_polls("good")
    assert get(daemon, "/readyz").status == 200
    assert IS_SANITIZED or daemon.peak_mib() < MEMORY_LIMIT_MIB
    assert db.rows("SELECT DISTINCT service FROM profiles") == [("good",)]
    assert db.rows("SELECT * FROM gaps WHERE service = 'good'") == []


def test_a_java_stack_of_a_million_frames_keeps_its_leaf_end(db, file):
    chunk = Chunk()
    frame = chunk.constant("Symbol", b"\3\1a")
    frame = chunk.constant("Method", chunk.constant("Class", frame) + frame) + b"\7"
    chunk.constant("StackTrace", b"\0\xc0\x84\x3d" + frame * 10**6)
    db.load("--max-stack-depth", 2, file(chunk.cpu(1, 2**40).build()))
    assert db.stacks("cpu") == {"[truncated];a.a;a.a": 1}
