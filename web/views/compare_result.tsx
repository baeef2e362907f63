// web/views/compare_result.tsx: the lower part of the Compare view: the differential flame graph, and the table of
// changes.
import { useMemo } from "preact/hooks";
import { filterActions } from "../components/explorer";
import type { FrameStyle } from "../components/flame_graph";
import { FunctionHeading, functionColumn } from "../components/function_tables";
import { type Graph, GraphPanel } from "../components/graph_panel";
import { type Choice, Switch } from "../components/inputs";
import { type Column, Table } from "../components/table";
import type { LoadKey } from "../loading";
import { type CallNode, sumOf } from "../logic/call_tree";
import { formatChange, type Verdict, verdictOf } from "../logic/comparison";
import { searchTest } from "../logic/filters";
import { formatGrowth, formatLevel } from "../logic/format";
import type { Change, DiffReply, DiffRow } from "../logic/replies";
import { changeState, NO_ZOOM, type State } from "../state";

const GREW_HUE = 6;
const SHRANK_HUE = 212;
// A frame whose function has not really changed gets at most this strength of colour, and one that has gets at least
// it.
const NOISE_STRENGTH = 0.25;
const MEASURES: Choice[] = [
  ["Self", "Self"],
  ["Total", "Total"],
];
const EXPLANATIONS: Record<Verdict, string> = {
  real: "The change is larger than the variation from one moment to the next can explain.",
  "like the rest": "It has changed as everything has, which points to the load or the speed of the host.",
  "within noise": "The change is no larger than the variation from one moment to the next.",
  "too little data": "There are too few samples or windows to tell. Compare longer ranges.",
};

function colorOf({ base, now, significant }: Change): string {
  return !significant ? "" : now > base ? "grew" : "shrank";
}

function VerdictLabel({ change, diff }: { change: Change; diff: DiffReply }) {
  const verdict = verdictOf(change, diff);
  return (
    <span class={`verdict ${colorOf(change)}`} title={EXPLANATIONS[verdict]}>
      {verdict}
    </span>
  );
}

/** Puts a change in one line, such as "0.2 cores → 0.3 cores: +0.1 cores (+50%)". */
function describeChange(base: number, now: number, unit: string): string {
  const growth = formatGrowth(base, now);
  return `${formatLevel(base, unit)} → ${formatLevel(now, unit)}: ${formatChange(base, now, unit)}${growth && ` (${growth})`}`;
}

export function Headline({ diff }: { diff: DiffReply }) {
  const { total, unit } = diff;
  if (unit === "share") return <h2 id="headline">Each value is a share of its own side's total</h2>;
  return (
    <h2 id="headline">
      Total for one instance: {describeChange(total.base, total.now, unit)} <VerdictLabel change={total} diff={diff} />
    </h2>
  );
}

/** Says what has changed throughout, and which functions are the causes of the rest. */
function Causes({ diff: { everything, findings } }: { diff: DiffReply }) {
  if (!everything.summary && !findings.length) return null;
  return (
    <section id="causes" aria-label="Causes">
      {everything.summary && <p>{everything.summary}</p>}
      {findings.map(({ function: name, summary }) => (
        <p>
          {summary} <button onClick={() => changeState({ function: name, search: name })}>Show</button>
        </p>
      ))}
    </section>
  );
}

