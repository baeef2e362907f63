"""Symbolizes 100,000 addresses of one file with Stackwell and with addr2line, and compares answers and CPU time.

usage: symbol_speed.py [ELF-FILE]...
"""

import pathlib
import random
import re
import resource
import statistics
import sys
from collections.abc import Callable

import native
from harness import ROOT, stackwell

ADDRESSES = 100_000
RUNS = 5
FOLDER = ROOT / "build/bench"


def cpu_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        work()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return statistics.median(times)


def measure(binary: pathlib.Path) -> None:
    candidates = native.function_addresses(binary)
    addresses = random.Random(1).sample(candidates, min(ADDRESSES, len(candidates)))
    profile = FOLDER / "addresses.pb"
    profile.write_bytes(native.address_profile(binary, addresses))
    answers = native.by_address(profile, "--binary", binary)
    pairs = [
        pair for pair in zip(answers, native.addr2line(binary, addresses), strict=True) if re.search(r":\d+$", pair[1])
    ]
    (FOLDER / f"{binary.name}.differences").write_text("".join(f"{a}\n{b}\n\n" for a, b in pairs if a != b))

    listed = "\n".join(map(hex, addresses))
    theirs = cpu_seconds(lambda: native.run("addr2line", "-f", "-i", "-C", "-e", binary, input=listed))
    ours = cpu_seconds(lambda: stackwell("folded", "--by", "line", profile, "--binary", binary))
    unsymbolized = cpu_seconds(lambda: stackwell("folded", "--by", "line", profile))
    print(
        f"{binary.name}: {len(addresses)} addresses. addr2line {theirs:.2f} s; the whole of `folded` {ours:.2f} s, "
        f"and {unsymbolized:.2f} s with no --binary. {sum(a != b for a, b in pairs)} of {len(pairs)} answers differ"
    )


def build_cpp_program() -> pathlib.Path:
    """Builds a program that is mostly <regex>, which has the templates and the inlining of real C++."""
    source, binary = FOLDER / "patterns.cc", FOLDER / "patterns"
    source.write_text(
        "#include <regex>\n"
        'int main(int, char **v) { return std::regex_search(v[1], std::regex(v[2])) + std::wregex(L"a").flags(); }\n'
    )
    native.run("g++", "-g", "-O2", source, "-o", binary)
    return binary


FOLDER.mkdir(parents=True, exist_ok=True)
for file in [pathlib.Path(name) for name in sys.argv[1:]] or [ROOT / "build/stackwell", build_cpp_program()]:
    measure(file)
