// web/targets.js: the Targets view, which shows how collection is going. One call of the API gives both of its tables:
// each target with its state and last error, and the latest gaps.
import { callApi } from "./api.js";
import { make } from "./dom.js";
import { formatRange, formatTime } from "./format.js";
import { showTable } from "./table.js";

/** @typedef {{service: string, instance: string, source: string, state: string, last_success: number | null, last_error: string | null}} Target */

/** @type {import("./table.js").Column<Target>[]} */
const TARGET_COLUMNS = [
  { title: "Service", className: "short", show: (target) => target.service },
  { title: "Instance", className: "short", show: (target) => target.instance },
  { title: "Source", show: (target) => target.source },
  { title: "State", className: "short", show: (target) => make("strong", { className: target.state }, target.state) },
  {
    title: "Last success",
    className: "short",
    show: (target) => (target.last_success ? formatTime(target.last_success) : "never"),
  },
  { title: "Last error", show: (target) => target.last_error ?? "" },
];

/** @type {import("./table.js").Column<import("./timeline.js").Gap>[]} */
const GAP_COLUMNS = [
  { title: "When", className: "short", show: (gap) => formatRange(gap.start_time, gap.end_time) },
  { title: "Service", className: "short", show: (gap) => gap.service || "all services" },
  { title: "Instance", className: "short", show: (gap) => gap.instance },
  { title: "Event", className: "short", show: (gap) => gap.event ?? "all" },
  { title: "Reason", className: "short", show: (gap) => gap.reason },
  { title: "Count", className: "number", show: (gap) => String(gap.count) },
  { title: "Detail", show: (gap) => gap.detail },
];

/**
 * Makes a section with a table, or with the message `ifEmpty` if there are no rows.
 * @template Row
 * @param {string} id
 * @param {import("./table.js").Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {string} ifEmpty
 */
function section(id, columns, rows, ifEmpty) {
  const place = make("section", { id }, make("p", { className: "empty" }, ifEmpty));
  if (rows.length) showTable(place, columns, rows, { order: "" });
  return place;
}

/** @param {AbortSignal} signal @param {() => void} onRefresh @returns {Promise<import("./app.js").View>} */
export async function loadTargets(signal, onRefresh) {
  const { targets, gaps } = await callApi("targets", {}, signal);
  return {
    parts: [
      make(
        "div",
        { className: "row" },
        make("h2", {}, "Targets"),
        make("button", { id: "refresh", className: "push", onclick: onRefresh }, "Refresh"),
      ),
      section(
        "targets",
        TARGET_COLUMNS,
        targets,
        "No daemon has collected into this database. Start one with --pprof URL or --jfr PATH.",
      ),
      make("h2", {}, "Latest gaps"),
      section("gaps", GAP_COLUMNS, gaps, "None: nothing is known to be missing."),
    ],
    update() {},
  };
}
