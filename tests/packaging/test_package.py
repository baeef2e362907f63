"""Tests the Debian package, which the real dpkg installs under a temporary root folder."""

import gzip
import os
import pathlib
import re
import shlex
import subprocess
import tempfile

import pytest

from harness import BINARY, ENVIRONMENT, IS_SANITIZED, PATIENCE_SECONDS, Database, wait_for

pytestmark = pytest.mark.skipif(IS_SANITIZED, reason="the package is made from the build without sanitizers")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="dpkg needs root")
UNIT = "usr/lib/systemd/system/stackwell.service"
HELPER_UNIT = "usr/lib/systemd/system/stackwell-helper.service"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "-B", folder, cwd=BINARY.parent)
    return next(folder.glob("*.deb"))


@pytest.fixture
def root():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield pathlib.Path(folder)


def dpkg(root, *arguments):
    (root / "var/lib/dpkg").mkdir(parents=True, exist_ok=True)
    run("dpkg", f"--root={root}", "--log=/dev/null", "--force-script-chrootless", "--force-depends", *arguments)


def files_in(root):
    return sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())


def test_cmake_installs_the_same_and_keeps_a_configuration(package, root, tmp_path):
    run("dpkg-deb", "-x", package, root)
    install = ["cmake", "--install", BINARY.parent, "--prefix", "/usr"]
    run(*install, env={**os.environ, "DESTDIR": tmp_path})
    assert files_in(tmp_path) == files_in(root)
    assert (tmp_path / UNIT).read_text() == (root / UNIT).read_text()
    (tmp_path / "etc/stackwell/stackwell.yaml").write_text("mine")
    run(*install, env={**os.environ, "DESTDIR": tmp_path})
    assert (tmp_path / "etc/stackwell/stackwell.yaml").read_text() == "mine"


def test_the_units_are_valid_and_confined(root):
    run("cmake", "--install", BINARY.parent, "--prefix", root / "usr")
    run("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", root / UNIT)
    run("systemd-analyze", "security", "--offline=yes", "--threshold=17", root / UNIT)
    run("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", root / HELPER_UNIT)
    run("systemd-analyze", "security", "--offline=yes", "--threshold=29", root / HELPER_UNIT)


def test_man_pages_and_completion(package, root):
    run("dpkg-deb", "-x", package, root)
    assert b"max_response_size" in gzip.decompress((root / "usr/share/man/man5/stackwell.yaml.5.gz").read_bytes())

    def complete(*words):
        script = f"""source {root}/usr/share/bash-completion/completions/stackwell
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            _stackwell "$1" "${{@: -1}}" "${{@: -2:1}}"; echo ${{COMPREPLY[@]}}"""
        return run("bash", "-c", script, "bash", root / "usr/bin/stackwell", *words).split()

    assert complete("ch") == ["check", "check-config"]
    assert complete("top", "--se") == ["--service", "--select"]
    assert complete("top", "--event", "h") == ["heap"]


@needs_root
def test_the_service_user_collects_from_a_jvm_and_its_data_outlasts_the_package(package, root, spawn, java_classes):
    dpkg(root, "-i", package)
    enabled = (root / "etc/systemd/system/multi-user.target.wants").iterdir()
    assert [link.name for link in enabled] == ["stackwell.service"]
    uid, gid = map(int, re.search(r"^stackwell:x:(\d+):(\d+)", (root / "etc/passwd").read_text(), re.M).groups())
    state, repository, config = root / "var/lib/stackwell", root / "jfr", root / "etc/stackwell/stackwell.yaml"
    state.mkdir(0o750)
    os.chown(state, uid, gid)
    repository.mkdir()
    text = config.read_text().replace("/var/lib", f"{root}/var/lib").replace("127.0.0.1:4044", "'off'")
    text += f"  - {{service: orders, jfr: {repository}, interval: 200ms}}\n"
    config.write_text(text)
    jfr = ["-XX:StartFlightRecording=settings=profile", f"-XX:FlightRecorderOptions=repository={repository}"]
    jvms = [spawn("java", *jfr, "-cp", java_classes, "Orders") for _ in range(2)]

    start = re.search(r"^ExecStart=(.*)", (root / UNIT).read_text(), re.M)[1]
    command = [f"{root}{word}" if word.startswith("/") else word for word in shlex.split(start)]
    db = Database(state / "profiles.db")
    with subprocess.Popen(
        command, user=uid, group=gid, extra_groups=[], umask=0o27, cwd=state, env=ENVIRONMENT
    ) as daemon:
        try:
            query = "SELECT DISTINCT instance FROM samples WHERE stack LIKE '%Orders.%'"
            wait_for(lambda: db.shell(query).stdout.count("instance") == 2)
        finally:
            daemon.terminate()
        assert daemon.wait(PATIENCE_SECONDS) == 0
    assert {int(row[0].rsplit("_", 1)[1]) for row in db.rows(query)} == {jvm.pid for jvm in jvms}
    member = {"user": "nobody", "extra_groups": [gid]}
    assert db.rows(query, extended=True, extension=root / "usr/lib/stackwell", **member) != []
    assert db.shell(query, user="nobody", group="nogroup", extra_groups=[]).returncode != 0

    stored = db.path.read_bytes()
    dpkg(root, "-i", package)
    dpkg(root, "-r", "stackwell")
    assert (config.read_text(), db.path.read_bytes(), (root / UNIT).exists()) == (text, stored, False)
    dpkg(root, "-P", "stackwell")
    assert (config.exists(), db.path.read_bytes()) == (False, stored)
