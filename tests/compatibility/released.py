"""Puts the questions of a recorded release to the binary under test, and compares the replies with the recorded ones.

The recording script and the tests both ask through this module. It relies on no log line or other wording, so that it
works with the binary of any release.
"""

import collections
import contextlib
import csv
import gzip
import http.client
import io
import json
import lzma
import math
import pathlib
import re
import shlex
import subprocess
import tarfile
import types

from harness import BINARY, DATA, ENVIRONMENT, PATIENCE_SECONDS, Database, free_port, stackwell, wait_for

RELEASE = pathlib.Path(__file__).with_name("release-0.1.0")
FOREVER = "36500d"  # The data is old, and must be neither sealed nor deleted whenever the tests run.
NEW_EVENT = "newcomer"  # Tests add data under this event, and the answers leave it out.
# These JSON members hold wording or colours. Their types are recorded, but not their values.
PRESENTATION = {"note", "title", "headline", "color", "Color", "Display"}
# These members tell the items of an array apart.
IDENTITY = ("name", "group", "address", "service", "instance", "event", "kind", "labels", "start_time", "reason")


def lines_of(name):
    """The lines of a file of the release, without comments and blank lines. A backslash continues a line."""
    text = re.sub(r" *\\\n *", " ", (RELEASE / name).read_text())
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def facts_by_question(name):
    """Reads a file in which each question is followed by the indented facts that hold for its reply."""
    sections = {}
    for line in lines_of(name):
        if line.startswith(" "):
            sections[next(reversed(sections))].append(line.strip())
        else:
            sections[line] = []
    return sections


def unpack(folder):
    """Puts the database of the release into `folder`, with the files that were imported into it."""
    with tarfile.open(RELEASE / "fixture.tar.xz") as archive:
        for member in archive:
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return Database(folder / "profiles.db")


def recorded_answers():
    return json.loads(lzma.decompress((RELEASE / "answers.json.xz").read_bytes()))


def words_of(line, **places):
    """Splits a command line, and fills in $DATA and the other placeholders."""
    places = {"DATA": DATA, **places}
    return [re.sub(r"\$([A-Z]+)", lambda match: str(places[match[1]]), word) for word in shlex.split(line)]


