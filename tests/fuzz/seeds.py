"""Provides the seed inputs of each fuzzer: real files, and small built ones in which a mutation has more effect."""

import gzip
import json
import sqlite3
import struct
import subprocess
import tempfile

import otlp
from builders import ALL_TYPES, Chunk, cpu_profile, field, heap_profile, pprof
from harness import DATA, ROOT, unpacked

BLOCK_PREFIX_BYTES = 9
HEAD_COLUMNS, BODY_COLUMNS = 5, 21


def real(*patterns: str) -> list[bytes]:
    paths = sorted(path for pattern in patterns for path in DATA.glob(pattern))
    return [unpacked(path.name) for path in paths if ".tsv" not in path.name]


def jfr() -> list[bytes]:
    busy = Chunk().setting("jdk.ExecutionSample", "period", "10 ms").cpu(1, "A.run;B$$Lambda$1/0x1.go")
    busy.add("jdk.CPUTimeSample", 2, "A.run", 7).add("jdk.ObjectAllocationSample", 3, "A.new", 2**30)
    busy.add("jdk.JavaMonitorEnter", 4, "A.lock", 5).add("jdk.SocketRead", 15, 99, 5).raw("jdk.DataLoss", 5, b"\1")
    built = [Chunk(encoding=encoding).cpu(1, "É.é").build() for encoding in (3, 4, 5)]
    measured = Chunk().setting("jdk.JavaMonitorEnter", "threshold", "10 ms").add("jdk.JavaMonitorEnter", 1, "A.b", 5)
    measured.raw("jdk.CPUInformation", 0, b"\2").raw("jdk.GCPhasePause", 1, b"\7").raw("jdk.ResidentSetSize", 1, b"\7")
    for time in (1, 2):
        measured.raw("jdk.CPULoad", time, b"\x3e" * 8).raw("jdk.ContainerCPUThrottling", time, bytes([time]))
        measured.raw("jdk.ObjectCount", time, b"\7\1\2\3").add("profiler.Malloc", time, "A.b", 8, 1, 2, 3)
    built.append(measured.add("datadog.ExecutionSample", 1, "A.b", 5).build(ALL_TYPES))
    return [*built, busy.build(), busy.build() + Chunk(10).cpu(11).build(), *real("ap-killed*", "jdk17-live2*")]


def profiles() -> list[bytes]:
    labelled = pprof(["space/kB"], [(["a+b", 0x1234], [5], {"request": "r", "bytes": 8})], drop="b", keep="c")
    built = [cpu_profile({"main;work": 3, "main": 1}), heap_profile({"main;new": (100, 50)}), labelled]
    zstd = subprocess.check_output(["zstd"], input=labelled)
    return [*built, gzip.compress(labelled, mtime=0), zstd, *real("go126-[bcg]*.pb.gz", "go119-mutex-seq1*")]


