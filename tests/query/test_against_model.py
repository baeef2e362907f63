"""Random selections, filters, groups and trees give what the plainest code gives, in plain and in sealed hours."""

import dataclasses
import math
import random
import re

import pytest

from harness import folded, report, stackwell
from model import HOURS, START, add_up, functions_of, group_of, make_model, stacks_of

SELECTORS = {
    'zone="east"': lambda keys: keys.get("zone") == "east",
    'service="jvm"': lambda keys: keys["service"] == "jvm",
    'route="/a"': lambda keys: keys.get("route") == "/a",
    'route!="/a",instance=~"a|j"': lambda keys: keys.get("route") != "/a" and keys["instance"] != "b",
    'thread=~"exec-1.*"': lambda keys: keys.get("thread", "").startswith("exec-1"),
    'thread_pool="exec-*"': lambda keys: keys.get("thread_pool") == "exec-*",
}
GROUPS = ["instance", "zone", "service", "route", "thread", "thread_pool", "zone,route", "service,thread_pool,route"]
FILTERS = {
    "--focus": ["f1", "f[23]", r"\[thread exec"],
    "--ignore": ["f4", r"\[thread main"],
    "--hide": ["f0", "f[0-4]"],
}
SEEDS = range(25)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("model"))


def has(stack, pattern):
    return any(re.search(pattern, name) for name in stack)


def random_view(dice, samples):
    """Returns some options, and the samples as a report with those options must see them."""
    flags = ["--unit", "ns"]
    if dice.random() < 0.5:
        select = dice.choice(sorted(SELECTORS))
        flags += ["--select", select]
        samples = [sample for sample in samples if SELECTORS[select](sample.keys)]
    shows_threads = dice.random() < 0.2
    filters = {option: dice.choice(patterns) for option, patterns in FILTERS.items() if dice.random() < 0.25}
    flags += ["--threads"] * shows_threads + [f"{option}={pattern}" for option, pattern in filters.items()]
    seen = []
    for sample in samples:
        root = (f"[thread {sample.keys['thread']}]",) if "thread" in sample.keys else ()
        if has(root + sample.stack, filters.get("--focus", "")) and not has(
            root + sample.stack, filters.get("--ignore", "^$")
        ):
            stack = tuple(name for name in sample.stack if not re.search(filters.get("--hide", "^$"), name))
            seen.append(dataclasses.replace(sample, stack=root * shows_threads + (stack or ("[hidden]",))))
    return flags, seen


def random_question(seed, all_samples):
    """Returns the random generator, some options, and the samples that they select, of which there is at least one."""
    dice = random.Random(seed)
    flags, samples = random_view(dice, all_samples)
    if dice.random() < 0.5:
        start, end = START + dice.choice([0, 1300]), START + dice.choice([3 * 3600, 7000, 9 * 3600])
        flags += ["--from", start, "--to", end]
        samples = [sample for sample in samples if start < sample.time <= end]
    return (dice, flags, samples) if samples else random_question(seed + 1000, all_samples)


def by_group(samples, keys):
    names = {group_of(sample, keys) for sample in samples}
    return {name: [sample for sample in samples if group_of(sample, keys) == name] for name in names}


def sums_of(rows):
    return {row["name"]: (row["self"], row["cum"]) for row in rows}


@pytest.mark.parametrize("seed", SEEDS)
def test_top_has_the_totals_of_each_function_and_group(model, seed):
    dice, flags, samples = random_question(seed, model.samples)
    keys = dice.choice(GROUPS)
    groups = {name: functions_of(stacks_of(own)) for name, own in by_group(samples, keys).items()}
    for db in model.databases:
        assert sums_of(report("top", "--db", db, *flags)["rows"]) == functions_of(stacks_of(samples))
        top = report("top", "--db", db, *flags, "--group-by", keys)
        assert {name: sums_of(row for row in top["rows"] if row["group"] == name) for name in groups} == groups
        assert {group["name"]: group["total"] for group in top["groups"]} == add_up(
            (group_of(sample, keys), sample.value) for sample in samples
        )
        for group in report("top", "--db", db, *flags, "--group-by", keys, "--limit", 2)["by_group"]:
            largest = sorted((own for own, _ in groups[group["name"]].values()), reverse=True)
            assert [row["self"] for row in group["rows"]] == largest[:2]
            assert list(group["values"]) == keys.split(",")


