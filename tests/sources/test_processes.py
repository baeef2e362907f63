"""Tests how the processes of a host are found, named and followed. tests/host/ has attaching and the helper."""

import json
import shutil
import subprocess

import pytest

from harness import ROOT, stackwell, wait_for
from jvms import installed_jdks
from sandbox import GO_SERVICE, OTHER_UID, STACKWELL, as_user, discover_settings, in_container

JDK = installed_jdks()[-1]
RECORDING = "-XX:StartFlightRecording=settings=profile"


@pytest.fixture(scope="module")
def storefronts(go_service):
    """Adds three builds of the storefront to the folder that is /tmp/go in a sandbox."""
    for name, flags in {
        "plain": [],
        "profiled": ["-tags=pprof"],
        "stripped": ["-tags=pprof", "-ldflags=-s -w -linkmode=external -extldflags=-pie", "-buildmode=pie"],
    }.items():
        command = ["go", "build", "-buildvcs=false", *flags, "-o", go_service.parent / name]
        subprocess.run(command, cwd=ROOT / "tests/workloads/storefront", check=True)


def targets_in(db):
    return db.rows("SELECT service, source FROM targets ORDER BY 1, 2")


def test_discover_says_what_each_process_needs_and_changes_nothing(sandbox, storefronts, certificates):
    for name in ("server.pem", "server.key"):
        sandbox.write(f"/tmp/{name}", (certificates / name).read_text())
    expected = [
        (sandbox.start_orders(JDK), "needs_attach", "run `stackwell attach"),
        (sandbox.start_orders(JDK, RECORDING), "recording", "recording to /tmp/20"),
        (sandbox.start_orders(JDK, "-XX:+DisableAttachMechanism"), "unavailable", "attach is turned off"),
        (sandbox.start(GO_SERVICE, "-listen", "127.0.0.1:6060"), "serves_pprof", "at 127.0.0.1:6060"),
        (sandbox.start("/tmp/go/stripped", "[::1]:8004"), "serves_pprof", "at [::1]:8004"),
        (sandbox.start("/tmp/go/plain", ":8001"), "unavailable", 'import _ "net/http/pprof"'),
        (sandbox.start("/tmp/go/profiled"), "unavailable", "listens on no TCP port"),
        (sandbox.start(GO_SERVICE, "-no-pprof"), "unavailable", "none of its ports serves /debug/pprof/"),
        (sandbox.start(GO_SERVICE, "-authorization", "/tmp/absent"), "unavailable", "wants credentials"),
        (sandbox.start(GO_SERVICE, "-cert", "server.pem", "-key", "server.key"), "unavailable", "speaks TLS"),
    ]
    other = sandbox.start("python3", "-u", "-m", "http.server", "8000")
    files = sorted((sandbox.root / "tmp").iterdir())

    found = sandbox.discover()
    assert list(found) == [program.pid for program, _, _ in expected]
    table = sandbox.run(STACKWELL, "discover")
    for program, state, words in expected:
        assert found[program.pid]["state"] == state
        assert words in found[program.pid]["detail"]
        assert words in table
        works = state in ("recording", "serves_pprof")
        assert words in sandbox.run(STACKWELL, "check", "--cpu-duration", "1s", program.pid, status=0 if works else 1)
    assert "neither a JVM nor a Go program" in sandbox.run(STACKWELL, "check", other.pid, status=1)
    assert "there is no process 99999" in sandbox.run(STACKWELL, "check", 99999, status=1)
    assert sorted((sandbox.root / "tmp").iterdir()) == files

    as_other = sandbox.run(*as_user(OTHER_UID), STACKWELL, "discover")
    assert as_other.count("only root may examine it") == 3
    assert "7 more processes could not be" in as_other