def texts() -> list[bytes]:
    frame = {"functionName": "", "url": "file:///a.js", "lineNumber": 1}
    nodes = [
        {"id": 1, "callFrame": {"functionName": "(root)"}, "children": [2, 3]},
        {"id": 2, "callFrame": {"functionName": "(idle)"}},
        {"id": 3, "callFrame": frame, "parent": 1},
    ]
    v8 = {"nodes": nodes, "startTime": 1, "endTime": 90, "samples": [2, 3, 3], "timeDeltas": [9, -1, 2.5], "x": {}}
    symbols = b"--- symbol\nbinary=a\n0x11 malloc\n0x20 f<0000000000001139>--operator--\n---\n--- profile\n"
    java = b"8 1 @ 0x3 0x4\n 0x3 A.b (A.java:-1)\n 0x4 read (/lib/a.so)\n"
    built = [
        b"main;work (a.py:3) 12\nmain 1\n",
        b"# a: 1\r#b;c; 1 1.5\rmain;d 2 2e3\r",
        json.dumps(v8).encode(),
        b"# ========\nx\na b 1/2 [003] U 1.5: 7 cpu-clock:\n\t10 _Z1fv+0x1\n a.c:2 (inlined)\n\t10 [unknown] (/a)\n",
        b"a 1 1.5: s:s: x=1               10 f (/a)\na 1 2.5: PERF_RECORD_EXIT(1:1)\na 1          5 c:u: 1 g (/b)\n",
        b"panic: a\ngoroutine 1 gp=0x1 [idle]:\nm.(*T).f(...)\n\t/a.go:1 +0x1 fp=0x2\n...9 frames elided...\n"
        b"runtime.goexit({})\n\t/b.s:2\ncreated by m.g\ngoroutine 1 [a]:\n...additional frames elided...\n",
        symbols + b"heap profile: -1: -8 [1: 8] @ heap/4\n-1: -8 [1: 8] @ 0x11 0x21\n10-30: /lib/libjemalloc.so\n",
        symbols + struct.pack("<9Q", 0, 3, 0, 1, 0, 4, 2, 0x11, 0x20),
        b"--- heapz 1 ---\nformat = java\nresolution = bytes\n" + java,
        b"--- contentionz 1 ---\nformat = java\nresolution = microseconds\nsampling period = 9\n" + java,
        struct.pack("<12I", 0, 3, 1, 10, 0, 1, 2, 3, 4, 0, 1, 0) + java,
        b"--- threadz 1 ---\n--- Thread 1 (name: a/1) stack: ---\n PC: 0x11 0x11\n creator: 0x21: f\n"
        b"--- Thread 2\n [same as previous thread]\n---- no stack trace for 1\n--- Memory map: ---\n10-30: /a\n",
    ]
    return [*built, *real("*.heap.gz", "*.prof.gz", "*-[gm]*-debug1.txt.gz")]


def columns_of(part: bytes, count: int) -> list[bytes]:
    """Decompresses the head or the body of a block. Its zstd frames must be single-segment, with no checksum."""
    columns, has_tags, data = [b""] * count, part[BLOCK_PREFIX_BYTES - 1] > 1, part[BLOCK_PREFIX_BYTES:]
    for tag in range(count):
        if not data or (has_tags and data[0] != tag):
            continue
        data = data[has_tags:]
        at, is_last = 5 + (1, 2, 4, 8)[data[4] >> 6], False
        while not is_last:
            header = int.from_bytes(data[at : at + 3], "little")
            is_last, at = header & 1, at + 3 + (1 if header >> 1 & 3 == 1 else header >> 3)
        columns[tag], data = subprocess.check_output(["zstd", "-d"], input=data[:at]), data[at:]
    return columns


def segments() -> list[bytes]:
    seeds = [[b"[1,20,3]", b'{"0 0":{"1 10":[1,2]},"3 4":{"2 -5":[7]}}']]
    for name in ("format-1.db.gz", "format-2.db.gz"):
        with tempfile.NamedTemporaryFile() as file:
            file.write(unpacked(name))
            file.flush()
            blocks = sqlite3.connect(f"file:{file.name}?immutable=1", uri=True).execute("SELECT head, body FROM _block")
            seeds += [columns_of(head, HEAD_COLUMNS) + columns_of(body, BODY_COLUMNS) for head, body in blocks]
    return [b"".join(struct.pack("<H", len(column)) + column for column in seed) for seed in seeds]


def configs() -> list[bytes]:
    manual = "".join(page.read_text() for page in sorted((ROOT / "docs").glob("*.md")))
    examples = [part.split("```")[0] for part in manual.split("```yaml\n")[1:]]
    return [text.encode() for text in examples]


def target_lists() -> list[bytes]:
    labels = {"job": "api", "__scheme__": "https", "__meta": None, "shard": 1.5, "note": "\N{ROCKET} \ud800 \0"}
    return [
        json.dumps([{"targets": ["api:6060", "[::1]:80"], "labels": labels}, {"targets": None}, None]).encode(),
        json.dumps([None, {"targets": ["a"], "labels": {"__a": '\N{ROCKET}"}'}}, 1] * 150, indent=0).encode(),
        b'[{"Targets": [":1"], "labels": {"instance": "\xff", "service": "a"}}]',
        b"- targets: &all [a:1, b]\n  labels: &common {env: ~, on: true}\n"
        b'- {targets: *all, labels: {<<: [*common], service_name: "\\0b"}}\n---\n- x\n',
    ]


