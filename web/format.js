// web/format.js: formats values, rates and times for display. A value is scaled to the largest unit in UNIT_STEPS that
// it reaches. Times are Unix seconds, and are shown in the browser's time zone.

/** @type {Record<string, [number, string][]>} */
const UNIT_STEPS = {
  ns: [
    [3600e9, "hrs"],
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "us"],
    [1, "ns"],
  ],
  bytes: [
    [2 ** 40, "TB"],
    [2 ** 30, "GB"],
    [2 ** 20, "MB"],
    [2 ** 10, "kB"],
    [1, "B"],
  ],
};

/** @param {number} value @param {string} unit */
export function formatValue(value, unit) {
  const steps = Object.hasOwn(UNIT_STEPS, unit) ? UNIT_STEPS[unit] : [];
  const [factor, suffix] = steps.find(([least]) => Math.abs(value) >= least) ?? [1, ""];
  return (value / factor).toFixed(2).replace(/\.00$/, "") + suffix;
}

/** @param {number} rate @param {string} unit "cores", "bytes/s" and so on, or the unit of a gauge. */
export function formatRate(rate, unit) {
  if (rate === 0) return "0";
  if (unit === "bytes/s") return `${formatValue(rate, "bytes")}/s`;
  if (!/^cores$|\/s$/.test(unit)) return formatValue(rate, unit);
  return `${Number(rate.toPrecision(3))}${unit === "/s" ? "" : " "}${unit}`;
}

/** @param {number} value @param {number} total */
export function formatPercent(value, total) {
  return `${(total ? (100 * value) / total : 0).toFixed(2)}%`;
}

/**
 * Formats a value with its share of the total, such as "60s (50.00%)".
 * @param {number} value
 * @param {string} unit
 * @param {number} total
 */
export function formatShare(value, unit, total) {
  return `${formatValue(value, unit)} (${formatPercent(value, total)})`;
}

/** @param {number} seconds Unix time. @returns {string} Like "2026-12-25 03:10:00", in the browser's zone. */
export function formatTime(seconds) {
  // toISOString() writes UTC, so the time is first shifted by the offset of the local zone.
  const offset = new Date(seconds * 1000).getTimezoneOffset() * 60;
  return new Date((seconds - offset) * 1000).toISOString().slice(0, 19).replace("T", " ");
}

/**
 * Formats a time range. The date of its end is left out if it is the date of its start.
 * @param {number} from
 * @param {number} to
 */
export function formatRange(from, to) {
  const [start, end] = [formatTime(from), formatTime(to)];
  return `${start} to ${start.slice(0, 10) === end.slice(0, 10) ? end.slice(11) : end}`;
}

export function zoneName() {
  return Intl.DateTimeFormat().resolvedOptions().timeZone;
}
