// web/components/explorer.tsx: shows one profile as a flame graph, a table of functions, and the details of one
// function. The Profile view gives it the daemon as the source of further trees, and the self-contained HTML file
// computes them.
import { useMemo } from "preact/hooks";
import { keyWith, type LoadKey, useLoad } from "../loading";
import { type CallNode, functionRows, prunedWidth, sumOf } from "../logic/call_tree";
import { patternOf, searchTest, withName } from "../logic/filters";
import { formatShare } from "../logic/format";
import type { LineRow, TreeReply } from "../logic/replies";
import { calleesOf, callersOf } from "../logic/reshape";
import { changeState, NO_ZOOM, type State } from "../state";
import { FlameGraph, type FrameStyle } from "./flame_graph";
import { FunctionDetails, FunctionTable, type Neighbours } from "./function_tables";
import { type Graph, GraphPanel } from "./graph_panel";
import { type Choice, Switch } from "./inputs";
import { Awaited, Empty, Failure, Loading } from "./notices";
import type { Action } from "./popups";

// The graph's own tree serves for a function's callers and callees if it has this share of the function in full.
const WHOLE_SHARE = 0.999;

export interface ProfileSource {
  key: LoadKey;
  /** This is missing if the profile itself is inverted. */
  loadInverted?: (signal: AbortSignal) => Promise<Graph>;
  /** Only the daemon has these two, and only the daemon can filter stacks. */
  loadNeighbours?: (name: string, signal: AbortSignal) => Promise<Neighbours>;
  loadLines?: (name: string, signal: AbortSignal) => Promise<LineRow[]>;
}

/** Returns the actions that filter the stacks by a function. Each changes the stacks, and so ends the zoom. */
export function filterActions(state: State, name: string): Action[] {
  return [
    { title: "Focus on its stacks", run: () => changeState({ ...NO_ZOOM, focus: patternOf([name]) }) },
    {
      title: "Ignore its stacks",
      run: () => changeState({ ...NO_ZOOM, ignore: withName(state.ignore, name), function: "" }),
    },
    {
      title: "Hide this frame",
      run: () => changeState({ ...NO_ZOOM, hide: withName(state.hide, name), function: "" }),
    },
  ];
}

function NeighbourGraphs({ state, neighbours, style }: { state: State; neighbours: Neighbours; style: FrameStyle }) {
  const [callers, callees] = [neighbours.callers.children[0], neighbours.callees.children[0]];
  if (!callers || !callees) return <Empty>This function is not in this selection.</Empty>;
  const shared = {
    style,
    folds: !state.unfolded,
    onPick: ({ func, parent }: CallNode) => parent && changeState({ function: func.name }),
  };
  return (
    <>
      <h3>Callers of {callers.func.short}</h3>
      <FlameGraph id="caller-graph" zoomed={{ ...callers, parent: null }} isUpward {...shared} />
      <h3>Callees of {callers.func.short}</h3>
      <FlameGraph id="callee-graph" zoomed={{ ...callees, parent: null }} {...shared} />
    </>
  );
}

interface ExplorerProps {
  state: State;
  profile: TreeReply;
  graph: Graph;
  source: ProfileSource;
}

export function Explorer({ state, profile, graph, source }: ExplorerProps) {
  const { key, loadInverted, loadNeighbours, loadLines } = source;
  const name = state.function;
  const whole = { unit: profile.unit, total: graph.root.width };
  const rows = useMemo(() => profile.table ?? functionRows(graph.root), [profile, graph]);
  const foundRows = useMemo(() => {
    const test = searchTest(state.search);
    return rows.filter(({ name }) => test(name));
  }, [rows, state.search]);

  const row = rows.find((each) => each.name === name);

  /** The daemon would read every stack of the range, so it is asked only if pruning has taken much of the function. */
  async function findNeighbours(signal: AbortSignal): Promise<Neighbours> {
    const [above, below] = [callersOf(graph.root, name), calleesOf(graph.root, name)];
    const isWhole = !profile.pruned || (row && below.total - prunedWidth(below) >= WHOLE_SHARE * row.cum);
    if (!isWhole && loadNeighbours) return loadNeighbours(name, signal);
    return profile.inverted ? { callers: below, callees: above } : { callers: above, callees: below };
  }

  const inverted = useLoad(key, (state.graph === "inverted" && loadInverted) || null);
  const neighbours = useLoad(keyWith(key, name), name ? findNeighbours : null);
  const lines = useLoad(keyWith(key, name), name && loadLines ? (signal) => loadLines(name, signal) : null);

  const format = (value: number) => formatShare(value, whole.unit, whole.total);
  const isTopDown = !profile.inverted && !state.graph;
  const style: FrameStyle = {
    // What a node of an inverted tree has to itself is not self time: it is the stacks that begin there.
    describe: (nodes) =>
      `total ${format(sumOf(nodes, "total"))}${isTopDown && !nodes[1] ? `, self ${format(nodes[0].self)}` : ""}`,
    actionsOf: (name) => [
      { title: "Callers and callees", run: () => changeState({ ...NO_ZOOM, graph: "neighbours", function: name }) },
      ...(loadLines ? filterActions(state, name) : []),
    ],
  };
  const shapes: Choice[] = [
    ["", profile.inverted ? "Inverted" : "Top down"],
    ...(loadInverted ? [["inverted", "Inverted"] as const] : []),
    ["neighbours", "Callers and callees"],
  ];

  function replacement() {
    if (inverted.error && !inverted.data) return <Failure error={inverted.error} />;
    if (inverted.isLoading && !inverted.data) return <Loading />;
    if (state.graph !== "neighbours") return undefined;
    if (!name) return <Empty>Choose a function in the table.</Empty>;
    return (
      <Awaited loaded={neighbours} class="graph">
        {(data) => <NeighbourGraphs state={state} neighbours={data} style={style} />}
      </Awaited>
    );
  }

  return (
    <div class="workspace" aria-busy={inverted.isLoading}>
      <GraphPanel
        state={state}
        graph={inverted.data ?? graph}
        loadKey={keyWith(key, Boolean(inverted.data))}
        style={style}
        describeMatches={(nodes) => `in ${profile.pruned ? "at least " : ""}${format(sumOf(nodes, "total"))}`}
        canFilter={Boolean(loadLines)}
        tools={
          <Switch
            id="shape"
            title="Shape of the graph"
            choices={shapes}
            chosen={state.graph}
            onChoose={(graph) => changeState({ ...NO_ZOOM, graph })}
          />
        }
      >
        {replacement()}
      </GraphPanel>
      <aside>
        {name && (
          <FunctionDetails
            name={name}
            whole={whole}
            row={row}
            neighbours={neighbours}
            lines={lines}
            actions={style.actionsOf(name)}
          />
        )}
        <section key="functions" class="pane" aria-label="Functions">
          <FunctionTable state={state} rows={foundRows} whole={whole} />
        </section>
      </aside>
    </div>
  );
}
