// web/components/function_tables.tsx: the table of all functions, and the details of the one that was chosen.
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Loaded } from "../loading";
import type { CallNode } from "../logic/call_tree";
import { formatPercent, formatShare, formatValue } from "../logic/format";
import type { FunctionRow, LineRow } from "../logic/replies";
import { changeState, type State } from "../state";
import { FunctionName } from "./inputs";
import { Awaited } from "./notices";
import type { Action } from "./popups";
import { type Column, Table } from "./table";

/** The unit of a profile's values, and what its percentages are of. */
export interface Whole {
  unit: string;
  total: number;
}

export interface Neighbours {
  callers: CallNode;
  callees: CallNode;
}

function valueColumn<Row>(title: string, { unit, total }: Whole, valueOf: (row: Row) => number): Column<Row> {
  const show = (row: Row) => (
    <>
      {formatValue(valueOf(row), unit)} <span class="percent">{formatPercent(valueOf(row), total)}</span>
    </>
  );
  return { title, kind: "number", sortBy: valueOf, show };
}

export function functionColumn<Row extends { name: string }>(title: string): Column<Row> {
  const show = ({ name }: Row) => (
    <button onClick={() => changeState({ function: name })}>
      <FunctionName name={name} />
    </button>
  );
  return { title, kind: "name", sortBy: ({ name }) => name, show };
}

function selfAndTotal<Row extends FunctionRow>(whole: Whole): Column<Row>[] {
  return [valueColumn("Self", whole, ({ self }) => self), valueColumn("Total", whole, ({ cum }) => cum)];
}

export function FunctionTable({ state, rows, whole }: { state: State; rows: FunctionRow[]; whole: Whole }) {
  return (
    <Table
      id="functions"
      columns={[functionColumn("Function"), ...selfAndTotal(whole)]}
      rows={rows}
      keyOf={({ name }) => name}
      isChosen={({ name }) => name === state.function}
      order={state.sort || "Self"}
      onOrder={(sort) => changeState({ sort }, false)}
    />
  );
}

/** Lists the functions next to the one at the top of a tree of callers or callees. */
function NeighbourTable({ id, title, root, whole }: { id: string; title: string; root: CallNode; whole: Whole }) {
  const rows = root.children[0]?.children.map(({ func, total }) => ({ name: func.name, total })) ?? [];
  if (!rows.length) return <p class="muted">{title} nothing.</p>;
  const columns = [
    functionColumn<(typeof rows)[0]>(title),
    valueColumn("Total", whole, ({ total }: (typeof rows)[0]) => total),
  ];
  return <Table id={id} columns={columns} rows={rows} keyOf={({ name }) => name} order="Total" />;
}

function HotLines({ rows, whole }: { rows: LineRow[]; whole: Whole }) {
  const placeOf = ({ file, line }: LineRow) => (file ? `${file}:${line}` : `line ${line}`);
  if (!rows.some(({ line }) => line)) return <p class="muted">The profile has no line numbers for it.</p>;
  const place: Column<LineRow> = {
    title: "Hot lines",
    kind: "name",
    show: (row) => <FunctionName name={placeOf(row)} />,
  };
  return <Table id="lines" columns={[place, ...selfAndTotal(whole)]} rows={rows} keyOf={placeOf} order="Total" />;
}

/** The name of the chosen function, with what can be done to it. */
export function FunctionHeading({ name, actions }: { name: string; actions: Action[] }) {
  const heading = useRef<HTMLHeadingElement>(null);
  // The row of a caller that was chosen here is about to go, and the keyboard focus would go with it.
  useLayoutEffect(() => {
    if (heading.current?.closest("section")?.contains(document.activeElement)) heading.current.focus();
  }, [name]);
  return (
    <>
      <div class="heading">
        <h2 ref={heading} tabIndex={-1}>
          {name}
        </h2>
        <button aria-label="Close the details" onClick={() => changeState({ function: "" })}>
          ×
        </button>
      </div>
      <div class="row actions">
        {actions.map(({ title, run }) => (
          <button key={title} onClick={run}>
            {title}
          </button>
        ))}
      </div>
    </>
  );
}

interface DetailsProps {
  name: string;
  whole: Whole;
  /** This is missing if the function is not among the largest. */
  row?: FunctionRow;
  neighbours: Loaded<Neighbours>;
  lines: Loaded<LineRow[]>;
  actions: Action[];
}

export function FunctionDetails({ name, whole, row, neighbours, lines, actions }: DetailsProps) {
  const format = (value: number) => formatShare(value, whole.unit, whole.total);
  return (
    <section id="details" class="pane" aria-label="Details of the function">
      <FunctionHeading name={name} actions={actions} />
      {row && (
        <p id="figures">
          Self {format(row.self)}, total {format(row.cum)}
        </p>
      )}
      <Awaited loaded={lines}>{(rows) => rows.length > 0 && <HotLines rows={rows} whole={whole} />}</Awaited>
      <Awaited loaded={neighbours}>
        {({ callers, callees }) =>
          callers.children.length ? (
            <>
              <NeighbourTable id="callers" title="Called by" root={callers} whole={whole} />
              <NeighbourTable id="callees" title="Calls" root={callees} whole={whole} />
            </>
          ) : (
            <p class="muted">This function is not in this selection.</p>
          )
        }
      </Awaited>
    </section>
  );
}
