"""A small host for the tests of discovery: PID, network, mount and cgroup namespaces, with nothing else in them.

Inside, /tmp, /run and /var/lib are empty file systems. The test's folder has the same path as outside, the binaries are
in /tmp/bin, and each further folder that is given by keyword is /tmp/KEYWORD. Every user can read those.
"""

import contextlib
import ctypes
import json
import os
import pathlib
import re
import shlex
import subprocess

from harness import BINARY, ENVIRONMENT, PATIENCE_SECONDS, Daemon, wait_for

LIBC = ctypes.CDLL(None, use_errno=True)
STACKWELL = "/tmp/bin/stackwell"
GO_SERVICE = "/tmp/go/goservice"
HELPER_SOCKET = "/run/helper.sock"
DAEMON_UID, OTHER_UID = 4001, 4002
CGROUPS = "/run/cgroup"


def as_user(uid):
    """Returns a command prefix that runs the command as this user, with a umask that keeps its files private."""
    private = ["sh", "-c", 'umask 077 && exec "$@"', "sh"]
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", *private]


def in_container(*options):
    """Returns a command prefix that runs the command as pid 1, with a root, a /tmp and a network of its own."""
    system = "--ro-bind /usr /usr --ro-bind /etc /etc --symlink usr/lib /lib --symlink usr/lib64 /lib64"
    own = "--proc /proc --dev /dev --perms 1777 --tmpfs /tmp --ro-bind /tmp/classes /classes --ro-bind /tmp/go /go"
    return ["bwrap", "--unshare-pid", "--unshare-net", "--as-pid-1", *system.split(), *own.split(), *options]


def children_of(pid):
    return [int(child) for child in pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def enter_pid_namespace(namespace):
    assert LIBC.setns(namespace.fileno(), 0) == 0, os.strerror(ctypes.get_errno())


class Program:
    """A workload, which prints a line when it is ready. Its output goes to a file."""

    def __init__(self, process, log):
        self.process, self.log = process, log

    def wait_until_ready(self, word="\n"):
        """Waits until the program has printed `word`, and then finds the innermost process of its command.

        That process is `outer_pid` to the test, `pid` in the sandbox, and `inner_pid` in its own container.
        """
        wait_for(lambda: word in self.output() or self.process.poll() is not None)
        assert self.process.poll() is None, self.output()
        self.outer_pid = self.process.pid
        while children := children_of(self.outer_pid):
            self.outer_pid = children[0]
        status = pathlib.Path(f"/proc/{self.outer_pid}/status").read_text()
        pids = [int(pid) for pid in re.search(r"NSpid:(.*)", status)[1].split()]
        self.pid, self.inner_pid = pids[1], pids[-1]
        self.root = pathlib.Path(f"/proc/{self.outer_pid}/root")
        return self

    def output(self):
        return self.log.read_text()

    def is_undisturbed(self):
        return self.process.poll() is None and "Full thread dump" not in self.output()

    def rotate(self):
        """Makes the Orders workload start a new JFR chunk."""
        before = self.output().count("rotated")
        self.process.stdin.write("\n")
        self.process.stdin.flush()
        wait_for(lambda: self.output().count("rotated") > before)

    def exit(self):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE_SECONDS) == 0, self.output()


