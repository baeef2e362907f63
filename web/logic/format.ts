// web/logic/format.ts: formats values, rates and times for display. Times are shown in the browser's time zone.
import type { Range } from "./replies";

interface UnitStep {
  factor: number;
  suffix: string;
  /** The API's `unit` parameter knows it by this name. */
  name: string;
}

const step = (factor: number, suffix: string, name = suffix): UnitStep => ({ factor, suffix, name });
const UNIT_STEPS = new Map([
  ["ns", [step(3600e9, "hrs", "hours"), step(1e9, "s"), step(1e6, "ms"), step(1e3, "us"), step(1, "ns")]],
  ["bytes", [step(2 ** 40, "TB"), step(2 ** 30, "GB"), step(2 ** 20, "MB"), step(2 ** 10, "kB"), step(1, "B")]],
]);

/** Returns the largest unit that the value reaches. Its name is empty for a count, and for 0. */
export function displayUnit(value: number, unit: string): UnitStep {
  return UNIT_STEPS.get(unit)?.find(({ factor }) => Math.abs(value) >= factor) ?? step(1, "");
}

export function formatValue(value: number, unit: string): string {
  const { factor, suffix } = displayUnit(value, unit);
  return (value / factor).toFixed(2).replace(/\.00$/, "") + suffix;
}

/** Formats a rate in a unit such as "cores" or "bytes/s", the mean of a gauge in its own unit, or a "share". */
export function formatLevel(level: number, unit: string): string {
  if (level === 0) return "0";
  if (unit === "share") return formatPercent(level, 1);
  if (unit === "bytes/s") return `${formatValue(level, "bytes")}/s`;
  if (!/^cores$|\/s$/.test(unit)) return formatValue(level, unit);
  return `${Number(level.toPrecision(3))}${unit === "/s" ? "" : " "}${unit}`;
}

export function formatPercent(value: number, total: number): string {
  return `${(total ? (100 * value) / total : 0).toFixed(2)}%`;
}

/** Formats a value with its share of the total, such as "60s (50.00%)". */
export function formatShare(value: number, unit: string, total: number): string {
  return `${formatValue(value, unit)} (${formatPercent(value, total)})`;
}

/** Formats the change from `before` to `after` as a percentage of the former, such as "+170%". */
export function formatGrowth(before: number, after: number): string {
  if (!before) return after ? "new" : "";
  const percent = Math.round((100 * (after - before)) / Math.abs(before));
  return `${percent > 0 ? "+" : ""}${percent || 0}%`;
}

export function formatCount(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

/** Formats a length of time roughly, in one unit, such as "45 s" or "3 days". */
export function formatSpan(seconds: number): string {
  if (seconds < 120) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** Returns the number of seconds by which the local zone is ahead of UTC at that time. */
export function zoneOffset(time: number): number {
  return -60 * new Date(time * 1000).getTimezoneOffset();
}

/** Formats that offset as the API takes it, such as "+09:00". */
export function formatZoneOffset(time: number): string {
  const offset = zoneOffset(time);
  return (offset < 0 ? "-" : "+") + new Date(Math.abs(offset) * 1000).toISOString().slice(11, 16);
}

export function zoneName(): string {
  return Intl.DateTimeFormat().resolvedOptions().timeZone;
}

/** Formats a Unix time like "2026-12-25 03:10:00". */
export function formatTime(time: number): string {
  // toISOString() writes UTC, so the time is first shifted by the offset of the local zone.
  return new Date((time + zoneOffset(time)) * 1000).toISOString().slice(0, 19).replace("T", " ");
}

/**
 * Formats both ends, in whole seconds. A start that is a millisecond early, as that of all data is, counts as whole.
 */
export function formatEnds({ from, to }: Range): { from: string; to: string } {
  return { from: formatTime(Math.floor(from + 0.002)), to: formatTime(Math.ceil(to)) };
}

/** Formats a range. The date of its end is left out if it is the date of its start. */
export function formatRange(range: Range): string {
  const { from, to } = formatEnds(range);
  return `${from} to ${from.slice(0, 10) === to.slice(0, 10) ? to.slice(11) : to}`;
}
