// web/controls.js: the pickers for service, event, labels and time. They are rebuilt from the list of series and the
// URL on each load, and keep no state of their own: a choice only calls changeState().
import { DEFAULT_RANGE } from "./api.js";
import { make } from "./dom.js";
import { formatTime } from "./format.js";
import { changeState, stateOf } from "./state.js";

/** @typedef {{service: string, instance: string, event: string, labels: Record<string, string>, from: number, to: number}} Series */

const RANGES = [
  ["5m", "Last 5 minutes"],
  ["15m", "Last 15 minutes"],
  ["1h", "Last hour"],
  ["6h", "Last 6 hours"],
  ["24h", "Last day"],
  ["7d", "Last week"],
  ["all", "All time"],
];
// This matches one key="value" of a selector, where the key may be quoted too. The pickers handle no other operator.
const MATCHER = /("(?:[^"\\]|\\.)*"|\w+)="((?:[^"\\]|\\.)*)"/gs;

/** @param {string[]} values */
function distinct(values) {
  return [...new Set(values)].sort();
}

/**
 * Makes a labelled drop-down list. If `chosen` is not among the choices, it is added to them.
 * @param {string} id
 * @param {string} title
 * @param {string[][]} choices Each is a value and, optionally, the text to show for it.
 * @param {string} chosen
 * @param {(value: string) => void} onChoose
 */
function picker(id, title, choices, chosen, onChoose) {
  const all = choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen]];
  const select = make(
    "select",
    { id },
    ...all.map(([value, text = value]) => make("option", { value, selected: value === chosen }, text)),
  );
  select.onchange = () => onChoose(select.value);
  return make("label", {}, title, select);
}

/** @param {string} text */
function quote(text) {
  return `"${text.replace(/["\\]/g, "\\$&")}"`;
}

/** @param {string} text */
function unescapeText(text) {
  return text.replace(/\\(.)/gs, "$1");
}

/**
 * Makes one picker for each label, including the instance. Together they edit the selector in the URL.
 * @param {Series[]} series The series of the chosen service and event.
 */
function labelPickers(series) {
  const chosen = new Map(
    [...stateOf("select").matchAll(MATCHER)].map(([, key, value]) => [
      unescapeText(key.replace(/^"|"$/g, "")),
      unescapeText(value),
    ]),
  );
  const sets = series.map(({ instance, labels }) => new Map(Object.entries({ ...labels, instance })));
  return distinct([...chosen.keys(), ...sets.flatMap((set) => [...set.keys()])]).map((key) => {
    const values = distinct(sets.map((set) => set.get(key) ?? "")).filter(Boolean);
    return picker(
      `label-${key}`,
      key,
      [["", "all"], ...values.map((value) => [value])],
      chosen.get(key) ?? "",
      (value) => {
        const matchers = [...chosen.set(key, value)]
          .filter(([, text]) => text)
          .map(([name, text]) => `${/^\w+$/.test(name) ? name : quote(name)}=${quote(text)}`);
        changeState({ select: matchers.length ? `{${matchers}}` : "" });
      },
    );
  });
}

/** Shows a selector from the URL as text. It is used when the pickers cannot represent the selector. */
function selectorNotice() {
  return make(
    "span",
    {},
    make("code", {}, stateOf("select")),
    " ",
    make("button", { onclick: () => changeState({ select: "" }) }, "Clear"),
  );
}

/**
 * Makes a text field for one end of a range. What is typed is read in the browser's time zone.
 * @param {string} key The key of the state that the field sets.
 * @param {string} title
 * @param {number} seconds The Unix time to show.
 * @param {Record<string, string>} others Further state to set with it, such as the other end of the range.
 */
export function timeField(key, title, seconds, others) {
  const input = make("input", { id: key, className: "time", value: formatTime(seconds) });
  input.onchange = () => {
    const typed = input.value.trim();
    // A time without a date is on the day that the field shows.
    const full = /^\d\d?:/.test(typed) ? `${formatTime(seconds).slice(0, 10)} ${typed.replace(/^\d:/, "0$&")}` : typed;
    // Date.parse() would read a bare date as UTC, so it gets a time of day, which makes it local.
    const time = Date.parse(full.length === 10 ? `${full}T00:00` : full.replace(" ", "T"));
    input.setCustomValidity(Number.isNaN(time) ? "Write it like 03:10 or 2026-12-25 03:10" : "");
    if (input.reportValidity()) changeState({ ...others, last: "", [key]: String(time / 1000) });
  };
  return make("label", {}, title, input);
}

/**
 * Makes the two rows of controls: the first chooses the series, and the second the time range.
 * @param {Series[]} catalog
 * @param {import("./timeline.js").Range} range
 * @param {() => void} onRefresh
 */
export function makeControls(catalog, { from, to }, onRefresh) {
  const [service, event] = [stateOf("service"), stateOf("event")];
  const ofService = catalog.filter((series) => !service || series.service === service);
  const isCustom = stateOf("from") || stateOf("to");
  const ends = { from: String(Math.floor(from)), to: String(Math.ceil(to)) };
  const half = Math.ceil((to - from) / 2);
  /** @param {string} chosen */
  const chooseService = (chosen) => {
    const hasEvent = catalog.some((series) => series.event === event && (!chosen || series.service === chosen));
    changeState({ service: chosen, event: hasEvent ? event : "", select: "", zoom: "", function: "" });
  };
  return make(
    "div",
    {},
    make(
      "div",
      { className: "row" },
      picker(
        "service",
        "Service",
        [["", "all"], ...distinct(catalog.map((series) => series.service)).map((name) => [name])],
        service,
        chooseService,
      ),
      picker(
        "event",
        "Event",
        distinct(ofService.map((series) => series.event)).map((name) => [name]),
        event,
        (chosen) => changeState({ event: chosen, zoom: "" }),
      ),
      ...(/^[{},\s]*$/.test(stateOf("select").replace(MATCHER, ""))
        ? labelPickers(ofService.filter((series) => series.event === event))
        : [selectorNotice()]),
    ),
    make(
      "div",
      { className: "row" },
      picker(
        "range",
        "Time",
        isCustom ? [["", "Custom"], ...RANGES] : RANGES,
        isCustom ? "" : stateOf("last") || DEFAULT_RANGE,
        (last) => changeState({ last, from: "", to: "" }),
      ),
      timeField("from", "from", from, ends),
      timeField("to", "to", to, ends),
      make(
        "button",
        {
          id: "widen",
          onclick: () =>
            changeState({ last: "", from: String(Number(ends.from) - half), to: String(Number(ends.to) + half) }),
        },
        "Zoom out",
      ),
      make("button", { id: "refresh", onclick: onRefresh }, "Refresh"),
    ),
  );
}
