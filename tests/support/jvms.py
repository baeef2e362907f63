"""Finds the installed JDKs, reads recordings with their own tool, and holds a process to a CPU quota."""

import collections
import contextlib
import datetime
import json
import os
import pathlib
import re
import shutil
import subprocess
import threading
import time

from harness import IS_SANITIZED

TOMCAT_JARS = ["/usr/share/java/tomcat10-embed-core.jar", "/usr/share/java/jakarta-annotation-api.jar"]
PRIMITIVES = {
    "B": "byte",
    "C": "char",
    "D": "double",
    "F": "float",
    "I": "int",
    "J": "long",
    "S": "short",
    "Z": "boolean",
}


def installed_jdks():
    """The one on PATH, and any later one beside it."""
    homes = {pathlib.Path(shutil.which("javac")).resolve().parents[1]}
    return sorted(
        homes
        | {home.resolve() for home in pathlib.Path("/usr/lib/jvm").glob("*-2[1-9]-*") if (home / "bin/jfr").exists()}
    )


def jdks_to_test():
    """The sanitizers check our own code, for which one JDK is enough. The latest writes the most kinds of event."""
    return installed_jdks()[-1:] if IS_SANITIZED else installed_jdks()


def version_of(home):
    return int(re.search(r'JAVA_VERSION="(\d+)', (home / "release").read_text())[1])


def read_events(recording, types, home=None):
    """Returns the events of each of the types, as the JDK's own reader gives them."""
    tool = home / "bin/jfr" if home else "jfr"
    command = [tool, "print", "--json", "--stack-depth", "1", "--events", ",".join(types), recording]
    events = collections.defaultdict(list)
    for event in json.loads(subprocess.check_output(command))["recording"]["events"]:
        events[event["type"]].append(event["values"])
    return events


def jfr_print(recording, name):
    return read_events(recording, [name])[name]


def nanoseconds(duration):
    """Converts a duration as the JDK prints it, such as PT1M2.5S."""
    minutes, seconds, fraction = re.fullmatch(r"PT(?:(\d+)M)?(?:(\d+)(?:\.(\d+))?S)?", duration).groups("0")
    return (60 * int(minutes) + int(seconds)) * 10**9 + int(fraction.ljust(9, "0"))


def unix_time(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def as_in_java_source(java_class):
    brackets, name = re.fullmatch(r"(\[*)(.*)", java_class["name"]).groups()
    name = PRIMITIVES.get(name, name[1:-1]) if brackets else name
    return name.replace("/", ".") + "[]" * len(brackets)


class CpuClock:
    """Keeps reading the CPU time that the kernel has counted for a process, until the process ends."""

    def __init__(self, process):
        self.readings = []
        self.thread = threading.Thread(target=self.follow, args=(process,), daemon=True)
        self.thread.start()

    def follow(self, process):
        with contextlib.suppress(OSError):
            while process.returncode is None:
                before = time.time()
                fields = pathlib.Path(f"/proc/{process.pid}/stat").read_text().split()
                used = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
                self.readings.append((before, time.time(), used))
                time.sleep(0.02)

    def seconds(self):
        return self.readings[-1][2]

    def bounds(self, start, end):
        """The least and the most that the process can have used between two times, going by the nearest readings."""
        inside = [used for began, ended, used in self.readings if start <= began and ended <= end]
        before = max(used for _, ended, used in self.readings if ended <= start)
        after = min(used for began, _, used in self.readings if began >= end)
        return inside[-1] - inside[0], after - before


class CpuQuota:
    """A new control group below that of this process. Creating it raises OSError where that is not allowed."""

    def __init__(self):
        groups = {
            controller: path
            for _, controllers, path in (
                line.split(":", 2) for line in pathlib.Path("/proc/self/cgroup").read_text().splitlines()
            )
            for controller in controllers.split(",")
        }
        self.is_version_1 = "cpu" in groups
        parent = "/sys/fs/cgroup" + ("/cpu" + groups["cpu"] if self.is_version_1 else groups[""])
        self.folder = pathlib.Path(parent, f"stackwell-test-{os.getpid()}")
        self.folder.mkdir()
        try:
            self.set(1)  # A JVM reports throttling only if it starts with fewer cores than its host has.
        except OSError:
            self.remove()
            raise

    def set(self, cores):
        name = "cpu.cfs_quota_us" if self.is_version_1 else "cpu.max"
        (self.folder / name).write_text(str(round(cores * 100_000)))

    def command(self):
        """The start of a command that runs in the group."""
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', self.folder / "cgroup.procs"]

    def throttled_ns(self):
        counters = dict(line.split() for line in (self.folder / "cpu.stat").read_text().splitlines())
        return int(counters["throttled_time"]) if self.is_version_1 else 1000 * int(counters["throttled_usec"])

    def remove(self):
        self.folder.rmdir()