def pushes() -> list[bytes]:
    series = {"labels": [{"name": "service_name", "value": "api"}], "samples": [{"rawProfile": "AAEC"}]}
    return [
        json.dumps({"series": [series], "start": "1", "matchers": ["{}"]}).encode(),
        field(1, field(1, field(1, "__delta__") + field(2, "false")) + field(2, field(1, "profile"))),
        b'app.cpu{env=prod,instance=a}\n1798156800\nnow-1h\nfolded\n100\nbytes\nsum\n{"delay":{"cumulative":true}}',
    ]


def otlp_requests() -> list[bytes]:
    request = otlp.Request()
    traced = {"attributes": {"thread.name": "[a tid=1]", "request": 7, "span id": "9"}, "link": ("ab" * 16, "cd" * 8)}
    native = request.mapping("/bin/app", 0x1000, 0x2000, build_id="ab12")
    samples = [
        request.sample(["java/lang/Thread.run", "a+_ZN1a1bEv", (native, 0x1010)], times=[1, 1.5, 7], **traced),
        request.sample("main;work", values=[3, 4], times=[2, 3]),
    ]
    request.add({"service.name": "api", "host.name": "a", "process.pid": 1}, request.cpu(samples))
    heap = [request.sample("main;keep", values=[8])]
    request.add({"process.pid": 2}, *(request.profile(name, heap) for name in ("inuse_objects/count", "live/By")))
    binary = request.binary()
    files = [(DATA / name).read_bytes() for name in ("collector-cpu.otlp", "jfrconv-cpu.otlp")]
    return [binary, binary * 2, struct.pack(">I", len(binary)) + binary, request.json(), *files]


def querier_requests() -> list[bytes]:
    kind = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
    base = {"profileTypeID": kind, "labelSelector": '{service_name="api",__name__=~"p.*"}', "start": 1, "end": 99000}
    site = {"stackTraceSelector": {"callSite": [{"name": "main"}]}}
    requests = [
        {"matchers": ['{zone!="a"}'], "labelNames": ["zone"]},
        base | site | {"step": 5, "groupBy": ["zone", "span_id"], "exemplarType": 2},
        base | {"step": 5, "queryType": 2, "exemplarType": 3, "limit": 1},
        base | {"spanSelector": ["00000000000000a1"], "maxNodes": 2},
        base | {"stackTraceSelector": {"goPgo": {"keepLocations": 1, "aggregateCallees": True}}},
        base | {"profileIdSelector": ["00000000-0000-2710-0000-000000000001"]},
        *(base | site | {"format": number} for number in range(5)),
        {"left": base | {"maxNodes": 1}, "right": base | site},
    ]
    binary = [field(1, name) + field(2, "{}") for name in (kind, "memory:inuse_space:bytes:space:bytes")]
    return [*(json.dumps(request).encode() for request in requests), *binary]


SEEDS = {
    "jfr": jfr,
    "pprof": profiles,
    "otlp": otlp_requests,
    "text": texts,
    "symbols": lambda: [b"num_symbols: 1\n0x10 main.run\n0x20\t_ZN4shop5priceIiEEvT_--operator--\n0x30 ??\n"],
    "selector": lambda: [b'{env="prod",instance=~"h.*",a!~"x|y",b!=\'\\\'\'}\nprod', b"service_name=api"],
    "times": lambda: [b"23:50\n00:10", b"2026-12-25T03:10:00.5+01:00\nnow", b"-1h30m", b"1798156800.25", b"1.5 GiB"],
    "segment": segments,
    "config": configs,
    "discovery": target_lists,
    "push": pushes,
    "querier": querier_requests,
}
