"""Reads the replies of Pyroscope's querier into plain values, by the rules that its clients follow."""

import base64
import collections
import io


def stacks_of(flame, side=0, sides=1):
    """Returns the self value of each stack. It finds a box's parent by containment, as Grafana does.

    The boxes of a difference can have no width on one side, so there both sides are laid out together.
    """
    stacks, above = collections.Counter(), [(0, float("inf"), [])]
    for level in flame.get("levels", []):
        numbers, boxes, x = [int(number) for number in (level if isinstance(level, list) else level["values"])], [], 0
        for *triples, name in zip(*[iter(numbers)] * (3 * sides + 1), strict=True):
            gap, total, own = (sum(triples[i::3]) for i in range(3))
            x += gap
            (path,) = [path for start, end, path in above if start <= x and x + total <= end]
            boxes.append((x + own, x + total, [*path, flame["names"][name]]))
            stacks[";".join(boxes[-1][2][1:])] += triples[3 * side + 2]
            x += total
        above = boxes
    return {stack: value for stack, value in stacks.items() if value}


def sides_of(flame):
    return [stacks_of(flame, side, 2) for side in range(2)]


def stacks_of_tree(text):
    """Reads the tree format, from base64."""
    source, stacks = io.BytesIO(base64.b64decode(text)), {}

    def number():
        (byte,) = source.read(1)
        return byte if byte < 0x80 else byte & 0x7F | number() << 7

    def read_node(path):
        path = [*path, source.read(number()).decode()]
        stacks[";".join(path[1:])] = number()
        for _ in range(number()):
            read_node(path)

    read_node([])
    assert not source.read()
    return {stack: value for stack, value in stacks.items() if value}


def stacks_of_profile(profile, spelling="{name}"):
    """Adds up a pprof profile in JSON by stack. `spelling` can also have {file} and {line}."""
    strings, stacks = profile.get("stringTable"), collections.Counter()
    functions = {function["id"]: function for function in profile.get("function", [])}
    locations = {location["id"]: location for location in profile.get("location", [])}

    def spell(line):
        name, file = (strings[int(functions[line["functionId"]].get(key, 0))] for key in ("name", "filename"))
        return spelling.format(name=name, file=file, line=line.get("line", 0))

    for sample in profile.get("sample", []):
        (value,) = sample["value"]
        frames = [spell(line) for number in sample["locationId"] for line in locations[number]["line"]]
        stacks[";".join(reversed(frames))] += int(value)
    return dict(stacks)


def labels_of(item):
    return {label["name"]: label["value"] for label in item.get("labels", [])}


def points_of(reply):
    """Returns each series of SelectSeries as values by time, under the values of its labels."""
    return {
        ",".join(labels_of(series).values()): {int(p["timestamp"]): p.get("value", 0) for p in series["points"]}
        for series in reply.get("series", [])
    }


def exemplars_of(reply):
    """Lists the exemplars of SelectSeries or SelectHeatmap."""
    steps = [step for series in reply.get("series", []) for step in series.get("points") or series["slots"]]
    return [exemplar for step in steps for exemplar in step.get("exemplars", [])]
