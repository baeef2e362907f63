"""Symbols from the endpoints of processes and from debuginfod, and the cache that keeps them."""

import collections
import http.client
import re
import shutil
import subprocess
import urllib.error

import pytest

import native
import otlp
from builders import pprof
from harness import ANY_PORT, ROOT, endless, fetch, folded, free_port, stackwell, wait_for
from native import SAMPLING, addr2line, address_profile, by_address, function_addresses

FILL = "shop::Cart::fill()"


def has_file(url):
    try:
        return fetch(url)
    except (urllib.error.URLError, http.client.HTTPException):
        return None


@pytest.fixture
def stripped(shop, tmp_path):
    """A folder of stripped programs. Their debug files are in "debug", beside it."""
    for name in ("stripped", "debug"):
        (tmp_path / name).mkdir()
    for name in ("shop-pie", "shop-fixed", "shop-jemalloc", "libpricing.so"):
        native.split(shop / name, tmp_path / "stripped" / name, tmp_path / "debug" / f"{name}.debug")
    return tmp_path / "stripped"


@pytest.fixture
def start_debuginfod(spawn, stripped):
    shim = stripped.with_name("loopback_only.so")
    native.run("cc", "-shared", "-fPIC", ROOT / "tests/workloads/loopback_only.c", "-o", shim)

    def start(*folders, port=None):
        port = port or free_port()
        # With ":memory:", a request locks the index against the scan, which then skips files for five minutes.
        index = stripped.with_name("debuginfod.sqlite")
        options = ["-d", index, "-p", str(port), "-F", stripped.with_name("debug"), *folders]
        spawn("env", f"LD_PRELOAD={shim}", "DEBUGINFOD_URLS=", "debuginfod", *options)
        for kind in ("debuginfo", "executable")[: 1 + len(folders)]:
            for binary in stripped.iterdir():
                url = f"http://127.0.0.1:{port}/buildid/{native.build_id(binary)}/{kind}"
                wait_for(lambda url=url: has_file(url))
        return f"http://127.0.0.1:{port}/"

    return start


def target(url, service="shop", **options):
    return {"service": service, "pprof": url, "interval": "100ms", "profiles": ["cpu"], **options}


def unsymbolized(db, module):
    return db.one(f"SELECT count(*) FROM samples WHERE stack LIKE '%{module}+0x%'")


@pytest.mark.parametrize("serves_executables", [False, True])
def test_a_real_debuginfod_gives_what_addr2line_gives(shop, stripped, start_debuginfod, file, serves_executables):
    url = start_debuginfod(*[stripped] * serves_executables)
    for name in ("shop-pie", "shop-fixed", "libpricing.so"):
        addresses = function_addresses(shop / name, r"^(shop::Cart|pricing::)(?!.*clone)")
        wanted, profile = addr2line(shop / name, addresses), file(address_profile(shop / name, addresses))
        assert "::" not in stackwell("folded", profile).stdout
        assert by_address(profile, env={"DEBUGINFOD_URLS": f"127.0.0.1:{free_port()} {url}"}) == wanted
        # The download is kept.
        assert by_address(profile, "--debuginfod", f"127.0.0.1:{free_port()}") == wanted


def test_native_frames_pushed_over_otlp_are_symbolized_by_build_id(db, shop, start_daemon, start_debuginfod):
    """As from OpenTelemetry's eBPF profiler, addresses and mappings are those of the ELF file, not of the process."""
    request, wanted = otlp.Request(), set()
    for name in ("shop-pie", "shop-fixed", "libpricing.so"):
        offset, start, size = native.code_segment(shop / name)
        mapping = request.mapping(name, start, start + size, offset, native.build_id(shop / name))
        addresses = function_addresses(shop / name, r"^(shop::Cart|pricing::)(?!.*clone)", step=16)
        samples = [request.sample([(mapping, address)], times=[1]) for address in addresses]
        request.add({"process.executable.name": name}, request.cpu(samples))
        wanted.update(addr2line(shop / name, addresses))
    daemon = start_daemon(listen=ANY_PORT, push={"enabled": True}, symbols={"debuginfod": [start_debuginfod()]})
    assert otlp.post(daemon, request.binary()).status == 200
    wait_for(lambda: not unsymbolized(db, ""))
    assert set(folded("--db", db, "--by", "line")) == wanted


