"""Builds the C++ workload, and asks binutils about its files."""

import re
import subprocess

from builders import field
from harness import ROOT, report, stackwell

SOURCES = ROOT / "tests/workloads/native"
SAMPLING = ["env", "TCMALLOC_SAMPLE_PARAMETER=65536", "MALLOC_CONF=prof:true,prof_accum:true,lg_prof_sample:16"]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, **options).stdout


def compile_library(path, *flags):
    run("g++", "-g", "-O2", "-shared", "-fPIC", *flags, SOURCES / "pricing.cc", "-o", path)
    return path


def compile_shop(path, *flags):
    """Builds the C++ service, which must be in the same folder as libpricing.so. `flags` choose its allocator."""
    link = [f"-L{path.parent}", "-lpricing", "-Wl,-rpath,$ORIGIN,--no-as-needed", "-lprofiler"]
    run("g++", "-g", "-O2", "-Wall", "-Wextra", "-Werror", SOURCES / "shop.cc", "-o", path, *link, *flags)
    return path


def split(binary, stripped, debug, *options):
    run("objcopy", "--only-keep-debug", binary, debug)
    run("objcopy", "--strip-all", *options, binary, stripped)


def build_id(binary):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", binary))[1]


def code_segment(binary):
    """Returns the file offset, address and size of the executable segment."""
    found = re.search(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", run("readelf", "-lW", binary))
    return [int(number, 16) for number in found.groups()]


def function_addresses(binary, pattern="", step=1):
    rows = re.findall(r"^(\w+) (\w+) [tTwW] (.*)$", run("nm", "-S", "-C", binary), re.MULTILINE)
    spans = [(int(start, 16), int(size, 16)) for start, size, name in rows if re.search(pattern, name)]
    return sorted({address for start, size in spans for address in range(start, start + size, step)})


def addr2line(binary, addresses):
    """Returns the frames of each address, outermost first, in the form that `--by line` shows."""
    text = run("addr2line", "-a", "-f", "-i", "-C", "-e", binary, input="\n".join(map(hex, addresses)))
    stacks = []
    for block in re.split(r"^0x\w+\n", text, flags=re.MULTILINE)[1:]:
        lines = [re.sub(r" \(discriminator \d+\)|:[?0]$", "", line) for line in block.splitlines()]
        stacks.append(";".join(f"{name} {place}" for name, place in zip(lines[-2::-2], lines[::-2], strict=True)))
    return stacks


def address_profile(binary, addresses, *, name=None, identity=None, load=0x7F12_3450_0000, vdso=None):
    """Builds a CPU profile with one sample at each of the addresses. The samples' values are 1, 2, 3 and so on."""
    offset, address, size = code_segment(binary)
    load = 0 if "EXEC" in run("readelf", "-h", binary) else load
    start, limit = load + address // 4096 * 4096, load + (address + size + 4095) // 4096 * 4096
    identity = build_id(binary) if identity is None else identity
    strings = ["", "cpu", "nanoseconds", name or f"/srv/{binary.name}", identity, "[vdso]"]
    parts = [field(1, field(1, 1) + field(2, 2))]
    parts.append(
        field(3, b"".join(field(i + 1, n) for i, n in enumerate([1, start, limit, offset // 4096 * 4096, 3, 4])))
    )
    if vdso:
        parts.append(field(3, field(1, 2) + field(2, vdso) + field(3, vdso + 4096) + field(5, 5)))
    for i, at in enumerate(addresses, 1):
        parts.append(field(4, field(1, i) + field(2, 1) + field(3, load + at)) + field(2, field(1, i) + field(2, i)))
    return b"".join(parts + [field(6, string) for string in strings])


def by_address(*arguments, **options):
    """Returns the frames of each sample of an address_profile(), in the order of its addresses."""
    lines = stackwell("folded", "--by", "address", *arguments, **options).stdout.splitlines()
    pairs = sorted((int(value), stack) for stack, value in (line.rsplit(" ", 1) for line in lines))
    return [re.sub(r"(^|;)0x\w+ ", r"\1", stack) for _, stack in pairs]


def leaves(*arguments):
    return [row["name"] for row in report("top", *arguments)["rows"] if row["self"]]
