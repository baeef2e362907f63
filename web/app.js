// web/app.js: the entry point of the web UI. It builds the header, and shows the view that the URL asks for: a profile,
// a comparison or the targets.
//
// Every change of state calls follow(). If one of SERVER_KEYS has changed, load() aborts the requests in flight,
// fetches new data and replaces the view. Any other change, such as a search or a zoom, only calls the view's update().
import { apiUrl, callApi, rangeParameters, seriesParameters } from "./api.js";
import { makeControls } from "./controls.js";
import { loadDiff } from "./diff.js";
import { applyTheme, hideTooltip, make } from "./dom.js";
import { Explorer } from "./explorer.js";
import { formatRange, zoneName } from "./format.js";
import { changeState, currentState, linkWith, onStateChange, stateOf } from "./state.js";
import { loadTargets } from "./targets.js";
import { Timeline } from "./timeline.js";

/**
 * @typedef {object} View
 * @property {HTMLElement[]} parts
 * @property {() => void} update Redraws the view after a change of state that needs nothing from the server.
 * @property {import("./timeline.js").Range} [range] The range shown, if it differs from the one asked for.
 * @typedef {import("./controls.js").Series} Series
 */

const TABS = [
  ["", "Profile"],
  ["diff", "Compare"],
  ["targets", "Targets"],
];
// A change to one of these keys of the state needs new data from the server.
const SERVER_KEYS = ["view", "service", "event", "select", "from", "to", "last", "base_from", "base_to"];
// When the URL names no event, the first of these that the service has is shown.
const USUAL_EVENTS = ["cpu", "wall", "heap", "alloc", "lock"];
// The flame graph has at most so many frames. The server makes such a tree quickly, whatever the range.
const MAX_NODES = "65536";
// A range that had to be pruned is too large for these routes to list in full.
const PRUNED_ROUTES = ["export", "folded"];
// Each row has a link's text, the API route, the format and the file name.
const DOWNLOADS = [
  ["pprof", "export", "pprof", "profile.pb.gz"],
  ["HTML", "flame", "html", "flame.html"],
  ["folded", "folded", "text", "folded.txt"],
  ["CSV", "top", "csv", "top.csv"],
  ["DOT", "graph", "dot", "graph.dot"],
];

const tabs = TABS.map(([, title]) => make("a", {}, title));
const controls = make("div");
const results = make("div", { className: "results" });
const main = make("main", {}, controls, results);
let loading = new AbortController();
// This is the serverState() that the current view was loaded, or is being loaded, for.
let loadedFor = "";
/** @type {View | null} */
let view = null;
/** @type {Series[] | null} The list of all series, which is cached until the user refreshes. */
let catalog = null;

function serverState() {
  return JSON.stringify(SERVER_KEYS.map(stateOf));
}

/** @param {(Node | string)[]} content @returns {View} */
function emptyView(...content) {
  return { parts: [make("p", { className: "empty" }, ...content)], update() {} };
}

/**
 * Returns a message that says why nothing matches the selection, and what to try instead.
 * @param {Series[]} series
 */
function explainEmpty(series) {
  const own = series.filter(
    ({ service, event }) => event === stateOf("event") && [service, ""].includes(stateOf("service")),
  );
  if (!own.length) return ["This database has no such service or event. Choose another above."];
  const from = own.reduce((least, each) => Math.min(least, each.from), Infinity);
  const to = own.reduce((most, each) => Math.max(most, each.to), 0);
  const showAll = () => changeState({ last: "all", from: "", to: "", select: "" });
  return [
    `No samples match. There is ${stateOf("event")} data from ${formatRange(from, to)}. `,
    make("button", { onclick: showAll }, "Show all of it"),
  ];
}

/**
 * Loads the Profile view: the timeline, and the flame graph and tables of its range.
 * @param {import("./timeline.js").TimelineData} data
 * @param {Series[]} series
 * @param {AbortSignal} signal
 * @returns {Promise<View>}
 */
async function loadProfile(data, series, signal) {
  // The server has resolved a range such as "last 15 minutes" to fixed times. Using those makes a later download
  // match what is shown.
  const parameters = {
    ...seriesParameters(),
    ...(stateOf("last") === "all" ? {} : { from: String(data.from), to: String(data.to) }),
  };
  /** @type {import("./tree.js").Profile} */
  const profile = await callApi("tree", { ...parameters, max_nodes: MAX_NODES, table: "true" }, signal);
  const timeline = new Timeline("Drag to choose a range", data, ({ from, to }) =>
    changeState({ last: "", from: String(from), to: String(to) }),
  );
  timeline.element.id = "timeline";
  const note = make("p", { className: "note" }, profile.note ?? "");
  if (!profile.nodes.length)
    return {
      parts: [timeline.element, note, ...emptyView(...explainEmpty(series)).parts],
      update: () => timeline.draw(),
    };

  const remarks = profile.remarks.map((remark) => make("p", { className: "muted" }, remark));
  const explorer = new Explorer(profile);
  const links = DOWNLOADS.flatMap(([title, route, format, download]) => {
    const max_nodes = profile.pruned && PRUNED_ROUTES.includes(route) ? MAX_NODES : "";
    return [" ", make("a", { href: apiUrl(route, { ...parameters, format, max_nodes }), download }, title)];
  });
  explorer.tools.append(make("span", { className: "push muted downloads" }, "Download:", ...links));
  return {
    parts: [timeline.element, make("h2", { id: "headline" }, profile.headline), ...remarks, note, explorer.element],
    update() {
      timeline.draw();
      explorer.update();
    },
  };
}