def test_only_the_sockets_of_a_program_with_pprof_are_tried_and_only_once(sandbox, db, storefronts):
    bystanders = [
        sandbox.start("python3", "-u", "-m", "http.server", "8000"),
        sandbox.start("/tmp/go/plain", "127.0.0.2:8001"),
        sandbox.start("/tmp/go/profiled", "127.0.0.3:8004", service="excluded"),
    ]
    without = sandbox.start("/tmp/go/profiled", "127.0.0.4:8001", "127.0.0.4:8002", "127.0.0.4:8003", service="none")
    serving = sandbox.start("/tmp/go/profiled", "127.0.0.5:8001", "127.0.0.5:8003", "127.0.0.5:8004")
    sandbox.start_daemon(exclude=["excluded"])
    wait_for(lambda: db.total("goroutine"))
    db.wait_for_polls("profiled", 3)

    assert targets_in(db) == [("profiled", "http://127.0.0.5:8004")]
    assert [program.output().count("\n") for program in bystanders] == [1, 1, 1]
    assert sorted(without.output().splitlines()[1:]) == [f"127.0.0.4:800{n} /debug/pprof/cmdline" for n in (1, 2, 3)]
    assert (serving.output().count("/cmdline"), serving.output().count(":8001")) == (3, 1)


def test_the_daemon_lists_the_processes_that_it_cannot_collect(sandbox, db, storefronts):
    stuck = [sandbox.start_orders(JDK), sandbox.start("/tmp/go/profiled", ":8001", service="none")]
    sandbox.start("/tmp/go/profiled", ":8004")
    sandbox.start_daemon(settings={"listen": "127.0.0.1:4044"})
    wait_for(lambda: targets_in(db))

    def list_uncollected():
        reply = json.loads(sandbox.run("curl", "-s", "--noproxy", "*", "http://127.0.0.1:4044/api/v1/daemon"))
        return len(reply["uncollected"]) == 2 and reply["uncollected"]

    jvm, go = wait_for(list_uncollected)
    assert [jvm["pid"], go["pid"]] == [program.pid for program in stuck]
    assert "stackwell attach" in jvm["detail"] and "none of its ports" in go["detail"]


def test_many_silent_sockets_do_not_keep_another_service_from_being_tried(sandbox, db, storefronts):
    for network in range(3):
        sandbox.start("/tmp/go/profiled", *(f"127.0.{network}.{host}:8003" for host in range(1, 61)))
    sandbox.start("/tmp/go/profiled", ":8004", service="last")
    sandbox.start_daemon()
    assert wait_for(lambda: targets_in(db)) == [("last", "http://localhost:8004")]


def test_etcd_is_found_in_its_own_network(sandbox, db):
    shutil.copy(shutil.which("etcd"), sandbox.root / "tmp/etcd")
    box = in_container("--ro-bind", "/tmp/etcd", "/etcd")
    sandbox.launch(*box, "/etcd", "--enable-pprof", "--data-dir", "/tmp/data")
    sandbox.start_daemon()
    wait_for(lambda: db.one("SELECT 1 FROM samples WHERE event = 'goroutine' AND stack LIKE '%etcdserver%'"))
    assert targets_in(db) == [("etcd", "http://127.0.0.1:2379")]


def test_a_service_that_restarts_keeps_its_name_and_gets_a_gap(sandbox, db):
    sandbox.start_daemon(profiles=["heap"])
    wrapper = ["sh", "-c", f"echo; read line; exec {GO_SERVICE} -listen 127.0.0.1:6060"]
    for _ in range(2):
        service = sandbox.start(*wrapper)
        service.process.stdin.write("\n")
        service.process.stdin.flush()
        wait_for(lambda: db.state("goservice") == "up")
        service.exit()
        wait_for(lambda: not targets_in(db))
    assert db.rows("SELECT DISTINCT service, instance FROM samples") == [("goservice", "127.0.0.1:6060")]
    assert wait_for(lambda: db.one("SELECT sum(count) FROM gaps WHERE reason = 'restart'")) == 1
    assert not db.one("SELECT sum(value) FROM samples WHERE event = 'alloc' AND frame = 'main.warmUp'")


