"""Times the JFR and pprof decoders against other implementations, and checks that the results agree."""

import json
import pathlib
import subprocess

import inputs
from harness import BINARY, ROOT, pprof_top
from measure import compare, duration, functions_in_top, run_once, side_by_side

TOOLS = BINARY.parent / "tests"
MERGED_PROFILES = 90


def stacks_of(text: str) -> dict[str, int]:
    return {stack: int(value) for stack, value in (line.rsplit(" ", 1) for line in text.splitlines())}


def measure_jfr(name: str, path: pathlib.Path, event: str, peers: pathlib.Path) -> None:
    converted = inputs.FOLDER / "converted.txt"
    weights = ["--alloc", "--total"] if event == "alloc" else []
    ours, jfrconv, grafana, jdk = side_by_side(
        [BINARY, "folded", "--raw", "--event", event, path],
        ["java", "-jar", inputs.jfrconv(), *weights, "-o", "collapsed", path, converted],
        [peers, "jfr", path],
        ["java", "-cp", inputs.FOLDER, "JdkReader", path, event],
        rounds=3,
    )
    stacks = stacks_of(ours.output)
    total = sum(stacks.values())
    assert stacks == stacks_of(jdk.output)
    converted_total = sum(int(line.rsplit(" ", 1)[1]) for line in converted.read_text().splitlines())
    found = json.loads(grafana.output)
    found_total = found["cpu"] if event == "cpu" else sum(value for key, value in found.items() if "bytes" in key)
    work = f"JFR, {name}, {path.stat().st_size / 1e6:.0f} MB"
    compare(work, ours.seconds, f"jfrconv, which finds {converted_total / total:.4%} of the total", jfrconv.seconds, 10)
    compare(work, ours.seconds, "the JDK's reader", jdk.seconds, 5)
    compare(work, ours.seconds, f"jfr-parser, which finds {found_total / total:.1%} of the total", grafana.seconds, 5)
    print(" ", run_once(TOOLS / "jfr_decode", path).output, end="")


def measure_pprof(peers: pathlib.Path) -> None:
    path = inputs.merged(MERGED_PROFILES)
    found = json.loads(run_once(TOOLS / "pprof_decode", path).output)
    found |= {mode + "-peer": json.loads(run_once(peers, mode, path).output) for mode in ("walk", "parse")}
    assert len({result["total"] for name, result in found.items() if name not in ("memcpy", "framing")}) == 1
    assert found["walk"]["grown_bytes"] == 0
    seconds = {name: result["seconds"] for name, result in found.items()}
    work = f"Every pprof field, {path.stat().st_size / 1e6:.1f} MB"
    compare(work, seconds["walk"], "protobuf-c", seconds["protobuf-c"], 10)
    compare(work, seconds["walk"], "pproflite", seconds["walk-peer"])
    print(f"  memcpy takes {duration(seconds['memcpy'])}, and the framing alone {duration(seconds['framing'])}")
    compare("pprof to aggregated stacks", seconds["aggregate"], "google/pprof's Parse", seconds["parse-peer"], 5)
    ours, theirs = side_by_side([BINARY, "top", path], [inputs.go_pprof(), "-top", path])
    assert functions_in_top(path) == pprof_top(path, *inputs.AS_RECORDED)
    compare("top on that file", ours.seconds, "pprof -top", theirs.seconds, 15)
    print(f"  to start the program takes {duration(side_by_side([BINARY, '--version'])[0].seconds)}")


def main() -> None:
    peers = inputs.build_go(ROOT / "tests/bench/peers")
    subprocess.run(["javac", "-d", inputs.FOLDER, ROOT / "tests/bench/JdkReader.java"], check=True)
    measure_jfr("events", inputs.storm(4), "alloc", peers)
    measure_jfr("constant pools", inputs.javac(), "cpu", peers)
    measure_pprof(peers)