function ChangeTable({ state, diff }: { state: State; diff: DiffReply }) {
  const { unit } = diff;
  const order = state.diff_sort || "Self change";
  const measure = order.includes("Total") ? "Total" : "Self";
  const rows = useMemo(() => {
    const test = searchTest(state.search);
    return diff.rows.filter(({ name }) => test(name));
  }, [diff, state.search]);
  const changeOf = (row: DiffRow) => (measure === "Self" ? row.self : row.cum);
  const column = (
    title: string,
    id: string,
    sortBy: (change: Change) => number,
    format: (change: Change) => string,
  ): Column<DiffRow> => ({
    title,
    id: `${measure} ${id}`,
    kind: "number",
    sortBy: (row) => sortBy(changeOf(row)),
    show: (row) => (
      <span class={id === "before" || id === "after" ? "" : colorOf(changeOf(row))}>{format(changeOf(row))}</span>
    ),
  });
  const columns: Column<DiffRow>[] = [
    { ...functionColumn("Function"), id: measure === "Self" ? "Function" : "Total name" },
    column(
      "Baseline",
      "before",
      ({ base }) => base,
      ({ base }) => formatLevel(base, unit),
    ),
    column(
      "Selection",
      "after",
      ({ now }) => now,
      ({ now }) => formatLevel(now, unit),
    ),
    column(
      "Change",
      "change",
      ({ base, now }) => Math.abs(now - base),
      ({ base, now }) => formatChange(base, now, unit),
    ),
    column(
      "%",
      "growth",
      ({ base, now }) => (now - base) / (Math.abs(base) + Math.abs(now) || 1),
      ({ base, now }) => formatGrowth(base, now),
    ),
    { title: "Verdict", kind: "short", show: (row) => <VerdictLabel change={changeOf(row)} diff={diff} /> },
  ];
  const sort = (diff_sort: string) => changeState({ diff_sort }, false);
  return (
    <>
      <div class="row">
        <Switch
          id="measure"
          title="Measure"
          choices={MEASURES}
          chosen={measure}
          onChoose={(chosen) => sort(`${chosen} change`)}
        />
        <span class="muted">
          {measure === "Self"
            ? "What each function costs in its own code"
            : "What each function costs with all that it calls"}
        </span>
      </div>
      <section class="pane" aria-label="Changes">
        <Table
          id="changes"
          columns={columns}
          rows={rows}
          keyOf={({ name }) => name}
          isChosen={({ name }) => name === state.function}
          order={order}
          onOrder={sort}
        />
      </section>
    </>
  );
}

export function CompareResult({
  state,
  diff,
  graph,
  loadKey,
}: {
  state: State;
  diff: DiffReply;
  graph: Graph;
  loadKey: LoadKey;
}) {
  const rows = useMemo(() => new Map(diff.rows.map((row) => [row.name, row])), [diff]);
  const chosen = rows.get(state.function);
  const changeOf = ({ parent, func }: CallNode) => (parent ? rows.get(func.name)?.cum : diff.total);
  const describeNodes = (nodes: CallNode[]) => describeChange(sumOf(nodes, "base"), sumOf(nodes, "total"), diff.unit);
  const style: FrameStyle = {
    describe(nodes) {
      const change = nodes[1] ? undefined : changeOf(nodes[0]);
      return (
        describeNodes(nodes) + (change ? `\nOver all of its calls, the change is: ${verdictOf(change, diff)}` : "")
      );
    },
    tintOf(node) {
      // This is 1 for a frame that has at least doubled, or halved.
      const size = Math.min(1, (3 * Math.abs(node.total - node.base)) / node.width);
      const isReal = changeOf(node)?.significant && size > 0.05;
      return {
        hue: node.total > node.base ? GREW_HUE : SHRANK_HUE,
        strength: isReal ? NOISE_STRENGTH + size * (1 - NOISE_STRENGTH) : size * NOISE_STRENGTH,
      };
    },
    actionsOf: (name) => [
      {
        title: "Open in Profile",
        run: () => changeState({ ...NO_ZOOM, view: "profile", graph: "neighbours", function: name }),
      },
      ...filterActions(state, name),
    ],
  };
  const legend = (
    <span class="legend" title="A frame is as wide as both sides together. A strong colour is a real change.">
      <span class="swatch grew" /> grew <span class="swatch shrank" /> shrank
    </span>
  );
  return (
    <div class="workspace halves">
      <GraphPanel
        state={state}
        graph={graph}
        loadKey={loadKey}
        style={style}
        describeMatches={describeNodes}
        canFilter
        tools={legend}
      />
      <aside>
        <Causes diff={diff} />
        {chosen && (
          <section id="details" class="pane" aria-label="Details of the function">
            <FunctionHeading name={chosen.name} actions={style.actionsOf(chosen.name)} />
            {(["self", "cum"] as const).map((kind) => (
              <p>
                {kind === "self" ? "Self" : "Total"} {describeChange(chosen[kind].base, chosen[kind].now, diff.unit)}{" "}
                <VerdictLabel change={chosen[kind]} diff={diff} />
              </p>
            ))}
          </section>
        )}
        <ChangeTable key="table" state={state} diff={diff} />
      </aside>
    </div>
  );
}