/**
 * Fills in defaults for what the URL leaves out. A first visit gets the service with the newest data, and a range that
 * contains some of it.
 * @param {Series[]} series
 */
function fillInState(series) {
  const newest = series.reduce((best, each) => (each.to > best.to ? each : best));
  const isFirstVisit = !SERVER_KEYS.slice(1).some((key) => currentState().has(key));
  const service = isFirstVisit ? newest.service : stateOf("service");
  const events = series.filter((each) => !service || each.service === service).map((each) => each.event);
  const event = stateOf("event") || (USUAL_EVENTS.find((usual) => events.includes(usual)) ?? events[0] ?? "cpu");
  /** @type {Record<string, string>} */
  const range = isFirstVisit && newest.to < Date.now() / 1000 - 15 * 60 ? { last: "all" } : {};
  history.replaceState(null, "", linkWith({ service, event, ...range }));
  loadedFor = serverState();
}

/**
 * Loads the view that the URL asks for.
 * @param {AbortSignal} signal
 * @returns {Promise<[HTMLElement[], View]>} The controls, and the view that goes under them.
 */
async function loadView(signal) {
  if (stateOf("view") === "targets") return [[], await loadTargets(signal, refresh)];
  /** @type {Series[]} */
  const series = catalog?.length ? catalog : (await callApi("series", {}, signal)).series;
  catalog = series;
  if (!series.length) {
    const advice = make("a", { href: linkWith({ view: "targets" }) }, "see how the targets are doing");
    return [
      [],
      emptyView(
        "There are no profiles yet. The first come within an interval or two: ",
        make("button", { onclick: refresh }, "Refresh"),
        " or ",
        advice,
        ".",
      ),
    ];
  }
  fillInState(series);
  const selection = { ...seriesParameters(), ...rangeParameters() };
  const now = Date.now() / 1000;
  let range = { from: now - 15 * 60, to: now };
  try {
    const data = await callApi("timeline", selection, signal);
    range = data;
    const loaded = stateOf("view") === "diff" ? await loadDiff(data, signal) : await loadProfile(data, series, signal);
    return [[makeControls(series, loaded.range ?? range, refresh)], loaded];
  } catch (error) {
    return [[makeControls(series, range, refresh)], errorView(error)];
  }
}

/** @param {unknown} error */
function errorView(error) {
  const message = make(
    "span",
    { className: "error", role: "alert" },
    error instanceof Error ? error.message : String(error),
  );
  return emptyView(message, " ", make("button", { onclick: refresh }, "Try again"));
}

/** Replaces the view with a newly loaded one, and keeps the keyboard focus on the same control. */
async function load() {
  loading.abort();
  loading = new AbortController();
  loadedFor = serverState();
  main.ariaBusy = "true";
  const { signal } = loading;
  const [pickers, loaded] = await loadView(signal).catch((error) => /** @type {const} */ ([[], errorView(error)]));
  if (signal.aborted) return;
  const focused = document.activeElement?.id;
  hideTooltip();
  view = loaded;
  controls.replaceChildren(...pickers);
  results.replaceChildren(...loaded.parts);
  if (focused) document.getElementById(focused)?.focus();
  follow();
  main.ariaBusy = "false";
}

function refresh() {
  catalog = null;
  load();
}

/** Brings the document into line with the state in the URL. */
function follow() {
  applyTheme(localStorage.getItem("theme") ?? "");
  TABS.forEach(([name], index) =>
    Object.assign(tabs[index], {
      href: linkWith({ view: name }),
      ariaCurrent: stateOf("view") === name ? "page" : null,
    }),
  );
  document.title = [stateOf("service"), stateOf("event"), "Stackwell"].filter(Boolean).join(" · ");
  if (serverState() !== loadedFor) load();
  else view?.update();
}

function switchTheme() {
  localStorage.setItem("theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  follow();
}

document.body.append(
  make(
    "header",
    { className: "row" },
    make("h1", {}, "Stackwell"),
    make("nav", {}, ...tabs),
    make("span", { className: "push muted" }, `Times in ${zoneName()}`),
    make("button", { id: "theme", onclick: switchTheme }, "Light / dark"),
  ),
  main,
);
onStateChange(follow);
follow();