def test_a_service_takes_the_first_name_that_exists(sandbox, db, storefronts, java_classes):
    docker, kubernetes, podman, unknown = (digit * 64 for digit in "abcd")
    annotations = {"container-name": "api", "sandbox-name": "api-7d9f-x2", "sandbox-namespace": "shop"}
    sandbox.write(f"/var/lib/docker/containers/{docker}/config.v2.json", '{"Name": "/shop-cart-1"}')
    sandbox.write(
        f"/run/containerd/io.containerd.runtime.v2.task/k8s.io/{kubernetes}/config.json",
        json.dumps({"annotations": {f"io.kubernetes.cri.{key}": value for key, value in annotations.items()}}),
    )
    sandbox.write(
        "/var/lib/containers/storage/overlay-containers/containers.json",
        json.dumps([{"id": podman, "names": ["mail"]}]),
    )
    jar = sandbox.root / "tmp/billing-v2-1.4.2-SNAPSHOT.jar"
    subprocess.run(["jar", "cfe", jar, "Orders", "-C", java_classes, "."], check=True)

    def start(group, *launcher, **options):
        return sandbox.start(*sandbox.in_cgroup(group), *launcher, "/tmp/go/plain", **options)

    in_pod = sandbox.in_cgroup(f"kubepods.slice/kubepods-pod1.slice/cri-containerd-{kubernetes}.scope")
    launcher = ["python3", "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
    # Each row has a program, and the service, unit and container that it should be listed with.
    expected = [
        (start(f"system.slice/docker-{docker}.scope", service="given\x1b[2J"), "given [2J", None, "shop-cart-1"),
        (start(f"docker/{docker}"), "shop-cart-1", None, "shop-cart-1"),
        (start(f"mail.service/libpod-payload-{podman}"), "mail", None, "mail"),
        (start(f"containerd.service/{unknown}"), "plain", None, unknown[:12]),
        (start("system.slice/cart.service"), "cart", "cart.service", None),
        (start("system.slice/shop.service", "sh", "-c", '"$0"; true'), "shop", "shop.service", None),
        (start("system.slice/agent.service", *launcher), "plain", "agent.service", None),
        (start("system.slice/cron.service"), "plain", "cron.service", None),
        (start("user.slice/user@1000.service/app.slice/terminal.scope"), "plain", None, None),
        (sandbox.start(JDK / "bin/java", "--add-modules", "jdk.jfr", "-jar", jar.name, "0"), "billing-v2", None, None),
        (
            sandbox.start(JDK / "bin/java", "@" + sandbox.write("/tmp/a", "-cp classes Orders"), "0"),
            "Orders",
            None,
            None,
        ),
        (sandbox.start(*in_pod, *in_container(), "/go/profiled", ":8004"), "api", None, "api"),
    ]
    found = sandbox.discover()
    for program, *names in expected:
        assert [found[program.pid][key] for key in ("service", "unit", "container")] == names

    sandbox.start_daemon(labels={"env": "prod"})
    instance, labels = wait_for(lambda: db.rows("SELECT instance, labels FROM samples LIMIT 1"))[0]
    assert instance == "shop/api-7d9f-x2:8004"
    assert json.loads(labels) == {"container": "api", "env": "prod", "namespace": "shop", "pod": "api-7d9f-x2"}


def test_a_process_that_is_a_configured_target_is_collected_once(sandbox, db):
    sandbox.run("mkdir", "/tmp/volume")
    box = in_container("--bind", "/tmp/volume", "/data")
    sandbox.start_orders(JDK, RECORDING, "-XX:FlightRecorderOptions=repository=/data", prefix=box)
    sandbox.start(GO_SERVICE, "-listen", ":6060", service="by-name")
    sandbox.start(GO_SERVICE, "-listen", "127.0.0.1:6061", service="by-list")
    sandbox.start(*in_container(), "/go/goservice", "-listen", "127.0.0.1:6060", service="same-port")
    listed = sandbox.write("/tmp/list.json", '[{"targets": ["127.0.0.1:6061"], "labels": {"service": "listed"}}]')
    configured = [
        {"service": "files", "jfr": "/tmp/volume"},
        {"service": "url", "pprof": "http://localhost:6060"},
        {"file_sd_configs": [{"files": [listed]}]},
    ]

    def wait_for_services(*services):
        wait_for(lambda: [service for service, _ in targets_in(db)] == sorted(services))

    daemon = sandbox.start_daemon(*configured)
    wait_for_services("files", "url", "listed", "same-port")
    assert sorted(each["state"] for each in sandbox.discover("--config", daemon.config).values()) == [
        *["configured"] * 2,
        *["serves_pprof"] * 2,
    ]
    daemon.configure(discover=discover_settings())
    daemon.reload()
    wait_for_services("Orders", "by-name", "by-list", "same-port")
    daemon.configure(discover=discover_settings(include=['{runtime="go"}'], exclude=['service=~"by-.*", pid!="1"']))
    daemon.reload()
    wait_for_services("same-port")
    daemon.configure(*configured[:1])
    daemon.reload()
    wait_for_services("files")


def test_a_target_is_also_recognized_by_a_unix_socket_or_by_an_address_of_the_host(sandbox, storefronts):
    sandbox.run("ip", "address", "add", "10.1.2.3/32", "dev", "lo")
    by_socket = sandbox.start("/tmp/go/profiled", "/tmp/shop:8004", "127.0.0.1:8004")
    by_address = sandbox.start(GO_SERVICE, "-listen", ":6060")
    elsewhere = sandbox.start(GO_SERVICE, "-listen", ":6061")
    addresses = ["unix:/tmp/shop:8004", "10.1.2.3:6060", "10.9.9.9:6061"]
    config = json.dumps({"targets": [{"service": "shop", "pprof": address} for address in addresses]})
    found = sandbox.discover("--config", sandbox.write("/tmp/stackwell.yaml", config))
    states = [found[each.pid]["state"] for each in (by_socket, by_address, elsewhere)]
    assert states == ["configured", "configured", "serves_pprof"]


def test_the_printed_configuration_collects_what_was_listed(sandbox, db):
    names = ['a="b"', "boxed: yes", "fixed"]
    sandbox.start_orders(JDK, service=names[0])
    sandbox.start(*in_container(), "/go/goservice", service=names[1])
    sandbox.start(GO_SERVICE, service=names[2])
    sandbox.discover()
    config = sandbox.write("/tmp/found.yaml", sandbox.run(STACKWELL, "discover", "--format", "yaml"))
    sandbox.start(GO_SERVICE, service="later")
    sandbox.start_daemon(settings={"flags": ["--config", config, "--db", db, "--listen", "off"]})
    wait_for(lambda: [service for service, _ in targets_in(db)] == names)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{exclude: ['unti=\"a\"']}", 'a process has no "unti"; a rule can test service, runtime'),
        ("{include: ['{service=~\"(\"}']}", "include"),
        ("{refresh_interval: 1ms}", "it must be from 100ms to 1h"),
        ("{enabled: true, interval: 2s, cpu_duration: 5s}", "discover: cpu_duration: 5s is more than the interval"),
    ],
)
def test_a_mistake_in_the_discover_section_is_named(file, section, message):
    assert message in stackwell("check-config", file(f"discover: {section}".encode()), status=1).stderr


def test_attach_needs_discovery():
    assert "--attach is for the JVMs that --discover finds" in stackwell("run", "--attach", status=2).stderr


def test_a_process_for_which_there_is_no_room_is_logged(sandbox):
    sandbox.start(GO_SERVICE, "-listen", "127.0.0.1:6060")
    addresses = [f"127.0.0.2:{port}" for port in range(1, 10_001)]
    listing = sandbox.write("/tmp/many.json", json.dumps([{"targets": addresses}]))
    daemon = sandbox.start_daemon({"service": "many", "interval": "1h", "file_sd_configs": [{"files": listing}]})
    wait_for(lambda: "so 1 of this host's processes cannot be collected" in daemon.log.read_text())