class Sandbox(contextlib.AbstractContextManager):
    """Makes the namespaces, and starts programs in them. Leaving the context ends every process inside."""

    def __init__(self, folder, db, **shared):
        self.folder, self.db = folder, db
        self.processes, self.daemons, self.cgroup = [], [], None
        folder.chmod(0o777)
        places = {"bin": BINARY.parent, **shared}
        if folder.is_relative_to("/tmp"):
            places[folder.relative_to("/tmp")] = folder
        script = ["ip link set lo up", "mount -t tmpfs -o mode=1777 tmp /mnt"]
        for name, path in places.items():
            path.chmod(path.stat().st_mode | 0o055)
            script += [shlex.join(["mount", "--bind", "--mkdir", str(path), f"/mnt/{name}"])]
        script += ["mount --move /mnt /tmp", "mount -t tmpfs run /run", "mount -t tmpfs lib /var/lib", "echo", "read"]
        namespaces = ["--pid", "--net", "--mount", "--cgroup", "--mount-proc"]
        unshare = ["unshare", *namespaces, "--fork", "--kill-child", "bash", "-ec"]
        self.init = subprocess.Popen([*unshare, ";".join(script)], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.init.stdout.readline(), "the namespaces could not be made"
        self.pid = children_of(self.init.pid)[0]
        self.root = pathlib.Path(f"/proc/{self.pid}/root")

    def __exit__(self, *_):
        try:
            for daemon in self.daemons:
                print(daemon.log.read_text())
                if daemon.process.returncode is None:
                    daemon.stop()
        finally:
            # This kill reaches only the sandbox's PID namespace. A control group can be removed only once it is empty.
            self.popen(["sh", "-c", "kill -KILL -1 2>/dev/null"]).wait()
            for process in self.processes:
                process.wait()
            if self.cgroup:
                remove = ["find", self.cgroup, "-depth", "-type", "d", "-delete"]
                wait_for(lambda: self.popen(remove).wait() == 0)
            self.init.communicate(b"\n")

    def popen(self, command, **options):
        """Starts a command inside. It is a child of the test, so it can be signalled and waited for."""
        command = [STACKWELL if word == BINARY else str(word) for word in command]
        enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--cgroup", "--wdns=/tmp"]
        with open(f"/proc/{self.pid}/ns/pid") as inside, open("/proc/self/ns/pid") as outside:
            enter_pid_namespace(inside)
            try:
                self.processes.append(subprocess.Popen([*enter, *command], **{"env": ENVIRONMENT, **options}))
            finally:
                enter_pid_namespace(outside)
        return self.processes[-1]

    def run(self, *command, status=0):
        """Runs a command to its end, and returns all that it has printed. A `status` of None accepts any."""
        process = self.popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        output = process.communicate(timeout=PATIENCE_SECONDS)[0]
        assert status in (process.returncode, None), output
        return output

    def write(self, path, text):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return path

    def launch(self, *command, service=None):
        """Starts a workload. `service` becomes its OTEL_SERVICE_NAME."""
        log = self.folder / f"program-{len(self.processes)}.log"
        env = {**ENVIRONMENT, **({"OTEL_SERVICE_NAME": service} if service else {})}
        with log.open("w") as output:
            process = self.popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output, text=True, env=env)
        return Program(process, log)

    def start(self, *command, **options):
        return self.launch(*command, **options).wait_until_ready()

    def start_orders(self, jdk, *flags, prefix=(), workers=1, **options):
        classes = "/classes" if "bwrap" in prefix else "/tmp/classes"
        program = self.launch(*prefix, jdk / "bin/java", *flags, "-cp", classes, "Orders", workers, **options)
        return program.wait_until_ready("ready")

    def in_cgroup(self, path):
        """Returns a command prefix that runs the command in a new control group at `path`."""
        if not self.cgroup:
            self.run("mount", "--mkdir", "-t", "cgroup2", "none", CGROUPS)
            self.cgroup = f"{CGROUPS}/stackwell-test-{os.getpid()}"
        return ["sh", "-c", 'mkdir -p "$0" && echo $$ >"$0/cgroup.procs" && exec "$@"', f"{self.cgroup}/{path}"]

    def discover(self, *options, prefix=()):
        """Returns the processes by pid, once none is still starting."""

        def list_processes():
            output = self.run(*prefix, STACKWELL, "discover", "--format", "json", *options)
            processes = json.JSONDecoder().raw_decode(output)[0]["processes"]  # Warnings may follow the JSON.
            # The outer list makes an empty result true, so that wait_for() accepts it.
            return all(each["state"] != "starting" for each in processes) and [processes]

        return {each["pid"]: each for each in wait_for(list_processes)[0]}

    def start_helper(self):
        return self.start(f"{STACKWELL}-helper", HELPER_SOCKET, DAEMON_UID)

    def start_daemon(self, *targets, uses_helper=False, settings=None, **discover):
        """Starts a daemon with process discovery on. With `uses_helper` it has no privilege, as under systemd."""
        prefix = ["setpriv", f"--reuid={DAEMON_UID}", f"--regid={DAEMON_UID}", "--clear-groups"] if uses_helper else []
        settings = {
            "discover": discover_settings(**discover),
            "env": {"STACKWELL_HELPER": HELPER_SOCKET} if uses_helper else {},
            "popen": lambda command, **options: self.popen([*prefix, *command], **options),
            **(settings or {}),
        }
        self.daemons.append(Daemon(self.db, targets, settings))
        return self.daemons[-1]


def discover_settings(**settings):
    return {"enabled": True, "refresh_interval": "200ms", "interval": "1s", **settings}
