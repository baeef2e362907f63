"""Writes small JFR chunks and pprof profiles, for input that no real producer gives on request."""

import struct

NOON = 1_750_000_000  # This Unix time is on the edge of a 10 s window.
SECOND = 10**9


def varint(value, groups=10):
    value &= 2**64 - 1
    out = bytearray()
    while value > 0x7F and len(out) < groups - 1:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])


def field(number, value):
    """Encodes one protobuf field: an integer as a varint, and text or bytes with their length."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def pprof(types, samples, *, time=NOON, duration=0, period=None, drop="", keep="", mapping_start=0x1000):
    """`types` are "name/unit". A sample is (stack, values) or (stack, values, labels).

    A stack is "root;leaf", or a list. A frame "a+b" has b inlined into a; a number is a bare address.
    """
    strings, functions, locations, out = {"": 0}, {}, {}, bytearray()

    def text(value):
        return strings.setdefault(value, len(strings))

    def value_type(spelling):
        return b"".join(field(i + 1, text(part)) for i, part in enumerate(spelling.split("/")))

    out += b"".join(field(1, value_type(spelling)) for spelling in types)
    for stack, values, *labels in samples:
        frames = [frame for frame in stack.split(";") if frame] if isinstance(stack, str) else stack
        ids = b"".join(varint(locations.setdefault(frame, len(locations) + 1)) for frame in reversed(frames))
        pairs = labels[0].items() if labels else ()
        tags = [
            field(3, field(1, text(k)) + (field(3, v) if isinstance(v, int) else field(2, text(v)))) for k, v in pairs
        ]
        out += field(2, field(1, ids) + b"".join(field(2, value) for value in values) + b"".join(tags))
    for frame, number in locations.items():
        names = [] if isinstance(frame, int) else frame.split("+") if isinstance(frame, str) else [frame]
        lines = [
            field(4, field(1, functions.setdefault(name, len(functions) + 1)) + field(2, 10 + number)) for name in names
        ]
        address = frame if isinstance(frame, int) else 0
        out += field(
            4, field(1, number) + field(2, int(address >= mapping_start)) + field(3, address) + b"".join(lines[::-1])
        )
    for name, number in functions.items():
        out += field(5, field(1, number) + field(2, text(name)) + field(4, text("main.go")) + field(5, 1))
    out += field(
        3, field(1, 1) + field(2, mapping_start) + field(3, 2**40) + field(4, 0x200) + field(5, text("/bin/app"))
    )
    out += field(7, text(drop)) + field(8, text(keep)) + field(9, int(time * SECOND)) + field(10, duration * SECOND)
    if period:
        out += field(11, value_type(period[0])) + field(12, period[1])
    return bytes(out) + b"".join(field(6, string) for string in strings)


def cpu_profile(stacks, **options):
    """Builds a Go CPU profile. `stacks` maps each stack to its number of 10 ms samples."""
    samples = [(stack, [count, count * 10**7]) for stack, count in stacks.items()]
    options = {"duration": 10, "period": ("cpu/nanoseconds", 10**7), **options}
    return pprof(["samples/count", "cpu/nanoseconds"], samples, **options)


def heap_profile(stacks, **options):
    """Builds a Go heap profile. `stacks` maps each stack to its bytes allocated and its bytes in use."""
    types = ["alloc_objects/count", "alloc_space/bytes", "inuse_objects/count", "inuse_space/bytes"]
    return pprof(types, [(stack, [a // 10, a, b // 10, b]) for stack, (a, b) in stacks.items()], **options)


# A "*" marks a reference into a pool, and "[]" an array.
COMMON_FIELDS = "startTime:long eventThread:*java.lang.Thread stackTrace:*StackTrace"
TYPES = {
    **dict.fromkeys(["long", "int", "boolean", "double", "java.lang.String"], ""),
    "Symbol": "string:java.lang.String",
    "Class": "name:*Symbol",
    "Method": "type:*Class name:*Symbol",
    "Frame": "method:*Method lineNumber:int",
    "StackTrace": "truncated:boolean frames:[]Frame",
    "java.lang.Thread": "javaName:java.lang.String",
    "jdk.GarbageCollection": "startTime:long",
    "jdk.ActiveSetting": "startTime:long id:long name:java.lang.String value:java.lang.String",
    # Extra fields, such as a fork of the JDK might add, come first here to show that fields are found by name.
    "jdk.ExecutionSample": "note:java.lang.String load:double " + COMMON_FIELDS,
    "jdk.CPUTimeSample": COMMON_FIELDS + " samplingPeriod:long",
    "jdk.ObjectAllocationSample": COMMON_FIELDS + " weight:long",
    "jdk.JavaMonitorEnter": COMMON_FIELDS + " duration:long",
    "jdk.SocketRead": COMMON_FIELDS + " duration:long",
    "jdk.ThreadStart": "startTime:long thread:*java.lang.Thread parentThread:*java.lang.Thread",
    "jdk.DataLoss": "startTime:long amount:long",
    "app.Tick": COMMON_FIELDS,
}
# A chunk has these only if it is built with them.
MORE_TYPES = {
    "profiler.WallClockSample": COMMON_FIELDS + " samples:int timeSpan:long",
    "jdk.ThreadAllocationStatistics": "startTime:long allocated:long thread:*java.lang.Thread",
    "jdk.ActiveRecording": "startTime:long recordingStart:long",
    "app.Late": COMMON_FIELDS,
    "jdk.JVMInformation": "startTime:long jvmStartTime:long pid:long",
    "float": "",
    "java.lang.Class": "name:*Symbol",
    "jdk.CPUInformation": "startTime:long hwThreads:int",
    "jdk.CPULoad": "startTime:long jvmUser:float jvmSystem:float",
    "jdk.ContainerCPUThrottling": "startTime:long cpuThrottledTime:long",
    "jdk.GCPhasePause": "startTime:long duration:long",
    "jdk.ResidentSetSize": "startTime:long size:long",
    "jdk.ObjectCount": "startTime:long gcId:int objectClass:*java.lang.Class count:long totalSize:long",
    "jdk.ObjectCountAfterGC": "startTime:long gcId:int objectClass:*java.lang.Class count:long totalSize:long",
    "profiler.Malloc": COMMON_FIELDS + " size:long contextId:long traceIdHi:long traceIdLo:long",
    "datadog.ExecutionSample": COMMON_FIELDS + " spanId:long",
    "app.Order": "startTime:long items:int isGift:boolean price:double note:java.lang.String clerk:*java.lang.Thread",
}
ALL_TYPES = TYPES | MORE_TYPES
# The decoder takes a chunk that does not declare jdk.GarbageCollection to come from a profiler other than the JDK's.
PROFILER_TYPES = {name: fields for name, fields in ALL_TYPES.items() if name != "jdk.GarbageCollection"}
TYPE_IDS = {name: 20 + 600 * i for i, name in enumerate(ALL_TYPES)}


def number(value):
    """Encodes a JFR integer. It is a varint whose ninth byte, if there is one, holds eight bits."""
    return varint(value, groups=9)


def string(text, encoding=3):
    """Encodes a JFR string. Encoding 3 is UTF-8, 4 is an array of UTF-16 units, and 5 is Latin-1."""
    if encoding == 4:
        data = text.encode("utf-16-be")
        units = struct.unpack(f">{len(data) // 2}H", data)
        return b"\4" + number(len(units)) + b"".join(map(number, units))
    data = text.encode("latin-1" if encoding == 5 else "utf-8", "surrogatepass")
    return bytes([encoding]) + number(len(data)) + data


def event(type_id, body):
    """Frames a JFR event. Its size is padded to four bytes, because the size counts itself."""
    size = 4 + len(number(type_id) + body)
    return (
        bytes([size & 0x7F | 0x80, size >> 7 & 0x7F | 0x80, size >> 14 & 0x7F | 0x80, size >> 21])
        + number(type_id)
        + body
    )


def metadata(types, nesting=0):
    """Encodes the metadata event that describes `types`. `nesting` adds that many levels of nested elements."""
    strings = {}

    def element(name, attributes, children=()):
        words = [name, len(attributes), *(str(part) for pair in attributes.items() for part in pair), len(children)]
        numbers = [word if isinstance(word, int) else strings.setdefault(word, len(strings)) for word in words]
        return b"".join(map(number, numbers)) + b"".join(children)

    def describe(spelling):
        name, kind = spelling.split(":")
        attributes = {"name": name, "class": TYPE_IDS[kind.lstrip("*[]")], "constantPool": str("*" in kind).lower()}
        return element("field", {**attributes, "dimension": int("[]" in kind)})

    classes = [
        element("class", {"id": TYPE_IDS[n], "name": n}, [describe(f) for f in fs.split()]) for n, fs in types.items()
    ]
    region = element("region", {}, [b""]) * nesting + element("region", {})
    root = element("root", {}, [element("metadata", {}, classes), region])
    return event(0, b"\0\0\0" + number(len(strings)) + b"".join(map(string, strings)) + root)


class Chunk:
    """Builds one JFR chunk: add events, and then call build().

    Times are in seconds after NOON. The JVM started `uptime` seconds before NOON, and its clock counts two ticks a
    nanosecond.
    """

    def __init__(self, start=0, duration=10, encoding=3, uptime=100):
        self.start, self.duration, self.encoding, self.uptime = start, duration, encoding, uptime
        self.body, self.pools = bytearray(), {}

    def constant(self, pool, value):
        entries = self.pools.setdefault(pool, {})
        return number(entries.setdefault(value, 2**40 + len(entries)))

    def thread(self, name):
        return self.constant("java.lang.Thread", string(name, self.encoding))

    def stack(self, stack):
        frames = b""
        for frame in reversed(stack.split(";")):
            owner, name = (self.constant("Symbol", string(part, self.encoding)) for part in frame.rsplit(".", 1))
            frames += self.constant("Method", self.constant("Class", owner) + name) + number(7)
        return self.constant("StackTrace", b"\0" + number(stack.count(";") + 1) + frames)

    def raw(self, name, time, rest, before=b""):
        self.body += event(TYPE_IDS[name], before + number(round((self.uptime + time) * 2 * SECOND)) + rest)
        return self

    def add(self, name, time, stack, *numbers, thread="main"):
        before = string("x") + bytes(8) if name == "jdk.ExecutionSample" else b""
        key = number(stack) if isinstance(stack, int) else self.stack(stack)
        return self.raw(name, time, self.thread(thread) + key + b"".join(map(number, numbers)), before)

    def cpu(self, time, stack="App.main", **options):
        return self.add("jdk.ExecutionSample", time, stack, **options)

    def setting(self, type_name, name, value, time=0):
        return self.raw("jdk.ActiveSetting", time, number(TYPE_IDS[type_name]) + string(name) + string(value))

    def build(self, types=TYPES, nesting=0):
        pools = b"".join(
            number(TYPE_IDS[pool])
            + number(len(entries))
            + b"".join(number(key) + value for value, key in entries.items())
            for pool, entries in self.pools.items()
        )
        checkpoint = event(1, b"\0\0\0\0" + number(len(self.pools)) + pools)
        description = metadata(types, nesting)
        at_checkpoint = 68 + len(self.body)
        at_metadata = at_checkpoint + len(checkpoint)
        clock = (
            (NOON + self.start) * SECOND,
            self.duration * SECOND,
            (self.uptime + self.start) * 2 * SECOND,
            2 * SECOND,
        )
        header = struct.pack(
            ">4sHH7qI", b"FLR", 2, 1, at_metadata + len(description), at_checkpoint, at_metadata, *clock, 1
        )
        return header + self.body + checkpoint + description


def still_open(chunk):
    """Sets the state byte of a built chunk, so that it looks as if a JVM were still writing it."""
    return chunk[:64] + b"\1" + chunk[65:]


def chunks_of(recording):
    """Yields the bytes of each chunk of a JFR recording."""
    while recording:
        size = int.from_bytes(recording[8:16], "big")
        yield recording[:size]
        recording = recording[size:]


def random_stacks(dice, count, depth=8):
    return [";".join(f"p.f{dice.getrandbits(32):x}" for _ in range(depth)) for _ in range(count)]
