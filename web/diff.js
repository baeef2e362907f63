// web/diff.js: the Compare view, which compares two time ranges of one selection function by function. The server
// computes the differences and their significance. This file chooses the ranges, shows a timeline for each, and fills
// the table.
import { apiUrl, callApi, seriesParameters } from "./api.js";
import { timeField } from "./controls.js";
import { make } from "./dom.js";
import { functionButton } from "./explorer.js";
import { formatRange, formatRate } from "./format.js";
import { changeState, stateOf } from "./state.js";
import { showTable } from "./table.js";
import { Timeline } from "./timeline.js";

/**
 * @typedef {{base: number, now: number, significant: boolean}} Change
 * @typedef {{name: string, self: Change, cum: Change}} DiffRow
 * @typedef {{windows: number, remarks: string[]}} DiffSide
 * @typedef {{unit: string, tests: number, total: Change, rows: DiffRow[], base: DiffSide, now: DiffSide}} Diff
 */

/**
 * Shows a change as a percentage. Only a significant change gets a colour and an arrow.
 * @param {Change} change
 */
function showChange({ base, now, significant }) {
  const percent = base
    ? `${now >= base ? "+" : ""}${((100 * (now - base)) / Math.abs(base)).toFixed(0)}%`
    : now
      ? "new"
      : "";
  const mark = now > base ? { className: "grew", arrow: "▲ " } : { className: "shrank", arrow: "▼ " };
  return make(
    "span",
    { className: significant ? mark.className : "muted" },
    significant ? mark.arrow + percent : percent,
  );
}

/** @param {Diff} diff @param {HTMLElement} place */
function showRows({ rows, unit }, place) {
  /** @type {import("./table.js").Column<DiffRow>[]} */
  const columns = /** @type {const} */ ([
    ["self", "Self"],
    ["cum", "Total"],
  ]).flatMap(([kind, title]) => [
    {
      title: `${title} before`,
      className: "number",
      key: (row) => row[kind].base,
      show: (row) => formatRate(row[kind].base, unit),
    },
    {
      title: `${title} after`,
      className: "number",
      key: (row) => row[kind].now,
      show: (row) => formatRate(row[kind].now, unit),
    },
    {
      title: `${title} change`,
      className: "number",
      key: (row) => Math.abs(row[kind].now - row[kind].base),
      show: (row) => showChange(row[kind]),
    },
  ]);
  columns.push({ title: "Function", key: (row) => row.name, show: (row) => functionButton(row.name) });
  showTable(place, columns, rows, {
    order: stateOf("diff_sort") || "Self change",
    onChange: (order) => changeState({ diff_sort: order }, false),
  });
}

/**
 * Makes the heading with the totals, and a line that explains which changes are marked.
 * @param {Diff} diff
 * @param {Record<string, string>} parameters
 */
function describeDiff({ total, unit, tests, base, now }, parameters) {
  const method = tests
    ? `▲ and ▼ mark changes that exceed the variation between windows (${base.windows} before, ${now.windows} after), allowing for ${tests} tests. Values are for one instance.`
    : "No change is marked: each range needs at least 3 windows to show how much it varies.";
  return [
    make(
      "h2",
      {},
      `Total: ${formatRate(total.base, unit)} before, ${formatRate(total.now, unit)} after, `,
      showChange(total),
    ),
    ...base.remarks.map((remark) => make("p", { className: "muted" }, `Before: ${remark}`)),
    ...now.remarks.map((remark) => make("p", { className: "muted" }, `After: ${remark}`)),
    make(
      "div",
      { className: "row" },
      make("span", { className: "muted" }, method),
      make(
        "a",
        { className: "push", href: apiUrl("diff", { ...parameters, format: "csv" }), download: "diff.csv" },
        "Download CSV",
      ),
    ),
  ];
}

/**
 * Chooses the two ranges to compare. If the URL has no base range, the base is the equally long time just before the
 * selected range. But if the data begins inside the selected range, or that range is "all", the part that has data is
 * split into two halves.
 * @param {import("./timeline.js").TimelineData} data
 */
function chooseRanges({ from, to, points }) {
  if (stateOf("base_from") && stateOf("base_to")) {
    return { base: { from: Number(stateOf("base_from")), to: Number(stateOf("base_to")) }, range: { from, to } };
  }
  const first = points.findIndex(({ value }) => value !== null);
  if (first < 2 && stateOf("last") !== "all") return { base: { from: 2 * from - to, to: from }, range: { from, to } };
  const start = Math.max(from, points[first]?.from ?? from);
  const middle = Math.round((start + to) / 2);
  return { base: { from: Math.floor(start), to: middle }, range: { from: middle, to } };
}

/**
 * Loads the Compare view. If the server cannot compare the ranges, the timelines are still shown, so that the user can
 * choose others.
 * @param {import("./timeline.js").TimelineData} data
 * @param {AbortSignal} signal
 * @returns {Promise<import("./app.js").View>}
 */
export async function loadDiff(data, signal) {
  const { base, range } = chooseRanges(data);
  const length = range.to - range.from;
  const ends = {
    from: String(range.from),
    to: String(range.to),
    base_from: String(base.from),
    base_to: String(base.to),
  };
  const parameters = { ...seriesParameters(), ...ends };
  // The timelines show both ranges and some time before them, so that an earlier base can be chosen.
  const around = {
    from: String(Math.max(0, Math.min(base.from, range.from) - length)),
    to: String(Math.max(base.to, range.to)),
  };
  const [diff, context] = await Promise.all([
    callApi("diff", parameters, signal).catch((error) => error),
    callApi("timeline", { ...seriesParameters(), ...around }, signal),
  ]);
  const timelines = /** @type {const} */ ([
    ["Before", base, "base_"],
    ["After", range, ""],
  ]).map(([title, marked, prefix]) => {
    const timeline = new Timeline(
      `${title}: ${formatRange(marked.from, marked.to)}; drag to choose`,
      context,
      ({ from, to }) =>
        changeState({ ...ends, last: "", [`${prefix}from`]: String(from), [`${prefix}to`]: String(to) }),
    );
    timeline.marked = marked;
    timeline.element.id = `${prefix}timeline`;
    return timeline;
  });
  const table = make("section", { id: "changes" });
  const hint = make("p", { className: "empty" }, `Choose two ranges that both have data: ${diff.message}`);
  const fields = make(
    "div",
    { className: "row" },
    timeField("base_from", "Compare with", base.from, ends),
    timeField("base_to", "to", base.to, ends),
  );
  return {
    range,
    parts: [
      fields,
      ...timelines.map(({ element }) => element),
      ...(diff instanceof Error ? [hint] : [...describeDiff(diff, parameters), table]),
    ],
    update() {
      for (const timeline of timelines) timeline.draw();
      if (!(diff instanceof Error)) showRows(diff, table);
    },
  };
}