@pytest.mark.parametrize("name", ["shop-fixed", "shop-jemalloc"])
def test_history_is_symbolized_once_debuginfod_is_up(db, spawn, start_daemon, stripped, start_debuginfod, name):
    service, port = spawn(*SAMPLING, stripped / name), free_port()
    address = service.stdout.readline().strip()
    symbols = {"debuginfod": [f"http://127.0.0.1:{port}"], "paths": [str(stripped)]}
    daemon = start_daemon({"service": "shop", "pprof": f"{address}/pprof", "interval": "1s"}, symbols=symbols)
    wait_for(lambda: db.one("SELECT count(*) FROM profiles WHERE event = 'cpu' AND value") >= 2)
    assert (db.state("shop"), db.reasons()) == ("up", ["symbol_server"])
    assert unsymbolized(db, name)
    # The process is gone by then, so only the stored build id can lead to its symbols.
    service.kill()
    wait_for(lambda: db.state("shop") == "down")
    windows = "SELECT start_time, end_time, event, sum(samples), sum(value) FROM {} WHERE value GROUP BY 1, 2, 3"
    before = db.rows(windows.format("samples"))

    start_debuginfod(port=port)
    leaf = "SELECT frame FROM samples WHERE event = '{}' GROUP BY 1 ORDER BY sum(value) DESC"
    wait_for(lambda: db.one(leaf.format("heap")) == "shop::Cart::keep_receipt(unsigned long)")
    wait_for(lambda: not unsymbolized(db, "libpricing.so"))
    daemon.stop()
    assert any(stack.endswith(f"{FILL};shop::Cart::add_item(int)") for stack in db.stacks("cpu"))
    assert db.rows(windows.format("samples")) == before == db.rows(windows.format("profiles"))
    assert folded("--db", db) == db.stacks("cpu")


def test_a_real_service_is_stored_with_symbols_from_the_start(db, spawn, start_daemon, shop):
    address = spawn(*SAMPLING, shop / "shop-pie").stdout.readline().strip()
    # There will be one scrape, which must find a receipt: an object of 1 MiB.
    wait_for(lambda: b" 1048576 [" in fetch(f"http://{address}/pprof/heap"))
    paths = {"heap": "/pprof/heap?debug=0", "growth": "growth"}
    config = target(f"{address}/pprof/", interval="1h", profiles=["heap", "growth"], paths=paths)
    start_daemon(config, symbols={"paths": [str(shop)], "timeout": "1m"})
    wait_for(lambda: db.total("growth") and db.total("heap"))
    assert "shop::Cart::keep_receipt(unsigned long)" in {row[0] for row in db.rows("SELECT frame FROM samples")}
    assert db.reasons() == []


@pytest.mark.parametrize("refuses_post", [False, True])
def test_a_real_go_endpoint_symbolizes_bare_addresses(spawn, go_service, tmp_path, file, refuses_post):
    if refuses_post:  # As it does from Go 1.22, unless go.mod asks for an older version.
        version = re.search(r"go1\.(\d+)", native.run("go", "version"))[1]
        folder = shutil.copytree(ROOT / "tests/workloads/goservice", tmp_path / "source")
        (folder / "go.mod").write_text(f"module example\n\ngo 1.{version}\n")
        go_service = tmp_path / "goservice"
        subprocess.run(["go", "build", "-buildvcs=false", "-o", go_service], cwd=folder, check=True)
    address = spawn(go_service).stdout.readline().strip()
    text = fetch(f"http://{address}/debug/pprof/goroutine?debug=1")
    bare = file(re.sub(rb"#.*\n", b"", text))
    for url in (address, f"http://{address}/debug/pprof/heap?debug=1", f"http://{address}/debug/pprof/symbol"):
        stacks = folded(bare, "--symbols", url)
        assert sum(value for stack, value in stacks.items() if "main.serveOrders" in stack) == 3
        assert "0x" not in "".join(stacks)


class Process:
    """A target with bare addresses, whose endpoint names each "VERSION.ADDRESS"."""

    def __init__(self, serve):
        self.addresses, self.version, self.vdso, self.is_up = [0x1010, 0x1020], "v1", 0x7F12_0000_0000, True
        self.asked = collections.Counter()
        self.server = serve(self.answer)

    def answer(self, request):
        if "symbol" not in request.path:
            stack = " ".join(hex(address + 1) for address in reversed(self.addresses))
            maps = f"1000-2000 r-xp 0 0:0 1 /bin/app\n{self.vdso:x}-{self.vdso + 4096:x} r-xp 0 0:0 0 [vdso]\n"
            request.reply(f"heap profile: 1: 8 [0: 0] @ heap_v2/1\n1: 8 [0: 0] @ {stack}\n{maps}".encode())
        elif not self.is_up:
            request.reply(b"busy", 503)
        else:
            words = request.body.decode().split("+")
            self.asked.update(words)
            request.reply("".join(f"{word}\t{self.version}.{word}\n" for word in words if word != "0x1fff").encode())

    def target(self, **options):
        return target(self.server.url + "/pprof", **{"profiles": ["heap"], **options})


