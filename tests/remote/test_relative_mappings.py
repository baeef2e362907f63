"""Profiles whose addresses are already relative to their file, as each version of jemalloc_pprof writes them."""

import re
import subprocess

import pytest

import native
from builders import NOON, field
from harness import ANY_PORT, DATA, TOKEN, folded, get, stackwell, wait_for

BINARY = DATA / "rust-heap.elf"
PROFILE = DATA / "rust-heap.pb.gz"
TRUE_STACKS = {"parse": 4096, "index_": 1024}
NO_LIMIT = 2**64 - 1


def heap(binary, addresses, start=0, limit=NO_LIMIT, offset=0, identity=None):
    """Builds a heap profile with one mapping. The values of its samples are 1, 2, 3 and so on."""
    identity = native.build_id(binary) if identity is None else identity
    parts = [field(1, field(1, 1) + field(2, 2))]
    parts.append(field(3, b"".join(field(i + 1, n) for i, n in enumerate([1, start, limit, offset, 3, 4]))))
    for i, at in enumerate(addresses, 1):
        parts.append(field(4, field(1, i) + field(2, 1) + field(3, at)) + field(2, field(1, i) + field(2, i)))
    strings = ["", "inuse_space", "bytes", f"/srv/{binary.name}", identity]
    return b"".join(parts + [field(6, string) for string in strings])


@pytest.fixture
def debug_file(tmp_path):
    native.split(BINARY, tmp_path / "stripped", tmp_path / "rust-heap.debug")
    return tmp_path / "rust-heap.debug"


@pytest.fixture
def debuginfod(serve, debug_file):
    """A server that has only the debug file."""
    return serve(lambda r: r.reply(debug_file.read_bytes()) if r.path.endswith("/debuginfo") else r.reply(b"", 404))


def test_the_addresses_are_those_that_addr2line_takes(debug_file, debuginfod):
    assert [frames.split()[0] for frames in native.addr2line(BINARY, [0x17D4, 0x27D4])] == list(TRUE_STACKS)
    for source in (["--binary", BINARY], ["--binary", debug_file], ["--debuginfod", debuginfod.url]):
        assert folded(*source, PROFILE) == TRUE_STACKS


def test_relative_addresses_keep_their_meaning_through_sealing_and_export(db, tmp_path):
    db.load("--time", "-2d", PROFILE)
    assert folded("--db", db, "--binary", BINARY) == TRUE_STACKS
    db.compact()
    assert db.one("SELECT min(sealed) FROM samples") == 1
    assert folded("--db", db, "--binary", BINARY) == TRUE_STACKS
    stackwell("export", "--db", db, "-o", tmp_path / "out.db")
    assert folded("--db", tmp_path / "out.db", "--binary", BINARY) == TRUE_STACKS
    stackwell("export", "--db", db, "--binary", BINARY, "-o", tmp_path / "named.pb.gz")
    assert folded(tmp_path / "named.pb.gz") == TRUE_STACKS
    stackwell("export", "--db", db, "-o", tmp_path / "bare.pb.gz")
    assert folded(tmp_path / "bare.pb.gz") == {"lld-a.bin+0x17d4": 4096, "lld-a.bin+0x27d4": 1024}


def test_pushes_are_symbolized_later_and_the_cache_keeps_the_two_meanings_apart(db, start_daemon):
    settings = {"listen": ANY_PORT, "http": {"token": TOKEN}, "push": {"enabled": True}}
    daemon = start_daemon(symbols={"paths": [str(BINARY)]}, **settings)
    # lld's code is mapped from offset 0 too, where 0x17d4 is the address 0x27d4.
    mapped = heap(BINARY, [0x7F00_0000_17D4], start=0x7F00_0000_0000, limit=0x7F00_0000_5000)
    for name, body, frame in [("mapped", mapped, "index_"), ("relative", heap(BINARY, [0x17D4]), "parse")]:
        path = f"/ingest?name={name}&format=pprof&from={NOON}&until={NOON + 10}"
        assert get(daemon, path, "POST", body, Authorization=f"Bearer {TOKEN}").status == 200
        daemon.stop()
        daemon.start()  # It looks for frames to symbolize as it starts, and otherwise only now and then.
        query = f"SELECT frame FROM samples WHERE service = '{name}' AND frame NOT LIKE '%+0x%'"
        assert wait_for(lambda query=query: db.one(query)) == frame


def test_up_to_version_0_7_a_mapping_is_exactly_its_segment(file, debug_file):
    offset, address, size = native.code_segment(BINARY)
    load = 0x5500_0000_0000
    profile = file(heap(BINARY, [load + 0x17D4, load + 0x27D4], load + address, load + address + size, offset))
    for binary in (BINARY, debug_file):
        assert folded("--binary", binary, profile) == {"parse": 1, "index_": 2}


def test_a_program_without_a_build_id_is_taken_on_the_users_word(file):
    done = stackwell("folded", "--binary", BINARY, file(heap(BINARY, [0x17D4], identity="")))
    assert (done.stdout, done.stderr) == ("parse 1\n", "")


@pytest.mark.parametrize("flags", [["-shared", "-fPIC", "-Wl,-Ttext-segment=0x1000"], ["-no-pie"]], ids=["dyn", "exec"])
def test_with_no_limit_the_calls_tell_offsets_from_addresses(tmp_path, file, flags):
    # The code is so long that most numbers are in it both as an offset and as an address.
    source = "void sink(void) {} int main(void) { return 0; }"
    source += "".join(f"int f{i}(int x) {{ {'x += x / 3;' * (i % 7)} sink(); return x; }}" for i in range(300))
    binary = tmp_path / "app"
    subprocess.run(["cc", "-g", *flags, "-xc", "-", "-o", binary], input=source, text=True, check=True)
    after_calls = re.findall(r"\t(?:call|bl)\s.*<sink.*\n +(\w+):", native.run("objdump", "-d", binary))
    addresses = [int(address, 16) - 1 for address in after_calls[130:136]]
    names = {frames.split()[0]: i for i, frames in enumerate(native.addr2line(binary, addresses), 1)}
    offset, address, _ = native.code_segment(binary)
    assert (len(names), offset != address) == (6, True)
    for shift in (0, offset - address):
        assert folded("--binary", binary, file(heap(binary, [at + shift for at in addresses], limit=0))) == names
