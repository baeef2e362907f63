// The page: loads what the URL asks for, and shows it.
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
 * @property {() => void} update For a change of state that needs nothing from the server.
 * @property {import("./timeline.js").Range} [range] If it shows another than the one asked for.
 * @typedef {import("./controls.js").Series} Series
 */

const TABS = [
  ["", "Profile"],
  ["diff", "Compare"],
  ["targets", "Targets"],
];
const SERVER_KEYS = ["view", "service", "event", "select", "from", "to", "last", "base_from", "base_to"];
const USUAL_EVENTS = ["cpu", "wall", "heap", "alloc", "lock"];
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
let loadedFor = "";
/** @type {View | null} */
let view = null;
/** @type {Series[] | null} */
let catalog = null;

function serverState() {
  return JSON.stringify(SERVER_KEYS.map(stateOf));
}

/** @param {(Node | string)[]} content @returns {View} */
function emptyView(...content) {
  return { parts: [make("p", { className: "empty" }, ...content)], update() {} };
}

/** @param {Series[]} series */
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

/** @param {import("./timeline.js").TimelineData} data @param {Series[]} series @param {AbortSignal} signal @returns {Promise<View>} */
async function loadProfile(data, series, signal) {
  // The times that the server settled on, so that a download is of what is shown.
  const parameters = {
    ...seriesParameters(),
    ...(stateOf("last") === "all" ? {} : { from: String(data.from), to: String(data.to) }),
  };
  /** @type {import("./tree.js").Profile} */
  const profile = await callApi("tree", parameters, signal);
  const timeline = new Timeline("Drag to choose a range", data, ({ from, to }) =>
    changeState({ last: "", from: String(from), to: String(to) }),
  );
  timeline.element.id = "timeline";
  if (!profile.nodes.length)
    return { parts: [timeline.element, ...emptyView(...explainEmpty(series)).parts], update: () => timeline.draw() };

  const explorer = new Explorer(profile);
  const links = DOWNLOADS.flatMap(([title, route, format, download]) => [
    " ",
    make("a", { href: apiUrl(route, { ...parameters, format }), download }, title),
  ]);
  explorer.tools.append(make("span", { className: "push muted downloads" }, "Download:", ...links));
  return {
    parts: [
      timeline.element,
      make("h2", { id: "headline" }, profile.headline),
      make("p", { className: "note" }, profile.note ?? ""),
      explorer.element,
    ],
    update() {
      timeline.draw();
      explorer.update();
    },
  };
}

/** On a first visit: the service with the newest data, and a range that has some. @param {Series[]} series */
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

/** @param {AbortSignal} signal @returns {Promise<[HTMLElement[], View]>} The controls, and what goes under them. */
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
