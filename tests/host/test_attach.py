"""Tests that recordings are started in real JVMs, and that no process is harmed on the way."""

import os
import re
import signal
import subprocess
import sys

import pytest

from harness import wait_for
from jvms import installed_jdks, jdks_to_test, version_of
from sandbox import GO_SERVICE, OTHER_UID, STACKWELL, as_user, in_container

JDK = installed_jdks()[-1]
each_jdk = pytest.mark.parametrize("jdk", jdks_to_test(), ids=version_of)

# This program looks like a JVM: it loads libjvm.so, has threads and catches signals. It prints each signal it gets.
LOOKALIKE = f"""
import ctypes, signal, sys, threading
ctypes.CDLL("{JDK}/lib/server/libjvm.so")
threading.Thread(target=threading.Event().wait, daemon=True).start()
for number in signal.valid_signals() - {{signal.SIGKILL, signal.SIGSTOP}}:
    signal.signal(number, lambda number, _: print("signal", number, flush=True))
print("ready", flush=True)
sys.stdin.read()
"""

# This program listens on a Unix socket, and prints what it is sent.
OTHER_SERVER = """
import socket
server = socket.create_server("/tmp/other", family=socket.AF_UNIX)
print(flush=True)
while True:
    print(server.accept()[0].recv(100).decode(), end="", flush=True)
"""


def profiled_services(db):
    return {row[0] for row in db.rows("SELECT DISTINCT service FROM samples WHERE stack LIKE '%Orders.serve%'")}


def recordings_of(sandbox, jdk, jvm):
    """Returns the JVM's recordings, as the JDK's own jcmd lists them."""
    return re.findall(r"Recording \d+: (.*)", sandbox.run(jdk / "bin/jcmd", jvm.pid, "JFR.check"))


@each_jdk
def test_one_command_profiles_every_jvm_that_allows_it_and_disturbs_nothing_else(sandbox, db, jdk):
    turned_off = "-XX:+DisableAttachMechanism"
    attachable = {
        "Orders": sandbox.start_orders(jdk),
        "xrs": sandbox.start_orders(jdk, "-Xrs", service="xrs"),
        "no-perf": sandbox.start_orders(jdk, "-XX:-UsePerfData", service="no-perf"),
        "other-user": sandbox.start_orders(jdk, prefix=as_user(OTHER_UID), service="other-user"),
        "boxed": sandbox.start_orders(jdk, prefix=[*in_container(), *as_user(OTHER_UID)], service="boxed"),
    }
    recording = sandbox.start_orders(jdk, "-XX:StartFlightRecording=name=own,settings=profile", service="recording")
    refusing = [
        sandbox.start_orders(jdk, turned_off, "-XX:-UsePerfData", workers=0),
        sandbox.start_orders(jdk, "-XX:-UsePerfData", prefix=["env", f"JAVA_TOOL_OPTIONS={turned_off}"], workers=0),
        sandbox.start_orders(jdk, "@" + sandbox.write("/tmp/options", turned_off), workers=0),
    ]
    lookalike = sandbox.start(sys.executable, "-c", LOOKALIKE)
    sandbox.run("cp", "/bin/sh", "/tmp/java")
    named_java = sandbox.start("/tmp/java", "-c", "echo; read line")

    daemon = sandbox.start_daemon(
        settings={"flags": ["--db", db, "--listen", "off", "--discover", "--attach", "--interval", "1s"]}
    )
    wait_for(lambda: profiled_services(db) == {*attachable, "recording"})
    wait_for(lambda: daemon.log.read_text().count("started a recording") == len(attachable))
    wait_for(lambda: daemon.log.read_text().count("attach is turned off") == len(refusing))
    daemon.stop()

    assert all(each.is_undisturbed() for each in [*attachable.values(), recording, *refusing, named_java])
    assert lookalike.output() == "ready\n"
    assert recordings_of(sandbox, jdk, attachable["Orders"]) == ["name=stackwell maxsize=64.0MB (running)"]
    assert [each.split()[0] for each in recordings_of(sandbox, jdk, recording)] == ["name=own"]
    assert not [path for jvm in attachable.values() for path in jvm.root.glob("tmp/.attach_pid*")]


