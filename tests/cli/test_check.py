"""`stackwell check` and `stackwell check-config`."""

import os
import pathlib
import re
import shutil
import tempfile

import pytest

from builders import Chunk, heap_profile
from harness import BINARY, ROOT, fetch, free_port, stackwell, unpacked, wait_for


def check(*arguments, status=1, **options):
    return stackwell("check", "--cpu-duration", "1s", *arguments, status=status, **options).stdout


def test_a_real_service_lists_its_events(start_go):
    address = start_go()
    # Go counts an object as in use only once a collection has seen it.
    wait_for(lambda: not fetch(f"http://{address}/debug/pprof/heap?debug=1").startswith(b"heap profile: 0:"))
    said = check(address, status=0)
    assert re.search(r"heap: ok, with samples of .*heap \(\d+\)", said)
    assert re.search(r"cpu: ok, with samples of cpu \(\d+\)", said)


def test_a_service_with_no_handlers_is_told_of_the_import(start_go):
    assert 'import _ "net/http/pprof"' in check(start_go("-no-pprof"))
    assert "Nothing listens there" in check(f"127.0.0.1:{free_port()}")


@pytest.mark.parametrize("complaint", [b"profile duration exceeds server's WriteTimeout", None])
def test_a_short_write_timeout_is_named(serve, complaint):
    """A current Go lifts its own timeout for a profile. Older ones complain, and a proxy hangs up."""

    def answer(request):
        if "profile" not in request.path:
            request.reply(heap_profile({"main": (1, 1)}))
        elif complaint:
            request.reply(complaint, 400)

    assert "write timeout is shorter than cpu_duration, 1s" in check(serve(answer).url)


def test_a_guarded_service_is_tried_with_its_settings(tmp_path, certificates, start_go):
    (tmp_path / "wanted").write_text("Bearer sesame")
    server = ["-cert", certificates / "server.pem", "-key", certificates / "server.key"]
    address = start_go(*server, "-authorization", tmp_path / "wanted")
    assert "use https://" in check(address)
    assert "tls_config.ca_file" in check(f"https://{address}")
    config = tmp_path / "config.yaml"
    config.write_text(
        f"targets:\n- service: api\n  pprof: https://{address}\n  profiles: heap\n"
        f"  tls_config: {{ca_file: {certificates}/ca.pem, server_name: api.test}}\n"
    )
    assert "Set basic_auth or authorization" in check("--config", config, "api")
    config.write_text(config.read_text() + "  authorization: {credentials: sesame}\n")
    assert "heap: ok" in check("--config", config, "api", status=0)


def test_a_folder_is_told_the_flags_that_would_fill_it(tmp_path):
    assert f"-XX:FlightRecorderOptions=repository={tmp_path}" in check(tmp_path)
    (tmp_path / "idle.jfr").write_bytes(Chunk().build())
    assert "It has no CPU samples" in check(tmp_path, status=0)
    (tmp_path / "real.jfr").write_bytes(unpacked("jdk25-cputime.jfr.gz"))
    assert "cpu (401)" in check(tmp_path, status=0)


def test_one_file_name_for_async_profiler_is_told_of_the_pattern(tmp_path):
    (tmp_path / "app.jfr").write_bytes(unpacked("ap-cpu-alloc-lock.jfr.gz"))
    assert "Put %t in it" in check(tmp_path / "app.jfr", status=0)
    (tmp_path / "app.jfr").rename(tmp_path / "app-20261225-031000.jfr")
    assert "%t" not in check(tmp_path, status=0)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs to become another user")
def test_a_closed_folder_is_named_with_the_command_that_opens_it():
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        closed, program = pathlib.Path(name, "closed"), shutil.copy(BINARY, name)
        closed.mkdir(0o700)
        (closed / "jfr").mkdir()
        assert f"setfacl -m u:nobody:x {closed}\n" in check(closed / "jfr", executable=program, user="nobody")


def test_files_as_people_save_them(file):
    text = (
        "\N{BYTE ORDER MARK}storage: {retention: '30d', max_size: 2GB}\nmemory_limit: 2 GiB\ntargets:\n"
        "  - {service: 2024, pprof: 'localhost:6060/', interval: 1m30s, max_stack_depth: '64'}\n"
        "  - {service: b, pprof: 'http://localhost:6060/debug/pprof', labels: {shard: 7}}\n"
    )
    assert "valid. Targets: 2." in stackwell("check-config", file(text.replace("\n", "\r\n").encode())).stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("storage:\n  retension: 1d\n", ':2: unknown key "retension"; did you mean "retention"?'),
        ("\nstorage: {retention: 30}\n", ':2: retention: "30" has no unit; write 30s or 30m'),
        (
            "targets:\n- {service: a, pprof: 'h:1'}\n- {service: a, pprof: 'http://h:1/debug/pprof/'}\n",
            ":3: service a has the target http://h:1/debug/pprof/ twice, which would count it twice; remove one",
        ),
        ("targets:\n- {service: a, pprof: h, basic_auth: {password: hunter2, password_file: f}}", ":2: a secret is"),
        ("forward:\n- {url: h, select: {env: prod}}", ":2: select: put it in quotes"),
        ("forward:\n- url: h\n- url: http://h/", ":3: the destination http://h is given twice"),
        ("{listen: 'off', push: {enabled: true}}", "push: it needs an address"),
        ("http: {cert_file: x}", "cert_file and key_file go together"),
    ],
)
def test_check_config_and_the_start_say_the_same(tmp_path, file, text, message):
    path = file(text.encode())
    for command in (["check-config"], ["run", "--config"]):
        said = stackwell(*command, path, status=1, cwd=tmp_path).stderr
        assert message in said
        assert "hunter2" not in said


def test_the_example_is_valid_with_and_without_its_targets(file):
    example = (ROOT / "config/stackwell.yaml").read_text()
    assert "Targets: 0." in stackwell("check-config", file(example.encode())).stdout
    assert "Targets: 2." in stackwell("check-config", file(example.replace("\n#  ", "\n  ").encode())).stdout


def test_every_key_is_documented():
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("configuration.md", "symbols.md", "fleet.md"))
    folders = ["daemon", "sources", "exchange", "server", "remote"]
    source = "".join(path.read_text() for folder in folders for path in (ROOT / folder).rglob("*.c"))
    keys = set(re.findall(r'\{\s*"(\w+)",\s*KEY_(?!GROUP)', source))
    assert len(keys) > 50
    assert [key for key in keys if not re.search(rf"[`.]{key}[`.]", manual)] == []
