"""A file that people take for a profile is refused with the name of its format, and with advice that works."""

import gzip
import io
import json
import signal
import subprocess
import tarfile

import pytest

from harness import fetch, folded, stackwell, wait_for


def tar(layout):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=layout) as archive:
        archive.addfile(tarfile.TarInfo("cpu.pprof"))
    return out.getvalue()


SPEEDSCOPE = {"exporter": "demo", "$schema": "https://www.speedscope.app/file-format-schema.json", "profiles": []}
FOREIGN = {
    "GNU tar": (tar(tarfile.GNU_FORMAT), "a tar archive; unpack it"),
    "POSIX tar": (tar(tarfile.PAX_FORMAT), "a tar archive; unpack it"),
    "tar.gz": (
        gzip.compress(tar(tarfile.GNU_FORMAT)),
        "after gzip: offset 0: not a profile that Stackwell reads, but a tar",
    ),
    "perf.data": (b"PERFILE2\x68" + bytes(100), "perf script -i FILE"),
    "speedscope": (json.dumps(SPEEDSCOPE).encode(), "a speedscope file"),
    "indented speedscope": (json.dumps(SPEEDSCOPE, indent=2).encode(), "a speedscope file"),
    "old Go trace": (b"go 1.9 trace\0\0\0\0\x41", "a Go execution trace"),
    "UTF-16LE": ("\ufeffmain 1\r\n".encode("utf-16-le"), "UTF-16 text"),
    "UTF-16BE": ("\ufeffmain 1\r\n".encode("utf-16-be"), "UTF-16 text"),
    "UTF-32": ("main 1\n".encode("utf-32"), "UTF-32 text"),
    "thread dump in a log": (
        b"listening on 8080\nFull thread dump OpenJDK 64-Bit Server VM (17):\n",
        "Java thread dump",
    ),
}


def refusal(path):
    return stackwell("top", path, status=1).stderr


@pytest.mark.parametrize("name", FOREIGN)
def test_the_format_is_named(file, name):
    content, message = FOREIGN[name]
    assert message in refusal(file(content))


@pytest.mark.parametrize("name", ["UTF-16LE", "UTF-16BE"])
def test_utf_16_can_be_converted_as_advised(file, name):
    path = file(FOREIGN[name][0])
    assert "iconv -f UTF-16 -t UTF-8 FILE" in refusal(path)
    assert folded(file(subprocess.check_output(["iconv", "-f", "UTF-16", "-t", "UTF-8", path]))) == {"main": 1}


def test_a_real_go_trace_can_be_converted_as_advised(start_go, file):
    trace = file(fetch(f"http://{start_go()}/debug/pprof/trace?seconds=1"))
    assert 'a Go execution trace; make a profile of its waits with "go tool trace -pprof=sync FILE"' in refusal(trace)
    waits = file(subprocess.check_output(["go", "tool", "trace", "-pprof=sync", trace]))
    assert any("main.keepReceipt" in stack for stack in folded(waits))


def test_a_real_thread_dump_is_named(java_classes, tmp_path):
    """SIGQUIT makes a JVM print what jstack would, with no need to attach to it."""
    output = tmp_path / "output"
    with output.open("w") as out:
        jvm = subprocess.Popen(
            ["java", "-Xlog:class+load", "-cp", java_classes, "Orders"], stdin=subprocess.PIPE, stdout=out
        )
    try:
        wait_for(lambda: " Orders source" in output.read_text())
        jvm.send_signal(signal.SIGQUIT)
        wait_for(lambda: '"main"' in output.read_text())
    finally:
        jvm.kill()
        jvm.wait()
    assert "a Java thread dump, as jstack writes it" in refusal(output)