@each_jdk
def test_attach_starts_one_recording_that_suits_the_jdk_and_stops_it(sandbox, jdk, tmp_path):
    jvm = sandbox.start_orders(jdk, prefix=["env", "PASSWORD=hunter2-in-the-environment"])
    racing = [sandbox.popen([STACKWELL, "attach", jvm.pid], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    answers = [process.communicate()[0] for process in racing]
    assert sorted("started a recording in /tmp/20" in answer for answer in answers) == [False, False, True]
    assert sum("it is already recording to /tmp/20" in answer for answer in answers) == 2
    assert len(recordings_of(sandbox, jdk, jvm)) == 1

    wait_for(lambda: "with samples of" in sandbox.run(STACKWELL, "check", jvm.pid))
    assert "Stack depth: 256" in sandbox.run(jdk / "bin/jcmd", jvm.pid, "JFR.configure")
    sandbox.run(jdk / "bin/jcmd", jvm.pid, "JFR.dump", f"filename={tmp_path}/dump.jfr")
    summary = subprocess.check_output([jdk / "bin/jfr", "summary", tmp_path / "dump.jfr"], text=True)
    assert bool(re.search(r"jdk.CPUTimeSample +[1-9]", summary)) == (version_of(jdk) >= 25)
    assert b"hunter2" not in (tmp_path / "dump.jfr").read_bytes()

    assert "stopped the recording" in sandbox.run(STACKWELL, "attach", "--stop", jvm.pid)
    assert recordings_of(sandbox, jdk, jvm) == []
    assert "it has no recording that Stackwell started" in sandbox.run(STACKWELL, "attach", "--stop", jvm.pid)
    assert jvm.is_undisturbed()


def test_a_recording_of_the_jvms_own_is_neither_doubled_nor_stopped(sandbox):
    in_memory = sandbox.start_orders(JDK, "-XX:StartFlightRecording=name=own,disk=false")
    on_disk = sandbox.start_orders(JDK, "-XX:StartFlightRecording=name=own")
    assert "is kept in memory" in sandbox.run(STACKWELL, "attach", in_memory.pid, on_disk.pid, status=1)
    sandbox.run(STACKWELL, "attach", "--stop", in_memory.pid, on_disk.pid)
    for jvm in (in_memory, on_disk):
        assert [each.split()[0] for each in recordings_of(sandbox, JDK, jvm)] == ["name=own"]


def test_a_jvm_that_hides_that_attach_is_off_gets_one_signal_ever(sandbox):
    hidden = sandbox.write("/tmp/options", "-XX:+DisableAttachMechanism -XX:-UsePerfData")
    jvm = sandbox.start_orders(JDK, f"@{hidden}", workers=0)
    for _ in range(2):
        daemon = sandbox.start_daemon(attach=True)
        wait_for(lambda log=daemon.log: log.read_text().count("has ignored a request") >= len(sandbox.daemons))
        daemon.stop()
    assert "has ignored a request to attach" in sandbox.run(STACKWELL, "attach", jvm.pid, status=1)
    assert jvm.output().count("Full thread dump") == 1


def test_what_cannot_be_attached_to_is_refused_with_its_cause(sandbox):
    deaf = sandbox.start_orders(JDK, "-Xrs")
    (deaf.root / f"tmp/.java_pid{deaf.pid}").unlink()
    stopped = sandbox.start_orders(JDK)
    os.kill(stopped.outer_pid, signal.SIGSTOP)
    refusals = {
        "does not catch SIGQUIT": deaf,
        "it is stopped": stopped,
        "cannot write to its /tmp": sandbox.start_orders(JDK, prefix=in_container("--remount-ro", "/tmp")),
        "MiB free, and a recording needs 48 MiB": sandbox.start_orders(
            JDK, prefix=in_container("--size", str(20 << 20), "--tmpfs", "/tmp")
        ),
        "it is goservice, and not a JVM": sandbox.start(GO_SERVICE),
    }
    for cause, program in refusals.items():
        assert cause in sandbox.run(STACKWELL, "attach", program.pid, status=1)
    denial = sandbox.run(*as_user(OTHER_UID), STACKWELL, "attach", deaf.pid, status=1)
    assert "only root may examine it" in denial
    assert "it is a thread of the process" in sandbox.run(STACKWELL, "attach", deaf.pid + 1, status=1)
    assert "is not a pid" in sandbox.run(STACKWELL, "attach", "orders", status=2)
    assert all(program.is_undisturbed() for program in refusals.values())


def test_files_that_a_jvms_owner_plants_lead_nowhere(sandbox):
    jvm = sandbox.start_orders(JDK, prefix=as_user(OTHER_UID))
    socket, trigger = f"/tmp/.java_pid{jvm.pid}", f"/tmp/.attach_pid{jvm.pid}"
    other = sandbox.start(*as_user(OTHER_UID), sys.executable, "-c", OTHER_SERVER)
    sandbox.run(*as_user(OTHER_UID), "sh", "-c", "echo precious >/tmp/file")

    for plant, path, cause in [
        ("ln -s /tmp/other", socket, "something other than its attach socket"),
        ("ln /tmp/other", socket, "something other than its attach socket"),
        ("mkfifo", socket, "something other than its attach socket"),
        ("ln -s /tmp/file", trigger, "is not a plain file of its own"),
        ("ln -s /tmp/absent", trigger, "is not a plain file of its own"),
        ("ln /tmp/file", trigger, "is not a plain file of its own"),
        ("mkfifo", trigger, "is not a plain file of its own"),
    ]:
        sandbox.run(*as_user(OTHER_UID), *plant.split(), path)
        assert cause in sandbox.run(STACKWELL, "attach", jvm.pid, status=1), plant
        sandbox.run("rm", path)
    assert (other.output(), (jvm.root / "tmp/file").read_text()) == ("\n", "precious\n")
    assert not (jvm.root / "tmp/absent").exists()
    assert "started a recording" in sandbox.run(*as_user(OTHER_UID), STACKWELL, "attach", jvm.pid)
    assert jvm.is_undisturbed()


def test_perf_data_that_is_covered_or_garbled_does_not_hide_a_jvm(sandbox):
    covered, garbled = (sandbox.start_orders(JDK, workers=0) for _ in range(2))
    sandbox.run("sh", "-c", f"mkfifo /tmp/fifo && mount --bind /tmp/fifo /tmp/hsperfdata_root/{covered.pid}")
    with (sandbox.root / f"tmp/hsperfdata_root/{garbled.pid}").open("r+b") as perf_data:
        perf_data.seek(32)  # The first entry is here.
        perf_data.write(b"\xff" * 20)
    found = sandbox.discover()
    assert [(each["service"], each["state"], each["java_version"]) for each in found.values()] == 2 * [
        ("Orders", "needs_attach", None)
    ]


def test_a_jvm_that_is_close_to_its_memory_limit_gets_no_recording(sandbox):
    controller = "/sys/fs/cgroup/memory"
    if not os.path.ismount(controller):
        pytest.skip("with version 2 of control groups, a group that has processes cannot have limits below it")
    group = f"{controller}/stackwell-test-{os.getpid()}"
    sandbox.run("sh", "-ec", f"umount {controller}; mount -t cgroup -o memory none {controller}; mkdir {group}")
    sandbox.write(f"{group}/memory.limit_in_bytes", "72M")
    jvm = sandbox.start_orders(JDK, prefix=["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh"], workers=0)
    try:
        assert "MiB below its memory limit" in sandbox.run(STACKWELL, "attach", jvm.pid, status=1)
        sandbox.write(f"{group}/memory.limit_in_bytes", "512M")
        # The JVM remembers its limit for 20 ms.
        wait_for(lambda: "started a recording" in sandbox.run(STACKWELL, "attach", jvm.pid, status=None))
    finally:
        jvm.exit()
        sandbox.run("rmdir", group)