def reshape(stack, function, is_inverted, path):
    """Returns a stack as --function, --inverted and --path show it, or () if they leave it out."""
    if function and function not in stack:
        return ()
    if function:
        at = stack.index(function)
        stack = stack[: at + 1] if is_inverted else stack[at:]
    stack = stack[::-1] if is_inverted else stack
    return stack[max(len(path) - 1, 0) :] if stack[: len(path)] == path else ()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_tree_has_every_stack_and_pruning_keeps_the_widest_nodes(model, seed):
    dice, flags, samples = random_question(seed, model.samples)
    function, is_inverted = dice.choice([None, "p.f5"]), dice.random() < 0.5
    whole = add_up((reshape(sample.stack, function, is_inverted, ()), sample.value) for sample in samples)
    path = dice.choice(sorted(filter(None, whole)))[: dice.choice([0, 0, 1, 3])]
    wanted = add_up((";".join(reshape(sample.stack, function, is_inverted, path)), sample.value) for sample in samples)
    wanted.pop("", None)
    flags += (
        ["--function", function] * bool(function)
        + ["--inverted"] * is_inverted
        + ["--path", ";".join(path)] * bool(path)
    )
    limit = dice.choice([1, 2, 9, 40])
    for db in model.databases:
        assert folded("--db", db, *flags) == folded("--db", db, *flags, "--max-nodes", 60000) == wanted
        pruned = folded("--db", db, *flags, "--max-nodes", limit)
        widths, true_widths = widths_by_path(pruned), widths_by_path(wanted)
        kept = {path: width for path, width in widths.items() if not path.endswith("[other]")}
        assert min(limit - 1, len(true_widths)) <= len(widths) <= limit
        assert sum(pruned.values()) == sum(wanted.values())
        assert kept == {path: true_widths[path] for path in kept}
        assert max([0, *(true_widths[path] for path in true_widths.keys() - kept.keys())]) <= min(
            [math.inf, *kept.values()]
        )


