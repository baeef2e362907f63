// web/logic/chart_scales.ts: chooses the steps and the axes of a chart over time, and reads its points.
import { displayUnit, formatTime, zoneOffset } from "./format";
import type { Point, Range } from "./replies";

const DAY = 86400;
const ROUND_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, DAY];

/** Returns the shortest round number of seconds that cuts the range into at most `count` steps. */
export function stepFor({ from, to }: Range, count: number): number {
  const least = (to - from) / count;
  return ROUND_SECONDS.find((seconds) => seconds >= least) ?? Math.ceil(least / DAY) * DAY;
}

/** Returns at most about `count` ticks, at round times of the local zone. */
export function timeTicks(range: Range, count: number): { time: number; label: string }[] {
  const step = stepFor(range, count);
  const ticks = [];
  // The loop counts in local time, so that the ticks stay round when daylight saving time begins or ends.
  for (let local = Math.ceil((range.from + zoneOffset(range.from)) / step) * step; ; local += step) {
    const time = local - zoneOffset(local - zoneOffset(local));
    if (time > range.to) return ticks;
    const [date, clock] = formatTime(time).split(" ");
    ticks.push({ time, label: clock === "00:00:00" ? date : clock.slice(0, step < 60 ? 8 : 5) });
  }
}

/** Returns a top for the axis that is at least `highest`, and that is round in the unit in which it is shown. */
export function axisTop(highest: number, unit: string): number {
  if (highest <= 0) return 1;
  const { factor } = displayUnit(highest, unit.replace("bytes/s", "bytes"));
  const power = factor * 10 ** Math.floor(Math.log10(highest / factor));
  return power * ([1, 2, 3, 4, 6, 8].find((digit) => digit * power >= highest) ?? 10);
}

/** What a chart shows: a rate for each step if the event has one, and otherwise a mean. */
export interface Levels {
  unit: string;
  points: Point[];
  /** Each point has one. It is null where there is no data. */
  levels: (number | null)[];
}

export function levelsOf(reply: { unit: string; rate_unit: string | null }, points: Point[]): Levels {
  return {
    unit: reply.rate_unit ?? reply.unit,
    points,
    levels: points.map(({ rate, value }) => (reply.rate_unit ? rate : value)),
  };
}

export function hasData({ levels }: Levels): boolean {
  return levels.some((level) => level !== null);
}

/** Returns the mean of the levels, and the means of the first and the last quarter of the points that have data. */
export function trendOf({ points, levels }: Levels): { mean: number; first: number; last: number } {
  // A step at the edge of the data was observed only in part, and counts for that part.
  const known = levels.flatMap((level, i) =>
    level === null ? [] : [{ level, weight: points[i].observed_seconds || 1e-9 }],
  );
  const meanOf = (some: typeof known) =>
    some.reduce((sum, { level, weight }) => sum + level * weight, 0) /
    some.reduce((sum, { weight }) => sum + weight, 0);
  const quarter = Math.ceil(known.length / 4);
  return { mean: meanOf(known), first: meanOf(known.slice(0, quarter)), last: meanOf(known.slice(-quarter)) };
}

/** Returns an SVG path with one column for each point that has data, from `bottomOf` up to `topOf`. */
export function columnsPath(
  { points, levels }: Levels,
  xOf: (time: number) => number,
  bottomOf: (index: number) => number,
  topOf: (index: number) => number,
): string {
  const column = ({ from, to }: Point, i: number) =>
    `M${xOf(from)} ${bottomOf(i)}V${topOf(i)}H${xOf(to)}V${bottomOf(i)}z`;
  return points.map((point, i) => (levels[i] === null ? "" : column(point, i))).join("");
}
