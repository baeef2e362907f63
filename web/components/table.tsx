// web/components/table.tsx: a sortable table. It sorts all of its rows, but shows them only PAGE_ROWS at a time, as the
// user asks for more. That keeps a table of many thousands of functions fast.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

const PAGE_ROWS = 100;

export interface Column<Row> {
  title: string;
  /** The order of the table names the column by this. The default is the title. */
  id?: string;
  show: (row: Row) => ComponentChildren;
  /** This gives the value to sort by. A name ascends, and any other value is a number, and descends. */
  sortBy?: (row: Row) => number | string;
  /** A "number" or "short" column is as narrow as its content. The "name" column has a line of its own on a phone. */
  kind?: "number" | "short" | "name";
}

interface TableProps<Row> {
  id: string;
  columns: Column<Row>[];
  rows: Row[];
  /** A row keeps its elements, and so the keyboard focus, for as long as this stays the same. */
  keyOf: (row: Row) => string;
  isChosen?: (row: Row) => boolean;
  /** This is the id of the column to sort by. A "-" in front reverses the order. */
  order?: string;
  onOrder?: (order: string) => void;
  /** On a narrow screen, each row becomes a card with its own labels. */
  hasCards?: boolean;
}

function idOf<Row>({ id, title }: Column<Row>): string {
  return id ?? title;
}

function sortRows<Row>(rows: Row[], columns: Column<Row>[], order: string): Row[] {
  const sortBy = columns.find((column) => idOf(column) === order.replace(/^-/, ""))?.sortBy;
  if (!sortBy) return rows;
  const sign = order.startsWith("-") ? -1 : 1;
  return rows
    .map((row) => ({ row, value: sortBy(row) }))
    .sort(
      ({ value: a }, { value: b }) => sign * (typeof a === "number" ? Number(b) - a : Number(a > b) - Number(a < b)),
    )
    .map(({ row }) => row);
}

export function Table<Row>({ id, columns, rows, keyOf, isChosen, order = "", onOrder, hasCards }: TableProps<Row>) {
  const [limit, setLimit] = useState(PAGE_ROWS);

  function heading(column: Column<Row>) {
    const own = idOf(column);
    const isDescending = (column.kind !== "name") === (order === own);
    const sorting = order.replace(/^-/, "") === own ? (isDescending ? "descending" : "ascending") : undefined;
    return (
      <th scope="col" class={column.kind} aria-sort={sorting}>
        {onOrder && column.sortBy ? (
          <button onClick={() => onOrder(order === own ? `-${own}` : own)}>{column.title}</button>
        ) : (
          column.title
        )}
      </th>
    );
  }

  return (
    <div id={id} class={hasCards ? "table cards" : "table"}>
      <table>
        <thead>
          <tr>{columns.map(heading)}</tr>
        </thead>
        <tbody>
          {sortRows(rows, columns, order)
            .slice(0, limit)
            .map((row) => (
              <tr key={keyOf(row)} class={isChosen?.(row) ? "chosen" : undefined}>
                {columns.map(({ title, kind, show }) => (
                  <td class={kind} data-title={title}>
                    {show(row)}
                  </td>
                ))}
              </tr>
            ))}
        </tbody>
      </table>
      {!rows.length && <p class="more muted">Nothing matches.</p>}
      {limit < rows.length && (
        <button class="more" onClick={() => setLimit(limit + PAGE_ROWS)}>
          Show more ({limit} of {rows.length})
        </button>
      )}
    </div>
  );
}