class Server:
    """A running `stackwell run`, which is ready once its constructor returns."""

    def __init__(self, folder, *flags, config=None):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / f"{self.port}.log"
        if config is not None:
            storage = {"retention": FOREVER, "seal_after": FOREVER}
            (folder / f"{self.port}.yaml").write_text(json.dumps({"storage": storage, **config}))
            flags = (*flags, "--config", f"{self.port}.yaml")
        with self.log.open("w") as log:
            command = [BINARY, "run", *map(str, flags), "--listen", f"127.0.0.1:{self.port}"]
            self.process = subprocess.Popen(command, cwd=folder, stderr=log, env=ENVIRONMENT)
        try:
            wait_for(self.is_ready)
        except BaseException:
            self.process.kill()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert self.process.wait(PATIENCE_SECONDS) == 0, self.log.read_text()

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(ConnectionError):
            return self.request("GET", "/readyz").status == 200

    def request(self, method, path, body=None, headers=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)) as link:
            link.request(method, path, body, headers or {})
            reply = link.getresponse()
            return types.SimpleNamespace(status=reply.status, type=reply.headers.get_content_type(), body=reply.read())

    def metric(self, name):
        """The values of all series of one metric."""
        text = self.request("GET", "/metrics").body.decode()
        return [float(value) for value in re.findall(rf"^{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE)]


def collector(db, hub_url):
    """Starts a daemon that writes, with the JFR target and the destination that the release had."""
    target = {"service": "tailed", "instance": "jvm-2", "jfr": "repository", "interval": "100ms", "threads": True}
    config = {"targets": [target], "forward": [{"name": "hub", "url": hub_url}], "push": {"enabled": True}}
    return Server(db.path.parent, "--db", db, config=config)


def ask(question, db, server):
    """Returns the bytes of the reply. The first word of a question says who is asked; questions.txt lists the words."""
    who, rest = question.split(" ", 1)
    if who in ("sql", "extension"):
        done = db.shell(rest, extended=who == "extension")
        assert done.returncode == 0, f"{question}: {done.stderr}"
        return (done.stdout or "[]").encode()
    if who == "stackwell":
        return stackwell(*words_of(rest), cwd=db.path.parent, text=False).stdout
    path, _, body = rest.partition(" ")
    reply = server.request(who, path, body or None, {"Content-Type": "application/json"} if body else None)
    assert reply.status == (400 if "no_such_parameter" in path else 200), f"{question}: {reply.status} {reply.body}"
    return reply.body


def read_message(data):
    """The fields of a protocol buffer, as lists by field number. Only varints are decoded."""
    stream, fields = io.BytesIO(data), collections.defaultdict(list)
    while stream.tell() < len(data):
        number, wire_type = divmod(read_varint(stream), 8)
        if wire_type == 0:
            fields[number].append(read_varint(stream))
        else:
            fields[number].append(stream.read(read_varint(stream) if wire_type == 2 else {1: 8, 5: 4}[wire_type]))
    return fields


def read_varint(stream):
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return value | byte << shift


def numbers_in(values):
    """The numbers of a repeated field, whether it is packed or not."""
    numbers = []
    for value in values:
        if isinstance(value, int):
            numbers.append(value)
            continue
        stream = io.BytesIO(value)
        while stream.tell() < len(value):
            numbers.append(read_varint(stream))
    return numbers


def add_up(pairs):
    """Sorted rows of a stack and its sum, so that neither the order of samples nor their splitting matters."""
    sums = collections.Counter()
    for stack, value in pairs:
        sums[stack] += value
    return [[stack, value] for stack, value in sorted(sums.items()) if value]


def pprof_content(data):
    """The samples of each type, by stacks that spell out addresses, mappings, inlining, files and lines."""
    profile = read_message(gzip.decompress(data))
    strings = [string.decode() for string in profile[6]]

    def table(number):
        return {message[1][0]: message for message in map(read_message, profile[number])}

    def spell(message, *kinds):
        """`kinds` has, for each field to show, its number and whether it holds a string."""
        values = [(sum(message[number]), is_text) for number, is_text in kinds]
        return " ".join(strings[value] if is_text else str(value) for value, is_text in values)

    mappings = {n: spell(m, (5, True), (6, True), (2, False), (3, False), (4, False)) for n, m in table(3).items()}
    functions = {n: spell(f, (2, True), (4, True), (5, False)) for n, f in table(5).items()}
    locations = {}
    for number, location in table(4).items():
        lines = [f"{functions[line[1][0]]}:{sum(line[2])}" for line in map(read_message, location[4])]
        locations[number] = f"{' in '.join(lines)} at {sum(location[3]):#x} of {mappings.get(sum(location[2]))}"
    samples = [
        (";".join(locations[number] for number in reversed(numbers_in(sample[1]))), numbers_in(sample[2]))
        for sample in map(read_message, profile[2])
    ]
    names = [spell(read_message(sample_type), (1, True), (2, True)) for sample_type in profile[1]]
    content = {name: add_up((stack, values[i]) for stack, values in samples) for i, name in enumerate(names)}
    return {"types": dict(enumerate(names)), "period": sum(profile[12]), "samples": content}


def tree_stacks(reply):
    path, nodes = [], reply.pop("nodes")
    functions = reply.pop("functions")
    for depth, function, value in zip(nodes[::3], nodes[1::3], nodes[2::3], strict=True):
        path[depth:] = ["{name} ({short})".format(**functions[function])]
        yield ";".join(path), value


def flame_stacks(reply):
    names = ["{FullName} {FileName} {Inlined} {Self}".format(**source) for source in reply.pop("Sources")]
    return [(";".join(names[i] for i in stack["Sources"]), stack["Value"]) for stack in reply.pop("Stacks")]


def without_presentation(value):
    if isinstance(value, dict):
        return {key: without_presentation(item) for key, item in value.items() if key not in PRESENTATION}
    if isinstance(value, list):
        return [without_presentation(item) for item in value if NEW_EVENT not in str(item)]
    return value


def content_of(question, data):
    """What a reply says, as a JSON value, less what a program cannot rely on: wording, numbering and order of ties."""
    if data.startswith(b"\x1f\x8b"):
        return json.loads(json.dumps(pprof_content(data)))
    if question.startswith(("stackwell folded", "GET /api/v1/folded")):
        pairs = (line.rsplit(" ", 1) for line in data.decode().splitlines())
        return add_up((stack, int(value)) for stack, value in pairs)
    if "csv" in question:
        return sorted(csv.DictReader(io.StringIO(data.decode())), key=lambda row: row.get("name", ""))
    reply = without_presentation(json.loads(data))
    if isinstance(reply, list):
        return reply
    if "nodes" in reply:
        reply["stacks"] = add_up(tree_stacks(reply))
    if "Stacks" in reply:
        reply["stacks"] = add_up(flame_stacks(reply))
    if "flamegraph" in reply:
        names = reply["flamegraph"].pop("names")
        for level in reply["flamegraph"]["levels"]:
            level["values"][3::4] = [names[int(index)] for index in level["values"][3::4]]
    # The querier's lists become objects, which a later release may add to.
    if "names" in reply:
        reply["names"] = dict.fromkeys(reply["names"], True)
    if "profileTypes" in reply:
        reply["profileTypes"] = {item["ID"]: item for item in reply["profileTypes"]}
    # The values by which `top` ranks its rows come in the same order however ties are broken.
    if "groups" in reply:
        reply["ranking"] = [row.get("cum" if "--sort cum" in question else "self") for row in reply["rows"]]
    for member in ("rows", "groups", "series", "targets", "gaps"):
        if member in reply:
            reply[member].sort(key=lambda item: [str(item.get(key)) for key in IDENTITY])
    return reply


def answers_to(questions, db):
    with Server(db.path.parent, "--db", db) as server:
        return {question: content_of(question, ask(question, db, server)) for question in questions}


def differences(recorded, actual, path=""):
    """Yields each way in which `actual` departs from `recorded`. The one thing allowed is a new member of an object."""
    if isinstance(recorded, dict) and isinstance(actual, dict):
        for key, value in recorded.items():
            if key in actual:
                yield from differences(value, actual[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is missing"
    elif isinstance(recorded, list) and isinstance(actual, list):
        if len(recorded) != len(actual):
            yield f"{path} has {len(actual)} items, and had {len(recorded)}"
        for index, (before, now) in enumerate(zip(recorded, actual, strict=False)):
            yield from differences(before, now, f"{path}[{index}]")
    elif type(recorded) is float and type(actual) is float:
        # The tolerance allows for another order of addition. It is well under a millisecond of a Unix time.
        if not math.isclose(recorded, actual, rel_tol=1e-13):
            yield f"{path} is {actual!r}, and was {recorded!r}"
    elif type(recorded) is not type(actual) or recorded != actual:
        yield f"{path} is {actual!r:.200}, and was {recorded!r:.200}"


JSON_TYPES = {dict: "object", list: "array", str: "string", int: "number", float: "number", bool: "boolean"}


def json_facts(values, path=""):
    """Yields the path and the types of each member. A member that only some items of an array have is also `absent`."""
    kinds = {"absent" if value is ... else JSON_TYPES.get(type(value), "null") for value in values}
    # Any report may come to carry a warning.
    if path.endswith(".note") and kinds <= {"null", "string"}:
        kinds = {"null", "string"}
    yield f"{path or '.'} {'|'.join(sorted(kinds))}"
    objects = [value for value in values if isinstance(value, dict)]
    for key in dict.fromkeys(key for value in objects for key in value):
        yield from json_facts([value.get(key, ...) for value in objects], f"{path}.{key}")
    if items := [item for value in values if isinstance(value, list) for item in value]:
        yield from json_facts(items, f"{path}[]")


def metric_facts(text):
    for name, kind in re.findall(r"^# TYPE (\S+) (\S+)$", text, re.MULTILINE):
        yield f"{name} {kind}"
        for labels in re.findall(rf"^{name}(?:{{(.*)}})? [-+.\de]+$", text, re.MULTILINE):
            yield f"{name} has a value"
            for label, value in re.findall(r'(\w+)="(.*?)"', labels):
                yield f'{name} {label}="{value}"'


def facts_of(question, data):
    """The names, types and positions in a reply, one fact to a line. A later release may add facts."""
    if question.startswith(("sql ", "extension ")):
        rows = json.loads(data)
        storage_classes = {int: "integer", float: "real", str: "text", type(None): "null"}
        return [
            f"{position} {name} {'|'.join(sorted({storage_classes[type(row[name])] for row in rows}))}"
            for position, name in enumerate(rows[0], 1)
        ]
    if "csv" in question:
        return [f"{position} {name}" for position, name in enumerate(next(csv.reader(io.StringIO(data.decode()))), 1)]
    if question == "GET /metrics":
        return list(dict.fromkeys(metric_facts(data.decode())))
    return list(json_facts([json.loads(data)]))
