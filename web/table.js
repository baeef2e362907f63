// A table that sorts all of its rows, and puts only as many into the document as a person asks for.
import { make } from "./dom.js";

const PAGE_ROWS = 100;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Node | string} show
 * @property {(row: Row) => number | string} [key] To sort by: numbers downwards, text upwards.
 * @property {string} [className]
 */

/**
 * @typedef {object} Sorting
 * @property {string} order A column's title; with "-" in front, reversed.
 * @property {(order: string) => void} [onChange] Without it the order is fixed.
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
    heading.ariaSort = (className === "number") === (order === title) ? "descending" : "ascending";
  }
  return heading;
}

/** @template Row @param {HTMLElement} place @param {Column<Row>[]} columns @param {Row[]} rows @param {Sorting} sorting */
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
