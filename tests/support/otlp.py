"""Builds OTLP profiles and reads them back, as the dictionaries of their JSON form. It shares nothing with the product.

The binary form is written by the table FIELDS, which has the field numbers of release 1.10 of the protocol.
"""

import collections
import json
import struct

from builders import NOON, SECOND, field, varint
from harness import get
from pushing import BEARER

PATH = "/v1development/profiles"
PROTOBUF, JSON = "application/x-protobuf", "application/json"

# Each message lists its fields in the order of their numbers. A "-" skips a number, and ":TYPE" names a field's type.
FIELDS = {
    "Request": "resourceProfiles:ResourceProfiles dictionary:Dictionary",
    "ResourceProfiles": "resource:Resource scopeProfiles:ScopeProfiles",
    "Resource": "attributes:KeyValue",
    "KeyValue": "key value:Value keyStrindex",
    "Value": "stringValue boolValue intValue - arrayValue:Array - - stringValueStrindex",
    "Array": "values:Value",
    "ScopeProfiles": "- profiles:Profile",
    "Profile": "sampleType:Type samples:Sample timeUnixNano:fixed durationNano periodType:Type period profileId:hex"
    " - - - attributeIndices:packed",
    "Type": "typeStrindex unitStrindex",
    "Sample": "stackIndex attributeIndices:packed linkIndex values:packed timestampsUnixNano:fixed",
    "Dictionary": "mappingTable:Mapping locationTable:Location functionTable:Function linkTable:Link stringTable"
    " attributeTable:Attribute stackTable:Stack",
    "Mapping": "memoryStart memoryLimit fileOffset filenameStrindex attributeIndices:packed",
    "Location": "mappingIndex address lines:Line",
    "Line": "functionIndex line",
    "Function": "nameStrindex systemNameStrindex filenameStrindex",
    "Link": "traceId:hex spanId:hex",
    "Attribute": "keyStrindex value:Value unitStrindex",
    "Stack": "locationIndices:packed",
}
SAMPLE_OF_1_9 = "stackIndex values:packed attributeIndices:packed linkIndex timestampsUnixNano:fixed"


def encode(message, name="Request", fields=FIELDS):
    out = b""
    for number, spelling in enumerate(fields[name].split(), 1):
        key, _, kind = spelling.partition(":")
        value = message.get(key, [])
        if kind == "packed":
            out += field(number, b"".join(map(varint, value))) if value else b""
            continue
        for item in value if isinstance(value, list) else [value]:
            if kind == "fixed":
                out += varint(number << 3 | 1) + struct.pack("<Q", item)
            else:
                out += field(
                    number, bytes.fromhex(item) if kind == "hex" else encode(item, kind, fields) if kind else item
                )
    return out


def any_value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    return {{bool: "boolValue", int: "intValue", str: "stringValue"}[type(value)]: value}