def test_an_address_is_asked_for_once_and_never_stale(db, serve, start_daemon):
    process = Process(serve)
    process.addresses.append(0x1FFF)
    daemon = start_daemon(process.target())
    wait_for(lambda: list(db.stacks("heap")) == ["v1.0x1010;v1.0x1020;app+0xfff"])
    daemon.kill()
    daemon.start()
    db.wait_for_polls("shop", 3)
    assert process.asked == {"0x1010": 1, "0x1020": 1, "0x1fff": 1}

    daemon.stop()
    process.version, process.vdso = "v2", 0x7F34_0000_0000
    daemon.start()
    wait_for(lambda: list(db.stacks("heap")) == ["v1.0x1010;v1.0x1020;app+0xfff", "v2.0x1010;v2.0x1020;app+0xfff"])
    assert set(process.asked.values()) == {2}


def test_without_random_addresses_no_name_outlives_the_daemon(db, serve, start_daemon):
    process = Process(serve)
    process.vdso = 0x7FFF_F7FC_1000
    daemon = start_daemon(process.target())
    wait_for(lambda: "v1.0x1010;v1.0x1020" in db.stacks("heap"))
    daemon.stop()
    process.version = "v2"
    daemon.start()
    wait_for(lambda: "v2.0x1010;v2.0x1020" in db.stacks("heap"))


def test_misses_expire(db, serve, start_daemon):
    process = Process(serve)
    process.addresses.append(0x1FFF)
    start_daemon(process.target(), symbols={"miss_expiry": "200ms"})
    wait_for(lambda: process.asked["0x1fff"] >= 3)
    assert process.asked["0x1010"] == 1


def test_an_endpoint_that_comes_back_symbolizes_history_but_not_that_of_another_process(db, serve, start_daemon):
    process = Process(serve)
    process.is_up = False
    start_daemon(process.target())
    wait_for(lambda: db.stacks("heap"))
    process.vdso += 4096
    db.wait_for_polls("shop")
    process.addresses = [0x1030]
    wait_for(lambda: "app+0x30" in db.stacks("heap"))
    process.addresses = [0x1040]
    db.wait_for_polls("shop")
    process.is_up = True
    wanted = ["app+0x10;app+0x20", "v1.0x1010;v1.0x1020", "v1.0x1030", "v1.0x1040"]
    wait_for(lambda: list(db.stacks("heap")) == wanted)
    assert db.rows("SELECT reason, detail FROM gaps WHERE reason != 'restart'") == [
        ("symbol_endpoint", f"symbol endpoint {process.server.url}/pprof/symbol: HTTP 503: busy")
    ]


def test_lines_replace_the_names_of_an_endpoint_when_they_come(db, serve, start_daemon, shop, tmp_path):
    binary, folder = shop / "shop-fixed", tmp_path / "later"
    profile = address_profile(binary, function_addresses(binary, "^shop::Cart::fill")[:1])
    server = serve(lambda r: r.reply(r.body + b" from_endpoint\n" if "symbol" in r.path else profile))
    start_daemon(target(server.url), symbols={"paths": [str(folder)], "miss_expiry": "200ms"})
    wait_for(lambda: "from_endpoint" in db.stacks("cpu"))
    shutil.copytree(shop, tmp_path / "arriving").rename(folder)
    wait_for(lambda: all(stack.startswith(FILL) for stack in db.stacks("cpu")))


def test_replies_of_other_servers_are_understood_and_a_large_batch_is_split(serve, file):
    names = {0x1001: "outer--Iterator::operator--(int)--inner", 0x1002: "_ZN4shop4Cart4fillEv", 0x1003: "0x1003"}

    def answer(request):
        addresses = [int(word, 16) for word in request.body.split(b"+")]
        lines = [f"0x{address:08x}\t{names.get(address, 'a b')}\n" for address in addresses]
        request.reply("".join(lines).encode(), 413 if len(addresses) > 100 else 200)

    profile = file(pprof(["cpu/ns"], [([0x1000 + i], [1]) for i in range(1, 1001)]))
    assert folded(profile, "--symbols", serve(answer).url + "/symbolz") == {
        "outer;Iterator::operator--(int);inner": 1,
        FILL: 1,
        "app+0x203": 1,
        "a b": 997,
    }


