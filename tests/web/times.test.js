// Times, ranges and the axes of charts. The zone is that of Berlin.
import assert from "node:assert/strict";
import { test } from "node:test";
import { axisTop, stepFor, timeTicks, trendOf } from "../../web/logic/chart_scales";
import { formatRange, formatZoneOffset } from "../../web/logic/format";
import { choiceOfEnds, endsToShow, isRelative, parseRange, parseTime, resolveRange } from "../../web/logic/times";

const at = (text) => Date.parse(text) / 1000;
const NOW = at("2026-12-25T14:00:00+01:00");

test("every form of the command line is read", () => {
  const forms = {
    "03:10": "2026-12-25T03:10:00+01:00",
    "3:10:30.5": "2026-12-25T03:10:30.5+01:00",
    "15:00": "2026-12-24T15:00:00+01:00",
    "22:30 +09:00": "2026-12-24T22:30:00+09:00",
    "2026-7-1": "2026-07-01T00:00:00+02:00",
    "2026-12-25 03:10": "2026-12-25T03:10:00+01:00",
    "2026-12-25T03:10:00Z": "2026-12-25T03:10:00Z",
    "2026-12-25t03:10 utc": "2026-12-25T03:10:00Z",
    "2026-12-25T03:10:00-0530": "2026-12-25T03:10:00-05:30",
    "2024-02-29": "2024-02-29T00:00:00+01:00",
    1798168200: "2026-12-25T03:10:00Z",
    "-1h30m": "2026-12-25T12:30:00+01:00",
    "now-500ms": "2026-12-25T13:59:59.5+01:00",
    now: "2026-12-25T14:00:00+01:00",
  };
  for (const [text, time] of Object.entries(forms)) assert.equal(parseTime(text, NOW), at(time), text);
});

test("anything else is refused", () => {
  for (const text of [
    "",
    "noon",
    "24:00",
    "3:1",
    "2026-02-31",
    "2026-13-01",
    "2026-12-00",
    "2026-12-25 3",
    "-15",
    "-",
    "03:10 x",
    "12/25/2026",
    "-9999w",
  ])
    assert.throws(() => parseTime(text, NOW), /is not a|does not exist/, text);
});

test("a time of day takes its date from the other end", () => {
  const range = (from, to) => formatRange(parseRange({ from, to }, NOW));
  assert.equal(range("23:50", "00:10"), "2026-12-24 23:50:00 to 2026-12-25 00:10:00");
  assert.equal(range("13:50", "14:10"), "2026-12-25 13:50:00 to 14:10:00");
  assert.equal(range("03:10", "2026-12-20 04:00"), "2026-12-20 03:10:00 to 04:00:00");
  assert.equal(range("2026-12-20 03:10", "03:20"), "2026-12-20 03:10:00 to 03:20:00");
  assert.throws(() => range("now", "-1h"), /end before it starts/);
});

/** Types into the fields of a choice, and returns the range that follows. */
function retype(choice, typed) {
  const extent = { from: NOW - 9e6, to: NOW };
  const shown = resolveRange({ from: "", to: "", last: "", ...choice }, NOW, extent);
  const before = endsToShow({ from: "", to: "", last: "", ...choice }, shown);
  const next = choiceOfEnds({ ...before, ...typed }, before, shown, NOW);
  return `${formatRange(resolveRange(next, NOW, extent))}${isRelative(next) ? ", live" : ""}`;
}

test("a time of day does not land on yesterday if today has it", () => {
  assert.equal(retype({ last: "24h" }, { from: " 03:10 " }), "2026-12-25 03:10:00 to 14:00:00, live");
  assert.equal(retype({ last: "24h" }, { from: "03:10", to: "03:20" }), "2026-12-25 03:10:00 to 03:20:00");
});

test("a start after the old end moves the range", () => {
  const old = { from: "2026-12-20 03:10", to: "2026-12-20 03:20" };
  assert.equal(retype(old, { from: "04:00" }), "2026-12-20 04:00:00 to 04:10:00");
  assert.equal(retype(old, { from: "2026-12-22 09:00" }), "2026-12-22 09:00:00 to 09:10:00");
  assert.equal(retype(old, { from: "23:50" }), "2026-12-19 23:50:00 to 2026-12-20 03:20:00");
  assert.throws(() => retype(old, { from: "2027-01-01" }), /end before it starts/);
  assert.throws(() => retype(old, { from: "10.14" }), /is not a time/);
});

test("the range of all data includes data that has no length", () => {
  const range = resolveRange({ from: "", to: "", last: "all" }, NOW, { from: NOW - 60, to: NOW - 60 });
  assert.ok(range.from < NOW - 60 && range.to === NOW - 60);
  assert.equal(formatRange(range), "2026-12-25 13:59:00 to 13:59:00");
});

test("ticks stay on round local times when the clocks change", () => {
  const labels = (from, to, count) => timeTicks({ from: at(from), to: at(to) }, count).map(({ label }) => label);
  assert.deepEqual(labels("2026-03-28T12:00+01:00", "2026-03-31T12:00+02:00", 3), [
    "2026-03-29",
    "2026-03-30",
    "2026-03-31",
  ]);
  assert.deepEqual(labels("2026-12-25T03:10:01+01:00", "2026-12-25T03:10:10+01:00", 2), ["03:10:05", "03:10:10"]);
  assert.deepEqual([formatZoneOffset(NOW), formatZoneOffset(at("2026-07-01T00:00Z"))], ["+01:00", "+02:00"]);
});

test("steps and axes are round", () => {
  assert.deepEqual(
    [20, 900, 604800, 3e8].map((to) => stepFor({ from: 0, to }, 300)),
    [1, 5, 3600, 12 * 86400],
  );
  assert.deepEqual(
    [axisTop(0.37, "cores"), axisTop(150 * 2 ** 20, "bytes/s"), axisTop(0, "cores")],
    [0.4, 200 * 2 ** 20, 1],
  );
});

test("a trend leaves out the steps with no data, and weighs the others by their time", () => {
  const points = [10, 0, 10, 10, 5].map((observed_seconds) => ({ observed_seconds }));
  assert.deepEqual(trendOf({ points, levels: [1, null, 1, 2, 6] }), { mean: 2, first: 1, last: 6 });
});
