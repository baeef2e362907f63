// web/explorer.js: shows one profile as a flame graph, a table of functions, and the callers and callees of one
// function. All three are computed in the browser from one CallTree, so searching, zooming and sorting need no server.
// That lets the file that `stackwell flame` writes use this module too.
import { make } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { formatPercent, formatShare, formatValue } from "./format.js";
import { changeState, stateOf } from "./state.js";
import { showTable } from "./table.js";
import { CallTree } from "./tree.js";

/**
 * Makes a button that selects a function, and shows its callers and callees in the Profile view.
 * @param {string} name
 */
export function functionButton(name, view = "") {
  return make("button", { onclick: () => changeState({ function: name, view }) }, name);
}

export class Explorer {
  /** @param {import("./tree.js").Profile} profile */
  constructor(profile) {
    const tree = new CallTree(profile);
    this.tree = tree;
    this.isPruned = profile.pruned;
    this.isInverted = profile.inverted;
    const indexes = new Map(profile.functions.map(({ name }, index) => [name, index]));
    /** A function that pruning has left out of the tree has an `index` of -1. */
    this.functionRows =
      profile.table?.map(({ name, self, cum }) => ({ index: indexes.get(name) ?? -1, name, self, total: cum })) ??
      tree.functionRows();
    this.flame = new FlameGraph(tree, (node) =>
      changeState({ zoom: tree.addressOf(node), function: node ? tree.nameOf(node) : "" }),
    );
    this.search = make("input", {
      type: "search",
      id: "search",
      placeholder: "Search functions (/)",
      ariaLabel: "Search functions",
      oninput: () => changeState({ search: this.search.value }, false),
    });
    this.found = make("span", { className: "muted", role: "status" });
    this.reset = make("button", { onclick: () => changeState({ zoom: "" }) }, "Reset zoom");
    this.table = make("section", { id: "functions" });
    this.neighbours = make("section", { id: "neighbours" });
    /** The state that each table was last built for. update() rebuilds a table only when that changes. */
    this.shown = { table: "", neighbours: "?" };
    this.tools = make("div", { className: "row" }, this.search, this.reset, this.found);
    this.element = make(
      "div",
      {},
      this.tools,
      this.flame.element,
      make("div", { className: "split" }, make("div", {}, make("h2", {}, "Functions"), this.table), this.neighbours),
    );
  }

  /** Shows the search, zoom, sort order and selected function that the URL holds. */
  update() {
    const { tree } = this;
    const search = stateOf("search");
    const zoom = tree.find(stateOf("zoom"));
    const lowered = search.toLowerCase();
    const matches = search ? tree.functions.map(({ name }) => name.toLowerCase().includes(lowered)) : null;
    const rows = this.functionRows.filter(({ name }) => name.toLowerCase().includes(lowered));
    if (this.search.value !== search) this.search.value = search;
    this.reset.disabled = zoom === 0;
    this.found.textContent = matches ? `${rows.length} found, in ${this.format(tree.totalWith(matches))}` : "";
    this.flame.show(zoom, matches);

    const order = stateOf("sort") || "Self";
    const shown = { table: `${order} ${search}`, neighbours: `=${stateOf("function")}` };
    if (shown.table !== this.shown.table) this.showFunctions(rows, order);
    if (shown.neighbours !== this.shown.neighbours) this.showNeighbours(stateOf("function"));
    this.shown = shown;
  }

  /** @param {number} value */
  format(value) {
    return formatShare(value, this.tree.unit, this.tree.width[0]);
  }

  /**
   * Returns two columns for one figure: its value, and its percentage of the whole profile.
   * @template Row
   * @param {string} title
   * @param {(row: Row) => number} key
   * @returns {import("./table.js").Column<Row>[]}
   */
  valueColumns(title, key) {
    const { unit, width } = this.tree;
    return [
      {
        title,
        key,
        className: "number",
        show: (row) => make("span", { title: `${key(row)} ${unit}` }, formatValue(key(row), unit)),
      },
      { title: "%", className: "number", show: (row) => formatPercent(key(row), width[0]) },
    ];
  }

  /** @param {{name: string, self: number, total: number}[]} rows @param {string} order */
  showFunctions(rows, order) {
    /** @type {import("./table.js").Column<(typeof rows)[0]>[]} */
    const columns = [
      ...this.valueColumns("Self", (/** @type {{self: number}} */ row) => row.self),
      ...this.valueColumns("Total", (/** @type {{total: number}} */ row) => row.total),
      { title: "Function", key: (row) => row.name, show: (row) => functionButton(row.name) },
    ];
    showTable(this.table, columns, rows, { order, onChange: (sort) => changeState({ sort }, false) });
  }

  /**
   * Shows the callers and callees of the function with this name.
   * @param {string} name
   */
  showNeighbours(name) {
    const chosen = this.functionRows.find((row) => row.name === name);
    const hadFocus = this.neighbours.contains(document.activeElement);
    const heading = make("h2", { tabIndex: -1 }, chosen ? name : "Callers and callees");
    const hint = name ? `${name} is not in this selection.` : "Choose a function, in the graph or the table.";
    const summary = chosen ? `Self ${this.format(chosen.self)}, total ${this.format(chosen.total)}` : hint;
    this.neighbours.replaceChildren(heading, make("p", { className: "muted" }, summary));
    if (hadFocus) heading.focus();
    if (!chosen) return;
    if (this.isPruned)
      this.neighbours.append(make("p", { className: "muted" }, "These are only the calls that the pruned graph has."));
    for (const [side, title] of /** @type {const} */ ([
      ["callers", "Called by"],
      ["callees", "Calls"],
    ])) {
      const rows = this.tree.neighbours(chosen.index, (side === "callers") !== this.isInverted ? "callers" : "callees");
      const place = make("div", { id: side });
      /** @type {import("./table.js").Column<(typeof rows)[0]>[]} */
      const columns = [
        ...this.valueColumns("Total", (/** @type {{total: number}} */ row) => row.total),
        { title, show: (row) => functionButton(row.name) },
      ];
      if (rows.length) showTable(place, columns, rows, { order: "Total" });
      else place.append(make("p", { className: "muted" }, `${title} nothing.`));
      this.neighbours.append(place);
    }
  }
}

// The "/" key moves the focus to the search field.
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  document.getElementById("search")?.focus();
});