def widths_by_path(stacks):
    return add_up(
        (";".join(stack.split(";")[:depth]), value)
        for stack, value in stacks.items()
        for depth in range(1, stack.count(";") + 2)
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_a_timeline_has_the_total_of_each_step_and_group(model, seed):
    dice, flags, samples = random_question(seed, model.samples)
    keys, step, function = dice.choice(GROUPS), dice.choice([1200, 3600, 7200]), dice.choice([None, "p.f5"])
    flags += ["--step", f"{step}s", *["--function", function] * bool(function)]
    samples = [sample for sample in samples if not function or function in sample.stack]

    def points_of(own):
        return add_up((math.ceil(sample.time / step) * step, sample.value) for sample in own)

    def values_of(line):
        return {point["to"]: point["value"] for point in line["points"] if point["value"]}

    plain, sealed = (report("timeline", "--db", db, *flags) for db in model.databases)
    assert plain == sealed and values_of(plain) == points_of(samples)
    for db in model.databases:
        lines = report("timeline", "--db", db, *flags, "--group-by", keys)["by_group"]
        wanted = {name: points_of(own) for name, own in by_group(samples, keys).items()}
        assert {line["name"]: values_of(line) for line in lines} == wanted
        for index, point in enumerate(plain["points"]):
            rates = [line["points"][index]["rate"] or 0 for line in lines]
            assert sum(rates) == pytest.approx(point["rate"] or 0, rel=1e-4)


@pytest.mark.parametrize("hours", [2, HOURS // 2], ids=["by window", "by hour"])
@pytest.mark.parametrize("keys", [None, "instance", "zone", "route", "instance,route"])
def test_diff_has_the_rates_of_both_sides(model, hours, keys):
    middle = START + hours * 3600
    flags = ["--service", "go", "--from", middle, "--to", middle + hours * 3600, *["--group-by", keys] * bool(keys)]
    plain, sealed = (report("diff", "--db", db, *flags) for db in model.databases)
    assert plain == sealed and plain["now"]["windows"] == 6 * hours

    seconds = 30 * hours * (1 if keys and "instance" in keys else 2)
    for side, start in (("base", START), ("now", middle)):
        samples = [
            each for each in model.samples if each.keys["service"] == "go" and 0 < each.time - start <= hours * 3600
        ]
        groups = by_group(samples, keys) if keys else {None: samples}
        wanted = {
            (group, name, column): value / 1e9 / seconds
            for group, own in groups.items()
            for name, sums in functions_of(stacks_of(own)).items()
            for column, value in zip(("self", "cum"), sums, strict=True)
        }
        rates = {
            (row.get("group"), row["name"], key): row[key][side] for row in plain["rows"] for key in ("self", "cum")
        }
        assert {key: rates[key] for key in wanted} == pytest.approx(wanted)
    assert ("between hours" in stackwell("diff", "--db", model.databases[1], *flags).stdout) == (hours > 2)


@pytest.mark.parametrize("seed", range(8))
def test_a_call_graph_has_the_total_of_each_call(model, seed):
    dice, flags, samples = random_question(seed, model.samples)
    for db in model.databases:
        dot = stackwell("graph", "--db", db, *flags, "--limit", dice.choice([3, 5, 0]), "--edge-fraction", 0).stdout
        names = dict(re.findall(r'^(N\d+) .* tooltip="(.*?)"', dot, re.MULTILINE))
        edges = {(names[a], names[b]): int(n) for a, b, n in re.findall(r'(N\d+) -> (N\d+) \[label=" (\d+)', dot)}
        stacks = [([name for name in sample.stack if name in names.values()], sample.value) for sample in samples]
        calls = [(set(zip(stack, stack[1:], strict=False)), value) for stack, value in stacks]
        assert edges == add_up((call, value) for own, value in calls for call in own if call[0] != call[1])


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("true", lambda sample: True),
        (f"end_time > {START + 1300} AND end_time <= {START + 9000}", lambda each: 1300 < each.time - START <= 9000),
        (
            "attributes ->> 'route' = '/a' OR thread = 'main'",
            lambda each: "/a" in each.keys.values() or "main" in each.keys.values(),
        ),
        (
            "(service = 'jvm' OR end_time < 1750010000)",
            lambda each: each.keys["service"] == "jvm" or each.time < 1750010000,
        ),
        ("stack LIKE '%f1;p.f2%'", lambda sample: "f1;p.f2" in ";".join(sample.stack)),
    ],
    ids=["all", "time", "attributes", "either", "stack"],
)
def test_the_tables_of_the_extension_have_the_totals_of_functions_calls_and_frames(model, condition, holds):
    stacks = stacks_of(sample for sample in model.samples if holds(sample))
    calls = add_up(
        (call, value) for stack, value in stacks.items() for call in set(zip(stack, stack[1:], strict=False))
    )
    places = add_up(((depth, name), value) for stack, value in stacks.items() for depth, name in enumerate(stack))
    for db in model.databases:

        def ask(columns, table, more="true", db=db):
            return db.rows(f"SELECT {columns} FROM {table} WHERE ({condition}) AND {more} GROUP BY 1, 2", extended=True)

        functions = ask("function, event, sum(self_ns), sum(cum_ns)", "functions")
        assert {name: (own, cumulative) for name, _, own, cumulative in functions} == functions_of(stacks)
        assert {(a, b): n for a, b, n in ask("caller, callee, sum(value_ns)", "calls")} == calls
        assert {(a, b): n for a, b, n in ask("depth, function, sum(value_ns)", "frames")} == places
        callers = ask("caller, callee, sum(value_ns)", "calls", "(callee = 'p.f1' OR caller = 'p.f2')")
        assert {(a, b): n for a, b, n in callers} == {
            c: n for c, n in calls.items() if c[1] == "p.f1" or c[0] == "p.f2"
        }
        leaves = ask("function, event, sum(value_ns)", "frames", "function = 'p.f3' AND is_leaf")
        assert leaves == [("p.f3", "cpu", functions_of(stacks)["p.f3"][0])]


def test_the_lines_of_one_function_are_the_same_in_top_and_in_sql(model):
    for db in model.databases:
        rows = report("top", "--db", db, "--unit", "ns", "--function", "p.f3", "--by", "line")["rows"]
        query = (
            "SELECT line, sum(value_ns) AS cumulative FROM frames WHERE function = 'p.f3' AND NOT is_repeat GROUP BY 1"
        )
        assert len(rows) > 3 and {row["name"] for row in rows} == {"p.f3"}
        assert {row["line"]: row["cum"] for row in rows} == {line: n for line, n in db.rows(query, extended=True)}
        assert sum(row["self"] for row in rows) == functions_of(stacks_of(model.samples))["p.f3"][0]