class Request:
    """Times are in seconds after `start`. A stack is "root;leaf" or a list, as for builders.pprof()."""

    def __init__(self, start=NOON):
        self.start = start
        self.resources = []
        names = ("mapping", "location", "function", "link", "attribute", "stack")
        self.tables = {"string": {'""': 0}, **{name: {"{}": 0} for name in names}}

    def position(self, table, entry):
        return self.tables[table].setdefault(json.dumps(entry), len(self.tables[table]))

    def attributes(self, pairs):
        entries = ({"keyStrindex": self.position("string", k), "value": any_value(v)} for k, v in pairs.items())
        return [self.position("attribute", entry) for entry in entries]

    def mapping(self, name, start, limit, offset=0, build_id=None):
        attributes = self.attributes({"process.executable.build_id.gnu": build_id} if build_id else {})
        place = {"memoryStart": start, "memoryLimit": limit, "fileOffset": offset}
        name = self.position("string", name)
        return self.position("mapping", {**place, "filenameStrindex": name, "attributeIndices": attributes})

    def location(self, frame):
        """A frame is a name, "caller+inlined", or a pair of a mapping and an address."""
        if isinstance(frame, tuple):
            return self.position("location", {"mappingIndex": frame[0], "address": frame[1]})
        functions = ({"nameStrindex": self.position("string", name)} for name in reversed(frame.split("+")))
        return self.position(
            "location", {"lines": [{"functionIndex": self.position("function", f)} for f in functions]}
        )

    def nanoseconds(self, seconds):
        return self.start * SECOND + round(seconds * SECOND)

    def sample(self, stack, values=(), times=(), attributes=None, link=None):
        """`link` is a trace id and a span id."""
        frames = stack.split(";") if isinstance(stack, str) else stack
        return {
            "stackIndex": self.position("stack", {"locationIndices": [self.location(f) for f in reversed(frames)]}),
            "attributeIndices": self.attributes(attributes or {}),
            **({"linkIndex": self.position("link", {"traceId": link[0], "spanId": link[1]})} if link else {}),
            "values": list(values),
            "timestampsUnixNano": [self.nanoseconds(time) for time in times],
        }

    def value_type(self, spelling):
        name, unit = (self.position("string", part) for part in spelling.split("/"))
        return {"typeStrindex": name, "unitStrindex": unit}

    def profile(self, sample_type, samples, time=0, duration=10, **more):
        times = {"timeUnixNano": self.nanoseconds(time), "durationNano": round(duration * SECOND)}
        return {"sampleType": self.value_type(sample_type), "samples": samples, **times, **more}

    def cpu(self, samples, **options):
        """Builds a profile as OpenTelemetry's eBPF profiler does, at 20 samples a second."""
        period = {"periodType": self.value_type("cpu/nanoseconds"), "period": SECOND // 20}
        return self.profile("samples/count", samples, **period, **options)

    def add(self, resource, *profiles):
        attributes = [{"key": key, "value": any_value(value)} for key, value in resource.items()]
        self.resources.append({"resource": {"attributes": attributes}, "scopeProfiles": [{"profiles": list(profiles)}]})
        return self

    def message(self):
        dictionary = {f"{name}Table": [json.loads(entry) for entry in table] for name, table in self.tables.items()}
        return {"resourceProfiles": self.resources, "dictionary": dictionary}

    def json(self):
        return json.dumps(self.message()).encode()

    def binary(self, **fields):
        return encode(self.message(), fields={**FIELDS, **fields})


def post(daemon, body, content_type=PROTOBUF, **headers):
    return get(daemon, PATH, "POST", body, **{"Content-Type": content_type, **BEARER, **headers})


Row = collections.namedtuple("Row", "resource type stack attributes link second")


def totals(*messages):
    """Adds up the values of messages in JSON form, by all that describes them. A second is counted by its end."""
    sums = collections.Counter()
    for message in messages:
        for row, value in values_of(message, message.get("dictionary", {})):
            sums[row] += value
    return sums


def values_of(message, tables):
    def text(entry, key):
        return entry.get(key) or tables["stringTable"][entry.get(key + "Strindex", 0)]

    def pair(entry):
        (kind, value), *_ = entry["value"].items()
        return text(entry, "key"), tables["stringTable"][value] if kind == "stringValueStrindex" else str(value)

    def stack(position):
        locations = (tables["locationTable"][i] for i in tables["stackTable"][position]["locationIndices"])
        functions = [tables["functionTable"][line["functionIndex"]] for at in locations for line in at["lines"]]
        return ";".join(text(function, "name") for function in reversed(functions))

    for resource in message.get("resourceProfiles", []):
        origin = frozenset(map(pair, resource["resource"].get("attributes", [])))
        for profile in (profile for scope in resource["scopeProfiles"] for profile in scope["profiles"]):
            kind = "/".join(text(profile["sampleType"], part) for part in ("type", "unit"))
            end = int(profile["timeUnixNano"]) + int(profile.get("durationNano", 0))
            for sample in profile["samples"]:
                attributes = frozenset(pair(tables["attributeTable"][i]) for i in sample.get("attributeIndices", []))
                link = tables["linkTable"][sample["linkIndex"]] if sample.get("linkIndex") else {}
                times = sample.get("timestampsUnixNano") or [end] * len(sample["values"])
                common = (origin, kind, stack(sample["stackIndex"]), attributes, frozenset(link.items()))
                for time, value in zip(times, sample.get("values") or [1] * len(times), strict=True):
                    yield Row(*common, -(-int(time) // SECOND)), int(value)
