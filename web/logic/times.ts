// web/logic/times.ts: reads times and ranges by the rules of the command line (core/times.c), but in the browser's time
// zone, which the daemon does not know. Bad text throws an Error whose message is for the user.
import { formatEnds, formatRange } from "./format";
import type { Range } from "./replies";

/** The keys of the URL that choose a range. Explicit ends take precedence over `last`, which is a duration or "all". */
export interface RangeChoice {
  from: string;
  to: string;
  last: string;
}

export interface Ends {
  from: string;
  to: string;
}

export const DEFAULT_LAST = "15m";
const DAY = 86400;
const LONGEST_DURATION = 36500 * DAY;
const UNIT_SECONDS: Record<string, number> = { w: 7 * DAY, d: DAY, h: 3600, m: 60, s: 1, ms: 0.001 };
const DURATION_PART = /(\d+(?:\.\d*)?|\.\d+) *(ms|[wdhms]) */g;
const RELATIVE = /^(?:now$|(?:now)?-(.*))/s;
const UNIX_SECONDS = /^\d{1,11}(\.\d+)?$/;
const DATE = /^(\d{4})-(\d\d?)-(\d\d?)(?:[ Tt](?=\d))?/;
const CLOCK = /^([01]?\d|2[0-3]):([0-5]\d)(?::((?:[0-5]\d|60)(?:\.\d+)?))?/;
const ZONE = /^ ?(?:z|utc|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)$/i;
// A start that is typed as a time of day, at most this long after the end that is shown, moves the range forward.
const FORWARD_SECONDS = 6 * 3600;

/** Returns the seconds of a duration such as "15m" or "1h30m". */
export function parseDuration(text: string): number {
  const parts = [...text.matchAll(DURATION_PART)];
  const seconds = parts.reduce((sum, [, number, unit]) => sum + Number(number) * UNIT_SECONDS[unit], 0);
  if (!text || text.replace(DURATION_PART, "") || seconds > LONGEST_DURATION)
    throw new Error(`"${text}" is not a duration. Write it like 15s, 1h30m or 30d.`);
  return seconds;
}

function notATime(text: string): Error {
  return new Error(`"${text}" is not a time. Write it like 03:10, 2026-12-25 03:10, 2026-12-25T03:10:00Z or -15m.`);
}

/** A time of day with no date is the latest such time that is not after `anchor`. */
function parseCalendar(text: string, anchor: number): number {
  const date = DATE.exec(text);
  const afterDate = text.slice(date?.[0].length);
  const clock = CLOCK.exec(afterDate);
  const rest = afterDate.slice(clock?.[0].length);
  const zone = ZONE.exec(rest);
  if (!(date || clock) || (rest && !zone)) throw notATime(text);

  const today = new Date(anchor * 1000);
  const [year, month, day] = date
    ? [Number(date[1]), Number(date[2]) - 1, Number(date[3])]
    : [today.getFullYear(), today.getMonth(), today.getDate()];
  if (new Date(Date.UTC(year, month, day)).getUTCMonth() !== month)
    throw new Error(`"${text}" is a day that does not exist.`);
  const [hour, minute, second] = [1, 2, 3].map((index) => Number(clock?.[index] ?? 0));
  const offset = (zone?.[1] === "-" ? -60 : 60) * (60 * Number(zone?.[2] ?? 0) + Number(zone?.[3] ?? 0));
  const timeOn = (days: number) =>
    second +
    (zone
      ? Date.UTC(year, month, day + days, hour, minute) / 1000 - offset
      : new Date(year, month, day + days, hour, minute).getTime() / 1000);

  // The search starts two days ahead, because the date in the time's own zone can be that far ahead of the local one.
  let days = date ? 0 : 2;
  while (!date && timeOn(days) > anchor) days--;
  return timeOn(days);
}

export function parseTime(text: string, now: number, anchor = now): number {
  const relative = RELATIVE.exec(text);
  if (relative) return relative[1] === undefined ? now : now - parseDuration(relative[1]);
  return UNIX_SECONDS.test(text) ? Number(text) : parseCalendar(text, anchor);
}

