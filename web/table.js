// web/table.js: a sortable table. It sorts all of its rows, but adds them to the document only PAGE_ROWS at a time, as
// the user asks for more. That keeps a table of many thousands of functions fast.
import { make } from "./dom.js";

const PAGE_ROWS = 100;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Node | string} show
 * @property {(row: Row) => number | string} [key] The value to sort by. Numbers descend, and text ascends.
 * @property {string} [className]
 */

/**
 * @typedef {object} Sorting
 * @property {string} order The title of the column to sort by. A "-" in front reverses the order.
 * @property {(order: string) => void} [onChange] Gets the order that the user chose. Without it the order is fixed.
 */

/** @template Row @param {Column<Row>[]} columns @param {Row[]} rows @param {string} order */
function sortRows(columns, rows, order) {
  const key = columns.find(({ title }) => title === order.replace(/^-/, ""))?.key;
  if (!key) return rows;
  const sign = order.startsWith("-") ? -1 : 1;
  return rows
    .map((row) => ({ row, value: key(row) }))
    .sort(
      (a, b) =>
        sign *
        (typeof a.value === "number"
          ? Number(b.value) - a.value
          : Number(a.value > b.value) - Number(a.value < b.value)),
    )
    .map(({ row }) => row);
}

/** @template Row @param {Column<Row>} column @param {Sorting} sorting */
function makeHeading({ title, key, className = "" }, { order, onChange }) {
  if (!key || !onChange) return make("th", { className, scope: "col" }, title);
  const heading = make(
    "th",
    { className, scope: "col" },
    make("button", { onclick: () => onChange(order === title ? `-${title}` : title) }, title),
  );
  if (order.replace(/^-/, "") === title) {
    // The order descends for numbers that are not reversed, and for text that is.
    heading.ariaSort = (className === "number") === (order === title) ? "descending" : "ascending";
  }
  return heading;
}

/**
 * Replaces the content of `place` with a table. If a heading had the keyboard focus, its replacement gets it.
 * @template Row
 * @param {HTMLElement} place
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {Sorting} sorting
 */
export function showTable(place, columns, rows, sorting) {
  const sorted = sortRows(columns, rows, sorting.order);
  const body = make("tbody");
  const more = make("button", { className: "more", onclick: addRows });
  const focused = [...place.querySelectorAll("th button")].findIndex((button) => button === document.activeElement);

  function addRows() {
    for (const row of sorted.slice(body.rows.length, body.rows.length + PAGE_ROWS)) {
      body.append(make("tr", {}, ...columns.map(({ show, className = "" }) => make("td", { className }, show(row)))));
    }
    more.hidden = body.rows.length === sorted.length;
    more.textContent = `Show more (${body.rows.length} of ${sorted.length})`;
  }

  addRows();
  const headings = make("tr", {}, ...columns.map((column) => makeHeading(column, sorting)));
  place.replaceChildren(make("table", {}, make("thead", {}, headings), body), more);
  headings.querySelectorAll("button")[focused]?.focus();
}
