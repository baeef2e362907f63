// Filters, the sides of a comparison, and the wording of messages.
import assert from "node:assert/strict";
import { test } from "node:test";
import { newInstances, processSelector } from "../../web/logic/catalog";
import { contextOf, formatChange, overlapWarning, resolveSides, verdictOf } from "../../web/logic/comparison";
import { formatSelector, namesOf, parseSelector, patternOf, withMatchers } from "../../web/logic/filters";
import { plainWords, warningsOf } from "../../web/logic/messages";

test("a selector is read as the daemon reads it", () => {
  assert.deepEqual(parseSelector(String.raw` { env = prod, "a b"!~'x\d\'', c="\\\"", } `), [
    { key: "env", operator: "=", value: "prod" },
    { key: "a b", operator: "!~", value: String.raw`x\d'` },
    { key: "c", operator: "=", value: '\\"' },
  ]);
  assert.deepEqual([parseSelector(""), parseSelector("{}")], [[], []]);
  for (const bad of ["{a=}", "{a==b}", 'a="b', "{a=b", "a=b c=d"]) assert.equal(parseSelector(bad), null, bad);
});

test("any key and value survive being written and read", () => {
  const matchers = ['a"b', "\\", "{x},y", "\n", "é'"].map((text) => ({ key: text, operator: "!=", value: text }));
  assert.deepEqual(parseSelector(formatSelector(matchers)), matchers);
  const names = ["a|b", "^$", "main.(*T).f[go.shape.int]", "x\\"];
  assert.deepEqual(namesOf(patternOf(names)), names);
  assert.ok(names.every((name) => new RegExp(patternOf(names)).test(name)));
  assert.equal(namesOf("^a.*$"), null);
});

test("a value replaces the conditions on its key, and exclusions add up", () => {
  const add = (selector, operator, value) => withMatchers(selector, [{ key: "k", operator, value }]);
  assert.equal(add('{k!="a",z="1"}', "=", "b"), '{z="1",k="b"}');
  assert.equal(add('{k!="a"}', "!=", "b"), '{k!="a",k!="b"}');
  assert.equal(add('{k="a"}', "!=", "a"), '{k!="a"}');
});

const series = (instance, from) => ({ service: "s", instance, event: "cpu", labels: { env: "p" }, from, to: 5000 });

test("processes are chosen by labels alone, and a late one is a new instance", () => {
  const catalog = [series("a", 1000), series("b", 1010), series("c", 3000), series("a", 3500)];
  assert.equal(processSelector('{thread="t",env="p",instance!="b"}', catalog), '{env="p",instance!="b"}');
  assert.deepEqual(newInstances(catalog, { from: 0, to: 5000 }), [catalog[2]]);
});

function sidesOf(choice) {
  const keys = ["from", "to", "last", "select", "base_service", "base_select", "base_from", "base_to", "base_shift"];
  return resolveSides(
    { service: "s", ...Object.fromEntries(keys.map((key) => [key, ""])), ...choice },
    { from: 1e6, to: 1e6 + 100 },
    2e6,
  );
}

test("the baseline is the time before, unless it is another selection or has a time of its own", () => {
  const rangeOf = (choice) => Object.values(sidesOf(choice).base.range).map((time) => time - 1e6);
  assert.deepEqual(rangeOf({}), [-100, 0]);
  assert.deepEqual(rangeOf({ base_service: "t" }), [0, 100]);
  assert.deepEqual(rangeOf({ base_select: "{}", base_shift: "before" }), [-100, 0]);
  assert.deepEqual(rangeOf({ base_shift: "1d" }), [-86400, -86300]);
  assert.deepEqual(rangeOf({ base_from: "999000" }), [-1000, 0]);
  assert.deepEqual(rangeOf({ last: "all" }), [0, 50]);
  assert.throws(() => sidesOf({ base_shift: "soon" }), /is not a duration/);
});

test("sides overlap only if they can share samples", () => {
  const overlaps = (choice) => overlapWarning(sidesOf(choice)) !== "";
  assert.deepEqual([{}, { base_shift: "50s" }, { base_service: "t" }].map(overlaps), [false, true, false]);
  assert.deepEqual(
    ["{}", '{v="1"}'].map((base_select) => overlaps({ select: '{v="2"}', base_select })),
    [true, false],
  );
});

test("a side's chart has the other side only if that is near", () => {
  assert.deepEqual(contextOf({ from: 900, to: 1000 }, { from: 800, to: 900 }, 1020), { from: 700, to: 1020 });
  assert.deepEqual(contextOf({ from: 900, to: 1000 }, { from: 9000, to: 9100 }, 9100), { from: 850, to: 1050 });
});

test("noise is claimed only where the test could have seen a change", () => {
  const verdict = (change, windows = 10, everything = { factor: 1, significant: false }) =>
    verdictOf(
      { base: 1, now: 1.1, p_value: 0.4, significant: false, ...change },
      { base: { windows }, now: { windows: 10 }, everything },
    );
  assert.deepEqual([verdict({}), verdict({ significant: true }, 1)], ["within noise", "real"]);
  assert.equal(verdict({ now: 0.5 }, 10, { factor: 0.54, significant: true }), "like the rest");
  for (const unclear of [verdict({}, 2), verdict({ p_value: null }), verdict({ now: 2 }), verdict({ base: 0 })])
    assert.equal(unclear, "too little data");
  assert.deepEqual(
    [formatChange(0.1, 0.225, "share"), formatChange(2048, 1024, "bytes/s")],
    ["+12.50 points", "-1kB/s"],
  );
});

test("messages lose their flags and commands", () => {
  assert.equal(plainWords('--select: expected a comma at "x"'), 'The filter: expected a comma at "x".');
  const note =
    "no sample has the values that --select asks for; `top --group-by KEY` lists them. Also, the tree is pruned to " +
    "at most 5 frames. Also, data is missing from this: 1 segment is damaged";
  assert.deepEqual(warningsOf(note), [
    "No sample has the values that the filter asks for.",
    "Data is missing from this: 1 segment is damaged.",
  ]);
});