/** A time of day at one end takes its date from the other, so "23:50" to "00:10" is twenty minutes. */
export function parseRange(ends: Ends, now: number): Range {
  const isEndClock = CLOCK.test(ends.to);
  const end = parseTime(ends.to, now);
  const from = parseTime(ends.from, now, isEndClock ? now : Math.min(now, end));
  const to = isEndClock ? parseTime(ends.to, now, from + DAY - 0.001) : end;
  if (from >= to) throw new Error(`The range would end before it starts: ${formatRange({ from, to })}.`);
  return { from, to };
}

/** Returns the range that a choice stands for at the time `now`. `extent` is the range of all data. */
export function resolveRange({ from, to, last }: RangeChoice, now: number, extent: Range): Range {
  if (from) return parseRange({ from, to: to || "now" }, now);
  if (!to && last !== "all") return { from: now - parseDuration(last || DEFAULT_LAST), to: now };
  // Data that has no length ends where it starts, so the range of all data starts just before that.
  const end = to ? parseTime(to, now) : extent.to;
  return { from: Math.min(extent.from, end) - 0.001, to: end };
}

/** Whether the range of a choice moves as time passes. */
export function isRelative({ from, to }: RangeChoice): boolean {
  return !to || RELATIVE.test(from) || RELATIVE.test(to);
}

/** Spells a time for a URL, to the millisecond. */
export function timeText(time: number): string {
  return String(Number(Math.max(0, time).toFixed(3)));
}

export function fixedChoice({ from, to }: Range): RangeChoice {
  return { from: timeText(from), to: timeText(to), last: "" };
}

/**
 * Returns what the two fields of a range show. A relative end stays relative, so the text does not change by itself.
 */
export function endsToShow({ from, to, last }: RangeChoice, range: Range): Ends {
  const fixed = formatEnds(range);
  if (!from && !to) return last === "all" ? fixed : { from: `-${last || DEFAULT_LAST}`, to: "now" };
  return { from: RELATIVE.test(from) ? from : fixed.from, to: RELATIVE.test(to) ? to : to ? fixed.to : "now" };
}

/** If only the start was changed, and now lies past the end, returns a range of the old length from there. */
function movedForward(start: string, shown: Range, now: number): Range | null {
  const from = parseTime(start, now, Math.min(now, shown.to + FORWARD_SECONDS));
  return from >= shown.to && from < now ? { from, to: Math.min(from + shown.to - shown.from, now) } : null;
}

/** Returns the choice that the two fields stand for. They showed `before`, for the range `shown`. */
export function choiceOfEnds(typed: Ends, before: Ends, shown: Range, now: number): RangeChoice {
  const [from, to] = [typed.from.trim(), typed.to.trim() || "now"];
  // A short number such as 10.14 is a mistyped time of day, and not a moment of the year 1970.
  const shortNumber = [from, to].find((text) => UNIX_SECONDS.test(text) && Number(text) < 1e8);
  if (shortNumber) throw notATime(shortNumber);
  if (!from) return to === "now" ? { from, to: "", last: "all" } : { from, to: timeText(parseTime(to, now)), last: "" };

  const range = (to === before.to && to !== "now" && movedForward(from, shown, now)) || parseRange({ from, to }, now);
  const ago = RELATIVE.exec(from)?.[1];
  if (to !== "now") return fixedChoice(range);
  return ago ? { from: "", to: "", last: ago } : { from: timeText(range.from), to: "", last: "" };
}

export function overlap(a: Range, b: Range): number {
  return Math.max(0, Math.min(a.to, b.to) - Math.max(a.from, b.from));
}

/** Returns the smallest range that holds all of these. It is inverted if there are none. */
export function extentOf(ranges: Range[]): Range {
  return ranges.reduce((all, { from, to }) => ({ from: Math.min(all.from, from), to: Math.max(all.to, to) }), {
    from: Infinity,
    to: -Infinity,
  });
}
