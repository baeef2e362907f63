// web/components/graph_panel.tsx: a flame graph with the zoom and the search that the URL holds, and their controls.
//
// The tree is pruned, so a zoom shows at once what the tree has, and asks the daemon for a finer version of that
// subtree.
import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { keyWith, type LoadKey, useLoad } from "../loading";
import { type CallNode, findAddress, followPath, graft, idsOf, pathOf, prunedWidth } from "../logic/call_tree";
import { escapePattern } from "../logic/filters";
import { formatCount } from "../logic/format";
import { searchTree } from "../logic/search";
import { changeState, NO_ZOOM, type State } from "../state";
import { FlameGraph, type FrameStyle } from "./flame_graph";
import { Checkbox } from "./inputs";
import { Failure } from "./notices";

// A subtree that is magnified at least twice is asked for again if pruning has taken more than this share of it, which
// is about a pixel.
const VISIBLE_SHARE = 0.001;

export interface Graph {
  root: CallNode;
  /** If the tree is pruned, this asks for the subtree with these ids on its path. That is the result's only child. */
  loadSubtree?: (ids: string[], signal: AbortSignal) => Promise<CallNode>;
}

interface GraphPanelProps {
  state: State;
  graph: Graph;
  loadKey: LoadKey;
  style: FrameStyle;
  /** This gives the size of the matches of a search together. */
  describeMatches: (nodes: CallNode[]) => string;
  /** Whether the daemon is there to filter the stacks. */
  canFilter: boolean;
  tools?: ComponentChildren;
  /** If there are children, they are shown in place of the graph. */
  children?: ComponentChildren;
}

/** Finds the zoomed node. `isFound` is false if the data has no such stack, and the node is then its nearest caller. */
function useZoom(state: State, { root, loadSubtree }: Graph, key: LoadKey) {
  const coarse = useMemo(
    () => (state.path || !state.zoom ? followPath(root, state.path) : findAddress(root, state.zoom)),
    [root, state.path, state.zoom],
  );
  const path = state.path || pathOf(coarse);
  const isInTree = coarse.depth === idsOf(path).length;
  const isCoarse = useMemo(
    () => coarse.width <= root.width / 2 && prunedWidth(coarse) > VISIBLE_SHARE * coarse.width,
    [root, coarse],
  );
  const finer = useLoad(
    keyWith(key, path),
    loadSubtree && (isCoarse || !isInTree) ? (signal) => loadSubtree(idsOf(path), signal) : null,
  );
  const subtree = finer.isLoading ? undefined : finer.data?.children[0];
  const zoomed = useMemo(() => (subtree ? graft(root, path, subtree) : coarse), [root, path, subtree, coarse]);
  return { zoomed, finer, isFound: Boolean(subtree) || (isInTree && !(state.zoom && coarse === root)) };
}

function zoomTo(node: CallNode): void {
  changeState({ zoom: "", path: pathOf(node), function: node.parent ? node.func.name : "" });
}

function focusSearch(event: KeyboardEvent): void {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  document.getElementById("search")?.focus();
}

export function GraphPanel({
  state,
  graph,
  loadKey,
  style,
  describeMatches,
  canFilter,
  tools,
  children,
}: GraphPanelProps) {
  const { root } = graph;
  const { zoomed, finer, isFound } = useZoom(state, graph, loadKey);
  const search = useMemo(() => searchTree(root, zoomed, state.search), [root, zoomed, state.search]);
  const matches = search?.matches ?? [];
  const [pointedAddress, setPointedAddress] = useState<number>();
  const index = matches.findIndex(({ address }) => address === pointedAddress);

  useEffect(() => {
    addEventListener("keydown", focusSearch);
    return () => removeEventListener("keydown", focusSearch);
  }, []);

  function step(by: number) {
    const match = matches.at(index < 0 ? Math.min(by, 0) : (index + by) % matches.length);
    setPointedAddress(match?.address);
    if (match && !pathOf(match).startsWith(pathOf(zoomed))) changeState(NO_ZOOM);
  }

  function resetZoom() {
    setPointedAddress(undefined);
    changeState(NO_ZOOM);
  }

  const noMatch = graph.loadSubtree
    ? "No wide frame matches. Keep only matching stacks to see narrow ones"
    : "No frame matches";
  const count = `${index < 0 ? "" : `${index + 1} of `}${formatCount(matches.length, "match", "matches")}`;
  return (
    <div class="graph-panel">
      <div class="row">
        {tools}
        <input
          id="search"
          type="search"
          placeholder="Search functions (/)"
          aria-label="Search functions. Enter goes to the next match."
          value={state.search}
          onInput={({ currentTarget }) => {
            setPointedAddress(undefined);
            changeState({ search: currentTarget.value }, false);
          }}
          onKeyDown={({ key, shiftKey }) => key === "Enter" && step(shiftKey ? -1 : 1)}
        />
        <Checkbox
          id="fold"
          isOn={!state.unfolded}
          onSwitch={(isOn) => changeState({ unfolded: isOn ? "" : "true" }, false)}
        >
          Fold chains
        </Checkbox>
        {!children && (
          <button id="reset" class="push" disabled={!state.path && !state.zoom} onClick={resetZoom}>
            Reset zoom
          </button>
        )}
      </div>
      {search && !children && (
        <div class="row">
          <span class="switch">
            <button id="previous" aria-label="Previous match" disabled={!matches.length} onClick={() => step(-1)}>
              ‹
            </button>
            <button id="next" aria-label="Next match" disabled={!matches.length} onClick={() => step(1)}>
              ›
            </button>
          </span>
          <button id="zoom-match" disabled={!matches.length} onClick={() => zoomTo(matches[Math.max(index, 0)])}>
            Zoom to match
          </button>
          {canFilter && (
            <button
              id="focus-matches"
              onClick={() => changeState({ ...NO_ZOOM, focus: `(?i)${escapePattern(state.search.trim())}` })}
            >
              Keep only matching stacks
            </button>
          )}
          <span id="found" class="muted" role="status">
            {matches.length ? `${count}, ${describeMatches(search.outermost)}` : noMatch}
          </span>
        </div>
      )}
      {children ?? (
        <div class="graph" aria-busy={finer.isLoading}>
          {finer.error && <Failure error={finer.error} />}
          {finer.isLoading && <span class="badge">Loading more detail…</span>}
          {!isFound && !finer.isLoading && !finer.error && (
            <p class="notice">The zoomed frame is not in this selection.</p>
          )}
          <FlameGraph
            id="flame"
            zoomed={zoomed}
            style={style}
            folds={!state.unfolded}
            search={search}
            pointed={matches[index]}
            onPick={(node) => {
              setPointedAddress(undefined);
              zoomTo(node);
            }}
            onEscape={resetZoom}
          />
        </div>
      )}
    </div>
  );
}
