// web/logic/comparison.ts: works out the two sides of a comparison from the URL, and puts its results into words.
import { parseSelector } from "./filters";
import { formatLevel, formatSpan } from "./format";
import type { Change, DiffReply, DiffSide, Range } from "./replies";
import { extentOf, overlap, parseDuration, parseRange, parseTime, type RangeChoice } from "./times";

/** The keys of the URL that choose the sides. The baseline is like the selection, except where its own keys differ. */
export interface SidesChoice extends RangeChoice {
  service: string;
  select: string;
  base_service: string;
  /** "{}" stands for no filter, as an empty text stands for that of the selection. */
  base_select: string;
  base_from: string;
  base_to: string;
  /** This is "before", "same", or a duration by which the baseline is earlier. */
  base_shift: string;
}

export interface Side {
  service: string;
  select: string;
  range: Range;
}

export interface Sides {
  base: Side;
  now: Side;
  /** This is a value of `base_shift`, or "custom", or "halves" if the range of all data was cut in two. */
  timing: string;
}

export type Verdict = "real" | "like the rest" | "within noise" | "too little data";

// With fewer windows than this, a side does not show how much it varies.
const LEAST_WINDOWS = 3;
// If the test cannot confirm a change by this factor, it has too little data to tell anything.
const LARGE_FACTOR = 1.5;
// A side that was observed for less than this share of its range gets a warning.
const LEAST_OBSERVED_SHARE = 0.5;

export function halvesOf({ from, to }: Range): [Range, Range] {
  const middle = Math.round((from + to) / 2);
  return [
    { from, to: middle },
    { from: middle, to },
  ];
}

function timingOf(choice: SidesChoice): string {
  if (choice.base_from || choice.base_to) return "custom";
  if (choice.base_shift) return choice.base_shift;
  if (choice.base_service || choice.base_select) return "same";
  return choice.last === "all" && !choice.from && !choice.to ? "halves" : "before";
}

function rangesOf(choice: SidesChoice, timing: string, range: Range, now: number): [Range, Range] {
  const length = range.to - range.from;
  if (timing === "halves") return halvesOf(range);
  if (timing === "custom") {
    const to = choice.base_to || range.from.toFixed(3);
    return [parseRange({ from: choice.base_from || (parseTime(to, now) - length).toFixed(3), to }, now), range];
  }
  const shift = timing === "before" ? length : timing === "same" ? 0 : parseDuration(timing);
  return [{ from: range.from - shift, to: range.to - shift }, range];
}

/** Throws if the URL has a time that cannot be read. */
export function resolveSides(choice: SidesChoice, range: Range, now: number): Sides {
  const timing = timingOf(choice);
  const [baseRange, nowRange] = rangesOf(choice, timing, range, now);
  const { service, select } = choice;
  return {
    timing,
    base: { service: choice.base_service || service, select: choice.base_select || select, range: baseRange },
    now: { service, select, range: nowRange },
  };
}

/** Returns the range of a side's chart: the side with time around it, and with the other side if that is near. */
export function contextOf(own: Range, other: Range, now: number): Range {
  const both = extentOf([own, other]);
  const isNear = both.to - both.from <= 3 * (own.to - own.from + other.to - other.from);
  const { from, to } = isNear ? both : own;
  const margin = (to - from) / 2;
  return { from: Math.max(0, from - margin), to: Math.max(to, Math.min(to + margin, now)) };
}

/** Whether `wide` has no condition that `narrow` lacks, and so has all of its samples. */
function includes(wide: Side, narrow: Side): boolean {
  const conditions = ({ select }: Side) => (parseSelector(select) ?? []).map((matcher) => JSON.stringify(matcher));
  return (
    [narrow.service, ""].includes(wide.service) && conditions(wide).every((each) => conditions(narrow).includes(each))
  );
}

/** Returns a warning if some samples are on both sides, or else "". */
export function overlapWarning({ base, now }: Sides): string {
  const seconds = overlap(base.range, now.range);
  if (seconds < 0.002 || !(includes(base, now) || includes(now, base))) return "";
  return `The two sides overlap for ${formatSpan(seconds)}. Some samples count on both, which makes changes look smaller.`;
}

/** Returns a warning if the side has data for only a small part of its range, or else "". */
export function coverageWarning({ from, to, observed_seconds: observed }: DiffSide): string {
  if (observed >= LEAST_OBSERVED_SHARE * (to - from)) return "";
  return `Only ${formatSpan(observed)} of these ${formatSpan(to - from)} were observed. The figures are for that time.`;
}

/** "Within noise" claims that the test had the data to see a change that matters, and saw none. */
export function verdictOf({ base, now, significant, p_value }: Change, diff: DiffReply): Verdict {
  if (significant) return "real";
  const { factor, significant: hasEverythingChanged } = diff.everything;
  const sizes = [Math.abs(base) * (hasEverythingChanged ? factor : 1), Math.abs(now)];
  const isLarge = Math.max(...sizes) > LARGE_FACTOR * Math.min(...sizes);
  const canTell = p_value !== null && !isLarge && Math.min(diff.base.windows, diff.now.windows) >= LEAST_WINDOWS;
  return !canTell ? "too little data" : hasEverythingChanged ? "like the rest" : "within noise";
}

/** Formats the absolute change, such as "+0.4 cores", or for shares "+12.50 points". */
export function formatChange(base: number, now: number, unit: string): string {
  const difference = Math.abs(now - base) > 1e-8 * Math.abs(base) ? now - base : 0;
  return (difference > 0 ? "+" : "") + formatLevel(difference, unit).replace("%", " points");
}