def test_each_kind_of_bad_endpoint_is_a_gap_and_harms_nothing(db, serve, start_daemon):
    faults = {
        "slow": (lambda request: request.server.closing.wait(), "timed out after 1s"),
        "garbage": (lambda request: request.reply(b"0x1010 wrong\n<html>"), 'not a list of symbols: "<html>"'),
        "huge": (endless, "larger than the limit, 16MB"),
        "absent": (lambda request: request.reply(b"", 404), "HTTP 404"),
    }
    targets = [Process(serve).target(service=name, symbols=serve(answer).url) for name, (answer, _) in faults.items()]
    start_daemon(*targets, Process(serve).target(service="good"), symbols={"timeout": "1s"})
    wait_for(lambda: db.reasons().count("symbol_endpoint") == len(faults))
    for name, (_, message) in faults.items():
        assert message in db.one(f"SELECT detail FROM gaps WHERE service = '{name}' AND reason = 'symbol_endpoint'")
        wait_for(lambda name=name: folded("--db", db, "--service", name) == {"app+0x10;app+0x20": 8})
    wait_for(lambda: folded("--db", db, "--service", "good") == {"v1.0x1010;v1.0x1020": 8})


def test_a_dead_endpoint_does_not_hold_back_another_that_knows_the_same_module(db, serve, start_daemon):
    process = Process(serve)
    dead = process.target(service="dead", symbols=f"127.0.0.1:{free_port()}")
    daemon = start_daemon(dead)
    wait_for(lambda: db.reasons() == ["symbol_endpoint"])
    # It has one scrape, and so one chance to ask.
    daemon.configure(dead, process.target(service="good", interval="1h"))
    daemon.reload()
    for service in ("good", "dead"):
        wait_for(lambda service=service: folded("--db", db, "--service", service) == {"v1.0x1010;v1.0x1020": 8})


BAD_SERVERS = {
    "slow": (lambda request, _: request.server.closing.wait(), "next to nothing came for 1s"),
    "banner": (lambda request, _: request.reply(b"debuginfod front page"), "not an ELF file"),
    "huge": (lambda request, _: endless(request, b"\x7fELF"), "larger than symbols.max_file_size"),
    "other build": (lambda request, shop: request.reply((shop / "libpricing.so").read_bytes()), "sent another build"),
    "cut short": (lambda request, shop: request.reply((shop / "shop-pie").read_bytes()[:9000]), "cut short"),
}


@pytest.mark.parametrize("fault", BAD_SERVERS)
def test_a_bad_debuginfod_is_a_gap_and_blocks_nothing_better(db, serve, start_daemon, shop, fault):
    binary, (misbehave, message) = shop / "shop-pie", BAD_SERVERS[fault]
    profile = address_profile(binary, function_addresses(binary, "^shop::Cart::fill")[:1])
    server = serve(lambda request: misbehave(request, shop))
    symbols = {"debuginfod": server.url.replace("//", "//bob:hunter2@"), "timeout": "1s", "max_file_size": "4MiB"}
    daemon = start_daemon(target(serve(lambda request: request.reply(profile)).url, symbols="off"), symbols=symbols)
    assert message in wait_for(lambda: db.one("SELECT detail FROM gaps WHERE reason = 'symbol_server'"))
    wait_for(lambda: unsymbolized(db, "shop-pie"))

    server.answer = lambda request: request.reply(binary.read_bytes())
    wait_for(lambda: all(stack.startswith(FILL) for stack in db.stacks("cpu")))
    daemon.stop()
    assert b"hunter2" not in db.path.read_bytes() + daemon.log.read_bytes()
    kept = {path.name for path in db.path.with_suffix(".db.symbols").iterdir()}
    assert kept == {"names.db", f"{native.build_id(binary)}.debuginfo"}


def test_the_cache_keeps_to_its_size_and_recovers_from_damage(db, serve, start_daemon):
    process, cache = Process(serve), db.path.with_suffix(".db.symbols")
    process.addresses, process.version = list(range(0x1000, 0x1100)), "v" * 200
    cache.mkdir()
    (cache / "names.db").write_bytes(b"no database" * 1000)
    for number in range(3):
        (cache / f"abc{number}.debuginfo").write_bytes(bytes(500_000))
    symbols = {"cache_size": "1MiB", "debuginfod": f"127.0.0.1:{free_port()}"}
    daemon = start_daemon(process.target(), symbols=symbols)
    for count in range(1, 21):
        wait_for(lambda count=count: process.asked["0x1000"] >= count)
        process.vdso += 4096
    daemon.stop()
    assert sum(path.stat().st_size for path in cache.iterdir()) < 2**20
    assert "replacing it with an empty one" in daemon.log.read_text()


def test_contention_that_is_asked_for_by_the_second_is_a_delta(db, serve, start_daemon):
    server = serve(lambda request: request.reply(b"--- contention\ncycles/second=1000000000\n700 2 @ 0x11\n"))
    start_daemon(target(server.url, profiles=["contention"], paths={"contention": "/c?seconds=1&x=%41"}, symbols="off"))
    wait_for(lambda: db.total("lock"))
    assert db.rows("SELECT DISTINCT kind, value, round(end_time - start_time) FROM profiles") == [("delta", 700, 1)]
    assert {request.path for request in server.requests} == {"/c?seconds=1&x=%41"}
